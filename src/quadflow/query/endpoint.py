"""Answering queries for a long time: indexes that follow their datasets, and workers that can be stopped."""

import shutil
import tempfile
import threading
import time
import weakref
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from quadflow.core.parallel import WORKERS
from quadflow.core.scratch import scratch_folder
from quadflow.core.storage import Storage
from quadflow.datasets.catalog import Catalog
from quadflow.datasets.version import Quads, Version
from quadflow.errors import NotBuiltError, TransientError
from quadflow.query import index
from quadflow.query.evaluation import Query, evaluate
from quadflow.query.workers import Limits, Workers

MOST_INDEXES = 8
CATCH_UP_SECONDS = 10
_FIRST_LOAD_SECONDS = 120
_BUILDERS = 2


@dataclass(frozen=True)
class Reply:
    body: IO[bytes]  # The reader closes it.
    media_type: str
    versions: dict[str, int]
    is_stale: bool  # Whether newer versions are still being loaded.


class _Index:
    """Its folder lasts as long as any query or successor refers to it."""

    def __init__(self, parent: Path, sources: Sequence[Quads]) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.sources = sources
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def serves(self, sources: Sequence[Quads]) -> bool:
        """Whether it has their quads, or has been brought past them by another request."""
        return all(
            own.data_id == wanted.data_id or (isinstance(own, Version) and own.is_latest)
            for own, wanted in zip(self.sources, sources, strict=True)
        )


@dataclass
class _View:
    """One choice of datasets. Each has its own index, so that no query can see more than it may."""

    index: _Index | None = None
    building: Future[None] | None = None
    building_since: float = 0


class Endpoint:
    def __init__(self, cache: Path, limits: Limits) -> None:
        self.limits = limits
        self.workers = Workers(max(WORKERS, 2))
        self._cleanup = ExitStack()
        self._folder = self._cleanup.enter_context(scratch_folder(cache / "indexes"))
        self._builders = Workers(_BUILDERS)
        self._views: dict[tuple[str, ...], _View] = {}  # The one used last stands last.
        self._versions: dict[str, Quads] = {}
        self._lock = threading.Lock()

    def sources(self, catalog: Catalog, names: Iterable[str], *, skip_unbuilt: bool = False) -> list[Quads]:
        """The current versions."""
        found = []
        for name in sorted(names):
            known = self._versions.get(name)
            if not (isinstance(known, Version) and known.is_latest):
                try:
                    known = self._versions[name] = catalog.read(name)
                except NotBuiltError:
                    if skip_unbuilt:
                        continue
                    raise
            found.append(known)
        return found

    def ask(self, query: Query, sources: Sequence[Quads]) -> Reply:
        """It blocks. The answer is from these versions or later ones, unless loading them takes long."""
        current, is_stale = self._index(sources)
        with tempfile.NamedTemporaryFile(dir=self._folder) as file:
            media_type = self.workers.call(evaluate, query, current.folder, Path(file.name), limits=self.limits)
            body = Path(file.name).open("rb")  # noqa: SIM115
        versions = {own.name: own.number for own in current.sources if isinstance(own, Version)}
        return Reply(body, media_type, versions, is_stale)

    def close(self) -> None:
        self.workers.close()
        self._builders.close()
        self._cleanup.close()

    def _index(self, sources: Sequence[Quads]) -> tuple[_Index, bool]:
        key = tuple(source.name for source in sources)
        while True:
            with self._lock:
                view = self._views[key] = self._views.pop(key, _View())
                if len(self._views) > MOST_INDEXES:
                    del self._views[next(iter(self._views))]
                if view.index and not view.index.folder.is_dir():  # Someone has emptied the cache.
                    view.index = None
                if view.index and view.index.serves(sources):
                    return view.index, False
                if view.building is None or view.building.done():
                    view.building, view.building_since = Future(), time.monotonic()
                    threading.Thread(target=self._build, args=(view, sources, view.building), daemon=True).start()
                building, patience = view.building, view.building_since + CATCH_UP_SECONDS - time.monotonic()
            if wait([building], max(patience, 0) if view.index else _FIRST_LOAD_SECONDS).done:
                building.result()
            elif view.index:
                return view.index, True
            else:
                raise TransientError("The datasets are still being indexed. Try again shortly.")

    def _build(self, view: _View, sources: Sequence[Quads], building: Future[None]) -> None:
        try:
            view.index = self._successor(view.index, sources)
        except Exception as error:
            if not isinstance(error, TransientError):
                view.index = None  # The fault may lie in it.
            building.set_exception(error)
        else:
            building.set_result(None)

    def _successor(self, old: _Index | None, sources: Sequence[Quads]) -> _Index:
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        new = _Index(self._folder, list(map(_portable, sources)))
        self._builders.call(index.build, new.folder, new.sources, old and old.folder, old.sources if old else [])
        return new


def _portable(source: Quads) -> Quads:
    """Without its open store and cached parts, which need not travel to a worker."""
    if isinstance(source, Version):
        return replace(source, storage=Storage(source.storage.uri, source.storage.s3))
    return source
