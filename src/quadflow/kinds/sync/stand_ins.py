"""A sync spec in a test."""

from quadflow.kinds.sync.spec import SyncSpec
from quadflow.remote.clone import Clone
from quadflow.remote.git import Branch
from quadflow.runtime.stand_ins import StandIns, lacking


def for_test(spec: SyncSpec, stand_ins: StandIns) -> SyncSpec:
    """It follows a new repository that has the test's sources as its files, and tells nobody."""
    files = stand_ins.sources_for(lambda _: True)
    if not files:
        raise lacking("sources", [f"the files of {spec.repository}"])
    branch = Branch(str(stand_ins.folder / "repository"), spec.branch)
    branch.git("init", "--quiet", "--bare", branch.address)
    clone = Clone(branch, stand_ins.folder / "outgoing", None)
    clone.ensure()
    commit = clone.commit(None, "A test", ((name, file.path.read_bytes()) for name, file in files.items()), [])
    clone.push(commit, onto=None)
    unused = dict.fromkeys(["connection", "on_push", "turtle_to", "commit_status"])
    return spec.model_copy(update={"repository": branch.address, **unused})
