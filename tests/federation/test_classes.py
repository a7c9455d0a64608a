"""Classes whose members come from generators."""

import random

import pytest
from pyoxigraph import RdfFormat, Store

import quadflow
from quadflow.errors import QuadflowError, SpecError, UsageError
from support.things import HEADER, ask, bag, federation, serve, value

FUNCTIONS = """
import time

def add(left, right):
    pairs = left.merge(right, how="cross")
    return pairs.assign(total=pairs["m"].astype(int) + pairs["n"].astype(int))

def double(rows):
    return rows.assign(n=rows["n"].astype(int) * 2)

def slow(rows):
    time.sleep(5)

def broken(rows):
    raise ValueError("no such luck")
"""
SUM = {
    "generator": "include/sums.py:add",
    "inputs": [
        {"link": "ex:left", "node": "a", "columns": {"m": "ex:n"}},
        {"link": "ex:right", "node": "b", "columns": {"n": "ex:n"}},
    ],
    "ingest": {
        "transformations": [
            {
                "node": "ex:sum/{a}/{b}",
                "class": "ex:Sum",
                "properties": {
                    "ex:left": {"iri": "{a}"},
                    "ex:right": {"iri": "{b}"},
                    "ex:total": {"field": "total", "type": "xsd:integer"},
                },
            },
            {"node": "{a}", "properties": {"ex:stray": "total"}},
        ]
    },
}
DOUBLE = {
    "generator": "include/sums.py:double",
    "inputs": [{"linked_by": "ex:double", "node": "a", "columns": {"n": "ex:n"}}],
    "ingest": {
        "transformations": [
            {
                "node": "ex:double/{a}",
                "class": "ex:Double",
                "properties": {"ex:n": {"field": "n", "type": "xsd:integer"}},
            },
            {"edge": "ex:double", "from": "{a}", "to": "ex:double/{a}"},
        ]
    },
}
TOTALS = "SELECT ?x { [] ex:total ?x }"


def sums(project, double=DOUBLE, **keys):
    project.write("include/sums.py", FUNCTIONS)
    project.write(
        "include/data/n.ttl", HEADER + "".join(f"ex:k{n} ex:n {n} ; rdfs:label 'k{n}' ." for n in range(1, 6))
    )
    project.spec("data", kind="map", sources="include/data/n.ttl")
    project.run()
    project.spec("live", kind="federation", datasets="data", classes={"ex:Sum": SUM, "ex:Double": double}, **keys)
    return project


def numbers(asked):
    return sorted(int(row[0].split('"')[1]) for row in asked.rows if row[0])


@pytest.mark.parametrize(
    ("where", "expected", "sizes"),
    [
        ("[ ex:left ex:k1 ; ex:right ex:k2 ; ex:total ?x ]", [3], ["1 row and 1 row"]),
        (
            "?s a ex:Sum ; ex:left ?a ; ex:right ?b ; ex:total ?x FILTER(?a = ex:k1 && ?x > 4)",
            [5, 6],
            ["1 row and 5 rows"],
        ),
        ("?a ex:n ?n FILTER(?n < 3) OPTIONAL { ?a ex:double/ex:n ?x }", [2, 4], ["2 rows"]),
        ("?a rdfs:label 'k4' ; ex:double ?d OPTIONAL { ?d ex:n ?x }", [8], ["1 row"]),
        ("?a rdfs:label [] ; ex:n ?x FILTER NOT EXISTS { ?a ex:double/ex:n ?y FILTER(?y > 4) }", [1, 2], ["5 rows"]),
        (
            "?s ex:total ?x { ?s ex:left ex:k1 ; ex:right ex:k1 } UNION { ?s ex:left ex:k2 ; ex:right ex:k2 }",
            [2, 4],
            ["1 row and 1 row"] * 2,
        ),
        ("[ ex:left ?d ; ex:right ex:k1 ; ex:total ?x ] . ex:k3 ex:double ?d", [7], ["1 row", "1 row and 1 row"]),
        ("ex:k3 ex:double/ex:double/ex:double/ex:n ?x", [24], ["1 row"] * 3),
        ("VALUES ?b { ex:k1 ex:k2 } ex:k1 ex:double ?a . ?b ex:double ?d . ?d ex:n ?x", [2, 4], ["1 row"] * 2),
        ("?a rdfs:label 'none' ; ex:double/ex:n ?x", [], []),
        ("ex:k1 ex:n ?x", [1], []),
        ("ex:k1 ex:n ?x OPTIONAL { ?c a owl:Class ; rdfs:subClassOf ex:Sum }", [1], []),
        ("[ ex:left ex:k1 ; ex:right ex:k2 ] . ex:k1 ex:stray ?x", [], ["1 row and 1 row"]),
    ],
)
def test_generators_get_only_the_rows_that_the_query_admits(project, where, expected, sizes):
    found = ask(sums(project), f"SELECT ?x {{ {where} }}")
    assert numbers(found) == expected
    assert [call.detail.partition(" for")[0] for call in found.report.calls] == sizes
    assert not found.report.warnings


@pytest.mark.parametrize("tail", ["ORDER BY ?b LIMIT 2", "GROUP BY ?s HAVING (MAX(STR(?b)) < STR(ex:k3))"])
def test_links_within_a_subquery_are_not_missed(project, tail):
    text = f"SELECT ?x {{ ?s a ex:Sum ; ex:total ?x {{ SELECT ?s {{ ?s ex:left ex:k1 ; ex:right ?b }} {tail} }} }}"
    sums(project, query=text, **{"as": "ann"})
    assert quadflow.Project(project.root).run("live").summary.startswith("1 call;")
    found = ask(project, text)
    assert (numbers(found), found.report.warnings) == ([2, 3], [])


def test_a_table_that_is_cut_at_the_limit_is_not_taken_for_whole(project):
    text = (
        "SELECT ?x { { ex:k1 ex:double/ex:n ?x } UNION { VALUES ?a { ex:k1 ex:k2 ex:k3 ex:k4 } ?a ex:double/ex:n ?x } }"
    )
    with pytest.raises(UsageError, match="more than 2 combinations"):
        ask(sums(project, most_inputs=2), text)


@pytest.mark.parametrize("node", ["_:", "_:{a} {b}", "ex:sum/{$row}"])
def test_two_calls_to_one_generator_make_each_member_once(project, node):
    member = SUM["ingest"]["transformations"][0] | {"node": node}
    classes = {"ex:Sum": SUM | {"ingest": {"transformations": [member]}}}
    sums(project).spec("live", kind="federation", datasets="data", classes=classes)
    branch = "{{ VALUES ?a {{ {0} }} VALUES ?b {{ {0} }} [ ex:left ?a ; ex:right ?b ; ex:total ?x ] }}".format
    found = ask(project, f"SELECT ?x {{ {branch('ex:k1 ex:k2')} UNION {branch('ex:k2 ex:k5')} }}")
    assert (numbers(found), len(found.report.calls)) == ([2, 3, 3, 4, 4, 7, 7, 10], 2)


def test_a_generator_gets_literals_as_they_are_spelled(project):
    sums(project).write("include/data/n.ttl", HEADER + 'ex:k1 ex:n "007"^^xsd:integer .')
    project.write("include/sums.py", FUNCTIONS.replace('rows["n"].astype(int) * 2', 'rows["n"] + "0"'))
    project.run()
    printed = project.invoke(
        "query", "--federation", "live", "--format", "csv", "SELECT ?x { ex:k1 ex:double/ex:n ?x }"
    )
    assert printed.stdout.split() == ["x", "0070"]


def test_skipped_values_are_reported_and_show_in_the_status(project):
    node, edge = DOUBLE["ingest"]["transformations"]
    node = node | {"on_error": "skip-value", "properties": {"ex:n": {"field": "n", "type": "xsd:boolean"}}}
    keys = {"query": "CONSTRUCT WHERE { ex:k1 ex:double ?d }", "as": "ann"}
    sums(project, DOUBLE | {"ingest": {"transformations": [node, edge]}}, **keys)
    assert "ex:Double: bad values were skipped in 1 row" in project.invoke("run", "live").stderr
    assert "skipped values" in project.invoke("status", "live").stdout
    project.write("include/ontologies/o.ttl", HEADER + "ex:Twice rdfs:subClassOf ex:Double .")
    assert "behind include/ontologies/" in project.invoke("status", "live").stdout


def test_a_missing_link_is_refused_unless_the_answer_may_be_partial(project):
    text = "SELECT ?x { ?s ex:left ex:k1 ; ex:total ?x }"
    found = ask(sums(project, query=text), text, partial=True)
    assert found.rows == []
    assert found.report.warnings == [
        "No ex:Sum can be generated for ?s: the query lacks the link to an input, `?s ex:right ...`."
    ]
    with pytest.raises(QuadflowError, match="lacks the link"):
        project.run("live")
    with pytest.raises(UsageError, match="lacks the link"):
        project.invoke("query", "--federation", "live", text)


@pytest.mark.parametrize(
    "where",
    [
        "?s ex:left+ ?a",
        "?s ex:left|ex:other ?a",
        "?s a/rdfs:subClassOf* ex:Sum",
        "VALUES ?c { ex:Sum } ?s a ?c",
        "ex:some ex:left ex:k1 ; ex:right ex:k1",
    ],
)
def test_a_class_that_cannot_be_generated_as_asked_is_refused(project, where):
    with pytest.raises(UsageError, match=r"No ex:Sum can be generated\."):
        ask(sums(project), f"SELECT * {{ {where} }}")


def test_a_dataset_that_uses_the_links_too_does_not_hide_the_class(project):
    sums(project).write(
        "include/data/n.ttl", HEADER + "ex:k1 ex:n 1 . [] ex:left ex:k1 ; ex:right ex:k1 ; ex:total 9 ."
    )
    project.run()
    assert numbers(ask(project, TOTALS.replace("[]", "[ ex:left ex:k1 ; ex:right ex:k1 ]"))) == [2, 9]


def test_generators_that_need_each_other_are_refused(project):
    with pytest.raises(UsageError, match="No generator can be called first"):
        ask(sums(project), "SELECT * { ?a ex:double ?b . ?b ex:double ?a }")


def test_an_input_without_an_iri_is_refused(project):
    sums(project).write("include/data/n.ttl", HEADER + "[] ex:n 1 .")
    project.run()
    with pytest.raises(QuadflowError, match="The column 'a' of a generator's table needs IRIs"):
        ask(project, "ASK { ?a ex:double ?d }")


def test_too_many_combinations_are_refused(project):
    with pytest.raises(UsageError, match="more than 24 combinations"):
        ask(sums(project, most_inputs=24), "SELECT * { ?s ex:left ?a ; ex:right ?b }")


@pytest.mark.parametrize(("function", "cause"), [("slow", "within the deadline of 0.2 s"), ("broken", "no such luck")])
def test_a_generator_that_fails_is_named(project, function, cause):
    sums(project, DOUBLE | {"generator": f"include/sums.py:{function}"}, deadline=0.2 if function == "slow" else 60)
    text = "SELECT ?x { ex:k1 ex:n ?x OPTIONAL { ex:k1 ex:double ?d } }"
    with pytest.raises(QuadflowError, match=f"ex:Double: .*{cause}"):
        ask(project, text)
    found = ask(project, text, partial=True)
    assert numbers(found) == [1]
    assert cause in found.report.missing[0]


def test_explaining_calls_no_generator(project, http):
    sums(project, DOUBLE | {"generator": f"{http.url}/double"})
    printed = project.invoke(
        "query", "--federation", "live", "--explain", "ASK { ?a rdfs:label 'k2' ; ex:double ?d }"
    ).stdout
    assert "Generate ex:Double for ?d." in printed and '"k2" .' in printed
    assert f"planned: ex:Double, at {http.url}/double" in printed
    assert not http.requests


def test_the_value_of_a_thing_can_be_a_generators_input(project, http):
    mapping = '[ map:key "value" ; map:predicate ex:n ]'
    project.write("include/things/t.ttl", HEADER + value("t1", mappings=mapping) + value("t2", mappings=mapping))
    sums(project, things="include/things/t.ttl", gateway=http.url, neighbourhoods={"ann": "*"})
    for oid in ("t1", "t2"):
        serve(http, oid, {"value": 21})
    found = ask(project, "SELECT ?x { ex:t1 wot:providesInteractionPattern/core:hasValue/ex:double/ex:n ?x }")
    assert numbers(found) == [42]


def test_a_property_that_things_or_other_classes_share_is_no_missing_link(project, http):
    total = '[ map:key "value" ; map:predicate ex:total ]'
    project.write("include/things/t.ttl", HEADER + value("t1", mappings=total))
    serve(http, "t1", {"value": 21})
    found = ask(sums(project, things="include/things/t.ttl", gateway=http.url, neighbourhoods={"ann": "*"}), TOTALS)
    assert (numbers(found), found.report.warnings) == ([21], [])
    sums(project, DOUBLE | {"inputs": [{"link": "ex:left", "node": "a"}, {"link": "ex:middle", "node": "b"}]})
    found = ask(project, TOTALS.replace("[]", "[ ex:left ex:k1 ; ex:right ex:k1 ]"))
    assert (numbers(found), found.report.warnings) == ([2], [])


def test_what_is_generated_rules_things_out(project, http):
    project.write(
        "include/things/t.ttl", HEADER + "".join(f"{value(f't{n}')} ex:t{n} ex:at ex:k{n} ." for n in (1, 2, 3))
    )
    sums(project, things="include/things/t.ttl", gateway=http.url, neighbourhoods={"ann": "*"})
    serve(http, "t2", {"value": 21})
    text = "SELECT ?x { [ ex:at/ex:double/ex:n 4 ] wot:providesInteractionPattern/core:hasValue/core:literalValue ?x }"
    found = ask(project, text)
    assert numbers(found) == [21]
    assert [call.kind for call in found.report.calls] == ["generator", "thing"]
    assert len(ask(project, text, explain=True).report.calls) == 1 + 3


def test_the_answer_is_that_over_all_that_could_be_generated(project):
    rng, live = random.Random(0), federation(sums(project))
    everything = Store()
    data = (project.root / "include/data/n.ttl").read_text()
    pairs = [(a, b) for a in range(1, 6) for b in range(1, 6)]
    made = (f"[] a ex:Sum ; ex:left ex:k{a} ; ex:right ex:k{b} ; ex:total {a + b} ." for a, b in pairs)
    everything.load(data + "".join(made), RdfFormat.TURTLE)

    def part(depth):
        a, b = (rng.choice(["?a", "?a", "?b", "?c", "ex:k2"]) for _ in "ab")
        x, n = rng.choice(["?x", "?y"]), rng.randrange(1, 7)
        simple = [f"[ ex:left {a} ; ex:right {b} ; ex:total {x} ] ."] * 3
        simple += [
            f"{a} ex:n {x} .",
            f"{a} rdfs:label 'k{n}' .",
            f"FILTER({x} < {n})",
            "FILTER(?a != ?b)",
            "VALUES ?b { ex:k1 }",
        ]
        if not depth or rng.random() < 0.6:
            return rng.choice(simple)
        if rng.random() < 0.25:
            return f"{{ SELECT ?a (COUNT(*) AS ?y) {group(depth - 1)} GROUP BY ?a }}"
        return rng.choice(["OPTIONAL", "MINUS", "FILTER NOT EXISTS", f"{group(0)} UNION"]) + group(depth - 1)

    def group(depth):
        return "{ " + " ".join(part(depth) for _ in range(rng.choice([1, 2, 3]))) + " }"

    narrowed = 0
    for text in (f"SELECT ?a ?b ?x {group(2)}" for _ in range(60)):
        found = ask(live, text)
        assert found.bag == bag(everything.query(text, prefixes=live.spec.all_prefixes)), text
        narrowed += bool(found.bag) and any("5 rows and 5" not in call.detail for call in found.report.calls)
    assert narrowed > 5


CONFIG = """@prefix : <http://research.ge.com/semtk/fdcServices#> .
[] a :FdcConfig ; :fdcClass ex:Double ; :serviceURL "URL/double" ; :ingestNodegroupId "doubles" ; :input [
  :inputIndex 1 ; :subgraphLink [ :subjectClass ex:Box ; :predicateProp ex:double ; :objectClass ex:Double ] ;
  :param [ :columnName "box" ; :classURI ex:Box ], [ :columnName "n" ; :classURI ex:Item ; :propertyURI ex:n ] ] ."""


@pytest.mark.parametrize(("where", "row"), [("?b ex:spare ?i . ?i a ex:Item .", "2"), ("", "1")])
def test_a_param_of_another_class_comes_from_the_query_or_else_along_the_ontology(project, where, row):
    project.write("include/ontologies/o.ttl", HEADER + "ex:holds rdfs:domain ex:Box ; rdfs:range ex:Item .")
    data = "ex:b a ex:Box ; ex:holds [ a ex:Item ; ex:n 1 ] ; ex:spare [ a ex:Item ; ex:n 2 ] ."
    project.write("include/data/n.ttl", HEADER + data)
    project.spec("data", kind="map", sources="include/data/n.ttl")
    project.run()
    project.write("include/c.ttl", HEADER + CONFIG.replace("URL/", "http://127.0.0.1/"))
    project.spec("live", kind="federation", datasets="data", fdc="include/c.ttl")
    step = ask(project, f"SELECT * {{ {where} ?b ex:double ?d }}", explain=True).report.plan[1]
    table = quadflow.Project(project.root).query(step[step.index("SELECT") :], as_text=True)
    assert table.to_numpy().tolist() == [["http://example.org/b", row]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (":objectClass ex:Double", ":objectClass ex:Other", "neither its subjectClass nor its objectClass"),
        (":inputIndex 1 ;", "", "needs one inputIndex"),
        ("URL/", "ftp://x/", "its serviceURL is not an http address"),
        (":FdcConfig", ":Other", "has no FdcConfig"),
    ],
)
def test_a_bad_configuration_is_explained(project, old, new, message):
    project.write("include/c.ttl", HEADER + CONFIG.replace(old, new).replace("URL/", "http://127.0.0.1/"))
    project.spec("live", kind="federation", fdc="include/c.ttl")
    with pytest.raises(SpecError, match=message):
        project.compile("live")
