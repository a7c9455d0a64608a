import csv
import io

import pytest

from quadflow.errors import DataError
from quadflow.shacl import validator
from support.projects import EX
from support.shacl import Description, validate_text


@pytest.fixture
def failing(tmp_path):
    def focus_nodes(shapes, data):
        return sorted(node.removeprefix(EX) for node in validate_text(tmp_path, shapes, data).frame()["focus"])

    return focus_nodes


@pytest.mark.parametrize(
    ("constraint", "good", "bad"),
    [
        ("sh:maxInclusive 0.1", '"0.1"^^xsd:double', '"0.1000001"^^xsd:double'),
        ("sh:maxInclusive 0.1", '"0.1"^^xsd:float', '"NaN"^^xsd:float'),
        ("sh:minExclusive 9007199254740992", "9007199254740993", "9007199254740992.0"),
        ('sh:minInclusive "2000"^^xsd:gYear', '"2015"^^xsd:gYear', '"1999"^^xsd:gYear'),
        ('sh:maxInclusive "P1D"^^xsd:duration', '"PT24H"^^xsd:duration', '"PT25H"^^xsd:duration'),
        (
            'sh:minInclusive "2020-01-02T00:00:00Z"^^xsd:dateTime',
            '"2020-01-02T14:00:00"^^xsd:dateTime',
            '"2020-01-02T13:59:59.5"^^xsd:dateTime',
        ),
        ("sh:minInclusive 1", '"01"^^xsd:byte', '"2"'),
        (r'sh:pattern "^\\p{Lu}\\p{L}+$"', '"Émile"', '"émile"'),
        (r'sh:pattern "^(a)\\1$" ; sh:flags "i"', '"aA"@en', '"ab"'),
        ('sh:pattern "."', ":b", "[]"),
        ("sh:datatype xsd:date", '"-0044-03-15"^^xsd:date', '"2023-02-29"^^xsd:date'),
        ("sh:datatype rdf:langString", '"a"@en', '"a"'),
        ("sh:maxLength 1", '"😀"', '"ab"'),
        ("sh:in (1)", "1", "1.0"),
    ],
)
def test_values_mean_what_they_do_in_queries(failing, constraint, good, bad):
    shapes = f":S sh:targetSubjectsOf :p ; sh:property [ sh:path :p ; {constraint} ] ."
    assert failing(shapes, f":good :p {good} . :bad :p {bad} .") == ["bad"]


def test_a_statement_in_two_graphs_counts_once(failing):
    shapes = ":S sh:targetSubjectsOf :p ; sh:property [ sh:path :p ; sh:maxCount 1 ] ."
    assert failing(shapes, ":a :p 1 . :g { :a :p 1 . :b :p 1 } :h { :b :p 2 }") == ["b"]


def test_slices_lose_no_value(failing, monkeypatch):
    monkeypatch.setattr(validator, "_SLICE_ROWS", 2)
    shapes = ":S sh:targetSubjectsOf :p ; sh:property [ sh:path :p ; sh:minInclusive 1 ; sh:lessThan :q ] ."
    assert failing(shapes, "".join(f":n{n} :p {n} ; :q 5 ." for n in range(7))) == ["n0", "n5", "n6"]


PERSON = """:S sh:targetClass :P ; sh:property [ sh:path :name ; sh:minCount 1 ], [ sh:path :knows ; sh:node :S ] ."""


def test_a_cycle_conforms_until_something_in_it_fails(failing):
    ring = ":a a :P ; :name 1 ; :knows :b . :b :name 1 ; :knows :c . :c :knows :a . :d a :P ; :name 1 ; :knows :d ."
    assert failing(PERSON, ring + ":c :name 1 .") == []
    assert failing(PERSON, ring) == ["a"]


def test_recursion_has_no_depth_limit(failing):
    chain = ":n0 a :P ." + "".join(f":n{n} :name 1 ; :knows :n{n + 1} ." for n in range(1_500))
    assert failing(PERSON, chain) == ["n0"]


def test_recursion_through_negation(failing):
    shapes = ":Even sh:targetSubjectsOf :next ; sh:property [ sh:path :next ; sh:not :Even ] ."
    assert failing(shapes, ":n3 :next :n2 . :n2 :next :n1 . :n1 :next :n0 . :liar :next :liar .") == ["n1", "n3"]


def test_a_property_shape_within_itself_reports_each_node_once(failing):
    shapes = ":S sh:targetNode :a ; sh:path :next ; sh:nodeKind sh:IRI ; sh:property :S ."
    assert failing(shapes, ":a :next :b . :b :next :a, :c . :c :next 1, :a .") == ["c"]


def sparql(query, more=""):
    return f':S sh:targetClass :C ; sh:sparql [ sh:select """{query}""" {more} ] .'


@pytest.mark.parametrize(
    "query",
    [
        "SELECT $this { $this ex:p ?o } GROUP BY $this HAVING (COUNT(*) > 1)",
        "SELECT $this { { SELECT $this (SUM(?o) AS ?sum) { $this ex:p ?o } GROUP BY $this } FILTER (?sum = 3) }",
        "SELECT $this { $this ex:p ?o FILTER (?o > 1) } LIMIT 1",
        "SELECT ?o { $this ex:p 2 }",
        "SELECT $this { FILTER NOT EXISTS { $this ex:q ?o } }",
        "SELECT $this { OPTIONAL { $this ex:q ?o } FILTER (!BOUND(?o)) }",
        "SELECT $this { $this ex:p 2 GRAPH $shapesGraph { $currentShape sh:targetClass ?c } $this a ?c }",
        "SELECT $this { GRAPH ex:g { $this ex:p 2 } FILTER NOT EXISTS { ?shape sh:targetClass ?c } }",
    ],
)
def test_a_query_runs_as_if_for_each_focus_node(failing, query):
    data = ":a a :C ; :p 1 ; :q 1 . :b a :C ; :p 1 . :c a :C ; :p 1 . :g { :b :p 2 . :c :p 2 . :other :p 1, 2 }"
    assert failing(sparql(query), data) == ["b", "c"]


def test_messages_are_filled_in_every_language(tmp_path):
    messages = '; sh:message "{?value} ist falsch"@de, "{$this} has {?value}, {?unbound}"@en'
    report = validate_text(
        tmp_path, sparql("SELECT $this ?value { $this ex:p ?value }", messages), r':a a :C; :p "\"".'
    )
    assert report.frame()["message"].to_list() == [f'{EX}a has ", {{?unbound}}']
    [(found,)] = Description.of(report).results(["resultMessage"])
    assert found == {r'"\" ist falsch"@de', rf'"{EX}a has \", {{?unbound}}"@en'}


def test_a_query_that_reports_a_failure_gives_no_verdict(failing):
    with pytest.raises(DataError, match=r"ex:S reports a \?failure for ex:a"):
        failing(sparql("SELECT $this (true AS ?failure) {}"), ":a a :C .")


def test_a_component_and_a_target_type_take_parameters(failing):
    shapes = """
    :Having a sh:SPARQLTargetType ; sh:parameter [ sh:path :colour ] ;
        sh:select "SELECT ?this { ?this ex:is $colour }" .
    :Not a sh:ConstraintComponent ; sh:parameter [ sh:path :never ] ;
        sh:propertyValidator [ sh:select "SELECT $this { $this $PATH $never }" ] .
    :S sh:target [ a :Having ; :colour :red ] ;
        sh:path ( [ sh:inversePath :has ] [ sh:zeroOrMorePath :p ] ) ; :never 1, 2 .
    """
    data = ":a :is :red . :b :is :red . :c :is :blue . :x :has :a, :c ; :p [ :p 1, 2 ] . :y :has :b ; :p 3 ."
    assert failing(shapes, data) == ["a", "a"]


def test_csv_is_safe_in_a_spreadsheet(tmp_path):
    shapes = ':S sh:targetNode :a ; sh:property [ sh:path :p ; sh:maxLength 1 ; sh:message "@x" ] .'
    report = validate_text(tmp_path, shapes, r':a :p "=1+1,\n\"" .')
    assert list(csv.reader(io.StringIO(b"".join(report.csv()).decode()))) == [
        ["severity", "focus", "path", "value", "message", "constraint", "shape", "dataset", "part"],
        ["Violation", f"{EX}a", f"{EX}p", "'=1+1,\n\"", "'@x", "sh:MaxLength", "ex:S", "data", "all"],
    ]


def test_the_summary_stays_short(tmp_path):
    data = "".join(f":n{node} a :C ; :p{property} 1 ." for node in range(5) for property in range(22))
    shapes = ":S sh:targetClass :C, :Typo ; sh:closed true ; sh:ignoredProperties (rdf:type) ; sh:node :Missing ."
    lines = str(validate_text(tmp_path, shapes, data)).splitlines()
    assert lines[:3] == [
        "The data has 110 violations of shapes.ttl:",
        "  5 violations of sh:Closed on ex:p0",
        "    ex:n0 has 1: May not have this property (data: all)",
    ]
    assert lines[81:] == [
        "  ... and 10 results of other constraints",
        "  Nothing in the data is of the target class ex:Typo.",
        "  Nothing is stated about the SHACL shape ex:Missing, so all conforms to it.",
    ]


def test_an_ask_validator_sees_the_focus_node_and_may_have_no_values(failing):
    shapes = """
    :Back a sh:ConstraintComponent ; sh:parameter [ sh:path :back ] ;
        sh:validator [ sh:ask "ASK { $value $back $this }" ] .
    :S sh:targetClass :C ; sh:property [ sh:path :child ; :back :parent ], [ sh:path :unused ; :back :parent ] .
    """
    assert failing(shapes, ":a a :C ; :child :x . :b a :C ; :child :x . :x :parent :a .") == ["b"]


def test_a_query_may_be_as_long_as_elsewhere(failing):
    assert failing(sparql(f"SELECT $this {{ $this ex:p ?o FILTER (?o{' + 1' * 600} > 601) }}"), ":a a :C ; :p 2 .") == [
        "a"
    ]
