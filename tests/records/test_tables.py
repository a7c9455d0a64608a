import csv
import datetime
import gzip
import io
from decimal import Decimal

import openpyxl
import polars as pl
import pytest

from quadflow.errors import DataError
from support.needs import corpus

CLEAN = 'id,name,kg,since\nA1,"Größe, groß",1234.5,2024-03-25\nA2,"two\nlines",0.25,2023-01-04\n'
EXPECTED = {
    '<A1> <name> "Größe, groß"',
    '<A1> <kg> "1234.5"^^<decimal>',
    '<A1> <since> "2024-03-25"^^<date>',
    '<A2> <name> "two\\nlines"',
    '<A2> <kg> "0.25"^^<decimal>',
    '<A2> <since> "2023-01-04"^^<date>',
}
GERMAN = 'id;name;kg;since\nA1;Größe, groß;1.234,5;25.03.2024\nA2;"two\nlines";0,25;04.01.2023\n'
ROWS = [
    ["ID", "Name ", "kg", "since"],
    ["A1", "Größe, groß", 1234.5, datetime.date(2024, 3, 25)],
    [],
    ["A2", "two\nlines", 0.1 + 0.15, datetime.datetime(2023, 1, 4)],
]


def load(project, content, name="a.csv", **keys):
    project.write(name, content)
    properties = {
        "ex:name": "name",
        "ex:kg": {"field": "kg", "type": "xsd:decimal"},
        "ex:since": {"field": "since", "type": "xsd:date"},
    }
    project.mapping([name], {"node": "ex:{id}", "properties": properties}, **keys)
    return project.build()


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


SAVED = {
    "windows": (CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), {}),
    "old mac": (CLEAN.replace("\n", "\r").rstrip(), {}),
    "unicode text": (GERMAN.replace(";", "\t").encode("utf-16"), {}),
    "german": (GERMAN.encode("cp1252"), {"encoding": "windows-1252"}),
    "decomposed": (CLEAN.replace("ö", "o\u0308"), {}),
    "title": ("Assets, March,,\n\nExported:,2024-04-01\n" + CLEAN, {}),
    "separator line": ("sep=;\n" + GERMAN, {}),
    "header case": (CLEAN.replace("id,name,kg", "ID, Name ,KG"), {}),
    "spaces": (CLEAN.replace('A1,"', ' A1 , "').replace(",0.25", ", 0.25"), {}),
    "blank rows": (CLEAN.replace("\nA2", "\n\n  \n,,,\nA2") + "\n,,,\n", {}),
    "trailing separator": (CLEAN.replace("e\n", "e,\n").replace("5\n", "5,\n").replace("4\n", "4,\n"), {}),
    "month first": (CLEAN.replace("2024-03-25", "3/25/2024").replace("2023-01-04", "1/4/2023"), {}),
    "joined exports": (CLEAN + "\ufeff" + CLEAN.replace("id,name", "ID,Name"), {}),
    "spaces around quotes": (CLEAN.replace('groß",', 'groß" , '), {}),
    "totals": (CLEAN + "Total,,1234.75,\n\nSource: the plant\n", {"footer_rows": 2}),
    "units": (CLEAN.replace("since\n", "since\n,,kg,\n"), {"skip_rows": 1}),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it(project, way):
    assert load(project, SAVED[way][0], **SAVED[way][1]) == EXPECTED


def test_other_containers_of_the_same_table(project):
    assert load(project, gzip.compress(CLEAN.encode()), "a.CSV.gz") == EXPECTED
    assert load(project, workbook(Notes=[["Read me"]], Assets=[["Assets"], [], *ROWS]), "a.xlsx") == EXPECTED
    frame = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
    for table in (frame, frame.with_columns(extra=pl.struct(n=Decimal("1.50")))):
        table.write_parquet(content := io.BytesIO())
        assert load(project, content.getvalue(), "a.parquet") == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv is empty"),
        ("a.csv", CLEAN.encode("cp1252"), "not utf-8 text: see .*`encoding: windows-1252`"),
        ("a.csv", CLEAN + "A3,a,1,5,2024-01-01\n", "row 4: 5 cells under a header of 4"),
        ("a.csv", CLEAN + "A3,a", "row 4: 2 cells .*`short_rows: pad`"),
        ("a.csv", CLEAN + 'A3,"cut off,1,\nA4,b,1,\n', "row 4: a quoted cell does not end"),
        ("a.csv", CLEAN + "Total,,1234.75,\n", "row 4: .*`footer_rows: 1`"),
        ("a.csv", "id,name,kg,since,name\n", "columns 2 and 5"),
        ("a.csv", "id,name,kg,since\na,,,13/01/2024\nb,,,01/13/2024\nc,,,01/02/2024\n", "row 4.*`dates: day-first`"),
        ("a.xlsx", workbook(May=ROWS, June=ROWS), "'May', 'June'. Name one with `sheet`"),
        ("a.xlsx", workbook(A=[*ROWS, ["A3", "=A2&A3"]]), "cell B5: its formula has no result"),
        ("a.xlsx", workbook(A=[*ROWS, ["A3", "x", "#DIV/0!"]]), "row 5, column 'kg': '#DIV/0!'"),
        ("a.xlsx", CLEAN, "not a readable .xlsx"),
        ("a.csv", CLEAN.replace("since\n", "since\n,,kg,\n"), "`skip_rows: 1`"),
        ("a.csv", CLEAN + "name,id,kg,since\n", "row 4: a second header"),
        ("a.csv", "id,name\n1,a\n2,b\n" + CLEAN, "row 4: a second header"),
        ("a.csv", CLEAN + "Subtotal,,5,\nA3,,,\n", "row 4: .*totals"),
        ("a.csv", CLEAN.encode("utf-16-le"), "utf"),
        ("a.csv", "id,name\n1,a\n".encode("utf-16-le"), "UTF-16"),
        ("a.xlsx", workbook(Old=[row[:2] for row in ROWS], New=ROWS), "Name one with `sheet`"),
        ("a.xlsx", workbook(A=[*ROWS, ["#N/A", "x"]]), "row 5, column 'id': '#N/A' is a spreadsheet's error"),
        ("a.numbers", CLEAN, "a.numbers: its name does not tell"),
        ("a.parquet", CLEAN, "not a readable Parquet"),
    ],
    ids=range(22),
)
def test_what_is_ambiguous_or_broken_is_named(project, name, content, message):
    with pytest.raises(DataError, match=message):
        load(project, content, name)


def test_a_workbook_keeps_formatted_zeros_and_whole_numbers(project):
    book = openpyxl.Workbook()
    for row in [["id", "zip"], [7.0, 501]]:
        book.active.append(row)
    book.active["B2"].number_format = "00000"
    book.save(project.root / "a.xlsx")
    project.mapping(["a.xlsx"], {"node": "ex:{id}", "properties": {"ex:zip": "zip"}})
    assert project.build() == {'<7> <zip> "00501"'}


def test_a_workbooks_numbers_merged_cells_and_escapes(project):
    book = openpyxl.Workbook()
    for row in [["id", "name", "kg", "since"], ["a", "x_x000D_\ny", 1.234], ["b", None, "12,5"]]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(content := io.BytesIO())
    weights = {'<a> <kg> "1.234"^^<decimal>', '<b> <kg> "12.5"^^<decimal>'}
    assert load(project, content.getvalue(), "a.xlsx") == weights | {f'<{s}> <name> "x\\ny"' for s in "ab"}


def test_a_file_that_quotes_nothing(project):
    content = 'id\tname\tkg\tsince\na\t"Big" pump\t\t\n'
    with pytest.raises(DataError, match="`quotes: false`"):
        load(project, content)
    assert load(project, content, quotes=False) == {'<a> <name> "\\"Big\\" pump"'}


@pytest.mark.parametrize(
    "name",
    [
        *[f"matching/abt-buy/{name}.csv" for name in ("Abt", "Buy", "abt_buy_perfectMapping")],
        *[f"matching/dblp-acm/{name}.csv" for name in ("ACM", "DBLP2", "DBLP-ACM_perfectMapping")],
        "deeplynx/magnet/MAGNET_1030_1090.csv",
    ],
)
def test_real_files_lose_no_row_and_no_cell(project, name):
    path, encoding = corpus(name), "latin-1" if name.endswith(("Abt.csv", "DBLP2.csv")) else "utf-8"
    with path.open(encoding=encoding, newline="") as file:
        header, *rows = csv.reader(file)
    properties = {f"ex:c{number}": column for number, column in enumerate(header)}
    project.mapping([str(path)], {"node": "ex:{$row}", "properties": properties}, encoding=encoding)
    cells = {(f"<{n}>", f"<c{c}>") for n, row in enumerate(rows, 2) for c, cell in enumerate(row) if cell.strip()}
    assert {tuple(quad.split(" ")[:2]) for quad in project.build()} == cells
