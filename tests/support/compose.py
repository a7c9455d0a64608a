"""docker-compose.yaml as Compose itself reads it."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache

import yaml

from support.needs import REPOSITORY, need


def new_secrets():
    printed = subprocess.check_output([sys.executable, REPOSITORY / "deploy/make_env.py"], text=True)
    return dict(line.split("=", 1) for line in printed.splitlines())


@cache
def _program():
    """None if there is none. Docker may be installed without its Compose plugin."""
    for program in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(program[0]) and subprocess.run([*program, "version"], capture_output=True).returncode == 0:
            return program
    return None


def config(variables):
    """`docker compose config`, with these variables in place of the checkout's `.env`."""
    need(program := _program(), "Docker Compose")
    with tempfile.NamedTemporaryFile() as no_file:
        return subprocess.run(
            [*program, "--file", REPOSITORY / "docker-compose.yaml", "--env-file", no_file.name, "config"],
            env={name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ} | variables,
            capture_output=True,
            text=True,
        )


def services(variables):
    done = config(variables)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout.replace("$$", "$"))["services"]
