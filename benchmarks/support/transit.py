"""A seeded timetable in the ten tables that GTFS-Madrid-Bench's mappings read."""

import numpy as np
import polars as pl

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_PLACES = ["Plaza Mayor", "Estación del Arte", "Ópera", 'Ciudad "Lineal"', "Sol, andén 2", "Núñez de Balboa"]
_STOPS_OF_A_TRIP = 20
_POINTS_OF_A_SHAPE = 200


class _Table:
    """Makes the columns of one table."""

    def __init__(self, chance: np.random.Generator, rows: int) -> None:
        self._chance = chance
        self.row = pl.int_range(rows, eager=True)

    def number(self, below: int) -> pl.Series:
        return pl.Series(self._chance.integers(below, size=len(self.row)))

    def key(self, prefix: str, below: int | None = None) -> pl.Series:
        """Each row's own key, or one of another table's."""
        return prefix + (self.row if below is None else self.number(below)).cast(pl.String)

    def one_of(self, values: list[str]) -> pl.Series:
        return pl.Series(values).gather(self.number(len(values)))

    def sometimes(self, values: pl.Series) -> pl.Series:
        return values.set(self.number(3) == 0, None)

    def degrees(self, whole: int) -> pl.Series:
        return (f"{whole}." + (self.number(10_000) * 10 + 100_001).cast(pl.String).str.slice(1)).cast(pl.Decimal(8, 5))

    def date(self, days: pl.Series | None = None) -> pl.Series:
        return (19_000 + (self.number(700) if days is None else days)).cast(pl.Date)


def _clock(minutes: pl.Series) -> pl.Series:
    hours, rest = ((part.cast(pl.String).str.zfill(2)) for part in (minutes // 60, minutes % 60))
    return hours + ":" + rest + ":00"


def timetable(stop_times: int) -> dict[str, pl.DataFrame]:
    """Each table by its name. Some foreign keys lead nowhere, and some cells are empty."""
    chance = np.random.default_rng(20)
    trips, stops, points = stop_times // _STOPS_OF_A_TRIP, stop_times // 50, stop_times // 2
    shapes, routes, services, agencies = max(points // _POINTS_OF_A_SHAPE, 1), trips // 50 + 1, trips // 20 + 1, 5
    columns = {}

    table = _Table(chance, stop_times)
    start = (table.row // _STOPS_OF_A_TRIP * 7) % 1200 + table.row % _STOPS_OF_A_TRIP * 3
    columns["STOP_TIMES"] = {
        "trip_id": "T" + (table.row // _STOPS_OF_A_TRIP).cast(pl.String),
        "arrival_time": _clock(start),
        "departure_time": _clock(start + 1),
        "stop_id": table.key("S", stops + stops // 50),
        "stop_sequence": table.row % _STOPS_OF_A_TRIP,
        "stop_headsign": table.sometimes(table.one_of(_PLACES)),
        "pickup_type": table.number(4),
        "drop_off_type": table.number(4),
        "shape_dist_traveled": table.number(30_000),
    }
    table = _Table(chance, trips)
    columns["TRIPS"] = {
        "route_id": table.key("R", routes),
        "service_id": table.key("V", services + 2),
        "trip_id": table.key("T"),
        "trip_headsign": table.one_of(_PLACES),
        "trip_short_name": table.key("trip "),
        "direction_id": table.number(2),
        "block_id": table.sometimes(table.key("B", 100)),
        "shape_id": table.key("H", shapes),
        "wheelchair_accessible": table.number(3),
    }
    table = _Table(chance, points)
    columns["SHAPES"] = {
        "shape_id": "H" + (table.row // _POINTS_OF_A_SHAPE).cast(pl.String),
        "shape_pt_lat": table.degrees(40),
        "shape_pt_lon": table.degrees(-3),
        "shape_pt_sequence": table.row % _POINTS_OF_A_SHAPE,
        "shape_dist_traveled": table.number(30_000),
    }
    table = _Table(chance, stops)
    columns["STOPS"] = {
        "stop_id": table.key("S"),
        "stop_code": table.key("C"),
        "stop_name": table.one_of(_PLACES),
        "stop_desc": table.key("Calle ", 900),
        "stop_lat": table.degrees(40),
        "stop_lon": table.degrees(-3),
        "zone_id": table.sometimes(table.one_of(["A", "B1", "B2"])),
        "stop_url": table.key("http://example.org/stop/"),
        "location_type": table.number(3),
        "parent_station": table.sometimes(table.key("S", stops)),
        "stop_timezone": table.sometimes(table.one_of(["Europe/Madrid"])),
        "wheelchair_boarding": table.number(3),
    }
    table = _Table(chance, trips)
    columns["FREQUENCIES"] = {
        "trip_id": table.key("T"),
        "start_time": _clock(table.number(600)),
        "end_time": _clock(table.number(600) + 600),
        "headway_secs": table.number(900),
        "exact_times": table.number(2),
    }
    table = _Table(chance, routes)
    columns["ROUTES"] = {
        "route_id": table.key("R"),
        "agency_id": table.key("A", agencies),
        "route_short_name": table.key("L"),
        "route_long_name": table.one_of(_PLACES),
        "route_desc": table.sometimes(table.one_of(_PLACES)),
        "route_type": table.number(8),
        "route_url": table.key("http://example.org/route/"),
        "route_color": table.one_of(["2DBEF0", "ED1C24"]),
        "route_text_color": table.one_of(["FFFFFF", "000000"]),
    }
    table = _Table(chance, services)
    columns["CALENDAR"] = {
        "service_id": table.key("V"),
        **{day: table.number(2) for day in _DAYS},
        "start_date": table.date(),
        "end_date": table.date(),
    }
    table = _Table(chance, services * 10)
    columns["CALENDAR_DATES"] = {
        "service_id": "V" + (table.row // 10 + 1).cast(pl.String),
        "date": table.date(table.row % 10 * 30),
        "exception_type": table.number(2),
    }
    table = _Table(chance, agencies)
    columns["AGENCY"] = {
        "agency_id": table.key("A"),
        "agency_name": table.key("Agency "),
        "agency_url": table.key("http://example.org/agency/"),
        "agency_timezone": table.one_of(["Europe/Madrid"]),
        "agency_lang": table.one_of(["es", "en"]),
        "agency_phone": table.key("+34 900 000 00"),
        "agency_fare_url": table.key("http://example.org/fares/"),
    }
    table = _Table(chance, 1)
    columns["FEED_INFO"] = {
        "feed_publisher_name": table.key("Transportes de Ejemplo "),
        "feed_publisher_url": table.key("http://example.org/feed/"),
        "feed_lang": table.one_of(["es"]),
        "feed_start_date": table.date(),
        "feed_end_date": table.date(),
        "feed_version": table.key("v"),
    }
    return {name: pl.DataFrame(some) for name, some in columns.items()}
