"""The project and storage that a command works on."""

import os
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quadflow import connections
from quadflow.cli.terminal import TerminalProgress
from quadflow.connections import Connection
from quadflow.errors import UsageError, suggest
from quadflow.kinds import open_project
from quadflow.settings import ONTOLOGIES, Settings
from quadflow.specs.context import Context
from quadflow.specs.spec import Spec, agreed_prefixes
from quadflow.storage import Storage

if TYPE_CHECKING:
    from quadflow.datasets.catalog import Catalog


class Workspace:
    def __init__(self) -> None:
        self.settings = Settings.from_environment(Path.cwd())
        self.project = open_project(self.settings.project)
        self.connection = cache(self._connection)

    @cached_property
    def catalog(self) -> "Catalog":
        from quadflow.datasets.catalog import Catalog

        return Catalog(Storage.from_settings(self.settings, self.connection), self.settings.project)

    @property
    def dataset_names(self) -> list[str]:
        """A broken spec's dataset still counts: leaving it out would change answers without a word."""
        others = {spec.name for spec in self.project.valid_specs() if not spec.plan.writes_dataset}
        return [name for name in self.project.names if name not in others]

    def dataset_name(self, name: str) -> str:
        """The name, if it is that of a dataset. One whose spec is gone can still be read."""
        is_stored = name.strip(".") and "/" not in name and self.catalog.dataset(name).storage.files("_state")
        if name != ONTOLOGIES and not is_stored and name not in self.dataset_names:
            raise UsageError(f"There is no dataset {name!r}.{suggest(name, self.dataset_names)}")
        return name

    def prefixes(self) -> dict[str, str]:
        return agreed_prefixes(spec.model for spec in self.project.valid_specs())

    def context(
        self, spec: Spec[Any], parameters: dict[str, Any] | None = None, *, dry_run: bool = False
    ) -> Context[Any]:
        values = spec.plan.defaults() | (parameters or {})
        return Context(spec, self.settings, self.connection, TerminalProgress(spec.name), "by hand", values, dry_run)

    def _connection(self, conn_id: str) -> Connection:
        if os.environ.get(connections.variable_for(conn_id)):
            return connections.from_environment(conn_id)
        from quadflow.airflow.launcher import LocalAirflow

        return LocalAirflow(self.settings).connection(conn_id)
