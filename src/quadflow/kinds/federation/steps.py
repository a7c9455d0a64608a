"""The step of a federation's DAG."""

import json
from collections.abc import Sequence

import polars as pl
from pyoxigraph import CanonicalizationAlgorithm, Dataset, Quad, QueryResultsFormat, QueryTriples

from quadflow.core.messages import count
from quadflow.datasets.version import Quads
from quadflow.datasets.writer import Part
from quadflow.errors import QuadflowError
from quadflow.federation.answering import Federation, Question
from quadflow.federation.classes.configuration import live_classes
from quadflow.federation.report import Report
from quadflow.federation.things.files import open_library
from quadflow.kinds.federation.spec import FederationSpec, answer_file
from quadflow.query.evaluation import Query
from quadflow.query.local import Answer
from quadflow.rdf.files import blank_prefix, split_lines
from quadflow.runtime.build import Build, fingerprint
from quadflow.runtime.context import Context
from quadflow.runtime.stops import ALLOW_SHRINK
from quadflow.specs.plan import Outcome, Status

_PART = "answer"


def check(context: Context[FederationSpec]) -> Outcome:
    spec, project = context.spec.model, context.settings.project
    things, classes = open_library(spec, project).things, live_classes(spec, project)
    described = "a discovery service" if spec.discovery else count(len(things), "thing")
    sources = f"{described} and {count(len(classes), 'generator')}"
    return Outcome(status=Status.UNCHANGED, summary=f"{sources} wait for queries")


def ask(context: Context[FederationSpec]) -> Outcome:
    if context.spec.plan.writes_dataset:
        return _build(context)
    answer, report = _answer(context, [context.catalog.read(name) for name in context.spec.plan.reads])
    if answer is None:
        return _rehearsed(report)
    summary, name = _summary(report), answer_file(context.spec.name)
    if not context.spec.model.user or isinstance(answer, QueryTriples):
        context.storage.delete([name])
        return Outcome(status=Status.UNCHANGED, summary=f"{summary}; the answer is not kept, since there is no `as`")
    rows = json.loads(answer.serialize(format=QueryResultsFormat.JSON) or b"")
    context.storage.put_json(name, rows | {"missing": report.missing})
    return Outcome(status=Status.COMMITTED, summary=f"{summary}; the answer is in {context.storage.address(name)}")


def _build(context: Context[FederationSpec]) -> Outcome:
    build = Build.begin(context)
    if settled := build.settled():
        return settled
    answer, report = _answer(context, [build.read(name) for name in context.spec.plan.reads])
    if not isinstance(answer, QueryTriples):
        return _rehearsed(report)
    # With canonical labels and a fixed order, the same answer makes no new version.
    triples = Dataset(Quad(*own) for own in answer)
    triples.canonicalize(CanonicalizationAlgorithm.UNSTABLE)
    lines = sorted(f"{own} ." for own in triples)
    has_shrunk = 2 * len(lines) < build.base.size and build.base.state.get("spec") == build.stamp
    if has_shrunk and not context.parameters["allow_shrink"]:
        sizes = f"The answer has {count(len(lines), 'triple')}, where the last had {build.base.size:,}."
        raise QuadflowError("\n".join([f"{sizes} {ALLOW_SHRINK}", *report.warnings]))
    digest, writer, parts = fingerprint(lines), build.writer(), []
    if digest not in build.base.parts["fingerprint"]:
        parts.append(Part(_PART, digest))
        quads = split_lines(pl.Series(lines, dtype=pl.String))
        writer.add(_PART, quads.with_columns(pl.col("s", "o").str.replace("^_:", blank_prefix(context.spec.name))))
    outcome = build.finish(writer.finish(parts), state={"spec": build.stamp})
    outcome["summary"] = f"{_summary(report)}; {outcome['summary']}"
    return outcome


def _answer(context: Context[FederationSpec], sources: Sequence[Quads]) -> tuple[Answer | None, Report]:
    spec = context.spec.model
    question = Question(Query(spec.query or "", spec.query_prefixes({})), spec.user, explain=context.dry_run)
    answer, report = Federation(spec, context.settings.project, context.connections, sources).ask(question)
    for line in [report.explanation(), *report.warnings]:
        context.progress.note(line)
    return answer, report


def _rehearsed(report: Report) -> Outcome:
    return Outcome(status=Status.UNCHANGED, summary=f"dry run; would make {count(len(report.calls), 'call')}")


def _summary(report: Report) -> str:
    return count(len(report.calls), "call") + f", of which {len(report.missing):,} failed" * bool(report.missing)
