"""What a run made of the links, as it is stored with the dataset and shown by `quadflow status`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec

from quadflow.core.messages import count
from quadflow.datasets.version import details_in
from quadflow.kinds.merge.spec import MergeSpec
from quadflow.runtime.kind import Notice
from quadflow.specs.spec import Spec

if TYPE_CHECKING:
    from quadflow.runtime.workspace import Workspace


class MergeReport(msgspec.Struct, frozen=True):
    linked: int  # The entities that links name.
    present: int  # Those in clusters of which the datasets have any member.
    nodes: int  # The clusters that were merged.
    members: int  # The entities in those.
    apart: int  # The clusters that stay apart.
    examples: tuple[str, ...]  # The first of them, each with the cause.
    unused_choices: tuple[str, ...]  # A sentence on each property under `choose` that the datasets lack.

    @property
    def summary(self) -> str:
        apart = f", {count(self.apart, 'cluster')} kept apart" if self.apart else ""
        return f"{self.members:,} entities merged into {count(self.nodes, 'node')}{apart}"

    def remarks(self) -> Iterator[str]:
        if self.apart:
            lines = [f"{count(self.apart, 'cluster')} {'stays' if self.apart == 1 else 'stay'} apart:", *self.examples]
            if unlisted := self.apart - len(self.examples):
                lines.append(f"and {unlisted:,} more.")
            yield "\n  ".join([*lines, "Reject the wrong links with `quadflow verdicts`, or mend their source."])
        if self.linked and not self.present:
            yield "Nothing was merged, because the datasets have none of the entities that the links name."
        yield from self.unused_choices


def notices(workspace: "Workspace", spec: Spec[MergeSpec]) -> Iterator[Notice]:
    for report in details_in(workspace.version(spec.name).parts, MergeReport).values():
        yield from map(Notice, report.remarks())
