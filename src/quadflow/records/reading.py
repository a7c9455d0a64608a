"""Any file of records, as batches."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from quadflow.core.messages import listing
from quadflow.core.text import InputFile, suffix_of
from quadflow.errors import DataError
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.records.batch import Batch
from quadflow.records.chunks import Chunk, Known, as_they_come
from quadflow.records.jsonpath import json_iterator
from quadflow.records.options import RECORD_FORMATS, SQL_ROWS, ReadOptions
from quadflow.records.paths import KEY, field_path


@dataclass(frozen=True)
class Expectations:
    """What the mapping knows that helps to read a file."""

    names: Collection[str] = ()  # The mapping's fields, by which a header is recognised.
    prefixes: dict[str, str] = field(default_factory=dict)
    # Whether `records` is RML's iterator, which may find nothing and enters no list unasked.
    has_iterator: bool = False


@dataclass(frozen=True)
class Content:
    """A file whose format is known: a key of `RDF_FORMATS`, or a value of `RECORD_FORMATS` other than "zip"."""

    file: InputFile
    format: str


def format_of(name: str, options: ReadOptions) -> str | None:
    """The format that the options or else the name's extension tell. An archive's is "zip", whatever it holds."""
    suffix = suffix_of(name)
    stated = suffix if suffix == "zip" else options.format or suffix
    return stated if stated in RDF_FORMATS else RECORD_FORMATS.get(stated)


def contents(file: InputFile, options: ReadOptions, format: str | None = None) -> list[Content]:
    """The file itself, or the files in it if it is a zip archive. `format` is for one whose name may not tell it."""
    format = "zip" if suffix_of(file.name) == "zip" else format or format_of(file.name, options)
    if format is None:
        fix = "Save it as .xlsx" if suffix_of(file.name) in ("xlsb", "numbers") else "Set `format`, or leave it out"
        raise DataError(f"{file.name}: its name does not tell a format that quadflow reads. {fix}.")
    if format != "zip":
        return [Content(file, format if format in RDF_FORMATS else RECORD_FORMATS[format])]
    inner = options.model_copy(update={"format": None}) if options.format == "zip" else options
    found = []
    for member in file.members(options.member):
        member_format = format_of(member.name, inner)
        if member_format is None or member_format == "zip":
            raise DataError(
                f"{member.name}: its name does not tell a format that quadflow reads in an archive. "
                "Choose the files to read with `member`, or set `format`."
            )
        found.append(Content(member, member_format))
    return found


def only_content(file: InputFile, options: ReadOptions, format: str | None = None) -> Content:
    """The one file of `contents`, for readers that cannot take several."""
    found = contents(file, options, format)
    if len(found) > 1:
        names = listing(content.file.member or "" for content in found)
        raise DataError(f"{file.name} holds several files: {names}. Name one with `member`.")
    return found[0]


def read_records(file: InputFile, format: str, options: ReadOptions, expected: Expectations) -> Iterator[Batch]:
    return (batch for chunk in read_chunks(file, format, options, expected, {}) for batch in chunk.read())


def read_chunks(
    file: InputFile, format: str, options: ReadOptions, expected: Expectations, known: Known
) -> Iterator[Chunk]:
    """There is at least one, with at least one batch."""
    content = only_content(file, options, format)
    file, format = content.file, content.format
    if format in RDF_FORMATS:
        raise DataError(f"{file.name} is RDF, but records are needed here.")
    # Each reader is imported when needed, since their libraries take longer to load than a small file takes to map.
    if format == "csv":
        from quadflow.records.csv_files import read_csv

        return read_csv(file, options, expected.names, known)
    if format == "xlsx":
        from quadflow.records.workbooks.reader import read_workbook

        return read_workbook(file, options, expected.names, known)
    if format == "parquet":
        from quadflow.records.parquet_files import read_parquet

        return read_parquet(file)
    if format == SQL_ROWS:
        from quadflow.records.sql_rows import read_rows

        return read_rows(file)
    if format == "xml":
        from quadflow.records.xml_files import read_xml

        # An XPath can reach outside its record.
        return as_they_come(read_xml(file, options.records, expected.prefixes, is_iterator=expected.has_iterator))
    from quadflow.records.json_files import read_json, read_json_lines

    path = (json_iterator if expected.has_iterator else field_path)(options.records) if options.records else None
    return read_json_lines(file, path) if format == "jsonl" else read_json(file, path, by_key=KEY in expected.names)
