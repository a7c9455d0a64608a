"""What a publication remembers between runs, and the versions that it keeps from retention."""

from typing import Any

from quadflow.core.settings import ONTOLOGIES
from quadflow.datasets import retention
from quadflow.datasets.catalog import Catalog
from quadflow.kinds.publish.content import Ticket, copy_name, folder_of
from quadflow.kinds.publish.spec import PublishSpec, TargetSpec
from quadflow.runtime.build import fingerprint
from quadflow.runtime.context import Context

_PASSED, _PINNED, _TROUBLE = "passed.json", "pinned.json", "trouble.json"


def key_of(target: TargetSpec) -> str:
    return fingerprint(target.place)


def attention(catalog: Catalog, name: str) -> list[str]:
    """What stopped the last run, until a later one gets through."""
    return folder_of(catalog.storage, name).get_json(_TROUBLE) or []


class Ledger:
    def __init__(self, context: Context[PublishSpec]) -> None:
        self._context = context
        self.storage = folder_of(context.storage, context.spec.name)

    @property
    def passed(self) -> dict[str, Any]:
        """The last data that went through all gates: its "content", "triples", "shapes" and "targets"."""
        return self.storage.get_json(_PASSED) or {}

    def note_passed(self, passed: dict[str, Any]) -> None:
        self.storage.put_json(_PASSED, passed)

    def note_trouble(self, sentences: list[str]) -> None:
        if not self._context.dry_run:
            self.storage.put_json(_TROUBLE, sentences)

    def record(self, target: TargetSpec) -> dict[str, Any]:
        """What the target holds. "content" is the ticket of its last success; the rest is the target's own."""
        return self.storage.get_json(f"targets/{key_of(target)}.json") or {}

    def save(self, target: TargetSpec, record: dict[str, Any]) -> None:
        self.storage.put_json(f"targets/{key_of(target)}.json", record)

    def keep(self, running: Ticket) -> None:
        """Keep these versions and those that the next run compares with, and let go of the rest."""
        records = [self.passed, *map(self.record, self._context.spec.model.to)]
        tickets = [running, *(record["content"] for record in records if record.get("content"))]
        names = {name for ticket in tickets for name in ticket} - {ONTOLOGIES}
        owner, dataset = f"publish-{self._context.spec.name}", self._context.catalog.dataset
        for name in names:
            retention.pin(dataset(name), owner, {ticket[name]["number"] for ticket in tickets if name in ticket})
        for name in set(self.storage.get_json(_PINNED) or ()) - names:
            retention.unpin(dataset(name), owner)
        self.storage.put_json(_PINNED, sorted(names))
        copies = {copy_name(ticket[ONTOLOGIES]) for ticket in tickets if ONTOLOGIES in ticket}
        self.storage.delete(file.name for file in self.storage.files(ONTOLOGIES) if file.name not in copies)
