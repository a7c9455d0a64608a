"""Looking into a dataset without reading all of it each time: search, single resources, and pages of a diff."""

import shutil
import threading
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from quadflow.core.parallel import ordered_map
from quadflow.datasets.changes import changes
from quadflow.datasets.profile import Profile, profile
from quadflow.datasets.version import ROW_SCHEMA, Version
from quadflow.rdf.sorting import sorted_quads
from quadflow.rdf.spelling import QUAD_SCHEMA

# Properties whose values are what people call a thing.
_NAMING = r"(?i)(?:label|name|title|identifier|code|[#/:]id)>\z"
_LONGEST_NAME = 300
_DIFFS_KEPT = 4


class Browser:
    """One dataset's indexes, in a local folder that is disposable.

    Data files never change, so each gets an index of its own, and a new version costs only its new files.
    """

    def __init__(self, folder: Path) -> None:
        self._nodes = folder / "nodes"
        self._changes = folder / "changes"
        self._nodes.mkdir(parents=True)
        self._lock = threading.RLock()
        self._profile_lock = threading.Lock()
        self._profile: tuple[str, Profile] | None = None
        self._diffs: OrderedDict[tuple[str, str], Path] = OrderedDict()

    def profile(self, version: Version) -> Profile:
        with self._profile_lock:
            if not self._profile or self._profile[0] != version.data_id:
                self._profile = version.data_id, profile(version)
            return self._profile[1]

    def search(self, version: Version, text: str, most: int) -> pl.DataFrame:
        """The nodes whose name or IRI has the text in it, as `node` and `name`: names that start with it first."""
        wanted, key = pl.select(_key(pl.lit(text.strip()))).item(), pl.col("key")
        rank = (
            pl.when(key.str.starts_with(wanted))
            .then(0)
            .when(key.str.contains(wanted, literal=True))
            .then(1)
            .otherwise(2)
        )
        pattern = f"(?i){pl.escape_regex(text.strip())}"
        with self._lock:
            found = self._index(version).filter(
                key.str.contains(wanted, literal=True) | pl.col("node").str.contains(pattern)
            )
            order = [
                rank,
                pl.coalesce("name", "node").str.len_bytes(),
                pl.col("name").is_null(),
                pl.col("name"),
                pl.col("node"),
            ]
            best = found.sort(order).head(most * 10).collect(engine="streaming")
        return best.unique("node", maintain_order=True).head(most).select("node", "name")

    def names(self, version: Version, nodes: list[str]) -> dict[str, str]:
        """A name for each node that has one, as it stands between a literal's quotes."""
        with self._lock:
            found = self._index(version).filter(pl.col("node").is_in(nodes), pl.col("name").is_not_null()).collect()
        return dict(found.sort("is_label", "name", descending=[False, True])["node", "name"].iter_rows())

    def statements(self, version: Version, node: str, position: str, offset: int, most: int) -> pl.DataFrame:
        """A page of the statements with the node as "s" or as "o", each with the `parts` that make it."""
        with self._lock:
            holding = self._index(version).filter(pl.col("node") == node, pl.col("position") == position)
            files = sorted({Path(file).name for file in holding.select("file").collect().to_series()})
        found = pl.DataFrame(schema=ROW_SCHEMA)
        for file in files:
            found = pl.concat([found, version.read_file(file).filter(pl.col(position) == node)])
            # A class or a country is the object of statements in every file, and one page needs only the first few.
            if position == "o" and found.n_unique(["g", "s", "p", "o"]) >= offset + most:
                break
        grouped = found.group_by("g", "s", "p", "o", maintain_order=True).agg(parts=pl.col("part").unique().sort())
        return (grouped.sort("p", "o", "g") if position == "s" else grouped).slice(offset, most)

    def changes(self, before: Version, after: Version, added: bool, offset: int, most: int) -> tuple[int, pl.DataFrame]:
        """How many statements were added, or removed, and a page of them."""
        with self._lock:
            key = before.data_id, after.data_id
            if key not in self._diffs:
                self._diffs[key] = self._write_diff(before, after)
                if len(self._diffs) > _DIFFS_KEPT:
                    shutil.rmtree(self._diffs.popitem(last=False)[1])
            quads = pl.scan_parquet(sorted(self._diffs[key].glob(f"{added}-*")), glob=False)
            return quads.select(pl.len()).collect().item(), quads.slice(offset, most).collect()

    def _write_diff(self, before: Version, after: Version) -> Path:
        folder = self._changes / f"{before.token}-{after.token}"
        folder.mkdir(parents=True, exist_ok=True)

        def frames() -> Iterator[pl.DataFrame]:
            yield pl.DataFrame(schema=QUAD_SCHEMA | {"added": pl.Boolean})
            yield from sorted_quads(changes([before], [after]))

        for number, frame in enumerate(frames()):
            for added in (True, False):
                quads = frame.filter(added=added).select(list(QUAD_SCHEMA))
                quads.write_parquet(folder / f"{added}-{number:09}", compression="lz4", row_group_size=20_000)
        return folder

    def _index(self, version: Version) -> pl.LazyFrame:
        """For each file: its subjects with their names, and its objects that are nodes."""
        present = {path.name for path in self._nodes.iterdir()}
        for name in present - version.files.keys():
            (self._nodes / name).unlink()
        missing = [name for name in version.files if name not in present]
        for name, nodes in zip(
            missing, ordered_map(lambda path: _nodes(version.read_file(path)), missing), strict=True
        ):
            draft = self._nodes / "unfinished"
            nodes.write_parquet(draft, compression="lz4")
            draft.rename(self._nodes / name)
        if not version.files:
            return _nodes(pl.DataFrame(schema=ROW_SCHEMA)).with_columns(file=pl.lit("")).lazy()
        return pl.scan_parquet([self._nodes / name for name in version.files], glob=False, include_file_paths="file")


def run_summary(before: Version, after: Version) -> pl.DataFrame:
    """What a run did to each part that it touched: `part`, `change` (added, rebuilt, held or removed) and `quads`."""
    old = before.parts.select("part", old="fingerprint", existed=pl.lit(True))
    both = after.parts.join(old, on="part", how="full", coalesce=True)
    change = (
        pl.when(pl.col("quads").is_null())
        .then(pl.lit("removed"))
        .when(pl.col("existed") & pl.col("fingerprint").eq_missing(pl.col("old")))
        .then(None)
        .when(pl.col("held").is_not_null())
        .then(pl.lit("held"))
        .when("existed")
        .then(pl.lit("rebuilt"))
        .otherwise(pl.lit("added"))
    )
    return both.select("part", change=change, quads="quads").drop_nulls("change").sort("part")


def _nodes(rows: pl.DataFrame) -> pl.DataFrame:
    naming = [term for term in rows["p"].unique() if pl.Series([term]).str.contains(_NAMING)[0]]
    value = pl.col("o")
    is_name = pl.col("p").is_in(naming) & value.str.starts_with('"') & (value.str.len_bytes() <= _LONGEST_NAME)
    names = rows.filter(is_name).select(
        node="s", name=value.str.extract(r'\A"(.*)"'), is_label=pl.col("p").str.contains(r"(?i)label>\z")
    )
    subjects = rows.select(node=pl.col("s").unique()).join(names.unique(), on="node", how="left")
    objects = rows.filter(~value.str.starts_with('"')).select(node=value.unique())
    both = pl.concat(
        [subjects.with_columns(position=pl.lit("s")), objects.with_columns(position=pl.lit("o"))], how="diagonal"
    )
    return both.with_columns(key=_key(pl.col("name")))


def _key(name: pl.Expr) -> pl.Expr:
    """Without case and accents, so that "zuri" finds Zürich."""
    return name.str.normalize("NFD").str.replace_all(r"\p{Mn}", "").str.to_lowercase()
