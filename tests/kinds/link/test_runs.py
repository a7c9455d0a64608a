"""Link specs in YAML from end to end: selection, verdicts, reports and the commands."""

import csv
import io
from dataclasses import replace

import msgspec
import pytest
from rdflib import VOID, Graph, Literal

from quadflow.core.text import InputFile
from quadflow.errors import DataError, QuadflowError, SpecError, UsageError
from quadflow.kinds.link import steps
from quadflow.kinds.link.review import Review
from quadflow.linking.engine import search
from quadflow.linking.model import SAME_AS
from quadflow.linking.rejections import rejected_pairs
from quadflow.linking.sources.sides import SideReader
from support.links import link_values, linked, notices, triples
from support.projects import EX

NEAR = {"metric": "num", "path": "ex:n", "scale": 10}


def numbers(project, left, right=None, **keys):
    """Entities named after their keys, which score 1 - difference / 10."""
    for side, values in [("l", left), ("r", right)] if right else [("l", left)]:
        project.write(f"{side}.nt", triples({name: {"n": n} for name, n in values.items()}, side))
    sides = {"source": {"file": "l.nt"}} | ({"target": {"file": "r.nt"}} if right else {})
    project.spec("links", **{"kind": "link", **sides, "rule": NEAR, "threshold": 0.5} | keys)


def result(project):
    project.run("links")
    return {a + b for a, b in linked(project)}


def judge(project, pair, verdict, side="r"):
    Review(project.catalog, "links").record(f"{EX}l/{pair[0]}", f"{EX}{side}/{pair[1]}", verdict)


def report(project):
    return Review(project.catalog, "links").reports()[0]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, {"ax", "ay", "bx", "by"}),
        ({"limit": 1}, {"ax", "bx"}),
        ({"match": "one-to-one"}, {"ax", "by"}),
        ({"accept": 0.8}, {"ax", "bx"}),
    ],
)
def test_selection(project, keys, expected):
    numbers(project, {"a": 0, "b": 1}, {"x": 0, "y": 4, "z": 20}, **keys)
    assert result(project) == expected


def test_links_within_one_dataset_come_once_and_never_to_oneself(project):
    numbers(project, {"a": 0, "b": 1, "c": 3, "d": 30})
    assert result(project) == {"ab", "ac", "bc"}
    judge(project, "ba", "reject", side="l")
    assert Review(project.catalog, "links").pending() == 1
    assert result(project) == {"ac", "bc"}
    numbers(project, {"a": 0, "b": 1, "c": 3, "d": 30}, match="one-to-one")
    assert result(project) == {"bc"}


def test_verdicts_outlast_reruns_and_need_no_new_search(project, monkeypatch):
    numbers(project, {"a": 0, "b": 30}, {"x": 1, "y": 3, "z": 21}, accept=0.8, limit=1)
    assert result(project) == {"ax"}
    with monkeypatch.context() as patch:
        patch.setattr(SideReader, "read", None)
        assert project.run("links")["status"] == "unchanged"
        judge(project, "ax", "reject")
        assert Review(project.catalog, "links").pending() == 1
        assert result(project) == set()
        waiting = Review(project.catalog, "links").pairs("verify").pairs
        assert [(pair.target, pair.target_label, pair.score) for pair in waiting] == [(f"{EX}r/y", "3", 0.7)]
        judge(project, "ay", "accept")
        judge(project, "bz", "accept")
        assert result(project) == {"ay", "bz"}
        assert Review(project.catalog, "links").pending() == 0
    numbers(project, {"a": 0, "c": 21}, {"x": 0, "y": 3, "z": 21}, accept=0.8, limit=1)
    assert result(project) == {"ay", "cz"}
    judge(project, "ax", None)
    judge(project, "ay", None)
    assert result(project) == {"ax", "cz"}


def test_many_rejections_still_let_the_next_best_in(project):
    numbers(project, {"a": 0}, {f"{n:02}": n / 10 for n in range(40)}, limit=1)
    project.run("links")
    for n in range(25):
        judge(project, ("a", f"{n:02}"), "reject")
    assert result(project) == {"a25"}
    assert len((project.catalog.storage / "verdicts").files()) == 11
    assert project.run("links")["status"] == "unchanged"


def test_sharded_on_s3_equals_whole(project, s3):
    numbers(project, {n: n * 3 for n in range(9)}, {n: n * 2 for n in range(12)}, match="one-to-one")
    whole = result(project)
    project.store_on(s3)
    project.settings = replace(project.settings, shard_bytes=2)
    assert len(steps.plan(project.context("links")).shards) > 2
    assert result(project) == whole and len(whole) == 9


def test_a_dry_run_changes_nothing(project):
    numbers(project, {"a": 0}, {"x": 0}, outputs=[{"file": "links.nt"}])
    assert "1 link" in project.run("links", dry_run=True)["summary"]
    assert not project.catalog.storage.files()


def test_too_many_links_are_refused(project, monkeypatch):
    monkeypatch.setattr(search, "MOST_LINKS", 3)
    numbers(project, {"a": 0, "b": 0}, {"x": 0, "y": 0})
    with pytest.raises(QuadflowError, match="More than 3 pairs"):
        project.run("links")


@pytest.mark.parametrize(
    ("left", "keys", "reason"),
    [
        (0, {"source": {"file": "l.nt", "class": "ex:Other"}}, "no entities in the source, l.nt: nothing matches"),
        (0, {"rule": NEAR | {"path": "ex:m"}}, "The path ex:m has no values in the target"),
        ("1,5", {"on_error": "skip"}, "num(ex:n) cannot read 1 value in the source, l.nt, such as '1,5'"),
        (0, {}, f"The best of 2 pairs tried is 0.3, for <{EX}l/a> and <{EX}r/x>"),
    ],
)
def test_the_report_says_why_nothing_was_found(project, left, keys, reason):
    numbers(project, {"a": left}, {"x": 7, "y": 9}, **keys)
    assert result(project) == set()
    assert reason in "\n".join(report(project).notes)


def test_all_pairs_are_announced_before_they_are_compared(project, caplog):
    numbers(project, {"a": 0, "b": 1}, {"x": 0, "y": 4, "z": 20}, threshold=0)
    with caplog.at_level("INFO"):
        steps.plan(project.context("links"))
    assert "comparing all 6 pairs, since no filter is sound" in caplog.text


def test_the_report_and_reference_links(project):
    project.write("gold.csv", f"source,target\n{EX}l/a,{EX}r/x\n{EX}l/c,{EX}r/z\n{EX}l/d,{EX}r/gone\n")
    numbers(project, {"a": 0, "b": 1, "c": [], "d": 20}, {"x": 0, "z": 20}, reference="gold.csv")
    project.run("links")
    found = msgspec.to_builtins(report(project))
    assert found["sides"][0]["entities"] == 4
    assert found["sides"][0]["paths"] == [{"path": "ex:n", "entities": 3, "values": 3}]
    described = Graph().parse(data=Review(project.catalog, "links").void())
    assert list(described.objects(None, VOID.triples)) == [Literal(3)]
    assert {bin["low"]: bin["pairs"] for bin in found["histogram"] if bin["pairs"]} == {0.9: 1, 0.95: 2}
    counts = {"right": 1, "wrong": 1, "missed": 1, "unjudged": 1, "unusable": 1}
    assert found["quality"] == {"precision": 0.5, "recall": 0.5, "f1": 0.5} | counts


def test_tables_as_sources(project):
    project.write("a.csv", "Our shops\n\nID;Name;Lat;Lon\nZoë 1;CAFÉ Zoë;52.5;13.4\n2;Bar;0;0\n")
    project.write("b.json", [{"id": 7, "name": "Café Zoe", "lat": 52.501, "lon": 13.4}, {"id": 8, "name": "Bar"}])
    rule = [
        {"metric": "levenshteinDistance", "path": "name", "apply": "lowerCase", "within": 1},
        {"metric": "wgs84", "path": ["lat", "lon"], "within": 200, "settings": {"unit": "m"}},
    ]
    sides = {"source": {"file": "a.csv", "node": "ex:a/{id}"}, "target": {"file": "b.json", "node": "ex:b/{id}"}}
    project.spec("links", kind="link", **sides, rule={"min": rule}, predicate="ex:near")
    assert project.build("links") == {"<a/Zoë%201> <near> <b/7>"}
    project.write("a.csv", "id,nmae,lat,lon\n1,x,0,0\n")
    with pytest.raises(DataError, match="a.csv has no column 'name'. Did you mean 'nmae'"):
        project.run("links")
    project.write("a.csv", "id,name,lat,lon\n,x,0,0\n")
    with pytest.raises(DataError, match="a.csv, row 2: 'id' is empty"):
        project.run("links")


def test_times_in_yaml_follow_the_calendar_and_zones(project):
    left, right = {"a": "2024-02-29T23:30:00Z"}, {"x": "2024-03-01T01:30:00+02:00", "y": "2024-02-29T23:30:00+02:00"}
    numbers(project, left, right, rule={"metric": "dateTime", "path": "ex:n", "within": 1}, threshold=None)
    assert result(project) == {"ax"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rule": NEAR | {"metric": "levenstein"}}, r"links.yaml:\d+: rule: .* Did you mean 'levenshtein'"),
        ({"rule": {"max": [NEAR | {"path": "eg:n"}]}}, r"rule.max\[0\].path: the prefix 'eg'"),
        ({"rule": NEAR | {"apply": [{"replace": {"serch": "a"}}]}}, "Did you mean 'search'"),
        ({"rule": NEAR | {"wieght": 2}}, "Did you mean 'weight'"),
        ({"rule": {"metric": "num", "path": "ex:n"}}, "num needs a `scale`"),
        ({"threshold": None}, "`scale` needs a `threshold`"),
        ({"rule": "auto"}, "chooses its own threshold"),
        ({"rule": None, "threshold": None}, "Write `auto`"),
        ({"source": {"file": "a.csv"}}, "say which IRI each row has"),
        ({"source": {"file": "l.nt", "where": "?x a ex:A"}}, r"never mentions \?entity"),
        ({"source": {"file": "l.nt", "class": "ex:A", "where": "?x ex:n 1"}}, r"never mentions \?entity"),
        ({"rule": {"metric": "levenshtein", "path": "ex:n", "within": 2}, "threshold": None}, "every pair would link"),
        ({"outputs": [{"file": "links.csv"}]}, "ends in .nt"),
        ({"output_folder": "s3://bucket/links"}, "must be a folder"),
        ({"source": "nowhere"}, "no spec builds a dataset 'nowhere'"),
    ],
)
def test_faults_in_yaml(project, keys, message):
    numbers(project, {"a": 0}, {"x": 0}, **keys)
    with pytest.raises(SpecError, match=message):
        project.compile("links")


def test_explaining_reads_no_source(project):
    rule = {"average": [NEAR | {"weight": 3, "apply": {"stripPrefix": "#"}}, {"metric": "jaro", "path": "ex:absent"}]}
    numbers(project, {"a": "#0"}, {"x": 2, "y": 9}, rule=rule)
    project.run("links")
    (project.root / "l.nt").unlink()
    assert project.cli("explain", "links", "ex:l/a", f"<{EX}r/x>").stdout.splitlines()[2:] == [
        "score 0.6, accepted",
        "",
        "average: 0.6",
        "  num up to 10: 0.8 (distance 2, weight 3)",
        "    source stripPrefix(prefix='#'): '0'",
        "           ex:n: '#0'",
        "    target stripPrefix(prefix='#'): '2'",
        "           ex:n: '2'",
        "  jaro: missing",
        "    source ex:absent: no value",
        "    target ex:absent: no value",
    ]
    review = Review(project.catalog, "links")
    assert review.explain(f"{EX}l/a", f"{EX}r/y").reason == "it scores under the threshold of 0.5"
    with pytest.raises(UsageError, match="name the source first"):
        review.explain(f"{EX}r/x", f"{EX}l/a")
    assert "Candidates: 2 of 2 pairs" in project.cli("explain", "links").stdout


def test_verdicts_go_through_a_spreadsheet_and_to_another_project(project):
    numbers(project, {"a": "+0"}, {"x": 1, "y": 2, "z": 3}, accept=1)
    project.run("links")
    header, *rows = csv.reader(io.StringIO(project.cli("links", "links", "--band", "verify", "--format", "csv").stdout))
    assert rows[0][header.index("source_label")] == "'+0"
    filled = [header, *([*row[:-1], verdict] for row, verdict in zip(rows, ["Yes", "", "reject"], strict=True))]
    project.write("filled.csv", "\r\n".join(";".join(row) for row in filled))
    assert "Recorded 2 verdicts" in project.cli("verdicts", "links", "--import", "filled.csv").stderr
    project.cli("verdicts", "links", "ex:l/a", "ex:r/y", "--accept")
    exported = project.write("verdicts.csv", project.cli("verdicts", "links").stdout)
    project.settings = replace(project.settings, storage=str(project.root / "fresh"))
    assert result(project) == set()
    review = Review(project.catalog, "links")
    faulty = project.write("faulty.csv", exported.read_text().replace("reject", "maybe"))
    with pytest.raises(DataError, match="faulty.csv, row 4"):
        review.import_verdicts(InputFile("faulty.csv", faulty))
    with pytest.raises(DataError, match="no column verdict"):
        review.import_verdicts(InputFile.in_memory("a.csv", exported.read_bytes().replace(b"verdict", b"verdikt")))
    assert review.pending() == 0 and review.import_verdicts(InputFile("verdicts.csv", exported)) == 3
    assert result(project) == {"ax", "ay"} and report(project).rejected == 1


def test_what_needs_attention(project):
    numbers(project, {"a": 0}, {"x": 4}, accept=0.9)
    assert notices(project) == []
    project.run("links")
    assert notices(project) == ["To verify: 1 pair. See `quadflow links links --band verify`."]
    judge(project, "ax", "accept")
    assert notices(project) == ["1 verdict will take effect at the next run."]


def test_values_that_become_empty_are_no_values(project):
    rule = {"metric": "equality", "path": "ex:n", "apply": "numReduce"}
    numbers(project, {"a": "n/a", "b": "No 1"}, {"x": "none", "y": "1", "z": ""}, rule=rule)
    assert result(project) == {"by"}


def test_repeated_ids_are_remarked_on(project):
    project.write("a.csv", "id,n\n1,12345678901234567891\n1,2\n2,3\n")
    project.spec("links", kind="link", source={"file": "a.csv", "node": "ex:{id}"}, rule={"metric": "num", "path": "n"})
    project.run("links")
    notes = "\n".join(report(project).notes)
    assert "the IRI of 1 row is an earlier one's" in notes


def test_verdicts_whose_sides_are_swapped_are_refused(project):
    numbers(project, {"a": 0}, {"x": 1})
    project.run("links")
    project.write("swapped.csv", f"source,target,verdict\n{EX}r/x,{EX}l/a,reject\n")
    assert "Name the source first" in project.cli("verdicts", "links", "--import", "swapped.csv", status=1).stderr
    assert result(project) == {"ax"}


@pytest.mark.parametrize("keys", [{"match": "one-to-one"}, {"limit": 1}], ids=str)
def test_equal_names_are_scored_once(project, keys):
    links = link_values(project, {"metric": "equality"}, ["unknown"] * 3000, ["unknown"] * 2000, **keys)
    assert report(project).candidates == 1
    assert len(links) == (3000 if "limit" in keys else 2000) and "a0b0" in links


def test_groups_of_equal_names_in_shards(project):
    project.settings = replace(project.settings, shard_bytes=1)
    values = [str(n % 9) for n in range(45)]
    links = link_values(project, {"metric": "num"}, values, values, match="one-to-one")
    assert links == {f"a{n}b{n}" for n in range(45)}


def test_no_entity_of_an_accepted_pair_gets_another_link(project):
    numbers(project, {"a": 0, "b": 1}, {"x": 0, "y": 1}, match="one-to-one")
    project.run("links")
    judge(project, "ax", "accept")
    judge(project, "ay", "accept")
    assert result(project) == {"ax", "ay"}


def test_a_rejection_that_removes_no_link_is_a_change_to_those_who_read_it(project):
    numbers(project, {"a": 0}, {"x": 1, "y": 900})
    assert result(project) == {"ax"}
    for verdict, rejected in [("reject", [(f"{EX}l/a", f"{EX}r/y")]), (None, [])]:
        judge(project, "ay", verdict)
        assert [project.run("links")["status"] for _ in range(2)] == ["committed", "unchanged"]
        assert rejected_pairs(project.catalog.read("links"), [SAME_AS]).rows() == rejected
    assert result(project) == {"ax"}


def test_an_entity_and_itself_are_no_pair(project):
    numbers(project, {"a": 0, "b": 1}, target={"file": "l.nt", "class": "ex:Thing"})
    project.run("links")
    judge(project, "aa", "accept", side="l")
    assert result(project) == {"ab", "ba"} and notices(project) == []
    assert Review(project.catalog, "links").explain(f"{EX}l/b", f"{EX}l/b").reason == "no entity is linked to itself"


def test_the_report_of_an_unknown_interlink_is_refused(project):
    numbers(project, {"a": 0}, {"x": 0})
    project.run("links")
    assert "Did you mean 'links'" in project.cli("explain", "links", "--link", "lnks", status=2).stderr
