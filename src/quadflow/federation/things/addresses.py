"""Where things are read, which hosts may be contacted, and whose credentials belong to an address."""

from dataclasses import dataclass
from functools import cached_property

from yarl import URL

from quadflow.core.connections import Connection, Connections
from quadflow.errors import QuadflowError, UsageError
from quadflow.federation.spec import LiveSourcesSpec, ServiceSpec
from quadflow.remote.hosts import AllowedHosts
from quadflow.remote.http import base_url


def origin_of(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host, url.port


def shown(url: URL) -> str:
    """An address for messages: without the login and the query, where secrets travel."""
    return str(url.with_user(None).with_query(None))


def http_url(text: str) -> URL:
    try:
        url = URL(text)
        if url.scheme in ("http", "https") and url.host and url.port and url.user is None:
            return url
    except ValueError:
        pass
    raise QuadflowError("its address is not an http address, or holds a login.")


@dataclass(frozen=True)
class Service:
    """An address, with the connection whose login belongs to it and to all below it."""

    url: URL
    connection: Connection | None = None

    @classmethod
    def of(cls, spec: ServiceSpec, connections: Connections) -> "Service":
        connection = connections(spec.connection) if spec.connection else None
        home = http_url(base_url(connection)) if connection and (connection.host or not spec.url) else None
        url = http_url(spec.url) if spec.url else home
        assert url
        if home and origin_of(home) != origin_of(url):
            raise UsageError(f"The connection {spec.connection!r} is for another host than {shown(url)}.")
        return cls(url, connection)

    def below(self, path: str) -> URL:
        return http_url(f"{str(self.url.with_query(None)).rstrip('/')}/{path.lstrip('/')}")

    def covers(self, url: URL) -> bool:
        return origin_of(url) == origin_of(self.url) and f"{url.path}/".startswith(f"{self.url.path.rstrip('/')}/")


@dataclass(frozen=True)
class Addresses:
    """Where the things of one user are read. Connections are looked up only once a thing is to be read."""

    spec: LiveSourcesSpec
    connections: Connections
    users_gateway: ServiceSpec | None

    @cached_property
    def gateway(self) -> Service | None:
        spec = self.users_gateway or self.spec.gateway
        return Service.of(spec, self.connections) if spec else None

    @cached_property
    def logins(self) -> list[Service]:
        """The services that may have a login, with the longest path first."""
        named = [Service.of(ServiceSpec(connection=name), self.connections) for name in self.spec.connections]
        return sorted([self.gateway, *named] if self.gateway else named, key=lambda service: -len(service.url.path))

    @cached_property
    def hosts(self) -> AllowedHosts:
        gateways = [str(self.gateway.url)] if self.gateway else []
        return AllowedHosts([*self.spec.allow_hosts, *gateways])

    def resolve(self, href: str) -> URL:
        if starts := [start for start in self.spec.addresses if href.startswith(start)]:
            start = max(starts, key=len)
            href = self.spec.addresses[start] + href.removeprefix(start)
        if href.lower().startswith(("http:", "https:")):
            return http_url(href)
        if not self.gateway:
            raise QuadflowError("its address is relative, and the spec names no `gateway`.")
        return self.gateway.below(href)
