"""Which datasets have held parts, and under which edit of their spec, so that the next edit can start a run."""

from quadflow.core.storage import Storage
from quadflow.errors import UsageError
from quadflow.specs.folder import SpecFolder

_FOLDER = "waiting"


def note_waiting(storage: Storage, name: str, stamp: str | None) -> None:
    """None says that nothing is held."""
    if stamp is None:
        storage.delete([f"{_FOLDER}/{name}"])
    else:
        storage.put_json(f"{_FOLDER}/{name}", stamp)


def edited_while_waiting(storage: Storage, specs: SpecFolder) -> dict[str, str]:
    """For each valid spec that was edited since its parts were held, a name for that edit."""
    edits = {}
    for file in storage.files(_FOLDER):
        name = file.name.removeprefix(f"{_FOLDER}/")
        try:
            stamp = specs.outline(name).stamp(specs.root)
        except UsageError:
            continue
        if storage.get_json(file.name) not in (None, stamp):
            edits[name] = f"{stamp}_{file.modified.timestamp():.0f}"
    return edits
