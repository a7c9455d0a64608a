"""Holding a spec's result against what a test expects."""

import textwrap
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from quadflow.core.messages import count
from quadflow.datasets.version import Quads
from quadflow.errors import DataError, UsageError
from quadflow.shacl.reader import read_shapes
from quadflow.shacl.validator import validate
from quadflow.sparql.engine.answers import answer
from quadflow.sparql.parser import parse
from quadflow.testing.files import CaseFile, Content, Expect
from quadflow.testing.graphs import (
    Quad,
    as_turtle,
    canonical,
    components,
    has_graphs,
    read_graph,
    united,
    without_graphs,
)

_MOST_SHOWN = 100


@dataclass(frozen=True)
class Examiner:
    test: CaseFile
    root: Path
    prefixes: dict[str, str]
    source: Quads  # The result.
    ontologies: Quads

    @cached_property
    def result(self) -> pl.DataFrame:
        return united(self.source.frames())

    def failures(self, expect: Expect) -> Iterator[str]:
        """A paragraph on each expectation that is not met. Raises `SpecError` for one that cannot be read."""
        if expect.triples:
            expected = self.graph("triples", expect.triples)
            wanted, found = canonical(expected), canonical(self.comparable_with(expected))
            yield from self._listed("expected, but not built", wanted - found)
            yield from self._listed("built, but not expected", found - wanted)
        if expect.contains:
            missing = self._matching("contains", expect.contains, is_found=False)
            yield from self._listed("expected, but not built", missing)
            asked = {(subject, predicate) for _, subject, predicate, _ in missing}
            near = [quad for quad in without_graphs(self.result).rows() if quad[1:3] in asked]
            yield from self._listed("built for the same subject and property", near)
        if expect.lacks:
            yield from self._listed("built, but under `lacks`", self._matching("lacks", expect.lacks, is_found=True))
        for number, query in enumerate(expect.ask):
            if not self._asked(number, query):
                yield f"This is not true of the result:\n{textwrap.indent(query.strip(), '  ')}"
        if expect.shapes:
            try:
                shapes = read_shapes(self.root, expect.shapes, self.prefixes)
            except (DataError, UsageError) as error:
                raise self.test.error(("expect", "shapes"), str(error)) from None
            if not (report := validate(shapes, [self.source], self.ontologies)).passed:
                yield str(report)

    def graph(self, key: str, content: Content) -> pl.DataFrame:
        return read_graph(self.test, ("expect", key), content, self.root, self.prefixes)

    def comparable_with(self, expected: pl.DataFrame) -> pl.DataFrame:
        """The result, in which graph names count only if the expectation has some."""
        return self.result if has_graphs(expected) else without_graphs(self.result)

    def _matching(self, key: str, content: Content, *, is_found: bool) -> list[Quad]:
        """Those of the statements that the result has, or lacks. A blank node among them stands for any term."""
        groups = components(self.graph(key, content))
        if not groups:
            raise self.test.error(("expect", key), "there are no statements here, so it could never fail.")
        return [quad for group in groups if self._has(group) == is_found for quad in group]

    def _has(self, group: list[Quad]) -> bool:
        patterns = []
        for quad in group:
            graph, *triple = (f"?{term[2:]}" if term and term.startswith("_:") else term or "" for term in quad)
            patterns.append(f"GRAPH {graph} {{ {' '.join(triple)} }}" if graph else " ".join(triple))
        return answer(parse(f"ASK {{ {' . '.join(patterns)} }}", {}), [self.source]) is True

    def _asked(self, number: int, text: str) -> bool:
        try:
            query = parse(text, self.prefixes)
            if query.form != "ASK":
                raise UsageError("only an ASK query is true or false.")
        except UsageError as error:
            raise self.test.error(("expect", "ask", number), str(error)) from None
        return answer(query, [self.source]) is True

    def _listed(self, title: str, quads: Collection[Quad]) -> Iterator[str]:
        if quads:
            turtle = as_turtle(sorted(quads, key=str)[:_MOST_SHOWN], self.prefixes)
            more = f"\n# ... and {len(quads) - _MOST_SHOWN:,} more" if len(quads) > _MOST_SHOWN else ""
            yield f"# {count(len(quads), 'statement')} {title}:\n{turtle}{more}"
