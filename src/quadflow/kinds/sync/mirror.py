"""Keeping a second repository equal to the dataset, as a Turtle file for each source file."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import polars as pl
from msgspec.structs import replace

from quadflow.core.hashing import fingerprint
from quadflow.core.messages import count, listing
from quadflow.core.turns import Turn, TurnRecord
from quadflow.datasets import retention
from quadflow.datasets.changes import differing_parts
from quadflow.datasets.version import Version
from quadflow.errors import QuadflowError, TransientError
from quadflow.kinds.sync.spec import FULL, SyncSpec
from quadflow.kinds.sync.state import SyncState
from quadflow.rdf.writing import turtle_documents
from quadflow.remote.clone import Clone
from quadflow.runtime.context import Context

_FILES_AT_ONCE = 5_000
_MOST_TRIES = 5
_PIN = "turtle_to"
_UP_TO_DATE = "the Turtle is up to date"
_LEFT_TO_RIVAL = "a newer run pushes the Turtle"


class _Edition(msgspec.Struct, frozen=True):
    """A version of the dataset, and how it is written as files."""

    number: int
    token: int
    folder: str
    prefixes: dict[str, str]
    engine: int


class _MirrorRecord(msgspec.Struct, frozen=True):
    """Which of the target's files are ours.

    An edition is entered as an attempt before it is pushed. So what a killed run has left in the target can be
    recognised and deleted, while files of others never are.
    """

    pushed: list[_Edition] = []  # One, unless the record comes from storage format 1.
    commit: str | None = None  # The target's commit that had it.
    attempts: list[_Edition] = []


@dataclass(frozen=True)
class _Files:
    """An edition whose version can be read."""

    edition: _Edition
    version: Version

    @property
    def paths(self) -> pl.DataFrame:
        """The path for each part with triples. Two may have the same one, as a.xml and a.json do."""
        stem = pl.col("part").str.replace(r"(?i)(?:\.[^./]*)??(?:\.gz)?\z", "")
        folder = f"{self.edition.folder}/" if self.edition.folder else ""
        return self.version.parts.filter(pl.col("quads") > 0).select("part", path=pl.lit(folder) + stem + ".ttl")

    def is_written_like(self, other: "_Files") -> bool:
        return replace(self.edition, number=0, token=0) == replace(other.edition, number=0, token=0)


class Mirror:
    """Every run pushes the version that is current once it has the target's tip, and none forces its push.

    So whichever run's push arrives last, it has the latest data.
    """

    def __init__(self, context: Context[SyncSpec]) -> None:
        assert context.spec.model.turtle_to
        self._context = context
        self._target = target = context.spec.model.turtle_to
        self._branch = target.open(context.settings.project, context.connections)
        self._dataset = context.catalog.dataset(context.spec.name)
        self._folder = context.storage / "mirrors" / context.spec.name
        self._record = TurnRecord(self._folder / fingerprint(target.repository, target.branch), _MirrorRecord)
        # Format 1 named its record by the hash of a `repr`, which Python keeps stable for strings.
        old_key = repr((target.repository, target.branch, target.folder))
        self._format1_name = hashlib.sha256(old_key.encode()).hexdigest()[:32]
        self._attempts: list[_Edition] = []  # This run's. A newer run's record may not have them.

    def update(self) -> str:
        """Returns what it did."""
        for _ in range(_MOST_TRIES):
            if done := self._try(Turn.take(self._folder / "turns")):
                return done
        raise TransientError(f"Others keep pushing to {self._branch}, so the Turtle could not be pushed.")

    def _try(self, turn: Turn) -> str | None:
        """None if the target has moved meanwhile."""
        record, tips = self._read_record(), self._branch.tips()
        tip, wanted, pushed = tips.get(self._branch.name), self._current(), self._readable(record.pushed)
        basis = self._basis(record, pushed, wanted)
        if basis and tip == record.commit and basis.version.data_id == wanted.version.data_id and not record.attempts:
            return _UP_TO_DATE
        clone = Clone(self._branch, self._context.settings.cache_folder, next(iter(tips.values()), None))
        clone.ensure()
        if tip:
            tip = clone.fetch()
        if not wanted.version.is_latest:
            wanted = self._current()
        ours = _paths(pushed)
        arrived = self._arrived(clone, tip, self._readable(record.attempts), ours) if tip else []
        ours = pl.concat([ours, *(paths for _, paths in arrived)])
        doubtful = pl.concat([wanted.paths["path"], ours])
        if basis and tip and record.commit and clone.has(record.commit):
            touched = clone.differences(record.commit, tip)["path"]
            doubtful = pl.concat([_changed_paths(basis, wanted), touched.filter(touched.is_in(doubtful.implode()))])
        commit = self._commit(clone, tip, wanted, doubtful.unique())
        changes = clone.differences(tip, commit) if tip else clone.entries(commit)
        if changes.is_empty():
            self._save(turn, _MirrorRecord([wanted.edition], tip))
            return _UP_TO_DATE
        if tip:
            self._refuse_foreign(changes.filter(~pl.col("is_new"))["path"], ours)
        if self._context.dry_run:
            return f"would push {count(changes.height, 'Turtle file')}"
        self._save(turn, replace(record, attempts=[*(edition for edition, _ in arrived), wanted.edition]))
        if turn.is_overtaken:
            return _LEFT_TO_RIVAL
        self._attempts.append(wanted.edition)
        if not clone.push(commit, onto=tip):
            return _LEFT_TO_RIVAL if turn.is_overtaken else None
        if turn.is_overtaken:  # The newer run may have found nothing to push, before this arrived.
            return None
        self._save(turn, _MirrorRecord([wanted.edition], commit))
        return f"pushed {count(changes.height, 'Turtle file')}"

    def _current(self) -> _Files:
        version, prefixes = self._dataset.current(), self._context.spec.model.prefixes
        edition = _Edition(version.number, version.token, self._target.folder, prefixes, self._context.kind.engine)
        return _Files(edition, version)

    def _readable(self, editions: list[_Edition]) -> list[_Files]:
        """A version is gone if the dataset was deleted, or was swept while another target was named."""
        name, storage = self._dataset.name, self._dataset.storage
        loaded = ((edition, Version.load(name, storage, edition.number, edition.token)) for edition in editions)
        return [_Files(edition, version) for edition, version in loaded if version]

    def _basis(self, record: _MirrorRecord, pushed: list[_Files], wanted: _Files) -> _Files | None:
        """The edition from which only the difference has to be written."""
        if self._context.parameter(FULL) or len(record.pushed) != 1 or not pushed:
            return None
        return pushed[0] if pushed[0].is_written_like(wanted) and not pushed[0].version.damaged_files else None

    def _arrived(
        self, clone: Clone, tip: str, attempts: list[_Files], ours: pl.Series
    ) -> list[tuple[_Edition, pl.Series]]:
        """The attempts that have brought new files to the target, with those files: they hold just what it wrote."""
        arrived = []
        for attempt in attempts:
            paths = attempt.paths["path"].unique()
            paths = paths.filter(~paths.is_in(ours.implode()))
            if len(paths):
                paths = paths.filter(paths.is_in(clone.entries(tip)["path"].implode()))
            if len(paths) and not attempt.version.damaged_files:
                others = clone.differences(tip, self._commit(clone, tip, attempt, paths))["path"]
                if len(same := paths.filter(~paths.is_in(others.implode()))):
                    arrived.append((attempt.edition, same))
        return arrived

    def _refuse_foreign(self, replaced: pl.Series, ours: pl.Series) -> None:
        foreign = replaced.filter(~replaced.is_in(ours.implode())).sort()
        if len(foreign) and not self._target.adopt:
            raise QuadflowError(
                f"No Turtle was pushed: it would replace {listing(foreign)} in {self._branch}, which this spec has no "
                "record of writing. Give `turtle_to` another `folder`, or `adopt: true` to replace what is there."
            )

    def _commit(self, clone: Clone, parent: str | None, files: _Files, paths: pl.Series) -> str:
        """A commit in which these paths are as the edition has them."""
        state = files.version.state_as(SyncState) if files.version.owner.kind == "sync" else None
        title = f"Convert {state.commit}" if state else f"Write version {files.version.number}"
        message = f"{title}\n\nFrom the branch {self._context.spec.model.branch}, by the spec {files.version.name}.\n"
        present = files.paths.filter(pl.col("path").is_in(paths.implode()))
        deleted = paths.filter(~paths.is_in(present["path"].implode()))
        return clone.commit(parent, message, self._turtle(files, present), deleted)

    def _turtle(self, files: _Files, parts: pl.DataFrame) -> Iterator[tuple[str, bytes]]:
        paths = parts["path"].unique().sort()
        with self._context.progress.bar("Writing Turtle", len(paths)) as advance:
            for start in range(0, len(paths), _FILES_AT_ONCE):
                some = parts.filter(pl.col("path").is_in(paths.slice(start, _FILES_AT_ONCE).implode()))
                rows = pl.concat(files.version.frames_of(some["part"].to_list())).join(some, on="part")
                for path, turtle in turtle_documents(rows, "path", files.edition.prefixes):
                    yield path, turtle
                    advance(1)

    def _read_record(self) -> _MirrorRecord:
        record = self._record.read() or self._format1_record()
        unknown = [edition for edition in self._attempts if edition not in record.attempts]
        return replace(record, attempts=[*record.attempts, *unknown])

    def _format1_record(self) -> _MirrorRecord:
        if not (stored := self._folder.get_json(self._format1_name)):
            return _MirrorRecord()
        folder, prefixes = self._target.folder, stored["prefixes"]
        return _MirrorRecord([_Edition(number, token, folder, prefixes, 1) for number, token in stored["versions"]])

    def _save(self, turn: Turn, record: _MirrorRecord) -> None:
        if not turn.is_overtaken:
            retention.pin(self._dataset, _PIN, {edition.number for edition in [*record.pushed, *record.attempts]})
        self._record.write(turn, record)
        self._folder.delete([self._format1_name])


def _paths(editions: list[_Files]) -> pl.Series:
    return pl.concat([pl.Series("path", dtype=pl.String), *(files.paths["path"] for files in editions)])


def _changed_paths(before: _Files, after: _Files) -> pl.Series:
    parts = list(differing_parts(after.version.storage, before.version.parts, after.version.parts))
    return pl.concat([before.paths, after.paths]).filter(pl.col("part").is_in(parts))["path"]
