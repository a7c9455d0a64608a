"""GitHub's API: registering the webhook, and commit statuses."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import requests
from github import Auth, Github, GithubException, GithubRetry, RateLimitExceededException
from github.Repository import Repository

from quadflow.core.connections import Connection
from quadflow.errors import QuadflowError, TransientError, UsageError
from quadflow.remote import http
from quadflow.remote.git import host_and_path

State = Literal["pending", "success", "failure", "error"]

_LONGEST_DESCRIPTION = 140
_ANSWER_SECONDS = 30


def api_address(repository: str, connection: Connection) -> str:
    """That of GitHub or of an Enterprise Server, unless the connection's extra `api_url` names another."""
    host = host_and_path(repository)[0]
    if stated := connection.extra.get("api_url"):
        return str(stated).rstrip("/")
    if not host:
        raise UsageError(f"{repository} is a folder, so there is no GitHub to tell.")
    return "https://api.github.com" if host in ("github.com", "ssh.github.com") else f"https://{host}/api/v3"


class GitHub:
    """One repository. The connection's password is a token."""

    def __init__(self, repository: str, connection: Connection) -> None:
        if not connection.password:
            raise UsageError(f"The connection {connection.conn_id!r} needs a GitHub token as its password.")
        self.name = "/".join(host_and_path(repository)[1].split("/")[-2:])
        self._address = api_address(repository, connection)
        self._token = connection.password

    def register_hook(self, url: str, secret: str) -> bool:
        """Have pushes sent to `url`. Returns whether the hook is new; one that exists is brought up to date."""
        config = {"url": url, "content_type": "json", "secret": secret, "insecure_ssl": "0"}
        with self._repository("write its webhooks") as repository:
            for hook in repository.get_hooks():
                if hook.config.get("url") == url:
                    hook.edit(config=config, events=sorted({*hook.events, "push"}), active=True)
                    return False
            repository.create_hook("web", config, ["push"], active=True)
            return True

    def set_status(self, commit: str, context: str, state: State, description: str) -> None:
        """A status that stands already is not sent again, since GitHub keeps at most 1,000 for a commit."""
        # GitHub refuses a longer description, and characters beyond the Basic Multilingual Plane.
        description = "".join(own for own in description if ord(own) < 0x10000)[:_LONGEST_DESCRIPTION]
        with self._repository("write its commit statuses") as repository:
            target = repository.get_commit(commit)
            last = next((status for status in target.get_statuses() if status.context == context), None)
            if last is None or (last.state, last.description) != (state, description):
                target.create_status(state, description=description, context=context)

    @contextmanager
    def _repository(self, permission: str) -> Iterator[Repository]:
        retry = GithubRetry(
            total=http.RETRIES,
            backoff_factor=http.BACKOFF_SECONDS,
            max_rate_limit_wait=http.LONGEST_PAUSE_SECONDS,
            retry_after_max=http.LONGEST_PAUSE_SECONDS,
        )
        client = Github(
            auth=Auth.Token(self._token),
            base_url=self._address,
            timeout=_ANSWER_SECONDS,
            user_agent="quadflow",
            per_page=100,
            retry=retry,
            seconds_between_requests=None,
            lazy=True,
        )
        try:
            with client:
                yield client.get_repo(self.name)
        except GithubException as error:
            said = str(error.data.get("message", "") if isinstance(error.data, dict) else "")
            message = f"GitHub answered {error.status} for {self.name}: {said.replace(self._token, '***')[:300]}"
            if isinstance(error, RateLimitExceededException) or error.status in http.TRANSIENT_STATUSES:
                raise TransientError(message) from None
            hint = f" The token must be allowed to {permission}." if error.status in (401, 403, 404) else ""
            raise QuadflowError(f"{message.rstrip('.')}.{hint}") from None
        except requests.RequestException as error:
            raise http.failure(f"A call to {self._address}", error) from None
