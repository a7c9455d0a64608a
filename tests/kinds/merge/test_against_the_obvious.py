"""Merging equals a slow, obvious version on seeded random graphs."""

import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from fractions import Fraction

import polars as pl

from quadflow.core.progress import unwatched
from quadflow.kinds.merge import statements
from quadflow.kinds.merge.spec import MergeSpec
from quadflow.kinds.merge.statements import SAME_AS, Merger
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.rdf.vocabulary import OWL, XSD
from quadflow.specs.validation import Surroundings
from support.depth import DEPTH

DIFFERENT = f"<{OWL}differentFrom>"


def typed(name, *texts):
    return [f'"{text}"^^<{XSD}{name}>' for text in texts]


NODES = [*(f"<urn:{name}>" for name in [1, 10, 11, 2, "a", "a/b", "B", "é", "x", "y", "z"]), "_:a", "_:b", "_:c", "_:d"]
TEXTS = ['"a"', '"ab"', '"éé"', '"b"', r'"a\n"', '"abc"', '"a"@en', '"bb"@en', '"c"@de', '"cc"@de']
NUMBERS = [*typed("integer", 9, 10, "010", -3), *typed("decimal", "9.0", 9.5), *typed("double", "1e1", "9.5")]
DATES = typed("date", "2024-01-02", "2023-12-31")
DATES += typed("dateTime", "2024-01-02T01:00:00+02:00", "2024-01-01T23:00:00Z")
VALUES = {
    "<urn:text>": TEXTS,
    "<urn:number>": [*NUMBERS, '"100"', '"9"'],
    "<urn:date>": [*DATES, '"2024-01-01 23:30:00"'],
    "<urn:node>": NODES,
    "<urn:other>": NODES + TEXTS,
}
WAYS = ["all", "first", "longest", "commonest", "least", "greatest", {"latest": "urn:date"}]


@dataclass
class Listed:
    """What merging asks of a dataset."""

    quads: list

    @property
    def predicates(self):
        return dict(self.scan().collect()["p"].value_counts().iter_rows())

    def scan(self, predicates=None):
        rows = [quad for quad in self.quads if predicates is None or quad[2] in predicates]
        return pl.LazyFrame(rows, schema=QUAD_SCHEMA, orient="row")

    def frames(self, columns):
        return self.scan().select(columns).collect().iter_slices(7)


def random_case(chance):
    graphs = chance.choice([[None], [None, "<urn:g>", "<urn:h>"]])
    datasets = {}
    for name in "abc"[: chance.randint(1, 3)]:
        subjects = chance.sample(NODES, chance.randint(1, 8))
        predicates = chance.choices(list(VALUES), k=chance.randint(0, 50))
        datasets[name] = [tuple(map(chance.choice, [graphs, subjects, [p], VALUES[p]])) for p in predicates]
    datasets["a"].append((None, NODES[0], "<urn:date>", DATES[0]))
    pairs = [SAME_AS] * chance.randint(0, 10) + [DIFFERENT] * chance.randint(0, 1)
    links = [(None, chance.choice(NODES), p, chance.choice(NODES)) for p in pairs]
    keys = {"kind": "merge", "datasets": list(datasets), "links": chance.choice(["links", "a"])}
    datasets[keys["links"]] = datasets.get(keys["links"], []) + links
    keys["choose"] = {p[1:-1]: chance.choice(WAYS[:4] if "other" in p or "node" in p else WAYS) for p in VALUES}
    return keys | {"max_cluster_size": chance.randint(3, 9), "graph": chance.choice([None, None, "urn:all"])}, datasets


def text(term):
    return term[1:].rpartition('"')[0].replace(r"\n", "\n") if term[0] == '"' else term.strip("<>")


def value(term, reads_text=True):
    if "^^" not in term and not (reads_text and text(term)[0].isdigit()):
        return text(term) if reads_text else term
    if text(term).startswith("202"):
        moment = datetime.fromisoformat(text(term))
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return Fraction(text(term))


def node_names(keys, datasets):
    united = [datasets[name] for name in keys["datasets"]]
    clusters = []
    for _, s, p, o in datasets[keys["links"]]:
        if p == SAME_AS and s != o:
            joined = {s, o}.union(*(cluster for cluster in clusters if cluster & {s, o}))
            clusters = [cluster for cluster in clusters if not cluster & joined] + [joined]
    rejected = [{s, o} for quads in datasets.values() for _, s, p, o in quads if p == DIFFERENT and s != o]
    names = {}
    for cluster in clusters:
        places = [{quad[1] for quad in quads} for quads in united]
        if not any(cluster & place for place in places):
            places = [{quad[3] for quad in quads} for quads in united]
        if not any(cluster & place for place in places):
            continue
        if len(cluster) <= keys["max_cluster_size"] and not any(pair <= cluster for pair in rejected):
            ranks = {m: min([n for n, place in enumerate(places) if m in place], default=9) for m in cluster}
            names |= dict.fromkeys(cluster, min((m[0] == "_", ranks[m], text(m), m) for m in cluster)[-1])
    return names


def kept_values(way, offers, stamps):
    """An offer is a record, as its dataset and member, with a value."""
    if way == "all" or len({o for _, o in offers}) == 1:
        return {o for _, o in offers}
    offers = sorted(offers, key=lambda offer: (offer[0][0], offer[0][1].removesuffix(">"), offer[1]))
    if way == "first":
        return {o for record, o in offers if record == offers[0][0]}
    if isinstance(way, dict):
        never = datetime(1, 1, 1, tzinfo=UTC)
        latest = max((record for record, _ in offers), key=lambda record: max(stamps[record], default=never))
        return {o for record, o in offers if record == latest}
    merits = {
        "longest": lambda o: -1 if o[0] == "_" else len(text(o)),
        "commonest": lambda o: len({record for record, other in offers if value(other, False) == value(o, False)}),
    }
    return {(min if way == "least" else max)((o for _, o in offers), key=merits.get(way, value))}


def reachable(quads, not_from):
    found = set()
    for _ in NODES:
        found |= {o for _, s, _, o in quads if o[0] == "_" and (s in found or s not in not_from)}
    return found


def obvious(keys, datasets):
    names, slots, stamps = node_names(keys, datasets), defaultdict(list), defaultdict(list)
    for number, name in enumerate(keys["datasets"]):
        for g, s, p, o in datasets[name]:
            node, target = names.get(s, s), names.get(o, o)
            if p == "<urn:date>":
                stamps[number, s].append(value(o))
            if not (p == SAME_AS and node == target and s != o):
                slots[node, p, o.partition("@")[2]].append((g, (number, s), target))
    offered, quads = set(), {(None, node, SAME_AS, m) for m, node in names.items() if m != node and m[0] == "<"}
    for (s, p, _), rows in slots.items():
        kept = kept_values(keys["choose"].get(p[1:-1], "all"), [row[1:] for row in rows], stamps)
        offered |= {(g, s, p, o) for g, _, o in rows}
        quads |= {(g, s, p, o) for g, _, o in rows if o in kept}
    nested = reachable(offered, {quad[3] for quad in offered if quad[3][0] == "_"})
    orphans = nested - reachable(quads, nested)
    return {(f"<{keys['graph']}>" if keys["graph"] else g, s, p, o) for g, s, p, o in quads if s not in orphans}


def test_random_graphs(tmp_path, monkeypatch):
    monkeypatch.setattr(statements, "_BATCH_ROWS", 20)
    for seed in range(10 * DEPTH):
        keys, datasets = random_case(random.Random(seed))
        spec = MergeSpec.model_validate(keys, context=Surroundings({}, datasets, tmp_path, {}))
        merger = Merger(spec, {name: Listed(quads) for name, quads in datasets.items()})
        merged = pl.concat(merger.quads(unwatched)).rows()
        assert set(merged) == obvious(keys, datasets) and len(merged) == len(set(merged)), seed
