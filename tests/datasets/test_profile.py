"""The counts of classes, properties and links, against counting in plain Python."""

import random
from collections import Counter

import pytest

from quadflow.datasets import profile
from quadflow.rdf.vocabulary import RDF_TYPE


def counted(table):
    return {tuple(row[:-1]): row[-1] for row in table.iter_rows()}


@pytest.mark.parametrize(("seed", "size"), [(0, 0), (1, 1), (2, 30), (3, 200), (4, 400)])
def test_shares_add_up_to_the_counts_of_the_whole(project, monkeypatch, seed, size):
    monkeypatch.setattr(profile, "ROWS_A_SHARE", 50)
    rng, nodes = random.Random(seed), [f"<urn:n{number}>" for number in range(25)]

    def statement():
        p = rng.choice([RDF_TYPE, "<urn:p>", "<urn:q>"])
        return rng.choice(nodes[:20]), p, rng.choice(nodes[:3] if p == RDF_TYPE else [*nodes, '"a"', '"<urn:n1>"'])

    stated = [statement() for _ in range(size)]
    for name, triples in [("a.nt", stated[: size // 3 * 2]), ("b.nt", stated[size // 3 :])]:
        project.write(name, "# Made up.\n" + "".join(f"{s} {p} {o} .\n" for s, p, o in triples))
    project.spec("data", kind="map", sources=["*.nt"])
    project.run()
    found, triples = profile.profile(project.dataset().current()), set(stated)
    classes = {node: [o for s, p, o in triples if (s, p) == (node, RDF_TYPE)] for node in nodes}
    assert found.triples == len(triples)
    assert counted(found.properties) == Counter((p,) for _, p, _ in triples)
    assert counted(found.classes) == Counter((term,) for node in nodes for term in classes[node])
    assert counted(found.links) == Counter(
        (source, p, target)
        for s, p, o in triples
        if p != RDF_TYPE and o in nodes
        for source in classes[s]
        for target in classes[o] or [None]
    )
    assert found.links["count"].is_sorted(descending=True)
