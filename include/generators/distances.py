"""A generator for the demo's federation: distances between places, worked out when a query asks for them."""

import numpy as np
import pandas as pd

EARTH_RADIUS_KM = 6371.0


def great_circle(origins: pd.DataFrame, targets: pd.DataFrame) -> pd.DataFrame:
    pairs = origins.merge(targets, how="cross", suffixes=("1", "2"))
    north1, east1, north2, east2 = (np.radians(pairs[name].astype(float)) for name in ("lat1", "lon1", "lat2", "lon2"))
    haversine = np.sin((north2 - north1) / 2) ** 2 + np.cos(north1) * np.cos(north2) * np.sin((east2 - east1) / 2) ** 2
    kilometres = 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(haversine.clip(upper=1)))
    return pairs[["from", "to"]].assign(km=kilometres.round(1))
