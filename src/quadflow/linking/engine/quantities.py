"""Metrics on numbers, times and places."""

import itertools
import math
from abc import abstractmethod
from decimal import Decimal
from functools import cached_property

import numpy as np
import polars as pl

from quadflow.core import java_regex as java
from quadflow.core.columns import where
from quadflow.linking.arrays import Array
from quadflow.linking.engine.measures import DistanceMeasure, RowKeys, mixed
from quadflow.linking.model import SIDES, SOURCE, TARGET, Dialect
from quadflow.linking.numbers import EXACT, NumberColumn, finite_floats
from quadflow.linking.signatures import METRES
from quadflow.rdf.literals.columns import moment_fields
from quadflow.rdf.literals.numbers import NUMBER

EARTH_METRES = 111_189.577 * 180 / math.pi
# Nothing else may stand around the numbers: an S, a W or another minus sign would move the place across the world.
_POINT = (
    r"(?i)\A\s*(?:(?:<[^>]*CRS:?84>|SRID=4326;|(?<latitude_first><[^>]*EPSG[^>]*[/:]4326>))?\s*"
    rf"POINT\s*\(\s*(?<x>{NUMBER})[\s,]+(?<y>{NUMBER})\s*\)"
    rf"|(?:geo:|[(\[])?\s*(?<north>{NUMBER})\s*°?\s*N?[\s,;/|_]+(?<east>{NUMBER})\s*°?\s*E?\s*[)\]]?)\s*\z"
)


def sphere_points(texts: pl.Series) -> list[Array]:
    """Places on the three axes of the unit sphere, with NaN for a text that is none."""
    found = texts.str.extract_groups(_POINT).struct.unnest()
    x, y, north, east = (np.radians(finite_floats(found[name])) for name in ("x", "y", "north", "east"))
    is_wkt, is_swapped = ~np.isnan(x), found["latitude_first"].is_not_null().to_numpy()
    latitude = np.where(is_wkt, np.where(is_swapped, x, y), north)
    longitude = np.where(is_wkt, np.where(is_swapped, y, x), east)
    # A latitude beyond a pole is most likely a longitude, and larger numbers are not degrees at all.
    latitude[~((np.abs(latitude) <= math.pi / 2) & (np.abs(longitude) <= 2 * math.pi))] = np.nan
    axes = np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)
    return [np.round(axis, 14) for axis in axes]  # So that a pole is one point, and so is 180° east and west.


class PointDistance(DistanceMeasure):
    """Values are points on a line or in space. Those that cannot be read are NaN, and infinitely far from all."""

    worst = math.inf
    method = "range join"

    @abstractmethod
    def coordinates(self, side: int) -> list[Array]:
        """The positions of a side's values on each axis."""

    def straight(self, distance: float) -> float:
        """How far apart the coordinates of two values at this distance can be."""
        return distance

    @cached_property
    def points(self) -> list[list[Array]]:
        return [self.coordinates(side) for side in SIDES]

    @cached_property
    def largest(self) -> float:
        return max(float(np.nanmax(np.abs(axis), initial=0)) for side in self.points for axis in side)

    def between(self, a: Array, b: Array) -> Array:
        with np.errstate(over="ignore"):
            differences = np.abs(self.points[0][0][a] - self.points[1][0][b])
        return np.where(np.isnan(differences), np.inf, differences)

    def unreadable(self, side: int) -> Array:
        return np.flatnonzero(np.isnan(self.points[side][0]))

    def keys(self, limit: float) -> tuple[str, RowKeys] | None:
        """Cells twice as wide as the limit. A source is in one; a target is in all that lie within the limit."""
        largest = self.largest
        reach = self.straight(limit) * (1 + 1e-9) + largest * 1e-11 + 1e-300
        if max(reach, largest) > 1e300:
            return None

        def keys(side: int, rows: Array) -> tuple[Array, Array]:
            readable = np.flatnonzero(~np.isnan(self.points[side][0][rows]))
            axes = [axis[rows[readable]] for axis in self.points[side]]
            shifts = [0.0] if side == SOURCE else [-reach, reach]
            cells = [[np.floor((axis + s) / (2.01 * reach)).astype(np.int64) for s in shifts] for axis in axes]
            corners = [mixed(*corner) for corner in itertools.product(*cells)]
            return np.tile(readable, len(corners)), np.concatenate(corners)

        return self.method, keys


class NumberDistance(PointDistance):
    """`num`: the difference between two numbers."""

    @cached_property
    def columns(self) -> list[NumberColumn]:
        return [NumberColumn(texts) for texts in self.texts]

    def coordinates(self, side: int) -> list[Array]:
        return [self.columns[side].floats]

    def between(self, a: Array, b: Array) -> Array:
        differences = np.abs(self.columns[SOURCE].minus(self.columns[TARGET], a, b))
        return np.where(np.isnan(differences), np.inf, differences)

    def may_be_within(self, a: Array, b: Array, limit: float) -> Array:
        rounding = np.abs(self.points[SOURCE][0][a]) * 1e-14
        result: Array = super().between(a, b) - rounding <= self.straight(limit) * (1 + 1e-12)
        return result

    def keys(self, limit: float) -> tuple[str, RowKeys] | None:
        """Cells of floats would hold millions of long ids each, so those are put into cells digit for digit."""
        reach = self.straight(limit) * (1 + 1e-9)
        if self.largest < 1e14 * max(reach, 1):
            return super().keys(limit)
        width = Decimal(2.01 * reach or 1e-9)
        shifts = [[Decimal(0)], [Decimal(-reach), Decimal(reach)] if reach else [Decimal(0)]]

        def cell(text: str, shift: Decimal) -> int:
            return hash(math.floor(EXACT.divide(EXACT.add(Decimal(text), shift), width)))

        def keys(side: int, rows: Array) -> tuple[Array, Array]:
            readable = np.flatnonzero(~np.isnan(self.points[side][0][rows]))
            texts = self.columns[side].texts.gather(rows[readable]).to_list()
            cells = [cell(text, shift) for shift in shifts[side] for text in texts]
            return np.tile(readable, len(shifts[side])), mixed(np.array(cells, np.int64))

        return self.method, keys


class NumericEquality(NumberDistance):
    """`numericEquality`: 0 for numbers that differ by at most its `precision`, and otherwise 1."""

    worst = 1.0

    def between(self, a: Array, b: Array) -> Array:
        return (super().between(a, b) > self.straight(0)).astype(np.float64)

    def straight(self, distance: float) -> float:
        return float(self.settings["precision"]) * (1 + 1e-12)


class Moments(PointDistance):
    """`date` counts days and `dateTime` seconds. Silk's older calendar has months of 30 days and years of 365."""

    def coordinates(self, side: int) -> list[Array]:
        year, month, day, hour, minute, second, offset = (
            pl.col(name).fill_null(0) for name in ("year", "month", "day", "hour", "minute", "second", "offset")
        )
        is_date, is_native = self.compare.metric == "date", self.dialect == Dialect.NATIVE
        has_real_calendar = is_native or (is_date and not self.dialect.is_old)
        days = pl.col("days") if has_real_calendar else 365 * year + 30 * month + day
        seconds = days * 86_400 + hour * 3600 + minute * 60 + second
        if is_native:
            seconds -= offset
        needed = "day" if self.settings.get("requireMonthAndDay") else "year"
        position = pl.when(pl.col(needed).is_not_null()).then(days if is_date else seconds)
        return [moment_fields(self.texts[side]).select(position.cast(pl.Float64)).to_series().to_numpy()]

    def unreadable(self, side: int) -> Array:
        """A year or month that `requireMonthAndDay` leaves out was read well enough."""
        rows = super().unreadable(side)
        fields = moment_fields(self.texts[side].gather(rows))
        return np.asarray(rows[(fields["year"].is_null() | fields["day"].is_not_null()).to_numpy()])


class Places(PointDistance):
    """`wgs84`: places as points on the unit sphere, where neither the poles nor the date line are special."""

    cost = 2.0
    method = "grid"

    def coordinates(self, side: int) -> list[Array]:
        return sphere_points(self.texts[side])

    def straight(self, distance: float) -> float:
        return 2 * math.sin(min(distance / self._radius, math.pi) / 2) * (1 + 1e-9)

    def between(self, a: Array, b: Array) -> Array:
        arcs = 2 * self._radius * np.arcsin(np.minimum(np.sqrt(self._squares(a, b)) / 2, 1))
        return np.where(np.isnan(arcs), np.inf, arcs)

    def may_be_within(self, a: Array, b: Array, limit: float) -> Array:
        return self._squares(a, b) <= self.straight(limit) ** 2

    @property
    def _radius(self) -> float:
        return EARTH_METRES / METRES[self.settings["unit"]]

    def _squares(self, a: Array, b: Array) -> Array:
        x, y, z = (np.square(left[a] - right[b]) for left, right in zip(*self.points, strict=True))
        total: Array = x + y + z
        return total


class Ordering(DistanceMeasure):
    """`lowerThan` and `greaterThan`: unless `order` says which, by number if both are numbers, else by text."""

    @cached_property
    def _columns(self) -> list[NumberColumn]:
        return [NumberColumn(texts) for texts in self.texts]

    @cached_property
    def _ranks(self) -> list[Array]:
        return np.split(pl.concat(self.texts).rank("dense").to_numpy().astype(np.float64), [len(self.texts[SOURCE])])

    def between(self, a: Array, b: Array) -> Array:
        numeric = self._columns[SOURCE].minus(self._columns[TARGET], a, b)
        alphabetical = self._ranks[SOURCE][a] - self._ranks[TARGET][b]
        by_order = {"Numerical": numeric, "Alphabetical": alphabetical}
        lead = by_order.get(self.settings.get("order", ""), np.where(np.isnan(numeric), alphabetical, numeric))
        if (self.compare.metric == "lowerThan") == (self.operands[0] == SOURCE):
            lead = -lead
        return np.where(lead >= 0 if self.settings["orEqual"] else lead > 0, 0.0, 1.0)


class Intervals(DistanceMeasure):
    """`insideNumericInterval`: 0 if one of two numbers or ranges, such as `1900 - 2000`, lies within the other."""

    @cached_property
    def _ends(self) -> list[list[Array]]:
        split = java.compiled(self.settings["separator"]).split
        ends = []
        for texts in self.texts:
            parts = pl.Series([split(f"{text} ") for text in texts], dtype=pl.List(pl.String))
            low, high = (where(parts.list.len() <= 2, end) for end in (parts.list.first(), parts.list.last()))
            ends.append([finite_floats(end.str.replace_all("[^0-9.]", "").str.strip_chars(".")) for end in (low, high)])
        return ends

    def between(self, a: Array, b: Array) -> Array:
        (low, high), (other_low, other_high) = self._ends
        return np.where((low[a] - other_low[b]) * (high[a] - other_high[b]) <= 0, 0.0, 1.0)
