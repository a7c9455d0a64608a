"""A project with its storage and connections."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from quadflow.core.connections import Connections
from quadflow.core.messages import suggest
from quadflow.core.progress import Progress, log
from quadflow.core.settings import ONTOLOGIES, Settings
from quadflow.core.storage import Storage
from quadflow.errors import UsageError
from quadflow.rdf.formats import LINE_SYNTAXES, Syntax
from quadflow.rdf.vocabulary import worth_declaring
from quadflow.runtime.context import Context
from quadflow.runtime.ownership import describe_orphan, orphans
from quadflow.runtime.registry import kinds, open_specs
from quadflow.runtime.state import as_seen_by
from quadflow.specs.folder import SpecFolder
from quadflow.specs.spec import Spec, agreed_prefixes

if TYPE_CHECKING:
    from quadflow.datasets.catalog import Catalog
    from quadflow.datasets.version import Version


class Workspace:
    def __init__(
        self, settings: Settings, connections: Connections, run_id: str = "by hand", specs: SpecFolder | None = None
    ) -> None:
        self.settings = settings
        self.specs = specs or open_specs(settings.project, settings.environment)
        self.connection = cache(connections)
        self._run_id = run_id

    def dag_id(self, name: str) -> str:
        return self.settings.dag_prefix + name

    @cached_property
    def storage(self) -> Storage:
        return Storage.from_settings(self.settings, self.connection)

    def progress(self, name: str = "") -> Progress:
        return Progress()

    def warn(self, message: str) -> None:
        log.warning("%s", message)

    @cached_property
    def catalog(self) -> "Catalog":
        from quadflow.datasets.catalog import Catalog

        return Catalog(self.storage, self.settings.project)

    def version(self, name: str) -> "Version":
        """The current version of a spec's dataset, as the spec's kind sees it."""
        return as_seen_by(kinds()[self.specs.outline(name).model.kind], self.catalog.dataset(name).current())

    def dataset_name(self, name: str) -> str:
        """The name, if it is that of a dataset. One whose spec is gone can still be read."""
        is_stored = name.strip(".") and "/" not in name and self.catalog.dataset(name).storage.files("_state")
        if name != ONTOLOGIES and not is_stored and name not in self.specs.dataset_names:
            raise UsageError(f"There is no dataset {name!r}.{suggest(name, self.specs.dataset_names)}")
        return name

    def built_names(self) -> list[str]:
        """The datasets that a query asks unless it is told which."""
        names = self.specs.dataset_names
        built = [name for name in names if self.catalog.dataset(name).current().exists]
        for name in sorted({*names} - {*built}):
            self.warn(f"The dataset {name!r} has not been built yet, so it is no part of the answer.")
        return built

    def orphans(self) -> list[str]:
        """A sentence on each name that has state in storage, but no spec."""
        return [describe_orphan(*orphan) for orphan in orphans(self.storage, self.specs.files).items()]

    def prefixes(self) -> dict[str, str]:
        return agreed_prefixes(spec.model for spec in self.specs.valid.values()) | self.specs.shared.prefixes

    def export(self, names: Sequence[str], syntax: Syntax, version: int | None) -> Iterator[bytes]:
        from quadflow.datasets.catalog import all_quads
        from quadflow.rdf.writing import document

        if version is not None and len(names) > 1:
            raise UsageError("A version goes with one dataset.")
        sources = [self.catalog.read(self.dataset_name(name), version) for name in names]
        prefixes = worth_declaring(self.prefixes()) if syntax not in LINE_SYNTAXES else {}
        return document(all_quads(sources, self.progress(), "Sorting"), syntax, prefixes)

    def context(self, spec: Spec[Any], parameters: dict[str, Any] | None = None) -> Context[Any]:
        spec.remember_secrets()
        values = spec.plan.defaults() | (parameters or {})
        return Context(spec, self.settings, self.connection, self.progress(spec.name), self._run_id, values)
