import json

import pytest

import quadflow
from quadflow.errors import QuadflowError, ShrinkError, SpecError, TransientError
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
    assert project.run("live", dry_run=True)["summary"].startswith("would make 1 call")
    assert not http.requests
    assert [project.run("live")["status"] for _ in range(2)] == ["committed", "unchanged"]
    serve(http, "t1", {"value": 2})
    kept = project.build("live")
    assert sorted(line.split(" ", 1)[1].split(" _:")[0] for line in kept) == ["<has>", '<is> "2"^^<integer>']
    serve(http, "t1", (503, {}, ""))
    with pytest.raises(TransientError):
        project.run("live")
    assert project.quads("live") == kept
    serve(http, "t1", {"value": None})
    with pytest.raises(QuadflowError, match="The answer has no triples, after 2"):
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


def many(project, http, size, **keys):
    federate(project, *(value(f"t{n}") for n in range(size)), gateway=http.url, datasets=[], **{"as": "ann"}, **keys)
    for n in range(size):
        serve(http, f"t{n}", {"value": n})
    return quadflow.Project(project.root)


def test_a_comment_does_not_disarm_the_guard(project, http):
    opened = many(project, http, 3, query=CONSTRUCT)
    opened.run("live")
    project.write("include/specs/live.yaml", "# Hourly\n" + project.compile("live").text.replace("A snap", "The snap"))
    for oid in ("t0", "t1"):
        serve(http, oid, {"value": None})
    with pytest.raises(ShrinkError, match="The answer has shrunk from 6 triples to 2"):
        opened.run("live")


def test_rows_are_not_replaced_when_most_descriptions_vanish(project, http):
    many(project, http, 20, query=VALUES).run("live")
    with pytest.raises(ShrinkError, match="The neighbourhood of ann has shrunk from 20 things to 9"):
        many(project, http, 9, query=VALUES).run("live")
    assert project.invoke("run", "live", "--allow-shrink").exit_code == 0


@pytest.mark.parametrize("query", [VALUES, CONSTRUCT], ids=["rows", "triples"])
def test_a_partial_answer_shows_in_the_status_until_it_is_whole(project, http, query):
    opened = many(project, http, 2, query=query, partial=True)
    serve(http, "t1", (404, {}, ""))
    opened.run("live")
    (project.root / "include/specs/live.yaml").rename(project.root / "include/specs/now.yaml")
    opened.rename("live", "now")
    assert "lacks 1 source, such as http://example.org/t1" in project.invoke("status").stdout
    serve(http, "t1", {"value": 1})
    opened.run("now")
    assert "lacks" not in project.invoke("status").stdout


def test_an_older_run_does_not_replace_the_rows_of_a_newer(project, http):
    opened = many(project, http, 1, query=VALUES)

    def overtaken(_):
        serve(http, "t0", {"value": "new"})
        opened.run("live")
        return {"value": "old"}

    serve(http, "t0", overtaken)
    with pytest.raises(QuadflowError, match="A later run has kept its answer"):
        opened.run("live")
    assert '"new"' in (project.root / ".quadflow/answers/live.json").read_text()


def test_without_a_query_the_dag_calls_nothing(project, http):
    things(project, http)
    assert project.run("live")["summary"] == "2 things and 0 generators wait for queries"
    assert not http.requests


def test_the_command(project, http):
    things(project, http)
    command = ["query", "--federation", "live", "--format", "csv", VALUES, "--as", "bob"]
    assert (
        f"planned: http://example.org/t2 (temp), at {http.url}/objects/t2"
        in project.invoke(*command, "--explain").stdout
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
def test_problems_of_a_spec(project, keys, message):
    federate(project, value("t1"), **keys)
    with pytest.raises(SpecError, match=message):
        project.compile("live")
