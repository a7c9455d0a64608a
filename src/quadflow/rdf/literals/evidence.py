"""What a file's values show of how it writes numbers and dates, and whether that settles an ambiguous one.

`12,5` and `25/04/2024` have one reading, so they are witnesses for a convention. `1,234` and `03/04/2024` have two.
A convention holds only if no witness speaks against it, and its witnesses are too many to be typing errors.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import polars as pl

from quadflow.rdf.literals import moments, numbers

AMBIGUOUS_VALUES_PER_WITNESS = 10

_FIRST_GAP = re.compile(r"[0-9]{1,2}([-/.])")
_UNGROUPED_THOUSANDS = re.compile(r"[+-]?[0-9]{4}")


class Witness(NamedTuple):
    convention: str  # A decimal mark, or an order of day and month.
    form: str  # A number's "grouped" or "plain"; a date's character between day and month.


@dataclass
class WitnessTally:
    """The numbers or the dates of one column, or of a whole file, counted by what they show."""

    witnesses: Counter[Witness] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # A witness's text for each convention.
    ambiguous: int = 0
    has_ungrouped_thousands: bool = False

    @property
    def conventions(self) -> set[str]:
        return set(self.examples)

    def count(self, convention: str) -> int:
        return sum(times for witness, times in self.witnesses.items() if witness.convention == convention)

    def add(self, witness: Witness, example: str, times: int) -> None:
        self.witnesses[witness] += times
        # The least example is the same whatever the order and size of the batches.
        self.examples[witness.convention] = min(example, self.examples.get(witness.convention, example))


class _StoredTally(NamedTuple):
    witnesses: list[tuple[Witness, int]]
    examples: dict[str, str]
    ambiguous: int
    has_ungrouped_thousands: bool


class Tallies(msgspec.Struct):
    """The evidence of some of a file's records, by column, in a form that can be stored."""

    numbers: dict[str, _StoredTally]
    dates: dict[str, _StoredTally]
    dotted_date: str | None


class Decision(NamedTuple):
    """The convention to read an ambiguous value by, or else what casts doubt on it, if anything does."""

    convention: str | None
    doubt: str = ""


class Evidence:
    """The tallies of one file. `add_numbers` and `add_dates` take its columns batch by batch."""

    def __init__(self) -> None:
        self._numbers: dict[str, WitnessTally] = defaultdict(WitnessTally)
        self._dates: dict[str, WitnessTally] = defaultdict(WitnessTally)
        self._all_numbers = WitnessTally()
        self._all_dates = WitnessTally()
        self._dotted_date: str | None = None

    def add_numbers(self, column: str, texts: pl.Series) -> None:
        tally = self._numbers[column]
        for example, times in _forms(texts, texts.str.replace_all("[1-9]", "1")):
            found, plain = numbers.readings(example), numbers.ascii_spelling(example)
            if found and _UNGROUPED_THOUSANDS.match(plain):
                tally.has_ungrouped_thousands = True
            if len(found) == 1:
                (mark,) = found
                thousands_mark = "," if mark == "." else "."
                witness = Witness(mark, "grouped" if thousands_mark in plain else "plain")
                tally.add(witness, example, times)
                self._all_numbers.add(witness, example, times)
            elif len(set(found.values())) > 1:
                tally.ambiguous += times

    def add_dates(self, column: str, texts: pl.Series) -> None:
        tally = self._dates[column]
        texts = texts.filter(texts.str.contains(r"\A\s*\d{1,2}\D"))
        for example, times in _forms(texts, texts.str.replace_all(r"[0-9]{1,2}:[0-9:.]+", "")):
            found = moments.readings(example)
            if found and _gap(example) == ".":
                self._dotted_date = min(example, self._dotted_date or example)
            if len(found) == 1:
                witness = Witness(next(iter(found)), _gap(example))
                tally.add(witness, example, times)
                self._all_dates.add(witness, example, times)
            elif len(set(found.values())) > 1:
                tally.ambiguous += times

    def tallies(self) -> Tallies:
        def stored(tallies: dict[str, WitnessTally]) -> dict[str, _StoredTally]:
            return {
                column: _StoredTally(
                    sorted(of.witnesses.items()), of.examples, of.ambiguous, of.has_ungrouped_thousands
                )
                for column, of in tallies.items()
            }

        return Tallies(stored(self._numbers), stored(self._dates), self._dotted_date)

    def include(self, tallies: Tallies) -> None:
        """Add the evidence of other records."""
        kinds = [(tallies.numbers, self._numbers, self._all_numbers), (tallies.dates, self._dates, self._all_dates)]
        for stored, by_column, of_file in kinds:
            for column, other in stored.items():
                tally = by_column[column]
                tally.ambiguous += other.ambiguous
                tally.has_ungrouped_thousands |= other.has_ungrouped_thousands
                for witness, times in other.witnesses:
                    tally.add(witness, other.examples[witness.convention], times)
                    of_file.add(witness, other.examples[witness.convention], times)
        self._dotted_date = min(filter(None, [self._dotted_date, tallies.dotted_date]), default=None)

    def decisions(self) -> list[tuple[str, list[str | None]]]:
        """Every answer that it can give, by column. While they stay the same, so does each value that can be read."""
        found = []
        for column in ["\0", *sorted(self._numbers.keys() | self._dates.keys())]:  # The first stands for any other.
            on_numbers = [ask(column, mark) for ask in (self.on_valid_number, self.on_number) for mark in ",;"]
            on_dates = [self.on_month_first(column), *(self.on_date(column, f"1{gap}") for gap in "-/. ")]
            found.append((column, [decision.convention for decision in (*on_numbers, *on_dates)]))
        return found

    def on_valid_number(self, column: str, separator: str | None) -> Decision:
        """The decimal mark of a number such as 1.234, which is valid as it stands."""
        tally = self._numbers.get(column, WitnessTally())
        if "," in tally.conventions:
            valid = max(tally.ambiguous, 1)
            outvoted = tally.count(",") > valid or tally.witnesses[Witness(",", "grouped")] >= valid
            if outvoted and "." not in tally.conventions and not tally.has_ungrouped_thousands:
                return Decision(",")
            return Decision(None, f"its column also has {tally.examples[',']!r}")
        if "." in tally.conventions:
            return Decision(".")
        if "," in self._all_numbers.conventions:
            return Decision(None, f"its file also has {self._all_numbers.examples[',']!r}")
        if "." not in self._all_numbers.conventions and (sign := self._sign_of_decimal_commas(separator)):
            return Decision(None, sign)
        return Decision(".")

    def on_number(self, column: str, separator: str | None) -> Decision:
        """The decimal mark of a number such as 1,234, which has to be respelled either way."""
        tally = self._numbers.get(column, WitnessTally())
        if tally.conventions:
            decision = _decision(tally, "column", tally.witnesses.total(), tally.ambiguous)
            # Where decimal commas are at home, a stray 2.5 is likelier than a comma between thousands.
            is_clear = tally.count(".") > tally.ambiguous or tally.witnesses[Witness(".", "grouped")]
            if decision.convention == "." and not is_clear:
                if "," in self._all_numbers.conventions:
                    return Decision(None, f"its file also has {self._all_numbers.examples[',']!r}")
                if sign := self._sign_of_decimal_commas(separator):
                    return Decision(None, sign)
            return decision
        if self._all_numbers.conventions == {"."} and (sign := self._sign_of_decimal_commas(separator)):
            return Decision(None, sign)
        return _decision(self._all_numbers, "file", self._all_numbers.witnesses.total(), tally.ambiguous)

    def on_date(self, column: str, text: str) -> Decision:
        """The order of day and month in a date such as 03/04/2024."""
        tally, gap = self._dates.get(column, WitnessTally()), _gap(text)
        shown, place = (tally, "column") if tally.conventions else (self._all_dates, "file")
        if gap == "." and "month-first" not in shown.conventions:  # No country writes the month first with dots.
            return Decision("day-first")
        # 25.04.2024 and 03/04/2024 came from different hands, so the one says nothing for the other.
        alike = sum(times for witness, times in shown.witnesses.items() if witness.form == gap)
        return _decision(shown, place, alike, tally.ambiguous)

    def on_month_first(self, column: str) -> Decision:
        """Whether a format's rule that the month comes first can stand for a column."""
        tally = self._dates.get(column, WitnessTally())
        shown, place = (tally, "column") if tally.conventions else (self._all_dates, "file")
        if "day-first" in shown.conventions:
            return Decision(None, f"its {place} also has {shown.examples['day-first']!r}")
        return Decision("month-first")

    def _sign_of_decimal_commas(self, separator: str | None) -> str | None:
        if separator == ";":
            return "its file has semicolons between cells"
        if self._dotted_date:
            return f"its file has dates such as {self._dotted_date!r}"
        return None


def is_dotted_date(text: str) -> bool:
    """Whether a text is a date such as 25.03.2024, as they are written where decimals have commas."""
    return _gap(text) == "." and bool(moments.readings(text))


def _decision(shown: WitnessTally, place: str, witnesses: int, ambiguous: int) -> Decision:
    examples = sorted(shown.examples.values())
    if not examples:
        return Decision(None)
    if len(examples) > 1:
        return Decision(None, f"its {place} has both {examples[0]!r} and {examples[1]!r}")
    if not witnesses or witnesses * AMBIGUOUS_VALUES_PER_WITNESS < ambiguous:
        return Decision(None, f"{examples[0]!r} in its {place} is too little to go by")
    return Decision(next(iter(shown.conventions)))


def _gap(date: str) -> str:
    match = _FIRST_GAP.match(numbers.ascii_spelling(date))
    return match[1] if match else ""


def _forms(texts: pl.Series, forms: pl.Series) -> list[tuple[str, int]]:
    """One text of each form, and how many have that form. What a value shows depends on its form, and forms are few."""
    groups = pl.DataFrame({"text": texts, "form": forms}).drop_nulls().group_by("form")
    return groups.agg(pl.col("text").min(), pl.len()).select("text", "len").rows()
