"""The hosts that addresses from outside the project may lead to."""

from collections.abc import Iterable
from dataclasses import dataclass

from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from quadflow.errors import QuadflowError

DEFAULT_PORTS = {"http": 80, "https": 443}


class HostNotAllowedError(QuadflowError):
    """A request, or a redirect, leads to a host that the project has not allowed."""


@dataclass(frozen=True)
class _Entry:
    host: str
    ports: frozenset[int]

    def covers(self, other: "_Entry") -> bool:
        is_below = self.host.startswith("*.") and other.host.endswith(self.host[1:])
        return (is_below or self.host == other.host) and other.ports <= self.ports


class AllowedHosts:
    """Entries are `host` (ports 80 and 443), `host:port`, `*.example.org`, or an address, for its host and port."""

    def __init__(self, entries: Iterable[str], key: str = "allow_hosts") -> None:
        """`key` is where a spec lists them, for messages. Raises ValueError for an entry that names no host."""
        self._entries = [_parsed(entry) for entry in entries]
        self._key = key

    def allows(self, url: str) -> bool:
        try:
            wanted = _parsed(url)
        except ValueError:
            return False
        return any(entry.covers(wanted) for entry in self._entries)

    def check(self, url: str) -> None:
        try:
            wanted = _parsed(url)
        except ValueError:
            raise HostNotAllowedError("The address names no HTTP host.") from None
        if not self.allows(url):
            raise HostNotAllowedError(f"{wanted.host}:{max(wanted.ports)} is not under `{self._key}`.")


def _parsed(text: str) -> _Entry:
    """By the parser that requests connects with, so that the host that is checked is the one that is called."""
    try:
        url = parse_url(text if "://" in text else f"//{text}")
    except LocationParseError:
        url = None
    if not url or not url.host or url.scheme not in (None, *DEFAULT_PORTS):
        raise ValueError("Give a host such as example.org, example.org:8890 or *.example.org.")
    host, port = url.host.lower().rstrip("."), url.port or DEFAULT_PORTS.get(url.scheme or "")
    return _Entry(host, frozenset([port] if port else DEFAULT_PORTS.values()))
