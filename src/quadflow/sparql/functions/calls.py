"""Calling an operator or function on columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from quadflow.rdf.vocabulary import XSD
from quadflow.sparql.functions import kernels, operators, strings
from quadflow.sparql.functions.column import Column, first_bound
from quadflow.sparql.functions.values import (
    VALUE_TYPES,
    ExpressionError,
    Opaque,
    Value,
    WrongTypeError,
    suffix_for,
    term_of,
    value_of,
)
from quadflow.sparql.keys import numbered
from quadflow.sparql.signatures import CASTS, GEOF, RELATIONS

_FLOATING = ("double", "float")
_FEW_ROWS = 64


@dataclass(frozen=True)
class Operator:
    """A function of values: its definition, and the kernels that spare most rows a call of it."""

    definition: Callable[..., Value]
    kernels: Sequence[Callable[..., Column | None]] = ()

    def __call__(self, *arguments: Column) -> Column:
        if len(arguments[0]) == 1:
            terms = [argument.terms[0] for argument in arguments]
            return Column(pl.Series([None if None in terms else self._result(terms)], dtype=pl.String))
        is_open = pl.select(pl.all_horizontal(argument.is_bound for argument in arguments)).to_series()
        results = [Column(arguments[0].nulls(pl.String))]
        for kernel in self.kernels:
            if is_open.any() and (result := kernel(*arguments)) is not None:
                results.append(result)
                is_open &= ~result.is_bound
        if is_open.any():
            results.append(self._by_definition(arguments, self._without_wrong_types(arguments, is_open.arg_true())))
        return first_bound(results)

    def _by_definition(self, arguments: Sequence[Column], rows: pl.Series) -> Column:
        terms = _table([argument.terms.gather(rows) for argument in arguments])
        numbering = numbered(terms)
        results = pl.Series([self._result(row) for row in terms.gather(numbering.firsts).iter_rows()], dtype=pl.String)
        numbers = arguments[0].nulls(pl.UInt32).scatter(rows, numbering.numbers)
        return Column(results).gather(numbers)

    def _result(self, terms: Sequence[str]) -> str | None:
        try:
            return term_of(self.definition(*map(value_of, terms)))
        except ExpressionError:
            return None

    def _without_wrong_types(self, arguments: Sequence[Column], rows: pl.Series) -> pl.Series:
        """One call for each combination of datatypes shows those that cannot have a value, such as an IRI plus 1."""
        if len(rows) < _FEW_ROWS:
            return rows
        kinds = [argument.suffix.fill_null(argument.terms.str.head(1)).gather(rows) for argument in arguments]
        numbering = numbered(_table(kinds))
        samples = _table([argument.terms.gather(rows.gather(numbering.firsts)) for argument in arguments])
        is_wrong = pl.Series([self._has_wrong_types(terms) for terms in samples.iter_rows()])
        return rows.filter(~is_wrong.gather(numbering.numbers))

    def _has_wrong_types(self, terms: Sequence[str]) -> bool:
        values = [value_of(term) for term in terms]
        known = tuple(map(suffix_for, VALUE_TYPES))
        if any(isinstance(value, Opaque) and value.term.endswith(known) for value in values):
            return False  # An ill-formed literal says nothing of the others of its type.
        try:
            self.definition(*values)
        except ExpressionError as error:
            return isinstance(error, WrongTypeError)
        return False


def _table(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(number): column for number, column in enumerate(columns)})


def _comparing(sign: str) -> list[Callable[..., Column | None]]:
    return [
        partial(kernels.compare_exact, sign),
        *(partial(kernels.compare_floating, name, sign) for name in _FLOATING),
        partial(kernels.compare_moments, sign),
    ]


def _comparison(sign: str) -> Operator:
    return Operator(partial(operators.compare, sign), [*_comparing(sign), partial(kernels.compare_strings, sign)])


def _arithmetic(sign: str) -> Operator:
    exact = [partial(kernels.calculate_integers, sign), partial(kernels.calculate_decimals, sign)]
    floating = [partial(kernels.calculate_floating, name, sign) for name in _FLOATING]
    return Operator(partial(operators.calculate, sign), [*exact, *floating])


def _of_number(function: str, definition: Callable[[Value], Value]) -> Operator:
    exact = [partial(kernels.of_integers, function), partial(kernels.of_decimals, function)]
    return Operator(definition, [*exact, *(partial(kernels.of_floating, name, function) for name in _FLOATING)])


def _field(name: str) -> Operator:
    return Operator(partial(operators.field, name), [partial(kernels.field, name)])


def _cast(name: str) -> Operator:
    definition = partial(operators.cast, name)
    if name in ("integer", "decimal", *_FLOATING):
        return Operator(definition, [partial(kernels.cast_to_number, name)])
    if name in ("date", "dateTime"):
        return Operator(definition, [partial(kernels.cast_to_moment, name)])
    return Operator(definition, [kernels.cast_to_string] if name == "string" else [])


def _geometric(name: str, *arguments: Column) -> Column:
    from quadflow.sparql.functions import geometry  # Shapely takes a while to load, and few queries need it.

    return geometry.distance(*arguments) if name == "distance" else geometry.relation(name, *arguments)


equal = Operator(operators.equal, [*_comparing("="), kernels.equal_terms, kernels.unequal_kinds])

SIGNS = {sign: _of_number(sign, partial(operators.calculate, sign)) for sign in "+-"}
# An error in any argument of these is an error of the call. The engine has those that treat errors otherwise.
FUNCTIONS: dict[str, Callable[..., Column]] = {
    "=": equal,
    "!=": lambda left, right: Column(~equal(left, right).booleans),
    "!": lambda column: Column(~column.truth),
    **{sign: _comparison(sign) for sign in operators.COMPARISONS},
    **{sign: _arithmetic(sign) for sign in operators.ARITHMETIC},
    "ABS": _of_number("ABS", operators.absolute),
    "CEIL": _of_number("CEIL", operators.ceiling),
    "FLOOR": _of_number("FLOOR", operators.floor),
    "ROUND": _of_number("ROUND", operators.rounded),
    **{
        name: _field(name.lower().removesuffix("s")) for name in ("YEAR", "MONTH", "DAY", "HOURS", "MINUTES", "SECONDS")
    },
    "TIMEZONE": Operator(operators.timezone),
    "TZ": Operator(operators.zone_text),
    "ADJUST": Operator(operators.adjust),
    "SAMETERM": lambda left, right: Column(left.terms == right.terms),
    "ISIRI": strings.is_iri,
    "ISBLANK": strings.is_blank,
    "ISLITERAL": lambda column: Column(column.is_literal),
    "ISNUMERIC": strings.is_numeric,
    "STR": lambda column: Column.of_text(column.text),
    "LANG": strings.language,
    "DATATYPE": strings.datatype,
    "IRI": strings.iri,
    "STRLANG": strings.with_language,
    "STRDT": strings.with_datatype,
    "STRLEN": lambda column: Column(column.string.str.len_chars().cast(pl.Int128)),
    "SUBSTR": strings.substring,
    "UCASE": lambda column: Column.of_text(column.string.str.to_uppercase(), column.tag),
    "LCASE": lambda column: Column.of_text(column.string.str.to_lowercase(), column.tag),
    "CONTAINS": strings.contains,
    "STRSTARTS": strings.starts_with,
    "STRENDS": strings.ends_with,
    "STRBEFORE": partial(strings.beside, 0),
    "STRAFTER": partial(strings.beside, 1),
    "CONCAT": strings.concatenate,
    "ENCODE_FOR_URI": strings.encode_for_uri,
    "LANGMATCHES": strings.language_matches,
    "REGEX": strings.regex,
    "REPLACE": strings.replace,
    **{name: partial(strings.digest, name) for name in strings.HASHES},
    **{f"<{XSD}{name}>": _cast(name) for name in CASTS},
    **{f"<{GEOF}sf{name}>": partial(_geometric, name) for name in RELATIONS},
    f"<{GEOF}distance>": partial(_geometric, "distance"),
}
