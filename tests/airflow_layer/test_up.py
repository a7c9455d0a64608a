import re
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from quadflow.airflow.launcher import free_port
from support.scheduler import log_in
from support.servers import wait_for

pytestmark = pytest.mark.slow


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_busy_port_is_reported(project):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert f"port {port}: address already in use" in project.cli("up", "--port", port, status=2).stderr


def test_up_prints_a_working_login_and_leaves_nothing_behind(project):
    command = [sys.executable, "-m", "quadflow", "up", "--port", str(free_port())]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE, text=True) as up:
        try:
            url, user, password = re.search(
                r"at (\S+)\n.* as (\S+) .* (\S+)", up.stdout.readline() + up.stdout.readline()
            ).groups()
            assert log_in(url, user, password)
            assert "running already" in project.cli("up", "--port", free_port(), status=2).stderr
            family = psutil.Process(up.pid).children(recursive=True)
        finally:
            up.send_signal(signal.SIGINT)
        wait_for(lambda: not all(map(is_running, family)), "the first service to end", pause=0.01)
        up.send_signal(signal.SIGTERM)  # A second interruption must not break off the stopping.
    assert up.returncode == 0
    wait_for(lambda: not any(map(is_running, family)), "all processes to end", 60)
    assert (project.root / ".quadflow/airflow").stat().st_mode & 0o077 == 0
