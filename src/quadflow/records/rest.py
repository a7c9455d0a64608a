"""Fetching a file over HTTP, or the records on all pages of a REST API."""

import codecs
import hashlib
import mmap
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

import msgspec
import requests
import webencodings
from msgspec import Raw

from quadflow.core.connections import Connection
from quadflow.core.messages import excerpt, listing
from quadflow.core.redaction import is_secret_name, remember
from quadflow.core.text import InputFile, unpacked_name
from quadflow.errors import DataError, TransientError
from quadflow.records.json_files import find_records, parse
from quadflow.records.paths import field_path, spell_key
from quadflow.records.replica import Fetched, compact
from quadflow.records.rest_pages import PagesSpec
from quadflow.records.rest_requests import Place, RequestSpec, form_with
from quadflow.records.rest_signs import Envelope, stated_errors
from quadflow.records.watermarks import Key
from quadflow.remote.hosts import AllowedHosts
from quadflow.remote.http import HttpClient, base_url, failure, origin_of, redact

MOST_PAGES = 1_000_000
_BATCH_RECORDS = 10_000
_PAST_THE_END = (404, 416)
_BEFORE_JSON = codecs.BOM_UTF8 + codecs.BOM_UTF16 + b"\0 \t\r\n"
_NAMED_VALUE = re.compile(r"""([\w-]+)(?:"\s*:\s*"|=|:\s*")([^"&]{8,})""")  # In JSON, a form or GraphQL.
_MEDIA_TYPES = {
    "text/csv": "csv",
    "text/tab-separated-values": "csv",
    "application/json": "json",
    "application/x-ndjson": "jsonl",
    "application/xml": "xml",
    "text/xml": "xml",
    "text/turtle": "ttl",
    "application/n-triples": "nt",
    "application/n-quads": "nq",
    "application/trig": "trig",
    "application/rdf+xml": "rdf",
    "application/ld+json": "jsonld",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
}
_BY_SUFFIX = {"json": "json", "xml": "xml"}  # As in `application/hal+json`.


@dataclass(frozen=True)
class Since:
    """How an incremental API is asked for its newest records."""

    key: str
    parameter: str
    place: Place | None = None


@dataclass(frozen=True)
class _Request:
    url: str
    query: str  # Encoded.
    in_body: dict[str, Any] = field(default_factory=dict)  # Parameters that are added to the source's body.


@dataclass(frozen=True)
class _Page:
    number: int
    url: str
    document: Raw
    records: list[Raw]
    envelope: Envelope


class RestSource:
    def __init__(
        self,
        url: str,
        connection: Connection | None = None,
        *,
        request: RequestSpec,
        query: Mapping[str, str],
        records: str | None = None,
        pages: PagesSpec | None = None,
        since: Since | None = None,
        encoding: str = "utf-8",
        hosts: AllowedHosts | None = None,
    ) -> None:
        """With a connection, `url` is a path below its address."""
        address = urlsplit(url)
        self._http = HttpClient(connection, hosts=hosts, headers=request.headers, per_second=request.per_second)
        self._spec = request
        for text in filter(None, [request.body, request.graphql]):
            remember(*(value for name, value in _NAMED_VALUE.findall(text) if is_secret_name(name)))
        # One stray percent sign would make requests encode all the others a second time.
        written = re.sub("%(?![0-9A-Fa-f]{2})", "%25", address.query)
        self._query = "&".join(filter(None, [written, urlencode(query)]))
        self._url = address._replace(query="").geturl()
        if connection:
            base = urlsplit(base_url(connection))
            self._url = base._replace(path=f"{base.path.rstrip('/')}/{address.path.lstrip('/')}").geturl()
        self._name = redact(self._url)
        self._records = records
        self._pages = pages
        self._since = since
        self._encoding = webencodings.Encoding(encoding, codecs.lookup(encoding))

    def download(self, target: Path) -> str | None:
        """Save one answer, and return the format that its media type stands for."""
        accept = "application/json, */*;q=0.5" if self._pages or self._spec.graphql else None
        with self._send(_Request(self._url, self._query), accept, stream=True) as response:
            try:
                with target.open("wb") as file:
                    file.writelines(response.iter_content(1 << 20))
            except requests.RequestException as error:
                raise failure(f"{self._spec.verb} {self._name}", error) from None
        media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        if media_type in ("text/html", "application/xhtml+xml"):
            raise DataError(f"{self._name} answered with a web page, perhaps one that asks for a login.")
        self._refuse_partial_download(response, target)
        return _MEDIA_TYPES.get(media_type) or _BY_SUFFIX.get(media_type.partition("+")[2])

    def fetch(self, start: Key | None = None) -> Iterator[Fetched]:
        first = _Request(self._url, self._query)
        if self._since and start is not None:
            first = self._with_parameter(first, self._since.parameter, start, self._since.place)
        records: list[Raw] = []
        for page in self._all_pages(first, trusts_totals=start is None):
            records += page.records
            if len(records) >= _BATCH_RECORDS:
                yield self._fetched(records)
                records = []
        if records:
            yield self._fetched(records)

    def checksum(self) -> None:
        """An API has none."""

    def _fetched(self, records: list[Raw]) -> Fetched:
        keys = [_value_at(record, self._since.key) for record in records] if self._since else []
        return Fetched(list(map(compact, records)), keys)

    def _send(self, request: _Request, accept: str | None, **options: Any) -> requests.Response:
        spec, body = self._spec, self._spec.payload(request.in_body)
        wanted = {"Accept": accept, "Content-Type": spec.content_type if body else None}
        headers = {name: value for name, value in wanted.items() if value and not spec.header(name)}
        return self._http.request(
            spec.verb,
            request.url,
            params=request.query,
            data=body,
            headers=headers,
            is_query=spec.verb != "GET",
            **options,
        )

    def _with_parameter(self, request: _Request, name: str, value: Any, place: Place | None) -> _Request:
        if self._spec.is_in_body(place):
            return replace(request, in_body=request.in_body | {name: value})
        return replace(request, query=form_with(request.query, {name: value}))

    def _all_pages(self, first: _Request, trusts_totals: bool) -> Iterator[_Page]:
        request: _Request | None = self._numbered_request(first, 0, 0) or first
        last: _Page | None = None
        received, total, seen = 0, None, set()
        while request and (page := self._get(request, last)):
            digest = hashlib.sha256(b"".join(page.records) or f"{page.url} {request.in_body}".encode()).digest()
            if digest in seen:
                raise DataError(
                    f"{self._name}: page {page.number} repeats an earlier one, so the pages never end. Check `pages`."
                )
            seen.add(digest)
            yield page
            last, received = page, received + len(page.records)
            if self._total_path and (page.records or total is None):
                total = _value_at(page.document, self._total_path)
            if self._is_numbered:
                # A short page is not the end: servers cap the size of pages without saying so.
                goes_on = page.records and str(received) != str(total)
                request = self._numbered_request(first, page.number, received) if goes_on else None
            else:
                request = self._linked_request(first, page)
        if self._total_path and str(received) != str(total):
            raise TransientError(
                f"{self._name} sent {received:,} records, but says at {self._total_path!r} that it has {total}."
            )
        if last and not self._total_path:
            self._refuse_early_end(last, received, trusts_totals)

    @property
    def _is_numbered(self) -> bool:
        return self._pages is not None and self._pages.style in ("offset", "page")

    @property
    def _total_path(self) -> str | None:
        return self._pages.total if self._pages and self._pages.total != "none" else None

    def _get(self, request: _Request, previous: _Page | None) -> _Page | None:
        """None past the last page. Only a page that was asked for by number may be absent: a link promises one."""
        number = previous.number + 1 if previous else 1
        if number > MOST_PAGES:
            raise DataError(
                f"{self._name} has more than {MOST_PAGES:,} pages, which is the limit. Ask for larger ones."
            )
        may_be_absent = previous is not None and self._is_numbered
        response = self._send(request, "application/json", allow=_PAST_THE_END if may_be_absent else ())
        if response.status_code in _PAST_THE_END or (previous and response.status_code == 204):
            return None
        place = f"{self._name}, page {number}"
        try:
            text, _ = webencodings.decode(response.content, self._encoding, errors="strict")
        except UnicodeDecodeError as error:
            raise DataError(f"{place} is not {error.encoding} text. Give the source an `encoding`.") from None
        document = parse(place, text.encode())
        self._refuse_errors(place, document)
        if not self._records and not _is_list(document):
            raise DataError(f"{self._name} does not answer with a list. Give the path to its records as `records`.")
        envelope = Envelope(response.headers, document, self._records)
        return _Page(number, response.url, document, self._records_in(document), envelope)

    def _refuse_errors(self, place: str, document: Raw) -> None:
        if messages := stated_errors(document, self._records, is_graphql=bool(self._spec.graphql)):
            shown = listing((excerpt(message, 200) for message in messages), 3)
            raise DataError(f"{place} answered with `errors`, so its data may not be whole: {shown}.")

    def _records_in(self, document: Raw) -> list[Raw]:
        found = find_records(self._name, document, field_path(self._records or "$"))
        return [value for _, value in found if value != Raw(b"null")]

    def _numbered_request(self, first: _Request, pages_read: int, records_read: int) -> _Request | None:
        pages = self._pages
        if not pages or not self._is_numbered:
            return None
        if pages.style == "offset":
            value = (pages.start or 0) + records_read
        else:
            value = (1 if pages.start is None else pages.start) + pages_read
        return self._with_parameter(first, pages.parameter or pages.style, value, pages.place)

    def _linked_request(self, first: _Request, page: _Page) -> _Request | None:
        pages = self._pages
        if pages and pages.style == "link" and (link := page.envelope.link):
            return self._request_at(link, page, first)
        if not pages or not pages.next:
            return None
        cursor = _value_at(page.document, pages.next)
        # In GraphQL's connections, the last page has a cursor too.
        if pages.next.endswith(".endCursor"):
            has_next = _value_at(page.document, pages.next.removesuffix("endCursor") + "hasNextPage")
            if has_next is False:
                return None
        # A last page may have no cursor at all, so only another likely one tells a typo from a single page.
        if cursor is None and page.number == 1 and (likely := page.envelope.cursor):
            raise DataError(f"{self._name} has no cursor at {pages.next!r}. Did you mean {likely!r}?")
        if cursor in (None, "", []) or cursor is False:
            return None
        if not (pages.parameter or self._spec.graphql) and _is_address(str(cursor), pages.next):
            return self._request_at(str(cursor), page, first)
        return self._with_parameter(first, pages.parameter or pages.style, cursor, pages.place)

    def _request_at(self, reference: str, page: _Page, first: _Request) -> _Request:
        """Another origin would be sent the connection's credentials."""
        with suppress(ValueError):
            url = urljoin(page.url, reference)
            if origin_of(url) == origin_of(self._url):
                return _Request(url, "", first.in_body)
        raise DataError(f"{self._name} says that its next page is elsewhere, at {reference.partition('?')[0]}.")

    def _refuse_early_end(self, last: _Page, received: int, trusts_totals: bool) -> None:
        """With `trusts_totals` false, a total may count the records that were not asked for."""
        pages, envelope = self._pages, last.envelope
        if not pages:
            self._refuse_unasked_pages(envelope, received if trusts_totals else None)
            return
        if pages.style == "none":
            return
        if pages.style == "link" and last.number == 1 and envelope.cursor:
            self._refuse_unasked_pages(envelope, None)
        if last.records and (flag := envelope.flag or (self._is_numbered and envelope.link and "it links to another")):
            raise DataError(f"{self._name}: the pages end after page {last.number}, but {flag}. Check `pages`.")
        if trusts_totals and not pages.total and (total := envelope.shortfall(received, last.number)):
            raise DataError(
                f"{self._name} sent {received:,} records on {last.number:,} pages, but {total}. "
                "Check `pages`, or add `total: none` to it if that counts something else."
            )

    def _refuse_partial_download(self, response: requests.Response, file: Path) -> None:
        whole, records = None, None
        with file.open("rb") as content:
            start = content.read(1024).lstrip(_BEFORE_JSON)[:1]
        # A long list takes a while to count, and only headers can say that it is not the whole.
        if start == b"{" or (start == b"[" and Envelope(response.headers, None, None).shortfall(0, 1)):
            answer = InputFile(unpacked_name(self._name), file, self._encoding.name)  # It came unpacked.
            with answer.as_utf8() as copy, suppress(msgspec.DecodeError, RecursionError):
                whole = msgspec.json.decode(mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ), type=Raw)
                self._refuse_errors(self._name, whole)
        if self._pages:
            return
        if whole is not None:
            with suppress(msgspec.DecodeError, RecursionError, DataError):
                records = len(self._records_in(whole)) if self._records or start == b"[" else _longest_list(whole)
        envelope = Envelope(response.headers, None if records is None else whole, self._records)
        self._refuse_unasked_pages(envelope, records)

    def _refuse_unasked_pages(self, envelope: Envelope, records: int | None) -> None:
        if envelope.link:
            advice = ". Add `pages: link`"
        elif envelope.flag and envelope.flag.place.endswith("pageInfo.hasNextPage"):
            cursor = envelope.flag.place.removesuffix("hasNextPage") + "endCursor"
            advice = f". Add `pages: {{style: cursor, next: {_as_yaml(cursor)}, parameter: VARIABLE}}`"
        elif envelope.cursor:
            advice = f". Add `pages: {{style: cursor, next: {_as_yaml(envelope.cursor)}}}`"
        elif sign := envelope.flag or envelope.shortfall(sys.maxsize if records is None else records, 1):
            advice = f": {sign}. Add `pages: page`, `pages: offset` or a cursor"
        elif envelope.bookmark:
            advice = f". Add `pages: {{style: cursor, next: {_as_yaml(envelope.bookmark)}, parameter: NAME}}`"
        else:
            return
        raise DataError(f"{self._name} has more pages{advice} to the source, or `pages: none`.")


def _is_address(cursor: str, path: str) -> bool:
    names_an_address = re.search(r"(?:link|ur[li]|href)\W*\Z", path, re.IGNORECASE)
    return bool(names_an_address) or "?" in cursor or cursor.startswith(("http://", "https://", "/", "./", "../"))


def _value_at(document: Raw, path: str) -> Any:
    """A path with dots may also be one key, as `@odata.nextLink` is."""
    for spelling in dict.fromkeys([path, spell_key(path).removeprefix(".")]):
        with suppress(DataError):
            if found := find_records("", document, field_path(spelling)):
                return msgspec.json.decode(found[0][1])
    return None


def _longest_list(document: Raw) -> int | None:
    """The likely number of records in an object, or None if it is no envelope around a list."""
    members = msgspec.json.decode(document, type=dict[str, Raw])
    if "@context" in members:  # JSON-LD, whose keys are data.
        return None
    lists = (member for member in members.values() if _is_list(member))
    return max((len(msgspec.json.decode(member, type=list[Raw])) for member in lists), default=None)


def _is_list(value: Raw) -> bool:
    return memoryview(value)[0] == ord("[")


def _as_yaml(path: str) -> str:
    return path if re.fullmatch(r"\w[\w.-]*", path) else "'" + path.replace("'", "''") + "'"
