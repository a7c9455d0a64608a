"""A file in a folder or on S3, with its checksum and description beside it."""

import glob
import hashlib
import io
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO, Any

import polars as pl

from quadflow.core.files import replacing
from quadflow.core.messages import count
from quadflow.core.parallel import ordered_map
from quadflow.core.storage import Storage
from quadflow.errors import ConflictError, QuadflowError, TransientError
from quadflow.kinds.publish.content import Content, identity
from quadflow.kinds.publish.ledger import Ledger
from quadflow.kinds.publish.ordering import merge, sorted_in_memory
from quadflow.kinds.publish.spec import PublishSpec, TargetSpec
from quadflow.rdf import spelling
from quadflow.rdf.vocabulary import worth_declaring
from quadflow.rdf.void import Dump, Statistics, describe_dump
from quadflow.rdf.writing import gzipped, sorted_lines, spell
from quadflow.runtime.build import fingerprint
from quadflow.runtime.context import Context

_FOREIGN = "The file is there already, and this spec has no record of it. To replace it, set `adopt: true`."


class FileTarget:
    def __init__(self, context: Context[PublishSpec], target: TargetSpec, content: Content) -> None:
        assert target.file
        self._context, self._target, self._content = context, target, content
        address = target.file if target.file.startswith("s3://") else str(context.settings.project / target.file)
        folder, _, self._name = address.rpartition("/")
        self._folder = Storage.at(folder or "/", context.connections(target.connection) if target.connection else None)
        self._checksum_name, self._description_name = f"{self._name}.sha256", f"{self._name}.void.ttl"
        self._ledger = Ledger(context)
        self._triples = 0

    def bring_up_to_date(self) -> str | None:
        """What was done, if anything."""
        record, found = self._ledger.record(self._target), self._stamps()
        model = self._context.spec.model
        recipe = fingerprint(self._content.id, self._target.describe, model.description, model.prefixes)
        if (record.get("recipe"), record.get("stamps")) == (recipe, found) and not self._context.parameters["resend"]:
            return None
        is_foreign = not record and not self._target.adopt and bool(found.get(self._name, [0])[0])
        if is_foreign and self._checksum_name not in found:
            raise QuadflowError(_FOREIGN)
        if self._context.dry_run:
            return f"would write {self._target}"
        with self._replacement() as export:
            statistics = Statistics()
            sha256 = self._write(export, statistics)
            size, checksum = export.tell(), f"{sha256}  {self._name}\n".encode()
            # The very same publication may be there from a run whose record is gone, as with `.quadflow/`.
            if is_foreign and (found[self._name][0], self._folder.get(self._checksum_name)) != (size, checksum):
                raise QuadflowError(_FOREIGN)
            if identity(self._ledger.passed["content"]) != self._content.id:
                raise ConflictError("Another run has published other data meanwhile, so this one stops.")
            self._folder.drop_unfinished(datetime.now(UTC) - timedelta(days=1), glob.escape(self._name))
            # The claim comes first, so that a run that is killed between the files still owns them.
            self._ledger.save(self._target, {"content": record.get("content"), "stamps": found})
        if (arrived := self._folder.stat(self._name).size) != size:
            raise TransientError(f"{arrived:,} of {size:,} bytes arrived.")
        self._folder.put(self._checksum_name, checksum)
        if self._target.describe:
            is_gzipped = self._name.lower().endswith(".gz")
            dump = Dump(self._target.syntax, is_gzipped, size, sha256, datetime.now(UTC), statistics)
            stated = {"description": model.description} | self._target.describe.model_dump(exclude_none=True)
            turtle = describe_dump(dump, **stated).encode()
            self._folder.put(self._description_name, turtle)
        elif self._description_name in record.get("stamps", ()):
            self._folder.delete([self._description_name])
        self._ledger.save(self._target, {"content": self._content.ticket, "recipe": recipe, "stamps": self._stamps()})
        return f"{count(self._triples, 'quad' if self._target.keeps_graphs else 'triple')} to {self._target}"

    def _stamps(self) -> dict[str, Any]:
        """Changes when anyone touches the files."""
        stamps: dict[str, Any] = {}
        for name in [self._name, self._checksum_name, *[self._description_name] * bool(self._target.describe)]:
            if self._folder.is_local and not Path(self._folder.address(name)).is_file():
                continue  # Asking the storage would make the folder, even in a dry run.
            with suppress(FileNotFoundError):
                file = self._folder.stat(name)
                stamps[name] = [file.size, file.etag]
        return stamps

    def _write(self, export: IO[bytes], statistics: Statistics) -> str:
        pieces = self._pieces(statistics)
        digest = hashlib.sha256()
        with ThreadPoolExecutor(1) as hasher:
            for piece in gzipped(pieces) if self._name.lower().endswith(".gz") else pieces:
                hashing = hasher.submit(digest.update, piece)
                export.write(piece)
                hashing.result()
        export.flush()
        return digest.hexdigest()

    def _pieces(self, statistics: Statistics) -> Iterator[bytes]:
        target, graphs = self._target, self._target.keeps_graphs
        ranges = sorted_in_memory(self._content.frames("Sorting", ["s", "p", "o", *["g"] * graphs]))
        if ranges and target.syntax == "ntriples" and not target.describe:
            for triples, piece in ordered_map(lambda slices: _ntriples(merge(slices)), ranges):
                self._triples += triples
                yield piece
            return
        if ranges:
            chunks = ordered_map(lambda slices: spelling.lines(merge(slices), graphs=graphs), ranges)
        else:
            chunks = sorted_lines(self._content.frames("Sorting on disk"), graphs=graphs)
        chunks = self._counted(statistics.watch(chunks) if target.describe else chunks)
        yield from spell(chunks, target.syntax, worth_declaring(self._context.spec.model.all_prefixes))

    @contextmanager
    def _replacement(self) -> Iterator[IO[bytes]]:
        """A file that takes the target's place in one step, if the block ends well."""
        if self._folder.is_local:
            with replacing(Path(self._folder.address(self._name))) as export:
                yield export
        else:
            with tempfile.TemporaryFile() as export:
                yield export
                export.seek(0)
                self._folder.put(self._name, export)

    def _counted(self, chunks: Iterable[pl.Series]) -> Iterator[pl.Series]:
        for lines in chunks:
            self._triples += len(lines)
            yield lines


def _ntriples(triples: pl.DataFrame) -> tuple[int, bytes]:
    buffer = io.BytesIO()
    triples.write_csv(buffer, include_header=False, separator=" ", line_terminator=" .\n", quote_style="never")
    return triples.height, buffer.getvalue()
