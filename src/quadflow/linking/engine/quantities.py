"""Metrics on numbers, times and places."""

import itertools
import math
from functools import cached_property

import numpy as np
import polars as pl

from quadflow.linking.engine.arrays import Array
from quadflow.linking.engine.measures import DistanceMeasure, RowKeys, mixed
from quadflow.linking.model import SOURCE, Dialect
from quadflow.linking.signatures import METRES

EARTH_METRES = 111_189.577 * 180 / math.pi
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_MOMENT = (
    r"\A(?<year>-?[0-9]{4,6})(?:-(?<month>[0-9]{2})(?:-(?<day>[0-9]{2})"
    r"(?:[T ](?<hour>[0-9]{2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:\.[0-9]+)?))?)?)?)?"
    r"(?:Z|(?<sign>[+-])(?<zone_hours>[0-9]{2}):(?<zone_minutes>[0-9]{2}))?\z"
)


def numbers(texts: pl.Series) -> Array:
    parsed = texts.str.strip_chars().cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isfinite(parsed), parsed, np.nan)


class PointDistance(DistanceMeasure):
    """Values are points on a line or in space. Those that cannot be read are NaN, and infinitely far from all."""

    worst = math.inf
    method = "range join"

    def coordinates(self, texts: pl.Series) -> list[Array]:
        return [numbers(texts)]

    def straight(self, distance: float) -> float:
        """How far apart the coordinates of two values at this distance can be."""
        return distance

    @cached_property
    def points(self) -> list[list[Array]]:
        return [self.coordinates(texts) for texts in self.texts]

    def between(self, a: Array, b: Array) -> Array:
        with np.errstate(over="ignore"):
            differences = np.abs(self.points[0][0][a] - self.points[1][0][b])
        return np.where(np.isnan(differences), np.inf, differences)

    def unreadable(self, side: int) -> pl.Series:
        return self.texts[side].filter(np.isnan(self.points[side][0]))

    def keys(self, limit: float) -> tuple[str, RowKeys] | None:
        """Cells twice as wide as the limit. A source is in one; a target is in all that lie within the limit."""
        largest = max(float(np.nanmax(np.abs(axis), initial=0)) for side in self.points for axis in side)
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


class NumericEquality(PointDistance):
    worst = 1.0

    def between(self, a: Array, b: Array) -> Array:
        return (super().between(a, b) > self.straight(0)).astype(np.float64)

    def straight(self, distance: float) -> float:
        return float(self.settings["precision"]) * (1 + 1e-12)


class Moments(PointDistance):
    """`date` counts days and `dateTime` seconds. Silk's older calendar has months of 30 days and years of 365."""

    def coordinates(self, texts: pl.Series) -> list[Array]:
        found = texts.str.strip_chars().str.extract_groups(_MOMENT).struct.unnest()
        signed = found.with_columns(pl.col("sign") + "1").cast(pl.Float64)
        part = {name: signed[name].fill_null(0).to_numpy() for name in signed.columns}
        is_date = self.compare.metric == "date"
        is_valid = found["year"].is_not_null().to_numpy() & (part["month"] <= 12) & (part["day"] <= 31)
        is_valid &= (part["hour"] <= 24) & (part["minute"] < 60) & (part["second"] < 61)
        if self.settings.get("requireMonthAndDay"):
            is_valid &= found["day"].is_not_null().to_numpy()
        if self.dialect == Dialect.NATIVE or (is_date and not self.dialect.is_old):
            month, day = (signed[name].fill_null(1).to_numpy().astype(np.int64) for name in ("month", "day"))
            months = ((part["year"].astype(np.int64) - 1970) * 12 + month - 1).astype("datetime64[M]")
            dates = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
            is_valid &= (dates.astype("datetime64[M]") == months) & (month > 0)
            days = dates.astype(np.float64)
        else:
            days = 365 * part["year"] + 30 * part["month"] + part["day"]
        seconds = days * 86_400 + part["hour"] * 3600 + part["minute"] * 60 + part["second"]
        if self.dialect == Dialect.NATIVE:
            seconds -= part["sign"] * (part["zone_hours"] * 3600 + part["zone_minutes"] * 60)
        return [np.where(is_valid, days if is_date else seconds, np.nan)]


class Places(PointDistance):
    """As points on the unit sphere, where neither the poles nor the date line are special."""

    cost = 2.0
    method = "grid"

    def coordinates(self, texts: pl.Series) -> list[Array]:
        bare = texts.str.replace(r"\A\s*(?:<[^>]*>|SRID=[0-9]+;)?\s*", "")
        found = bare.str.extract_all(_NUMBER)
        first, second = (np.radians(numbers(found.list.get(n, null_on_oob=True))) for n in (0, 1))
        is_wkt = bare.str.contains(r"\A(?i:POINT)").to_numpy()
        # Dropping the letter of "33.9 S" would move the place to the other half of the world.
        is_valid = ((found.list.len() == 2) & ~bare.str.contains(r"[0-9][\s°]*[SW]\b")).to_numpy()
        latitude = np.where(is_valid & ~np.isnan(first + second), np.where(is_wkt, second, first), np.nan)
        latitude[np.abs(latitude) > math.pi / 2] = np.nan  # Most likely a longitude.
        longitude = np.where(is_wkt, first, second)
        axes = np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)
        return [np.round(axis, 14) for axis in axes]  # So that a pole is one point, and so is 180° east and west.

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
    """`lowerThan` and `greaterThan`: by number if both values are numbers, and otherwise by text."""

    @cached_property
    def _orders(self) -> list[tuple[Array, Array]]:
        ranks = np.split(pl.concat(self.texts).rank("dense").to_numpy().astype(np.float64), [len(self.texts[0])])
        return [(numbers(texts), rank) for texts, rank in zip(self.texts, ranks, strict=True)]

    def between(self, a: Array, b: Array) -> Array:
        (left, left_ranks), (right, right_ranks) = self._orders
        numeric = left[a] - right[b]
        lead = np.where(np.isnan(numeric), left_ranks[a] - right_ranks[b], numeric)
        if (self.compare.metric == "lowerThan") != self.compare.flipped:
            lead = -lead
        return np.where(lead >= 0 if self.settings["orEqual"] else lead > 0, 0.0, 1.0)
