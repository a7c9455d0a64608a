"""Mapping many small files as one batch, since the engine takes about as long for ten records as for a thousand."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from quadflow.errors import DataError
from quadflow.mapping.engine.indexes import Indexes
from quadflow.mapping.engine.scope import FileContext
from quadflow.mapping.engine.statements import map_batch
from quadflow.mapping.missing_fields import FieldChecker
from quadflow.mapping.run import MappingJob, MappingReport
from quadflow.rdf.literals.conventions import Conventions, SurveyNeeded
from quadflow.records.batch import Batch


@dataclass(frozen=True)
class SmallFile:
    """A file that has been read and checked. Its mappings make the same of a record whichever file it is in."""

    part: str
    job: MappingJob
    batch: Batch
    report: MappingReport


def read_small(part: str, job: MappingJob) -> SmallFile | None:
    """None if it has to be mapped by itself."""
    batch, *others = job.batches()
    if others or batch.kind is None:
        return None
    coverage, report = job.coverage(), MappingReport(len(batch), batch.unit)
    covered = coverage.cover(batch)
    if coverage.has_unknown:
        return None
    fields = FieldChecker(job.file.name, report.field_names)
    fields.check(batch, [mapping for mapping, _ in covered], is_first=True)
    report.presence, report.lacking = fields.presence, fields.lacking
    return SmallFile(part, job, batch, report)


def map_together(files: Sequence[SmallFile], indexes: Indexes) -> dict[tuple[str, ...], pl.DataFrame]:
    """The quads, with their `part`, of each set of parts that could be mapped together. Their reports are completed.

    A set is left out if a value fails or depends on its own file's conventions. Its files must be mapped one by one.
    """
    alike: dict[Hashable, list[SmallFile]] = defaultdict(list)
    for file in files:
        job = file.job
        settings = job.options.decimal, job.options.dates, *job.options.null_values
        alike[file.batch.kind, settings, tuple(map(id, job.mappings))].append(file)
    mapped = {tuple(file.part for file in group): _mapped(group, indexes) for group in alike.values()}
    return {parts: quads for parts, quads in mapped.items() if quads is not None}


def _mapped(files: Sequence[SmallFile], indexes: Indexes) -> pl.DataFrame | None:
    job, batch = files[0].job, files[0].batch.joined([file.batch for file in files[1:]])
    numbers, batch.numbers = batch.numbers, pl.int_range(len(batch), eager=True)  # So that a reject tells its file.
    context = FileContext("", "", Conventions(job.options.decimal, job.options.dates), job.options.null_values)
    try:
        mapped = map_batch(context, batch, 0, job.assignments(job.coverage().cover(batch)), indexes, traces=True)
    except (SurveyNeeded, DataError):
        return None
    if (mapped.rejects["action"] == "fail").any():
        return None
    ends = pl.Series(list(accumulate(len(file.batch) for file in files)))
    rejects = mapped.rejects.with_columns(
        number=numbers.gather(mapped.rejects["number"]), file=ends.search_sorted(mapped.rejects["number"], side="right")
    )
    for own in rejects.partition_by("file"):
        files[own["file"][0]].report.rejects = own.drop("file")
    assert mapped.trace
    parts = pl.Series([file.part for file in files])
    return mapped.quads.with_columns(part=parts.gather(ends.search_sorted(mapped.trace.records, side="right")))
