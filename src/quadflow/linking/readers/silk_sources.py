"""The `DataSource` elements of Silk-LSL."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from pydantic import ValidationError

from quadflow.core.messages import suggest
from quadflow.core.text import suffix_of
from quadflow.linking.model import EndpointSource, LocalFileSource, Source
from quadflow.linking.readers.paths import NodeTemplate, iri
from quadflow.linking.readers.silk_rules import Element, parameters
from quadflow.linking.signatures import number, whole_number
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.records.options import ReadOptions

# Real specs ask for up to 100,000 tries, five minutes apart. Beyond these, retrying is Airflow's job.
MOST_RETRIES = 5
LONGEST_PAUSE_SECONDS = 30
_SYNTAXES = {
    "ntriple": "nt",
    "ntriples": "nt",
    "nt": "nt",
    "turtle": "ttl",
    "ttl": "ttl",
    "n3": "ttl",
    "rdfxml": "rdf",
    "rdfxmlabbrev": "rdf",
    "nquads": "nq",
    "trig": "trig",
    "jsonld": "jsonld",
}
_UNREAD = {"regexFilter": "", "arraySeparator": "", "linesToSkip": "0", "quote": '"'}
_TYPES = ("sparqlEndpoint", "file", "csv")


class Archive(NamedTuple):
    """A folder in a zip archive."""

    name: str
    path: Path
    folder: str


def endpoint_address(element: Element) -> str:
    return parameters(element).get("endpointURI", "").strip()


def read_source(element: Element, folder: Path | Archive | None) -> Source:
    if not isinstance(folder, Archive):
        return _source(element, folder)
    source = _source(element, Path(folder.folder))
    if not isinstance(source, LocalFileSource):
        return source
    options = source.options.model_copy(update={"member": source.file.as_posix()})
    return replace(source, name=folder.name, file=folder.path, options=options)


def _source(element: Element, folder: Path | None) -> Source:
    source_id, element = element.get("id", ""), next(element.iterchildren("DatasetPlugin"), element)
    kind = element.get("type", "")
    # Workbench writes the parameters that are not set as blank ones. But a space can be a separator.
    given = {key: v for key, v in parameters(element).items() if v.strip(" \n") or (key, v) == ("separator", " ")}
    graph = iri(f"<{given['graph'].strip()}>", {}) if "graph" in given else None
    if kind not in _TYPES:
        raise ValueError(f"{kind!r} is not a type of data source.{suggest(kind, _TYPES)}")
    if kind == "sparqlEndpoint":
        return _endpoint(given, graph)
    if folder is None:
        raise ValueError("a spec from the console may read SPARQL endpoints, but no file.")
    if not (name := given.get("file") or given.get("url")):
        raise ValueError("the Param 'file' is missing.")
    file = _file(name, folder)
    if kind == "csv":
        return _table(source_id, name, file, given)
    stated = given.get("format", "")
    syntax = _SYNTAXES.get(re.sub(r"\W", "", stated.lower())) if stated else suffix_of(name)
    if syntax not in RDF_FORMATS:
        raise ValueError(f"the format of {name} is not known. Give the Param 'format', such as N-TRIPLE or RDF/XML.")
    return LocalFileSource(
        name, file, _options(format=syntax if stated else None, encoding=given.get("charset")), graph
    )


def _endpoint(given: dict[str, str], graph: str | None) -> EndpointSource:
    url = given.get("endpointURI", "").strip()
    if not re.match(r"https?://[^/\s]", url, re.IGNORECASE):
        raise ValueError("the Param 'endpointURI' must be an address that starts with http:// or https://.")
    if extra := given.get("additionalParameters", given.get("queryParameters", "")).strip("&? "):
        url += ("&" if "?" in url else "?") + extra

    def seconds(key: str, default: str) -> float:
        return min(number(key, given.get(key, default), 0) / 1000, LONGEST_PAUSE_SECONDS)

    return EndpointSource(
        url=url,
        graph=graph,
        login=given.get("login"),
        password=given.get("password"),
        page_size=whole_number("pageSize", given.get("pageSize", str(EndpointSource.page_size)), 1),
        pause_seconds=seconds("pauseTime", "0"),
        retries=min(whole_number("retryCount", given.get("retryCount", "3"), 0), MOST_RETRIES),
        retry_seconds=seconds("retryPause", "1000"),
        entities=tuple(iri(f"<{e}>", {}) for e in given.get("entityList", given.get("instanceList", "")).split()),
    )


def _file(name: str, folder: Path) -> Path:
    if name.startswith("classpath:"):  # Its root is the spec's folder or one above it.
        resource = name.removeprefix("classpath:").lstrip("/")
        places = [folder / resource, folder.parent / resource, folder / Path(resource).name]
        return next(filter(Path.exists, places), places[0])
    if name.startswith("file:"):
        return folder / unquote(urlsplit(name).path)
    if "://" in name:
        raise ValueError("only files on disk are read. Load a remote file with `kind: map`, and redirect this source.")
    return folder / name


def _table(source_id: str, name: str, file: Path, given: dict[str, str]) -> LocalFileSource:
    for key, harmless in _UNREAD.items():
        if given.get(key, harmless) != harmless:
            raise ValueError(
                f"the Param {key!r} is not supported. Load the file with `kind: map`, and redirect to that."
            )
    columns = [column.strip() for column in re.split(r"[,;|\t]", given.get("properties", "")) if column.strip()]
    # With `properties` the file has no header, and Silk's default separator holds.
    separator = given.get("separator", "," if columns else None)
    options = _options(format="csv", separator=separator, encoding=given.get("charset"))
    if columns:
        options = options.model_copy(update={"columns": columns, "header_row": 0, "short_rows": "pad"})
    prefix = given.get("prefix", "" if ":" in given.get("uri", "") else f"urn:row:{quote(source_id, safe='')}/")
    node = prefix + given.get("uri", "{$index}")
    NodeTemplate.parse(node)
    return LocalFileSource(name, file, options, node=node)


def _options(**stated: str | None) -> ReadOptions:
    try:
        return ReadOptions.model_validate({key: value for key, value in stated.items() if value})
    except ValidationError as error:
        raise ValueError(error.errors()[0]["ctx"]["error"]) from None
