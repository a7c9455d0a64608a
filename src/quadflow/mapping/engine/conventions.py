"""Typed values, read by the conventions of their whole file so that no batch size can change the result."""

import re
from collections import defaultdict
from typing import NamedTuple

import polars as pl

from quadflow.core.columns import matches, per_distinct
from quadflow.rdf import literals as respelling
from quadflow.rdf.datatypes import is_valid
from quadflow.rdf.vocabulary import XSD, shorten
from quadflow.rdf.xsd import INTEGER_RANGES, MOMENTS, NUMBERS
from quadflow.records.options import ReadOptions

_THOUSANDS_OR_FRACTION = r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}"
_DOTTED_DATE = re.compile(r"\s*[0-9]{1,2}\.")
_FAULT = "\0fault: "
_READINGS = {"decimal": respelling.number_readings, "dates": respelling.moment_readings}
_HINTS = {
    "decimal": 'could have a decimal mark or a thousands mark. Set `decimal: "."` or `decimal: ","`',
    "dates": "could have the day or the month first. Set `dates: day-first` or `dates: month-first`",
}


class SurveyNeeded(Exception):
    """A value depends on its file's conventions, which takes a pass over the whole file to learn."""


class Typed(NamedTuple):
    values: pl.Series  # Null where there was no value, or a bad one.
    faults: pl.Series | None  # Why each bad value is bad.


class Conventions:
    """Starts out trusting that the file is clean. After `SurveyNeeded`: `survey`, one pass, `settle`, another."""

    def __init__(self, options: ReadOptions) -> None:
        self._stated = {"decimal": options.decimal, "dates": options.dates}
        self._evidence: dict[tuple[str, str], set[str]] | None = None
        self._is_surveying = False

    def survey(self) -> None:
        self._evidence, self._is_surveying = defaultdict(set), True

    def settle(self) -> None:
        self._is_surveying = False

    def read(self, texts: pl.Series, datatype: str, column: str, is_number: pl.Series | None = None) -> Typed:
        """`is_number` marks JSON numbers, whose point is always a decimal point."""
        name = datatype.removeprefix(XSD)
        topic = "decimal" if name in NUMBERS else "dates" if name in MOMENTS else None
        doubtful = ~is_valid(texts, datatype)
        if topic == "decimal" and self._stated[topic] == ",":
            doubtful |= texts.str.contains(".", literal=True)
        elif topic == "decimal" and "," in self._evidence_anywhere(topic) and not self._is_surveying:
            doubtful |= matches(texts, _THOUSANDS_OR_FRACTION)
        if topic and self._is_surveying:
            self._gather(topic, column, texts if is_number is None else texts.filter(~is_number))
        if not doubtful.any():
            return Typed(texts, None)
        # The mark tells a JSON number from a string with the same text.
        marked = pl.select(pl.when(doubtful).then(pl.concat_str(_flag(is_number), texts))).to_series()
        respelled = per_distinct(marked, lambda text: self._respell(text[1:], name, column, text[0] == "#"))
        is_hint = respelled.str.starts_with(_FAULT).fill_null(False)
        is_bad = doubtful & (is_hint | ~is_valid(respelled, datatype).fill_null(False) | respelled.is_null())
        hint = (
            pl.when(is_hint)
            .then(respelled.str.strip_prefix(_FAULT))
            .otherwise(pl.lit(f"is not a valid {shorten(datatype)}"))
        )
        values, faults = pl.select(
            values=pl.when(~doubtful).then(texts).when(~is_bad).then(respelled), faults=pl.when(is_bad).then(hint)
        )
        return Typed(values, faults)

    def _respell(self, text: str, name: str, column: str, is_number: bool) -> str | None:
        """The value in XML Schema's spelling, or after `_FAULT` the reason why it has none."""
        if name in NUMBERS:
            number = text if is_number else self._choose("decimal", column, text, name)
            if number is None or number.startswith(_FAULT):
                return number or (respelling.non_finite(text) if name in ("double", "float") else None)
            if name in ("double", "float"):
                return number
            if not respelling.number_readings(number):  # An exponent too large to write out.
                return None
            return respelling.as_integer(number) if name in INTEGER_RANGES else respelling.as_decimal(number)
        if name in MOMENTS:
            serial = respelling.from_serial(text)
            if serial and self._stated["dates"] != "serial":
                return f"{_FAULT}is not a valid xsd:{name}. If it is a spreadsheet's day number, set `dates: serial`"
            moment = serial or self._choose("dates", column, text, name)
            if moment is None:
                return f"{_FAULT}is not a valid xsd:{name}. Give an unusual format to the function `date`"
            if moment.startswith(_FAULT):
                return moment
            return re.sub(r"T00:00:00(\.0+)?\Z", "", moment) if name == "date" else _with_time(moment)
        if name == "boolean":
            return respelling.boolean(text) or text.strip()
        return respelling.time_of_day(text) if name == "time" else text.strip()

    def _choose(self, topic: str, column: str, text: str, name: str) -> str | None:
        readings = _READINGS[topic](text)
        if (stated := self._stated[topic]) and stated != "serial":
            return readings.get(stated)
        is_open = len(set(readings.values())) > 1
        # Even a clear 12,5 casts doubt on a 1.234 that an earlier batch let pass.
        if self._evidence is None and (is_open or list(readings) == [","]):
            raise SurveyNeeded
        if not is_open:
            return next(iter(readings.values()), None)
        own = (self._evidence or {}).get((topic, column))
        shown = own or self._evidence_anywhere(topic) or ({"day-first"} if _DOTTED_DATE.match(text) else set())
        # Other columns' commas are too weak a reason to multiply a valid 1.234 by a thousand.
        is_weak = not own and shown == {","} and "," not in text and name not in INTEGER_RANGES
        if len(shown) == 1 and not is_weak and not self._is_surveying and shown <= readings.keys():
            return readings[next(iter(shown))]
        return f"{_FAULT}{_HINTS[topic]}"

    def _evidence_anywhere(self, topic: str) -> set[str]:
        return {way for (own, _), ways in list((self._evidence or {}).items()) if own == topic for way in ways}

    def _gather(self, topic: str, column: str, texts: pl.Series) -> None:
        assert self._evidence is not None
        # What a value shows depends on its form alone, and forms are few.
        forms = texts.str.replace_all(*(("[1-9]", "1") if topic == "decimal" else (":[0-9:.]+", ":00")))
        for form in forms.drop_nulls().unique():
            if len(ways := _READINGS[topic](form)) == 1:
                self._evidence[topic, column].update(ways)


def _flag(is_number: pl.Series | None) -> pl.Expr:
    return pl.when(False if is_number is None else is_number).then(pl.lit("#")).otherwise(pl.lit('"'))


def _with_time(moment: str) -> str:
    return moment if "T" in moment else f"{moment}T00:00:00"
