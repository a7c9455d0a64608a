"""Whatever the text, a parser accepts it or gives its own error, and never hangs."""

import random
import re
import signal
from contextlib import contextmanager

import pytest

from support.depth import DEPTH
from support.parsers import PARSERS

ROUNDS = 200 * DEPTH
ODD = [
    *"\\\"'{}[]()<>*+?|^$-.,:/@#&!=% \n\t\0",
    "é",
    "²",
    "٣",
    "İ",
    "\u2028",
    "\ufeff",
    "😀",
    "9" * 5000,
    "\\u",
    "\\ud800",
    "0",
]


def tokens(text):
    return re.findall(r"\w+|.", text, re.DOTALL)


def mutated(chance, seeds):
    pieces = tokens(chance.choice(seeds))
    for _ in range(chance.choice([1, 1, 2, 4])):
        start = chance.randrange(len(pieces) + 1)
        end = start + chance.choice([0, 0, 1, 1, 3, 10])
        others = [[], [chance.choice(ODD)], [chance.choice(tokens(chance.choice(seeds)))], pieces[start:end] * 2]
        pieces[start:end] = chance.choice(others)
    return "".join(pieces)


@contextmanager
def never_hanging(text):
    """Counts the processor's time, so that a busy machine changes nothing."""

    def stop(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, 10)
    try:
        yield
    except Exception as error:
        raise AssertionError(f"{error!r:.200} for {text[:300]!r} ... {text[300:][-100:]!r}") from error
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_text(name):
    parser, chance = PARSERS[name], random.Random(name)
    assert all(map(parser.take, parser.seeds))
    for _ in range(ROUNDS):
        with never_hanging(text := mutated(chance, parser.seeds)):
            parser.take(text)


@pytest.mark.parametrize("name", PARSERS)
def test_a_piece_repeated_thousands_of_times(name):
    """This finds recursion without a limit, and patterns that backtrack."""
    parser, chance = PARSERS[name], random.Random(name)
    for _ in range(ROUNDS // 20):
        pieces = tokens(chance.choice(parser.seeds))
        start = chance.randrange(len(pieces))
        end = start + chance.choice([1, 1, 2, 3, 5, 8])
        tail = chance.choice([[], pieces[end:]])
        with never_hanging(text := "".join(pieces[:start] + pieces[start:end] * 3000 + tail)):
            parser.take(text)
