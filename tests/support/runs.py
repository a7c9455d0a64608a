"""Commands in processes of their own, which a test can hold at any of their writes and calls."""

import ctypes
import multiprocessing
import os
import pkgutil
import resource
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from functools import cache, wraps
from importlib import import_module
from pathlib import Path

from support.forks import SECONDS, run_main, start

IS_FULL = os.environ.get("FAULTS") == "all"
_NEW_USER_AND_MOUNTS = 0x10000000 | 0x00020000
_MOMENTS = [
    "quadflow.runtime.steps.run_step",
    "quadflow.core.storage.Storage.put",
    "quadflow.core.storage.Storage.delete",
    "quadflow.datasets.dataset.Dataset._write",
    "requests.Session.send",
]


class Run:
    """A command. Its moments are just before and just after each step, write to storage and HTTP request.

    With `hold`, it waits at that moment. With `full_at`, it works on a small file system that is full from that moment.
    With `megabytes`, it can allocate only that much more than it starts with, and has 30 s of the processor.
    """

    def __init__(self, project, *arguments, hold=None, full_at=None, megabytes=None):
        self._log = project.root.parent / f"run-{os.urandom(6).hex()}.log"
        self._pipe, theirs = multiprocessing.Pipe()
        options = (project.root, project.environment, arguments, self._log, theirs, hold, full_at, megabytes)
        self._process = start(_command, *options)
        theirs.close()
        self.moments = None  # How many it passed, if it came to its end.

    def is_held(self):
        """Waits until it is held, or has ended."""
        assert self._pipe.poll(SECONDS), "the run hangs"
        with suppress(EOFError, ConnectionError):
            self.moments = self._pipe.recv()
            return self.moments is None
        return False

    def release(self):
        self._pipe.send(None)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def wait(self):
        """Its exit status. Whatever that is, it printed no traceback and no panic."""
        self._process.join(SECONDS)
        if (status := self._process.exitcode) is None:
            self.kill()
        assert status is not None, "the run hangs"
        if status >= 0 and self.moments is None:
            self.is_held()
        assert "Traceback" not in self.output and "panicked" not in self.output, self.output
        assert status >= 0 or status == -signal.SIGKILL, self.output
        return status

    def succeed(self):
        assert self.wait() == 0, self.output
        return self

    @property
    def output(self):
        return self._log.read_text()


@cache
def can_mount():
    command = ["unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "small", tempfile.gettempdir()]
    return bool(shutil.which("unshare")) and subprocess.run(command, capture_output=True).returncode == 0


def _command(root, environment, arguments, log, pipe, hold, full_at, megabytes):
    os.setsid()
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.environ.update(environment)
    import_module("quadflow.remote.retries").BACKOFF_SECONDS = 0
    passed, lock = [], threading.Lock()

    def moment():
        with lock:
            if len(passed) == hold:
                pipe.send(None)
                pipe.recv()
            if len(passed) == full_at:
                with suppress(OSError):
                    (root / "filler").write_bytes(bytes(8 << 20))
            passed.append(None)

    for name in _MOMENTS:
        _surround(name, moment)
    if full_at is not None:
        _move_to_small_disk(root)
    if megabytes:
        held = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (held + (megabytes << 20),) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 31))
    status = run_main(root, arguments)
    if full_at is not None:
        _move_back(root)
    pipe.send(len(passed))
    os._exit(status)


def _surround(name, moment):
    owner, _, method = name.rpartition(".")
    function = pkgutil.resolve_name(name)

    @wraps(function)
    def surrounded(*arguments, **options):
        moment()
        result = function(*arguments, **options)
        moment()
        return result

    setattr(pkgutil.resolve_name(owner), method, surrounded)


def _move_to_small_disk(root):
    """The mount is this process's own, and ends with it."""
    user, group = os.getuid(), os.getgid()
    assert ctypes.CDLL(None).unshare(_NEW_USER_AND_MOUNTS) == 0
    for file, text in [("setgroups", "deny"), ("uid_map", f"0 {user} 1"), ("gid_map", f"0 {group} 1")]:
        Path("/proc/self", file).write_text(text)
    aside = root.rename(root.with_name("aside"))
    root.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "small", root], check=True)
    shutil.copytree(aside, root, dirs_exist_ok=True)
    shutil.rmtree(aside)
    (root / "tmp").mkdir(exist_ok=True)
    tempfile.tempdir = os.environ["TMPDIR"] = str(root / "tmp")


def _move_back(root):
    (root / "filler").unlink(missing_ok=True)
    aside = shutil.copytree(root, root.with_name("aside"))
    subprocess.run(["umount", "--lazy", root], check=True)
    aside.replace(root)
