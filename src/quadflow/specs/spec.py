"""What every kind of spec has in common."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import Field, PrivateAttr

from quadflow.core.hashing import fingerprint
from quadflow.core.models import Model
from quadflow.core.patterns import local_files
from quadflow.core.redaction import remember_spec
from quadflow.rdf.vocabulary import PREFIXES
from quadflow.specs.comments import without_comments
from quadflow.specs.document import Document
from quadflow.specs.plan import ALLOW_SHRINK, Plan
from quadflow.specs.pushes import OnPush
from quadflow.specs.values import Prefixes, Schedule

# Keys that have no effect on what a spec builds, and `prefixes`, which counts with those of the project.
# Editing any other makes the spec behind, and lets its next run halve the data.
_NOT_DEFINING = ("description", "schedule", "on_push", "public", "prefixes")


class SpecModel(Model):
    kind: str
    description: str | None = None
    """Shown on the DAG's page."""
    schedule: Schedule | None = None
    """A cron line (UTC), a preset such as `@daily`, or `manual`. Without it: when a dataset that it reads changes."""
    on_push: OnPush | None = None
    """A branch of a git repository, each push to which starts a run."""
    prefixes: Prefixes = Field(default_factory=dict)
    """Prefixes for IRIs in this spec, in queries and in Turtle output, beside the built-in ones and the project's."""
    public: bool = False
    """Whether anyone who can reach Airflow may read this spec's data and status badge, without a login."""

    _shared_prefixes: Mapping[str, str] = PrivateAttr()

    def model_post_init(self, surroundings: Any, /) -> None:
        self._shared_prefixes = surroundings.shared_prefixes if surroundings else {}

    @abstractmethod
    def plan(self) -> Plan:
        """The outline. It opens no file or connection, because Airflow calls it at every parse."""

    @property
    def push(self) -> OnPush | None:
        """The branch that starts runs, stated or implied."""
        return self.on_push

    def wakes_on_datasets(self) -> bool:
        """Whether a change in a dataset that it reads starts a run."""
        return not (self.schedule or self.on_push)

    @property
    def writes_prefixes(self) -> bool:
        """Whether its output declares prefixes, as Turtle does, and so depends on those that the spec never uses."""
        return False

    @property
    def shared_prefixes(self) -> Mapping[str, str]:
        """All those of `include/quadflow.yaml`. The ones that the spec uses are in `prefixes` as well."""
        return self._shared_prefixes

    @property
    def all_prefixes(self) -> dict[str, str]:
        return {**PREFIXES, **self._shared_prefixes, **self.prefixes}


S = TypeVar("S", bound=SpecModel, covariant=True)


@dataclass(frozen=True)
class Spec(Generic[S]):
    name: str
    text: str
    document: Document
    model: S
    variables: dict[str, str] = field(default_factory=dict)  # Those that it uses, with their values.

    @cached_property
    def plan(self) -> Plan:
        plan = self.model.plan()
        if plan.writes_dataset and ALLOW_SHRINK.name not in plan.defaults():
            return replace(plan, parameters=(*plan.parameters, ALLOW_SHRINK))
        return plan

    @property
    def defining_keys(self) -> dict[str, Any]:
        """Those that say what the spec builds, apart from its prefixes."""
        return {key: value for key, value in sorted(self.document.value.items()) if key not in _NOT_DEFINING}

    def digest(self, root: Path) -> str:
        """Changes with every edit to the spec, the files that are part of it, or what it uses of the project's."""
        pieces = [self.text.encode(), *self._files(root).values()]
        if self.variables or self.model.prefixes != self.document.value.get("prefixes", {}):
            pieces.append(fingerprint(self.variables, self.model.prefixes).encode())
        return hashlib.sha256(b"\0".join(pieces)).hexdigest()[:16]

    def definition(self, root: Path) -> str:
        """A fingerprint of what the spec builds. Comments, layout, and keys such as `schedule` are no part of it."""
        contents = [without_comments(file, content) for file, content in self._files(root).items()]
        if not self.document.lines:  # Another system's file, which a rename must not change.
            return fingerprint(without_comments(self.document.file, self.text.encode()), contents)
        return fingerprint(self.defining_keys, sorted(self.model.prefixes.items()), contents)

    def remember_secrets(self) -> None:
        """Have messages masked for what stands in the spec's addresses, also by way of a variable."""
        remember_spec(self.text)
        if self.variables:
            remember_spec(json.dumps(self.document.value, ensure_ascii=False))

    def files(self, root: Path) -> list[str]:
        """The project's other files that are part of the spec, as far as they are there."""
        return [file for pattern in self.plan.files for file in local_files(root, pattern)]

    def _files(self, root: Path) -> dict[str, bytes]:
        return {file: (root / file).read_bytes() for file in self.files(root)}


def agreed_prefixes(models: Iterable[SpecModel]) -> dict[str, str]:
    """The built-in prefixes, the project's, and those on which all specs that declare them agree."""
    declared: dict[str, set[str]] = {}
    shared: dict[str, str] = {}
    for model in models:
        shared |= model.shared_prefixes
        for prefix, namespace in model.prefixes.items():
            declared.setdefault(prefix, set()).add(namespace)
    agreed = {prefix: namespace for prefix, (namespace, *others) in declared.items() if not others}
    return {prefix: namespace for prefix, namespace in PREFIXES.items() if prefix not in declared} | agreed | shared
