import random

import polars as pl
import pytest

from quadflow.core import java_regex as java


@pytest.mark.parametrize(
    ("pattern", "new", "text", "result"),
    [
        (r"\W", "_", "é-1", "__1"),
        (r"[^\s\d]", "x", "a 1٣", "x 1x"),
        (r"(?<=a)b", r"\$", "ab b", "a$ b"),
        (r".*", "-", "abc", "--"),
        (r"(a)(x)?", "$2$10", "a", "a0"),
        (r"(?<n>.)\k<n>", "${n}", "aab", "ab"),
        (r"\Q1+1\E|\<", "2", "1+1<", "22"),
        (r"[\p{Lower}&&[^b]]", "", "abcé", "bé"),
        (r"\p{Punct}", "", "a[b]~", "ab"),
        (r"a*+a", "x", "aaa", "aaa"),
        (r"c$", "x", "abc\n", "abx\n"),
        (r"\h+\z", "", "a \u00a0", "a"),
        (r"(?i)ss", "x", "ßSS", "ßx"),
    ],
)
def test_replacing_means_what_it_does_in_java(pattern, new, text, result):
    assert java.compiled(pattern).replace_all(pl.Series([text, None]), new).to_list() == [result, None]


@pytest.mark.parametrize(("pattern", "new"), [("(", ""), ("a", "$1"), ("a", "5$"), ("a", "\\")])
def test_what_java_refuses_is_refused(pattern, new):
    with pytest.raises(ValueError):
        java.compiled(pattern).replacement(new)


def test_both_engines_agree():
    chance = random.Random(1)
    texts = ["".join(chance.choices("ab 1é.", k=chance.randrange(7))) for _ in range(60)]
    atoms = ["a", r"\w", r"\S", "[^a]", ".", r"\.", "(a|1)", "$", "^"]
    for _ in range(150):
        parts = chance.choices(atoms, k=chance.randrange(1, 4))
        pattern = "".join(own + ("" if own in "^$" else chance.choice(["", "", "*", "+", "?", "+?"])) for own in parts)
        wanted = [java.compiled(pattern).replace(text, ["<", 0, ">"]) for text in texts]
        assert java.compiled(pattern).replace_all(pl.Series(texts), "<$0>").to_list() == wanted, pattern
