"""Seeded random SHACL shapes and data: against pySHACL, and with recursion against a search for the fixpoint.

They keep clear of where pySHACL departs from the standard: ordering values of different kinds, inverses of longer
paths, warnings in nested SHACL shapes, and rdf:type in closed ones.
"""

import random
from collections import Counter

import pyshacl
import pytest
from rdflib import Graph

from support.depth import DEPTH
from support.projects import EX
from support.random_shapes import LINKS, RandomShapes, random_data
from support.shacl import FIELDS, HEAD, Description, validate_text


@pytest.mark.parametrize("seed", range(10 * DEPTH))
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
