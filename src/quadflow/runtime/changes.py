"""The change that a run's inputs have gone through, for kinds that work from it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import polars as pl

from quadflow.datasets.changes import changes, content_id, rows_to_compare
from quadflow.datasets.version import Quads
from quadflow.errors import DamagedError, UsageError
from quadflow.runtime.context import Context
from quadflow.sparql.change import NO_TRIPLES, Change, LargeChangeError, RecomputeError, limit
from quadflow.sparql.limits import LimitError

# A try that is given up must cost little beside the full build that follows. These are shares of the rows that such
# a build reads, and the amounts below which it makes no odds.
_COMPARED_SHARE, FEW_COMPARED = 0.15, 500_000
_CHANGED_SHARE, FEW_CHANGED = 0.001, 1_000

Predicates = Collection[str] | None  # None stands for all.


class Inputs:
    """The datasets that a spec reads, as they are now and as they were when one of its parts was built."""

    def __init__(self, context: Context[Any]) -> None:
        self._context = context
        self.now = [context.read(name) for name in context.spec.plan.reads]

    def fingerprint(self, definition: object, predicates: Predicates) -> str:
        """For a part that is made in this way from the statements with these predicates."""
        contents = [self._context.depend_on(name, predicates) for name in self._context.spec.plan.reads]
        return self._context.build.fingerprint(definition, contents)

    def before(self, fingerprint: str | None, definition: object, predicates: Predicates) -> list[Quads]:
        """Versions that give a part's stored fingerprint, and so hold what it was made from."""
        for sources in self._earlier:
            contents = [content_id([source], predicates) for source in sources]
            if self._context.build.fingerprint(definition, contents) == fingerprint:
                return sources
        if not self._context.start.is_same_spec:
            raise RecomputeError("the spec has been edited")
        if not self._earlier:
            raise RecomputeError("the versions that it was built from are no longer kept")
        raise RecomputeError("it was built by another release of quadflow, under another name, or has lost a file")

    @cached_property
    def _earlier(self) -> list[list[Quads]]:
        """A run that changed nothing made no version, so the last run may have read later ones than the dataset's."""
        context, last = self._context, self._context.last_success
        records = [context.build.base.inputs]
        if last and (latest := {name: read.number for name, read in last.inputs.items()}) not in records:
            records.append(latest)
        found = []
        for numbers in records:
            with suppress(KeyError, UsageError, DamagedError):
                found.append([self._version(name, numbers[name]) for name in context.spec.plan.reads])
        return found

    def _version(self, name: str, number: int | None) -> Quads:
        if number is None or number == self._context.start.inputs[name].number:
            return self._context.read(name)
        return self._context.catalog.read(name, number)


def refuse_if_large(before: Sequence[Quads], after: Sequence[Quads], predicates: Predicates) -> None:
    """To be asked before `change_between`, as it reads no data."""
    if rows_to_compare(before, after, predicates) > max(FEW_COMPARED, _COMPARED_SHARE * _rows(after, predicates)):
        raise LargeChangeError("the change is spread over much of the data")


def change_between(
    before: Sequence[Quads], after: Sequence[Quads], predicates: Predicates, known: pl.DataFrame | None = None
) -> Change:
    """Raises `LargeChangeError` if it is not worth working from. `known` has the `changes` of all predicates."""
    is_read = pl.lit(True) if predicates is None else pl.col("p").is_in(list(predicates))
    most = max(FEW_CHANGED, int(_CHANGED_SHARE * _rows(after, predicates)))
    pieces = [NO_TRIPLES.with_columns(added=True)]
    for quads in changes(before, after, predicates) if known is None else [known.filter(is_read)]:
        pieces.append(quads.drop("g"))
        limit(sum(map(len, pieces)), most)
    rows = pl.concat(pieces).unique(maintain_order=True)
    return Change(before, after, rows.filter("added").drop("added"), rows.filter(added=False).drop("added"), most)


@contextmanager
def trying_the_change() -> Iterator[None]:
    """A full build needs nothing of earlier runs, and has limits of its own, so it may succeed where this fails."""
    try:
        yield
    except (DamagedError, FileNotFoundError) as error:
        raise RecomputeError("a file that it would go on from is missing or damaged") from error
    except LimitError as error:
        raise LargeChangeError("the change reaches too much of the data") from error


def _rows(sources: Sequence[Quads], predicates: Predicates) -> int:
    counts = [source.predicates for source in sources]
    return sum(rows for count in counts for name, rows in count.items() if predicates is None or name in predicates)
