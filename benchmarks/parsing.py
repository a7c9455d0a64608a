"""Parsing 500 specs, beside 500 hand-written DAGs with the same tasks."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Cost, Row, at_most, measure
from benchmarks.records import SPEC

DAGS = 500
HAND_WRITTEN = """
with DAG("dag{number}", description="Maps assets", doc_md={doc!r}, tags=["map"], default_args=RETRIES) as dag{number}:
    asset = Asset("asset{number}")
    read = PythonOperator(task_id="read", python_callable=work)
    mapped = PythonOperator.partial(task_id="map", python_callable=work).expand(op_args=read.output)
    commit = PythonOperator(task_id="commit", python_callable=work, inlets=[asset], outlets=[asset])
    mapped >> commit >> PythonOperator(task_id="report", python_callable=work)
"""
IMPORTS = """\
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset

RETRIES = {"retries": 3, "retry_delay": 10}

def work(): ...
"""
# Airflow is imported before the clock starts, as it is in a DAG processor.
PARSE = """
import sys, time
from airflow.dag_processing.dagbag import DagBag
start = time.perf_counter()
bag = DagBag("dags")
seconds = time.perf_counter() - start
assert not bag.import_errors and len(bag.dags) >= int(sys.argv[1]), bag.import_errors
assert not any("broken" in dag.tags for dag in bag.dags.values())
print(seconds)
"""


def run(bench: Bench) -> Iterator[Row]:
    dag_file = (Path(__file__).parents[1] / "dags" / "quadflow_dags.py").read_text()
    specs = {f"include/specs/spec{number}.yaml": SPEC for number in range(DAGS)}
    generated = bench.project("parse-specs", {"dags/quadflow_dags.py": dag_file, **specs})
    code = IMPORTS + "".join(HAND_WRITTEN.format(number=number, doc=SPEC) for number in range(DAGS))
    by_hand = bench.project("parse-dags", {"dags/by_hand.py": code})
    ours, theirs = (bench.median(lambda project=project: _parse(project)) for project in (generated, by_hand))
    yield Row(f"Parsing {DAGS} specs", ours)
    yield Row(f"Parsing {DAGS} hand-written DAGs in one file", theirs)
    yield at_most("Specs / hand-written", ours.seconds / theirs.seconds, 2)


def _parse(project: Path) -> Cost:
    output = project / "seconds"
    cost = measure([sys.executable, "-c", PARSE, str(DAGS)], project, output, {"AIRFLOW_HOME": str(project / "home")})
    return Cost(float(output.read_text().split()[-1]), cost.peak_bytes)
