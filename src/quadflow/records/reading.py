"""Any file of records, as batches."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from quadflow.core.text import InputFile
from quadflow.records.batch import Batch
from quadflow.records.options import ReadOptions
from quadflow.records.paths import KEY, field_path, json_path


@dataclass(frozen=True)
class Expectations:
    """What the mapping knows that helps to read a file."""

    names: Collection[str] = ()  # Of its fields, by which a header is recognised.
    prefixes: dict[str, str] = field(default_factory=dict)
    json_path: bool = False  # Whether `records` is a JSONPath, which enters no list unasked.


def read_records(file: InputFile, format: str, options: ReadOptions, expected: Expectations) -> Iterator[Batch]:
    # Each reader is imported when needed, since their libraries take longer to load than a small file takes to map.
    if format == "csv":
        from quadflow.records.csv_files import read_csv

        return read_csv(file, options, expected.names)
    if format == "xlsx":
        from quadflow.records.workbooks import read_workbook

        return read_workbook(file, options, expected.names)
    if format == "parquet":
        from quadflow.records.parquet_files import read_parquet

        return read_parquet(file)
    if format == "xml":
        from quadflow.records.xml_files import read_xml

        return read_xml(file, options.records, expected.prefixes)
    from quadflow.records.json_files import read_json, read_json_lines

    path = (json_path if expected.json_path else field_path)(options.records) if options.records else None
    return read_json_lines(file, path) if format == "jsonl" else read_json(file, path, by_key=KEY in expected.names)
