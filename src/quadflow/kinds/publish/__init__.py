"""`kind: publish` sends datasets to files and stores."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="publish",
    model="quadflow.kinds.publish.spec:PublishSpec",
    engine=1,
    folders=("publications",),
    notices="quadflow.kinds.publish.ledger:attention",
)
