"""What a model sees of a pair: for each field, and for the whole record, several similarities from 0 to 1."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from quadflow.core.parallel import ordered_map, side_by_side
from quadflow.linking.arrays import Array, spread
from quadflow.linking.auto import kernels, texts
from quadflow.linking.auto.quantities import Nearness
from quadflow.linking.auto.records import PathsBySide, Records
from quadflow.linking.engine.measures import mixed
from quadflow.linking.feature_names import RECORD, STEPS, Feature, features_of
from quadflow.linking.model import SIDES, ComparedField, LearnedRule

_BLOCK = 100_000
_LONGEST_TITLE = 120  # Longer texts are descriptions, which also name the codes of other things.
_FULL_EVIDENCE = 400  # The weight of trigrams from which on a value says no more for being longer.


@dataclass(frozen=True)
class FeatureTable:
    names: list[Feature]
    steps: Array  # A row for each feature, and a column for each pair.

    def matrix(self, pairs: Array) -> Array:
        """A row for each of these pairs."""
        return np.asarray(self.steps[:, pairs].T / STEPS)

    def weighted(self, weights: Array) -> Array:
        """Each pair's sum. It is added up in one order, so that equal pairs get equal sums on any machine."""
        total = np.zeros(self.steps.shape[1], np.float32)
        for row, weight in zip(self.steps, weights, strict=True):
            if weight:
                total += row * np.float32(weight / STEPS)
        return total


class Comparer:
    """A rule's fields, made ready for all records."""

    def __init__(self, records: Records, rule: LearnedRule) -> None:
        self.names = features_of(rule)
        self.fields, self._record = side_by_side(
            lambda: [_Field(records, field, rule.by_sound) for field in rule.fields], lambda: _Record(records, rule)
        )
        self.whole = texts.joined([field.words for field in self.fields])

    def compare(self, i: Array, j: Array) -> FeatureTable:
        steps = np.zeros((len(self.names), len(i)), np.uint8)

        def fill(start: int) -> None:
            block = slice(start, start + _BLOCK)
            for feature, values in self._similarities(i[block], j[block]):
                steps[self.names.index(feature), block] = values * np.float32(STEPS) + np.float32(0.5)

        for _ in ordered_map(fill, range(0, len(i), _BLOCK)):
            pass
        return FeatureTable(self.names, steps)

    def _similarities(self, i: Array, j: Array) -> Iterator[tuple[Feature, Array]]:
        shared, ours, theirs = np.zeros((3, len(i)), np.float32)
        for number, field in enumerate(self.fields):
            found = field.similarities(i, j)
            yield from (((number, name), values) for name, values in found.items())
            our_say, their_say = field.say[i], field.say[j]
            similarity = found["trigrams" if "trigrams" in found else "near"]
            if "consonants" in found:
                similarity = (similarity + found["consonants"] ** 2) / 2
            shared += our_say * their_say * similarity
            ours += our_say**2
            theirs += their_say**2
        yield (RECORD, "fields"), shared / np.sqrt(ours * theirs).clip(1e-9)
        yield from (((RECORD, name), values) for name, values in self._record.similarities(i, j).items())


class _Field:
    def __init__(self, records: Records, field: ComparedField, by_sound: bool) -> None:
        self._nearness = None
        if field.kind != "text":
            self._nearness = Nearness(records.as_written(field.paths), field.kind, records.strangers)
        self._is_place = field.kind == "place"
        if self._nearness and self._is_place:
            self._is_present = np.isfinite(self._nearness.positions[0])
            self.words = _cells(self._nearness.positions)
            self.say = (self._is_present * field.importance * _FULL_EVIDENCE**0.25).astype(np.float32)
            return
        self.words = records.in_words(field.paths, by_sound)
        self._is_present = (self.words != "").to_numpy()
        self._letters = texts.letters(self.words)
        self._trigrams = texts.Tokens(self._letters, 3)
        self._words = texts.Tokens(self._letters) if field.kind == "text" else None
        self._consonants = texts.letters(texts.consonants(self.words)) if by_sound and field.kind == "text" else None
        # How much the field has to say of each record.
        self.say = field.importance * np.minimum(self._trigrams.totals, _FULL_EVIDENCE) ** 0.25
        self._values = self.words.hash().to_numpy()
        holders = pl.DataFrame({"value": self._values}).select(pl.len().over("value")).to_series().to_numpy()
        self._rarity = (1 - np.log(np.maximum(holders - 1, 1)) / np.log(records.count + 1)).astype(np.float32)

    def similarities(self, i: Array, j: Array) -> dict[str, Array]:
        """All are 0 unless both records have a value."""
        is_present = self._is_present[i] & self._is_present[j]
        found = {"present": is_present}
        if self._nearness:
            found["near"] = self._nearness.between(i, j)
        if self._is_place:
            return found
        found["equal"] = is_present & (self._values[i] == self._values[j])
        found["rare"] = found["equal"] * self._rarity[i]
        found["trigrams"] = self._trigrams.cosines(i, j)
        found["edits"] = kernels.edit_similarities(self._letters, i, j)
        if self._words:
            found["contained"], found["words"] = self._words.overlaps(i, j)
        if self._consonants:
            found["consonants"] = kernels.edit_similarities(self._consonants, i, j)
        return found


class _Record:
    """Similarities that take no account of which path a value is in."""

    def __init__(self, records: Records, rule: LearnedRule) -> None:
        places = [{path for field in rule.fields if field.kind == "place" for path in field.paths[s]} for s in SIDES]
        paths = [[path for path in rule.paths(side) if path not in places[side]] for side in SIDES]
        titles = [[path for path in paths[side] if _is_title(records.latin(side, path))] for side in records.roles]
        self._trigrams = texts.Tokens(texts.letters(records.in_words(paths, rule.by_sound)), 3)
        title_words = records.in_words(titles, rule.by_sound)
        self._words = texts.Tokens(texts.letters(title_words))
        self._numbers = None
        if title_words.str.contains("[0-9]").any():
            self._numbers = texts.Tokens(texts.letters(title_words.str.replace_all("[^0-9]+", " ").str.strip_chars()))
            self._codes = Codes(records, titles, paths)

    def similarities(self, i: Array, j: Array) -> dict[str, Array]:
        found = {"trigrams": self._trigrams.cosines(i, j)}
        found["contained"], found["words"] = self._words.overlaps(i, j)
        if self._numbers:
            found["numbers_present"] = (self._numbers.totals[i] > 0) & (self._numbers.totals[j] > 0)
            found["numbers_contained"], found["numbers_shared"] = self._numbers.overlaps(i, j)
            ours, theirs = self._codes.found(i, j), self._codes.found(j, i)
            found["codes_present"] = ~np.isnan(np.fmax(ours, theirs))
            found["codes_contained"] = np.nan_to_num(np.fmax(ours, theirs))
            found["codes_shared"] = np.nan_to_num(np.fmin(ours, theirs))
        return found


class Codes:
    """The codes in some paths. A code keeps together across its hyphens, and is found even if written with spaces."""

    def __init__(self, records: Records, paths: PathsBySide, sought_in: PathsBySide) -> None:
        self._coded = texts.letters(records.in_latin(paths).str.replace_all(r"[^a-z0-9\s]", ""))
        self._unspaced = texts.letters(records.in_words(sought_in, False).str.replace_all(" ", "", literal=True))

    def found(self, i: Array, j: Array) -> Array:
        """The share of the codes of `i` that `j` has, or NaN if `i` has none."""
        return kernels.codes_found(self._coded, self._unspaced, i, j)


def _is_title(latin: pl.Series) -> bool:
    """Whether a path has short texts with words in them."""
    sample = latin.filter(latin != "")
    sample = sample.gather(spread(len(sample), 1000))
    is_short = sample.str.len_bytes().sum() < _LONGEST_TITLE * len(sample)
    return is_short and sample.str.contains("[a-z]{2}").sum() > 0.3 * len(sample)


def _cells(positions: Array) -> pl.Series:
    """Words that places share if they are near, so that a search by text finds them."""
    columns = []
    for metres in (1_000, 30_000):
        cells = mixed(*np.floor(np.nan_to_num(positions) / metres).astype(np.int64)) % np.uint64(10**6)
        columns.append(pl.Series(cells).cast(pl.String).scatter(np.flatnonzero(np.isnan(positions[0])), ""))
    return texts.joined(columns).alias("text")
