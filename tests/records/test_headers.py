import pytest

from quadflow.errors import DataError
from support.files import built, mapped

TREES = {'<a> <name> "Alder"', '<b> <name> "Birch"'}
TWO_ROWS = "id,name,Height,,Girth,\n,,min,max,min,max\na,Alder,1,2,3,4\n"


@pytest.mark.parametrize(
    "content",
    [
        "a\tAlder\nb\tBirch\n",
        "\na,Alder\nb,Birch",
        "sep=;\na;Alder;1,5\nb;Birch;2,5\n",
        "a\tAlder\t1,2,3\nb\tBirch\t4,5,6\n",
    ],
)
def test_a_table_without_a_header_has_numbered_columns(project, content):
    assert mapped(project, "a.csv", content, {"ex:name": "2"}, "ex:{1}", header_row=0) == TREES


def test_the_spec_can_name_the_columns(project):
    assert mapped(project, "a.csv", "a;Alder\nb;Birch\n", columns=["id", "name"]) == TREES
    assert mapped(project, "a.csv", "x,x\na,Alder\nb,Birch\n", columns=["id", "name"], header_row=1) == TREES
    with pytest.raises(DataError, match="row 2: 3 cells in a table of 2 columns"):
        mapped(project, "a.csv", "a,Alder\nb,Birch,3\n", columns=["id", "name"])


@pytest.mark.parametrize("content", ["1\tAlder\n2\tBirch\n", "7,8\n2,1\n3,4\n", "a,Alder\n"])
def test_numbered_columns_never_cost_a_record(project, content):
    with pytest.raises(DataError, match="Set `header_row: 0` if it has no header"):
        mapped(project, "a.csv", content, ["2"], "ex:{1}")


def test_a_header_may_count_its_columns(project):
    assert mapped(project, "a.csv", "0,1\na,Alder\nb,Birch\n", {"ex:name": "1"}, "ex:{0}") == TREES


def test_without_a_header_two_separators_may_fit(project):
    with pytest.raises(DataError, match="',' or by ';'. Set `separator`"):
        mapped(project, "a.csv", "a;1,5\nb;2,5\n", ["2"], "ex:{1}", header_row=0)


@pytest.mark.parametrize("above", ["", "Trees\n", "Trees,,,,,\n\n"])
def test_a_header_of_two_rows_joins_its_names(project, above):
    found = mapped(project, "a.csv", above + TWO_ROWS + TWO_ROWS, ["name", "Height max", "girth min"], header_rows=2)
    assert found == {'<a> <name> "Alder"', '<a> <Height_max> "2"', '<a> <girth_min> "3"'}
    assert mapped(project, "a.csv", above + TWO_ROWS, header_rows=2) == {'<a> <name> "Alder"'}


def test_one_row_of_the_header_names_a_column_if_no_other_has_that_name(project):
    content = "id,name,Height,\n,,min,max\na,Alder,1,2\n"
    assert mapped(project, "a.csv", content, ["max"], header_rows=2) == {'<a> <max> "2"'}
    with pytest.raises(DataError, match="Write 'Height max' or 'Girth max'"):
        mapped(project, "a.csv", TWO_ROWS, ["max"], header_rows=2)


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        (TWO_ROWS, ["name"]),
        (TWO_ROWS, ["name", "Height max"]),
        ("id,Height,,name\n,min,max,\na,1,2,Alder\n", ["name"]),
        (",,Height,\nid,name,min,max\na,Alder,1,2\n", ["name", "Height max"]),
    ],
)
def test_a_second_header_row_is_never_a_record(project, content, fields):
    with pytest.raises(DataError, match="rows 1 and 2 look like a header of two rows"):
        mapped(project, "a.csv", content, fields, "ex:{$row}")


def test_a_draft_takes_no_record_for_the_header(project):
    project.write("a.csv", "id,name,Height,\n,,min,max\na,Alder,1,2\nb,Birch,5,6\n")
    project.spec("data", kind="map", sources=["a.csv"])
    with pytest.raises(DataError, match="rows 1 and 2 look like a header of two rows"):
        built(project)


def test_the_spec_can_say_that_the_header_has_one_row(project):
    found = mapped(project, "a.csv", "id,,name\n,x,Alder\n", node="ex:{$row}", header_rows=1)
    assert found == {'<2> <name> "Alder"'}
