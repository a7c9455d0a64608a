"""Servers on loopback, and waiting for Airflow."""

import json
import os
import re
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self
from unittest.mock import patch

import psutil

from benchmarks.support.harness import BIN
from quadflow.airflow.launcher import LocalAirflow, free_port
from quadflow.core.settings import Settings


@contextmanager
def oxigraph(folder: Path) -> Iterator[int]:
    """The loopback port of an Oxigraph server."""
    port = free_port()
    command = [BIN / "oxigraph", "serve", "--location", folder, "--bind", f"127.0.0.1:{port}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        try:
            server.stderr.readline()  # It says that it is listening.
            yield port
        finally:
            server.kill()


class Meter:
    """Relays connections to a port, and keeps every byte on its way there."""

    def __init__(self, port: int) -> None:
        self._port, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.received = bytearray()

    def __enter__(self) -> "Meter":
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, store = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
                for ends in [(client, store, self.received), (store, client, bytearray())]:
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source: socket.socket, sink: socket.socket, copy: bytearray) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 20):
                copy += data
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


def has_ended(airflow: LocalAirflow, dag_id: str) -> bool:
    runs = (airflow.api("GET", f"dags/{dag_id}/dagRuns?limit=100") or {}).get("dag_runs")
    return bool(runs) and all(run["end_date"] for run in runs)


def until(condition: Callable[[], object], pause: float) -> None:
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)


class WatchedAirflow(LocalAirflow):
    """Tasks end before they can be asked, so their memory is noted while they run."""

    _peak = 0

    def __enter__(self) -> Self:
        super().__enter__()
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def peak_bytes(self) -> int:
        """The most that any of its processes has held so far."""
        for service in list(self.processes.values()):
            with suppress(OSError, psutil.Error):
                for process in [service, *psutil.Process(service.pid).children(recursive=True)]:
                    for peak in re.findall(r"VmHWM:\s*([0-9]+) kB", Path(f"/proc/{process.pid}/status").read_text()):
                        self._peak = max(self._peak, int(peak) * 1024)
        return self._peak

    def _watch(self) -> None:
        while self.processes:
            self.peak_bytes()
            time.sleep(0.5)


class WebServer(WatchedAirflow):
    services = ("api-server",)


@contextmanager
def airflow_for(
    project: Path, connections: dict[str, dict] | None = None, kind: type[WatchedAirflow] = WatchedAirflow
) -> Iterator[WatchedAirflow]:
    variables = {f"AIRFLOW_CONN_{name.upper()}": json.dumps(fields) for name, fields in (connections or {}).items()}
    with patch.dict(os.environ, variables), kind(Settings(project, str(project / ".quadflow")), free_port()) as airflow:
        yield airflow
