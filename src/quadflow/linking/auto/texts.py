"""Values in the form in which they are compared: small Latin letters and digits, whatever the script."""

import html
import string
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from quadflow.core.columns import per_distinct, where
from quadflow.core.latin import lower_ascii
from quadflow.linking.arrays import Array, starts_of
from quadflow.linking.auto import kernels
from quadflow.linking.entities import Entities
from quadflow.linking.model import ValuePath

LONGEST = 400  # Of a path's text, in characters. What tells entities apart comes early.
_CODES = bytes((string.digits + string.ascii_lowercase).find(chr(byte)) + 1 for byte in range(256))
# Transliterations of one name differ mostly within these groups.
_SOUNDS = {
    **dict.fromkeys(["shch", "sch", "sh", "tch", "ch", "ts", "tz", "z"], "s"),
    **dict.fromkeys(["dzh", "zh", "dj", "kh", "gh", "h"], "g"),
    **{"ce": "se", "ci": "si", "ck": "k", "c": "k", "q": "k", "x": "ks", "ph": "f", "th": "t", "dh": "d", "bh": "b"},
    **{"ou": "u", "oo": "u", "w": "v", "y": "i", "j": "i"},
}
_DOUBLES = {letter * 2: letter for letter in string.ascii_lowercase}
# Some scripts write no vowels, and some have one letter for two of these consonants.
_CONSONANTS = {**dict.fromkeys("aeiou ", ""), "p": "b", "f": "b", "v": "b", "d": "t", "g": "k", "l": "r"}


def written(entities: Entities, path: ValuePath) -> pl.Series:
    """One text for each entity, with all its values of the path. It is empty if there are none."""
    rows = entities.values[path]
    if not rows["e"].is_unique().all():
        rows = rows.group_by("e", maintain_order=True).agg(pl.col("v").str.join(" "))
    texts = rows["v"].str.head(LONGEST)
    if rows.height == len(entities):
        return texts
    return pl.repeat("", len(entities), dtype=pl.String, eager=True).scatter(rows["e"], texts)


def joined(columns: Sequence[pl.Series]) -> pl.Series:
    if len(columns) == 1:
        return columns[0]
    present = (pl.lit(where(column != "", column)) for column in columns)
    return pl.select(pl.concat_str(present, separator=" ", ignore_nulls=True)).to_series()


def in_latin(texts: pl.Series) -> pl.Series:
    """The texts in lower-case ASCII, with HTML's entities read."""
    has_entity = texts.str.contains(r"&#?\w+;")
    if has_entity.any():
        texts = per_distinct(where(has_entity, texts), html.unescape).fill_null(texts)
    return lower_ascii(texts)


def words(latin: pl.Series) -> pl.Series:
    """Letters and digits, with one space for whatever stood between them."""
    return latin.str.replace_all(r"[^a-z0-9 ][^a-z0-9]*| [^a-z0-9]+", " ").str.strip_chars()


def sounds(texts: pl.Series) -> pl.Series:
    return texts.str.replace_many(_SOUNDS, leftmost=True).str.replace_many(_DOUBLES)


def consonants(sounded: pl.Series) -> pl.Series:
    return sounded.str.replace_many(_CONSONANTS).str.replace_many(_DOUBLES)


def letters(texts: pl.Series) -> kernels.Rows:
    """Texts of `words`, as the kernels take them."""
    codes = texts.str.join("").item().encode().translate(_CODES)
    return starts_of(texts.str.len_bytes().to_numpy()), np.frombuffer(codes, np.uint8)


def _table_size(letters: int) -> int:
    """How many numbers tokens are spread over. Long texts repeat theirs, so they need fewer for each letter."""
    size = min(4 * letters + 2**16, max(letters // 4, 2**20))
    return size + 1 if size % kernels.LETTERS == 0 else size


class Tokens:
    """Texts as sets of words, or of runs of so many letters. The rarer a token is, the more it weighs."""

    def __init__(self, texts: kernels.Rows, length: int = 0) -> None:
        self.count = len(texts[0]) - 1
        self.size = kernels.LETTERS**3 if length == 3 else _table_size(len(texts[1]))
        self.rows = kernels.tokenize(texts, length, self.size)
        self.holders = np.bincount(self.rows[1], minlength=self.size).astype(np.float32)
        rarity = np.log1p(self.count / np.maximum(self.holders, 1))
        self.weights = rarity**2 if length else rarity

    @cached_property
    def totals(self) -> Array:
        everyone = np.arange(self.count, dtype=np.int32)
        return kernels.shared_weights(self.rows, self.weights, everyone, everyone)

    def cosines(self, i: Array, j: Array) -> Array:
        shared = kernels.shared_weights(self.rows, self.weights, i, j)
        return np.asarray(shared / np.maximum(np.sqrt(self.totals[i] * self.totals[j]), 1e-9))

    def overlaps(self, i: Array, j: Array) -> tuple[Array, Array]:
        """How much of the shorter text is in the longer one, and the reverse."""
        shared, ours, theirs = kernels.shared_weights(self.rows, self.weights, i, j), self.totals[i], self.totals[j]
        return shared / np.minimum(ours, theirs).clip(1e-9), shared / np.maximum(ours, theirs).clip(1e-9)
