"""Texts as RDF terms, accepted and typed by SemTK's rules: decimal points, and the month before the day."""

import json
import operator
import re
from collections.abc import Callable, Sequence
from datetime import UTC
from decimal import Decimal
from typing import Any, NamedTuple

import polars as pl

from quadflow.core import java_regex as java
from quadflow.core.columns import matches, per_distinct, where
from quadflow.core.messages import listing
from quadflow.mapping.functions.function import Computed
from quadflow.mapping.model import AsMember, AsNode, AsValue, Conversion, Facet
from quadflow.rdf.datatypes import is_valid
from quadflow.rdf.literals import moments, numbers
from quadflow.rdf.spelling import escape
from quadflow.rdf.terms import PLAIN_IRI, iri_fault
from quadflow.rdf.vocabulary import XSD
from quadflow.rdf.xsd import DECIMAL, INTEGER_RANGES, NAMES, NUMBERS


class _Bound(NamedTuple):
    holds: Callable[[Any, Any], bool]
    wording: str


_DATES = ("date", "dateTime")
# Of the spellings that `moments` reads, SemTK accepts those that start like this, and Java's `Date.toString`.
_ACCEPTED_DATE = re.compile(r"[0-9]{1,2}([-/])[0-9]{1,2}\1|[0-9]{4}[-/]|[0-9]{1,2}-[A-Za-z]{3}-")
_JAVA_DATE = re.compile(r"[A-Za-z]{3} ([A-Za-z]{3} +[0-9]{1,2}) ([0-9:]{8}) ([A-Z]+)([+-][0-9:]{5})? ([0-9]{4})")
_ZONES = {"UTC": 0, "GMT": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES |= {"CET": 1, "CEST": 2}
_BOUNDS = {
    "minInclusive": _Bound(operator.ge, "at least"),
    "minExclusive": _Bound(operator.gt, "greater than"),
    "maxInclusive": _Bound(operator.le, "at most"),
    "maxExclusive": _Bound(operator.lt, "less than"),
    "notEqual": _Bound(operator.ne, "other than"),
}
_LENGTHS = {
    "length": _Bound(operator.eq, "exactly"),
    "minLength": _BOUNDS["minInclusive"],
    "maxLength": _BOUNDS["maxInclusive"],
}


def convert(conversion: Conversion, texts: pl.Series) -> Computed:
    """Terms in N-Triples spelling. A null stays null."""
    match conversion:
        case AsNode(namespace):
            is_whole = texts.str.contains("#|://")
            iris = texts.zip_with(is_whole, namespace + texts) if is_whole.any() else namespace + texts
            return _explained(iris, _iris(iris), lambda iri: f"makes an ill-formed URI, {iri!r}")
        case AsMember(description, members):
            table = dict(members)
            found = texts.replace_strict(table, default=None, return_dtype=pl.String)
            names = listing(sorted(name for name in table if ":" not in name and "!" not in name), 10)
            return _explained(texts, found, lambda _: f"is not {description}. Known: {names}")
        case AsValue(types, facets):
            return _values(texts, types, facets)


def shared_datatype(conversion: Conversion) -> str | None:
    """The datatype that stands for all of a conversion's types, if they are all numbers or all dates."""
    if not isinstance(conversion, AsValue):
        return None
    if NUMBERS.issuperset(conversion.types):
        return f"{XSD}double"
    if conversion.types == ("date",):
        return f"{XSD}date"
    return f"{XSD}dateTime" if set(conversion.types).issubset(_DATES) else None


def check_facet(facet: Facet, type_name: str) -> None:
    """Raises `ValueError` if a facet's limit cannot be applied to values of a type."""
    if facet.name in ("pattern", "notPattern"):
        java.compiled(facet.limit)
    elif facet.name in _BOUNDS:
        _ordinal(facet.limit, type_name)
    elif facet.name in _LENGTHS:
        int(facet.limit)


def _explained(texts: pl.Series, terms: pl.Series, reason: Callable[[str], str]) -> Computed:
    """Gives a reason for each text that has no term."""
    if terms.null_count() == texts.null_count():
        return Computed(terms)
    return Computed(terms, per_distinct(where(terms.is_null(), texts), reason))


def _iris(iris: pl.Series) -> pl.Series:
    is_good = matches(iris, PLAIN_IRI)
    if not is_good.all():
        is_good = per_distinct(where(~is_good, iris), iri_fault).is_null()
    is_good &= ~iris.str.contains(r"#(?:[^A-Za-z0-9]|\z)")
    return pl.select(pl.when(is_good).then(pl.concat_str(pl.lit("<"), iris, pl.lit(">")))).to_series()


def _values(texts: pl.Series, types: Sequence[str], facets: Sequence[Facet]) -> Computed:
    # Text accepts anything, so it comes last.
    ordered = sorted(types, key=lambda name: name == "string")
    terms = pl.select(pl.coalesce(_terms(texts, name) for name in ordered)).to_series()
    wanted = " or ".join(name if name in NAMES else "URI" for name in types)
    terms, reasons, _ = _explained(texts, terms, lambda _: f"is not a valid {wanted}")
    if not facets:
        return Computed(terms, reasons)
    breaches = per_distinct(where(terms.is_not_null(), texts), lambda text: _breach(text, ordered[0], facets))
    return Computed(where(breaches.is_null(), terms), breaches if reasons is None else reasons.fill_null(breaches))


def _terms(texts: pl.Series, name: str) -> pl.Series:
    """The texts as terms of one type, with null for those that it does not accept."""
    if name == "anyURI" or name not in NAMES:
        return _iris(texts)
    if name == "string":
        return _literals(escape(texts), None)
    if name in INTEGER_RANGES:
        return _literals(_respelled(texts, name, _integer), "integer")
    if name in NUMBERS:
        return _numbers(texts)
    if name == "boolean":
        lower = texts.str.to_lowercase()
        return _literals(where(lower.is_in(["true", "false"]), lower), name)
    if name == "time":
        is_time = is_valid(texts, f"{XSD}time") | is_valid("0" + texts, f"{XSD}time")
        return _literals(where(is_time, texts), name)
    if name in _DATES:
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
    texts = texts.str.replace(r"([0-9.])[dDfF]\z", "${1}")  # Java's suffixes for double and float.
    decimals = where(matches(texts, DECIMAL), texts.str.replace(r"\A([+-]?[0-9]+)\.?\z", "${1}.0"))
    doubles = where(matches(texts, rf"{numbers.NUMBER}|NaN|[+-]?Infinity"), texts.str.replace("Infinity", "INF"))
    return _literals(decimals, "decimal").fill_null(_literals(doubles, "double"))


def _integer(text: str) -> str | None:
    return None if numbers.parse_number(text) is None else numbers.as_integer(text)


def _moment(text: str, name: str) -> str | None:
    if (printed := _JAVA_DATE.fullmatch(text)) and printed[3] in _ZONES:
        day, clock, zone, offset, year = printed.groups()
        text = f"{' '.join(day.split())} {year} {clock}{offset or f'{_ZONES[zone]:+03}:00'}"
    elif not _ACCEPTED_DATE.match(text):
        return None
    moment = moments.readings(text).get("month-first")
    return moments.with_time(moment) if moment and name == "dateTime" else moment


def _breach(text: str, type_name: str, facets: Sequence[Facet]) -> str | None:
    """Why a value breaks the first of the facets that it does not meet."""
    for name, limit in facets:
        if name in _BOUNDS and not _BOUNDS[name].holds(_ordinal(text, type_name), _ordinal(limit, type_name)):
            return f"is not {_BOUNDS[name].wording} {limit}"
        if name in _LENGTHS and not _LENGTHS[name].holds(len(text), int(limit)):
            return f"is not {_LENGTHS[name].wording} {limit} characters long"
        if name == "pattern" and not java.compiled(limit).matches(text):
            return f"does not match {limit!r}"
        if name == "notPattern" and java.compiled(limit).matches(text):
            return f"matches {limit!r}, which it must not"
        if name == "enumeration":
            allowed = json.loads(limit)
            if _ordinal(text, type_name) not in [_ordinal(value, type_name) for value in allowed]:
                return f"is not one of {listing(allowed, 10)}"
    return None


def _ordinal(text: str, type_name: str) -> Decimal | str:
    """What a value of a type is ordered by. A moment without a zone counts as UTC. Raises `ValueError`."""
    if type_name in NUMBERS:
        if special := numbers.non_finite(text):
            return Decimal("-Infinity" if special == "-INF" else "Infinity")  # Java orders NaN after all numbers.
        if (number := numbers.parse_number(text.rstrip("dDfF"))) is None:
            raise ValueError(f"{text!r} is not a number")
        return number
    if type_name in _DATES:
        if (moment := moments.parse_moment(_moment(text, "dateTime") or text)) is None:
            raise ValueError(f"{text!r} is not a date")
        return Decimal((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
    return text.zfill(8) if type_name == "time" else text
