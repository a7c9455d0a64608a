import itertools

import pytest

from quadflow.kinds.map.authoring import survey_shapes

PUMP = {
    "name": "pump",
    "shape": {"id": "string", "rpm": "number"},
    "transformations": [{"node": "ex:{id}", "class": "ex:Pump"}],
}
VALVE = {
    "name": "valve",
    "shape": {"id": "string", "bore": "number"},
    "transformations": [{"node": "ex:{id}", "class": "ex:Valve"}],
}


def shapes(project):
    return survey_shapes(project.context())


def enable_drafts(project, sources, **keys):
    project.spec("data", kind="map", sources=sources, **keys)
    assert project.run()["status"] == "held"
    drafts = [report.draft | {"enabled": True} for report in shapes(project)]
    project.spec("data", kind="map", sources=sources, mappings=drafts, **keys)
    assert project.run()["status"] == "committed"
    return drafts


def test_keys_that_exclude_each_other_make_shapes_of_their_own(project):
    common = {"name": "x", "age": 3, "shed": "a"}
    animals = [{"id": 1, "Cow": True}, {"id": 2, "Hen": True}, {"id": 3, "Pig": True}, {"id": 4, "Cow": True, "tag": 7}]
    project.write("a.json", [animal | common for animal in animals])
    project.spec("data", kind="map", sources=["a.json"])
    assert sorted((report.shape.fields[0], report.shape.count) for report in shapes(project)) == [
        ("Cow", 2),
        ("Hen", 1),
        ("Pig", 1),
    ]
    # One record with neither shows that the keys are just optional.
    project.write("a.json", [common | more for more in ({"id": 1, "fax": 1}, {"id": 2, "mail": 2}, {"id": 3})])
    assert [report.shape.count for report in shapes(project)] == [3]


def test_records_of_different_mappings_are_listed_apart(project):
    project.write("a.json", [{"id": "1", "rpm": 900}, {"id": "2", "rpm": 900, "bore": 3}])
    project.spec(
        "data", kind="map", sources=["a.json"], mappings=[PUMP, VALVE | {"shape": PUMP["shape"] | VALVE["shape"]}]
    )
    listed = survey_shapes(project.context(), known_too=True)
    assert sorted(report.mappings for report in listed) == [["pump"], ["valve"]]


def test_ten_nullable_or_absent_fields_need_one_mapping(project):
    patterns = enumerate(itertools.product([False, True], repeat=10))
    records = [
        {"id": n} | {f"k{i}": "x" if has else None for i, has in enumerate(keys) if has or n % 2}
        for n, keys in patterns
    ]
    project.write("a.json", records)
    assert len(enable_drafts(project, ["a.json"])) == 1
    assert len(project.quads()) == 1024 * (2 + 5)


def test_an_unknown_record_holds_its_whole_import_and_no_other(project):
    project.spec("data", kind="map", sources=["*.json"], mappings=[PUMP])
    project.write("a.json", [{"id": "old", "rpm": 1}])
    project.run()
    project.write(
        "a.json",
        [{"id": "p1", "rpm": 1}, {"id": "v1", "bore": 2}, {"id": "v2", "bore": 2}, {"id": "p3", "rpm": "high"}],
    )
    project.write("b.json", [{"id": "p2", "rpm": None, "tags": []}])
    done = project.cli("run", status=3)
    assert "a.json: waits for a mapping: 3 records in 2 shapes" in done.stderr
    assert project.quads() == {"<old> a <Pump>", "<p2> a <Pump>"}
    assert "1 held" in project.cli("status", status=3).stdout
    valves, odd = shapes(project)
    assert (valves.shape.count, valves.shape.records[0]) == (2, {"id": "v1", "bore": 2})
    assert valves.remarks == ["Nearest known shape: 'pump'", "  + bore: number", "  - rpm"]
    assert odd.remarks[1:] == ["  ~ rpm: string, not number"]

    pump = PUMP | {"shape": {"id": "string", "rpm": ["number", "string"]}}
    project.spec("data", kind="map", sources=["*.json"], mappings=[pump, VALVE])
    assert project.build() == {"<p1> a <Pump>", "<p2> a <Pump>", "<p3> a <Pump>", "<v1> a <Valve>", "<v2> a <Valve>"}


def test_another_table_with_one_of_the_columns_is_not_covered_and_gets_its_own_nodes(project):
    project.write("pumps.csv", "id\nS1\n")
    project.spec("data", kind="map", sources=["*.csv"], mappings=[PUMP])
    assert project.run()["status"] == "held"
    assert not shapes(project)[0].draft["transformations"][0]["node"].startswith("ex:pump/")


def test_the_closest_shape_wins_and_a_tie_waits(project):
    project.write("a.json", [{"id": "bare"}, {"id": "idle", "rpm": None}])
    project.spec("data", kind="map", sources=["a.json"], mappings=[PUMP, VALVE])
    assert project.run()["status"] == "held"
    assert "fits 'pump' and 'valve' equally well" in shapes(project)[0].remarks[0]
    project.spec("data", kind="map", sources=["a.json"], mappings=[PUMP, VALVE | {"required": ["bore"]}])
    assert project.build() == {"<bare> a <Pump>", "<idle> a <Pump>"}
    ignored = {"name": "ignored", "shape": {"id": "string"}, "transformations": []}
    project.spec("data", kind="map", sources=["a.json"], mappings=[PUMP, VALVE, ignored])
    assert project.build() == {"<idle> a <Pump>"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", [{"id": "a", "kind": "pump", "log": {"t1": 1}}, {"id": "b", "kind": "valve", "log": {"t2": [{}]}}]),
        ("a.csv", "id,Kind,log\na,pump,1\nb,valve,2\n"),
        ("a.xml", "<r><p><id>a</id><kind>pump</kind><log t1='1'/></p><p><id>b</id><kind>valve</kind></p></r>"),
    ],
)
def test_stop_nodes_and_value_nodes(project, name, content):
    project.write(name, content)
    assert len(enable_drafts(project, [name], stop_nodes=["log"], value_nodes=["kind"])) == 2
    assert {quad for quad in project.quads() if " a " in quad} == {"<pump/a> a <Pump>", "<valve/b> a <Valve>"}


def test_a_draft_finds_identifiers_datatypes_lists_and_ontology_terms(project):
    project.write(
        "include/ontologies/plant.ttl",
        """@prefix : <http://example.org/o#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
        @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        :C1 a owl:Class ; rdfs:label "Plant" . :P1 a owl:DatatypeProperty ; rdfs:label "Control Room" .""",
    )
    plant = {"name": "N", "id": "n1", "control_room": "007", "since": "2024-01-31", "ok": True, "tags": ["t"]}
    project.write(
        "plants-2024.json", [plant | {"pumps": [{"sn": "A", "kg": 1.5, "checks": [{"by": "x"}, {"by": "x"}]}]}]
    )
    enable_drafts(project, ["*.json"])
    check = "<plant/n1/pump/A/check/1>"
    assert {
        "<plant/n1> a <o#C1>",
        '<plant/n1> <o#P1> "007"',
        '<plant/n1> <since> "2024-01-31"^^<date>',
        '<plant/n1> <ok> "true"^^<boolean>',
        '<plant/n1> <tags> "t"',
        "<plant/n1> <pumps> <plant/n1/pump/A>",
        '<plant/n1/pump/A> <kg> "1.5"^^<decimal>',
        f"<plant/n1/pump/A> <checks> {check}",
        f'{check} <by> "x"',
    } < project.quads()


@pytest.mark.parametrize(
    ("name", "content", "quad"),
    [
        ("a.json", {"k1": [1, 2], "k2": []}, '<a/k1> <value> "2"^^<integer>'),
        ("a.json", {"pumps": [{"id": "p", "a.b": {"{c}": 1}}]}, '<pump/p> <c> "1"^^<integer>'),
        ("a.csv", "No.,Time (s),Date/Time,2nd,\n7,1.5,x,y,\n", '<a/7> <timeS> "1.5"^^<decimal>'),
        ("a.jsonl", '"text"\n5\n', '<a/a.jsonl/2> <value> "5"^^<integer>'),
    ],
    ids=range(4),
)
def test_drafts_of_awkward_records_run_as_they_are(project, name, content, quad):
    project.write(name, content)
    enable_drafts(project, [name])
    assert quad in project.quads()


def test_preview_tries_a_draft_and_commits_nothing(project):
    project.write("pumps.csv", "id\na\nb\nc\n")
    project.spec(
        "data", "# Keep me\nkind: map\nmappings: []  # and me\n\n# And me\nsources: [pumps.csv]\nmissing: keep\n"
    )
    project.cli("shapes", "data", "--write")
    assert (project.root / "include/specs/data.yaml").read_text().count(" me\n") == 3
    assert "would wait" in project.cli("preview", "data", status=3).stderr
    shown = project.cli("preview", "data", "--enable", "pump", "--records", 2).stdout
    assert {line.split()[0][-2] for line in shown.splitlines()[1:]} == {"a", "b"}
    assert not list(project.root.glob(".quadflow/**/*-1")) and not project.dataset().current().exists


def identifiers(project, name, content, **keys):
    """The template of each node of the draft, and how many nodes its mapping makes."""
    project.write(name, content)
    (draft,) = enable_drafts(project, [name], **keys)
    templates = [node["node"] for node in draft["transformations"] if "node" in node]
    return templates, sum(" a <" in quad for quad in project.quads())


def test_a_draft_puts_the_parent_into_the_iri_of_a_lists_item(project):
    orders = [{"orderNumber": n, "lines": [{"sku": f"s{(2 * n + k) % 50}"} for k in range(2)]} for n in range(60)]
    order = "ex:order/{orderNumber}"
    assert identifiers(project, "orders.json", orders) == ([order, order + "/line/{lines[].sku}"], 60 + 120)


def test_items_of_one_record_that_share_a_key_are_told_apart_by_their_place(project):
    orders = [{"id": n, "lines": [{"sku": "a"}, {"sku": "b" if n < 59 else "a"}]} for n in range(60)]
    assert identifiers(project, "orders.json", orders) == (
        ["ex:order/{id}", "ex:order/{id}/line/{lines[].$index}"],
        180,
    )


@pytest.mark.parametrize(
    ("header", "last_row", "identifier"),
    [
        ("Artikelnr,Preis", "x,1", "{Artikelnr}"),
        ("Preis,Artikel-Nr.", "x,y", '{["Artikel-Nr."]}'),
        ("id,code", "7,y", "{code}"),  # The last row has an earlier one's id.
        ("id,code", ",y", "{code}"),
        ("id,code", "n/a,y", "{code}"),
        ("id,name", "7,y", "{name}"),
        ("icao,height", "X,y", "{icao}"),
        ("total,customer_id", "7,y", "{$file}/{$row}"),
        ("id,name", "7,7", "{$file}/{$row}"),
    ],
)
def test_a_draft_chooses_its_identifier_from_the_whole_file(project, monkeypatch, header, last_row, identifier):
    monkeypatch.setattr("quadflow.records.chunks.MEAN_BYTES", 200)
    rows = [header, *(f"v{n},v{n}" if n != 7 else "7,7" for n in range(100)), last_row]
    found = identifiers(project, "Artikel.csv", "\n".join(rows), null_values=["n/a"])
    assert found == ([f"ex:artikel/{identifier}"], 101)


def test_a_key_that_repeats_between_records_with_other_nulls_is_no_identifier(project):
    records = [{"id": "a", "note": "x", "size": 1}, {"id": "b", "size": 1}, {"id": "a", "note": None, "size": 2}]
    assert identifiers(project, "things.json", records)[1] == 3


def test_the_preview_of_a_few_records_reads_numbers_as_the_whole_file_shows(project):
    project.write("a.csv", "id;price\na;1.200\n" + "".join(f"b{n};2,5\n" for n in range(30)))
    project.mapping(
        ["a.csv"], {"node": "ex:{id}", "properties": {"ex:price": {"field": "price", "type": "xsd:decimal"}}}
    )
    assert '"1200"' in project.invoke("preview", "data", "--records", 1).stdout
