"""What the extras of an `http` connection do, and which hosts a client reaches."""

import asyncio
import json
import os
import subprocess
import sys

import aiohttp
import pytest

from quadflow.core.connections import Connection
from quadflow.errors import QuadflowError, UsageError
from quadflow.remote.hosts import AllowedHosts, HostNotAllowedError
from quadflow.remote.http import HttpClient, HttpOptions, base_url
from support.servers import Stub, certificate

TRIPLE = "<urn:a> <urn:b> <urn:c> ."
BY_THE_PROVIDER = "from airflow.providers.http.hooks.http import HttpHook; HttpHook('GET', 'api').run('/a.ttl')"


def load(project, server, **fields):
    server.routes.setdefault("/a.ttl", lambda _: TRIPLE)
    project.connect("api", **{"conn_type": "http", "host": server.url} | fields)
    project.spec("data", kind="map", sources=[{"url": "/a.ttl", "connection": "api"}])
    return project.build()


def test_the_extras_send_the_headers_that_airflows_provider_sends(project, http, tmp_path):
    settings = {"timeout": 30, "verify": False, "stream": False, "max_redirects": 3, "check_response": True}
    assert load(project, http, login="me", password="planted", extra={"X-API-Key": "k", "Accept": "a/b", **settings})
    environment = os.environ | project.environment | {"AIRFLOW_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", BY_THE_PROVIDER], env=environment, check=True, capture_output=True)
    ours, theirs = (dict(request.headers) | {"User-Agent": ""} for request in (http.requests[0], http.requests[-1]))
    assert ours == theirs and ours["X-API-Key"] == "k"


def test_headers_follow_a_redirect_only_on_their_own_host(project, http):
    with Stub() as other:
        http.routes["/a.ttl"] = lambda _: (302, {"Location": "/b.ttl"}, "")
        http.routes["/b.ttl"] = lambda _: (302, {"Location": f"{other.url}/c.ttl"}, "")
        other.routes["/c.ttl"] = lambda _: TRIPLE
        assert load(project, http, password="planted", extra={"X-API-Key": "planted-key"})
    assert http.requests[1].headers["X-API-Key"] == "planted-key"
    assert "planted" not in str(other.requests[0].headers)


@pytest.mark.parametrize("spell", [lambda url: {"proxies": {"http": url}}, lambda url: {"proxy": url}])
def test_a_proxy_is_used(project, http, spell):
    with Stub() as proxy:
        proxy.routes["/a.ttl"] = lambda _: TRIPLE
        assert load(project, http, extra=spell(proxy.url))
    assert proxy.requests and not http.requests


def test_a_private_authority_and_a_client_certificate(project, tmp_path):
    pem = str(certificate(tmp_path))
    with Stub(pem, asks_for_certificate=True) as server:
        with pytest.raises(QuadflowError, match="no trusted TLS connection.*`verify`"):
            load(project, server, extra={"cert": pem})
        assert load(project, server, extra={"verify": pem, "cert": [pem, pem]})

        async def fetch(**extra):
            options = HttpOptions.of(Connection("api", extra=extra)).for_aiohttp(server.url)
            async with aiohttp.request("GET", f"{server.url}/a.ttl", **options) as response:
                return await response.text()

        assert asyncio.run(fetch(verify=pem, cert=pem)) == asyncio.run(fetch(verify="false", cert=pem)) == TRIPLE
        with pytest.raises(aiohttp.ClientError):
            asyncio.run(fetch(verify=pem))


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"verify": "/no/such.pem"}, "extra verify: there is no file /no/such.pem"),
        ({"timeout": "soon"}, "extra timeout: "),
        ({"srv_lookup": True}, "extra srv_lookup: "),
        (json.dumps(["a"]), "must be a JSON object"),
    ],
)
def test_an_extra_that_cannot_be_honoured_is_named(project, http, extra, message):
    with pytest.raises(UsageError, match=message):
        load(project, http, extra=extra)


@pytest.mark.parametrize(
    "fields", [{"host": "127.0.0.1:80o", "port": 1}, {"host": "http://127.0.0.1:99999"}, {"host": "[::1"}]
)
def test_a_connection_whose_host_is_no_address_is_named(fields):
    with pytest.raises(UsageError, match="The host of the connection 'api' is not a valid address"):
        base_url(Connection("api", **fields))


@pytest.mark.parametrize(
    ("entry", "url", "is_allowed"),
    [
        ("example.org", "https://EXAMPLE.org/a", True),
        ("example.org", "http://example.org:8890/", False),
        ("example.org:8890", "http://example.org:8890/", True),
        ("https://example.org/sparql", "http://example.org/", False),
        ("*.example.org", "https://a.b.example.org/", True),
        ("*.example.org", "https://badexample.org/", False),
        ("example.org", "https://example.org@other.example/", False),
        ("example.org", "ftp://example.org/", False),
        ("[::1]:80", "http://[::1]/", True),
    ],
)
def test_allowed_hosts(entry, url, is_allowed):
    assert AllowedHosts([entry]).allows(url) == is_allowed


def test_a_redirect_cannot_leave_the_allowed_hosts(http):
    with Stub() as other:
        http.routes["/"] = lambda _: (302, {"Location": other.url}, "")
        with pytest.raises(HostNotAllowedError, match=f"127.0.0.1:{other.server_port} is not under `allow_hosts`"):
            HttpClient(hosts=AllowedHosts([http.url])).request("GET", http.url)
    assert (len(http.requests), other.requests) == (1, [])
