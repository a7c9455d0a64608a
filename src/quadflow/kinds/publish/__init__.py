"""`kind: publish` sends datasets to files and stores."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="publish",
    model="quadflow.kinds.publish.spec:PublishSpec",
    for_test="quadflow.kinds.publish.stand_ins:for_test",
    engine=1,
    folders=("publications",),
    check="quadflow.kinds.publish.checks:check",
    check_together="quadflow.kinds.publish.checks:check_together",
    notices="quadflow.kinds.publish.left_behind:notices",
    routes="quadflow.kinds.publish.routes",
    tabs=("validation",),
)
