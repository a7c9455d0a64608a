"""YAML as plain values that remember their lines."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from quadflow.core.text import InputFile
from quadflow.errors import DataError, Problem, SpecError

MOST_SPEC_BYTES = 4 << 20
MOST_VALUES = 500_000
MOST_DEPTH = 64
_NULLS = {"", "~", "null", "Null", "NULL"}
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# Spaces that YAML takes for text. They come along when a spec is copied from a web page, a chat or a word processor.
_ODD_SPACE = "[\u00a0\u1680\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff]"
_ODD_SPACE_IN_LAYOUT = re.compile(rf"(?m)^[ -]*(?:[\w:.-]+: *)?({_ODD_SPACE})")
_ODD_SPACE_AROUND_TEXT = re.compile(rf"\A(?:-|[\w:.-]+:)?({_ODD_SPACE})|({_ODD_SPACE})\Z")

Location = tuple[str | int, ...]


@dataclass
class Document:
    """A parsed YAML file. Scalars stay as written: YAML's own typing would make `no` false and `00501` 321."""

    file: str
    value: Any = None
    lines: dict[Location, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def problem(self, location: Location, message: str) -> Problem:
        """A problem at a location. Steps that a shorthand left out of the file are passed over."""
        found: Location = ()
        for step in location:
            if (*found, step) in self.lines:
                found = (*found, step)
        key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in found).removeprefix(".")
        return Problem(self.file, self.lines.get(found), key, message)


@dataclass
class _Open:
    """A list or mapping whose end has not been read yet."""

    value: Any
    location: Location
    anchor: str | None
    key: str | None = None
    size: int = 1


def read_text(root: Path, file: str) -> str:
    """The text of a spec, or of another of the project's YAML files."""
    try:
        if (root / file).stat().st_size > MOST_SPEC_BYTES:
            raise DataError(f"larger than {MOST_SPEC_BYTES >> 20} MB, the limit for a spec.")
        return InputFile(file, root / file).text()
    except (DataError, OSError) as error:
        message = "not UTF-8 text. Save it as UTF-8." if isinstance(error.__cause__, UnicodeError) else str(error)
        raise SpecError([Problem(file, None, "", message)]) from error


def parse_yaml(text: str, file: str) -> Document:
    builder = _Builder(Document(file))
    try:
        for event in yaml.parse(text, Loader=_LOADER):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        if space := _ODD_SPACE_IN_LAYOUT.search("\n".join(text.removeprefix("\ufeff").split("\n")[:line])):
            raise _odd_space(file, text.count("\n", 0, space.start(1)) + 1, space[1], space[0][:-1]) from error
        cause = " ".join(filter(None, [error.problem, error.context]))
        hint = "Indent with spaces, and put quotes around a value that holds any of { } [ ] , # * @ or ': '."
        raise SpecError([Problem(file, line, "", f"not valid YAML: {cause}. {hint}")]) from error
    except yaml.YAMLError as error:
        raise SpecError([Problem(file, None, "", f"not valid YAML: {str(error).splitlines()[0]}.")]) from error
    return builder.document


def _odd_space(file: str, line: int, space: str, before: str) -> SpecError:
    place = f" after {before.strip()!r}" if before.strip() else ""
    character = f"{unicodedata.name(space).lower()} (U+{ord(space):04X})"
    fix = "Replace it with a plain space, or put quotes around a value that really holds it."
    return SpecError([Problem(file, line, "", f"a {character}{place} is text to YAML, not a space. {fix}")])


class _Builder:
    """Builds a document from the parser's events, without recursion, so that no file can crash the DAG processor."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._line = 1

    def take(self, event: Any) -> None:
        self._line = event.start_mark.line + 1
        if isinstance(event, yaml.ScalarEvent):
            if not (event.style or event.value.isascii()) and (space := _ODD_SPACE_AROUND_TEXT.search(event.value)):
                character = space[1] or space[2]
                raise _odd_space(self.document.file, self._line, character, event.value[: space.end() - 1])
            if self._expects_key:
                self._start_entry(event.value)
            else:
                self._locate()
                self._add(None if not event.style and event.value in _NULLS else event.value, 1, event.anchor)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self._open) >= MOST_DEPTH:
                raise self._error(f"nested more than {MOST_DEPTH} levels deep.")
            value: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
            self._open.append(_Open(value, self._locate(), event.anchor))
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = self._open.pop()
            self._add(_merged(closed.value), closed.size, closed.anchor)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(f"no anchor &{event.anchor} comes before this. Quote a value that starts with *.")
            self._locate()
            self._add(*self._anchors[event.anchor], None)
        elif isinstance(event, yaml.DocumentStartEvent) and self.document.lines:
            raise self._error("a second YAML document starts here. Give each spec its own file.")

    @property
    def _expects_key(self) -> bool:
        return bool(self._open) and isinstance(self._open[-1].value, dict) and self._open[-1].key is None

    def _start_entry(self, key: str) -> None:
        parent = self._open[-1]
        parent.key, location = key, (*parent.location, key)
        first = self.document.lines.get(location)
        self.document.lines[location] = self._line
        if key in parent.value:
            self.document.problems.append(self.document.problem(location, f"given twice; see line {first}."))

    def _locate(self) -> Location:
        if self._expects_key:
            raise self._error("a key must be text. Put quotes around a value that starts with {.")
        parent = self._open[-1] if self._open else None
        location = (*parent.location, len(parent.value) if parent.key is None else parent.key) if parent else ()
        self.document.lines.setdefault(location, self._line)
        return location

    def _add(self, value: Any, size: int, anchor: str | None) -> None:
        if anchor:
            self._anchors[anchor] = value, size
        if not self._open:
            self.document.value = value
            return
        parent = self._open[-1]
        parent.size += size
        if parent.size > MOST_VALUES:
            raise self._error(f"more than {MOST_VALUES:,} values, once aliases are expanded.")
        if parent.key is None:
            parent.value.append(value)
        else:
            parent.value[parent.key], parent.key = value, None

    def _error(self, message: str) -> SpecError:
        return SpecError([Problem(self.document.file, self._line, "", message)])


def _merged(value: Any) -> Any:
    """A mapping with its `<<` key applied."""
    if not isinstance(value, dict) or "<<" not in value:
        return value
    bases = value["<<"] if isinstance(value["<<"], list) else [value["<<"]]
    if not all(isinstance(base, dict) for base in bases):
        return value
    return {key: item for layer in [*reversed(bases), value] for key, item in layer.items() if key != "<<"}
