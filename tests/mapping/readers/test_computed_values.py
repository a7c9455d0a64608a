"""Values that the YAML computes."""

import hashlib

import pytest

from quadflow.errors import DataError, SpecError, UsageError
from quadflow.mapping import model
from quadflow.mapping.origins import may_state
from quadflow.rdf.vocabulary import RDF

RECORD = {
    **{"id": "a", "price": "19.99", "qty": 3, "blank": " ", "none": None, "name": "Große Straße & Crème 東京"},
    **{"tags": ["b", "a"], "parts": [{"kg": 0.1, "n": 2}, {"kg": 0.2, "n": 3}], "at": 1700000000500, "x": "n/a"},
    "place": {
        "type": "Feature",
        "properties": {},
        "geometry": {"type": "LineString", "coordinates": [[4, 5.5], [6, 7]]},
    },
}
IS_BIG = {"field": "qty", "at_least": 10}


def objects(project, value, record=RECORD, **keys):
    file = project.write("a.csv" if isinstance(record, str) else "a.json", record if type(record) is str else [record])
    project.mapping([file.name], {"node": "ex:{id}", "class": "ex:T", "properties": {"ex:v": value}}, **keys)
    found = (quad.split(" ", 2) for quad in sorted(project.build()))
    return [value.replace("http://www.opengis.net/ont/geosparql#", "") for _, name, value in found if name == "<v>"]


CASES = [
    ({"field": "price", "apply": [{"multiply": "qty"}, {"add": 0.03}], "type": "xsd:integer"}, ['"60"^^<integer>']),
    ({"field": "qty", "apply": [{"divide": 8}, {"subtract": {"field": "qty"}}, {"round": 2}]}, ['"-2.63"']),
    ({"field": "parts.kg", "apply": [{"multiply": "parts.n"}, "sum"]}, ['"0.8"']),
    ({"field": "none", "apply": {"add": 1}}, []),
    ({"field": "tags", "apply": "count"}, ['"2"']),
    ({"of": ["id", "none", "tags", {"value": "z"}], "apply": [{"join": "/"}, "upper"]}, ['"A/B/A/Z"']),
    ({"iri": "ex:{name}", "apply": "slug"}, ["<grosse-strasse-creme-東京>"]),
    (
        {"iri": "ex:{key}", "with": {"key": {"of": {"template": "{id}|{qty}"}, "apply": "sha256"}}},
        [f"<{hashlib.sha256(b'a|3').hexdigest()}>"],
    ),
    ({"first": ["none", "blank", "tags", {"field": "x", "apply": {"add": 1}}]}, ['"a"', '"b"']),
    ({"first": ["none", {"value": 1.5}], "type": "xsd:decimal"}, ['"1.5"^^<decimal>']),
    ({"field": "x", "type": "xsd:integer", "when": IS_BIG}, []),
    ({"field": "x", "type": "xsd:integer", "when": IS_BIG, "else": "qty"}, ['"3"^^<integer>']),
    (
        {"iri": "ex:Big", "when": IS_BIG, "else": {"iri": "ex:Small", "when": {"field": "qty", "equals": 3}}},
        ["<Small>"],
    ),
    ({"field": "qty", "apply": {"multiply": {"value": 1, "when": IS_BIG, "else": {"value": 2}}}}, ['"6"']),
    ({"field": "tags", "when": {"field": "tags", "exists": True}}, ['"a"', '"b"']),
    ({"field": "id", "when": {"field": "price", "apply": {"multiply": "qty"}, "greater_than": 50}}, ['"a"']),
    ({"field": "at", "apply": {"epoch": "milliseconds"}}, ['"2023-11-14T22:13:20.500Z"']),
    ({"field": "at", "apply": {"epoch": "milliseconds"}, "type": "xsd:date"}, ['"2023-11-14"^^<date>']),
    ({"point": {"latitude": "price", "longitude": "qty"}}, ['"POINT (3 19.99)"^^<wktLiteral>']),
    ({"point": {"latitude": "none", "longitude": "blank"}}, []),
    ({"field": "place", "apply": "wkt"}, ['"LINESTRING (4 5.5, 6 7)"^^<wktLiteral>']),
    ({"field": "none", "apply": "wkt"}, []),
    ({"list": "none"}, []),
]


def test_what_values_give(project):
    project.write("a.json", [RECORD])
    properties = {f"ex:{number}": value for number, (value, _) in enumerate(CASES)}
    project.mapping(["a.json"], {"node": "ex:{id}", "properties": properties})
    found = {quad.replace("http://www.opengis.net/ont/geosparql#", "") for quad in project.build()}
    assert found == {f"<a> <{number}> {term}" for number, (_, terms) in enumerate(CASES) for term in terms}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"field": "qty", "apply": {"add": "x"}}, "a.json, record 1, field 'x': 'n/a' is not a valid xsd:decimal"),
        ({"field": "qty", "apply": {"divide": 0}}, "'3' cannot be divided by zero"),
        ({"field": "at", "apply": {"epoch": "seconds"}}, "'1700000000500' is not within.*Check the unit"),
        ({"point": {"latitude": "at", "longitude": "qty"}}, "is not a latitude"),
        ({"point": {"latitude": "qty", "longitude": "none"}}, "'3' is a latitude without a longitude"),
        ({"field": "name", "apply": "wkt"}, "is not a geometry"),
        ({"first": ["none", "blank"], "required": True}, "has no value, but is required"),
        ({"field": "parts.kg", "when": {"field": "parts.n", "equals": 2}}, "belong in pairs"),
        ({"first": ["parts.kg", "parts.n"]}, "belong in pairs"),
        ({"first": ["id", "nmae"]}, "No record has the field 'nmae'"),
    ],
)
def test_values_that_a_function_cannot_take(project, value, message):
    with pytest.raises(DataError, match=message):
        objects(project, value)


def test_numbers_follow_the_conventions_of_their_file_and_results_are_not_read_again(project):
    value = {"field": "v", "apply": {"multiply": 1.001}, "type": "xsd:decimal"}
    with pytest.raises(DataError, match="row 2, column 'v': '1,000' could have.*`decimal:"):
        objects(project, value, 'id,v\na,"1,000"\n', on_error="skip-value")
    assert objects(project, value, "id;v\na;1,000\nb;2,5\nc;x\n", on_error="skip-value") == [
        '"1.001"^^<decimal>',
        '"2.5025"^^<decimal>',
    ]


def test_a_hash_does_not_hide_a_bad_identifier(project):
    value = {"iri": "ex:{v}", "apply": "md5"}
    assert objects(project, value, {"id": "a", "v": ""}) == []
    with pytest.raises(DataError, match="lost its last digits"):
        objects(project, value, "id,v\na,1.23457E+15\n")


def test_a_list_keeps_its_order_and_repeats(project):
    project.write("a.csv", "id,v\na,z;y;z\nb,\nc,x\n")
    members = [{"iri": "ex:{v}", "apply": {"split": ";"}}, {"value": "end", "when": {"field": "id", "equals": "c"}}]
    project.mapping(["a.csv"], {"node": "ex:{id}", "properties": {"ex:v": {"list": members}}})
    links = {(s, p): o for s, p, o in map(str.split, project.build())}

    def listed(node):
        return (
            [] if node == "<rdf:nil>" else [links.pop((node, "<rdf:first>")), *listed(links.pop((node, "<rdf:rest>")))]
        )

    assert listed(links.pop(("<a>", "<v>"))) == ["<z>", "<y>", "<z>"]
    assert listed(links.pop(("<c>", "<v>"))) == ["<x>", '"end"']
    assert not links


CODE = """
calls = []

def label(text, unit="kg"):
    assert (text, unit) not in calls
    calls.append((text, unit))
    return None if text == "0" else [int(text) * 2, unit]

def labels(texts, unit=None):
    return texts.astype(int) * 2

def too_few(texts):
    return texts[1:]
"""
ROWS = "id,v,u\na,1,\nb,1,\nc,2,g\nd,,g\ne,0,\n"


def test_python_is_called_once_for_each_distinct_value_and_an_edit_rebuilds(project):
    project.write("f.py", CODE)
    value = {"field": "v", "apply": {"python": "f.py:label", "with": {"unit": "u"}}}
    assert objects(project, value, ROWS) == ['"2"', '"kg"', '"2"', '"kg"', '"4"', '"g"']
    assert project.run()["status"] == "unchanged"
    project.write("f.py", CODE.replace("* 2", "* 3"))
    assert '<c> <v> "6"' in project.build()
    project.write("f.py", f"{CODE}\ndef later():\n    from include import units\n")
    project.write("include/units.py", "")
    project.run()
    before = project.dataset().current().parts["fingerprint"].to_list()
    project.write("include/units.py", "GRAM = 1")
    project.run()
    assert project.dataset().current().parts["fingerprint"].to_list() != before


@pytest.mark.parametrize(
    ("step", "line"), [({"python": "f.py:label"}, 7), ({"python": "f.py:labels", "columns": True}, 10)]
)
def test_an_error_in_python_is_a_bad_value(project, step, line):
    project.write("f.py", CODE)
    value = {"field": "v", "apply": step}
    with pytest.raises(DataError, match=rf"row 7, column 'v': 'x' makes f.py:.* with ValueError.*line {line}"):
        objects(project, value, f"{ROWS}f,x,\n")
    project.write("f.py", f"{CODE}\n")
    assert '"4"' in objects(project, value, f"{ROWS}f,x,\n", on_error="skip-value")


def test_python_on_columns_must_answer_for_each_value(project):
    project.write("f.py", CODE)
    with pytest.raises(UsageError, match="one result for each of the 3 values"):
        objects(project, {"field": "v", "apply": {"python": "f.py:too_few", "columns": True}}, ROWS)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"field": "v", "apply": {"python": "f.py:lable"}}, "no function 'lable'. Did you mean 'label'"),
        ({"field": "v", "apply": {"python": "g.py:f"}}, "g.py"),
        ({"field": "v", "apply": {"python": "f.py:label", "with": {"units": "u"}}}, "cannot be called with"),
        ({"field": "v", "apply": {"multiply": "1,5"}}, "Write a number with a point"),
        ({"field": "v", "apply": {"multiply": {"feild": "u"}}}, "Did you mean 'field'"),
        ({"field": "v", "apply": "sha265"}, "Did you mean 'sha256'"),
        ({"field": "v", "apply": {"regex": ["(a)", "$2"]}}, r"has no group \$2"),
        ({"field": "v", "apply": {"regex": ["a", "$US"]}}, r"has no group \$US. Write \$\$"),
        ({"field": "v", "when": {"apply": "lower", "any": {"field": "u", "equals": "g"}}}, "works on a `field`"),
        ({"field": "v", "else": "u"}, "an `else` needs a `when`"),
        ({"first": [{"iri": "ex:a"}]}, "takes no `iri`"),
        ({"iri": "ex:{key}", "with": {"kye": "v"}}, "no template here uses. Did you mean 'key'"),
    ],
)
def test_mistakes_in_the_spec(project, value, message):
    project.write("f.py", CODE)
    with pytest.raises(SpecError, match=message):
        objects(project, value, ROWS)


def test_a_rule_with_a_list_may_state_its_cells():
    statement = model.Statement(model.constant_iri("urn:p"), model.Collection((model.Literal(("a",)),)))
    assert may_state([statement], f"<{RDF}first>") and not may_state([statement], "<urn:other>")
