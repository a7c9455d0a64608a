"""The one guard against data that shrinks by accident, as when an export is cut off or a folder is renamed."""

from collections.abc import Collection
from dataclasses import dataclass

from quadflow.errors import ShrinkError

HOW_TO_CONFIRM = "If that is right, run once with --allow-shrink, or with allow_shrink in Airflow's trigger form."
# Below these sizes, losing half is an ordinary edit.
GUARDED_RECORDS = 20
GUARDED_QUADS = 100


@dataclass(frozen=True)
class Guard:
    is_allowed: bool  # The run has `allow_shrink`.
    is_same_spec: bool  # The spec's definition is that of the last good run.
    confirmed_inputs: frozenset[str]  # The datasets read that were restored, or allowed to shrink, since that run.

    def check(
        self,
        what: str,
        before: float,
        after: int,
        unit: str,
        *,
        guarded_from: int = GUARDED_RECORDS,
        is_same_source: bool | None = None,
        made_from: Collection[str] = (),
    ) -> None:
        """Stop the run if something has become empty, or has lost over half although its spec is unchanged.

        `unit` is a plural. Nobody edits what a service returns, so guard that from 0. Give `is_same_source` where the
        kind knows better than the whole spec does whether this input is still asked for in the same way.
        `made_from` names the datasets whose confirmed losses would explain this one.
        """
        if self.is_allowed or self.confirmed_inputs.intersection(made_from):
            return
        if before > 0 and after == 0:
            raise ShrinkError(f"{what} has no {unit}, after {before:,.0f} the last time. {HOW_TO_CONFIRM}")
        is_unchanged = self.is_same_spec if is_same_source is None else is_same_source
        if is_unchanged and before >= guarded_from and self.forbids(before, after, most_percent=50):
            raise ShrinkError(f"{what} has shrunk from {before:,.0f} {unit} to {after:,}. {HOW_TO_CONFIRM}")

    def forbids(self, before: float, after: int, *, most_percent: float) -> bool:
        """Whether a loss is over this share, and the run is not allowed to shrink."""
        return not self.is_allowed and (before - after) * 100 > before * most_percent
