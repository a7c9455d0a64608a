"""The kinds of spec. A new kind is one folder and one line here."""

from pathlib import Path

from quadflow.specs.project import Project, Registry

REGISTRY = Registry(
    kinds={
        "map": "quadflow.kinds.map.spec:MapSpec",
        "sync": "quadflow.kinds.sync.spec:SyncSpec",
        "derive": "quadflow.kinds.derive.spec:DeriveSpec",
        "publish": "quadflow.kinds.publish.spec:PublishSpec",
    },
    foreign={
        ".rml.ttl": lambda file: {"kind": "map", "rml": file},
        ".ttl": lambda file: {"kind": "map", "rml": file},
    },
    attention={},
)


def open_project(root: Path) -> Project:
    return Project(root, REGISTRY)
