"""An import, and getting at its content wherever that is."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from quadflow.core.files import digest_of
from quadflow.core.patterns import fits
from quadflow.core.scratch import scratch_file
from quadflow.errors import DataError, UsageError
from quadflow.kinds.map import fetching, uploads
from quadflow.kinds.map.buckets import bucket_of
from quadflow.kinds.map.recipe import Recipe
from quadflow.kinds.map.sources import SourceSpec
from quadflow.kinds.map.uploads import Uploads
from quadflow.runtime.build import Build

ARCHIVE = "_files"


class ChangedMeanwhile(Exception):
    """A file is no longer what it was when the run looked at it."""


@dataclass(frozen=True)
class Import:
    """One file or one fetch, which becomes one part."""

    part: str
    file: str  # What users call it.
    source: int
    format: str
    digest: str
    size: int
    stored: str | None = None  # A copy in the run's staging or, below `ARCHIVE`, beside the dataset.
    arrival: int = 0  # Orders archived imports.
    origin: str = ""  # For an incremental fetch, the digest of what was asked.
    options: dict[str, Any] = field(default_factory=dict)  # How an archived file was read when it was last there.
    fixed_options: dict[str, Any] = field(default_factory=dict)  # Those that now go before its source's.

    @property
    def is_archived(self) -> bool:
        return bool(self.stored and self.stored.startswith(ARCHIVE))

    def read_as(self, recipe: Recipe) -> SourceSpec:
        return recipe.sources[self.source].spec.model_copy(update=self.fixed_options)

    @property
    def upload(self) -> str | None:
        """Its name, if it was uploaded."""
        folder, _, name = self.file.partition("/")
        return name if folder == uploads.FOLDER else None


def upload_import(recipe: Recipe, name: str, digest: str = "", size: int = 0) -> Import:
    """An upload is read as the first source of files whose pattern fits its name, or else as the first of all."""
    numbers = [number for number, source in enumerate(recipe.sources) if source.spec.file]
    if recipe.spec.rml or not numbers:
        raise UsageError(f"{name} cannot be an import: the spec's `sources` name no files.")
    fitting = (n for n in numbers if fits(name, (recipe.sources[n].spec.file or "").rpartition("/")[2]))
    number, file = next(fitting, numbers[0]), f"{uploads.FOLDER}/{name}"
    return Import(file, file, number, fetching.format_of(recipe.sources[number].spec, name), digest, size)


@contextmanager
def opened(item: Import, recipe: Recipe, build: Build) -> Iterator[Path]:
    """The import as a file on this machine. Raises `ChangedMeanwhile` if that was not so from start to end."""
    if not item.stored and not item.upload and "://" not in item.file:
        with _watched(build.context.settings.project / item.file, item.digest) as path:
            yield path
        return
    with scratch_file() as copy:
        if item.stored:
            (build.dataset.storage if item.is_archived else build.staging).download(item.stored, copy)
        elif item.upload:
            try:
                stored = Uploads(build.context.storage, build.dataset.name).storage
                stored.download(Uploads.key(item.upload, item.digest), copy)
            except FileNotFoundError:
                raise ChangedMeanwhile from None
        else:
            bucket = bucket_of(recipe.sources[item.source].spec, build.context.connections)
            key = item.file.removeprefix(f"{bucket.uri}/")
            try:
                bucket.download(key, copy)
                if bucket.stat(key).etag != item.digest:
                    raise ChangedMeanwhile
            except FileNotFoundError:
                raise ChangedMeanwhile from None
        yield copy


@contextmanager
def _watched(path: Path, digest: str) -> Iterator[Path]:
    def state() -> tuple[int, ...] | None:
        found = path.stat() if path.exists() else None
        return found and (found.st_ino, found.st_size, found.st_mtime_ns)

    before = state()
    try:
        if before is None or digest_of(path) != digest:
            raise ChangedMeanwhile
        yield path
    except (DataError, OSError):
        # A file that is still being written is bound to look broken.
        if state() == before:
            raise
    if state() != before:
        raise ChangedMeanwhile
