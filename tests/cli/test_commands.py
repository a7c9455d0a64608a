import json
import os
import pty
import re
import subprocess
import sys

import pytest

THING = {"node": "ex:{id}", "properties": {"ex:n": {"field": "n", "type": "xsd:integer"}}}
A1, A2 = (
    f'<http://example.org/a> <http://example.org/n> "{n}"^^<http://www.w3.org/2001/XMLSchema#integer> .\n' for n in "12"
)


@pytest.fixture
def project(project):
    project.starts_python = True
    return project


@pytest.fixture
def built(project):
    project.mapping(["a.csv"], THING)
    for number in "12":
        project.write("a.csv", f"id,n\na,{number}\n")
        project.run()
    return project


def test_init_makes_a_project_that_runs(project):
    project.cli("init")
    assert project.cli("check").stdout == "planets: ok\nplanets_file: ok\n"
    assert project.cli("test").stdout == "planets: passed\n1 passed\n"
    assert "planets_file: committed" in project.cli("run").stdout
    assert (project.root / "out/planets.nt").read_text() == project.cli("export", "planets").stdout
    assert "a project already" in project.cli("init", status=2).stderr


def test_history_diff_restore_and_release(built):
    assert [line.split()[0] for line in built.cli("history", "data").stdout.splitlines()] == ["version", "1", "0"]
    assert built.cli("diff", "data").stdout == f"- {A1}+ {A2}"
    assert built.cli("export", "data", "--version", 0).stdout == A1
    built.cli("restore", "data", 0)
    assert "stays at restored version 0" in built.cli("run").stdout
    assert built.export() == A1
    assert "restored from 0" in built.cli("status").stdout
    built.cli("restore", "data", "--release")
    built.run()
    assert built.export() == A2
    assert "no version 9" in built.cli("restore", "data", 9, status=2).stderr


def test_run_and_history_show_each_steps_duration_and_counts(built):
    built.mapping(["?.csv"], THING)
    built.write("a.csv", "id,n\na,3\nb,4\n")
    built.write("b.csv", "id,n\nc,55\nd,6\n")
    built.environment["QUADFLOW_SHARD_BYTES"] = "1"
    steps = built.invoke("run").stderr.splitlines()[-1].removeprefix("data: ")
    assert re.sub(r"\d+\.\d\d s", "T", steps) == (
        "read T (2 imports), map T (2 shards, 2 imports, 4 records), commit T (2 parts built, 4 quads written)"
    )
    built.run()
    newest, older = built.invoke("history", "data").stdout.splitlines()[1:3]
    assert newest.endswith(steps) and older.endswith("(1 part built, 1 quad written)")


def test_query_formats(built):
    query = "SELECT * { ?s ex:n ?n }"
    assert built.cli("query", query, "--format", "csv").stdout.split() == ["n,s", "2,http://example.org/a"]
    assert json.loads(built.cli("query", "-", "--format", "json", input="ASK { ex:a ex:n 2 }").stdout)["boolean"]
    assert built.cli("query", query, "--dataset", "data").stdout.split() == ["n", "s", "2", "ex:a"]
    assert built.cli("query", "CONSTRUCT WHERE { ?s ?p ?o }").stdout == A2
    assert "not valid SPARQL" in built.cli("query", "DROP ALL", status=2).stderr
    assert "Did you mean 'data'" in built.cli("query", query, "--dataset", "dta", status=2).stderr


def test_run_goes_on_after_a_failure_but_not_downstream_of_it(built):
    built.write("bad.csv", "id,n\nb,\x1b[31m\n")
    built.mapping(["bad.csv"], THING, name="bad")
    built.spec("bad_out", kind="publish", datasets=["bad"], to=[{"file": "bad.nt"}])
    built.spec("remote", kind="publish", datasets=["data"], to=[{"store": "undefined", "graph": "ex:g"}])
    done = built.cli("run", status=1)
    assert done.stdout.startswith("data: unchanged")
    assert "bad_out: not run" in done.stderr and "remote: left out" in done.stderr and "\x1b" not in done.stderr
    built.spec("broken", "kind: map\nsorces: []")
    assert "broken.yaml:2" in built.cli("run", "broken", status=2).stderr
    assert "AIRFLOW_CONN_UNDEFINED" in built.cli("run", "remote", status=2).stderr


def test_a_terminal_shows_a_progress_bar(built):
    built.write("a.csv", "id,n\na,3\n")
    terminal, its_other_end = pty.openpty()
    command = [sys.executable, "-m", "quadflow", "run"]
    subprocess.run(command, cwd=built.root, stderr=its_other_end, env=os.environ | {"TERM": "xterm"}, check=True)
    assert "data: Mapping" in os.read(terminal, 10_000).decode()


def test_an_undeclared_prefix_is_named(built):
    assert (
        "prefix 'exx' is not declared. Did you mean 'ex'" in built.cli("query", "ASK { ?s exx:n ?o }", status=2).stderr
    )
