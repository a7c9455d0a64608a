"""`kind: link` finds links between entities. Its engine is the library `quadflow.linking`."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="link",
    model="quadflow.kinds.link.spec:LinkSpec",
    for_test="quadflow.kinds.link.stand_ins:for_test",
    engine=4,
    state_version=2,
    upgrade="quadflow.linking.findings:upgrade_format_1",
    check="quadflow.kinds.link.compile:check",
    foreign=dict.fromkeys([".silk.xml", ".xml", ".zip"], lambda file: {"kind": "link", "silk": file}),
    foreign_folders={"config.xml": "linking"},
    folders=("verdicts", "outputs"),
    notices="quadflow.kinds.link.review:notices",
    commands=(
        "quadflow.kinds.link.commands:explain",
        "quadflow.kinds.link.commands:links",
        "quadflow.kinds.link.commands:verdicts",
    ),
    panel="Links",
    routes="quadflow.kinds.link.routes",
    tabs=("links",),
    explainer="quadflow.kinds.link.why:LinkExplainer",
)
