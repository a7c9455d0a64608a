"""A pruned answer equals that over everything allowed, which is written out here without the planner."""

import random

import pytest

from quadflow.kinds.federation import workers
from quadflow.query.request import QueryRequest
from quadflow.sparql.engine.answers import answer
from quadflow.sparql.parser import parse
from support.depth import DEPTH
from support.things import HEADER, ask, bag, federate, federation, graph_of, serve, value

NESTED = """[ map:key "value" ; map:predicate core:literalValue ],
  [ map:key "parts" ; map:predicate ex:part ; map:targetClass ex:Part ; map:valuesTransformedBy [
      map:hasAccessMapping [ map:hasMapping [ map:key "n" ; map:predicate ex:n ] ] ] ]"""
LINKING = '[ a map:ObjectPropertyMapping ; map:key "to" ; map:predicate ex:sees ]'
DATA = """ex:r0 ex:floor 0 ; rdfs:label "t1" . ex:r1 ex:floor 1 . ex:t2 ex:floor 2 ; ex:near ex:r0 .
    ex:A rdfs:subClassOf ex:B . ex:r1 core:literalValue 1 ; a ex:A ."""
ALLOWED = range(6)


def world(project, http, rng):
    """Returns all that `ann` may see. The things 6 and 7 are not hers."""
    described, seen = [], [DATA]
    for n in range(8):
        stated = [f'ex:t{n} a wot:Thing, ex:{"AB"[n % 2]} ; rdfs:label "t{n}" ; ex:room ex:r{rng.randrange(3)} .']
        number, near, target = rng.randrange(3), rng.randrange(8), rng.randrange(8)
        reply, live = {"value": number}, f"ex:t{n}-temp-v core:literalValue {number} ."
        if n % 3 == 0:
            stated.append(value(f"t{n}", mappings=NESTED))
            reply["parts"] = [{"n": 1}, {"n": n}]
            live += f"ex:t{n}-temp-v ex:part [ a ex:Part ; ex:n 1 ], [ a ex:Part ; ex:n {n} ] ."
        else:
            stated.append(value(f"t{n}"))
        serve(http, f"t{n}", reply)
        if n % 2:
            stated.append(value(f"t{n}", "eye", LINKING))
            serve(http, f"t{n}", {"to": f"http://example.org/t{target}"}, "eye")
            live += f"ex:t{n}-eye-v ex:sees ex:t{target} ." * (target in ALLOWED)
        link = f"ex:t{n} ex:near ex:t{near} ."
        described += [*stated, link]
        seen += [*stated, live, link * (near in ALLOWED)] if n in ALLOWED else []
    project.write("include/data/rooms.ttl", HEADER + DATA)
    project.spec("rooms", kind="map", sources="include/data/rooms.ttl")
    project.run("rooms")
    neighbourhoods = {"ann": [f"t{n}" for n in ALLOWED]}
    federate(project, *described, gateway=http.url, neighbourhoods=neighbourhoods, datasets=["rooms"])
    return graph_of(HEADER + "\n".join(seen))


class Queries:
    """Variables are few and reused at every depth, so many queries are not well designed."""

    def __init__(self, rng):
        self.rng = rng

    def pick(self, *options):
        return self.rng.choice(options)

    def pattern(self):
        t, u = self.rng.sample(["?t", "?t", "?u", "?u", f"ex:t{self.rng.randrange(8)}"], 2)
        v, x = self.pick("?v", "?w"), self.pick("?x", "?x", "?y", "1")
        held = "wot:providesInteractionPattern/core:hasValue"
        return self.pick(
            f"{t} {held} {v} . {v} core:literalValue {x}",
            f"{t} {held}/core:literalValue {x}",
            f"{t} {held}/core:literalValue {x}",
            f"{x} ^core:literalValue {v}",
            f"{t} {held} [ ex:part [ a ex:Part ; ex:n {x} ] ]",
            f"{t} {held}/ex:sees {u}",
            f"{t} {held} {v} . {v} {self.pick('?p', '!a', '(ex:sees|core:literalValue)', '!(a|^ex:room)')} {x}",
            f"{t} ({held}/ex:sees){self.pick('+', '*', '?')} {u}",
            f"{v} (ex:part/ex:n|core:literalValue) {x}",
            f"{t} ex:near{self.pick('', '+', '*')} {u}",
            f"{t} a{self.pick('', '/rdfs:subClassOf*')} ex:{self.pick('A', 'B', 'Part')}",
            f"{t} ex:room {self.pick('?r', 'ex:r0', 'ex:r1')}",
            f"{t} ex:room/ex:floor {x}",
            f"{t} rdfs:label {self.pick('?l', chr(34) + 't1' + chr(34))}",
            f"{t} ?p {u}",
        )

    def test(self, depth):
        return self.pick(
            "?x > 0",
            "?x<2 && ?y>-1.5",
            "!BOUND(?u)",
            "!BOUND(?x) || ?t = ex:t1",
            "?t != ?u && ?x != 1",
            "?t IN (ex:t0, ex:t3, ex:t7)",
            'regex(?l, "[12]")',
            "COALESCE(?r, ex:r0) = ex:r0",
            f"{self.pick('', 'NOT ')}EXISTS {self.group(depth - 1)}",
        )

    def part(self, depth):
        kinds = (
            ["pattern"] * 5
            + ["values"]
            + ["OPTIONAL", "OPTIONAL", "MINUS", "UNION", "filter", "filter", "", "select"] * (depth > 0)
        )
        match self.rng.choice(kinds):
            case "pattern":
                return f"{self.pattern()} ."
            case "values":
                return self.pick(
                    "VALUES ?t { ex:t0 ex:t1 }", "VALUES (?u ?x) { (ex:t3 UNDEF) (ex:t1 1) }", "{ BIND(ex:t3 AS ?t) }"
                )
            case "UNION":
                return f"{self.group(depth - 1)} UNION {self.group(depth - 1)}"
            case "filter":
                return f"FILTER({self.test(depth)})"
            case "select":
                head, tail = self.pick(
                    ("DISTINCT ?t ?x", ""),
                    ("?u", ""),
                    ("*", ""),
                    ("?t (COUNT(*) AS ?y)", "GROUP BY ?t"),
                    ("(COUNT(?x) AS ?y)", ""),
                    ("DISTINCT ?t", "ORDER BY DESC(?t) LIMIT 2"),
                )
                inner = self.group(depth - 1)
                return f"{{ SELECT {head} {f'{{ {inner} FILTER(isIRI(?t)) }}' if 'LIMIT' in tail else inner} {tail} }}"
            case word:
                return f"{word} {self.group(depth - 1)}"

    def group(self, depth):
        return "{ " + " ".join(self.part(depth) for _ in range(self.pick(1, 2, 2, 3) if depth >= 0 else 0)) + " }"

    def query(self):
        group = self.group(2)
        return self.pick(
            *[f"SELECT ?t ?u ?v ?x ?y {group}"] * 4,
            f"SELECT ?t (COUNT(?x) AS ?n) {group} GROUP BY ?t HAVING (COUNT(*) > 1)",
            f"SELECT ?t ?x (EXISTS {self.group(0)} AS ?e) {group} VALUES ?t {{ ex:t1 ex:t4 }}",
            f"ASK {group}",
        )


@pytest.mark.parametrize("seed", range(DEPTH))
@pytest.mark.parametrize("name", ["live", "client"])
def test_the_pruned_answer_is_the_whole_answer(project, http, seed, name):
    rng = random.Random(f"{name} {seed}")
    everything, server = world(project, http, rng), federation(project)
    prefixes = server.spec.query_prefixes({})
    http.routes["/discovery"] = lambda request: workers.ted(server, "ann", QueryRequest(request.body.decode()), None)
    project.spec(
        "client", kind="federation", discovery=http.url, gateway=http.url, neighbourhoods={"ann": "*"}, datasets="rooms"
    )
    asked, queries, answered, pruned = federation(project, name), Queries(rng), 0, 0
    for _ in range(40):
        text = queries.query()
        expected, found = bag(answer(parse(text, prefixes), [everything])), ask(asked, text)
        assert found.bag == expected, text
        answered += bool(expected)
        pruned += bool(expected) and 0 < sum(call.kind == "thing" for call in found.report.calls) < 6
    assert answered > 13 and pruned > 1
    assert not [request.path for request in http.requests if "t6" in request.path or "t7" in request.path]


HELD = "wot:providesInteractionPattern/core:hasValue"


@pytest.mark.parametrize(
    ("where", "calls"),
    [
        ("?t rdfs:label ?l", []),
        (f"?t a ex:Nothing ; {HELD}/core:literalValue ?x", []),
        (f"ex:t1 {HELD}/core:literalValue ?x FILTER(?x > -1.5)", ["t1/temp"]),
        (f"ex:t1 {HELD} [ ?p ?x ]", ["t1/eye", "t1/temp"]),
        (f"?t rdfs:label ?l ; {HELD}/core:literalValue ?x FILTER(?x > 0 && ?l < 't2')", ["t0/temp", "t1/temp"]),
        (
            f"?t a/rdfs:subClassOf* ex:A ; {HELD}/core:literalValue ?x",
            ["t0/temp", "t2/temp", "t4/temp"],
        ),
        (f"?t rdfs:label 't2' OPTIONAL {{ ?t {HELD}/core:literalValue ?x }}", ["t2/temp"]),
        (f"?t a ex:B ; {HELD}/ex:part/ex:n ?n", ["t3/temp"]),
        (f"?t ex:floor 2 MINUS {{ ?t {HELD}/core:literalValue 1 }}", ["t2/temp"]),
        (f"?t rdfs:label 't5' FILTER NOT EXISTS {{ ?t {HELD}/ex:sees ?u }}", ["t5/eye"]),
        (f"{{ ?t {HELD}/ex:sees ?x }} UNION {{ ?t {HELD}/ex:part ?x }} FILTER(?t = ex:t3)", ["t3/eye", "t3/temp"]),
        (f"ex:r0 rdfs:label ?l . ?t rdfs:label ?l ; {HELD}/core:literalValue ?x", ["t1/temp"]),
        (f"?t rdfs:label 't1' LATERAL {{ ?t {HELD}/core:literalValue ?x }}", ["t1/temp"]),
        (f"{{ SELECT ?t {{ ?t rdfs:label 't1' }} LIMIT 1 }} ?t {HELD}/core:literalValue ?x", ["t1/temp"]),
        (f"?t rdfs:label 't4' . GRAPH ?g {{ ?t {HELD}/core:literalValue ?x }}", []),
    ],
)
def test_only_what_can_contribute_is_called(project, http, where, calls):
    world(project, http, random.Random(0))
    planned = ask(project, f"SELECT * {{ {where} }}", explain=True).report.calls
    assert not http.requests
    ask(project, f"SELECT * {{ {where} }}")
    paths = sorted(request.path for request in http.requests)
    assert paths == [f"/objects/{name.replace('/', '/properties/')}" for name in calls]
    assert sorted(call.address for call in planned) == [http.url + path for path in paths]


@pytest.mark.parametrize(
    "text",
    [
        "DESCRIBE ex:t1-temp-v",
        "SELECT ?a { ?a ex:near* ?b }",
    ],
)
def test_where_nothing_can_be_pruned_everything_is_fetched(project, http, text):
    everything = world(project, http, random.Random(0))
    found = ask(project, text)
    assert found.bag == bag(answer(parse(text, federation(project).spec.query_prefixes({})), [everything]))
    assert len(http.requests) == 9
    assert "Nothing is pruned" in found.report.explanation()


@pytest.mark.parametrize(
    "text",
    [
        f"BASE <http://example.org/> select*{{<t1> {HELD} [core:literalValue $x].}} # ?t a ex:A",
        "PREFIX : <http://example.org/> PREFIX ex: <urn:other:>"
        f"SELECT ?x {{ :t1 {HELD} _:a.b. _:a.b core:literalValue ?x ;; }}",
        f"SELECT ?x {{ ?t rdfs:label ?l ; {HELD}/core:literalValue ?x "
        'FILTER(?l IN ("""t1""", "}\t#", \'"\'@en, 1e0)) }',
        f"SELECT ?x {{ ?t rdfs:label 't1'^^xsd:string, '\\u00741' ; {HELD}/core:literalValue ?x }} ORDER BY (?x)",
        f"CONSTRUCT {{ ?t ex:is [] ; ex:has ?x }} {{ BIND(ex:t1 AS ?t) ?t {HELD}/core:literalValue ?x }}",
        "CONSTRUCT WHERE { ex:t1-temp-v core:literalValue ?x }",
    ],
)
def test_any_spelling_of_a_query_is_pruned(project, http, text):
    world(project, http, random.Random(0))
    assert ask(project, text).bag
    assert [request.path for request in http.requests] == ["/objects/t1/properties/temp"]
