"""Deciding conditions that depend on each other in cycles, in time that grows with their number.

A gate holds if the number of its inputs that hold lies within its limits. That covers and, or, not, exactly one, and
counts. A gate is decided as soon as its open inputs can no longer change the outcome. One that only a cycle could
decide stays undecided.
"""

import numpy as np
import polars as pl

# The states of a gate, and the numbers of three gates that are always in them.
HOLDS, FAILS, UNDECIDED = 0, 1, 2


class Circuit:
    """Gates are given and taken as series of their numbers."""

    def __init__(self) -> None:
        self._size = 0
        self._gates: list[pl.DataFrame] = []
        self._wires: list[pl.DataFrame] = []
        self.add(1, 0, 0)
        self.add(1, 1, 1)
        undecided = self.add(1, 1, 1)
        self.connect(undecided, undecided)

    def add(self, count: int, least: int, most: int) -> pl.Series:
        self._gates.append(pl.select(least=pl.repeat(least, count, dtype=pl.Int32), most=pl.lit(most, pl.Int32)))
        self._size += count
        return pl.int_range(self._size - count, self._size, dtype=pl.UInt32, eager=True)

    def connect(self, inputs: pl.Series, gates: pl.Series, *, negated: bool = False) -> None:
        self._wires.append(pl.DataFrame({"input": inputs, "gate": gates}).with_columns(negated=pl.lit(negated)))

    def states(self) -> pl.Series:
        least, most = (column.to_numpy() for column in pl.concat(self._gates))
        inputs, gates, negated = (column.to_numpy() for column in pl.concat(self._wires).sort("input"))
        fans = np.bincount(inputs, minlength=self._size)
        firsts = np.cumsum(fans) - fans
        # The fewest and the most inputs that may yet turn out to hold.
        sure, possible = np.zeros(self._size, np.int64), np.bincount(gates, minlength=self._size)
        states = np.full(self._size, UNDECIDED, np.uint32)
        waiting = np.arange(self._size, dtype=np.uint32)
        while len(waiting):
            low, high, lower_limit, upper_limit = sure[waiting], possible[waiting], least[waiting], most[waiting]
            states[waiting[(low >= lower_limit) & (high <= upper_limit)]] = HOLDS
            states[waiting[(low > upper_limit) | (high < lower_limit)]] = FAILS
            decided = waiting[states[waiting] != UNDECIDED]
            sizes = fans[decided]
            wires = np.repeat(firsts[decided] - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
            reached, holds = gates[wires], (states[inputs[wires]] == HOLDS) != negated[wires]
            np.add.at(sure, reached[holds], 1)
            np.subtract.at(possible, reached[~holds], 1)
            waiting = np.unique(reached[states[reached] == UNDECIDED])
        return pl.Series(states)


def constants(holds: pl.Series) -> pl.Series:
    """For each truth value, the gate that always has it."""
    return pl.select(pl.when(holds).then(HOLDS).otherwise(FAILS).cast(pl.UInt32)).to_series()
