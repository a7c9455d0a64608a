"""Starts Airflow, has its scheduler run the example DAGs, and shows what they built."""

import argparse
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from demo import data, sensors
from quadflow.airflow.launcher import USER, LocalAirflow
from quadflow.core.settings import Settings
from quadflow.errors import QuadflowError
from quadflow.runtime.registry import open_specs

QUESTION = "Which countries have the most airports above 8,000 feet, and how large is their largest city?"
QUERY = """
SELECT ?country ?airports (MAX(?people) AS ?largest_city) {
  { SELECT ?land (COUNT(*) AS ?airports) { ?airport ex:country ?land ; ex:elevation ?feet FILTER (?feet > 8000) }
    GROUP BY ?land ORDER BY DESC(?airports) LIMIT 5 }
  ?land rdfs:label ?country .
  ?city ex:country ?land ; ex:population ?people .
} GROUP BY ?country ?airports ORDER BY DESC(?airports)
"""
CACHE_QUESTION = "At which airports does water boil soonest? (From the cache thin_air.)"
CACHE_QUERY = """
SELECT ?airport ?hectopascals ?celsius {
  ?place ex:waterBoilsAt ?celsius ; ex:airPressure ?hectopascals ; rdfs:label ?airport
} ORDER BY ?hectopascals LIMIT 3
"""
PATIENCE_SECONDS = 900
# Long enough for an asset's event to turn into the next run.
QUIET_SECONDS = 4


class Demo:
    def __init__(self, airflow: LocalAirflow, settings: Settings) -> None:
        self.airflow = airflow
        self.specs = {settings.dag_prefix + spec.name: spec for spec in open_specs(settings.project).valid.values()}
        self.deadline = time.monotonic() + PATIENCE_SECONDS
        self.started = datetime.now(UTC)

    def run(self) -> bool:
        self.wait_for(
            "Airflow to parse the specs", lambda: all(self.airflow.api("GET", f"dags/{d}") for d in self.specs)
        )
        # First the DAGs that read no dataset. The others follow by asset, unless nothing has changed since last time.
        for reads_datasets in (False, True):
            for dag_id, spec in self.specs.items():
                if bool(spec.plan.reads) == reads_datasets and not self.runs(dag_id):
                    self.airflow.api("POST", f"dags/{dag_id}/dagRuns", {"logical_date": None})
            self.wait_until_quiet()
        print()
        return all([self.report(dag_id) for dag_id in self.specs])  # noqa: C419

    def runs(self, dag_id: str) -> list[dict]:
        runs = self.airflow.api("GET", f"dags/{dag_id}/dagRuns?order_by=-id&limit=20")["dag_runs"]
        return [run for run in runs if not run["end_date"] or datetime.fromisoformat(run["end_date"]) > self.started]

    def wait_until_quiet(self) -> None:
        print("Waiting for the scheduler...", file=sys.stderr)
        busy_at = time.monotonic()

        def is_quiet() -> bool:
            nonlocal busy_at
            if self.airflow.api("GET", "dags/~/dagRuns?state=queued&state=running")["total_entries"]:
                busy_at = time.monotonic()
            return time.monotonic() - busy_at > QUIET_SECONDS

        self.wait_for("the runs to end", is_quiet)

    def wait_for(self, what: str, condition) -> None:
        while not condition():
            self.airflow.check_alive()
            if time.monotonic() > self.deadline:
                raise QuadflowError(f"Gave up waiting for {what}. See the logs in {self.airflow.home}")
            time.sleep(1)

    def report(self, dag_id: str) -> bool:
        runs = [(run, self.outcome(dag_id, run)) for run in self.runs(dag_id)]
        run, outcome = next((pair for pair in runs if pair[1].get("status") == "committed"), runs[0])
        cause = run["run_type"].replace("_", " ")
        print(f"{dag_id:<16} {run['state']:<8} {cause:<16} {outcome.get('summary', '')}", flush=True)
        return all(run["state"] == "success" for run, _ in runs)

    def outcome(self, dag_id: str, run: dict) -> dict:
        step = self.specs[dag_id].plan.steps[-1].name
        path = f"dags/{dag_id}/dagRuns/{quote(run['dag_run_id'])}/taskInstances/{step}/xcomEntries/result"
        return (self.airflow.api("GET", f"{path}?deserialize=true") or {}).get("value") or {}


def quadflow(*arguments: str) -> bool:
    return subprocess.run([sys.executable, "-m", "quadflow", *arguments], check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080)
    port = parser.parse_args().port
    settings = Settings.from_environment(Path.cwd())
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    succeeded = False
    if not quadflow("check"):
        return 1
    print("Starting Airflow...", file=sys.stderr)
    try:
        with LocalAirflow(settings, port) as airflow, sensors.connected(airflow, data.FOLDER):
            succeeded = Demo(airflow, settings).run()
            for question, query in [(QUESTION, QUERY), (CACHE_QUESTION, CACHE_QUERY)]:
                print(f"\n{question}\n", flush=True)
                succeeded &= quadflow("query", query)
            print(f"\n{sensors.QUESTION}\n", flush=True)
            succeeded &= quadflow("query", sensors.QUERY, "--federation", "live", "--as", USER)
            if sys.stdout.isatty():
                print(f"\nAirflow is at {airflow.url}\nLog in as {USER} with the password {airflow.password}")
                print("Ctrl-C stops it.")
                airflow.serve_forever()
    except KeyboardInterrupt:
        pass
    except QuadflowError as error:
        print(str(error).replace("--port", "`make demo PORT=8081`"), file=sys.stderr)
        return 1
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
