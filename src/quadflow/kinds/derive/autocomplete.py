"""Building the autocomplete index."""

from collections.abc import Iterator, Sequence

import polars as pl

from quadflow.core.progress import Progress
from quadflow.kinds.derive.spec import PREFIX_LENGTHS, Autocomplete
from quadflow.rdf.spelling import escape, texts_of
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.sparql.engine.sources import Source


def indexed_predicates(spec: Autocomplete) -> frozenset[str]:
    return frozenset([*(f"<{iri}>" for iri in spec.properties), *([RDF_TYPE] if spec.cls else [])])


def index_rows(spec: Autocomplete, sources: Sequence[Source], progress: Progress) -> Iterator[pl.DataFrame]:
    """The prefixes, and the values themselves, so that suggestions need no other dataset."""
    is_value = pl.col("p").is_in([f"<{iri}>" for iri in spec.properties]) & pl.col("o").str.starts_with('"')
    is_member = (pl.col("p") == RDF_TYPE) & (pl.col("o") == f"<{spec.cls}>")
    predicates = indexed_predicates(spec)
    scans = [source.scan(predicates).select("s", "p", "o").filter(is_value | is_member) for source in sources]
    found = pl.concat(scans).unique().collect()
    values = found.filter(is_value).sort("s", "p", "o")
    if spec.cls:
        values = values.join(found.filter(is_member), on="s", how="semi", maintain_order="left")
    yield values
    for iri in spec.properties:
        stated = values.filter(pl.col("p") == f"<{iri}>")
        if stated.is_empty():
            progress.note(f"No {f'node of the class {spec.cls}' if spec.cls else 'node'} has a text under {iri}.")
        texts = stated.select(texts_of(pl.col("o"))).to_series().str.to_lowercase()
        for length in PREFIX_LENGTHS:
            prefixes = stated.select(
                "s", p=pl.lit(f"<{spec.prefix_property(iri, length)}>"), o='"' + escape(texts.str.head(length)) + '"'
            )
            yield prefixes.filter(texts.str.len_chars() >= length).unique(maintain_order=True)
