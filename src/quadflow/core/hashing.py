"""Hashes that may be stored: they depend on no class name, `repr` or library version."""

import hashlib
import json
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import TYPE_CHECKING

import msgspec
from pydantic import BaseModel

if TYPE_CHECKING:
    import polars as pl


def fingerprint(*inputs: object) -> str:
    """A hash of what something is made from: JSON's values, bytes, sets, spec models and msgspec Structs."""
    return hashlib.sha256(json.dumps(inputs, default=_as_json).encode()).hexdigest()[:32]


def _as_json(value: object) -> object:
    if isinstance(value, BaseModel):  # Without defaults, so that a new key in a release changes no fingerprint.
        return value.model_dump(by_alias=True, exclude_defaults=True, warnings=False)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(value, msgspec.Struct | date | time | timedelta | Decimal):
        return msgspec.to_builtins(value)
    raise TypeError(f"A {type(value).__name__} has no stable form. Fingerprint the plain values that it is made from.")


def stable_hash(*columns: "pl.Expr") -> "pl.Expr":
    """XXH3 of each row's values, as 64 bits. Polars' own `hash` is quicker, but may change with its version."""
    import polars as pl  # DAG parsing needs `fingerprint`, and must not import Polars.
    import polars_hash

    # The separator and the stand-in for null are characters that no RDF term holds unescaped.
    texts = [column.cast(pl.String).fill_null("\x01") for column in columns]
    hashes: pl.Expr = polars_hash.concat_str(texts, separator="\x00").nchash.xxh3_64()
    return hashes


def content_sum(rows: "pl.DataFrame") -> int:
    """A number for the rows, whatever their order, that adds up over the pieces of a table."""
    import polars as pl

    return int(rows.select(stable_hash(pl.all()).cast(pl.Int128).sum()).item())
