"""What the constraints that look at one term alone ask of it."""

from collections.abc import Sequence

import polars as pl

from quadflow.rdf.datatypes import is_valid
from quadflow.rdf.vocabulary import XSD
from quadflow.sparql.algebra import Term
from quadflow.sparql.functions.calls import FUNCTIONS
from quadflow.sparql.functions.column import DATE_TIME_TYPES, Column

_WITHOUT_ZONE = rf'(T[0-9:.]+)("\^\^<{XSD}dateTime>)\z'


def has_datatype(datatype: Term, values: Column) -> pl.Series:
    return (FUNCTIONS["DATATYPE"](values).terms == datatype) & is_valid(values.text, datatype[1:-1])


def starts_with(signs: str, values: Column) -> pl.Series:
    """A term's first character tells its node kind."""
    return values.terms.str.head(1).is_in(list(signs))


def is_listed(terms: Sequence[Term], values: Column) -> pl.Series:
    return values.terms.is_in(pl.Series(terms, dtype=pl.String).implode())


def has_length(least: int, most: int, values: Column) -> pl.Series:
    return values.text.str.len_chars().is_between(least, most)


def matches_pattern(pattern: Term, flags: Term, values: Column) -> pl.Series:
    settings = (Column.constant(term, len(values)) for term in (pattern, flags))
    return FUNCTIONS["REGEX"](Column.of_text(values.text), *settings).booleans


def has_language(ranges: Sequence[Term], values: Column) -> pl.Series:
    tags, found = FUNCTIONS["LANG"](values), pl.repeat(False, len(values), eager=True)
    for wanted in ranges:
        found |= FUNCTIONS["LANGMATCHES"](tags, Column.constant(wanted, len(values))).booleans
    return found


def is_within(sign: str, limit: Term, values: Column) -> pl.Series:
    return are_ordered(sign, values, Column.constant(limit, len(values)))


def are_ordered(sign: str, left: Column, right: Column) -> pl.Series:
    """SPARQL gives a dateTime without a zone the engine's own. SHACL wants the order to hold in any zone."""
    if left.may_have(DATE_TIME_TYPES) and right.may_have(DATE_TIME_TYPES):
        sides = [left.terms, right.terms]
        if (sides[0].str.contains(_WITHOUT_ZONE) != sides[1].str.contains(_WITHOUT_ZONE)).any():
            east, west = (
                FUNCTIONS[sign](*(Column(terms.str.replace(_WITHOUT_ZONE, f"${{1}}{zone}${{2}}")) for terms in sides))
                for zone in ("+14:00", "-14:00")
            )
            return east.booleans & west.booleans
    return FUNCTIONS[sign](left, right).booleans
