"""Answering queries for a long time, in workers that keep a cache and can be stopped."""

import tempfile
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

from quadflow.core.parallel import WORKERS
from quadflow.core.scratch import scratch_folder
from quadflow.core.settings import ONTOLOGIES
from quadflow.datasets.version import Quads, Version
from quadflow.errors import NotBuiltError
from quadflow.query.request import QueryRequest
from quadflow.query.workers import Limits, Workers
from quadflow.sparql.engine.answers import answer
from quadflow.sparql.engine.cache import Cache

if TYPE_CHECKING:
    from quadflow.datasets.catalog import Catalog  # A worker starts sooner without Delta Lake.

T = TypeVar("T")

# Shares of a worker's memory limit: for its cache, and for all that it may keep between two queries.
_CACHE_SHARE = 0.4
_IDLE_SHARE = 0.75


@dataclass(frozen=True)
class Reply:
    body: IO[bytes]  # The reader closes it.
    media_type: str
    versions: dict[str, int]


class Endpoint:
    def __init__(self, scratch: Path, limits: Limits) -> None:
        self.limits = limits
        self._workers = Workers(max(WORKERS, 2), idle_megabytes=int(_IDLE_SHARE * limits.megabytes))
        self._cleanup = ExitStack()
        self._folder = self._cleanup.enter_context(scratch_folder(scratch / "answers"))
        self._versions: dict[str, Quads] = {}
        self._results: dict[str, tuple[str, dict[Hashable, Any]]] = {}  # By dataset, with the `data_id` that gave them.

    def sources(self, catalog: "Catalog", names: Iterable[str], *, skip_unbuilt: bool = False) -> list[Quads]:
        """The current versions."""
        found = []
        for name in sorted(names):
            known = self._versions.get(name)
            # The ontologies can change in their files, without a commit.
            if name == ONTOLOGIES or not (isinstance(known, Version) and known.is_latest):
                try:
                    known = self._versions[name] = catalog.read(name)
                except NotBuiltError:
                    if skip_unbuilt:
                        continue
                    raise
            found.append(known)
        return found

    def ask(self, request: QueryRequest, sources: Sequence[Quads]) -> Reply:
        """It blocks. The answer goes to a file first, so that a failure midway cannot pass for a short result."""
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)  # Someone may have emptied the scratch folder.
        with tempfile.NamedTemporaryFile(dir=self._folder) as file:
            arguments = request, list(map(_portable, sources)), Path(file.name), self.limits.megabytes
            media_type = self._workers.call(_answer_into, *arguments, limits=self.limits)
            body = Path(file.name).open("rb")  # noqa: SIM115
        versions = {source.name: source.number for source in sources if isinstance(source, Version)}
        return Reply(body, media_type, versions)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function in a worker, under the limits of a query. It blocks."""
        return self._workers.call(function, *arguments, limits=self.limits)

    def compute(self, function: Callable[..., T], sources: Sequence[Quads], *arguments: Any) -> T:
        """`call` a function of the sources."""
        return self.call(function, list(map(_portable, sources)), *arguments)

    def compute_once(self, function: Callable[..., T], source: Quads, *arguments: Hashable) -> T:
        """Like `compute` for one dataset, but the result is kept until its quads change."""
        data_id, results = self._results.get(source.name, (None, {}))
        if data_id != source.data_id:
            results = {}
            self._results[source.name] = source.data_id, results
        key = function, arguments
        if key not in results:
            results[key] = self.compute(function, [source], *arguments)
        result: T = results[key]
        return result

    def close(self) -> None:
        self._workers.close()
        self._cleanup.close()


def _portable(source: Quads) -> Quads:
    """Without its open store and its table of parts, which need not travel to a worker."""
    return replace(source, storage=replace(source.storage)) if isinstance(source, Version) else source


# What follows runs in a worker.

_last_versions: dict[str, Version] = {}


def _answer_into(request: QueryRequest, sources: list[Quads], target: Path, megabytes: int) -> str:
    result = answer(request.parsed(), list(map(_reused, sources)), cache=_cache(megabytes), megabytes=megabytes)
    with target.open("wb") as file:
        return request.write(result, file)


def _reused(source: Quads) -> Quads:
    """The same version as this worker had before, which has counted its predicates and listed its files already."""
    if not isinstance(source, Version):
        return source
    known = _last_versions.get(source.name)
    if known is None or known.token != source.token or known.damaged_files:
        known = _last_versions[source.name] = source
    return known


@cache
def _cache(megabytes: int) -> Cache:
    return Cache(int(_CACHE_SHARE * megabytes))
