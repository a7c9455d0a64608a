"""SPARQL answers as pandas tables."""

import re
from collections.abc import Sequence
from contextlib import suppress

import pandas as pd
from pyoxigraph import Literal, NamedNode, QuerySolutions, QueryTriples

from quadflow.rdf import xsd
from quadflow.rdf.vocabulary import XSD

Texts = list[str | None]
_ZONE = re.compile(r"(?:Z|[+-][0-9]{2}:[0-9]{2})$")


def frame_of(answer: QuerySolutions | QueryTriples, *, as_text: bool) -> pd.DataFrame:
    header = ["s", "p", "o"] if isinstance(answer, QueryTriples) else [own.value for own in answer.variables]
    rows = [tuple(row) for row in answer]
    columns = {name: _column([row[n] for row in rows], as_text) for n, name in enumerate(header)}
    return pd.DataFrame(columns, index=range(len(rows)))


def _column(terms: Sequence[object], as_text: bool) -> pd.Series:
    """A column is typed only if all its values allow it. Otherwise it stays text, so that none is lost."""
    texts = [None if term is None else _text(term) for term in terms]
    bound = {term for term in terms if term is not None}
    if bound and not as_text and all(map(_is_valid_value, bound)):
        datatypes = {term.datatype.value.removeprefix(XSD) for term in bound if isinstance(term, Literal)}
        with suppress(ValueError, OverflowError):
            if (typed := _typed(texts, datatypes)) is not None:
                return typed
    return pd.Series(texts, dtype="string")


def _text(term: object) -> str:
    return term.value if isinstance(term, Literal | NamedNode) else str(term)


def _is_valid_value(term: object) -> bool:
    if not isinstance(term, Literal):
        return False
    pattern = xsd.PATTERNS.get(term.datatype.value.removeprefix(XSD))
    return bool(pattern and re.fullmatch(pattern, term.value))


def _typed(texts: Texts, datatypes: set[str]) -> pd.Series | None:
    if datatypes <= xsd.INTEGER_RANGES.keys():
        numbers = [None if text is None else int(text) for text in texts]
        return pd.Series(numbers, dtype="Int64" if all(abs(number or 0) < 2**63 for number in numbers) else object)
    if datatypes <= xsd.NUMBERS:
        return pd.Series([None if text is None else float(text) for text in texts], dtype="float64")
    if datatypes == {"boolean"}:
        return pd.Series([None if text is None else text in ("true", "1") for text in texts], dtype="boolean")
    zoned = {bool(_ZONE.search(text)) for text in texts if text}
    if datatypes <= xsd.MOMENTS and len(zoned) == 1:
        return pd.to_datetime(pd.Series(texts), format="ISO8601", utc=zoned.pop())
    return None
