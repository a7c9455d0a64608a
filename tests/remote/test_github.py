"""Writes to GitHub arrive or fail, also when a repository has moved."""

import pytest

from quadflow.core.connections import Connection
from quadflow.errors import QuadflowError
from quadflow.remote.github import GitHub, api_address
from support.servers import Stub

OLD, NEW, COMMIT = "/api/v3/repos/example/old", "/api/v3/repositories/7", "a" * 40


def rename(server, path, target, status=307):
    """As GitHub answers for a repository's old name: 301 to a read, and 307 to a write."""
    server.routes[OLD + path] = lambda request: (
        (301, {"Location": f"{server.url}{NEW}{path}"}, {})
        if request.method == "GET"
        else (status, {"Location": f"{target.url}{NEW}{path}"}, {"message": "Moved Permanently"})
    )
    server.routes[NEW + path] = lambda request: [] if request.method == "GET" else (201, {}, {})


def written(server):
    return [request.path for request in server.requests if request.method == "POST" and request.body]


def test_the_hook_reaches_a_renamed_repository_on_a_server_with_a_port(project, http):
    rename(http, "/hooks", http)
    project.connect("github", password="planted-token")
    project.connect("quadflow_webhook", password="planted-secret")
    project.spec("data", kind="sync", repository=f"{http.url}/example/old.git", connection="github")
    assert "added the hook" in project.cli("hook", "data", "--url", "https://airflow.example.org").stdout
    assert written(http) == [f"{OLD}/hooks", f"{NEW}/hooks"]


def set_status(server):
    server.routes[f"{OLD}/commits/{COMMIT}/statuses"] = lambda _: []
    GitHub(f"{server.url}/example/old", Connection("c", password="planted")).set_status(COMMIT, "c", "success", "")


def test_a_status_reaches_a_renamed_repository(http):
    rename(http, f"/statuses/{COMMIT}", http)
    set_status(http)
    assert written(http)[-1] == f"{NEW}/statuses/{COMMIT}"


@pytest.mark.parametrize("status", [302, 307])
def test_a_write_that_is_sent_to_another_server_fails(http, status):
    with Stub() as other:
        rename(http, f"/statuses/{COMMIT}", other, status)
        with pytest.raises(QuadflowError, match=f"answered {status}"):
            set_status(http)
    assert not other.requests


def test_the_port_of_an_ssh_address_is_not_the_apis():
    addresses = ["https://git.example.org:8443/a/b.git", "ssh://git@git.example.org:2222/a/b.git"]
    found = [api_address(address, Connection("c")) for address in addresses]
    assert found == ["https://git.example.org:8443/api/v3", "https://git.example.org/api/v3"]
