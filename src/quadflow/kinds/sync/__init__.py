"""`kind: sync` keeps a dataset equal to the files on a branch of a git repository."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="sync",
    model="quadflow.kinds.sync.spec:SyncSpec",
    for_test="quadflow.kinds.sync.stand_ins:for_test",
    engine=3,
    folders=("mirrors",),
    check="quadflow.kinds.sync.checks:check",
    check_together="quadflow.kinds.sync.checks:check_together",
    notices="quadflow.kinds.sync.state:notices",
    explainer="quadflow.kinds.sync.why:SyncExplainer",
)
