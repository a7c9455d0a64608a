"""DAG parsing, in a fresh interpreter as Airflow does it."""

import json
import os
import subprocess
import sys

from support.needs import REPOSITORY

PARSE = """
import json, runpy, sys
from airflow.sdk.definitions.param import process_params
opened = []
sys.addaudithook(lambda event, arguments: event == "open" and opened.append(str(arguments[0])))
dags = [value for key, value in runpy.run_path(sys.argv[1]).items() if key.startswith("dag:")]
print(json.dumps({
    "engines": [name for name in ("polars", "deltalake", "pandas", "rdflib") if name in sys.modules],
    "specs": sorted(path.rpartition("/")[2] for path in opened if "/include/" in path),
    "dags": {
        dag.dag_id: {
            "tasks": list(dag.task_ids),
            "schedule": repr(dag.schedule),
            "tags": sorted(dag.tags),
            "params": sorted(dag.params),
            "given": [process_params(dag, task, None, suppress_exception=False) for task in dag.tasks],
            "doc": dag.doc_md,
            "description": dag.description,
        }
        for dag in dags
    },
}))
"""
THING = {"node": "ex:{id}", "class": "ex:Thing"}


def parse(project, **environment):
    settings = {"QUADFLOW_PROJECT": str(project.root), "AIRFLOW_HOME": str(project.root / "home"), **environment}
    command = [sys.executable, "-c", PARSE, REPOSITORY / "dags" / "quadflow_dags.py"]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_each_spec_becomes_a_dag_without_any_engine(project):
    project.mapping(["a.csv"], THING, name="a", schedule="0 4 * * *", description="Uses ``` and <b>")
    project.mapping(["https://example.org/b.csv?token=planted-secret"], THING, name="b")
    project.spec("both", kind="publish", datasets=["a", "b"], to=[{"file": "all.nt"}])
    project.spec("same", kind="link", silk="workbench")
    project.spec("two words", "kind: map")
    project.spec("leaky", "kind: map\nsources: ['https://me:planted-secret@example.org/a.csv']\n")
    project.write("include/specs/binary.yaml", b"\xff\x00\x01")
    parsed = parse(project, QUADFLOW_DAG_PREFIX="kg_")
    dags = parsed["dags"]
    assert parsed["engines"] == []
    assert dags["kg_a"]["tasks"] == ["read", "map", "commit", "report"]
    assert dags["kg_a"]["schedule"] == "'0 4 * * *'"
    assert "\\<b\\>" in dags["kg_a"]["doc"] and "````yaml\nprefixes:" in dags["kg_a"]["doc"]
    assert (dags["kg_b"]["schedule"], dags["kg_b"]["params"]) == ("None", ["allow_shrink"])
    assert dags["kg_b"]["given"] == [{"allow_shrink": False}] * 4
    assert dags["kg_both"]["schedule"].startswith("AssetAny(")
    assert {name for name, dag in dags.items() if "broken" in dag["tags"]} == {"kg_two_words", "kg_leaky", "kg_binary"}
    assert "planted-secret" not in json.dumps(dags)


def test_a_task_opens_only_the_specs_that_it_needs(project):
    for name in "abc":
        project.mapping(["a.csv"], THING, name=name)
    project.spec("out", kind="publish", datasets=["b"], to=[{"file": "all.nt"}])
    parsed = parse(project, _AIRFLOW_PARSING_CONTEXT_DAG_ID="out")
    assert (list(parsed["dags"]), parsed["specs"]) == (["out"], ["b.yaml", "out.yaml"])


def test_the_environment_chooses_a_specs_values(project):
    shared = "prefixes: {ex: 'urn:ex:'}\nvariables: {when: manual}\nenvironments: {production: {when: '@daily'}}"
    project.write("include/quadflow.yaml", shared)
    project.mapping(["a.csv"], THING, name="a", schedule="${when}", prefixes={})
    parsed = parse(project, QUADFLOW_ENV="production")
    assert (parsed["dags"]["a"]["schedule"], parsed["engines"]) == ("'@daily'", [])
