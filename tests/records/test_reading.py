import gzip

import polars as pl
import pytest

from quadflow.errors import DataError
from support.files import mapped, xlsx, zipped

TABLE = "id,name\na,Alder\n"
ALDER = {'<a> <name> "Alder"'}


@pytest.mark.parametrize(
    ("files", "keys"),
    [
        ({"export/": "", "export/A.CSV": TABLE, "__MACOSX/export/._A.CSV": "\0\5"}, {}),
        ({"a.csv": TABLE.encode("utf-16")}, {"format": "csv"}),
        ({"a.dat": TABLE}, {"format": "csv"}),
        ({"a.csv.gz": gzip.compress(TABLE.encode())}, {}),
        ({"a.json": '[{"id": "a", "name": "Alder"}]'}, {}),
        ({"a.xlsx": xlsx([["id", "name"], ["a", "Alder"]])}, {}),
        ({"read me.pdf": "", "gtfs/stops.txt": TABLE, "gtfs/trips.txt": "x\n"}, {"member": "stops.txt"}),
    ],
    ids=range(7),
)
def test_a_file_in_an_archive(project, files, keys):
    assert mapped(project, "a.zip", zipped(files), **keys) == ALDER


def test_parquet_in_an_archive(project):
    pl.read_csv(TABLE.encode()).write_parquet(project.root / "a.parquet")
    assert mapped(project, "a.zip", zipped({"a.parquet": (project.root / "a.parquet").read_bytes()})) == ALDER


def damaged(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


LONG = "id,name\n" + "".join(f"{number},tree {number * number}\n" for number in range(300))


@pytest.mark.parametrize(
    ("name", "content", "keys", "message"),
    [
        ("a.zip", zipped({"a.csv": TABLE})[:-30], {}, "a.zip is not a whole zip archive"),
        ("a.zip", damaged(zipped({"a.csv": LONG})), {}, "a.zip/a.csv is not a whole zip archive"),
        ("a.zip", zipped({}), {}, "empty archive"),
        ("a.zip", zipped({"a.csv": TABLE, "a.pdf": ""}), {}, "a.zip/a.pdf: .*`member`"),
        ("a.zip", zipped({"a.csv": TABLE}), {"member": "b.csv"}, "no member 'b.csv'. It holds a.csv"),
        ("a.csv", zipped({"a.csv": TABLE}), {}, "not text: it is a zip archive"),
        ("a.csv", gzip.compress(TABLE.encode()), {}, "not text: it is gzipped"),
        ("a.csv.gz", gzip.compress(LONG.encode())[:-200], {}, "not a whole gzip file"),
        ("a.jsonl.gz", b"", {}, "not a whole gzip file"),
    ],
    ids=range(9),
)
def test_a_packed_file_that_cannot_be_read_whole(project, name, content, keys, message):
    with pytest.raises(DataError, match=message):
        mapped(project, name, content, **keys)
