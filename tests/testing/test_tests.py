"""`quadflow test`."""

import textwrap
from xml.etree import ElementTree

import pytest
import yaml

import quadflow
from support.links import compare, endpoint, interlink, silk
from support.needs import REPOSITORY
from support.projects import EX

AGE = {"field": "age", "type": "xsd:integer"}
PERSON = {"node": "ex:{id}", "class": "ex:Person", "properties": {"ex:name": "name", "ex:age": AGE}}
ROWS = "id,name,age\na,Ann,7\n"
ANN = 'ex:a a ex:Person ; ex:name "Ann" ; ex:age 7 .'
SHAPES = f"""@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix ex: <{EX}> .
ex:S sh:targetClass ex:Person ; sh:property [ sh:path ex:age ; sh:minInclusive 18 ] ."""
COPY = "CONSTRUCT WHERE { ?s ?p ?o }"


@pytest.fixture
def people(project):
    project.write("include/data/people.csv", "id,name,age\nreal,Real,1\n")
    project.write("shapes.ttl", SHAPES)
    project.mapping("include/data/people*.csv", PERSON)
    return project


def tried(project, expect, spec="data", **given):
    """The result of one test, which must leave no trace."""
    given = given or {"sources": {"people.csv": ROWS}}
    project.write("include/tests/one.yaml", yaml.safe_dump({"spec": spec, "given": given, "expect": expect}))
    before = set(project.root.parent.rglob("*"))
    (result,) = quadflow.Project(project.root).test()
    assert set(project.root.parent.rglob("*")) == before
    return f"{result.verdict}\n{result.message}".strip()


@pytest.mark.parametrize(
    ("met", "unmet", "message"),
    [
        ({"triples": ANN}, {"triples": ANN.replace("7", "07")}, 'not built:\nex:a ex:age "07"^^xsd:integer .\n\n# 1 s'),
        ({"contains": "[] ex:name 'Ann' ; ex:age 7 ."}, {"contains": "ex:a ex:age 8 ."}, "property:\nex:a ex:age"),
        ({"lacks": "[] ex:name 'Ann' ; ex:age 8 ."}, {"lacks": "ex:b ex:p 1 . ex:a ex:age [] ."}, "ex:a ex:age _:b1 ."),
        ({"ask": "ASK { ?s ex:age 7 }"}, {"ask": ["ASK {}", "ASK { ?s ex:age 8 }"]}, "result:\n  ASK { ?s ex:age 8 }"),
        ({"ask": "ASK {}"}, {"shapes": "shapes.ttl"}, "1 violation of shapes.ttl"),
        ({"ask": "ASK {}"}, {"error": "row 2"}, "but the run succeeded"),
    ],
)
def test_each_expectation_can_pass_and_fail(people, met, unmet, message):
    assert tried(people, met) == "passed"
    failure = tried(people, unmet)
    assert failure.startswith("failed") and message in failure


def test_an_error_is_expected_by_its_words(people):
    bad = {"people.csv": "id,name,age\na,Ann,old\n"}
    assert tried(people, {"error": "people.csv, row 2"}, sources=bad) == "passed"
    assert "but the run failed with another" in tried(people, {"error": "row 3"}, sources=bad)
    assert tried(people, {"ask": "ASK {}"}, sources=bad).startswith("failed\nThe run of data failed:\npeople.csv")


def test_blank_nodes_and_graphs(people):
    people.spec("copy", kind="derive", datasets="data", query=COPY, graph="ex:g")
    given = {"data": "_:x ex:p _:y . _:y ex:p _:x ."}
    for triples, verdict in [
        ("_:b ex:p _:a . _:a ex:p _:b .", "passed"),
        ("ex:g { _:b ex:p _:a . _:a ex:p _:b }", "passed"),
        ("ex:h { _:b ex:p _:a . _:a ex:p _:b }", "failed"),
        ("_:a ex:p _:a . _:b ex:p _:b .", "failed"),
    ]:
        assert tried(people, {"triples": triples}, "copy", datasets=given).startswith(verdict)


@pytest.mark.parametrize(
    "source", ["s3://bucket/people.xlsx", {"url": "people", "connection": "erp"}, {"sql": "S", "connection": "people"}]
)
def test_a_remote_source_is_not_asked(people, source):
    people.mapping([source], PERSON)
    assert tried(people, {"triples": ANN}) == "passed"


def test_rml(project):
    project.write(
        "include/specs/data.rml.ttl",
        f"""@prefix rml: <http://w3id.org/rml/> . @prefix ex: <{EX}> .
        ex:map rml:logicalSource [ rml:source "people.csv" ; rml:referenceFormulation rml:CSV ] ;
            rml:subjectMap [ rml:template "{EX}{{id}}" ; rml:class ex:Person ] .""",
    )
    assert tried(project, {"triples": f"<{EX}a> a <{EX}Person> ."}) == "passed"


def test_r2rml_has_a_source_for_each_table(project):
    maps = (
        f"""ex:{table} rr:logicalTable [ rr:tableName "{table}" ] ;
            rr:subjectMap [ rr:template "{EX}{{id}}" ; rr:class ex:{table} ] ."""
        for table in ("people", "pets")
    )
    project.write("a.r2rml.ttl", f"@prefix rr: <http://www.w3.org/ns/r2rml#> . @prefix ex: <{EX}> . {' '.join(maps)}")
    project.spec("data", kind="map", rml="a.r2rml.ttl", connection="warehouse")
    tables = {"people": ROWS, "pets": "id\nb\n"}
    assert tried(project, {"triples": "ex:a a ex:people . ex:b a ex:pets ."}, sources=tables) == "passed"


def test_sync(project):
    target = {"repository": str(project.root / "mirror")}
    keys = {"repository": str(project.root / "none"), "connection": "git", "turtle_to": target, "commit_status": "hub"}
    project.spec("data", kind="sync", files="data/*.ttl", graph="ex:{stem}", **keys)
    files = {f"{folder}/g.ttl": f"<{EX}a> <{EX}in> '{folder}' ." for folder in ("data", "other")}
    assert tried(project, {"triples": "ex:g { ex:a ex:in 'data' }"}, sources=files) == "passed"
    assert tried(project, {"error": "data/g.ttl"}, sources={"data/g.ttl": "not Turtle"}) == "passed"


def test_link_and_merge(people, http):
    sources = [endpoint(side, f"{http.url}/{side}") for side in ("left", "right")]
    people.write("links.xml", silk(interlink(compare("equality", "?a/ex:name", "?b/ex:name"), "A"), sources=sources))
    people.spec("same", kind="link", silk="links.xml", outputs={"file": "a.nt"}, output_folder="links")
    sides = {"left": f"<{EX}a> <{EX}name> 'Ann' .", f"{http.url}/right": f"<{EX}b> <{EX}name> 'Ann' ."}
    assert tried(people, {"triples": "ex:a owl:sameAs ex:b ."}, "same", sources=sides) == "passed"
    assert not http.requests
    side = {"file": "include/data/people.csv", "node": "ex:{id}"}
    people.spec("same", kind="link", source=side, rule={"metric": "equality", "path": "name"}, threshold=1)
    people.spec("merged", kind="merge", datasets="data", links="same")
    rows = {"people.csv": f"{ROWS}b,Ann,8\n"}
    assert tried(people, {"contains": "ex:a ex:age 7, 8 ."}, "merged", sources=rows) == "passed"


def test_cache(project, http):
    project.write("include/first.csv", "id\nreal\n")
    project.write("fake.py", "def named(table):\n    return table.assign(name='Fake', age=1)\n")
    step = {"name": "ask", "generator": {"url": http.url, "row_wise": "id"}, "ingest": {"transformations": [PERSON]}}
    project.spec("data", kind="cache", bootstrap={"file": "include/first.csv"}, steps=[step])
    first = {"first.csv": "id\nb\n"}
    assert tried(project, {"triples": ANN}, sources=first, generators={"ask": ROWS}) == "passed"
    function = {http.url: {"python": "fake.py:named"}}
    assert tried(project, {"contains": "ex:b ex:name 'Fake' ."}, sources=first, generators=function) == "passed"
    assert "nothing stands in for ask" in tried(project, {"triples": ANN}, sources=first)
    assert not http.requests


def test_federation(people, http):
    aged = {"node": "ex:age/{of}", "class": "ex:Age", "properties": {"ex:of": {"iri": "ex:{of}"}, "ex:years": AGE}}
    generated = {
        "generator": http.url,
        "inputs": [{"link": "ex:of", "node": "p"}],
        "ingest": {"transformations": [aged]},
    }
    query = "CONSTRUCT { ?p ex:age ?n } { ?p a ex:Person . ?a a ex:Age ; ex:of ?p ; ex:years ?n }"
    people.spec("live", kind="federation", datasets="data", classes={"ex:Age": generated}, query=query, **{"as": "me"})
    given = {"datasets": {"data": "ex:a a ex:Person ."}, "generators": {"ex:Age": "of,age\na,7\n"}}
    assert tried(people, {"triples": "ex:a ex:age 7 ."}, "live", **given) == "passed"
    assert not http.requests


def test_publish_and_given_ontologies(people):
    people.spec("implied", kind="derive", datasets="data", infer="rdfs")
    targets = [{"store": "live", "graph": "ex:g"}, {"file": "all.nt"}]
    people.spec("out", kind="publish", datasets=["data", "implied"], shapes="shapes.ttl", to=targets, approval=True)
    assert tried(people, {"error": "1 violation"}, "out") == "passed"
    given = {"data": "ex:a a ex:Person .", "ontologies": "ex:Person rdfs:subClassOf ex:Agent ."}
    assert tried(people, {"contains": "ex:a a ex:Person, ex:Agent ."}, "out", datasets=given) == "passed"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("spec: dta", "one.yaml:1: spec: there is no such spec. Did you mean 'data'?"),
        ("spec: data\nexpect: {error: for}", "nothing stands in for include/data/people*.csv"),
        ("spec: copy\nexpect: {error: for}", "the dataset data is not under `datasets`"),
        ("spec: day\nexpect: {error: for}", "`kind: latc` cannot be tested"),
        ("spec: copy\ngiven: {datasets: {data: ''}}", "it expects nothing"),
        ("spec: copy\nexpect: {tripels: ''}", "one.yaml:2: expect.tripels: unknown key. Did you mean 'triples'?"),
        ("spec: copy\ngiven: {datasets: {data: ''}}\nexpect: {lacks: ''}", "could never fail"),
        ("spec: copy\ngiven: {datasets: {data: ''}}\nexpect: {ask: 'SELECT * {}'}", "one.yaml:3: expect.ask: only"),
        ("spec: copy\ngiven: {datasets: {data: \"\\nex:a ex:b\"}}\nexpect: {triples: ''}", "in line 2 of the text"),
        ("spec: copy\ngiven: {datasets: {data: ''}, sources: {a.csv: a}}\nexpect: {triples: ''}", "stands in for none"),
        ("spec: copy\ngiven: {datasets: {data: {file: a.ttl}}}", "one.yaml:2: given.datasets.data: there is no file"),
    ],
)
def test_a_broken_test_says_where(people, text, message):
    people.spec("copy", kind="derive", datasets="data", query=COPY)
    people.spec("day", kind="latc", console="console", options={"RESULTS_HOST": EX})
    people.write("include/tests/one.yaml", text)
    (result,) = quadflow.Project(people.root).test()
    assert result.verdict == "broken" and message in result.message


@pytest.mark.parametrize(
    "expect",
    [
        "",
        "expect:\n    triples: |\n        ex:old ex:p 1 .\n\n    # Kept.\n    ask: ASK {}\n",
        "expect:\n  triples: {file: a.ttl}\n",
    ],
)
def test_update_records_the_result_and_keeps_the_rest(people, expect):
    rows = textwrap.indent(f'{ROWS}b,"Line\n# two",8\n', " " * 6)
    start = f"# Why.\nspec: data\ngiven:\n  sources:\n    people.csv: |\n{rows}"
    file, api = people.write("include/tests/one.yaml", start + expect), quadflow.Project(people.root)
    assert [api.test(update=update)[0].verdict for update in (True, False, True)] == ["updated", "passed", "passed"]
    assert file.read_text().startswith(start) and ("# Kept." in file.read_text()) == ("# Kept." in expect)


def test_the_command_selects_and_writes_junit(people):
    people.spec("copy", kind="derive", datasets="data", query=COPY)
    for name, spec, expect in [
        ("good", "data", {"triples": ANN}),
        ("sub/bad", "copy", {"ask": "ASK { FILTER(0) } #\x1b"}),
    ]:
        people.write(
            f"include/tests/{name}.yaml", {"spec": spec, "given": {"sources": {"people.csv": ROWS}}, "expect": expect}
        )
    assert people.invoke("test", "data").stdout == "good: passed\n1 passed\n"
    done = people.invoke("test", "data+", "--junit", people.root / "junit.xml")
    assert done.exit_code == 1 and done.stdout.endswith("1 passed, 1 failed\n")
    suite = ElementTree.parse(people.root / "junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["2", "1", "0"]
    assert "not true" in suite.find("testcase[@name='sub/bad']/failure").text


def test_selecting_by_spec_passes_over_no_broken_test_that_may_be_its(people):
    for name, text in [("typo", "spec: data\nexpcet: {}"), ("syntax", "spec: [data"), ("other", "spec: x\nexpcet: {}")]:
        people.write(f"include/tests/{name}.yaml", text)
    results = quadflow.Project(people.root).test("data")
    assert {result.name: result.verdict for result in results} == {"syntax": "broken", "typo": "broken"}


def test_a_result_that_cannot_be_examined_holds_up_no_other_test(people):
    people.write("shapes.ttl", SHAPES + 'ex:S sh:sparql [ sh:select "SELECT $this (true AS ?failure) {}" ] .')
    for name, expect in [("a", {"shapes": "shapes.ttl"}), ("b", {"triples": ANN})]:
        test = {"spec": "data", "given": {"sources": {"people.csv": ROWS}}, "expect": expect}
        people.write(f"include/tests/{name}.yaml", test)
    assert [result.verdict for result in quadflow.Project(people.root).test()] == ["broken", "passed"]


def test_the_demos_tests_pass():
    assert {result.verdict for result in quadflow.Project(REPOSITORY).test()} == {"passed"}
