"""A worker's cached clone of one branch. It has no history, and only the contents of files that were asked for."""

import fcntl
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import polars as pl

from quadflow.core.hashing import fingerprint
from quadflow.errors import QuadflowError, TransientError
from quadflow.remote.git import Branch

MOST_FILE_BYTES = 512 << 20
ENTRY_SCHEMA = {"path": pl.String, "mode": pl.String, "blob": pl.String}
GONE_MODE, LINK_MODE, SUBMODULE_MODE = "000000", "120000", "160000"
_TIP = "refs/heads/followed"
_BLOBS_A_REQUEST = 10_000
# Each push adds two. Starting anew is far quicker than git's own clean-up, and drops the files already loaded.
_MOST_PACKS = 400
# Never saved in the clone, where it would make git fetch missing files by itself, one at a time.
_PARTIAL = {"remote.quadflow.promisor": "true", "remote.quadflow.partialclonefilter": "blob:none"}
_FETCH = ("fetch", "--quiet", "--filter=blob:none", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")


class Clone:
    def __init__(self, branch: Branch, cache: Path, some_commit: str | None) -> None:
        """`some_commit` is any commit of the repository, which shows the hash function that it uses."""
        self.branch = branch
        self._object_format = "sha256" if len(some_commit or "") == 64 else "sha1"
        key = fingerprint(branch.address, branch.name, self._object_format)
        self._folder = cache / "clones" / key

    def git(self, *arguments: str, feed: bytes | IO[bytes] = b"") -> bytes:
        return self.branch.git(*arguments, clone=self._folder, feed=feed)

    def fetch(self) -> str:
        """Bring the folders of the branch's tip here, and return its commit."""
        with self._locked():
            if (self._folder / "HEAD").exists() and len(list(self._folder.glob("objects/pack/*.pack"))) < _MOST_PACKS:
                with suppress(QuadflowError):  # It may be damaged, as by a kill. Any other cause shows again.
                    return self._fetch()
            shutil.rmtree(self._folder, ignore_errors=True)
            self._create()
            return self._fetch()

    def ensure(self) -> None:
        """Make it an empty repository, if it is none yet."""
        with self._locked():
            if not (self._folder / "HEAD").exists():
                self._create()

    def has(self, commit: str) -> bool:
        return not self.git("cat-file", "--batch-check", feed=f"{commit}^{{tree}}\n".encode()).endswith(b"missing\n")

    def entries(self, commit: str) -> pl.DataFrame:
        """Every file of a commit."""
        fields = _fields(self.git("ls-tree", "-r", "-z", commit))
        found = fields.str.extract_groups(r"(?s)\A(?P<mode>\d+) \w+ (?P<blob>\w+)\t(?P<path>.*)\z").struct.unnest()
        return found.select(list(ENTRY_SCHEMA))

    def differences(self, old: str, new: str) -> pl.DataFrame:
        """The files that differ, as they are in `new`, and whether each `is_new`. One that is gone has `GONE_MODE`."""
        fields = _fields(self.git("diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", old, new))
        words = fields.gather_every(2).str.split(" ")
        entries = {"path": fields.gather_every(2, 1), "mode": words.list.get(1), "blob": words.list.get(3)}
        return pl.DataFrame(entries).with_columns(is_new=words.list.get(4) == "A")

    def contents(self, blobs: Sequence[str]) -> Iterator[bytes | None]:
        """Each file's bytes in turn, or None for one that is too large."""
        for start in range(0, len(blobs), _BLOBS_A_REQUEST):
            some = blobs[start : start + _BLOBS_A_REQUEST]
            sizes = self._obtain(some)
            with self._reading([blob for blob in some if sizes[blob] <= MOST_FILE_BYTES]) as stream:
                for blob in some:
                    yield _next_object(stream, blob, sizes[blob]) if sizes[blob] <= MOST_FILE_BYTES else None

    def commit(
        self, parent: str | None, message: str, written: Iterable[tuple[str, bytes]], deleted: Iterable[str]
    ) -> str:
        """Make a commit that writes and deletes files, and return its id. Nothing is pushed."""
        ref = f"refs/outgoing/{secrets.token_hex(6)}"  # Other runs on this worker share the clone.
        with tempfile.TemporaryFile() as script:
            script.write(f"commit {ref}\ncommitter quadflow <quadflow@localhost> {int(time.time())} +0000\n".encode())
            script.write(_data(message.encode()))
            if parent:
                script.write(f"from {parent}\n".encode())
            script.writelines(b"D %s\n" % _quoted(path) for path in deleted)
            script.writelines(b"M 100644 inline %s\n%s" % (_quoted(path), _data(content)) for path, content in written)
            script.seek(0)
            self.git("fast-import", "--quiet", feed=script)
        commit = self.git("rev-parse", ref).decode().strip()
        self.git("update-ref", "-d", ref)
        return commit

    def push(self, commit: str, onto: str | None) -> bool:
        """Move the branch from `onto` to the commit. False if someone else has moved it first."""
        try:
            self.git("push", "--quiet", "quadflow", f"{commit}:{self.branch.ref}")
        except QuadflowError:
            if self.branch.tip() == onto:
                raise
            return False
        return True

    def _create(self) -> None:
        self.git("init", "--quiet", "--bare", "--template=", f"--object-format={self._object_format}")

    def _fetch(self) -> str:
        is_first = not self.git("for-each-ref", _TIP)
        # Later fetches are not shallow, because git checks every folder again after one that is.
        depth = ["--depth=1"] if is_first else []
        self.branch.git(*_FETCH, *depth, "quadflow", f"+{self.branch.ref}:{_TIP}", clone=self._folder, config=_PARTIAL)
        return self.git("rev-parse", _TIP).decode().strip()

    def _obtain(self, blobs: Sequence[str]) -> dict[str, int]:
        """Fetch those that are not here, and return the sizes of all."""
        self.ensure()
        if missing := set(blobs) - (sizes := self._sizes(blobs)).keys():
            config = _PARTIAL | {"fetch.negotiationAlgorithm": "noop"}
            try:
                self.branch.git(*_FETCH, "--stdin", "quadflow", clone=self._folder, feed=_lines(missing), config=config)
            except TransientError:  # A server that sends no single files sends all with the branch.
                self.fetch()
                if missing - self._sizes(list(missing)).keys():
                    raise
            sizes = self._sizes(blobs)
        return sizes

    def _sizes(self, blobs: Sequence[str]) -> dict[str, int]:
        answers = map(
            str.split, self.git("cat-file", "--batch-check", "--buffer", feed=_lines(blobs)).decode().splitlines()
        )
        return {words[0]: int(words[2]) for words in answers if words[1] == "blob"}

    @contextmanager
    def _reading(self, blobs: Sequence[str]) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as wanted:
            wanted.write(_lines(blobs))
            wanted.seek(0)
            command, environment = ["git", "cat-file", "--batch", "--buffer"], self.branch.environment(self._folder)
            with subprocess.Popen(command, stdin=wanted, stdout=subprocess.PIPE, env=environment) as process:
                assert process.stdout
                yield process.stdout

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with self._folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _next_object(stream: IO[bytes], blob: str, size: int) -> bytes:
    header, content = stream.readline(), stream.read(size)
    if header != f"{blob} blob {size}\n".encode() or stream.read(1) != b"\n":
        raise TransientError(f"git broke off while it read the file with the id {blob}.")
    return content


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _quoted(path: str) -> bytes:
    return b'"%s"' % path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").encode()


def _lines(names: Sequence[str] | set[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()


def _fields(output: bytes) -> pl.Series:
    return pl.Series(output.decode(errors="backslashreplace").split("\0")[:-1], dtype=pl.String)
