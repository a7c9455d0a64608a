import base64
import signal
import subprocess
import sys
import threading
from urllib.parse import parse_qsl

import pytest
from pyoxigraph import RdfFormat, parse, serialize

from quadflow.errors import QuadflowError, TransientError
from support.servers import Stub, certificate, wait_for
from support.things import HEADER, VALUES, ask, envelope, federate, serve, value

BASIC = "Basic " + base64.b64encode(b"me:planted").decode()


@pytest.fixture
def other():
    with Stub() as stub:
        yield stub


def host(stub):
    return stub.url.removeprefix("http://")


def test_things_are_read_at_the_same_time(project, http):
    together = threading.Barrier(20, timeout=30)
    federate(project, *(value(f"t{n}") for n in range(20)), gateway=http.url)
    for n in range(20):
        serve(http, f"t{n}", lambda _: {"value": together.wait()})
    assert len(ask(project, VALUES).rows) == 20


def test_a_host_that_is_not_allowed_is_not_contacted(project, http, other):
    federate(project, value("t1"), value("t2", href=f"{other.url}/x"), gateway=http.url)
    with pytest.raises(QuadflowError, match=f"t2 .*{host(other)} is not under `allow_hosts`"):
        ask(project, VALUES)
    assert not other.requests and not http.requests


@pytest.mark.parametrize("is_allowed", [False, True])
def test_a_redirect_needs_an_allowed_host_and_carries_no_login(project, http, other, is_allowed):
    project.connect("gw", host=http.url, login="me", password="planted")
    federate(project, value("t1"), gateway="gw", allow_hosts=[host(other)] * is_allowed)
    serve(http, "t1", (302, {"Location": f"{other.url}/x"}, ""))
    other.routes["/x"] = lambda _: {"value": 1}
    found = ask(project, VALUES, partial=True)
    assert http.requests[0].headers["Authorization"] == BASIC
    assert [request.headers["Authorization"] for request in other.requests] == [None] * is_allowed
    assert len(found.rows) == is_allowed
    assert ["it redirects to" in line for line in found.report.missing] == [True] * (not is_allowed)


def secured(http, scheme):
    security = f"td:hasSecurityConfiguration [ a <https://www.w3.org/2019/wot/security#{scheme} ]"
    return "@prefix s: <https://www.w3.org/2019/wot/security#> ." + value("t1", href=f"{http.url}/a/x", link=security)


@pytest.mark.parametrize(
    ("scheme", "login", "is_sent"),
    [
        ("BasicSecurityScheme>", "me", lambda request: request.headers["Authorization"] == BASIC),
        ("BearerSecurityScheme>", None, lambda request: request.headers["Authorization"] == "Bearer planted"),
        ("APIKeySecurityScheme> ; s:name 'k'", None, lambda request: request.query == {"k": "planted"}),
        ("APIKeySecurityScheme> ; s:name 'k' ; s:in 'header'", None, lambda request: request.headers["k"] == "planted"),
        ("DigestSecurityScheme>", "me", lambda request: 'username="me"' in (request.headers["Authorization"] or "")),
        (
            "OAuth2SecurityScheme> ; s:flow 'client' ; s:token 'URL/token'",
            "me",
            lambda request: request.headers["Authorization"] == "Bearer fresh",
        ),
    ],
)
def test_credentials_come_from_the_connection_for_the_address(project, http, scheme, login, is_sent):
    project.connect("right", host=f"{http.url}/a", login=login, password="planted")
    project.connect("wrong", host=f"{http.url}/a/xy", password="other")
    federate(
        project, secured(http, scheme.replace("URL", http.url)), allow_hosts=host(http), connections=["wrong", "right"]
    )
    challenge = {"WWW-Authenticate": 'Digest realm="r", nonce="n", qop="auth"'}
    http.routes["/a/x"] = lambda request: {"value": 1} if is_sent(request) else (401, challenge, "")
    http.routes["/token"] = lambda request: (
        {"access_token": "fresh"} if request.headers["Authorization"] == BASIC else {}
    )
    found = ask(project, VALUES)
    assert len(found.rows) == 1
    assert "planted" not in repr(found.report)


@pytest.mark.parametrize("extra", [{}, {"auth": "oauth2"}])
def test_a_gateway_with_a_token_url_gets_a_token_and_never_the_clients_secret(project, http, other, extra):
    extra = {"token_url": f"{other.url}/token", "audience": "things"} | extra
    project.connect("gw", conn_type="http", host=http.url, login="me", password="planted", extra=extra)
    federate(project, value("t1"), neighbourhoods={"ann": {"gateway": "gw"}})
    form = {"grant_type": "client_credentials", "audience": "things", "client_id": "me", "client_secret": "planted"}
    other.routes["/token"] = lambda request: (
        {"access_token": "fresh"} if dict(parse_qsl(request.body.decode())) == form else (401, {}, "")
    )
    http.routes["/objects"] = lambda _: {"objects": [{"oid": "t1"}]}
    serve(http, "t1", {"value": 1})
    assert len(ask(project, VALUES).rows) == 1
    assert [request.headers["Authorization"] for request in http.requests] == ["Bearer fresh"] * 2


def test_the_login_to_another_quadflow_trusts_the_connections_authority(project, tmp_path):
    pem = str(certificate(tmp_path))
    with Stub(pem) as server:
        address, extra = f"{server.url}/quadflow/federations/all", {"auth": "airflow", "verify": pem}
        project.connect("theirs", conn_type="http", host=address, login="me", password="planted", extra=extra)
        project.spec("live", kind="federation", discovery="theirs", neighbourhoods={"ann": "*"})
        server.routes["/auth/token"] = lambda _: {"access_token": "fresh"}
        server.routes["/quadflow/federations/all/discovery"] = lambda _: ""
        assert ask(project, VALUES).rows == []
    assert server.requests[-1].headers["Authorization"] == "Bearer fresh"


def test_a_description_cannot_send_a_secret_to_another_host(project, http, other):
    project.connect("login", host=http.url, login="me", password="planted")
    scheme = f"OAuth2SecurityScheme> ; s:flow 'client' ; s:token '{other.url}/token'"
    federate(project, secured(http, scheme), allow_hosts=[host(http), host(other)], connections="login")
    with pytest.raises(QuadflowError, match="Confirm that as the connection's `token_url`"):
        ask(project, VALUES)
    assert not other.requests


def test_a_missing_login_is_named(project, http):
    federate(project, secured(http, "BasicSecurityScheme>"), allow_hosts=host(http))
    with pytest.raises(QuadflowError, match="it needs a login, and no connection"):
        ask(project, VALUES)


def test_a_slow_source_fails_the_query_by_name_unless_it_may_be_partial(project, http, stall):
    serve(http, "t1", {"value": 1})
    serve(http, "t2", stall)
    late = "http://example.org/t2 (temp): no answer within the deadline of {} s.".format
    federate(project, value("t2"), gateway=http.url, deadline=0.1)
    with pytest.raises(TransientError) as caught:
        ask(project, VALUES)
    assert str(caught.value) == f"1 source failed.\n{late(0.1)}"
    federate(project, value("t1"), value("t2"), gateway=http.url, deadline=2.5)  # t1 must be in time on a busy machine.
    found = ask(project, VALUES, partial=True)
    assert (len(found.rows), found.report.missing) == (1, [late(2.5)])


def test_a_busy_source_is_asked_again_but_not_for_ever(project, http):
    federate(project, value("t1"), gateway=http.url)
    serve(http, "t1", lambda _: {"value": 1} if len(http.requests) == 2 else (503, {}, ""))
    assert len(ask(project, VALUES).rows) == 1
    with pytest.raises(TransientError, match="it answered 503"):
        ask(project, VALUES)
    serve(http, "t1", (429, {"Retry-After": "3600"}, ""))
    with pytest.raises(TransientError, match="it answered 429"):
        ask(project, VALUES)
    assert len(http.requests) == 2 + 3 + 1


@pytest.mark.parametrize(
    ("reply", "message"),
    [((200, {}, " " * (17 << 20)), "larger than 16 MB"), ((302, {"Location": "temp"}, ""), "redirects more than 5")],
    ids=["large", "loop"],
)
def test_limits(project, http, reply, message):
    federate(project, value("t1"), gateway=http.url)
    serve(http, "t1", reply)
    with pytest.raises(QuadflowError, match=message):
        ask(project, VALUES)


def test_a_kill_leaves_nothing_behind(project, http, stall, tmp_path):
    federate(project, value("t1"), value("t2"), gateway=http.url)
    serve(http, "t1", {"value": 1})
    serve(http, "t2", stall)
    before = sorted(tmp_path.rglob("*"))
    command = [sys.executable, "-m", "quadflow", "query", "--federation", "live", "--as", "ann", VALUES]
    with subprocess.Popen(command, cwd=project.root, env={"TMPDIR": str(tmp_path), "HOME": str(tmp_path)}) as process:
        wait_for(lambda: len(http.requests) == 2, "the calls", pause=0.05)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert sorted(tmp_path.rglob("*")) == before


def test_a_connections_extra_headers_go_to_its_own_host_only(project, http, other):
    project.connect("gw", conn_type="http", host=http.url, extra={"X-API-Key": "planted-key"})
    federate(project, value("t1"), gateway="gw", allow_hosts=host(other))
    serve(http, "t1", (302, {"Location": f"{other.url}/x"}, ""))
    other.routes["/x"] = lambda _: {"value": 1}
    assert len(ask(project, VALUES).rows) == 1
    assert [stub.requests[0].headers["X-API-Key"] for stub in (http, other)] == ["planted-key", None]


def test_a_connections_proxy_is_used(project, http, other):
    project.connect("gw", conn_type="http", host=other.url, extra={"proxies": {"http": http.url}})
    federate(project, value("t1"), gateway="gw")
    serve(http, "t1", {"value": 1})
    assert len(ask(project, VALUES).rows) == 1
    assert not other.requests


@pytest.mark.parametrize(
    "reply",
    [
        "x" * 50 + " planted-password",
        {"error": "x" * 185 + " planted-password"},
        envelope(None, 401) | {"statusCodeReason": "x" * 190 + " planted-password"},
    ],
)
def test_a_secret_that_a_thing_quotes_is_in_no_message_or_kept_answer(project, http, reply):
    project.connect("gw", host=http.url, password="planted-password")
    federate(project, value("t1"), gateway="gw", datasets=[], query=VALUES, partial=True, **{"as": "ann"})
    serve(http, "t1", reply)
    assert "1 failed" in (done := project.cli("run", "live")).stderr + done.stdout
    stored = b"".join(path.read_bytes() for path in (project.root / ".quadflow").rglob("*") if path.is_file())
    assert "plant" not in done.stderr + done.stdout and b"plant" not in stored


def test_a_description_cannot_have_the_gateways_password_passed_on_to_a_thing(project, http):
    scheme = "td:hasSecurityConfiguration [ a s:APIKeySecurityScheme ; s:name 'k' ]"
    project.connect("gw", host=http.url, login="me", password="planted")
    federate(project, "@prefix s: <https://www.w3.org/2019/wot/security#> .", value("t1", link=scheme), gateway="gw")
    serve(http, "t1", {"value": 1})
    assert len(ask(project, VALUES).rows) == 1
    assert (http.requests[0].query, http.requests[0].headers["Authorization"]) == ({}, BASIC)


def test_a_link_with_dots_does_not_reach_a_hidden_thing(project, http):
    detour = value("t1", href="/objects/t1/%2E%2E/t2/properties/temp")
    federate(project, detour, value("t2"), gateway=http.url, neighbourhoods={"ann": "ex:t1"})
    serve(http, "t2", {"value": 2})
    assert ask(project, VALUES).rows == []
    assert not http.requests


def discovering(project, http, reply):
    project.spec("live", kind="federation", discovery=http.url, gateway=http.url, neighbourhoods={"ann": "*"})
    http.routes["/discovery"] = lambda _: reply


def test_an_error_report_of_a_discovery_service_is_no_empty_ted(project, http):
    discovering(project, http, {"message": "The repository is down."})
    with pytest.raises(QuadflowError, match="its answer is not a TED"):
        ask(project, VALUES)


def test_a_discovery_service_cannot_have_an_action_invoked(project, http):
    action = value("t1", href="/objects/t1/actions/open", link='<http://www.w3.org/2011/http#methodName> "POST"')
    discovering(project, http, serialize(parse(HEADER + action, RdfFormat.TURTLE), format=RdfFormat.JSON_LD))
    with pytest.raises(QuadflowError, match="may only ask for GET"):
        ask(project, VALUES)
    assert [request.path for request in http.requests] == ["/discovery"]
