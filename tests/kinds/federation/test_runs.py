import json

import pytest

from quadflow.errors import QuadflowError, SpecError, TransientError
from support.things import VALUES, federate, serve, value

CONSTRUCT = "# A snapshot\nPREFIX a: <urn:select#> CONSTRUCT { ?t ex:has [ ex:is ?x ] } " + VALUES[VALUES.index("{") :]


def things(project, http, **keys):
    federate(
        project,
        value("t1"),
        value("t2"),
        gateway=http.url,
        datasets=[],
        neighbourhoods={"ann": "t1", "bob": "*"},
        **keys,
    )
    serve(http, "t1", {"value": 1})
    serve(http, "t2", (404, {}, ""))


def test_a_construct_is_kept_as_a_dataset(project, http):
    things(project, http, query=CONSTRUCT, **{"as": "ann"})
    assert project.run("live", dry_run=True)["summary"] == "dry run; would make 1 call"
    assert not http.requests
    assert [project.run("live")["status"] for _ in range(2)] == ["committed", "unchanged"]
    serve(http, "t1", {"value": 2})
    kept = project.build("live")
    assert sorted(own.split(" ", 1)[1].split(" _:")[0] for own in kept) == ["<has>", '<is> "2"^^<integer>']
    serve(http, "t1", (503, {}, ""))
    with pytest.raises(TransientError):
        project.run("live")
    assert project.quads("live") == kept
    serve(http, "t1", {"value": None})
    with pytest.raises(QuadflowError, match="has 0 triples, where the last had 2"):
        project.run("live")
    assert project.build("live", allow_shrink=True) == set()


def test_rows_are_kept_only_for_a_named_user(project, http):
    kept = project.root / ".quadflow/answers/live.json"
    things(project, http, query=VALUES, **{"as": "ann"})
    project.run("live")
    assert [row["x"]["value"] for row in json.loads(kept.read_text())["results"]["bindings"]] == ["1"]
    for query in (VALUES, CONSTRUCT):
        things(project, http, query=query)
        assert "not kept" in project.run("live")["summary"]
        assert not kept.exists() and not project.dataset("live").current().exists
    assert len(http.requests) == 1


def test_without_a_query_the_dag_calls_nothing(project, http):
    things(project, http)
    assert project.run("live")["summary"] == "2 things and 0 generators wait for queries"
    assert not http.requests


def test_the_command(project, http):
    things(project, http)
    command = ["query", "--federation", "live", "--format", "csv", VALUES, "--as", "bob"]
    assert (
        f"planned: http://example.org/t2 (temp), at {http.url}/objects/t2" in project.cli(*command, "--explain").stdout
    )
    assert not http.requests
    failed = project.cli(*command, status=1)
    assert failed.stdout == "" and "t2 (temp): it answered 404" in failed.stderr
    partial = project.cli(*command, "--partial")
    assert partial.stdout.splitlines() == ["t,x", "http://example.org/t1,1"]
    assert "It lacks http://example.org/t2 (temp)" in partial.stderr


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"allow_hosts": "http://gw/"}, "is not a host"),
        ({"gateway": "http://me:pw@gw/"}, "must not hold a login"),
        ({"things": "include/thing/*.ttl"}, "no file matches"),
        ({"discovery": "http://service/"}, "either from `things` or"),
        ({"query": VALUES}, "needs `datasets`"),
        ({"query": "SELECT", "datasets": []}, "not valid SPARQL"),
        ({"query": "ASK { SERVICE <urn:x> {} }", "datasets": []}, "uses SERVICE"),
        ({"query": VALUES, "datasets": [], "as": "anne"}, "'anne' has no neighbourhood. Did you mean 'ann'"),
    ],
)
def test_faults_of_a_spec(project, keys, message):
    federate(project, value("t1"), **keys)
    with pytest.raises(SpecError, match=message):
        project.compile("live")
