import subprocess
import sys

from support.shacl import HEAD
from support.stores import hold

# In a process of its own, since `Project` behaves differently once Airflow is imported.
TASKS = """
from airflow.sdk.exceptions import AirflowFailException
from quadflow.airflow.tasks import ShaclCheckOperator

for shapes in ("mild.ttl", "strict.ttl", "absent.ttl"):
    try:
        print("returned", ShaclCheckOperator(task_id="valid", shapes=shapes, datasets=["data"]).execute({}))
    except AirflowFailException as error:
        print("failed:", error)
"""


def test_only_warnings_pass_and_a_failure_is_final(project):
    project.write("mild.ttl", HEAD + ":S sh:targetNode :a ; sh:class :C ; sh:severity sh:Warning .")
    project.write("strict.ttl", HEAD + ":S sh:targetNode :a ; sh:class :C .")
    hold(project, ":a :p 1 .")
    done = subprocess.run([sys.executable, "-c", TASKS], cwd=project.root, capture_output=True, text=True)
    assert "returned 1\n" in done.stdout, done.stderr
    assert "failed: The data has 1 violation of strict.ttl:\n  1 violation of sh:Class\n" in done.stdout
    assert "failed: there is no file absent.ttl" in done.stdout
