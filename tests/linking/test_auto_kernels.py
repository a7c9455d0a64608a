"""The compiled loops of `rule: auto`, against slow and obvious versions."""

import random
import re

import numpy as np
import polars as pl
import pytest
from rapidfuzz.distance import OSA

from quadflow.linking.auto import candidates, kernels, texts
from quadflow.linking.auto.rivals import Candidates

_rng = random.Random(1)
TEXTS = [
    " ".join("".join(_rng.choices("abc12", k=_rng.randint(1, 7))) for _ in range(_rng.choice([0, 1, 2, 3, 20])))
    for _ in range(40)
]
I, J = (ends.ravel().astype(np.int32) for ends in np.indices((len(TEXTS), len(TEXTS))))  # noqa: E741
PAIRS = [(TEXTS[i], TEXTS[j]) for i, j in zip(I, J, strict=True)]
LETTERS = texts.letters(pl.Series(TEXTS))


def test_edits():
    expected = [OSA.normalized_similarity(a[:62], b[:62]) if a and b else 0 for a, b in PAIRS]
    assert kernels.edit_similarities(LETTERS, I, J) == pytest.approx(expected, abs=1e-6)


def trigrams(text):
    return {f" {word} "[at : at + 3] for word in text.split() for at in range(len(word))}


@pytest.mark.parametrize(("length", "tokens_of"), [(3, trigrams), (0, lambda text: set(text.split()))])
def test_shared_tokens(length, tokens_of):
    rows = kernels.tokenize(LETTERS, length, 1_000_003)
    shared = kernels.shared_weights(rows, np.ones(1_000_003, np.float32), I, J)
    assert shared.tolist() == [len(tokens_of(a) & tokens_of(b)) for a, b in PAIRS]


def test_codes():
    def share(text, other):
        codes = [word for word in text.split() if len(word) >= 5 and re.search(r"\d", word)]
        return np.mean([code in other.replace(" ", "") for code in codes]) if codes else np.nan

    unspaced = texts.letters(pl.Series([text.replace(" ", "") for text in TEXTS]))
    assert kernels.codes_found(LETTERS, unspaced, I, J) == pytest.approx([share(*p) for p in PAIRS], nan_ok=True)


def test_within_its_budget_the_search_finds_the_highest_cosines():
    everyone = np.arange(len(TEXTS), dtype=np.int32)
    i, j = candidates.halves(candidates.nearest(pl.Series(TEXTS), everyone, everyone, 3))
    cosines = texts.Tokens(LETTERS, 3).cosines(I, J).reshape(len(TEXTS), -1)
    np.fill_diagonal(cosines, 0)
    for row in everyone:
        assert cosines[row, j[i == row]] == pytest.approx([c for c in np.sort(cosines[row])[:-4:-1] if c], abs=1e-5)


def test_rivals():
    rng = np.random.default_rng(1)
    i, j, scores = rng.integers(0, 20, 60), rng.integers(20, 40, 60), rng.integers(0, 9, 60).astype(np.float32)
    expected = [
        max([-1, *(scores[k] for k in range(60) if k != n and (i[k] == i[n] or j[k] == j[n]))]) for n in range(60)
    ]
    assert Candidates(i, j, 40, (True, True)).best_rivals(scores, -1).tolist() == expected
