import re
import shutil
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from quadflow.airflow.launcher import free_port
from support.needs import REPOSITORY
from support.scheduler import log_in

pytestmark = pytest.mark.slow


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
    assert up.returncode == 0
    _, alive = psutil.wait_procs(family, timeout=5)
    assert not [member for member in alive if member.status() != psutil.STATUS_ZOMBIE]
    assert (project.root / ".quadflow/airflow").stat().st_mode & 0o077 == 0


def test_the_demo_builds_everything_under_the_scheduler(tmp_path):
    for folder in ("include", "dags", "demo"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)
    subprocess.run([sys.executable, "-m", "demo.data"], cwd=tmp_path, check=True)
    command = [sys.executable, "-m", "demo", "--port", str(free_port())]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"world +success +asset triggered +[0-9,]+ triples", done.stdout)
    assert re.search(r"^Peru +[0-9]+ +[0-9]+$", done.stdout, re.MULTILINE)
    assert '"London Heathrow Airport"' in (tmp_path / "out/world.nt").read_text()
