"""The DAG that starts runs after edits: of a spec that has held parts, or of the ontologies."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, Asset, AssetWatcher, task
from airflow.triggers.base import BaseEventTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from quadflow.airflow.connections import from_airflow
from quadflow.airflow.ontologies import OntologiesOperator, unseen_edit
from quadflow.airflow.operators import retried_if_transient
from quadflow.airflow.renderer import TAG
from quadflow.core.settings import ONTOLOGIES, Settings
from quadflow.core.storage import Storage
from quadflow.errors import QuadflowError, UsageError
from quadflow.runtime.held import edited_while_waiting
from quadflow.runtime.registry import open_specs
from quadflow.specs.folder import SPECS_FOLDER

EDITS_DAG = "quadflow_edits"
_POLL_SECONDS = 5
_FIRST_REPEAT_SECONDS = 20
_BLIND_SECONDS = 300


def _unhandled_edits(project: str) -> dict[str, str]:
    """A name for each edit that calls for a run, by the name of its spec or of the ontologies."""
    settings = Settings.from_environment(Path(project), local=False)
    if not (settings.project / SPECS_FOLDER).is_dir():
        raise UsageError(
            f"The triggerer finds no {settings.project / SPECS_FOLDER}. It does not get DAG bundles: give it a copy "
            "of the project, and set QUADFLOW_PROJECT to that folder."
        )
    storage = Storage.from_settings(settings, from_airflow)
    edits = edited_while_waiting(storage, open_specs(settings.project, settings.environment))
    if edit := unseen_edit(storage, settings.project):
        edits[ONTOLOGIES] = edit
    return edits


class EditTrigger(BaseEventTrigger):
    """Fires when there is an edit to act on. Where it cannot see the project, it has a worker look now and then."""

    def __init__(self, project: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.project = project

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", {"project": self.project}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        announced: dict[str, str] = {}
        pause = repeat_at = 0.0
        delegated_at = -math.inf
        while True:
            try:
                edits = await sync_to_async(_unhandled_edits, thread_sensitive=False)(self.project)
            except UsageError as error:
                if time.monotonic() > delegated_at + _BLIND_SECONDS:
                    delegated_at = time.monotonic()
                    self.log.warning("%s Until then, a worker looks for edits every %d seconds.", error, _BLIND_SECONDS)
                    yield TriggerEvent(str(error))  # type: ignore[no-untyped-call]
            except (QuadflowError, OSError) as error:
                self.log.warning("Cannot look for edits: %s", error)
            else:
                # A worker whose checkout lags finds no edit, so it is announced again, ever more rarely.
                is_new = bool(edits.items() - announced.items())
                if is_new or (edits and time.monotonic() > repeat_at):
                    pause = _FIRST_REPEAT_SECONDS if is_new else pause * 2
                    repeat_at = time.monotonic() + pause
                    yield TriggerEvent(sorted(edits))  # type: ignore[no-untyped-call]
                announced = edits
            await asyncio.sleep(_POLL_SECONDS)


def render_edits(settings: Settings) -> DAG:
    dag_id, project = settings.dag_prefix + EDITS_DAG, str(settings.project)
    watcher = AssetWatcher(name=dag_id, trigger=EditTrigger(project))
    with DAG(
        dag_id,
        description="Starts runs when the ontologies, or a spec with held parts, are edited.",
        schedule=Asset(name=dag_id, uri=f"quadflow://edits/{dag_id}", watchers=[watcher]),
        tags={TAG},
        max_active_runs=1,
        is_paused_upon_creation=False,  # It does nothing by itself: a run that it starts waits while its DAG is paused.
        default_args={"owner": TAG, "retries": 3, "retry_delay": timedelta(seconds=10)},
        auto_register=False,
    ) as dag:

        @task
        def find() -> list[dict[str, str]]:
            with retried_if_transient():
                edits = edited_while_waiting(
                    Storage.from_settings(settings, from_airflow), open_specs(settings.project, settings.environment)
                )
            # The run's id names the edit, so each edit starts one run however often it is seen.
            return [
                {"trigger_dag_id": settings.dag_prefix + name, "trigger_run_id": f"edited__{edit}"}
                for name, edit in edits.items()
            ]

        start = TriggerDagRunOperator.partial(task_id="start", logical_date=None, skip_when_already_exists=True)
        start.expand_kwargs(find())
        OntologiesOperator(task_id=ONTOLOGIES, settings=settings)
    return dag
