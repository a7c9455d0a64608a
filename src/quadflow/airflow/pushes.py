"""Starting a spec's DAG on a push. The webhook and the watcher send events to one asset, where bursts coalesce.

Airflow drops the events of a paused DAG, and GitHub never repeats a delivery. So each run notes the tip that it
starts from, and the watcher keeps firing until the note agrees with the branch.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from airflow.sdk import Asset, AssetWatcher
from airflow.sdk import Context as TaskContext

from quadflow.airflow.connections import from_airflow
from quadflow.airflow.git import BranchTrigger, branch_tip
from quadflow.core.settings import Settings
from quadflow.core.storage import Storage
from quadflow.errors import TransientError
from quadflow.remote.git import located
from quadflow.specs.pushes import OnPush


def push_asset(dag_id: str, watchers: list[AssetWatcher] | None = None) -> Asset:
    return Asset(name=f"push:{dag_id}", uri=f"quadflow://pushes/{dag_id}", group="push", watchers=watchers or [])


def _notes(settings: Settings) -> Storage:
    return Storage.from_settings(settings, from_airflow) / "pushes"


class PushTrigger(BranchTrigger):
    """Fires for as long as no run of the spec has started from the branch's tip."""

    def __init__(self, project: str, spec_name: str, **watched: Any) -> None:
        super().__init__(**watched)
        self.project = project
        self.spec_name = spec_name

    def serialize(self) -> tuple[str, dict[str, Any]]:
        path, arguments = super().serialize()
        return path, arguments | {"project": self.project, "spec_name": self.spec_name}

    def news(self) -> str | None:
        tip = branch_tip(*self.source)
        noted = _notes(Settings.from_environment(Path(self.project), local=False)).get_json(self.spec_name)
        return tip if tip != noted else None


@dataclass(frozen=True)
class Pushes:
    """What a spec's DAG needs in order to follow a branch."""

    spec_name: str
    on_push: OnPush
    settings: Settings

    @property
    def asset(self) -> Asset:
        dag_id = self.settings.dag_prefix + self.spec_name
        trigger = PushTrigger(
            str(self.settings.project), self.spec_name, poll_seconds=self.on_push.poll_seconds, **self._source
        )
        return push_asset(dag_id, [AssetWatcher(name=f"push:{dag_id}", trigger=trigger)])

    def note_tip(self, context: TaskContext) -> None:
        """Note the branch's tip before the first step, so that the run sees this commit or a later one."""
        _notes(self.settings).put_json(self.spec_name, branch_tip(**self._source))

    def forget_tip(self, context: TaskContext) -> None:
        """Drop the note after an outage that outlasted the retries, so that the watcher starts another run."""
        if isinstance(context.get("exception"), TransientError):
            _notes(self.settings).delete([self.spec_name])

    @property
    def _source(self) -> dict[str, Any]:
        repository = located(self.on_push.repository, self.settings.project)
        return {"repository": repository, "branch": self.on_push.branch, "connection": self.on_push.connection}
