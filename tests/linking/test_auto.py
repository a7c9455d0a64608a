"""`rule: auto` on public benchmarks, and on data unlike them."""

import random

import pytest
import yaml

from quadflow.errors import DataError
from quadflow.kinds.link.review import Review
from support.links import linked, triples
from support.needs import corpus


def run(project, source, target, **keys):
    sides = {"source": source} | ({"target": target} if target else {})
    project.spec("links", kind="link", **sides, **keys if "rule" in keys else keys | {"rule": "auto"})
    project.run("links")
    return Review(project.catalog, "links").reports()[0]


@pytest.mark.parametrize(
    ("folder", "files", "gold", "target"),
    [
        ("dblp-acm", ["DBLP2.csv", "ACM.csv"], "DBLP-ACM_perfectMapping.csv", 0.98),
        ("abt-buy", ["Abt.csv", "Buy.csv"], "abt_buy_perfectMapping.csv", 0.92),
        ("oaei-restaurants", ["restaurant1.nt", "restaurant2.nt"], "restaurant1_restaurant2_goldstandard.rdf", 0.9),
    ],
)
def test_public_benchmarks(project, folder, files, gold, target):
    folder = corpus(f"matching/{folder}")
    table = {"encoding": "latin-1"} if files[0].endswith(".csv") else {}
    sides = [{"file": str(folder / name)} | (table and table | {"node": f"ex:{name}/{{id}}"}) for name in files]
    run(project, *sides)
    unseen = linked(project)
    assert run(project, *sides, reference=str(folder / gold)).quality.f1 >= target
    assert linked(project) == unseen


def ships(rng, count):
    def word():
        return "".join(rng.choice("бвгдклмнпрст") + rng.choice("аеиоу") for _ in range(rng.randint(3, 5)))

    ports = [word() for _ in range(8)]
    return [
        {"name": f"{word()} {word()}", "port": rng.choice(ports), "sign": rng.randrange(10**6)} for _ in range(count)
    ]


def misspelt(rng, text):
    at = rng.randrange(len(text))
    return (text[:at] + text[at + 1 :]).upper()


@pytest.mark.parametrize("shared", [30, 150, 300])
def test_other_data_with_any_overlap_and_the_pinned_rule_gives_the_same(project, shared):
    rng = random.Random(shared)
    fleet = dict(enumerate(ships(rng, 600 - shared)))
    theirs = {
        n: {"title": misspelt(rng, ship["name"]), "home": ship["port"], "call": [ship["sign"]] * (n % 3 > 0), "id": -n}
        for n, ship in fleet.items()
        if n >= 300 - shared
    }
    project.write("l.nt", triples({n: ship for n, ship in fleet.items() if n < 300}, "l"))
    project.write("r.nt", triples(theirs, "r"))
    sides = {"file": "l.nt"}, {"file": "r.nt"}
    chosen = run(project, *sides).rule
    found = linked(project)
    assert 2 * sum(a == b for a, b in found) / (len(found) + shared) > 0.95
    assert (project.root / ".quadflow/outputs/links/rule.yaml").read_text() == chosen
    assert run(project, *sides, **yaml.safe_load(chosen)).rule is None
    assert linked(project) == found


def test_duplicates_within_one_dataset(project):
    rng = random.Random(1)
    fleet = dict(enumerate(ships(rng, 300)))
    copies = {f"{n}b": fleet[n] | {"name": misspelt(rng, fleet[n]["name"])} for n in range(40)}
    project.write("l.nt", triples(fleet | copies, "l"))
    run(project, {"file": "l.nt"}, None)
    found = linked(project)
    assert 2 * sum(a.rstrip("b") == b.rstrip("b") for a, b in found) / (len(found) + 40) > 0.95


@pytest.mark.parametrize(("right", "expected"), [("Ada Lovelace", {("a", "x")}), ("Zzz", set()), ("!", set())])
def test_very_little_data(project, right, expected):
    project.write("l.nt", triples({"a": {"name": "Ada Lovelace"}}, "l"))
    project.write("r.nt", triples({"x": {"label": right}}, "r"))
    run(project, {"file": "l.nt"}, {"file": "r.nt"})
    assert linked(project) == expected


def test_nothing_to_compare(project):
    project.write("l.nt", triples({"a": {}}, "l"))
    with pytest.raises(DataError, match="l.nt has no values to compare"):
        run(project, {"file": "l.nt"}, {"file": "l.nt", "class": "ex:Thing"})
