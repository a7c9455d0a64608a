"""The one step of a derive run. Each query is a part, and so are the inferred triples and the autocomplete index."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack

import polars as pl

from quadflow.datasets.version import Quads
from quadflow.datasets.writer import FILE_ROWS, Part
from quadflow.inference.reasoner import Inferred, infer
from quadflow.kinds.derive.autocomplete import index_rows
from quadflow.kinds.derive.omissions import Omissions
from quadflow.kinds.derive.queries import part_name, query_text, rule_of
from quadflow.kinds.derive.spec import FULL, DeriveSpec
from quadflow.rdf.canonical import relabelled
from quadflow.rdf.files import blank_prefix
from quadflow.runtime.context import Context
from quadflow.sparql.algebra import Query
from quadflow.sparql.depth import room_to_recurse
from quadflow.sparql.engine.answers import Triples, answer
from quadflow.sparql.engine.sources import Source
from quadflow.sparql.notation import Notation
from quadflow.sparql.parser import parse
from quadflow.specs.plan import Outcome

_AUTOCOMPLETE = "autocomplete"
_INFERRED = "inferred"


@room_to_recurse()
def derive(context: Context[DeriveSpec]) -> Outcome:
    build, spec = context.build, context.spec.model
    stated = [context.read(name) for name in spec.reads]
    texts = {
        part_name(query, position): query_text(query, context.settings.project)
        for position, query in enumerate(spec.query)
    }
    known, fingerprints = build.fingerprints(), _fingerprints(texts, stated, context)
    stale = [name for name in fingerprints if known.get(name) != fingerprints[name] or context.parameter(FULL)]
    writer, omissions = build.writer(), dict[str, Omissions]()
    graph = pl.lit(spec.graph and f"<{spec.graph}>", pl.String)

    def write(rows: pl.DataFrame) -> None:
        for piece in rows.with_columns(g=graph).iter_slices(FILE_ROWS):
            writer.add_rows(piece)

    with ExitStack() as stack:
        sources: list[Source] = [*stated]
        if stale and (spec.infer or spec.recursive):
            queries = {name: parse(text, spec.all_prefixes) for name, text in texts.items() if spec.recursive}
            inferred = stack.enter_context(
                infer(
                    stated,
                    spec.infer,
                    [rule_of(name, query) for name, query in queries.items()],
                    show=Notation(spec.all_prefixes),
                    progress=context.progress,
                    scope=context.spec.name,
                    max_rounds=spec.max_rounds,
                )
            )
            sources.append(inferred.source())
            if _INFERRED in stale or not queries.keys().isdisjoint(stale):
                omissions.update(_omissions_of(inferred, queries, sources, context))
                for rows in inferred.frames(_INFERRED):
                    write(rows)
        for name in [name for name in stale if name not in omissions]:
            if spec.autocomplete and name == _AUTOCOMPLETE:
                triples, omissions[name] = (
                    pl.concat(index_rows(spec.autocomplete, sources, context.progress)),
                    Omissions(),
                )
            else:
                triples, omissions[name] = construct(texts[name], name, sources, context)
            write(triples.with_columns(part=pl.lit(name)))
    built = [Part(name, fingerprints[name], details) for name, details in omissions.items()]
    return build.finish(writer.finish(built), sorted(known.keys() - fingerprints.keys()))


def construct(
    text: str, part: str, sources: Sequence[Source], context: Context[DeriveSpec]
) -> tuple[pl.DataFrame, Omissions]:
    query = parse(text, context.spec.model.all_prefixes)
    result = answer(query, sources, notes_failures=True)
    assert isinstance(result, Triples)
    omissions = _noted(query, result, part, sources, context)
    return relabelled(result.frame, result.blank_prefix, blank_prefix(f"{context.spec.name}/{part}")), omissions


def _fingerprints(texts: Mapping[str, str], stated: Sequence[Quads], context: Context[DeriveSpec]) -> dict[str, str]:
    build, spec = context.build, context.spec.model
    shared: list[object] = [spec.graph, [source.data_id for source in stated]]
    prefixes = sorted(spec.prefixes.items())
    if spec.infer:
        shared.append(spec.infer)
    if spec.recursive:  # Each part then depends on every query.
        shared += [list(texts.items()), prefixes]
    fingerprints = {name: build.fingerprint(text, prefixes, shared) for name, text in texts.items()}
    if spec.infer:
        fingerprints[_INFERRED] = build.fingerprint(prefixes, shared)
    if spec.autocomplete:
        fingerprints[_AUTOCOMPLETE] = build.fingerprint(spec.autocomplete.properties, spec.autocomplete.cls, shared)
    return fingerprints


def _omissions_of(
    inferred: Inferred, queries: Mapping[str, Query], sources: Sequence[Source], context: Context[DeriveSpec]
) -> Iterator[tuple[str, Omissions]]:
    for part, query in queries.items():
        yield part, _noted(query, inferred.sample_of(part), part, sources, context)
    if profile := context.spec.model.infer:
        for axiom in inferred.outside:
            context.progress.note(f"Outside `infer: {profile}`, so applied in part or not at all: {axiom}")
        yield _INFERRED, Omissions.of_axioms(profile, inferred.outside)


def _noted(
    query: Query, result: Triples, part: str, sources: Sequence[Source], context: Context[DeriveSpec]
) -> Omissions:
    omissions = Omissions.of(query, result, sources, Notation(context.spec.model.all_prefixes))
    for notice in omissions.notices(part):
        context.progress.note(notice.text)
    if result.frame.is_empty() and not omissions.absent_predicates:
        context.progress.note(f"{part} makes no triples.")
    return omissions
