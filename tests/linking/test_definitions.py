"""Metrics, transforms and aggregators give the values that Silk's own tests and releases give."""

import math

import numpy as np
import pytest

from quadflow.core import java_regex as java
from quadflow.errors import DataError
from quadflow.linking.engine.formulas import aggregated
from quadflow.linking.signatures import METRICS, TRANSFORMS
from support.links import aggregate, compare, one_pair, path, rule_of, transform


def listed(values):
    return [values] if isinstance(values, str) else values


DISTANCES = [
    ("levenshteinDistance", {}, "Saturday", "Sunday", 3),
    ("levenshteinDistance", {}, "kitten", "sitting", 3),
    ("levenshteinDistance", {}, "a😀", "a", 2),
    ("levenshteinDistance", {}, "😀", "😁", 1),
    ("levenshtein", {}, "John", "Jhn", 0.25),
    ("levenshtein", {}, "", "", 1),
    ("equality", {}, ["", "a"], ["", "b"], 1),
    ("jaro", {}, "MARTHA", "MARHTA", 1 - 0.944),
    ("jaroWinkler", {}, "MARTHA", "MARHTA", 1 - 0.961),
    ("qGrams", {}, "ab", "ac", 0.8),
    ("qGrams", {"q": 4}, "ab", "ac", 8 / 9),
    ("equality", {}, ["max", "helmut"], "max", 0),
    ("equality", {}, "Max", "max", 1),
    ("inequality", {}, ["max", "helmut"], "max", 0),
    ("inequality", {}, "max", "max", 1),
    ("relaxedEquality", {}, "Zoë", "ZOE", 0),
    ("jaccard", {}, list("ABC"), list("ABD"), 0.5),
    ("dice", {}, list("ABC"), list("ABD"), 1 / 3),
    ("softjaccard", {}, ["A1", "B1", "CC"], ["A2", "B2", "DD"], 0.5),
    ("tfidf", {}, "KX-TG 10, Zoë", "kxtg 10 zoe", 0),
    ("tfidf", {}, "abc", "xyz", 1),
    ("startsWith", {}, "Hamburg", "Ham", 0),
    ("startsWith", {}, "Ham", "Hamburg", 1),
    ("startsWith", {"reverse": "true"}, "Ham", "Hamburg", 0),
    ("startsWith", {}, "Hamburg", "H", 1),
    ("startsWith", {"maxLength": 3}, "Hamburg", "Hamm", 0),
    ("isSubstring", {}, "a.b", "xa.by", 0),
    ("isSubstring", {}, "a.b", "xacby", 1),
    ("isSubstring", {"reverse": "true"}, "xa.by", "a.b", 0),
    ("substring", {}, "Order_Line", "orderline", 0),
    ("substring", {}, "abc", "xyz", 1),
    ("substring", {}, "abcdef", "xxxdef", 1 - (0.5 - 0.25 / 0.9)),
    ("substring", {"granularity": 4}, "abcdef", "xxxdef", 1),
    ("cosine", {}, "red 0.6;wine 0.8", "wine 0.5;list 0.8", 0.6),
    ("cosine", {}, "red", "red", 1),
    ("tokenwiseDistance", {}, "Red Wine", "wine, red", 0),
    ("tokenwiseDistance", {}, "red wine", "red", 0.5),
    ("tokenwiseDistance", {"stopwords": "the"}, "the wine", "wine", 1 / 101),
    ("tokenwiseDistance", {}, "wine", "wane", 1 - 0.75 / 1.25),
    ("tokenwiseDistance", {"matchThreshold": 0.8}, "wine", "wane", 1),
    ("tokenwiseDistance", {"orderingImpact": 0.5}, "red wine", "wine red", 0.5),
    ("constantDistance", {"value": 3}, "a", "b", 3),
    ("constant", {}, "a", "a", 1),
    ("insideNumericInterval", {}, "1950", "1900 – 2000", 0),
    ("insideNumericInterval", {}, "1900-2000", "1950-2000", 0),
    ("insideNumericInterval", {}, "1900-2000", "1950-2001", 1),
    ("insideNumericInterval", {}, "2.5", "3-30", 1),
    ("insideNumericInterval", {}, "unknown", "3-30", 1),
    ("num", {}, "0.3", "0.7", 0.4),
    ("num", {}, "12abc", "12", math.inf),
    ("num", {}, "NaN", "NaN", math.inf),
    ("numericEquality", {"precision": 0.1}, "1.3", "1.35", 0),
    ("numericEquality", {}, "1.0", "1", 0),
    ("numericEquality", {}, "x", "x", 1),
    ("date", {}, "2003-03-01", "2003-04-01", 31),
    ("date", {}, "2018", "2019", 365),
    ("date", {"requireMonthAndDay": "true"}, "2018", "2018", math.inf),
    ("date", {}, "2003-03-01T23:59:00+02:00", "2003-03-02Z", 1),
    ("date", {}, "2003-02-30", "2003-03-02", math.inf),
    ("dateTime", {}, "2003-02-01T00:00:00Z", "2003-03-01T00:00:01+05:00", 30 * 86400 + 1),
    ("lowerThan", {}, "9", "10", 0),
    ("lowerThan", {}, "9x", "10", 1),
    ("lowerThan", {"reverse": "true"}, "9", "10", 1),
    ("lowerThan", {"order": "Alphabetical"}, "9", "10", 1),
    ("lowerThan", {"order": "Numerical"}, "a", "b", 1),
    ("greaterThan", {}, "2", "2.0", 1),
    ("greaterThan", {"orEqual": "true"}, "2", "2.0", 0),
    ("wgs84", {}, "POINT(-0.1167 51.5000)", "POINT(13.4000 52.5167)", 930.60),
    ("wgs84", {"unit": "m"}, "5.25E1 13.4", "POINT (13.4 52.5)", 0),
    ("wgs84", {}, "90 10", "90 -120", 0),
    ("wgs84", {}, "0 179.5", "0 -179.5", 111.19),
    ("wgs84", {}, "120 10", "60 -170", math.inf),
    ("wgs84", {}, "33.9 S 18.4 E", "33.9 18.4", math.inf),
]


@pytest.mark.parametrize(("metric", "params", "source", "target", "expected"), DISTANCES)
def test_distances(metric, params, source, target, expected):
    rule = rule_of(compare(metric, params=params))
    scorer, i, j = one_pair(rule, {"v": listed(source)}, {"v": listed(target)})
    assert scorer.measures[rule.root].distances(i, j)[0] == pytest.approx(expected, abs=5e-4, rel=1e-5)


RADIUS = {"threshold": 10, "unit": "km"}


@pytest.mark.parametrize(
    ("metric", "params", "source", "target", "expected"),
    [
        ("levenshtein", {}, "kitten", "sitting", 0.571429),
        ("levenshtein", {"maxDistance": 4}, "kitten", "sitting", 0.25),
        ("jaro", {}, "DIXON", "DICKSONX", 0.766667),
        ("jaro", {}, "JON", "JOHN", 0.916667),
        ("jaro", {}, "ab", "ba", 0.833333),
        ("jaro", {}, "ITMAN", "SMITH", 0.622222),
        ("jaro", {}, "", "", 0),
        ("jaroWinkler", {}, "DWAYNE", "DUANE", 0.84),
        ("jaroWinkler", {}, "ab", "ac", 0.7),
        ("qGrams", {}, "ab", "ac", 0.333333),
        ("jaccard", {}, list("ABC"), list("ABD"), 0.5),
        ("num", {"maxDistance": 10}, "1", "5", 0.6),
        ("date", {"maxDays": 60}, "2003-03-01", "2003-04-01", 0.5),
        ("wgs84", RADIUS, "52.5 13.4", "52.52 13.4", 0.777621),
        ("wgs84", RADIUS | {"curveStyle": "logistic"}, "52.5 13.4", "52.52 13.4", 0.941377),
        ("wgs84", RADIUS | {"curveStyle": "logistic"}, "52.37 13.4", "52.37 13.4", 1),
        ("wgs84", RADIUS | {"curveStyle": "discreet"}, "52.5 13.4", "52.52 13.4", 1),
        ("wgs84", RADIUS | {"curveStyle": "discreet"}, "52.5 13.4", "53 13.4", 0),
        ("wgs84", {"threshold": 10_000}, "52.5 13.4", "52.52 13.4", 0.777621),
    ],
)
def test_similarities(metric, params, source, target, expected):
    rule = rule_of(compare(metric, params=params), "A")
    scorer, i, j = one_pair(rule, {"v": listed(source)}, {"v": listed(target)})
    assert scorer.scores(i, j)[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("threshold", "distance", "expected"),
    [(2, 0, 1), (2, 1, 0.5), (2, 2, 0), (2, 3, -0.5), (2, 5, -1), (0, 0, 1), (0, 1, -1), (0.1, 0.1, 0)],
)
def test_confidence(threshold, distance, expected):
    scorer, i, j = one_pair(rule_of(compare("num", threshold=threshold)), {"v": ["1"]}, {"v": [str(1 + distance)]})
    assert scorer.scores(i, j)[0] == expected


TRANSFORMED = [
    ("C", "lowerCase", {}, ["JoHN"], ["john"]),
    ("C", "upperCase", {}, ["straße"], ["STRASSE"]),
    ("C", "trim", {}, ["\t a b "], ["a b"]),
    ("C", "capitalize", {}, ["new yORK"], ["New yORK"]),
    ("C", "capitalize", {"allWords": "true"}, ["new york"], ["New York"]),
    ("A", "replace", {"search": "abc", "replace": ""}, ["abcdef"], ["def"]),
    ("C", "replace", {"search": ".", "replace": "$1"}, ["a.b"], ["a$1b"]),
    ("C", "regexReplace", {"regex": "[^0-9]*"}, ["a0b1c2"], ["012"]),
    ("A", "regexReplace", {"regex": r"(\w)(\d)", "replace": r"$21\$"}, ["a1 é1 a٣"], ["11$ é1 a٣"]),
    ("A", "regexReplace", {"regex": r"(?<=a)\pL|[\s&&[^ ]]", "replace": "-"}, ["aé b\u00a0"], ["a- b\u00a0"]),
    ("A", "regexReplace", {"regex": r"\Q.*\E|\p{Alpha}\z", "replace": ""}, ["é.*ab"], ["éa"]),
    ("A", "regexReplace", {"regex": r"\.", "replace": " "}, ["a.b"], ["a b"]),
    ("A", "regexReplace", {"regex": r"[\d.-]+|[^\W_]", "replace": "x"}, ["1.-_a"], ["x_x"]),
    ("C", "regexExtract", {"regex": r"(\d+)x"}, ["1x 22x"], ["1"]),
    ("C", "regexExtract", {"regex": r"\d+", "extractAll": "true"}, ["1x 22x"], ["1", "22"]),
    ("C", "concat", {"glue": "-"}, ["First", ["Second", "Third"]], ["First-Second", "First-Third"]),
    ("C", "concat", {"glue": r"\t"}, ["a", "b"], ["a\tb"]),
    ("A", "concat", {"glue": " "}, ["a", []], []),
    ("C", "concat", {"glue": "-", "missingValuesAsEmptyStrings": "true"}, ["a", []], ["a-"]),
    ("C", "concatMultiValues", {"glue": "x"}, [["a", "b"]], ["axb"]),
    ("A", "stripPrefix", {"prefix": "ab"}, ["ababc"], ["abc"]),
    ("A", "stripPostfix", {"postfix": "Postfix"}, ["valuePostfix"], ["value"]),
    ("A", "stripUriPrefix", {}, ["http://x.example/New_York%21"], ["New_York%21"]),
    ("B", "stripUriPrefix", {}, [["http://x.example/#New_York%21+", "urn:a/b"]], ["New York! ", "urn:a/b"]),
    ("C", "stripUriPrefix", {}, [["urn:scheme:Two_words", "x y/z"]], ["Two words", "x y/z"]),
    ("C", "numReduce", {}, ["some1.2Value"], ["1.2"]),
    ("C", "numReduce", {"keepPunctuation": "false"}, ["some1.2Value"], ["12"]),
    ("A", "numReduce", {}, ["some1.2Value"], ["12"]),
    ("A", "alphaReduce", {}, ["é 1b"], ["éb"]),
    ("C", "alphaReduce", {}, ["é 1b"], ["é b"]),
    ("A", "removeSpecialChars", {}, ["é 1_-b"], ["é1_b"]),
    ("A", "removeBlanks", {}, ["a b\tc"], ["ab\tc"]),
    ("C", "removeParentheses", {}, ["Taxi (1998 film) "], ["Taxi"]),
    ("C", "normalizeChars", {}, ["Ærø Straße Łódź ©"], ["AEro Strasse Lodz c"]),
    ("B", "convertCharset", {}, ["MÃ¼ller"], ["Müller"]),
    ("C", "tokenize", {}, ["Hello World  "], ["Hello", "World"]),
    ("C", "tokenize", {}, ["a a"], ["a", "a"]),
    ("B", "tokenize", {}, ["a a"], ["a"]),
    ("C", "sortWords", {}, ["c a b"], ["a b c"]),
    ("C", "substring", {"endIndex": -1}, ["abc"], ["ab"]),
    ("C", "substring", {"beginIndex": 1, "endIndex": 9}, ["abc"], []),
    ("C", "substring", {"beginIndex": -2, "endIndex": 9, "stringMustBeInRange": "false"}, ["abc"], ["bc"]),
    ("C", "untilCharacter", {"untilCharacter": "c"}, [["abcde", "x"]], ["ab", "x"]),
    ("C", "filterByRegex", {"regex": "a+"}, [["aa", "ab"]], ["aa"]),
    ("C", "filterByRegex", {"regex": "a+", "negate": "true"}, [["aa", "ab"]], ["ab"]),
    ("C", "filterByLength", {"min": 2, "max": 2}, [["a", "ab", "abc"]], ["ab"]),
    ("C", "removeValues", {"blacklist": "The,a"}, [["A", "b", "the"]], ["b"]),
    ("C", "removeEmptyValues", {}, [["", "a"]], ["a"]),
    ("C", "removeDuplicates", {}, ["a", "a"], ["a"]),
    ("C", "merge", {}, ["b", "a"], ["b", "a"]),
    ("B", "lowerCase", {}, ["A", "B"], ["a", "b"]),
    ("A", "lowerCase", {}, ["A", "B"], ["a"]),
    ("A", "lowerCase", {}, ["A", []], []),
    ("C", "constant", {"value": "k"}, [], ["k"]),
    ("C", "defaultValue", {"value": "k"}, [[]], ["k"]),
    ("C", "defaultValue", {"value": "k"}, ["a"], ["a"]),
    ("C", "stem", {}, [["caresses", "relational"]], ["caress", "relat"]),
    ("C", "soundex", {"refined": "false"}, [["Ashcraft", "Pfister", "Tymczak"]], ["A261", "P236", "T522"]),
    ("C", "soundex", {}, ["testing"], ["T6036084"]),
    ("C", "metaphone", {}, [["Knight", "School", "Thumb"]], ["nht", "skhl", "0m"]),
    ("C", "NYSIIS", {"refined": "false"}, [["Knuth", "Macintosh", "Phillipson"]], ["nnat", "mcant", "ffalapsan"]),
    ("C", "NYSIIS", {}, [["Edwards", "Essex", "Heywood", "Seawright"]], ["edwad", "esac", "had", "saragt"]),
    ("C", "constantUri", {"value": "urn:k"}, [], ["urn:k"]),
    ("C", "camelCase", {}, ["order line_no"], ["OrderLineNo"]),
    ("C", "camelCase", {"isDromedary": "true"}, ["Order line"], ["orderLine"]),
    ("C", "camelcasetokenizer", {}, ["orderLineID"], ["order", "Line", "ID"]),
    ("C", "urlEncode", {}, ["a b/é*~"], ["a+b%2F%C3%A9*%7E"]),
    ("C", "map", {"map": "a:1,b%2C:2", "default": "?"}, [["a", "b,", "c"]], ["1", "2", "?"]),
    ("C", "parseDate", {"format": "dd.MM.yyyy"}, [["03.04.2015", "31.02.2015"]], ["2015-04-03"]),
    ("C", "getValueByIndex", {"index": 1}, [["a", "b"], "c"], ["b"]),
    ("C", "getValueByIndex", {"index": -1}, [["a", "b"], "c"], ["b", "c"]),
    ("C", "sort", {}, ["b", "a"], ["a", "b"]),
    ("C", "count", {}, [["a", "b"], "c"], ["3"]),
    ("C", "count", {}, [[]], ["0"]),
    ("C", "aggregateNumbers", {"operator": "*"}, [["2", "3", "x"], "4"], ["24.0"]),
    ("C", "aggregateNumbers", {"operator": "average"}, [["2", "3"]], ["2.5"]),
    ("C", "aggregateNumbers", {"operator": "+"}, ["x"], []),
    ("C", "numOperation", {"operator": "/"}, [["1", "2"], "4"], ["0.75"]),
    ("C", "numOperation", {"operator": "/"}, ["1", "0"], []),
    ("C", "numOperation", {"operator": "+"}, ["1", "x"], []),
    ("C", "concatPairwise", {"glue": "-"}, [["a", "b", "c"], ["1", "2"]], ["a-1", "b-2"]),
    ("C", "coalesce", {}, [[], "b"], ["b"]),
    ("C", "coalesce", {}, ["a", "b"], ["a"]),
    ("C", "ifExists", {}, ["a", "b", "c"], ["b"]),
    ("C", "ifExists", {}, [[], "b"], []),
    ("C", "ifContains", {"search": "."}, ["ab", "b", "c"], ["c"]),
    ("C", "ifMatchesRegex", {"regex": "(x)?b"}, ["ab", "b", "c"], ["b"]),
    ("C", "ifMatchesRegex", {"regex": "b", "negate": "true"}, ["ab", "b", "c"], ["c"]),
    ("C", "containsAnyOf", {}, [["a", "b"], ["b", "c"]], ["true"]),
    ("C", "containsAllOf", {}, [["a", "b"], ["b", "c"]], ["false"]),
]


@pytest.mark.parametrize(("dialect", "function", "params", "inputs", "expected"), TRANSFORMED)
def test_transforms(dialect, function, params, inputs, expected):
    names = "vwx"[: len(inputs)]
    source = transform(function, *(path(f"?a/ex:{name}") for name in names), **params)
    rule = rule_of(compare("equality", source), dialect)
    scorer, _, _ = one_pair(rule, dict(zip(names, map(listed, inputs), strict=True)), {}, "vwx")
    assert scorer.values(rule.root.inputs[0], 0)["v"].to_list() == expected
    assert scorer.sides[1].values and one_pair(rule, {}, {}, "vwx")[0].values(rule.root.inputs[0], 0).height <= 1


def test_every_name_has_a_case():
    assert {case[0] for case in DISTANCES} == set(METRICS)
    assert {case[1] for case in TRANSFORMED} == set(TRANSFORMS)


def test_a_pattern_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr(java, "SECONDS_PER_VALUE", 0.05)
    with pytest.raises(DataError, match="takes more than"):
        java.JavaPattern(r"(a|aa)+\1$").replace("a" * 200 + "b", [])


NAN = math.nan


@pytest.mark.parametrize(
    ("dialect", "function", "params", "scores", "weights", "expected"),
    [
        ("C", "average", {}, [0.3, 0.5, 0.6], [1, 1, 2], 0.5),
        ("A", "average", {}, [NAN, 0.9], [2, 1], 0.3),
        ("A", "average", {}, [NAN, NAN], [1, 1], NAN),
        ("B", "average", {}, [NAN, 0.9], [2, 1], 0.9),
        ("B", "average", {}, [-1, 1], [1, 1], -1 / 19),
        ("C", "average", {}, [NAN, 0.9], [1, 1], NAN),
        ("C", "max", {}, [-1, -0.5, -0.3], [1, 1, 1], -0.3),
        ("C", "max", {}, [NAN], [1], -1),
        ("C", "min", {}, [1, NAN, -0.5], [1, 1, 1], -1),
        ("C", "min", {}, [1, -0.5], [1, 1], -1),
        ("B", "min", {}, [1, NAN, -0.5], [1, 1, 1], -0.5),
        ("A", "min", {}, [1, NAN], [1, 1], 0),
        ("C", "geometricMean", {}, [0.5, 1], [2, 1], 0.629961),
        ("C", "quadraticMean", {}, [0.4, 0.5, 0.6], [1, 1, 1], 0.506623),
        ("C", "negate", {}, [0.25], [1], -0.25),
        ("C", "negate", {}, [NAN], [1], 1),
        ("C", "scale", {"factor": 0.5}, [0.5], [1], 0.25),
        ("C", "handleMissingValues", {}, [NAN], [1], -1),
        ("C", "handleMissingValues", {"defaultValue": 0.3}, [NAN], [1], 0.3),
        ("C", "firstNonEmpty", {}, [NAN, 0.2, 0.5], [1, 1, 1], 0.2),
    ],
)
def test_aggregators(dialect, function, params, scores, weights, expected):
    rule = rule_of(aggregate(function, *(compare("jaro", weight=w) for w in weights), params=params), dialect)
    result = aggregated(rule.root, rule, np.array(scores, float)[:, None])[0]
    assert result == pytest.approx(expected, abs=1e-6, nan_ok=True)


@pytest.mark.parametrize(
    ("dialect", "other", "expected"), [("A", [], 0), ("A", ["9"], 1), ("B", [], -1), ("B", ["9"], -1), ("C", [], 1)]
)
def test_required(dialect, other, expected):
    threshold = None if dialect == "A" else 1
    needed = compare("num", "?a/ex:w", "?b/ex:w", {"maxDistance": 1}, required="true", threshold=threshold)
    rule = rule_of(aggregate("max", compare("equality"), needed), dialect)
    scorer, i, j = one_pair(rule, {"v": ["x"], "w": ["1"]}, {"v": ["x"], "w": other}, "vw")
    assert scorer.scores(i, j)[0] == expected


@pytest.mark.parametrize(("dialect", "expected"), [("B", 1), ("C", -1)])
def test_old_dialects_tell_sides_by_variable_and_the_current_one_by_position(dialect, expected):
    rule = rule_of(compare("lowerThan", "?b/ex:v", "?a/ex:v"), dialect)
    scorer, i, j = one_pair(rule, {"v": ["2"]}, {"v": ["1"]})
    assert scorer.scores(i, j)[0] == expected
