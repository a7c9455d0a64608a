"""The saved answers of a row-wise generator, which is called in batches for only the rows that have none."""

import time
import uuid
from collections.abc import Collection
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass

import polars as pl
import polars_hash

from quadflow.core.hashing import fingerprint
from quadflow.core.messages import count, excerpt, suggest
from quadflow.core.progress import Progress
from quadflow.core.storage import Storage
from quadflow.errors import DamagedError, DataError, QuadflowError
from quadflow.generators.client import Generator
from quadflow.kinds.cache import format1
from quadflow.kinds.cache.bootstrap import row_texts
from quadflow.kinds.cache.spec import RowWiseSpec
from quadflow.records.headers import fold

# The columns that are stored beside an answer's.
_INPUT = "quadflow input"  # The digest of the input rows with its key.
_TIME = "quadflow time"  # When it was fetched.
_RUN = "quadflow build"  # The start of a run that fetched it.
_IS_ROW = "quadflow is row"  # False in the mark for "no rows", which is an answer too.
_SCHEMA = {_INPUT: pl.String, _TIME: pl.Float64, _RUN: pl.String, _IS_ROW: pl.Boolean}
_PIECE, _BATCH = "quadflow piece", "quadflow batch"


@dataclass(frozen=True)
class RowWiseAnswer:
    table: pl.DataFrame
    oldest: float | None  # When its oldest row was fetched.


@dataclass(frozen=True)
class AnswerMemo:
    """One generator's answers, shared by all caches of a spec. Each batch is saved as it arrives."""

    storage: Storage
    spec: RowWiseSpec
    older: Storage  # Where storage format 1 kept them.

    def complete(
        self,
        generator: Generator,
        table: pl.DataFrame,
        columns: Collection[str],
        run: str,
        reused_seconds: int,
        kept_seconds: int,
        progress: Progress,
    ) -> RowWiseAnswer:
        """The answer for all rows. What this run has fetched is reused whatever its age, so that a retry resumes."""
        if table.is_empty():
            return RowWiseAnswer(pl.DataFrame(), None)
        keys = _keys(table, self.spec.key, "The generator's input")
        digests = _digests(table, keys, fingerprint(sorted(table.columns), sorted(columns)))
        if self.older.files():
            self._adopt(_digests(table, keys, format1.input_header(table.columns, columns)), digests, kept_seconds)
        files, stored = _load(self.storage)
        is_this_runs = pl.col(_RUN) == run
        kept = stored.filter(is_this_runs | _is_younger(kept_seconds))
        usable = kept.filter(is_this_runs | _is_younger(reused_seconds))
        is_new = ~digests.is_in(usable[_INPUT].implode())
        progress.note(f"{int(is_new.sum()):,} of {count(table.height, 'row')} to send to {generator.spec.label}")
        fetched = self._fetch(generator, table.with_columns(digests).filter(is_new), columns, run, progress)
        known = _latest([kept, *fetched.values()])
        if fetched or len(files) > 1:
            _replace(self.storage, [*files, *fetched], known)
        rows = digests.unique(maintain_order=True).to_frame().join(known, on=_INPUT, maintain_order="left_right")
        return RowWiseAnswer(rows.filter(_IS_ROW).drop(list(_SCHEMA)), rows.select(pl.col(_TIME).min()).item())

    def forget(self, bad: pl.DataFrame) -> None:
        """Forget the answers with these rows, which could not be ingested: the service may have been mended."""
        files, stored = _load(self.storage)
        if files:
            stored_keys, bad_keys = (_keys(rows, self.spec.key, "An answer") for rows in (stored, bad))
            inputs = stored_keys.with_columns(stored[_INPUT])
            inputs = inputs.join(bad_keys, on=bad_keys.columns, how="semi", nulls_equal=True)
            _replace(self.storage, files, stored.join(inputs, on=_INPUT, how="anti"))

    def clear(self) -> None:
        self.storage.clear()
        self.older.clear()

    def _adopt(self, old_digests: pl.Series, digests: pl.Series, kept_seconds: int) -> None:
        """Take over format 1's answers to these inputs. Those to others stay until they are asked for, or expire."""
        files, stored = _load(self.older)
        stored, renamed = stored.filter(_is_younger(kept_seconds)), dict(zip(old_digests, digests, strict=True))
        is_asked = pl.col(_INPUT).is_in(list(renamed))
        _replace(self.storage, [], stored.filter(is_asked).with_columns(pl.col(_INPUT).replace(renamed)))
        _replace(self.older, files, stored.filter(~is_asked))

    def _fetch(
        self, generator: Generator, rows: pl.DataFrame, columns: Collection[str], run: str, progress: Progress
    ) -> dict[str, pl.DataFrame]:
        """Call the generator for the rows, and return each batch's answers by the file that they were saved in."""
        sizes = rows.group_by(_INPUT, maintain_order=True).len()
        numbers = sizes.select(
            _INPUT, (pl.col("len").cum_sum() - pl.col("len")).floordiv(self.spec.batch).alias(_BATCH)
        )
        batches = rows.join(numbers, on=_INPUT, maintain_order="left").partition_by(_BATCH, include_key=False)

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
                        if len(failures) == 1:
                            for unstarted in calls:
                                unstarted.cancel()
                        continue
                    answers = answers.with_columns(pl.lit(started).alias(_TIME), pl.lit(run).alias(_RUN))
                    fetched[_save(self.storage, answers)] = answers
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
        marked = [rows.with_columns(pl.lit(True).alias(_IS_ROW)), silent.with_columns(pl.lit(False).alias(_IS_ROW))]
        return pl.concat([piece for piece in marked if piece.height], how="diagonal")


def _is_younger(seconds: int) -> pl.Expr:
    """A time in the future comes from a clock that was wrong, and says nothing about an answer's age."""
    now = time.time()
    return pl.col(_TIME).is_between(now - seconds, now, closed="right")


def _load(storage: Storage) -> tuple[list[str], pl.DataFrame]:
    """The files in a folder, and the answers in them."""
    files, pieces = [file.name for file in storage.files()], []
    for name in files:
        # Another run may just have joined it to others. What a damaged file held is asked for again.
        with suppress(FileNotFoundError, DamagedError):
            pieces.append(storage.get_frame(name))
    return files, _latest(pieces)


def _save(storage: Storage, answers: pl.DataFrame) -> str:
    storage.put_frame(name := f"{uuid.uuid4().hex}.parquet", answers)
    return name


def _replace(storage: Storage, files: list[str], answers: pl.DataFrame) -> None:
    if answers.height:
        _save(storage, answers)
    storage.delete(files)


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


def _digests(table: pl.DataFrame, keys: pl.DataFrame, header: str) -> pl.Series:
    """For each row, a digest of all rows with its key. `header` stands for the columns that are sent and wanted."""
    rows = pl.col("row").sort().str.join("\n").over(keys.columns)
    digests = polars_hash.concat_str(pl.lit(header), rows).uuidhash.uuid5()
    return keys.with_columns(row=row_texts(table)).select(digests.alias(_INPUT)).to_series()
