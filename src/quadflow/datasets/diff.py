"""The earlier form of `changes`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from quadflow.datasets.changes import changes
from quadflow.datasets.version import FileReaders, Version

Files = FileReaders


@dataclass
class _Source:
    data_id: str
    files: Files

    def readers(self) -> Files:
        return self.files


def files_of(version: Version) -> Files:
    return {version.storage.address(path): read for path, read in version.readers().items()}


def diff_files(before: Files, after: Files, spell: Callable[[pl.DataFrame], pl.Series]) -> Iterator[pl.DataFrame]:
    old: Any = _Source("before", before)
    new: Any = _Source("after", after)
    return changes([old], [new], spell)
