"""Entities behind a SPARQL endpoint: all of them page by page, or only those that have certain keys."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from quadflow.core.columns import matches
from quadflow.core.connections import Connection, Connections
from quadflow.core.progress import Advance, Progress, unwatched
from quadflow.errors import TransientError
from quadflow.linking.entities import Entities, passes
from quadflow.linking.model import (
    EndpointSource,
    HasLanguage,
    HasValue,
    Hop,
    Input,
    LinkSide,
    TransformInput,
    ValuePath,
)
from quadflow.linking.readers.restrictions import prologue
from quadflow.rdf.spelling import escape
from quadflow.rdf.terms import iri_fault
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.remote.hosts import AllowedHosts
from quadflow.remote.http import base_url
from quadflow.remote.sparql import RemoteEndpoint

KEYS_PER_QUERY = 200
_CASES = {"lowerCase": "LCASE", "upperCase": "UCASE"}
_VALUE = "quadflowValue"  # The variables added here are unlike any that a restriction would use.


def open_endpoint(
    source: EndpointSource, connections: Connections, deadline: float, hosts: AllowedHosts | None
) -> RemoteEndpoint:
    """`hosts` does not bind a connection, whose address is the project's own."""
    login = None
    if source.connection:
        login, hosts = connections(source.connection), None
    elif source.login:
        login = Connection("spec", login=source.login, password=source.password)
    return RemoteEndpoint(
        source.url or (base_url(login) if login else ""),
        login,
        source.graph,
        page_size=source.page_size,
        pause_seconds=source.pause_seconds,
        retries=source.retries,
        retry_seconds=source.retry_seconds,
        deadline=deadline,
        hosts=hosts,
    )


def can_look_up(input: Input, *, is_asked: bool) -> bool:
    """Whether an endpoint can work out these values itself. Its idea of letter case is trusted only on request."""
    if isinstance(input, TransformInput):
        return (
            is_asked and input.function in _CASES and len(input.inputs) == 1 and isinstance(input.inputs[0], ValuePath)
        )
    return True


@dataclass
class EndpointReader:
    side: LinkSide
    source: EndpointSource
    prefixes: dict[str, str]
    endpoint: RemoteEndpoint
    progress: Progress

    def size(self) -> int:
        return self.endpoint.count(self._members, [self.side.variable], self._prologue)

    def read(self, paths: Sequence[ValuePath]) -> Entities:
        if self.source.entities:
            return self._listed(self._having(ValuePath(), pl.Series(self.source.entities)), paths)
        with self.progress.bar(f"Reading {self.endpoint}", len(paths) + 1) as advance:
            iris = self._values(self._members, ValuePath(), advance)["iri"]
            found = {p: self._values(self._members, p, advance) for p in paths}
        if not all(rows["iri"].is_in(iris.implode()).all() for rows in found.values()):
            raise TransientError(f"{self.endpoint} changed while it was read: it has entities that it did not list.")
        classes = {name: self.endpoint.count(f"?member a <{name}>", ["member"]) for name in self.side.counted_classes}
        return replace(self._entities(iris, found), classes=classes)

    def look_up(self, keys: Sequence[tuple[Input, pl.Series]], paths: Sequence[ValuePath]) -> Entities:
        """The entities for which one of the inputs has one of its keys."""
        iris = pl.concat([self._having(input, values) for input, values in keys]).unique()
        return self._listed(iris.filter(iris.is_in(self.source.entities)) if self.source.entities else iris, paths)

    def survey(self) -> list[ValuePath]:
        """The paths of one or two steps that lead from the entities to literals."""
        start = f"{self._members}\n?{self.side.variable} ?quadflowP"
        found = []
        for pattern, names in [
            (f"{start} ?{_VALUE}", ["quadflowP"]),
            (f"{start} [ ?quadflowQ ?{_VALUE} ] FILTER (?quadflowP != {RDF_TYPE})", ["quadflowP", "quadflowQ"]),
        ]:
            rows = self.endpoint.rows(f"{pattern} FILTER (isLiteral(?{_VALUE}))", names, self._prologue)
            found += [ValuePath(tuple(map(Hop, row))) for row in rows.sort(names).iter_rows()]
        return found

    @property
    def _members(self) -> str:
        restriction = self.side.restriction or f"?{self.side.variable} ?quadflowAny ?quadflowThing"
        return f"{{\n{restriction}\n}} FILTER (isIRI(?{self.side.variable}))"

    @property
    def _prologue(self) -> str:
        return prologue(self.side.restriction, self.prefixes)

    def _entities(self, iris: pl.Series, found: dict[ValuePath, pl.DataFrame]) -> Entities:
        """The entities with valid IRIs. Endpoints hold others, with spaces and the like, which no link could name."""
        doubtful = iris.filter(~matches(iris, r"https?://[\w.-]+/[A-Za-z0-9_./~()',:-]*"))
        invalid = [iri for iri in doubtful if iri_fault(iri)]
        return replace(Entities.of(iris.filter(~iris.is_in(invalid)), found), unnamed=len(invalid))

    def _listed(self, iris: pl.Series, paths: Sequence[ValuePath]) -> Entities:
        entities = self._entities(iris, {})
        found = {path: [pl.DataFrame(schema={"iri": pl.String, "v": pl.String})] for path in paths}
        with self.progress.bar(f"Reading {self.endpoint}", len(entities)) as advance:
            for batch in _batches("<" + entities.iris + ">"):
                for path in paths:
                    found[path].append(self._values(f"VALUES ?{self.side.variable} {{ {' '.join(batch)} }}", path))
                advance(len(batch))
        return self._entities(iris, {path: pl.concat(frames) for path, frames in found.items()})

    def _having(self, input: Input, keys: pl.Series) -> pl.Series:
        path = input if isinstance(input, ValuePath) else input.inputs[0]
        assert isinstance(path, ValuePath)
        pattern, end, _ = self._pattern(path)
        last = path.steps[-1] if path.steps else None
        # The endpoint compares code points, and may hold an accent apart from its letter.
        keys = pl.concat([keys, keys.str.normalize("NFD")]).unique().sort()
        if isinstance(input, ValuePath) and last is None:
            terms = pl.Series([f"<{key}>" for key in keys if not iri_fault(key)], dtype=pl.String)
            clauses = [f"VALUES {end} {{ {' '.join(batch)} }}" for batch in _batches(terms)]
        elif isinstance(input, ValuePath) and isinstance(last, HasLanguage) and last.tag.isalpha() and not last.negated:
            # With the language known, so is the whole term, and the endpoint can use its index.
            clauses = [f"VALUES {end} {{ {' '.join(b)} }}" for b in _batches('"' + escape(keys) + f'"@{last.tag}')]
        else:
            text = f"{_CASES[input.function]}(STR({end}))" if isinstance(input, TransformInput) else f"STR({end})"
            terms, is_ascii = '"' + escape(keys) + '"', matches(keys, r"[\x00-\x7F]*")
            clauses = [f"FILTER ({text} IN ({', '.join(batch)}))" for batch in _batches(terms.filter(is_ascii))]
            # Virtuoso's IN silently finds nothing beyond ASCII.
            for batch in _batches(terms.filter(~is_ascii)):
                clauses.append(f"VALUES ?quadflowKey {{ {' '.join(batch)} }} FILTER ({text} = ?quadflowKey)")
        found = [pl.Series("iri", dtype=pl.String)]
        with self.progress.bar(f"Looking keys up at {self.endpoint}", len(keys)) as advance:
            for clause in clauses:
                found.append(self._values(f"{clause}\n{self._members}\n{pattern}", ValuePath())["iri"])
                advance(KEYS_PER_QUERY)
        return pl.concat(found)

    def _values(self, members: str, path: ValuePath, advance: Advance = unwatched) -> pl.DataFrame:
        """A path's values. Filters on properties are applied here, so that they mean the same as in any source."""
        pattern, end, tests = self._pattern(path)
        shown = {_VALUE: end} | {f"{variable[1:]}Text": variable for variable in tests} if path.steps else {}
        # Text, because two terms that differ only in their type are one value, and Virtuoso rounds numbers for display.
        texts = "".join(f" FILTER (!isBlank({v})) BIND (STR({v}) AS ?{name})" for name, v in shown.items())
        variable = self.side.variable
        rows = self.endpoint.rows(f"{members}\n{pattern}{texts}", [variable, *shown], self._prologue, advance)
        for tested, test in tests.items():
            rows = rows.filter(passes(rows[f"{tested[1:]}Text"], test))
        return rows.select(iri=variable, v=_VALUE if path.steps else variable)

    def _pattern(self, path: ValuePath) -> tuple[str, str, dict[str, HasValue]]:
        """The path in SPARQL, the variable at its end, and the filters that other variables must still pass."""
        node, lines, tests = f"?{self.side.variable}", [], {}
        for number, step in enumerate(path.steps):
            other = f"?quadflow{number}"
            if isinstance(step, HasLanguage):
                sign = "!=" if step.negated else "="
                lines.append(f'FILTER (isLiteral({node}) && LCASE(LANG({node})) {sign} "{step.tag}")')
            elif isinstance(step, HasValue):
                lines.append(f"{node} <{step.predicate}> {other} .")
                tests[other] = step
            else:
                start, end = (other, node) if step.backward else (node, other)
                lines.append(f"{start} <{step.predicate}> {end} .")
                node = other
        return "\n".join(lines), node, tests


def _batches(terms: pl.Series) -> Iterator[list[str]]:
    return (terms.slice(start, KEYS_PER_QUERY).to_list() for start in range(0, len(terms), KEYS_PER_QUERY))
