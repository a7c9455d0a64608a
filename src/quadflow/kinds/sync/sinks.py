"""Gathering the quads of many files. A frame for each would cost many times more than parsing it does."""

from dataclasses import dataclass, field

import polars as pl
import pyoxigraph
from pyoxigraph import RdfFormat

from quadflow.core.text import InputFile
from quadflow.core.xml import parse_xml, xml_bytes
from quadflow.datasets import writer as writers
from quadflow.datasets.writer import PartWriter
from quadflow.rdf.files import blank_prefix, split_lines
from quadflow.rdf.formats import RDF_FORMATS

SMALL_BYTES = 1 << 20
_FILE_SCHEMA = {"part": pl.String, "graph": pl.String, "prefix": pl.String, "lines": pl.UInt32}


class SmallFiles:
    """Keeps N-Quads text until there is enough for a frame."""

    def __init__(self, writer: PartWriter) -> None:
        self._writer = writer
        self._texts: list[bytes] = []
        self._files: list[tuple[str, str | None, str, int]] = []
        self._lines = 0

    def add(self, part: str, graph: str | None, scope: str, nquads: bytes) -> None:
        if lines := nquads.count(b"\n"):
            self._texts.append(nquads)
            self._files.append((part, graph, blank_prefix(scope), lines))
            self._lines += lines
        if self._lines >= writers.FILE_ROWS:
            self.flush()

    def flush(self) -> None:
        if not self._files:
            return
        files = pl.DataFrame(self._files, schema=_FILE_SCHEMA, orient="row")
        owners = files[files.select(pl.int_range(pl.len()).repeat_by("lines").explode()).to_series()]
        rows = split_lines(pl.read_lines(b"".join(self._texts)).to_series()).hstack(owners)
        self._writer.add_rows(_relabelled(rows).with_columns(g=pl.coalesce("g", "graph")))
        self._texts, self._files, self._lines = [], [], 0


def _relabelled(rows: pl.DataFrame) -> pl.DataFrame:
    """Blank nodes numbered within each file, exactly as `read_quads` numbers them."""
    nodes = pl.col("s", "o", "g")
    with_blanks = rows.filter(pl.any_horizontal(nodes.str.starts_with("_:")))
    if with_blanks.is_empty():
        return rows
    terms = with_blanks.select("prefix", old=pl.concat_list(nodes)).explode("old")
    found = terms.filter(pl.col("old").str.starts_with("_:")).unique(maintain_order=True)
    labels = found.with_columns(new=pl.format("{}n{}", "prefix", pl.int_range(pl.len()).over("prefix")))
    for column in "sog":
        joined = rows.join(labels.rename({"old": column}), on=["prefix", column], how="left", maintain_order="left")
        rows = joined.with_columns(pl.coalesce("new", column).alias(column)).drop("new")
    return rows


@dataclass
class FileSink:
    """One file's quads. They reach the writer early only if there are many, since taking them back is slow."""

    writer: PartWriter
    small: SmallFiles
    part: str
    scope: str
    graph: str | None
    _frames: list[pl.DataFrame] = field(default_factory=list)
    _has_written: bool = False

    def add_small(self, file: InputFile, content: bytes, extension: str, base: str | None) -> bool:
        """Take a whole file the quick way. False leaves anything unusual to `read_quads`, which words all errors."""
        syntax = RDF_FORMATS[extension]
        if len(content) > SMALL_BYTES or file.encoding != "utf-8" or file.name.lower().endswith(".gz"):
            return False
        if syntax == RdfFormat.RDF_XML:
            file.path.write_bytes(content)
            content = xml_bytes(parse_xml(file))
        try:
            nquads = pyoxigraph.serialize(pyoxigraph.parse(content, syntax, base_iri=base), format=RdfFormat.N_QUADS)
        except SyntaxError:
            return False
        if nquads is None or b" <<" in nquads:
            return False
        self.small.add(self.part, self._graph_term, self.scope, nquads)
        return True

    def add(self, quads: pl.DataFrame) -> None:
        self._frames.append(quads.with_columns(g=pl.coalesce("g", pl.lit(self._graph_term, pl.String))))
        if sum(frame.height for frame in self._frames) >= writers.FILE_ROWS:
            self.close()
            self._has_written = True

    def close(self) -> None:
        if self._frames:
            self.writer.add(self.part, pl.concat(self._frames).rechunk())
            self._frames.clear()

    def discard(self) -> None:
        self._frames.clear()
        if self._has_written:
            self.writer.discard(self.part)

    @property
    def _graph_term(self) -> str | None:
        return self.graph and f"<{self.graph}>"
