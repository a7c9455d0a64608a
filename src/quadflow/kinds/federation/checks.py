"""The problems of a federation that only its files show."""

from collections.abc import Iterator
from pathlib import Path

from quadflow.core.messages import listing, suggest
from quadflow.core.text import InputFile
from quadflow.core.user_code import load_function
from quadflow.errors import Problem, QuadflowError
from quadflow.federation.classes.configuration import live_classes
from quadflow.federation.spec import ALL_THINGS
from quadflow.federation.things.files import matching_files, open_library, read_descriptions
from quadflow.federation.things.source import spellings
from quadflow.kinds.federation.spec import FederationSpec
from quadflow.rdf.contexts import Contexts
from quadflow.sparql.parser import parse
from quadflow.specs.document import Document, Location

_Found = tuple[Location, str]


def check(spec: FederationSpec, document: Document, root: Path) -> list[Problem]:
    found = [*_classes(spec, root), *_things(spec, root), *_query(spec)]
    return [document.problem(place, message) for place, message in found]


def _classes(spec: FederationSpec, root: Path) -> Iterator[_Found]:
    try:
        classes = live_classes(spec, root)
    except QuadflowError as error:
        yield ("fdc",), str(error)
        return
    for cls in classes:
        place = ("classes", cls.iri) if cls.iri in spec.classes else ("generators",)
        try:
            if cls.generator.python:
                load_function(cls.generator.python, root)
        except QuadflowError as error:
            yield place, str(error)
        looked_up = {name for ingest in cls.ingest for name in ingest.datasets}
        if spec.datasets is not None and (unread := looked_up - set(spec.datasets)):
            yield place, f"a lookup names {listing(sorted(unread))}, which is not under `datasets`."


def _things(spec: FederationSpec, root: Path) -> Iterator[_Found]:
    if not spec.things:
        return
    try:
        library = open_library(spec, root)
    except QuadflowError as error:
        yield from list(_each_file(spec, root)) or [(("things",), str(error))]
        return
    for user, neighbourhood in spec.neighbourhoods.items():
        for name in neighbourhood.things or ():
            if name != ALL_THINGS and spellings(name, spec.all_prefixes).isdisjoint(library.ids):
                yield ("neighbourhoods", user), f"no thing has the id {name!r}.{suggest(name, library.ids)}"


def _each_file(spec: FederationSpec, root: Path) -> Iterator[_Found]:
    for number, pattern in enumerate(spec.things):
        try:
            names = matching_files(root, pattern)
        except QuadflowError as error:
            yield ("things", number), str(error)
            continue
        for name in names:
            try:
                read_descriptions(InputFile(name, root / name), spec.base, Contexts(root, spec.contexts), {})
            except QuadflowError as error:
                yield ("things", number), str(error)


def _query(spec: FederationSpec) -> Iterator[_Found]:
    if spec.user and spec.has_things and spec.user not in spec.neighbourhoods:
        yield ("as",), f"{spec.user!r} has no neighbourhood.{suggest(spec.user, spec.neighbourhoods)}"
    try:
        if spec.query:
            parse(spec.query, spec.query_prefixes({}))
    except QuadflowError as error:
        yield ("query",), str(error)
