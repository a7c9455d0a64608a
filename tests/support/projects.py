"""A project in a temporary folder, run in this process or through the command."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import replace

import yaml
from typer.testing import CliRunner

from quadflow.cli.main import app
from quadflow.core import connections
from quadflow.core.progress import Progress
from quadflow.core.settings import Settings
from quadflow.core.storage import Storage
from quadflow.datasets.catalog import Catalog
from quadflow.rdf.vocabulary import RDF, XSD
from quadflow.rdf.writing import document
from quadflow.runtime.context import Context
from quadflow.runtime.dry_run import forecasts
from quadflow.runtime.registry import open_specs
from quadflow.runtime.steps import run_plan
from quadflow.runtime.workspace import Workspace
from support.forks import forked

EX = "http://example.org/"


def short(line):
    """A line of N-Quads as `<a> <p> "1"^^<integer>`, for expectations that can be read."""
    return line.removesuffix(" .").replace(f"<{RDF}type>", "a").replace(EX, "").replace(XSD, "").replace(RDF, "rdf:")


class Project:
    starts_python = False  # Only a new interpreter shows that a command imports all that it needs.

    def __init__(self, root):
        self.root = root
        self.settings = Settings(root, str(root / ".quadflow"))
        self.environment = {}
        self._connections = {}
        (root / "include" / "specs").mkdir(parents=True)

    def write(self, name, content):
        """Bytes and text as they are; anything else as JSON."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    def spec(self, name, text=None, /, **keys):
        """From YAML text, or from keys, which get the prefix `ex`."""
        text = textwrap.dedent(text) if text else yaml.safe_dump({"prefixes": {"ex": EX}, **keys}, sort_keys=False)
        return self.write(f"include/specs/{name}.yaml", text.lstrip("\n"))

    def mapping(self, sources, *transformations, name="data", **keys):
        """A map spec with one mapping."""
        mappings = [{"name": "only", "transformations": list(transformations)}]
        return self.spec(name, kind="map", sources=sources, mappings=mappings, **keys)

    def connect(self, conn_id, **fields):
        self._connections[conn_id] = connections.Connection.from_fields(conn_id, fields)
        self.environment[connections.variable_for(conn_id)] = json.dumps(fields)

    def store_on(self, bucket):
        self.connect("storage", **bucket.connection)
        self.settings = replace(self.settings, storage=f"{bucket.uri}/store", storage_connection="storage")
        self.environment |= {"QUADFLOW_STORAGE": self.settings.storage, "QUADFLOW_STORAGE_CONNECTION": "storage"}

    def connection(self, conn_id):
        if conn_id not in self._connections:
            raise connections.undefined(conn_id)
        return self._connections[conn_id]

    @property
    def catalog(self):
        return Catalog(Storage.from_settings(self.settings, self.connection), self.root)

    def dataset(self, name="data"):
        return self.catalog.dataset(name)

    def compile(self, name="data"):
        return open_specs(self.root).compile(name)

    def context(self, name="data", **parameters):
        spec = self.compile(name)
        return Context(spec, self.settings, self.connection, Progress(), "test", spec.plan.defaults() | parameters)

    def run(self, name="data", dry_run=False, **options):
        if not dry_run:
            return run_plan(self.context(name, **options))
        (forecast,) = forecasts(self.workspace(), [self.compile(name)], options)
        if forecast.error:
            raise forecast.error
        return vars(forecast)

    def workspace(self):
        return Workspace(self.settings, self.connection)

    def export(self, name="data", syntax="nquads", version=None):
        return b"".join(document(self.catalog.read(name, version).frames(), syntax)).decode()

    def quads(self, name="data", version=None):
        return {short(line) for line in self.export(name, version=version).split("\n") if line}

    def build(self, name="data", **options):
        self.run(name, **options)
        return self.quads(name)

    def build_afresh(self, name="data", **settings):
        """What the spec gives in empty storage."""
        kept = self.settings
        try:
            with tempfile.TemporaryDirectory() as storage:
                self.settings = replace(kept, storage=storage, **settings)
                return self.build(name)
        finally:
            self.settings = kept

    def invoke(self, *arguments):
        """The command in this process, which is quicker. It must end by itself, with whatever status."""
        environment = self.environment | {"QUADFLOW_PROJECT": str(self.root), "QUADFLOW_ENV": ""}
        return CliRunner().invoke(app, list(map(str, arguments)), env=environment, catch_exceptions=False)

    def cli(self, *arguments, status=0, **options):
        """The command in a process of its own."""
        arguments, place = list(map(str, arguments)), {"cwd": self.root, "env": os.environ | self.environment}
        if self.starts_python:
            command = [sys.executable, "-m", "quadflow", *arguments]
            done = subprocess.run(command, **place, capture_output=True, text=True, **options)
        else:
            done = forked(arguments, **place, **options)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done
