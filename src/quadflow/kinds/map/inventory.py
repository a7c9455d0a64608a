"""The imports that a dataset should consist of, as its sources stand now."""

import json
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from quadflow.core.files import digest_of, nearby
from quadflow.core.messages import listing, suggest
from quadflow.core.patterns import fits, local_files
from quadflow.core.scratch import scratch_file
from quadflow.datasets.version import Version
from quadflow.errors import DataError, UsageError
from quadflow.kinds.map import fetching
from quadflow.kinds.map.buckets import bucket_of, s3_files
from quadflow.kinds.map.imports import ARCHIVE, ChangedMeanwhile, Import, opened, upload_import
from quadflow.kinds.map.recipe import Recipe, Source
from quadflow.kinds.map.uploads import Uploads
from quadflow.kinds.map.watermarks import Watermark
from quadflow.records.options import ReadOptions
from quadflow.runtime.build import Build


@dataclass
class Inventory:
    imports: list[Import] = field(default_factory=list)  # In the order that settles conflicts.
    removed: list[str] = field(default_factory=list)
    watermarks: dict[str, Any] = field(default_factory=dict)
    left: list[str] = field(default_factory=list)  # Files that were changing.


def known_imports(build: Build) -> dict[str, Import]:
    """Those of the dataset, and those of an inbox that a restore set aside: their files may be long gone."""

    def imports_of(version: Version) -> dict[str, Import]:
        return {part: Import(**json.loads(own)["import"]) for part, own in version.parts["part", "details"].iter_rows()}

    displaced = (item for version in build.dataset.displaced() for item in imports_of(version).values())
    return {item.part: item for item in displaced if item.is_archived and not item.origin} | imports_of(build.base)


def take_inventory(recipe: Recipe, build: Build) -> Inventory:
    return _Stocktaking(recipe, build).run()


class _Stocktaking:
    def __init__(self, recipe: Recipe, build: Build) -> None:
        self._recipe = recipe
        self._build = build
        self._context = build.context
        self._known = known_imports(build)
        self._found: dict[str, Import] = {}
        self._present: set[str] = set()  # Archived imports whose files are still there.
        self._inventory = Inventory()
        self._uploads = Uploads(self._context.storage, build.dataset.name).all()
        self._is_inbox = recipe.spec.missing == "keep"
        self._arrival = max((item.arrival for item in self._known.values()), default=0)
        # For each file or fetch, its archived imports, oldest first.
        self._archive: dict[str, list[Import]] = {}
        for item in sorted(self._known.values(), key=lambda item: item.arrival):
            if item.is_archived:
                self._archive.setdefault(item.part.removesuffix(f" ({item.arrival})"), []).append(item)

    def run(self) -> Inventory:
        unmatched = []
        for number, source in enumerate(self._recipe.sources):
            if not source.spec.file:
                self._fetch(number, source)
            elif not self._list(number, source):
                unmatched.append(source.spec.file)
        for upload in self._uploads:
            self._take(upload_import(self._recipe, upload.name, upload.digest, upload.size))
        self._account_for_absent()
        for pattern in unmatched:
            if self._recipe.spec.missing == "fail" and not self._uploads:
                raise DataError(f"No file matches {pattern}.{nearby(self._context.settings.project / pattern)}")
            self._context.progress.note(f"No file matches {pattern}.")
        self._forget(self._context.parameters.get("forget"))
        by_arrival = self._is_inbox
        self._inventory.imports = sorted(
            self._found.values(),
            key=lambda own: (own.arrival,) if by_arrival else (bool(own.upload), own.source, own.arrival),
        )
        return self._inventory

    def _list(self, number: int, source: Source) -> bool:
        pattern, root = source.spec.file or "", self._context.settings.project
        if pattern.startswith("s3://"):
            listed = s3_files(bucket_of(source.spec, self._context.connections), pattern)
            found = [(name, file.etag or "", file.size) for name, file in listed.items()]
        else:
            found = [(n, digest_of(root / n), (root / n).stat().st_size) for n in local_files(root, pattern)]
        for name, digest, size in found:
            self._take(
                Import(name + source.fragment, name, number, fetching.format_of(source.spec, name), digest, size)
            )
        return bool(found)

    def _take(self, item: Import) -> None:
        if self._is_inbox:
            self._receive(item)
        else:
            self._found.setdefault(item.part, item)

    def _receive(self, item: Import) -> None:
        """Archive a file, unless it is the one that last came under its name."""
        item = replace(
            item, options=self._recipe.sources[item.source].spec.model_dump(include={*ReadOptions.model_fields, "base"})
        )
        earlier = self._archive.setdefault(item.part, [])
        if earlier and earlier[-1].digest == item.digest:
            same = replace(item, part=earlier[-1].part, stored=earlier[-1].stored, arrival=earlier[-1].arrival)
            self._found.setdefault(same.part, same)
            self._present.add(same.part)
            return
        try:
            with scratch_file() as copy:
                with opened(item, self._recipe, self._build) as path:
                    shutil.copyfile(path, copy)
                self._archive_as_new(item, copy)
        except ChangedMeanwhile:
            self._inventory.left.append(item.file)

    def _archive_as_new(self, item: Import, content: Path) -> None:
        self._arrival += 1
        stored = f"{ARCHIVE}/{self._build.id}-{self._arrival}"
        self._build.dataset.storage.put(stored, content)
        earlier = self._archive.setdefault(item.part, [])
        # A part from before the spec said `missing: keep` has no archive, and gives way only to the same file.
        part = f"{item.part} ({self._arrival})" if earlier else item.part
        earlier.append(replace(item, part=part, stored=stored, arrival=self._arrival))
        self._found[part] = earlier[-1]

    def _fetch(self, number: int, source: Source) -> None:
        spec = source.spec
        origin, name = fetching.origin_of(spec) if spec.incremental else "", fetching.name_of(spec)
        part = name + source.fragment
        if any(item.file == name and self._fragment(item) == source.fragment for item in self._found.values()):
            raise UsageError(f"Two sources are both called {name}. Give each a `name`.")
        # Fetches made by another query say nothing about this one, which starts afresh.
        history = [replace(item, source=number) for item in self._known.values() if origin and item.origin == origin]
        self._archive[part] = history or [
            item for item in self._archive.get(part, ()) if not origin and not item.origin
        ]
        self._found |= {item.part: item for item in history}
        watermark = Watermark.from_json(self._build.base.state.get("watermarks", {}).get(origin) if history else None)
        self._context.progress.note(f"Fetching {name}")
        with scratch_file() as copy:
            with copy.open("w+b") as target:
                format, is_empty = fetching.fetch(spec, self._context.connections, watermark, target)
            item = Import(part, name, number, format, digest_of(copy), copy.stat().st_size)
            if spec.incremental:
                self._inventory.watermarks[origin] = watermark.to_json()
                if not is_empty:
                    self._archive_as_new(replace(item, origin=origin), copy)
                return
            item = replace(item, stored=f"source-{number}")
            self._build.staging.put(item.stored or "", copy)
        self._take(item)

    def _account_for_absent(self) -> None:
        vanished = []
        for part, item in self._known.items():
            if part in self._found:
                continue
            home = self._source_of(item)
            if item.upload and all(upload.name != item.upload for upload in self._uploads):
                self._inventory.removed.append(part)
            elif self._is_inbox and item.is_archived and not item.origin:
                # It is read as it was when it came: an encoding is the file's, and another source's options are not.
                fixed = item.options if home is None else {"encoding": item.options.get("encoding", "utf-8")}
                self._found[part] = replace(item, source=home or 0, fixed_options=fixed)
            elif item.file in self._inventory.left:
                continue
            elif home is not None and self._recipe.sources[home].spec.file and self._recipe.spec.missing != "remove":
                vanished.append(part)
            else:
                self._inventory.removed.append(part)
        if vanished and self._is_inbox:
            raise DataError(
                f"{listing(vanished)} vanished before `missing: keep` could archive it. Put it back for one run."
            )
        if vanished:
            raise DataError(
                f"{listing(vanished)} vanished. Put it back; or set `missing: remove` to take its quads away, "
                "or `missing: keep` if files are meant to come and go."
            )

    def _source_of(self, item: Import) -> int | None:
        """None if the spec no longer asks for it."""
        for number, source in enumerate(self._recipe.sources):
            spec = source.spec
            is_named = fits(item.file, spec.file) if spec.file else item.file == fetching.name_of(spec)
            if is_named and self._fragment(item) == source.fragment:
                return number
        return None

    def _forget(self, part: str | None) -> None:
        if not part:
            return
        if part not in self._known:
            raise UsageError(f"There is no import {part!r} to forget.{suggest(part, self._known)}")
        if part in self._present:
            raise UsageError(f"{self._known[part].file} is still there, and would be imported again. Remove it first.")
        self._found.pop(part, None)
        self._inventory.removed.append(part)

    @staticmethod
    def _fragment(item: Import) -> str:
        return item.part.removeprefix(item.file).removesuffix(f" ({item.arrival})")
