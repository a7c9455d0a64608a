"""What a dataset is made of: its classes and properties, and how the classes connect."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from quadflow.core.parallel import ordered_map
from quadflow.core.scratch import scratch_folder
from quadflow.datasets.version import Quads
from quadflow.rdf.vocabulary import RDF_TYPE

ROWS_A_SHARE = 500_000


@dataclass(frozen=True)
class Profile:
    """Each table has the most frequent first. Repeats and graph names do not count."""

    triples: int
    classes: pl.DataFrame  # term, count
    properties: pl.DataFrame  # term, count
    links: pl.DataFrame  # source, property, target (null for nodes without a class here), count


def profile(dataset: Quads) -> Profile:
    """Reads every row once. Terms become hashes, which wait on disk and are counted a share at a time."""
    with scratch_folder() as folder:
        shares = range(dataset.size // ROWS_A_SHARE + 1)
        facts = _Shares(folder / "facts", ["s", "p", "o"], len(shares))
        types = _Shares(folder / "types", ["node", "class"], len(shares))
        ends = _Shares(folder / "ends", ["node", "source", "p", "count"], len(shares))
        spelled: dict[int, str] = {}
        for hashes, names in ordered_map(_hashed, dataset.frames(["s", "p", "o"])):
            facts.add(hashes)
            spelled.update(names.iter_rows())
        classes, properties = [], []
        for subjects in ordered_map(lambda share: _Subjects.of(facts[share]), shares):
            types.add(subjects.types)
            ends.add(subjects.ends)
            classes.append(subjects.types.group_by(term="class").len("count"))
            properties.append(subjects.properties)
        links = list(ordered_map(lambda share: _links(ends[share], types[share]), shares))
    counted = _ranked(properties, spelled)
    return Profile(int(counted["count"].sum()), _ranked(classes, spelled), counted, _ranked(links, spelled))


class _Shares:
    """Rows of numbers in files. Those with the same node in their first column are in the same share."""

    def __init__(self, folder: Path, columns: list[str], number: int) -> None:
        self._columns = columns
        self._files = [folder / str(share) for share in range(number)]
        folder.mkdir()
        for file in self._files:
            file.touch()

    def add(self, rows: pl.DataFrame) -> None:
        placed = rows.select(self._columns).cast(pl.UInt64).with_columns(share=pl.first() // 2 % len(self._files))
        for (share,), numbers in placed.partition_by("share", as_dict=True, include_key=False).items():
            with self._files[share].open("ab") as file:
                file.write(numbers.to_numpy(order="c").data)

    def __getitem__(self, share: int) -> pl.DataFrame:
        numbers = np.fromfile(self._files[share], np.uint64).reshape(-1, len(self._columns))
        return pl.DataFrame(dict(zip(self._columns, numbers.T, strict=True)))


@dataclass(frozen=True)
class _Subjects:
    """What can be told from all statements of some subjects."""

    properties: pl.DataFrame  # term, count
    types: pl.DataFrame  # node, class
    ends: pl.DataFrame  # node, and the class (source) and property (p) that lead there so many times (count)

    @classmethod
    def of(cls, facts: pl.DataFrame) -> "_Subjects":
        distinct = facts.filter(facts.hash_rows().is_first_distinct())
        is_type = pl.col("p") == _hash(pl.lit(RDF_TYPE))
        types = distinct.filter(is_type).select("s", source="o")
        ends = distinct.filter(~is_type, pl.col("o") % 2 == 1).join(types, on="s")
        return cls(
            distinct.group_by(term="p").len("count"),
            types.rename({"s": "node", "source": "class"}),
            ends.group_by("source", "p", node="o").len("count"),
        )


def _hash(term: pl.Expr) -> pl.Expr:
    """Odd for a node, and even for a literal."""
    return term.hash() // 2 * 2 + ~term.str.starts_with('"')


def _hashed(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Also the hashes and spellings of the properties and classes."""
    hashes = rows.select(_hash(pl.col(column)) for column in "spo")
    terms = [rows["p"].gather(hashes["p"].arg_unique()), rows["o"].filter(rows["p"] == RDF_TYPE).unique()]
    return hashes, pl.concat(terms).to_frame("term").select(hash=_hash(pl.col("term")), term="term")


def _links(ends: pl.DataFrame, types: pl.DataFrame) -> pl.DataFrame:
    reached = ends.join(types, on="node", how="left")
    return reached.group_by("source", property="p", target="class").agg(pl.col("count").sum())


def _ranked(counts: list[pl.DataFrame], spelled: dict[int, str]) -> pl.DataFrame:
    table = pl.concat(counts).cast({"count": pl.Int64})
    terms = table.drop("count").columns
    summed = table.group_by(terms).sum().with_columns(pl.col(terms).replace_strict(spelled, return_dtype=pl.String))
    return summed.sort(-pl.col("count"), *terms)
