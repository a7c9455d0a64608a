"""Terms as the pages get them."""

from typing import TYPE_CHECKING, Any

from quadflow.rdf.terms import text_of
from quadflow.rdf.vocabulary import shorten

if TYPE_CHECKING:
    import polars as pl

_LONGEST_TEXT = 2000


def shown(term: str | None, prefixes: dict[str, str], names: dict[str, str] | None = None) -> dict[str, Any] | None:
    """A node has `node`, which is its N-Triples spelling. A literal may have a `note`: its language or datatype."""
    if term is None:
        return None
    if term.startswith('"'):
        text, suffix = text_of(term), term.rpartition('"')[2]
        note = shorten(suffix[3:-1], prefixes) if suffix.startswith("^^") else suffix
        return {"text": text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…", "note": note}
    name = (names or {}).get(term)
    return {
        "node": term,
        "text": shorten(term[1:-1], prefixes) if term[0] == "<" else term,
        "name": name and text_of(name),
    }


def shown_quads(
    quads: "pl.DataFrame", prefixes: dict[str, str], names: dict[str, str] | None = None
) -> list[dict[str, Any]]:
    return [row | {key: shown(row[key], prefixes, names) for key in "gspo"} for row in quads.iter_rows(named=True)]
