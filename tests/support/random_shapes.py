"""Random SHACL shapes, and data for them."""

from support.projects import EX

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
