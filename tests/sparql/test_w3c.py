"""The W3C's tests of SPARQL 1.0 and 1.1."""

import csv
from contextlib import suppress
from dataclasses import replace

import polars as pl
import pyoxigraph as ox
import pytest

from quadflow.errors import UsageError
from quadflow.sparql.algebra import Distinct, Extend, Graphs, OrderBy, Projection, Slice, walk
from quadflow.sparql.engine.answers import Triples, answer
from quadflow.sparql.engine.cache import Cache
from quadflow.sparql.parser import parse
from quadflow.sparql.tokens import UnknownFunctionError
from support.needs import CORPUS, corpus
from support.sparql import SCHEMA, Files, by_value, frame_of, up_to_blank_nodes

BASE = "http://example.org/tests/"
RS = "http://www.w3.org/2001/sw/DataAccess/tests/result-set#"
DEFAULT = "<urn:default>"
EXCEPTIONS = {"sparql11/cast/cast-decimal": "It expects the 0E1 of its data to come back as 0.0."}


def cases(kind):
    if not (CORPUS / "sparql/cases.tsv").exists():
        return [pytest.param(None, id="corpus")]
    with (CORPUS / "sparql/cases.tsv").open() as file:
        found = [case for case in csv.DictReader(file, delimiter="\t") if case["kind"].startswith(kind)]
    marks = {name: [pytest.mark.xfail(reason=reason, strict=True)] for name, reason in EXCEPTIONS.items()}
    return [pytest.param(case, id=case["name"], marks=marks.get(case["name"], [])) for case in found]


def query_of(case):
    return parse((corpus("sparql") / case["query"]).read_text(), base=BASE + case["query"])


def read(path):
    return frame_of(ox.parse(path=corpus("sparql") / path, base_iri=BASE + path, rename_blank_nodes=True))


@pytest.mark.parametrize("case", cases("Positive"))
def test_valid_syntax(case):
    with suppress(UnknownFunctionError):  # It is raised only once all the text has been read.
        assert query_of(case).form in ("SELECT", "ASK", "CONSTRUCT", "DESCRIBE")


@pytest.mark.parametrize("case", cases("Negative"))
def test_invalid_syntax(case):
    with pytest.raises(UsageError, match="not valid SPARQL"):
        query_of(case)


@pytest.mark.parametrize("case", cases("QueryEvaluation"))
def test_evaluation(case):
    query = query_of(case)
    graphs = query.graphs or Graphs((DEFAULT,), tuple(f"<{BASE}{path}>" for path in (case["graphs"] or "").split()))
    paths = {name: [name[1:-1].removeprefix(BASE)] for name in (*graphs.default, *graphs.named)}
    paths[DEFAULT] = case["data"].split()
    frames = [read(path).with_columns(g=pl.lit(name)) for name in paths for path in paths[name]]
    source = Files({"all": pl.concat([pl.DataFrame(schema=SCHEMA), *frames])})
    for cache in (None, Cache()):
        check(query, answer(replace(query, graphs=graphs), [source], cache=cache), case)


def check(query, result, case):
    if isinstance(result, Triples):
        triples = read(case["result"]).drop("g").unique()
        assert up_to_blank_nodes(result.frame.rows()) == up_to_blank_nodes(triples.rows())
        return
    expected = expected_result(case["result"])
    if isinstance(result, bool):
        assert result == expected
        return
    names = result.frame.columns
    assert {name for row in expected for name in row} <= set(names)
    computed = {node.variable.name for node in walk(query.pattern) if isinstance(node, Extend)}

    def comparable(rows):
        rows = [[by_value(row.get(name)) if name in computed else row.get(name) for name in names] for row in rows]
        if "reduced" in case["name"]:
            return up_to_blank_nodes(set(map(tuple, rows)))
        return up_to_blank_nodes(
            [[f'"{n}"', *row] for n, row in enumerate(rows)] if is_ordered(query.pattern) else rows
        )

    assert comparable(result.frame.to_dicts()) == comparable(expected)


def is_ordered(pattern):
    return (
        is_ordered(pattern.pattern)
        if isinstance(pattern, Slice | Distinct | Projection)
        else isinstance(pattern, OrderBy)
    )


def expected_result(path):
    """A bool, or a dictionary for each solution."""
    if path.endswith((".srx", ".srj")):
        result = ox.parse_query_results(path=corpus("sparql") / path)
        if isinstance(result, ox.QueryBoolean):
            return bool(result)
        return [{name.value: str(row[name]) for name in result.variables if row[name] is not None} for row in result]
    triples = read(path)

    def objects(name, subject=None):
        rows = triples.filter(p=f"<{RS}{name}>")
        return (rows.filter(s=subject) if subject else rows)["o"].to_list()

    if truth := objects("boolean"):
        return truth[0].startswith('"true"')
    ordered = sorted(objects("solution"), key=lambda row: [int(index.split('"')[1]) for index in objects("index", row)])
    return [
        {objects("variable", binding)[0][1:-1]: objects("value", binding)[0] for binding in objects("binding", row)}
        for row in ordered
    ]
