"""A key that many nodes share costs no more than one that a single node has."""

import polars as pl
import pytest

from quadflow.errors import DataError
from support import dialects
from support.semtk import ZOO_SADL, document, node

ROWS = 1000


@pytest.fixture
def largest_join(monkeypatch):
    """The most rows that a join of frames has given."""
    heights, join = [0], pl.DataFrame.join

    def measured(*arguments, **options):
        joined = join(*arguments, **options)
        heights.append(joined.height)
        return joined

    monkeypatch.setattr(pl.DataFrame, "join", measured)
    return lambda: max(heights)


def test_a_lookup_of_a_key_that_every_node_has(project, largest_join):
    project.write("a.csv", "id,name,boss\n" + "".join(f"{n},unknown,unknown\n" for n in range(ROWS)))
    boss = {"lookup": {"property": "ex:name", "field": "boss"}}
    project.mapping(["a.csv"], {"node": "ex:{id}", "properties": {"ex:name": "name", "ex:boss": boss}})
    with pytest.raises(DataError, match="row 2, column 'boss': 'unknown' matches more than one node"):
        dialects.run(project)
    assert largest_join() == ROWS


def test_a_uri_lookup_of_a_key_that_every_node_has(project, largest_join):
    project.write("include/ontologies/zoo.sadl", ZOO_SADL)
    project.write("a.csv", "id,name\n" + "".join(f"a{n},unknown\n" for n in range(ROWS)))
    project.write("make.json", document(node("?a", "Animal"), maps={"?a": {"uri": "id", "name": "name"}}))
    project.spec("animals", kind="map", sources=["a.csv"], nodegroup="make.json")
    project.run("animals")
    project.write("find.json", document(node("?a", "Animal"), maps={"?a": {"name": "name>?a"}}))
    project.spec("data", kind="map", sources=["a.csv"], nodegroup="find.json", lookup_in=["animals"])
    with pytest.raises(DataError, match="'unknown' matches several nodes"):
        dialects.run(project)
    assert largest_join() == ROWS
