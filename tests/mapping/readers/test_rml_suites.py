"""The published test suites of RML, R2RML and YARRRML, and mappings from public projects."""

import csv
import shutil

import pyoxigraph
import pytest
from pyoxigraph import Literal, Quad, RdfFormat

from quadflow.errors import QuadflowError, SpecError
from quadflow.rdf.vocabulary import XSD
from support.needs import CORPUS, corpus
from support.postgres import postgres
from support.stores import canonical

BASES = {"rml/rml-core": "http://example.com/", "rml/rml-test-cases": "http://example.com/base/"}
SUITES = [
    *BASES,
    *(f"mappings/{name}" for name in ["r2rml", "rml-old-postgres", "rml-old-xml", "rml-io", "rmlmapper-csvw"]),
    *(f"mappings/{name}" for name in ["rml-fnml", "rmlmapper-fno", "morph-fnml", "yarrrml-morph", "yarrrml-parser"]),
]
# What is refused although the suite expects output, with the words of the refusal. docs/rml.md gives the reasons.
REFUSED = {
    "rml-core/RMLTC0027b-JSON": "not a valid IRI",
    "rml-test-cases/RMLTC0007h-JSON": "this is a blank node",
    "rml-old-postgres/RMLTC0007h-PostgreSQL": "this is a blank node",
    "rml-old-postgres/RMLTC0002i-PostgreSQL": 'column "name" does not exist',
    "rml-old-postgres/RMLTC0002j-PostgreSQL": 'column "nocolumnname" does not exist',
    "rmlmapper-fno/RMLFNOTCA005": "readFile> is not built in",
}
# What gives other output than the suite expects, or gives output where it expects an error.
DIFFERENT = {
    "r2rml/R2RMLTC0002f",
    "rml-old-postgres/RMLTC0002f-PostgreSQL",
    "rml-old-postgres/RMLTC0016e-PostgreSQL",
}
# What each mapping of a public project is told. The others pass.
FUNCTION, CONNECTION = "Name its Python in the spec", "Name an Airflow connection"
TOLD = {
    **dict.fromkeys(["02-0.yml", "28-0.ttl", "28-1.yml"], (FUNCTION,)),
    "04-0.ttl": (CONNECTION, "Give the spec a `base`"),
    "06-0.ttl": ("The prefix rdfs: has not been declared",),
    **{f"12-{number}.ttl": ("calls unparsed-text()",) for number in range(4)},
    "18-0.yml": ("not valid YAML",),
    "18-1.ttl": (FUNCTION, "`redirect: "),
    "22-3.ttl": ("List all files of the mapping",),
    **{f"24-{number}.yml": (CONNECTION, "`external: {NAMED_GRAPH: ") for number in range(4)},
    "30-0.yml": ("'css' is not supported",),
}


def cases():
    for suite in SUITES:
        listed = CORPUS / suite / "cases.tsv"
        rows = csv.DictReader(listed.read_text().splitlines(), delimiter="\t") if listed.exists() else [{"name": "all"}]
        for row in rows:
            if suite in BASES and "case" in row:
                fixed = {"mapping": "mapping.ttl", "expected": "output.nq", "base": BASES[suite], "needs": "none"}
                row = {"name": row["case"], "error": row["error_expected"], **fixed}
            yield pytest.param(suite, row, id=f"{suite.partition('/')[2]}/{row['name']}")


@pytest.fixture(scope="module")
def database():
    with postgres() as connection:
        yield connection


def fill(database, script):
    import psycopg

    with psycopg.connect(host=database["host"], port=database["port"], user="test", dbname="postgres") as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        connection.execute(script.read_bytes())


def output(project, mapping, name="data", **keys):
    project.spec(name, kind="map", **{"rml" if mapping.endswith(".ttl") else "yarrrml": mapping}, **keys)
    project.run(name)
    return project.export(name)


def comparable(text, syntax=RdfFormat.N_QUADS, *, doubles_by_value=False):
    def spelled(term):
        is_double = doubles_by_value and isinstance(term, Literal) and term.datatype.value == f"{XSD}double"
        return Literal(float(term.value)) if is_double else term

    quads = [Quad(s, p, spelled(o), g) for s, p, o, g in pyoxigraph.parse(text, syntax)]
    return canonical(pyoxigraph.serialize(quads, format=RdfFormat.N_QUADS), RdfFormat.N_QUADS)


@pytest.mark.parametrize(("suite", "case"), list(cases()))
def test_conformance(project, request, suite, case):
    folder = shutil.copytree(corpus(f"{suite}/{case['name']}"), project.root, dirs_exist_ok=True)
    name, keys = request.node.callspec.id, {"base": case["base"]}
    if case["needs"] == "postgres":
        database = request.getfixturevalue("database")
        fill(database, folder / case["setup"])
        project.connect("db", **database)
        keys["connection"] = "db"
    if name in REFUSED or (case["error"] == "true" and name not in DIFFERENT):
        with pytest.raises(QuadflowError, match=REFUSED.get(name, ".")):
            output(project, case["mapping"], **keys)
        return
    by_value = suite.endswith("rml-old-postgres")  # It does not write doubles in their canonical form.
    found = comparable(output(project, case["mapping"], **keys), doubles_by_value=by_value)
    if case["error"] == "true":
        return
    if case["needs"] == "rml-compare":
        expected = comparable(output(project, case["expected"], "translated", **keys))
        assert expected
    else:
        syntax = RdfFormat.TURTLE if case["expected"].endswith(".ttl") else RdfFormat.N_QUADS
        expected = comparable((folder / case["expected"]).read_bytes(), syntax, doubles_by_value=by_value)
    assert found != expected if name in DIFFERENT else found == expected


def real_mappings():
    return sorted(path.name for path in (CORPUS / "mappings/real").glob("[0-9]*")) or ["all"]


@pytest.mark.parametrize("file", real_mappings())
def test_mappings_of_public_projects_pass_or_are_told_what_they_need(project, file):
    project.write(f"include/mappings/{file}", corpus(f"mappings/real/{file}").read_bytes())
    project.spec("data", kind="map", **{"rml" if file.endswith(".ttl") else "yarrrml": f"include/mappings/{file}"})
    if file not in TOLD:
        project.compile()
        return
    with pytest.raises(SpecError) as raised:
        project.compile()
    assert all(problem.line for problem in raised.value.problems)
    told = [next((words for words in TOLD[file] if words in each.message), each) for each in raised.value.problems]
    assert set(told) == set(TOLD[file])
