"""Users' files as bytes and text, whether they are plain, gzipped, in an archive or in memory."""

import codecs
import gzip
import io
import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import webencodings

from quadflow.core.messages import listing
from quadflow.core.patterns import ends_like, in_natural_order, is_litter
from quadflow.core.progress import Advance, unwatched
from quadflow.errors import DataError

CHUNK_BYTES = 4 << 20
_NO_PATH = Path()
# What is fetched may have a query in its name.
_GZIP = re.compile(r"(?i)\.gz(?:\?[^/]*)?\Z")
_TAR = re.compile(r"(?i)\.(?:tgz|tar\.gz|tar\.xz)(?:\?[^/]*)?\Z")
# The first bytes of files that are often taken for text, and the advice for each.
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook. End its name in .zip, .xlsx or .ods, or set `format` to one of them",
    b"\x1f\x8b": "gzipped. End its name in .gz",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. End its name in .xls, or set `format: xls`",
    b"PAR1\x15": "a Parquet file. End its name in .parquet, or set `format: parquet`",
}


class FileError(DataError):
    """A file that cannot be parsed. The line and the reason are kept apart for callers that report them their way."""

    def __init__(self, file: str, line: int | None, reason: str) -> None:
        super().__init__(f"{file}, line {line}: {reason}" if line else f"{file}: {reason}")
        self.file = file
        self.line = line
        self.reason = reason


class EncodingError(DataError):
    """Text in another encoding than the stated one. `finding` says so without advice, for where no spec states it."""

    def __init__(self, finding: str) -> None:
        super().__init__(
            f"{finding} Name its encoding in the spec, such as `encoding: windows-1252` for a file from Excel in "
            "Western Europe or the Americas."
        )
        self.finding = finding


def is_gzipped(name: str) -> bool:
    return bool(_GZIP.search(name))


def unpacked_name(name: str) -> str:
    """The name without its `.gz`."""
    return _GZIP.sub("", name)


def suffix_of(name: str) -> str:
    """The extension that tells a file's format, such as "csv" for `Assets.CSV.gz`. Any archive's is "zip"."""
    if _TAR.search(name):
        return "zip"
    stem, _, suffix = unpacked_name(name).lower().rstrip("/").rpartition("/")[2].rpartition(".")
    return suffix if stem else ""


@dataclass(frozen=True)
class InputFile:
    """A file to read, with the name that users know it by."""

    name: str
    path: Path
    encoding: str = "utf-8"
    advance: Advance = unwatched
    data: bytes | None = None  # If given, it is read in place of the path.
    member: str | None = None  # If given, the path is an archive and this is the file in it.

    @classmethod
    def in_memory(cls, name: str, data: bytes, encoding: str = "utf-8") -> "InputFile":
        return cls(name, _NO_PATH, encoding, data=data)

    @property
    def is_plain(self) -> bool:
        """Whether the path holds the content as it is, so that a library can read it from there."""
        return self.data is None and self.member is None and not self._is_gzipped

    def utf8_in_memory(self) -> bytes | None:
        """The data, if it is plain UTF-8 already. For a tiny file, a copy would cost as much as parsing does."""
        data = self.data
        if data is None or self.member or self._is_gzipped or self.encoding != "utf-8":
            return None
        if data.startswith((codecs.BOM_UTF8, *_NOT_TEXT)):
            return None
        try:
            data.decode()
        except UnicodeDecodeError:
            return None
        return data

    def members(self, pattern: str | None = None) -> list["InputFile"]:
        """The files in this archive, or those whose names end like the pattern. There is at least one."""
        with self._reading(), self._open() as raw:
            listed = _files_in_tar(raw) if self._is_tar else _files_in_zip(raw, self.name)
        names = in_natural_order(name for name in listed if not is_litter(name))
        if len(set(names)) < len(names):
            raise DataError(f"{self.name} holds two files of one name. Pack it again.")
        if not names:
            raise DataError(f"{self.name} is an empty archive.")
        chosen = [name for name in names if pattern is None or ends_like(name, [pattern])]
        if not chosen:
            raise DataError(f"{self.name} has no member {pattern!r}. It holds {listing(names, 20)}.")
        return [replace(self, name=f"{self.name}/{name}", member=name) for name in chosen]

    def byte_chunks(self) -> Iterator[bytes]:
        with self._reading(), ExitStack() as stack:
            raw = stack.enter_context(self._open())
            stream: IO[bytes] | gzip.GzipFile = raw
            if self.member is not None and self._is_tar:
                archive = stack.enter_context(tarfile.open(fileobj=raw))
                entry = next(entry for entry in archive if entry.name == self.member)
                stream = archive.extractfile(entry) or io.BytesIO()
            elif self.member is not None:
                stream = stack.enter_context(zipfile.ZipFile(raw).open(self.member))
            position = raw.tell()
            if self._is_gzipped:
                stream = gzip.GzipFile(fileobj=stream)
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk
                self.advance(raw.tell() - position)
                position = raw.tell()
            if self._is_gzipped and not raw.tell():
                raise EOFError("it has no bytes")

    def text_chunks(self) -> Iterator[str]:
        """The text in `encoding`, or in the one that its byte order mark states."""
        encoding = webencodings.Encoding(self.encoding, codecs.lookup(self.encoding))
        try:
            yield from webencodings.iter_decode(self._bytes_of_text(), encoding, errors="strict")[0]
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 25, 0) : error.end + 15].decode("ascii", "backslashreplace")
            finding = f"{self.name} is not {error.encoding} text: see '{' '.join(near.split())}'."
            raise EncodingError(finding) from error

    def content(self) -> bytes:
        return b"".join(self.byte_chunks())

    def text(self) -> str:
        return "".join(self.text_chunks())

    @contextmanager
    def as_utf8(self) -> Iterator[IO[bytes]]:
        """A plain UTF-8 copy, for parsers that take nothing else. Only a large one goes to disk."""
        with tempfile.SpooledTemporaryFile(CHUNK_BYTES) as copy:
            for chunk in self.text_chunks():
                copy.write(chunk.encode())
            copy.seek(0)
            yield copy

    @property
    def _is_gzipped(self) -> bool:
        return is_gzipped(self.name)

    @property
    def _is_tar(self) -> bool:
        return bool(_TAR.search(self.name.removesuffix(f"/{self.member}")))

    def _open(self) -> IO[bytes]:
        return self.path.open("rb") if self.data is None else io.BytesIO(self.data)

    def _bytes_of_text(self) -> Iterator[bytes]:
        chunks = self.byte_chunks()
        first = next(chunks, b"")
        for start, advice in _NOT_TEXT.items():
            if first.startswith(start):
                raise DataError(f"{self.name} is not text: it is {advice}.")
        yield first
        yield from chunks

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except PermissionError as error:
            raise DataError(f"{self.name} cannot be read: {error.strerror}. Let this user read it.") from error
        except NotImplementedError as error:
            raise DataError(f"{self.name} cannot be unpacked: {error}. Pack it again with Deflate.") from error
        except (gzip.BadGzipFile, zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, EOFError, zlib.error) as error:
            packing = "gzip file" if self._is_gzipped else "zip archive"
            if self._is_tar:
                packing = "tar archive"
            raise DataError(f"{self.name} is not a whole {packing}: {error}.") from error


def _files_in_zip(raw: IO[bytes], name: str) -> list[str]:
    with zipfile.ZipFile(raw) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    if any(entry.flag_bits & 1 for entry in entries):
        raise DataError(f"{name} is protected by a password. Pack it again without one.")
    return [entry.filename for entry in entries]


def _files_in_tar(raw: IO[bytes]) -> list[str]:
    with tarfile.open(fileobj=raw) as archive:
        names = [entry.name for entry in archive if not entry.isdir()]
        if link := next((entry.name for entry in archive if not entry.isdir() and not entry.isfile()), None):
            raise tarfile.TarError(f"{link} is a link, not a file")
        while archive.fileobj.read(CHUNK_BYTES):  # Only at its end does the compression check the content.
            pass
    return names
