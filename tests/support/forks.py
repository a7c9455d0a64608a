"""The command in a fork of an interpreter that has imported everything, which spares a second each time."""

import multiprocessing
import multiprocessing.forkserver
import os
import subprocess
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path

import pytest

SECONDS = 240
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["support.preloaded"])


def start(function, *arguments):
    """A process that calls the function."""
    with pytest.MonkeyPatch.context() as patch:  # Under Python 3.11, the server does not get our search path.
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
        multiprocessing.forkserver.ensure_running()
    process = _PROCESSES.Process(target=function, args=arguments, daemon=True)
    process.start()
    return process


def forked(arguments, cwd, env):
    """What `subprocess.run` would return."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = start(_command, arguments, cwd, env, outputs)
        process.join(SECONDS)
        if process.exitcode is None:
            process.kill()
            raise AssertionError("the command hangs")
        return subprocess.CompletedProcess(arguments, process.exitcode, *(file.read_text() for file in outputs))


def run_main(root, arguments):
    """The exit status of the command, which takes over this process."""
    os.chdir(root)
    sys.argv = ["quadflow", *arguments]
    try:
        import_module("quadflow.cli.main").main()
    except SystemExit as stop:
        return stop.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os.chdir(root.parent)
    return 0


def _command(arguments, root, environment, outputs):
    for descriptor, path in enumerate(outputs, 1):
        with path.open("w") as file:
            os.dup2(file.fileno(), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    os._exit(run_main(root, arguments))
