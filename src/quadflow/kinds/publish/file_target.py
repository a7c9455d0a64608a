"""A file in a folder or on S3, with its checksum and description beside it."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

import polars as pl
from msgspec.structs import replace

from quadflow.core.files import digest_of, drafts_of, replacing
from quadflow.core.hashing import fingerprint
from quadflow.core.messages import count
from quadflow.core.scratch import scratch_file
from quadflow.core.storage import Storage
from quadflow.core.text import InputFile
from quadflow.errors import DataError, QuadflowError, TransientError
from quadflow.kinds.publish.file_content import Written, is_worth_merging, write_afresh, write_merged
from quadflow.kinds.publish.gates import guard_adoption
from quadflow.kinds.publish.ledger import Publication
from quadflow.kinds.publish.snapshot import Snapshot, View, count_distinct
from quadflow.kinds.publish.spec import (
    CHECKSUM_ENDING,
    DESCRIPTION_ENDING,
    RESEND,
    PublishSpec,
    TargetSpec,
    file_address,
)
from quadflow.kinds.publish.state import FileIndex, FileMark, FileRecord
from quadflow.rdf.files import quad_frames
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.segments import NotAsWrittenError
from quadflow.rdf.vocabulary import worth_declaring
from quadflow.rdf.void import Dump, describe_dump
from quadflow.runtime.context import Context


def folder_of(context: Context[PublishSpec], file: str, connection: str | None) -> Storage:
    folder = file_address(context.settings.project, file).rpartition("/")[0]
    return Storage.at(folder or "/", context.connections(connection) if connection else None)


def marks_in(folder: Storage, names: Iterable[str]) -> dict[str, FileMark]:
    """The marks of those of the files that exist."""
    marks = {}
    for name in names:
        if folder.is_local and not Path(folder.address(name)).is_file():
            continue
        with suppress(FileNotFoundError):
            file = folder.stat(name)
            marks[name] = FileMark(file.size, file.etag)
    return marks


class FileTarget:
    def __init__(self, publication: Publication, target: TargetSpec) -> None:
        assert target.file
        self._publication, self._target, self._file = publication, target, target.file
        self._context, self._turn = publication.context, publication.turn
        self._folder = folder_of(self._context, target.file, target.connection)
        self._names = [Path(file).name for file in target.written_files]
        self._name = self._names[0]
        # The last write that a newer run could not have stopped, because it was an upload to S3.
        self.last_written: str | None = None

    def bring_up_to_date(self, doubtful: str | None = None) -> str | None:
        """What was done, if anything. `doubtful` is another run's `last_written`."""
        context, snapshot, model = self._context, self._publication.snapshot, self._context.spec.model
        if not context.dry_run:
            self._stop_older_runs()
        found = marks_in(self._folder, self._names)
        record = self._record(found)
        wanted = fingerprint(
            context.kind.engine, snapshot.fingerprint, self._target.describe, model.description, model.prefixes
        )
        if (record.fingerprint, record.marks) == (wanted, found) and not (doubtful or context.parameter(RESEND)):
            return None
        foreign_digest = self._examine_foreign(record, found)
        if context.dry_run:
            self._refuse_as_writing_would(record, found, foreign_digest)
            return f"would write {self._target}"
        with self._replacing(self._name) as export:
            is_intact = not (doubtful or context.parameter(RESEND)) and self._is_as_recorded(record, found)
            written = (is_intact and self._merge(export, record)) or self._write(export)
            digest, size = written.digest, written.size
            # The very same publication may be there from a run whose record is gone, as with `.quadflow/`.
            if foreign_digest not in (None, digest):
                raise _foreign(self._name)
            claimed = [*dict.fromkeys([*record.claimed_digests, digest])]
            self._refuse_foreign_description(record, found, claimed)
            self._save(replace(record, fingerprint=None, claimed_digests=claimed))
        self._write_beside(record, written)
        marks = marks_in(self._folder, self._names)
        self._turn.refuse_if_overtaken()  # Or the marks might be those of the rival's files.
        if (arrived := marks[self._name].size if self._name in marks else 0) != size:
            raise TransientError(f"{arrived:,} of {size:,} bytes arrived.")
        index = None
        if written.segments is not None:
            index = FileIndex(context.kind.engine, written.statements, written.segments, written.statistics)
        settled = FileRecord(self._file, self._target.connection, dict(marks), wanted, index=index)
        self._save(replace(settled, versions=snapshot.versions, exclusion=snapshot.exclusion))
        return f"{count(written.statements, 'quad' if self._target.keeps_graphs else 'triple')} to {self._target}"

    def _refuse_as_writing_would(self, record: FileRecord, found: dict[str, FileMark], foreign: str | None) -> None:
        """Only the new file's digest tells whether files without a record are the spec's own."""
        description = self._name + DESCRIPTION_ENDING
        if foreign or (description in found and description not in record.marks):
            with Path(os.devnull).open("wb") as nowhere:
                digest = self._write(nowhere).digest
            if foreign not in (None, digest):
                raise _foreign(self._name)
            self._refuse_foreign_description(record, found, [*record.claimed_digests, digest])

    def _stop_older_runs(self) -> None:
        """Without its draft, a run that is past its last look at the turns can no longer replace a file."""
        if self._folder.is_local:
            drafts = [draft for name in self._names for draft in drafts_of(Path(self._folder.address(name)))]
            self._turn.refuse_if_overtaken()  # After the listing, so none of these is a newer run's.
            for draft in drafts:
                draft.unlink(missing_ok=True)

    def _record(self, found: dict[str, FileMark]) -> FileRecord:
        ledger, root = self._publication.ledger, self._context.settings.project
        if record := ledger.file_record(self._target):
            return record
        # The spec may have named the same file in another way, or through another connection.
        for former in ledger.former_files().values():
            is_same_address = file_address(root, former.file) == file_address(root, self._file)
            if is_same_address and former.marks.get(self._name) == found.get(self._name):
                return replace(former, file=self._file, connection=self._target.connection, fingerprint=None)
        return FileRecord(self._file, self._target.connection)

    def _examine_foreign(self, record: FileRecord, found: dict[str, FileMark]) -> str | None:
        """Raises if someone else's file must stay. Returns the digest of one that may yet prove to be the same."""
        if self._name in record.marks or self._name not in found or not found[self._name].size:
            return None
        has_checksum = self._name + CHECKSUM_ENDING in found
        if not (self._target.adopt or has_checksum or record.claimed_digests):
            raise _foreign(self._name)
        with self._local_copy() as path:
            digest = digest_of(path)
            if digest in record.claimed_digests:
                return None
            if not self._target.adopt:
                return digest
            before = count_distinct(_readable_triples(InputFile(self._name, path)))
        guard_adoption(self._context, "the file", before, self._publication.triples)
        return None

    def _refuse_foreign_description(self, record: FileRecord, found: dict[str, FileMark], digests: list[str]) -> None:
        """A description without a record is the spec's if it states the digest of a file that the spec made."""
        name = self._name + DESCRIPTION_ENDING
        if name in found and name not in record.marks and not self._target.adopt:
            description = self._folder.get(name)
            if not any(digest.encode() in description for digest in digests):
                raise _foreign(name)

    def _is_as_recorded(self, record: FileRecord, found: dict[str, FileMark]) -> bool:
        return self._name in found and found[self._name] == record.marks.get(self._name)

    def _merge(self, export: IO[bytes], record: FileRecord) -> Written | None:
        """Write the old file with the difference merged in. None if that cannot be done, or would gain nothing."""
        index, target = record.index, self._target
        if not index or index.engine != self._context.kind.engine or (target.describe and not index.statistics):
            return None
        before = Snapshot.earlier(self._context, record)
        changes = self._publication.snapshot.difference(before, View.of(target)) if before else None
        if changes is None or not is_worth_merging(index, changes):
            return None
        try:
            with self._local_copy() as path, path.open("rb") as old:
                return write_merged(export, target, old, index, changes)
        except (NotAsWrittenError, FileNotFoundError):
            self._context.progress.note(f"{self._name} is not as it was published, so all of it is written again.")
            export.seek(0)
            export.truncate()
            return None

    def _write(self, export: IO[bytes]) -> Written:
        prefixes = worth_declaring(self._context.spec.model.all_prefixes)
        return write_afresh(export, self._target, self._publication.snapshot, prefixes)

    def _write_beside(self, record: FileRecord, written: Written) -> None:
        with self._replacing(self._name + CHECKSUM_ENDING) as checksum:
            checksum.write(f"{written.digest}  {self._name}\n".encode())
        name = self._name + DESCRIPTION_ENDING
        if self._target.describe:
            assert written.statistics
            syntax, is_gzipped = self._target.syntax, self._target.is_gzipped
            dump = Dump(syntax, is_gzipped, written.size, written.digest, datetime.now(UTC), written.statistics)
            stated = self._target.describe.model_dump(exclude_none=True)
            stated.setdefault("description", self._context.spec.model.description)
            with self._replacing(name) as description:
                description.write(describe_dump(dump, **stated).encode())
        elif name in record.marks:
            self._folder.delete([name])

    @contextmanager
    def _replacing(self, name: str) -> Iterator[IO[bytes]]:
        """A file that takes the named one's place in one step, if the block ends well and no newer run has begun."""
        if self._folder.is_local:
            with replacing(Path(self._folder.address(name))) as draft:
                yield draft
                self._turn.refuse_if_overtaken()
        else:
            with tempfile.TemporaryFile() as draft:
                yield draft
                draft.seek(0)
                self._turn.refuse_if_overtaken()
                self.last_written = name
                self._folder.put(name, draft)

    @contextmanager
    def _local_copy(self) -> Iterator[Path]:
        if self._folder.is_local:
            yield Path(self._folder.address(self._name))
        else:
            with scratch_file() as copy:
                self._folder.download(self._name, copy)
                yield copy

    def _save(self, record: FileRecord) -> None:
        self._publication.ledger.save(self._turn, self._target.key, record)


def _foreign(name: str) -> QuadflowError:
    return QuadflowError(
        f"{name} is there already, and this spec has no record of it. To replace it, set `adopt: true`."
    )


def _readable_triples(file: InputFile) -> Iterator[pl.DataFrame]:
    """The triples of a file that is being adopted. It need not be valid: what cannot be read does not count."""
    with suppress(DataError):
        for quads in quad_frames(RdfFile(file, base="urn:quadflow:adopted", skips_invalid=True), file.name):
            yield quads.drop("g")
