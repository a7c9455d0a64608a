"""The problems of a cache spec that show only beside the project's other files. No generator is called or run."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from quadflow.core.files import missing_file
from quadflow.datasets.ontologies import Ontologies
from quadflow.errors import DataError, Problem, QuadflowError
from quadflow.generators.functions import source_files
from quadflow.kinds.cache.bootstrap import bootstrap_file
from quadflow.kinds.cache.spec import CacheSpec, StepSpec
from quadflow.mapping.checks import transformation_problems
from quadflow.mapping.ontology import Ontology
from quadflow.semtk.nodegroups.reading import NodegroupStore, is_path
from quadflow.semtk.nodegroups.schema import Schema
from quadflow.semtk.nodegroups.sparql import select_query
from quadflow.sparql.parser import parse
from quadflow.specs.document import Document, Location

_Test = tuple[Location, Callable[[], object]]


def check(spec: CacheSpec, document: Document, root: Path) -> list[Problem]:
    if spec.semtk and (missing := missing_file(root, spec.semtk)):
        return [document.problem(("semtk",), missing)]
    try:
        problems = list(_transformation_problems(spec, document, Ontology.of(root)))
    except DataError as error:
        return [document.problem((), str(error))]
    for place, test in _tests(spec, root):
        try:
            test()
        except QuadflowError as error:
            problems.append(document.problem(place, str(error)))
    return problems


def _tests(spec: CacheSpec, root: Path) -> Iterator[_Test]:
    if bootstrap := spec.bootstrap:
        if bootstrap.file:
            yield ("bootstrap", "file"), partial(bootstrap_file, root, bootstrap.file)
        if bootstrap.query:
            yield ("bootstrap", "query"), partial(_require_select, bootstrap.query, spec)
        if bootstrap.nodegroup:
            yield ("bootstrap", "nodegroup"), partial(_require_query_nodegroup, root, bootstrap.nodegroup)
    for steps in spec.specs("").values():
        for number, step in enumerate(steps):
            for place, test in _step_tests(step, spec, root):
                yield ("steps", number, *place) if spec.steps else ("semtk",), test


def _step_tests(step: StepSpec, spec: CacheSpec, root: Path) -> Iterator[_Test]:
    if step.query:
        yield ("query",), partial(_require_select, step.query, spec)
    if step.nodegroup and is_path(step.nodegroup):
        yield ("nodegroup",), partial(_require_query_nodegroup, root, step.nodegroup)
    if step.generator.python:
        yield ("generator", "python"), partial(_require_function, root, step.generator.python)
    for number, ingest in enumerate(step.ingest):
        if ingest.nodegroup and is_path(ingest.nodegroup):  # An id may be the generator's, so it waits for the run.
            yield ("ingest", number), partial(NodegroupStore(root).get, ingest.nodegroup)


def _require_select(query: str, spec: CacheSpec) -> None:
    if parse(query, spec.all_prefixes).form != "SELECT":
        raise DataError("a table needs a SELECT query.")


def _require_query_nodegroup(root: Path, reference: str) -> None:
    select_query(NodegroupStore(root).get(reference), Schema([Ontologies(root)]))


def _require_function(root: Path, function: str) -> None:
    if not source_files(function, root):
        raise DataError(f"there is no {function.rpartition(':')[0]}.")


def _transformation_problems(spec: CacheSpec, document: Document, ontology: Ontology) -> Iterator[Problem]:
    for number, step in enumerate(spec.steps or ()):
        stated = document.value["steps"][number]["ingest"]
        for position, ingest in enumerate(step.ingest):
            for index, transformation in enumerate(ingest.transformations or ()):
                written = (stated[position] if isinstance(stated, list) else stated)["transformations"][index]
                place: Location = ("steps", number, "ingest", position, "transformations", index)
                keys = list(written.get("properties") or {})
                for inner, message in transformation_problems(transformation, keys, spec.all_prefixes, ontology):
                    yield document.problem((*place, *inner), message)
