"""The public API. Engines are imported by the calls that need them, so a DAG file can import it at the top."""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quadflow.airflow.local_connections import local_connections
from quadflow.core.files import replacing
from quadflow.core.messages import suggest
from quadflow.core.settings import LOCAL_FOLDER, Settings
from quadflow.core.text import suffix_of
from quadflow.errors import Problem, SpecError, UsageError
from quadflow.rdf.formats import SYNTAXES, Syntax
from quadflow.runtime import ownership
from quadflow.runtime.dry_run import Forecast, forecasts
from quadflow.runtime.ordered_runs import Selection, run_specs
from quadflow.runtime.workspace import Workspace
from quadflow.specs.plan import Status
from quadflow.specs.spec import Spec, SpecModel

if TYPE_CHECKING:
    import pandas as pd

    from quadflow.datasets.dataset import HistoryEntry
    from quadflow.query.session import Session
    from quadflow.runtime.why.explanation import Explanation
    from quadflow.shacl.report import ValidationReport
    from quadflow.testing.running import CaseResult


Names = str | Iterable[str]


@dataclass(frozen=True)
class Result:
    """How a run ended."""

    status: Status
    summary: str
    version: int | None  # Of the spec's dataset, if it has one.
    held: tuple[str, ...]  # Each held part, with the reason.


class Project:
    """A folder with `include/specs/`. Every call sees the specs and datasets as they are at that moment.

    What is left out comes from the `QUADFLOW_...` variables. Without those, the folder is the current one and storage
    is its `.quadflow/`. In an Airflow task, the folder is the project around the DAG's file, connections are Airflow's,
    and storage has no default.
    """

    def __init__(
        self, folder: str | os.PathLike[str] | None = None, *, storage: str | None = None, env: str | None = None
    ) -> None:
        self._folder = None if folder is None else Path(folder).expanduser().absolute()
        self._storage = storage
        self._environment = env

    @property
    def names(self) -> list[str]:
        """The specs."""
        return self._open().specs.names

    def check(self, *names: str) -> list[Problem]:
        """Everything that is wrong with these specs, or with all. It works offline."""
        specs, problems = self._open().specs, []
        for name in specs.select(names) or specs.names:
            try:
                specs.compile(name)
            except SpecError as error:
                problems += error.problems
        return list(dict.fromkeys(problems))

    def run(
        self, name: str, parameters: Mapping[str, Any] | None = None, *, dry_run: bool = False, approve: bool = False
    ) -> Result:
        """Run one spec in this process. The parameters are those of its trigger form. A failure is raised."""
        workspace = self._open()
        specs = [workspace.specs.compile(name)]
        if not dry_run:
            return _run(workspace, specs, parameters, approve=approve)[name]
        (forecast,) = forecasts(workspace, specs, parameters, approve=approve)
        for details in forecast.details:
            workspace.progress(name).show(details)
        if forecast.error:
            raise forecast.error
        assert forecast.status
        return Result(forecast.status, f"dry run; {forecast.summary}", None, forecast.held)

    def run_all(self, *names: str) -> dict[str, Result]:
        """Run specs in dependency order, until one fails. By default all that write nothing remote."""
        workspace = self._open()
        selection = Selection.of(workspace.specs, names)
        selection.refuse_broken()
        return _run(workspace, selection.specs)

    def dry_run(
        self,
        *names: str,
        parameters: Mapping[str, Any] | None = None,
        approve: bool = False,
        call_generators: bool = False,
    ) -> dict[str, Forecast]:
        """What these specs and all downstream would do. It changes nothing, and a run's failure is not raised."""
        workspace = self._open()
        selection = Selection.of(workspace.specs, names, with_downstream=True)
        selection.refuse_broken()
        found = forecasts(workspace, selection.specs, parameters, approve=approve, call_generators=call_generators)
        return {forecast.name: forecast for forecast in found}

    def test(self, *names: str, update: bool = False) -> list["CaseResult"]:
        """Run the tests in `include/tests/` that have these names or specs, or all. A failure is not raised."""
        from quadflow.testing.running import run_tests

        return list(run_tests(self._open().settings.project, names, update=update))

    def export(
        self, datasets: Names, file: str | os.PathLike[str], format: Syntax | None = None, version: int | None = None
    ) -> None:
        """Write datasets, sorted and distinct. The file is replaced whole or not at all.

        Its name tells the format, or else that is N-Triples. With `.gz` it is compressed.
        """
        from quadflow.core.compression import gzipped

        path = Path(file)
        if format and format not in SYNTAXES.values():
            raise UsageError(f"{format!r} is not a format.{suggest(format, SYNTAXES.values())}")
        if path.is_dir():
            raise UsageError(f"{path} is a folder. Name a file.")
        syntax = format or SYNTAXES.get(suffix_of(path.name), "ntriples")
        pieces = self._open().export(_listed(datasets), syntax, version)
        with replacing(path.resolve()) as output:
            output.writelines(gzipped(pieces) if path.suffix.lower() == ".gz" else pieces)

    def query(self, sparql: str, datasets: Names | None = None, *, as_text: bool = False) -> "pd.DataFrame":
        """The answer to a SELECT, CONSTRUCT or DESCRIBE. Numbers, booleans and times are typed, unless `as_text`."""
        names = None if datasets is None else _listed(datasets)
        return self._session.frame(self._open(), sparql, names, as_text=as_text)

    def ask(self, sparql: str, datasets: Names | None = None) -> bool:
        """The answer to an ASK."""
        return self._session.ask(self._open(), sparql, None if datasets is None else _listed(datasets))

    def validate(
        self, shapes: str | os.PathLike[str] | Iterable[str | os.PathLike[str]], datasets: Names | None = None
    ) -> "ValidationReport":
        """Check datasets against files of SHACL shapes, named from the project's folder. Violations are not raised."""
        from quadflow.runtime.validation import validate_datasets

        files = [os.fspath(file) for file in ([shapes] if isinstance(shapes, str | os.PathLike) else shapes)]
        if not files:
            raise UsageError("Name at least one file of SHACL shapes.")
        workspace, names = self._open(), None if datasets is None else _listed(datasets)
        return validate_datasets(workspace, workspace.settings.project, files, names)

    def why(
        self, subject: str, predicate: str, object: str, datasets: Names | None = None, *, limit: int = 50
    ) -> "Explanation":
        """Trace a statement to the files, rows and rules that made it. The terms are written as for the command."""
        from quadflow.runtime.why.tracer import why

        return why(self._open(), [subject, predicate, object], None if datasets is None else _listed(datasets), limit)

    def history(self, dataset: str) -> list["HistoryEntry"]:
        """A dataset's versions, newest first. Before its first commit there are none."""
        workspace = self._open()
        return list(workspace.catalog.dataset(workspace.dataset_name(dataset)).history())

    def rename(self, old: str, new: str) -> None:
        """Give a spec's stored state to its new name. The spec's file is yours to rename."""
        ownership.rename(self._open().catalog, old, new)

    def drop(self, name: str) -> None:
        """Remove a spec's stored state for good."""
        ownership.drop(self._open().catalog, name)

    @cached_property
    def _session(self) -> "Session":
        from quadflow.query.session import Session

        return Session()

    def _open(self) -> Workspace:
        if "airflow.sdk" in sys.modules:  # Nothing else can be a task, and notebooks should not wait for the import.
            from quadflow.airflow.connections import from_airflow
            from quadflow.airflow.current import running_task

            if task := running_task():
                return Workspace(self._settings(task.project, local=False), from_airflow, task.run_id)
        settings = self._settings(Path.cwd(), local=True)
        return Workspace(settings, local_connections(settings))

    def _settings(self, default_folder: Path, *, local: bool) -> Settings:
        settings = Settings.from_environment(default_folder, local=local)
        if self._environment is not None:
            settings = replace(settings, environment=self._environment)
        folder = self._folder or settings.project
        if self._storage:
            return replace(settings, project=folder, storage=self._storage)
        if local and not os.environ.get("QUADFLOW_STORAGE"):
            return replace(settings, project=folder, storage=str(folder / LOCAL_FOLDER))
        return replace(settings, project=folder)


def _listed(names: Names) -> list[str]:
    if listed := [names] if isinstance(names, str) else list(dict.fromkeys(names)):
        return listed
    raise UsageError("Name at least one dataset.")


def _run(
    workspace: Workspace,
    specs: list[Spec[SpecModel]],
    parameters: Mapping[str, Any] | None = None,
    *,
    approve: bool = False,
) -> dict[str, Result]:
    results = {}
    for name, ending in run_specs(workspace, specs, parameters, approve=approve):
        if isinstance(ending, Exception):
            raise ending
        held = tuple(ending.get("held", ()))
        for line in held:
            workspace.warn(f"{name}: held: {line}")
        results[name] = Result(Status(ending["status"]), ending["summary"], ending.get("version"), held)
    return results
