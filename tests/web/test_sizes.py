"""Requests past the limits of docs/limits.md."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import quote

import pytest

UPLOADS = "api/mappings/sized/uploads"


@pytest.fixture(scope="module", autouse=True)
def _spec(web):
    web.project.mapping(["sized/*.csv"], {"node": "ex:{id}", "class": "ex:Thing"}, name="sized")


def announce(web, method, path, size):
    """The status and JSON of the answer to a request that states its size, and sends nothing."""
    with closing(HTTPConnection(web.url.removeprefix("http://"), timeout=120)) as connection:
        headers = {"Authorization": f"Bearer {web.token()}", "Content-Length": str(size)}
        connection.request(method, f"/quadflow/{path}", headers=headers)
        answer = connection.getresponse()
        return answer.status, json.load(answer)


def uploads(web):
    return web.ask("api/mappings/sized").json()["uploads"]


def test_an_upload(web):
    status, answer = announce(web, "PUT", f"{UPLOADS}/a.csv", (512 << 20) + 1)
    assert status == 413 and "larger than 512 MB" in answer["detail"]
    assert uploads(web) == []


def test_an_uploads_name_is_measured_in_bytes(web):
    answer = web.ask(f"{UPLOADS}/{quote('é' * 43)}a.csv", "PUT", data="id\n")
    assert answer.status_code == 400 and "at most 90 bytes" in answer.json()["detail"]
    assert uploads(web) == []


def test_a_request_of_a_semtk_client(web):
    status, answer = announce(web, "POST", "semtk/fdcCache/cacheUsingTableBootstrap", (64 << 20) + 1)
    assert (status, answer["status"]) == (200, "failure") and "larger than 64 MB" in answer["rationale"]
