"""Tables as CSV that is safe to open in a spreadsheet."""

import polars as pl


def report_csv(table: pl.DataFrame, *, header: bool = True) -> bytes:
    """The table as CSV, with an apostrophe before each cell that a spreadsheet would run as a formula."""
    names = pl.DataFrame([table.columns], schema=dict.fromkeys(table.columns, pl.String), orient="row")
    cells = pl.all()
    is_formula = cells.str.contains(r"\A[=+\-@\t\r]") & ~cells.str.contains(r"\A-[0-9.]+(?:[eE][+-]?[0-9]+)?\z")
    rows = pl.concat([names, table.cast(pl.String)]) if header else table.cast(pl.String)
    safe = rows.select(pl.when(is_formula).then(cells.str.replace(r"\A", "'")).otherwise(cells).name.keep())
    return safe.write_csv(include_header=False).encode()
