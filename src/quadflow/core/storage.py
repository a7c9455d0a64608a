"""Files under a folder or an S3 address: the only thing that the tasks of a run share."""

import errno
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

import msgspec
from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import LocalStore, S3Store

from quadflow.core.connections import Connection, Connections
from quadflow.core.s3 import S3Access
from quadflow.core.settings import Settings
from quadflow.errors import DamagedError, QuadflowError, TransientError, UsageError

if TYPE_CHECKING:
    import polars as pl

_ENVIRONMENT_FILE = "environment.json"
_SIGNS_OF_USE = frozenset({"datasets", "runs"})
_DEFAULT = "the default environment"


@dataclass(frozen=True)
class StoredFile:
    name: str
    size: int
    modified: datetime
    etag: str | None

    @classmethod
    def of(cls, listed: Any) -> "StoredFile":
        return cls(listed["path"], listed["size"], listed["last_modified"], listed["e_tag"])


@dataclass(frozen=True)
class Storage:
    uri: str
    s3: S3Access | None = field(default=None, repr=False)
    claim: "Claim | None" = field(default=None, repr=False, compare=False)  # Of a project's own storage.

    @classmethod
    def at(cls, address: str, connection: Connection | None = None) -> "Storage":
        """A folder, a `file://` URI or an `s3://` address, the last with an optional connection of type `aws`."""
        if address.startswith("s3://"):
            return cls(address.rstrip("/"), S3Access.of(connection))
        if address.startswith("file://"):
            return cls(unquote(urlsplit(address).path))
        if "://" in address:
            raise UsageError(f"Cannot use {address!r} as storage. Give a folder or an s3:// address.")
        return cls(str(Path(address).resolve()))

    @classmethod
    def from_settings(cls, settings: Settings, connections: Connections) -> "Storage":
        if not settings.storage:
            raise UsageError("Set QUADFLOW_STORAGE to a folder or an s3:// address that every worker can reach.")
        conn_id = settings.storage_connection
        storage = cls.at(settings.storage, connections(conn_id) if conn_id else None)
        return cls(storage.uri, storage.s3, Claim(storage, settings.environment))

    def __truediv__(self, folder: str) -> "Storage":
        return Storage(self.address(folder), self.s3, self.claim)

    def address(self, name: str) -> str:
        return f"{self.uri}/{name}"

    @property
    def is_local(self) -> bool:
        return self.s3 is None

    @property
    def options(self) -> dict[str, str]:
        """The `storage_options` of Delta Lake and Polars. Ask for each use, since temporary keys expire."""
        return self.s3.delta_options() if self.s3 else {}

    def __reduce__(self) -> tuple[type["Storage"], tuple[str, S3Access | None]]:
        """Another process gets the address and the access, and makes a client of its own."""
        return Storage, (self.uri, self.s3)

    def require_writable(self) -> None:
        """Raises if the storage belongs to another environment. Every write starts with it."""
        if self.claim:
            self.claim.require()

    def fetch_folder(self, folder: str) -> None:
        """Call it before a library reads a folder by its address. Only an overlay has to do anything for that."""

    def put(self, name: str, content: bytes | Path | IO[bytes]) -> None:
        """Write a file; readers see all of it or none."""
        self.require_writable()
        try:
            with self._reachable():
                self._store.put(name, content)
        except FileNotFoundError as error:
            if self.is_local:
                raise
            raise self._no_bucket() from error

    def get(self, name: str) -> bytes:
        """Raises `FileNotFoundError` if there is no such file."""
        with self._reading(name):
            return bytes(self._store.get(name).bytes())

    def download(self, name: str, target: Path) -> None:
        with self._reading(name), target.open("wb") as copy:
            copy.writelines(self._store.get(name).stream())

    def stat(self, name: str) -> StoredFile:
        with self._reading(name):
            return StoredFile.of(self._store.head(name))

    def size(self, name: str) -> int | None:
        """None if there is no such file."""
        with suppress(FileNotFoundError):
            return self.stat(name).size
        return None

    def files(self, folder: str = "", *, after: str | None = None) -> list[StoredFile]:
        """Everything below a folder, at any depth. With `after`, only the names that sort after that one."""
        if self._is_absent:
            return []
        with self._reachable():
            found = self._store.list(folder or None, offset=after).collect()
        return list(map(StoredFile.of, found))

    def sizes(self) -> dict[str, int]:
        """The size of each file directly below."""
        if self._is_absent:
            return {}
        with self._reachable():
            return {file["path"]: file["size"] for file in self._store.list_with_delimiter()["objects"]}

    def folders(self) -> list[str]:
        """The names of those directly below."""
        if self._is_absent:
            return []
        with self._reachable():
            return list(self._store.list_with_delimiter()["common_prefixes"])

    def drop_unfinished(self, cutoff: datetime, pattern: str = "**/*") -> None:
        """In a folder, a writer that is killed leaves `NAME#1`, which no listing shows."""
        if not self.is_local:
            return
        for path in list(Path(self.uri).glob(f"{pattern}#*")):
            with suppress(FileNotFoundError):
                if re.search(r"#[0-9]+\Z", path.name) and path.is_file() and path.stat().st_mtime < cutoff.timestamp():
                    path.unlink()

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            self.require_writable()
            with suppress(FileNotFoundError), self._reachable():
                self._store.delete(name)

    def move(self, name: str, new_name: str) -> None:
        self.require_writable()
        with self._reachable():
            self._store.rename(name, new_name)
        if self.is_local:
            with suppress(OSError):  # Like a deletion, a move leaves no empty folders.
                os.removedirs(Path(self.uri, name).parent)

    def clear(self, folder: str = "") -> None:
        self.delete(file.name for file in self.files(folder))
        if self.is_local:
            with suppress(OSError):
                Path(self.uri, folder).rmdir()

    def put_json(self, name: str, value: Any) -> None:
        """The value may be, or hold, msgspec Structs."""
        self.put(name, json.dumps(value, default=msgspec.to_builtins).encode())

    def get_json(self, name: str) -> Any:
        """None if there is no such file."""
        try:
            return json.loads(self.get(name))
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise self.damaged(name) from error

    def put_frame(self, name: str, frame: "pl.DataFrame", *, for_scans: bool = False) -> int:
        """Write a Parquet file and return its size. `for_scans` gives it small row groups with statistics."""
        import polars as pl

        buffer, metadata = io.BytesIO(), None
        if for_scans:  # Parquet stores an enumeration as text, and only this note would tell a reader otherwise.
            frame.clear().cast({pl.Enum: pl.String}).write_parquet(empty := io.BytesIO())
            metadata = pl.read_parquet_metadata(empty.getvalue())
        frame.write_parquet(
            buffer,
            compression_level=1,
            statistics=for_scans,
            row_group_size=16_384 if for_scans else 200_000,
            metadata=metadata,
        )
        self.put(name, buffer.getvalue())
        return buffer.tell()

    def get_frame(self, name: str, columns: list[str] | None = None, where: "pl.Expr | None" = None) -> "pl.DataFrame":
        import polars as pl  # Slow to import, and DAG parsing must not.

        content = self.get(name)
        try:
            rows = pl.scan_parquet(content) if where is None else pl.scan_parquet(content).filter(where)
            # The streaming engine, which `read_parquet` uses, takes a third longer over small row groups.
            return rows.select(columns or pl.all()).collect(engine="in-memory")
        except (pl.exceptions.ComputeError, pl.exceptions.PanicException, OSError) as error:
            raise self.damaged(name) from error

    def scan(self, names: list[str], schema: Mapping[str, Any]) -> "pl.LazyFrame":
        """Parquet files as one lazy frame, which reads only the row groups and columns that a query needs."""
        import polars as pl

        return pl.scan_parquet(
            [self.address(name) for name in names],
            schema=schema,
            glob=False,
            hive_partitioning=False,
            storage_options=self.options or None,
            credential_provider=None,
        )

    def _no_bucket(self) -> QuadflowError:
        return QuadflowError(f"The bucket {urlsplit(self.uri).netloc} does not exist.")

    def damaged(self, name: str) -> DamagedError:
        return DamagedError(f"{self.address(name)} is damaged. Put it back from a backup, or delete it.")

    @property
    def _is_absent(self) -> bool:
        return self.is_local and not Path(self.uri).is_dir()

    @cached_property
    def _store(self) -> LocalStore | S3Store:
        return self.s3.store(self.uri) if self.s3 else LocalStore(self.uri, mkdir=True, automatic_cleanup=True)

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        if self._is_absent:  # Opening the store would make the folder.
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.address(name))
        with self._reachable():
            yield

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except (PermissionDeniedError, UnauthenticatedError) as error:
            raise QuadflowError(f"Storage at {self.uri} refuses these credentials.") from error
        except BaseError as error:
            if "<Code>NoSuchBucket</Code>" in str(error):  # obstore gives S3's code for a listing no type of its own.
                raise self._no_bucket() from error
            raise TransientError(f"Storage at {self.uri} failed: {str(error).splitlines()[0]}") from error


@dataclass
class Claim:
    """Storage belongs to the environment that first wrote to it. Only a named one leaves a file that says so."""

    storage: Storage
    environment: str
    _is_settled: bool = False

    def require(self) -> None:
        if not self._is_settled:
            if self.check():
                self.take()
            self._is_settled = True

    def check(self) -> bool:
        """Raises if the storage is another environment's. Returns whether it is nobody's yet."""
        owner = self.storage.get_json(_ENVIRONMENT_FILE)
        if owner is None and self.environment:
            if _SIGNS_OF_USE.isdisjoint(self.storage.folders()):
                return True
            owner = self.storage.get_json(_ENVIRONMENT_FILE)  # Those folders may be from a run that began just now.
        if (owner or "") != self.environment:
            theirs, ours = (f"the environment {name!r}" if name else _DEFAULT for name in (owner, self.environment))
            option = f" --env {self.environment}" if self.environment else ""
            raise UsageError(
                f"The storage at {self.storage.uri} belongs to {theirs}, and this is {ours}. Choose the environment "
                f"with --env or QUADFLOW_ENV, or other storage with QUADFLOW_STORAGE. To hand this storage over for "
                f"good, use `quadflow claim{option}`."
            )
        return False

    def take(self) -> None:
        self.storage.put_json(_ENVIRONMENT_FILE, self.environment)
