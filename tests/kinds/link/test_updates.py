"""A run that scores only the changed entities gives what a fresh build gives."""

import random
from dataclasses import replace

import pytest

from quadflow.kinds.link.review import Review
from quadflow.linking.sources.sides import SideReader
from support.depth import DEPTH
from support.links import triples

STEPS = 1 + DEPTH
RULE = {"average": [{"metric": "levenshtein", "path": "ex:name"}, {"metric": "num", "path": "ex:n", "scale": 8}]}
SELECTIONS = {
    "many": {},
    "limit": {"limit": 1},
    "one-to-one": {"match": "one-to-one"},
    "within": {"target": None},
    "within, one-to-one": {"target": None, "match": "one-to-one"},
}


def entity(rng):
    """Many are twins, and many pairs tie."""
    names = ["".join(rng.choices("ab", k=3)) for _ in range(rng.choice([0, 1, 1, 1, 1, 2]))]
    return {"name": names, "n": rng.randrange(3)}


def spec(project, **keys):
    keys = {"source": {"file": "l.nt"}, "target": {"file": "r.nt"}, "rule": RULE, "threshold": 0.6} | keys
    project.spec("links", kind="link", **{key: value for key, value in keys.items() if value})


def built(project, storage):
    project.settings = replace(project.settings, storage=str(project.root / storage))
    project.run("links")
    review = Review(project.catalog, "links")
    pairs = review.findings().storage.get_frame("pairs.parquet").sort("i", "j")
    return review.reports()[0].plan, (project.quads("links"), review.committed().rows(), pairs.rows())


@pytest.mark.parametrize("selection", SELECTIONS)
def test_after_any_edits_the_links_are_those_of_a_fresh_build(project, selection):
    rng = random.Random(selection)
    sides = {side: {n: entity(rng) for n in range(0, 160, 2)} for side in "lr"}
    spec(project, **SELECTIONS[selection])
    plans = []
    for step in range(STEPS + 1):
        for side, records in sides.items():
            for _ in range(rng.randint(1, 2)):
                if rng.random() < 0.3:
                    del records[rng.choice(list(records))]
                else:
                    records[rng.randrange(160)] = entity(rng)
            project.write(f"{side}.nt", triples(records, side))
        plan, links = built(project, "kept")
        plans.append(plan)
        assert not step or links == built(project, f"fresh{step}")[1]
    assert sum("only what has changed" in plan for plan in plans) >= STEPS / 3


def test_a_rule_that_is_not_local_scores_all_again_and_says_so(project, caplog):
    spec(project, rule={"metric": "tfidf", "path": "ex:name"})
    project.write("r.nt", triples({n: {"name": f"name {n}"} for n in range(20)}, "r"))
    for size in (20, 21):
        project.write("l.nt", triples({n: {"name": f"name {n}"} for n in range(size)}, "l"))
        with caplog.at_level("INFO"):
            plan, links = built(project, "kept")
    assert "All pairs are scored again, since tfidf" in caplog.text and "has changed" not in plan
    assert links == built(project, "fresh")[1]


def test_a_change_to_predicates_that_the_rule_does_not_read_reads_no_data(project, monkeypatch):
    def outcome(name, colour):
        project.write(
            "things.nt", triples({"a": {"name": "aaa", "n": 1}, "b": {"name": name, "n": 1, "colour": colour}}, "l")
        )
        project.run("things")
        return project.run("links")["status"]

    project.spec("things", kind="map", sources="things.nt")
    spec(project, source={"dataset": "things", "class": "ex:Thing"}, target=None)
    assert outcome("bbb", "red") == "committed"
    with monkeypatch.context() as patch:
        patch.setattr(SideReader, "read", None)
        assert outcome("bbb", "blue") == "unchanged"
    assert outcome("aaa", "blue") == "committed" and project.quads("links")
