"""`kind: link` finds links between entities, and `kind: latc` runs such specs for a LATC console."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="link",
    model="quadflow.kinds.link.spec:LinkSpec",
    engine=1,
    foreign={
        ".silk.xml": lambda file: {"kind": "link", "silk": file},
        ".xml": lambda file: {"kind": "link", "silk": file},
    },
    folders=("verdicts", "outputs"),
    notices="quadflow.kinds.link.review:attention",
    commands=(
        "quadflow.kinds.link.commands:explain",
        "quadflow.kinds.link.commands:links",
        "quadflow.kinds.link.commands:verdicts",
    ),
    panel="Links",
    routes="quadflow.kinds.link.routes",
    tabs=("links",),
)
