"""Writing parts of a derived dataset so that each keeps the files whose rows all still hold."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import polars as pl

from quadflow.core.parallel import ordered_map
from quadflow.datasets.summaries import subject_hashes
from quadflow.datasets.version import ROW_SCHEMA, Version
from quadflow.datasets.writer import FILE_ROWS, Part, PartWriter, Staged
from quadflow.sparql.change import among, narrowed, without
from quadflow.sparql.engine.sources import read
from quadflow.sparql.keys import scattered

_CHUNK = "derived"  # No file is shared between parts, so that a part can keep one unread.
_MOST_SMALL_FILES = 4
_KEY = ["subject", "rest"]


class Output:
    """Each part is given to `replace_about` or `patch` once. `rewrite` starts a part anew, whatever was done to it."""

    def __init__(self, base: Version, files: Mapping[str, Sequence[str]], graph: str | None) -> None:
        """`files` says which of the base's files each part has."""
        self._base, self._files, self._graph = base, files, graph
        self._writer = PartWriter(base.storage)
        self._pending: dict[str, list[pl.DataFrame]] = defaultdict(list)

    def stored(self, part: str) -> Version:
        """The part as the last run left it."""
        return self._with_files(self._files.get(part, ()))

    def rewrite(self, parts: Collection[str], frames: Callable[[], Iterable[pl.DataFrame]], *, compare: bool) -> None:
        """Give parts the rows of `frames`, which have `part`, s, p and o, and are the same at each call.

        Without `compare`, no old file is read or kept.
        """
        files, old = self._base.files, list[tuple[str, str]]()
        for part in parts:
            self._pending.pop(part, None)
            self._writer.discard(part)
            if compare and not self._base.damaged_files:
                old += [(part, path) for path in self._keepable(part) if files[path].chunk]
        is_new = None
        if old:
            keys = pl.concat(ordered_map(_keys, map(self._placed, chain([pl.DataFrame(schema=ROW_SCHEMA)], frames()))))
            stored = pl.concat(ordered_map(self._keys_in, [path for _, path in old]))
            outdated = set(stored.join(keys, on=_KEY, how="anti")["file"].unique())
            for part, path in old:
                if path not in outdated:
                    self._writer.keep(part, path, files[path])
            kept = stored.filter(~pl.col("file").is_in(list(outdated)))
            known = keys.with_row_index().join(kept, on=_KEY, how="semi")["index"]
            is_new = scattered(keys.height, known, known).is_null()
        start = 0
        for rows in frames():
            new, start = rows if is_new is None else rows.filter(is_new.slice(start, rows.height)), start + rows.height
            for (part,), piece in new.group_by("part") if len(parts) > 1 else [(tuple(parts), new)]:
                self._add(part, piece)

    def replace_about(self, part: str, subjects: pl.Series, triples: pl.DataFrame) -> int:
        """Let the triples take the place of all that the part has about some subjects. Returns the part's new size."""
        old = self._find(part, subjects, partial(narrowed, column="s", terms=subjects))
        gone, added = without(old, triples), without(triples, old)
        self._amend(part, gone, added)
        return self.stored(part).size - gone.height + added.height

    def patch(self, part: str, removed: pl.DataFrame, added: pl.DataFrame) -> None:
        self._amend(part, self._find(part, removed["s"], partial(among, triples=removed)), added)

    def finish(self, parts: Collection[Part]) -> Staged:
        for part in list(self._pending):
            self._flush(part)
        return self._writer.finish(parts)

    def _find(self, part: str, subjects: pl.Series, choose: Callable[[pl.LazyFrame], pl.LazyFrame]) -> pl.DataFrame:
        """Some triples of a part, each with its `file` and its `row` there."""
        paths = self._base.files_about(subject_hashes(subjects), self._files.get(part, ())) if len(subjects) else []
        rows = read(choose(self._with_files(paths).scan().with_row_index("row")).select("row", "s", "p", "o"))
        sizes = pl.Series([self._base.files[path].rows for path in paths], dtype=pl.UInt32)
        numbers = sizes.cum_sum().search_sorted(rows["row"], side="right")
        starts = (sizes.cum_sum() - sizes).gather(numbers)
        return rows.with_columns(row=rows["row"] - starts, file=pl.Series(paths, dtype=pl.String).gather(numbers))

    def _amend(self, part: str, gone: pl.DataFrame, added: pl.DataFrame) -> None:
        kept = set(self._keepable(part)) - set(gone["file"].unique())
        rewritten = [path for path in self._files.get(part, ()) if path not in kept]
        self._add(part, added)
        for path in self._files.get(part, ()):
            if path in kept:
                self._writer.keep(part, path, self._base.files[path])
        for path, rows in zip(rewritten, ordered_map(self._base.read_file, rewritten), strict=True):
            positions = gone.filter(file=path)["row"]
            self._add(part, rows.filter(scattered(rows.height, positions, positions).is_null()))

    def _keepable(self, part: str) -> list[str]:
        """Its files, but for the small ones once there are enough of them to be joined."""
        paths = list(self._files.get(part, ()))
        large = [path for path in paths if self._base.files[path].rows >= FILE_ROWS // 4]
        return large if len(paths) - len(large) > _MOST_SMALL_FILES else paths

    def _add(self, part: str, triples: pl.DataFrame) -> None:
        for piece in self._placed(triples).select("g", "s", "p", "o").iter_slices(FILE_ROWS):
            self._pending[part].append(piece)
            if sum(map(len, self._pending[part])) >= FILE_ROWS:
                self._flush(part)

    def _flush(self, part: str) -> None:
        self._writer.add_chunk(part, _CHUNK, pl.concat(self._pending.pop(part)))

    def _placed(self, triples: pl.DataFrame) -> pl.DataFrame:
        return triples.with_columns(g=pl.lit(self._graph, pl.String))

    def _keys_in(self, path: str) -> pl.DataFrame:
        return _keys(self._base.read_file(path)).with_columns(file=pl.lit(path, pl.Categorical))

    def _with_files(self, paths: Iterable[str]) -> Version:
        return replace(self._base, files={path: self._base.files[path] for path in paths})


def _keys(rows: pl.DataFrame) -> pl.DataFrame:
    """The 128 bits by which rows are compared."""
    return pl.DataFrame({"subject": rows["s"].hash(), "rest": rows.select("part", "g", "p", "o").hash_rows()})
