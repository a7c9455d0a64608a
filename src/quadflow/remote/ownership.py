"""What is remembered of the graphs that were written to a store. Reading it needs no client."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace


class Measure(msgspec.Struct, frozen=True):
    """What a graph holds. Both figures add up over triples."""

    triples: int
    checksum: int | None = None

    def agrees_with(self, other: "Measure") -> bool:
        """Checksums are compared only if both were taken."""
        if self.checksum is None or other.checksum is None:
            return self.triples == other.triples
        return self == other

    def __add__(self, other: "Measure") -> "Measure":
        if self.checksum is None or other.checksum is None:
            return Measure(self.triples + other.triples)
        return Measure(self.triples + other.triples, self.checksum + other.checksum)

    def __sub__(self, other: "Measure") -> "Measure":
        return self + Measure(-other.triples, None if other.checksum is None else -other.checksum)


class Holding(msgspec.Struct, frozen=True):
    """What a graph was last sent, and what the store then showed of it."""

    sent: int
    found: Measure


class Ownership(msgspec.Struct, frozen=True):
    """The graphs that one writer has in one store."""

    address: str
    # None for a graph that may be in any state, because a run was at work on it.
    graphs: dict[str, Holding | None] = {}
    staging: str | None = None  # The token of staging graphs that may still hold triples.
    unfinished: list[str] = []  # Those of the graphs in doubt that were empty when a run began to fill them.

    def doubting(self, graphs: Iterable[str]) -> "Ownership":
        """With these graphs owned too, and in an unknown state."""
        return replace(self, graphs=self.graphs | dict.fromkeys(graphs))
