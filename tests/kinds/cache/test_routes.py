"""SemTK's routes and the cache example, on a real scheduler."""

import json

import pytest
import requests

from quadflow.airflow.launcher import LocalAirflow
from quadflow.generators.tables import select
from quadflow.semtk import envelopes
from quadflow.semtk.nodegroups.reading import NodegroupStore
from support.needs import corpus
from support.projects import Project
from support.semtk import ZOO, document, node, prop, sample_base, sample_cache_spec, serving_generators
from support.servers import Stub
from support.web import WebServer

pytestmark = pytest.mark.slow

TABLE, LIST = "fdcCache/cacheUsingTableBootstrap", "fdcCache/cacheUsingBootstrapList"
NAME = {"transformations": [{"node": "ex:{id}", "properties": {"ex:name": "name"}}]}
NAMED = {"query": "SELECT ?id { ?any ex:id ?id }", "ingest": NAME}


class Client(WebServer):
    def call(self, path, user="admin", **body):
        answer = self.ask(f"semtk/{path}", "POST", user, json=body)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def start(self, path, **body):
        return envelopes.opened(self.call(path, **body), "simpleresults", "JobId")

    def ended(self, job):
        for _ in range(10):
            found = self.call("status/waitForPercentOrMsec", jobId=job, percentComplete=100, maxWaitMsec=60_000)
            if "status" in found["simpleresults"]:
                return found["simpleresults"]["status"], found["simpleresults"]["statusMessage"]
        pytest.fail("the job did not end")

    def specs(self, user="admin"):
        return [spec_id for (spec_id,) in self.call("utility/fdc/getFdcCacheSpecList", user)["table"]["@table"]["rows"]]


def conn(data, *model, url="quadflow"):
    data, *model = ({"type": "fuseki", "url": url, "graph": graph} for graph in [data, *model])
    return json.dumps({"name": "c", "domain": "", "model": model, "data": [data]})


@pytest.fixture(scope="module")
def stub():
    with Stub() as server:
        yield server


@pytest.fixture(scope="module")
def semtk(tmp_path_factory, stub, oxigraph):
    project = Project(tmp_path_factory.mktemp("semtk") / "a project")
    project.connect("store", conn_type="http", host=oxigraph, extra={"product": "oxigraph"})
    project.write("secret.ttl", "<urn:a> <urn:b> <urn:c> .")
    project.spec("secret_data", kind="map", sources="secret.ttl")
    for name in ["names", "secret_names", "doomed"]:
        steps = [NAMED | {"generator": {"url": f"{stub.url}/s/name", "retries": 0}}]
        project.spec(name, kind="cache", schedule="manual", stores="store", steps=steps)
    with Client(project, LocalAirflow.services) as client:
        client.dag("names")
        yield client


def test_the_example_from_owl_and_from_sadl(semtk):
    project = semtk.project
    sample_base(project)

    def ask(name, *datasets):
        sources = [project.catalog.read(dataset) for dataset in ["ontologies", "aircraft", *datasets]]
        return select(NodegroupStore(corpus("semtk/fdc/cache")).get(f"{name}.json"), sources, {})

    def start(spec_id, graph, row, **body):
        table = json.dumps(envelopes.table_json(["aircraftUri", "tailNumber"], [row]))
        return semtk.start(TABLE, specId=spec_id, conn=conn(graph, "aircraft"), bootstrapTableJsonStr=table, **body)

    row = ask("fdc_cache_aircraft_select").row(0)
    with serving_generators() as url:
        project.write("include/specs/by_owl.owl", sample_cache_spec("owl", url))
        project.write("include/specs/by_sadl.sadl", sample_cache_spec("sadl", url).replace('Spec",', 'Sadl",'))
        for name in ["by_owl", "by_sadl"]:
            semtk.dag(name)
        for job in [start("sampleSpec", "urn:g:owl", row), start("sampleSadl", "urn:g:sadl", row)]:
            status, message = semtk.ended(job)
            assert status == "Success" and "Successfully cached data" in message, message
    for name in ["by_owl", "by_sadl"]:
        assert ask("FdcSampleCacheSelectAircraftToElev", name)["elevationFt"].to_list() == ["1042"]
        assert len(semtk.events(name)) == 1
    selected = corpus("semtk/fdc/cache/FdcSampleCacheSelectAircraftToElev.json").read_text()
    body = {"jsonRenderedNodeGroup": selected, "sparqlConnection": conn("urn:g:owl", "aircraft")}
    (row_of_cache,) = semtk.call("nodeGroupExecution/dispatchSelectByIdSync", **body)["table"]["@table"]["rows"]
    assert "1042" in row_of_cache
    tasks = {task["task_id"] for task in semtk.tasks(semtk.runs("by_owl")[0])}
    assert {f"step{n}_{phase}" for n in (1, 2) for phase in ("query", "generate", "ingest")} < tasks

    # The generators are gone, so a fresh cache shows that it makes no call.
    fresh, other = start("sampleSpec", "urn:g:owl", row, recacheAfterSec=3600), start("otherSadl", "urn:g:sadl", row)
    assert semtk.ended(other)[0] == "Failure"
    assert (
        "holds a different cache"
        in semtk.call("status/getStatusMessage", jobId=other)["simpleresults"]["statusMessage"]
    )
    status, message = semtk.ended(fresh)
    assert status == "Success" and "previously cached" in message
    assert semtk.call("status/getPercentComplete", jobId=fresh)["simpleresults"] == {"percentComplete": "100"}
    assert semtk.call("nodeGroupExecution/jobStatus", jobID=fresh)["simpleresults"] == {"status": "Success"}


def test_a_job_reads_and_fills_a_configured_store_and_its_task_is_retried(semtk, stub, oxigraph):
    def graph(name, method="GET", **options):
        headers = dict.fromkeys(["Accept", "Content-Type"], "application/n-triples")
        return requests.request(
            method, f"{oxigraph}/store", params={"graph": name}, headers=headers, timeout=60, **options
        )

    replies = [(500, {}, ""), envelopes.table_success(["id", "name"], [["a", "Ada"]])]
    stub.routes["/s/name"] = lambda _: replies.pop(0)
    graph("urn:semtk:model", "PUT", data='<urn:x> <http://example.org/id> "a" .')
    job = semtk.start(
        "fdcCache/runFdcSpec", specId="names", conn=conn("urn:semtk:cache", "urn:semtk:model", url=oxigraph)
    )
    assert semtk.call("status/getStatus", jobId=job)["simpleresults"] == {"status": "InProgress"}
    assert semtk.ended(job)[0] == "Success"
    assert '[[\\"a\\"]]' in stub.requests[0].body.decode()
    assert semtk.task(semtk.runs("names")[0], "step1_generate")["try_number"] == 2
    assert graph("urn:semtk:cache").text == '<http://example.org/a> <http://example.org/name> "Ada" .\n'

    values = {"valueName": "id", "valueList": ["a"], "maxAgeSeconds": 5}
    status, message = semtk.ended(
        semtk.start(LIST, specId="names", conn=conn("urn:semtk:model", url=oxigraph), **values)
    )
    assert status == "Failure" and "is not empty" in message and "urn:x" in graph("urn:semtk:model").text
    assert semtk.runs("names")[-1]["conf"]["max_age"] == 5


def test_bad_requests_get_a_failure_envelope_and_start_nothing(semtk, stub):
    good = {"specId": "doomed", "conn": conn("urn:g:a"), "valueName": "id", "valueList": ["a"]}
    stub.requests.clear()
    for change, reason in [
        ({"specId": "dooomed"}, "Did you mean 'doomed'"),
        ({"conn": conn("urn:g:a", url=stub.url)}, "neither quadflow nor one of the spec's `stores`"),
        ({"conn": conn("uri://DefaultGraph")}, "needs a named graph"),
        ({"conn": conn("urn:g:a", "nothing")}, "nothing"),
        ({"conn": "{"}, "not valid JSON"),
        ({"conn": "[]"}, "needs a list `data`"),
        ({"valueList": [["a"]]}, "not a table of texts"),
        ({"recacheAfterSec": -1}, "not a whole number"),
    ]:
        answer = semtk.call(LIST, **good | change)
        assert answer["status"] == "failure" and reason in answer["rationale"]
    assert "no job" in semtk.call("status/getStatus", jobId="../x")["rationale"]
    assert not semtk.runs("doomed") and not stub.requests


def test_permissions(semtk):
    body = {"specId": "doomed", "conn": conn("urn:g:a"), "valueName": "id", "valueList": ["a"]}
    for path, user, change, status in [
        (LIST, None, {}, 401),
        (LIST, "viewer", {}, 403),
        (LIST, "guest", {"conn": conn("urn:g:a", "secret_data")}, 403),
        ("utility/fdc/deleteFdcCacheSpec", "viewer", {}, 403),
    ]:
        assert semtk.ask(f"semtk/{path}", "POST", user, json=body | change).status_code == status
    assert "secret_names" in semtk.specs() and "secret_names" not in semtk.specs("guest")
    assert "secret_names" not in semtk.call(LIST, "guest", **body | {"specId": "secret_name"})["rationale"]


def test_nodegroups_are_dispatched_and_their_results_fetched(semtk):
    project = semtk.project
    project.write("secret.ttl", f"@prefix : <{ZOO}> . :a a :Cat; :legs 4 . :b a :Cat; :legs 3 .")
    project.run("secret_data")
    cats = document(node("?cat", "Cat", prop("legs", isRuntimeConstrained=True)), orderBy=[{"SparqlID": "?legs"}])
    project.write("include/nodegroups/cats.json", json.dumps(cats))
    asked = {
        "nodeGroupId": "cats",
        "sparqlConnection": conn("secret_data"),
        "runtimeConstraints": "",
        "limitOverride": -1,
    }

    def table(route, **body):
        job = semtk.start(f"nodeGroupExecution/dispatch{route}", **asked | body)
        return envelopes.opened(semtk.call("results/getTableResultsJson", jobId=job), "table", "@table")

    found = table("SelectById")
    assert (found["rows"], found["col_type"]) == ([["3"], ["4"]], ["http://www.w3.org/2001/XMLSchema#integer"])
    few = json.dumps([{"SparqlID": "?legs", "Operator": "LESSTHAN", "Operands": [4]}])
    assert table("CountFromNodegroup", jsonRenderedNodeGroup=json.dumps(cats), runtimeConstraints=few)["rows"] == [
        ["1"]
    ]
    assert table("FilterById", targetObjectSparqlId="?cat", runtimeConstraints=few)["rows"] == [[f"{ZOO}b"]]
    assert table("QueryById", queryType="ASK", sparqlConnection='{"name": "%NODEGROUP%"}')["rows"] == [["true"]]
    at_once = semtk.call("nodeGroupExecution/dispatchSelectByIdSync", **asked | {"offsetOverride": 1})
    assert at_once["table"]["@table"]["rows"] == [["4"]]

    job = semtk.start("nodeGroupExecution/dispatchConstructById", **asked)
    assert semtk.ended(job)[0] == "Success"
    graph = semtk.call("results/getJsonBlobResults", jobId=job)["@graph"]
    assert {cat["@id"] for cat in graph} == {f"{ZOO}a", f"{ZOO}b"}
    assert semtk.ask("semtk/results/getJsonBlobResults", "POST", "guest", json={"jobId": job}).status_code == 403
    assert semtk.ask("semtk/nodeGroupExecution/dispatchById", "POST", "guest", json=asked).status_code == 403
    for change, reason in [
        ({"nodeGroupId": "include/nodegroups/cats.json"}, "without its ending"),
        ({"sparqlConnection": conn("urn:g:none")}, "no cache has any triples"),
        ({"sparqlConnection": conn("secret_data", url="http://127.0.0.1:1/ds")}, "not quadflow"),
    ]:
        assert reason in semtk.call("nodeGroupExecution/dispatchById", **asked | change)["rationale"]


def test_deleting_a_spec_disables_it_and_removes_no_file(semtk):
    def delete(**options):
        return semtk.ask("semtk/utility/fdc/deleteFdcCacheSpec", "POST", **options).json()["status"]

    found = [delete(params={"specId": "doomed"}), delete(data={"specId": "absent"}), delete(data={"specId": " "})]
    assert found == ["success", "success", "failure"]
    assert "doomed" not in semtk.specs() and "names" in semtk.specs()
    assert "is disabled" in semtk.project.run("doomed")["summary"]
    semtk.project.cli("caches", "doomed", "--enable")
    assert "doomed" in semtk.specs()
