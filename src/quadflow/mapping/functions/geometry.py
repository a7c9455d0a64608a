"""Geometries as WKT, with the longitude first as GeoSPARQL has it."""

import polars as pl

from quadflow.core.columns import where
from quadflow.mapping.functions.function import Computed, checked, without_blanks
from quadflow.rdf.literals.columns import canonical_numbers, floats


def point(latitudes: pl.Series, longitudes: pl.Series) -> Computed:
    reasons = pl.select(
        pl.when(latitudes.is_null() & longitudes.is_not_null())
        .then(pl.lit("has a longitude but no latitude"))
        .when(longitudes.is_null() & latitudes.is_not_null())
        .then(pl.lit("is a latitude without a longitude"))
        .when(floats(latitudes).abs() > 90)
        .then(pl.lit("is not a latitude, which lies between -90 and 90"))
        .when(floats(longitudes).abs() > 180)
        .then(pl.concat_str(pl.lit("has the longitude "), longitudes, pl.lit(", which is not between -180 and 180")))
    ).to_series()
    points = "POINT (" + canonical_numbers(longitudes) + " " + canonical_numbers(latitudes) + ")"
    return Computed(where(reasons.is_null(), points), reasons)


def from_geojson(documents: pl.Series) -> Computed:
    import shapely  # Slow to import.

    # A feature may have no geometry.
    is_unlocated = documents.str.contains(r'"geometry"\s*:\s*null') & ~documents.str.contains('"coordinates"')
    documents = where(~is_unlocated, without_blanks(documents))
    geometries = shapely.from_geojson(documents.to_numpy(), on_invalid="ignore")
    texts = pl.Series(shapely.to_wkt(geometries, rounding_precision=-1).tolist(), dtype=pl.String)
    texts, reasons, _ = checked(documents, texts, "is not a geometry or feature in GeoJSON")
    west, south, east, north = (pl.Series(bounds).abs().fill_nan(0) for bounds in shapely.bounds(geometries).T)
    is_projected = (west > 180) | (east > 180) | (south > 90) | (north > 90)
    if is_projected.any():
        reason = pl.when(is_projected).then(pl.lit("has coordinates that are not longitude and latitude"))
        return Computed(where(~is_projected, texts), pl.select(reason.otherwise(reasons)).to_series())
    return Computed(texts, reasons)
