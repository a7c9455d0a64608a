"""A CONSTRUCT and an autocomplete index over a million triples, beside a script on Oxigraph alone."""

import random
import string
import sys
from collections.abc import Iterator

from benchmarks.harness import Bench, Cost, Row, measure, quadflow

NODES = 200_000
QUERY = "CONSTRUCT { ?parent <urn:child> ?node } WHERE { ?node <urn:parent> ?parent }"
PREFIXES = """
CONSTRUCT { ?node <urn:name> ?name ; ?p ?prefix } WHERE {
  ?node <urn:name> ?name VALUES (?p ?n) { (<urn:p2> 2) (<urn:p3> 3) (<urn:p4> 4) }
  FILTER(STRLEN(?name) >= ?n) BIND(LCASE(SUBSTR(?name, 1, ?n)) AS ?prefix)
}"""
SCRIPT = """
import sys, pyoxigraph
store = pyoxigraph.Store()
store.bulk_load(path="nodes.nt")
store.query(sys.argv[1]).serialize("out.nt")
"""
SPECS = {
    "include/specs/nodes.yaml": "{kind: map, sources: [nodes.nt]}",
    "include/specs/children.yaml": f"{{kind: derive, datasets: nodes, query: '{QUERY}'}}",
    "include/specs/names.yaml": "{kind: derive, datasets: nodes, autocomplete: {properties: 'urn:name'}}",
}


def run(bench: Bench) -> Iterator[Row]:
    project, chance = bench.project("deriving", SPECS), random.Random(1)
    with (project / "nodes.nt").open("w") as file:
        for node in range(NODES):
            name = "".join(chance.choices(string.ascii_letters, k=9))
            values = {"name": f'"{name}"', "parent": f"<urn:n{node // 10}>", **{key: f'"{key}{node}"' for key in "abc"}}
            file.writelines(f"<urn:n{node}> <urn:{key}> {value} .\n" for key, value in values.items())
    quadflow(project, "run", "nodes")

    def ours(name: str) -> Cost:
        return bench.median(lambda: quadflow(project, "run", name, "--set", "full=true"))

    def theirs(query: str) -> Cost:
        return bench.median(lambda: measure([sys.executable, "-c", SCRIPT, query], project))

    yield Row(f"A CONSTRUCT over one of five properties of {NODES:,} nodes", ours("children"))
    yield Row("The same by Oxigraph, from and to N-Triples", theirs(QUERY))
    yield Row(f"An autocomplete index of {NODES:,} names", ours("names"))
    yield Row("The same by Oxigraph", theirs(PREFIXES))
