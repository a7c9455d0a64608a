"""GeoSPARQL's distance and simple-features relations, for WKT and GeoJSON in longitude and latitude."""

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

from quadflow.core.columns import where
from quadflow.errors import DataError, UsageError
from quadflow.rdf.vocabulary import PREFIXES
from quadflow.sparql.functions.column import Column, first_of
from quadflow.sparql.keys import numbered

Geometries = NDArray[np.object_]
Vectors = NDArray[np.float64]

_EARTH_RADIUS = 6_371_008.8  # The mean one, in metres.
_UOM = "http://www.opengis.net/def/uom/OGC/1.0/"
_QUDT = "http://qudt.org/vocab/unit/"
_UNITS_PER_RADIAN = {
    f"{_UOM}metre": _EARTH_RADIUS,
    f"{_UOM}kilometre": _EARTH_RADIUS / 1000,
    f"{_UOM}radian": 1.0,
    f"{_UOM}degree": float(np.degrees(1)),
    f"{_QUDT}M": _EARTH_RADIUS,
    f"{_QUDT}KiloM": _EARTH_RADIUS / 1000,
}
_LONGITUDE_FIRST = "http://www.opengis.net/def/crs/OGC/1.3/CRS84"
_LATITUDE_FIRST = "http://www.opengis.net/def/crs/EPSG/0/4326"
# An edge is straight in degrees, not on the globe. Pieces of this length are within a metre or so of being both.
_PIECE_DEGREES = 0.05
_MOST_DEGREES = (360, 90.001)  # Some count longitudes from 0 to 360, and rounding may overshoot a pole.


def relation(name: str, left: Column, right: Column) -> Column:
    first, second = _geometries(left), _geometries(right)
    holds = pl.Series(getattr(shapely, name.lower())(first, second), dtype=pl.Boolean)
    return Column(where(pl.Series(shapely.is_geometry(first) & shapely.is_geometry(second)), holds))


def distance(left: Column, right: Column, unit: Column) -> Column:
    """The shortest distance on a sphere."""
    units = first_of([unit.iris, where(unit.has_type(["anyURI"]), unit.text)])
    if unknown := set(units.drop_nulls().unique()) - _UNITS_PER_RADIAN.keys():
        raise UsageError(f"geof:distance cannot measure in <{min(unknown)}>. Use <{_UOM}metre>.")
    first, second = _geometries(left), _geometries(right)
    _check_degrees(first)
    _check_degrees(second)
    is_known = (shapely.get_num_coordinates(first) > 0) & (shapely.get_num_coordinates(second) > 0)
    are_points = is_known & (shapely.get_type_id(first) == 0) & (shapely.get_type_id(second) == 0)
    angles = np.full(len(first), np.nan)
    angles[are_points] = _angles(_vectors(first[are_points]), _vectors(second[are_points]))
    for row in np.flatnonzero(is_known & ~are_points):
        a, b = first[row], second[row]
        angles[row] = 0 if a.intersects(b) else min(_nearest(a, b), _nearest(b, a))
    scale = units.replace_strict(_UNITS_PER_RADIAN, default=None, return_dtype=pl.Float64)
    return Column(pl.Series(angles, nan_to_null=True) * scale)


def _geometries(column: Column) -> Geometries:
    """None for each term that is no well-formed geometry."""
    numbering = numbered(column.terms.to_frame())
    terms = column.gather(numbering.firsts)
    wkt, geojson = (
        where(terms.suffix == f"^^<{PREFIXES['geo']}{name}Literal>", terms.text) for name in ("wkt", "geoJSON")
    )
    systems = wkt.str.extract(r"\A\s*<([^>]*)>").str.replace("^https:", "http:")
    if unknown := set(systems.drop_nulls()) - {_LONGITUDE_FIRST, _LATITUDE_FIRST}:
        raise DataError(f"A geometry uses the reference system <{min(unknown)}>. Convert it to CRS84 or EPSG:4326.")
    try:
        geometries: Geometries = shapely.from_wkt(wkt.str.replace(r"\A\s*<[^>]*>", "").to_numpy(), on_invalid="ignore")
    except NotImplementedError:
        raise DataError("A geometry has a curve, such as a CIRCULARSTRING. Convert it to straight lines.") from None
    is_json = geojson.is_not_null().to_numpy()
    geometries[is_json] = shapely.from_geojson(geojson.drop_nulls().to_numpy(), on_invalid="ignore")
    is_swapped = (systems == _LATITUDE_FIRST).fill_null(False).to_numpy()
    geometries[is_swapped] = shapely.transform(geometries[is_swapped], np.fliplr)
    coordinates, owners = shapely.get_coordinates(geometries, return_index=True)
    geometries[owners[~np.isfinite(coordinates).all(axis=1)]] = None
    return geometries.take(numbering.numbers.to_numpy())


def _check_degrees(geometries: Geometries) -> None:
    """Metres of a projection, or a latitude in the place of a longitude, would give a distance that means nothing."""
    corners = shapely.bounds(geometries).reshape(-1, 2)
    if len(outside := corners[(np.abs(corners) > _MOST_DEGREES).any(axis=1)]):
        x, y = outside[0]
        raise DataError(f"A geometry's corner {x:.10g} {y:.10g} is no longitude and latitude. Convert it to CRS84.")


def _vectors(geometries: Geometries | list[shapely.Geometry] | shapely.Geometry) -> Vectors:
    """The vertices as vectors of length 1 from the earth's centre."""
    longitude, latitude = np.radians(shapely.get_coordinates(geometries)).T
    return np.column_stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    )


def _angles(first: Vectors, second: Vectors) -> Vectors:
    angles: Vectors = np.arctan2(np.linalg.norm(np.cross(first, second), axis=-1), np.sum(first * second, axis=-1))
    return angles


def _outlines(geometry: shapely.Geometry) -> list[shapely.Geometry]:
    """Its points, lines and rings."""
    if isinstance(geometry, shapely.geometry.base.BaseMultipartGeometry):
        return [outline for part in geometry.geoms for outline in _outlines(part)]
    outlines = shapely.get_rings(geometry) if isinstance(geometry, shapely.Polygon) else [geometry]
    # GEOS cannot divide a line whose vertices all coincide.
    return [
        shapely.segmentize(outline, _PIECE_DEGREES) if shapely.length(outline) else outline
        for outline in outlines
        if not shapely.is_empty(outline)
    ]


def _nearest(source: shapely.Geometry, target: shapely.Geometry) -> float:
    """The smallest angle from a vertex of one geometry to a vertex or edge of the other."""
    points, best = _vectors(_outlines(source)), np.pi
    for vertices in map(_vectors, _outlines(target)):
        normals = np.cross(vertices[:-1], vertices[1:])
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
        past_start, before_end = np.cross(normals, vertices[:-1]), np.cross(vertices[1:], normals)
        for batch in np.array_split(points, min(len(points), len(points) * len(vertices) // 1_000_000 + 1)):
            closest = vertices[(batch @ vertices.T).argmax(axis=1)]
            is_abreast = (batch @ past_start.T > 0) & (batch @ before_end.T > 0)
            to_edges = np.arcsin(np.abs(batch @ normals.T)[is_abreast].clip(0, 1))
            best = min(to_edges.min(initial=best), _angles(batch, closest).min())
    return float(best)
