"""HTTP with timeouts, bounded retries, and errors that hold no credentials."""

import html
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, quote_plus, unquote_plus, urlsplit, urlunsplit

import requests
from requests.adapters import HTTPAdapter
from requests.auth import HTTPDigestAuth
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from quadflow.core.connections import Connection
from quadflow.errors import QuadflowError, TransientError, UsageError

TRANSIENT_STATUSES = frozenset({408, 425, 429, 500, 502, 503, 504})
CONNECT_SECONDS = 10
READ_SECONDS = 600
RETRIES = 3
BACKOFF_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 120
_SECRET_PARAMETER = re.compile(r"[?&][^&=]*(?:key|token|secret|passw|signature|auth)[^&=]*=([^&]+)", re.IGNORECASE)


class BusyError(TransientError):
    """A service has asked for a pause."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


def base_url(connection: Connection) -> str:
    """The address in an `http` connection. As in Airflow's HTTP hook, the host may hold a scheme and a path."""
    if not connection.host:
        raise UsageError(f"The connection {connection.conn_id!r} has no host.")
    # In `http://host/path` the path lands in the schema field, where Airflow's form expects a protocol.
    is_protocol = connection.schema in ("http", "https")
    scheme = connection.schema if is_protocol else "https" if connection.conn_type == "https" else "http"
    parts = urlsplit(connection.host if "://" in connection.host else f"{scheme}://{connection.host}")
    authority = f"{parts.netloc}:{connection.port}" if connection.port and not parts.port else parts.netloc
    path = parts.path if is_protocol or not connection.schema else f"{parts.path.rstrip('/')}/{connection.schema}"
    return urlunsplit((parts.scheme, authority, path, parts.query, ""))


def redact(url: str) -> str:
    """An address without its login and query, where secrets travel."""
    parts = urlsplit(url)
    return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", ""))


class HttpClient:
    def __init__(
        self,
        connection: Connection | None = None,
        *,
        retries: int = RETRIES,
        repeat_posts: bool = False,
        read_seconds: float = READ_SECONDS,
    ) -> None:
        """`repeat_posts` is for callers whose POSTs do no harm when they arrive twice, such as queries."""
        self._timeout = (CONNECT_SECONDS, read_seconds)
        self._session = requests.Session()
        self._session.headers["User-Agent"] = "quadflow"
        self._secret = connection.password if connection else None
        retry = Retry(
            total=retries,
            backoff_factor=BACKOFF_SECONDS,
            allowed_methods=Retry.DEFAULT_ALLOWED_METHODS | ({"POST"} if repeat_posts else set()),
            status_forcelist=TRANSIENT_STATUSES,
            retry_after_max=LONGEST_PAUSE_SECONDS,
            raise_on_status=False,
        )
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=retry))
        if connection:
            self._log_in(connection)

    def request(self, method: str, url: str, *, allow: tuple[int, ...] = (), **options: Any) -> requests.Response:
        """A 2xx answer, or one whose status is in `allow`."""
        call = f"{method} {redact(url)}"
        # A redirected write may turn into a GET, and succeed without having written.
        options.setdefault("allow_redirects", method in ("GET", "HEAD"))
        options.setdefault("timeout", self._timeout)
        try:
            response = self._session.request(method, url, **options)
        except requests.RequestException as error:
            raise failure(call, error) from None
        if 200 <= response.status_code < 300 or response.status_code in allow:
            return response
        with response:
            body = next(response.iter_content(2000), b"")
        detail = " ".join(self.masked(body, response).decode(errors="replace").split())[:300]
        fault = TransientError if response.status_code in TRANSIENT_STATUSES else QuadflowError
        raise fault(f"{call} answered {response.status_code} {response.reason}. {detail}".strip())

    def masked(self, body: bytes, response: requests.Response) -> bytes:
        """An error page may repeat the credentials that it was sent."""
        token = str(response.request.headers.get("Authorization", "")).partition(" ")[2]
        in_address = _SECRET_PARAMETER.findall(response.url)
        texts = filter(None, [token, self._secret, *in_address, *map(unquote_plus, in_address)])
        secrets = {spelled.encode() for text in texts for spelled in _spellings(text)}
        for secret in sorted(secrets, key=len, reverse=True):
            body = body.replace(secret, b"***")
        return body

    def _log_in(self, connection: Connection) -> None:
        method = connection.extra.get("auth") or ("basic" if connection.login else "bearer")
        login, password = connection.login or "", connection.password or ""
        if method == "digest":
            self._session.auth = HTTPDigestAuth(login, password)
        elif method == "basic":
            self._session.auth = (login.encode(), password.encode())  # type: ignore[assignment]
        elif method != "bearer":
            raise UsageError(f"The connection {connection.conn_id!r} has auth {method!r}. Use basic, digest or bearer.")
        elif password:
            self._session.headers["Authorization"] = f"Bearer {password}"


def failure(call: str, error: requests.RequestException) -> QuadflowError:
    """The library's own message is left out, because it quotes the whole address."""
    if isinstance(error, requests.exceptions.SSLError):
        return QuadflowError(f"{call} failed: no trusted TLS connection could be made.")
    if isinstance(error, ValueError):
        return QuadflowError(f"{call} failed: the address or a header is not valid.")
    cause = "it timed out" if "timed out" in str(error) else "the connection was refused or broke off"
    return TransientError(f"{call} failed: {cause}.")


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds of the pause that an answer asks for, if any."""
    try:
        return Retry(retry_after_max=10**9).parse_retry_after(headers["Retry-After"])
    except (KeyError, InvalidHeader):
        return 0


def _spellings(secret: str) -> set[str]:
    """As it is, and as JSON, a page or an address would quote it."""
    in_json = [json.dumps(secret, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)]
    in_page = [html.escape(secret, quotes) for quotes in (True, False)]
    return {
        secret,
        *in_json,
        *(own.replace("/", r"\/") for own in in_json),
        *in_page,
        quote(secret),
        quote_plus(secret),
    }
