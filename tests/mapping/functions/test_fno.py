"""Functions by their IRIs."""

import hashlib

import polars as pl
import pytest

from quadflow.mapping import model
from quadflow.mapping.engine.statements import map_unrelated_records
from quadflow.mapping.functions.fno import GREL, IDLAB, MORPH, OLD_IDLAB, call
from quadflow.mapping.functions.python import in_project
from quadflow.mapping.functions.spec import PythonSpec
from quadflow.records.paths import field_path
from quadflow.records.trees import Tree

RECORD = b"""{"name": "Ben De M\\u00e9\\u00e9ster", "n": "-2.5", "tags": ["b", "a", "b"], "none": null, "day": "1",
    "written": "['x', 'y', 'z']", "format": "dd-MMM-yy",
    "phones": [{"n": "1", "is": "cell"}, {"n": "2", "is": "fax"}]}"""
NAME, N, TAGS, NONE, DAY, WRITTEN, FORMAT = (
    model.Field(field_path(name)) for name in ("name", "n", "tags", "none", "day", "written", "format")
)


def fn(iri, *, is_current=False, **arguments):
    pairs = [(GREL + name, v) for name, given in arguments.items() for v in (given if type(given) is list else [given])]
    return call(iri if "/" in iri else GREL + iri, pairs, is_current=is_current, site="here")


def results(expression, records=(RECORD,), natural=False, project=None):
    statement = model.Statement(model.constant_iri("urn:p"), model.Literal((expression,), natural=natural))
    mapping = in_project(model.Mapping("", (model.Rule(model.constant_iri("urn:s"), (statement,)),)), project)
    mapped = map_unrelated_records(Tree("a.json", records, pl.Series(range(1, len(records) + 1))), mapping.rules[0])
    return [text.strip('"') for text in mapped.quads["o"]] + mapped.rejects["reason"].to_list()


PHONE, USE = model.Field(field_path("phones.n")), model.Field(field_path("phones.is"))
CASES = [
    (fn("toUpperCase", valueParam=model.Template(("a ", NAME))), ["A BEN DE MÉÉSTER"]),
    (fn("toUpperCase", valueParameter=NONE), []),
    (fn("string_toTitlecase", valueParameter="o'NEIL-smith jr"), ["O'neil-smith Jr"]),
    (fn("string_chomp", valueParameter="hardly", p_string_sep="ly"), ["hard"]),
    (fn("string_substring", valueParameter="profound", p_int_i_from="1", p_int_i_opt_to="-1"), ["rofoun"]),
    (fn("string_substring", valueParameter="ab", p_int_i_from=DAY), ["b"]),
    (fn("string_substring", valueParameter="ab", p_int_i_from="3"), []),
    (fn("string_lastIndexOf", valueParameter=NAME, string_sub="e"), ["12"]),
    (fn("string_replace", valueParameter="a1/1/", p_string_find="/[0-9]/", p_string_replace="<$0>"), ["a<1>/<1>/"]),
    (fn("string_replace", is_current=True, valueParameter="a/1/", param_find="/1/", param_replace="$0"), ["a$0"]),
    (fn("string_replaceChars", valueParameter=NAME, p_string_find="éB", p_string_replace="eb"), ["ben De Meester"]),
    (fn("string_split", valueParameter="a|b||", p_string_sep="|"), ["a", "b"]),
    (fn("string_split", valueParameter="a,  b", p_string_sep=", *"), ["a", "b"]),
    (fn("string_match", valueParameter="a-1", p_string_regex=r"/(\w)-(\d)/"), ["a", "1"]),
    (fn("string_md5", valueParameter="é"), [hashlib.md5("é".encode()).hexdigest()]),
    (fn("escape", valueParameter="é & 'a'", modeParameter="html"), ["&eacute; &amp; 'a'"]),
    (fn("escape", valueParameter="a b", modeParameter="url"), ["a+b"]),
    (fn("escape", is_current=True, valueParameter="a b", modeParameter="url"), ["a%20b"]),
    (fn("string_unescape", valueParameter="&eacute;", modeParameter="html"), ["é"]),
    (fn("array_join", p_array_a=["x", TAGS, NONE, DAY], p_string_sep="-"), ["x-b-a-b-1"]),
    (fn("array_join", p_array_a=fn("array_sort", p_array_a=fn("array_uniques", p_array_a=TAGS))), ["ab"]),
    (fn("array_get", p_array_a=TAGS, param_int_i_from="-2"), ["a"]),
    (fn("array_slice", p_array_a=TAGS, param_int_i_from="1", param_int_i_opt_to="9"), ["a", "b"]),
    (fn("array_get", is_current=True, p_array_a=WRITTEN, param_int_i_from="0"), ["x"]),
    (fn("array_slice", is_current=True, p_array_a=WRITTEN, param_int_i_from="1"), ["['y', 'z']"]),
    (fn("array_length", p_array_a=NONE), ["0"]),
    (fn("array_sum", p_array_a=[N, DAY]), ["-1.5"]),
    (fn("math_round", p_dec_n=N), ["-2"]),
    (fn("math_max", p_dec_n=N, param_n2="-10"), ["-2.5"]),
    (fn("math_pow", p_dec_n=N, p_any_exp="2"), ["6.25"]),
    (fn("math_ln", p_dec_n=N), ["has no finite result"]),
    (fn("math_abs", p_dec_n=NAME), ["is not a valid xsd:decimal"]),
    (fn("controls_if", bool_b=NONE, any_true=fn("math_ln", p_dec_n=N), any_false="no"), ["no"]),
    (fn("controls_if", bool_b=model.Template(("'1' == '", DAY, "'")), any_true="yes"), ["yes"]),
    (fn("controls_if", bool_b=NAME, any_true="yes", any_false="no"), ["is neither true nor false"]),
    (fn("boolean_and", param_rep_b=[DAY, fn("boolean_not", bool_b=NONE)]), ["true"]),
    (fn("boolean_or", param_rep_b=["false", fn("string_contains", valueParameter=NAME, string_sub=DAY)]), ["false"]),
    (fn("boolean_xor", param_rep_b=[DAY, fn("string_startsWith", valueParameter=NAME, string_sub="B")]), ["false"]),
    (fn("other_coalesce", p_any_rep_e=[NONE, "", DAY, NAME]), ["1"]),
    (fn("date_toDate", valueParameter="3.4.2024 7", p_string_pattern="d.M.yyyy H"), ["2024-04-03T07:00:00"]),
    (fn("date_datePart", p_date_d="2024-04-03", p_string_unit="months"), ["4"]),
    (fn(f"{IDLAB}notEqual", valueParameter=NONE, valueParameter2=""), ["false"]),
    (fn(f"{OLD_IDLAB}isNull", str=NONE), ["true"]),
    (fn(f"{IDLAB}decide", str=USE, expectedStr="fax", result=PHONE), ["2"]),
    (fn(f"{IDLAB}inRange", p_test=DAY, p_from="1"), ["true"]),
    (fn(f"{IDLAB}inRange", p_test=DAY, p_from=N, p_to="1"), ["false"]),
    (fn(f"{IDLAB}listContainsElement", list=TAGS, str="a"), ["true"]),
    (fn(f"{IDLAB}stringContainsOtherString", str="ab,c", otherStr="b", delimiter=","), ["false"]),
    (fn(f"{IDLAB}concatSequence", _2=DAY, _1="a", delimiter="/"), ["a/1"]),
    (fn(f"{IDLAB}slugify", str=NAME), ["ben-de-meester"]),
    (fn(f"{IDLAB}getMIMEType", str="a.b.TTL"), ["text/turtle"]),
    (fn(f"{IDLAB}toUpperCaseURL", str="a.org"), ["HTTP://A.ORG"]),
    (fn(f"{IDLAB}normalizeDateWithLang", strDate="01-avr.-70", pattern=FORMAT, lang="fr"), ["2070-04-01"]),
    (fn(f"{IDLAB}normalizeDate", strDate="1 April", pattern=FORMAT), ["does not fit the date pattern 'dd-MMM-yy'"]),
    (fn(f"{IDLAB}normalizeDate", strDate="1 April", pattern=NONE), []),
    (fn(f"{MORPH}concat", valueParameter1=DAY, valueParameter2=N), ["1-2.5"]),
    (fn(f"{MORPH}string_split_explode", valueParameter="a;; b", p_string_sep=";"), ["a", " b"]),
    (fn(f"{MORPH}controls_if_cast", bool_b="Off", any_true="a", any_false="b"), ["b"]),
]


@pytest.mark.parametrize(("expression", "expected"), CASES, ids=[str(number) for number in range(len(CASES))])
def test_what_functions_give(expression, expected):
    assert results(expression) == expected


def test_a_result_keeps_its_datatype_through_a_condition():
    guarded = fn(f"{IDLAB}trueCondition", strBoolean=DAY, str=fn("string_length", valueParameter=N))
    assert results(guarded, natural=True) == ['4"^^<http://www.w3.org/2001/XMLSchema#integer>']
    assert results(fn(f"{IDLAB}trueCondition", strBoolean=DAY, str="4"), natural=True) == ["4"]


def test_a_uuid_is_new_for_each_record_and_call_but_not_for_each_build():
    here, there = (call(f"{MORPH}uuid", [], is_current=True, site=site) for site in "ab")
    found = results(here, [RECORD, RECORD])
    assert found == results(here, [RECORD, RECORD])
    assert len({*found, *results(there, [RECORD, RECORD])}) == 4


@pytest.mark.parametrize(
    ("iri", "arguments", "message"),
    [
        ("toUppercase", {}, "not built in. Did you mean 'toUpperCase'.*`functions: "),
        ("toUpperCase", {}, "needs a value for its parameter valueParameter"),
        ("toUpperCase", {"valueParameters": "a"}, "has no parameter.*Did you mean 'valueParameter'"),
        ("date_now", {}, "never give the same graph"),
        ("escape", {"valueParameter": NAME, "modeParameter": "htm"}, "'htm' is not a mode"),
        ("string_split", {"valueParameter": NAME, "p_string_sep": "(("}, "not a regular expression"),
    ],
)
def test_calls_that_cannot_be_made(iri, arguments, message):
    with pytest.raises(ValueError, match=message):
        fn(iri, **arguments)


def test_any_other_iri_is_the_projects_python(project):
    project.write("f.py", "def f(parts, sign='-'):\n    return sign.join(parts)\ndef g():\n    return 7\n")
    own = {"urn:f": PythonSpec.model_construct(python="f.py:f", parameters={"parts": "urn:x#p"})}
    own["urn:g"] = PythonSpec.model_construct(python="f.py:g")
    joined = call(
        "urn:f", [("urn:x#p", DAY), ("urn:x#sign", NONE), ("urn:x#p", TAGS)], is_current=True, site="", own=own
    )
    assert results(joined, project=project.root) == ["1-b-a-b"]
    assert results(call("urn:g", [], is_current=True, site="", own=own), project=project.root) == ["7"]
