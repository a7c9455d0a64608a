"""Asking a project's datasets from one process: the command's, or a user's own."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol

from quadflow.datasets.catalog import Catalog
from quadflow.datasets.version import Quads
from quadflow.errors import UsageError
from quadflow.sparql.algebra import Query
from quadflow.sparql.engine.answers import Answer, answer
from quadflow.sparql.engine.cache import Cache
from quadflow.sparql.parser import parse

if TYPE_CHECKING:
    import pandas as pd


class Datasets(Protocol):
    """What a query needs of a `Workspace`."""

    @property
    def catalog(self) -> Catalog: ...

    def dataset_name(self, name: str) -> str: ...

    def built_names(self) -> list[str]: ...

    def prefixes(self) -> dict[str, str]: ...


def read_datasets(workspace: Datasets, references: Iterable[str] | None) -> list[Quads]:
    """Each reference is NAME or NAME@VERSION. With None, all the datasets that are built."""
    if references is None:
        return [workspace.catalog.read(name) for name in workspace.built_names()]
    sources = []
    for reference in dict.fromkeys(references):
        name, at, number = reference.partition("@")
        if at and not re.fullmatch("[0-9]{1,18}", number):
            raise UsageError(f"{reference!r} has no version number after the @. `quadflow history {name}` lists them.")
        sources.append(workspace.catalog.read(workspace.dataset_name(name), int(number) if at else None))
    return sources


class Session:
    """The queries of one `Project`, which share a cache."""

    def __init__(self) -> None:
        self._cache = Cache()

    def frame(self, workspace: Datasets, text: str, datasets: Iterable[str] | None, *, as_text: bool) -> "pd.DataFrame":
        from quadflow.query.dataframes import as_dataframe  # The command does without pandas.

        query = parse(text, workspace.prefixes())
        if query.form == "ASK":
            raise UsageError("An ASK query has no rows. Give it to `ask`.")
        result = self._answer(query, workspace, datasets)
        assert not isinstance(result, bool)
        return as_dataframe(result.frame, as_text=as_text)

    def ask(self, workspace: Datasets, text: str, datasets: Iterable[str] | None) -> bool:
        query = parse(text, workspace.prefixes())
        if query.form != "ASK":
            raise UsageError("This is not an ASK query, so its answer is neither true nor false.")
        return self._answer(query, workspace, datasets) is True

    def _answer(self, query: Query, workspace: Datasets, datasets: Iterable[str] | None) -> Answer:
        return answer(query, read_datasets(workspace, datasets), cache=self._cache)
