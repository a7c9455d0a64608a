"""The counts of classes, properties and links, against counting in plain Python."""

import random
from collections import Counter

import polars as pl
import pytest

from quadflow.query import counts
from quadflow.rdf.vocabulary import RDF_TYPE


def counted(table):
    return {tuple(row[:-1]): row[-1] for row in table.iter_rows()}


@pytest.mark.parametrize(("seed", "size"), [(0, 0), (1, 1), (2, 30), (3, 200), (4, 400)])
def test_each_statement_counts_once(project, monkeypatch, seed, size):
    monkeypatch.setattr(counts, "LINKS_A_STEP", 50)
    rng, nodes = random.Random(seed), [f"<urn:n{number}>" for number in range(25)]

    def statement():
        p = rng.choice([RDF_TYPE, "<urn:p>", "<urn:q>"])
        return rng.choice(nodes[:20]), p, rng.choice(nodes[:3] if p == RDF_TYPE else [*nodes, '"a"', '"<urn:n1>"'])

    stated = [statement() for _ in range(size)]
    for name, triples in [("a.nt", stated[: size // 3 * 2]), ("b.nt", stated[size // 3 :])]:
        project.write(name, "# Made up.\n" + "".join(f"{s} {p} {o} .\n" for s, p, o in triples))
    project.spec("data", kind="map", sources=["*.nt"])
    project.run()
    sources, triples = [project.dataset().current()], set(stated)
    links = pl.concat([counts.NO_LINKS, *(counts.links(sources, step) for step in counts.link_steps(sources))])
    classes = {node: [o for s, p, o in triples if (s, p) == (node, RDF_TYPE)] for node in nodes}
    assert counted(counts.properties(sources)) == Counter((p,) for _, p, _ in triples)
    assert counted(counts.classes(sources)) == Counter((term,) for node in nodes for term in classes[node])
    assert counted(links) == Counter(
        (source, p, target)
        for s, p, o in triples
        if p != RDF_TYPE and o in nodes
        for source in classes[s]
        for target in classes[o] or [None]
    )
    assert counts.ranked(links)["count"].is_sorted(descending=True)
