"""Telling numbers, dates and places from text, and how near two of them are."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from quadflow.linking.arrays import Array, spread
from quadflow.linking.engine.quantities import EARTH_METRES, sphere_points
from quadflow.linking.entities import Entities, tidy
from quadflow.linking.model import FieldKind, Hop, ValuePath
from quadflow.linking.numbers import finite_floats
from quadflow.rdf.literals import moments, numbers
from quadflow.rdf.literals.columns import canonical_numbers, moment_fields
from quadflow.rdf.literals.conventions import TypedColumn, read_columns
from quadflow.rdf.vocabulary import XSD
from quadflow.records.options import ReadOptions

_SAMPLE = 200
_MOSTLY = 0.8
_NOWHERE = "0 0"  # What exports write for an unknown place.
_CURRENCY = r"\A\p{Sc}\s*|\s*\p{Sc}\z"
_AXES = [
    re.compile(rf"(?i)(?:\A|[^a-z]|decimal)(?:{names})(?:_deg)?\Z") for names in ("lat|latitude", "lo?ng?|longitude")
]


def respelled(entities: Entities, options: ReadOptions) -> Entities:
    """The entities with one spelling for each number and date. A value that has no sure reading stays as it is."""
    columns: dict[ValuePath, TypedColumn] = {}
    for path, rows in entities.values.items():
        sample = _sample(rows["v"]).str.replace(_CURRENCY, "")
        if _mostly(sample, moments.readings):
            columns[path] = TypedColumn(str(len(columns)), rows["v"], f"{XSD}dateTime")
        elif _mostly(sample, numbers.readings):
            columns[path] = TypedColumn(str(len(columns)), rows["v"].str.replace(_CURRENCY, ""), f"{XSD}double")
    distinct = [replace(column, texts=column.texts.unique().sort()) for column in columns.values()]
    values = dict(entities.values)
    for path, column, parsed in zip(
        columns, distinct, read_columns(distinct, options.decimal, options.dates), strict=True
    ):
        is_number = column.datatype == f"{XSD}double"
        spelled = canonical_numbers(parsed.values) if is_number else parsed.values.str.strip_suffix("T00:00:00")
        texts = columns[path].texts.replace_strict(column.texts, spelled.fill_null(column.texts))
        if (texts != values[path]["v"]).any():
            values[path] = tidy(values[path].with_columns(v=texts))
    return replace(entities, values=values)


def kind_of(texts: pl.Series) -> FieldKind:
    """What most of these respelled values are."""
    sample = _sample(texts.filter(texts != ""))
    kinds: list[FieldKind] = ["number", "date"]
    if sample.str.contains(r"(?i)\.\d.*\.\d|POINT").sum() > len(sample) / 2:  # Pages 12, 15 are no place.
        kinds.append("place")
    return next((kind for kind in kinds if are_mostly(sample, kind)), "text")


def are_mostly(texts: pl.Series, kind: FieldKind) -> bool:
    """Values that are missing do not count."""
    sample = _sample(texts.filter(~texts.is_in(["", _NOWHERE])))
    return bool(np.isfinite(positions(sample, kind)[0]).sum() > _MOSTLY * len(sample))


def coordinate_paths(paths: Sequence[ValuePath]) -> tuple[ValuePath, ...]:
    """The paths of a latitude and a longitude, going by their names, or none."""
    names = {path: step.predicate for path in paths for step in path.steps[-1:] if isinstance(step, Hop)}
    found = [next((path for path, name in names.items() if axis.search(name)), None) for axis in _AXES]
    return (found[0], found[1]) if found[0] and found[1] else ()


def positions(texts: pl.Series, kind: FieldKind) -> Array:
    """A row for each axis, with NaN for a text that is not of the kind."""
    if kind == "place":
        return np.asarray(np.array(sphere_points(texts.replace(_NOWHERE, ""))) * EARTH_METRES)
    if kind == "date":
        fields = moment_fields(texts)
        return np.array([(fields["days"] + fields["hour"].fill_null(0) / 24).to_numpy()], np.float64)
    values = finite_floats(texts)
    return np.array([np.arcsinh(values)])  # So that amounts are near by their ratio.


class Nearness:
    """From 0 to 1, on a logarithmic scale: places by their distance, and others by how seldom strangers are as near."""

    def __init__(self, texts: pl.Series, kind: FieldKind, strangers: tuple[Array, Array]) -> None:
        self._kind = kind
        self.positions = positions(texts, kind)
        gaps = self._gaps(*strangers)
        self._usual = np.sort(gaps[np.isfinite(gaps)])[::10]

    def between(self, i: Array, j: Array) -> Array:
        gaps = self._gaps(i, j)
        if self._kind == "place":
            near = 1 - np.log10(1 + gaps / 50) / 4  # 0 at 500 km.
        else:
            near = -np.log10((np.searchsorted(self._usual, gaps, "right") + 1) / (len(self._usual) + 1)) / 3
        return np.asarray(np.nan_to_num(near).clip(0, 1))

    def _gaps(self, i: Array, j: Array) -> Array:
        return np.asarray(np.sqrt(sum(np.square(axis[i] - axis[j]) for axis in self.positions)))


def _sample(texts: pl.Series) -> pl.Series:
    return texts.gather(spread(len(texts), _SAMPLE))


def _mostly(sample: pl.Series, readings: Callable[[str], dict[str, str]]) -> bool:
    return sum(bool(readings(text)) for text in sample) > _MOSTLY * len(sample)
