import csv
import io
import random

import pytest

from quadflow.core import text
from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.records import chunks, csv_files
from quadflow.records.options import ReadOptions
from quadflow.records.reading import Expectations, read_records
from support.files import mapped


def test_quotes_after_a_backslash(project):
    content = 'id,name\na,"the \\"old\\" mill"\n'
    with pytest.raises(DataError, match="row 2: .*backslash before a quote.*`escapes: backslash`"):
        mapped(project, "a.csv", content)
    assert mapped(project, "a.csv", content, escapes="backslash") == {'<a> <name> "the \\"old\\" mill"'}


def test_the_escapes_of_a_database_dump(project):
    content = "id\tname\na\tx\\ty\\nz\nb\t\\N\nc\tC:\\\\new\\data\nd\tone\\\ntwo\n"
    expected = {'<a> <name> "x\\ty\\nz"', '<c> <name> "C:\\\\new\\\\data"', '<d> <name> "one\\ntwo"'}
    assert mapped(project, "a.tsv", content, escapes="backslash") == expected


@pytest.mark.parametrize("separator", ["\t", ",", ";", ", "])
@pytest.mark.parametrize("last_row", ["4|Tap|d\n", '4|Tap 2"|d\n'])
def test_two_stray_quotes_swallow_no_rows(project, separator, last_row):
    content = f'id|name|bin\n1|"Big valve|a\n2|Pump|b\n3|Hose 5"|c\n{last_row}'.replace("|", separator)
    with pytest.raises(DataError, match="row 2: .* seems to hold whole rows. Set `quotes: false`"):
        mapped(project, "a.csv", content)
    assert len(mapped(project, "a.csv", content, quotes=False)) == 4
    assert len(mapped(project, "a.csv", content, quotes=True)) == 2


def test_an_address_of_several_lines_is_one_cell(project):
    content = 'id,name\na,"1 Main St\nSpringfield, IL"\n'
    assert mapped(project, "a.csv", content) == {'<a> <name> "1 Main St\\nSpringfield, IL"'}


def test_a_line_of_spaces_is_blank_where_cells_keep_their_spaces(project):
    assert mapped(project, "a.csv", "id,name\na, x\n  \nb,y\n", trim=False) == {'<a> <name> " x"', '<b> <name> "y"'}


def test_a_file_whose_end_was_never_written(project):
    with pytest.raises(DataError, match="ends in zero bytes"):
        mapped(project, "a.csv", "id,name\na,Alder\nb,Bi" + "\0" * 100)


def test_a_last_row_that_is_cut_short(project):
    with pytest.raises(DataError, match="row 3: 2 cells under a header of 3. If the file was cut off"):
        mapped(project, "a.csv", "id,name,kg\na,Alder,1\nb,Bi")


@pytest.mark.parametrize("seed", range(30))
def test_chunked_reading_agrees_with_the_csv_module(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(text, "CHUNK_BYTES", rng.choice([7, 60, 500]))
    monkeypatch.setattr(chunks, "MEAN_BYTES", rng.choice([4, 40, 300]))
    monkeypatch.setattr(csv_files, "_MOST_COUNTED_CELLS", 2 + seed % 2)
    monkeypatch.setattr(csv_files, "_HEAD_CHARACTERS", 30)
    content, separator = io.StringIO(), rng.choice(",;\t")
    writer = csv.writer(
        content, delimiter=separator, lineterminator="\n", quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    )
    writer.writerow(["one", "two", "three"])
    for _ in range(60):
        writer.writerow("".join(rng.choices('a é",;\n\t#\\\0\ufeff', k=rng.randrange(4))) for _ in range(3))
        content.write(rng.choices(["", "\n", f'5" pipe{separator}{separator}x\n'], [100, 1, 1])[0])
    (tmp_path / "a.csv").write_text(content.getvalue().replace("\n", rng.choice(["\n", "\r\n"])), newline="")
    rows = list(enumerate(csv.reader(io.StringIO(content.getvalue()), delimiter=separator), 1))
    options = ReadOptions(trim=False, quotes=True, separator=separator, header_row=1)
    batches = read_records(InputFile("a.csv", tmp_path / "a.csv"), "csv", options, Expectations())
    found = [(batch.numbers[at], list(batch.sample(at).values())) for batch in batches for at in range(len(batch))]
    assert found == [(number, row) for number, row in rows[1:] if any(row)]


@pytest.mark.parametrize("width", [50, 51, 600])
def test_a_wide_table(project, width):
    others = range(width - 2)
    content = "id,name" + "".join(f",c{n}" for n in others) + '\na,"x,y\nz"' + ",é" * len(others) + "\n"
    assert mapped(project, "a.csv", content) == {'<a> <name> "x,y\\nz"'}


@pytest.mark.parametrize("seed", range(12))
def test_other_quotes_and_comments_agree_with_the_csv_module(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(text, "CHUNK_BYTES", rng.choice([7, 60, 500]))
    content, quote = io.StringIO(), "'\"^"[seed % 3]
    writer = csv.writer(content, quotechar=quote, lineterminator="\n")
    rows = [["k" + str(n), *("".join(rng.choices("a \"'^,;\n#", k=rng.randrange(5))) for _ in "ab")] for n in range(50)]
    for row in [["id", "one", "two"], *rows]:
        content.write(rng.choice(["", "", f"# it{quote}s, a note\n"]))
        writer.writerow(row)
    (tmp_path / "a.csv").write_text(content.getvalue())
    options = ReadOptions(trim=False, quotes=True, separator=",", quote=quote, comment="#")
    batches = read_records(InputFile("a.csv", tmp_path / "a.csv"), "csv", options, Expectations({"id"}))
    assert [list(batch.sample(at).values()) for batch in batches for at in range(len(batch))] == rows


def test_a_cell_in_other_quotes_that_has_no_end(project):
    with pytest.raises(DataError, match="row 3: a quoted cell does not end"):
        mapped(project, "a.csv", "id,name\na,b\nc,'Ada\nd,e\n", quote="'")
