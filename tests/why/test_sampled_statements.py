"""The rows that `why` names are enough to build a statement, and without them it is not built that way.

WHY_SEED chooses the statements that are tried.
"""

import os
import random

import pytest
import yaml

from quadflow.runtime.registry import open_specs
from support.depth import DEPTH
from support.projects import EX
from support.relay import Relay
from support.scenarios import NAME, SCENARIOS
from support.things import serve

SEED = int(os.environ.get("WHY_SEED", 1))
ONTOLOGY = f"""@prefix : <{EX}> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:boss rdfs:subPropertyOf :above . :above a owl:TransitiveProperty ; owl:inverseOf :below .
[ owl:onProperty :boss ; owl:someValuesFrom :Person ] rdfs:subClassOf :Employee . :Person a owl:Class .
""" + "".join(f":{name} a owl:DatatypeProperty .\n" for name in ("name", "phone", "team", "chief"))
ONTOLOGY += ":reach a owl:ObjectProperty ."
QUERIES = [
    "CONSTRUCT { ?b ex:team ?n } { SELECT ?b (COUNT(*) AS ?n) { ?p ex:above ?b } GROUP BY ?b }",
    "CONSTRUCT { ?p ex:chief ?name } { ?p ex:boss/ex:boss? ?b . ?b ex:name ?name FILTER EXISTS { ?b ex:phone [] } }",
]
CHAIN = "CONSTRUCT { ?a ex:reach ?c } { { ?a ex:boss ?c } UNION { ?a ex:reach ?b . ?b ex:boss ?c } }"
HEADER = "id,name,phone,boss"


def tables(chance):
    """People of whom some are in both tables, by their phones. Each has a boss among those before."""
    found = {}
    for name, people in [("crm", range(6)), ("erp", range(3, 9))]:
        ids = chance.sample(people, len(people))
        rows = [
            f"{n},{'x' * chance.randint(1, 9)}{n},p{n},{chance.choice(ids[:at] or [''])}" for at, n in enumerate(ids)
        ]
        found[f"{name}.csv"] = chance.sample(rows, len(rows))
    return found


def write_specs(project):
    project.write("include/ontologies/staff.ttl", ONTOLOGY)
    for name in ("crm", "erp"):
        properties = {"ex:name": "name", "ex:phone": "phone", "ex:boss": {"iri": f"ex:{name}/{{boss}}"}}
        node = {"node": f"ex:{name}/{{id}}", "class": "ex:Person", "properties": properties}
        project.mapping([f"{name}.csv"], node, name=name)
    sides = {"source": {"dataset": "crm", "class": "ex:Person"}, "target": {"file": "erp.csv", "node": "ex:erp/{id}"}}
    rule = {"metric": "equality", "source": "ex:phone", "target": "phone"}
    project.spec("same", kind="link", rule=rule, threshold=1, **sides)
    project.spec("people", kind="merge", datasets=["crm", "erp"], links="same", choose={"ex:name": "longest"})
    project.spec("implied", kind="derive", datasets="people", infer="owl-rl")
    project.spec("figures", kind="derive", datasets=["people", "implied"], query=QUERIES)
    project.spec("chains", kind="derive", datasets="people", query=CHAIN, recursive=True)


def build(project, dataset, rows, is_kept):
    """Its statements from some of the rows. The others give way to strangers, so that no file is empty."""
    for file, lines in rows.items():
        kept = [line if is_kept((file, n)) else f"no{n},-,{file}{n}," for n, line in enumerate(lines, 2)]
        project.write(file, "\n".join([HEADER, *kept, ""]))
    specs = open_specs(project.root)
    for name in specs.in_order([dataset, *specs.upstream(dataset)]):
        project.run(name, allow_shrink=True)
    return set(project.catalog.read(dataset).scan().select("s", "p", "o").collect().rows())


def named_rows(explanation):
    origins = list(explanation.walk())
    assert not any(origin.warnings or origin.is_cut_off for origin in origins), explanation
    sources = [source for origin in origins for reason in origin.reasons for source in reason.sources]
    return {(source.name, number) for source in sources for number in source.numbers}


def test_statements_of_each_kind(project, api):
    chance = random.Random(SEED)
    rows, cases = tables(chance), []
    write_specs(project)
    build(project, "figures", rows, bool)
    project.run("chains")
    for dataset in ("crm", "same", "people", "implied", "figures", "chains"):
        stored = project.catalog.read(dataset).scan().select("s", "p", "o").collect().rows()
        about_people = sorted({terms for terms in stored if "/crm/" in terms[0] or "/erp/" in terms[0]})
        for terms in chance.sample(about_people, min(DEPTH, len(about_people))):
            explanation = api.why(*terms, dataset, limit=500)
            cases.append((dataset, terms, named_rows(explanation), explanation))
    for dataset, terms, named, explanation in cases:
        assert named and len(named) < sum(map(len, rows.values())), explanation
        assert terms in build(project, dataset, rows, named.__contains__), explanation
        if terms in build(project, dataset, rows, lambda row, named=named: row not in named):
            # Only one derivation is shown of those that a query or a rule has.
            assert dataset in ("implied", "figures", "chains"), explanation
            assert named_rows(api.why(*terms, dataset, limit=500)) - named, explanation


@pytest.fixture
def built(project, http, oxigraph):
    """Builds the scenario of a kind."""
    with Relay(http.url) as to_http, Relay(oxigraph) as to_store:

        def built(kind):
            scenario = SCENARIOS[kind](project, http, oxigraph, (to_http, to_store))
            project.run()
            return scenario

        yield built


def only_reason(explanation):
    (origin,) = explanation.origins
    (reason,) = origin.reasons
    return reason


def test_a_synced_statement_goes_with_the_file_that_is_named(project, api, built):
    repository, before = built("sync").repository, project.quads()
    (source,) = only_reason(api.why("ex:k1", "ex:n", "e0")).sources
    repository.commit({source.name: None})
    project.run()
    assert project.quads() == before - {'<k1> <n> "e0"'} != before


def test_a_cached_statement_goes_with_the_step_that_is_named(project, api, built):
    built("cache")
    text = only_reason(api.why("ex:k1", "ex:b", "e0")).text
    file = project.root / open_specs(project.root).files[NAME][0]
    spec = yaml.safe_load(file.read_text())
    spec["steps"] = [step for number, step in enumerate(spec["steps"], 1) if f"by step{number}," not in text]
    file.write_text(yaml.safe_dump(spec))
    project.run(allow_shrink=True)
    assert project.quads() == {f'<k{number}> <a> "e0" <g>' for number in range(3)}


def test_a_federated_statement_goes_with_the_replies_that_are_named(project, api, http, built):
    built("federation")
    assert only_reason(api.why("ex:t1", "ex:n", "e0")).details == ["It asked things, whose replies are not kept."]
    for thing in ("t1", "t2"):
        serve(http, thing, {"value": None})
    project.run(allow_shrink=True)
    assert not project.quads()
