"""A job's links and their description in the day's folder, where the latest run's must be the ones that stay."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from quadflow.core.storage import Storage
from quadflow.core.turns import Turn, TurnRecord
from quadflow.kinds.latc.spec import LatcSpec
from quadflow.runtime.context import Context


class _StagedResults(msgspec.Struct, frozen=True):
    day: str
    folder: str  # In the project's storage.
    names: list[str]


def take_turn(context: Context[LatcSpec]) -> str:
    """The name of a turn after those of all runs that began before."""
    return Turn.take(_state(context) / "turns").name


def turn_named(context: Context[LatcSpec], name: str) -> Turn:
    return Turn(name, _state(context) / "turns")


@dataclass(frozen=True)
class ResultFiles:
    context: Context[LatcSpec]
    turn: Turn
    day: str
    slug: str
    folder: Storage
    names: Sequence[str]  # The files that a job may have. Those that it does not give are removed.

    def replace(self, files: Mapping[str, bytes]) -> None:
        """A slow run may write after a later one has. It then sees that run's record, and puts its files back."""
        storage, staging = self.context.storage, self.context.staging / "results" / self.slug
        for name, content in files.items():
            staging.put(name, content)
        ours = _StagedResults(self.day, staging.uri.removeprefix(f"{storage.uri}/"), list(files))
        record = TurnRecord(_state(self.context) / "results" / self.slug, _StagedResults)
        record.write(self.turn, ours)
        written = None
        while True:
            latest = record.read()
            wanted = latest if latest and latest.day == self.day else ours
            if wanted == written:
                return
            for name in wanted.names:
                self.folder.put(name, storage.get(f"{wanted.folder}/{name}"))
            self.folder.delete(name for name in self.names if name not in wanted.names)
            written = wanted


def _state(context: Context[LatcSpec]) -> Storage:
    return context.storage / "latc" / context.spec.name
