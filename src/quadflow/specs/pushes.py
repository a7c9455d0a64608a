"""Branches of git repositories as specs name them, and which pushes concern a spec."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from quadflow.core.connections import Connections
from quadflow.core.models import Model, Scalar
from quadflow.remote.git import Branch, host_and_path, located

_NOT_IN_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(?:^|/)[.]|^[-/]|[/.]$|\.lock(?:/|$)|^$")


def _repository(address: str) -> str:
    if re.match(r"https?://[^/]*@|\w+://[^/@:]*:[^/]*@", address, re.IGNORECASE):
        raise ValueError("an address must not hold a login. Put it in a connection, and name that with `connection`.")
    scheme = address.partition("://")[0] if "://" in address else "file"
    if scheme not in ("file", "git", "http", "https", "ssh") or re.search(r"^$|^-|^\w+::|[\x00-\x1f]", address):
        raise ValueError(f"{address!r} is neither a folder nor an https, ssh or git address.")
    host_and_path(address)
    return address


def _branch(name: str) -> str:
    if _NOT_IN_BRANCH.search(name):
        raise ValueError(f"{name!r} cannot be the name of a branch.")
    return name.removeprefix("refs/heads/")


RepositoryAddress = Annotated[str, AfterValidator(_repository)]
BranchName = Annotated[Scalar, AfterValidator(_branch)]


class BranchSpec(Model):
    repository: RepositoryAddress
    """The https or ssh address of a git repository, or its folder."""
    branch: BranchName = "main"
    """The branch."""
    connection: str | None = None
    """For a private repository: a connection whose password is a token, or whose extra `key_file` is an SSH key."""

    def open(self, project: Path, connections: Connections) -> Branch:
        login = connections(self.connection) if self.connection else None
        return Branch(located(self.repository, project), self.branch, login)


class OnPush(BranchSpec):
    """Starts a run when a branch moves."""

    secret: str = "quadflow_webhook"
    """The connection whose password signs the webhook's deliveries."""
    poll_seconds: int = Field(default=60, ge=1)
    """How often the branch is looked at, in case a delivery is lost or there is no webhook."""

    def follows(self, repository: dict[str, Any]) -> bool:
        """Whether a payload's `repository` is this one. Hosts are not compared: a server may have several names."""
        host, path = (part.lower() for part in host_and_path(self.repository))
        full_name = str(repository.get("full_name") or "").lower()
        if host:
            return f"/{path}".endswith(f"/{full_name}")
        return path.rpartition("/")[2] == full_name.rpartition("/")[2]
