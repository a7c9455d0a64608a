"""One load of one cache: what its steps read, and what they hand to each other."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

from quadflow.core.columns import content_sum
from quadflow.core.settings import ONTOLOGIES
from quadflow.core.storage import Storage
from quadflow.datasets.version import Quads
from quadflow.errors import QuadflowError, UsageError
from quadflow.generators.client import Generator, Pace, open_generator
from quadflow.generators.functions import source_files
from quadflow.generators.ingestion import Ingestion
from quadflow.generators.tables import Frames, select
from quadflow.kinds.cache.jobs import Jobs, folder_of
from quadflow.kinds.cache.parts import StepSpec
from quadflow.kinds.cache.rows import Answers
from quadflow.kinds.cache.spec import CacheSpec, files_of
from quadflow.query.footprint import footprint
from quadflow.rdf.spelling import QUAD_COLUMNS
from quadflow.runtime.build import Build, fingerprint
from quadflow.runtime.context import Context
from quadflow.semtk.nodegroups.model import Nodegroup
from quadflow.semtk.nodegroups.reading import NodegroupStore
from quadflow.semtk.nodegroups.schema import Schema

FROM_STORES = "stores.parquet"


@contextmanager
def reporting(context: Context[CacheSpec], step: str | None = None) -> Iterator[None]:
    """Makes an error name its step, and leaves it where SemTK's status routes find it."""
    try:
        yield
    except QuadflowError as error:
        message = f"In {step}: {error}" if step else str(error)
        Jobs(context.storage, context.spec.name).report(context.run_id, message)
        if step:
            error.args = (message,)
        raise


@dataclass
class Load:
    context: Context[CacheSpec]
    build: Build
    spec_id: str
    datasets: list[str]  # Those that queries read.
    reads_stores: bool

    @property
    def steps(self) -> list[StepSpec]:
        return self.context.spec.model.specs(self.context.spec.name)[self.spec_id]

    @property
    def own_storage(self) -> Storage:
        return folder_of(self.context.storage, self.context.spec.name)

    @cached_property
    def sources(self) -> dict[str, Quads]:
        sources = {name: self.build.read(name) for name in dict.fromkeys([ONTOLOGIES, *self.datasets])}
        return sources | ({"": Frames("stores", [self.build.staged_frame(FROM_STORES)])} if self.reads_stores else {})

    def quads_before(self, number: int) -> list[pl.DataFrame]:
        return [self.build.staged_frame(f"quads-{earlier}.parquet") for earlier in range(number)]

    def ask(self, question: str | Nodegroup, number: int = 0) -> pl.DataFrame:
        sources = [*self.sources.values(), Frames("the cache", self.quads_before(number))]
        return select(question, sources, self.context.spec.model.all_prefixes, self.context.progress)

    def input_of(self, number: int) -> pl.DataFrame:
        step = self.steps[number]
        if question := step.query or (step.nodegroup and self._nodegroup(self.generator(step), step.nodegroup)):
            return self.ask(question, number)
        raise UsageError("It has no query, so the run needs the parameter `bootstrap`.")

    def generator(self, step: StepSpec) -> Generator:
        pace = Pace(step.generator.row_wise.per_second if step.generator.row_wise else None)
        return open_generator(step.generator, self.context.settings.project, self.context.connections, pace)

    def ingestions(self, step: StepSpec, generator: Generator) -> list[Ingestion]:
        schema = Schema(self.sources.values() if any(own.nodegroup for own in step.ingest) else ())
        return [Ingestion.of(own, partial(self._nodegroup, generator), schema) for own in step.ingest]

    def answers(self, step: StepSpec) -> Answers | None:
        spec = step.generator.row_wise
        return Answers(self.own_storage / "answers" / self.generator_digest(step), spec) if spec else None

    def generator_digest(self, step: StepSpec) -> str:
        """Covers what decides a generator's answer to a row."""
        spec, root = step.generator, self.context.settings.project
        code = [path.read_bytes() for path in source_files(spec.python, root)] if spec.python else []
        return fingerprint(spec.url, spec.connection, spec.python, code, spec.row_wise and spec.row_wise.key)

    def spec_digest(self) -> str:
        """Covers all of the project that decides a cache's quads, other than its datasets' content."""
        root = self.context.settings.project
        files = [(root / file).read_bytes() for file in files_of(self.steps) if (root / file).is_file()]
        steps = [(step.model_dump(), self.generator_digest(step)) for step in self.steps]
        prefixes = sorted(self.context.spec.model.prefixes.items())
        return fingerprint(steps, files, prefixes, sorted(self.datasets), self.build.read(ONTOLOGIES).data_id)

    def queried_digest(self) -> int:
        """Covers the statements of the datasets that the SPARQL of later steps can read."""
        prefixes = self.context.spec.model.all_prefixes
        needs = [footprint(step.query, prefixes).predicates for step in self.steps[1:] if step.query]
        is_read = pl.lit(True) if None in needs else pl.col("p").is_in([iri for own in needs for iri in own or ()])
        sources = [source for name, source in self.sources.items() if needs and name != ONTOLOGIES]
        frames = (quads.filter(is_read) for source in sources for quads in source.frames(QUAD_COLUMNS))
        return sum(content_sum(quads) for quads in frames)

    def _nodegroup(self, generator: Generator, reference: str) -> Nodegroup:
        return generator.nodegroup(reference, NodegroupStore(self.context.settings.project))
