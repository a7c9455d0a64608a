"""Commit statuses and the hook command, against a stand-in that answers as GitHub's REST API is documented to."""

import json
import re

import pytest

from quadflow.core.connections import Connection
from quadflow.errors import QuadflowError, TransientError
from quadflow.remote import github as client
from support.projects import EX

TOKEN = "planted-token"


class GitHub(dict):
    """The routes of a stub server: /repos/example/data/ with hooks and statuses. Others go to git."""

    def __init__(self, url):
        self.api = f"{url}/api/v3"
        self.hooks, self.statuses, self.refusal = [], [], None

    def get(self, path, default):
        return self.answer if path.startswith("/api/v3/") else super().get(path, default)

    def answer(self, request):
        base, body = f"{self.api}/repos/example/data", json.loads(request.body or "{}")
        call = f"{request.method} {request.path.removeprefix('/api/v3/repos/example/data')}"
        if request.headers.get("Authorization") not in (f"token {TOKEN}", f"Bearer {TOKEN}"):
            return 401, {}, {"message": "Bad credentials"}
        if self.refusal:
            return self.refusal
        if call == "GET /hooks":  # One on each page, and no secret.
            page = int(request.query.get("page", 1))
            link = {"Link": f'<{base}/hooks?page={page + 1}>; rel="next"'} if page < len(self.hooks) else {}
            return (
                200,
                link,
                [h | {"config": h["config"] | {"secret": "********"}} for h in self.hooks[page - 1 : page]],
            )
        if call == "POST /hooks":
            if any(hook["config"]["url"] == body["config"]["url"] for hook in self.hooks):
                return 422, {}, {"message": "Validation Failed"}
            self.hooks.append(body | {"id": len(self.hooks), "url": f"{base}/hooks/{len(self.hooks)}"})
            return 201, {}, self.hooks[-1]
        if match := re.fullmatch(r"PATCH /hooks/(\d+)", call):
            self.hooks[int(match[1])] |= body
            return self.hooks[int(match[1])]
        if match := re.fullmatch(r"GET /(?:statuses/(\w+)|commits/(\w+)/statuses)", call):
            return [status for status in reversed(self.statuses) if status["sha"] in match.groups()]
        if match := re.fullmatch(r"POST /statuses/([0-9a-f]{40})", call):
            if len(body["description"]) > 140 or body["state"] not in ("error", "failure", "pending", "success"):
                return 422, {}, {"message": "Validation Failed"}
            self.statuses.append(body | {"sha": match[1]})
            return 201, {}, body
        return 404, {}, {"message": "Not Found"}


@pytest.fixture
def github(http, project, repository, follow, no_backoff):
    github = http.routes = GitHub(http.url)
    project.connect("github", password=TOKEN, extra={"api_url": github.api})
    follow(repository=repository.serve(http), commit_status="github")
    return github


def test_each_load_sets_the_status_of_its_commit(project, repository, github):
    good = repository.commit({"a.ttl": f"<{EX}s> <{EX}p> 1 ."})
    project.run(dry_run=True)
    project.run()
    project.run()
    bad = repository.commit({f"{'🐞 long ' * 20}.ttl": "oops"})
    project.run()
    told = [(status["sha"], status["state"]) for status in github.statuses]
    assert told == [(good, "pending"), (good, "success"), (bad, "pending"), (bad, "failure")]
    assert {status["context"] for status in github.statuses} == {"quadflow/data"}


def test_a_failed_run_shows_as_an_error(project, repository, github, follow, http):
    follow(repository=repository.serve(http), commit_status="github", turtle_to={"repository": "nowhere"})
    repository.commit({"a.ttl": f"<{EX}s> <{EX}p> 1 ."})
    with pytest.raises(QuadflowError, match="nowhere"):
        project.run()
    assert [status["state"] for status in github.statuses] == ["pending", "error"]


@pytest.mark.parametrize(
    ("refusal", "is_transient"),
    [
        ((403, {}, {"message": "Resource not accessible by personal access token"}), False),
        (
            (403, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 1 << 33}, {"message": "API rate limit exceeded"}),
            True,
        ),
        ((502, {}, {"message": "Server Error"}), True),
    ],
)
def test_githubs_faults_keep_no_data_back_and_the_next_run_tells(project, repository, github, refusal, is_transient):
    repository.commit({"a.ttl": f"<{EX}s> <{EX}p> 1 ."})
    github.refusal = refusal
    with pytest.raises(QuadflowError) as raised:
        project.run()
    assert (isinstance(raised.value, TransientError), len(project.quads())) == (is_transient, 1)
    github.refusal = None
    project.run()
    assert [status["state"] for status in github.statuses] == ["success"]


def test_the_command_registers_one_hook_and_keeps_it_up_to_date(project, github):
    github.hooks.append({"id": 0, "config": {"url": "https://example.org/another"}, "events": ["issues"]})
    command = ["hook", "data", "--url", "https://airflow.example.org/", "--connection", "github"]
    assert "'quadflow_webhook' is not defined" in project.cli(*command, status=2).stderr
    for secret, verb in [("first", "added"), ("second", "updated")]:
        project.connect("quadflow_webhook", password=secret)
        assert project.cli(*command).stdout.startswith(f"example/data: {verb} the hook")
    _, ours = github.hooks
    url = "https://airflow.example.org/quadflow/webhook"
    assert ours["config"] == {"url": url, "content_type": "json", "secret": "second", "insecure_ssl": "0"}
    assert (ours["events"], ours["active"]) == (["push"], True)
    project.connect("github", password="planted-wrong", extra={"api_url": github.api})
    refusal = project.cli(*command, status=1).stderr
    assert "Bad credentials" in refusal and "planted" not in refusal


def test_the_api_is_that_of_the_repositorys_host():
    addresses = ["git@github.com:example/data.git", "https://git.example.org/example/data"]
    found = [client.api_address(address, Connection("c")) for address in addresses]
    assert found == ["https://api.github.com", "https://git.example.org/api/v3"]
