"""The watcher of edits, in a triggerer that lacks the DAG processor's folder, as with DAG bundles."""

import os
import subprocess
import sys

FIRST_EVENT = """
import asyncio, sys
from quadflow.airflow.edits import EditTrigger

async def first():
    return await anext(EditTrigger(sys.argv[1]).run())

print(asyncio.run(first()).payload)
"""


def test_a_triggerer_without_the_project_has_a_worker_look_and_says_what_to_set(tmp_path):
    settings = {"AIRFLOW_HOME": str(tmp_path), "QUADFLOW_STORAGE": str(tmp_path / "storage")}
    command = [sys.executable, "-c", FIRST_EVENT, tmp_path / "bundle"]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=300)
    assert "set QUADFLOW_PROJECT" in done.stdout.splitlines()[-1], done.stderr
