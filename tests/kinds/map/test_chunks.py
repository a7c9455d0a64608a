import csv
import io
import json
import random
import tempfile
from dataclasses import replace

import polars as pl
import pytest

from quadflow.datasets import writer
from quadflow.errors import DataError
from quadflow.kinds.map import importer
from quadflow.kinds.map.authoring import rejects
from quadflow.mapping import run, together
from quadflow.records import chunks
from support.depth import DEPTH
from support.files import xlsx

STEPS = 2 + DEPTH
COLUMNS = ["id", "name", "kg", "day"]
PROPERTIES = {
    "ex:name": "name",
    "ex:kg": {"field": "kg", "type": "xsd:decimal"},
    "ex:day": {"field": "day", "type": "xsd:date"},
}
NODE = {"node": "ex:{id}", "class": "ex:Thing", "properties": PROPERTIES}
NAMES = ["Alder", "Birch", "two\nlines", 'a "b"\n\nc, d', "é", ""]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "MEAN_BYTES", 400)
    monkeypatch.setattr(writer, "INDEXED_ROWS", 30)


@pytest.fixture
def mapped(monkeypatch):
    """How many records each batch has that is mapped."""
    sizes, original = [], run.map_batch

    def counted(file, batch, *rest, **keywords):
        sizes.append(len(batch))
        return original(file, batch, *rest, **keywords)

    monkeypatch.setattr(run, "map_batch", counted)
    monkeypatch.setattr(together, "map_batch", counted)
    return sizes


def saved(suffix, rows):
    records = [dict(zip(COLUMNS, row, strict=True)) for row in rows]
    if suffix == "csv":
        text = io.StringIO()
        csv.writer(text).writerows([COLUMNS, *rows])
        return text.getvalue().replace("INCHES", '5" pipe')
    if suffix == "jsonl":
        return "".join(json.dumps(record) + "\n" * (1 + (record["name"] == "é")) for record in records)
    if suffix == "xlsx":
        return xlsx([COLUMNS, *rows])
    if suffix == "parquet":
        content = io.BytesIO()
        pl.DataFrame(records).write_parquet(content)
        return content.getvalue()
    return json.dumps(records)


def plain_rows(count):
    return [[f"n{number}", "Alder", f"{number}.5", "2024-01-02"] for number in range(count)]


def outcome(project):
    """All that a user can see of a run."""
    try:
        project.run(allow_shrink=True)
    except DataError as error:
        return str(error).splitlines()[0]
    version = project.dataset().current()
    rows = sorted((row for frame in version.frames() for row in frame.iter_rows()), key=repr)
    details = [json.loads(text) for text in version.parts["details"]]
    found = [(part.get("records"), part.get("presence")) for part in details]
    return rows, version.parts.select("part", "quads").rows(), found, [frame.rows() for frame in rejects(version)]


def outcome_afresh(project, monkeypatch):
    """In empty storage, and with each file in one piece."""
    kept = project.settings
    with tempfile.TemporaryDirectory() as storage, monkeypatch.context() as patch:
        patch.setattr(chunks, "MEAN_BYTES", 1 << 20)
        project.settings = replace(kept, storage=storage)
        try:
            return outcome(project)
        finally:
            project.settings = kept


def edit(rng, rows, new_row):
    at = rng.randrange(len(rows))
    match rng.choice(["edit", "edit", "insert", "delete", "move", "repeat"]):
        case "edit":
            column = rng.randrange(1, len(COLUMNS))
            rows[at] = [*rows[at][:column], new_row()[column], *rows[at][column + 1 :]]
        case "insert":
            rows[at:at] = [new_row() for _ in range(rng.choice([1, 8]))]
        case "delete":
            del rows[at : at + min(rng.choice([1, 8]), len(rows) - 5)]
        case "move":
            rows.insert(rng.randrange(len(rows)), rows.pop(at))
        case "repeat":
            rows[at:at] = rows[at : at + 20]


CASES = {
    "csv": ("csv", NODE, {}),
    "csv with a footer": ("csv", NODE, {"footer_rows": 14, "skip_rows": 13}),
    "csv with blank nodes": ("csv", {"node": "_:", "properties": PROPERTIES | {"ex:row": "$row"}}, {}),
    "csv with a lookup": (
        "csv",
        NODE
        | {"properties": PROPERTIES | {"ex:like": {"lookup": {"property": "ex:name", "field": "name", "many": True}}}},
        {},
    ),
    "jsonl": ("jsonl", NODE, {}),
    "json": ("json", NODE, {}),
    "parquet": ("parquet", NODE, {}),
    "xlsx": ("xlsx", NODE, {"footer_rows": 1}),
}


@pytest.mark.parametrize("case", CASES)
def test_an_edited_file_gives_what_it_gives_afresh(project, monkeypatch, case):
    suffix, node, keys = CASES[case]
    rng = random.Random(case)

    def new_row():
        kg = rng.choices(["2", "heavy", "2,5", "1.234", "7.25"], [30, 3, 2, 0.5, 0.2])[0]
        day = rng.choices(["2024-01-02", "25/04/2024", "03/04/2024"], [20, 3, 0.5])[0]
        return [f"n{rng.randrange(200)}", rng.choice([*NAMES, "INCHES"]), kg, day]

    rows = [new_row() for _ in range(45)]
    project.mapping([f"a.{suffix}"], node, on_error="skip-value", **keys)
    for _ in range(STEPS):
        earlier = list(rows)
        edit(rng, rows, new_row)
        project.write(f"a.{suffix}", saved(suffix, rows))
        found = outcome(project)
        assert found == outcome_afresh(project, monkeypatch)
        if isinstance(found, str):
            rows = earlier if project.dataset().current().exists else [new_row() for _ in range(45)]
    assert any(file.chunk for file in project.dataset().current().files.values())


@pytest.mark.parametrize("policy", ["replace", "keep"])
def test_conflicts_are_settled_as_they_are_afresh(project, monkeypatch, policy):
    rng = random.Random(policy)

    def new_row():
        return [f"n{rng.randrange(30)}", rng.choice(NAMES), rng.choice(["1", "2", ""]), ""]

    files, sources = {}, ["a*.csv", "b*.csv"]
    for step in range(STEPS * 2):
        name = ["a1", "b1", "a2"][step] if step < 3 else rng.choice(["a1", "a2", "b1", "b2"])
        if name not in files:
            files[name] = [new_row() for _ in range(70 if name.endswith("1") else 8)]
        elif rng.random() < 0.3 and len(files) > 1:
            del files[name]
            (project.root / f"{name}.csv").unlink()
        elif rng.random() < 0.2:
            sources.reverse()
        else:
            edit(rng, files[name], new_row)
        if name in files:
            project.write(f"{name}.csv", saved("csv", files[name]))
        project.mapping(sources, NODE, on_conflict=policy, missing="remove")
        assert outcome(project) == outcome_afresh(project, monkeypatch)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_an_edit_an_insertion_and_a_deletion_map_only_their_chunks(project, mapped, suffix):
    rows = plain_rows(300)
    project.mapping([f"a.{suffix}"], NODE)
    project.write(f"a.{suffix}", saved(suffix, rows))
    project.run()
    before, _ = project.dataset().current(), mapped.clear()
    rows[40][1] = "Birch"
    rows.insert(140, ["new", "Cedar", "1", ""])
    del rows[240]
    project.write(f"a.{suffix}", saved(suffix, rows))
    project.run()
    after = project.dataset().current()
    assert after.parts["part"].to_list() == [f"a.{suffix}"]
    assert 3 <= len(mapped) == len(after.files.keys() - before.files.keys()) <= len(after.files) // 3


def test_a_convention_that_one_chunk_shows_holds_for_the_others(project, mapped):
    rows = plain_rows(60)
    rows[1][3] = "03/04/2024"

    def build(witness):
        rows[58][3] = witness
        project.write("a.csv", saved("csv", rows))
        mapped.clear()
        return project.build()

    project.mapping(["a.csv"], NODE)
    assert '<n1> <day> "2024-04-03"^^<date>' in build("25/04/2024")
    assert '<n1> <day> "2024-04-03"^^<date>' in build("26/04/2024")
    assert sum(mapped) < 60, "one chunk is surveyed and mapped"
    assert '<n1> <day> "2024-03-04"^^<date>' in build("04/25/2024")
    with pytest.raises(DataError, match="row 3, column 'day'"):
        build("2024-04-25")


def test_a_point_in_a_kept_chunk_is_doubted_once_another_chunk_has_a_comma(project):
    rows = [[f"n{number}", "Alder", "1.234" if number == 1 else "2", ""] for number in range(99)]
    project.mapping(["a.csv"], NODE)
    project.write("a.csv", saved("csv", rows))
    project.run()
    rows[97][2] = "2,5"
    project.write("a.csv", saved("csv", rows))
    with pytest.raises(DataError, match="row 3, column 'kg'"):
        project.run()


def test_a_reordered_file_wakes_nothing_and_can_be_edited(project, mapped):
    rows = plain_rows(100)
    project.mapping(["a.csv"], NODE)
    for status in ["committed", "unchanged"]:
        rows.reverse()
        project.write("a.csv", saved("csv", rows))
        assert project.run()["status"] == status
    rows[50][1], _ = "Birch", mapped.clear()
    project.write("a.csv", saved("csv", rows))
    quads = project.build()
    assert sum(mapped) < 50
    assert quads == project.build_afresh()


def test_one_more_import_rewrites_only_where_it_wins_and_its_going_maps_nothing(project, mapped):
    project.mapping(["*.csv"], NODE, on_conflict="replace", missing="remove")
    project.write("a.csv", saved("csv", plain_rows(100)))
    first, before, _ = project.build(), project.dataset().current(), mapped.clear()
    later = project.write("b.csv", saved("csv", [["n50", "Birch", "", ""]]))
    assert project.build() ^ first == {'<n50> <name> "Alder"', '<n50> <name> "Birch"'}
    assert (mapped, len(before.files.keys() - project.dataset().current().files.keys())) == ([1], 1)
    later.unlink()
    assert (project.build(), mapped) == (first, [1])


def test_losing_values_that_were_deleted_are_mapped_again(project):
    project.mapping(["*.csv"], NODE, on_conflict="replace", missing="remove")
    project.write("a.csv", saved("csv", plain_rows(50)))
    later = project.write("b.csv", saved("csv", [["n5", "Birch", "", ""]]))
    project.run()
    project.dataset().storage.clear("_files")
    later.unlink()
    assert project.build() == project.build_afresh()


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_small_files_that_are_mapped_together_give_what_they_give_alone(project, monkeypatch, mapped, suffix):
    monkeypatch.setattr(chunks, "MEAN_BYTES", 1 << 20)
    monkeypatch.setattr(importer, "_HANDFUL_FILES", 4)
    project.mapping([f"*.{suffix}"], NODE, on_error="skip-record", on_conflict="replace")
    files = [plain_rows(size) for size in (3, 1, 4, 2, 2, 2, 3, 1)]
    files[2][0][2] = files[3][1][2] = "heavy"
    files[4][0][3], files[4][1][3] = "25/04/2024", "03/04/2024"
    files[5][0][3], files[5][1][3] = "04/25/2024", "03/04/2024"
    for number, rows in enumerate(files):
        project.write(f"{number}.{suffix}", saved(suffix, [[f"{row[0]}-{number % 7}", *row[1:]] for row in rows]))
    found = outcome(project)
    assert 3 + 1 + 4 + 2 in mapped
    monkeypatch.setattr(importer, "_HANDFUL_FILES", 1)
    assert found == outcome_afresh(project, monkeypatch)
    assert len(found[-1]) == 2, "the files with rejects"
