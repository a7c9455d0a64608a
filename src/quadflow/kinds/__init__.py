"""The kinds of spec. A new kind is one folder and one line here."""

from pathlib import Path

from quadflow.specs.project import Project, Registry

REGISTRY = Registry(
    kinds={
        "map": "quadflow.kinds.map.spec:MapSpec",
        "publish": "quadflow.kinds.publish.spec:PublishSpec",
    },
    foreign={
        ".rml.ttl": lambda file: {"kind": "map", "rml": file},
        ".ttl": lambda file: {"kind": "map", "rml": file},
    },
)


def open_project(root: Path) -> Project:
    return Project(root, REGISTRY)
