"""Accents, marks and empty texts, in every metric on text and through YAML and Silk alike."""

import unicodedata

import polars as pl
import pytest

from quadflow.linking.engine.transforms import plain_letters
from support.links import compare, interlink, link_values, linked, path, rdf_file, silk, transform, triples
from support.projects import EX
from support.stores import put_graph

TEXT_METRICS = ["equality", "levenshtein", "levenshteinDistance", "jaro", "qGrams", "jaccard", "dice", "tfidf"]
# Kana voicing and length, Thai tones, Devanagari vowels and virama, Cyrillic letters, and a struck sign.
DIFFERENT = [
    ("ガス", "カス"),
    ("ビール", "ビル"),
    ("ｶﾞｽ", "ｶｽ"),
    ("ข้าว", "ขาว"),
    ("दिन", "दान"),
    ("कर्म", "करम"),
    ("мой", "мои"),
]
SAME = [("Požega", "Pozega"), ("Hawaiʻi", "Hawaii"), ("Αθήνα", "Αθηνα"), ("ёж", "еж"), ("שָׁלוֹם", "שלום"), ("كَتَبَ", "كتب")]


def decomposed(text):
    return unicodedata.normalize("NFD", text)


def link_by_silk(project, left, right, rule, dialect="C"):
    for name, values in [("a", left), ("b", right)]:
        project.write(f"{name}.nt", triples({f"{name}{n}": {"v": value} for n, value in enumerate(values)}, name))
    project.write(
        "s.xml", silk(interlink(rule, dialect), sources=[rdf_file("left", "a.nt"), rdf_file("right", "b.nt")])
    )
    project.spec("links", kind="link", silk="s.xml")
    project.run("links")
    return {a + b for a, b in linked(project)}


def on_both_sides(function):
    return compare("equality", *(transform(function, path(f"?{variable}/ex:v")) for variable in "ab"))


@pytest.mark.parametrize("metric", TEXT_METRICS)
def test_an_accent_apart_from_its_letter_is_the_same_text(project, metric):
    left, right = [decomposed("Požega"), "한국"], ["Požega", decomposed("한국")]
    assert link_values(project, {"metric": metric}, left, right, "nt") == {"a0b0", "a1b1"}


@pytest.mark.parametrize("format", ["csv", "json"])
def test_in_tables_too(project, format):
    assert link_values(project, {"metric": "equality"}, [decomposed("Zoë")], ["Zoë"], format) == {"a0b0"}


def test_in_settings_filters_and_decoded_iris_too(project):
    rule = {"metric": "equality", "apply": ["stripUriPrefix", {"stripPrefix": decomposed("é ")}]}
    assert link_values(project, rule, ["urn:x:%C3%A9_Zoe%CC%88"], ["Zoë"], "nt") == {"a0b0"}
    rule = {"metric": "equality", "path": "[ex:v = 'Zoë']/ex:v"}
    assert link_values(project, rule, [decomposed("Zoë"), "x"], ["Zoë", "x"], "nt") == {"a0b0"}


def test_in_silk_too(project):
    assert link_by_silk(project, [decomposed("Zoë")], ["Zoë"], compare("equality"), "A") == {"a0b0"}


@pytest.mark.parametrize("lookup", [False, True])
def test_at_an_endpoint_too(project, oxigraph, lookup):
    put_graph(oxigraph, f"{EX}accents", triples({"x": {"v": decomposed("Zoë")}, "y": {"v": "Noël"}}, "r"))
    project.write("l.nt", triples({"a": {"v": "Zoë"}, "b": {"v": decomposed("Noël")}}, "l"))
    target = {"endpoint": f"{oxigraph}/query", "graph": "ex:accents", "lookup": lookup}
    rule = {"metric": "equality", "path": "ex:v"}
    project.spec("links", kind="link", source={"file": "l.nt"}, target=target, rule=rule)
    project.run("links")
    assert linked(project) == {("a", "x"), ("b", "y")}


@pytest.mark.parametrize(
    "rule",
    [{"metric": "relaxedEquality"}, {"metric": "tfidf"}, {"metric": "equality", "apply": "normalizeChars"}],
    ids=str,
)
def test_only_marks_that_people_leave_out_are_ignored(project, rule):
    left, right = zip(*SAME, *DIFFERENT, strict=True)
    assert link_values(project, rule, left, right) == {f"a{n}b{n}" for n in range(len(SAME))}


@pytest.mark.parametrize("dialect", "AC")
@pytest.mark.parametrize("function", ["alphaReduce", "removeSpecialChars", "normalizeChars"])
def test_silks_transforms_keep_the_marks_of_a_word(project, function, dialect):
    left, right = zip(("दिन", "दिन"), *DIFFERENT[:4], ("काम", "कम"), strict=True)
    assert link_by_silk(project, left, right, on_both_sides(function), dialect) == {"a0b0"}


def test_letters_are_whole_again_for_the_metrics_that_count_them():
    assert plain_letters(pl.Series(["한국 é", "ガ", "a≠b", "^x`"])).to_list() == ["한국 e", "ガ", "a≠b", "x"]


@pytest.mark.parametrize("dialect", "ABC")
@pytest.mark.parametrize(("function", "same"), [("soundex", "Émile"), ("numReduce", "No ٣")])
def test_texts_that_a_transform_reduces_to_nothing_are_not_equal_in_silk(project, function, same, dialect):
    assert link_by_silk(project, [same, "東京"], [same, "大阪"], on_both_sides(function), dialect) == {"a0b0"}


def test_an_empty_text_that_the_rule_supplies_is_meant(project):
    rule = compare("equality", path("?a/ex:v"), transform("constant", value=""))
    assert link_by_silk(project, ["", "x"], ["y"], rule) == {"a0b0"}
