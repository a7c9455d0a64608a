"""`kind: map` turns records and RDF files into a dataset."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="map",
    model="quadflow.kinds.map.spec:MapSpec",
    engine=1,
    foreign={
        ".rml.ttl": lambda file: {"kind": "map", "rml": file},
        ".ttl": lambda file: {"kind": "map", "rml": file},
    },
    folders=("uploads",),
    commands=(
        "quadflow.kinds.map.commands:shapes",
        "quadflow.kinds.map.commands:preview",
        "quadflow.kinds.map.commands:rejects",
    ),
    panel="Mapping",
    routes="quadflow.kinds.map.routes",
    tabs=("mapping",),
)
