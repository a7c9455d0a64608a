"""Columns of typed values as people write them, respelled as XML Schema wants them.

What `1,234` means depends on its whole file, so that no batch size can change the result. A caller that holds the
file's columns uses `read_columns`. One that streams starts with `Conventions`, which is enough for a clean file. If
that raises `SurveyNeeded`, it reads the file through a `ConventionSurvey`, and again with that one's `conventions()`.
"""

import re
import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import polars as pl

from quadflow.core.columns import matches, where
from quadflow.rdf.datatypes import is_valid
from quadflow.rdf.literals import moments, numbers
from quadflow.rdf.literals.evidence import Decision, Evidence, is_dotted_date
from quadflow.rdf.literals.moments import DateStyle
from quadflow.rdf.literals.numbers import DecimalMark
from quadflow.rdf.vocabulary import XSD, shorten
from quadflow.rdf.xsd import INTEGER_RANGES, MOMENTS, NUMBERS


class _Question(NamedTuple):
    """What is open about an ambiguous value, and the settings that answer it."""

    open: str
    answers: str

    def reason(self, decision: Decision) -> str:
        doubt = f", and {decision.doubt}" if decision.doubt else ""
        return f"could have {self.open}{doubt}. Set {self.answers}"


_BOOLEANS = {**dict.fromkeys(["true", "yes", "y", "t"], "true"), **dict.fromkeys(["false", "no", "n", "f"], "false")}
_THOUSANDS_OR_FRACTION = r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}"
_EITHER_ORDER = r"(?:0?[1-9]|1[0-2])[-/](?:0?[1-9]|1[0-2])[-/][0-9]{4}.*"
_DAY_FIRST_ONLY = r"(?:1[3-9]|2[0-9]|3[01])[-/.][0-9]{1,2}[-/.][0-9]{4}.*"
_DOTTED = r"[0-9]{1,2}\..*"
_NUMBER_QUESTION = _Question("a decimal mark or a thousands mark", '`decimal: "."` or `decimal: ","`')
_DATE_QUESTION = _Question("the day or the month first", "`dates: day-first` or `dates: month-first`")
_LIKELY_SERIAL = re.compile(r"\s*[0-9]{5}(?:[.,][0-9]+)?\s*")  # From 1927 to 2173.
_MIDNIGHT = re.compile(r"T00:00:00(?:\.0+)?\Z")


class Cause(StrEnum):
    """Why a text gave no value."""

    INVALID = "invalid"
    AMBIGUOUS = "ambiguous"  # It has two readings. The spec has to say which, so a run stops rather than skip it.
    DAY_NUMBER = "day number"  # It looks like a spreadsheet's count of days, which only `dates: serial` reads.


class Sign(StrEnum):
    """What reading without evidence has met. The signs of a file are those of all its batches."""

    OPEN = "open"  # A value with two readings.
    # 1.234 passes as written, until the file also shows that its decimals may have commas.
    PASSED_POINTS = "passed points"
    SUGGESTS_COMMAS = "suggests commas"
    # In `read_with_defaults`, so does 03/04/2024 until the file shows a date with its day first.
    PASSED_DATES = "passed dates"
    SUGGESTS_DAY_FIRST = "suggests day first"


def needs_survey(signs: Collection[Sign]) -> bool:
    doubts_points = Sign.PASSED_POINTS in signs and Sign.SUGGESTS_COMMAS in signs
    doubts_dates = Sign.PASSED_DATES in signs and Sign.SUGGESTS_DAY_FIRST in signs
    return Sign.OPEN in signs or doubts_points or doubts_dates


class SurveyNeeded(Exception):
    """A value depends on its file's conventions, which take a pass over the whole file to learn."""


@dataclass(frozen=True)
class TypedColumn:
    """Texts of one column, or of one batch of it, and the datatype to read them as."""

    name: str
    texts: pl.Series
    datatype: str  # A whole IRI.
    is_number: pl.Series | None = None  # Marks numbers of JSON, Excel or Parquet, whose point is a decimal point.
    separator: str | None = None  # Between the cells of its file, if that is CSV.


@dataclass(frozen=True)
class Parsed:
    """A column in XML Schema's spelling. `causes` and `reasons` are None if every text gave a value."""

    values: pl.Series  # Null where there was no text, or a bad one.
    causes: pl.Series | None = None
    reasons: pl.Series | None = None  # For people: the rest of a sentence that starts with the text.

    def reasons_for(self, *causes: Cause) -> pl.Series | None:
        """The reasons of only those texts that failed for one of these causes, or None if there are none."""
        if self.causes is None or self.reasons is None:
            return None
        is_wanted = self.causes.is_in([cause.value for cause in causes])
        return where(is_wanted, self.reasons) if is_wanted.any() else None


class _Failure(NamedTuple):
    cause: Cause
    reason: str


class Conventions:
    """Reads the columns of one file by what its spec states, and else by the evidence of its values."""

    def __init__(
        self, decimal: DecimalMark | None = None, dates: DateStyle | None = None, evidence: Evidence | None = None
    ) -> None:
        self._decimal = decimal
        self._dates = dates
        self._evidence = evidence
        self.signs: set[Sign] = set()

    def read(self, column: TypedColumn) -> Parsed:
        """Raises `SurveyNeeded` only if there is no `evidence`."""
        needs_reading = ~is_valid(column.texts, column.datatype)
        if column.datatype.removeprefix(XSD) in NUMBERS:
            needs_reading |= self._may_have_thousands_marks(column)
        parsed = self._respelled(column, needs_reading) if needs_reading.any() else Parsed(column.texts)
        self._survey_if_in_doubt()
        return parsed

    def read_with_defaults(self, column: TypedColumn) -> Parsed:
        """Prepare numbers or dates for a format that has defaults: decimal points and the month first.

        The texts stay as they are, unless the spec states a convention. The only failures are the values that those
        defaults would read although their file speaks against it. Raises `SurveyNeeded` as `read` does.
        """
        texts, is_number = column.texts, column.datatype.removeprefix(XSD) in NUMBERS
        stated = self._decimal if is_number else self._dates
        if stated in (",", "day-first", "serial"):
            parsed = self.read(column)
            reasons = parsed.reasons_for(Cause.AMBIGUOUS)
            return _ambiguous(parsed.values.fill_null(texts), reasons)
        if stated:
            return Parsed(texts)
        reasons = self._doubts_of_points(column) if is_number else self._doubts_of_month_first(column)
        self._survey_if_in_doubt()
        return _ambiguous(texts, reasons)

    def _doubts_of_points(self, column: TypedColumn) -> pl.Series | None:
        is_open = self._may_have_thousands_marks(column)
        if self._evidence is None:
            if column.texts.str.contains(",", literal=True).any():
                self.signs.add(Sign.SUGGESTS_COMMAS)
            return None
        decision = self._evidence.on_valid_number(column.name, column.separator)
        return reason_where(is_open, _NUMBER_QUESTION.reason(decision))

    def _doubts_of_month_first(self, column: TypedColumn) -> pl.Series | None:
        is_open = matches(column.texts, _EITHER_ORDER)
        if self._evidence is None:
            if is_open.any():
                self.signs.add(Sign.PASSED_DATES)
            if matches(column.texts, _DAY_FIRST_ONLY).any():
                self.signs.add(Sign.SUGGESTS_DAY_FIRST)
            if matches(column.texts, _DOTTED).any():
                self.signs.add(Sign.SUGGESTS_COMMAS)
            return None
        decision = self._evidence.on_month_first(column.name)
        return None if decision.convention else reason_where(is_open, _DATE_QUESTION.reason(decision))

    def _survey_if_in_doubt(self) -> None:
        if self._evidence is None and needs_survey(self.signs):
            raise SurveyNeeded

    def _may_have_thousands_marks(self, column: TypedColumn) -> pl.Series:
        """Which of the valid numbers may not mean what they would in XML Schema."""
        none = pl.repeat(False, len(column.texts), eager=True)
        if self._decimal:
            return column.texts.str.contains(".", literal=True) if self._decimal == "," else none
        if self._evidence and self._evidence.on_valid_number(column.name, column.separator).convention == ".":
            return none
        is_open = matches(column.texts, _THOUSANDS_OR_FRACTION)
        if column.is_number is not None:
            is_open &= ~column.is_number
        if self._evidence:
            return is_open
        if is_open.any():
            self.signs.add(Sign.PASSED_POINTS)
        if column.separator == ";":
            self.signs.add(Sign.SUGGESTS_COMMAS)
        return none

    def _respelled(self, column: TypedColumn, needs_reading: pl.Series) -> Parsed:
        is_number = False if column.is_number is None else column.is_number
        rows = pl.DataFrame({"text": where(needs_reading, column.texts), "is_number": is_number})
        distinct = rows.drop_nulls("text").unique()
        results = [self._value(text, is_number, column) for text, is_number in distinct.iter_rows()]
        spelled = pl.Series([result if isinstance(result, str) else None for result in results], dtype=pl.String)
        failures = [result if isinstance(result, _Failure) else None for result in results]
        is_good = is_valid(spelled, column.datatype).fill_null(False) & spelled.is_not_null()
        causes = pl.Series([failure.cause.value if failure else None for failure in failures], dtype=pl.String)
        reasons = pl.Series([failure.reason if failure else None for failure in failures], dtype=pl.String)
        distinct = distinct.with_columns(
            value=where(is_good, spelled),
            cause=where(~is_good, causes.fill_null(Cause.INVALID.value)),
            reason=where(~is_good, reasons.fill_null(f"is not a valid {shorten(column.datatype)}")),
        )
        rows = rows.join(distinct, on=["text", "is_number"], how="left", maintain_order="left")
        values = rows["value"].zip_with(rows["text"].is_not_null(), column.texts)
        return Parsed(values) if is_good.all() else Parsed(values, rows["cause"], rows["reason"])

    def _value(self, text: str, is_number: bool, column: TypedColumn) -> str | _Failure | None:
        """The text's spelling, which may be out of the datatype's range; or why it has none, if that is known."""
        name = column.datatype.removeprefix(XSD)
        if name in NUMBERS:
            number = text if is_number else self._number(text, column)
            return number if isinstance(number, _Failure) else _as_datatype(number, text, name)
        if name in MOMENTS:
            moment = self._moment(text, column)
            if isinstance(moment, _Failure):
                return moment
            return _MIDNIGHT.sub("", moment) if name == "date" else moments.with_time(moment)
        if name == "boolean":
            return _BOOLEANS.get(text.strip().lower(), text.strip())
        return moments.time_of_day(text) if name == "time" else text.strip()

    def _number(self, text: str, column: TypedColumn) -> str | _Failure | None:
        readings = numbers.readings(text)
        if self._decimal:
            return readings.get(self._decimal)
        if list(readings) == [","]:
            self.signs.add(Sign.SUGGESTS_COMMAS)
        if len(set(readings.values())) <= 1:
            return next(iter(readings.values()), None)
        if self._evidence is None:
            raise SurveyNeeded
        is_integer = column.datatype.removeprefix(XSD) in INTEGER_RANGES
        if "." in numbers.ascii_spelling(text) and not is_integer:
            decision = self._evidence.on_valid_number(column.name, column.separator)
        else:
            decision = self._evidence.on_number(column.name, column.separator)
        return _chosen(readings, decision, _NUMBER_QUESTION)

    def _moment(self, text: str, column: TypedColumn) -> str | _Failure:
        if self._dates == "serial" and (moment := moments.from_serial(text)):
            return moment
        readings = moments.readings(text)
        if Sign.SUGGESTS_COMMAS not in self.signs and is_dotted_date(text):
            self.signs.add(Sign.SUGGESTS_COMMAS)
        if self._dates in ("day-first", "month-first"):
            if readings and self._dates not in readings:
                return _invalid_date(column, Cause.INVALID, f"It does not fit `dates: {self._dates}`")
            readings = {order: moment for order, moment in readings.items() if order == self._dates}
        if not readings and _LIKELY_SERIAL.fullmatch(text):
            return _invalid_date(column, Cause.DAY_NUMBER, "If it is a spreadsheet's day number, set `dates: serial`")
        if not readings:
            return _invalid_date(column, Cause.INVALID, "Give an unusual format to the function `date`")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if self._evidence is None:
            raise SurveyNeeded
        decision = self._evidence.on_date(column.name, text)
        return _chosen(readings, decision, _DATE_QUESTION)


class ConventionSurvey(Conventions):
    """Gathers evidence from all that it reads, from any thread. What it returns meanwhile is provisional."""

    def __init__(self, decimal: DecimalMark | None = None, dates: DateStyle | None = None) -> None:
        super().__init__(decimal, dates, Evidence())
        self.gathered = Evidence()
        self._unsurveyed = Conventions(decimal, dates)
        self._lock = threading.Lock()

    def read(self, column: TypedColumn) -> Parsed:
        self.add(column)
        self._try(self._unsurveyed.read, column)
        return super().read(column)

    def read_with_defaults(self, column: TypedColumn) -> Parsed:
        self.add(column)
        self._try(self._unsurveyed.read_with_defaults, column)
        return Parsed(column.texts)

    @property
    def signs_without_evidence(self) -> set[Sign]:
        """What plain `Conventions` would have met, by which an edited file is told to need no survey any more."""
        return self._unsurveyed.signs

    def _try(self, read: Callable[[TypedColumn], Parsed], column: TypedColumn) -> None:
        if Sign.OPEN not in self._unsurveyed.signs:
            try:
                read(column)
            except SurveyNeeded:
                self._unsurveyed.signs.add(Sign.OPEN)

    def add(self, column: TypedColumn) -> None:
        name = column.datatype.removeprefix(XSD)
        texts = column.texts if column.is_number is None else column.texts.filter(~column.is_number)
        with self._lock:
            if name in NUMBERS:
                self.gathered.add_numbers(column.name, texts)
            elif name in MOMENTS:
                self.gathered.add_dates(column.name, texts)

    def conventions(self) -> Conventions:
        return Conventions(self._decimal, self._dates, self.gathered)


def read_columns(
    columns: Sequence[TypedColumn], decimal: DecimalMark | None = None, dates: DateStyle | None = None
) -> list[Parsed]:
    """Read all the typed columns of one file, each of them whole."""
    survey = ConventionSurvey(decimal, dates)
    for column in columns:
        survey.add(column)
    return list(map(survey.conventions().read, columns))


def _as_datatype(number: str | None, text: str, name: str) -> str | None:
    if name in ("double", "float"):
        return number or numbers.non_finite(text)
    if number is None or numbers.parse_number(number) is None:
        return None
    return numbers.as_integer(number) if name in INTEGER_RANGES else numbers.as_decimal(number)


def _chosen(readings: dict[str, str], decision: Decision, question: _Question) -> str | _Failure:
    if decision.convention:
        return readings[decision.convention]
    return _Failure(Cause.AMBIGUOUS, question.reason(decision))


def reason_where(is_bad: pl.Series, reason: str) -> pl.Series | None:
    """A column with the reason wherever a value is bad, or None if none is."""
    if not is_bad.any():
        return None
    return pl.select(pl.when(is_bad).then(pl.lit(reason))).to_series()


def _ambiguous(values: pl.Series, reasons: pl.Series | None) -> Parsed:
    """The values, without those that have a reason to be ambiguous."""
    if reasons is None:
        return Parsed(values)
    causes = reason_where(reasons.is_not_null(), Cause.AMBIGUOUS.value)
    return Parsed(where(reasons.is_null(), values), causes, reasons)


def _invalid_date(column: TypedColumn, cause: Cause, advice: str) -> _Failure:
    return _Failure(cause, f"is not a valid {shorten(column.datatype)}. {advice}")
