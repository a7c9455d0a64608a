import subprocess
import sys

from quadflow.core.scratch import scratch_folder

USE = """
import os, pathlib, sys
from quadflow.core.scratch import scratch_folder
with scratch_folder(pathlib.Path(sys.argv[1])) as folder:
    (folder / sys.argv[2]).touch()
    if sys.argv[2] == "killed":
        os.kill(os.getpid(), 9)
"""


def test_the_files_of_a_killed_process_are_removed_and_those_of_a_live_one_stay(tmp_path):
    def files_after(name):
        subprocess.run([sys.executable, "-c", USE, tmp_path, name], check=False)
        return sorted(path.name for path in tmp_path.glob("*/files/*"))

    with scratch_folder(tmp_path) as folder:
        (folder / "live").touch()
        assert files_after("killed") == ["killed", "live"]
        assert files_after("next") == ["live"]
    assert not list(tmp_path.iterdir())
