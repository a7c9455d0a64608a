"""`make demo`, but for its installing."""

import re
import subprocess
import sys

from quadflow.airflow.launcher import free_port
from support.demo import demo_in


def test_the_demo_builds_everything_under_the_scheduler(tmp_path):
    root = demo_in(tmp_path).root
    command = [sys.executable, "-m", "demo", "--port", str(free_port())]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"world +success +asset triggered +[0-9,]+ triples", done.stdout)
    assert re.search(r"implied +success +asset triggered +version [0-9]+, [0-9]+,[0-9]{3} quads", done.stdout)
    assert re.search(r"^Peru +[0-9]+ +[0-9]+$", done.stdout, re.MULTILINE)
    assert '"London Heathrow Airport"' in (root / "out/world.nt").read_text()
