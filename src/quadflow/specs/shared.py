"""`include/quadflow.yaml`: the prefixes and variables that all specs share, and the environments that vary them."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from quadflow.core.messages import suggest
from quadflow.core.models import Model, Scalar
from quadflow.errors import Problem, SpecError
from quadflow.specs.comments import without_comments
from quadflow.specs.document import Document, Location, parse_yaml, read_text
from quadflow.specs.validation import validate
from quadflow.specs.values import Prefixes
from quadflow.specs.variables import VARIABLE, fill_in

SHARED_FILES = ("include/quadflow.yaml", "include/quadflow.yml")
_WITH_QUERIES = (".rq", ".sparql", ".ttl")  # The files of a spec in which its prefixes hold.


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(f"{name!r} cannot name a variable. Use letters, digits and _, starting with a letter.")
    return name


_Variables = dict[Annotated[str, AfterValidator(_variable_name)], Annotated[Scalar, Field(max_length=10_000)]]


class _SharedFile(Model):
    prefixes: dict[str, str] | None = None  # They may hold variables, so `_SharedPrefixes` checks them afterwards.
    variables: _Variables | None = None
    environments: dict[str, _Variables | None] | None = None


class _SharedPrefixes(Model):
    prefixes: Prefixes


@dataclass(frozen=True)
class Shared:
    """The file as it is in one environment."""

    prefixes: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)

    def prefixes_used(self, keys: object, files: Iterable[Path]) -> dict[str, str]:
        """The prefixes that stand in a spec's keys or files. A file's own declaration hides the project's."""
        text = json.dumps(keys, ensure_ascii=False, separators=(",", "=")).replace(r"\n", " ").replace(r"\t", " ")
        used = {prefix for prefix in self.prefixes if _mentions(text, prefix)}
        for path in files:
            if len(used) < len(self.prefixes) and path.suffix.lower() in _WITH_QUERIES and path.is_file():
                content = path.read_bytes()
                text = content.decode(errors="replace")
                declared = re.findall(r"(?im)^\s*@?prefix\s+([\w-]*):", text)
                if found := [prefix for prefix in self.prefixes.keys() - {*used, *declared} if _mentions(text, prefix)]:
                    text = without_comments(path.name, content).decode(errors="replace")
                    used.update(prefix for prefix in found if _mentions(text, prefix))
        return {prefix: self.prefixes[prefix] for prefix in sorted(used)}


def _mentions(text: str, prefix: str) -> bool:
    return f"{prefix}:" in text and bool(re.search(rf"(?<![^\W\d]){prefix}:", text))


def read_shared(root: Path, environment: str) -> Shared:
    """Raises `SpecError` for a bad file, or for an environment that it lacks. The default one has no name."""
    present = [file for file in SHARED_FILES if (root / file).exists()]
    if len(present) > 1:
        raise SpecError([Problem(present[1], None, "", f"there is also {present[0]}. Keep one of them.")])
    if not (present or environment):
        return Shared()
    document = parse_yaml(read_text(root, present[0]), present[0]) if present else Document(SHARED_FILES[0])
    document.value = document.value or {}
    if not isinstance(document.value, dict):
        raise SpecError([document.problem((), "expected the keys `prefixes`, `variables` and `environments`.")])
    stated = validate(document, _SharedFile, (), root)
    defaults, environments = stated.variables or {}, stated.environments or {}
    if problems := _problems(document, defaults, environments, environment):
        raise SpecError(problems)
    variables = defaults | (environments.get(environment) or {})
    document.value = {"prefixes": stated.prefixes or {}}
    fill_in(document, variables)
    return Shared(validate(document, _SharedPrefixes, (), root).prefixes, variables)


def _problems(
    document: Document, defaults: dict[str, str], environments: dict[str, dict[str, str] | None], chosen: str
) -> list[Problem]:
    problems = []
    if chosen and chosen not in environments:
        hint = suggest(chosen, environments) or " Add it under `environments`, or unset QUADFLOW_ENV."
        problems.append(document.problem(("environments",), f"there is no environment {chosen!r}.{hint}"))
    tables: dict[Location, dict[str, str] | None] = {("variables",): defaults}
    tables |= {("environments", name): table for name, table in environments.items()}
    for place, table in tables.items():
        for name, value in (table or {}).items():
            if name not in defaults:
                problems.append(document.problem((*place, name), f"not under `variables`.{suggest(name, defaults)}"))
            if any(match["name"] in defaults for match in VARIABLE.finditer(value)):
                problems.append(document.problem((*place, name), "a variable cannot hold another. Spell it out."))
    return problems
