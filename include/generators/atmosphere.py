"""Two generators for the demo's cache. They stand where a weather service would, and need no network."""

import numpy as np
import pandas as pd


def pressure(airports: pd.DataFrame) -> pd.DataFrame:
    """The air pressure in hectopascals at each elevation, in the International Standard Atmosphere."""
    metres = airports["feet"].astype(float) * 0.3048
    return airports[["airport"]].assign(hpa=(1013.25 * (1 - 2.25577e-5 * metres) ** 5.25588).round(1))


def boiling_point(airports: pd.DataFrame) -> pd.DataFrame:
    """The temperature at which water boils under each pressure, by the Antoine equation."""
    millimetres_of_mercury = airports["hpa"].astype(float) * 0.750062
    celsius = 1730.63 / (8.07131 - np.log10(millimetres_of_mercury)) - 233.426
    return airports[["airport"]].assign(celsius=celsius.round(1))
