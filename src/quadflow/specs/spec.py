"""What every kind of spec has in common."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import Field

from quadflow.core.hashing import fingerprint
from quadflow.core.models import Model
from quadflow.rdf.vocabulary import PREFIXES
from quadflow.specs.document import Document
from quadflow.specs.plan import ALLOW_SHRINK, Plan
from quadflow.specs.pushes import OnPush
from quadflow.specs.values import Prefixes, Schedule

# Keys that have no effect on what a spec builds.
# Editing any other makes the spec behind, and lets its next run halve the data.
_NOT_DEFINING = ("description", "schedule", "on_push", "public")


class SpecModel(Model):
    kind: str
    description: str | None = None
    """Shown on the DAG's page."""
    schedule: Schedule | None = None
    """A cron line (UTC), a preset such as `@daily`, or `manual`. Without it: when a dataset that it reads changes."""
    on_push: OnPush | None = None
    """A branch of a git repository, each push to which starts a run."""
    prefixes: Prefixes = Field(default_factory=dict)
    """Prefixes for IRIs in this spec, in queries and in Turtle output, beside the built-in ones."""
    public: bool = False
    """Whether anyone who can reach Airflow may read this spec's data and status badge, without a login."""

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
    def all_prefixes(self) -> dict[str, str]:
        return PREFIXES | self.prefixes


S = TypeVar("S", bound=SpecModel, covariant=True)


@dataclass(frozen=True)
class Spec(Generic[S]):
    name: str
    text: str
    document: Document
    model: S

    @cached_property
    def plan(self) -> Plan:
        plan = self.model.plan()
        if plan.writes_dataset and ALLOW_SHRINK.name not in plan.defaults():
            return replace(plan, parameters=(*plan.parameters, ALLOW_SHRINK))
        return plan

    def digest(self, root: Path) -> str:
        """Changes with every edit to the spec or the files that are part of it."""
        return hashlib.sha256(b"\0".join([self.text.encode(), *self._file_contents(root)])).hexdigest()[:16]

    def definition(self, root: Path) -> str:
        """A fingerprint of what the spec builds. Comments, layout, and keys such as `schedule` are no part of it."""
        if not self.document.lines:  # Another system's file, which a rename must not change.
            return fingerprint(self.text, self._file_contents(root))
        keys = {key: value for key, value in sorted(self.document.value.items()) if key not in _NOT_DEFINING}
        return fingerprint(keys, self._file_contents(root))

    def _file_contents(self, root: Path) -> list[bytes]:
        return [(root / file).read_bytes() for file in self.plan.files if (root / file).is_file()]


def agreed_prefixes(models: Iterable[SpecModel]) -> dict[str, str]:
    """The built-in prefixes, and those on which all specs that declare them agree."""
    declared: dict[str, set[str]] = {}
    for model in models:
        for prefix, namespace in model.prefixes.items():
            declared.setdefault(prefix, set()).add(namespace)
    agreed = {prefix: namespace for prefix, (namespace, *others) in declared.items() if not others}
    return {prefix: namespace for prefix, namespace in PREFIXES.items() if prefix not in declared} | agreed
