"""APIs that want headers, a body, a token or a slow pace."""

import base64
import json
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest

from quadflow.errors import DataError, QuadflowError, SpecError

THING = {"node": "ex:{id}", "properties": {"ex:n": "n"}}
RECORDS = [{"id": number, "n": number} for number in range(7)]
ALL = {f'<{number}> <n> "{number}"' for number in range(7)}
SECRET = "s3cret/of+the client"


@pytest.fixture
def clock(monkeypatch):
    """Stands in for the module `time`. Only sleeping moves it on."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr("quadflow.remote.pace.time", clock)
    monkeypatch.setattr("quadflow.remote.oauth.time", clock)
    return clock


def page(start):
    return RECORDS[int(start) : int(start) + 3]


def test_a_body_is_sent_as_written_with_its_headers(project, http):
    http.routes["/search"] = lambda _: (200, {"Content-Type": "text/csv"}, "id,n\n1,1\n")
    source = {"url": f"{http.url}/search", "body": "<q>é</q>", "headers": {"content-type": "text/xml", "X-Version": 2}}
    project.mapping([source], THING)
    assert project.build() == {'<1> <n> "1"'}
    (sent,) = http.requests
    assert (sent.method, sent.body.decode()) == ("POST", "<q>é</q>")
    assert (sent.headers["Content-Type"], sent.headers["X-Version"]) == ("text/xml", "2")


@pytest.mark.parametrize(
    ("keys", "start", "last_body"),
    [
        (
            {"body": '{"min": 1.10, "id": "007"}', "pages": {"style": "offset", "parameter": "paging.from"}},
            lambda request: json.loads(request.body)["paging"]["from"],
            b'{"min":1.10,"id":"007","paging":{"from":7}}',
        ),
        (
            {"body": "q=a+b&offset=0", "pages": "offset"},
            lambda request: dict(parse_qsl(request.body.decode()))["offset"],
            b"q=a+b&offset=7",
        ),
        ({"body": "[1]", "pages": {"style": "offset", "in": "query"}}, lambda request: request.query["offset"], b"[1]"),
    ],
    ids=["json", "form", "query"],
)
def test_pages_of_a_post_keep_to_the_rate_limit(project, http, clock, keys, start, last_body):
    http.routes["/search"] = lambda request: page(start(request))
    project.mapping([{"url": f"{http.url}/search", "per_second": 0.5, **keys}], THING)
    assert project.build() == ALL
    assert (len(http.requests), clock.now, http.requests[-1].body) == (4, 6, last_body)


def test_an_incremental_source_asks_in_its_body_and_starts_afresh_when_that_is_edited(project, http):
    http.routes["/search"] = lambda request: RECORDS[json.loads(request.body).get("since", 0) :]
    incremental = {"key": "id", "id": "id", "parameter": "since", "look_back": 1}
    for body, asked in [("{}", {}), ("{}", {"since": 5}), ('{"a": 1}', {"a": 1})]:
        project.mapping([{"url": f"{http.url}/search", "body": body, "incremental": incremental}], THING)
        assert project.build() == ALL
        assert json.loads(http.requests[-1].body) == asked


def graphql(request):
    start = int(json.loads(request.body)["variables"].get("after", 0))
    things = {"nodes": page(start), "pageInfo": {"hasNextPage": start < 6, "endCursor": str(start + 3)}}
    return {"data": {"org": {"team": {"things": things}}}, "errors": []}


def test_graphql_follows_its_connection(project, http):
    http.routes["/graphql"] = graphql
    source = {"url": f"{http.url}/graphql", "graphql": "{ things }", "body": '{"variables": {"org": "a"}}'}
    source["records"] = "data.org.team.things.nodes"
    project.mapping([source], THING)
    with pytest.raises(DataError, match="more pages.*next: data.org.team.things.pageInfo.endCursor"):
        project.run()
    source["pages"] = {"style": "cursor", "next": "data.org.team.things.pageInfo.endCursor", "parameter": "after"}
    project.mapping([source], THING)
    assert project.build() == ALL
    assert json.loads(http.requests[-1].body) == {"query": "{ things }", "variables": {"org": "a", "after": "6"}}


@pytest.mark.parametrize("keys", [{}, {"pages": "none"}, {"pages": "page"}, {"pages": "none", "records": None}])
def test_errors_beside_partial_data_stop_the_run(project, http, keys):
    answer = {"data": RECORDS[:2], "errors": [{"message": "no access with planted-value"}]}
    http.routes["/a.json"] = lambda _: answer
    source = {"url": f"{http.url}/a.json", "records": "data", "body": '{"apiKey": "planted-value"}', **keys}
    project.mapping([source], THING)
    with pytest.raises(DataError, match=r"answered with `errors`.*no access with \*\*\*"):
        project.run()


def test_errors_may_be_the_records(project, http):
    http.routes["/a.json"] = lambda _: {"errors": [record | {"message": "m"} for record in RECORDS]}
    project.mapping([{"url": f"{http.url}/a.json", "records": "errors"}], THING)
    assert project.build() == ALL


class Authority:
    """Gives tokens, and guards an API with them."""

    def __init__(self, project, http, lifetime=None, uses=99, wants_form=False):
        self.tokens, self.refusals = [], 0
        self._lifetime, self._uses, self._wants_form = lifetime, uses, wants_form
        http.routes |= {"/token": self._grant, "/things": self._answer}
        extra = {"token_url": f"{http.url}/token", "scope": "read all", "X-Tenant": "t"}
        project.connect("api", conn_type="http", host=http.url, login="me", password=SECRET, extra=extra)
        project.mapping([{"url": "/things", "connection": "api", "pages": "offset", "per_second": 1}], THING)

    def _grant(self, request):
        form = dict(parse_qsl(request.body.decode()))
        assert (form["grant_type"], form["scope"], request.headers["X-Tenant"]) == (
            "client_credentials",
            "read all",
            None,
        )
        basic = f"Basic {base64.b64encode(b'me:s3cret%2Fof%2Bthe+client').decode()}"
        if not (form.get("client_secret") == SECRET if self._wants_form else request.headers["Authorization"] == basic):
            return 401, {}, {"error": "invalid_client"}
        self.tokens.append(f"granted-{len(self.tokens)}")
        self._left = self._uses
        return {"access_token": self.tokens[-1], "token_type": "bearer", "expires_in": self._lifetime}

    def _answer(self, request):
        assert (request.headers["X-Tenant"], request.headers["scope"]) == ("t", None)
        self._left -= 1
        if request.headers["Authorization"] != f"Bearer {self.tokens[-1]}" or self._left < 0:
            self.refusals += 1
            return 401, {}, f"{self.tokens[-1]} of {SECRET} is no good"
        return page(request.query["offset"])


@pytest.mark.parametrize(
    ("server", "tokens", "refusals"),
    [({}, 1, 0), ({"lifetime": "2", "wants_form": True}, 2, 0), ({"uses": 2}, 2, 1)],
    ids=["lasting", "expiring", "withdrawn"],
)
def test_a_token_is_renewed_when_it_must_be(project, http, clock, server, tokens, refusals):
    authority = Authority(project, http, **server)
    assert project.build() == ALL
    assert (len(authority.tokens), authority.refusals) == (tokens, refusals)


def test_a_refused_token_and_its_secret_are_not_shown(project, http, clock):
    Authority(project, http, uses=0)
    with pytest.raises(QuadflowError, match=r"401 Unauthorized. \*\*\* of \*\*\* is no good"):
        project.run()
    http.routes["/token"] = lambda _: {"token": "under-another-name"}
    with pytest.raises(QuadflowError, match=r"gave no `access_token`.\Z"):
        project.run()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"body": {"limit": 5}}, "write the body as text"),
        ({"body": "{'a': 1}"}, "not valid JSON"),
        ({"body": "<q/>"}, "Give its `Content-Type`"),
        ({"body": "[1]", "pages": "page"}, "set `in: query`"),
        ({"headers": {"X-A": "a\nb"}}, "one line"),
        ({"url": None, "file": "a.csv", "per_second": 1}, "`per_second` belongs to a `url`"),
    ],
)
def test_requests_that_cannot_be_sent(project, http, keys, message):
    project.mapping([{"url": http.url, **keys}], THING)
    with pytest.raises(SpecError, match=message):
        project.compile()
