"""Operators and sensors for hand-written DAGs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import BaseOperator, BaseSensorOperator, PokeReturnValue
from airflow.sdk import Context as TaskContext
from airflow.sdk.exceptions import AirflowFailException

from quadflow.airflow.operators import retried_if_transient
from quadflow.core.settings import Settings
from quadflow.errors import DataError, TransientError
from quadflow.project import Project

MOST_ROWS = 10_000
_COLOR = "#dbeafe"


class RunSpecOperator(TriggerDagRunOperator):
    """Starts a spec's own DAG and waits for it, so that its shards spread and what reads it is woken."""

    ui_color = _COLOR

    def __init__(self, *, spec: str, parameters: dict[str, Any] | None = None, **options: Any) -> None:
        dag_id = Settings.from_environment(Path()).dag_prefix + spec
        options = {"wait_for_completion": True, "deferrable": True, "poke_interval": 5, "logical_date": None, **options}
        super().__init__(trigger_dag_id=dag_id, conf=parameters, **options)


class _QueryOperator(BaseOperator):
    ui_color = _COLOR

    def __init__(self, *, query: str, datasets: Sequence[str] | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.query = query
        self.datasets = datasets


class SparqlOperator(_QueryOperator):
    """Returns a query's rows, each a dict of texts."""

    def execute(self, context: TaskContext) -> list[dict[Any, Any]]:
        with retried_if_transient():
            rows = Project().query(self.query, self.datasets, as_text=True)
        if len(rows) > MOST_ROWS:
            raise AirflowFailException(
                f"The answer has {len(rows):,} rows, and at most {MOST_ROWS:,} go into XCom. "
                "Use `quadflow.Project().query` in a task of your own."
            )
        return rows.to_dict("records")


class SparqlCheckOperator(_QueryOperator):
    """Fails unless an ASK query is true."""

    def execute(self, context: TaskContext) -> None:
        with retried_if_transient():
            holds = Project().ask(self.query, self.datasets)
        if not holds:
            raise AirflowFailException(f"This is not true of the data: {self.query}")


class ShaclCheckOperator(BaseOperator):
    """Fails if datasets violate SHACL shapes. Otherwise it logs the summary, and returns the number of warnings."""

    ui_color = _COLOR

    def __init__(self, *, shapes: str | Sequence[str], datasets: Sequence[str] | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.shapes = shapes
        self.datasets = datasets

    def execute(self, context: TaskContext) -> int:
        with retried_if_transient():
            report = Project().validate(self.shapes, self.datasets)
            if not report.passed:
                raise DataError(str(report))
            self.log.info("%s", str(report))
        return report.warnings


class DatasetSensor(BaseSensorOperator):
    """Waits, without holding a worker, until a dataset has a version above `after`, by default any. Returns it."""

    template_fields = ("dataset", "after")

    def __init__(self, *, dataset: str, after: int | str = -1, mode: str = "reschedule", **options: Any) -> None:
        super().__init__(mode=mode, **options)
        self.dataset = dataset
        self.after = after

    def poke(self, context: TaskContext) -> PokeReturnValue | bool:
        try:
            with retried_if_transient():
                latest = Project().history(self.dataset)[:1]
        except TransientError as error:
            self.log.warning("Cannot look at the dataset: %s", error)
            return False
        return bool(latest) and PokeReturnValue(latest[0].number > int(self.after), latest[0].number)
