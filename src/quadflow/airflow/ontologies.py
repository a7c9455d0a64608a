"""Waking the specs that read the ontologies when a file in include/ontologies/ changes."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from airflow.sdk import BaseOperator
from airflow.sdk import Context as TaskContext
from airflow.sdk.exceptions import AirflowSkipException

from quadflow.airflow.connections import from_airflow
from quadflow.airflow.operators import retried_if_transient
from quadflow.airflow.renderer import dataset_asset
from quadflow.core.settings import ONTOLOGIES, Settings
from quadflow.core.storage import Storage
from quadflow.datasets.ontology_files import fingerprint_of, ontology_files
from quadflow.errors import DataError
from quadflow.runtime.registry import open_specs
from quadflow.runtime.runs import Runs
from quadflow.runtime.state import StoredState


class _Seen(msgspec.Struct, frozen=True):
    files: str  # The fingerprint of the files that a task last looked at.
    baseline: str  # The data_id that needs no event, for as long as none has been sent.


_SEEN = StoredState("airflow", _Seen)
_SEEN_FILE = "ontologies_seen.json"
_NO_FILES = fingerprint_of([])


def unseen_edit(storage: Storage, project: Path) -> str | None:
    """The fingerprint of the ontologies' files, if no task has looked at them as they are now."""
    seen, files = _SEEN.load(storage, _SEEN_FILE), _files_fingerprint(project)
    return files if files != (seen.files if seen else _NO_FILES) else None


class OntologiesOperator(BaseOperator):
    """Commits edited ontologies, and sends the event of their asset."""

    def __init__(self, *, settings: Settings, **options: Any) -> None:
        asset = dataset_asset(ONTOLOGIES, settings.dag_prefix)
        super().__init__(inlets=[asset], outlets=[asset], **options)
        self.settings = settings

    def execute(self, context: TaskContext) -> None:
        with retried_if_transient():
            self._announce(context, Storage.from_settings(self.settings, from_airflow))

    def _announce(self, context: TaskContext, storage: Storage) -> None:
        from quadflow.datasets.catalog import Catalog  # Imports Polars, which DAG parsing must not.

        project, (asset,) = self.settings.project, self.outlets
        seen, files = _SEEN.load(storage, _SEEN_FILE), _files_fingerprint(project)
        if seen is None and files == _NO_FILES:
            raise AirflowSkipException("The project has no ontologies.")
        is_edited = seen is not None and seen.files != files
        try:
            data_id = Catalog(storage, project).commit_ontologies().data_id
        except DataError:
            # This run shows the error. Another for the same files would add nothing.
            _SEEN.save(storage, _SEEN_FILE, _Seen(files, seen.baseline if seen else ""))
            raise
        specs = open_specs(project, self.settings.environment).valid
        readers = [Runs(storage, name) for name, spec in specs.items() if ONTOLOGIES in spec.plan.reads]
        baseline = seen.baseline if seen else _first_baseline(readers, data_id)
        _SEEN.save(storage, _SEEN_FILE, _Seen(files, baseline))
        # Airflow's last event says what was announced, so a crash at this point loses no wake-up.
        events = list(context["inlet_events"][asset].ascending(False).limit(1))
        announced = (events[0].extra or {}).get("data_id") if events else baseline
        # Undoing a bad edit gives the announced quads again, but a run that failed on it has yet to be made up for.
        if data_id == announced and not (is_edited and any(reader.failure() for reader in readers)):
            raise AirflowSkipException("The ontologies are as last announced, so nothing is woken.")
        context["outlet_events"][asset].extra = {"data_id": data_id}


def _first_baseline(readers: list[Runs], data_id: str) -> str:
    """The first look at a project wakes nothing, unless a spec was built from other ontologies."""
    for reader in readers:
        success = reader.last_success()
        if success and ONTOLOGIES in success.inputs and success.inputs[ONTOLOGIES].data_id != data_id:
            return ""
    return data_id


def _files_fingerprint(project: Path) -> str:
    statuses = ((file.name, file.path.stat()) for file in ontology_files(project))
    edits = tuple((name, status.st_ino, status.st_ctime_ns, status.st_size) for name, status in statuses)
    return _fingerprint_after(project, edits)


@lru_cache(maxsize=1)
def _fingerprint_after(project: Path, edits: object) -> str:
    """The triggerer asks every few seconds, so the files are read again only after an edit."""
    return fingerprint_of(ontology_files(project))
