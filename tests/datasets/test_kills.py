"""A run is killed before and after each of its steps and writes, or at the least depth at every third."""

import itertools
import shutil
import signal

from support.depth import DEPTH
from support.runs import Run


def test_a_kill_at_any_point_leaves_a_whole_version(project, tmp_path):
    project.environment["QUADFLOW_SHARD_BYTES"] = "1"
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
    for moment in itertools.count(0, 1 if DEPTH > 1 else 3):
        shutil.rmtree(project.root / ".quadflow")
        shutil.copytree(tmp_path / "before", project.root / ".quadflow")
        victim = Run(project, "run", hold=moment)
        if not victim.is_held():
            victim.succeed()
            break
        victim.kill()
        assert victim.wait() == -signal.SIGKILL
        seen.append(project.quads())
        assert seen[-1] in (old, new)
        assert project.build() == new
        assert project.dataset().current().number == 1
    assert old in seen and new in seen
