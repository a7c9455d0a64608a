"""Things' replies as triples. They are flattened into one table of values, so all go through the engine at once."""

import base64
import json
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import polars as pl
from msgspec import Raw

from quadflow.core.messages import excerpt, listing
from quadflow.errors import DataError, QuadflowError, TransientError
from quadflow.federation.planner.graph import Statement
from quadflow.federation.report import detached
from quadflow.federation.things.readings import Reading, ValueMapping
from quadflow.mapping import model
from quadflow.mapping.engine.statements import map_unrelated_records
from quadflow.rdf.vocabulary import RDF, RDF_TYPE, XSD
from quadflow.records.paths import ROW, field_path, values_at
from quadflow.records.trees import Tree
from quadflow.remote.http import quoted_page
from quadflow.remote.retries import TRANSIENT_STATUSES

JSON = f"{RDF}JSON"


def _field(name: str) -> model.Text:
    return (model.Field(field_path(name)),)


# Each record has one value. Its subject is only the record's number, since the real one may be a blank node.
_RULE = model.Rule(
    model.Iri(("urn:row:", *_field(ROW))),
    tuple(
        model.Statement(model.constant_iri(f"{RDF}value"), term)
        for term in (
            model.Literal(_field("natural"), natural=True),
            model.Literal(_field("typed"), model.Iri(_field("datatype"), None)),
            model.Iri(_field("iri"), None),
        )
    ),
)


def json_of(content: bytes) -> Any:
    """A reply as JSON, with its numbers as they were written."""

    def refuse(name: str) -> None:
        raise ValueError(name)

    try:
        return json.loads(content, parse_int=Raw, parse_float=Raw, parse_constant=refuse)
    except (ValueError, RecursionError):
        raise DataError(f"its answer is not JSON: {excerpt(quoted_page(content))}.") from None


def messages_of(reply: Any) -> list[Any] | None:
    """What a gateway's envelope holds, or None if the reply is bare."""
    if not (isinstance(reply, dict) and isinstance(reply.get("error"), bool) and "statusCode" in reply):
        return None
    status = _json_text(reply["statusCode"]).strip('"')
    if reply["error"] or not status.startswith("2"):
        fault = TransientError if status in map(str, TRANSIENT_STATUSES) else QuadflowError
        raise fault(f"the gateway answered {status}: {excerpt(reply.get('statusCodeReason') or 'no reason', 200)}.")
    if not isinstance(messages := reply.get("message"), list):
        raise DataError("the gateway's envelope has no list under `message`.")
    return messages


@dataclass
class Replies:
    triples: dict[Reading, list[Statement]] = field(default_factory=dict)
    failures: dict[Reading, QuadflowError] = field(default_factory=dict)


def map_replies(contents: dict[Reading, bytes]) -> Replies:
    table = _Values()
    for reading, content in contents.items():
        try:
            table.add(reading, _documents(content, reading))
        except QuadflowError as error:
            table.replies.failures[reading] = detached(error)
    return table.mapped()


def _documents(content: bytes, reading: Reading) -> list[Any]:
    """What mappings apply to: the reply itself, or each message in the gateway's envelope."""
    media_type = reading.link.media_type
    if media_type.startswith("text/"):
        try:
            return [content.decode()]
        except UnicodeDecodeError:
            raise DataError("its answer is not UTF-8 text.") from None
    if "json" not in media_type:
        return [content]
    reply = json_of(content)
    if (messages := messages_of(reply)) is None:
        return [reply]
    if not messages:
        raise DataError("the gateway's envelope is empty.")
    paths = [mapping.path.steps for mapping in reading.mappings if mapping.path]
    if any(mapping.key == "data" for mapping in reading.mappings) or any(steps[:1] == ("data",) for steps in paths):
        return messages
    return [message.get("data", message) if isinstance(message, dict) else message for message in messages]


@dataclass(frozen=True)
class _Place:
    """Where a value was found, and what it is a value of."""

    reading: Reading
    subject: str
    mapping: ValueMapping


class _Values:
    def __init__(self) -> None:
        self.replies = Replies()
        self._records: list[bytes] = []
        self._places: list[_Place] = []

    def add(self, reading: Reading, documents: list[Any]) -> None:
        self.replies.triples[reading] = []
        have_members = [self._flatten(reading, reading.subject, reading.mappings, document) for document in documents]
        first = documents[0]
        if any(have_members) or first in ([], {}, None):
            return
        if isinstance(first, dict) and first.get("error"):
            raise DataError(f"it answered with an error: {excerpt(_json_text(first['error']), 200)}.")
        names = dict.fromkeys(
            mapping.key or (mapping.path.text if mapping.path else "$") for mapping in reading.mappings
        )
        raise DataError(f"its answer has nothing under {listing(map(repr, names))}.")

    def mapped(self) -> Replies:
        replies = self.replies
        if self._records:
            batch = Tree("the answer", self._records, pl.int_range(len(self._records), eager=True))
            made = map_unrelated_records(batch, _RULE)
            for row, term in made.quads.select("s", "o").iter_rows():
                place = self._places[int(row[len("<urn:row:") : -1])]
                self._state(place.reading, place.subject, place.mapping, term)
            for row, _, value, reason, _ in made.rejects.iter_rows():
                place = self._places[row]
                found = excerpt(value) if value else "the value"
                under = f" under {place.mapping.key!r}" if place.mapping.key else ""
                # The rest of the reason is advice about keys of a mapping, which descriptions do not have.
                cause = reason.partition(". ")[0].partition("; ")[0]
                replies.failures[place.reading] = DataError(f"{found}{under} {cause}.")
        replies.triples = {
            reading: triples for reading, triples in replies.triples.items() if reading not in replies.failures
        }
        return replies

    def _state(self, reading: Reading, subject: str, mapping: ValueMapping, term: str) -> None:
        triples = self.replies.triples[reading]
        triples += ((subject, predicate, term) for predicate in mapping.predicates)
        if mapping.cls:
            triples.append((term, RDF_TYPE, mapping.cls))

    def _flatten(self, reading: Reading, subject: str, mappings: tuple[ValueMapping, ...], document: Any) -> bool:
        """Returns whether the document has any of the members that are mapped."""
        has_any = False
        for mapping in mappings:
            for value in _selected(document, mapping):
                has_any = True
                is_whole = mapping.nested is None and not mapping.is_iri and mapping.datatype in (None, JSON)
                items = [value] if is_whole else _items(value)
                for item in items:
                    if item is None:
                        continue
                    if mapping.nested is None:
                        self._add_value(reading, subject, mapping, item)
                    else:
                        node = f"_:n{secrets.token_hex(12)}"
                        self._state(reading, subject, mapping, node)
                        has_members = self._flatten(reading, node, mapping.nested, item)
                        if mapping.nested and not has_members and not isinstance(item, dict | list):
                            found = excerpt(_json_text(item))
                            raise DataError(f"{found} is not the object that its description promises.")
        return has_any

    def _add_value(self, reading: Reading, subject: str, mapping: ValueMapping, value: Any) -> None:
        record: dict[str, Any]
        is_container = isinstance(value, dict | list)
        if isinstance(value, bytes):
            record = {"typed": base64.b64encode(value).decode(), "datatype": f"{XSD}base64Binary"}
        elif is_container and (mapping.is_iri or mapping.datatype not in (None, JSON)):
            raise DataError(f"{excerpt(_json_text(value))} is not the single value that its description promises.")
        elif mapping.is_iri:
            record = {"iri": value}
        elif is_container:
            record = {"typed": _json_text(value), "datatype": JSON}
        elif mapping.datatype in (None, JSON):
            record = {"natural": value}
        else:
            record = {"typed": value, "datatype": mapping.datatype}
        self._records.append(_json_text(record).encode())
        self._places.append(_Place(reading, subject, mapping))


def _json_text(value: Any) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except (UnicodeEncodeError, RecursionError):
        raise DataError("its answer holds broken text, or is nested too deeply.") from None


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _selected(document: Any, mapping: ValueMapping) -> Iterator[Any]:
    """The values of a document that a mapping's path and key select."""
    at_path = values_at(document, mapping.path) if mapping.path else [document]
    keeps_lists = mapping.key is None and mapping.datatype == JSON
    for found in at_path:
        items = [found] if keeps_lists else _items(found)
        for item in items:
            if mapping.key is None:
                yield item
            elif isinstance(item, dict) and mapping.key in item:
                yield item[mapping.key]
