"""Random queries on random histories: what is worked out from each change is what the whole query gives."""

import polars as pl
import pytest

from quadflow.kinds.derive.construct import construct, revise
from quadflow.sparql.change import RecomputeError
from quadflow.sparql.parser import parse
from support.depth import DEPTH
from support.histories import change_of, edited, quads_in
from support.random_queries import Generator
from support.sparql import NAMES

QUERIES, STEPS = 20, 2
FORMS = [
    *["CONSTRUCT { ?a :made ?b, ?c ; :also ?d } { ?a $predicate $var . $element }"] * 3,
    "CONSTRUCT { ?a :made ?b . ?b :made ?c } { ?a $predicate ?b . $group }",
    "CONSTRUCT { $var :made $var } { $group }",
    "CONSTRUCT { ?a :made ?b . ?c :made ?d } { { ?a $predicate ?b . $element } UNION { ?c $predicate ?d . $element } }",
    "CONSTRUCT { ?a :made ?e } { ?a $predicate ?b . ?b $path ?c . $element BIND($expression AS ?e) }",
    "CONSTRUCT { ?a :made ?d } { { ?a $predicate ?b } UNION { ?b $predicate ?a } ?b ($path)* ?d }",
    "CONSTRUCT { ?a :n ?n, ?m } { SELECT ?a ($aggregate AS ?n) (MAX(?c) AS ?m) { ?a :p ?b . $element } GROUP BY ?a }",
]


def made(result):
    failures = result.failures.drop_nulls("subject")
    return set(result.frame.iter_rows()), set(failures.iter_rows())


@pytest.mark.parametrize("seed", range(DEPTH))
def test_only_the_subjects_that_a_change_reaches_differ(seed):
    generator = Generator(seed)
    start = quads_in(generator.data())
    pool = start | quads_in(generator.data())
    revised = narrow = 0
    for _ in range(QUERIES):
        generator.query()  # It starts the generator's counts anew.
        text, quads = generator.pick(*FORMS), start
        query = parse(text, NAMES)
        old = construct(query, change_of(quads, quads).after, "")
        for _ in range(STEPS):
            change = change_of(quads, quads := edited(generator, quads, pool))
            new = construct(query, change.after, "")
            try:
                revision = revise(query, change)
            except RecomputeError:
                old = new
                continue
            subjects = revision.subjects.implode()
            triples = pl.concat([old.frame.filter(~pl.col("s").is_in(subjects)), revision.triples])
            failures = pl.concat([old.failures.filter(~pl.col("subject").is_in(subjects)), revision.failures])
            assert made(type(new)(triples, failures=failures)) == made(new), (text, change.touched.rows())
            assert triples.height == new.frame.height, text
            revised += 1
            narrow += 0 < revision.triples.height < new.frame.height
            old = new
    assert revised > QUERIES * STEPS // 2 and narrow > 0
