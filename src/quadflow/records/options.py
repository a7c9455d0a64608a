"""The keys that settle how a file is read, where the file itself leaves it open."""

import codecs
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from quadflow.core.models import Model, Scalar

SQL_ROWS = "sql rows"  # What a query's rows are saved as. No file of a user's has this format.
RECORD_FORMATS = {
    **dict.fromkeys(["csv", "tsv", "tab", "txt"], "csv"),
    **dict.fromkeys(["jsonl", "ndjson"], "jsonl"),
    **dict.fromkeys(["xlsx", "xlsm", "xls", "ods"], "xlsx"),  # One reader tells workbooks apart by their content.
    "json": "json",
    "parquet": "parquet",
    "xml": "xml",
    "zip": "zip",
    SQL_ROWS: SQL_ROWS,
}
_RecordFormat = Literal["csv", "json", "jsonl", "xlsx", "xls", "ods", "parquet", "xml", "zip"]
_RdfFormat = Literal["ttl", "nt", "nq", "trig", "rdf", "jsonld"]


def _encoding(name: str) -> str:
    try:
        b"x".decode(name, "ignore")
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding. Try utf-8, windows-1252 or shift_jis.") from None
    return codecs.lookup(name).name


def _separator(text: str) -> str:
    separator = "\t" if text in ("tab", r"\t") else text
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise ValueError(f"{text!r} cannot separate cells. Give one ASCII character, or `tab`.")
    return separator


def _quote(text: str) -> str:
    if len(text) != 1 or text.isspace() or text.isalnum() or text in ",;\\":
        raise ValueError(f"{text!r} cannot quote cells. Give one character such as ', or set `quotes: false`.")
    return text


class ReadOptions(Model):
    format: Literal[_RecordFormat, _RdfFormat] | None = None
    """The format, where the file's extension does not tell it. For a `.zip`, that of the files in it."""
    member: str | None = None
    """The name of a file in a zip archive, or a pattern. By default all its files are read."""
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8"
    """The encoding of text files that state none, by a byte order mark or an XML declaration."""
    separator: Annotated[str, AfterValidator(_separator)] | None = None
    """The character between CSV cells. By default comma, semicolon, tab or bar, whichever fits."""
    quotes: bool | None = None
    """Whether a CSV cell that starts with a quote is a quoted one. By default it is, unless it holds whole rows."""
    quote: Annotated[str, AfterValidator(_quote)] = '"'
    """The character around quoted CSV cells."""
    comment: Annotated[str, Field(min_length=1)] | None = None
    """What the lines of a CSV file that are comments start with, such as `#`."""
    escapes: Literal["backslash"] | None = None
    """For a CSV file that writes a quote, tab or line end after a backslash, as database dumps do."""
    header_row: int | None = Field(None, ge=0)
    """The row with the column names, counted from 1. By default it is found. With 0, the columns are 1, 2 and so on."""
    header_rows: int | None = Field(None, ge=1, le=10)
    """How many rows the header has. `Height` above `min` names the column `Height min`."""
    columns: list[Scalar] = Field(default_factory=list)
    """Names for the columns of a table without a header, or in place of those in `header_row`."""
    skip_rows: int = Field(0, ge=0)
    """Rows right below the header that are not records, such as a row of units."""
    footer_rows: int | None = Field(None, ge=0)
    """Filled rows at the end that are not records, such as totals."""
    short_rows: Literal["fail", "pad"] = "fail"
    """Whether a CSV row with too few cells is an error or ends in empty cells."""
    trim: bool = True
    """Whether spaces around a cell's text are dropped."""
    sheet: Scalar | None = None
    """The sheet of a workbook. By default the only one with the mapping's columns."""
    records: str | None = None
    """The path to the records in a JSON document, or their XPath in an XML document."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for numbers such as 1,234 that the rest of the file does not settle."""
    dates: Literal["day-first", "month-first", "serial"] | None = None
    """The order in dates such as 03/04/2024, where the file does not settle it; or `serial` for Excel's day numbers."""
    null_values: list[Scalar] = Field(default_factory=list)
    """Texts that mean "no value", such as `n/a`. By default only an empty cell does."""
    contexts: dict[str, str] = Field(default_factory=dict)
    """For JSON-LD: the file in the project that holds each remote context, by its address. None is fetched."""
