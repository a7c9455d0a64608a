"""Three generators that give the answers of SemTK's sample service. Locations and elevations are made up."""

import numpy as np
import pandas as pd

EARTH_RADIUS_KM = 6372.8
NAUTICAL_MILES_PER_KM = 0.539957


def aircraft_location(aircraft: pd.DataFrame) -> pd.DataFrame:
    """Every aircraft is at the same spot."""
    return (
        aircraft[["aircraftUri", "tailNumber"]]
        .assign(latitude=42.8246365, longitude=-73.8859444)
        .drop(columns="tailNumber")
    )


def elevation(places: pd.DataFrame) -> pd.DataFrame:
    """A thousand feet more than the latitude."""
    places = places[["location", "latitude", "longitude"]]
    return places[["location"]].assign(elevation=np.floor(_degrees(places["latitude"])) + 1000)


def distance(origins: pd.DataFrame, targets: pd.DataFrame) -> pd.DataFrame:
    """The great-circle distance from each origin to each target."""
    left, right = ([f"location{n}", f"latitude{n}", f"longitude{n}"] for n in (1, 2))
    pairs = origins[left].merge(targets[right], how="cross")
    north1, east1, north2, east2 = (np.radians(_degrees(pairs[name])) for name in [*left[1:], *right[1:]])
    haversine = np.sin((north2 - north1) / 2) ** 2 + np.sin((east2 - east1) / 2) ** 2 * np.cos(north1) * np.cos(north2)
    miles = 2 * np.arcsin(np.sqrt(np.minimum(haversine, 1))) * EARTH_RADIUS_KM * NAUTICAL_MILES_PER_KM
    return pairs[["location1", "location2"]].assign(distanceNm=miles).dropna(subset="distanceNm")


def _degrees(texts: "pd.Series[str]") -> "pd.Series[float]":
    """With the precision of the 32-bit floats that SemTK's samples use."""
    return texts.astype("float32").astype("float64")
