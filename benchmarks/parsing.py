"""Parsing 500 specs, beside 500 hand-written DAGs with the same tasks."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.records import SPEC
from benchmarks.support.harness import Bench, Cost, Growth, Row, at_most, measure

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


def run(bench: Bench) -> Iterator[Row | Growth]:
    code = IMPORTS + "".join(HAND_WRITTEN.format(number=number, doc=SPEC) for number in range(DAGS))
    by_hand = bench.project("parse-dags", {"dags/by_hand.py": code})
    theirs = bench.median(lambda: _parse(by_hand, DAGS))
    ours, larger = (bench.median(partial(_parse, _specs(bench, size), size)) for size in (DAGS, 10 * DAGS))
    yield Row(f"Parsing {DAGS} hand-written DAGs in one file", theirs)
    yield at_most("Specs / hand-written", ours.seconds / theirs.seconds, 2)
    yield Growth("Parsing", DAGS, "specs", ours, larger)


def _specs(bench: Bench, size: int) -> Path:
    specs = {f"include/specs/spec{number}.yaml": SPEC for number in range(size)}
    dag_file = (Path(__file__).parents[1] / "dags" / "quadflow_dags.py").read_text()
    return bench.project("parse-specs", {"dags/quadflow_dags.py": dag_file, **specs})


def _parse(project: Path, size: int) -> Cost:
    output = project / "seconds"
    cost = measure([sys.executable, "-c", PARSE, str(size)], project, output, {"AIRFLOW_HOME": str(project / "home")})
    return Cost(float(output.read_text().split()[-1]), cost.peak_bytes)
