import json
from pathlib import Path

import pytest

from quadflow.errors import SpecError
from quadflow.mapping.readers.deeplynx.hashing import shape_hash
from support.needs import corpus
from support.projects import EX


def test_hashes_match_those_of_deeplynx():
    rows = [
        line.split("\t") for line in (Path(__file__).parent / "data/deeplynx_hashes.tsv").read_text().splitlines()[1:]
    ]
    assert len(rows) == 21
    assert [shape_hash(json.loads(record), **json.loads(options)) for record, options, _ in rows] == [
        r[2] for r in rows
    ]


def test_the_magnet_container(project):
    folder = corpus("deeplynx/magnet")
    project.spec(
        "data",
        kind="map",
        sources=[str(folder / "graph_input.json")],
        deeplynx=str(folder / "Demo_Container_Export.json"),
        base=EX,
    )
    quads = [quad.split(" ", 2) for quad in project.build()]
    classes = sorted(value for _, predicate, value in quads if predicate == "a")
    assert classes == ["<CartridgeHeater>"] * 6 + ["<HeatPipe>", "<Structure>"] + ["<Thermocouple>"] * 10
    edges = sorted(predicate for _, predicate, value in quads if predicate != "a" and value.startswith("<"))
    assert edges == ["<includes>"] * 16 + ["<locatedAt>"]
    assert "2cxFXJbg2Vr/jzlrFZ3EexVBFKpF7rV3BkvyjmUXmh4=" in project.invoke("shapes", "data", "--all").stdout

    project.spec(
        "data",
        kind="map",
        sources=[str(folder / "*.csv")],
        deeplynx=str(folder / "Demo_Container_Export.json"),
        base=EX,
    )
    assert project.run(allow_shrink=True)["status"] == "held"
    assert "ijbBObyZMP2HbgEs9ferE6Ct6Qpr3/qeMGjtu4doyo8=" in project.invoke("shapes", "data").stdout


def key(path, name, data_type="string", required=False, **more):
    return {
        "key": path,
        "metatype_key": {"name": name, "property_name": name, "data_type": data_type, "required": required},
        **more,
    }


PUMP = {"type": "node", "metatype_name": "Pump", "root_array": "pumps", "unique_identifier_key": "pumps.[].tag"}
SITE = {"type": "node", "metatype_name": "Site", "unique_identifier_key": "site"}
AT = {"type": "edge", "selected_relationship_pair_name": "Pump - at - Site", "root_array": "pumps"}
SAMPLE = {"site": "N", "pumps": [{"tag": "P1", "rpm": "900", "since": None}]}


def load(project, pumps, *transformations, **mapping):
    project.write(
        "export.json", [{"sample_payload": SAMPLE, "active": True, "transformations": transformations, **mapping}]
    )
    project.write("a.json", [{"site": "N", "pumps": pumps}])
    project.spec("data", kind="map", sources=["a.json"], deeplynx="export.json", base=EX)
    return {quad for quad in project.build() if "terms/identifier" not in quad}


def test_a_container_may_name_its_keys_by_id_or_have_no_mappings(project):
    by_name = load(project, [{"tag": "P1", "rpm": "900"}], PUMP | {"keys": [key("pumps.[].rpm", "rpm", "number")]})
    pump = PUMP | {"keys": [{"key": "pumps.[].rpm", "metatype_key_id": "42"}]}
    keys = [key("", name, "number")["metatype_key"] | {"old_id": id} for name, id in [("age", 41), ("rpm", 42)]]
    container = {"metatypes": [], "type_mappings": [{"sample_payload": SAMPLE, "transformations": [pump]}]}
    project.write("export.json", container | {"metatype_keys": keys})
    assert len(by_name) == 2 and by_name < project.build()
    project.write("export.json", container)
    with pytest.raises(SpecError, match="only by a database id. Export the whole container"):
        project.compile()
    project.write("export.json", {"metatypes": [], "metatype_keys": keys})
    with pytest.raises(SpecError, match="this container has no type mappings"):
        project.compile()


def test_keys_conversions_and_old_style_edges(project):
    project.write(
        "include/ontologies/o.ttl",
        '<o:P1> a <http://www.w3.org/2002/07/owl#Class> ; <http://www.w3.org/2000/01/rdf-schema#label> "Site" .',
    )
    keys = [
        key("pumps.[].rpm", "speed", "number", required=True),
        key("pumps.[].since", "since", "date", date_conversion_format_string="dd/MM/yy"),
    ]
    edge = AT | {"origin_id_key": "pumps.[].tag", "destination_id_key": "site"}
    pumps = [{"tag": "P1", "rpm": "900", "since": "03/04/24"}, {"tag": "P2", "rpm": "12abc"}]
    assert load(
        project, pumps, edge, PUMP | {"keys": keys}, SITE, SITE | {"metatype_name": "Old", "archived": True}
    ) == {
        "<Pump/P1> a <Pump>",
        '<Pump/P1> <speed> "900"^^<integer>',
        '<Pump/P1> <since> "2024-04-03T00:00:00"^^<dateTime>',
        "<Pump/P1> <at> <Site/N>",
        "<Site/N> a <o:P1>",
    }
    assert "'12abc'" not in project.export() and "12abc" in project.invoke("rejects", "data").stdout


def test_conditions_are_alternatives_and_subexpressions_fold_from_the_left(project):
    def test(path, operator, value):
        return {"key": f"pumps.[].{path}", "operator": operator, "value": value}

    folded = [{"expression": "OR", **test("tag", "==", "B")}, {"expression": "AND", **test("rpm", ">", "9")}]
    conditions = [test("tag", "in", "A, C") | {"subexpressions": folded}, test("rpm", "==", 0)]
    pumps = [{"tag": tag, "rpm": rpm} for tag, rpm in [("A", "5"), ("B", "10"), ("C", "10"), ("D", "0"), ("E", "10")]]
    assert load(project, pumps, PUMP | {"conditions": conditions}) == {f"<Pump/{tag}> a <Pump>" for tag in "BCD"}


def test_digits_in_a_path_are_a_key_or_an_index_as_the_sample_shows(project):
    record = {"site": "N", "by": {"2024": 5}, "all": [6]}
    project.write(
        "export.json",
        [{"sample_payload": record, "transformations": [SITE | {"keys": [key("by.2024", "a"), key("all.0", "b")]}]}],
    )
    project.write("a.json", [record])
    project.spec("data", kind="map", sources=["a.json"], deeplynx="export.json", base=EX)
    assert project.build() > {'<Site/N> <a> "5"', '<Site/N> <b> "6"'}


def test_an_inactive_mapping_holds_its_imports(project):
    assert load(project, [{"tag": "P1"}], PUMP, active=False) == set()
    assert "is not enabled" in project.invoke("shapes", "data").stdout


def test_a_filter_that_cannot_be_expressed_is_named(project):
    filters = [{"type": "property", "property": "name", "operator": "%", "value": "x"}]
    with pytest.raises(SpecError, match=r"transformations\[0\]: .* filter `property %`"):
        load(project, [], AT | {"origin_parameters": filters, "destination_parameters": filters})
