"""The kinds of spec. A new kind is one folder and one line here."""

from pathlib import Path

from quadflow.specs.folder import Project, Registry

REGISTRY = Registry(
    kinds={
        "map": "quadflow.kinds.map.spec:MapSpec",
        "sync": "quadflow.kinds.sync.spec:SyncSpec",
        "derive": "quadflow.kinds.derive.spec:DeriveSpec",
        "publish": "quadflow.kinds.publish.spec:PublishSpec",
        "link": "quadflow.kinds.link.spec:LinkSpec",
        "latc": "quadflow.kinds.latc.spec:LatcSpec",
        "cache": "quadflow.kinds.cache.spec:CacheSpec",
        "federation": "quadflow.kinds.federation.spec:FederationSpec",
    },
    foreign={
        ".rml.ttl": lambda file: {"kind": "map", "rml": file},
        ".ttl": lambda file: {"kind": "map", "rml": file},
        ".silk.xml": lambda file: {"kind": "link", "silk": file},
        ".xml": lambda file: {"kind": "link", "silk": file},
        ".owl": lambda file: {"kind": "cache", "semtk": file},
        ".sadl": lambda file: {"kind": "cache", "semtk": file},
    },
    attention={"link": "quadflow.kinds.link.review:attention", "publish": "quadflow.kinds.publish.ledger:attention"},
)


def open_project(root: Path) -> Project:
    return Project(root, REGISTRY)
