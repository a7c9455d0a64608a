"""Making an import of a file, and getting at its content wherever that is."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from quadflow.core.connections import Connection
from quadflow.core.files import digest_of
from quadflow.core.patterns import fits
from quadflow.core.scratch import scratch_file
from quadflow.core.storage import Storage
from quadflow.errors import DataError, UsageError
from quadflow.kinds.map.compile import CompiledSource, CompiledSpec
from quadflow.kinds.map.spec import MapSpec
from quadflow.kinds.map.state import Import
from quadflow.kinds.map.uploads import UPLOADS, Uploads
from quadflow.records.reading import format_of
from quadflow.remote.buckets import bucket_address
from quadflow.runtime.context import Context
from quadflow.runtime.start import still_staged


class ChangedMeanwhile(Exception):
    """A file is no longer what it was when the run looked at it."""

    def __init__(self, file: str) -> None:
        super().__init__(f"{file} changed while it was being read.")
        self.file = file


def file_import(source: CompiledSource, name: str, digest: str, size: int, format: str | None = None) -> Import:
    format = format or format_of(name, source.spec)
    if format is None:
        raise DataError(
            f"{name}: its name does not tell a format that quadflow reads. "
            "Set `format`, narrow the pattern in `sources`, or save it as .csv or .xlsx."
        )
    return Import(name + source.fragment, name, source.number, format, digest, size, source.options, source.fragment)


def source_of_upload(compiled: CompiledSpec, name: str) -> CompiledSource:
    """Its own source, or else the first source of files whose pattern fits its name, or else the first of all."""
    if not compiled.spec.takes_uploads:
        raise UsageError(f"{name} cannot be an import: the spec's `sources` name no files.")
    sources = [source for source in compiled.sources if source.spec.file]
    own = [source for source in sources if source.name == f"{UPLOADS}/{name}"]
    fitting = [source for source in sources if fits(name, source.name.rpartition("/")[2])]
    return next(iter([*own, *fitting, *sources]))


def upload_import(compiled: CompiledSpec, name: str, digest: str = "", size: int = 0) -> Import:
    return file_import(replace(source_of_upload(compiled, name), fragment=""), f"{UPLOADS}/{name}", digest, size)


def connection_of(source: CompiledSource, context: Context[MapSpec]) -> Connection | None:
    return context.connections(source.spec.connection) if source.spec.connection else None


@contextmanager
def opened(item: Import, compiled: CompiledSpec, context: Context[MapSpec]) -> Iterator[Path]:
    """The import as a file on this machine. Raises `ChangedMeanwhile` if it was not the listed one throughout."""
    if not item.stored and not item.upload and "://" not in item.file:
        with _watched(item, context.settings.project / item.file) as path:
            yield path
        return
    with scratch_file() as copy:
        if item.stored:
            _download_copy(item, item.stored, context, copy)
        else:
            try:
                _download_original(item, compiled.sources[item.source], context, copy)
            except FileNotFoundError:
                raise ChangedMeanwhile(item.file) from None
        yield copy


def discard_fetched(imports: Iterable[Import], context: Context[MapSpec]) -> None:
    """A failed run leaves its staging behind, and an answer that is an error message may quote credentials."""
    context.staging.delete(item.stored for item in imports if item.stored and not item.is_kept)


def _download_copy(item: Import, stored: str, context: Context[MapSpec], copy: Path) -> None:
    if not item.is_kept:
        with still_staged():
            context.staging.download(stored, copy)
        return
    storage = context.build.dataset.storage
    with suppress(FileNotFoundError):
        storage.download(stored, copy)
        if copy.stat().st_size == item.size:
            return
    way_out = "full=true" if item.replica else f"forget={item.part!r}"
    raise DataError(
        f"{storage.address(stored)}, the stored copy of {item.part}, is missing or damaged. "
        f"Put it back from a backup, or do without it by `--set {way_out}`."
    )


def _download_original(item: Import, source: CompiledSource, context: Context[MapSpec], copy: Path) -> None:
    if item.upload:
        Uploads(context.storage, context.spec.name).download(item.upload, item.digest, copy)
        return
    bucket = Storage.at(bucket_address(item.file), connection_of(source, context))
    key = item.file.removeprefix(f"{bucket.uri}/")
    bucket.download(key, copy)
    if bucket.stat(key).etag != item.digest:
        raise ChangedMeanwhile(item.file)


@contextmanager
def _watched(item: Import, path: Path) -> Iterator[Path]:
    def state() -> tuple[int, ...] | None:
        found = path.stat() if path.exists() else None
        return found and (found.st_ino, found.st_size, found.st_mtime_ns)

    if (before := state()) is None:
        raise ChangedMeanwhile(item.file)
    with ThreadPoolExecutor(1) as background:  # Mapping an edited chunk takes less time than hashing its file.
        digest = background.submit(digest_of, path)
        try:
            yield path
        except (DataError, OSError):
            # A file that is still being written is bound to look broken.
            if state() == before and digest.result() == item.digest:
                raise
        if state() != before or digest.result() != item.digest:
            raise ChangedMeanwhile(item.file)
