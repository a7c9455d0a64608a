import json
import os
import subprocess
import sys

from quadflow.core.connections import Connection, from_environment
from quadflow.remote.http import base_url

URIS = {
    "http://me:p%40ss@localhost:3030/ds/data": "http://localhost:3030/ds/data",
    "http://https://example.org:8443/Store": "https://example.org:8443/Store",
    "http://:token@https%3A%2F%2Fexample.org%2FData?auth=bearer": "https://example.org/Data",
    "http://example.org/https?__extra__=%7B%22auth%22%3A%22digest%22%7D": "https://example.org",
}
AIRFLOW = """
import json, sys
from airflow.models.connection import Connection
print(json.dumps([json.loads(Connection("c", uri=uri).as_json()) for uri in sys.argv[1:]]))
"""


def test_uris_are_read_as_airflow_reads_them(monkeypatch, tmp_path):
    environment = os.environ | {"AIRFLOW_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", AIRFLOW, *URIS], env=environment, capture_output=True, check=True)
    for (uri, address), fields in zip(URIS.items(), json.loads(done.stdout.splitlines()[-1]), strict=True):
        monkeypatch.setenv("AIRFLOW_CONN_C", uri)
        assert from_environment("c") == Connection.from_fields("c", fields)
        assert base_url(from_environment("c")) == address
