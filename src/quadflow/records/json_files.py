"""Splitting JSON and JSON Lines into records."""

import mmap
import re
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

import msgspec
import polars as pl
from msgspec import Raw

from quadflow.core.messages import excerpt, suggest
from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.records.chunks import Chunk, digest_of_bytes, size_limits
from quadflow.records.paths import Children, FieldPath, Query, Spread, Step, follow
from quadflow.records.trees import MOST_DEPTH, Tree, has_lost_members, repeated_key, selected

BATCH_BYTES = 4 << 20
_VALUE = msgspec.json.Decoder(Raw)
_ARRAY = msgspec.json.Decoder(list[Raw])
_OBJECT = msgspec.json.Decoder(dict[str, Raw])
_OPENING = re.compile(rb"[ \t\r\n]*\[(?=[ \t\r\n]*\{)")
_BETWEEN_OBJECTS = re.compile(rb"\}\s*(,)\s*\{")
_TAIL_BYTES = 64 << 10
_TRIES = 3

# A record's text, and its key if it is a member of an object.
Record = tuple[str | None, Raw]


def read_json(file: InputFile, path: FieldPath | None, *, by_key: bool) -> Iterator[Chunk]:
    """With `by_key`, the members of a top-level object are the records, whatever they hold."""
    with file.as_utf8() as copy:
        if not copy.read(1):
            raise DataError(f"{file.name} is empty.")
        # Records point into the mapping, which lasts until the last of them is gone.
        document = mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)
    records: Iterable[Record]
    if (opening := _OPENING.match(document)) and (not path or _picks_items(path)):
        records = ((None, value) for value in _items(file.name, document, opening))
    else:
        value = parse(file.name, document)
        records = find_records(file.name, value, path) if path else _top_level(file.name, value, by_key=by_key)
    for chunk in _chunks(file.name, enumerate(records, 1)):
        document.madvise(mmap.MADV_DONTNEED)  # Keeps memory from growing with the file.
        yield chunk


def read_json_lines(file: InputFile, path: FieldPath | None) -> Iterator[Chunk]:
    """A record is known by its line, or by its count where the path may find several on one line."""

    def lines() -> Iterator[tuple[int, Raw]]:
        with file.as_utf8() as copy:
            for number, line in enumerate(copy, 1):
                if not line.isspace():
                    yield number, parse(file.name, line, number)

    if path:
        found = (record for _, value in lines() for record in find_records(file.name, value, path))
        return _chunks(file.name, enumerate(found, 1))
    return _chunks(file.name, ((number, (None, value)) for number, value in lines()), "line")


def parse(file: str, document: Any, first_line: int = 1) -> Raw:
    """Check a whole document, and leave it as text."""
    try:
        return _VALUE.decode(document)
    except RecursionError:
        raise DataError(f"{file} is nested more than {MOST_DEPTH} levels deep.") from None
    except msgspec.DecodeError as error:
        offset = re.search(r" \(byte ([0-9]+)\)", str(error))
        at = int(offset[1]) if offset else len(document) - 1
        line = first_line + sum(document[n : min(n + BATCH_BYTES, at)].count(b"\n") for n in range(0, at, BATCH_BYTES))
        near = excerpt(document[max(at - 20, 0) : at + 20].decode(errors="ignore"))
        cause = str(error).removeprefix("JSON is malformed: ").replace(offset[0] if offset else "\0", "")
        fix = " If each line is a record, set `format: jsonl`." if _has_several_documents(document) else ""
        raise DataError(f"{file}, line {line}: not valid JSON: {cause}, near {near}.{fix}") from error


def find_records(file: str, document: Raw, path: FieldPath) -> list[Record]:
    found: list[Record] = [(None, document)]
    # The members that a final wildcard picks are the records, even those that are lists.
    for step in path.steps[:-1] if path.steps[-2:] == (Children(), Spread()) else path.steps:
        if isinstance(step, Query):
            found = [(None, Raw(value)) for value in selected(file, bytes(document), step)]
            continue
        opened = [(key, _opened(file, value, step)) for key, value in found]
        found = [child for key, value in opened for child in follow(key, value, step)]
        if not found and not path.may_find_nothing:
            _refuse_dead_end(file, [value for _, value in opened], step, path)
    return found


def _opened(file: str, value: Raw, step: Step) -> Any:
    """A list or object with its top level parsed, if the step can enter it."""
    if _starts(value) == "[" and not isinstance(step, str):
        return _ARRAY.decode(value)
    return _members(file, value) if _starts(value) == "{" and isinstance(step, str | Children) else value


def _refuse_dead_end(file: str, values: list[Any], step: Step, path: FieldPath) -> None:
    if isinstance(step, str) and values:
        known = {key for value in values if isinstance(value, dict) for key in value}
        raise DataError(f"{file} has no key {step!r} on the path {path.text!r}.{suggest(step, sorted(known))}")
    has_list = any(isinstance(value, list) for value in values)
    if isinstance(step, int) and not has_list and any(_starts(value) != "n" for value in values):
        raise DataError(f"{file} has no list where the path {path.text!r} takes item {step}.")


def _has_several_documents(document: Any) -> bool:
    """Whether the first line is valid JSON by itself, although the whole is not."""
    try:
        _VALUE.decode(document[: max(document.find(b"\n"), 0)])
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _picks_items(path: FieldPath) -> bool:
    return [type(step) for step in path.steps] in ([Spread], [Children], [Children, Spread])


def _items(file: str, document: mmap.mmap, opening: re.Match[bytes]) -> Iterator[Raw]:
    """The items of a list that is the whole document, parsed a stretch at a time.

    Text that starts at an item and parses as items has ended at one too, so a comma can be guessed and then tried.
    """
    start, size = opening.end(), BATCH_BYTES
    while start + size < len(document):
        for comma in _likely_commas(document, start, start + size):
            with suppress(msgspec.DecodeError, RecursionError):
                items = _ARRAY.decode(b"[" + document[start:comma] + b"]")
                break
        else:
            size *= 2
            continue
        yield from items
        start, size = comma + 1, BATCH_BYTES
    try:
        yield from _ARRAY.decode(b"[" + document[start:])
    except (msgspec.DecodeError, RecursionError):
        parse(file, document)  # This raises an error that names the line.
        raise


def _likely_commas(document: mmap.mmap, start: int, end: int) -> list[int]:
    """Commas between objects near the end. First come those before which the most brackets have been closed."""
    position = max(end - max(_TAIL_BYTES, (end - start) // 64), start)
    tail, depth, last = document[position:end], 0, 0
    found = []
    for between in _BETWEEN_OBJECTS.finditer(tail):
        depth += tail.count(b"{", last, between.start(1)) - tail.count(b"}", last, between.start(1))
        found.append((depth, position + (last := between.start(1))))
    return [comma for _, comma in sorted(found)[:_TRIES]]


def _top_level(file: str, document: Raw, *, by_key: bool) -> Iterable[Record]:
    if _starts(document) == "[":
        return ((None, value) for value in _ARRAY.decode(document))
    members = follow(None, _opened(file, document, Children()), Children())
    holds_records = by_key or all(_starts(value) in "{[n" for _, value in members)
    return members if _starts(document) == "{" and holds_records else [(None, document)]


def _members(file: str, value: Raw) -> dict[str, Raw]:
    members, text = _OBJECT.decode(value), bytes(value)
    if has_lost_members(text, list(members), b"".join(members.values())) and (key := repeated_key(text)) is not None:
        raise DataError(f"{file}: an object has {key!r} twice.")
    return members


def _starts(value: Raw) -> str:
    return chr(memoryview(value)[0])


def _chunks(file: str, records: Iterable[tuple[int, Record]], unit: str = "record") -> Iterator[Chunk]:
    least, most = size_limits()
    numbers: list[int] = []
    keys: list[str | None] = []
    values: list[Raw] = []
    first, size, null = 1, 0, Raw(b"null")
    for number, (key, value) in records:
        if size > most:
            ends = list(accumulate(map(len, values)))
            start = bisect_left(ends, least)
            hashes = list(map(zlib.crc32, values[start:]))
            count = start + hashes.index(min(hashes)) + 1
            yield _chunk(file, numbers[:count], keys[:count], values[:count], first, unit)
            first, size = numbers[count - 1] + 1, size - ends[count - 1]
            del numbers[:count], keys[:count], values[:count]
        if value != null:
            numbers.append(number)
            keys.append(key)
            values.append(value)
            size += len(value)
    yield _chunk(file, numbers, keys, values, first, unit)


def _chunk(file: str, numbers: list[int], keys: list[str | None], values: list[Raw], first: int, unit: str) -> Chunk:
    places = pl.Series(numbers, dtype=pl.Int64)

    def read() -> list[Tree]:
        tree = Tree(file, values, places, pl.Series(keys, dtype=pl.String))
        tree.unit = unit
        return [tree]

    digest = digest_of_bytes(b"\0".join(values), msgspec.json.encode([keys, (places - first).to_list()]))
    return Chunk(read, digest, first, numbers[-1] + 1 - first if numbers else 0)
