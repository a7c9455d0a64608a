"""Keeping a second repository equal to the dataset, as a Turtle file for each source file."""

import tempfile
import time
from collections.abc import Iterator
from typing import IO

import polars as pl
import pyoxigraph
from pyoxigraph import RdfFormat

from quadflow.core.messages import count
from quadflow.datasets import retention
from quadflow.datasets.version import Version, differing_parts
from quadflow.kinds.sync.clones import Clone
from quadflow.kinds.sync.spec import SyncSpec
from quadflow.rdf.spelling import lines
from quadflow.runtime.build import fingerprint
from quadflow.runtime.context import Context

_FILES_AT_ONCE = 5_000
_PIN = "turtle_to"
_OUTGOING = "refs/heads/outgoing"


class Mirror:
    """Its record in storage names the versions whose files may be in the target, and the commit that had the first.

    A version is entered before it is pushed. So whatever a killed run left there is known to be ours and can be
    deleted, while files of others never are.
    """

    def __init__(self, context: Context[SyncSpec]) -> None:
        assert context.spec.model.turtle_to
        self._context = context
        self._target = context.spec.model.turtle_to
        self._branch = self._target.open(context.settings.project, context.connections)
        self._dataset = context.catalog.dataset(context.spec.name)
        self._prefixes = context.spec.model.prefixes
        self._records = context.storage / "mirrors" / context.spec.name
        self._key = fingerprint(self._target.repository, self._target.branch, self._target.folder)

    def update(self, full: bool) -> str:
        """Returns what it did."""
        version, tips = self._dataset.current(), self._branch.tips()
        record = self._records.get_json(self._key) or {"versions": [], "commit": None, "prefixes": self._prefixes}
        # A version is gone if the dataset was deleted, or was swept while another target was named.
        loaded = (Version.load(version.name, version.storage, number, token) for number, token in record["versions"])
        written = list(filter(None, loaded))
        is_sound = not full and 0 < len(written) == len(record["versions"]) and record["prefixes"] == self._prefixes
        tip = tips.get(self._branch.name)
        if is_sound and tip == record["commit"] and {own.data_id for own in written} == {version.data_id}:
            return "the Turtle is up to date"
        clone = Clone(self._branch, self._context.settings.cache_folder, next(iter(tips.values()), None))
        clone.ensure()
        tip = tip and clone.fetch()
        files = self._files(version)
        ours = pl.concat([files, *map(self._files, written)])
        doubtful = ours["path"]
        if is_sound and tip and record["commit"] and clone.has(record["commit"]):
            changed = ours.filter(pl.col("part").is_in(differing_parts(written[0], version)))["path"]
            touched = clone.differences(record["commit"], tip)["path"]
            doubtful = pl.concat([changed, touched.filter(touched.is_in(doubtful.implode()))])
        self._record([*written, version], record["commit"] if is_sound else None)
        commit = self._commit(clone, tip, version, files, doubtful.unique())
        differences = (clone.differences(tip, commit) if tip else clone.entries(commit)).height
        if differences:
            clone.git("push", "--quiet", "quadflow", f"{commit}:{self._branch.ref}")
        self._record([version], commit if differences else tip)
        return f"pushed {count(differences, 'Turtle file')}" if differences else "the Turtle is up to date"

    def _files(self, version: Version) -> pl.DataFrame:
        """The path for each part with triples. Two may have the same one, as a.xml and a.json do."""
        stem = pl.col("part").str.replace(r"(?i)(?:\.[^./]*)??(?:\.gz)?\z", "")
        folder = self._target.folder and f"{self._target.folder}/"
        return version.parts.filter(pl.col("quads") > 0).select("part", path=pl.lit(folder) + stem + ".ttl")

    def _record(self, versions: list[Version], commit: str | None) -> None:
        entries = list(dict.fromkeys((version.number, version.token) for version in versions))
        retention.pin(self._dataset, _PIN, [number for number, _ in entries])
        self._records.put_json(self._key, {"versions": entries, "commit": commit, "prefixes": self._prefixes})

    def _commit(self, clone: Clone, parent: str | None, version: Version, files: pl.DataFrame, paths: pl.Series) -> str:
        """A commit in which these paths are as the version has them."""
        source = self._context.spec.model
        message = f"Convert {version.state['commit']}\n\nFrom the branch {source.branch}, by the spec {version.name}.\n"
        with tempfile.TemporaryFile() as script:
            script.write(f"reset {_OUTGOING}\ncommit {_OUTGOING}\n".encode())
            script.write(f"committer quadflow <quadflow@localhost> {int(time.time())} +0000\n".encode())
            _write_data(script, message.encode())
            script.write(f"from {parent}\n".encode() if parent else b"")
            for path in paths.filter(~paths.is_in(files["path"].implode())):
                script.write(b"D " + _quoted(path) + b"\n")
            for path, turtle in self._turtle(version, files.filter(pl.col("path").is_in(paths.implode()))):
                script.write(b"M 100644 inline " + _quoted(path) + b"\n")
                _write_data(script, turtle)
            script.seek(0)
            clone.git("fast-import", "--quiet", "--force", feed=script)
        return clone.git("rev-parse", _OUTGOING).decode().strip()

    def _turtle(self, version: Version, files: pl.DataFrame) -> Iterator[tuple[str, bytes]]:
        paths = files["path"].unique().sort()
        with self._context.progress.bar("Writing Turtle", len(paths)) as advance:
            for start in range(0, len(paths), _FILES_AT_ONCE):
                some = files.filter(pl.col("path").is_in(paths.slice(start, _FILES_AT_ONCE).implode()))
                rows = pl.concat(version.frames_of(some["part"].to_list())).join(some, on="part")
                statements = rows.select("path", line=lines(rows, graphs=False)).group_by("path")
                for path, text in (
                    statements.agg(pl.col("line").unique().sort().str.join("\n")).sort("path").iter_rows()
                ):
                    triples = pyoxigraph.parse(text, RdfFormat.N_TRIPLES, lenient=True)
                    yield path, pyoxigraph.serialize(triples, format=RdfFormat.TURTLE, prefixes=self._prefixes) or b""
                    advance(1)


def _write_data(script: IO[bytes], content: bytes) -> None:
    script.write(b"data %d\n%s\n" % (len(content), content))


def _quoted(path: str) -> bytes:
    return b'"%s"' % path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").encode()
