"""The imports that a dataset should consist of, as its sources stand now."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from quadflow.core.files import digest_of, nearby
from quadflow.core.messages import listing, suggest
from quadflow.core.patterns import local_files
from quadflow.core.scratch import scratch_file
from quadflow.datasets.version import details_in
from quadflow.errors import DataError, UsageError
from quadflow.kinds.map import format1
from quadflow.kinds.map.compile import CompiledSource, CompiledSpec
from quadflow.kinds.map.inputs import ChangedMeanwhile, connection_of, file_import, opened, upload_import
from quadflow.kinds.map.spec import FORGET, FULL, MapSpec
from quadflow.kinds.map.stand_ins import given_imports
from quadflow.kinds.map.state import ARCHIVE, Import, MapState, PartDetails
from quadflow.kinds.map.uploads import Uploads
from quadflow.records.replica import Replica
from quadflow.remote.buckets import bucket_files
from quadflow.runtime.context import Context
from quadflow.runtime.state import as_seen_by


@dataclass
class Inventory:
    imports: list[Import] = field(default_factory=list)  # In the order that settles conflicts.
    # For each part, what decides its place in that order beside its name.
    places: dict[str, tuple[int, ...]] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)  # Those of the removed parts that a person asked to remove.
    unmatched: list[str] = field(default_factory=list)  # The patterns that no file matches.
    state: MapState = field(default_factory=MapState)


def known_imports(context: Context[MapSpec]) -> dict[str, Import]:
    """The dataset's imports, and the archived ones that a restore set aside, whose files may be long gone."""
    known: dict[str, Import] = {}
    for version in context.build.dataset.displaced():
        details = details_in(as_seen_by(context.kind, version).parts, PartDetails)
        known |= {name: part.input for name, part in details.items() if part.input.is_archived}
    return known | {name: part.input for name, part in context.build.details(PartDetails).items()}


def take_inventory(compiled: CompiledSpec, context: Context[MapSpec]) -> Inventory:
    """Lists, fetches and archives. What it stores belongs to the dataset only once a commit names it."""
    return _InventoryTaker(compiled, context).run()


class _InventoryTaker:
    def __init__(self, compiled: CompiledSpec, context: Context[MapSpec]) -> None:
        self._compiled = compiled
        self._context = context
        self._missing = compiled.spec.missing
        self._known = known_imports(context)
        self._found: dict[str, Import] = {}
        self._present: set[str] = set()  # The archived imports whose files are still there.
        self._inventory = Inventory()
        self._uploads = {upload.name: upload for upload in Uploads(context.storage, context.spec.name).all()}
        self._arrival = max((item.arrival for item in self._known.values()), default=0)
        archived = sorted((item for item in self._known.values() if item.is_archived), key=lambda item: item.arrival)
        self._latest_archived = {item.file + item.fragment: item for item in archived}

    def run(self) -> Inventory:
        self._refuse_equal_names()
        if stand_ins := self._context.stand_ins:
            return Inventory(list(given_imports(self._compiled, stand_ins, self._context)))
        for source in self._compiled.sources:
            if source.spec.is_for_uploads:
                continue
            if source.spec.file:
                self._list(source)
            elif source.spec.incremental:
                self._replicate(source)
            else:
                self._fetch(source)
        for upload in self._uploads.values():
            self._take(upload_import(self._compiled, upload.name, upload.digest, upload.size))
        self._account_for_absent()
        has_uploads = self._uploads or any(item.upload for item in self._known.values())
        for pattern in self._inventory.unmatched:
            if self._missing == "fail" and not has_uploads:
                raise DataError(f"No file matches {pattern}.{nearby(self._context.settings.project / pattern)}")
            self._context.progress.note(f"No file matches {pattern}.")
        if part := self._context.parameter(FORGET):
            self._forget(part)
        self._inventory.imports = sorted(self._found.values(), key=self._place_in_order)
        self._inventory.places = {item.part: self._place_in_order(item) for item in self._inventory.imports}
        return self._inventory

    def _place_in_order(self, item: Import) -> tuple[int, ...]:
        if self._missing == "keep":
            return (item.arrival,)
        if item.upload:
            return (1, item.source, int(self._uploads[item.upload].time.timestamp() * 1e6))
        return (0, item.source)

    def _refuse_equal_names(self) -> None:
        names = [source.name + source.fragment for source in self._compiled.sources if not source.spec.file]
        for name in names:
            if names.count(name) > 1:
                raise UsageError(f"Two sources are both called {name}. Give each a `name`.")

    def _list(self, source: CompiledSource) -> None:
        root = self._context.settings.project
        if source.spec.is_local:
            names = local_files(root, source.name)
            found = [file_import(source, name, digest_of(root / name), (root / name).stat().st_size) for name in names]
        else:
            files = bucket_files(source.name, connection_of(source, self._context))
            found = [file_import(source, file.address, file.etag, file.size) for file in files]
        for item in found:
            self._take(item)
        if not found:
            self._inventory.unmatched.append(source.name)

    def _fetch(self, source: CompiledSource) -> None:
        from quadflow.kinds.map.fetching import fetch  # Most specs read files, and need no HTTP client.

        self._context.progress.note(f"Fetching {source.name}")
        with scratch_file() as copy:
            format = fetch(source, self._context, copy)
            item = file_import(source, source.name, digest_of(copy), copy.stat().st_size, format)
            self._context.staging.put(f"source-{source.number}", copy)
        self._take(replace(item, stored=f"source-{source.number}"))

    def _replicate(self, source: CompiledSource) -> None:
        from quadflow.kinds.map.fetching import replica_key, update_replica

        stored = (self._context.build.base.state_as(MapState) or MapState()).replicas
        key = replica_key(source.spec)
        replica = stored.get(key) or stored.get(format1.replica_key(source.spec))
        if replica is None or self._context.parameter(FULL):
            replica = Replica()
        self._context.progress.note(f"Fetching {source.name}")
        replica = self._inventory.state.replicas[key] = update_replica(source, self._context, replica)
        arrivals = {item.stored: item.arrival for item in self._known.values()}
        for segment in replica.segments:
            item = file_import(source, source.name, segment.digest, segment.size, "json")
            part = item.part if segment.number == 1 else f"{item.part} ({segment.number})"
            arrival = arrivals.get(segment.file) or self._next_arrival()
            self._found[part] = replace(
                item, part=part, stored=segment.file, index=segment.index, arrival=arrival, replica=key
            )

    def _take(self, item: Import) -> None:
        if self._missing != "keep":
            self._found.setdefault(item.part, item)
            return
        latest = self._latest_archived.get(item.part)
        if latest and latest.digest == item.digest:
            same = replace(item, part=latest.part, stored=latest.stored, arrival=latest.arrival)
            self._found.setdefault(same.part, same)
            self._present.add(same.part)
            return
        try:
            with scratch_file() as copy:
                with opened(item, self._compiled, self._context) as path:
                    shutil.copyfile(path, copy)
                self._archive(item, copy)
        except ChangedMeanwhile:
            self._inventory.state.left.append(item.file)

    def _archive(self, item: Import, content: Path) -> None:
        arrival = self._next_arrival()
        stored = f"{ARCHIVE}/{self._context.start.id}-{arrival}"
        self._context.build.dataset.storage.put(stored, content)
        # A part from before the spec said `missing: keep` is not archived, and gives way to the file of its name.
        part = f"{item.part} ({arrival})" if item.part in self._latest_archived else item.part
        self._found[part] = self._latest_archived[item.part] = replace(item, part=part, stored=stored, arrival=arrival)

    def _next_arrival(self) -> int:
        self._arrival += 1
        return self._arrival

    def _account_for_absent(self) -> None:
        if self._missing == "fail":
            self._refuse_losing_the_archive()
        vanished = []
        for part, item in self._known.items():
            if part in self._found:
                continue
            source = self._compiled.source_of(item)
            if item.upload and item.upload not in self._uploads:
                self._withdraw(part)
            elif self._missing == "keep" and item.is_archived:
                self._found[part] = _from_archive(item, source)
            elif item.file in self._inventory.state.left:
                continue
            elif source and source.spec.file and not item.is_archived and self._missing != "remove":
                vanished.append(part)
            else:
                self._inventory.removed.append(part)
        if vanished and self._missing == "keep":
            raise DataError(
                f"{listing(vanished)} vanished before `missing: keep` could archive it. Put it back for one run."
            )
        if vanished:
            raise DataError(
                f"{listing(vanished)} vanished. Put it back; or set `missing: remove` to take its quads away, "
                "or `missing: keep` if files are meant to come and go."
            )

    def _refuse_losing_the_archive(self) -> None:
        """A spec that has stopped being an inbox would drop the only copy of what came earlier."""
        present = {(item.file, item.digest) for item in self._found.values()}
        names = {item.file for item in self._found.values()}
        lost = [
            f"{part} ({'the file now holds something else' if item.file in names else 'the file is gone'})"
            for part, item in self._known.items()
            if item.is_archived
            and (item.file, item.digest) not in present
            and (not item.upload or item.upload in self._uploads)
        ]
        if lost:
            raise DataError(
                f"The spec no longer says `missing: keep`, so these archived imports would be lost: {listing(lost)}. "
                "Set `missing: keep` again to keep them, or `missing: remove` to take their quads away."
            )

    def _forget(self, part: str) -> None:
        if part not in self._known:
            raise UsageError(f"There is no import {part!r} to forget.{suggest(part, self._known)}")
        if self._known[part].replica:
            raise UsageError(f"{part} holds records of an incremental source. Fetch that afresh with `full`.")
        if part in self._present:
            raise UsageError(f"{self._known[part].file} is still there, and would be imported again. Remove it first.")
        self._found.pop(part, None)
        self._withdraw(part)

    def _withdraw(self, part: str) -> None:
        self._inventory.removed.append(part)
        self._inventory.withdrawn.append(part)


def _from_archive(item: Import, source: CompiledSource | None) -> Import:
    """An archived file follows its source's options but for the encoding. Without a source, it keeps all it had."""
    if source is None:
        return replace(item, source=0)
    options = {key: value for key, value in source.options.items() if key != "encoding"}
    if item.options.get("encoding", "utf-8") != "utf-8":
        options["encoding"] = item.options["encoding"]
    return replace(item, source=source.number, options=options)
