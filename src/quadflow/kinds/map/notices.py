"""What `quadflow status` and the pages say about a map spec's inputs."""

from collections.abc import Iterator
from pathlib import Path

from quadflow.core.files import digest_of
from quadflow.core.messages import count, listing
from quadflow.core.patterns import local_files
from quadflow.datasets.version import details_in
from quadflow.errors import SpecError
from quadflow.kinds.map.compile import CompiledSpec, compile_spec
from quadflow.kinds.map.spec import MapSpec
from quadflow.kinds.map.state import Import, MapState, PartDetails
from quadflow.kinds.map.uploads import UPLOADS, Uploads
from quadflow.runtime.kind import Notice, State
from quadflow.runtime.runs import Runs
from quadflow.runtime.workspace import Workspace
from quadflow.specs.spec import Spec

_CLOCK_SLACK_SECONDS = 2  # Some file systems keep coarse times.


def notices(workspace: Workspace, spec: Spec[MapSpec]) -> Iterator[Notice]:
    version = workspace.version(spec.name)
    parts = details_in(version.parts, PartDetails).values()
    if rejected := sum(details.rejected for details in parts):
        text = f"{count(rejected, 'bad value')} skipped. `quadflow rejects {spec.name}` lists them."
        yield Notice(text, State.SKIPPED)
    last = Runs(workspace.storage, spec.name).last_success()
    if not version.exists or version.restored is not None or last is None:
        return
    left = (version.state_as(MapState) or MapState()).left
    if left:
        yield Notice(f"{listing(left)} changed while being read, and is left for the next run.", State.BEHIND)
    root = workspace.settings.project
    try:
        compiled = compile_spec(spec.model, root)
    except SpecError:
        return  # The status shows the spec's problems already.
    latest = {item.file: item for item in sorted((details.input for details in parts), key=lambda item: item.arrival)}
    changed = list(_changed_files(compiled, latest, root, last.time.timestamp()))
    uploads = {f"{UPLOADS}/{file.name}": file.digest for file in Uploads(workspace.storage, spec.name).all()}
    mapped = {name: item.digest for name, item in latest.items() if item.upload}
    changed += sorted({name for name, _ in uploads.items() ^ mapped.items()})
    if changed := [name for name in dict.fromkeys(changed) if name not in left]:
        yield Notice(f"It is behind {listing(changed)}, which came, changed or went after its last run.", State.BEHIND)


def _changed_files(compiled: CompiledSpec, imports: dict[str, Import], root: Path, since: float) -> Iterator[str]:
    """The local files that differ from their imports. Only one that was touched but kept its size is read."""
    sources = [source for source in compiled.sources if source.spec.is_local]
    present = dict.fromkeys(name for source in sources for name in local_files(root, source.name))
    for name in present:
        item, found = imports.get(name), (root / name).stat()
        # A copy can keep a file's time of modification, but not that of its last change of status.
        is_touched = max(found.st_mtime, found.st_ctime) >= since - _CLOCK_SLACK_SECONDS
        if item is None or item.size != found.st_size or (is_touched and digest_of(root / name) != item.digest):
            yield name
    for name, item in imports.items():
        if name not in present and not item.is_archived and any(source.asks_for(item) for source in sources):
            yield name
