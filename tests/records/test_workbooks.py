import datetime
import io
import zipfile

import openpyxl
import pytest

from quadflow.errors import DataError
from support.files import edited_zip, mapped, ods, ods_of, xls, xlsx, zipped

SHEET = "xl/worksheets/sheet1.xml"
each_format = pytest.mark.parametrize("save", [xlsx, xls, ods])


def values(project, save, rows, formats=None, **keys):
    quads = mapped(project, f"a.{save.__name__}", save([["id", "v"], *rows], formats), ["v"], **keys)
    return {quad[1 : quad.index(">")]: quad.partition(' "')[2][:-1] for quad in quads}


@each_format
def test_every_format_spells_its_values_alike(project, save):
    rows = [
        ["text", "two\nlines"],
        ["zip", 501],
        ["whole", 7.0],
        ["noise", 0.1 + 0.2],
        ["flag", True],
        ["day", datetime.date(2024, 3, 25)],
        ["midnight", datetime.datetime(2024, 3, 25)],
        ["moment", datetime.datetime(2024, 3, 25, 7, 8)],
        ["time", datetime.time(7, 8)],
        [],
        ["card", 4000123412341230.0],
        ["long", 1.23456789012345e18],
    ]
    assert values(project, save, rows, {(2, 1): "00000"}) == {
        "text": "two\\nlines",
        "zip": "00501",
        "whole": "7",
        "noise": "0.3",
        "flag": "true",
        "day": "2024-03-25",
        "midnight": "2024-03-25T00:00:00",
        "moment": "2024-03-25T07:08:00",
        "time": "07:08:00",
        "card": "4000123412341230",
        "long": "1234567890123450000",
    }


@pytest.mark.parametrize("save", [xlsx, xls])
def test_only_a_format_that_shows_a_time_makes_one(project, save):
    dates = ["[$-de-CH]dd.mm.yyyy", "[$-th-TH,107]d mmmm yyyy;@", '[$-x-sysdate]d"th" mmm', r"d\t\h mmm", "[White]d/m"]
    codes = [*dates, "[$-de-CH]dd.mm.yyyy hh:mm"]
    formats = {(row, 1): code for row, code in enumerate(codes, 1)}
    found = values(project, save, [[row, 45376] for row, _ in formats], formats)
    assert [found[str(row)] for row, _ in formats] == ["2024-03-25"] * len(dates) + ["2024-03-25T00:00:00"]


def test_a_built_in_date_format_of_east_asia(project):
    content = xlsx([["id", "v"], ["a", 45376]], {(1, 1): "mm-dd-yy"})
    content = edited_zip(content, "xl/styles.xml", b'numFmtId="14"', b'numFmtId="31"')
    assert mapped(project, "a.xlsx", content, ["v"]) == {'<a> <v> "2024-03-25"'}


@pytest.mark.parametrize(
    ("stored", "text"),
    [
        ("scan_x005F_x1200_a", "scan_x1200_a"),
        ("ax005F_b", "ax005F_b"),
        ("_xD83C__xDF33_", "🌳"),
        ("a_x0009_b", "a\\tb"),
    ],
)
def test_the_escapes_of_shared_strings_are_decoded_once(project, stored, text):
    strings = f'<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><si><t>{stored}</t></si></sst>'
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    content = edited_zip(xlsx([["id", "v"], ["a", 0]]), SHEET, b't="n"><v>0', b't="s"><v>0')
    listed = f'<Override PartName="/xl/texts.xml" ContentType="{kind}"/><Override'.encode()
    content = edited_zip(content, "[Content_Types].xml", b"<Override", listed)
    with zipfile.ZipFile(buffer := io.BytesIO(content), "a") as archive:
        archive.writestr("xl/texts.xml", strings)
    assert mapped(project, "a.xlsx", buffer.getvalue(), ["v"]) == {f'<a> <v> "{text}"'}


@each_format
def test_a_merged_cell_holds_for_each_of_its_rows(project, save):
    content = save([["id", "name"], ["a", "Oak"], ["b", None], ["c", None]], merges=[(1, 2, 1, 1)])
    assert mapped(project, f"a.{save.__name__}", content) == {'<a> <name> "Oak"', '<b> <name> "Oak"'}


@each_format
def test_a_header_of_two_rows(project, save):
    rows = [["id", "name", "Height", None], [None, None, "min", "max"], ["a", "Alder", 1, 2]]
    file, content = f"a.{save.__name__}", save(rows, merges=[(0, 1, 0, 0), (0, 1, 1, 1), (0, 0, 2, 3)])
    for keys in ({}, {"skip_rows": 1}, {"header_row": 2}):
        with pytest.raises(DataError, match="rows 1 and 2 look like a header of two rows. Set `header_rows: 2`"):
            mapped(project, file, content, ["name", "max"], **keys)
    assert mapped(project, file, content, ["name", "max"], header_rows=2) == {'<a> <name> "Alder"', '<a> <max> "2"'}


@each_format
def test_a_sheet_without_a_header(project, save):
    content = save([["a"], ["b", "Birch"]])
    assert mapped(project, f"a.{save.__name__}", content, ["2"], "ex:{1}", header_row=0) == {'<b> <2> "Birch"'}


@each_format
def test_what_is_broken_is_named(project, save):
    with pytest.raises(DataError, match="row 2, column 'v': '#DIV/0!'"):
        values(project, save, [["a", "#DIV/0!"]])
    with pytest.raises(DataError, match="row 3: 3 cells under a header of 2. Give each filled column a name"):
        values(project, save, [["a", 1], ["b", 2, 3]])
    whole = save([["id", "name"], *([number, f"tree {number}"] for number in range(500))])
    for share in (0.3, 0.6, 0.9):
        with pytest.raises(DataError, match="cut off"):
            mapped(project, f"a.{save.__name__}", whole[: int(len(whole) * share)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id\tname\na\tOak\n", "set `format: csv`"),
        ("<html><table/></html>", "It is HTML or XML"),
        (zipped({"a.txt": ""}), "not a readable workbook"),
    ],
    ids=["text", "html", "zip"],
)
def test_an_export_that_only_has_the_name_of_a_workbook(project, content, message):
    with pytest.raises(DataError, match=message):
        mapped(project, "a.xls", content)


def test_the_content_tells_which_workbook_it_is(project):
    assert mapped(project, "a.xls", xlsx([["id", "name"], ["a", "Oak"]])) == {'<a> <name> "Oak"'}


def test_a_formula_without_a_result_matters_only_on_the_sheet_that_is_read(project):
    book = openpyxl.load_workbook(io.BytesIO(xlsx([["id", "name"], ["a", "Oak"]])))
    book.create_sheet("Sums").append(["All", "=1+1"])
    book.save(content := io.BytesIO())
    assert mapped(project, "a.xlsx", content.getvalue()) == {'<a> <name> "Oak"'}


def ods_row(*cells, repeats=1):
    text = "".join(cell if cell.startswith("<table:") else ods_cell(cell) for cell in cells)
    return f'<table:table-row table:number-rows-repeated="{repeats}">{text}</table:table-row>'


def ods_cell(text, repeats=1):
    attributes = f'office:value-type="string" table:number-columns-repeated="{repeats}"'
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


def test_what_opendocument_abbreviates(project):
    name = 'Old<text:s text:c="2"/><text:span>oak</text:span><office:annotation><text:p>?</text:p></office:annotation>'
    header = f"<table:table-header-rows>{ods_row('id', 'name')}</table:table-header-rows>"
    rows = header + ods_row("", repeats=3) + ods_row("a", name) + ods_row(ods_cell("b", 2), repeats=2)
    style = '<style:style style:name="off"><style:table-properties table:display="false"/></style:style>'
    hidden = f'<table:table table:name="Old" table:style-name="off">{header}</table:table>'
    content = ods_of(f'{hidden}<table:table table:name="New">{rows}</table:table>', style)
    expected = {'<5> <name> "Old  oak"', '<6> <name> "b"', '<7> <name> "b"'}
    assert mapped(project, "a.ods", content, node="ex:{$row}") == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ods_row("a", "b", repeats=10**12), "the limit"),
        (ods_row("a", '<table:table-cell table:formula="of:=1"/>'), "cell B2: its formula has no result"),
    ],
    ids=["size", "formula"],
)
def test_an_opendocument_sheet_that_cannot_be_read(project, row, message):
    with pytest.raises(DataError, match=message):
        mapped(project, "a.ods", ods_of(f"<table:table>{ods_row('id', 'name')}{row}</table:table>"))
