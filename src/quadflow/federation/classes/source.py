"""The generators' part in answering one query."""

import math
import re
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from quadflow.core.connections import Connections
from quadflow.core.messages import count, listing
from quadflow.datasets.ontologies import Ontologies
from quadflow.datasets.version import Quads
from quadflow.errors import DataError, QuadflowError, UsageError
from quadflow.federation.classes.configuration import LiveClass, live_classes
from quadflow.federation.classes.inputs import Generation, InputPlanner, InputQuery, unsettled
from quadflow.federation.classes.members import ClassMember, MemberFinder
from quadflow.federation.planner.analysis import Analysis
from quadflow.federation.planner.graph import QueryGraph
from quadflow.federation.planner.text import term_text
from quadflow.federation.report import Inquiry, SourceCall
from quadflow.federation.spec import LiveSourcesSpec
from quadflow.generators.client import open_generator
from quadflow.generators.ingestion import CAUSE, NUMBER, Ingestion
from quadflow.generators.tables import plain_table
from quadflow.rdf.vocabulary import RDF_TYPE, shorten
from quadflow.semtk.nodegroups.reading import NodegroupStore
from quadflow.semtk.nodegroups.schema import Schema

_IRI = re.compile(r"<([^<>\s]*)>")


class Classes:
    """Plans the calls to generators that a query needs, and makes them."""

    def __init__(
        self, spec: LiveSourcesSpec, project: Path, connections: Connections, sources: Sequence[Quads], inquiry: Inquiry
    ) -> None:
        self._spec = spec
        self._project = project
        self._connections = connections
        self._sources = {source.name: source for source in [*sources, Ontologies(project)]}
        self._schema = Schema(self._sources.values())
        self._classes = live_classes(spec, project)
        self._inquiry = inquiry
        self._generations: list[Generation] = []
        self._ungenerated: list[str] = []
        self._asked: dict[LiveClass, list[dict[int, pl.DataFrame]]] = {}
        self._answers: dict[LiveClass, pl.DataFrame] = {}

    def prepare(
        self, analysis: Analysis, graph: QueryGraph, stated: Mapping[str, str], offered: Collection[str] = ()
    ) -> tuple[Analysis, set[int]]:
        """Plan the calls. Returns the analysis with the queries for their tables, and the patterns that wait for them.

        `offered` are the predicates of things' values.
        """

        def is_supplied(predicate: str) -> bool:
            return predicate in offered or graph.has_predicate(predicate)

        finder = MemberFinder(self._classes, self._schema, is_supplied, stated)
        complete, lacking = finder.find(analysis.scopes)
        self._ungenerated = [self._unlinked(member) for member in lacking] + [
            f"No {self._short(cls.iri)} can be generated. Ask with a variable, its class and plain links to its inputs."
            for cls in finder.overlooked(analysis.scopes, complete + lacking)
        ]
        self._in_order = partial(InputPlanner(finder, self._schema).in_order, complete)
        self._generations = list(self._in_order())
        tables = (table.scope for generation in self._generations for table in generation.tables)
        return replace(analysis, scopes=(*analysis.scopes, *tables)), unsettled(complete)

    def require_links(self) -> None:
        """Refuse a query that asks about a class whose generator it gives no input, unless it may be partial."""
        if self._ungenerated and not (self._inquiry.allows_partial or self._inquiry.only_explains):
            raise UsageError("\n".join(self._ungenerated))
        self._inquiry.report.notes += self._ungenerated

    def go_before(self, unread: Collection[int]) -> bool:
        """Plan to do without these patterns, unless a table needs them. Returns whether that can be done."""
        if any(table.needs(unread) for generation in self._generations for table in generation.tables):
            return False
        self._generations = list(self._in_order(unread))
        return True

    def contribute(self, graph: QueryGraph) -> None:
        report = self._inquiry.report
        for generation in self._generations:
            member = generation.member
            call = SourceCall("generator", self._short(member.cls.iri), member.cls.generator.label)
            report.plan.append(self._described(generation))
            if self._inquiry.only_explains:
                report.calls.append(call)
            elif (tables := self._tables(generation, graph)) is not None:
                report.calls.append(call)
                started = time.monotonic()
                result = self._in_time(partial(self._generate, member.cls, tables))
                call.seconds = round(time.monotonic() - started, 3)
                if isinstance(result, QuadflowError):
                    self._inquiry.fail([(call, result)])
                    continue
                sizes = " and ".join(count(rows.height, "row") for rows in tables.values())
                call.status, call.detail = "done", f"{sizes or 'no table'} for {term_text(member.variable)}"
                graph.add(result)

    def _tables(self, generation: Generation, graph: QueryGraph) -> dict[int, pl.DataFrame] | None:
        """The tables for a call, without what an earlier call was asked. None if that leaves nothing to ask."""
        cls, most = generation.member.cls, self._spec.most_inputs
        tables = {table.input.number: _rows(table, graph, most + 1) for table in generation.tables}
        # Before earlier rows are taken out, or a table that was cut at the limit would pass for a whole one.
        if math.prod(rows.height for rows in tables.values()) > most:
            raise UsageError(
                f"The query asks for {self._short(cls.iri)} of more than {most:,} combinations of inputs. "
                "Narrow it, or raise `most_inputs`."
            )
        if any(rows.is_empty() for rows in tables.values()):
            return None
        tables = {number: rows.unique().sort(pl.all()) for number, rows in tables.items()}
        for earlier in self._asked.setdefault(cls, []):
            new = {
                number: rows.join(earlier[number], on=rows.columns, how="anti", nulls_equal=True)
                for number, rows in tables.items()
            }
            differing = [number for number, rows in new.items() if rows.height]
            if not differing:
                return None
            if len(differing) == 1:
                tables[differing[0]] = new[differing[0]]
        self._asked[cls].append(tables)
        return tables

    def _generate(self, cls: LiveClass, tables: dict[int, pl.DataFrame]) -> pl.DataFrame:
        generator = open_generator(cls.generator, self._project, self._connections)
        nodegroup = partial(generator.nodegroup, store=NodegroupStore(self._project))
        ingestions = [Ingestion.of(ingest, nodegroup, self._schema) for ingest in cls.ingest]
        if unread := {name for ingest in cls.ingest for name in ingest.datasets} - self._sources.keys():
            raise QuadflowError(f"it looks things up in {listing(unread)}, which this query does not read.")
        answer = generator(tables, [column for ingestion in ingestions for column in ingestion.columns])
        # New blank nodes are numbered by row, so all of a query's answers for a class are ingested as one table.
        earlier = self._answers.get(cls, pl.DataFrame())
        table = _extended(earlier, answer)
        made: list[pl.DataFrame] = []
        rejects = self._inquiry.report.rejects
        for number, ingestion in enumerate(ingestions):
            ingested = ingestion.apply(table, "its answer", f"{cls.iri} {number}", self._sources, made)
            made.append(ingested.quads)
            skipped = ingested.skipped.filter(pl.col(NUMBER) > earlier.height)
            if skipped.height:
                rows = count(skipped.height, "row")
                rejects.append(f"{self._short(cls.iri)}: bad values were skipped in {rows}. {skipped[CAUSE][0]}")
        given = [rows for asked in self._asked[cls] for rows in asked.values()]
        quads = _of_class(pl.concat(made), self._schema.subclasses(cls.iri), given)
        if table.height and quads.is_empty():
            raise DataError("its ingestion makes no member of the class from its answer.")
        self._answers[cls] = table
        return quads

    def _in_time(self, work: Callable[[], pl.DataFrame]) -> pl.DataFrame | QuadflowError:
        """The work's result or error by the deadline. A function cannot be stopped, so a late one is left running."""
        future: Future[pl.DataFrame | QuadflowError] = Future()

        def attempt() -> None:
            try:
                future.set_result(work())
            except QuadflowError as error:
                future.set_result(error)
            except BaseException as error:
                future.set_exception(error)

        if seconds := self._inquiry.seconds_left():
            threading.Thread(target=attempt, daemon=True).start()
        return future.result() if wait([future], seconds).done else self._inquiry.late()

    def _described(self, generation: Generation) -> str:
        member = generation.member
        lines = [f"Generate {self._short(member.cls.iri)} for {term_text(member.variable)}."]
        for table in generation.tables:
            lines += [
                f"Table {table.input.number}: {', '.join(column.name for column in table.input.columns)}",
                str(table),
            ]
        return _IRI.sub(self._prefixed, "\n".join(lines))

    def _prefixed(self, iri: re.Match[str]) -> str:
        short = shorten(iri[1], self._spec.query_prefixes({}))
        return short if re.fullmatch(r"\w*:\w+", short) else iri[0]

    def _unlinked(self, member: ClassMember) -> str:
        variable, links = term_text(member.variable), []
        for wanted in member.unlinked:
            link = self._short(wanted.predicate)
            links.append(f"`{variable} {link} ...`" if wanted.is_outward else f"`... {link} {variable}`")
        return (
            f"No {self._short(member.cls.iri)} can be generated for {term_text(member.variable)}: "
            f"the query lacks the link to an input, {' and '.join(links)}."
        )

    def _short(self, iri: str) -> str:
        return shorten(iri, self._spec.all_prefixes)


def _rows(table: InputQuery, graph: QueryGraph, most: int) -> pl.DataFrame:
    """Up to `most` rows of texts. Terms that differ only in their datatype or language give a row twice."""
    terms = graph.rows(table.variables, table.scope.facts, most)
    columns = list(zip(table.input.columns, table.variables, strict=True))
    for column, variable in columns:
        if not column.properties and terms[variable.name].str.starts_with("_:").any():
            raise DataError(f"The column {column.name!r} of a generator's table needs IRIs, but a node has none.")
    return plain_table(pl.DataFrame({column.name: terms[variable.name] for column, variable in columns}))


def _extended(earlier: pl.DataFrame, answer: pl.DataFrame) -> pl.DataFrame:
    """The earlier rows in their places, and then those of the answer that are not among them."""
    if earlier.is_empty():
        return answer
    if answer.is_empty():
        return earlier
    both = pl.concat([earlier, answer], how="diagonal")
    old, new = both.head(earlier.height), both.tail(answer.height)
    return pl.concat([old, new.join(old, on=both.columns, how="anti", nulls_equal=True, maintain_order="left")])


def _of_class(quads: pl.DataFrame, classes: Sequence[str], tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The members, the links to them, and the new nodes that they lead to. Nothing else is said of the inputs."""
    is_member = (pl.col("p") == RDF_TYPE) & pl.col("o").is_in([f"<{cls}>" for cls in classes])
    members = nodes = quads.filter(is_member)["s"].unique()
    cells = [column.drop_nulls() for table in tables for column in table]
    given = pl.concat([pl.Series([], dtype=pl.String), *cells]).unique()
    others = quads.filter(~pl.col("s").str.strip_chars("<>").is_in(given.implode()))["s"].unique()
    while True:
        reached = quads.filter(pl.col("s").is_in(nodes.implode()), pl.col("o").is_in(others.implode()))["o"]
        if len(more := pl.concat([nodes, reached]).unique()) == len(nodes):
            return quads.filter(pl.col("s").is_in(nodes.implode()) | pl.col("o").is_in(members.implode()))
        nodes = more
