"""Functions that give true or false. As in a CSV file, no value is the same as an empty text."""

import polars as pl

from quadflow.core.columns import where
from quadflow.mapping.functions.function import Computed, checked, without_blanks

_TRUE, _FALSE = ["true", "1"], ["false", "0"]
_TRUE_WORDS, _FALSE_WORDS = ["yes", "on"], ["no", "off"]
# Morph-KGC runs a condition's text as Python. Its users fill templates such as "'{day}' == '1'".
_COMPARISON = r"""\A\s*('[^'\\]*'|"[^"\\]*")\s*([=!]=)\s*('[^'\\]*'|"[^"\\]*")\s*\z"""


def truth(values: pl.Series, *, reads_words: bool = False) -> Computed:
    """No value is false."""
    text = without_blanks(values).str.strip_chars().str.to_lowercase()
    is_true = text.is_in(_TRUE + _TRUE_WORDS if reads_words else _TRUE)
    results = where(is_true | text.is_in(_FALSE + _FALSE_WORDS if reads_words else _FALSE), is_true)
    if results.null_count() > text.null_count():
        left, sign, right = values.str.extract_groups(_COMPARISON).struct.unnest()
        is_equal = left.str.slice(1).str.head(-1) == right.str.slice(1).str.head(-1)
        results = results.fill_null(is_equal == (sign == "=="))
    reasons = checked(values, results, "is neither true nor false").reasons
    return Computed(results.zip_with(text.is_not_null(), text.is_not_null()), reasons)


def equal(left: pl.Series, right: pl.Series) -> pl.Series:
    return left.fill_null("") == right.fill_null("")


def count_true(lists: pl.Series) -> pl.Series:
    return lists.list.count_matches("true")
