"""The long-lived index, and the limits on a query."""

import io
import json
import random
import shutil
import threading

import polars as pl
import pytest
from pyoxigraph import Store

from quadflow.datasets import writer
from quadflow.datasets.commit import commit
from quadflow.datasets.writer import Part, PartWriter
from quadflow.errors import QuadflowError, UsageError
from quadflow.query import endpoint as endpoints
from quadflow.query import evaluation, index
from quadflow.query.checks import check_query
from quadflow.query.endpoint import Endpoint
from quadflow.query.evaluation import Query
from quadflow.query.workers import LimitError, Limits
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.rdf.vocabulary import XSD

OBJECTS = ["<urn:o>", '"1"', '"a"@en', "_:b1", f'"1"^^<{XSD}integer>', f'"01"^^<{XSD}int>', f'"2"^^<{XSD}integer>']
MANY = "VALUES ?{} {{ " + " ".join(map(str, range(200))) + " }}"


def change(project, name, parts, removed=()):
    dataset = project.dataset(name)
    rows = PartWriter(dataset.storage)
    for part, quads in parts.items():
        rows.add(part, pl.DataFrame(quads, schema=QUAD_SCHEMA, orient="row"))
    base = dataset.current()
    return commit(dataset, base, f"{name} {base.number}", rows.finish([Part(part, "same") for part in parts]), removed)


def content(folder):
    store = Store.read_only(str(folder / evaluation.STORE))
    return set(store), set(store.named_graphs())


@pytest.fixture
def endpoint(tmp_path):
    own = Endpoint(tmp_path / "cache", Limits(seconds=60, megabytes=300))
    yield own
    own.close()


def values(endpoint, project, text="SELECT ?o { ?s ?p ?o }"):
    reply = endpoint.ask(Query(text), endpoint.sources(project.catalog, ["a"]))
    with reply.body:
        return sorted(row["o"]["value"] for row in json.load(reply.body)["results"]["bindings"]), reply.is_stale


def stating(*texts):
    return [(None, "<urn:s>", "<urn:p>", f'"{text}"') for text in texts]


@pytest.mark.parametrize("seed", range(3))
def test_an_index_that_caught_up_equals_a_fresh_one(project, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(writer, "FILE_ROWS", 8)
    monkeypatch.setattr(index, "_MOST_ADDED_SINGLY", 3)
    chance = random.Random(seed)
    terms = [[None, "<urn:g1>", "<urn:g2>"], ["<urn:s1>", "<urn:s2>", "_:b1"], ["<urn:p>"], OBJECTS]

    def some_parts():
        return {part: [tuple(map(chance.choice, terms)) for _ in range(chance.randrange(5))] for part in "wxyz"}

    sources = {name: change(project, name, some_parts()) for name in "ab"}
    before, folder = list(sources.values()), tmp_path / "first"
    folder.mkdir()
    index.build(folder, before, None, [])
    for step in range(8):
        name, (edited, removed) = chance.choice("ab"), chance.sample("wxyz", 2)
        sources[name] = change(project, name, {edited: some_parts()[edited]}, [removed])
        after, caught_up, fresh = list(sources.values()), tmp_path / f"next{step}", tmp_path / f"fresh{step}"
        caught_up.mkdir()
        fresh.mkdir()
        as_it_was = content(folder)
        assert index.build(caught_up, after, folder, before)
        assert not index.build(fresh, after, None, [])
        assert content(caught_up) == content(fresh)
        assert content(folder) == as_it_was
        before, folder = after, caught_up


def test_a_large_removal_loads_afresh(project, tmp_path):
    before = change(project, "a", {"x": stating(*range(index.MOST_REMOVED + 1))})
    after = change(project, "a", {"x": stating("new")})
    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir()
    new.mkdir()
    index.build(old, [before], None, [])
    assert not index.build(new, [after], old, [before])
    assert [quad.object.value for quad in content(new)[0]] == ["new"]


def test_answers_follow_commits_and_restores_and_old_indexes_go(endpoint, project, tmp_path):
    for text in ("one", "two"):
        change(project, "a", {"x": stating(text)})
        assert values(endpoint, project) == ([text], False)
    project.dataset("a").restore(0)
    assert values(endpoint, project) == (["one"], False)
    assert len(list(tmp_path.glob("cache/indexes/*/files/*/store"))) == 1
    shutil.rmtree(tmp_path / "cache")
    assert values(endpoint, project) == (["one"], False)


def test_during_a_long_load_the_old_index_answers_and_says_so(endpoint, project, monkeypatch):
    change(project, "a", {"x": stating("old")})
    values(endpoint, project)
    change(project, "a", {"x": stating("new")})
    may_load, build = threading.Event(), endpoint._build
    monkeypatch.setattr(endpoint, "_build", lambda *arguments: may_load.wait() and build(*arguments))
    with monkeypatch.context() as patch:
        patch.setattr(endpoints, "CATCH_UP_SECONDS", 0)
        during = values(endpoint, project)
    may_load.set()
    assert (during, values(endpoint, project)) == ((["old"], True), (["new"], False))


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        (f"SELECT * {{ {' '.join(map(MANY.format, 'abcd'))} }} ORDER BY ?d", LimitError, "300 MB of memory"),
        (f"ASK {{ FILTER({'(' * 100_000}1{')' * 100_000}) }}", QuadflowError, "nested more than 100 levels"),
    ],
    ids=["memory", "nesting"],
)
def test_a_query_that_takes_too_much_is_stopped_and_the_next_is_answered(endpoint, project, text, error, message):
    change(project, "a", {"x": stating("still here")})
    with pytest.raises(error, match=message):
        values(endpoint, project, text)
    assert values(endpoint, project) == (["still here"], False)


def test_an_answer_has_a_largest_size(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluation, "MOST_ANSWER_BYTES", 10_000)
    answer = Store().query(f"SELECT * {{ {MANY.format('a')} {MANY.format('b')} }}")
    with pytest.raises(LimitError, match="larger than"), evaluation._CappedFile(tmp_path / "answer", "w+") as file:
        evaluation.write_answer(Query(""), answer, file)


@pytest.mark.parametrize("statement", ["<urn:s> <urn:p/1> 1", r'<urn:s> <urn:p> "\u0001"'])
def test_what_xml_cannot_express_is_refused(statement):
    answer = Store().query(f"CONSTRUCT {{ {statement} }} {{}}")
    with pytest.raises(evaluation.NotAcceptableError, match="XML cannot express"):
        evaluation.write_answer(Query("", graph_type="application/rdf+xml"), answer, io.BytesIO())


@pytest.mark.parametrize(
    "pattern", ["SERVICE <{}> {{}}", "service silent <{}> {{}}", "?s ?p 1.SERVICE<{}>{{}}", r"\u0053ERVICE <{}> {{}}"]
)
def test_service_is_never_followed(http, pattern):
    with pytest.raises(UsageError):
        check_query(f"ASK {{ {pattern.format(http.url)} }}", {})
    assert not http.requests


def test_the_word_service_may_stand_anywhere_else():
    text = 'SELECT ?service { ?service a service:Service, <urn:service>, "SERVICE <urn:x> {}" } # service'
    assert check_query(text, {"service": "urn:s:"}).__name__ == "QuerySolutions"


@pytest.mark.parametrize(
    "query_of",
    [
        lambda size: "SELECT * " + "{" * (size // 20) + "}" * (size // 20),
        lambda size: f"SELECT * {{ {' '.join(f'BIND(1 AS ?v{n})' for n in range(size - 2))} }}",
        lambda size: f"SELECT * {{ ?s ?p ?o FILTER({'+'.join(['?o'] * (size - 2))}) }}",
        lambda size: f"SELECT * {{ ?s {'|'.join(['<urn:a-b>', 'ex:a-b'] * (size // 2 - 1))} ?o }}",
    ],
    ids=["nesting", "binds", "sums", "paths"],
)
def test_a_query_is_refused_before_it_can_overflow_the_stack(query_of):
    assert check_query(query_of(2_000), {"ex": "urn:ex:"})
    with pytest.raises(UsageError, match="which is the limit"):
        check_query(query_of(2_020), {"ex": "urn:ex:"})


def test_long_lists_of_values_are_no_operators():
    rows = " ".join(f'(-{n} "a-{n}"@en-GB "{n}"^^<urn:t>)' for n in range(5_000))
    listed = ", ".join(f'"{n}"^^<urn:t>' for n in range(5_000))
    assert check_query(f"ASK {{ VALUES (?a ?b ?c) {{ {rows} }} FILTER(?c IN ({listed})) }}", {})
