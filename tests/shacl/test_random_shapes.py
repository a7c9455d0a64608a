"""Seeded random SHACL shapes and data: against pySHACL, and with recursion against a search for the fixpoint.

They keep clear of where pySHACL departs from the standard: ordering values of different kinds, inverses of longer
paths, warnings in nested SHACL shapes, and rdf:type in closed ones.
"""

import random
from collections import Counter

import pyshacl
import pytest
from rdflib import Graph

from support.projects import EX
from support.shacl import FIELDS, HEAD, Description, validate_text

NODES = [f":n{number}" for number in range(6)]
CLASSES, LINKS = [":A", ":B", ":C"], [":p", ":q"]
NUMBERS = ["1", "2", "3", "2.5", "-7"]
TEXTS = ['"a"', '"ab"', '""', '"a"@en', '"b"@en', '"Ab"@en-gb', '"a"@de']
QUERY = f"SELECT DISTINCT $this {{ $this <{EX}i> ?i FILTER NOT EXISTS {{ $this <{EX}j> ?i }} }}"


def random_data(rng):
    pools = {":p": NODES, ":q": NODES, ":i": NUMBERS, ":j": NUMBERS, ":t": TEXTS + NUMBERS + NODES, "a": CLASSES}
    triples = [f"{rng.choice(CLASSES)} rdfs:subClassOf {rng.choice(CLASSES)} ."]
    for node in NODES:
        for predicate, pool in pools.items():
            triples += [f"{node} {predicate} {value} ." for value in rng.sample(pool, rng.choice([0, 1, 1, 2, 3]))]
    return "\n".join(triples)


class RandomShapes:
    def __init__(self, rng):
        self.rng, self.statements = rng, []

    def named(self, body):
        self.statements.append(f":S{len(self.statements)} {body} .")
        return f":S{len(self.statements) - 1}"

    def path(self, depth):
        link = self.rng.choice(LINKS)
        if not depth or self.rng.random() < 0.5:
            return self.rng.choice([link, link, f"[ sh:inversePath {link} ]"])
        first, second = self.path(depth - 1), self.path(depth - 1)
        repeated = [f"[ sh:{name}Path {first} ]" for name in ("zeroOrMore", "oneOrMore", "zeroOrOne")]
        return self.rng.choice([f"({first} {second})", f"[ sh:alternativePath ({first} {second}) ]", *repeated])

    def on_values(self, depth):
        choice = self.rng.choice
        if depth and self.rng.random() < 0.6:
            name = choice(["node", "not", "and", "or", "xone", "property", "property"])
            if name in ("and", "or", "xone"):
                return f"sh:{name} ({self.node_shape(depth - 1)} {self.property_shape(depth - 1)})"
            return f"sh:{name} {(self.property_shape if name == 'property' else self.node_shape)(depth - 1)}"
        return choice(
            [
                f"sh:class {choice(CLASSES)}",
                f"sh:datatype {choice(['xsd:integer', 'xsd:string', 'rdf:langString'])}",
                f"sh:nodeKind sh:{choice(['IRI', 'Literal', 'BlankNodeOrIRI'])}",
                f"sh:in ({' '.join(self.rng.sample(NODES + NUMBERS + TEXTS, 8))})",
                f"sh:hasValue {choice(NODES)}",
                f"sh:{choice(['min', 'max'])}Length {choice([1, 2])}",
                f'sh:pattern "{choice(["^a", "b$", "[0-3]"])}" ; sh:flags "{choice("is")}"',
                f'sh:languageIn ("{choice(["en", "de"])}")',
                f"sh:closed true ; sh:ignoredProperties (rdf:type :i :j {choice([':p :q', ':p :t', ':q :t'])})",
                f'sh:sparql [ sh:select "{QUERY}" ]',
            ]
        )

    def node_shape(self, depth):
        return self.named(f"a sh:NodeShape ; {self.on_values(depth)}")

    def property_shape(self, depth):
        choice = self.rng.choice
        if self.rng.random() < 0.25:
            limit = f"sh:{choice(['min', 'max'])}{choice(['In', 'Ex'])}clusive {choice(NUMBERS)}"
            pair = f"sh:{choice(['lessThan', 'lessThanOrEquals', 'equals', 'disjoint'])} :j"
            return self.named(f"a sh:PropertyShape ; sh:path :i ; {limit} ; {pair}")
        extra = choice([f"sh:minCount {choice([1, 2])}", f"sh:maxCount {choice([1, 2])}", "sh:uniqueLang true"])
        if depth and self.rng.random() < 0.3:
            extra = f"sh:qualifiedValueShape {self.node_shape(depth - 1)} ; sh:qualified{choice(['Min', 'Max'])}Count 1"
        return self.named(
            f"a sh:PropertyShape ; sh:path {choice([':t', self.path(2)])} ; {extra} ; {self.on_values(depth)}"
        )

    def text(self):
        choice = self.rng.choice
        for _ in range(4):
            shape = choice([self.node_shape, self.property_shape])(2)
            targets = [f"Class {choice(CLASSES)}", f"Node {choice(NODES)}", "SubjectsOf :p", "ObjectsOf :t"]
            self.statements.append(f"{shape} sh:target{choice(targets)} ; sh:target{choice(targets)} .")
        return "\n".join(self.statements)


@pytest.mark.parametrize("seed", range(30))
def test_against_pyshacl(tmp_path, seed):
    rng = random.Random(seed)
    shapes, data = RandomShapes(rng).text(), random_data(rng)
    graphs = [Graph().parse(data=HEAD + text, format="turtle") for text in (data, shapes)]
    _, theirs, _ = pyshacl.validate(graphs[0], shacl_graph=graphs[1])
    expected = Description((term.n3() for term in triple) for triple in theirs)
    assert Description.of(validate_text(tmp_path, shapes, data)).results(FIELDS) == expected.results(FIELDS), shapes


@pytest.mark.parametrize("seed", range(20))
def test_recursion_against_a_slow_search(tmp_path, seed):
    """Each SHACL shape limits how many of a node's values conform to another. Verdicts are added until none follows."""
    rng = random.Random(seed)
    nodes, names = [f"n{number}" for number in range(9)], ["A", "B", "C"]
    edges = {(node, link): rng.sample(nodes, rng.choice([0, 1, 1, 2])) for node in nodes for link in LINKS}
    marked = rng.sample(nodes, 8)
    rules = {
        name: [(link, rng.choice(names), rng.choice(["node", "node", "not", "Min", "Max"])) for link in LINKS]
        for name in names
    }

    def verdict(name, node):
        outcomes = [node in marked]
        for link, other, form in rules[name]:
            found = [known.get((other, value)) for value in edges[node, link]]
            least, most = {"node": (len(found), 9), "not": (0, 0), "Min": (1, 9), "Max": (0, 1)}[form]
            possible = {least <= found.count(True) + more <= most for more in range(found.count(None) + 1)}
            outcomes.append(possible.pop() if len(possible) == 1 else None)
        return False if False in outcomes else None if None in outcomes else True

    def leads_to(name):
        found = [other for _, other, _ in rules[name]]
        for reached in found:
            found += [other for _, other, _ in rules[reached] if other not in found]
        return set(found)

    known = {}
    for name in sorted(names, key=lambda name: len(leads_to(name) | {name})):  # What it uses comes first.
        cycle = [(other, node) for other in leads_to(name) | {name} for node in nodes if (other, node) not in known]
        for _ in cycle:
            known |= {pair: verdict(*pair) for pair in cycle}
        known |= {pair: known[pair] is not False for pair in cycle}

    def written(link, other, form):
        qualified = f"sh:qualifiedValueShape :{other} ; sh:qualified{form}Count 1"
        return f"[ sh:path {link} ; {f'sh:{form} :{other}' if form.islower() else qualified} ]"

    shapes = "".join(
        f":{name} sh:class :Marked ; sh:property {', '.join(written(*rule) for rule in rules[name])} ."
        f":Is{name} sh:node :{name} ; sh:targetNode {', '.join(f':{node}' for node in nodes)} ."
        for name in names
    )
    data = "".join(f":{node} {link} :{value} ." for (node, link), values in edges.items() for value in values)
    report = validate_text(tmp_path, shapes, data + "".join(f":{node} a :Marked ." for node in marked))
    assert Counter(report.frame().select("shape", "focus").iter_rows()) == Counter(
        (f"ex:Is{name}", EX + node) for (name, node), conforms in known.items() if not conforms
    )
