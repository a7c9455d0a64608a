"""One Airflow DAG for each spec in include/specs/."""

from quadflow.airflow.dags import dags_for

globals().update(dags_for(__file__))
