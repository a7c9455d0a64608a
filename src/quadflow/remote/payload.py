"""The triples for one graph of a store, ready to be sent in requests of any size."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import numpy as np
import polars as pl

from quadflow.rdf.spelling import line_bytes, lines, statement_bytes

HAS_BLANK = pl.col("s").str.starts_with("_:") | pl.col("o").str.starts_with("_:")
# Stores respell literals that have a datatype or a language tag, and then keep only one of "01" and "1".
IS_TYPED_OR_TAGGED = pl.col("o").str.starts_with('"') & ~pl.col("o").str.ends_with('"')
# Equal for the literals that a store could merge: typed ones of any value, and tagged ones that differ only in case.
_MERGE_KEY = pl.when(pl.col("o").str.ends_with(">")).then(pl.lit("")).otherwise(pl.col("o").str.to_lowercase())
_IN_MEMORY_BYTES = 8 << 20


@dataclass(frozen=True)
class PayloadPiece:
    """The body of one request."""

    ntriples: bytes
    has_blanks: bool


class Payload:
    """Distinct triples as N-Triples. A store that gets them holds between `fewest` and `triples` triples."""

    def __init__(self, frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
        self._file = file
        self.triples = 0
        self.verbatim_hashes = pl.Series(dtype=pl.UInt64)
        mergeable, merge_keys = 0, pl.Series(dtype=pl.UInt64)
        with_blanks = [pl.DataFrame(schema=dict.fromkeys("spo", pl.String))]
        for quads in (frame.select("s", "p", "o") for frame in frames):
            typed_or_tagged = quads.filter(IS_TYPED_OR_TAGGED)
            self.triples += quads.height
            mergeable += typed_or_tagged.height
            merge_keys.append(typed_or_tagged.select("s", "p", _MERGE_KEY.alias("o")).hash_rows())
            self.verbatim_hashes.append(verbatim_hashes(quads))
            with_blanks.append(quads.filter(HAS_BLANK))
            file.write(statement_bytes(quads.filter(~HAS_BLANK)))
        self.fewest = self.triples - mergeable + merge_keys.n_unique()
        self._blanks_start = file.tell()
        self._cuts = self._write_blanks(pl.concat(with_blanks))
        self.size = file.tell()
        self.has_blanks = self.size > self._blanks_start

    def whole(self) -> IO[bytes] | bytes:
        self._file.seek(0)
        return self._file.read() if self.size <= _IN_MEMORY_BYTES else self._file

    def upload_at(self, start: int, most_bytes: int) -> PayloadPiece:
        """Whole lines from a position. A line, or triples that blank nodes join, may be longer than `most_bytes`."""
        self._file.seek(start)
        if start >= self._blanks_start:
            following = self._cuts[np.searchsorted(self._cuts, start, "right") :]
            end = following[max(int(np.searchsorted(following, start + most_bytes, "right")) - 1, 0)]
            return PayloadPiece(self._file.read(int(end) - start), has_blanks=True)
        text = self._file.read(min(most_bytes, self._blanks_start - start))
        return PayloadPiece(text[: text.rfind(b"\n") + 1] or text + self._file.readline(), has_blanks=False)

    def _write_blanks(self, quads: pl.DataFrame) -> np.ndarray:
        """Returns the positions at which a request may end: a label means one node only within a request."""
        if quads.is_empty():
            return np.array([])
        rows = pl.DataFrame({"line": lines(quads, graphs=False), "cluster": _clusters(quads)}).sort("cluster")
        ends = (pl.col("line").str.len_bytes().cast(pl.Int64) + 1).cum_sum() + self._blanks_start
        self._file.write(line_bytes(rows["line"]))
        return rows.select(ends.filter(pl.col("cluster").is_last_distinct())).to_series().to_numpy()


@contextmanager
def payload(frames: Iterable[pl.DataFrame]) -> Iterator[Payload]:
    """The payload of distinct triples, in a temporary file if it is large."""
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, prefix="quadflow-") as file:
        yield Payload(frames, file)


def verbatim_hashes(triples: pl.DataFrame) -> pl.Series:
    """A hash of each triple that every store gives back as it got it. They hold only within this process."""
    return triples.filter(~IS_TYPED_OR_TAGGED, ~HAS_BLANK).select("s", "p", "o").hash_rows()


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
