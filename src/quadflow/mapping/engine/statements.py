"""Applying rules to a batch of records: its quads, and its bad values with what becomes of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from quadflow.mapping.engine.emitter import Emitter
from quadflow.mapping.engine.expressions import meeting_items
from quadflow.mapping.engine.indexes import Indexes
from quadflow.mapping.engine.scope import FileContext, RuleScope
from quadflow.mapping.model import Field, Index, Rule, find, uses_index
from quadflow.rdf.literals.conventions import Conventions
from quadflow.rdf.literals.evidence import Evidence
from quadflow.rdf.spelling import QUAD_COLUMNS, QUAD_SCHEMA
from quadflow.records.batch import Batch
from quadflow.records.paths import FACTS, FieldPath

REJECT_SCHEMA = {
    "number": pl.Int64,
    "field": pl.String,
    "value": pl.String,
    "reason": pl.String,
    "action": pl.String,  # The rule's `on_error`.
}
_NOTED_SCHEMA = {"record": pl.UInt32, **REJECT_SCHEMA, "is_ambiguous": pl.Boolean}


@dataclass(frozen=True)
class Assignment:
    """A rule, with the records of the batch that its mapping covers."""

    rule: Rule
    label: str  # Unique to the rule, and fit for a blank node's label.
    covered: pl.Series | None = None  # By default all.


@dataclass(frozen=True)
class RecordTrace:
    """How the records of a batch depend on each other. A `record` is a position in the file, from 0."""

    end: int  # The position after the batch's last record.
    records: pl.Series  # The record that each quad comes from.
    skipped: pl.Series  # The records that `skip-record` left out.
    needs: list[tuple[Index, pl.DataFrame]]  # Each `record` is skipped unless the index has a node under its `key`.
    numbers: pl.Series  # What the file's reader calls each of the batch's records.
    rules: list[tuple[Rule, int]]  # The rule that each run of quads comes from, with the run's length.


@dataclass(frozen=True)
class MappedBatch:
    quads: pl.DataFrame
    rejects: pl.DataFrame
    is_ambiguous: pl.Series  # For each reject, whether only `decimal` or `dates` can settle it.
    trace: RecordTrace | None = None


def map_batch(
    file: FileContext,
    batch: Batch,
    offset: int,
    assignments: Iterable[Assignment],
    indexes: Indexes | None,
    *,
    traces: bool = False,
) -> MappedBatch:
    """Without `indexes`, it makes what they are built from: hidden statements too, and nothing that is looked up."""
    made: list[tuple[RuleScope, pl.DataFrame]] = []
    noted = [pl.DataFrame(schema=_NOTED_SCHEMA)]
    emitters: list[Emitter] = []
    for assignment in assignments:
        rule = assignment.rule
        is_needed = rule.affects_indexes or any(statement.hidden for statement in rule.statements)
        if indexes is None and (not is_needed or uses_index((rule.subject, rule.checks))):
            continue
        scope = RuleScope(file, batch, offset, rule.each or _implied_each(rule, batch))
        if assignment.covered is not None:
            scope.chosen = assignment.covered.gather(scope.records)
        if rule.when:
            scope.chosen = meeting_items(scope, rule.when)
        if scope.size:
            emitters.append(Emitter(rule, assignment.label, scope, indexes))
            made += [(scope, quads) for quads in emitters[-1].quads()]
        noted += [_as_rejects(rejected, scope, rule) for rejected in scope.rejected]
    if any(len(emitter.without_subject) for emitter in emitters):
        noted.append(_passed_over(batch, emitters))
    rejects = pl.concat(noted)
    if rejects.height > 1:
        rejects = rejects.unique(maintain_order=True).sort("record", maintain_order=True)
    skipped = rejects.filter(action="skip-record")["record"]
    if len(skipped):
        made = [(scope, quads.filter(~_records(scope, quads).is_in(skipped.implode()))) for scope, quads in made]
    return MappedBatch(
        pl.concat([pl.DataFrame(schema=QUAD_SCHEMA), *(quads.select(QUAD_COLUMNS) for _, quads in made)]),
        rejects.select(REJECT_SCHEMA.keys()),
        rejects["is_ambiguous"],
        _trace(made, skipped, emitters, batch, offset) if traces else None,
    )


def map_unrelated_records(batch: Batch, rule: Rule) -> MappedBatch:
    """Map records from many places, so that `1,234` in one is refused rather than read by the habits of the others."""
    return map_batch(FileContext("", "", Conventions(evidence=Evidence())), batch, 0, [Assignment(rule, "")], {})


def _implied_each(rule: Rule, batch: Batch) -> FieldPath | None:
    """The list that a rule without `each` applies to, such as a record that is itself a list of objects."""

    def paths(within: object) -> list[FieldPath]:
        return [field.path for field in find(Field, within) if field.path.text not in FACTS]

    return batch.scope_for(paths(rule.subject), paths(rule)) if rule.needs_subject else None


def _records(scope: RuleScope, rows: pl.DataFrame) -> pl.Series:
    return scope.records.gather(rows["item"]).alias("record")


def _as_rejects(rejected: pl.DataFrame, scope: RuleScope, rule: Rule) -> pl.DataFrame:
    records = _records(scope, rejected)
    return rejected.with_columns(
        records,
        number=scope.batch.numbers.gather(records),
        action=pl.when("is_ambiguous").then(pl.lit("fail")).otherwise(pl.lit(rule.on_error)),
    ).select(_NOTED_SCHEMA.keys())


def _passed_over(batch: Batch, emitters: Sequence[Emitter]) -> pl.DataFrame:
    """RML passes over a record without a subject. It is counted all the same, unless another rule has a use for it."""
    records = pl.concat([emitter.without_subject for emitter in emitters]).unique()
    for emitter in emitters:
        is_chosen = records.is_in(emitter.scope.records.filter(emitter.scope.chosen).implode())
        records = records.filter(~is_chosen | records.is_in(emitter.without_subject.implode()))
    return pl.DataFrame({"record": records, "number": batch.numbers.gather(records)}).with_columns(
        field=pl.lit(""),
        value=pl.lit(None, pl.String),
        reason=pl.lit("has no value for its subject"),
        action=pl.lit("skip-value"),
        is_ambiguous=False,
    )


def _trace(
    made: Sequence[tuple[RuleScope, pl.DataFrame]],
    skipped: pl.Series,
    emitters: Sequence[Emitter],
    batch: Batch,
    offset: int,
) -> RecordTrace:
    def in_file(records: pl.Series) -> pl.Series:
        return records.cast(pl.Int64) + offset

    needs = []
    for emitter in emitters:
        for lookup, keys in emitter.keys_found.items():
            if emitter.rule.on_error == "skip-record" and not lookup.optional:
                needed = keys.select("key", record=in_file(_records(emitter.scope, keys)))
                needs.append((lookup.index, needed.drop_nulls().unique()))
    records = pl.concat([skipped.clear(), *(_records(scope, quads) for scope, quads in made)])
    rules = {id(emitter.scope): emitter.rule for emitter in emitters}
    runs = [(rules[id(scope)], quads.height) for scope, quads in made]
    return RecordTrace(offset + len(batch), in_file(records), in_file(skipped), needs, batch.numbers, runs)
