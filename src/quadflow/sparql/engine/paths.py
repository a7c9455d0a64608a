"""Property paths."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from quadflow.sparql.algebra import (
    AlternativePath,
    InversePath,
    NegatedPath,
    Path,
    PathPattern,
    RepeatedPath,
    SequencePath,
    may_be_empty,
    predicates_of,
)
from quadflow.sparql.engine.joins import Use, has_match, join
from quadflow.sparql.engine.solutions import alike, collect, is_among, stack
from quadflow.sparql.engine.statements import Statements, one
from quadflow.sparql.keys import distinct, numbered, same_rows
from quadflow.sparql.limits import Memory

Numbers = NDArray[np.int64]

# From a few starts, it is quicker to look up this many steps than to number all edges, if there are many.
_MOST_LOOKUPS = 6
_MANY_EDGES = 50_000
_BYTES_PER_PAIR = 64


@dataclass(frozen=True)
class Paths:
    """Follows paths in the default graph, or in each named graph apart. Frames have s, o, and in the latter case g."""

    statements: Statements
    memory: Memory
    in_named_graphs: bool
    graphs: Mapping[str, pl.Series]  # Empty, or the terms that g may be.

    def follow(self, path: Path, starts: pl.Series | None, *, backward: bool = False) -> pl.DataFrame:
        """Where the path leads from the starts, or from anywhere. An empty path leads from any start to itself."""
        match path:
            case InversePath():
                return self.follow(path.path, starts, backward=not backward)
            case AlternativePath():
                return stack([self.follow(option, starts, backward=backward) for option in path.options])
            case SequencePath():
                first, *others = reversed(path.steps) if backward else path.steps
                rows = self.follow(first, starts, backward=backward)
                for step in others:
                    onward = self.follow(step, _each_once(rows["o"]), backward=backward).rename({"s": "via"})
                    pieces = join(rows.rename({"o": "via"}), onward, self._columns, self.memory, Use())
                    rows = stack([rows.clear(), *pieces])
                return rows
            case RepeatedPath():
                if path.modifier == "?":
                    found = [self.follow(path.path, starts, backward=backward)]
                else:
                    found = [self._closure(self._edges(path.path, starts, backward), starts)]
                return distinct(stack([self._staying(starts), *found] if may_be_empty(path) else found))
        return self._step(path, starts, backward)

    def without_strangers(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Without the empty paths of terms that are not in the graph. Between two variables those do not match."""
        is_empty = same_rows(*(column.to_frame() for column in alike([rows["s"], rows["o"]])))
        starts = rows.drop("o")
        is_doubtful = ~has_match(starts, starts.filter(~is_empty))
        if not is_doubtful.any():
            return rows
        nodes = self.statements.nodes(_each_once(rows["s"].filter(is_doubtful)), self.graphs, self.in_named_graphs)
        return rows.filter(~is_doubtful | has_match(starts, nodes))

    @property
    def _columns(self) -> list[str]:
        return ["g", "s", "o"] if self.in_named_graphs else ["s", "o"]

    def _step(self, path: str | NegatedPath, starts: pl.Series | None, backward: bool) -> pl.DataFrame:
        allowed = dict(self.graphs)
        if isinstance(path, str):
            allowed["p"] = one(path)
        if starts is not None:
            allowed["o" if backward else "s"] = starts
        but = path.predicates if isinstance(path, NegatedPath) else ()
        pieces = self.statements.matching(allowed, in_named_graphs=self.in_named_graphs, but_predicates=but)
        rows = collect((piece.drop("p") for piece in pieces), self.memory, "the steps of a path")
        rows = (rows.rename({"s": "o", "o": "s"}) if backward else rows).select(self._columns)
        return rows if isinstance(path, str) else distinct(rows)

    def _staying(self, starts: pl.Series | None) -> pl.DataFrame:
        if starts is None:
            nodes = self.statements.nodes(None, self.graphs, self.in_named_graphs)
        elif self.in_named_graphs:
            names = self.statements.graph_names(self.graphs.get("g"))
            self.memory.reserve(len(names) * len(starts) * _BYTES_PER_PAIR, "a path of length zero in each graph")
            nodes = names.to_frame("g").join(starts.to_frame("s"), how="cross", maintain_order="left_right")
        else:
            nodes = starts.to_frame("s")
        return nodes.with_columns(o="s")

    def _edges(self, path: Path, starts: pl.Series | None, backward: bool) -> pl.DataFrame:
        """At least those single steps that can be reached from the starts."""
        predicates = predicates_of(PathPattern("", path, ""))
        counts = self.statements.counts
        if starts is not None and sum(counts[name] for name in predicates or counts) > _MANY_EDGES:
            found: list[pl.DataFrame] = []
            seen = frontier = starts
            while len(found) < _MOST_LOOKUPS and len(frontier) < _MANY_EDGES:
                found.append(self.follow(path, frontier, backward=backward))
                ends = _each_once(found[-1]["o"])
                frontier = ends.filter(~is_among(ends, seen))
                if frontier.is_empty():
                    return stack(found)
                seen = pl.concat(alike([seen, frontier]))
        return self.follow(path, None, backward=backward)

    def _closure(self, edges: pl.DataFrame, starts: pl.Series | None) -> pl.DataFrame:
        """The pairs that one or more edges connect."""
        ends = stack([edges.drop("o"), edges.drop("s").rename({"o": "s"})])
        numbering = numbered(ends)
        nodes = ends.gather(numbering.firsts)
        sources, targets = np.split(numbering.numbers.to_numpy().astype(np.int64), 2)
        is_start = np.ones(nodes.height, bool) if starts is None else is_among(nodes["s"], starts).to_numpy()
        pairs = np.concatenate([np.empty(0, np.int64), *self._reached(sources, targets, is_start)])
        origins, reached = (pl.Series(numbers) for numbers in np.divmod(pairs, max(nodes.height, 1)))
        return nodes.gather(origins).with_columns(o=nodes["s"].gather(reached))

    def _reached(self, sources: Numbers, targets: Numbers, is_start: NDArray[np.bool_]) -> Iterator[Numbers]:
        """Search breadth first from all starts at once. A pair is one number: origin * nodes + node."""
        count = len(is_start)
        targets = targets[np.argsort(sources, kind="stable")]
        degrees = np.bincount(sources, minlength=count)
        firsts = np.cumsum(degrees) - degrees
        origins = nodes = np.flatnonzero(is_start)
        seen, total = _SeenNumbers(), 0
        while len(nodes):
            fans = degrees[nodes]
            steps = int(fans.sum())
            self.memory.reserve((total + steps) * _BYTES_PER_PAIR, "the pairs that a path connects")
            edges = np.repeat(firsts[nodes] - np.cumsum(fans) + fans, fans) + np.arange(steps)
            pairs = seen.add(np.repeat(origins, fans) * count + targets[edges])
            total += len(pairs)
            yield pairs
            origins, nodes = np.divmod(pairs, count)


class _SeenNumbers:
    """A set as sorted runs, each at most half as long as the one before. A long chain then costs no square."""

    def __init__(self) -> None:
        self._runs: list[Numbers] = []

    def add(self, found: Numbers) -> Numbers:
        """Returns those that are new."""
        numbers = np.sort(found)
        numbers = numbers[np.diff(numbers, prepend=-1) != 0]
        for run in self._runs:
            numbers = numbers[run[np.searchsorted(run, numbers).clip(max=len(run) - 1)] != numbers]
        merged = numbers
        while self._runs and len(self._runs[-1]) < 2 * len(merged):
            merged = np.sort(np.concatenate([self._runs.pop(), merged]), kind="stable")
        if len(merged):
            self._runs.append(merged)
        return np.asarray(numbers, np.int64)


def _each_once(terms: pl.Series) -> pl.Series:
    return distinct(terms.to_frame()).to_series()
