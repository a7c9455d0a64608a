import base64
import html
import json
import logging
import random
import traceback
from urllib.parse import quote, quote_plus

import pytest

from quadflow.core.connections import Connection
from quadflow.core.redaction import masked, masking_errors, redacted, remember, remember_spec
from quadflow.errors import QuadflowError
from quadflow.remote.http import HttpClient


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("url: https://me:hush@example.org/a", "url: https://***@example.org/a"),
        ("- https://example.org/a?sig=hush&code=hush", "- https://example.org/a?sig=***&code=***"),
        ("url: https://me:hu&sh=x@example.org/a?key=hush,hush", "url: https://***@example.org/a?key=***"),
        ("{url: /a?sig=hush, connection: shop}", "{url: /a?sig=***, connection: shop}"),
        ('node: "https://example.org/a?id={id}"', 'node: "https://example.org/a?id={id}"'),
        ("query: ASK { ?s ?p ?o FILTER(?o=1) }", "query: ASK { ?s ?p ?o FILTER(?o=1) }"),
        ("{query: {access_token: hush, v: 'hu sh'}, b: 1}", "{query: {access_token: ***, v: ***}, b: 1}"),
        ("query:\n  code: hush\n  n: [hush]\nname: a", "query:\n  code: ***\n  n: [***]\nname: a"),
        ("a: &b {code: hush}\nheaders: *b", "a: &b {code: ***}\nheaders: *b"),
        ("client_secret: hush\nnot: [yaml", "client_secret: ***\nnot: [yaml"),
    ],
)
def test_a_spec_is_shown_without_what_may_be_secret(text, shown):
    assert redacted(text) == shown


@pytest.mark.parametrize("spell", [str, json.dumps, html.escape, quote_plus])
def test_a_password_that_an_error_page_repeats_is_masked_however_it_is_escaped(http, spell):
    password = 'hush "é" <&> /'
    http.routes["/"] = lambda _: (403, {}, f"Wrong: {spell(password)}")
    client = HttpClient(Connection.from_fields("shop", {"login": "me", "password": password}))
    with pytest.raises(QuadflowError, match=r'Wrong: "?\*\*\*"?$'):
        client.request("GET", http.url + "/")


ESCAPINGS = [
    str,
    repr,
    json.dumps,
    html.escape,
    quote_plus,
    lambda text: quote(quote(text)),
    lambda text: json.dumps(json.dumps(text)).replace("/", "\\/"),
    lambda text: repr(text.encode()),
    lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
    lambda text: text.encode().decode("latin-1"),
    lambda text: base64.b64encode(text.encode()).decode(),
]


def test_random_secrets_are_masked_under_every_escaping():
    chance = random.Random(1)
    for _ in range(60):
        secret = "Zq" + "".join(chance.choices("ab19 /+=&%<>\"'\\é€🐞", k=10)) + "qZ"
        for escape in ESCAPINGS:
            assert masked(f"({escape(secret)})", [secret]).strip("()\"'b\\=") == "***", (secret, escape(secret))


def test_short_values_leave_other_words_alone():
    remember("dba")
    remember_spec("url: https://example.org/a?format=csv&code=x7f")
    assert masked("dba, feedback, a.csv, /a?code=x7f") == "***, feedback, a.csv, /a?***"


@pytest.mark.parametrize(
    "fields",
    [
        {"extra": {"X-Anything": "planted-value"}},
        {"extra": {"Authorization": "Token planted-value"}},
        {"extra": {"proxies": {"https": "http://me:planted-value@proxy.example"}}},
        {"host": "https://example.org/a?anything=planted-value"},
        {"conn_type": "aws", "extra": {"session_kwargs": {"aws_session_token": "planted-value"}}},
    ],
)
def test_a_connection_makes_its_secrets_known(fields):
    Connection.from_fields("c", fields)
    assert masked("It is planted-value.") == "It is ***."


class Frozen(Exception):
    args = property(lambda self: ())


def test_tracebacks_and_logs_are_masked(caplog):
    secret = "planted" + "-value"
    remember(secret)
    with pytest.raises(KeyError) as raised, masking_errors():
        try:
            raise ExceptionGroup("several", [OSError(2, "No file", secret), ValueError(secret), Frozen(secret)])
        except ExceptionGroup as cause:
            error = KeyError(secret)
            error.add_note(secret)
            raise error from cause
    logging.getLogger("quadflow").warning("It is %s.", secret)
    shown = "".join(traceback.format_exception(raised.value))
    assert secret not in shown + caplog.text and "No file: '***'" in shown and "It is ***." in caplog.text
