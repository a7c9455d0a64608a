"""The project and storage that a command works on."""

from pathlib import Path

from quadflow.airflow.local_connections import local_connections
from quadflow.cli.terminal import TerminalProgress, tell
from quadflow.core.progress import Progress
from quadflow.core.settings import Settings
from quadflow.runtime.workspace import Workspace


class TerminalWorkspace(Workspace):
    def __init__(self) -> None:
        settings = Settings.from_environment(Path.cwd())
        super().__init__(settings, local_connections(settings))

    def selected(self, selectors: list[str] | None) -> list[str]:
        """The specs that a command's arguments stand for: by default all."""
        self.specs.require_shared()
        return self.specs.select(selectors) if selectors else self.specs.names

    def progress(self, name: str = "") -> Progress:
        return TerminalProgress(name)

    def warn(self, message: str) -> None:
        tell(message)
