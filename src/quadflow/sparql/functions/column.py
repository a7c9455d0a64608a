"""An expression's value in each solution, seen as whatever an operator needs: text, numbers or instants."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from quadflow.core.columns import per_distinct, where
from quadflow.rdf.datatypes import is_valid
from quadflow.rdf.spelling import escape
from quadflow.rdf.vocabulary import XSD
from quadflow.rdf.xsd import INTEGER_RANGES
from quadflow.sparql.algebra import Term
from quadflow.sparql.functions.values import Float32, canonical_text, suffix_for
from quadflow.sparql.keys import has_ids, numbered

INTEGER_TYPES = tuple(INTEGER_RANGES)
EXACT_TYPES = (*INTEGER_TYPES, "decimal")
NUMBER_TYPES = (*EXACT_TYPES, "float", "double")
DATE_TIME_TYPES = ("dateTime", "dateTimeStamp")
DATED_TYPES = (*DATE_TIME_TYPES, "date")
MOST_PLACES = 18
_SAMPLE_ROWS = 10_000
_LARGEST_INTEGER = 10**27  # Billions of these add up within 128 bits.
_NATIVE_TYPES = {
    pl.Int128: "integer",
    pl.Decimal: "decimal",
    pl.Float32: "float",
    pl.Float64: "double",
    pl.Boolean: "boolean",
}


class view:
    """A cached property with a value for each row. Rows that were taken from another column take its values."""

    def __init__(self, compute: Callable[[Any], pl.Series]) -> None:
        self._compute, self._name = compute, compute.__name__

    def __get__(self, column: "Column", owner: type) -> pl.Series:
        value = column.take(self._name) if isinstance(column, _Gathered) else self._compute(column)
        column.__dict__[self._name] = value
        return value


class Column:
    """Terms, with null for an unbound variable or an error.

    Each view is null wherever a term is not of that kind, and the numeric and temporal ones also where it is too large
    or too fine for a machine type. Views are computed when first asked for, and only for the datatypes that occur.
    """

    is_constant = False

    def __init__(self, data: pl.Series) -> None:
        """The data is terms, or computed values of a native type, which stand for their canonical terms."""
        self._data = data

    @staticmethod
    def of(data: pl.Series) -> "Column":
        """A column of solutions, which may hold a cache's ids."""
        if not has_ids(data):
            return Column(data)
        start = data.head(_SAMPLE_ROWS).to_physical()
        if start.n_unique() > 0.99 * len(start):  # Hardly any repeat, so nothing is saved by computing each once.
            return Column(data.cast(pl.String))
        numbering = numbered(data.to_frame())
        return Column(data.gather(numbering.firsts).cast(pl.String)).gather(numbering.numbers)

    @staticmethod
    def of_text(text: pl.Series, tag: pl.Series | None = None) -> "Column":
        """String literals. A tag is empty, or "@" and a language."""
        return _Strings(text, tag)

    @staticmethod
    def constant(term: Term | None, length: int) -> "Column":
        return Column(pl.Series([term], dtype=pl.String)).repeated(length)

    def __len__(self) -> int:
        return len(self._data)

    def gather(self, rows: pl.Series) -> "Column":
        """The values at some positions. A null position has no value."""
        return _Gathered(self, rows)

    def repeated(self, length: int) -> "Column":
        """This column's only row, many times."""
        return _Repeated(self, pl.zeros(length, pl.UInt32, eager=True))

    def nulls(self, dtype: Any) -> pl.Series:
        return pl.Series(dtype=dtype).clear(len(self))

    # Terms

    @view
    def data(self) -> pl.Series:
        """Terms or native values, whichever there are."""
        return self._data

    @view
    def is_bound(self) -> pl.Series:
        return self.data.is_not_null()

    @view
    def terms(self) -> pl.Series:
        return self.data if self._native_type is None else '"' + self.lexical + f'"{suffix_for(self._native_type)}'

    @view
    def is_literal(self) -> pl.Series:
        return where(self.is_bound, self.suffix.is_not_null())

    @view
    def suffix(self) -> pl.Series:
        """What follows a literal's closing quote: nothing, a language tag, or a datatype."""
        if self._shared_suffix is not None:
            return pl.select(pl.when(self.is_bound).then(pl.lit(self._shared_suffix))).to_series()
        if not self.data.str.starts_with('"').any():
            return self.nulls(pl.String)
        terms = pl.lit(self.data)
        is_plain = terms.str.ends_with('"')
        other = pl.when(terms.str.starts_with('"') & ~is_plain).then(terms).str.split('"').list.last()
        return pl.select(pl.when(is_plain).then(pl.lit("")).otherwise(other)).to_series()

    @cached_property
    def suffixes(self) -> frozenset[str]:
        """The values of `suffix` that may occur."""
        if self._shared_suffix is not None:
            return frozenset([self._shared_suffix])
        return frozenset(self.suffix.drop_nulls().unique())

    def may_have(self, names: Collection[str]) -> bool:
        """Whether any literal may be of one of these XML Schema types."""
        return not self.suffixes.isdisjoint(map(suffix_for, names))

    def has_only(self, names: Collection[str]) -> bool:
        """Whether there are literals, and all are of these XML Schema types."""
        return bool(self.suffixes) and self.suffixes.issubset(map(suffix_for, names))

    def has_type(self, names: Collection[str]) -> pl.Series:
        """Whether each term is a literal of one of these XML Schema types, well-formed or not."""
        wanted = self.suffixes.intersection(map(suffix_for, names))
        return self.suffix.is_not_null() if wanted == self.suffixes else self.suffix.is_in(wanted).fill_null(False)

    @view
    def lexical(self) -> pl.Series:
        """What stands between a literal's quotes, with its escapes."""
        if self._native_type:
            return _canonical_texts(self.data)
        if self._shared_suffix is not None:  # Slices share the terms' memory, where stripping would copy it.
            return self.data.str.slice(1).str.head(-len(self._shared_suffix) - 1)
        return pl.select(
            pl.lit(self.data).str.strip_prefix('"').str.strip_suffix('"' + pl.lit(self.suffix))
        ).to_series()

    # Text

    @view
    def iris(self) -> pl.Series:
        if self._shared_suffix is not None:
            return self.nulls(pl.String)
        return where(self.data.str.starts_with("<"), self.data).str.strip_prefix("<").str.strip_suffix(">")

    @view
    def text(self) -> pl.Series:
        """What STR gives."""
        if not self.suffixes:
            return self.iris
        text = self.lexical
        if (is_escaped := text.str.contains("\\", literal=True)).any():  # N-Triples escapes as JSON does.
            text = first_of([('"' + where(is_escaped, text) + '"').str.json_decode(pl.String), text])
        return first_of([text, self.iris])

    @view
    def text_or_label(self) -> pl.Series:
        """What a table shows: the text, or a blank node with its "_:"."""
        return first_of([self.text, self.terms]) if self.text.count() < self.is_bound.sum() else self.text

    @view
    def tag(self) -> pl.Series:
        """The suffix of a string literal."""
        return where(~self.suffix.str.starts_with("^"), self.suffix)

    @view
    def string(self) -> pl.Series:
        """The text of a string literal, with or without a language."""
        if all(suffix.startswith("^") for suffix in self.suffixes):
            return self.nulls(pl.String)
        return where(self.tag.is_not_null(), self.text)

    @view
    def plain(self) -> pl.Series:
        """The text of a string literal without a language."""
        return where(self.suffix == "", self.text) if "" in self.suffixes else self.nulls(pl.String)

    # Numbers and truth

    @view
    def integers(self) -> pl.Series:
        if self._native_type:
            numbers = self.data if self._native_type == "integer" else self.nulls(pl.Int128)
        else:
            numbers = self._well_formed(INTEGER_TYPES).cast(pl.Int128, strict=False)
        return pl.select(
            pl.when(pl.lit(numbers).is_between(-_LARGEST_INTEGER, _LARGEST_INTEGER)).then(numbers)
        ).to_series()

    @view
    def decimals(self) -> pl.Series:
        """Integers and decimals, with as many places as the longest has."""
        if self._native_type == "decimal":
            return self.data
        if not self.may_have(["decimal"]):
            return self.integers.cast(pl.Decimal(38, 0), strict=False)
        texts = self._well_formed(EXACT_TYPES)
        places = (texts.str.len_bytes() - texts.str.find(".", literal=True) - 1).fill_null(0)
        fits = places <= MOST_PLACES
        scale = int(places.filter(fits).max() or 0)  # type: ignore[arg-type]
        return where(fits, texts).cast(pl.Decimal(38, scale), strict=False)

    @view
    def doubles(self) -> pl.Series:
        """All numbers, however large."""
        if self._native_type in ("integer", "float", "double"):
            return self.data.cast(pl.Float64)
        numbers = self._well_formed(NUMBER_TYPES).cast(pl.Float64)
        if self.may_have(EXACT_TYPES) and (is_zero := numbers == 0).any():  # Only floating numbers have a -0.
            numbers = numbers.abs().zip_with(is_zero & self.has_type(EXACT_TYPES), numbers)
        if self.may_have(["float"]):
            numbers = numbers.cast(pl.Float32).cast(pl.Float64).zip_with(self.has_type(["float"]), numbers)
        return numbers

    @view
    def booleans(self) -> pl.Series:
        return self.data if self._native_type == "boolean" else self._well_formed(["boolean"]).is_in(["true", "1"])

    @view
    def truth(self) -> pl.Series:
        """The effective boolean value. An ill-formed number or boolean is false."""
        if self._native_type == "boolean":
            return self.data
        is_valued = self.has_type([*NUMBER_TYPES, "boolean"])
        valued = first_of([self.booleans, (self.doubles != 0) & self.doubles.is_not_nan()]).fill_null(False)
        return first_of([where(is_valued, valued), self.string != ""])

    # Dates and times

    @view
    def moments(self) -> pl.Series:
        """The texts of well-formed dates and dateTimes with a year of four digits, except for 24:00:00."""
        texts = self._well_formed(DATED_TYPES)
        is_rare = texts.str.contains(r"\A(?:-|[0-9]{5}|[ -~]{10}T24)")
        return where(~is_rare, texts) if is_rare.any() else texts

    @view
    def zones(self) -> pl.Series:
        """The offsets of `moments` from UTC in minutes, where they have one."""
        end = pl.lit(self.moments).str.tail(6)
        offset = pl.when(end.str.contains(r"\A[+-]..:")).then(end)
        size = offset.str.slice(1, 2).cast(pl.Int64) * 60 + offset.str.tail(2).cast(pl.Int64)
        minutes = pl.when(end.str.ends_with("Z")).then(0).when(end.str.starts_with("-")).then(-size).otherwise(size)
        return pl.select(minutes).to_series()

    @view
    def instants(self) -> pl.Series:
        """`moments` as nanoseconds since 1970. One with no zone is taken to be in UTC."""
        if not self.may_have(DATED_TYPES):
            return self.nulls(pl.Int128)
        text = pl.lit(self.moments)
        start = pl.when(self.has_type(["date"])).then(text.str.head(10) + "T00:00:00").otherwise(text.str.head(19))
        local = start.str.to_datetime("%Y-%m-%dT%H:%M:%S", time_unit="ms").dt.epoch("s")
        nanoseconds = (local - pl.lit(self.zones).fill_null(0) * 60).cast(pl.Int128) * 10**9
        if self.moments.str.contains(".", literal=True).any():
            digits = text.str.extract(r"\.([0-9]+)").fill_null("").str.pad_end(9, "0")
            nanoseconds += pl.when(digits.str.len_bytes() == 9).then(digits).cast(pl.Int128)
        return pl.select(nanoseconds).to_series()

    @cached_property
    def _native_type(self) -> str | None:
        return _NATIVE_TYPES.get(self.data.dtype.base_type())

    @cached_property
    def _shared_suffix(self) -> str | None:
        """The suffix of all the terms, if they are literals of one type. That spares looking at each one's."""
        if self._native_type:
            return suffix_for(self._native_type)
        first = self.data.first(ignore_nulls=True)
        if not (isinstance(first, str) and first.startswith('"')):
            return None
        suffix = first.rpartition('"')[2]
        return suffix if self.data.str.ends_with(f'"{suffix}').all() else None

    def _well_formed(self, names: Collection[str]) -> pl.Series:
        """The texts of the literals of these types that are valid for their type."""
        found = [self.nulls(pl.String)]
        for name in names:
            if suffix_for(name) in self.suffixes:
                texts = where(self.has_type([name]), self.lexical)
                found.append(texts if self._native_type else where(is_valid(texts, XSD + name), texts))
        return first_of(found)


class _Gathered(Column):
    def __init__(self, source: Column, rows: pl.Series) -> None:
        self.source, self.rows = source, rows

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, name: str) -> pl.Series:
        values: pl.Series = getattr(self.source, name).gather(self.rows)
        return values.fill_null(False) if name == "is_bound" else values

    @cached_property
    def suffixes(self) -> frozenset[str]:
        return self.source.suffixes


class _Repeated(_Gathered):
    is_constant = True

    def take(self, name: str) -> pl.Series:
        values: pl.Series = getattr(self.source, name)
        return values.new_from_index(0, len(self))

    def gather(self, rows: pl.Series) -> Column:
        return self.source.gather(self.rows.gather(rows)) if rows.has_nulls() else self.source.repeated(len(rows))


class _Strings(Column):
    """Computed strings, which are spelled as terms only if something asks."""

    def __init__(self, text: pl.Series, tag: pl.Series | None) -> None:
        self._data = text if tag is None else where(tag.is_not_null(), text)
        is_bound = self._data.is_not_null()
        suffix = pl.select(pl.when(is_bound).then(pl.lit("") if tag is None else tag)).to_series()
        self.__dict__.update(text=self._data, string=self._data, is_bound=is_bound, suffix=suffix, tag=suffix)
        self.__dict__.update(_native_type=None, _shared_suffix="" if tag is None else None)

    @view
    def lexical(self) -> pl.Series:
        return escape(self._data)

    @view
    def data(self) -> pl.Series:
        return '"' + self.lexical + '"' + self.suffix


def is_empty(values: pl.Series) -> bool:
    return values.null_count() == len(values)


def first_of(options: Sequence[pl.Series]) -> pl.Series:
    """For each row, the first value that is not null."""
    present = [values for values in options if not is_empty(values)]
    if len(present) > 1:
        return pl.select(pl.coalesce(present)).to_series()
    return present[0] if present else options[0]


def first_bound(options: Sequence[Column]) -> Column:
    """For each row, the first value that is bound."""
    present = [column for column in options if column.is_bound.any()]
    if len(present) < 2:
        return present[0] if present else options[0]
    if len({column.data.dtype for column in present}) == 1:
        return Column(first_of([column.data for column in present]))
    return Column(first_of([column.terms for column in present]))


def _canonical_texts(values: pl.Series) -> pl.Series:
    texts = values.cast(pl.String)
    if isinstance(values.dtype, pl.Decimal) and values.dtype.scale:
        return texts.str.strip_chars_end("0").str.strip_suffix(".")
    if values.dtype.is_float():
        kind = Float32 if values.dtype == pl.Float32 else float
        unusual = where(texts.str.contains("[a-zA-Z]"), texts)
        texts = first_of([per_distinct(unusual, lambda text: canonical_text(kind(float(text)))), texts])
        return texts.str.strip_suffix(".0")
    return texts
