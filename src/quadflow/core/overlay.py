"""Storage that can be thrown away: it shows what another holds, and keeps all changes to itself."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from quadflow.core.parallel import ordered_map
from quadflow.core.scratch import scratch_folder
from quadflow.core.storage import Storage, StoredFile

if TYPE_CHECKING:
    import polars as pl


@contextmanager
def overlay_on(storage: Storage) -> Iterator["Overlay"]:
    with scratch_folder() as folder:
        yield Overlay(str(folder.resolve()), below=storage)


@dataclass(frozen=True, kw_only=True)
class Overlay(Storage):
    """A local folder on top of `below`, which is only ever read.

    Every address is one in that folder, so a library that is handed one cannot write below either.
    """

    below: Storage
    # The addresses of the files and folders that no longer show from below. All folders of one overlay share it.
    hidden: set[str] = field(default_factory=set, repr=False, compare=False)

    def __truediv__(self, folder: str) -> "Overlay":
        return Overlay(self.address(folder), below=self.below / folder, hidden=self.hidden)

    def __reduce__(self) -> Any:
        raise TypeError("Another process would not know which files an overlay has deleted.")

    def require_writable(self) -> None:
        """Refuses what the storage below would, without claiming that."""
        if self.below.claim:
            self.below.claim.check()

    def fetch_folder(self, folder: str) -> None:
        """From then on it is the overlay's alone, so what others add below stays out of sight."""
        if self.address(folder) not in self.hidden:
            names = [file.name for file in self.files(folder) if self._is_below(file.name)]
            for name, content in zip(names, ordered_map(self.below.get, names), strict=True):
                self._top.put(name, content)
            self.hidden.add(self.address(folder))

    def put(self, name: str, content: bytes | Path | IO[bytes]) -> None:
        self._top.put(name, content)
        self.hidden.add(self.address(name))

    def get(self, name: str) -> bytes:
        return self._holder(name).get(name)

    def download(self, name: str, target: Path) -> None:
        self._holder(name).download(name, target)

    def stat(self, name: str) -> StoredFile:
        return self._holder(name).stat(name)

    def files(self, folder: str = "", *, after: str | None = None) -> list[StoredFile]:
        shown = [file for file in self.below.files(folder, after=after) if self._is_below(file.name)]
        return [*shown, *self._top.files(folder, after=after)]

    def sizes(self) -> dict[str, int]:
        return {name: size for name, size in self.below.sizes().items() if self._is_below(name)} | self._top.sizes()

    def folders(self) -> list[str]:
        def has_files(folder: str) -> bool:
            is_touched = any(address.startswith(self.address(folder)) for address in list(self.hidden))
            return not is_touched or bool(self.files(folder))

        return sorted(filter(has_files, {*self._top.folders(), *self.below.folders()}))

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            self._top.delete([name])
            self.hidden.add(self.address(name))

    def move(self, name: str, new_name: str) -> None:
        self.put(new_name, self.get(name))
        self.delete([name])

    def scan(self, names: list[str], schema: Mapping[str, Any]) -> "pl.LazyFrame":
        import polars as pl

        return pl.concat(holder.scan(list(some), schema) for holder, some in groupby(names, self._holder))

    @property
    def _top(self) -> Storage:
        return Storage(self.uri)

    def _holder(self, name: str) -> Storage:
        return self.below if self._is_below(name) else self._top

    def _is_below(self, name: str) -> bool:
        address = self.address(name)
        while address and address not in self.hidden:
            address = address.rpartition("/")[0]
        return not address
