"""A real MariaDB server on loopback."""

import getpass
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from quadflow.airflow.launcher import free_port
from support.needs import need
from support.servers import serving


@contextmanager
def mariadb():
    """The fields of an Airflow connection to an empty database."""
    server = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    need(server, "MariaDB")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sample").mkdir()
        # Without grant tables, the server starts on an empty folder and lets anyone in.
        command = [server, "--no-defaults", f"--datadir={folder}", f"--user={getpass.getuser()}", "--skip-grant-tables"]
        command += [f"--socket={folder}/socket", "--bind-address=127.0.0.1", f"--port={port}"]
        command += ["--innodb-log-file-size=4M", "--innodb-flush-log-at-trx-commit=0", "--character-set-server=utf8mb4"]
        with serving(command, port):
            yield {
                "conn_type": "mysql",
                "host": "127.0.0.1",
                "port": port,
                "login": "test",
                "schema": "sample",
                "extra": {"sqlalchemy_scheme": "mysql+pymysql"},
            }
