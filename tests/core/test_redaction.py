import html
import json
from urllib.parse import quote_plus

import pytest

from quadflow.core.connections import Connection
from quadflow.core.redaction import redacted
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
