import datetime
import random
from urllib.parse import unquote

import polars as pl
import pyoxigraph
import pytest

from quadflow.core.columns import matches
from quadflow.rdf.datatypes import is_valid
from quadflow.rdf.files import split_lines
from quadflow.rdf.spelling import QUAD_SCHEMA, escape, lines, percent_encode
from quadflow.rdf.terms import PLAIN_IRI, iri_fault
from quadflow.rdf.vocabulary import XSD
from quadflow.rdf.writing import document

CHARACTERS = [*map(chr, range(0xA2)), *"é\u2028\ue000\ufdd0\ufffd\ufffe\uffff😀\U000e0001\U0010ffff"]


def texts(alphabet, number=3000, longest=6):
    rng = random.Random(1)
    return ["".join(rng.choices(alphabet, k=rng.randint(0, longest))) for _ in range(number)]


def test_literals_are_spelled_as_oxigraph_spells_them():
    values = texts(CHARACTERS)
    assert [f'"{text}"' for text in escape(pl.Series(values))] == [str(pyoxigraph.Literal(text)) for text in values]


def test_encoded_values_are_valid_and_lose_nothing():
    values = texts(CHARACTERS)
    encoded = percent_encode(pl.Series(values)).to_list()
    assert list(map(unquote, encoded)) == values
    assert not any(iri_fault(f"http://example.org/{text}") for text in encoded)
    assert percent_encode(pl.Series(["Zoë Å/1"])).to_list() == ["Zoë%20Å%2F1"]
    assert percent_encode(pl.Series(["Zoë"]), ascii_only=True).to_list() == ["Zo%C3%AB"]


def test_the_quick_iri_pattern_accepts_only_valid_iris():
    values = pl.Series([start + text for start in ("a:", "a://") for text in texts("a1:/?#@%[] .", 20_000, 7)])
    accepted = values.filter(matches(values, PLAIN_IRI))
    assert len(accepted) > 500
    assert [text for text in accepted if iri_fault(text)] == []


def test_lines_split_back_and_turtle_says_the_same():
    literals = [str(pyoxigraph.Literal(text)) for text in texts(['"', " ", "<e:x>", "^^", "\\", "_:b", "."], 300)]
    objects = [text + end for text in literals for end in ("", "@en", "^^<e:t>")] + ["<e:o>", "_:b", "<e:o.>"]
    quads = pl.DataFrame(
        [(g, "<e:s>", "<e:p>", o) for g in (None, "<e:g>", "_:g") for o in objects], QUAD_SCHEMA, orient="row"
    )
    assert split_lines(lines(quads, graphs=True)).equals(quads)
    trig = b"".join(document([quads], "trig", {"e": "e:"}))
    assert {f"{quad} ." for quad in pyoxigraph.parse(trig, pyoxigraph.RdfFormat.TRIG)} == set(lines(quads, graphs=True))


def test_dates_agree_with_the_calendar():
    def exists(year, month, day):
        try:
            return bool(datetime.date(year, month, day))
        except ValueError:
            return False

    days = [(y, m, d) for y in (4, 100, 400, 1900, 1996, 2000, 2023, 2024, 2100) for m in range(14) for d in range(33)]
    found = is_valid(pl.Series([f"{y:04}-{m:02}-{d:02}" for y, m, d in days]), f"{XSD}date")
    assert found.to_list() == [exists(*day) for day in days]


@pytest.mark.parametrize(
    ("datatype", "good", "bad"),
    [
        ("integer", ["-0", "+7", "007", "9" * 60], ["", "1.0", "1 ", "١", "1\n"]),
        ("byte", ["-128", "+127"], ["128", "-129", "9" * 60]),
        ("positiveInteger", ["1", "9" * 60], ["0", "-" + "9" * 60]),
        ("double", ["1e3", ".5", "-INF", "NaN"], ["nan", "1e", "."]),
        ("dateTime", ["2024-02-29T24:00:00Z", "2024-01-01T01:02:03.5+14:00"], ["2024-01-01T25:00:00", "2024-01-01"]),
        ("duration", ["P1Y", "-PT0.5S", "P1DT2M"], ["P", "PT", "P1DT"]),
        ("base64Binary", ["", "QQ==", "QUJD"], ["Q", "QQ="]),
    ],
)
def test_lexical_spaces(datatype, good, bad):
    assert is_valid(pl.Series(good + bad), XSD + datatype).to_list() == [True] * len(good) + [False] * len(bad)
