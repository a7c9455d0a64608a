"""Running git against one branch of a remote repository."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

from quadflow.core.connections import Connection
from quadflow.core.redaction import masked
from quadflow.errors import QuadflowError, TransientError

ASK_SECONDS = 60
TRANSFER_SECONDS = 4 * 3600
_SILENT_SECONDS = 300
_SCP_STYLE = re.compile(r"(?:[^/@:]+@)?(?P<host>[^/@:]+):(?!//)(?P<path>.+)")
# git exits with 128 for every failure, so only its English output tells which ones a retry cannot mend.
_LASTING = re.compile(
    r"authentication failed|could not read (?:username|password)|permission denied|host key verification|not found"
    r"|does not appear to be a git|dubious ownership|error: 40[134]|certificate|not allowed|remote rejected",
    re.IGNORECASE,
)
# Variables that point git at the caller's repository, as inside a git hook. Settings such as GIT_SSL_CAINFO stay.
_INHERITED = re.compile(
    r"GIT_(?:DIR|WORK_TREE|INDEX_FILE|\w*OBJECT_\w+|COMMON_DIR|NAMESPACE|SHALLOW_FILE|QUARANTINE_PATH)"
)
# The secret reaches git through the environment, so it is in no command line or file.
_HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$QUADFLOW_GIT_LOGIN" "$QUADFLOW_GIT_SECRET"; }; f"""


def host_and_path(address: str) -> tuple[str, str]:
    """A repository's host and path, which its HTTP and SSH addresses share. A folder has no host."""
    if "://" in address:
        host, path = urlsplit(address).hostname or "", urlsplit(address).path
    elif scp := _SCP_STYLE.fullmatch(address):
        host, path = scp["host"].lower(), scp["path"]
    else:
        host, path = "", address
    return host, path.strip("/").removesuffix(".git").strip("/")


def located(address: str, project: Path) -> str:
    """A repository's address, with a folder made absolute so that git finds it from anywhere."""
    return address if "://" in address or _SCP_STYLE.fullmatch(address) else str(project / address)


@dataclass(frozen=True)
class Branch:
    address: str
    name: str
    connection: Connection | None = None

    def __str__(self) -> str:
        return f"the branch {self.name!r} of {self.address}"

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.name}"

    def tips(self) -> dict[str, str]:
        """The commit of each branch of the repository."""
        listed = self.git("ls-remote", "--heads", "quadflow", seconds=ASK_SECONDS).decode(errors="replace")
        pairs = (line.split("\t") for line in listed.split("\n") if line)
        return {ref.removeprefix("refs/heads/"): commit for commit, ref in pairs}

    def tip(self) -> str | None:
        return self.tips().get(self.name)

    def git(
        self,
        *arguments: str,
        clone: Path | None = None,
        feed: bytes | IO[bytes] = b"",
        config: Mapping[str, str] | None = None,
        seconds: int = TRANSFER_SECONDS,
    ) -> bytes:
        """The output of a command, in which the repository is the remote `quadflow`."""
        stdin: dict[str, Any] = {"input": feed} if isinstance(feed, bytes) else {"stdin": feed}
        try:
            done = subprocess.run(
                ["git", *arguments],
                env=self.environment(clone, config),
                capture_output=True,
                timeout=seconds,
                check=False,
                **stdin,
            )
        except FileNotFoundError:
            raise QuadflowError("git is not installed here.") from None
        except subprocess.TimeoutExpired:
            raise TransientError(f"git {arguments[0]} for {self.address} took over {seconds:,} seconds.") from None
        if done.returncode:
            raise self._failure(arguments[0], done.stderr.decode(errors="replace"))
        return bytes(done.stdout)

    def environment(self, clone: Path | None, config: Mapping[str, str] | None = None) -> dict[str, str]:
        settings = [
            ("remote.quadflow.url", self.address),
            ("http.userAgent", "git/2 quadflow"),
            ("http.lowSpeedLimit", "1"),
            ("http.lowSpeedTime", str(_SILENT_SECONDS)),
            ("core.hooksPath", os.devnull),
            ("maintenance.auto", "false"),
            ("fastimport.unpackLimit", "0"),
            *(config or {}).items(),
        ]
        if not host_and_path(self.address)[0]:  # A folder then leaves out files' contents, as servers do.
            settings.append(("remote.quadflow.uploadpack", "git -c uploadpack.allowFilter=true upload-pack"))
        variables = {name: value for name, value in os.environ.items() if not _INHERITED.fullmatch(name)}
        variables |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh", "LC_ALL": "C"}
        variables["GIT_DIR"] = str(clone or os.devnull)  # Or git would heed a repository around the current folder.
        ssh = variables.get("GIT_SSH_COMMAND", "ssh -o BatchMode=yes -o ConnectTimeout=30 -o ServerAliveInterval=60")
        if self.connection and (key := self.connection.extra.get("key_file")):
            ssh += f" -o IdentitiesOnly=yes -i {shlex.quote(key)}"
        if self.connection and self.connection.password and self.address.startswith(("http://", "https://")):
            origin = "/".join(self.address.split("/")[:3])  # A redirect to another host gets no login.
            settings += [("credential.helper", ""), (f"credential.{origin}.helper", _HELPER)]
            variables["QUADFLOW_GIT_LOGIN"] = self.connection.login or "x-access-token"
            variables["QUADFLOW_GIT_SECRET"] = self.connection.password
        first = int(variables.get("GIT_CONFIG_COUNT") or 0)
        for number, (name, value) in enumerate(settings, first):
            variables |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        return variables | {"GIT_CONFIG_COUNT": str(first + len(settings)), "GIT_SSH_COMMAND": ssh}

    def _failure(self, command: str, output: str) -> QuadflowError:
        lines = masked(output).splitlines()
        said = " ".join(" ".join(line for line in lines if not line.startswith("hint:")).split())[:500]
        if "could not read Username" in said:
            said = "it asks for a login. Name a `connection` whose password is a token."
        is_lasting = _LASTING.search(output)
        return (QuadflowError if is_lasting else TransientError)(f"git {command} for {self.address} failed: {said}")
