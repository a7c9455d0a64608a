"""One version of a dataset: its quads, and the private state that was committed with them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Protocol, TypeVar

import msgspec
import polars as pl

from quadflow.core.storage import Storage
from quadflow.datasets import format1
from quadflow.datasets.summaries import index_file, indexed_with, subject_hashes
from quadflow.errors import DamagedError, QuadflowError, UsageError
from quadflow.rdf.spelling import QUAD_SCHEMA

FORMAT = 2
SMALL_FILE_ROWS = 2_000  # Opening such a file takes longer than going through its rows, so a version reads it once.
ROW_SCHEMA = {"part": pl.String, **QUAD_SCHEMA}
PART_SCHEMA: dict[str, Any] = {
    "part": pl.String,
    "fingerprint": pl.String,  # Of everything that the part's quads were made from.
    "quads": pl.Int64,
    "files": pl.List(pl.String),  # The data files that hold its rows.
    "attachments": pl.List(pl.String),  # Other files that must last as long as it does.
    "held": pl.String,  # Why it keeps its old quads, if it does.
    "details": pl.String,  # JSON that belongs to the kind.
}

T = TypeVar("T")
# For each file of rows, a function that reads some of its columns. The same key always means the same rows.
FileReaders = Mapping[str, Callable[[list[str]], pl.DataFrame]]


class Quads(Protocol):
    """Anything that can be read as a dataset."""

    @property
    def name(self) -> str: ...

    @property
    def data_id(self) -> str:
        """Changes whenever the quads do."""

    @property
    def size(self) -> int:
        """The number of rows; a quad counts again each time that it was stated."""

    @property
    def predicates(self) -> Mapping[str, int]:
        """The number of rows for each predicate, which is spelled as a term."""

    def frames(self, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        """The rows, in pieces that fit in memory."""

    def scan(self, predicates: Collection[str] | None = None) -> pl.LazyFrame:
        """The rows with these predicates, or all rows."""

    def readers(self) -> FileReaders: ...


class DataFile(msgspec.Struct, frozen=True, array_like=True):
    size: int
    rows: int
    # The number of rows for each predicate, in the order of the file. Files of format 1 are in no such order.
    predicates: dict[str, int] | None = None
    sums: list[int] | None = None  # Of each predicate's statements; see `summaries.run_sums`.
    has_index: bool = False  # Of its subjects.
    chunk: str | None = None  # The key of the chunk that it holds. Such a file is never joined with others.

    def may_hold(self, predicates: Collection[str]) -> bool:
        return self.predicates is None or not self.predicates.keys().isdisjoint(predicates)


class Owner(msgspec.Struct, frozen=True):
    """The kind whose state a version holds, and the layout of that state."""

    kind: str
    state_version: int = 1


class _Manifest(msgspec.Struct):
    format: int
    run: str
    data_id: str
    restored: int | None
    files: dict[str, DataFile]
    state: dict[str, Any]
    inputs: dict[str, int | None]
    stated_owner: Owner | None = msgspec.field(default=None, name="owner")
    confirmed_at: int = -1
    repairs: int = 0


@dataclass(frozen=True)
class Version:
    """Version -1 is the empty state before a dataset's first commit."""

    name: str
    storage: Storage
    number: int = -1
    token: int = 0
    run: str = ""
    data_id: str = ""
    restored: int | None = None  # The version that this one is a copy of, while runs must leave it so.
    files: dict[str, DataFile] = field(default_factory=dict)
    state: dict[str, Any] = field(default_factory=dict)  # JSON that belongs to the kind.
    inputs: dict[str, int | None] = field(default_factory=dict)  # The version of each dataset that its run read.
    stated_owner: Owner | None = None
    confirmed_at: int = -1  # The latest version whose losses a person confirmed, here or upstream, or restored.
    repairs: int = 0  # How often the dataset was built again because files were damaged.
    known_parts: pl.DataFrame | None = field(default=None, compare=False, repr=False)  # Overrides the stored table.

    @classmethod
    def load(cls, name: str, storage: Storage, number: int, token: int) -> "Version | None":
        """None if retention has removed it."""
        stored = storage.get_json(manifest_file(token))
        if stored is None:
            return None
        if stored["format"] > FORMAT:
            raise QuadflowError(f"The dataset {name!r} was written by a newer quadflow. Upgrade to read it.")
        fields = msgspec.structs.asdict(msgspec.convert(stored, _Manifest))
        if fields.pop("format") == 1 and fields["restored"] is not None:
            fields["confirmed_at"] = number
        return cls(name, storage, number, token, **fields)

    def save(self) -> None:
        """Write the state files. They mean nothing until a commit points at their token."""
        parts = self.parts.select(list(PART_SCHEMA)).cast(pl.Schema(PART_SCHEMA))
        self.storage.put_frame(parts_file(self.token), parts)
        manifest = _Manifest(
            format=FORMAT,
            run=self.run,
            data_id=self.data_id,
            restored=self.restored,
            files=self.files,
            state=self.state,
            inputs=self.inputs,
            stated_owner=self.owner,
            confirmed_at=self.confirmed_at,
            repairs=self.repairs,
        )
        self.storage.put_json(manifest_file(self.token), manifest)

    @property
    def exists(self) -> bool:
        return self.number >= 0

    @property
    def is_latest(self) -> bool:
        """Whether it is still the current version. Much cheaper than opening the table to see."""
        is_kept = self.exists and bool(self.storage.size(manifest_file(self.token)))
        return is_kept and not self.storage.size(commit_file(self.number + 1))

    @property
    def size(self) -> int:
        return sum(file.rows for file in self.files.values())

    @cached_property
    def owner(self) -> Owner:
        return self.stated_owner or Owner(format1.kind_of(self.parts, self.state))

    @cached_property
    def parts(self) -> pl.DataFrame:
        if self.known_parts is not None:
            return self.known_parts
        if not self.exists:
            return pl.DataFrame(schema=PART_SCHEMA)
        with readable_state(self.name, self.storage, self.number):
            return self.storage.get_frame(parts_file(self.token))

    def with_parts(self, parts: pl.DataFrame) -> "Version":
        return replace(self, known_parts=parts)

    @property
    def held(self) -> dict[str, str]:
        return held_in(self.parts)

    def state_as(self, state_type: type[T]) -> T | None:
        return msgspec.convert(self.state, state_type) if self.state else None

    @cached_property
    def predicates(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for path, file in self.files.items():
            counts.update(file.predicates or dict(self.read_file(path, ["p"])["p"].value_counts().iter_rows()))
        return dict(counts)

    def read_file(
        self, path: str, columns: list[str] | None = None, predicates: Collection[str] | None = None
    ) -> pl.DataFrame:
        """With `predicates`, only the rows that have one of them."""
        if self.files[path].rows > SMALL_FILE_ROWS:
            return self._read_file(path, columns, predicates)
        if path not in self._small_files:
            self._small_files[path] = self._read_file(path, None, None)
        rows = self._small_files[path]
        if predicates is not None:
            rows = rows.filter(pl.col("p").is_in(list(predicates)))
        return rows[columns] if columns else rows.clone()

    @cached_property
    def _small_files(self) -> dict[str, pl.DataFrame]:
        return {}

    def _read_file(self, path: str, columns: list[str] | None, predicates: Collection[str] | None) -> pl.DataFrame:
        address, file = self.storage.address(path), self.files[path]
        expected, wanted = file.rows, None
        if predicates is not None:
            wanted = pl.col("p").is_in(list(predicates))
            if file.predicates is None:
                return self.read_file(path).filter(wanted).select(columns or pl.all())
            expected = sum(file.predicates.get(predicate, 0) for predicate in set(predicates))
        try:
            rows = self.storage.get_frame(path, columns, None if expected == file.rows else wanted)
        except (FileNotFoundError, DamagedError) as error:
            raise self._damaged(f"{address} is missing or damaged") from error
        if rows.height != expected:
            raise self._damaged(f"{address} has {rows.height:,} of its {expected:,} rows")
        return rows

    def frames(self, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        for path in self.files:
            yield self.read_file(path, columns)

    def frames_of(self, parts: Collection[str]) -> Iterator[pl.DataFrame]:
        """The rows of some parts, from only the files that hold them."""
        return part_frames(self.storage, self.parts.filter(pl.col("part").is_in(list(parts))))

    def readers(self) -> FileReaders:
        return {path: partial(self.read_file, path) for path in self.files}

    def scan(self, predicates: Collection[str] | None = None) -> pl.LazyFrame:
        """Only the files and row groups that hold one of the predicates are read."""
        return self._scan(list(self.files), predicates)

    def scan_file(self, path: str, predicates: Collection[str] | None = None) -> pl.LazyFrame:
        return self._scan([path], predicates)

    def scan_about(self, subjects: pl.Series, predicates: Collection[str] | None = None) -> pl.LazyFrame:
        """The rows of some subjects. Of the large files, only those that have one of them are read."""
        paths = [path for path, file in self.files.items() if predicates is None or file.may_hold(predicates)]
        rows = self._scan(self.files_about(subject_hashes(subjects), paths), predicates)
        return rows.filter(pl.col("s").is_in(subjects.implode()))

    def files_about(self, subjects: pl.Series, paths: Collection[str]) -> list[str]:
        """Those of the files that may have one of these `subject_hashes`."""
        found = set(indexed_with(self.storage, [path for path in paths if self.files[path].has_index], subjects))
        return [path for path in paths if path in found or not self.files[path].has_index]

    def _scan(self, paths: list[str], predicates: Collection[str] | None) -> pl.LazyFrame:
        if predicates is not None:
            paths = [path for path in paths if self.files[path].may_hold(predicates)]
        if not paths:
            return pl.LazyFrame(schema=ROW_SCHEMA)
        # A lazy scan fails only when it is collected, and then in Polars' words.
        if damaged := self.damaged_files.intersection(paths):
            raise self._damaged(f"{self.storage.address(min(damaged))} is missing or damaged")
        if all(self.files[path].rows <= SMALL_FILE_ROWS for path in paths):
            rows = pl.concat(map(self.read_file, paths)).lazy()
        else:
            rows = self.storage.scan(paths, ROW_SCHEMA)
        return rows if predicates is None else rows.filter(pl.col("p").is_in(list(predicates)))

    @cached_property
    def damaged_files(self) -> set[str]:
        """The data files that are gone, or no longer have the size that was committed."""
        sizes = self.storage.sizes() if self.files else {}
        return {path for path, file in self.files.items() if sizes.get(path) != file.size}

    def _damaged(self, fact: str) -> DamagedError:
        return DamagedError(f"{fact}. Delete it, and `quadflow run {self.name}` builds the dataset again.")


@contextmanager
def readable_state(name: str, storage: Storage, number: int) -> Iterator[None]:
    """Around reading the state of a version that has to be there."""
    try:
        yield
    except (FileNotFoundError, UsageError, DamagedError) as error:
        raise DamagedError(
            f"The state of version {number} in {storage.address('_state')} is missing or damaged. "
            f"Go back to an earlier one with `quadflow restore`, or start anew with `quadflow drop {name}`."
        ) from error


def number_of(source: Quads) -> int | None:
    """None for ontologies that were read from their files, because no run has committed them as they are now."""
    return source.number if isinstance(source, Version) else None


def held_in(parts: pl.DataFrame) -> dict[str, str]:
    """Why each held part in a table of parts is held."""
    return dict(parts.select("part", "held").drop_nulls().iter_rows())


def details_in(parts: pl.DataFrame, details_type: type[T]) -> dict[str, T]:
    """What the kind recorded about each part in a table of parts."""
    decode = msgspec.json.Decoder(details_type).decode
    return {part: decode(details) for part, details in parts.select("part", "details").iter_rows()}


def part_frames(storage: Storage, parts: pl.DataFrame, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
    """The rows of the parts in a table of parts, committed or not. `columns` must include "part"."""
    return (rows for _, rows in placed_frames(storage, placements_of(parts), columns))


def placements_of(parts: pl.DataFrame) -> pl.DataFrame:
    """A row for each `part` and each `file` that holds rows of it."""
    return parts.select("part", file="files").explode("file")


def placed_frames(
    storage: Storage, placements: pl.DataFrame, columns: list[str] | None = None
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each file of some placements, with the rows that their parts have in it."""
    for path, names in placements.group_by("file", maintain_order=True).agg("part").iter_rows():
        yield path, storage.get_frame(path, columns).filter(pl.col("part").is_in(names))


def stored_names(files: Mapping[str, DataFile]) -> list[str]:
    """The data files and their indexes."""
    return [*files, *(index_file(path) for path, file in files.items() if file.has_index)]


def manifest_file(token: int) -> str:
    return f"_state/{token}.json"


def parts_file(token: int) -> str:
    return f"_state/{token}.parquet"


def commit_file(number: int) -> str:
    return f"_delta_log/{number:020d}.json"
