"""Calling a row-wise generator: in batches, and only for the rows that have no recent answer."""

import time
import uuid
from collections.abc import Collection
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass

import polars as pl
import polars_hash

from quadflow.core.messages import count, excerpt, suggest
from quadflow.core.progress import Progress
from quadflow.core.storage import Storage
from quadflow.errors import DataError, QuadflowError
from quadflow.generators.client import Generator
from quadflow.kinds.cache.bootstrap import row_texts
from quadflow.kinds.cache.parts import RowWiseSpec
from quadflow.records.tables import fold

# Beside an answer's own columns: the digest of the input rows with its key, when and for which build it was
# fetched, and whether it is a row at all, since "no rows" is an answer too.
_INPUT, _TIME, _BUILD, _IS_ROW = (f"quadflow {name}" for name in ("input", "time", "build", "is row"))
_SCHEMA = {_INPUT: pl.String, _TIME: pl.Float64, _BUILD: pl.String, _IS_ROW: pl.Boolean}
_PIECE = "quadflow piece"


@dataclass(frozen=True)
class Answer:
    table: pl.DataFrame
    oldest: float | None  # When its oldest row was fetched.


@dataclass(frozen=True)
class Answers:
    """One generator's answers, shared by all caches of a spec. Each batch is saved as it arrives."""

    storage: Storage
    spec: RowWiseSpec

    def complete(
        self,
        generator: Generator,
        table: pl.DataFrame,
        columns: Collection[str],
        build: str,
        ages: tuple[int, int],
        progress: Progress,
    ) -> Answer:
        """`ages` says for how many seconds an answer is reused now, and for how many it is kept."""
        if table.is_empty():
            return Answer(pl.DataFrame(), None)
        keys = _keys(table, self.spec.key, "The generator's input")
        digests = _digests(table, keys, columns)
        files, stored = self._load()
        is_own = pl.col(_BUILD) == build
        usable = stored.filter(is_own | (pl.col(_TIME) > time.time() - ages[0]))
        is_new = ~digests.is_in(usable[_INPUT].implode())
        progress.note(f"{int(is_new.sum()):,} of {count(table.height, 'row')} to send to {generator.spec.label}")
        fetched = self._fetch(generator, table.with_columns(digests).filter(is_new), columns, build, progress)
        known = _latest([stored, *fetched.values()])
        if fetched or len(files) > 1:
            self._replace([*files, *fetched], known.filter(is_own | (pl.col(_TIME) > time.time() - ages[1])))
        rows = digests.unique(maintain_order=True).to_frame().join(known, on=_INPUT, maintain_order="left_right")
        return Answer(rows.filter(_IS_ROW).drop(list(_SCHEMA)), rows.select(pl.col(_TIME).min()).item())

    def forget(self, bad: pl.DataFrame) -> None:
        """Answers that could not be ingested are asked for again, since the service may have been mended."""
        files, stored = self._load()
        if files:
            own, other = (_keys(rows, self.spec.key, "An answer") for rows in (stored, bad))
            inputs = own.with_columns(stored[_INPUT]).join(other, on=other.columns, how="semi", nulls_equal=True)
            self._replace(files, stored.join(inputs, on=_INPUT, how="anti"))

    def _fetch(
        self, generator: Generator, rows: pl.DataFrame, columns: Collection[str], build: str, progress: Progress
    ) -> dict[str, pl.DataFrame]:
        sizes = rows.group_by(_INPUT, maintain_order=True).len()
        numbers = sizes.select(
            _INPUT, (pl.col("len").cum_sum() - pl.col("len")).floordiv(self.spec.batch).alias(_BUILD)
        )
        batches = rows.join(numbers, on=_INPUT, maintain_order="left").partition_by(_BUILD, include_key=False)

        def call(batch: pl.DataFrame) -> tuple[pl.DataFrame, float, pl.DataFrame]:
            return batch, time.time(), generator({1: batch.drop(_INPUT)}, columns)

        fetched: dict[str, pl.DataFrame] = {}
        failures: list[QuadflowError] = []
        # The workers only call, so that the service is kept busy while answers are being saved.
        with ThreadPoolExecutor(self.spec.concurrency) as pool, progress.bar("Calling", len(batches)) as advance:
            calls = [pool.submit(call, batch) for batch in batches]
            try:
                for done in as_completed(calls):
                    try:
                        batch, started, answer = done.result()
                        answers = self._attributed(batch, answer, generator.spec.label)
                    except CancelledError:
                        continue
                    except QuadflowError as error:  # Calls that are under way may still bring good answers.
                        failures.append(error)
                        for waiting in calls if len(failures) == 1 else ():
                            waiting.cancel()
                        continue
                    answers = answers.with_columns(pl.lit(started).alias(_TIME), pl.lit(build).alias(_BUILD))
                    fetched[self._save(answers)] = answers
                    advance(1)
            finally:
                pool.shutdown(cancel_futures=True)
        if failures:
            raise failures[0]
        return fetched

    def _attributed(self, batch: pl.DataFrame, answer: pl.DataFrame, label: str) -> pl.DataFrame:
        """The answer's rows, each with the input that it answers, and a mark for each input that none does."""
        inputs = dict(zip(_keys(batch, self.spec.key, "").iter_rows(), batch[_INPUT], strict=True))
        keys = _keys(answer, self.spec.key, f"The answer of {label}").rows() if answer.height else []
        if strays := [key for key in keys if key not in inputs]:
            raise DataError(
                f"The generator {label} returned a row for {excerpt(', '.join(map(str, strays[0])))}, which it was not "
                "given. A row-wise generator must return its `key` unchanged."
            )
        rows = answer.hstack([pl.Series(_INPUT, [inputs[key] for key in keys], pl.String)])
        silent = pl.Series(_INPUT, [inputs[key] for key in inputs.keys() - set(keys)], pl.String).to_frame()
        marked = [own.with_columns(pl.lit(own is rows).alias(_IS_ROW)) for own in (rows, silent) if own.height]
        return pl.concat(marked, how="diagonal")

    def _load(self) -> tuple[list[str], pl.DataFrame]:
        files, pieces = [file.name for file in self.storage.files()], []
        for name in files:
            with suppress(FileNotFoundError):  # Another run has just joined it to others.
                pieces.append(self.storage.get_frame(name))
        return files, _latest(pieces)

    def _save(self, answers: pl.DataFrame) -> str:
        self.storage.put_frame(name := f"{uuid.uuid4().hex}.parquet", answers)
        return name

    def _replace(self, files: list[str], answers: pl.DataFrame) -> None:
        self._save(answers)
        self.storage.delete(files)


def _latest(pieces: list[pl.DataFrame]) -> pl.DataFrame:
    """For each input its newest answer, from one piece only: a run that was killed may have left it in two."""
    numbered = (piece.with_columns(pl.lit(number).alias(_PIECE)) for number, piece in enumerate(pieces))
    answers = pl.concat([pl.DataFrame(schema={**_SCHEMA, _PIECE: pl.Int32}), *numbered], how="diagonal", rechunk=True)
    for column in (_TIME, _PIECE):
        answers = answers.filter(pl.col(column) == pl.col(column).max().over(_INPUT))
    return answers.drop(_PIECE)


def _keys(table: pl.DataFrame, names: list[str], what: str) -> pl.DataFrame:
    columns = {fold(column.name): column for column in table}
    if lacking := [name for name in names if fold(name) not in columns]:
        raise DataError(f"{what} has no column {lacking[0]!r}, its `key`.{suggest(lacking[0], table.columns)}")
    return pl.DataFrame({str(number): columns[fold(name)] for number, name in enumerate(names)})


def _digests(table: pl.DataFrame, keys: pl.DataFrame, wanted: Collection[str]) -> pl.Series:
    """For each row, a digest of all rows with its key. An old answer may lack a column that is wanted now."""
    rows = pl.col("row").sort().str.join("\n").over(keys.columns)
    digests = polars_hash.concat_str(pl.lit(repr([sorted(table.columns), sorted(wanted)])), rows).uuidhash.uuid5()
    return keys.with_columns(row=row_texts(table)).select(digests.alias(_INPUT)).to_series()
