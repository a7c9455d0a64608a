"""Seeded random ontologies and data, against owlrl."""

import owlrl
import pytest
import rdflib
from owlrl.Namespaces import ERRNS

from quadflow.inference import facts
from quadflow.inference.consistency import InconsistencyError
from support.depth import DEPTH
from support.inference import HEAD, inferred, lines
from support.projects import EX
from support.random_ontologies import random_graph


def by_owlrl(turtle, profile):
    """What it adds about the graph's own names, or None if it finds an inconsistency."""
    graph = rdflib.Graph().parse(data=HEAD + turtle, format="turtle")
    stated = set(graph)
    owlrl.DeductiveClosure(owlrl.RDFS_Semantics if profile == "rdfs" else owlrl.OWLRL_Semantics).expand(graph)
    if (None, ERRNS.error, None) in graph:
        return None
    return lines(
        (s.n3(), p.n3(), o.n3())
        for s, p, o in set(graph) - stated
        if s.startswith(EX) and o.startswith(EX) and (s != o or p.startswith(EX))
    )


@pytest.mark.parametrize(
    ("profile", "seed"), [("rdfs", n) for n in range(2 * DEPTH)] + [("owl-rl", n) for n in range(8 * DEPTH)]
)
def test_the_same_follows_as_with_owlrl(profile, seed, monkeypatch):
    if seed % 3 == 0:  # As with large data.
        monkeypatch.setattr(facts, "ROWS_IN_MEMORY", 10)
        monkeypatch.setattr(facts, "COPIED_ROWS", 1)
    turtle = random_graph(seed, profile)
    expected = by_owlrl(turtle, profile)
    if expected is not None:
        assert expected and inferred(turtle, profile) == expected
        return
    with pytest.raises(InconsistencyError, match=r"\n  :n\d .*\(data: file\)|owl:oneOf"):
        inferred(turtle, profile)
