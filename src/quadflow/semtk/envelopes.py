"""SemTK's tables and envelopes as plain JSON. Light enough for the web server."""

from collections.abc import Sequence
from typing import Any

import msgspec

from quadflow.core.messages import excerpt
from quadflow.core.redaction import masked
from quadflow.errors import DataError, QuadflowError


class FailedCall(QuadflowError):
    """A well-formed answer that says that the call failed."""


class _TextTable(msgspec.Struct):
    col_names: list[str]
    col_type: list[Any]
    rows: list[list[str | None]]


def table_json(names: Sequence[str], rows: Sequence[Sequence[str]]) -> dict[str, Any]:
    return {
        "col_names": names,
        "col_type": ["String"] * len(names),
        "rows": rows,
        "col_count": len(names),
        "row_count": len(rows),
        "type": "TABLE",
    }


def checked_table(value: Any) -> _TextTable:
    """Raises `DataError` for anything that is not a table."""
    try:
        table = msgspec.convert(value, _TextTable)
    except msgspec.ValidationError as error:
        raise DataError(f"not a table of texts: {error}") from None
    names = table.col_names
    if len(set(names)) < len(names):
        raise DataError(f"a table has the column {next(name for name in names if names.count(name) > 1)!r} twice")
    if len(table.col_type) != len(names):
        raise DataError(f"a table has {len(names)} `col_names`, but {len(table.col_type)} of `col_type`")
    for number, row in enumerate(table.rows, 1):
        if len(row) != len(names):
            raise DataError(f"row {number} of a table has {len(row)} cells under {len(names)} columns")
    if value.get("row_count", len(table.rows)) not in (len(table.rows), str(len(table.rows))):
        raise DataError(f"a table has {len(table.rows)} rows, but a `row_count` of {excerpt(value['row_count'])}")
    return table


def success(**results: Any) -> dict[str, Any]:
    return {"status": "success", "message": "operations succeeded.", "simpleresults": results}


def table_success(names: Sequence[str], rows: Sequence[Sequence[str]]) -> dict[str, Any]:
    return table_envelope(table_json(names, rows))


def table_envelope(table: dict[str, Any]) -> dict[str, Any]:
    return {"status": "success", "message": "operations succeeded.", "table": {"@table": table}}


def failure(*reasons: str) -> dict[str, Any]:
    return {"status": "failure", "message": "operations failed.", "rationale": "||".join(reasons)}


def opened(envelope: Any, *path: str) -> Any:
    """What a successful envelope holds at a path. Raises `FailedCall` for any other envelope."""
    if not isinstance(envelope, dict):
        raise FailedCall(f"its answer is no envelope, but {excerpt(envelope)}")
    if "error" in envelope or "message" not in envelope or envelope.get("status") != "success":
        reasons = [str(envelope[key]) for key in ("rationale", "error") if envelope.get(key)]
        stated = "; ".join(reasons).replace("||", "; ") or f"its answer is not a success: {excerpt(envelope, 200)}"
        raise FailedCall(masked(stated)[:1000])  # A cut could leave half of a secret unmasked.
    for key in path:
        if not isinstance(envelope, dict) or key not in envelope:
            raise FailedCall(f"its answer has no `{'.'.join(path)}`")
        envelope = envelope[key]
    return envelope
