"""OWL 2 RL on the shop workload: beside reasonable, and at ten times a larger size. BENCH_ORDERS sets that larger size,
and a smaller one gives a quick look, at which the targets mean little.
"""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.queries import ORDERS, shop
from benchmarks.support.harness import Bench, Cost, Growth, Row, at_least, at_most, measure, quadflow, within

BESIDE_PEER = ORDERS * 3 // 10
PEER = Path(__file__).parent / "peers" / "reasoner.py"
REASONABLE = "reasonable==0.4.4"
EX = "<http://example.org/"
TYPE = "<http://www.w3.org/1999/02/22-rdf-syntax-ns#type>"
FILED_UNDER = f"{EX}filedUnder>"


def run(bench: Bench) -> Iterator[Row | Growth]:
    project = shop(bench, BESIDE_PEER)
    quadflow(project, "export", "shop", output=project / "shop.ttl")  # N-Triples, under a name that it reads.
    peer = [bench.peer(REASONABLE), PEER, "include/ontologies/shop.ttl", "shop.ttl"]
    ours, theirs = bench.median(partial(infer, project)), bench.median(partial(measure, peer, project))
    yield Row(f"OWL 2 RL on {BESIDE_PEER:,} orders", ours)
    yield Row("The same by reasonable", theirs)
    yield at_least("reasonable / quadflow", theirs.seconds / ours.seconds, 10)
    measure([*peer, "theirs.nt"], project)
    yield from compared(project)

    smaller = bench.median(partial(infer, shop(bench, ORDERS)))
    larger = infer(shop(bench, 10 * ORDERS))
    yield (growth := Growth("OWL 2 RL", ORDERS, "orders", smaller, larger))
    yield within(f"OWL 2 RL on {10 * ORDERS:,} orders", larger, 6)
    yield at_most("Its time / that for a tenth of them", growth.ratios[0], 15)


def infer(project: Path) -> Cost:
    (project / "include/specs/implied.yaml").write_text("{kind: derive, datasets: [shop], infer: owl-rl}\n")
    shutil.rmtree(project / ".quadflow/datasets/implied", ignore_errors=True)
    return quadflow(project, "run", "implied")


def compared(project: Path) -> Iterator[Row]:
    quadflow(project, "export", "implied", output=project / "ours.nt")
    ours = about_the_shop(project / "ours.nt")
    theirs = about_the_shop(project / "theirs.nt") - about_the_shop(project / "shop.ttl")
    chained = {line for line in ours if f" {FILED_UNDER} " in line}
    differing = len((ours - chained) ^ theirs)
    yield Row("New triples about the shop; of them by the property chain", f"{len(ours):,}; {len(chained):,}")
    yield Row("Others that only one of the two has", f"{differing:,}", "none", bool(theirs) and not differing)


def about_the_shop(file: Path) -> set[str]:
    """The statements in the shop's own words, which leaves out axioms and owl:Thing. No rule concludes a literal."""
    with file.open() as lines:
        triples = (line.rstrip().split(" ", 2) for line in lines)
        return {f"{s} {p} {o}" for s, p, o in triples if o.startswith(EX) and (p == TYPE or p.startswith(EX))}
