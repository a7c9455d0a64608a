"""What is found out about a cache before any generator is called."""

import subprocess
import sys

import pytest

from quadflow.errors import SpecError
from support.semtk import ZOO_SADL, document, node, table

MISSPELT = {"node": "ex:{id}", "class": "ex:zoo#Lyon"}
STEP = {"generator": "http://127.0.0.1:1/a/b", "ingest": "x"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"steps": [STEP, STEP]}, "step2 needs a query"),
        ({"steps": [STEP | {"query": "SELEKT"}]}, "steps[0].query: The query is not valid SPARQL"),
        ({"steps": [STEP | {"query": "ASK {}"}]}, "needs a SELECT"),
        ({"steps": [STEP | {"generator": "geo.py:f"}]}, "there is no geo.py"),
        ({"steps": [STEP | {"generator": "ftp://127.0.0.1/a"}]}, "not an http address"),
        ({"steps": [STEP | {"generator": "http://me:pw@127.0.0.1/a"}]}, "must not hold a login"),
        ({"steps": [STEP | {"ingest": "gone.json"}]}, "there is no file gone.json"),
        ({"steps": [STEP], "max_age": "soon"}, "not an age"),
        ({"steps": [STEP | {"ingest": {"transformations": [MISSPELT]}}]}, "transformations[0].class: the ontology"),
        ({"semtk": "gone.owl"}, "there is no file gone.owl"),
    ],
)
def test_faults_in_a_spec(project, keys, message):
    project.write("include/ontologies/zoo.sadl", ZOO_SADL)
    project.spec("data", kind="cache", **keys)
    with pytest.raises(SpecError) as caught:
        project.compile()
    assert message in str(caught.value)


def test_precheck_prints_the_error_table(project):
    project.write("include/ontologies/zoo.sadl", ZOO_SADL)
    project.write("include/nodegroups/legs.json", document(node("?a", "Animal"), maps={"?a": {"legs": "legs"}}))
    project.write("legs.csv", table("name,legs", "a,4", "b,many").write_csv())
    done = project.invoke("precheck", "legs", project.root / "legs.csv")
    assert done.exit_code == 1
    assert done.stdout.splitlines()[1:] == ["b,many,column 'legs': 'many' is not a valid int.,2"]


def test_the_spec_its_jobs_and_the_envelopes_import_no_engine():
    modules = "quadflow.kinds.cache.spec, quadflow.kinds.cache.jobs, quadflow.semtk.envelopes"
    script = f"import sys, {modules}; print({{'polars', 'deltalake', 'pandas', 'rdflib'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
