"""What `why` says of each kind, of changed inputs, and of statements that are not there."""

import io
import json
import zipfile

import pytest

from quadflow.errors import UsageError
from quadflow.kinds.link.review import Review
from quadflow.runtime.registry import kinds
from support.projects import EX
from support.relay import Relay
from support.scenarios import SAME, SCENARIOS, SECRET

PEOPLE = """\
kind: map
prefixes: {ex: "http://example.org/"}
sources: [people.csv]
mappings:
  - name: person
    transformations:
      - node: ex:{id}
        class: ex:Person
        properties:
          ex:name: name
          ex:age: {field: age, type: xsd:integer}
      - edge: ex:boss
        from: ex:{id}
        to: {lookup: {property: ex:name, field: boss, optional: true}}
"""


@pytest.fixture
def people(project):
    project.write("people.csv", "Staff list\nid,name,age,boss\na,Ann Lee,40,\nb,Bob,30,Ann Lee\nb,Bob,30,\n")
    project.spec("people", PEOPLE)
    project.run("people")


def derive(project, *queries, **keys):
    project.spec("data", kind="derive", datasets="people", query=list(queries), **keys)
    project.run()
    return project.catalog.read("data").scan().select("s", "p", "o").collect().sort("s", "p", "o").rows()


def chain(project, length):
    project.write("chain.nt", "".join(f"<{EX}n{n}> <{EX}next> <{EX}n{n + 1}> .\n" for n in range(length)))
    project.spec("people", kind="map", sources=["chain.nt"])
    project.run("people")


def test_from_a_query_to_rows_and_lines(project, api, people):
    derive(project, "CONSTRUCT { ?b ex:leads ?name } { ?p ex:boss ?b ; ex:name ?name }")
    assert project.cli("why", "ex:a", "ex:leads", "Bob").stdout.splitlines() == [
        'ex:a ex:leads "Bob"  (data, version 0)',
        "  derived by query 1  [include/specs/data.yaml:6]",
        "    ex:b ex:boss ex:a  (people, version 0)",
        "      mapped by person  [include/specs/people.yaml:12]",
        "        from people.csv, row 4",
        '        ex:a ex:name "Ann Lee"  (people, version 0)',
        "          mapped by person  [include/specs/people.yaml:10]",
        "            from people.csv, row 3",
        '    ex:b ex:name "Bob"  (people, version 0)',
        "      mapped by person  [include/specs/people.yaml:10]",
        "        from people.csv, rows 4, 5",
    ]
    data = json.loads(project.cli("why", f"{EX}a", "a", "ex:Person", "--format", "json").stdout)
    assert data["origins"][0]["reasons"][0]["rule"] == {"file": "include/specs/people.yaml", "line": 8}


def test_ways_to_write_terms(api, people):
    for value in ("40", '"40"^^xsd:integer', '"40"^^<http://www.w3.org/2001/XMLSchema#integer>'):
        assert api.why(f"<{EX}a>", "ex:age", value).found
    assert all(api.why("ex:a", "ex:name", value).found for value in ("Ann Lee", '"Ann Lee"', "'Ann Lee'"))
    assert not any(api.why("ex:a", "ex:age", value).found for value in ('"40"', "4", "40 } #", "http://a b", "'"))
    with pytest.raises(UsageError, match="The subject 'xe:a' cannot be read: the prefix 'xe'"):
        api.why("xe:a", "ex:age", "40")


def test_near_misses(project, api, people):
    assert project.cli("why", "ex:a", "ex:age", "41", status=1).stdout.splitlines()[:3] == [
        "ex:a ex:age 41 is in none of the datasets.",
        "These come close:",
        "  ex:a ex:age 40  (people)",
    ]
    assert "ex:b ex:boss ex:a" in str(api.why("ex:a", "ex:boss", "ex:b"))
    assert "no predicate ex:nmae. Did you mean 'ex:name'?" in str(api.why("ex:a", "ex:nmae", "Ann Lee"))
    misspelt = str(api.why("ex:aa", "ex:name", "Ann Lee"))
    assert "nothing about ex:aa" in misspelt and 'ex:a ex:name "Ann Lee"' in misspelt


def test_inputs_that_have_changed(project, api, people):
    derive(project, "CONSTRUCT { ?p ex:called ?name } { ?p ex:name ?name }")
    project.write("people.csv", "id,name,age,boss\nb,Bob,30,\na,Ann Roe,40,\n")
    text = str(api.why("ex:a", "ex:called", "Ann Lee"))
    assert "! people.csv has changed since" in text and ", row" not in text and "people.yaml:10" in text

    project.run("people")
    text = str(api.why("ex:a", "ex:called", "Ann Lee"))
    assert 'ex:a ex:name "Ann Lee"  (people, version 0, which is now at 1)' in text and ", row" not in text
    assert api.why("ex:a", "ex:name", "Ann Lee", "people@0").found and not api.why("ex:a", "ex:name", "Ann Lee").found

    project.spec("data", kind="derive", datasets="people", query="CONSTRUCT { ?p ex:called ?n } { ?p ex:age ?n }")
    [origin] = api.why("ex:a", "ex:called", "Ann Lee").origins
    assert "has been edited since" in origin.warnings[0] and not origin.reasons

    api.drop("people")
    project.run("people")
    assert "a version of 'people' that is no longer kept" in str(api.why("ex:a", "ex:called", "Ann Lee"))
    (project.root / "include/specs/data.yaml").unlink()
    assert "It is in the part 'query 1'" in str(api.why("ex:a", "ex:called", "Ann Lee", "data"))


def test_new_blank_nodes_and_values(project, api, people):
    stored = derive(
        project,
        "CONSTRUCT { ?p ex:card [ a ex:Card ; ex:text ?name ] } { ?p ex:name ?name }",
        "CONSTRUCT { ?p ex:seen ?now } { ?p ex:age 40 BIND (NOW() AS ?now) }",
        autocomplete={"properties": "ex:name"},
    )
    texts = {s: o for s, p, o in stored if p == f"<{EX}text>"}
    for card, text in texts.items():
        [reason] = api.why(card, "a", "ex:Card").origins[0].reasons
        assert [premise.statement.object for premise in reason.premises] == [text] and not reason.details
    [seen] = [terms for terms in stored if "seen" in terms[1]]
    assert len(texts) == 2 and "agrees only in the rest" in str(api.why(*seen))
    assert "from people.csv, row 3" in str(api.why("ex:a", f"urn:quadflow:prefix:{EX}name3", "ann"))


def test_long_derivations_are_cut(project, api):
    chain(project, 16)
    derive(
        project,
        "CONSTRUCT { ex:all ex:count ?n } { SELECT (COUNT(*) AS ?n) { ?a ex:next ?b } }",
        "CONSTRUCT { ex:n0 ex:far ?b } { ex:n0 ex:next+ ?b }",
        "CONSTRUCT { ex:n0 ex:reach ?c } { { ex:n0 ex:next ?c } UNION { ex:n0 ex:reach/ex:next ?c } }",
        recursive=True,
    )
    for terms in [("ex:all", "ex:count", "16"), ("ex:n0", "ex:far", "ex:n16"), ("ex:n0", "ex:reach", "ex:n16")]:
        text = str(api.why(*terms, limit=20))
        assert len(text.splitlines()) < 30 and "raise --limit" in text and "from chain.nt, statement " in text
    assert "It aggregates 16 solutions" in str(api.why("ex:all", "ex:count", "16"))
    assert str(api.why("ex:n0", "ex:far", "ex:n16", limit=80)).count("from chain.nt") == 16


def test_a_merged_value_and_its_verdict(project, api, people):
    project.write("erp.csv", "id,name\nx,Zed\ny,Annabel Lee\n")
    project.mapping(["erp.csv"], {"node": "ex:{id}", "properties": {"ex:name": "name"}}, name="erp")
    rule = {"metric": "equality", "source": "ex:name", "target": "name"}
    project.spec(
        "same", kind="link", source="people", target={"file": "erp.csv", "node": "ex:{id}"}, rule=rule, threshold=1
    )
    project.spec("data", kind="merge", datasets=["people", "erp"], links="same", choose={"ex:name": "longest"})
    project.run("same")
    Review(project.catalog, "same").record(f"{EX}a", f"{EX}y", "accept")
    api.run_all()
    text = str(api.why("ex:a", "ex:name", "Annabel Lee"))
    assert 'merged: ex:y became ex:a; chosen as the longest, over "Ann Lee"  [include/specs/data.yaml:9]' in text
    assert "linked by a verdict, at a score of 0" in text and text.count("from erp.csv, row 3") == 2
    assert "ex:a owl:sameAs ex:y" in str(api.why("ex:y", "ex:name", "Annabel Lee", "data"))
    project.write("erp.csv", "id,name\ny,Annabel Lee\n")
    text = str(api.why("ex:a", "owl:sameAs", "ex:y"))
    assert "erp.csv has changed since" in text and "erp.csv, row" not in text


def test_archives_and_other_dialects(project, api):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("one.json", '[{"id": "a", "n": "1"}]')
        archive.writestr("two.json", '[{"id": "b", "n": "1"}, {"id": "c", "n": "2"}]')
    project.write("all.zip", packed.getvalue())
    project.mapping(["all.zip"], {"node": "ex:{id}", "properties": {"ex:n": "n"}})
    project.write("rows.csv", "id,n\nd,4\ne,d\n")
    mapping = f"""@prefix rml: <http://w3id.org/rml/> . @prefix ex: <{EX}> .
ex:M rml:logicalSource [ rml:source "rows.csv" ; rml:referenceFormulation rml:CSV ] ;
  rml:subjectMap [ rml:template "{EX}{{id}}" ] ;
  rml:predicateObjectMap [ rml:predicate ex:next ; rml:objectMap [ rml:parentTriplesMap ex:M ;
    rml:joinCondition [ rml:child "n" ; rml:parent "id" ] ] ] ;
  rml:predicateObjectMap [ rml:predicate ex:n ; rml:objectMap [ rml:reference "n" ] ] ."""
    project.write("rows.rml.ttl", mapping)
    project.spec("rows", kind="map", rml="rows.rml.ttl")
    api.run_all()
    assert "two.json, record 2" in str(api.why("ex:c", "ex:n", "2"))
    assert str(api.why("ex:d", "ex:n", "4")).endswith("[rows.rml.ttl:6]\n    from rows.csv, row 2")
    assert str(api.why("ex:e", "ex:next", "ex:d")).endswith("[rows.rml.ttl:4]\n    from rows.csv, row 3")


@pytest.mark.parametrize(
    ("kind", "terms", "expected"),
    [
        ("map", ("ex:k2", "ex:n", "e0"), ["service/rows.json is not kept", "mapped by only"]),
        ("sync", ("ex:k1", "ex:n", "e0"), ["from k1.nt, at commit "]),
        ("cache", ("ex:k1", "ex:b", "e0"), ["\n  cached by step2", "from echo", "gave 3 rows for 3"]),
        ("federation", ("ex:t1", "ex:n", "e0"), ["answered to ann by live sources", "It asked things"]),
        ("link", ("ex:e0/k0", SAME, "ex:x"), ["linked by the rule, with a score of 1  [links.xml]", "/query"]),
        ("latc", ("ex:e0/k0", SAME, "ex:x"), ["linked by the task Task", "links.nt, line 1"]),
    ],
)
def test_what_came_from_services(kind, terms, expected, project, api, http, oxigraph):
    with Relay(http.url) as to_http, Relay(oxigraph) as to_store:
        SCENARIOS[kind](project, http, oxigraph, (to_http, to_store))
        project.run()
    text = str(api.why(*terms))
    assert all(piece in text for piece in expected) and SECRET not in text, text


def test_every_kind_that_makes_statements_explains_them():
    assert [name for name, kind in kinds().items() if not kind.explainer] == ["publish"]
