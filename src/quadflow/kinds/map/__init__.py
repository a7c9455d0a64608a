"""`kind: map` turns records and RDF files into a dataset."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="map",
    model="quadflow.kinds.map.spec:MapSpec",
    for_test="quadflow.kinds.map.stand_ins:for_test",
    engine=3,
    state_version=2,
    upgrade="quadflow.kinds.map.format1:upgrade",
    foreign={
        **dict.fromkeys([".rml.ttl", ".ttl"], lambda file: {"kind": "map", "rml": file}),
        **dict.fromkeys(
            [".yarrrml.yml", ".yarrrml.yaml", ".yarrrml", ".yarrr.yml"], lambda file: {"kind": "map", "yarrrml": file}
        ),
    },
    folders=("uploads",),
    check="quadflow.kinds.map.compile:check",
    notices="quadflow.kinds.map.notices:notices",
    commands=(
        "quadflow.kinds.map.commands:shapes",
        "quadflow.kinds.map.commands:preview",
        "quadflow.kinds.map.commands:rejects",
    ),
    panel="Mapping",
    routes="quadflow.kinds.map.routes",
    tabs=("mapping",),
    explainer="quadflow.kinds.map.why:MapExplainer",
)
