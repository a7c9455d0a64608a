"""Columns of SQL values, spelled as XML Schema spells them."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import partial
from typing import NamedTuple

import msgspec
import polars as pl

from quadflow.core.columns import matches, per_distinct, where
from quadflow.rdf.literals.columns import canonical_numbers
from quadflow.records.batch import TYPE, XSD_TYPES
from quadflow.records.trees import TYPE_BY_START

# The type of a column whose every cell is a letter for its natural datatype, and then its value in JSON.
MIXED = "mixed"
LETTERS = dict(zip(["string", "json", *XSD_TYPES], "sjbindatmx", strict=True))

_NON_FINITE = {"Infinity": "INF", "-Infinity": "-INF"}
_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?"
_USUAL_MOMENT = rf"(?:[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}} )?{_CLOCK}(?:[+-][0-9]{{2}}(?::[0-9]{{2}})?)?"
_DOUBLE = r"\A(?<sign>-?)(?<whole>[0-9]+)\.?(?<fraction>[0-9]*)(?:e(?<exponent>[+-]?[0-9]+))?\z"


class Typed(NamedTuple):
    texts: pl.Series  # A list or an object is its JSON.
    types: pl.Series


def spelled(cells: pl.Series, sql_type: str, *, keeps_datatypes: bool) -> Typed:
    """`sql_type` is `MIXED`, "json", "interval", "string", or the name of a datatype whose values PostgreSQL wrote.

    With `keeps_datatypes` the types are R2RML's natural datatypes, and JSON is text. Otherwise they are those of JSON.
    """
    if sql_type == MIXED:
        return _mixed(cells, keeps_datatypes)
    if sql_type == "json":
        return Typed(cells, _all("string", cells)) if keeps_datatypes else _from_json(cells.str.strip_chars())
    texts = _POSTGRES.get(sql_type, lambda cells: cells)(cells)
    if keeps_datatypes:
        return Typed(texts, _all(sql_type if sql_type in XSD_TYPES else "string", cells))
    if sql_type not in ("integer", "decimal", "double"):
        return Typed(texts, _all("boolean" if sql_type == "boolean" else "string", cells))
    is_finite = ~texts.is_in(["INF", "-INF", "NaN"]).fill_null(False)
    return Typed(texts, _all("number", cells).zip_with(is_finite, _all("string", cells)))


def canonical(column: Typed) -> Typed:
    """In the canonical forms that R2RML asks for, such as `8.025E1`."""
    texts, types = column
    for name in types.unique().drop_nulls():
        if respell := _CANONICAL.get(name):
            texts = respell(where(types == name, texts)).fill_null(texts)
    return Typed(texts, types)


def json_texts(column: Typed) -> pl.Series:
    quoted = pl.struct(v=column.texts).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
    is_bare = column.types.is_in(["number", "boolean", "array", "object"])
    return pl.select(pl.when(is_bare).then(column.texts).otherwise(quoted).fill_null("null")).to_series()


def duration(text: str) -> str:
    """PostgreSQL gives each part of an interval a sign, and XML Schema the whole."""
    if text.count("-") == len(re.findall(r"[0-9.]+", text)):
        return "-" + text.replace("-", "")
    return text


def _all(name: str, like: pl.Series) -> pl.Series:
    return pl.repeat(name, len(like), dtype=TYPE, eager=True)


def _from_json(values: pl.Series) -> Typed:
    types = values.str.head(1).replace_strict(TYPE_BY_START, default="number", return_dtype=TYPE)
    is_string = types == "string"
    texts = where(types != "null", values)
    if is_string.any():
        texts = where(is_string, values).str.json_decode(pl.String).fill_null(texts)
    return Typed(texts, types)


def _mixed(cells: pl.Series, keeps_datatypes: bool) -> Typed:
    values = cells.str.slice(1)
    column = _from_json(values)
    if not keeps_datatypes:
        return column
    names = {letter: "string" if name == "json" else name for name, letter in LETTERS.items()}
    letters = cells.str.head(1)
    texts = values.zip_with((letters == LETTERS["json"]).fill_null(False), column.texts)
    return Typed(texts, letters.replace_strict(names, default="string", return_dtype=TYPE))


def _doubles(cells: pl.Series) -> pl.Series:
    texts = cells.cast(pl.Float64).cast(pl.String)
    return texts.str.replace("e+", "e", literal=True).str.replace("inf", "INF", literal=True)


def _moments(parse: Callable[[str], datetime | time], cells: pl.Series) -> pl.Series:
    """As Python's drivers and JSON spell them, so that an incremental source gives the same."""

    def rare(text: str) -> str:
        with suppress(ValueError):
            return str(msgspec.to_builtins(parse(text)))
        return text  # Such as `infinity`. A mapping that gives it a datatype reports it as a bad value.

    is_usual = matches(cells, _USUAL_MOMENT)
    texts = where(is_usual, cells).str.replace(" ", "T", literal=True)
    if texts.str.contains(".", literal=True).any():
        texts = texts.str.replace(r"\.[0-9]+", "${0}00000").str.replace(r"(\.[0-9]{6})0*", "$1")
    if texts.str.contains(r":[0-9.]+[+-]").any():
        texts = texts.str.replace(r"\+00\z", "Z").str.replace(r"[+-][0-9]{2}\z", "${0}:00")
    return texts if is_usual.all() else texts.fill_null(per_distinct(where(~is_usual, cells), rare))


def _durations(cells: pl.Series) -> pl.Series:
    return per_distinct(where(cells.str.contains("-", literal=True), cells), duration).fill_null(cells)


def _canonical_doubles(texts: pl.Series) -> pl.Series:
    parts = texts.str.extract_groups(_DOUBLE).struct.unnest()
    digits = pl.concat_str("whole", "fraction")
    significant = digits.str.strip_chars_start("0")
    leading_zeros = digits.str.len_bytes().cast(pl.Int32) - significant.str.len_bytes().cast(pl.Int32)
    exponent = pl.col("exponent").cast(pl.Int32).fill_null(0) + pl.col("whole").str.len_bytes().cast(pl.Int32) - 1
    kept = significant.str.strip_chars_end("0").str.pad_end(2, "0")
    exponent = pl.when(significant == "").then(0).otherwise(exponent - leading_zeros)
    return parts.select(
        pl.concat_str("sign", kept.str.head(1), pl.lit("."), kept.str.slice(1), pl.lit("E"), exponent)
    ).to_series()


def _canonical_decimals(texts: pl.Series) -> pl.Series:
    return canonical_numbers(texts) if texts.str.contains(".", literal=True).any() else texts


def _canonical_moments(texts: pl.Series) -> pl.Series:
    """In UTC if they have a zone, so that the session's zone changes no IRI."""

    def time_in_utc(text: str) -> str | None:
        with suppress(ValueError):
            return f"{datetime.combine(date(2000, 1, 2), time.fromisoformat(text)).astimezone(UTC).time()}Z"
        return None

    zoned = where(texts.str.contains(r"[+-][0-9]{2}:[0-9]{2}\z"), texts)
    if zoned.null_count() < len(zoned):
        moments = zoned.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%:z", time_unit="us", strict=False)
        times = per_distinct(where(~zoned.str.contains("T", literal=True), zoned), time_in_utc)
        texts = moments.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ").fill_null(times).fill_null(texts)
    return texts.str.replace(r"(?:(\.[0-9]*[1-9])0*|\.0+)(Z?)\z", "${1}${2}")


_POSTGRES: dict[str, Callable[[pl.Series], pl.Series]] = {
    "boolean": lambda cells: (cells == "t").cast(pl.String),
    "decimal": lambda cells: cells.replace(_NON_FINITE),
    "double": _doubles,
    "dateTime": partial(_moments, datetime.fromisoformat),
    "time": partial(_moments, time.fromisoformat),
    "interval": _durations,
    "hexBinary": lambda cells: cells.str.slice(2).str.decode("hex").bin.encode("base64"),
}
_CANONICAL: dict[str, Callable[[pl.Series], pl.Series]] = {
    "decimal": _canonical_decimals,
    "double": _canonical_doubles,
    "dateTime": _canonical_moments,
    "time": _canonical_moments,
    "hexBinary": lambda texts: texts.str.decode("base64").bin.encode("hex").str.to_uppercase(),
}
