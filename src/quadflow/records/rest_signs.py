"""What an API's answer says, outside its records, about further pages."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Raw

from quadflow.records.paths import spell_key

_MOST_MEMBERS = 100  # An object with more is data, not an envelope.
_MOST_DEPTH = 7  # GraphQL has its `pageInfo` beside the records, however deep those are.
_LONGEST_VALUE = 1 << 16
_OBJECT = msgspec.json.Decoder(dict[str, Raw])

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_LINK = re.compile(rf'<([^>]*)>((?:{_QUOTED}|[^,"])*)')
_LINK_PARAMETER = re.compile(rf";\s*([^\s;=]+)\s*(?:=\s*({_QUOTED}|[^;]*))?")
_RANGE = re.compile(r"[0-9]+-([0-9]+)/([0-9]+)")

# These match names in lower case and without punctuation, so that `has_more` and `hasMore` are one.
_CURSOR = re.compile(r"next(?![_-]?(?:update|refresh|release|run))|continu(?!ous)|resumption")
_BOOKMARK = re.compile(r"cursor|offset|marker|bookmark|scrollid|lastevaluatedkey.*")
_NEXT = re.compile(r"next(?:page)?(?:cursor|token|link|url|offset)?|(?:ms)?continuation(?:token)?")
_MORE = re.compile(
    r"has(?:more|next).*|more(?:results|records|items|pages|data)?.{0,9}|(?:is)?truncated|exceededtransferlimit"
    r"|incompleteresults"
)
_LAST = re.compile(r"(?:is)?last(?:page)?|done")
_THINGS = "(?:count|results|records|items|elements|entries|rows|size|hits)"
_TOTAL = re.compile(rf"total{_THINGS}(?:count)?|{_THINGS}total|odatacount|numfound|numbermatched|nbhits")
_PAGES = re.compile(r"(?:total|num|nb|numberof)?pages|pagecount|(?:last|max)page")


def stated_errors(document: Raw, records: str | None, *, is_graphql: bool) -> list[str]:
    """The messages in a list of `errors` beside the data, by which GraphQL and its like say that some is missing."""
    if bytes(memoryview(document)[:1]) != b"{" or re.match(r"\W*errors\b", records or ""):
        return []
    members = _OBJECT.decode(document)
    errors = msgspec.json.Decoder(float_hook=str).decode(members.get("errors", b"null"))
    if not isinstance(errors, list):
        return []
    has_messages = any(isinstance(error, dict) and "message" in error for error in errors)
    if not (is_graphql or "data" in members or (records and has_messages)):
        return []
    return [str(error.get("message", error) if isinstance(error, dict) else error) for error in errors]


def next_link(header: str) -> str | None:
    """The target of the `next` relation in a `Link` header, by RFC 8288."""
    for target, text in _LINK.findall(header):
        parameters: dict[str, str] = {}
        for name, value in _LINK_PARAMETER.findall(text):
            parameters.setdefault(name.lower(), value.strip().strip('"'))
        # A link with an anchor is about another resource.
        if "next" in parameters.get("rel", "").lower().split() and not parameters.get("anchor"):
            return str(target).strip()
    return None


@dataclass(frozen=True)
class Sign:
    place: str  # A path in the answer, or the name of a header.
    value: Any

    def __str__(self) -> str:
        return f"{self.place} is {msgspec.json.encode(self.value).decode()}"


class Envelope:
    """The headers of an answer, and the values that stand around its records."""

    def __init__(self, headers: Mapping[str, str], document: Raw | None, records: str | None) -> None:
        self._link_header = headers.get("Link", "")
        self._range = headers.get("Content-Range", "")
        self._records = (records or "").removeprefix("$").strip(".*[]")
        self._body = [] if document is None else list(self._members(document, "", 0))
        self._headers = [Sign(name, value) for name, value in headers.items() if name.lower().startswith("x-")]

    @property
    def link(self) -> str | None:
        """The next page's address, from the `Link` header or from a list such as `"links": [{"rel": "next"}]`."""
        return next_link(self._link_header) or next(self._listed_links(), None)

    @property
    def cursor(self) -> str | None:
        """The path of a value that looks like a cursor, or like the next page's address."""
        cursors = (sign for sign in self._body if type(sign.value) in (str, int) and sign.value)
        return next((sign.place for sign in cursors if _CURSOR.search(sign.place.lower())), None)

    @property
    def bookmark(self) -> str | None:
        """The path of a text that may be a cursor, in an answer with nothing else that would tell its end."""
        names = [_plain_name(sign.place) for sign in self._body]
        if any(pattern.fullmatch(name) for name in names for pattern in (_NEXT, _MORE, _LAST, _TOTAL)):
            return None
        texts = (sign for sign in self._body if isinstance(sign.value, str) and sign.value.strip("+-:0123456789"))
        return next(
            (sign.place for sign in texts if _BOOKMARK.fullmatch(re.sub("[^a-z]", "", sign.place.lower()))), None
        )

    @property
    def flag(self) -> Sign | None:
        """A value that says outright that more pages follow."""
        if (stated := _RANGE.search(self._range)) and int(stated[1]) + 1 < int(stated[2]):
            return Sign("Content-Range", self._range)
        for sign in [*self._body, *self._headers]:
            name = _plain_name(sign.place)
            if sign.value in (True, "true") and _MORE.fullmatch(name):
                return sign
            if sign.value is False and _LAST.fullmatch(name) and not self._is_a_thing:
                return sign
        return next((sign for sign in self._headers if sign.value and _NEXT.fullmatch(_plain_name(sign.place))), None)

    def shortfall(self, records: int, pages: int) -> Sign | None:
        """A count that is greater than what has arrived."""
        for sign in [*self._body, *self._headers]:
            name = _plain_name(sign.place.removesuffix(".value"))
            if not str(sign.value).isdecimal() or (self._is_a_thing and sign.place in ("total", "count", "pages")):
                continue
            if (name in ("total", "count") or _TOTAL.fullmatch(name)) and int(sign.value) > records:
                return sign
            if _PAGES.fullmatch(name) and int(sign.value) > pages:
                return sign
        return None

    @property
    def _is_a_thing(self) -> bool:
        """Whether the answer describes one thing, such as an order, whose `total` counts no records."""
        return any(sign.place.lower() == "id" for sign in self._body)

    def _listed_links(self) -> Iterator[str]:
        lists = (sign.value for sign in self._body if isinstance(sign.value, list))
        for link in (item for items in lists for item in items if isinstance(item, dict)):
            relations = link.get("rel") or link.get("relation")
            address = link.get("href") or link.get("url")
            if isinstance(address, str) and "next" in re.findall(r"[\w-]+", str(relations).lower()):
                yield address

    def _members(self, value: Raw, path: str, depth: int) -> Iterator[Sign]:
        place, text = path.removeprefix("."), memoryview(value)
        if place and place == self._records:
            return
        if bytes(text[:1]) == b"{":
            members = _OBJECT.decode(value)
            if len(members) <= _MOST_MEMBERS and depth < _MOST_DEPTH:
                for key, member in members.items():
                    yield from self._members(member, path + spell_key(key), depth + 1)
        elif place and len(text) <= _LONGEST_VALUE:
            yield Sign(place, msgspec.json.Decoder(float_hook=str).decode(value))


def _plain_name(place: str) -> str:
    last = place.rpartition("[")[2] if place.endswith("]") else place.rpartition(".")[2]
    return re.sub(r"^x-(?:pagination-|wp-)?|[^a-z]", "", last.lower())
