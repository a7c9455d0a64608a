"""Over random rules, dialects and data, a planned search finds exactly what scoring every pair finds."""

import random
from collections import Counter
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from quadflow.linking.engine import filters, measures, planner, search
from quadflow.linking.engine.planner import plan_search
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.search import PairSearch
from support.depth import DEPTH
from support.links import aggregate, all_pairs, compare, entities, path, rule_of, transform
from support.slow_links import SlowScorer

SEEDS = range(100 + 100 * DEPTH)
NAMES = "stndp"  # Two strings, a number, a date and a point.
LETTERS = "aabbcdeAB  é漢😀"
PLACES = [(90, 0), (89.99, 170), (-90, 45), (-89.95, -100), (0, 180), (0.01, -179.99), (52.5, 13.4), (0, 0)]
STRING_METRICS = {
    "equality": [0],
    "inequality": [0],
    "relaxedEquality": [0, 0.5],
    "levenshtein": [0, 0.1, 0.2, 0.25, 0.5],
    "levenshteinDistance": [0, 1, 2, 3, 8],
    "jaro": [0.03, 0.1, 0.3],
    "jaroWinkler": [0.02, 0.05, 0.3],
    "qGrams": [0, 0.2, 0.5],
    "jaccard": [0, 0.5, 0.7],
    "dice": [0.2, 0.5],
    "softjaccard": [0.3, 0.6],
    "tfidf": [0, 0.2, 0.6],
    "startsWith": [0],
    "isSubstring": [0],
    "substring": [0, 0.3, 0.8],
}
OTHER_METRICS = {
    "num": ("n", [0, 0.1, 1, 2.5]),
    "numericEquality": ("n", [0]),
    "lowerThan": ("n", [0]),
    "date": ("d", [0, 1, 31]),
    "wgs84": ("p", [0, 3, 20, 15_000]),
}


def random_records(rng, words):
    def word():
        letters = list(rng.choice(words))
        for _ in range(rng.choice([0, 0, 1, 1, 2, 3])):
            at = rng.randint(0, len(letters))
            letters[at : at + rng.randint(0, 1)] = rng.choice(["", *LETTERS])
        return "".join(letters)

    def point():
        north, east = rng.choice(PLACES)
        north += rng.choice([0, rng.uniform(-0.05, 0.05)])
        return (
            f"{max(min(north, 90), -90):.4f} {(east + rng.choice([0, rng.uniform(-0.1, 0.1)]) + 180) % 360 - 180:.4f}"
        )

    makers = {
        "s": word,
        "t": word,
        "n": lambda: str(rng.choice([rng.randint(-4, 4), rng.randint(-20, 20) / 10, 1e15])),
        "d": lambda: f"{rng.choice([1999, 2000])}-{rng.choice([1, 2, 3, 12]):02}-{rng.choice([1, 2, 28]):02}",
        "p": point,
    }
    sizes = {name: rng.choice([[1], [1], [0, 1, 1, 1], [0, 1, 2, 3]]) for name in NAMES}
    return [
        {n: [makers[n]() if rng.random() < 0.95 else "?" for _ in range(rng.choice(sizes[n]))] for n in NAMES}
        for _ in range(rng.choice([1, 10, 25, 25]))
    ]


def random_operator(rng, dialect, depth):
    common = {"weight": rng.choice([1, 1, 2, 5]), "required": rng.choice(["true", "false", "false"])}
    if depth and rng.random() < 0.8:
        functions = ["average", "average", "min", "min", "max", "geometricMean", "quadraticMean"]
        unary = ["negate", "scale", "handleMissingValues"]
        function = rng.choice(functions + ["firstNonEmpty", *unary] * (dialect == "C"))
        children = [
            random_operator(rng, dialect, depth - 1) for _ in range(1 if function in unary else rng.randint(1, 3))
        ]
        params = {"factor": rng.choice([0, 0.5, 1]), "defaultValue": rng.choice([-1, 0, 0.5])}
        return aggregate(function, *children, params=params, **common)
    metric = rng.choice([*STRING_METRICS, *OTHER_METRICS, "levenshtein", "wgs84"])
    name, reaches = OTHER_METRICS.get(metric) or (rng.choice("st"), STRING_METRICS[metric])
    reach, wrapping = rng.choice(reaches), rng.choice([None, None, "lowerCase", "tokenize", "concat"])
    inputs = [path(f"?{variable}/ex:{name}") for variable in "ab"]
    if wrapping and metric in STRING_METRICS:
        extras = [[path(f"?{variable}/ex:t")] * (wrapping == "concat") for variable in "ab"]
        inputs = [transform(wrapping, first, *extra, glue=" ") for first, extra in zip(inputs, extras, strict=True)]
    params = {"q": rng.choice([1, 2, 3, 4]), "precision": rng.choice([0, 0.1]), "unit": "km"}
    params |= {
        "reverse": rng.choice(["true", "false"]),
        "minLength": rng.choice([1, 2]),
        "granularity": rng.randint(2, 4),
    }
    if dialect == "A" and metric in ("levenshteinDistance", "num", "date", "wgs84"):
        params |= dict.fromkeys(["maxDistance", "maxDays", "threshold"], reach * 4)
        params["curveStyle"] = rng.choice(["linear", "logistic", "discreet"])
    rng.shuffle(inputs)
    return compare(metric, *inputs, params, threshold=None if dialect == "A" else reach, **common)


def random_case(seed):
    rng = random.Random(seed)
    dialect = rng.choice("ABC")
    filter = {"threshold": rng.choice([0, 0.3, 0.5, 0.75, 0.8, 0.9, 0.95, 1])} if dialect == "A" else {}
    rule = rule_of(random_operator(rng, dialect, rng.choice([0, 0, 1, 1, 2])), dialect, **filter)
    words = ["".join(rng.choices(LETTERS, k=rng.choice([0, 1, 3, 5, 8, 12, 20, 40]))) for _ in range(5)]
    records = [random_records(rng, words) for _ in "ab"]
    return rng, Scorer(rule, (entities(records[0], NAMES), entities(records[1], NAMES))), records


def test_bulk_scores_equal_the_definitions():
    for seed in SEEDS:
        rng, scorer, records = random_case(seed)
        i, j = all_pairs(scorer)
        scores, slow = scorer.scores(i, j), SlowScorer(scorer.rule, records)
        for pair in [*rng.sample(range(len(i)), min(len(i), 6)), *np.argsort(-scores)[:6]]:
            expected = slow.score(records[0][i[pair]], records[1][j[pair]])
            assert scores[pair] == pytest.approx(expected, abs=1e-6), f"seed {seed}"


def test_a_planned_search_whole_or_sharded_equals_scoring_all_pairs(monkeypatch):
    methods, selective = Counter(), 0
    for seed in SEEDS:
        rng, scorer, _ = random_case(seed)
        # On so little data no filter would pay, and nothing would be cut into pieces.
        monkeypatch.setattr(planner, "KEY_COST", rng.choice([0, 0, 1e-5]))
        monkeypatch.setattr(planner, "JOIN_COST", 1e-4)
        monkeypatch.setattr(planner, "SCAN_COST", rng.choice([0, 1]))
        monkeypatch.setattr(filters, "MOST_PAIRS", rng.choice([40, 10**6, 10**6]))
        monkeypatch.setattr(measures, "MOST_VALUE_PAIRS", rng.choice([50, 10**6]))
        monkeypatch.setattr(search, "KEYS_PER_BLOCK", rng.choice([300, 10**6]))
        i, j = all_pairs(scorer)
        everything = pl.DataFrame([i, j, scorer.scores(i, j)], search.PAIRS)
        expected = everything.filter(pl.col("score") >= scorer.rule.threshold)
        plan, size = plan_search(scorer), scorer.sizes[0]
        whole = PairSearch(scorer, plan).run(range(size))
        assert whole.pairs.equals(expected), f"seed {seed}: {plan.summary}"
        cuts = [0, *sorted(rng.choices(range(size + 1), k=2)), size]
        shards = [PairSearch(scorer, plan).run(range(*cut)).pairs for cut in pairwise(cuts)]
        assert pl.concat(shards).equals(expected), f"seed {seed}: {plan.summary}"
        if expected.height and whole.candidates < len(i):
            selective += 1
            ways = ["equality join", "range join", "segment", "prefix", "grid", "inverted", "no value", " and ", " or "]
            ways += ["substring join"]
            methods.update(way for way in ways if way in plan.summary)
    assert selective > len(SEEDS) / 3
    assert len(methods) == 10, methods
