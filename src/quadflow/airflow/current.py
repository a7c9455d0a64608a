"""The task that this process is running."""

from dataclasses import dataclass
from pathlib import Path

from airflow.sdk import get_current_context

from quadflow.specs.folder import SPECS_FOLDER


@dataclass(frozen=True)
class RunningTask:
    project: Path  # The nearest folder above the DAG's file that has specs.
    run_id: str


def running_task() -> RunningTask | None:
    try:
        context = get_current_context()
    except RuntimeError:
        return None
    file = Path(context["dag"].fileloc).absolute()
    project = next((folder for folder in file.parents if (folder / SPECS_FOLDER).is_dir()), file.parent.parent)
    return RunningTask(project, f"{context['dag'].dag_id}:{context['run_id']}")
