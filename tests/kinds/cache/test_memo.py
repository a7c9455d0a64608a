"""Generators that are called in batches, and whose answers are kept row by row."""

import random
import threading

import pytest

from quadflow.errors import DataError, TransientError
from quadflow.runtime.steps import run_step
from quadflow.semtk import envelopes
from support.caches import expected
from support.semtk import ZOO_SADL, document, node


def test_row_wise_generators_get_only_rows_without_a_recent_answer(project, cache, service, clock):
    row_wise = {"first": {"row_wise": {"key": "id", "batch": 2}}, "second": {"row_wise": "thing"}}
    cache("abcde", **row_wise)
    project.run()
    assert sorted(len(rows) for name, rows in service.calls if name == "size") == [1, 2, 2]
    service.calls.clear()
    clock(3000)
    cache("bcdef", **row_wise)
    assert project.build() == expected("bcdef")
    assert (service.sent(), service.sent("double")) == (["f"], ["http://example.org/f"])
    clock(601)  # The cache is as old as its oldest row.
    project.run()
    assert service.sent() == list("bcde")
    project.run(max_age=0)
    assert service.sent() == list("bcdef")


def test_caches_and_their_saved_answers_on_s3(project, cache, service, s3):
    project.store_on(s3)
    cache("ab", first={"row_wise": "id"}, graph="ex:g")
    project.run()
    cache("abc", first={"row_wise": "id"}, graph="ex:g")
    assert project.build() == expected("abc", "g") and service.sent() == list("abc")
    assert project.build(drop="ex:g") == set()
    assert project.build() == expected("abc", "g") and service.sent() == list("abc")


def test_batches_run_side_by_side_up_to_the_bound(project, cache, service):
    together, running, seen = threading.Barrier(3, timeout=60), [], []

    def meet(name, rows):
        if name == "size":
            running.append(1)
            seen.append(len(running))
            together.wait()
            running.pop()

    service.fault = meet
    cache("abcdefghi", first={"row_wise": {"key": "id", "batch": 1, "concurrency": 3}})
    assert project.build() == expected("abcdefghi") and max(seen) == 3


def test_a_retried_task_resumes_after_the_last_good_batch(project, cache, service):
    cache("abcd", first={"retries": 0, "row_wise": {"key": "id", "batch": 1, "concurrency": 1}}, max_age=0)
    service.fault = lambda name, rows: rows[0].get("id") == "c" and (503, {}, "")
    context = project.context()
    for step in context.spec.plan.steps:
        if step.name == "measure_generate":
            with pytest.raises(TransientError):
                run_step(step, context)
            assert service.sent()[:3] == list("abc")
            service.fault = lambda name, rows: None
        run_step(step, context)  # Any task may run twice.
        context.results[step.name] = run_step(step, context)
    assert service.sent() in (["c"], ["c", "d"]) and project.quads() == expected("abcd")


def test_an_answer_that_could_not_be_ingested_is_not_reused(project, cache, service):
    cache("ab", first={"row_wise": {"key": "id", "batch": 1}})
    service.fault = lambda name, rows: (
        rows[0].get("id") == "b" and envelopes.table_success(["id", "size"], [["b", "?"]])
    )
    with pytest.raises(DataError):
        project.run()
    service.calls, service.fault = [], lambda name, rows: None
    assert project.build() == expected("ab") and service.sent() == ["b"]


def test_a_row_wise_generator_must_return_its_key(project, cache, service):
    cache(first={"row_wise": "id"})
    service.fault = lambda name, rows: envelopes.table_success(["id", "size"], [["A", "1"]])
    with pytest.raises(DataError, match="returned a row for 'A', which it was not given"):
        project.run()


SPREAD = """
import pandas as pd

def spread(rows):
    "No row, one or several for each input row."
    found = [(key, f"{n}-{i}") for key, n in zip(rows["key"], rows["n"]) for i in range(int(n))]
    return pd.DataFrame(found, columns=["key", "name"])
"""


@pytest.mark.parametrize("seed", range(3))
def test_reusing_rows_gives_what_one_whole_call_gives(project, seed):
    chance = random.Random(seed)
    project.write("include/spread.py", SPREAD)
    project.write("include/ontologies/zoo.sadl", ZOO_SADL)
    project.write("include/nodegroups/names.json", document(node("?a", "Animal"), maps={"?a": {"name": "key+name"}}))

    def write(rows, **generator):
        step = {"generator": {"python": "include/spread.py:spread", **generator}, "ingest": "names"}
        project.spec("data", kind="cache", bootstrap={"rows": rows}, steps=[step], max_age="1d")

    for _ in range(4):
        rows = [{"key": chance.choice("abcd"), "n": chance.randrange(3)} for _ in range(chance.randrange(1, 8))]
        write(rows)
        whole = project.build_afresh()
        assert len(whole) == 2 * sum(row["n"] for row in rows)
        write(rows, row_wise={"key": "key", "batch": chance.randrange(1, 4)})
        assert project.build() == whole


def test_saved_answers_that_are_damaged_or_from_the_future_are_asked_for_again(project, cache, service, clock):
    cache("a", first={"row_wise": {"key": "id", "max_age": "1h"}}, max_age=0)
    clock(10**6)
    project.run()
    clock(-(10**6))
    project.run()
    project.run()
    assert service.sent() == ["a", "a"]
    (saved,) = (project.root / ".quadflow/caches/data/answers").rglob("*.parquet")
    saved.write_bytes(b"")
    project.cli("run", "data")
    assert service.sent() == ["a"] and project.quads() == expected("a")
