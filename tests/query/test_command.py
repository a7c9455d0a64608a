"""`quadflow query`."""

import pytest

from support.stores import hold


@pytest.fixture
def asked(project):
    hold(project, ':a :n "01"^^xsd:int .', "data")
    hold(project, r':a :n 2 ; :name "\u001B]0;title" .', "data")
    return lambda *arguments, **options: project.cli("query", "--format", "csv", *arguments, **options)


def test_an_old_version_is_asked_by_its_number(asked):
    query = "SELECT ?n { ?s <http://example.org/n> ?n }"
    assert asked(query, "--dataset", "data@0").stdout.split() == ["n", "01"]
    assert asked(query, "--dataset", "data").stdout.split() == ["n", "2"]
    assert "has no version 7" in asked(query, "--dataset", "data@7", status=2).stderr
    assert "quadflow history data" in asked(query, "--dataset", "data@last", status=2).stderr


def test_explain_shows_the_steps_also_of_a_query_that_is_stopped(asked):
    lines = asked("--explain", "SELECT ?s { ?s ?p ?o FILTER(?o > 1) }").stdout.splitlines()
    assert [line.split(None, 2)[::2] for line in lines[1:]] == [
        ["1", "select ?s"],
        ["2", "scan ?s ?p ?o"],
        ["1", "filter ?o > 1"],
    ]
    values = " ".join(f"VALUES ?{name} {{ {' '.join(map(str, range(300)))} }}" for name in "abcd")
    stopped = asked("--explain", f"SELECT * {{ {values} }}", status=1)
    assert "stopped" in stopped.stdout.splitlines()[-1] and "8,100,000,000 pairs" in stopped.stderr


def test_control_characters_reach_neither_a_table_nor_xml(asked):
    assert "\x1b" not in asked("SELECT ?o { ?s ?p ?o }", "--format", "table").stdout
    refused = asked("SELECT ?o { ?s ?p ?o }", "--format", "xml", status=2)
    assert not refused.stdout and "XML cannot express" in refused.stderr
