"""The one step of a derive run. Each query is a part, and so is the autocomplete index."""

from collections.abc import Sequence

import polars as pl

from quadflow.datasets.version import Quads
from quadflow.datasets.writer import FILE_ROWS, Part
from quadflow.kinds.derive.autocomplete import index_rows
from quadflow.kinds.derive.omissions import Omissions
from quadflow.kinds.derive.queries import query_text
from quadflow.kinds.derive.spec import FULL, DeriveSpec, is_file
from quadflow.rdf.canonical import relabelled
from quadflow.rdf.files import blank_prefix
from quadflow.runtime.context import Context
from quadflow.sparql.engine.answers import Triples, answer
from quadflow.sparql.notation import Notation
from quadflow.sparql.parser import parse
from quadflow.specs.plan import Outcome

_AUTOCOMPLETE = "autocomplete"


def derive(context: Context[DeriveSpec]) -> Outcome:
    build, spec = context.build, context.spec.model
    sources = [context.read(name) for name in dict.fromkeys(spec.datasets)]
    texts = {
        query if is_file(query) else f"query {number}": query_text(query, context.settings.project)
        for number, query in enumerate(spec.query, 1)
    }
    shared = spec.graph, [source.data_id for source in sources]
    fingerprints = {
        name: build.fingerprint(text, sorted(spec.prefixes.items()), shared) for name, text in texts.items()
    }
    if spec.autocomplete:
        fingerprints[_AUTOCOMPLETE] = build.fingerprint(spec.autocomplete.properties, spec.autocomplete.cls, shared)
    known, writer, built = build.fingerprints(), build.writer(), []
    graph = pl.lit(spec.graph and f"<{spec.graph}>", pl.String)
    for name, fingerprint in fingerprints.items():
        if known.get(name) == fingerprint and not context.parameter(FULL):
            continue
        if spec.autocomplete and name == _AUTOCOMPLETE:
            triples, omissions = pl.concat(index_rows(spec.autocomplete, sources, context.progress)), Omissions()
        else:
            triples, omissions = construct(texts[name], name, sources, context)
        for piece in triples.with_columns(g=graph).iter_slices(FILE_ROWS):
            writer.add(name, piece)
        built.append(Part(name, fingerprint, omissions))
    return build.finish(writer.finish(built), sorted(known.keys() - fingerprints.keys()))


def construct(
    text: str, part: str, sources: Sequence[Quads], context: Context[DeriveSpec]
) -> tuple[pl.DataFrame, Omissions]:
    prefixes = context.spec.model.all_prefixes
    query = parse(text, prefixes)
    result = answer(query, sources, notes_failures=True)
    assert isinstance(result, Triples)
    omissions = Omissions.of(query, result, sources, Notation(prefixes))
    for notice in omissions.notices(part):
        context.progress.note(notice.text)
    if result.frame.is_empty() and not omissions.absent_predicates:
        context.progress.note(f"{part} makes no triples.")
    return relabelled(result.frame, result.blank_prefix, blank_prefix(f"{context.spec.name}/{part}")), omissions
