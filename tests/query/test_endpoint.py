"""The endpoint's workers: they follow commits, and keep to their limits."""

import io
import json
import random
import shutil
from pathlib import Path

import polars as pl
import pytest

from quadflow.datasets import writer
from quadflow.datasets.commit import commit
from quadflow.datasets.writer import Part, PartWriter
from quadflow.errors import QuadflowError, UsageError
from quadflow.query import request
from quadflow.query.endpoint import Endpoint
from quadflow.query.request import QueryRequest
from quadflow.query.workers import Limits
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.rdf.vocabulary import XSD
from quadflow.sparql.engine.answers import answer
from quadflow.sparql.engine.cache import Cache
from quadflow.sparql.formats import NotAcceptableError
from quadflow.sparql.limits import LimitError
from quadflow.sparql.parser import parse

OBJECTS = ["<urn:o>", '"1"', '"a"@en', "_:b1", f'"1"^^<{XSD}integer>', f'"01"^^<{XSD}int>', f'"2"^^<{XSD}integer>']
MANY = "VALUES ?{} {{ " + " ".join(map(str, range(200))) + " }}"


def change(project, name, parts, removed=()):
    dataset = project.dataset(name)
    rows = PartWriter(dataset.storage)
    for part, quads in parts.items():
        rows.add(part, pl.DataFrame(quads, schema=QUAD_SCHEMA, orient="row"))
    base = dataset.current()
    return commit(dataset, base, f"{name} {base.number}", rows.finish([Part(part, "same") for part in parts]), removed)


@pytest.fixture
def endpoint(tmp_path):
    server = Endpoint(tmp_path / "cache", Limits(seconds=60, megabytes=300))
    yield server
    server.close()


def values(endpoint, project, text="SELECT ?o { ?s ?p ?o }"):
    reply = endpoint.ask(QueryRequest(text), endpoint.sources(project.catalog, ["a"]))
    with reply.body:
        return sorted(row["o"]["value"] for row in json.load(reply.body)["results"]["bindings"])


def stating(*texts):
    return [(None, "<urn:s>", "<urn:p>", f'"{text}"') for text in texts]


@pytest.mark.parametrize("seed", range(3))
def test_a_cache_that_caught_up_answers_as_the_files_do(project, monkeypatch, seed):
    monkeypatch.setattr(writer, "FILE_ROWS", 8)
    chance = random.Random(seed)
    terms = [[None, "<urn:g1>", "<urn:g2>"], ["<urn:s1>", "<urn:s2>", "_:b1"], ["<urn:p>"], OBJECTS]

    def some_parts():
        return {part: [tuple(map(chance.choice, terms)) for _ in range(chance.randrange(5))] for part in "wxyz"}

    sources = {name: change(project, name, some_parts()) for name in "ab"}
    cache, queries = Cache(), [parse("SELECT * { ?s ?p ?o }"), parse("SELECT * { GRAPH ?g { ?s ?p ?o } }")]
    for _ in range(8):
        name, (edited, removed) = chance.choice("ab"), chance.sample("wxyz", 2)
        sources[name] = change(project, name, {edited: some_parts()[edited]}, [removed])
        for query in queries:
            for versions in ([sources["a"]], list(sources.values())):
                assert answer(query, versions, cache=cache).frame.equals(answer(query, versions).frame)


def test_answers_follow_commits_and_restores(endpoint, project, tmp_path):
    for text in ("one", "two"):
        change(project, "a", {"x": stating(text)})
        assert values(endpoint, project) == [text]
    project.dataset("a").restore(0)
    assert values(endpoint, project) == ["one"]
    assert not list(tmp_path.glob("cache/answers/*/files/*"))
    shutil.rmtree(tmp_path / "cache")
    assert values(endpoint, project) == ["one"]


def test_a_damaged_file_is_an_error(endpoint, project):
    version = change(project, "a", {"x": stating("one")})
    file = Path(version.storage.address(next(iter(version.files))))
    file.write_bytes(bytes(file.stat().st_size))
    with pytest.raises(QuadflowError, match="damaged"):
        values(endpoint, project)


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
    assert values(endpoint, project) == ["still here"]


def test_an_answer_has_a_largest_size(monkeypatch):
    monkeypatch.setattr(request, "MOST_ANSWER_BYTES", 10_000)
    asked = QueryRequest(f"SELECT * {{ {MANY.format('a')} {MANY.format('b')} }}")
    with pytest.raises(LimitError, match="larger than"):
        asked.write(answer(asked.parsed(), []), io.BytesIO())


@pytest.mark.parametrize("statement", ["<urn:s> <urn:p/1> 1", r'<urn:s> <urn:p> "\u0001"'])
def test_what_xml_cannot_express_is_refused(statement):
    asked = QueryRequest(f"CONSTRUCT {{ {statement} }} {{}}", graph_type="application/rdf+xml")
    with pytest.raises(NotAcceptableError, match="XML cannot express"):
        asked.write(answer(asked.parsed(), []), io.BytesIO())


@pytest.mark.parametrize(
    "pattern", ["SERVICE <{}> {{}}", "service silent <{}> {{}}", "?s ?p 1.SERVICE<{}>{{}}", r"\u0053ERVICE <{}> {{}}"]
)
def test_service_is_never_followed(http, pattern):
    with pytest.raises(UsageError):
        parse(f"ASK {{ {pattern.format(http.url)} }}", {})
    assert not http.requests


def test_the_word_service_may_stand_anywhere_else():
    text = 'SELECT ?service { ?service a service:Service, <urn:service>, "SERVICE <urn:x> {}" } # service'
    assert parse(text, {"service": "urn:s:"}).form == "SELECT"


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
    assert parse(query_of(2_000), {"ex": "urn:ex:"})
    with pytest.raises(UsageError, match="which is the limit"):
        parse(query_of(2_020), {"ex": "urn:ex:"})


def test_long_lists_of_values_are_no_operators():
    rows = " ".join(f'(-{n} "a-{n}"@en-GB "{n}"^^<urn:t>)' for n in range(5_000))
    listed = ", ".join(f'"{n}"^^<urn:t>' for n in range(5_000))
    assert parse(f"ASK {{ VALUES (?a ?b ?c) {{ {rows} }} FILTER(?c IN ({listed})) }}", {})
