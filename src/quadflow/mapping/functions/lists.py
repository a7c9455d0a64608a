"""Functions of all the values that an item has."""

import ast
from contextlib import suppress

import polars as pl

from quadflow.core.columns import positions
from quadflow.mapping.functions.function import TEXTS, Computed, on_distinct, whole_number


def sliced(lists: pl.Series, start: str, end: str = "") -> pl.Series:
    """Positions count from 0, or from the end if they are negative."""
    length = pl.lit(lists).list.len().cast(pl.Int64)

    def position(setting: str) -> pl.Expr:
        number = whole_number(setting)
        return (length + number).clip(0) if number < 0 else pl.min_horizontal(length, number)

    first, last = position(start), position(end) if end else length
    return pl.select(pl.lit(lists).list.slice(first, (last - first).clip(0))).to_series()


def item(lists: pl.Series, position: str) -> pl.Series:
    return lists.list.get(whole_number(position), null_on_oob=True)


def contains(lists: pl.Series, values: pl.Series) -> pl.Series:
    rows = pl.DataFrame({"row": positions(len(lists)), "item": lists, "value": values}).explode("item")
    return positions(len(lists)).is_in(rows.filter(pl.col("item") == pl.col("value"))["row"].implode())


def written_items(values: pl.Series) -> Computed:
    """The items of texts such as `['a', 'b']`, which Morph-KGC takes for lists. Another text is its only item."""
    return on_distinct(lambda text: [text] if (items := _items(text)) is None else items, values, gives=TEXTS)


def written_slice(lists: pl.Series, start: str, end: str = "") -> Computed:
    """As `sliced`, but a slice of one text such as `['a', 'b']` is such a text again."""
    wanted = slice(whole_number(start), whole_number(end) if end else None)

    def compute(texts: list[str]) -> list[str]:
        items = _items(texts[0]) if len(texts) == 1 else None
        return texts[wanted] if items is None else [repr(items[wanted])]

    return on_distinct(compute, lists, gives=TEXTS)


def _items(text: str) -> list[str] | None:
    if text.startswith("["):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return [str(item) for item in ast.literal_eval(text)]
    return None
