"""The step of a federation's DAG, and what `quadflow status` says of its last answer."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
import polars as pl

from quadflow.core.hashing import content_sum, fingerprint
from quadflow.core.messages import count
from quadflow.core.storage import Storage
from quadflow.datasets.writer import Part
from quadflow.errors import ConflictError, DamagedError
from quadflow.federation.answering import FederatedQuery, Federation
from quadflow.federation.classes.configuration import live_classes
from quadflow.federation.report import QueryReport
from quadflow.federation.things.files import open_library
from quadflow.kinds.federation.spec import FederationSpec, answer_file
from quadflow.rdf.canonical import relabelled
from quadflow.rdf.files import blank_prefix
from quadflow.runtime.context import HOW_TO_CALL, Context, NotKnownError
from quadflow.runtime.kind import Notice, State
from quadflow.runtime.workspace import Workspace
from quadflow.sparql.engine.answers import Answer, Triples
from quadflow.sparql.parser import parse
from quadflow.sparql.results import serialize
from quadflow.sparql.tokens import tokenize
from quadflow.specs.plan import Outcome, Status
from quadflow.specs.spec import Spec

_PART = "answer"


class AnswerRecord(msgspec.Struct, frozen=True):
    """What is kept about an answer: as its dataset's state, or beside its rows."""

    missing: list[str] = []
    rejects: list[str] = []
    neighbours: int = 0  # How many things the user saw.
    question: str | None = None  # The fingerprint of what was asked, in which comments play no part.
    asked: datetime | None = None  # Only beside rows: in a dataset it would make a version of every run.


def check(context: Context[FederationSpec]) -> Outcome:
    spec, project = context.spec.model, context.settings.project
    things, classes = open_library(spec, project).things, live_classes(spec, project)
    described = "a discovery service" if spec.discovery else count(len(things), "thing")
    sources = f"{described} and {count(len(classes), 'generator')}"
    return Outcome(status=Status.UNCHANGED, summary=f"{sources} wait for queries")


def ask(context: Context[FederationSpec]) -> Outcome:
    spec = context.spec.model
    federation = Federation(
        spec, context.settings.project, context.connections, [context.read(name) for name in spec.datasets or ()]
    )
    query = parse(spec.query or "", spec.query_prefixes({}))
    answer, report = federation.ask(FederatedQuery(query, spec.user, explain=not context.calls_generators))
    for line in [report.explanation(), *report.warnings]:
        context.progress.note(line)
    calls = count(len(report.calls), "call")
    if answer is None:
        raise NotKnownError(f"would make {calls}; {HOW_TO_CALL}")
    context.counts.update(calls=len(report.calls))
    if not spec.user:
        outcome = Outcome(status=Status.UNCHANGED, summary="the answer is not kept, since there is no `as`")
    elif isinstance(answer, Triples):
        outcome = _commit(context, answer.frame, report)
    else:
        outcome = _keep_rows(context, answer, report)
    if not spec.user or isinstance(answer, Triples):  # The rows of an earlier query must not pass for this one's.
        context.storage.delete([answer_file(context.spec.name)])
    failed = f", of which {len(report.missing):,} failed" if report.missing else ""
    return {**outcome, "summary": f"{calls}{failed}; {outcome['summary']}"}


def _commit(context: Context[FederationSpec], triples: pl.DataFrame, report: QueryReport) -> Outcome:
    build = context.build
    last, record = build.base.state_as(AnswerRecord), _record(context.spec.model, report)
    _guard_neighbours(context, last, record)
    context.guard.check(
        "The answer",
        build.base.size,
        triples.height,
        "triples",
        guarded_from=0,
        is_same_source=last is None or last.question in (None, record.question),
        made_from=context.start.inputs,
    )
    # Replies and templates label their blank nodes at random, and the same answer must make no new version.
    quads = relabelled(triples, "_:", blank_prefix(context.spec.name)).with_columns(g=pl.lit(None, pl.String))
    content, writer, parts = build.fingerprint(str(content_sum(quads))), build.writer(), []
    if build.fingerprints().get(_PART) != content:
        writer.add(_PART, quads)
        parts.append(Part(_PART, content))
    return build.finish(writer.finish(parts), state=record)


def _keep_rows(context: Context[FederationSpec], answer: Answer, report: QueryReport) -> Outcome:
    name, last = answer_file(context.spec.name), _kept_record(context.storage, context.spec.name)
    if last and last.asked and context.start.time < last.asked <= datetime.now(UTC):
        raise ConflictError("A later run has kept its answer, so this one keeps none.")
    record = msgspec.structs.replace(_record(context.spec.model, report), asked=context.start.time)
    _guard_neighbours(context, last, record)
    rows = json.loads(b"".join(serialize(answer, "json")))
    context.storage.put_json(name, rows | msgspec.to_builtins(record))
    return Outcome(status=Status.COMMITTED, summary=f"the answer is in {context.storage.address(name)}")


def _record(spec: FederationSpec, report: QueryReport) -> AnswerRecord:
    words = [token.text for token in tokenize(spec.query or "")]
    neighbourhood = spec.neighbourhoods.get(spec.user or "")
    question = fingerprint(words, spec.user, neighbourhood, spec.datasets, spec.things, spec.discovery, spec.classes)
    return AnswerRecord(report.missing, report.rejects, report.neighbours, question)


def _guard_neighbours(context: Context[FederationSpec], last: AnswerRecord | None, record: AnswerRecord) -> None:
    """Live values come and go, but things vanish when a file is cut off or a gateway forgets its neighbours."""
    spec = context.spec.model
    if last and spec.things:  # A discovery service describes only those that the query concerns today.
        what, is_same = f"The neighbourhood of {spec.user}", last.question == record.question
        context.guard.check(what, last.neighbours, record.neighbours, "things", is_same_source=is_same)


def _kept_record(storage: Storage, name: str) -> AnswerRecord | None:
    with suppress(DamagedError):  # The next run replaces it.
        return msgspec.convert(storage.get_json(answer_file(name)), AnswerRecord | None)
    return None


def notices(workspace: Workspace, spec: Spec[FederationSpec]) -> Iterator[Notice]:
    if spec.plan.writes_dataset:
        record = workspace.version(spec.name).state_as(AnswerRecord)
    else:
        record = _kept_record(workspace.storage, spec.name)
    if record and record.missing:
        yield Notice(f"The last answer lacks {count(len(record.missing), 'source')}, such as {record.missing[0]}")
    if record:
        yield from (Notice(line, State.SKIPPED) for line in record.rejects)
