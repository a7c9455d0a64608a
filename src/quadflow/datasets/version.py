"""One version of a dataset: its quads, and the private state that was committed with them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import polars as pl

from quadflow.core.storage import Storage
from quadflow.errors import QuadflowError
from quadflow.rdf.spelling import QUAD_SCHEMA

FORMAT = 1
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

    def frames(self, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        """The rows, in pieces that fit in memory."""


@dataclass(frozen=True)
class DataFile:
    size: int
    rows: int


@dataclass(frozen=True)
class Version:
    """Version -1 is the empty state before a dataset's first commit."""

    name: str
    storage: Storage
    number: int = -1
    token: int = 0
    run: str = ""
    data_id: str = ""
    restored: int | None = None
    files: dict[str, DataFile] = field(default_factory=dict)
    state: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, int | None] = field(default_factory=dict)  # The version of each dataset that its run read.

    @classmethod
    def load(cls, name: str, storage: Storage, number: int, token: int) -> "Version | None":
        """None if retention has removed it."""
        manifest = storage.get_json(manifest_file(token))
        if manifest is None:
            return None
        if manifest.pop("format") > FORMAT:
            raise QuadflowError(f"The dataset {name!r} was written by a newer quadflow. Upgrade to read it.")
        files = {path: DataFile(*entry) for path, entry in manifest.pop("files").items()}
        return cls(name, storage, number, token, files=files, **manifest)

    def save(self, parts: pl.DataFrame) -> None:
        """Write the state files. They mean nothing until a commit points at their token."""
        self.storage.put_frame(parts_file(self.token), parts.select(list(PART_SCHEMA)).cast(pl.Schema(PART_SCHEMA)))
        self.storage.put_json(
            manifest_file(self.token),
            {
                "format": FORMAT,
                "run": self.run,
                "data_id": self.data_id,
                "restored": self.restored,
                "files": {path: [file.size, file.rows] for path, file in self.files.items()},
                "state": self.state,
                "inputs": self.inputs,
            },
        )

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
    def parts(self) -> pl.DataFrame:
        return self.storage.get_frame(parts_file(self.token)) if self.exists else pl.DataFrame(schema=PART_SCHEMA)

    @property
    def held(self) -> dict[str, str]:
        return held_in(self.parts)

    def frames(self, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        for path in self.files:
            yield self.storage.get_frame(path, columns)

    def frames_of(self, parts: Collection[str]) -> Iterator[pl.DataFrame]:
        """The rows of some parts, from only the files that hold them."""
        return part_frames(self.storage, self.parts.filter(pl.col("part").is_in(list(parts))))


def number_of(source: Quads) -> int | None:
    """The ontologies have no versions."""
    return source.number if isinstance(source, Version) else None


def held_in(parts: pl.DataFrame) -> dict[str, str]:
    """Why each held part in a table of parts is held."""
    return dict(parts.select("part", "held").drop_nulls().iter_rows())


def differing_parts(before: Version, after: Version) -> list[str]:
    """The parts whose rows differ. Only the files that the two versions do not share are read."""
    sums = [pl.DataFrame(schema={"part": pl.String, "sum": pl.Int128})]
    for version, other, sign in [(before, after, -1), (after, before, 1)]:
        for path in version.files.keys() - other.files.keys():
            rows = version.storage.get_frame(path, list(ROW_SCHEMA))
            hashes = rows.select("part", sum=rows.hash_rows().cast(pl.Int128))
            sums.append(hashes.group_by("part").agg(pl.col("sum").sum() * sign))
    return pl.concat(sums).group_by("part").sum().filter(pl.col("sum") != 0)["part"].sort().to_list()


def part_frames(storage: Storage, parts: pl.DataFrame, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
    """The rows of the parts in a table of parts, committed or not. `columns` must include "part"."""
    for path, names in parts.explode("files").group_by("files", maintain_order=True).agg("part").iter_rows():
        yield storage.get_frame(path, columns).filter(pl.col("part").is_in(names))


def manifest_file(token: int) -> str:
    return f"_state/{token}.json"


def parts_file(token: int) -> str:
    return f"_state/{token}.parquet"


def commit_file(number: int) -> str:
    return f"_delta_log/{number:020d}.json"
