"""`rule: auto` from end to end, on data that is made up here and on public benchmarks."""

import csv
import io
import math
import random
from datetime import date, timedelta
from itertools import combinations

import pytest
import yaml

from quadflow.errors import DataError, SpecError
from quadflow.kinds.link.review import Review
from support.links import linked, triples
from support.needs import corpus
from support.projects import EX

GRAPHS = {"file": "l.nt"}, {"file": "r.nt"}
TABLES = {"file": "l.csv", "node": "ex:l/{id}"}, {"file": "r.csv", "node": "ex:r/{id}"}


def run(project, source, target=None, **keys):
    sides = {"source": source} | ({"target": target} if target else {})
    project.spec("links", **{"kind": "link", **sides, "rule": "auto"} | keys)
    return project.run("links")


def review(project):
    return Review(project.catalog, "links")


def report(project):
    return review(project).reports()[0]


def word(rng, consonants="bdgklmnprstv", vowels="aeiou"):
    return "".join(rng.choice(consonants) + rng.choice(vowels) for _ in range(rng.randint(3, 5)))


def ships(rng, count):
    ports = [word(rng) for _ in range(8)]
    return {
        str(n): {"name": f"{word(rng)} {word(rng)}", "port": rng.choice(ports), "sign": rng.randrange(10**6)}
        for n in range(count)
    }


def misspelt(rng, text):
    at = rng.randrange(len(text))
    return (text[:at] + text[at + 1 :]).upper()


def fleets(project, shared, size=300):
    """Two graphs with other properties, in which `shared` ships have the same number."""
    rng = random.Random(shared)
    fleet = list(ships(rng, 2 * size - shared).items())
    theirs = {
        n: {"title": misspelt(rng, ship["name"]), "home": ship["port"], "call": [ship["sign"]] * (int(n) % 3 > 0)}
        for n, ship in fleet[size - shared :]
    }
    project.write("l.nt", triples(dict(fleet[:size]), "l"))
    project.write("r.nt", triples(theirs, "r"))


def table(project, name, records, separator=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, ["id", *next(iter(records.values()))], delimiter=separator)
    writer.writeheader()
    writer.writerows({"id": key} | record for key, record in records.items())
    project.write(name, text.getvalue())


def f1(found, expected):
    """Entities are the same if their names are, up to a dot."""
    return 2 * sum(a.partition(".")[0] == b.partition(".")[0] for a, b in found) / (len(found) + expected)


@pytest.mark.parametrize(
    ("folder", "files", "gold", "target"),
    [
        ("dblp-acm", ["DBLP2.csv", "ACM.csv"], "DBLP-ACM_perfectMapping.csv", 0.98),
        ("oaei-restaurants", ["restaurant1.nt", "restaurant2.nt"], "restaurant1_restaurant2_goldstandard.rdf", 0.9),
    ],
)
def test_public_benchmarks(project, folder, files, gold, target):
    folder = corpus(f"matching/{folder}")
    keys = {"encoding": "latin-1"} if files[0].endswith(".csv") else {}
    sides = [{"file": str(folder / name)} | (keys and keys | {"node": f"ex:{name}/{{id}}"}) for name in files]
    run(project, *sides, reference=str(folder / gold))
    assert report(project).quality.f1 >= target


@pytest.mark.parametrize("shared", [15, 150, 300])
def test_any_share_of_partners_and_the_pinned_model_gives_the_same(project, shared):
    fleets(project, shared)
    assert "with an estimated precision of" in run(project, *GRAPHS)["summary"]
    found, learned, scores = linked(project), report(project).rule, review(project).committed()
    assert f1(found, shared) > 0.95 and report(project).estimated_precision > 0.9
    assert (project.root / ".quadflow/outputs/links/rule.yaml").read_text() == learned
    run(project, *GRAPHS, **yaml.safe_load(learned))
    assert report(project).rule is None and review(project).committed().equals(scores)


def test_the_order_of_rows_changes_nothing(project):
    rng = random.Random(2)
    fleet, outcomes = ships(rng, 200), []
    copies = {f"{n}.b": fleet[str(n)] | {"name": misspelt(rng, fleet[str(n)]["name"])} for n in range(40)}
    for rows in [fleet | copies, dict(reversed((fleet | copies).items()))]:
        table(project, "l.csv", rows)
        run(project, TABLES[0])
        outcomes.append((report(project).rule, review(project).committed().rows()))
    assert outcomes[0] == outcomes[1] and f1(linked(project), 40) > 0.95


def test_a_rule_that_an_earlier_release_chose_still_runs(project):
    fleets(project, 50, size=60)
    name, sign = (
        {"metric": "tfidf", "source": f"ex:{a}", "target": f"ex:{b}"} for a, b in [("name", "title"), ("sign", "call")]
    )
    rule = {"average": [name | {"weight": 11}, {"first": [sign, name], "weight": 9}]}
    run(project, *GRAPHS, rule=rule, threshold=0.4, match="one-to-one")
    assert f1(linked(project), 50) == 1


def test_names_in_two_scripts(project):
    rng, cyrillic = random.Random(3), str.maketrans("bdhcvylaeou", "бдгквілаеоу")
    names = {n: word(rng, "bdhcvl", "aeouy") + word(rng, "bdhcvl", "aeouy") for n in range(150)}
    table(project, "l.csv", {n: {"name": names[n]} for n in range(120)})
    table(project, "r.csv", {n: {"назва": names[n].translate(cyrillic)} for n in range(30, 150)})
    run(project, *TABLES)
    assert f1(linked(project), 90) > 0.95 and "by_sound: true" in report(project).rule


def test_numbers_dates_and_places_in_any_spelling_tell_namesakes_apart(project):
    rng, ours, theirs = random.Random(4), {}, {}
    for n in range(200):
        day, price = date(1990, 1, 1) + timedelta(rng.randrange(9000)), rng.randrange(100_000, 900_000) / 100
        north, east = rng.uniform(-60, 60), rng.uniform(-170, 170)
        ours[n] = {"name": f"Station {n % 7}", "opened": day, "price": price, "lat": north, "lon": east}
        where, spelled = f"POINT({east + 0.002:.3f} {north:.3f})", f"{price:,.2f} €".translate({44: 46, 46: 44})
        theirs[n] = {"label": f"Station {n % 7}", "since": f"{day:%d.%m.%Y}", "cost": spelled, "where": where}
    table(project, "l.csv", dict(list(ours.items())[:150]))
    table(project, "r.csv", dict(list(theirs.items())[50:]), ";")
    run(project, *TABLES)
    fields = yaml.safe_load(report(project).rule)["model"]["fields"]
    kinds = {"label": "text", "since": "date", "cost": "number", "where": "place"}
    assert {field["target"]: field["kind"] for field in fields} == kinds
    assert f1(linked(project), 100) > 0.97


def test_a_name_is_compared_with_its_parts(project):
    rng = random.Random(5)
    names = {n: (word(rng), word(rng)) for n in range(80)}
    table(project, "l.csv", {n: {"first": first, "last": last} for n, (first, last) in names.items()})
    table(project, "r.csv", {n: {"name": " ".join(name)} for n, name in names.items()})
    run(project, *TABLES)
    assert "compared by first + last with name" in report(project).plan


def test_a_limit_or_many_lets_several_entities_have_one_partner(project):
    rng = random.Random(6)
    fleet = ships(rng, 80)
    table(project, "r.csv", fleet)
    table(
        project, "l.csv", {f"{n}.{k}": s | {"name": misspelt(rng, s["name"])} for n, s in fleet.items() for k in "abc"}
    )
    for keys in [{"limit": 1}, {"match": "many"}]:
        run(project, *TABLES, **keys)
        assert f1(linked(project), 240) > 0.97


def test_clusters_resist_a_chain_and_keep_a_rejected_pair_apart(project):
    rng = random.Random(7)
    fleet = ships(rng, 200)
    fleet |= {
        f"{n}.{k}": fleet[str(n)] | {"name": misspelt(rng, fleet[str(n)]["name"])} for n in range(30) for k in "abc"
    }
    fleet["bridge"] = fleet["0"] | {"name": f"{fleet['0']['name']} {fleet['1']['name']}", "sign": fleet["1"]["sign"]}
    table(project, "l.csv", fleet)
    run(project, TABLES[0])
    assert {pair for pair in linked(project) if "bridge" not in pair} == {
        pair for n in range(30) for pair in combinations([str(n), f"{n}.a", f"{n}.b", f"{n}.c"], 2)
    }
    page = review(project).clusters(offset=29)
    assert page.total == 30 and [len(cluster.members) for cluster in page.clusters] == [page.clusters[0].size] == [4]
    review(project).record(f"{EX}l/5.b", f"{EX}l/5", "reject")
    review(project).record(f"{EX}l/100", f"{EX}l/6", "accept")
    project.run("links")
    found = linked(project)
    assert not any({("5", other), tuple(sorted(["5.b", other]))} <= found for other in ("5.a", "5.c"))
    assert ("5", "5.b") not in found and ("100", "6.c") in found


def test_in_two_joined_lists_a_sequel_stays_apart_from_its_original(project):
    rng, books = random.Random(11), {}
    for n in range(300):
        book = {"title": " ".join(word(rng) for _ in range(4)), "author": word(rng)}
        sequel = book | {"title": f"{book['title'].rpartition(' ')[0]} {word(rng)}"}
        for name, record in {str(n): book, f"sequel{n}": sequel}.items() if n < 30 else [(str(n), book)]:
            books |= {name: record, f"{name}.b": record | {"title": misspelt(rng, record["title"])}}
    table(project, "l.csv", books)
    run(project, TABLES[0])
    assert f1(linked(project), 330) > 0.98


def test_the_variants_of_a_product_stop_a_search_for_duplicates(project):
    rng, products = random.Random(12), {}
    for n in range(200):
        name, series = " ".join(word(rng) for _ in range(4)), word(rng)[:2]
        for variant in range(rng.randint(1, 3)):
            products[f"{n}-{variant}"] = {"name": f"{name} {series}-{n + 100}{variant}", "price": rng.randrange(500)}
    table(project, "l.csv", products)
    assert "different codes" in run(project, TABLES[0])["held"][0]


def test_many_equal_rows_are_one_cluster_with_their_variant(project):
    fleet = ships(random.Random(8), 100)
    fleet |= {f"0.{k}": fleet["0"] for k in range(60)} | {"0.z": fleet["0"] | {"name": fleet["0"]["name"][1:]}}
    table(project, "l.csv", fleet)
    run(project, TABLES[0])
    assert f1(linked(project), 62 * 61 / 2) == 1


@pytest.mark.parametrize("column", ["supplier", "payee"])
def test_rows_that_only_mention_an_entity_are_compared_by_its_name_or_by_a_stated_field(project, column):
    rng, payments = random.Random(11), {}
    for n, firm in ships(rng, 30).items():
        for k in range(8):
            name, note = misspelt(rng, firm["name"]) if k < 2 else firm["name"], " ".join(word(rng) for _ in range(5))
            payments[f"{n}.{k}"] = {column: name, "note": note, "account": firm["sign"] * 10 + k}
    table(project, "l.csv", payments)
    run(
        project, TABLES[0], **{"model": {"fields": [{"source": column, "target": column}]}} if column == "payee" else {}
    )
    assert f1(linked(project), 30 * 28) > 0.97 and "weights" in report(project).rule


def test_namesakes_with_nothing_else_in_common_are_no_duplicates(project):
    rng = random.Random(12)
    names = [word(rng) for _ in range(30)]
    table(
        project,
        "l.csv",
        {n: {"name": names[n % 30], "street": word(rng), "phone": rng.getrandbits(30)} for n in range(240)},
    )
    run(project, TABLES[0])
    assert "street" in report(project).plan and len(linked(project)) < 10


def test_a_date_alone_makes_no_link(project):
    rng = random.Random(13)
    days = rng.sample(range(9000), 90)
    ours = {n: {"title": word(rng, "bdgk", "ae"), "out": date(1990, 1, 1) + timedelta(days[n])} for n in range(90)}
    others = {f"other{n}": ours[n] | {"title": word(rng, "mnrs", "ou")} for n in range(50, 90)}
    table(project, "l.csv", ours)
    table(project, "r.csv", {n: ours[n] for n in range(50)} | others)
    run(project, *TABLES)
    assert f1(linked(project), 50) == 1


def test_two_equal_rivals_go_to_review(project):
    fleet = ships(random.Random(9), 60)
    table(project, "l.csv", fleet)
    table(project, "r.csv", fleet | {"twin": fleet["0"]})
    run(project, *TABLES)
    assert [pair.source for pair in review(project).pairs("verify").pairs] == [f"{EX}l/0"]
    review(project).record(f"{EX}l/0", f"{EX}r/0", "reject")
    project.run("links")
    assert ("0", "twin") in linked(project)


def test_without_a_confident_model_it_keeps_its_links_and_asks_for_verdicts(project):
    fleets(project, 100, size=150)
    run(project, *GRAPHS, outputs=[{"file": "links.nt"}])
    before, file = linked(project), project.root / ".quadflow/outputs/links/links.nt"
    fleets(project, 0, size=150)
    assert "no confident model" in project.run("links")["held"][0]
    assert linked(project) == before and len(file.read_text().splitlines()) == len(before)
    for missing in (20, 10):
        assert f"needs {missing} more verdicts" in project.run("links")["held"][0]
        for pair in review(project).pairs("verify", limit=10).pairs:
            review(project).record(pair.source, pair.target, "reject")
    assert project.run("links", allow_shrink=True)["status"] == "committed" and not linked(project)


def editions(project):
    """Books, of which a few are on both sides, and as many have another edition there or on the same side."""
    rng, sides = random.Random(10), [{}, {}]
    for n in range(700):
        book = {"title": " ".join(word(rng) for _ in range(4)), "author": word(rng), "year": rng.randrange(1950, 2000)}
        sides[n % 2][n] = book
        if n < 30:
            sides[1 - n % 2][n] = book
        elif n < 130:
            sides[n // 2 % 2][f"other{n}"] = book | {"year": book["year"] + rng.randint(3, 20)}
    table(project, "l.csv", sides[0])
    table(project, "r.csv", sides[1])


def test_look_alikes_stop_a_run_with_few_matches_until_verdicts_teach_the_difference(project):
    editions(project)
    assert "look-alike" in run(project, *TABLES)["held"][0]
    for _ in range(4):
        for pair in review(project).pairs("verify", limit=5).pairs:
            is_same = pair.source.rpartition("/")[2] == pair.target.rpartition("/")[2]
            review(project).record(pair.source, pair.target, "accept" if is_same else "reject")
        outcome = project.run("links")
    assert outcome["status"] == "committed" and f1(linked(project), 30) > 0.9


@pytest.mark.parametrize("target", ["250", "450"], ids=["a link", "no candidate"])
def test_the_shares_add_up_to_the_score(project, target):
    fleets(project, 100)
    run(project, *GRAPHS)
    (project.root / "l.nt").unlink()
    explained = review(project).explain(f"{EX}l/250", f"{EX}r/{target}")
    assert (explained.band == "accepted") == (target == "250") == (explained.score > 0.5)
    assert 1 / (1 + math.exp(-sum(node.score for node in explained.tree.children))) == pytest.approx(
        explained.score, abs=2e-4
    )
    name = next(node for node in explained.tree.children if node.label == "ex:name with ex:title")
    weights = next(
        f["weights"] for f in yaml.safe_load(report(project).rule)["model"]["fields"] if f["source"] == "ex:name"
    )
    assert name.score == pytest.approx(sum(weights[n.label] * n.similarity for n in name.children), abs=0.02)
    assert (
        f"source ex:name: {name.source.values[0]!r}"
        in project.cli("explain", "links", "ex:l/250", f"ex:r/{target}").stdout
    )


@pytest.mark.parametrize(("right", "expected"), [("Ada Lovelace", {("a", "x")}), ("Zzz", set()), ("!", set())])
def test_very_little_data(project, right, expected):
    project.write("l.nt", triples({"a": {"name": "Ada Lovelace"}}, "l"))
    project.write("r.nt", triples({"x": {"label": right}}, "r"))
    assert run(project, *GRAPHS)["status"] == "committed" and linked(project) == expected


@pytest.mark.parametrize(
    ("names", "links"), [(["Ada"], 0), (["Ada Lovelace", "ada lovelace", "Bo"], 1), (["-"] * 40, 0)]
)
def test_very_little_data_within_one_side(project, names, links):
    project.write("l.nt", triples({n: {"name": name} for n, name in enumerate(names)}, "l"))
    assert run(project, GRAPHS[0])["status"] == "committed" and len(linked(project)) == links


def test_nothing_to_compare(project):
    project.write("l.nt", triples({"a": {}}, "l"))
    with pytest.raises(DataError, match="l.nt has no values to compare"):
        run(project, {"file": "l.nt"}, {"file": "l.nt", "class": "ex:Thing"})


@pytest.mark.parametrize(
    ("field", "keys", "message"),
    [
        ({"weights": {"trigram": 1}}, {}, r"model.fields\[0\].weights.trigram: .* Did you mean 'trigrams'"),
        ({"source": "eg:name"}, {}, r"model.fields\[0\].source: the prefix 'eg'"),
        ({"weights": {"equal": "nan"}}, {}, "weights.equal"),
        ({}, {"match": "many"}, "learned for entities with one partner"),
        ({}, {"rule": {"metric": "equality", "path": "ex:name"}}, "so it needs that rule"),
    ],
)
def test_faults_in_a_pinned_model(project, field, keys, message):
    fleets(project, 1, size=1)
    with pytest.raises(SpecError, match=message):
        run(
            project, *GRAPHS, model={"fields": [{"source": "ex:name", "target": "ex:title"} | field], "lead": 1}, **keys
        )
