"""What a link run holds against the shrink guard: each side, its classes and paths, and each linkage's links."""

from collections.abc import Mapping

import polars as pl

from quadflow.core.storage import Storage
from quadflow.linking.engine.selection import ACCEPTED
from quadflow.linking.findings import LinkageState
from quadflow.linking.model import SIDE_NAMES, SIDES, DatasetSource, EndpointSource, Linkage
from quadflow.linking.reports import LinkReport, SideCoverage, side_label
from quadflow.runtime.guard import GUARDED_QUADS, GUARDED_RECORDS, Guard


def guard_sides(guard: Guard, linkage: Linkage, previous: LinkageState, report: LinkReport, asked: list[str]) -> None:
    """`asked` has the fingerprint of what each side's source is asked for."""
    for role in SIDES:
        before, now = previous.report.sides[role], report.sides[role]
        sizes = {
            "entities": (before.entities, now.entities),
            **_changes("members of", before.classes, now.classes),
            **_changes("values of", _values_by_path(before), _values_by_path(now)),
        }
        for unit, (old, new) in sizes.items():
            guard.check(
                f"T{side_label(linkage, role)[1:]},",
                old,
                new,
                unit,
                guarded_from=0 if isinstance(linkage.sides[role].source, EndpointSource) else GUARDED_RECORDS,
                is_same_source=previous.asked[role] == asked[role] if previous.asked else None,
                made_from=_datasets(linkage),
            )


def guard_links(guard: Guard, linkage: Linkage, before: int, report: LinkReport) -> None:
    """The dataset's own guard would not see one of several linkages lose its links, nor could it say why."""
    causes = f" ({' '.join(report.gaps)})" if report.gaps else ""
    what = f"The linkset {linkage.name!r}{causes}"
    guard.check(what, before, report.accepted, "links", guarded_from=GUARDED_QUADS, made_from=_datasets(linkage))


def links_meant_to_go(storage: Storage, previous: LinkageState, state: LinkageState, verdicts: pl.DataFrame) -> int:
    """How many of the last run's links may go because a person has changed a verdict."""
    if (state.search, state.selection) == (previous.search, previous.selection):
        return previous.report.accepted  # Nothing but verdicts can have changed.
    links = storage.get_frame(previous.links).filter(band=ACCEPTED).join(verdicts, on=SIDE_NAMES, how="left")
    return links.filter(pl.col("verdict").ne_missing(pl.col("verdict_right"))).height


def _changes(unit: str, before: Mapping[str, int], now: Mapping[str, int]) -> dict[str, tuple[int, int]]:
    """Old and new sizes. An empty newcomer is held against what it replaces, since it is most likely misspelt."""
    replaced = max((size for name, size in before.items() if name not in now), default=0)
    return {f"{unit} {name}": (before.get(name, size or replaced), size) for name, size in now.items()}


def _values_by_path(side: SideCoverage) -> dict[str, int]:
    return {path.path: path.values for path in side.paths}


def _datasets(linkage: Linkage) -> list[str]:
    """Both sides' datasets, because an endpoint that is asked for one side's keys shrinks with that side."""
    return [side.source.name for side in linkage.sides if isinstance(side.source, DatasetSource)]
