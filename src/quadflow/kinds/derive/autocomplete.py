"""Building the autocomplete index."""

from collections.abc import Iterator, Sequence

import polars as pl

from quadflow.core.progress import Progress
from quadflow.datasets.catalog import all_quads
from quadflow.datasets.version import Quads
from quadflow.kinds.derive.spec import PREFIX_LENGTHS, Autocomplete
from quadflow.rdf.spelling import escape, texts_of
from quadflow.rdf.vocabulary import RDF_TYPE


def index_rows(spec: Autocomplete, sources: Sequence[Quads], progress: Progress) -> Iterator[pl.DataFrame]:
    """The prefixes, and the values themselves, so that suggestions need no other dataset."""
    is_value = pl.col("p").is_in([f"<{iri}>" for iri in spec.properties]) & pl.col("o").str.starts_with('"')
    is_member = (pl.col("p") == RDF_TYPE) & (pl.col("o") == f"<{spec.cls}>")
    pieces = [
        quads.select("s", "p", "o").filter(is_value | is_member).unique()
        for quads in all_quads(sources, progress, "Reading")
    ]
    found = pl.concat([pl.DataFrame(schema=dict.fromkeys("spo", pl.String)), *pieces]).unique()
    values = found.filter(is_value).sort("s", "p", "o")
    if spec.cls:
        values = values.join(found.filter(is_member), on="s", how="semi", maintain_order="left")
    yield values
    for iri in spec.properties:
        own = values.filter(pl.col("p") == f"<{iri}>")
        if own.is_empty():
            progress.note(f"No {f'node of the class {spec.cls}' if spec.cls else 'node'} has a text under {iri}.")
        texts = own.select(texts_of(pl.col("o"))).to_series().str.to_lowercase()
        for length in PREFIX_LENGTHS:
            prefixes = own.select(
                "s", p=pl.lit(f"<{spec.prefix_property(iri, length)}>"), o='"' + escape(texts.str.head(length)) + '"'
            )
            yield prefixes.filter(texts.str.len_chars() >= length).unique(maintain_order=True)
