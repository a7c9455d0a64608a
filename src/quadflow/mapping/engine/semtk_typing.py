"""Texts as RDF terms, accepted and typed the way SemTK does it. No file's conventions play a part."""

import json
import operator
import re
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal

import polars as pl

from quadflow.core import java_regex as java
from quadflow.core.columns import matches, per_distinct, where
from quadflow.core.messages import listing
from quadflow.mapping.engine.conventions import Typed
from quadflow.mapping.model import Function
from quadflow.rdf.datatypes import is_valid
from quadflow.rdf.literals import moments, numbers
from quadflow.rdf.spelling import escape
from quadflow.rdf.terms import PLAIN_IRI, iri_fault
from quadflow.rdf.vocabulary import XSD
from quadflow.rdf.xsd import INTEGER_RANGES, NAMES

_DECIMAL = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_FLOAT = rf"{_DECIMAL}(?:[eE][+-]?[0-9]{{1,3}})?"
_MONTH_FIRST = re.compile(r"[0-9]{1,2}([-/])[0-9]{1,2}\1|[0-9]{4}[-/]|[0-9]{1,2}-[A-Za-z]{3}-")
_JAVA_DATE = re.compile(r"[A-Za-z]{3} ([A-Za-z]{3} +[0-9]{1,2}) ([0-9:]{8}) ([A-Z]+)([+-][0-9:]{5})? ([0-9]{4})")
_ZONES = {"UTC": 0, "GMT": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES |= {"CET": 1, "CEST": 2}
_BOUNDS = {
    "minInclusive": (operator.ge, "at least"),
    "minExclusive": (operator.gt, "greater than"),
    "maxInclusive": (operator.le, "at most"),
    "maxExclusive": (operator.lt, "less than"),
    "notEqual": (operator.ne, "other than"),
}
_LENGTHS = {
    "length": (operator.eq, "exactly"),
    "minLength": _BOUNDS["minInclusive"],
    "maxLength": _BOUNDS["maxInclusive"],
}


def convert(conversion: Function, texts: pl.Series) -> Typed:
    """Terms in N-Triples spelling. A null stays null."""
    match conversion.name, conversion.arguments:
        case "node", (namespace,):
            is_whole = texts.str.contains("#|://")
            iris = texts.zip_with(is_whole, namespace + texts) if is_whole.any() else namespace + texts
            return _explained(iris, _iris(iris), lambda iri: f"makes an ill-formed URI, {iri!r}")
        case "member", (what, *entries):
            table = dict(zip(entries[::2], entries[1::2], strict=True))
            found = texts.replace_strict(table, default=None, return_dtype=pl.String)
            names = listing(sorted(name for name in table if ":" not in name and "!" not in name), 10)
            return _explained(texts, found, lambda _: f"is not {what}. Known: {names}")
        case "value", (types, *facets):
            return _values(texts, types.split(), list(zip(facets[::2], facets[1::2], strict=True)))
    raise ValueError(f"No such conversion: {conversion}")


def _explained(texts: pl.Series, terms: pl.Series, fault: Callable[[str], str]) -> Typed:
    if terms.null_count() == texts.null_count():
        return Typed(terms, None)
    return Typed(terms, per_distinct(where(terms.is_null(), texts), fault))


def _iris(iris: pl.Series) -> pl.Series:
    is_good = matches(iris, PLAIN_IRI)
    if not is_good.all():
        is_good = per_distinct(where(~is_good, iris), iri_fault).is_null()
    is_good &= ~iris.str.contains(r"#(?:[^A-Za-z0-9]|\z)")
    return pl.select(pl.when(is_good).then(pl.concat_str(pl.lit("<"), iris, pl.lit(">")))).to_series()


def _values(texts: pl.Series, types: list[str], facets: list[tuple[str, str]]) -> Typed:
    # Text accepts anything, so it comes last.
    ordered = sorted(types, key=lambda name: name == "string")
    terms = pl.select(pl.coalesce(_terms(texts, name) for name in ordered)).to_series()
    wanted = " or ".join(name if name in NAMES else "URI" for name in types)
    terms, faults = _explained(texts, terms, lambda _: f"is not a valid {wanted}")
    if not facets:
        return Typed(terms, faults)
    breaches = per_distinct(where(terms.is_not_null(), texts), lambda text: _breach(text, ordered[0], facets))
    return Typed(where(breaches.is_null(), terms), breaches if faults is None else faults.fill_null(breaches))


def _terms(texts: pl.Series, name: str) -> pl.Series:
    if name == "anyURI" or name not in NAMES:
        return _iris(texts)
    if name == "string":
        return _literals(escape(texts), None)
    if name in INTEGER_RANGES:
        return _literals(_respelled(texts, name, _whole), "integer")
    if name in ("float", "double", "decimal"):
        return _numbers(texts)
    if name == "boolean":
        lower = texts.str.to_lowercase()
        return _literals(where(lower.is_in(["true", "false"]), lower), name)
    if name == "time":
        is_time = is_valid(texts, f"{XSD}time") | is_valid("0" + texts, f"{XSD}time")
        return _literals(where(is_time, texts), name)
    if name in ("date", "dateTime"):
        return _literals(_respelled(texts, name, lambda text: _moment(text, name)), name)
    return _literals(escape(where(is_valid(texts, XSD + name), texts)), name)


def _literals(lexical: pl.Series, name: str | None) -> pl.Series:
    end = f'"^^<{XSD}{name}>' if name else '"'
    return pl.select(pl.concat_str(pl.lit('"'), lexical, pl.lit(end))).to_series()


def _respelled(texts: pl.Series, name: str, respell: Callable[[str], str | None]) -> pl.Series:
    is_good = is_valid(texts, XSD + name)
    if is_good.all():
        return texts
    others = per_distinct(where(~is_good, texts), respell)
    return texts.zip_with(is_good, where(is_valid(others, XSD + name), others))


def _numbers(texts: pl.Series) -> pl.Series:
    """SemTK writes a bare SPARQL number, which is a decimal unless it has an exponent."""
    is_plain = matches(texts, r"[+-]?[0-9]*\.[0-9]+")
    if is_plain.all():
        return _literals(texts, "decimal")
    texts = texts.str.replace(r"([0-9.])[dDfF]\z", "${1}")
    decimals = where(matches(texts, _DECIMAL), texts.str.replace(r"\A([+-]?[0-9]+)\.?\z", "${1}.0"))
    doubles = where(matches(texts, rf"{_FLOAT}|NaN|[+-]?Infinity"), texts.str.replace("Infinity", "INF"))
    return _literals(decimals, "decimal").fill_null(_literals(doubles, "double"))


def _whole(text: str) -> str | None:
    return numbers.as_integer(text) if re.fullmatch(_FLOAT, text) else None


def _moment(text: str, name: str) -> str | None:
    if (printed := _JAVA_DATE.fullmatch(text)) and printed[3] in _ZONES:
        day, clock, zone, offset, year = printed.groups()
        text = f"{' '.join(day.split())} {year} {clock}{offset or f'{_ZONES[zone]:+03}:00'}"
    elif not _MONTH_FIRST.match(text):
        return None
    moment = moments.readings(text).get("month-first")
    return f"{moment}T00:00:00" if moment and name == "dateTime" and "T" not in moment else moment


def _breach(text: str, name: str, facets: list[tuple[str, str]]) -> str | None:
    for facet, limit in facets:
        if facet in _BOUNDS and not _BOUNDS[facet][0](ordinal(text, name), ordinal(limit, name)):
            return f"is not {_BOUNDS[facet][1]} {limit}"
        if facet in _LENGTHS and not _LENGTHS[facet][0](len(text), int(limit)):
            return f"is not {_LENGTHS[facet][1]} {limit} characters long"
        if facet == "pattern" and not java.compiled(limit).matches(text):
            return f"does not match {limit!r}"
        if facet == "notPattern" and java.compiled(limit).matches(text):
            return f"matches {limit!r}, which it must not"
        if facet == "enumeration" and ordinal(text, name) not in [ordinal(own, name) for own in json.loads(limit)]:
            return f"is not one of {listing(json.loads(limit), 10)}"
    return None


def ordinal(text: str, name: str) -> Decimal | str:
    """What a value of this type is ordered by. A moment without a zone counts as UTC. Raises `ValueError`."""
    if name in INTEGER_RANGES or name in ("float", "double", "decimal"):
        number = Decimal("Infinity" if text == "NaN" else repr(float(text.rstrip("dDfF"))))
        return Decimal(text) if re.fullmatch(_DECIMAL, text) else number
    if name in ("date", "dateTime"):
        moment = datetime.fromisoformat(_moment(text, "dateTime") or text)
        return Decimal((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
    return text.zfill(8) if name == "time" else text
