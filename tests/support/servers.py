"""Servers for tests, all on loopback."""

import json
import socket
import ssl
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import requests

from quadflow.airflow.launcher import free_port
from quadflow.core.connections import Connection
from quadflow.core.storage import Storage

BIN = Path(sys.executable).parent


def wait_for(condition, what, seconds=180, pause=0.2):
    """The condition's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


@contextmanager
def serving(command, port, **options):
    """Run a command until the block ends, and enter the block once it listens."""

    def is_listening():
        assert process.poll() is None, f"{command[0]} stopped"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            wait_for(is_listening, command[0], pause=0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def oxigraph(folder):
    port = free_port()
    return serving([BIN / "oxigraph", "serve", "--location", folder, "--bind", f"127.0.0.1:{port}"], port)


def s3():
    port = free_port()
    return serving([BIN / "moto_server", "--host", "127.0.0.1", "--port", str(port)], port)


@dataclass
class Bucket:
    uri: str
    connection: dict

    @classmethod
    def create(cls, server):
        name = f"b{uuid.uuid4().hex}"
        requests.put(f"{server}/{name}", timeout=60).raise_for_status()
        extra = {"endpoint_url": server, "region_name": "us-east-1"}
        return cls(f"s3://{name}", {"conn_type": "aws", "login": "dummy", "password": "dummy", "extra": extra})

    @property
    def storage(self):
        return Storage.at(self.uri, Connection.from_fields("bucket", self.connection))


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes
    query_text: str = ""


def certificate(folder):
    """A PEM file with a self-signed certificate for loopback, and its key."""
    pem = folder / "loopback.pem"
    subject = ["-subj", "/CN=loopback", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", pem]
    subprocess.run(["openssl", "req", "-x509", *key, *subject, "-out", pem], check=True, capture_output=True)
    return pem


def forwarding(url):
    """A stub's routes that hand every request on to another server."""

    def forward(request):
        address = f"{url}{request.path}?{request.query_text}"
        answer = requests.request(request.method, address, headers=dict(request.headers), data=request.body, timeout=60)
        return answer.status_code, dict(answer.headers), answer.content

    return _Everywhere(forward)


@dataclass
class _Everywhere:
    route: object

    def get(self, path, default):
        return self.route


class Stub(ThreadingHTTPServer):
    """A route is a function of a `Request`. It returns a body (text, bytes or JSON), or (status, headers, body).

    The status may be a pair of code and reason. With a `certificate` file, the server speaks HTTPS.
    """

    def __init__(self, certificate=None, asks_for_certificate=False):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
            context.load_cert_chain(certificate)
            context.verify_mode = ssl.CERT_REQUIRED if asks_for_certificate else ssl.CERT_NONE
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.routes = {}
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        address = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, address.path, dict(parse_qsl(address.query)), self.headers, body, address.query)
        self.server.requests.append(request)
        reply = self.server.routes.get(address.path, lambda _: (404, {}, ""))(request)
        status, headers, body = reply if isinstance(reply, tuple) else (200, {}, reply)
        body = body if isinstance(body, str | bytes) else json.dumps(body)
        body = body.encode() if isinstance(body, str) else body
        self.send_response(*status if isinstance(status, tuple) else [status])
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = do_PATCH = do_HEAD = answer

    def log_message(self, *_):
        pass
