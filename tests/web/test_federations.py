import json

import pytest
from pyoxigraph import RdfFormat, Store

from quadflow.errors import QuadflowError
from support.servers import Stub
from support.things import HEADER, VALUES, ask, bag, federate, serve, value

ROUTES = "federations/sensors"
PREFIXES = {
    "core": "http://iot.linkeddata.es/def/core#",
    "agora": "http://agora.org#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
}


@pytest.fixture(scope="module")
def gateway(web):
    with Stub() as http:
        described = [value("t1"), value("t2"), value("t10"), "ex:t1 ex:near ex:t10, ex:t2 . ex:t2 a ex:Odd ."]
        neighbourhoods = {"viewer": ["t1", "t2"], "editor": ["t10"], "guest": "*"}
        for name in ("sensors", "secret_sensors"):
            federate(web.project, *described, name=name, gateway=http.url, neighbourhoods=neighbourhoods, datasets=[])
        for oid in ("t1", "t2", "t10"):
            serve(http, oid, {"value": oid})
        yield http


def endpoint(web, user, name="sensors", **parameters):
    parameters = {"federation": name, "query": f"{VALUES} ORDER BY ?t", **parameters}
    return web.ask("sparql", user=user, params=parameters, headers={"Accept": "text/csv"})


def test_the_endpoint_answers_for_whoever_is_logged_in(web, gateway):
    assert endpoint(web, "viewer").text.split() == ["t,x", "http://example.org/t1,t1", "http://example.org/t2,t2"]
    assert endpoint(web, "editor").text.split() == ["t,x", "http://example.org/t10,t10"]
    nobody = endpoint(web, "admin")
    assert nobody.text.split() == ["t,x"] and "no neighbourhood" in nobody.headers["Quadflow-Notes"]
    refused = [endpoint(web, None), endpoint(web, "guest", "secret_sensors"), endpoint(web, "guest", "none")]
    assert [response.status_code for response in [*refused, endpoint(web, "guest", query="SELECT")]] == [
        401,
        403,
        404,
        400,
    ]
    assert [
        listed["name"] for listed in web.ask("federations", user="guest").json() if "sensors" in listed["name"]
    ] == ["sensors"]


def test_a_failure_is_an_error_unless_a_partial_answer_is_asked_for(web, gateway, monkeypatch):
    monkeypatch.delitem(gateway.routes, "/objects/t2/properties/temp")
    failed, partial = endpoint(web, "viewer"), endpoint(web, "viewer", partial="true")
    assert failed.status_code == 502 and "t2 (temp): it answered 404" in failed.json()["detail"]
    assert len(partial.text.split()) == 2
    assert json.loads(partial.headers["Quadflow-Missing"]) == [
        "http://example.org/t2 (temp): it answered 404 Not Found."
    ]


def test_an_answer_with_its_plan_and_calls(web, gateway):
    gateway.requests.clear()
    planned = web.ask(f"{ROUTES}/query", "POST", "editor", data={"query": VALUES, "explain": "true"}).json()
    assert (planned["answer"], [call["status"] for call in planned["calls"]], gateway.requests) == (
        None,
        ["planned"],
        [],
    )
    done = web.ask(f"{ROUTES}/query", "POST", "editor", data={"query": VALUES}).json()
    assert [row["x"]["value"] for row in done["answer"]["results"]["bindings"]] == ["t10"]
    assert (done["things"], done["plan"], done["calls"][0]["status"]) == (
        ["http://example.org/t10"],
        planned["plan"],
        "done",
    )


def test_a_query_joins_the_datasets_that_the_caller_may_read(web, gateway):
    web.project.write("include/data/floors.ttl", HEADER + "ex:t2 ex:floor 2 .")
    web.project.spec("secret_floors", kind="map", sources="include/data/floors.ttl")
    web.project.run("secret_floors")
    options = {"dataset": "secret_floors", "query": VALUES.replace("?t wot", "?t ex:floor 2 ; wot")}
    assert endpoint(web, "viewer", **options).text.split() == ["t,x", "http://example.org/t2,t2"]
    assert endpoint(web, "guest", **options).status_code == 403


def test_the_kept_answer_of_the_dag(web, gateway):
    keys = {"gateway": gateway.url, "datasets": [], "query": VALUES, "as": "ann"}
    federate(web.project, value("t1"), name="secret_kept", **keys)
    assert web.ask("federations/secret_kept/answer").status_code == 404
    web.project.run("secret_kept")
    assert len(web.ask("federations/secret_kept/answer").json()["results"]["bindings"]) == 1
    assert web.ask("federations/secret_kept/answer", user="guest").status_code == 403


def asked_of(response, syntax, text):
    store = Store()
    store.load(response.content, syntax)
    return sorted(bag(store.query(text, prefixes=PREFIXES)).elements())


def test_the_interfaces_of_vicinity(web, gateway):
    def post(path, body, user="viewer"):
        return web.ask(f"{ROUTES}/{path}", "POST", user, data=body)

    gateway.requests.clear()
    components = "SELECT ?t { ?ted core:describes/core:hasComponent ?t }"
    ted = post("discovery", VALUES.replace("?t wot", "?near ex:near ?t . ?t a ex:Odd ; wot"))
    assert ted.headers["Content-Type"] == "application/ld+json" and "t10" not in ted.text
    assert asked_of(ted, RdfFormat.JSON_LD, components) == [("<t1>",), ("<t2>",)]
    assert asked_of(post("advanced-discovery?neighbors=t1,t10", VALUES), RdfFormat.JSON_LD, components) == [("<t1>",)]
    plan = post("plan", "SELECT * { ?t a ex:Odd ; wot:providesInteractionPattern [ wot:interactionName 'temp' ] }")
    steps = """SELECT ?seed ?class ?name { [] agora:hasSeed ?seed ; agora:fromType ?class ; agora:length 3 ;
        agora:next/agora:next/agora:byPattern/agora:object/agora:value ?name }"""
    assert asked_of(plan, RdfFormat.TURTLE, steps) == [("<t2>", "<Odd>", '"temp"')]
    assert post("plan", "ASK { ?t a ex:Odd }", "editor").status_code == 204
    found, hidden, unknown = (
        post("resource", json.dumps({"resource": f"http://example.org/{n}"})) for n in ("t1", "t10", "t9")
    )
    assert "/objects/t1/" in found.text and "t10" not in found.text
    assert (hidden.status_code, hidden.text) == (404, unknown.text)
    assert [post("resource", body).status_code for body in ("[", '{"resource": "a> b"}')] == [400, 400]
    assert post("discovery", VALUES, None).status_code == 401
    assert web.ask(f"{ROUTES}/prefixes").json()["core"] == "http://iot.linkeddata.es/def/core#"
    assert not gateway.requests


def test_one_quadflow_is_the_client_of_another(web, gateway, project):
    address = f"{web.url}/quadflow/{ROUTES}"
    project.connect(
        "service",
        host=address,
        login="viewer",
        password=web.password_of("viewer"),
        extra={"auth": "airflow"},
    )
    project.write("include/data/floors.ttl", HEADER + "ex:t2 ex:floor 2 .")
    project.spec("data", kind="map", sources="include/data/floors.ttl")
    project.run()
    neighbourhoods = {"ann": "*", "bob": ["t1", "t10"]}
    project.spec(
        "live",
        kind="federation",
        discovery="service",
        gateway=gateway.url,
        neighbourhoods=neighbourhoods,
        datasets="data",
    )
    assert ask(project, VALUES).rows == [("<t1>", '"t1"'), ("<t2>", '"t2"')]
    gateway.requests.clear()
    assert ask(project, VALUES.replace("?t wot", "?t ex:floor 2 ; wot")).rows == [("<t2>", '"t2"')]
    assert len(gateway.requests) == 1
    everything = repr(ask(project, "SELECT * { ?s ?p ?o FILTER(?p != ex:floor) }", "bob"))
    assert "t1" in everything and "t2" not in everything.replace(gateway.url, "") and "t10" not in everything
    project.connect("service", host=address, login="viewer", password="wrong", extra={"auth": "airflow"})
    with pytest.raises(QuadflowError, match="the discovery service: its login failed: it answered 401"):
        ask(project, VALUES)
