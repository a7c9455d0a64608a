"""HTTP with timeouts, bounded retries, and errors that hold no credentials."""

import ssl
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit, urlunsplit

import requests
from pydantic import AliasChoices, BaseModel, Field, NonNegativeInt, PositiveFloat, ValidationError
from requests.auth import HTTPDigestAuth
from urllib3.exceptions import ConnectTimeoutError, ReadTimeoutError

from quadflow.core.connections import Connection
from quadflow.core.redaction import address_secrets, masked
from quadflow.errors import QuadflowError, TransientError, UsageError
from quadflow.remote.hosts import DEFAULT_PORTS, AllowedHosts
from quadflow.remote.oauth import Tokens
from quadflow.remote.pace import Pace
from quadflow.remote.retries import RETRIES, RetryPolicy, UnsentError, status_error

CONNECT_SECONDS = 10
READ_SECONDS = 600
_IDEMPOTENT_METHODS = ("GET", "HEAD", "PUT", "DELETE", "OPTIONS")
_READ_OF_ERROR_PAGE = 1 << 16
_SHOWN_OF_ERROR_PAGE = 300


def base_url(connection: Connection) -> str:
    """The address in an `http` connection. As in Airflow's HTTP hook, the host may hold a scheme and a path."""
    if not connection.host:
        raise UsageError(f"The connection {connection.conn_id!r} has no host.")
    # In `http://host/path` the path lands in the schema field, where Airflow's form expects a protocol.
    is_protocol = connection.schema in ("http", "https")
    scheme = connection.schema if is_protocol else "https" if connection.conn_type == "https" else "http"
    address = connection.host if "://" in connection.host else f"{scheme}://{connection.host}"
    if not origin_of(address):
        raise UsageError(f"The host of the connection {connection.conn_id!r} is not a valid address.")
    parts = urlsplit(address)
    authority = f"{parts.netloc}:{connection.port}" if connection.port and not parts.port else parts.netloc
    path = parts.path if is_protocol or not connection.schema else f"{parts.path.rstrip('/')}/{connection.schema}"
    return urlunsplit((parts.scheme, authority, path, parts.query, ""))


def origin_of(url: str) -> tuple[str, str | None, int | None] | None:
    """Scheme, host and port, however they are spelled. None if the address cannot be taken apart."""
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return None


def login_method(connection: Connection) -> str:
    """The connection's `auth`, or else what its fields suggest."""
    usual = "oauth2" if connection.extra.get("token_url") else "basic" if connection.login else "bearer"
    return str(connection.extra.get("auth") or usual)


def redact(url: str) -> str:
    """An address without its login and query, where secrets travel."""
    parts = urlsplit(url)
    return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", ""))


class HttpOptions(BaseModel):
    """The settings among a connection's extras, with the meanings that Airflow's HTTP provider gives them."""

    verify: bool | Path = Field(
        default=True, validation_alias=AliasChoices("verify", "verify_ssl"), union_mode="left_to_right"
    )
    cert: Path | tuple[Path, Path] | None = None  # One file with certificate and key, or both files.
    proxies: dict[str, str] | str = Field(default={}, validation_alias=AliasChoices("proxies", "proxy"))
    timeout: PositiveFloat | None = None
    allow_redirects: bool = True
    max_redirects: NonNegativeInt = 30
    trust_env: bool = True
    srv_lookup: bool = False

    @classmethod
    def of(cls, connection: Connection | None) -> "HttpOptions":
        if connection is None:
            return cls()
        place = f"The connection {connection.conn_id!r}, extra"
        try:
            # Airflow's form saves the fields that were left empty.
            options = cls.model_validate(
                {key: value for key, value in connection.extra.items() if value not in (None, "")}
            )
        except ValidationError as error:
            problem = error.errors()[0]
            raise UsageError(f"{place} {problem['loc'][0]}: {problem['msg']}.") from None
        if options.srv_lookup:
            raise UsageError(f"{place} srv_lookup: quadflow looks up no SRV records. Give the host and port.")
        for key, files in (("verify", [options.verify]), ("cert", options.cert_files)):
            for file in files:
                if isinstance(file, Path) and not file.exists():
                    raise UsageError(f"{place} {key}: there is no file {file} on this machine.")
        return options

    @property
    def cert_files(self) -> tuple[Path, ...]:
        return (self.cert,) if isinstance(self.cert, Path) else self.cert or ()

    @property
    def proxy_by_scheme(self) -> dict[str, str]:
        return {"all": self.proxies} if isinstance(self.proxies, str) else dict(self.proxies)

    def for_requests(self) -> dict[str, Any]:
        """Arguments for each call. Set on the session, they would give way to the environment's."""
        arguments: dict[str, Any] = {"proxies": self.proxy_by_scheme}
        if self.verify is not True:
            arguments["verify"] = self.verify and str(self.verify)
        if self.cert:
            arguments["cert"] = str(self.cert) if isinstance(self.cert, Path) else tuple(map(str, self.cert))
        return arguments

    def for_aiohttp(self, url: str) -> dict[str, Any]:
        """Arguments for `ClientSession.request`. Keep them for a host: loading certificates is slow."""
        arguments: dict[str, Any] = {"proxy": requests.utils.select_proxy(url, self.proxy_by_scheme)}
        if self.verify is True and not self.cert:
            return arguments
        try:
            if isinstance(self.verify, Path):
                trusted: dict[str, Any] = {"capath" if self.verify.is_dir() else "cafile": self.verify}
                context = ssl.create_default_context(**trusted)
            else:
                context = ssl.create_default_context()
            if self.verify is False:
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            if self.cert:
                context.load_cert_chain(*self.cert_files)  # type: ignore[arg-type]
        except ssl.SSLError:
            raise UsageError("The connection's `verify` or `cert` names a file that is not in PEM format.") from None
        return arguments | {"ssl": context}


class _Session(requests.Session):
    """Checks each request against `hosts`, and keeps a connection's headers from hosts that it is redirected to."""

    hosts: AllowedHosts | None = None
    private_headers: tuple[str, ...] = ()

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        if self.hosts:
            self.hosts.check(request.url or "")
        return super().send(request, **options)

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        if self.should_strip_auth(response.request.url, prepared_request.url):  # type: ignore[no-untyped-call,unused-ignore]
            for name in self.private_headers:
                prepared_request.headers.pop(name, None)
        super().rebuild_auth(prepared_request, response)  # type: ignore[no-untyped-call,unused-ignore]


class HttpClient:
    """Calls with a connection's login, headers and settings. With `hosts`, no other host is reached."""

    def __init__(
        self,
        connection: Connection | None = None,
        *,
        retries: int = RETRIES,
        read_seconds: float | None = None,
        hosts: AllowedHosts | None = None,
        headers: Mapping[str, str] | None = None,
        per_second: float | None = None,
    ) -> None:
        self._pace = Pace(per_second)
        self._tokens: Tokens | None = None
        self._options = HttpOptions.of(connection)
        self._timeout = (CONNECT_SECONDS, read_seconds or self._options.timeout or READ_SECONDS)
        self._policy = RetryPolicy(retries)
        self._session = _Session()
        self._session.hosts = hosts
        self._session.headers["User-Agent"] = "quadflow"
        self._session.max_redirects = self._options.max_redirects
        self._session.trust_env = self._options.trust_env
        if connection:
            self._log_in(connection)
            self._session.headers.update(connection.headers)
            self._session.private_headers = tuple(connection.headers)
        if headers:
            self._session.headers.update(headers)
            self._session.private_headers += tuple(headers)

    def request(
        self,
        method: str,
        url: str,
        *,
        allow: tuple[int, ...] = (),
        can_repeat: bool = False,
        is_query: bool = False,
        **options: Any,
    ) -> requests.Response:
        """A 2xx answer, or one whose status is in `allow`.

        A POST that may have arrived is sent again only with `can_repeat`. One that `is_query` changes nothing, so it
        is also sent on to where it is redirected.
        """
        # A redirected write may turn into a GET, and succeed without having written.
        options.setdefault("allow_redirects", self._options.allow_redirects and (is_query or method in ("GET", "HEAD")))
        options.setdefault("timeout", self._timeout)
        if is_query:
            options["hooks"] = {"response": _keep_method}
        body: Any = options.get("data")
        start = body.tell() if hasattr(body, "seek") else None

        def send(allowed: tuple[int, ...]) -> requests.Response:
            if start is not None:
                body.seek(start)
            self._pace.wait()
            if self._tokens:
                self._session.headers["Authorization"] = f"Bearer {self._tokens.current()}"
            return self._send(method, url, allowed, self._options.for_requests() | options)

        def attempt() -> requests.Response:
            if not self._tokens:
                return send(allow)
            if (response := send((*allow, 401))).status_code != 401:
                return response
            response.close()
            self._tokens.renew()  # A token may be withdrawn early, or not say how long it lasts.
            return send(allow)

        is_harmless = can_repeat or is_query or method in _IDEMPOTENT_METHODS
        return self._policy.call(attempt, can_repeat=is_harmless)

    def _send(self, method: str, url: str, allow: tuple[int, ...], options: dict[str, Any]) -> requests.Response:
        call = f"{method} {redact(url)}"
        try:
            response = self._session.request(method, url, **options)
            if 200 <= response.status_code < 300 or response.status_code in allow:
                return response
            with response:
                page = _start_of(response)
        except requests.RequestException as error:
            raise failure(call, error) from None
        # A redirect may lead to a signed address, which nobody has remembered.
        secrets = address_secrets(url) + address_secrets(response.url if response.history else "")
        message = f"{call} answered {response.status_code} {masked(response.reason or '', secrets)}."
        raise status_error(f"{message} {quoted_page(page, secrets)}".strip(), response.status_code, response.headers)

    def _log_in(self, connection: Connection) -> None:
        method = login_method(connection)
        login, password = connection.login or "", connection.password or ""
        if method == "oauth2":
            # The server that gives tokens gets the connection's settings, but none of the API's headers.
            settings = {key: value for key, value in connection.extra.items() if key not in connection.headers}
            anonymous = replace(connection, login=None, password=None, extra=settings | {"auth": "bearer"})
            client = HttpClient(anonymous, retries=0, hosts=self._session.hosts)
            self._tokens = Tokens(connection, partial(client.request, "POST"))
        elif method == "digest":
            self._session.auth = HTTPDigestAuth(login, password)
        elif method == "basic":
            self._session.auth = (login.encode(), password.encode())  # type: ignore[assignment]
        elif method != "bearer":
            raise UsageError(
                f"The connection {connection.conn_id!r} has auth {method!r}. Use basic, digest, bearer or oauth2."
            )
        elif password:
            self._session.headers["Authorization"] = f"Bearer {password}"


def quoted_page(page: bytes, secrets: list[str] | None = None) -> str:
    """The start of an error page, on one line and without secrets."""
    text = page[:_READ_OF_ERROR_PAGE].decode(errors="replace")
    if len(page) >= _READ_OF_ERROR_PAGE:
        text = text.rpartition(" ")[0]  # The last word may be the first half of a secret.
    return " ".join(masked(text, secrets or ()).split())[:_SHOWN_OF_ERROR_PAGE]


def failure(call: str, error: requests.RequestException) -> QuadflowError:
    """The error for a call that got no answer. The library's message is left out, because it quotes the address."""
    cause = error.args[0] if error.args else None
    if isinstance(error, requests.exceptions.SSLError):
        return QuadflowError(
            f"{call} failed: no trusted TLS connection could be made. "
            "For a private authority, name its certificate as `verify` in the extra of a connection."
        )
    if isinstance(error, requests.TooManyRedirects):
        return QuadflowError(f"{call} failed: it is redirected too often.")
    if isinstance(error, ValueError):
        return QuadflowError(f"{call} failed: the address or a header is not valid.")
    is_late = isinstance(error, requests.Timeout) or isinstance(cause, ReadTimeoutError)
    message = f"{call} failed: {'it timed out' if is_late else 'the connection was refused or broke off'}."
    # urllib3 counts a refused connection and an unknown host among the timeouts to connect.
    is_unsent = isinstance(getattr(cause, "reason", None), ConnectTimeoutError)
    return UnsentError(message) if is_unsent else TransientError(message)


def _start_of(response: requests.Response) -> bytes:
    page = b""
    for chunk in response.iter_content(_READ_OF_ERROR_PAGE):
        page += chunk
        if len(page) >= _READ_OF_ERROR_PAGE:
            break
    return page


def _keep_method(response: requests.Response, **_: Any) -> None:
    """requests follows only a 307 or 308 with the method and body that it sent."""
    if response.is_redirect:
        response.status_code = 307
