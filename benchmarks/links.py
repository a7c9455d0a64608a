"""Finding links, beside RapidFuzz over all pairs and beside Splink. BENCH_PEOPLE lowers the size."""

import os
import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.support.harness import Bench, Growth, Row, at_least, at_most, fresh_run, measure, quadflow, within

PEOPLE = int(os.environ.get("BENCH_PEOPLE", 100_000))
PLACES = PEOPLE // 5
RAPIDFUZZ = "rapidfuzz[all]==4.0.1"
SPLINK = "splink==5.0.0"
AUTO_SPEC = "{kind: link, source: {file: left.nt}, target: {file: right.nt}, rule: auto}"
_PEERS = Path(__file__).parent / "peers"
PLACES_SPEC = """\
kind: link
source: {file: left.nt}
target: {file: right.nt}
rule:
  average:
    - {metric: jaro, path: rdfs:label, apply: lowerCase}
    - {metric: wgs84, path: [wgs84:lat, wgs84:long], scale: 40}
threshold: 0.9
"""


def run(bench: Bench) -> Iterator[Row | Growth]:
    yield from _people(bench)
    yield from _auto(bench)
    yield from _places(bench)


def _people(bench: Bench) -> Iterator[Row | Growth]:
    def project_of(rows: int) -> Path:
        files = {name: bench.inputs("people", rows) / name for name in ("left.nt", "right.nt")}
        silk = {"people.xml": bench.workloads / "people.silk.xml"}
        return bench.project("people", {"include/specs/links.yaml": "{kind: link, silk: people.xml}", **silk, **files})

    project = project_of(PEOPLE)
    peer = measure([bench.peer(RAPIDFUZZ), _PEERS / "all_pairs.py", "people"], project, project / "peer.nt")
    yield Row(f"RapidFuzz `cdist`, {PEOPLE:,} people a side (one run)", peer)
    ours = bench.median(lambda: fresh_run(project))
    yield Row("`run`, from files to commit", ours)
    yield _same_links(project, project / "peer.nt")
    yield at_least("RapidFuzz / `run`", peer.seconds / ours.seconds, 50)
    tenfold = fresh_run(project_of(10 * PEOPLE))
    yield within(f"`run`, {10 * PEOPLE:,} people a side (one run)", tenfold, 3)
    yield at_most("that / `run` on a tenth", tenfold.seconds / ours.seconds, 15)
    yield Growth("Linking people", PEOPLE, "a side", ours, tenfold)


def _auto(bench: Bench) -> Iterator[Row | Growth]:
    def project_of(rows: int) -> Path:
        files = {name: bench.inputs("people", rows) / name for name in ("left.nt", "right.nt")}
        return bench.project("auto", {"include/specs/links.yaml": AUTO_SPEC, **files})

    project, splink = project_of(PEOPLE), [bench.peer(SPLINK), _PEERS / "splink_people.py"]
    peer = bench.median(lambda: measure(splink, project, project / "peer.nt"))
    yield Row(
        f"Splink with a hand-written model, {PEOPLE:,} people a side", f"{peer}; {_rightness(project / 'peer.nt')}"
    )
    ours = bench.warmed(lambda: fresh_run(project))  # The first run ever compiles the kernels.
    quadflow(project, "export", "links", output=project / "ours.nt")
    yield Row("`rule: auto`, from files to commit", f"{ours}; {_rightness(project / 'ours.nt')}")
    yield at_least("Splink / `rule: auto`", peer.seconds / ours.seconds, 1)
    tenfold = fresh_run(project := project_of(10 * PEOPLE))
    yield within(f"`rule: auto`, {10 * PEOPLE:,} people a side (one run)", tenfold, 4)
    quadflow(project, "export", "links", output=project / "ours.nt")
    yield Row("links", _rightness(project / "ours.nt"))
    yield at_most("that / `rule: auto` on a tenth", tenfold.seconds / ours.seconds, 12)
    yield Growth("Linking people by `rule: auto`", PEOPLE, "a side", ours, tenfold)


def _rightness(links: Path) -> str:
    """Seven in ten people have a partner, which has the same number."""
    numbers = [re.findall(r"/(\d+)>", line) for line in links.read_text().splitlines()]
    return f"{sum(source == target for source, target in numbers):,} right of {len(numbers):,} links"


def _places(bench: Bench) -> Iterator[Row | Growth]:
    project = _places_project(bench, PLACES)
    peer = measure([bench.peer(RAPIDFUZZ), _PEERS / "all_pairs.py", "places"], project, project / "peer.nt")
    yield Row(f"RapidFuzz `cdist` and NumPy, Jaro and wgs84, {PLACES:,} places a side (one run)", peer)
    ours = bench.warmed(lambda: fresh_run(project))  # The first run ever compiles the kernels.
    yield Row("`run`, from files to commit", ours)
    yield Row("RapidFuzz / `run`", f"{peer.seconds / ours.seconds:.2f}×")
    # RapidFuzz's Jaro has another window than Silk's, so the links are checked against quadflow's own scores.
    every = measure([sys.executable, _PEERS / "unplanned.py", "links"], project, project / "all.nt")
    yield Row("scoring all pairs without a plan (one run)", every)
    yield _same_links(project, project / "all.nt")
    yield Growth("Linking places", PLACES, "a side", ours, fresh_run(_places_project(bench, 10 * PLACES)))


def _same_links(project: Path, expected: Path) -> Row:
    quadflow(project, "export", "links", output=project / "ours.nt")
    ours, theirs = (sorted(file.read_text().splitlines()) for file in (project / "ours.nt", expected))
    return Row("links", f"{len(ours):,}", f"the {len(theirs):,} of all pairs", ours == theirs and bool(ours))


def _places_project(bench: Bench, size: int) -> Path:
    """Places crowd around a few hundred centres. Most are on both sides, a little apart and at times misspelt."""
    rng = random.Random(1)
    centres = [(rng.uniform(-55, 70), rng.uniform(-175, 175)) for _ in range(300)]

    def name() -> str:
        return "".join(rng.choice("bcdfghklmnprstvw") + rng.choice("aeiou") for _ in range(rng.randint(3, 7))).title()

    def place(side: str, number: int, label: str, north: float, east: float) -> str:
        geo = "http://www.w3.org/2003/01/geo/wgs84_pos#"
        values = {"http://www.w3.org/2000/01/rdf-schema#label": label, f"{geo}lat": north, f"{geo}long": east}
        return "".join(f'<http://example.org/{side}/{number}> <{key}> "{value}" .\n' for key, value in values.items())

    left, right = [], []
    for number in range(size):
        label, (north, east) = name(), (rng.gauss(axis, 0.4) for axis in rng.choice(centres))
        left.append(place("left", number, label, round(north, 5), round(east, 5)))
        at = rng.randrange(len(label))
        label = rng.choice([label, label[:at] + label[at + 1 :], f"{label} City", name()])
        right.append(place("right", number, label, *(round(rng.gauss(axis, 0.02), 5) for axis in (north, east))))
    files = {"include/specs/links.yaml": PLACES_SPEC, "left.nt": "".join(left), "right.nt": "".join(right)}
    return bench.project("places", files)
