"""What `quadflow status` and the pages say about a spec's caches."""

from collections.abc import Iterator

from quadflow.core.messages import count
from quadflow.kinds.cache.caches import caches_in
from quadflow.kinds.cache.jobs import Jobs
from quadflow.kinds.cache.spec import CacheSpec
from quadflow.runtime.kind import Notice, State
from quadflow.runtime.workspace import Workspace
from quadflow.specs.spec import Spec


def notices(workspace: Workspace, spec: Spec[CacheSpec]) -> Iterator[Notice]:
    for spec_id in sorted(Jobs(workspace.storage, spec).disabled()):
        yield Notice(f"{spec_id} is disabled until `quadflow caches {spec.name} --enable`.")
    version = workspace.version(spec.name)
    for graph, cache in caches_in(version).items():
        if cache.fingerprint is None:
            yield Notice(f"The cache in <{graph}> lost its quads to a damaged file. Load it again, or drop it.")
        for record in cache.details.steps:
            if record.rejects:
                rows, address = count(record.skipped, "row"), version.storage.address(record.rejects)
                yield Notice(f"<{graph}>: bad values were skipped in {rows}, listed in {address}", State.SKIPPED)
