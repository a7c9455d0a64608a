import json

import pytest
import requests

from quadflow.errors import DataError, QuadflowError, TransientError, UsageError
from quadflow.generators.client import open_generator
from quadflow.generators.spec import GeneratorSpec
from quadflow.remote.pace import Pace
from quadflow.semtk import envelopes, protocol
from quadflow.semtk.envelopes import FailedCall
from quadflow.semtk.nodegroups.reading import NodegroupStore
from support.semtk import document, node, table

ONE = {1: table("x,y", "5,")}
GOOD = protocol.answer_body(table("out", "7"))
SAMPLES = "quadflow.generators.samples"


class Clock:
    """Stands in for the module `time`. Only sleeping moves it on."""

    now = 0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr("quadflow.generators.client.time", stand_in := Clock())
    monkeypatch.setattr("quadflow.remote.pace.time", stand_in)
    return stand_in


@pytest.fixture
def generator(project, no_backoff):
    return lambda pace=None, **keys: open_generator(GeneratorSpec(**keys), project.root, project.connection, pace)


def with_table(**table):
    return GOOD | {"table": {"@table": {"col_names": ["out"], "col_type": ["x"], **table}}}


def test_the_request_is_the_one_that_semtk_sends(http, generator):
    http.routes["/a/b"] = lambda _: with_table(rows=[[None], [""], ['a""b']])
    assert generator(url=f"{http.url}/a/b")(ONE, ["OUT"]).rows() == [(None,), (None,), ('a""b',)]
    (request,) = http.requests
    assert (request.method, request.headers["Content-Type"]) == ("POST", "application/json")
    ((key, text),) = json.loads(request.body).items()
    sent = json.loads(text)["1"]
    assert (key, sent["col_names"], len(sent["col_type"]), sent["rows"]) == ("tables", ["x", "y"], 2, [["5", ""]])


@pytest.mark.parametrize(
    ("reply", "kind", "message", "calls"),
    [
        ((500, {}, "boom"), TransientError, "answered 500 .*boom", 3),
        ((429, {"Retry-After": "86400"}, ""), TransientError, "pause of 86,400 seconds", 1),
        ((404, {}, ""), QuadflowError, "answered 404", 1),
        ((302, {"Location": "/other"}, ""), QuadflowError, "answered 302", 1),
        ('{"status": "succ', TransientError, "not JSON", 3),
        ((200, {"Content-Length": 999}, "{}"), TransientError, "broke off", 3),
        (envelopes.failure("no such place", "try later"), FailedCall, "failed: no such place; try later", 1),
        ({"status": "success", "table": GOOD["table"]}, FailedCall, "not a success", 1),
        (GOOD | {"error": "half done"}, FailedCall, "half done", 1),
        (envelopes.success(), FailedCall, "no `table.@table`", 1),
        ((206, {}, GOOD), DataError, "only a part or a page", 1),
        ((200, {"Link": '<?page=2>; rel="next"'}, GOOD), DataError, "only a part or a page", 1),
        (with_table(rows=[[7]]), DataError, "not a table of texts", 1),
        (with_table(rows=[["7", "8"]]), DataError, "row 1 of a table has 2 cells", 1),
        (with_table(rows=[["7"]], row_count=2), DataError, "row_count", 1),
        (protocol.answer_body(table("outs", "7")), DataError, "no column 'out'. Did you mean 'outs'", 1),
    ],
)
def test_bad_answers(http, generator, reply, kind, message, calls):
    http.routes["/g"] = lambda _: reply
    with pytest.raises(kind, match=message) as caught:
        generator(url=f"{http.url}/g", retries=2)(ONE, ["out"])
    assert f"{http.url}/g" in str(caught.value)
    assert isinstance(caught.value, TransientError) == (kind is TransientError)
    assert len(http.requests) == calls


def test_a_slow_service_times_out(http, generator, stall):
    http.routes["/g"] = stall
    with pytest.raises(TransientError, match="timed out"):
        generator(url=f"{http.url}/g", timeout=0.1, retries=0)(ONE)


def test_a_pause_that_is_asked_for_is_kept(http, generator, clock):
    times, replies = [], [(429, {"Retry-After": "90"}, ""), GOOD]
    http.routes["/g"] = lambda _: times.append(clock.now) or replies.pop(0)
    assert generator(url=f"{http.url}/g")(ONE).rows() == [("7",)]
    assert times == [0, 90]


def test_retries_keep_to_the_rate_limit(http, generator, clock):
    times, replies = [], [(503, {}, "")] * 3 + [GOOD]
    http.routes["/g"] = lambda _: times.append(clock.now) or replies.pop(0)
    generator(Pace(4), url=f"{http.url}/g")(ONE)
    assert times == [0, 0.25, 0.5, 0.75]


def test_a_login_goes_only_to_its_own_host_and_stays_out_of_errors(http, generator, project):
    project.connect("geo", conn_type="http", host=f"{http.url}/base", password="planted-secret")
    http.routes["/base/g"] = lambda request: envelopes.failure(f"bad {request.headers['Authorization']}")
    with pytest.raises(FailedCall, match=r"bad Bearer \*\*\*"):
        generator(url="g", connection="geo")(ONE)
    for url in (http.url.replace("http:", "https:"), f"{http.url}o"):
        with pytest.raises(UsageError, match="another host"):
            generator(url=url, connection="geo")


@pytest.mark.parametrize("refusal", [envelopes.failure("unknown"), (404, {}, {"error": "Not Found"})])
def test_nodegroups_come_from_the_generator_and_else_from_the_store(http, generator, project, refusal):
    served = envelopes.success(sgjson=document(node("?served", "Cat")))
    http.routes["/a/getNodegroup"] = lambda request: served if json.loads(request.body) == {"id": "both"} else refusal
    for name in ["both", "stored"]:
        project.write(f"include/nodegroups/{name}.json", document(node("?stored", "Cat")))
    service, store = generator(url=f"{http.url}/a/b/c"), NodegroupStore(project.root)
    assert [service.nodegroup(name, store).nodes[0].variable for name in ["both", "stored"]] == ["?served", "?stored"]
    with pytest.raises(DataError, match="does not serve it, and include/nodegroups/ has no nodegroup 'neither'"):
        service.nodegroup("neither", store)


def test_the_samples_answer_the_same_served_and_in_process(sample_generators, generator, project):
    places = [table(f"location{n},latitude{n},longitude{n}", row) for n, row in [(1, "a,0,0"), (2, "b,0,90")]]
    cases = [
        (
            "aircraftLocation",
            "aircraft_location",
            [table("aircraftUri,tailNumber,more", "u,N1,")],
            ("u", "42.8246365", "-73.8859444"),
        ),
        ("elevation", "elevation", [table("location,latitude,longitude", "a,-0.5,3"), ONE[1]], ("a", "999")),
    ]
    for path, name, tables, row in cases:
        for sample in [generator(url=f"{sample_generators}/fdcSample/{path}"), generator(python=f"{SAMPLES}:{name}")]:
            assert sample(dict(enumerate(tables, 1))).rows() == [row]
            assert sample({1: tables[0].clear()}).height == 0
            assert sample.nodegroup("fdcSampleElevation", NodegroupStore(project.root)).import_spec
    distance = generator(url=f"{sample_generators}/fdcSample/distance")
    assert float(distance(dict(enumerate(places, 1)))["distanceNm"].item()) == pytest.approx(5405.17, abs=0.01)
    with pytest.raises(FailedCall, match="no table 2"):
        distance({1: places[0]})


@pytest.mark.parametrize("body", [b"{", b'{"tables": {}}', b'{"tables": "{\\"1\\": 5}"}', b"[]"])
def test_the_server_answers_bad_requests_with_a_failure_envelope(sample_generators, body):
    answer = requests.post(
        f"{sample_generators}/s/elevation", body, headers={"Content-Type": "application/json"}, timeout=60
    )
    assert (answer.status_code, answer.json()["status"]) == (200, "failure")


FUNCTIONS = """
import pandas as pd

def mixed(rows):
    return pd.DataFrame({"n": [7, None], "f": [0.1, 2.5], "b": [True, False], "t": pd.to_datetime(["2024-05-06", None]),
                         "code": [rows["x"][0], "NA"]})

def grouped(rows):
    return rows.groupby("x").count()

def broken(rows):
    return rows["z"]
"""


def test_functions_of_a_project(generator, project):
    project.write("geo.py", FUNCTIONS)
    rows = [("7", "0.1", "true", "2024-05-06T00:00:00", "007"), (None, "2.5", "false", None, "NA")]
    assert generator(python="geo.py:mixed")({1: table("x", "007")}).rows() == rows
    assert generator(python="geo.py:grouped")(ONE).to_dicts() == [{"x": "5", "y": "0"}]
    with pytest.raises(FailedCall, match=r"geo.py:broken failed: KeyError: 'z' \(geo.py, line 12\)"):
        generator(python="geo.py:broken")(ONE)
    with pytest.raises(UsageError, match="Did you mean 'mixed'"):
        generator(python="geo.py:mixd")


def test_a_functions_cells_are_single_exact_values(generator, project):
    def cells(column):
        project.write("f.py", f"import pandas as pd\ndef f(rows): return pd.DataFrame({{'v': {column}}})")
        return generator(python="f.py:f")(ONE)["v"].to_list()

    assert cells("pd.array([2**53 + 1, None], 'Int64')") == ["9007199254740993", None]
    assert cells("pd.Series([0.1, None], dtype='float32')") == ["0.1", None]
    for column in ["[['x', 'y']]", "[{'z': 1}]", "[b'ab']", "[2**53 + 1, None]"]:
        with pytest.raises(DataError, match="its column 'v' holds"):
            cells(column)
