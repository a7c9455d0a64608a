"""Random SHACL shapes on random histories: the report after each change is that of validating everything."""

import random
from contextlib import suppress

import pytest

from quadflow.core.progress import Progress
from quadflow.shacl.reach import predicates_read
from quadflow.shacl.reader import read_shapes
from quadflow.shacl.revalidation import revalidate
from quadflow.shacl.validator import validate
from quadflow.sparql.change import RecomputeError
from support.depth import DEPTH
from support.histories import change_of, edited, quads_in
from support.projects import EX
from support.random_shapes import RandomShapes, random_data
from support.shacl import HEAD

STEPS = 3
RARER = [
    ":R sh:targetClass :A ; sh:property [ sh:path :p ; sh:node :R ], [ sh:path :i ; sh:maxCount 2 ] .",
    ":R sh:targetSubjectsOf :q ; sh:path :q ; sh:property :R ; sh:maxCount 2 .",
    ':R sh:target [ sh:select "SELECT ?this { ?this ex:p/ex:q ?x }" ] ; sh:class :B .',
    ':R sh:targetClass :B ; sh:sparql [ sh:select "SELECT $this { FILTER NOT EXISTS { $this ex:p/ex:i 1 } }" ] .',
    ":R sh:targetClass :C ; sh:path :p ; :needs :q . :Needs a sh:ConstraintComponent ; sh:parameter [ sh:path :needs ]"
    '; sh:validator [ sh:ask "ASK { $value $needs ?x }" ] .',
    ":R sh:targetClass :Rare ; sh:class :A .",
]


class Notes(Progress):
    def __init__(self):
        self.lines = []

    def note(self, message):
        self.lines.append(message)


@pytest.mark.parametrize("batch", range(DEPTH))
def test_the_report_is_that_of_a_full_validation(tmp_path, batch):
    narrowed = 0
    for seed in range(len(RARER) * batch, len(RARER) * (batch + 1)):
        rng = random.Random(seed)
        (tmp_path / "shapes.ttl").write_text(text := HEAD + RandomShapes(rng).text() + RARER[seed % len(RARER)])
        shapes = read_shapes(tmp_path, ["shapes.ttl"], {"ex": EX})
        quads = quads_in(random_data(rng))
        pool = quads | quads_in(random_data(rng) + ":n0 a :Rare .")
        old = validate(shapes, change_of(quads, quads).after)
        for _ in range(STEPS):
            change, notes = change_of(quads, quads := edited(rng, quads, pool)), Notes()
            new = validate(shapes, change.after)
            with suppress(RecomputeError):
                earlier = {"results": old.results(), "empty_classes": old.empty_classes}
                again = revalidate(shapes, change.after, None, notes, change=change, **earlier)
                assert again.results().sort("*").equals(new.results().sort("*")), (text, change.touched.rows())
                assert again.empty_classes == new.empty_classes
                narrowed += len(notes.lines) < 3
            if (read := predicates_read(shapes)) is not None and read.isdisjoint(change.touched["p"]):
                assert new.results().sort("*").equals(old.results().sort("*"))
            old = new
        if notes.lines:
            assert str(again) == str(new) and again.frame().equals(new.frame())
    assert narrowed > len(RARER) * STEPS // 2
