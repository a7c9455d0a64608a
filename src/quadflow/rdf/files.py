"""RDF files as frames of quads, with blank node labels that are the same on every reading."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import polars as pl
import pyoxigraph
from pyoxigraph import Quad, RdfFormat

from quadflow.rdf.ntriples import canonical_lines
from quadflow.rdf.parser import RdfFile

BATCH_QUADS = 250_000
_FILE_SCHEMA = {"part": pl.String, "graph": pl.String, "prefix": pl.String, "lines": pl.UInt32}


def blank_prefix(scope: str) -> str:
    """The start of every blank node label in a part, which keeps it apart from other parts' labels."""
    return "_:b" + hashlib.sha256(scope.encode()).hexdigest()[:16]


def quad_frames(source: RdfFile, scope: str) -> Iterator[pl.DataFrame]:
    """A file of any size as batches with the columns g, s, p and o."""
    done = 0
    # Whatever is unusual or wrong is left to the parser, which goes on after the statements that are done.
    with suppress(SyntaxError), source.large_ntriples() as stream:
        if stream:
            labels = _BlankLabels()
            for lines in canonical_lines(stream):
                terms = lines.str.strip_suffix(" .").str.splitn(" ", 3).struct.rename_fields(["s", "p", "o"])
                rows = terms.struct.unnest().select(pl.lit(None, pl.String).alias("g"), pl.all())
                yield labels.apply(rows.with_columns(prefix=pl.lit(blank_prefix(scope)))).drop("prefix")
                done += len(lines)
            return
    for frame in _parsed_frames(source, scope):
        if frame.height > done:
            yield frame.slice(done)
        done = max(done - frame.height, 0)


def _parsed_frames(source: RdfFile, scope: str) -> Iterator[pl.DataFrame]:
    def frames(quads: Iterator[Quad]) -> Iterator[pl.DataFrame]:
        labels = _BlankLabels()
        while nquads := pyoxigraph.serialize(islice(quads, BATCH_QUADS), format=RdfFormat.N_QUADS):
            source.refuse_triple_terms(nquads)
            rows = split_lines(pl.read_lines(nquads).to_series()).with_columns(prefix=pl.lit(blank_prefix(scope)))
            yield labels.apply(rows).drop("prefix")

    return source.read(frames)


def sadl_quads(triples: Iterable[pyoxigraph.Triple], scope: str) -> pl.DataFrame:
    """The triples of a SADL file with the columns g, s, p and o. Its parser numbers the blank nodes."""
    quads = split_lines(pl.Series([f"{triple} ." for triple in triples]))
    return quads.with_columns(pl.col("s", "o").str.replace(r"\A_:", blank_prefix(scope)))


class QuadBuffer:
    """Gathers many small files into one frame, since a frame for each would cost far more than parsing it.

    A file gets the same quads and labels as from `quad_frames`.
    """

    def __init__(self) -> None:
        self._texts: list[bytes] = []
        self._files: list[tuple[str, str | None, str, int]] = []
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def add(self, source: RdfFile, scope: str, part: str, graph: str | None = None) -> int:
        """Add all of a file's quads and count them, or raise and add none. `graph` is a term for those without one."""
        nquads = source.nquads()
        if lines := nquads.count(b"\n"):
            self._texts.append(nquads)
            self._files.append((part, graph, blank_prefix(scope), lines))
            self._size += lines
        return lines

    def take(self) -> pl.DataFrame:
        """The quads that were added since the last call, with the columns part, g, s, p and o."""
        files = pl.DataFrame(self._files, schema=_FILE_SCHEMA, orient="row")
        owners = files[files.select(pl.int_range(pl.len()).repeat_by("lines").explode()).to_series()]
        lines = pl.read_lines(b"".join(self._texts)).to_series() if self._texts else pl.Series(dtype=pl.String)
        self._texts, self._files, self._size = [], [], 0
        rows = _BlankLabels().apply(split_lines(lines).hstack(owners))
        return rows.select("part", pl.coalesce("g", "graph"), "s", "p", "o")


def split_lines(nquads: pl.Series) -> pl.DataFrame:
    """Canonical N-Quads lines as columns."""
    terms = nquads.str.strip_suffix(" .").str.splitn(" ", 3).struct.rename_fields(["s", "p", "rest"]).struct.unnest()
    # A literal's last word holds its closing quote, so a last word without one is a graph's name.
    graph = pl.col("rest").str.extract(r' ([^ "]+)\z')
    return terms.with_columns(g=graph).select(
        "g", "s", "p", o=pl.col("rest").str.strip_suffix((" " + pl.col("g")).fill_null(""))
    )


class _BlankLabels:
    """Numbers each file's blank nodes in the order in which they appear, whatever the file calls them."""

    def __init__(self) -> None:
        self._numbers: dict[str, dict[str, int]] = {}

    def apply(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Relabel the next rows. Their column `prefix` tells the files apart."""
        nodes = pl.col("s", "o", "g")
        with_blanks = rows.filter(pl.any_horizontal(nodes.str.starts_with("_:")))
        if with_blanks.is_empty():
            return rows
        terms = with_blanks.select("prefix", old=pl.concat_list(nodes)).explode("old")
        found = terms.filter(pl.col("old").str.starts_with("_:")).unique(maintain_order=True)
        numbers = []
        for prefix, old in found.iter_rows():
            known = self._numbers.setdefault(prefix, {})
            numbers.append(known.setdefault(old, len(known)))
        labels = found.with_columns(new=pl.col("prefix") + "n" + pl.Series(numbers).cast(pl.String))
        for column in "sog":
            if rows[column].str.starts_with("_:").any():
                renamed = labels.rename({"old": column})
                joined = rows.join(renamed, on=["prefix", column], how="left", maintain_order="left")
                rows = joined.with_columns(pl.coalesce("new", column).alias(column)).drop("new")
        return rows
