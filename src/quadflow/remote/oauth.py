"""Access tokens by OAuth 2.0's client credentials grant (RFC 6749, section 4.4)."""

import base64
import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import quote_plus

import msgspec
import requests

from quadflow.core.connections import Connection
from quadflow.core.redaction import remember
from quadflow.errors import QuadflowError, UsageError

_REFUSED = (400, 401)
_SHARE_OF_LIFETIME = 0.9  # A token is renewed early, so that it does not run out on its way.


class Grant(msgspec.Struct):
    access_token: str
    expires_in: float | None = None


class TokenRequest(NamedTuple):
    form: dict[str, str]
    headers: dict[str, str]


def token_requests(connection: Connection, scopes: Sequence[str] = ()) -> tuple[TokenRequest, TokenRequest]:
    """The two ways to ask. Every server should take the secret in a header, but some take it only in the form.

    The connection's login and password are the client's id and secret. Its `scope` takes the place of `scopes`.
    """
    client, secret = connection.login or "", connection.password or ""
    form = {"grant_type": "client_credentials"}
    if scopes:
        form["scope"] = " ".join(scopes)
    for key in ("scope", "audience", "resource"):
        if value := connection.extra.get(key):
            form[key] = " ".join(value) if isinstance(value, list) else value
    credentials = base64.b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
    remember(credentials)
    return (
        TokenRequest(form, {"Authorization": f"Basic {credentials}"}),
        TokenRequest(form | {"client_id": client, "client_secret": secret}, {}),
    )


def read_grant(content: bytes, connection: Connection) -> Grant:
    try:
        grant = msgspec.json.decode(content, type=Grant, strict=False)
    except msgspec.DecodeError:  # The answer is not shown, since it may hold a token under another name.
        raise QuadflowError(f"The login of the connection {connection.conn_id!r} gave no `access_token`.") from None
    remember(grant.access_token)
    return grant


class Tokens:
    """The tokens for one `HttpClient`."""

    def __init__(self, connection: Connection, post: Callable[..., requests.Response]) -> None:
        """`post` takes an address, and `allow` and the like as `HttpClient.request` does."""
        if not (connection.login and connection.password and connection.extra.get("token_url")):
            raise UsageError(
                f"For OAuth, the connection {connection.conn_id!r} needs the client's id as its login, the client's "
                "secret as its password, and `token_url` in its extra."
            )
        self._connection = connection
        self._post = post
        self._token = ""
        self._expires = -math.inf
        self._sends_header = True

    def current(self) -> str:
        if time.monotonic() >= self._expires:
            self.renew()
        return self._token

    def renew(self) -> None:
        asked = time.monotonic()
        grant = read_grant(self._answer().content, self._connection)
        self._token = grant.access_token
        self._expires = asked + (math.inf if grant.expires_in is None else grant.expires_in * _SHARE_OF_LIFETIME)

    def _answer(self) -> requests.Response:
        url, (by_header, by_form) = self._connection.extra["token_url"], token_requests(self._connection)
        if self._sends_header:
            response = self._post(url, data=by_header.form, headers=by_header.headers, allow=_REFUSED)
            if response.status_code not in _REFUSED:
                return response
        response = self._post(url, data=by_form.form)
        self._sends_header = False
        return response
