"""Which texts the XML Schema datatypes accept (XSD 1.1, part 2)."""

import polars as pl

from quadflow.core.columns import matches
from quadflow.rdf.vocabulary import XSD
from quadflow.rdf.xsd import INTEGER_RANGES, PATTERNS


def is_valid(values: pl.Series, datatype: str) -> pl.Series:
    """Whether each text is in the datatype's lexical space. Datatypes from elsewhere accept any text."""
    name = datatype.removeprefix(XSD)
    if name not in PATTERNS:
        return values.is_null() | True
    valid = matches(values, PATTERNS[name])
    low, high = INTEGER_RANGES.get(name, (None, None))
    if low is None and high is None:
        return valid
    # Digits that overflow 128 bits lie beyond every bound, on the side of their sign.
    overflow = pl.when(values.str.starts_with("-")).then(-(2**100)).otherwise(2**100)
    numbers = pl.select(pl.coalesce(values.cast(pl.Int128, strict=False), overflow)).to_series()
    if low is not None:
        valid &= numbers >= low
    if high is not None:
        valid &= numbers <= high
    return valid
