"""A CONSTRUCT and an autocomplete index over a million triples, beside a script on Oxigraph alone."""

import random
import string
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.support.harness import Bench, Cost, Growth, Row, measure, quadflow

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


def run(bench: Bench) -> Iterator[Row | Growth]:
    def ours(project: Path, name: str) -> Cost:
        return quadflow(project, "run", name, "--set", "full=true")

    project, larger = _project(bench, NODES), _project(bench, 10 * NODES)
    for name, job, query in [("children", "A CONSTRUCT", QUERY), ("names", "An autocomplete index", PREFIXES)]:
        theirs = bench.median(partial(measure, [sys.executable, "-c", SCRIPT, query], project))
        yield Row(f"{job} by Oxigraph, from and to N-Triples, {NODES:,} nodes", theirs)
        yield Growth(job, NODES, "nodes", bench.median(partial(ours, project, name)), ours(larger, name))


def _project(bench: Bench, nodes: int) -> Path:
    """Each node has five properties, of which a job reads one."""
    project, chance = bench.project(f"deriving-{nodes}", SPECS), random.Random(1)
    with (project / "nodes.nt").open("w") as file:
        for node in range(nodes):
            name = "".join(chance.choices(string.ascii_letters, k=9))
            values = {"name": f'"{name}"', "parent": f"<urn:n{node // 10}>", **{key: f'"{key}{node}"' for key in "abc"}}
            file.writelines(f"<urn:n{node}> <urn:{key}> {value} .\n" for key, value in values.items())
    quadflow(project, "run", "nodes")
    return project
