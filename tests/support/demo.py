"""A copy of the demo, with its data."""

import shutil
import subprocess
import sys

from support.needs import REPOSITORY
from support.projects import Project


def demo_in(folder):
    project = Project(folder / "project")
    for name in ("include", "dags", "plugins", "demo"):
        shutil.copytree(REPOSITORY / name, project.root / name, dirs_exist_ok=True)
    subprocess.run([sys.executable, "-m", "demo.data"], cwd=project.root, check=True)
    return project
