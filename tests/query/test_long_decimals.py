"""Oxigraph has no decimals of more than 18 places, and would take them for no number at all."""

import pytest

import quadflow

LONG = "0.12345678901234567890123"


@pytest.fixture
def opened(project):
    project.write("a.csv", f"id,n\na,{LONG}\nb,2.5\n")
    project.mapping(["a.csv"], {"node": "ex:{id}", "properties": {"ex:n": {"field": "n", "type": "xsd:decimal"}}})
    assert f'<a> <n> "{LONG}"^^<decimal>' in project.build()
    return quadflow.Project(project.root)


def test_filters_and_sums_take_them_in(opened):
    answer = opened.query("SELECT (SUM(?n) AS ?sum) { ?s ex:n ?n FILTER(?n > 0.1) }", as_text=True)
    assert list(answer["sum"]) == ["2.623456789012345678"]


@pytest.mark.parametrize("constant", [LONG, f'"{LONG}"^^xsd:decimal'])
def test_a_query_that_holds_one_is_refused(opened, constant):
    with pytest.raises(quadflow.UsageError, match="more than 18 places"):
        opened.query(f"SELECT ?s {{ ?s ex:n ?n FILTER(?n > {constant}) }}")


@pytest.mark.parametrize("constant", [f"{LONG}e0", f'xsd:double("{LONG}")', "0.1" + "0" * 30])
def test_what_only_looks_like_one_is_answered(opened, constant):
    assert len(opened.query(f"SELECT ?s {{ ?s ex:n ?n FILTER(?n > 1 + {constant}) }}")) == 1


def test_a_derived_copy_keeps_every_place_or_else_the_run_stops(opened, project):
    project.spec("copy", kind="derive", datasets=["data"], query="CONSTRUCT { ?s ex:m ?n } WHERE { ?s ex:n ?n }")
    assert f'<a> <m> "{LONG}"^^<decimal>' in project.build("copy")
    project.write("a.csv", f"id,n\na,{LONG}\na,{LONG}1\n")
    project.run()
    with pytest.raises(quadflow.QuadflowError, match="cannot tell it from another value"):
        project.run("copy")


def test_the_signs_of_listed_numbers_are_no_operators(opened):
    numbers = ", ".join(f"-{number}e-3" for number in range(2_100))
    assert len(opened.query(f"SELECT ?s {{ ?s ex:n ?n FILTER(?n IN ({numbers}, 2.5)) }}")) == 1
