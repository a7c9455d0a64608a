"""A step that waits for a person's approval."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.providers.standard.triggers.hitl import HITLTrigger
from airflow.sdk import Context as TaskContext
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException, TaskAwaitingInput
from airflow.triggers.base import TriggerEvent

from quadflow.airflow.operators import RESULT
from quadflow.airflow.tries import keep_for_retries, kept_for_retries
from quadflow.core.markdown import fenced
from quadflow.core.settings import Settings

_QUESTION_ID = "asked"
_IS_OPEN = "is_open"
_SETTLING_SECONDS = 10


class GivenAnswerTrigger(HITLTrigger):
    """Fetches an answer that has been given, once the process that deferred has had time to end."""

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", super().serialize()[1]

    async def run(self) -> AsyncIterator[TriggerEvent]:
        await asyncio.sleep(_SETTLING_SECONDS)
        async for event in super().run():
            yield event


class ApprovalStepOperator(ApprovalOperator):
    """Asks a person the question of the step before, and skips the rest of the run unless they approve.

    That step's result has `shards`, which are handed on, and `question`: null if nobody need be asked, or else a
    `subject`, the `details` as a diff, and an `id` that changes with what is to be approved.
    """

    def __init__(self, *, spec_name: str, settings: Settings, **options: Any) -> None:
        super().__init__(subject=f"Approve {spec_name}?", **options)

    def execute(self, context: TaskContext) -> Any:
        question = self._earlier(context)["question"]
        if not question:
            return self._hand_on(context)
        # A task that is cleared keeps showing its first question, and an answer to that must not approve another.
        state = context["task_state_store"]
        if state.get(_QUESTION_ID, question["id"]) != question["id"]:
            raise AirflowFailException("The data has changed since this run first asked. Start a new run.")
        state.set(_QUESTION_ID, question["id"])
        # Airflow retries a task that is answered before the end of its first process is seen. Asking again would
        # erase that answer, and only a trigger may read it.
        if kept_for_retries(context, _IS_OPEN):
            trigger = GivenAnswerTrigger(ti_id=context["ti"].id, options=self.options, params={}, timeout_datetime=None)
            self.defer(trigger=trigger, method_name="execute_complete")
        # Set after templates are rendered, so that data is never taken for one.
        self.subject, self.body = question["subject"], fenced(question["details"], "diff")
        try:
            return super().execute(context)
        except TaskAwaitingInput:
            keep_for_retries(context, _IS_OPEN, True)
            raise

    def execute_complete(self, context: TaskContext, event: dict[str, Any]) -> Any:
        if event.get("chosen_options") == [self.REJECT]:
            raise AirflowSkipException("Rejected, so the steps that follow are skipped.")
        super().execute_complete(context, event)
        return self._hand_on(context)

    def _earlier(self, context: TaskContext) -> Any:
        (step,) = self.upstream_task_ids
        result = context["ti"].xcom_pull(task_ids=step, key=RESULT)
        if result is None:
            raise AirflowSkipException("An earlier step was skipped.")
        return result

    def _hand_on(self, context: TaskContext) -> Any:
        shards = self._earlier(context)["shards"]
        context["ti"].xcom_push(RESULT, {"shards": shards})
        return shards
