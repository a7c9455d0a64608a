"""SemTK's generator protocol: tables go in, and a table comes out."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from quadflow.errors import DataError
from quadflow.semtk.envelopes import checked_table, opened, table_json, table_success

# A table is a frame of strings in which null is no value. A generator takes one for each of its inputs, from 1.
Tables = Mapping[int, pl.DataFrame]


def read_table(value: Any) -> pl.DataFrame:
    """Raises `DataError` for anything that is not a table."""
    table = checked_table(value)
    return text_table(pl.DataFrame(table.rows, schema=dict.fromkeys(table.col_names, pl.String), orient="row"))


def text_table(frame: pl.DataFrame) -> pl.DataFrame:
    """With null for each empty cell. Columns go by position, since a name such as `^a$` would be a pattern."""
    return pl.DataFrame([column.cast(pl.String).replace("", None) for column in frame])


def request_body(tables: Tables) -> dict[str, str]:
    written = {str(index): table_json(table.columns, table.fill_null("").rows()) for index, table in tables.items()}
    return {"tables": json.dumps(written)}


def read_request(body: Any) -> dict[int, pl.DataFrame]:
    try:
        tables = {int(index): table for index, table in json.loads(body["tables"]).items()}
    except (ValueError, TypeError, KeyError, AttributeError):
        raise DataError(
            "the body needs `tables`: a string that holds JSON, with a table under each input's number"
        ) from None
    return {index: read_table(table) for index, table in tables.items()}


def answer_body(table: pl.DataFrame) -> dict[str, Any]:
    return table_success(table.columns, table.fill_null("").rows())


def read_answer(envelope: Any) -> pl.DataFrame:
    """Raises `FailedCall` for an envelope that is no success."""
    return read_table(opened(envelope, "table", "@table"))
