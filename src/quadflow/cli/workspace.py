"""The project and storage that a command works on."""

from pathlib import Path

from quadflow.cli.terminal import TerminalProgress, tell
from quadflow.core.progress import Progress
from quadflow.core.settings import Settings
from quadflow.runtime import workspace


class Workspace(workspace.Workspace):
    def __init__(self) -> None:
        super().__init__(Settings.from_environment(Path.cwd()))

    def progress(self, name: str = "") -> Progress:
        return TerminalProgress(name)

    def warn(self, message: str) -> None:
        tell(message)
