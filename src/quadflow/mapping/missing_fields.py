"""Finding the fields that mappings name and a file lacks, which are most often typing errors."""

from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from quadflow.core.messages import suggest
from quadflow.errors import DataError
from quadflow.mapping.model import Comparison, Field, Mapping, find
from quadflow.mapping.shapes.matching import is_within, key_of
from quadflow.records.batch import Batch, Presence
from quadflow.records.headers import HEADER_WITHIN_ROWS, fold
from quadflow.records.paths import FACTS, FieldPath


class _FieldUse(NamedTuple):
    each: FieldPath | None
    path: FieldPath


class FieldChecker:
    """Follows the batches of one chunk.

    A table that lacks a column is refused at once. Records may lack any key, so for them the checker only notes each
    key's `presence`, and the caller decides once it has seen all files.
    """

    def __init__(self, file: str, known_names: set[str]) -> None:
        self.presence: dict[str, Presence] = {}
        self.known_names = known_names  # The file's fields, gathered only if one is absent.
        self.lacking: list[str] = []  # Optional columns that are absent; see `Mapping.minds_absence`.
        self._file = file

    def check(self, batch: Batch, mappings: Sequence[Mapping], *, is_first: bool) -> None:
        absent = []
        for each, path in dict.fromkeys(use for mapping in mappings for use in _expected(mapping, batch.has_header)):
            if self.presence.get(path.text) != Presence.FOUND or batch.has_header:
                presence = batch.presence(each, path)
                self.presence[path.text] = max(presence, self.presence.get(path.text, presence))
                if presence == Presence.ABSENT:
                    absent.append(path)
        if absent and batch.has_header:
            self._refuse_absent_columns(batch, mappings, absent)
        if absent and not self.known_names:
            self.known_names.update(batch.field_names())
        if batch.has_header and is_first:
            self._note_optional_columns(batch, [mapping for mapping in mappings if mapping.minds_absence])

    def _refuse_absent_columns(self, batch: Batch, mappings: Sequence[Mapping], absent: list[FieldPath]) -> None:
        # A test for a column's existence is there for files without it, so only all files together must have it.
        tests = [test for test in find(Comparison, list(mappings)) if test.operator == "exists"]
        tested = {field.path for field in find(Field, tests)}
        needed = [path.column for path in absent if path not in tested]
        if not needed:
            return
        lines = [f"{self._file} has no column {name!r}.{suggest(name, batch.field_names())}" for name in needed]
        if Presence.FOUND not in self.presence.values():
            lines.append("If it has no header, name its columns with `columns`.")
            if (batch.numbers > HEADER_WITHIN_ROWS).any():
                lines.append(f"If its header is below row {HEADER_WITHIN_ROWS}, set `header_row`.")
        raise DataError("\n".join(dict.fromkeys(lines)))

    def _note_optional_columns(self, batch: Batch, mappings: Sequence[Mapping]) -> None:
        paths = list(dict.fromkeys(field.path for field in find(Field, mappings) if field.path.text not in FACTS))
        used = {fold(path.column) for path in paths}
        unused = {fold(name): name for name in batch.field_names() if fold(name) not in used}
        self.lacking = [path.column for path in paths if batch.presence(None, path) == Presence.ABSENT]
        for name in self.lacking:
            if similar := get_close_matches(fold(name), unused, n=1, cutoff=0.8):
                raise DataError(f"{self._file} has no column {name!r}. Did you mean {unused[similar[0]]!r}?")


def absence(path: str, known: Collection[str]) -> str:
    """A sentence that says that no record has a field, and which one may be meant."""
    deeper = [name for name in sorted(known) if name.endswith((f".{path}", f"/{path}"))]
    hint = f" Did you mean {deeper[0]!r}?" if deeper else suggest(path.removeprefix("$."), sorted(known))
    return f"No record has the field {path!r}.{hint}"


def is_misspelled(path: str, known: Collection[str]) -> bool:
    """Whether an absent field differs from a known one only in letter case or a final s."""
    path = path.removeprefix("$.")
    return path not in known and path.casefold().removesuffix("s") in {
        name.casefold().removesuffix("s") for name in known
    }


def _expected(mapping: Mapping, has_header: bool) -> Iterator[_FieldUse]:
    """The paths that would be typing errors if no record had them. Keys of the mapping's record shape are none."""
    declared = [key_of(key.path, has_header) for key in mapping.shape.types] if mapping.shape else []
    for rule in mapping.rules:
        uses = [_FieldUse(None, rule.each)] if rule.each else []
        uses += [
            _FieldUse(rule.each, field.path.counted or field.path) for field in find(Field, rule) if not field.optional
        ]
        for use in uses:
            key = key_of(use.path.text, has_header)
            if use.path.text not in FACTS and not any(is_within(known, key) for known in declared):
                yield use
