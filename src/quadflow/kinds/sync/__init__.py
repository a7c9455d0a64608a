"""Following a branch of a git repository."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="sync",
    model="quadflow.kinds.sync.spec:SyncSpec",
    engine=1,
    folders=("mirrors",),
)
