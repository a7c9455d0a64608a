"""Many HTTP calls at once, all held to one deadline and to the allowed hosts."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from quadflow.core.connections import Connection
from quadflow.core.redaction import masked, remember_address
from quadflow.errors import DataError, QuadflowError, TransientError
from quadflow.federation.report import Inquiry, SourceCall
from quadflow.federation.things.addresses import Service, http_url, origin_of
from quadflow.federation.things.credentials import Credentials, credentials
from quadflow.federation.things.readings import Scheme
from quadflow.remote.hosts import AllowedHosts
from quadflow.remote.http import HttpOptions
from quadflow.remote.oauth import TokenRequest, read_grant, token_requests
from quadflow.remote.retries import RetryPolicy, status_error

MOST_REPLY_BYTES = 16 << 20
_MOST_REDIRECTS = 5
_RETRIES = 2
_FIRST_PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class ThingRequest:
    url: URL
    method: str = "GET"
    security: tuple[Scheme, ...] = ()
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes | None = field(default=None, repr=False)
    most_bytes: int = MOST_REPLY_BYTES


class Fetcher:
    """Sends requests to the allowed hosts only, each with the login that belongs to its address."""

    def __init__(
        self,
        inquiry: Inquiry,
        hosts: AllowedHosts,
        logins: Sequence[Service],
        concurrency: int = 1,
    ) -> None:
        self._inquiry = inquiry
        self._hosts = hosts
        self._allowed_origins: set[object] = set()  # Thousands of things may share one gateway.
        self._logins = logins
        self._concurrency = concurrency
        self._tokens: dict[tuple[str, Scheme], asyncio.Task[str]] = {}
        self._transports: dict[tuple[str, URL], dict[str, Any]] = {}

    def check(self, request: ThingRequest) -> None:
        """Refuse a request whose host is not allowed, or for which there is no login."""
        url = request.url
        if (origin := origin_of(url)) not in self._allowed_origins:
            self._hosts.check(str(url))
            self._allowed_origins.add(origin)
        if request.security and not self._login(url):
            raise QuadflowError(f"it needs a login, and no connection under `connections` is for {url.origin()}.")

    def fetch(self, calls: dict[ThingRequest, SourceCall]) -> dict[ThingRequest, bytes | QuadflowError]:
        """The reply to each request, or its error.

        Unless the answer may be partial, the first failure ends all calls, and those cut short have no entry.
        """
        # `asyncio.run` would wait past the deadline for a name lookup that hangs.
        with closing(asyncio.new_event_loop()) as loop:
            return loop.run_until_complete(self._fetch_all(calls))

    async def _fetch_all(self, calls: dict[ThingRequest, SourceCall]) -> dict[ThingRequest, bytes | QuadflowError]:
        results: dict[ThingRequest, bytes | QuadflowError] = {}
        places = asyncio.Semaphore(self._concurrency)

        async def fetch(request: ThingRequest, call: SourceCall) -> None:
            async with places:
                started = time.monotonic()
                try:
                    results[request] = await self._persist(partial(self._follow, request))
                    call.status = "done"
                except QuadflowError as error:
                    results[request] = error
                    if not self._inquiry.allows_partial:
                        raise
                finally:
                    call.seconds = round(time.monotonic() - started, 3)

        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={"User-Agent": "quadflow"},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
        ) as self._session:
            tasks = [asyncio.create_task(fetch(*pair)) for pair in calls.items()]
            done, pending = await asyncio.wait(
                tasks, timeout=self._inquiry.seconds_left(), return_when="FIRST_EXCEPTION"
            )
            for task in (left := [*pending, *self._tokens.values()]):
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)
        self._tokens.clear()
        errors = [error for task in done if (error := task.exception())]
        for error in errors:
            if not isinstance(error, QuadflowError):
                raise error
        return results if errors else {request: results.get(request, self._inquiry.late()) for request in calls}

    async def _persist(self, attempt: Callable[[], Awaitable[bytes]]) -> bytes:
        policy = RetryPolicy(_RETRIES, _FIRST_PAUSE_SECONDS, time.monotonic() + self._inquiry.seconds_left())
        return await policy.call_async(attempt)

    async def _follow(self, request: ThingRequest) -> bytes:
        """Each step of a redirect is checked, and gets only the credentials that belong to its own address."""
        self.check(request)
        for _ in range(_MOST_REDIRECTS + 1):
            connection = self._login(request.url)
            login = await credentials(connection, request.security, self._token) if connection else Credentials()
            reply = await self._send(request, connection, login)
            if isinstance(reply, bytes):
                return reply
            if not self._hosts.allows(str(reply)):
                raise QuadflowError(f"it redirects to {reply.host}:{reply.port}, which is not under `allow_hosts`.")
            request = replace(request, url=reply)
        raise QuadflowError(f"it redirects more than {_MOST_REDIRECTS} times.")

    async def _send(self, request: ThingRequest, connection: Connection | None, login: Credentials) -> bytes | URL:
        """The reply's body, or the address to which it redirects."""
        if request.url.raw_query_string:
            remember_address(str(request.url))
        is_at_home = connection and connection is self._login(request.url)  # Its tokens may come from elsewhere.
        extra_headers = connection.headers if connection and is_at_home else {}
        try:
            async with self._session.request(
                request.method,
                request.url.extend_query(login.query),
                data=request.body,
                headers=extra_headers | dict(request.headers) | login.headers,
                middlewares=login.middlewares,
                allow_redirects=False,
                **self._transport(connection, request.url),
            ) as response:
                if response.status in (301, 302, 303, 307, 308) and request.method == "GET":
                    target = http_url(str(request.url.join(URL(response.headers.get("Location", "")))))
                    return target.without_query_params(*login.query)
                return await _content(response, request.most_bytes)
        # The library's messages quote the address, which may hold a key.
        except aiohttp.ClientSSLError:
            raise QuadflowError("no trusted TLS connection could be made.") from None
        except ValueError:
            raise QuadflowError("an address or a header is not valid.") from None
        except (aiohttp.ClientError, OSError):
            raise TransientError("the connection was refused or broke off.") from None

    def _transport(self, connection: Connection | None, url: URL) -> dict[str, Any]:
        """The certificates and the proxy that a connection's extras name."""
        if not connection:
            return {}
        key = (connection.conn_id, url.origin())
        if key not in self._transports:
            self._transports[key] = HttpOptions.of(connection).for_aiohttp(str(url))
        return self._transports[key]

    def _login(self, url: URL) -> Connection | None:
        return next(
            (service.connection for service in self._logins if service.connection and service.covers(url)), None
        )

    async def _token(self, connection: Connection, scheme: Scheme) -> str:
        """An access token, which is fetched once for all calls of this query."""
        if (key := (connection.conn_id, scheme)) not in self._tokens:
            self._tokens[key] = asyncio.create_task(self._new_token(connection, scheme))
        return await asyncio.shield(self._tokens[key])

    async def _new_token(self, connection: Connection, scheme: Scheme) -> str:
        home = next(service.url for service in self._logins if service.connection is connection)
        confirmed = connection.extra.get("token_url")
        address = confirmed or scheme.token_url
        url = http_url(address) if address else None
        # Or a description could have the secret sent to another host.
        if url and not confirmed and url.origin() != home.origin():
            raise QuadflowError(f"its tokens come from {url.origin()}. Confirm that as the connection's `token_url`.")
        try:
            if url:
                reply = await self._ask_oauth(url, connection, scheme)
            else:
                reply = await self._ask_airflow(home, connection)
        except QuadflowError as error:
            raise type(error)(f"its login failed: {error}") from None
        return read_grant(reply, connection).access_token

    async def _ask_oauth(self, url: URL, connection: Connection, scheme: Scheme) -> bytes:
        async def ask(request: TokenRequest) -> bytes:
            headers = request.headers | {"Content-Type": "application/x-www-form-urlencoded"}
            return await self._post_login(url, connection, headers, urlencode(request.form))

        by_header, by_form = token_requests(connection, scheme.scopes)
        try:
            return await ask(by_header)
        except TransientError:
            raise
        except QuadflowError:
            return await ask(by_form)

    async def _ask_airflow(self, home: URL, connection: Connection) -> bytes:
        url = home.with_path(f"{home.path.partition('/quadflow/')[0].rstrip('/')}/auth/token")
        body = json.dumps({"username": connection.login, "password": connection.password})
        return await self._post_login(url, connection, {"Content-Type": "application/json"}, body)

    async def _post_login(self, url: URL, connection: Connection, headers: dict[str, str], body: str) -> bytes:
        """The address is on the connection's own host or is its `token_url`, so it need not be an allowed one."""

        async def attempt() -> bytes:
            request = ThingRequest(url, "POST", (), tuple(headers.items()), body.encode())
            reply = await self._send(request, connection, Credentials())
            assert isinstance(reply, bytes)  # Only a GET is redirected.
            return reply

        return await self._persist(attempt)


async def _content(response: aiohttp.ClientResponse, most_bytes: int) -> bytes:
    """The body of a whole, successful reply."""
    if not 200 <= response.status < 300:
        # The error page is not shown, since a gateway may say anything there about any thing.
        message = f"it answered {response.status} {masked(response.reason or '')}."
        raise status_error(message, response.status, response.headers)
    if response.status == 206 or any("next" in str(relation).split() for relation in response.links):
        raise DataError("its answer is only a part or a page of the whole.")
    content = bytearray()
    async for chunk in response.content.iter_any():
        content += chunk
        if len(content) > most_bytes:
            raise DataError(f"its answer is larger than {most_bytes >> 20} MB, the limit here.")
    return bytes(content)
