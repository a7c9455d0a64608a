import io
import uuid

import polars as pl
import pytest
from arro3.core import Array, DataType, Field, Schema, Table
from arro3.io import write_parquet

from quadflow.errors import DataError
from support.files import mapped

KEY = uuid.UUID("b2976d27-3fc9-4f35-921e-add2d780b065")


def saved(**columns):
    pl.DataFrame(columns).write_parquet(content := io.BytesIO())
    return content.getvalue()


def with_column(column):
    """A file as DuckDB or Spark write it, without the schema that Arrow adds."""
    table = Table.from_pydict({"id": Array(["a"], DataType.string()), "v": column})
    write_parquet(table, content := io.BytesIO(), skip_arrow_metadata=True)
    return content.getvalue()


def test_a_uuid_has_its_usual_spelling_and_other_bytes_are_base64(project):
    assert mapped(project, "a.parquet", with_column(Array([KEY.bytes], DataType.binary(16))), ["v"]) == {
        f'<a> <v> "{KEY}"'
    }
    assert mapped(project, "a.parquet", saved(id=["a"], v=[b"\xff"]), ["v"]) == {'<a> <v> "/w=="'}


@pytest.mark.parametrize(
    ("extension", "column", "text"),
    [
        ("arrow.uuid", Array([KEY.bytes], DataType.binary(16)), KEY),
        ("arrow.json", Array(["[]"], DataType.string()), "[]"),
    ],
)
def test_the_extension_types_of_arrow(project, extension, column, text):
    field = Field("v", column.type, metadata={"ARROW:extension:name": extension})
    write_parquet(Table.from_arrays([column], schema=Schema([field])), content := io.BytesIO())
    assert mapped(project, "a.parquet", content.getvalue(), ["v"], "ex:{$row}") == {f'<1> <v> "{text}"'}


def test_json_is_text(project):
    # In the footer, the column's name is followed by its old and its new mark of being text. Both become JSON's.
    content = with_column(Array(['{"n": 1}'], DataType.string()))
    assert content.count(b"\x01v\x25\x00\x4c\x1c") == 1
    content = content.replace(b"\x01v\x25\x00\x4c\x1c", b"\x01v\x25\x26\x4c\xcc")
    assert mapped(project, "a.parquet", content, ["v"]) == {'<a> <v> "{\\"n\\": 1}"'}


def test_an_interval_stops_the_run_and_empties_nothing(project):
    before = mapped(project, "a.parquet", saved(id=["a"], name=["Alder"]))
    # Twelve bytes become an interval by a mark after the column's name. The footer's length stands at the end.
    plain = with_column(Array([bytes(12)], DataType.binary(12)))
    footer_size = int.from_bytes(plain[-8:-4], "little") + 2
    content = (
        plain[:-8].replace(b"\x18\x01v\x00", b"\x18\x01v\x25\x2a\x00") + footer_size.to_bytes(4, "little") + b"PAR1"
    )
    with pytest.raises(DataError, match="its column 'v' holds intervals"):
        mapped(project, "a.parquet", content)
    assert project.quads() == before


def test_rows_that_the_library_leaves_out_are_missed(project, monkeypatch):
    monkeypatch.setattr(pl.LazyFrame, "collect_batches", lambda scan, chunk_size: [scan.head(1).collect()])
    with pytest.raises(DataError, match="has 2 rows, but only 1 could be read"):
        mapped(project, "a.parquet", saved(id=["a", "b"], name=["Alder", "Birch"]))


def test_a_file_that_is_cut_off(project):
    with pytest.raises(DataError, match="cut off"):
        mapped(project, "a.parquet", saved(id=["a"], name=["Alder"])[:-20])


def test_a_file_without_rows_still_has_its_columns_checked(project):
    with pytest.raises(DataError, match="has no column 'name'"):
        mapped(project, "a.parquet", saved(id=pl.Series(dtype=pl.String)))


@pytest.mark.parametrize(
    ("column", "field", "texts"),
    [
        (pl.Series([[1.5, float("inf"), None]]), "v", ["1.5", "INF"]),
        (pl.Series([{"deep": [1e-9, float("nan")]}]), "v.deep", ["1e-9", "NaN"]),
        (pl.Series([[b"\xff", b"\x00"]], dtype=pl.Array(pl.Binary, 2)), "v", ["/w==", "AA=="]),
        (pl.Series(["oak"], dtype=pl.Categorical), "v", ["oak"]),
        (pl.Series([2**100], dtype=pl.Int128), "v", [str(2**100)]),
        (pl.Series([{"k": 1}], dtype=pl.Map(pl.String, pl.Int64)), "v.k", ["1"]),
    ],
    ids=range(6),
)
def test_no_value_of_a_rarer_type_is_lost(project, column, field, texts):
    found = mapped(project, "a.parquet", saved(id=["a"], v=column), {"ex:v": field})
    assert found == {f'<a> <v> "{text}"' for text in texts}


@pytest.mark.parametrize("more", [{}, {"nested": [[b"\xff"], None]}])
def test_parquet_numbers(project, more):
    pl.DataFrame({"id": [1.0, 2.0], "n": [1.234, float("-inf")], **more}).write_parquet(project.root / "a.parquet")
    project.mapping(
        ["a.parquet"], {"node": "ex:{id}", "properties": {"ex:n": {"field": "n", "type": "xsd:double"}}}, decimal=","
    )
    assert project.build() == {'<1> <n> "1.234"^^<double>', '<2> <n> "-INF"^^<double>'}
