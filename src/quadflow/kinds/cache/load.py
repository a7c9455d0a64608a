"""One load of one cache: its steps, the datasets that they read, and whether those have changed since."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial

import msgspec
import polars as pl

from quadflow.core.hashing import content_sum, fingerprint
from quadflow.core.settings import ONTOLOGIES
from quadflow.core.storage import Storage
from quadflow.datasets.changes import content_id
from quadflow.datasets.version import Quads
from quadflow.errors import UsageError
from quadflow.generators.client import Generator, open_generator, service_url
from quadflow.generators.functions import source_files
from quadflow.generators.ingestion import Ingested, Ingestion
from quadflow.generators.tables import Frames, select
from quadflow.kinds.cache import format1
from quadflow.kinds.cache.caches import DatasetRead
from quadflow.kinds.cache.jobs import folder_of
from quadflow.kinds.cache.memo import AnswerMemo
from quadflow.kinds.cache.spec import CacheSpec, StepSpec, files_of, step_names
from quadflow.mapping.fingerprints import mapping_fingerprint
from quadflow.rdf.spelling import QUAD_COLUMNS
from quadflow.remote.pace import Pace
from quadflow.runtime.context import Context
from quadflow.semtk.nodegroups.model import Nodegroup
from quadflow.semtk.nodegroups.reading import NodegroupStore
from quadflow.semtk.nodegroups.schema import SCHEMA_PREDICATES, Schema
from quadflow.semtk.nodegroups.sparql import select_query
from quadflow.sparql.parser import parse

STORE_QUADS = "stores.parquet"  # In staging: the graphs that a SemTK client has named in triple stores.
_STORES = "the stores"  # Their name among the datasets, which no spec can have.


class LoadPlan(msgspec.Struct, frozen=True):
    """What the first step of a run decides for all later ones."""

    spec_id: str
    datasets: list[str]  # Those that queries and URI lookups read.
    reads_stores: bool


class LoadFootprint(msgspec.Struct):
    """The predicates that steps have read, by dataset. None stands for all of them."""

    predicates: dict[str, list[str] | None] = {}

    def add(self, names: Iterable[str], predicates: Collection[str] | None) -> None:
        for name in names:
            known = self.predicates.get(name, [])
            self.predicates[name] = None if known is None or predicates is None else sorted({*known, *predicates})

    def update(self, other: "LoadFootprint") -> None:
        for name, predicates in other.predicates.items():
            self.add([name], predicates)


@dataclass
class CacheLoad:
    """Steps read datasets only through it, so that it knows all that the cache depends on."""

    context: Context[CacheSpec]
    plan: LoadPlan
    footprint: LoadFootprint = field(default_factory=LoadFootprint)

    @property
    def steps(self) -> list[StepSpec]:
        return self.context.spec.model.specs(self.context.spec.name)[self.plan.spec_id]

    @property
    def storage(self) -> Storage:
        return folder_of(self.context.storage, self.context.spec.name)

    def step_name(self, number: int) -> str:
        return step_names(self.steps)[number]

    def quads_before(self, number: int) -> list[pl.DataFrame]:
        return [self.context.staged_frame(f"quads-{earlier}.parquet") for earlier in range(number)]

    def ask(self, question: str | Nodegroup, number: int = 0) -> pl.DataFrame:
        """The rows of a query on the datasets, and on what the steps before this number have made."""
        prefixes, so_far = self.context.spec.model.all_prefixes, Frames("the cache", self.quads_before(number))
        text = question if isinstance(question, str) else select_query(question, self._schema(so_far))
        self.footprint.add(self._queried, parse(text, prefixes).predicates)
        return select(text, [*self._queried.values(), so_far], prefixes)

    def input_of(self, number: int) -> pl.DataFrame:
        step = self.steps[number]
        if step.query:
            return self.ask(step.query, number)
        if step.nodegroup:
            return self.ask(self._nodegroup(self.generator(step), step.nodegroup), number)
        raise UsageError("It has no query, so the run needs the parameter `bootstrap`.")

    def generator(self, step: StepSpec) -> Generator:
        pace = Pace(step.generator.row_wise.per_second if step.generator.row_wise else None)
        return open_generator(step.generator, self.context.settings.project, self.context.connections, pace)

    def ingestions(self, step: StepSpec, generator: Generator) -> list[Ingestion]:
        schema = self._schema() if any(ingest.nodegroup for ingest in step.ingest) else Schema(())
        return [Ingestion.of(ingest, partial(self._nodegroup, generator), schema) for ingest in step.ingest]

    def ingest(
        self, step: StepSpec, ingestion: Ingestion, table: pl.DataFrame, scope: str, so_far: list[pl.DataFrame]
    ) -> Ingested:
        searched = self._queried | {name: self._source(name) for ingest in step.ingest for name in ingest.datasets}
        for name, predicates in ingestion.looked_up(searched).items():
            self.footprint.add([name], predicates)
        return ingestion.apply(table, f"the answer of {step.generator.label}", scope, searched, so_far)

    def memo(self, step: StepSpec) -> AnswerMemo | None:
        """The saved answers of a row-wise generator."""
        if not step.generator.row_wise:
            return None
        folder, older = (self.storage / "answers" / name for name in self.memo_folders(step))
        return AnswerMemo(folder, step.generator.row_wise, older)

    def memo_folders(self, step: StepSpec) -> tuple[str, str]:
        """The folder for a generator's saved answers, and the one that it had in storage format 1."""
        return self._generator_fingerprint(step), format1.answers_folder(step.generator, self._code(step))

    def fingerprint(self, *bootstrap: object) -> str:
        """All that decides a cache's quads, but for the generators' answers and what `reads` records.

        Unlike `Build.fingerprint` it leaves out the spec's name: a rename must not have every service called again.
        """
        context, root = self.context, self.context.settings.project
        files = [(root / file).read_bytes() for file in files_of(self.steps) if (root / file).is_file()]
        return fingerprint(
            context.kind.engine,
            mapping_fingerprint("cache", self.steps),
            [self._generator_fingerprint(step) for step in self.steps],
            files,
            sorted(context.spec.model.prefixes.items()),
            sorted(self.plan.datasets),
            context.read(ONTOLOGIES).data_id,
            bootstrap,
        )

    def reads(self) -> dict[str, DatasetRead]:
        """The present state of all that is in the footprint."""
        return {
            name: DatasetRead(self._source(name).data_id, predicates, self._digest(name, predicates))
            for name, predicates in self.footprint.predicates.items()
            if name != ONTOLOGIES
        }

    def is_unchanged(self, reads: dict[str, DatasetRead]) -> bool:
        """Whether the statements that an earlier load of the same fingerprint read are still the same."""
        return all(
            self._source(name).data_id == read.data_id or self._digest(name, read.predicates) == read.digest
            for name, read in reads.items()
        )

    @cached_property
    def _queried(self) -> dict[str, Quads]:
        names = [ONTOLOGIES, *self.plan.datasets]
        if self.plan.reads_stores:
            names.append(_STORES)
        return {name: self._source(name) for name in names}

    @cached_property
    def _store_quads(self) -> Frames:
        return Frames(_STORES, [self.context.staged_frame(STORE_QUADS)])

    def _source(self, name: str) -> Quads:
        return self._store_quads if name == _STORES else self.context.read(name)

    def _digest(self, name: str, predicates: list[str] | None) -> str:
        if name != _STORES:
            return content_id([self.context.read(name)], predicates)
        return str(content_sum(self._store_quads.scan(predicates).select(QUAD_COLUMNS).unique().collect()))

    def _schema(self, *more: Quads) -> Schema:
        self.footprint.add(self._queried, [f"<{iri}>" for iri in SCHEMA_PREDICATES])
        return Schema([*self._queried.values(), *more])

    def _nodegroup(self, generator: Generator, reference: str) -> Nodegroup:
        return generator.nodegroup(reference, NodegroupStore(self.context.settings.project))

    def _generator_fingerprint(self, step: StepSpec) -> str:
        """All that decides a generator's answer to a row. A connection counts with the address that it has now."""
        spec = step.generator
        key = spec.row_wise.key if spec.row_wise else None
        return fingerprint(
            spec.connection, spec.python or service_url(spec, self.context.connections), self._code(step), key
        )

    def _code(self, step: StepSpec) -> list[bytes]:
        function = step.generator.python
        return [path.read_bytes() for path in source_files(function, self.context.settings.project)] if function else []
