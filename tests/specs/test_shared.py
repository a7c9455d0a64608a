"""include/quadflow.yaml: prefixes, variables and environments."""

import pytest
import yaml

import quadflow
from quadflow.core.redaction import masked
from quadflow.errors import SpecError, UsageError
from quadflow.runtime.registry import open_specs
from quadflow.runtime.status import status_of
from support.projects import EX

MAP = """
kind: map
sources: ${data}/people.csv
mappings: [{name: m, transformations: [{node: "ex:{id}", properties: {ex:name: name}}]}]
"""


def share(project, prefixes=None, environments=None, **variables):
    keys = {"prefixes": {"ex": EX, **(prefixes or {})}, "variables": variables, "environments": environments}
    project.write("include/quadflow.yaml", yaml.safe_dump(keys))


@pytest.fixture
def people(project):
    project.write("sample/people.csv", "id,name\na,Ann\n")
    project.write("live/people.csv", "id,name\nb,Bob\n")
    project.spec("data", MAP)
    share(project, environments={"production": {"data": "live"}}, data="sample")
    return project


def test_an_environment_chooses_the_values_and_storage_remembers_it(people):
    production = quadflow.Project(people.root, env="production")
    production.run("data")
    assert production.query("SELECT ?n { ?s ex:name ?n }")["n"].tolist() == ["Bob"]
    before = {path: path.read_bytes() for path in people.root.rglob("*") if path.is_file()}
    default = quadflow.Project(people.root)
    for write in (lambda: default.run("data"), lambda: default.drop("data"), lambda: default.rename("data", "other")):
        with pytest.raises(UsageError, match="belongs to the environment 'production', and this is the default"):
            write()
    assert before == {path: path.read_bytes() for path in people.root.rglob("*") if path.is_file()}
    assert default.ask("ASK { ex:b ?p ?o }")


def test_storage_that_the_default_environment_used_has_to_be_claimed(people):
    people.run()
    assert "`quadflow claim --env production`" in people.cli("run", "--env", "production", status=2).stderr
    people.cli("--env", "production", "claim")
    quadflow.Project(people.root, env="production").run("data")
    assert people.quads() == {'<b> <name> "Bob"'}


def test_an_edit_counts_only_for_the_specs_that_it_affects(people):
    people.write("q.rq", "CONSTRUCT { ?s in:file ?n } { ?s ex:name ?n } # new:word")
    people.spec("copy", "{kind: derive, datasets: data, query: q.rq}")
    people.spec(
        "links", "{kind: link, source: data, target: data, rule: {metric: equality, path: ex:name}, threshold: 1}"
    )
    people.spec("triples", "{kind: publish, datasets: data, to: {file: out.nt}}")
    people.spec("turtle", "{kind: publish, datasets: data, to: {file: out.ttl}}")
    api = quadflow.Project(people.root)

    def affected(prefixes, **variables):
        before = {name: spec.digest(people.root) for name, spec in open_specs(people.root).valid.items()}
        share(people, prefixes, **variables)
        edited = {name for name in before if people.compile(name).digest(people.root) != before[name]}
        behind = {name for name in before if status_of(api._open(), name).state == "behind"}
        assert behind == edited
        api.run_all()
        return edited

    share(people, {"in": f"{EX}in/"}, data="sample")
    api.run_all()
    assert affected({"in": f"{EX}in/", "new": f"{EX}new/"}, data="sample", other="1") == {"turtle"}
    assert [len(api.history(name)) for name in ("data", "copy", "links")] == [1, 1, 1]
    assert "@prefix new:" in (people.root / "out.ttl").read_text()
    assert affected({"in": f"{EX}inside/"}, data="sample") == {"copy", "turtle"}
    assert people.quads("copy") == {'<a> <inside/file> "Ann"'}
    assert affected({"in": f"{EX}inside/"}, data="live") == {"data"}


def test_a_specs_own_prefix_wins_and_a_prefix_may_hold_a_variable(people):
    share(people, {"ex": "${base}/"}, data="sample", base="http://example.org/dev")
    assert people.build() == {'<dev/a> <dev/name> "Ann"'}
    people.spec("data", f"{MAP}prefixes: {{ex: '{EX}'}}")
    assert people.build() == {'<a> <name> "Ann"'}


@pytest.mark.parametrize("value", ['" } ; ?s ?p ?o . #', "a\\", "x: [1]\nkind: map", "'''", "\\u0022", "00501"])
def test_a_value_stays_a_value(people, value):
    share(people, data="sample", label=value)
    query = "CONSTRUCT { ?s ex:a \"${label}\" ; ex:b '''${label}''' } { ?s ex:name ?n } # ${label}"
    people.spec("copy", kind="derive", datasets="data", query=query, description="${label} ${other} $${label}")
    assert people.compile("copy").model.description == f"{value} ${{other}} ${{label}}"
    api = quadflow.Project(people.root)
    api.run_all()
    assert api.query("SELECT ?o { ?s ?p ?o }", "copy", as_text=True)["o"].tolist() == [value, value]


@pytest.mark.parametrize(
    ("written", "value", "filled"),
    [
        ("${v}", "-1.5", "-1.5"),
        ("<${v}/a>", "http://a.org", "<http://a.org/a>"),
        ("ex:${v}", "b", "ex:b"),
        ("${v}", "?x", None),
        ("${v}", "1 . ?a ?b ?c", None),
        ("<${v}>", "urn:a> . ?a ?b <urn:c", None),
        ("ex:${v}", "a, ex:b", None),
        ('"\\${v}"', '" . ?a ?b "', None),
    ],
)
def test_in_sparql_a_variable_stays_within_one_term(people, written, value, filled):
    share(people, data="sample", v=value)
    people.spec("copy", f"kind: derive\ndatasets: data\nquery: |\n  CONSTRUCT WHERE {{ ?s ?p {written} }}")
    if filled:
        assert people.compile("copy").model.query == [f"CONSTRUCT WHERE {{ ?s ?p {filled} }}"]
    else:
        with pytest.raises(SpecError, match="copy.yaml:3: query: "):
            people.compile("copy")


def test_in_sql_a_variable_is_a_text_a_number_or_a_name(project):
    sql = "SELECT * FROM ${table} WHERE a = '${text}' AND b > 1-${number} -- it's ${text}"
    project.spec("data", kind="map", sources=[{"sql": sql, "connection": "db"}])
    share(project, table="sales.orders", text="x' OR 'a'='a", number="-2")
    filled = "SELECT * FROM sales.orders WHERE a = 'x'' OR ''a''=''a' AND b > 1-(-2) -- it's ${text}"
    assert project.compile().model.sources[0].sql == filled
    share(project, table="a; DROP TABLE a", text="x", number="2")
    with pytest.raises(SpecError, match="never SQL text"):
        project.compile()


def test_a_secret_in_a_variable_is_masked(project):
    share(project, key="planted-secret")
    project.spec("data", kind="map", sources=[{"url": "https://example.org/a.csv", "query": {"token": "${key}"}}])
    project.compile().remember_secrets()
    assert masked("planted-secret") == "***"


@pytest.mark.parametrize(
    ("text", "environment", "message"),
    [
        (
            "variables: {data: a}\nenvironments: {live: }",
            "lvie",
            r"yaml:2: .*no environment 'lvie'. Did you mean 'live'",
        ),
        ("variables: {data: a}\nenvironments:\n  live: {dta: b}", "", r"yaml:3: environments.live.dta: .*'data'"),
        ("variables:\n  data: [a]", "", r"yaml:2: variables.data: expected a single value"),
        ("variables:\n  a: b\n  data: ${a}/c", "", r"yaml:3: variables.data: a variable cannot hold another"),
        ("varaibles: {}", "", r"yaml:1: varaibles: unknown key. Did you mean 'variables'"),
        ("prefixes:\n  ex: no iri", "", r"yaml:2: prefixes.ex: "),
        ("- a", "", r"yaml:1: expected the keys"),
        ("variables: {data: 'ftp://a'}\nprefixes: {ex: 'urn:x:'}", "", r"data.yaml:2: sources: a `file` is a path"),
    ],
)
def test_errors_have_their_lines(people, text, environment, message):
    people.write("include/quadflow.yaml", text)
    with pytest.raises(SpecError, match=message):
        open_specs(people.root, environment).compile("data")


def test_a_plus_selects_upstream_or_downstream(people):
    for name, source in [("b", "data"), ("c", "b"), ("d", "data")]:
        people.spec(name, kind="derive", datasets=source, query="CONSTRUCT WHERE { ?s ?p ?o }")
    people.spec("broken", kind="derive", datasets="c")
    select = open_specs(people.root).select
    assert select(["+c"]) == ["data", "b", "c"]
    assert select(["b+"]) == ["b", "c", "broken"]
    assert select(["+d+", "c"]) == ["data", "d", "c"]
    with pytest.raises(UsageError, match="Did you mean 'data'"):
        select(["dta+"])
    assert list(quadflow.Project(people.root).run_all("+b")) == ["data", "b"]
