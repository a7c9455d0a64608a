"""The files of tests: finding, reading and checking them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from quadflow.core.files import missing_file
from quadflow.core.messages import suggest
from quadflow.core.models import Model, OneOrMore, shorthand
from quadflow.core.patterns import is_litter
from quadflow.errors import SpecError
from quadflow.specs.document import Document, Location, parse_yaml, read_text
from quadflow.specs.folder import SpecFolder
from quadflow.specs.validation import validate
from quadflow.specs.values import Prefixes

TESTS_FOLDER = "include/tests"


class Content(Model):
    """Text that stands in the test, or a file of the project."""

    text: str | None = None
    file: str | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one(*type(self).model_fields)
        return self


class Answer(Content):
    python: str | None = None


_Content = Annotated[Content, shorthand(lambda text: {"text": text}, Content)]
_Answer = Annotated[Answer, shorthand(lambda text: {"text": text}, Answer)]


class Given(Model):
    sources: dict[str, _Content] = Field(default_factory=dict)
    datasets: dict[str, _Content] = Field(default_factory=dict)
    generators: dict[str, _Answer] = Field(default_factory=dict)


class Expect(Model):
    triples: _Content | None = None
    contains: _Content | None = None
    lacks: _Content | None = None
    ask: OneOrMore[str] = Field(default_factory=list)
    shapes: OneOrMore[str] = Field(default_factory=list)
    error: str | None = Field(default=None, min_length=1)

    @property
    def is_of_result(self) -> bool:
        return bool(self.triples or self.contains or self.lacks or self.ask or self.shapes)

    @model_validator(mode="after")
    def _one_ending(self) -> Self:
        if self.error and self.is_of_result:
            raise ValueError("a run that ends in an `error` has no result to examine. Make that a test of its own.")
        return self


class Case(Model):
    spec: str
    description: str | None = None
    environment: str = ""
    prefixes: Prefixes = Field(default_factory=dict)
    parameters: dict[str, Any] = Field(default_factory=dict)
    inputs: Given = Field(default_factory=Given, alias="given")
    expect: Expect | None = None


@dataclass(frozen=True)
class CaseFile:
    text: str
    document: Document
    case: Case

    def error(self, location: Location, message: str) -> SpecError:
        return SpecError([self.document.problem(location, message)])


def case_files(root: Path) -> dict[str, str]:
    """Each test's file by its name, which is its path below the folder of tests, without the ending."""
    folder = root / TESTS_FOLDER
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".yaml", ".yml"))
    files: dict[str, str] = {}
    for path in (path.relative_to(folder) for path in paths if not is_litter(path.name)):
        name = path.with_suffix("").as_posix()
        files[path.as_posix() if name in files else name] = f"{TESTS_FOLDER}/{path.as_posix()}"
    return files


def tested_spec(root: Path, file: str) -> str | None:
    """The spec that a test names, whatever else is wrong with it."""
    try:
        keys = parse_yaml(read_text(root, file), file).value
    except SpecError:
        return None
    return str(keys["spec"]) if isinstance(keys, dict) and "spec" in keys else None


def read_case(specs: SpecFolder, file: str) -> CaseFile:
    """Raises `SpecError` with every problem."""
    text = read_text(specs.root, file)
    document = parse_yaml(text, file)
    if not isinstance(document.value, dict):
        raise SpecError([document.problem((), "a test has the keys `spec`, `given` and `expect`.")])
    case = validate(document, Case, specs.files, specs.root)
    problems = []
    if case.spec not in specs.files:
        problems.append(document.problem(("spec",), f"there is no such spec.{suggest(case.spec, specs.files)}"))
    for key, contents in case.inputs:
        for name, content in contents.items():
            if content.file and (reason := missing_file(specs.root, content.file)):
                problems.append(document.problem(("given", key, name), reason))
    if problems:
        raise SpecError(problems)
    return CaseFile(text, document, case)
