"""The triples for one graph, ready to be sent in requests of any size."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
import polars as pl

from quadflow.rdf.spelling import QUAD_SCHEMA, line_bytes, lines

HAS_BLANK = pl.col("s").str.starts_with("_:") | pl.col("o").str.starts_with("_:")
# A literal with a datatype or language. Stores respell these, and then keep only one of "01" and "1".
IS_LOOSE = pl.col("o").str.starts_with('"') & ~pl.col("o").str.ends_with('"')
# Loose literals that a store could take for one: typed ones of any value, and tagged ones that differ only in case.
_LIKENESS = pl.when(pl.col("o").str.ends_with(">")).then(pl.lit("")).otherwise(pl.col("o").str.to_lowercase())
_IN_MEMORY_BYTES = 8 << 20


class Payload:
    """A store that gets it holds between `fewest` and `triples` triples."""

    def __init__(self, frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
        self._file = file
        self.triples = firm = 0
        self.firm_hashes = pl.Series(dtype=pl.UInt64)
        with_blanks, likenesses = [pl.DataFrame(schema=QUAD_SCHEMA)], pl.Series(dtype=pl.UInt64)
        for quads in frames:
            loose = quads.filter(IS_LOOSE)
            self.triples, firm = self.triples + quads.height, firm + quads.height - loose.height
            likenesses.append(loose.select("s", "p", _LIKENESS.alias("o")).hash_rows())
            self.firm_hashes.append(firm_hashes(quads))
            with_blanks.append(quads.filter(HAS_BLANK).select(QUAD_SCHEMA.keys()))
            file.write(line_bytes(lines(quads.filter(~HAS_BLANK), graphs=False)))
        self.fewest = firm + likenesses.n_unique()
        self._ground_bytes = file.tell()
        self._cuts = self._write_blanks(pl.concat(with_blanks))
        self.size = file.tell()

    def whole(self) -> IO[bytes] | bytes:
        self._file.seek(0)
        return self._file.read() if self.size <= _IN_MEMORY_BYTES else self._file

    def batch(self, start: int, most_bytes: int) -> tuple[bytes, bool]:
        """The lines from a position, and whether they have blank nodes. What cannot be split may be longer."""
        self._file.seek(start)
        if start >= self._ground_bytes:
            following = self._cuts[np.searchsorted(self._cuts, start, "right") :]
            end = following[max(int(np.searchsorted(following, start + most_bytes, "right")) - 1, 0)]
            return self._file.read(int(end) - start), True
        text = self._file.read(min(most_bytes, self._ground_bytes - start))
        return text[: text.rfind(b"\n") + 1] or text + self._file.readline(), False

    def _write_blanks(self, quads: pl.DataFrame) -> np.ndarray:
        """A label means one node only within a request, so requests end only at the positions returned."""
        if quads.is_empty():
            return np.array([])
        rows = pl.DataFrame({"line": lines(quads, graphs=False), "cluster": _clusters(quads)}).sort("cluster")
        ends = (pl.col("line").str.len_bytes().cast(pl.Int64) + 1).cum_sum() + self._ground_bytes
        self._file.write(line_bytes(rows["line"]))
        return rows.select(ends.filter(pl.col("cluster").is_last_distinct())).to_series().to_numpy()


@contextmanager
def payload(frames: Iterable[pl.DataFrame]) -> Iterator[Payload]:
    """Of distinct triples."""
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, prefix="quadflow-") as file:
        yield Payload(frames, file)


def firm_hashes(triples: pl.DataFrame) -> pl.Series:
    """Of the triples that every store gives back as it got them."""
    return triples.filter(~IS_LOOSE, ~HAS_BLANK).select("s", "p", "o").hash_rows()


def _clusters(quads: pl.DataFrame) -> np.ndarray:
    """For each triple, a number that it shares with all that blank nodes connect it to."""
    s, o = pl.col("s"), pl.col("o")
    ends = quads.select(
        s=pl.when(s.str.starts_with("_:")).then(s).otherwise(o), o=pl.when(o.str.starts_with("_:")).then(o).otherwise(s)
    )
    left, right = pl.concat([ends["s"], ends["o"]]).rank("dense").cast(pl.Int64).to_numpy().reshape(2, -1)
    root = np.arange(max(left.max(), right.max()) + 1)
    while (root[left] != root[right]).any():
        np.minimum.at(root, np.maximum(root[left], root[right]), np.minimum(root[left], root[right]))
        while (root != root[root]).any():
            root = root[root]
    return root[left]
