"""Graphs and files that a spec wrote under targets that it no longer names.

They are never removed unasked, since a graph for each year is as likely as a graph that was renamed. They are reported
until a run is told to drop or to keep them.
"""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from quadflow.core.messages import listing
from quadflow.core.turns import Turn
from quadflow.errors import QuadflowError
from quadflow.kinds.publish.file_target import folder_of, marks_in
from quadflow.kinds.publish.ledger import Ledger
from quadflow.kinds.publish.spec import DROP_LEFT_BEHIND, KEEP_LEFT_BEHIND, PublishSpec, file_address
from quadflow.kinds.publish.state import FileRecord, StoreRecord
from quadflow.runtime.context import Context
from quadflow.runtime.kind import Notice
from quadflow.runtime.workspace import Workspace
from quadflow.specs.spec import Spec


def notices(workspace: Workspace, spec: Spec[PublishSpec]) -> list[Notice]:
    names = left_behind(Ledger(workspace.storage, spec), spec, workspace.settings.project)
    if not names:
        return []
    run = f"quadflow run {spec.name} --set"
    return [
        Notice(
            f"Left behind, and no longer updated: {listing(names)}. Remove that with `{run} "
            f"{DROP_LEFT_BEHIND.name}=true`, or let it stay with `{run} {KEEP_LEFT_BEHIND.name}=true`."
        )
    ]


def left_behind(ledger: Ledger, spec: Spec[PublishSpec], root: Path) -> list[str]:
    """What is left behind, in words."""
    names = [record.file for record in ledger.former_files().values() if _is_left(record, spec, root)]
    for record in ledger.former_stores().values():
        place = record.ownership.address
        names += (f"{graph} in {place}" for graph in _left_graphs(record, ledger, spec))
    return list(dict.fromkeys(names))


def settle(context: Context[PublishSpec], turn: Turn) -> list[str]:
    """Drop or let go of what is left behind if the run is told to, and return what was dropped."""
    ledger, spec, dropped = Ledger(context.storage, context.spec), context.spec, []
    drops = context.parameter(DROP_LEFT_BEHIND)
    lets_go = drops or context.parameter(KEEP_LEFT_BEHIND)
    for key, file_record in ledger.former_files().items():
        is_left = _is_left(file_record, spec, context.settings.project)
        if is_left and drops:
            dropped += _drop_files(context, file_record)
        if lets_go or not is_left:
            ledger.forget(key)
    for key, record in ledger.former_stores().items():
        graphs = {graph: record.ownership.graphs[graph] for graph in _left_graphs(record, ledger, spec)}
        left = replace(record, ownership=replace(record.ownership, graphs=graphs))
        if graphs and drops:
            dropped += _drop_graphs(context, turn, left)
        if lets_go or not graphs:
            ledger.forget(key)
        elif left != record:
            ledger.save(turn, key, left)
    return dropped


def present_owners(context: Context[PublishSpec], address: str) -> dict[str, str]:
    """For each graph of a store that a present target of any spec in the project writes, that spec's name."""
    owners: dict[str, str] = {}
    for spec in _publish_specs(context):
        owners |= dict.fromkeys(_present_graphs(Ledger(context.storage, spec), spec, address), spec.name)
    return owners


def _publish_specs(context: Context[PublishSpec]) -> Iterator[Spec[PublishSpec]]:
    for spec in context.specs.valid.values():
        if isinstance(spec.model, PublishSpec):
            yield Spec(spec.name, spec.text, spec.document, spec.model)


def _present_graphs(ledger: Ledger, spec: Spec[PublishSpec], address: str) -> set[str]:
    records = (ledger.store_record(target.key) for target in spec.model.to if target.store)
    ownerships = (record.ownership for record in records if record)
    return {graph for ownership in ownerships if ownership.address == address for graph in ownership.graphs}


def _left_graphs(record: StoreRecord, ledger: Ledger, spec: Spec[PublishSpec]) -> list[str]:
    return sorted(record.ownership.graphs.keys() - _present_graphs(ledger, spec, record.ownership.address))


def _is_left(record: FileRecord, spec: Spec[PublishSpec], root: Path) -> bool:
    address = file_address(root, record.file)
    is_there = address.startswith("s3://") or Path(address).is_file()
    return is_there and bool(record.marks) and address not in spec.model.file_addresses(root)


def _drop_files(context: Context[PublishSpec], record: FileRecord) -> list[str]:
    """Files that someone has changed since, or that another spec now writes, stay."""
    root = context.settings.project
    if any(file_address(root, record.file) in spec.model.file_addresses(root) for spec in _publish_specs(context)):
        return []
    folder = folder_of(context, record.file, record.connection)
    found = marks_in(folder, record.marks)
    if any(mark != record.marks[name] for name, mark in found.items()):
        context.progress.note(f"Someone else has changed {record.file} or a file beside it, so they stay.")
        return []
    folder.delete(found)
    return [record.file]


def _drop_graphs(context: Context[PublishSpec], turn: Turn, record: StoreRecord) -> list[str]:
    """Graphs that someone has changed since, or that another spec now writes, stay."""
    from quadflow.remote.graph_store import GraphStore  # Only stores need NumPy and an HTTP client.
    from quadflow.remote.owned_graphs import OwnedGraphs

    ownership = record.ownership
    connections = [record.store] if record.store else [target.store for target in context.spec.model.to if target.store]
    stores = (GraphStore(context.connections(connection)) for connection in connections)
    store = next((store for store in stores if store.address == ownership.address), None)
    if store is None:
        raise QuadflowError(
            f"No connection of this spec leads to {ownership.address} any more. Drop {listing(ownership.graphs)} "
            f"there yourself, and run once with {KEEP_LEFT_BEHIND.name}."
        )
    graphs = OwnedGraphs(store, ownership, turn, context.progress, triples=0)
    ours = ownership.graphs.keys() - present_owners(context, ownership.address).keys()
    unchanged = graphs.survey(ownership.graphs).intact.keys() | {g for g in ours if not ownership.graphs[g]}
    gone = sorted(ours & unchanged)
    graphs.write({}, [], gone, read=lambda _: [], save=lambda _: None)  # A drop that is cut short can be repeated.
    return gone
