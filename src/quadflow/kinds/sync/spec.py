"""The spec of `kind: sync`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from quadflow.core.messages import suggest
from quadflow.core.models import OneOrMore
from quadflow.core.patterns import translated
from quadflow.mapping.model import OnError
from quadflow.mapping.readers.native.mappings import MappingSpec
from quadflow.mapping.templates import parse_template
from quadflow.rdf.terms import iri_fault
from quadflow.records.options import ReadOptions
from quadflow.remote.git import host_and_path
from quadflow.specs.plan import Parameter, Plan, Step
from quadflow.specs.pushes import BranchSpec, OnPush
from quadflow.specs.spec import SpecModel
from quadflow.specs.values import expand

DEFAULT_GRAPH = "default"
_PLACEHOLDERS = ("path", "folder", "name", "stem")
_STEPS = (
    Step("fetch", "quadflow.kinds.sync.steps:fetch", "Finds the files that changed. A few are committed at once."),
    Step("load", "quadflow.kinds.sync.steps:load", "Reads or converts some files into staged quads.", fan_out=True),
    Step("commit", "quadflow.kinds.sync.steps:commit", "Makes one new version, and announces it.", commits=True),
)
_PUSH = Step("push", "quadflow.kinds.sync.steps:push", "Pushes the Turtle that changed to the second repository.")
_STATUS = Step("status", "quadflow.kinds.sync.steps:status", "Tells GitHub how the load ended.")
FULL = Parameter("full", False, "Read every file again, whether or not it changed.")


def _sample_value(name: str) -> str:
    if name not in _PLACEHOLDERS:
        raise ValueError(f"a file has no {{{name}}}.{suggest(name, _PLACEHOLDERS)}")
    return "a"


def _file_iri(template: str, info: ValidationInfo) -> str:
    assert info.context
    expanded = expand(template, info.context.prefixes)
    if problem := iri_fault("".join(parse_template(expanded, _sample_value))):
        raise ValueError(f"{template!r} does not make valid IRIs: {problem}.")
    return expanded


def _graph(template: str, info: ValidationInfo) -> str:
    return template if template == DEFAULT_GRAPH else _file_iri(template, info)


def _function(name: str) -> str:
    if not re.fullmatch(r".+\.py:\w+", name):
        raise ValueError(f"{name!r} names no function. Write it as include/converters/mine.py:convert.")
    return name


def _folder(path: str) -> str:
    steps = [step for step in path.split("/") if step not in ("", ".")]
    if {"..", ".git"} & {step.lower() for step in steps}:
        raise ValueError(f"{path!r} is not a folder inside the repository.")
    return "/".join(steps)


def _pattern(pattern: str) -> str:
    translated(pattern)
    return pattern


_Pattern = Annotated[str, Field(min_length=1), AfterValidator(_pattern)]


class TurtleTarget(BranchSpec):
    """A repository that gets each file's triples as Turtle, under the same path with `.ttl`."""

    folder: Annotated[str, AfterValidator(_folder)] = ""
    """The folder to put them in. By default the root."""
    adopt: bool = False
    """Replace files at those paths that this spec did not write."""


class SyncSpec(ReadOptions, BranchSpec, SpecModel):
    """Keeps a dataset equal to the files on a branch. It runs on each push, unless its schedule is `manual`."""

    kind: Literal["sync"]
    files: OneOrMore[_Pattern] = Field(default_factory=list)
    """Patterns such as `data/**/*.xml`, in any letter case. By default every RDF file."""
    exclude: OneOrMore[_Pattern] = Field(default_factory=list)
    """Patterns of files to leave out."""
    graph: Annotated[str, AfterValidator(_graph)] | None = None
    """Each file's graph, from `{path}`, `{folder}`, `{name}` and `{stem}`; or `default`. By default a URN."""
    base: Annotated[str, AfterValidator(_file_iri)] | None = None
    """The base of relative IRIs in a file, with the same placeholders."""
    mappings: list[MappingSpec] | None = None
    """Converts files that are not RDF by mappings, as in `kind: map`."""
    on_error: OnError | None = None
    """What a bad value does in a mapping, or an invalid term in RDF. By default it holds the file."""
    xslt: str | None = None
    """Converts XML files by an XSLT 1.0 stylesheet that writes RDF/XML or Turtle."""
    python: Annotated[str, AfterValidator(_function)] | None = None
    """Converts files by a function of their bytes and path, named as `include/converters/mine.py:convert`."""
    turtle_to: TurtleTarget | None = None
    """A second repository to which the result is pushed as Turtle."""
    commit_status: str | None = None
    """A connection with a GitHub token. With it, each load shows as a status of its commit."""

    @model_validator(mode="before")
    @classmethod
    def _follows_itself(cls, keys: Any) -> Any:
        """`on_push` need not repeat the repository."""
        if isinstance(keys, dict) and isinstance(stated := keys.get("on_push"), dict) and "repository" not in stated:
            return keys | {"on_push": {key: keys[key] for key in BranchSpec.model_fields if key in keys} | stated}
        return keys

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if converters := self.given("mappings", "xslt", "python"):
            self.require_one("mappings", "xslt", "python")
            if not self.files:
                raise ValueError(f'give the `files` that `{converters[0]}` converts, such as "**/*.xml".')
        target = self.turtle_to
        is_same_repository = target and host_and_path(target.repository) == host_and_path(self.repository)
        if target and is_same_repository and target.branch == self.branch:
            raise ValueError("`turtle_to` is the branch that this spec follows, so each run would start another.")
        return self

    @property
    def push(self) -> OnPush | None:
        if self.on_push or self.schedule == "manual":
            return self.on_push
        return OnPush(repository=self.repository, branch=self.branch, connection=self.connection)

    @property
    def writes_prefixes(self) -> bool:
        return bool(self.turtle_to)

    def wakes_on_datasets(self) -> bool:
        return not self.schedule

    def plan(self) -> Plan:
        files = [self.xslt, (self.python or "").rpartition(":")[0], *self.contexts.values()]
        files += [file for mapping in self.mappings or () for file in mapping.python_files]
        transformations = (step for mapping in self.mappings or () for step in mapping.transformations)
        datasets = (name for transformation in transformations for name in transformation.datasets)
        steps = list(_STEPS)
        if self.turtle_to:
            steps.append(_PUSH)
        if self.commit_status:
            steps.append(_STATUS)
        return Plan(
            summary=f"Follows the branch {self.branch} of {self.repository}",
            steps=tuple(steps),
            reads=tuple(dict.fromkeys(datasets)),
            files=tuple(dict.fromkeys(filter(None, files))),
            writes_dataset=True,
            writes_remote=bool(self.turtle_to or self.commit_status),
            parameters=(FULL,),
            sources=(f"git:{self.repository}#{self.branch}",),
        )
