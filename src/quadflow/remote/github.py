"""GitHub's API: registering the webhook, and commit statuses."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal
from urllib.parse import urljoin, urlsplit

import requests
from github import Auth, Github, GithubException, GithubRetry, RateLimitExceededException
from github.Repository import Repository

from quadflow.core.connections import Connection
from quadflow.core.redaction import masked, remember
from quadflow.errors import QuadflowError, TransientError, UsageError
from quadflow.remote import retries
from quadflow.remote.git import host_and_path
from quadflow.remote.http import HttpOptions, failure, redact

State = Literal["pending", "success", "failure", "error"]

_LONGEST_DESCRIPTION = 140
_ANSWER_SECONDS = 30
_MOST_REDIRECTS = 5


def api_address(repository: str, connection: Connection) -> str:
    """The API's address for a repository, on GitHub or an Enterprise Server, or the connection's `api_url`."""
    host = host_and_path(repository)[0]
    if stated := connection.extra.get("api_url"):
        return str(stated).rstrip("/")
    if not host:
        raise UsageError(f"{repository} is a folder, so there is no GitHub to tell.")
    if host in ("github.com", "www.github.com", "ssh.github.com"):
        return "https://api.github.com"
    if repository.startswith(("http://", "https://")):  # The port of an SSH address is not the API's.
        return urljoin(redact(repository), "/api/v3")
    return f"https://{host}/api/v3"


class GitHub:
    """One repository. The connection's password is a token."""

    def __init__(self, repository: str, connection: Connection) -> None:
        if not connection.password:
            raise UsageError(f"The connection {connection.conn_id!r} needs a GitHub token as its password.")
        self.name = "/".join(host_and_path(repository)[1].split("/")[-2:])
        self._address = api_address(repository, connection)
        self._token = connection.password
        self._verify = HttpOptions.of(connection).for_requests().get("verify", True)

    def register_hook(self, url: str, secret: str) -> bool:
        """Have pushes sent to `url`. Returns whether the hook is new; one that exists is brought up to date."""
        remember(secret)
        config = {"url": url, "content_type": "json", "secret": secret, "insecure_ssl": "0"}
        with self._repository("write its webhooks") as repository:
            for hook in repository.get_hooks():
                if hook.config.get("url") == url:
                    events = sorted({*hook.events, "push"})
                    self._write(repository, "PATCH", hook.url, {"config": config, "events": events, "active": True})
                    return False
            new = {"name": "web", "config": config, "events": ["push"], "active": True}
            self._write(repository, "POST", f"/repos/{self.name}/hooks", new)
            return True

    def set_status(self, commit: str, context: str, state: State, description: str) -> None:
        """A status that stands already is not sent again, since GitHub keeps at most 1,000 for a commit."""
        # GitHub refuses a longer description, and characters beyond the Basic Multilingual Plane.
        description = "".join(letter for letter in masked(description) if ord(letter) < 0x10000)[:_LONGEST_DESCRIPTION]
        with self._repository("write its commit statuses") as repository:
            statuses = repository.get_commit(commit).get_statuses()
            last = next((status for status in statuses if status.context == context), None)
            if last is None or (last.state, last.description) != (state, description):
                new = {"state": state, "description": description, "context": context}
                self._write(repository, "POST", f"/repos/{self.name}/statuses/{commit}", new)

    def _write(self, repository: Repository, method: str, url: str, body: dict[str, Any]) -> None:
        """GitHub answers a write to a renamed repository with 307, which PyGithub's own methods take for success."""
        for _ in range(_MOST_REDIRECTS + 1):
            status, headers, text = repository.requester.requestJson(method, url, input=body)
            if status < 300:
                return
            url = urljoin(self._address, headers.get("location", ""))
            if status not in (307, 308) or urlsplit(url)[:2] != urlsplit(self._address)[:2]:
                break
        try:
            data = json.loads(text)
        except ValueError:
            data = {}
        raise repository.requester.createException(status, headers, data if isinstance(data, dict) else {})

    @contextmanager
    def _repository(self, permission: str) -> Iterator[Repository]:
        retry = GithubRetry(
            total=retries.RETRIES,
            backoff_factor=retries.BACKOFF_SECONDS,
            max_rate_limit_wait=retries.LONGEST_PAUSE_SECONDS,
            retry_after_max=retries.LONGEST_PAUSE_SECONDS,
        )
        client = Github(
            auth=Auth.Token(self._token),
            base_url=self._address,
            timeout=_ANSWER_SECONDS,
            user_agent="quadflow",
            per_page=100,
            verify=self._verify,
            retry=retry,
            seconds_between_requests=None,
            lazy=True,
        )
        try:
            with client:
                yield client.get_repo(self.name)
        except GithubException as error:
            said = str(error.data.get("message", "") if isinstance(error.data, dict) else "")
            message = f"GitHub answered {error.status} for {self.name}: {masked(said)[:300]}"
            if isinstance(error, RateLimitExceededException) or error.status in retries.TRANSIENT_STATUSES:
                raise TransientError(message) from None
            hint = f" The token must be allowed to {permission}." if error.status in (401, 403, 404) else ""
            raise QuadflowError(f"{message.rstrip('.')}.{hint}") from None
        except RuntimeError as error:  # PyGithub's refusal of a redirect to another server.
            raise QuadflowError(f"{self._address} sends {self.name} elsewhere: {error}") from None
        except requests.RequestException as error:
            raise failure(f"A call to {self._address}", error) from None
