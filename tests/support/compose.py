"""docker-compose.yaml as Compose itself reads it."""

import os
import shutil
import subprocess
import sys
import tempfile

import yaml

from support.needs import REPOSITORY, need


def new_secrets():
    printed = subprocess.check_output([sys.executable, REPOSITORY / "deploy/make_env.py"], text=True)
    return dict(line.split("=", 1) for line in printed.splitlines())


def config(variables):
    """`docker compose config`, with these variables in place of the checkout's `.env`."""
    need(shutil.which("docker-compose") or shutil.which("docker"), "Docker Compose")
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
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
