"""The small graphs of a test: reading them, comparing them whatever their blank nodes are called, and showing them."""

import re
from collections.abc import Iterable
from pathlib import Path

import polars as pl
import pyoxigraph
from pyoxigraph import CanonicalizationAlgorithm, RdfFormat

from quadflow.core.files import missing_file
from quadflow.core.text import FileError, InputFile
from quadflow.errors import DataError
from quadflow.rdf.files import quad_frames, split_lines
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.spelling import QUAD_COLUMNS, QUAD_SCHEMA, line_bytes, lines
from quadflow.rdf.writing import document
from quadflow.specs.document import Location
from quadflow.testing.files import CaseFile, Content

Quad = tuple[str | None, str, str, str]  # g, s, p and o.


def read_graph(test: CaseFile, place: Location, content: Content, root: Path, prefixes: dict[str, str]) -> pl.DataFrame:
    """Text in a test is Turtle or TriG, in which the project's prefixes hold."""
    if content.file and (reason := missing_file(root, content.file)):
        raise test.error(place, reason)
    if content.file:
        source = RdfFile(InputFile(content.file, root / content.file))
    else:
        declared = "".join(f"@prefix {prefix}: <{namespace}> . " for prefix, namespace in prefixes.items())
        source = RdfFile(InputFile.in_memory("its text", f"{declared}{content.text}".encode()), "trig")
    try:
        return united(quad_frames(source, "/".join(map(str, place))))
    except FileError as error:
        line = f"in line {error.line} of the text: " if error.line else ""
        raise test.error(place, str(error) if content.file else line + error.reason) from None
    except DataError as error:
        raise test.error(place, str(error)) from None


def united(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=QUAD_SCHEMA), *(frame.select(QUAD_COLUMNS) for frame in frames)]).unique()


def has_graphs(quads: pl.DataFrame) -> bool:
    return quads["g"].null_count() < quads.height


def without_graphs(quads: pl.DataFrame) -> pl.DataFrame:
    return quads.with_columns(g=pl.lit(None, pl.String)).unique()


def canonical(quads: pl.DataFrame) -> set[Quad]:
    """Equal for graphs that differ only in the labels of their blank nodes."""
    dataset = pyoxigraph.Dataset(pyoxigraph.parse(line_bytes(lines(quads, graphs=True)), RdfFormat.N_QUADS))
    dataset.canonicalize(CanonicalizationAlgorithm.UNSTABLE)
    return set(split_lines(pl.Series([f"{quad} ." for quad in dataset], dtype=pl.String)).rows())


def components(quads: pl.DataFrame) -> list[list[Quad]]:
    """The statements in groups that blank nodes hold together. One without any stands alone."""
    groups: list[tuple[set[str], list[Quad]]] = []
    for quad in quads.rows():
        labels, members = {term for term in quad if term and term.startswith("_:")}, [quad]
        for group in [group for group in groups if labels & group[0]] if labels else []:
            groups.remove(group)
            labels, members = labels | group[0], [*group[1], *members]
        groups.append((labels, members))
    return [members for _, members in groups]


def as_turtle(quads: Iterable[Quad], prefixes: dict[str, str], *, declares: bool = False) -> str:
    """TriG if there are named graphs. With `declares`, it starts with the prefixes that it uses."""
    rows, labels = sorted(quads, key=str), dict[str, str]()

    def short(term: str | None) -> str | None:
        return labels.setdefault(term, f"_:b{len(labels) + 1}") if term and term.startswith("_:") else term

    frame = pl.DataFrame([list(map(short, quad)) for quad in rows], schema=QUAD_SCHEMA, orient="row")
    written = b"".join(document([frame], "trig", prefixes)).decode().split("\n")
    body = "\n".join(line for line in written if not line.startswith("@prefix ")).strip()
    used = [prefix for prefix in prefixes if declares and re.search(rf"(?<![\w-]){prefix}:", body)]
    head = "".join(f"@prefix {prefix}: <{prefixes[prefix]}> .\n" for prefix in used)
    return f"{head}\n{body}".strip()
