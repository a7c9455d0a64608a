"""What a deployment sets through the environment."""

import os
from dataclasses import dataclass
from pathlib import Path

from quadflow.errors import UsageError

ENVIRONMENT_VARIABLE = "QUADFLOW_ENV"
LOCAL_FOLDER = ".quadflow"
ONTOLOGIES = "ontologies"


@dataclass(frozen=True)
class Settings:
    project: Path
    storage: str
    storage_connection: str | None = None
    dag_prefix: str = ""
    keep_days: int = 7
    shard_bytes: int = 256 << 20
    cache: str = ""
    query_seconds: int = 30
    query_megabytes: int = 2048
    environment: str = ""  # One of those in `include/quadflow.yaml`. The default has no name.

    @classmethod
    def from_environment(cls, default_project: Path, *, local: bool = True) -> "Settings":
        """With `local`, storage defaults to a folder in the project; workers elsewhere must be told where it is."""
        project = Path(os.environ.get("QUADFLOW_PROJECT") or default_project).absolute()
        airflow_home = Path(os.environ.get("AIRFLOW_HOME") or "~/airflow").expanduser()
        return cls(
            project=project,
            storage=os.environ.get("QUADFLOW_STORAGE") or (str(project / LOCAL_FOLDER) if local else ""),
            storage_connection=os.environ.get("QUADFLOW_STORAGE_CONNECTION"),
            dag_prefix=os.environ.get("QUADFLOW_DAG_PREFIX", ""),
            keep_days=_positive("QUADFLOW_KEEP_DAYS", cls.keep_days),
            shard_bytes=_positive("QUADFLOW_SHARD_BYTES", cls.shard_bytes),
            cache=os.environ.get("QUADFLOW_CACHE") or ("" if local else str(airflow_home / "quadflow-cache")),
            query_seconds=_positive("QUADFLOW_QUERY_SECONDS", cls.query_seconds),
            query_megabytes=_positive("QUADFLOW_QUERY_MEGABYTES", cls.query_megabytes),
            environment=os.environ.get(ENVIRONMENT_VARIABLE, ""),
        )

    @property
    def cache_folder(self) -> Path:
        """This machine's place for what can be made again: clones, and the endpoint's answers."""
        return Path(self.cache).absolute() if self.cache else self.project / LOCAL_FOLDER / "cache"


def _positive(name: str, default: int) -> int:
    text = os.environ.get(name) or str(default)
    if not text.isdecimal() or int(text) < 1:
        raise UsageError(f"{name} is {text!r}. Set it to a whole number of at least 1.")
    return int(text)
