"""How long each step of a run took, and what it counted."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress

import msgspec

from quadflow.core.storage import Storage
from quadflow.errors import DamagedError
from quadflow.runtime.runs import RUNS_FOLDER
from quadflow.runtime.state import StoredState


class Timing(msgspec.Struct, frozen=True):
    step: str
    seconds: float  # Of all shards together, if it fans out.
    counts: dict[str, int]  # By a plural, such as "records".

    def __str__(self) -> str:
        counts = ", ".join(f"{n:,} {_singular(noun) if n == 1 else noun}" for noun, n in self.counts.items())
        return f"{self.step} {self.seconds:,.2f} s" + (f" ({counts})" if counts else "")


def _singular(plural: str) -> str:
    return re.sub(r"s\b", "", re.sub(r"ies\b", "y", plural), count=1)


def described(timings: Sequence[Timing]) -> str:
    return ", ".join(map(str, timings))


def stage_shard(staging: Storage, shard: int, timing: Timing) -> None:
    """A shard has no result, so the step after it collects this."""
    staging.put_json(f"timings/{timing.step}/{shard}.json", timing)


def of_shards(staging: Storage, step: str) -> list[Timing]:
    """One for all shards of a step, or none if no shard ran to its end."""
    shards = [msgspec.json.decode(staging.get(file.name), type=Timing) for file in staging.files(f"timings/{step}")]
    counts = Counter({"shards": len(shards)} if len(shards) > 1 else {})
    for shard in shards:
        counts.update(shard.counts)
    return [Timing(step, sum(shard.seconds for shard in shards), dict(counts))] if shards else []


_TIMINGS = StoredState("runtime", list[Timing])


class VersionTimings:
    """Those of the run that made each version of a dataset. They come after the commit, so a kill can lose them."""

    def __init__(self, storage: Storage, name: str) -> None:
        self._storage = storage / RUNS_FOLDER / name

    def save(self, version: int, timings: list[Timing]) -> None:
        _TIMINGS.save(self._storage, _file(version), timings)

    def load(self, version: int) -> list[Timing]:
        with suppress(DamagedError):
            return _TIMINGS.load(self._storage, _file(version)) or []
        return []

    def drop_expired(self, kept: Collection[int]) -> None:
        """A version that is newer than all those kept may have been made meanwhile."""
        numbers = (
            int(match[1]) for name in self._storage.sizes() if (match := re.fullmatch(r"steps-(\d+).json", name))
        )
        self._storage.delete(
            _file(number) for number in numbers if number not in kept and number < max(kept, default=0)
        )


def _file(version: int) -> str:
    return f"steps-{version}.json"
