"""Waiting for a git branch to move: a watcher and a sensor, for specs and for hand-written DAGs."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import Asset, AssetWatcher, BaseSensorOperator
from airflow.sdk import Context as TaskContext
from airflow.triggers.base import BaseEventTrigger, TaskSuccessEvent, TriggerEvent
from asgiref.sync import sync_to_async

from quadflow.airflow.connections import from_airflow
from quadflow.airflow.tries import keep_for_retries, kept_for_retries
from quadflow.errors import QuadflowError
from quadflow.specs.pushes import BranchSpec


def branch_tip(repository: str, branch: str, connection: str | None) -> str | None:
    source = BranchSpec(repository=repository, branch=branch, connection=connection)
    return source.open(Path.cwd(), from_airflow).tip()


class BranchTrigger(BaseEventTrigger):
    """Fires with `{"commit": ...}` whenever the tip is not the one last known."""

    def __init__(
        self, repository: str, branch: str, connection: str | None, poll_seconds: float, known: str | None = None
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.source = (repository, branch, connection)
        self.poll_seconds = poll_seconds
        self.known = known

    def serialize(self) -> tuple[str, dict[str, Any]]:
        source = dict(zip(("repository", "branch", "connection"), self.source, strict=True))
        path = f"{type(self).__module__}.{type(self).__name__}"
        return path, {**source, "poll_seconds": self.poll_seconds, "known": self.known}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        while True:
            try:
                news = await sync_to_async(self.news, thread_sensitive=False)()
            except QuadflowError as error:
                self.log.warning("Cannot look at the branch: %s", error)
            else:
                if news:
                    yield self.event(news)
            await asyncio.sleep(self.poll_seconds)

    def event(self, commit: str) -> TriggerEvent:
        return TriggerEvent({"commit": commit})  # type: ignore[no-untyped-call]

    def news(self) -> str | None:
        """The tip, if it is worth an event."""
        tip = branch_tip(*self.source)
        if tip is None or tip == self.known:
            return None
        self.known = tip
        return tip


class BranchSensorTrigger(BranchTrigger):
    """Ends the task that waits for it, with the commit as its result.

    Airflow fails a task that resumes before the end of its last process is seen, so this one never resumes.
    """

    def event(self, commit: str) -> TriggerEvent:
        return TaskSuccessEvent(xcoms={"return_value": commit})


def branch_asset(
    repository: str, branch: str = "main", connection: str | None = None, poll_seconds: float = 60
) -> Asset:
    """An asset with an event when its watcher starts, as on unpausing a DAG, and whenever the branch moves."""
    name = f"git:{branch}:{hashlib.sha256(repository.encode()).hexdigest()[:12]}"
    watcher = AssetWatcher(name=name, trigger=BranchTrigger(repository, branch, connection, poll_seconds))
    return Asset(name=name, uri=f"quadflow://branches/{name}", watchers=[watcher])


class BranchSensor(BaseSensorOperator):
    """Waits, without holding a worker, until a branch's tip is not `known`, by default the present one. Returns it."""

    template_fields = ("repository", "branch", "known")

    def __init__(
        self,
        *,
        repository: str,
        branch: str = "main",
        connection: str | None = None,
        known: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.repository = repository
        self.branch = branch
        self.connection = connection
        self.known = known
        if self.outlets:  # Only a task that resumes sends asset events, and resuming can cost it a try.
            self.retries = max(self.retries or 0, 1)

    def execute(self, context: TaskContext) -> str:
        source = (self.repository, self.branch, self.connection)
        tip = branch_tip(*source)
        known = self.known or kept_for_retries(context, "tip")
        if known is None:
            known = tip or ""
            keep_for_retries(context, "tip", known)  # Or a retry would miss a push that came before it.
        if not tip or tip == known:
            trigger_class = BranchTrigger if self.outlets else BranchSensorTrigger
            trigger = trigger_class(*source, self.poke_interval, known)
            self.defer(trigger=trigger, method_name="moved", timeout=timedelta(seconds=self.timeout))
        return tip

    def moved(self, context: TaskContext, event: dict[str, str]) -> str:
        return event["commit"]
