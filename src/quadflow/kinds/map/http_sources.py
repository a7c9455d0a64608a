"""Fetching a file, or all pages of a REST API."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import IO, Any
from urllib.parse import parse_qsl, urljoin, urlsplit

import msgspec
import requests
from msgspec import Raw

from quadflow.core.connections import Connections
from quadflow.errors import DataError, TransientError
from quadflow.kinds.map.sources import SourceSpec
from quadflow.kinds.map.watermarks import Watermark
from quadflow.records.json_files import find_records, parse
from quadflow.records.paths import field_path, spell_key
from quadflow.remote.http import HttpClient, base_url, failure, redact

MOST_PAGES = 1_000_000
_LARGEST_PAGE = 16 << 20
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


class HttpSource:
    def __init__(self, source: SourceSpec, connections: Connections) -> None:
        connection = connections(source.connection) if source.connection else None
        self._source = source
        self._http = HttpClient(connection)
        address = urlsplit(source.url or "")
        self._query = [*parse_qsl(address.query, keep_blank_values=True), *source.query.items()]
        self._url = address._replace(query="").geturl()
        if connection:
            base = urlsplit(base_url(connection))
            self._url = base._replace(path=f"{base.path.rstrip('/')}/{address.path.lstrip('/')}").geturl()

    def download(self, target: IO[bytes]) -> str | None:
        """Returns the format that the answer's media type stands for."""
        with self._http.request("GET", self._url, params=self._query, stream=True) as response:
            try:
                target.writelines(response.iter_content(1 << 20))
            except requests.RequestException as error:
                raise failure(f"GET {redact(self._url)}", error) from None
        media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        if media_type == "text/html":
            raise DataError(f"{redact(self._url)} answered with a web page, perhaps one that asks for a login.")
        size, body = target.tell(), b"null"
        if self._source.records and size <= _LARGEST_PAGE and target.seek(0) == 0:
            body = target.read()
        self._refuse_unasked_pages(response, body)
        return _MEDIA_TYPES.get(media_type)

    def records(self, watermark: Watermark) -> Iterator[bytes]:
        incremental = self._source.incremental
        since = (
            [] if not incremental or watermark.start is None else [(incremental.parameter or "", str(watermark.start))]
        )
        for record in self._all_pages([*self._query, *since]):
            if not incremental or watermark.admits(self._value(record, incremental.key), bytes(record)):
                yield bytes(record)

    def _all_pages(self, query: list[tuple[str, str]]) -> Iterator[Raw]:
        pages, name = self._source.pages, redact(self._url)
        style = pages.style if pages else None
        parameter = (pages.parameter or pages.style) if pages else ""
        start = pages.start if pages and pages.start is not None else int(style == "page")
        url, own = self._url, [*query, (parameter, str(start))] if style in ("offset", "page") else query
        received, total, seen = 0, None, set()
        for number in count(1):
            response = self._http.request("GET", url, params=own, headers={"Accept": "application/json"})
            document = parse(f"{name}, page {number}", response.content)
            records = self._page_records(document, name)
            mark = hashlib.sha256(b"".join(records) or response.url.encode()).digest()
            if number > MOST_PAGES:
                raise DataError(f"{name} has more than {MOST_PAGES:,} pages, which is the limit. Ask for larger ones.")
            if mark in seen:
                raise DataError(f"{name}: page {number} repeats an earlier one, so the pages never end. Check `pages`.")
            seen.add(mark)
            yield from records
            received += len(records)
            if pages and pages.total and (records or total is None):
                total = self._value(document, pages.total)
            # A short page is not the end: servers cap the size of pages without saying so.
            if style in ("offset", "page") and records and str(received) != str(total):
                own = [*query, (parameter, str(start + (received if style == "offset" else number)))]
            elif (following := self._following(response, document, number)) is None:
                break
            elif style == "link" or (not (pages and pages.parameter) and following.startswith(("http", "/", "?"))):
                url, own = self._same_origin(urljoin(response.url, following)), []
            else:
                own = [*query, (parameter, following)]
        if pages and pages.total and str(received) != str(total):
            raise TransientError(f"{name} sent {received:,} records, but says at {pages.total!r} that it has {total}.")

    def _following(self, response: requests.Response, document: Raw, number: int) -> str | None:
        pages = self._source.pages
        if not pages or (pages.style == "link" and number == 1 and "next" not in response.links):
            self._refuse_unasked_pages(response, bytes(document))
        if not pages or not pages.next:
            return response.links.get("next", {}).get("url") if pages and pages.style == "link" else None
        cursor = self._value(document, pages.next)
        # A last page may have no cursor at all, so only another likely one tells a typo from a single page.
        if cursor is None and number == 1 and (likely := list(_likely_cursors(msgspec.json.decode(document), ""))):
            raise DataError(f"{redact(self._url)} has no cursor at {pages.next!r}. Did you mean {likely[0]!r}?")
        return None if cursor in (None, "") or cursor is False else str(cursor)

    def _refuse_unasked_pages(self, response: requests.Response, body: bytes) -> None:
        fix = "link" if "next" in response.links else None
        with suppress(msgspec.DecodeError, RecursionError):
            cursor = next(_likely_cursors(msgspec.json.decode(body), ""), None)
            if cursor and not cursor.startswith((self._source.records or "").removesuffix("*") or "\0"):
                fix = fix or f"{{style: cursor, next: {cursor}}}"
        if fix:
            raise DataError(f"{redact(self._url)} has more pages. Add `pages: {fix}` to the source, or `pages: none`.")

    def _page_records(self, document: Raw, name: str) -> list[Raw]:
        if not self._source.records and not bytes(document).startswith(b"["):
            raise DataError(f"{name} does not answer with a list. Give the path to its records as `records`.")
        found = find_records(name, document, field_path(self._source.records or "$"))
        return [value for _, value in found if value != Raw(b"null")]

    def _same_origin(self, url: str) -> str:
        if urlsplit(url)[:2] != urlsplit(self._url)[:2]:
            raise DataError(f"{redact(self._url)} says that its next page is elsewhere, at {redact(url)}.")
        return url

    def _value(self, document: Raw, path: str) -> Any:
        try:
            found = find_records("", document, field_path(path))
        except DataError:
            return None
        return msgspec.json.decode(found[0][1]) if found else None


def _likely_cursors(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _likely_cursors(member, path + spell_key(key))
    elif value and not isinstance(value, list) and re.search("next|continu", path, re.IGNORECASE):
        yield path.removeprefix(".")
