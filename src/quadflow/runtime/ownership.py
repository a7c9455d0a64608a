"""Which state in storage belongs to which spec: finding what no spec owns, and renaming and dropping it."""

from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING

from quadflow.core.hashing import fingerprint
from quadflow.core.messages import suggest
from quadflow.core.settings import ONTOLOGIES
from quadflow.core.storage import Storage
from quadflow.errors import QuadflowError, UsageError
from quadflow.runtime.held import HELD_FOLDER
from quadflow.runtime.kind import Kind
from quadflow.runtime.registry import kinds, open_specs
from quadflow.runtime.runs import RUNS_FOLDER, SUCCESS_FILE, Likeness, Runs
from quadflow.specs.folder import naming_problem
from quadflow.specs.spec import Spec, SpecModel

if TYPE_CHECKING:
    from quadflow.datasets.catalog import Catalog
    from quadflow.datasets.dataset import Dataset

PUSHES_FOLDER = "pushes"
_RENAMING = "renaming"
_MOST_SETTINGS = 200
# The share of their settings that two specs must have in common to be taken for one, with the same sources and without.
_ALIKE_WITH_SAME_SOURCES, _ALIKE = 0.4, 0.8


def lasting_folders() -> list[str]:
    """The folders whose content a new spec would lack."""
    return list(dict.fromkeys(["datasets", *(folder for kind in kinds().values() for folder in kind.folders)]))


def spec_folders() -> list[str]:
    """All folders in which FOLDER/NAME belongs to the spec NAME."""
    return [*lasting_folders(), HELD_FOLDER, PUSHES_FOLDER, "staging", RUNS_FOLDER]


def orphans(storage: Storage, spec_names: Collection[str]) -> dict[str, list[str]]:
    """For each name that has state in storage but no spec, the folders that hold it."""
    found: dict[str, list[str]] = {}
    for folder in lasting_folders():
        below = storage / folder
        for name in sorted({*below.folders(), *(file.removesuffix(".json") for file in below.sizes())}):
            # What no spec could be called, such as a file manager's `.DS_Store`, is nobody's state.
            if name not in spec_names and not naming_problem(name) and _files_of(storage, folder, name):
                found.setdefault(name, []).append(folder)
    return found


def describe_state(folders: list[str]) -> str:
    return f"stored state ({', '.join(folders)})"


def describe_orphan(name: str, folders: list[str]) -> str:
    return (
        f"{name}: no spec has this name, but it has {describe_state(folders)}. Give that to a renamed spec "
        f"with `quadflow rename {name} NEW`, or remove it with `quadflow drop {name}`."
    )


def likeness_of(spec: Spec[SpecModel]) -> Likeness:
    # Another system's file stands for a spec that has only its own name in it, so there its lines are the settings.
    settings = _settings(spec.document.value, "") if spec.document.lines else map(str.strip, spec.text.splitlines())
    hashes = sorted({fingerprint(setting)[:8] for setting in settings})
    sources = [*spec.plan.reads, *spec.plan.sources]
    return Likeness(
        frozenset(hashes[:_MOST_SETTINGS]),
        frozenset(fingerprint(source)[:8] for source in sources if source != ONTOLOGIES),
    )


def _settings(value: object, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            if path or key not in ("kind", "prefixes"):  # Unrelated specs of a project share these.
                yield from _settings(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _settings(item, path)
    else:
        yield f"{path}={value}"


def refuse_if_renamed(catalog: "Catalog", spec: Spec[SpecModel]) -> None:
    """Before a spec's first run: stop if the state that it should go on from seems to lie under another name."""
    storage = catalog.storage
    for old, new in _unfinished_renames(storage).items():
        if spec.name in (old, new):
            raise QuadflowError(f"A rename was cut short. Finish it with `quadflow rename {old} {new}`.")
    for name, folders in orphans(storage, open_specs(catalog.project).files).items():
        if is_being_renamed(storage, name):
            continue
        if _may_be_renamed(catalog, spec, name, folders) and not catalog.dataset(spec.name).current().exists:
            raise QuadflowError(
                f"{spec.name} looks like the spec {name} under a new name, and would start without its "
                f"{describe_state(folders)}. Take that over with `quadflow rename {name} {spec.name}`, or remove it "
                f"with `quadflow drop {name}`."
            )


def _may_be_renamed(catalog: "Catalog", spec: Spec[SpecModel], orphan: str, folders: list[str]) -> bool:
    kind = kinds()[spec.model.kind]
    if success := Runs(catalog.storage, orphan).last_success():
        old, new = success.likeness, likeness_of(spec)
        if success.kind != kind.name:
            return False
        shared = len(old.settings & new.settings) / max(len(old.settings | new.settings), 1)
        if old.sources and old.sources == new.sources:
            # Verdicts and archives are about the sources, however much the rest of the spec was rewritten.
            return shared >= _ALIKE_WITH_SAME_SOURCES or _has_more_than_quads(catalog, kind, orphan, folders)
        return shared >= _ALIKE
    # Storage format 1 kept nothing of the spec, so any of the same kind counts that had more than can be built again.
    is_new = not any(_files_of(catalog.storage, folder, spec.name) for folder in kind.folders)
    return is_new and _has_more_than_quads(catalog, kind, orphan, folders)


def _has_more_than_quads(catalog: "Catalog", kind: Kind, name: str, folders: list[str]) -> bool:
    if set(kind.folders).intersection(folders):
        return True
    version = catalog.dataset(name).current()
    return version.owner.kind == kind.name and bool(version.parts["attachments"].list.len().sum())


def rename(catalog: "Catalog", old: str, new: str) -> list[str]:
    """Move a spec's state to another name, and return the folders that had some. If cut short, it can be repeated."""
    storage = catalog.storage
    for name in (old, new):
        _require_spec_name(name)
    if _unfinished_renames(storage).get(old) != new:
        if not _folders_with_state(storage, old):
            raise _no_state(catalog, old)
        if taken := _folders_with_state(storage, new):
            raise UsageError(f"{new} already has {describe_state(taken)}. `quadflow drop {new}` removes it.")
        storage.put_json(f"{_RENAMING}/{old}", new)
    # A spec without the record of a run looks for unfinished renames. So that record is the first to go, and the
    # last to arrive.
    for name in _success_last(storage, old)[::-1]:
        storage.move(name, f"{RUNS_FOLDER}/.{old}/{name.rpartition('/')[2]}")
    storage.clear(f"{RUNS_FOLDER}/{new}")
    storage.clear(f"staging/{old}")
    for folder in [*lasting_folders(), HELD_FOLDER, PUSHES_FOLDER]:
        for file in _files_of(storage, folder, old):
            storage.move(file, f"{folder}/{new}{file.removeprefix(f'{folder}/{old}')}")
    for dataset in _datasets(catalog):
        for pin in _pins(dataset, lambda owner: owner == old):
            dataset.storage.move(pin, pin.removesuffix(old) + new)
    for parked in _success_last(storage, f".{old}"):
        storage.move(parked, f"{RUNS_FOLDER}/{new}/{parked.rpartition('/')[2]}")
    storage.delete([f"{_RENAMING}/{old}"])
    return _folders_with_state(storage, new)


def _success_last(storage: Storage, name: str) -> list[str]:
    names = (file.name for file in storage.files(f"{RUNS_FOLDER}/{name}"))
    return sorted(names, key=lambda file: file.endswith(f"/{SUCCESS_FILE}"))


def state_of(catalog: "Catalog", name: str) -> list[str]:
    """The folders that hold state of a spec. It is an error if none does."""
    if name != ONTOLOGIES:  # Their dataset can be damaged like any other.
        _require_spec_name(name)
    folders = _folders_with_state(catalog.storage, name)
    if not folders and not catalog.storage.files(f"{RUNS_FOLDER}/{name}"):
        raise _no_state(catalog, name)
    return folders or [RUNS_FOLDER]


def drop(catalog: "Catalog", name: str) -> None:
    """Remove all of a spec's state. What it published elsewhere stays."""
    state_of(catalog, name)
    storage = catalog.storage
    # The log goes first and from its start, so that a drop that is cut short leaves no version that opens.
    storage.delete(sorted(file.name for file in storage.files(f"datasets/{name}/_delta_log")))
    storage.clear(f"staging/{name}")
    for folder in spec_folders():
        storage.delete(_files_of(storage, folder, name))
    for dataset in _datasets(catalog):
        drop_pins(dataset, lambda owner: owner == name)


def drop_pins(dataset: "Dataset", is_gone: Callable[[str], bool]) -> None:
    """Let go of the versions that some specs keep from retention."""
    dataset.storage.delete(_pins(dataset, is_gone))


def _pins(dataset: "Dataset", is_wanted: Callable[[str], bool]) -> Iterator[str]:
    for file in dataset.storage.files("_pins"):
        kind, _, owner = file.name.removeprefix("_pins/").partition("-")
        if kind in kinds() and is_wanted(owner):
            yield file.name


def _datasets(catalog: "Catalog") -> Iterator["Dataset"]:
    return map(catalog.dataset, (catalog.storage / "datasets").folders())


def _files_of(storage: Storage, folder: str, name: str) -> list[str]:
    """A spec's share of a folder is a folder of its name, or a single file."""
    single = {name, f"{name}.json"}.intersection((storage / folder).sizes())
    below = [] if name in single else [file.name for file in storage.files(f"{folder}/{name}")]
    return [*(f"{folder}/{file}" for file in single), *below]


def _folders_with_state(storage: Storage, name: str) -> list[str]:
    return [folder for folder in lasting_folders() if _files_of(storage, folder, name)]


def is_being_renamed(storage: Storage, name: str) -> bool:
    """Whether a rename from or to this name is under way, or was cut short."""
    return any(name in names for names in _unfinished_renames(storage).items())


def _unfinished_renames(storage: Storage) -> dict[str, str]:
    return {old: storage.get_json(f"{_RENAMING}/{old}") for old in (storage / _RENAMING).sizes()}


def _require_spec_name(name: str) -> None:
    if problem := naming_problem(name):
        raise UsageError(f"{name!r} cannot be a spec: {problem}")


def _no_state(catalog: "Catalog", name: str) -> UsageError:
    return UsageError(f"Storage holds nothing of {name!r}.{suggest(name, orphans(catalog.storage, ()))}")
