"""One rule for trying again, in both forms of the policy and through the clients that use it."""

import asyncio
import io
import time
from email.utils import formatdate

import pytest

from quadflow.airflow.launcher import free_port
from quadflow.errors import QuadflowError, TransientError
from quadflow.remote.http import HttpClient
from quadflow.remote.retries import BusyError, RetryPolicy, UnsentError, retry_after


@pytest.fixture(params=["sync", "async"])
def pauses_of(request, monkeypatch):
    """Runs a policy over attempts that raise the given errors and then succeed. Gives its pauses and its ending."""

    def run(policy, errors, **options):
        pauses, errors = [], list(errors)

        def attempt():
            if errors:
                raise errors.pop(0)
            return "done"

        async def attempt_async():
            return attempt()

        async def sleep(seconds):
            pauses.append(seconds)

        try:
            if request.param == "sync":
                return pauses, policy.call(attempt, sleep=pauses.append, **options)
            monkeypatch.setattr(asyncio, "sleep", sleep)
            return pauses, asyncio.run(policy.call_async(lambda: attempt_async(), **options))
        except QuadflowError as error:
            return pauses, str(error)

    return run


@pytest.mark.parametrize(
    ("errors", "pauses", "ending"),
    [
        ([TransientError("down")] * 3, [0.5, 1, 2], "done"),
        ([TransientError("down")] * 4, [0.5, 1, 2], "down"),
        ([QuadflowError("refused")], [], "refused"),
        ([BusyError("busy", 90), BusyError("busy", 0.1)], [90, 1], "done"),
        ([BusyError("busy", 121)], [], "busy"),
    ],
)
def test_pauses(pauses_of, errors, pauses, ending):
    assert pauses_of(RetryPolicy(), errors) == (pauses, ending)


def test_no_pause_passes_the_deadline(pauses_of):
    policy = RetryPolicy(deadline=time.monotonic() + 100)
    assert pauses_of(policy, [BusyError("soon", 1), BusyError("late", 110)]) == ([1], "late")


def test_what_may_have_been_done_is_not_repeated(pauses_of):
    errors = [UnsentError("refused"), BusyError("too many", status=429), BusyError("gateway", status=504)]
    assert pauses_of(RetryPolicy(), errors, can_repeat=False) == ([0.5, 1], "gateway")


def test_retry_after_is_a_number_or_a_date():
    stated = ["7", " 1.5 ", "-3", "soon", "", "²", "Wed, 21 Oct 2015 07:28:00 GMT"]
    assert [retry_after({"Retry-After": text}) for text in stated] == [7, 1.5, 0, 0, 0, 0, 0]
    assert retry_after({"Retry-After": formatdate(time.time() + 7200, usegmt=True)}) == pytest.approx(7200, abs=600)


@pytest.mark.parametrize(
    ("method", "options", "calls"), [("GET", {}, 4), ("PUT", {}, 4), ("POST", {}, 1), ("POST", {"can_repeat": True}, 4)]
)
def test_a_client_repeats_only_harmless_requests_and_with_their_whole_body(http, no_backoff, method, options, calls):
    http.routes["/"] = lambda _: (502, {}, "")
    with pytest.raises(TransientError, match="answered 502"):
        HttpClient().request(method, http.url, data=io.BytesIO(b"body"), **options)
    assert [request.body for request in http.requests] == [b"body"] * calls


def test_a_refused_connection_is_known_to_have_sent_nothing():
    with pytest.raises(UnsentError):
        HttpClient(retries=0).request("POST", f"http://127.0.0.1:{free_port()}/")


def test_a_run_does_not_wait_for_a_service_that_asks_for_a_day(project, http):
    http.routes["/a.ttl"] = lambda _: (429, {"Retry-After": 86400}, "")
    project.spec("data", kind="map", sources=[f"{http.url}/a.ttl"])
    with pytest.raises(TransientError, match="asks for a pause of 86,400 seconds"):
        project.run()
    assert len(http.requests) == 1
