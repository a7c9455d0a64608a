import pickle
import random
import subprocess
import sys

import pytest

from quadflow.errors import QuadflowError, UsageError
from quadflow.sparql.parser import parse, parse_pattern
from quadflow.sparql.tokens import QueryTextError, tokenize
from support.depth import DEPTH
from support.sparql import NAMES, ask, quads_of


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SELCT * { ?s ?p ?o }", "line 1, column 1: found 'SELCT' .* Did you mean SELECT"),
        ("SELECT * {\n  ?s ?p ?o\n  FILTR(?o) }", "line 3, column 3: found 'FILTR' .* Did you mean FILTER"),
        ("SELECT * { ?s ?p ?o . OPTINAL { ?s ?p ?x } }", "Did you mean OPTIONAL"),
        ("SELECT * WERE { ?s ?p ?o }", "Did you mean WHERE"),
        ("SELECT * { ?s ?p ?o } LIMT 5", "Did you mean LIMIT"),
        ("SELECT * { ?s :p ?o\n?o :q ?x }", r"line 2, column 1: found '\?o' .* a dot missing"),
        ("SELECT ?a, ?b { ?a ?p ?b }", "column 10: .* Leave out the commas"),
        ("SELECT * { ?a ?p ?b } ORDER BY ?a, ?b", "Leave out the commas"),
        ("SELECT * { :airport/SLLP ?p ?o }", r":airport\\/SLLP"),
        ("SELECT * { ?s ?p :airport/SLLP }", r":airport\\/SLLP"),
        ("SELECT * { ?s :airport/code ?o }", r":airport\\/code"),
        ("SELECT * { ?s ?p http://example.org/a }", "angle brackets"),
        ("SELECT * { ?s ?p <http://example.org/a b> }", "no spaces"),
        ("SELECT * { ?s ?p <a> }", "relative"),
        ("SELECT * { ?s skoz:label ?o }", "prefix 'skoz' is not declared. Did you mean 'skos'"),
        ("SELECT * { ?s ?p name }", r"A variable is written \?name"),
        ("SELECT * {\n?s ?p ?o OPTIONAL { ?s ?p ?x }", "the query ends .* '{' of line 1 is not closed"),
        ('SELECT * { ?s ?p "open }', "not closed"),
        ("SELECT * { ?s ?p “x” }", "straight quotes"),
        ("SELECT * { ?s ?p ?o FILTER(?o == 1) }", 'single "="'),
        ("SELECT * { ?s ?p ?o FILTER(?o > 1 AND ?o < 3) }", "Write &&"),
        ("SELECT * { ?s ?p ?o FILTER ?o > 1 }", "in brackets"),
        (r'SELECT * { ?s ?p ?o FILTER REGEX(?o, "\d") }', "backslash twice"),
        ("SELECT * { ?s ?p ?o FILTER(STRLENGTH(?o)) }", "no function STRLENGTH. Did you mean 'STRLEN'"),
        ("SELECT * { ?s ?p ?o FILTER(xsd:intger(?o)) }", "column 28, a function that quadflow lacks.*xsd:integer"),
        ("SELECT * { FILTER(SUBSTR(?o)) }", "has 1 argument, but takes 2 or 3"),
        ("SELECT COUNT(*) { ?s ?p ?o }", r"brackets and a name: \(COUNT"),
        ("SELECT ?s (COUNT(*) AS ?n) { ?s ?p ?o }", r"\?s is selected but not grouped"),
        ("SELECT * { ?s ?p ?o FILTER(COUNT(?o) > 1) }", "only in SELECT, HAVING or ORDER BY"),
        ("SELECT * { ?s ?p ?o BIND(1 AS ?o) }", r"\?o already has a value"),
        ("SELECT (COUNT(*) AS ?n) { ?s ?p ?o } HAVING (?n > 1)", "Repeat its expression"),
        ("@prefix a: <urn:a> . ASK {}", "Write PREFIX"),
        ("INSERT DATA { :a :b :c }", "only specs change datasets"),
        ("SELECT * { SERVICE <urn:x> { ?s ?p ?o } }", "uses SERVICE"),
        ("SELECT * { << ?s ?p ?o >> ?q ?r }", "triple terms"),
        ("ASK { ?s ?p '\ud800' }", "not UTF-8"),
        ("", "the query ends"),
        ("ASK " + "{" * 101 + "}" * 101, "nested more than 100"),
        ("ASK { FILTER(1" + " + 1" * 2001 + ") }", "more than 2,000"),
    ],
)
def test_slips_are_named(text, message):
    with pytest.raises(UsageError, match=message):
        parse(text, NAMES)


def test_an_error_keeps_its_place_between_processes():
    with pytest.raises(QueryTextError) as caught:
        parse("ASK {\n  ?s ?p }")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.line, copy.column, str(copy)) == (2, 9, str(caught.value))


@pytest.mark.parametrize(
    ("text", "predicates"),
    [
        ("ASK { ?s :p -1.5 }", "p"),
        ("ASK { ?s ^:p/(:q|:r)+ ?o FILTER NOT EXISTS { ?o :s [] } }", "p q r s"),
        ("ASK { :a :p* ?o }", "p"),
        ("BASE <http://example.org/> ASK { ?s <./k:v> ?o }", "k:v"),
        ("ASK { ?s :p* ?o }", None),
        ("ASK { ?s !:p ?o }", None),
        ("ASK { GRAPH ?g {} }", None),
        ("DESCRIBE :a", None),
    ],
)
def test_the_predicates_that_a_query_reads(text, predicates):
    assert parse(text, NAMES).predicates == (predicates and {f"<{NAMES['']}{name}>" for name in predicates.split()})


def test_a_pattern_cannot_close_its_braces():
    assert parse_pattern("?s :p ?o FILTER(?o)", NAMES).variables == ("s", "o")
    with pytest.raises(UsageError):
        parse_pattern("?s :p ?o } UNION { ?s ?p ?o", NAMES)


@pytest.mark.parametrize(
    "text",
    [
        "ASK " + "{" * 100 + ":a :p ?o" + "}" * 100,
        "ASK { FILTER" + "(" * 98 + "1" + ")" * 98 + " }",
        "ASK { FILTER(1" + " + 1" * 1990 + " = 1991) }",
        "ASK { :a :p ?o " + "".join(f"OPTIONAL {{ :a :q ?o{n} }}" for n in range(600)) + " FILTER(?o = 1) }",
        "ASK { :a :p ?v0 " + "".join(f"BIND(?v{n} AS ?v{n + 1})" for n in range(600)) + " FILTER(?v600 = ?v0) }",
        "ASK { :a :p ?o FILTER(?o IN (" + ", ".join(map(str, range(5000))) + ")) }",
    ],
    ids=range(6),
)
def test_queries_at_the_limits_are_answered(text):
    assert ask(text, ":a :p 1 .")


def test_mangled_queries_are_answered_or_refused():
    samples = [
        'PREFIX e: <urn:e:> SELECT DISTINCT ?s (SUM(DISTINCT ?o * -2.5e0) AS ?n) FROM NAMED :g { ?s :p|^:q/!(a|^:r)* ?o ; :q [ :r ( 1 "a"@en ) ] , _:b } GROUP BY ?s HAVING (COUNT(*) > 1) ORDER BY DESC(?n) LIMIT 5 OFFSET 1',  # noqa: E501
        "CONSTRUCT { ?s :p [] . ?o a ?s } { { ?s ?p ?o } UNION { GRAPH ?g { ?s :p+ ?o } } OPTIONAL { ?o :q ?x } MINUS { ?s :r true } } VALUES (?s ?o) { (:a UNDEF) }",  # noqa: E501
        """ASK { ?s ?p ?o BIND(IF(?o NOT IN (1, 2), REPLACE(STR(?o), 'a', '''$0'''), xsd:int(?o)) AS ?v) FILTER(!EXISTS { SELECT * { ?s :p ?v } } || BOUND(?v)) }""",  # noqa: E501
        "DESCRIBE ?s :a { ?s :p ?o LATERAL { SELECT ?s (GROUP_CONCAT(?x; SEPARATOR = '') AS ?all) { ?s ?p ?x } GROUP BY ?s } }",  # noqa: E501
    ]
    choose, quads, answered = random.Random(1), quads_of(':a :p 1, :b ; :q "a" . :g { :b :p :a }'), 0
    words = [token.text for sample in samples for token in tokenize(sample)] + list("\\\"'<>#\0é\n")
    for _ in range(700 * DEPTH):
        tokens = [token.text for token in tokenize(choose.choice(samples))]
        for _ in range(choose.randint(1, 2)):
            place = choose.randrange(len(tokens))
            tokens[place : place + choose.randint(0, 2)] = choose.choices(words, k=choose.randint(0, 1))
        try:
            ask(choose.choice([" "] * 9 + [""]).join(tokens), quads)
        except QuadflowError:
            continue
        answered += 1
    assert 50 < answered < 500


def test_parsing_needs_no_polars():
    program = "import sys, quadflow.sparql.parser as p; p.parse('ASK {}'); sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
