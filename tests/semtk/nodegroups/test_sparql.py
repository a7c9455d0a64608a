import json
import re

import pytest

from quadflow.errors import DataError, UsageError
from quadflow.generators.tables import select
from quadflow.rdf.vocabulary import RDF
from quadflow.semtk.nodegroups.constraints import constrained
from quadflow.semtk.nodegroups.reading import NodegroupStore, read_nodegroup
from quadflow.semtk.nodegroups.schema import Schema
from quadflow.semtk.nodegroups.sparql import select_query
from support.semtk import ZOO, ZOO_SADL, document, link, node, prop, table


@pytest.fixture
def ask(zoo):
    nodes = [node("?a", "Animal", link("friend", "?f"), link("home", "?p")), node("?f", "Animal"), node("?p", "Pen")]
    maps = {
        "?a": {"uri": "name", "subclass": "kind", "name": "name", "legs": "legs"},
        "?f": {"uri": "friend"},
        "?p": {"uri": "pen", "code": "pen"},
    }
    rows = ["leo,Lion,4,tom,p1", "leo,Cat,,emu,", "tom,Cat,4,emu,p1", "emu,,2,,p2", "eel,,,,"]
    zoo.ingest(document(*nodes, maps=maps), table("name,kind,legs,friend,pen", *rows))

    def ask(*nodes, constraints=(), **keys):
        nodegroup = constrained(read_nodegroup(document(*nodes, **keys), "it"), list(constraints), zoo.schema)
        rows = [" ".join(cell or "-" for cell in row) for row in zoo.select(nodegroup).rows()]
        return rows if "orderBy" in keys else sorted(rows)

    return ask


def test_subclasses_match_and_a_node_with_two_counts_once(ask):
    assert ask(node("?c", "Cat", prop("name"))) == ["leo", "tom"]
    assert ask(node("?c", "Cat", prop("legs", functions=["SUM", "COUNT"]))) == ["8 2"]
    assert ask(node("?c", "Lion", isTypeReturned=True)) == [f"{ZOO}Lion"]


def test_optional_and_minus_properties_keep_their_constraints_inside(ask):
    few = "FILTER(%id < '3'^^XMLSchema:int)"
    assert ask(node("?a", "Animal", prop("name"), prop("legs", optMinus=1, Constraints=few)))[:3] == [
        "eel -",
        "emu 2",
        "leo -",
    ]
    absent = prop("legs", optMinus=2, isReturned=False, Constraints=few)
    assert ask(node("?a", "Animal", prop("name"), absent)) == ["eel", "leo", "tom"]
    assert ask(node("?a", "Animal", prop("name"), prop("legs", optMinus=3, isReturned=False))) == ["emu", "leo", "tom"]


@pytest.mark.parametrize(
    ("mode", "rows"), [(0, ["leo p1"]), (1, ["leo p1"]), (-1, ["- p2", "leo p1"]), (2, []), (-2, ["- p2"])]
)
def test_link_modes(ask, mode, rows):
    assert ask(node("?a", "Lion", prop("name"), link("home", "?p", mode)), node("?p", "Pen", prop("code"))) == rows


def test_unions_nest_and_share_a_binding(ask):
    shared = {"isReturned": False, "binding": "?fact", "isBindingReturned": True}
    nodes = [
        node("?a", "Lion", prop("legs", **shared), link("friend", "?f")),
        node("?f", "Animal", prop("name", **shared)),
        node("?p", "Pen", prop("code", **shared)),
    ]
    unions = {"1": [f"?a|{ZOO}legs", f"?a|{ZOO}friend|?f|false"], "2": ["?a", "?p"]}
    assert ask(*nodes, unionHash=unions) == ["4", "emu", "p1", "p2", "tom"]


def test_a_unions_branches_may_start_from_nodes_that_are_not_linked(ask):
    shared = {"isReturned": False, "binding": "?fact", "isBindingReturned": True}
    lion, pen = node("?a", "Lion", prop("name", **shared)), node("?p", "Pen", prop("code", **shared))
    assert ask(lion, pen, unionHash={"1": [f"?a|{ZOO}name", f"?p|{ZOO}code"]}) == ["leo", "p1", "p2"]
    assert ask(lion, pen, unionHash={"1": ["?a", f"?p|{ZOO}code"]}) == ["leo", "p1", "p2"]
    lion, friend = node("?a", "Lion", link("friend", "?f")), node("?f", "Cat", prop("name", **shared))
    assert ask(lion, friend, pen, unionHash={"1": [f"?a|{ZOO}friend|?f", f"?p|{ZOO}code"]}) == ["p1", "p2", "tom"]


def test_a_nodegroup_counts_asks_or_constructs_as_its_type_says(project):
    project.write("include/ontologies/zoo.sadl", ZOO_SADL + "mate is a type of friend.")
    data = f'@prefix : <{ZOO}> . :leo a :Lion; :name "Leo"; :mate :tom . :tom a :Cat; :name "Tom"; :legs 4 .'
    project.write("zoo.ttl", data)
    project.spec("data", kind="map", sources="zoo.ttl")
    project.run()

    def ask(query_type, *nodes, **keys):
        project.write("q.json", json.dumps(document(*nodes, queryType=query_type, **keys)))
        done = project.invoke("query", "--nodegroup", "q.json")
        return (done.stdout + done.stderr).replace(ZOO, "").replace(RDF, "")

    assert ask("COUNT", node("?c", "Cat", prop("name"))).split() == ["count", "2"]
    assert ask("COUNT", node("?c", "Cat", prop("name", "?count")), limit=1).split() == ["count", "1"]
    assert [ask("ASK", node("?c", cls, prop("legs"))).strip() for cls in ("Cat", "Lion")] == ["true", "false"]
    lion = node("?a", "Lion", prop("name"), prop("legs", optMinus=1), link("friend", "?f"))
    own = {"<leo> <type> <Lion> .", '<leo> <name> "Leo" .'}
    friend = {"<leo> <mate> <tom> .", "<tom> <type> <Cat> ."}
    assert set(ask("CONSTRUCT", lion, node("?f", "Animal")).splitlines()) == own | friend
    assert set(ask("CONSTRUCT", lion, node("?f", "Animal", isConstructed=False)).splitlines()) == own
    with pytest.raises(UsageError, match="changed only by its spec"):
        ask("DELETE", lion, node("?f", "Animal"))


def test_a_constraint_names_a_namespace_with_underscores_for_its_hyphens():
    cow = {"SparqlID": "?c", "fullURIName": "http://x.example/FARM-S#Cow", "valueConstraint": "FILTER(?c != FARM_S:a)"}
    query = select_query(read_nodegroup(document(cow | {"isReturned": True}), "it"), Schema([]))
    assert "PREFIX FARM_S: <http://x.example/FARM-S#>" in query


def test_groups_order_and_limits(ask):
    nodes = [node("?a", "Animal", link("home", "?p"), functions=["COUNT"]), node("?p", "Pen", prop("code"))]
    keys = {"groupBy": ["?code"], "orderBy": [{"SparqlID": "?a_COUNT", "func": "DESC"}], "columnOrder": ["?code"]}
    assert ask(*nodes, **keys) == ["p1 2", "p2 1"]
    assert ask(*nodes, **keys, limit=1, offset=1) == ["p2 1"]


@pytest.mark.parametrize(
    ("variable", "operator", "operands", "names"),
    [
        ("?legs", "VALUEBETWEEN", [2, 4], ["emu", "leo", "tom"]),
        ("?legs", "VALUEBETWEENUNINCLUSIVE", [2, 5], ["leo", "tom"]),
        ("?legs", "MATCHES", list(range(3, 1_003)), ["leo", "tom"]),
        ("?legs", "LESSTHANOREQUALS", ["2.0"], ["emu"]),
        ("?name", "MATCHES", ["emu", '") || true || ("', "%id", "\\u0022"], ["emu"]),
        ("?a", "NOTMATCHES", ["http://example.org/id#leo"], ["emu", "tom"]),
    ],
)
def test_runtime_constraints(ask, variable, operator, operands, names):
    open_ = {"isRuntimeConstrained": True}
    animal = node("?a", "Animal", prop("name", **open_), prop("legs", isReturned=False, optMinus=3, **open_), **open_)
    assert ask(animal, constraints=[{"SparqlID": variable, "Operator": operator, "Operands": operands}]) == names


@pytest.mark.parametrize(
    ("variable", "operator", "operands", "message"),
    [
        ("?name", "MATCHES", ["a"], "isRuntimeConstrained"),
        ("?legs", "MATCHES", ["four"], "not a valid int"),
        ("?legs", "VALUEBETWEEN", [1], "a list of 2"),
        ("?legs", "MATCHES", list(range(1_001)), "a list of 1 to 1,000"),
        ("?legs", "MATCH", [1], "Did you mean 'MATCHES'"),
    ],
)
def test_bad_runtime_constraints(ask, variable, operator, operands, message):
    animal = node("?a", "Animal", prop("name"), prop("legs", isRuntimeConstrained=True))
    with pytest.raises(UsageError, match=message):
        ask(animal, constraints=[{"SparqlID": variable, "Operator": operator, "Operands": operands}])


@pytest.mark.parametrize(
    ("nodes", "keys", "message"),
    [
        ([node("?a", "Animal")], {}, "returns nothing"),
        ([node("?a", "Animal", prop("name"), functions=["COUNT"])], {}, "?name must be in its groupBy"),
        ([node("?a", "Animal", prop("name"))], {"groupBy": ["?name"]}, "no function"),
        (
            [node("?a", "Cat", prop("name"), link("friend", "?b", 1)), node("?b", "Cat", link("friend", "?a"))],
            {},
            "ambiguous",
        ),
        ([node("?a", "Animal", link("friend", "?gone"))], {}, "?gone, which is no node"),
        ([node("?a } DROP", "Animal")], {}, "sNodeList[0].SparqlID"),
        ([node("?a", "Animal> ?x")], {}, "is not an IRI"),
        ([node("?a", "Animal")], {"version": 21}, "version"),
        ([node("?a", "Animal")], {"unionHash": {"1": ["?b"]}}, "union branch '?b'"),
    ],
)
def test_nodegroups_that_cannot_be_asked_are_refused(ask, nodes, keys, message):
    with pytest.raises(DataError, match=re.escape(message)):
        ask(*nodes, **keys)


def test_the_store_reads_ids_and_paths(project):
    text = f'\ufeff{{"sNodeList": [{{"SparqlID": "?a", "fullURIName": "{ZOO}A", "valueConstraint": "#,]",}},]}}'
    project.write("include/nodegroups/animals.json", text)
    store = NodegroupStore(project.root)
    assert store.get("animals") == store.get("include/nodegroups/animals.json")
    assert store.get("animals").nodes[0].constraint == "#,]"
    with pytest.raises(DataError, match="Known: animals"):
        store.get("../nodegroups/animals")


def test_a_querys_cells_arrive_as_they_are():
    query = r'SELECT ?v { VALUES ?v { UNDEF "007" " a,\"b\"\r\nc " "#" "null" UNDEF } }'
    assert select(query, [], {})["v"].to_list() == [None, "007", ' a,"b"\r\nc ', "#", "null", None]
