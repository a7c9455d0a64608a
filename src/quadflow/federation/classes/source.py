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
from pyoxigraph import QueryResultsFormat

from quadflow.core.connections import Connections
from quadflow.core.messages import count, listing
from quadflow.datasets.ontologies import Ontologies
from quadflow.datasets.version import Quads
from quadflow.errors import DataError, QuadflowError, UsageError
from quadflow.federation.classes.configuration import LiveClass, live_classes
from quadflow.federation.classes.inputs import Generation, Inputs, Table, unsettled
from quadflow.federation.classes.members import Member, Members
from quadflow.federation.planner.analysis import Analysis
from quadflow.federation.planner.graph import QueryGraph
from quadflow.federation.report import Call, Inquiry
from quadflow.federation.spec import LiveSourcesSpec
from quadflow.generators.client import open_generator
from quadflow.generators.ingestion import CAUSE, Ingestion
from quadflow.rdf.vocabulary import RDF_TYPE, shorten
from quadflow.semtk.nodegroups.reading import NodegroupStore
from quadflow.semtk.nodegroups.schema import Schema
from quadflow.semtk.protocol import text_table

_IRI = re.compile(r"<([^<>\s]*)>")


class Classes:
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

    def prepare(
        self, analysis: Analysis, graph: QueryGraph, stated: Mapping[str, str], offered: Collection[str] = ()
    ) -> tuple[Analysis, set[int]]:
        """Adds what the generators' tables need to the analysis, and returns the patterns that wait for a generator.

        `offered` are the predicates of things' values.
        """

        def is_supplied(predicate: str) -> bool:
            return predicate in offered or graph.holds(f"?s {predicate} ?o")

        if not analysis.is_readable:
            raise UsageError("The query goes beyond SPARQL 1.1, so it cannot be told which generators it needs.")
        members = Members(self._classes, self._schema, is_supplied, stated)
        complete, lacking = members.find(analysis.scopes)
        self._ungenerated = [self._unlinked(member) for member in lacking] + [
            f"No {self._short(cls.iri)} can be generated. Ask with a variable, its class and plain links to its inputs."
            for cls in members.overlooked(analysis.scopes, complete + lacking)
        ]
        self._in_order = partial(Inputs(members, self._schema).in_order, complete)
        self._generations = list(self._in_order())
        tables = (table.scope for generation in self._generations for table in generation.tables)
        analysis = replace(analysis, scopes=(*analysis.scopes, *tables))
        graph.need(analysis.predicates)
        return analysis, unsettled(complete)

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
            call = Call("generator", self._short(member.cls.iri), member.cls.generator.label)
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
                call.status, call.detail = "done", f"{sizes or 'no table'} for {member.variable}"
                graph.load(result)

    def _tables(self, generation: Generation, graph: QueryGraph) -> dict[int, pl.DataFrame] | None:
        """None if there is nothing to ask. What an earlier call was asked is not asked again."""
        cls = generation.member.cls
        tables = {table.input.number: _rows(table, graph, self._spec.most_inputs) for table in generation.tables}
        for earlier in self._asked.setdefault(cls, []):
            new = {
                n: rows.join(earlier[n], on=rows.columns, how="anti", nulls_equal=True) for n, rows in tables.items()
            }
            differing = [number for number, rows in new.items() if rows.height]
            if not differing:
                return None
            if len(differing) == 1:
                tables[differing[0]] = new[differing[0]]
        if not (size := math.prod(rows.height for rows in tables.values())):
            return None
        if size > self._spec.most_inputs:
            raise UsageError(
                f"The query asks for {self._short(cls.iri)} of more than {self._spec.most_inputs:,} combinations of "
                "inputs. Narrow it, or raise `most_inputs`."
            )
        self._asked[cls].append(tables)
        return tables

    def _generate(self, cls: LiveClass, tables: dict[int, pl.DataFrame]) -> pl.DataFrame:
        generator = open_generator(cls.generator, self._project, self._connections)
        nodegroup = partial(generator.nodegroup, store=NodegroupStore(self._project))
        ingestions = [Ingestion.of(ingest, nodegroup, self._schema) for ingest in cls.ingest]
        if unread := {name for ingest in cls.ingest for name in ingest.datasets} - self._sources.keys():
            raise QuadflowError(f"it looks things up in {listing(unread)}, which this query does not read.")
        table = generator(tables, [column for ingestion in ingestions for column in ingestion.columns])
        made: list[pl.DataFrame] = []
        rejects = self._inquiry.report.rejects
        for number, ingestion in enumerate(ingestions):
            ingested = ingestion.apply(table, "its answer", f"{cls.iri} {number}", self._sources, made)
            made.append(ingested.quads)
            if ingested.skipped.height:
                rows = count(ingested.skipped.height, "row")
                rejects.append(
                    f"{self._short(cls.iri)}: bad values were skipped in {rows}. {ingested.skipped[CAUSE][0]}"
                )
        quads = _of_class(pl.concat(made), self._schema.subclasses(cls.iri), tables.values())
        if table.height and quads.is_empty():
            raise DataError("its ingestion makes no member of the class from its answer.")
        return quads

    def _in_time(self, work: Callable[[], pl.DataFrame]) -> pl.DataFrame | QuadflowError:
        """A function cannot be stopped, so one that is late is left to end on its own."""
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
        lines = [f"Generate {self._short(member.cls.iri)} for {member.variable}."]
        for table in generation.tables:
            lines += [
                f"Table {table.input.number}: {', '.join(column.name for column in table.input.columns)}",
                table.query,
            ]
        return _IRI.sub(self._prefixed, "\n".join(lines))

    def _prefixed(self, iri: re.Match[str]) -> str:
        short = shorten(iri[1], self._spec.query_prefixes({}))
        return short if re.fullmatch(r"\w*:\w+", short) else iri[0]

    def _unlinked(self, member: Member) -> str:
        links = (
            f"`{member.variable} {link} ...`" if wanted.is_outward else f"`... {link} {member.variable}`"
            for wanted in member.unlinked
            for link in [self._short(wanted.predicate)]
        )
        return (
            f"No {self._short(member.cls.iri)} can be generated for {member.variable}: "
            f"the query lacks the link to an input, {' and '.join(links)}."
        )

    def _short(self, iri: str) -> str:
        return shorten(iri, self._spec.all_prefixes)


def _rows(table: Table, graph: QueryGraph, most: int) -> pl.DataFrame:
    solutions = graph.select(f"{table.query} LIMIT {most + 1}")
    rows = pl.read_csv(solutions.serialize(format=QueryResultsFormat.CSV) or b"", infer_schema=False)
    rows = text_table(rows.unique().sort(pl.all()))
    rows.columns = [column.name for column in table.input.columns]
    for column in table.input.columns:
        if not column.properties and rows[column.name].str.starts_with("_:").any():
            raise DataError(f"The column {column.name!r} of a generator's table needs IRIs, but a node has none.")
    return rows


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
