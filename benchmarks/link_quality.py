"""How right `rule: auto` is on tables with known links, without verdicts and after 20.

LINK_SETS names the sets to run, with spaces between; by default all in the corpus.
"""

import csv
import os
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.support.harness import Bench, Row
from quadflow import Project
from quadflow.core.storage import Storage
from quadflow.datasets.catalog import Catalog
from quadflow.kinds.link.review import Review

# No constant was chosen on these. They are each group's third whose names have the lowest SHA-256, except for
# patstat-firms: the rule for rows that only mention an entity was made for it.
HELD_OUT = ("abt-buy", "fodors-zagats", "fodors-dedup", "low-dblp-acm")
TARGETS = {"linking": (0.89, 0.91), "duplicates": (0.84, 0.90)}
ROUNDS, VERDICTS_EACH = 4, 5


@dataclass(frozen=True)
class Quality:
    precision: float
    recall: float
    estimate: float | None
    has_stopped: bool

    @property
    def f1(self) -> float:
        return statistics.harmonic_mean([self.precision, self.recall])

    def __str__(self) -> str:
        if self.has_stopped:
            return "stops"
        return f"F1 {self.f1:.3f} (precision {self.precision:.3f}, estimated {self.estimate}, recall {self.recall:.3f})"


def run(bench: Bench) -> Iterator[Row]:
    corpus = Path(os.environ.get("CORPUS", bench.workloads.parent / "corpus")) / "linking"
    names = os.environ.get("LINK_SETS", "").split() or sorted(file.parent.name for file in corpus.glob("*/gold.csv"))
    groups: dict[str, list[tuple[Quality, Quality]]] = {group: [] for group in TARGETS}
    for name in sorted(names, key=lambda name: name in HELD_OUT):
        before, after = _qualities(bench, corpus / name)
        title, result = f"{name}, held out" if name in HELD_OUT else name, f"{before}; after verdicts {after}"
        if name.startswith("low-"):
            yield Row(title, result, "precision 0.8, or it stops", before.has_stopped or before.precision >= 0.8)
        else:
            yield Row(title, result)
            groups["linking" if (corpus / name / "right.csv").exists() else "duplicates"].append((before, after))
    for group, qualities in groups.items():
        for stage, found, target in zip(
            ("", " after verdicts"), zip(*qualities, strict=True), TARGETS[group], strict=False
        ):
            mean = statistics.mean(quality.f1 for quality in found)
            yield Row(
                f"mean F1 of {len(found)} sets, {group}{stage}", f"{mean:.3f}", f"at least {target}", mean >= target
            )


def _qualities(bench: Bench, folder: Path) -> tuple[Quality, Quality]:
    """The verdicts go to the first pairs that are listed to verify, a few for each run, and follow the known links."""
    files = {file.name: file for file in (folder / "left.csv", folder / "right.csv") if file.exists()}
    sides = (
        f'{key}: {{file: {file}, node: "urn:x:{{id}}"}}\n'
        for key, file in zip(("source", "target"), files, strict=False)
    )
    root = bench.project("quality", {"include/specs/links.yaml": f"kind: link\nrule: auto\n{''.join(sides)}", **files})
    with (folder / "gold.csv").open() as lines:
        known = {frozenset(f"urn:x:{name}" for name in row.values()) for row in csv.DictReader(lines)}
    project, qualities = Project(root, storage=str(root / ".quadflow")), []
    catalog = Catalog(Storage.at(str(root / ".quadflow")), root)
    for _ in range(ROUNDS + 1):
        has_stopped = bool(project.run("links").held)
        review = Review(catalog, "links")
        links = (
            set() if has_stopped else set(map(frozenset, review.in_band("accepted").select("source", "target").rows()))
        )
        right, estimate = len(links & known), review.reports()[0].estimated_precision
        qualities.append(Quality(right / max(len(links), 1), right / len(known), estimate, has_stopped))
        for pair in review.pairs("verify", limit=VERDICTS_EACH).pairs:
            review.record(pair.source, pair.target, "accept" if {pair.source, pair.target} in known else "reject")
    return qualities[0], qualities[-1]
