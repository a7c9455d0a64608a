"""A step that waits for a person's approval."""

from typing import Any

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import Context as TaskContext
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from quadflow.airflow.markdown import fenced
from quadflow.airflow.operators import RESULT
from quadflow.core.settings import Settings

_ASKED = "asked"


class ApprovalStepOperator(ApprovalOperator):
    """Asks the "question" in the result of the step before, if it has one, and then hands on that step's shards."""

    def __init__(self, *, spec_name: str, settings: Settings, **options: Any) -> None:
        super().__init__(subject=f"Approve {spec_name}?", **options)

    def execute(self, context: TaskContext) -> Any:
        question = self._earlier(context)["question"]
        if not question:
            return self._hand_on(context)
        # A task that is cleared keeps showing its first question, and an answer to that must not approve another.
        state = context["task_state_store"]
        if state.get(_ASKED, question["id"]) != question["id"]:
            raise AirflowFailException("The data has changed since this run first asked. Start a new run.")
        state.set(_ASKED, question["id"])
        # Set after templates are rendered, so that data is never taken for one.
        self.subject, self.body = question["subject"], fenced(question["details"], "diff")
        return super().execute(context)

    def execute_complete(self, context: TaskContext, event: dict[str, Any]) -> Any:
        if event.get("chosen_options") == [self.REJECT]:
            raise AirflowSkipException("Rejected, so nothing is published.")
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
