"""The DAG that starts a run when a spec with held parts is edited."""

import asyncio
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, Asset, AssetWatcher, task
from airflow.triggers.base import BaseEventTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from quadflow.airflow.connections import from_airflow
from quadflow.airflow.renderer import TAG
from quadflow.core.settings import Settings
from quadflow.core.storage import Storage
from quadflow.errors import QuadflowError
from quadflow.runtime.held import edited_while_waiting
from quadflow.runtime.registry import open_specs

EDITS_DAG = "quadflow_edits"
_POLL_SECONDS = 5
_FIRST_REPEAT_SECONDS = 20


def _edits(project: str) -> dict[str, str]:
    settings = Settings.from_environment(Path(project), local=False)
    return edited_while_waiting(Storage.from_settings(settings, from_airflow), open_specs(settings.project))


class EditTrigger(BaseEventTrigger):
    def __init__(self, project: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.project = project

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", {"project": self.project}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        announced: dict[str, str] = {}
        pause = repeat_at = 0.0
        while True:
            try:
                edits = await sync_to_async(_edits, thread_sensitive=False)(self.project)
            except QuadflowError as error:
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
        description="Starts a run when a spec whose imports are waiting is edited.",
        schedule=Asset(name=dag_id, uri=f"quadflow://edits/{dag_id}", watchers=[watcher]),
        tags={TAG},
        max_active_runs=1,
        is_paused_upon_creation=False,  # It does nothing by itself: a run that it starts waits while its DAG is paused.
        default_args={"owner": TAG, "retries": 3},
        auto_register=False,
    ) as dag:

        @task
        def find() -> list[dict[str, str]]:
            # The run's id names the edit, so each edit starts one run however often it is seen.
            return [
                {"trigger_dag_id": settings.dag_prefix + name, "trigger_run_id": f"edited__{edit}"}
                for name, edit in _edits(project).items()
            ]

        start = TriggerDagRunOperator.partial(task_id="start", logical_date=None, skip_when_already_exists=True)
        start.expand_kwargs(find())
    return dag
