"""Making a logical source of what a mapping says about a file or a database."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import ValidationError

from quadflow.mapping.readers.rml.triples_maps import Dialect, Invalid, LogicalSource, Place
from quadflow.records.jsonpath import json_path
from quadflow.records.options import ReadOptions
from quadflow.specs.folder import SPECS_FOLDER

_IDENTIFIER = r'(?:[^\W\d][\w$#]*|"(?:[^"]|"")+"|`[^`]+`|\[[^\]]+\])'
_TABLE = re.compile(rf"{_IDENTIFIER}(?:\.{_IDENTIFIER}){{0,3}}")
_LOGIN_OR_OPTIONS = re.compile(r"(?<=//)[^/]*@|(?<=:)[^:/]+/[^@]*@|[?;].*", re.DOTALL)
_DATABASE_NAME = re.compile(r"(?i);\s*(?:database|databaseName)=[\w-]+")


def file_source(
    stated: str,
    place: Place,
    root: Path,
    folders: Sequence[str],
    dialect: Dialect,
    format: Any,
    iterator: str | None,
    options: Mapping[str, object],
) -> LogicalSource:
    """A relative path starts at the first of the folders that has such a file, or else at the first of all."""
    try:
        checked = ReadOptions.model_validate(options).model_dump(exclude_unset=True)
        iterator = _iterator(iterator, format, dialect)
    except ValidationError as error:
        raise Invalid(place, error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    except ValueError as error:
        raise Invalid(place, str(error)) from None
    kept = tuple((key, tuple(value) if isinstance(value, list) else value) for key, value in checked.items())
    return LogicalSource(stated, place, format, _located(stated, root, folders), iterator, options=kept)


def database_source(table: str | None, query: str | None, database: str, place: Place) -> LogicalSource:
    """Some mappings have both a query and its table's name. The query then counts."""
    name = _DATABASE_NAME.search(database)
    database = _LOGIN_OR_OPTIONS.sub("", database) + (name[0] if name else "")
    if query and query.strip():
        return LogicalSource(f"the query of {place.key}", place, "sql", query.strip(), database=database)
    if not table:
        raise Invalid(place, "a source in a database needs a table or a query")
    if not _TABLE.fullmatch(table := table.strip()):
        raise Invalid(place, f"{table!r} is not a table's name. Put a name with spaces or signs in double quotes")
    return LogicalSource(table, place, "sql", f"SELECT * FROM {table}", database=database)


def _located(stated: str, root: Path, folders: Sequence[str]) -> str:
    if stated.startswith("file:"):
        stated = unquote(re.sub(r"file:(?://(?:localhost)?)?", "", stated, count=1))
    if "://" in stated:
        return stated
    stated = stated.replace("\\", "/")
    places = [os.path.relpath(root / folder / stated, root) for folder in folders]
    places.sort(key=lambda place: place.startswith(f"{SPECS_FOLDER}/"))  # Data cannot be kept among the specs.
    found = next((place for place in places if os.path.lexists(root / place)), places[0])
    return stated if stated.startswith("/") and found.startswith("..") else found


def _iterator(stated: str | None, format: str, dialect: Dialect) -> str | None:
    if format == "csv":
        return None
    if format == "xml":
        from quadflow.records.xpath import check_xpath

        if stated and stated.strip() == "/":
            raise ValueError("the iterator / selects no element. Write /* for the root element")
        check_xpath(stated or "/*")
        return stated or "/*"
    iterator = (stated or "$").strip()
    json_path(iterator)
    if dialect is Dialect.CURRENT or iterator.endswith(("*", "*]")):
        return iterator
    return f"{iterator}[]"  # The older processors iterate over a list that no wildcard asks for.
