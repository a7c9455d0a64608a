"""Faults that users of similar tools have met."""

import json

import pyoxigraph
import pytest

from quadflow.core import text
from quadflow.errors import DataError
from quadflow.records import chunks, json_files, tables


def mapped(project, name, content, properties, node="ex:{id}", **keys):
    project.write(name, content)
    project.mapping([name], {"node": node, "properties": properties}, **keys)
    return project.build()


def typed(datatype, field="v"):
    return {"ex:v": {"field": field, "type": f"xsd:{datatype}"}}


def test_a_null_beside_an_integer_does_not_make_it_a_float(project):
    assert mapped(project, "a.json", '[{"id":"a","n":7},{"id":"b","n":null}]', {"ex:n": "n"}) == {'<a> <n> "7"'}


def test_cells_are_kept_as_written(project):
    cells = ["00501", "NA", "nan", "None", "null"]
    found = mapped(project, "a.csv", "id,v\n" + "".join(f"a,{cell}\n" for cell in cells), {"ex:v": "v"})
    assert found == {f'<a> <v> "{cell}"' for cell in cells}


def test_json_numbers_are_kept_as_written(project):
    found = mapped(project, "a.json", '[{"id":"a","v":[12345678901234567891, 4.50]}]', typed("decimal"))
    assert found == {'<a> <v> "12345678901234567891"^^<decimal>', '<a> <v> "4.50"^^<decimal>'}


def test_an_empty_inner_list_does_not_hide_its_element(project):
    record = '{"id":1,"parts":[{"sn":"A","tags":[]},{"sn":"B","tags":["t"]}]}'
    found = mapped(project, "a.json", record, {"ex:part": {"iri": "ex:{parts.sn}"}, "ex:tag": "parts.tags"})
    assert found == {"<1> <part> <A>", "<1> <part> <B>", '<1> <tag> "t"'}


def test_a_key_that_appears_or_changes_type_in_record_100_000(project, monkeypatch):
    monkeypatch.setattr(chunks, "MEAN_BYTES", 200_000)
    usual, odd = [{"id": "a", "n": 1}] * 99_999, [{"id": "z", "n": ["x", 2.5], "late": {"k": True}}]
    properties = {"ex:n": "n", "ex:late": "late.k"}
    expected = {'<a> <n> "1"', '<z> <n> "x"', '<z> <n> "2.5"', '<z> <late> "true"'}
    assert mapped(project, "a.json", usual + odd, properties) == expected
    assert mapped(project, "a.json", odd + usual, properties) == expected


def test_booleans_and_moments_get_their_xsd_spelling(project):
    properties = {"ex:ok": {"field": "ok", "type": "xsd:boolean"}, **typed("dateTime", "t")}
    found = mapped(project, "a.json", '{"ok":true,"t":"2024-05-06 07:08:09"}', properties, node="ex:a")
    assert found == {'<a> <ok> "true"^^<boolean>', '<a> <v> "2024-05-06T07:08:09"^^<dateTime>'}


@pytest.mark.parametrize(
    ("value", "datatype", "fix"),
    [
        ("1,234", "integer", "`decimal: "),
        ("12abc", "integer", "not a valid xsd:integer"),
        ("untrue", "boolean", "not a valid xsd:boolean"),
        ("03/04/2024", "date", "`dates: day-first`"),
    ],
)
def test_never_a_guess(project, value, datatype, fix):
    with pytest.raises(DataError, match=f"a.csv, row 3, column 'v': '{value}' .*{fix}"):
        mapped(project, "a.csv", f'id,v\na,\nb,"{value}"\n', typed(datatype))
    assert not project.dataset().current().exists


@pytest.mark.parametrize(
    ("name", "content", "test"),
    [("a.json", '[{"n":0},{"n":1}]', {"equals": 0}), ("a.csv", "n\n10\n9\n", {"greater_than": 9})],
)
def test_conditions_on_zero_and_on_digits(project, name, content, test):
    project.write(name, content)
    project.mapping([name], {"node": "ex:{n}", "class": "ex:T", "when": {"field": "n", **test}})
    assert project.build() == {"<0> a <T>" if "equals" in test else "<10> a <T>"}


@pytest.mark.parametrize("absent", [{}, {"id": None}, {"id": ""}])
def test_records_without_an_id_never_share_a_node(project, absent):
    records = [{"id": "a", "n": 1}, {**absent, "n": 2}, {**absent, "n": 3}]
    with pytest.raises(DataError, match="record 2, field 'id': it has no value"):
        mapped(project, "a.json", records, {"ex:n": "n"})
    assert mapped(project, "a.json", records, {"ex:n": "n"}, on_error="skip-record") == {'<a> <n> "1"'}
    assert "2 bad values skipped" in project.run()["summary"]


def test_a_byte_order_mark_changes_neither_column_nor_shape(project):
    project.spec("data", kind="map", sources=["*.csv"])
    project.write("a.csv", "id,n\na,1\n")
    project.write("b.csv", "\ufeffid,n\nb,1\n")
    assert "2 records in a.csv, b.csv" in project.invoke("shapes", "data").stdout
    assert mapped(project, "b.csv", "\ufeffid,n\nb,1\n", {"ex:n": "n"}) == {'<b> <n> "1"'}


def test_an_id_is_encoded_for_an_iri(project):
    assert mapped(project, "a.csv", "id,n\nZoë Å,1\n", {"ex:n": "n"}) == {'<Zoë%20Å> <n> "1"'}


def test_similar_keys_give_two_valid_blank_nodes(project):
    mapped(project, "a.csv", "id,n\nA 1,1\nA_1,1\n", {"ex:n": "n"}, node="_:{id}")
    assert len({quad.subject for quad in pyoxigraph.parse(project.export(), pyoxigraph.RdfFormat.N_QUADS)}) == 2


def test_a_constant_with_a_slash_stays_a_literal(project):
    assert mapped(project, "a.csv", "id\na\n", {"ex:v": {"value": "on/off", "language": "en"}}) == {
        '<a> <v> "on/off"@en'
    }


def test_any_batch_or_shard_size_gives_the_same_triples(project, monkeypatch):
    rows = [
        {"id": n, "v": "1.234" if n < 20 else "12,5", "d": "03/04/2024" if n < 45 else "25/04/2024"} for n in range(50)
    ]
    project.write("a.csv", "id;v;d\n" + "".join(f"{row['id']};{row['v']};{row['d']}\n" for row in rows))
    project.write("b.json", json.dumps(rows))
    properties = {**typed("decimal"), "ex:d": {"field": "d", "type": "xsd:date"}, "ex:b": {"iri": "_:"}}
    project.mapping(["a.csv", "b.json"], {"node": "ex:{$file}/{id}", "properties": properties})
    whole = project.build()
    assert {'<a.csv/0> <v> "1234"^^<decimal>', '<b.json/0> <d> "2024-04-03"^^<date>'} < whole
    for module, name in [
        (text, "CHUNK_BYTES"),
        (json_files, "BATCH_BYTES"),
        (tables, "BATCH_ROWS"),
        (chunks, "MEAN_BYTES"),
    ]:
        monkeypatch.setattr(module, name, 70)
    monkeypatch.setattr("quadflow.records.csv_files._HEAD_CHARACTERS", 70)
    assert project.build_afresh(shard_bytes=1) == whole


@pytest.mark.parametrize("missing", ["fail", "keep"])
def test_the_same_import_twice_makes_no_new_version(project, missing):
    for _ in range(2):
        assert mapped(project, "a.csv", "id,n\na,1\n", {"ex:n": "n"}, missing=missing) == {'<a> <n> "1"'}
    assert project.dataset().current().number == 0


def test_a_mapping_enabled_after_its_data_arrived(project):
    project.write("a.csv", "id\na\n")
    mapping = {"name": "m", "transformations": [{"node": "ex:{id}", "class": "ex:T"}]}
    project.spec("data", kind="map", sources=["a.csv"], mappings=[mapping | {"enabled": False}])
    assert [project.run()["status"] for _ in range(2)] == ["held", "held"]
    project.spec("data", kind="map", sources=["a.csv"], mappings=[mapping])
    assert (project.run()["status"], project.quads()) == ("committed", {"<a> a <T>"})


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", "id,elevation\na,1\n"), ("a.json", '[{"id":"a","elevation":1}]')]
)
def test_a_missing_column_suggests_the_nearest(project, name, content):
    with pytest.raises(DataError, match="'elevaton'. Did you mean 'elevation'"):
        mapped(project, name, content, {"ex:e": "elevaton"})
