import hashlib
import random
import re

import pytest

from quadflow.errors import DataError
from quadflow.generators import ingestion
from quadflow.generators.ingestion import CAUSE, NUMBER, PrecheckError
from support.semtk import ZOO_SADL, Graph, document, link, node, prop, table

ANIMAL = node("?a", "Animal")


def causes(zoo, nodegroup, rows):
    with pytest.raises(PrecheckError) as caught:
        zoo.ingest(nodegroup, rows)
    return dict(caught.value.table[NUMBER, CAUSE].iter_rows())


def subjects(zoo, ending):
    return sorted(line.split()[0] for line in zoo.triples if line.endswith(ending))


@pytest.mark.parametrize(
    ("name", "cell", "term"),
    [
        ("name", 'say "007"\\', r'"say \"007\"\\"'),
        ("legs", "3.0", '"3"^^<integer>'),
        ("weight", "4", '"4.0"^^<decimal>'),
        ("weight", "4.50", '"4.50"^^<decimal>'),
        ("weight", "1e3", '"1e3"^^<double>'),
        ("tame", "tRuE", '"true"^^<boolean>'),
        ("born", "03/04/2024", '"2024-03-04"^^<date>'),
        ("born", "04-Mar-2024", '"2024-03-04"^^<date>'),
        ("seen", "2024/03/04 05:06:07", '"2024-03-04T05:06:07"^^<dateTime>'),
        ("seen", "03-04-2024", '"2024-03-04T00:00:00"^^<dateTime>'),
        ("seen", "Mon Mar 04 05:06:07 EST 2024", '"2024-03-04T05:06:07-05:00"^^<dateTime>'),
    ],
)
def test_values_take_the_type_of_their_property(zoo, name, cell, term):
    zoo.ingest(document(ANIMAL, maps={"?a": {"uri": "'x'", name: "v"}}), table("v", [cell]))
    assert zoo.triples == {"<x> a <Animal>", f"<x> <{name}> {term}"}


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *(("legs", cell) for cell in ["3.5", "1,234", "3000000000", "12abc"]),
        *[("weight", "1,5"), ("weight", "."), ("tame", "1"), ("born", "13/01/2024"), ("born", "2023-02-29")],
        *[("born", "03.04.2024"), ("seen", "Mon Mar 04 05:06:07 IST 2024")],
    ],
)
def test_bad_values_are_never_guessed_at(zoo, name, cell):
    found = causes(zoo, document(ANIMAL, maps={"?a": {name: "v"}}), table("v", [cell]))
    assert f"column 'v': {cell!r} is not a valid" in found[1]


def test_the_error_table_has_every_bad_row_with_its_cells(zoo):
    rows = table("id,legs,note", "a,4,x", "b b,x,y", ",,z", "d,2,")
    with pytest.raises(PrecheckError, match="2 rows of the table") as caught:
        zoo.ingest(document(ANIMAL, maps={"?a": {"uri": "id", "legs": "legs"}}), rows)
    first, second = caught.value.table.rows()
    assert first[:3] == ("b b", "x", "y") and "ill-formed URI" in first[3] and first[4] == 2
    assert second[2:] == ("z", "it has no value that the import spec uses.", 3)


def test_transforms_apply_in_order(zoo):
    transforms = [
        {"transId": "swap", "transType": "replaceAll", "arg1": r"(\w+) (\w+)", "arg2": "$2_$1"},
        {"transId": "up", "transType": "toUpperCase"},
        {"transId": "hash", "transType": "hashCode"},
    ]
    maps = {"?a": {"uri": "'a_'+n|swap|hash", "name": "n|swap|up+'!'"}}
    zoo.ingest(document(ANIMAL, maps=maps, spec={"transforms": transforms}), table("N", " big cat "))
    assert f'<a_z{hashlib.sha1(b"cat_big").hexdigest()}> <name> "CAT_BIG!"' in zoo.triples


def test_an_empty_cell_never_makes_a_shared_uri(zoo):
    spec = {"transforms": [{"transId": "hash", "transType": "hashCode"}]}
    zoo.ingest(document(ANIMAL, maps={"?a": {"uri": "id|hash", "name": "n"}}, spec=spec), table("id,n", ",a", ",b"))
    assert len(subjects(zoo, "<Animal>")) == 2
    found = causes(zoo, document(ANIMAL, maps={"?a": {"uri": "x+y"}}), table("x,y", "a,b", "a,"))
    assert list(found) == [2] and "empty values in some columns" in found[2]


def test_the_clock_is_the_same_for_a_whole_load(zoo):
    zoo.ingest(document(ANIMAL, maps={"?a": {"uri": "id", "seen": "'%ingestTime'"}}), table("id", "a", "b"))
    assert len({line.split(" ", 2)[2] for line in zoo.triples if "<seen>" in line}) == 1


def test_enumerations(zoo):
    nodegroup = document(
        node("?a", "Animal", link("diet", "?d")), node("?d", "Diet"), maps={"?a": {"uri": "id"}, "?d": {"uri": "d"}}
    )
    zoo.ingest(nodegroup, table("id,d", "a,Meat", "b,http://example.org/zoo#Plants", "c,"))
    assert {line for line in zoo.triples if "Animal" not in line} == {"<a> <diet> <Meat>", "<b> <diet> <Plants>"}
    assert "is not a member of Diet. Known: Meat, Plants" in causes(zoo, nodegroup, table("id,d", "a,meat"))[1]


def test_an_empty_node_is_kept_only_between_two_parts_with_data(zoo):
    nodes = [node("?a", "Animal", link("home", "?p")), node("?p", "Pen", link("keeper", "?k")), node("?k", "Keeper")]
    zoo.ingest(document(*nodes, maps={"?a": {"uri": "a"}, "?k": {"uri": "k"}}), table("a,k", "a1,k1", "a2,", ",k3"))
    (pen,) = subjects(zoo, "<Pen>")
    assert {line for line in zoo.triples if " a " not in line} == {f"<a1> <home> {pen}", f"{pen} <keeper> <k1>"}


def test_generated_iris_depend_on_the_row_alone(zoo, project, monkeypatch):
    nodegroup = document(ANIMAL, maps={"?a": {"name": "n"}})
    zoo.ingest(nodegroup, table("n,other", "x,1", "x,2", "y,3"))
    assert len(subjects(zoo, '"x"')) == 2
    monkeypatch.setattr(ingestion, "BATCH_ROWS", 1)
    again = Graph(project.root)
    again.ingest(nodegroup, table("n,other", "new,0", "y,3", "x,1", "x,2"))
    assert zoo.triples < again.triples


def by_name(mode, **more):
    return document(ANIMAL, maps={"?a": {"mode": mode, "name": "n>?a", "legs": "legs", **more}})


def test_lookup_modes(zoo):
    zoo.ingest(
        document(node("?a", "Lion"), maps={"?a": {"uri": "id", "name": "n"}}), table("id,n", "l,leo", "t,two", "u,two")
    )
    rows, before = table("n,legs", "leo,4", "new,2", "two,1", ",3"), zoo.triples
    wanted = {"noCreate": [2, 3, 4], "createIfMissing": [3, 4], "errorIfExists": [1, 3, 4]}
    assert {mode: list(causes(zoo, by_name(mode), rows)) for mode in wanted} == wanted
    zoo.ingest(by_name("createIfMissing"), table("n,legs", "leo,4", "new,2", "new,"))
    (new,) = subjects(zoo, '"new"')
    added = {'<l> <legs> "4"^^<integer>', f"{new} a <Animal>", f'{new} <name> "new"', f'{new} <legs> "2"^^<integer>'}
    assert zoo.triples - before == added


def test_a_key_takes_the_one_uri_that_any_row_gives_it(zoo):
    zoo.ingest(by_name("createIfMissing", uri="id"), table("id,n,legs", ",leo,4", "l,leo,"))
    assert zoo.triples == {"<l> a <Animal>", '<l> <name> "leo"', '<l> <legs> "4"^^<integer>'}
    found = causes(zoo, by_name("createIfMissing", uri="id"), table("id,n,legs", "a,twin,", "b,twin,", "c,one,"))
    assert list(found) == [1, 2] and "two URIs" in found[1]


def test_lookups_compare_numbers_by_value(zoo):
    zoo.ingest(document(ANIMAL, maps={"?a": {"uri": "id", "weight": "w"}}), table("id,w", "a,100", "b,0.50", "c,-0"))
    zoo.ingest(document(ANIMAL, maps={"?a": {"weight": "w>?a", "name": "w"}}), table("w", "1e2", "+.5", "0"))
    assert {'<a> <name> "1e2"', '<b> <name> "+.5"', '<c> <name> "0"'} < zoo.triples


def test_a_closing_mark_looks_up_exactly_that_class(zoo):
    nodegroup = by_name("createIfMissing", subclass="kind>?a")
    zoo.ingest(nodegroup, table("kind,n,legs", "Cat,tom,", "Lion,tom,"))
    assert "several" in causes(zoo, nodegroup, table("kind,n,legs", "Cat,tom,4"))[1]
    zoo.ingest(nodegroup, table("kind,n,legs", "Cat!,tom,4"))
    assert subjects(zoo, '"4"^^<integer>') == subjects(zoo, "<Cat>")


def test_validators(zoo):
    rules = [
        {"colName": "legs", "type": "int", "gte": 0, "lt": 9, "ne": 5},
        {"colName": "n", "notEmpty": True, "regexNoMatch": r"r\dd\d", "regexMatches": r"\w+"},
    ]
    nodegroup = document(ANIMAL, maps={"?a": {"name": "n"}}, spec={"dataValidator": rules})
    found = causes(zoo, nodegroup, table("n,legs", "a,0", "b,9", "c,5", "d,x", ",1", "r2d2,1", "e,", "r2d2x,", "a b,"))
    assert list(found) == [2, 3, 4, 5, 6, 9]


def test_a_lacking_column_is_empty_unless_it_looks_misspelt(zoo):
    nodegroup = document(ANIMAL, maps={"?a": {"name": "name", "weight": "weight"}})
    assert zoo.ingest(nodegroup, table("name,colour", "a,red")).lacking == ["weight"]
    with pytest.raises(DataError, match="no column 'weight'. Did you mean 'Wieght'"):
        zoo.ingest(nodegroup, table("name,Wieght", "a,1"))


@pytest.mark.parametrize(
    ("nodegroup", "message"),
    [
        (document(ANIMAL), "maps nothing"),
        (document(ANIMAL, maps={"?b": {"name": "n"}}), "names no node ?b"),
        (document(ANIMAL, maps={"?a": {"colour": "n"}}), "Put its ontology into"),
        (document(ANIMAL, maps={"?a": {"name": "n|odd"}}), "has no transform 'odd'"),
        (document(ANIMAL, node("?p", "Pen"), maps={"?p": {"code": "n>?a"}}), "no links join them"),
    ],
)
def test_import_specs_that_cannot_work_are_refused(zoo, nodegroup, message):
    with pytest.raises(DataError, match=re.escape(message)):
        zoo.ingest(nodegroup, table("n", "a"))


@pytest.mark.parametrize("seed", range(5))
def test_loads_with_lookups_agree_with_a_row_by_row_model(zoo, seed):
    chance = random.Random(seed)
    nodes = [node("?a", "Animal", prop("name"), link("friend", "?b", 1)), node("?b", "Animal", prop("name", "?other"))]
    maps = {f"?{name}": {"mode": "createIfMissing", "name": f"{name}>?{name}"} for name in "ab"}
    names, friends = set(), set()
    for _ in range(3):
        rows = [[chance.choice("pqrstu"), chance.choice(["", *"stuvwx"])] for _ in range(6)]
        zoo.ingest(document(*nodes, maps=maps), table("a,b", *rows))
        names |= {name for row in rows for name in row if name}
        friends |= {(name, other) for name, other in rows if other}
    lonely = {(name, None) for name in names - {name for name, _ in friends}}
    assert set(zoo.select(document(*nodes)).rows()) == friends | lonely
    assert len(subjects(zoo, "<Animal>")) == len(names)


def test_nodegroups_serve_kind_map_and_query(project):
    project.write("include/ontologies/zoo.sadl", ZOO_SADL)
    project.write("include/nodegroups/create.json", by_name("createIfMissing"))
    project.write("find.json", document(ANIMAL, maps={"?a": {"name": "n>?a", "weight": "w"}}))
    project.write("ask.json", document(node("?a", "Animal", prop("name"), prop("weight", isRuntimeConstrained=True))))
    project.write("animals.csv", "Zoo animals\nN;Legs\nleo;4\nemu;2\n")
    project.write("weights.json", [{"n": "leo", "w": 190.5}, {"n": "emu", "w": 40}])
    project.spec("animals", kind="map", sources="animals.csv", nodegroup="create")
    project.spec("weights", kind="map", sources="weights.json", nodegroup="find.json", lookup_in="animals")
    assert project.invoke("run").exit_code == 0
    assert project.run("weights")["status"] == "unchanged"
    heavy = '[{"SparqlID": "?weight", "Operator": "GREATERTHAN", "Operands": [100]}]'
    answer = project.invoke("query", "--nodegroup", "ask.json", "--constraints", heavy, "--format", "csv")
    assert answer.stdout.split() == ["name,weight", "leo,190.5"]

    project.write("weights.json", [{"n": "yak", "w": 1}])
    with pytest.raises(DataError, match="weights.json, record 1, field 'n': 'yak' matches nothing"):
        project.run("weights")
    project.write("include/ontologies/zoo.sadl", ZOO_SADL.replace("type int", "type double"))
    project.run("animals")
    assert any('"4.0"' in line for line in project.quads("animals"))


def test_minted_uris_stay_what_users_have_stored(zoo):
    nodes = node("?a", "Animal", link("home", "?p")), node("?p", "Pen")
    maps = {
        "?a": {"name": "name>?a", "mode": "createIfMissing"},
        "?p": {"code": "pen>?a>?p", "mode": "createIfMissing"},
    }
    zoo.ingest(document(*nodes, maps=maps), table("name,pen", "Leo,P1"))
    assert subjects(zoo, "a <Animal>") == ["<468198c2-dbd2-58ca-adac-8c3f1c523dc0>"]
