"""Finding resources, and what they are called."""

import random
import re

import pytest
from anyascii import anyascii

from quadflow.errors import UsageError
from quadflow.query.resources import names_of, statements
from quadflow.query.search import by_iri, by_words
from quadflow.rdf.terms import text_of
from support.projects import EX, Project

PLACES = r"""
@prefix : <http://example.org/> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
:lhr :name "Heathrow Airport" ; :cityName "London" ; :iataCode "LHR" ; :in :london .
:london skos:prefLabel "London"@en, "Londen"@nl ; skos:altLabel "Big Smoke" ; skos:hiddenLabel "Lndon" .
:jfk :name "John F Kennedy International Airport" ; :id 4711 ; :remark "Once called\nIdlewild, by \"all\""@en .
:ham :name "Fuhlsbüttel" ; :iataCode "HAM" ; :street "Flughafenstraße" ; :page "https://example.com/ham" .
:bhx :name "Birmingham" ; :at <http://example.org/site/Dock%2077> ; :height 100 .
:lcj :name "Łódź" . :svo :name "Шереметьево" . :unnamed skos:hiddenLabel "Nameless" .
"""


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("places"))
    project.write("places.ttl", PLACES)
    project.spec("data", kind="map", sources=["places.ttl"])
    project.run()
    return [project.dataset().current()]


def nodes(matches):
    return [node.removeprefix(f"<{EX}")[:-1] for node in matches.rows["node"]]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("heathrow london", ["lhr"]),
        ("london", ["london", "lhr"]),
        ("John F. Kennedy", ["jfk"]),
        ("Lodz", ["lcj"]),
        ("ŁO\u0301DZ\u0301", ["lcj"]),
        ("шереметьево", ["svo"]),
        ("ham", ["ham", "bhx"]),
        ("strasse fuhlsbuttel", ["ham"]),
        ("id all", ["jfk"]),
        ("4711", ["jfk"]),
        ("lndon", ["london"]),
        ("dock 77", ["site/Dock%2077"]),
        ("bhx birmingham", ["bhx"]),
        ("heathrow kennedy", []),
        ("integer", []),
        ("en", []),
        ("(.*", []),
    ],
)
def test_words_are_found_in_any_order_and_spelling(places, text, found):
    assert nodes(by_words(places, text, 0, 10)) == found


def test_too_many_words_are_refused(places):
    with pytest.raises(UsageError, match="at most 20 words"):
        by_words(places, " ".join(map(str, range(21))), 0, 10)


def test_an_iri_is_found_by_its_beginning_and_as_a_value(places):
    assert nodes(by_iri(places, f"{EX}l", 0, 10)) == ["lcj", "lhr", "london"]
    assert nodes(by_iri(places, f"{EX}site/", 0, 10)) == ["site/Dock%2077"]
    assert nodes(by_iri(places, "https://example.com/ham", 0, 10)) == ["ham"]


def test_a_resource_has_its_own_best_name_and_never_a_hidden_one(places):
    names = names_of(places, places[0].scan().collect()["s"])
    found = [names.get(f"<{EX}{node}>") for node in ("lhr", "london", "unnamed")]
    assert found == ['"Heathrow Airport"', '"London"@en', None]


def test_without_datasets_nothing_is_found():
    pages = [by_words([], "a", 0, 10), by_iri([], EX, 0, 10), statements([], f"<{EX}a>", "s", 0, 10)]
    assert [(page.rows.height, page.has_more) for page in pages] == [(0, False)] * 3


@pytest.mark.parametrize("seed", range(2))
def test_the_pages_hold_each_match_once(project, seed):
    rng, vocabulary = random.Random(seed), ["Åre", "area", "Bär", "bar", "Ełk", "Sabar", "7", "17"]
    subjects = [f"<{EX}{rng.choice(['bar', 'x'])}-{number}>" for number in range(30)]
    stated = [
        (rng.choice(subjects), f"<{EX}{rng.choice(['name', 'note'])}>", f'"{" ".join(rng.sample(vocabulary, 2))}"')
        for _ in range(50)
    ]
    project.write("a.nt", "".join(f"{s} {p} {o} .\n" for s, p, o in stated))
    project.spec("data", kind="map", sources=["a.nt"])
    project.run()
    sources, words_of = [project.dataset().current()], {}
    for s, _, o in stated:
        words_of.setdefault(s, []).extend(re.findall(r"\w+", anyascii(f"{s[len(EX) + 1 :]} {text_of(o)}").lower()))
    for wanted in (["bar"], ["7", "are"], ["elk", "ba", "1"]):
        expected = [
            node
            for node, words in words_of.items()
            if all(any(part in word if len(part) > 2 else word.startswith(part) for word in words) for part in wanted)
        ]
        pages = [by_words(sources, " ".join(wanted), offset, 10) for offset in (0, 10, 20)]
        assert sorted(node for page in pages for node in page.rows["node"]) == sorted(expected)
        assert [page.has_more for page in pages] == [len(expected) > end for end in (10, 20, 30)]
