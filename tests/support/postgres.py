"""A real PostgreSQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from quadflow.airflow.launcher import free_port
from support.needs import need


@contextmanager
def postgres():
    """The fields of an Airflow connection to an empty database."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    need(found, "PostgreSQL")
    programs, port = Path(found[0]).parent, free_port()
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run(
                [programs / program, "-D", "data", *arguments],
                cwd=folder,
                user=user,
                stdout=subprocess.DEVNULL,
                check=True,
            )

        run("initdb", "--username", "test", "--auth", "trust", "--encoding", "UTF8", "--no-sync")
        run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "start")
        try:
            yield {"conn_type": "postgres", "host": "127.0.0.1", "port": port, "login": "test", "schema": "postgres"}
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
