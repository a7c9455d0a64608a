"""The one step of a derive run. Each query is a part, and so is the autocomplete index."""

import polars as pl

from quadflow.datasets.writer import FILE_ROWS, Part
from quadflow.kinds.derive.autocomplete import index_rows
from quadflow.kinds.derive.queries import construct, query_text
from quadflow.kinds.derive.spec import DeriveSpec, is_file
from quadflow.runtime.build import Build, fingerprint
from quadflow.runtime.context import Context
from quadflow.specs.plan import Outcome

_AUTOCOMPLETE = "autocomplete"


def derive(context: Context[DeriveSpec]) -> Outcome:
    build, spec = Build.begin(context), context.spec.model
    if outcome := build.settled():
        return outcome
    sources = [build.read(name) for name in build.inputs]
    texts = {
        query if is_file(query) else f"query {number}": query_text(query, context.settings.project)
        for number, query in enumerate(spec.query, 1)
    }
    recipes: dict[str, object] = {name: (text, sorted(spec.prefixes.items())) for name, text in texts.items()}
    if spec.autocomplete:
        recipes[_AUTOCOMPLETE] = spec.autocomplete.properties, spec.autocomplete.cls
    known = dict(build.base.parts["part", "fingerprint"].iter_rows())
    shared = spec.graph, [source.data_id for source in sources]
    parts = [Part(name, fingerprint(recipe, shared)) for name, recipe in recipes.items()]
    stale = [part for part in parts if context.parameters["full"] or known.get(part.name) != part.fingerprint]
    writer, graph = build.writer(), pl.lit(spec.graph and f"<{spec.graph}>", pl.String)
    for part in stale:
        if spec.autocomplete and part.name == _AUTOCOMPLETE:
            rows = pl.concat(index_rows(spec.autocomplete, sources, context.progress))
        else:
            scope = f"{context.spec.name}/{part.name}"
            rows = construct(texts[part.name], sources, spec.all_prefixes, scope, context.progress)
        for piece in rows.with_columns(g=graph).iter_slices(FILE_ROWS):
            writer.add(part.name, piece)
    return build.finish(writer.finish(stale), sorted(known.keys() - recipes.keys()))
