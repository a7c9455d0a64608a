"""A small project as plain values: the files that it consists of, and what each of its specs must then give.

The expectations use nothing of quadflow. Rows become triples by hand, Oxigraph answers the queries, inference applies
each axiom until nothing is new, and links come from comparing all pairs. A triple is three terms in N-Triples spelling.
"""

import json
from collections import defaultdict
from dataclasses import dataclass, field

import pyoxigraph
from rapidfuzz.distance import Levenshtein

from quadflow.rdf.vocabulary import OWL, RDF, RDF_TYPE, RDFS, XSD
from support.projects import EX

DATA = f"{EX}data/"
READS = {
    "people": [],
    "orders": [],
    "derived": ["people", "orders"],
    "inferred": ["people", "orders"],
    "links": ["people"],
}
COLUMNS = {
    "customers": ["id", "name", "born", "boss"],
    "staff": ["id", "name", "born", "boss"],
    "orders": ["id", "customer", "total", "status"],
    "returns": ["id", "customer", "total", "status"],
}
CLASSES = {"customers": "Customer", "staff": "Employee", "orders": "Order", "returns": "Order"}
QUERIES = [
    "CONSTRUCT { ?o ex:buyer ?n } { ?o ex:customer ?c . ?c ex:name ?n }",
    "CONSTRUCT { ?c a ex:Spender } { ?o ex:customer ?c ; ex:total ?t FILTER (?t > 50) }",
    "CONSTRUCT { ?x ex:knows ?y } { { ?x ex:boss ?y } UNION { ?y ex:boss ?x } }",
    "CONSTRUCT { ?c ex:spent ?sum ; ex:orders ?n ; ex:most ?max } { SELECT ?c (SUM(?t) AS ?sum) (COUNT(*) AS ?n) "
    "(MAX(?t) AS ?max) { ?o ex:customer ?c ; ex:total ?t } GROUP BY ?c }",
    "CONSTRUCT { ?c a ex:Idle } { ?c a ex:Customer FILTER NOT EXISTS { ?o ex:customer ?c ; ex:status 'open' } }",
    "CONSTRUCT { ?c ex:filedAs ?n } { ?c ex:born ?y OPTIONAL { ?c ex:boss/ex:name ?b } BIND (COALESCE(?b, ?y) AS ?n) }",
    "CONSTRUCT { ?x ex:under ?y } { ?x ex:boss+ ?y }",
]
# Each axiom, with the rule that it stands for.
AXIOMS = {
    "ex:Customer rdfs:subClassOf ex:Person": "CONSTRUCT { ?x a ex:Person } { ?x a ex:Customer }",
    "ex:Person rdfs:subClassOf ex:Agent": "CONSTRUCT { ?x a ex:Agent } { ?x a ex:Person }",
    "ex:customer rdfs:range ex:Customer": "CONSTRUCT { ?c a ex:Customer } { ?o ex:customer ?c }",
    "ex:boss rdfs:subPropertyOf ex:below": "CONSTRUCT { ?x ex:below ?y } { ?x ex:boss ?y }",
    "ex:below a owl:TransitiveProperty": "CONSTRUCT { ?x ex:below ?z } { ?x ex:below ?y . ?y ex:below ?z }",
    "ex:ordered owl:inverseOf ex:customer": "CONSTRUCT { ?c ex:ordered ?o } { ?o ex:customer ?c }",
    "ex:signedBy owl:propertyChainAxiom (ex:customer ex:boss)": "CONSTRUCT { ?o ex:signedBy ?b } "
    "{ ?o ex:customer ?c . ?c ex:boss ?b }",
}
EXCLUSIONS = [
    None,
    {"properties": "ex:status", "optional": "ex:status"},
    {"classes": "ex:Employee", "optional": "ex:Employee"},
]
_DECLARATIONS = [f"ex:{name} a owl:Class" for name in ["Customer", "Employee", "Order", "Spender", "Idle"]]
_PROPERTIES = "name born boss customer total status buyer knows spent orders most filedAs under matches"
_DECLARATIONS += [f"ex:{name} a rdf:Property" for name in _PROPERTIES.split()]
_PREFIXES = {"ex": EX, "owl": OWL, "rdf": RDF, "rdfs": RDFS, "sh": "http://www.w3.org/ns/shacl#"}
_HEAD = "".join(f"@prefix {prefix}: <{namespace}> .\n" for prefix, namespace in _PREFIXES.items())


def ex(name):
    return f"<{EX}{name}>"


def ntriples(triples):
    return "".join(sorted(f"{s} {p} {o} .\n" for s, p, o in triples))


def triples_in(text):
    return {tuple(line.removesuffix(" .").split(" ", 2)) for line in text.splitlines()}


def is_about_data(triple):
    return triple[0].startswith(f"<{DATA}")


@dataclass
class Model:
    tables: dict  # By file, rows of text in the order of `COLUMNS`.
    queries: set
    axioms: set
    targets: list
    unmapped: set = field(default_factory=set)  # Columns that the mappings leave out.
    on_conflict: str = "add"
    name_distance: int = 1
    most_total: int = 97
    exclude: dict | None = None

    def files(self):
        """By spec, the files that it is built from. The ontology is listed with each that reads it."""
        axioms = "".join(f"{axiom} .\n" for axiom in [*_DECLARATIONS, *sorted(self.axioms)])
        ontology = {"include/ontologies/o.ttl": _HEAD + axioms}
        rule = [
            {"metric": "levenshteinDistance", "path": "ex:name", "within": self.name_distance},
            {"metric": "num", "path": "ex:born", "within": 1},
        ]
        sides = {"source": {"dataset": "people", "class": "ex:Customer"}}
        sides["target"] = {"dataset": "people", "class": "ex:Employee"}
        shapes = f"""{_HEAD}ex:Shape sh:targetClass ex:Order ; sh:property
            [ sh:path ex:total ; sh:maxInclusive {self.most_total} ], [ sh:path ex:customer ; sh:class ex:Customer ],
            [ sh:path (ex:customer ex:name) ; sh:maxCount 2 ] ."""
        publish = {"datasets": list(READS), "to": self.targets, "shapes": "shapes.ttl", "max_shrink": "100%"}
        if self.exclude:
            publish["exclude"] = self.exclude
        return {
            "people": self._map_files("people", ["customers", "staff"]),
            "orders": self._map_files("orders", ["orders", "returns"]),
            "derived": _spec("derived", "derive", datasets=READS["derived"], query=sorted(self.queries)),
            "inferred": _spec("inferred", "derive", datasets=READS["inferred"], infer="owl-rl") | ontology,
            "links": _spec("links", "link", **sides, predicate="ex:matches", rule={"min": rule}),
            "out": _spec("out", "publish", **publish) | {"shapes.ttl": shapes} | ontology,
        }

    def expected(self, name, datasets):
        """A dataset's triples, given those of the datasets that it reads. Of inference, only those about the data."""
        read = set().union(*(datasets[other] for other in READS[name]))
        if name == "people":
            return self._settled(self._mapped("customers"), self._mapped("staff"))
        if name == "orders":
            return self._settled(self._mapped("orders"), self._mapped("returns"))
        if name == "derived":
            return _constructed(_store(read), self.queries)
        if name == "inferred":
            store, known = _store(read), set(read)
            while new := _constructed(store, [AXIOMS[axiom] for axiom in self.axioms]) - known:
                store.load(ntriples(new), pyoxigraph.RdfFormat.N_TRIPLES)
                known |= new
            return known - read
        return self._links(read)

    def published(self, datasets):
        triples = set().union(*datasets.values())
        if self.exclude and "classes" in self.exclude:
            hidden = _instances(triples, "Employee")
            return {(s, p, o) for s, p, o in triples if s not in hidden and o not in hidden}
        return {(s, p, o) for s, p, o in triples if not (self.exclude and p == ex("status"))}

    def violations(self, triples):
        """The focus node of each violation."""
        values, customers, found = _values(triples), _instances(triples, "Customer"), []
        for order in _instances(triples, "Order"):
            buyers = values[order, "customer"]
            found += [order for total in values[order, "total"] if int(_text(total)) > self.most_total]
            found += [order for buyer in buyers if buyer not in customers]
            if len({name for buyer in buyers for name in values[buyer, "name"]}) > 2:
                found.append(order)
        return sorted(found)

    def _map_files(self, name, tables):
        mappings, files = [], {}
        for table in tables:
            values = {"name": "name", "status": "status"}
            values |= {column: {"field": column, "type": "xsd:integer"} for column in ("born", "total")}
            values |= {column: {"iri": f"{DATA}{{{column}}}"} for column in ("boss", "customer")}
            properties = {
                f"ex:{column}": values[column] for column in COLUMNS[table][1:] if column not in self.unmapped
            }
            rule = {"node": DATA + "{id}", "class": f"ex:{CLASSES[table]}", "properties": properties}
            mappings.append({"name": table, "files": f"{table}.csv", "transformations": [rule]})
            files[f"{table}.csv"] = "".join(",".join(row) + "\n" for row in [COLUMNS[table], *self.tables[table]])
        return files | _spec(name, "map", sources=list(files), mappings=mappings, on_conflict=self.on_conflict)

    def _mapped(self, table):
        triples = set()
        for key, *cells in self.tables[table]:
            triples.add((f"<{DATA}{key}>", RDF_TYPE, ex(CLASSES[table])))
            for column, cell in zip(COLUMNS[table][1:], cells, strict=True):
                if cell and column not in self.unmapped:
                    triples.add((f"<{DATA}{key}>", ex(column), _term(column, cell)))
        return triples

    def _settled(self, first, second):
        if self.on_conflict == "add":
            return first | second
        winner, loser = (first, second) if self.on_conflict == "keep" else (second, first)
        taken = {(s, p) for s, p, _ in winner if p != RDF_TYPE}
        return winner | {(s, p, o) for s, p, o in loser if (s, p) not in taken}

    def _links(self, triples):
        values = _values(triples)

        def pairs(one, other, column):
            return [(_text(left), _text(right)) for left in values[one, column] for right in values[other, column]]

        return {
            (customer, ex("matches"), employee)
            for customer in _instances(triples, "Customer")
            for employee in _instances(triples, "Employee")
            if any(Levenshtein.distance(*names) <= self.name_distance for names in pairs(customer, employee, "name"))
            and any(abs(int(left) - int(right)) <= 1 for left, right in pairs(customer, employee, "born"))
        }


def _spec(name, kind, **keys):
    return {f"include/specs/{name}.yaml": json.dumps({"kind": kind, "prefixes": {"ex": EX}, **keys})}


def _term(column, cell):
    if column in ("boss", "customer"):
        return f"<{DATA}{cell}>"
    return f'"{cell}"^^<{XSD}integer>' if column in ("born", "total") else f'"{cell}"'


def _text(literal):
    return literal.split('"')[1]


def _values(triples):
    values = defaultdict(list)
    for s, p, o in triples:
        values[s, p[1:-1].removeprefix(EX)].append(o)
    return values


def _instances(triples, name):
    return {s for s, p, o in triples if (p, o) == (RDF_TYPE, ex(name))}


def _store(triples):
    store = pyoxigraph.Store()
    store.load(ntriples(triples), pyoxigraph.RdfFormat.N_TRIPLES)
    return store


def _constructed(store, queries):
    return {tuple(map(str, triple)) for query in queries for triple in store.query(query, prefixes=_PREFIXES)}
