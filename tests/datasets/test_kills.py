"""A run is killed before and after each of its writes."""

import itertools
import shutil
import signal
import subprocess
import sys

# One interpreter imports everything and forks for each kill. It must not use the engines before it forks.
KILLER = """
import os, signal, sys
import quadflow.kinds.map.steps, quadflow.kinds.map.checks, quadflow.records.csv_files
from quadflow.cli.main import app
from quadflow.datasets.dataset import Dataset
from quadflow.storage import Storage

def tick():
    global left
    left -= 1
    if left < 0:
        os.kill(os.getpid(), signal.SIGKILL)

def deadly(function):
    def wrapper(*arguments):
        tick()
        function(*arguments)
        tick()
    return wrapper

Storage.put, Dataset._write = deadly(Storage.put), deadly(Dataset._write)
for line in sys.stdin:
    left = int(line)
    if (child := os.fork()) == 0:
        os.dup2(2, 1)
        os._exit(app(["run"], standalone_mode=False))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def test_a_kill_at_any_point_leaves_a_whole_version(project, tmp_path, monkeypatch):
    monkeypatch.setenv("QUADFLOW_SHARD_BYTES", "1")
    project.mapping(["*.csv"], {"node": "ex:{id}", "properties": {"ex:n": "n"}}, missing="remove")
    for name in "abcd":
        project.write(f"{name}.csv", f"id,n\n{name},old\n")
    old = project.build()
    shutil.copytree(project.root / ".quadflow", tmp_path / "before")
    (project.root / "c.csv").unlink()
    for name in "ab":
        project.write(f"{name}.csv", f"id,n\n{name},new\n")
    new = {'<a> <n> "new"', '<b> <n> "new"', '<d> <n> "old"'}

    seen = []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", KILLER], cwd=project.root, **pipes) as killer:
        for moment in itertools.count():
            shutil.rmtree(project.root / ".quadflow")
            shutil.copytree(tmp_path / "before", project.root / ".quadflow")
            killer.stdin.write(f"{moment}\n")
            if (status := int(killer.stdout.readline())) == 0:
                break
            assert status == -signal.SIGKILL
            seen.append(project.quads())
            assert seen[-1] in (old, new)
            assert project.build() == new
            assert project.dataset().current().number == 1
    assert old in seen and new in seen
