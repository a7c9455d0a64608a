"""Choosing among the values that a node has for one property.

Rows have the columns `g`, `s` and `o`, and name their record: the `member` that had the value, and its `dataset`.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from quadflow.core.columns import matches, where
from quadflow.errors import DataError
from quadflow.kinds.merge.contests import Criterion, earliest_dataset, lowest_member, winners
from quadflow.kinds.merge.spec import Choice, Latest
from quadflow.rdf.xsd import PATTERNS
from quadflow.sparql.functions.column import DATED_TYPES, NUMBER_TYPES, Column
from quadflow.sparql.functions.ordering import sort_key
from quadflow.sparql.functions.values import VALUE_TYPES, Opaque, suffix_for, value_of
from quadflow.sparql.keys import distinct, numbered
from quadflow.sparql.notation import Notation

RECORD = ["dataset", "member"]
# Numbers and dates as people write them, such as 1,200 and 03/04/2024, which have another order than their texts.
_LOCAL_SPELLING = r"[-+]?[0-9][0-9.' ]*,[0-9.,]+|[0-9]{1,4}[./-][0-9]{1,2}[./-][0-9]{1,4}(?:[ T].*)?"
_NUMBER, _DATE, _TEXT = "number", "date", "text"


@dataclass(frozen=True)
class Chooser:
    predicate: str
    choice: Choice
    show: Notation
    stamps: pl.DataFrame | None = None  # For `latest`: each record's values of that property, as `stamp`.

    def chosen(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows whose values stay. Each language has a contest of its own."""
        tag = Column(rows["o"]).tag
        slots = rows.select("s")
        if (tag != "").any():
            slots = slots.with_columns(tag=tag.fill_null("").str.to_lowercase())
        numbering = numbered(slots)
        rows = rows.with_columns(contest=numbering.numbers)
        differing = rows["contest"].filter(rows["o"] != rows["o"].gather(numbering.firsts).gather(numbering.numbers))
        is_contested = np.isin(rows["contest"], differing, kind="table")
        contested = rows.filter(is_contested)
        won = self._winners(contested)
        if contested["g"].count():  # A value stays in each graph that states it.
            won = contested.join(won, on=["contest", "o"], how="semi")
        return pl.concat([rows.filter(~is_contested), won.select(rows.columns)]).drop("contest")

    def _winners(self, rows: pl.DataFrame) -> pl.DataFrame:
        first_record: list[Criterion] = [earliest_dataset, lowest_member]
        if self.choice == "first":
            return winners(rows, first_record)
        if isinstance(self.choice, Latest):
            assert self.stamps is not None
            return winners(rows.join(self.stamps, on=RECORD, how="left"), [self._latest, *first_record])
        best: dict[str, Criterion] = {
            "longest": lambda rows: -Column(rows["o"]).text.str.len_chars().cast(pl.Int64),
            "commonest": _commonest,
            "least": lambda rows: self._ranks(rows, "o"),
            "greatest": lambda rows: -self._ranks(rows, "o"),
        }
        return winners(rows, [best[self.choice], *first_record, lambda rows: rows["o"]])

    def _latest(self, rows: pl.DataFrame) -> pl.Series:
        return -self._ranks(rows, "stamp")

    def _ranks(self, rows: pl.DataFrame, column: str) -> pl.Series:
        """Numbers in the order of the values. Values that have no order among each other stop the run."""
        terms, numbers = _distinct_terms(rows[column])
        values = Column(_typed(terms))
        scales = _scales(values)
        if column == "stamp":
            scales = where(scales != _TEXT, scales)
        is_odd = values.is_bound & scales.is_null()
        if is_odd.any() or scales.drop_nulls().n_unique() > 1:
            is_mixed = pl.col("scale").drop_nulls().n_unique().over("contest") > 1
            odd = rows.with_columns(scale=scales.gather(numbers)).filter(is_mixed | is_odd.gather(numbers))
            if odd.height:
                raise self._no_order(rows.filter(contest=odd.sort("s")["contest"][0]), column)
        return _value_ranks(values, numbers, rows["contest"])

    def _no_order(self, contest: pl.DataFrame, column: str) -> DataError:
        values = " and ".join(map(self.show, contest[column].drop_nulls().unique().sort().head(4)))
        node, predicate = self.show(contest["s"][0]), self.show(self.predicate)
        if isinstance(self.choice, Latest):
            problem = f"its records have the {self.show(f'<{self.choice.latest}>')} {values}"
            way = "latest"
        else:
            problem, way = f"it has {values}", self.choice
        return DataError(
            f"The {way} {predicate} of {node} cannot be told: {problem}. Give these values one `type` in their "
            "mappings, such as xsd:decimal or xsd:date, or choose in another way."
        )


def _commonest(rows: pl.DataFrame) -> pl.Series:
    """Each record has one vote for each of its values, however they are spelled."""
    terms, numbers = _distinct_terms(rows["o"])
    candidates = numbered(rows.select("contest", value=_value_ranks(Column(terms), numbers, rows["contest"]))).numbers
    votes = distinct(rows.select(*RECORD, candidate=candidates))["candidate"]
    return -pl.Series(np.bincount(votes.to_numpy())).gather(candidates)


def _distinct_terms(terms: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each term once, and for each row the position of its term. Dates in particular repeat often."""
    numbering = numbered(terms.to_frame())
    return terms.gather(numbering.firsts), numbering.numbers


def _value_ranks(values: Column, numbers: pl.Series, contests: pl.Series) -> pl.Series:
    """The rank of each row's value. As in SPARQL, numbers that meet a floating one are compared as floating numbers."""
    if values.may_have(["float", "double"]):
        floating = contests.filter(values.has_type(["float", "double"]).gather(numbers))
        doubles = '"' + where(values.doubles.is_not_null(), values.lexical) + f'"{suffix_for("double")}'
        numbers = numbers + contests.is_in(floating.implode()).cast(pl.UInt32) * len(values)
        values = Column(pl.concat([values.terms, doubles.fill_null(values.terms)]))
    return sort_key(values).rank("dense").cast(pl.Int64).gather(numbers)


def _typed(terms: pl.Series) -> pl.Series:
    """Text that is a number or a date in the standard spelling as that, or "9" would be greater than "10"."""
    texts = Column(terms).plain.str.replace(" ", "T", literal=True)  # SQL has a space before the time.
    if texts.count():
        for name in ("decimal", "date", "dateTime"):
            typed = '"' + where(matches(texts, PATTERNS[name]), texts) + f'"{suffix_for(name)}'
            terms = typed.fill_null(terms)
    return terms


def _scales(values: Column) -> pl.Series:
    """A name for each value that it shares with all that it can be compared with. Null if there are none."""
    is_number, is_dated = values.has_type(NUMBER_TYPES), values.has_type(DATED_TYPES)
    # Dates that no machine type holds, and values such as durations, are checked by the definition of their type.
    rare = values.terms.filter(values.has_type(VALUE_TYPES) & ~is_number & values.instants.is_null()).unique()
    ill_formed = [term for term in rare if isinstance(value_of(term), Opaque)]
    scale = (
        pl.when(is_number)
        .then(pl.when(values.doubles.is_not_nan()).then(pl.lit(_NUMBER)))
        .when(values.terms.is_in(ill_formed) | matches(values.string, _LOCAL_SPELLING))
        .then(None)
        .when(is_dated)
        .then(pl.lit(_DATE))
        .when(values.string.is_not_null() | ~values.is_literal)
        .then(pl.lit(_TEXT))
        .otherwise(pl.lit(values.suffix))
    )
    return pl.select(scale).to_series()
