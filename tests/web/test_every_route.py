"""Every route is asked by those who must get nothing from it, or change nothing through it."""

import json
import subprocess
import sys

import pytest

from support.projects import Project
from support.things import federate, value
from support.web import WebServer

pytestmark = pytest.mark.slow

LIST_ROUTES = """
import json
from quadflow.web.app import create_app
print(json.dumps([[method, route.path] for route in create_app().routes for method in sorted(route.methods)]))
"""
SECRET = "planted-value"
SPEC_FOR = {"links": "same", "federations": "live"}
QUERY = {"query": "SELECT * { ?s ?p ?o }", "iri": "a:a", "node": "<a:a>", "position": "s", "text": "p", "q": "pl"}
THING = {"node": "ex:{id}", "properties": {"ex:name": "name"}}


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    """It has DAGs but no scheduler, so nothing changes unless a request changes it."""
    project = Project(tmp_path_factory.mktemp("routes") / "project")
    project.write("a.csv", f"id,name\na,{SECRET}\nb,{SECRET}\n")
    project.mapping(["a.csv"], THING)
    project.spec("same", kind="link", source={"dataset": "data"}, rule={"metric": "equality", "path": "ex:name"})
    step = {
        "query": "SELECT ?id { ?any ex:id ?id }",
        "generator": {"url": "http://127.0.0.1:1/"},
        "ingest": {"transformations": [THING]},
    }
    project.spec("cached", kind="cache", steps=[step])
    federate(project, value("t1", href="http://127.0.0.1:1/"), neighbourhoods={"nobody": "*"})
    for name in ("data", "same"):
        project.run(name)
    with WebServer(project, ("api-server", "dag-processor")) as server:
        for name in ("data", "same", "cached"):
            assert "broken" not in server.dag(name)["description"].lower()
        yield server


@pytest.fixture(scope="module")
def routes(web):
    done = subprocess.run([sys.executable, "-c", LIST_ROUTES], env=web.environment(), capture_output=True, check=True)
    return [tuple(route) for route in json.loads(done.stdout.splitlines()[-1])]


def changes(web):
    """For each route that is meant to change something, a body with which it does."""
    stamp = web.project.compile().digest(web.project.root)
    mapping = {"name": stamp, "files": "none.csv", "transformations": []}
    pair = {"source": "http://example.org/a", "target": "http://example.org/b", "verdict": "reject"}
    table = {"col_names": ["id"], "col_type": ["String"], "rows": [["a"]]}
    start = {"specId": "cached", "valueName": "id", "valueList": ["a"], "bootstrapTableJsonStr": json.dumps(table)}
    start["conn"] = {"model": [], "data": [{"type": "fuseki", "url": "quadflow", "graph": "urn:a:graph"}]}
    return {
        ("POST", "/api/specs/{name}/runs"): {},
        ("POST", "/api/mappings/{name}"): {"stamp": stamp, "mapping": mapping},
        ("PATCH", "/api/mappings/{name}"): {"stamp": stamp, "mapping": "only", "enabled": False},
        ("PUT", "/api/mappings/{name}/options"): {"stamp": stamp, "source": 0, "options": {"decimal": ","}},
        ("PUT", "/api/mappings/{name}"): {"prefix": "ex", "namespace": "urn:new:"},
        ("PUT", "/api/mappings/{name}/uploads/{file}"): {},
        ("DELETE", "/api/mappings/{name}/uploads/{file}"): {},
        ("POST", "/api/links/{name}/verdicts"): pair,
        ("POST", "/semtk/fdcCache/cacheUsingTableBootstrap"): start,
        ("POST", "/semtk/fdcCache/cacheUsingBootstrapList"): start,
        ("POST", "/semtk/fdcCache/runFdcSpec"): start,
        ("POST", "/semtk/utility/fdc/deleteFdcCacheSpec"): start,
    }


def ask(web, route, user, **options):
    method, template = route
    name = next((name for step, name in SPEC_FOR.items() if f"/{step}/" in template), "data")
    name = "new" if route == ("PUT", "/api/mappings/{name}") else name
    path = template.replace("{file:path}", "").format(name=name, file="up.json", number=0)
    body = changes(web).get(route, {}) if method not in ("GET", "OPTIONS") else None
    return web.ask(path[1:], method, user, params=QUERY | {"names": name}, json=body, **options)


def state(web):
    folders = ["include", *(f".quadflow/{own.name}" for own in (web.project.root / ".quadflow").iterdir())]
    paths = [
        path
        for own in folders
        if own not in (".quadflow/airflow", ".quadflow/cache")
        for path in (web.project.root / own).rglob("*")
    ]
    runs = web.api("GET", "dags/~/dagRuns")["total_entries"]
    return runs, {path: path.read_bytes() for path in paths if path.is_file()}


def test_anonymous_callers_get_nothing(web, routes):
    before = state(web)
    answers = {route: ask(web, route, None) for route in routes}
    # Before a login matters, the endpoint refuses a JSON body, and tells browsers that they may ask.
    others = {route: answer.status_code for route, answer in answers.items() if answer.status_code != 401}
    assert others == {("POST", "/sparql"): 415, ("OPTIONS", "/sparql"): 204}
    assert web.ask("sparql", "POST", None, data=QUERY).status_code == 401
    assert not [route for route, answer in answers.items() if SECRET in answer.text]
    assert state(web) == before


def test_a_viewer_reads_but_changes_nothing(web, routes):
    before = state(web)
    answers = {route: ask(web, route, "viewer") for route in routes}
    assert {answers[route].status_code for route in changes(web)} == {403}
    assert SECRET in answers["GET", "/api/datasets/{name}/download"].text
    assert [route for route, answer in answers.items() if answer.status_code >= 500] == []
    assert state(web) == before


@pytest.mark.parametrize("headers", [{"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}])
def test_another_origin_changes_nothing_even_with_the_administrators_cookie(web, routes, headers):
    before = state(web)
    answers = {route: ask(web, route, None, headers=headers, cookies={"_token": web.token()}) for route in routes}
    assert {answers[route].status_code for route in changes(web)} == {403}
    assert not [
        route for route, own in answers.items() if own.ok and own.text and "Access-Control-Allow-Origin" in own.headers
    ]
    assert state(web) == before


def test_the_same_requests_from_an_editor_change_what_is_listed_and_nothing_else(web, routes):
    changing = []
    for route in [*changes(web), *(route for route in routes if route not in changes(web))]:
        before = state(web)
        ask(web, route, "editor")
        changing += [route] * (state(web) != before)
    assert changing == list(changes(web))
