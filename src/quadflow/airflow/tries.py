"""Values that last through a task's automatic retries, but not when someone clears the task."""

from typing import Any

from airflow.sdk import Context as TaskContext


def keep_for_retries(context: TaskContext, key: str, value: Any) -> None:
    context["task_state_store"].set(key, {"value": value, "max_tries": context["ti"].max_tries})


def kept_for_retries(context: TaskContext, key: str) -> Any:
    """The value that an earlier try kept, or None. Clearing a task raises its `max_tries`, and a retry does not."""
    kept: Any = context["task_state_store"].get(key, None)
    return kept["value"] if kept and kept["max_tries"] == context["ti"].max_tries else None
