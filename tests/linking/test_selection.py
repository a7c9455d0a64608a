"""Limits and one-to-one matching over groups of twins give what the list of all pairs gives."""

import random
from itertools import pairwise

import polars as pl
import pytest

from quadflow.linking.engine import planner, twins
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.search import PairSearch, pairs_to_keep, twins_for
from quadflow.linking.engine.selection import JUDGED_PAIRS, is_undirected, select
from quadflow.linking.model import Selection
from support.depth import DEPTH
from support.links import aggregate, all_pairs, compare, entities, rule_of
from support.slow_links import slow_selection

WORDS = ["abc", "abd", "abcd", "xbc", "unknown", "unknown", "unknown"]
RULES = [
    compare("equality"),
    compare("levenshtein"),
    compare("tfidf"),
    compare("levenshtein", "?a/ex:v", "?b/ex:w"),
    aggregate("average", compare("jaccard"), compare("equality", "?a/ex:w", "?b/ex:w")),
]


def random_side(rng):
    records = [
        {"v": rng.sample(WORDS, rng.choice([0, 1, 1, 1, 1, 2])), "w": [rng.choice(WORDS[:2])]}
        for _ in range(rng.choice([1, 12, 40]))
    ]
    return entities(records, "vw")


@pytest.mark.parametrize("keys", [{"one_to_one": True}, {"limit": 2}, {"limit": 1, "unambiguous": True}, {}], ids=str)
def test_groups_of_twins_give_the_links_of_all_pairs(monkeypatch, keys):
    monkeypatch.setattr(planner, "JOIN_COST", 1e-4)  # On so little data no filter would pay.
    grouped = 0
    for seed in range(30 * DEPTH):
        rng = random.Random(seed)
        monkeypatch.setattr(twins, "SMALLEST_GROUP", rng.choice([2, 4]))
        monkeypatch.setattr(planner, "KEY_COST", rng.choice([0, 8]))
        monkeypatch.setattr(planner, "SCAN_COST", rng.choice([0, 1]))
        within = rng.random() < 0.4
        more = {"one_to_one": True} if "unambiguous" in keys and seed % 2 else {}
        selection = Selection(within=within, no_self_links=within or rng.random() < 0.5, **keys, **more)
        source = random_side(rng)
        sides = source, source if within else random_side(rng)
        rule = rule_of(rng.choice(RULES), "A", threshold=rng.choice([0.3, 0.5, 0.9]))
        scorer, undirected = Scorer(rule, sides), is_undirected(rule, selection)
        i, j = all_pairs(scorer)
        scores = dict(zip(zip(i.tolist(), j.tolist(), strict=True), scorer.scores(i, j).tolist(), strict=True))
        early = [pair for pair in scores if max(pair) < 6]
        verdicts = {}
        for a, b in rng.sample(early, min(len(early), rng.choice([0, 3, 8]))):
            verdicts[a, b] = rng.choice(["accept", "reject", "reject"])
            if undirected:
                verdicts[b, a] = verdicts[a, b]

        search = PairSearch.planned(scorer, twins_for(scorer, selection, best := pairs_to_keep(selection)), {}, best)
        cuts = [0, rng.randint(0, len(source)), len(source)]
        pairs = pl.concat(search.run(range(*cut)).pairs for cut in pairwise(cuts))
        judged = pl.DataFrame([(*p, scores[p], v) for p, v in verdicts.items()], JUDGED_PAIRS, orient="row")
        groups = twins.Twins.from_frame(search.plan.twins.to_frame(), scorer.sizes)
        iris = sides[0].iris, sides[1].iris
        links = select(pairs, judged, rule, selection, iris, groups if selection.matches_groups else None)

        expected = slow_selection(scores, verdicts, rule.threshold, selection, undirected)
        found = links.filter(band="accepted").select("i", "j", "score").rows()
        assert found == [(*pair, scores[pair]) for pair in sorted(expected)], f"seed {seed}"
        grouped += groups.to_frame().height > 0
    assert grouped > 15 * DEPTH or not keys
