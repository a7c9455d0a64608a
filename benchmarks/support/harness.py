"""Inputs, peers and whole-process measurements."""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BIN = Path(sys.executable).parent
GB = 10**9
_STOPWATCH = Path(__file__).with_name("stopwatch.py")


@dataclass(frozen=True)
class Row:
    measure: str
    result: object
    target: str = ""
    is_met: bool = True


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int  # Of the largest process.

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_bytes / GB:.2f} GB"


@dataclass(frozen=True)
class Growth:
    """One job at a size and at ten times that size."""

    measure: str
    size: int
    unit: str
    smaller: Cost
    larger: Cost

    @property
    def ratios(self) -> tuple[float, float]:
        """Of time, and of memory."""
        return self.larger.seconds / self.smaller.seconds, self.larger.peak_bytes / self.smaller.peak_bytes


def at_least(measure: str, ratio: float, target: float) -> Row:
    return Row(measure, f"{ratio:.2f}×", f"at least {target:g}×", ratio >= target)


def at_most(measure: str, ratio: float, target: float) -> Row:
    return Row(measure, f"{ratio:.2f}×", f"at most {target:.2g}×", ratio <= target)


def within(measure: str, cost: Cost, gigabytes: float) -> Row:
    return Row(measure, cost, f"under {gigabytes:g} GB", cost.peak_bytes < gigabytes * GB)


def measure(command: list, folder: Path, output: Path | None = None, environment: dict | None = None) -> Cost:
    log, report = folder / "benchmark.log", folder / "benchmark.cost"
    clean = {key: value for key, value in os.environ.items() if not key.startswith("QUADFLOW_")}
    os.sync()  # Or this run pays for writing out what the one before left in the page cache.
    with log.open("wb") as errors, (output or log).open("ab" if output is None else "wb") as results:
        timed = [sys.executable, "-I", "-S", _STOPWATCH, report, *command]
        done = subprocess.run(timed, cwd=folder, env=clean | (environment or {}), stdout=results, stderr=errors)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{log.read_text()}")
    seconds, kilobytes = report.read_text().split()
    return Cost(float(seconds), int(kilobytes) * 1024)


@dataclass(frozen=True)
class Bench:
    workloads: Path
    folder: Path
    repeats: int

    def inputs(self, kind: str, rows: int) -> Path:
        """The folder with a workload's files, which are made once."""
        folder = self.folder / f"{kind}-{rows}"
        if not (folder / "done").exists():
            subprocess.run([sys.executable, self.workloads / "make.py", kind, str(rows), folder], check=True)
            (folder / "done").touch()
        return folder

    def peer(self, requirement: str) -> Path:
        """The Python of a virtual environment that has only this peer."""
        folder = self.folder / requirement.replace("==", "-")
        python = folder / "bin" / "python"
        if not (folder / "done").exists():
            subprocess.run([BIN / "uv", "venv", "--quiet", "--clear", "--python", sys.executable, folder], check=True)
            install = [BIN / "uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", python, requirement]
            subprocess.run(install, check=True)
            (folder / "done").touch()
        return python

    def project(self, name: str, files: dict[str, str | Path]) -> Path:
        """A new project. Text is written, and a path is linked."""
        root = self.folder / "projects" / name
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir(parents=True)
        for file, content in files.items():
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            (root / file).symlink_to(content) if isinstance(content, Path) else (root / file).write_text(content)
        return root

    def remove_projects(self) -> None:
        shutil.rmtree(self.folder / "projects", ignore_errors=True)

    def median(self, attempt: Callable[[], Cost]) -> Cost:
        """The median time and the highest peak."""
        costs = [attempt() for _ in range(self.repeats)]
        return Cost(statistics.median(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs))

    def warmed(self, attempt: Callable[[], Cost]) -> Cost:
        """The median, after one attempt that does not count."""
        attempt()
        return self.median(attempt)


def quadflow(project: Path, *arguments: str, output: Path | None = None) -> Cost:
    return measure([BIN / "quadflow", *arguments], project, output)


def fresh_run(project: Path, *names: str) -> Cost:
    shutil.rmtree(project / ".quadflow", ignore_errors=True)
    return quadflow(project, "run", *names)
