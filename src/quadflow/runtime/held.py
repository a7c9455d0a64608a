"""Which datasets have held parts, and under which edit of their spec, so that the next edit can start a run."""

from quadflow.core.storage import Storage
from quadflow.errors import UsageError
from quadflow.specs.folder import SpecFolder

HELD_FOLDER = "waiting"


def note_held(storage: Storage, name: str, spec_digest: str | None) -> None:
    """None says that nothing is held."""
    if spec_digest is None:
        storage.delete([f"{HELD_FOLDER}/{name}"])
    else:
        storage.put_json(f"{HELD_FOLDER}/{name}", spec_digest)


def edited_while_waiting(storage: Storage, specs: SpecFolder) -> dict[str, str]:
    """For each valid spec that was edited since its parts were held, a name for that edit."""
    edits = {}
    for file in storage.files(HELD_FOLDER):
        name = file.name.removeprefix(f"{HELD_FOLDER}/")
        try:
            digest = specs.outline(name).digest(specs.root)
        except UsageError:
            continue
        if storage.get_json(file.name) not in (None, digest):
            edits[name] = f"{digest}_{file.modified.timestamp():.0f}"
    return edits
