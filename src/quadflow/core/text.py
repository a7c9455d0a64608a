"""Users' files as text."""

import codecs
import gzip
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

import webencodings

from quadflow.core.progress import Advance, unwatched
from quadflow.errors import DataError

CHUNK_BYTES = 4 << 20


def suffix_of(name: str) -> str:
    """The extension that tells a file's format, such as "csv" for `Assets.CSV.gz`."""
    return PurePosixPath(name.lower().removesuffix(".gz")).suffix.removeprefix(".")


@dataclass(frozen=True)
class InputFile:
    """A file on this machine's disk, with the name that users know it by."""

    name: str
    path: Path
    encoding: str = "utf-8"
    advance: Advance = unwatched

    def byte_chunks(self) -> Iterator[bytes]:
        with self.path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if self.name.lower().endswith(".gz") else raw
            position = 0
            try:
                while chunk := stream.read(CHUNK_BYTES):
                    yield chunk
                    self.advance(raw.tell() - position)
                    position = raw.tell()
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise DataError(f"{self.name} is not a whole gzip file: {error}.") from error

    def text_chunks(self) -> Iterator[str]:
        """The text in `encoding`, or in the one that its byte order mark states."""
        encoding = webencodings.Encoding(self.encoding, codecs.lookup(self.encoding))
        try:
            yield from webencodings.iter_decode(self.byte_chunks(), encoding, errors="strict")[0]
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 25, 0) : error.end + 15].decode("ascii", "backslashreplace")
            raise DataError(
                f"{self.name} is not {error.encoding} text: see '{' '.join(near.split())}'. Name its encoding in the "
                "spec, such as `encoding: windows-1252` for a file from Excel in Western Europe or the Americas."
            ) from error

    def content(self) -> bytes:
        return b"".join(self.byte_chunks())

    def text(self) -> str:
        return "".join(self.text_chunks())

    @contextmanager
    def as_utf8(self) -> Iterator[IO[bytes]]:
        """A plain UTF-8 copy, for parsers that take nothing else."""
        with tempfile.TemporaryFile() as copy:
            copy.writelines(map(str.encode, self.text_chunks()))
            copy.seek(0)
            yield copy
