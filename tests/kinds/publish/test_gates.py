import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from quadflow.datasets import retention
from quadflow.errors import ConflictError, DataError, QuadflowError, SpecError
from quadflow.kinds.publish.reports import KeptReport
from quadflow.runtime.ownership import drop
from quadflow.runtime.steps import run_step
from support.projects import EX
from support.stores import hold, last_failure, numbered, publish_to

FILE = {"file": "all.nt"}
PREFIXES = """@prefix : <http://example.org/> . @prefix sh: <http://www.w3.org/ns/shacl#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
"""
PEOPLE = """:Shape sh:targetClass :Person ; sh:property [ sh:path :name ; sh:minCount 1 ; sh:message "Needs a name" ],
    [ sh:path :age ; sh:datatype xsd:integer ], [ sh:path :mail ; sh:minCount 1 ; sh:severity sh:Warning ] ."""


def published(project):
    return (project.root / "all.nt").read_text().count("\n")


def gate(project, shapes, data):
    project.write("shapes.ttl", PREFIXES + shapes)
    hold(project, data)
    publish_to(project, FILE, shapes="shapes.ttl")


def test_shrinking_by_more_than_a_tenth_stops_until_allowed(project):
    publish_to(project, FILE)
    for size in (100, 90):
        hold(project, numbered(range(size)))
        project.run("out")
    hold(project, f"{numbered(range(80))} :repeats {{ {numbered(range(19))} }}")
    for flags in (["--dry-run"], []):
        assert "from 90 triples to 80, by 11.1%" in project.cli("run", "out", *flags, status=1).stderr
    assert published(project) == 90
    assert "The data has shrunk" in last_failure(project)
    project.cli("run", "out", "--allow-shrink")
    assert not last_failure(project)
    assert published(project) == 80
    hold(project, numbered(range(50)))
    publish_to(project, {"file": "renamed.nt"})
    with pytest.raises(DataError, match="shrunk"):
        project.run("out")
    publish_to(project, FILE, max_shrink="37,5 %")
    project.run("out")
    assert published(project) == 50


def test_a_small_dataset_cannot_vanish_among_large_ones(project):
    publish_to(project, FILE, datasets=["data", "links"])
    hold(project, numbered(range(100)))
    hold(project, numbered([100]), "links")
    project.run("out")
    drop(project.catalog, "links")
    hold(project, "", "links")
    with pytest.raises(DataError, match="'links' has no quads, after 1"):
        project.run("out")


@pytest.mark.parametrize("how", ["confirmed", "restored"])
def test_a_loss_that_was_accepted_upstream_of_a_derive_needs_no_second_word(project, how):
    project.spec("copy", kind="derive", datasets=["data"], query="CONSTRUCT { ?s ?p ?o } WHERE { ?s ?p ?o }")
    publish_to(project, FILE, datasets=["copy"])
    for size in (20, 200):
        hold(project, numbered(range(size)))
        project.run("copy")
        project.run("out")
    if how == "confirmed":
        hold(project, numbered(range(20)), allow_shrink=True)
    else:
        project.dataset().restore(0)
    project.run("copy")
    project.run("out")
    assert published(project) == 20


def test_a_confirmation_upstream_does_not_excuse_what_is_lost_after_it(project):
    publish_to(project, FILE)
    hold(project, numbered(range(200)))
    project.run("out")
    hold(project, numbered(range(50)), allow_shrink=True)
    hold(project, numbered(range(30)))
    with pytest.raises(DataError, match="from 50 triples to 30"):
        project.run("out")


def test_a_publication_of_a_dataset_that_is_behind_does_not_call_itself_up_to_date(project):
    project.spec("copy", kind="derive", datasets=["data"], query="CONSTRUCT { ?s ?p ?o } WHERE { ?s ?p ?o }")
    publish_to(project, FILE, datasets=["copy"])
    hold(project, numbered([1]))
    project.run("copy")
    project.run("out")
    assert project.run("out")["summary"] == "up to date"
    hold(project, numbered([2]))
    assert project.run("out")["summary"] == "nothing new to send; behind, so run first: copy"


def test_a_rollback_excuses_only_what_it_takes_away(project):
    publish_to(project, FILE, datasets=["data", "other"])
    hold(project, numbered(range(100, 150)), "other")
    for size in (10, 100):
        hold(project, numbered(range(size)))
        project.run("out")
    project.dataset().restore(0)
    hold(project, numbered(range(100, 130)), "other")
    with pytest.raises(DataError, match="from 60 triples to 40"):
        project.run("out")


def test_a_dry_run_prints_the_difference_and_changes_nothing(project):
    publish_to(project, FILE)
    hold(project, numbered(range(20)))
    project.run("out")
    hold(project, numbered(range(1, 21)))
    before = {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}
    assert project.cli("run", "out", "--dry-run").stdout == (
        "out: would change (would write all.nt)\n"
        f"  all.nt: 1 triple to add, 1 to remove\n  - {numbered([0])}  + {numbered([20])}"
        "  gates: max_shrink passed\n"
    )
    assert before == {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


def test_approval_on_the_command_line(project):
    publish_to(project, FILE, approval=True)
    hold(project, numbered(range(3)))
    assert f"+ {numbered([2])}This needs approval" in project.cli("run", "out", status=1).stderr
    assert not (project.root / "all.nt").exists()
    project.cli("run", "out", "--approve")
    (project.root / "all.nt").unlink()
    project.run("out")  # A repair sends what was approved.
    assert published(project) == 3
    publish_to(project, FILE, {"file": "elsewhere.nt"}, approval=True)
    with pytest.raises(QuadflowError, match="needs approval"):
        project.run("out")


def test_a_waiting_run_keeps_its_version_but_cannot_undo_a_later_one(project, monkeypatch):
    monkeypatch.setattr(retention, "KEPT_DATA_VERSIONS", 1)
    publish_to(project, FILE)

    def wait_with(size):
        hold(project, numbered(range(size)))
        context = project.context("out")
        waiting = replace(context, results={"check": run_step(context.spec.plan.steps[0], context)}, shard=0)
        hold(project, numbered(range(size + 1)))
        retention.sweep(project.dataset(), datetime.now(UTC) + timedelta(days=1))
        return waiting

    waiting = wait_with(10)
    send = waiting.spec.plan.steps[1]
    run_step(send, waiting)
    assert published(project) == 10
    overtaken = wait_with(20)
    assert [entry.size for entry in project.dataset().history()] == [21, 20, 10]
    project.run("out")
    with pytest.raises(ConflictError):
        run_step(send, overtaken)
    assert published(project) == 21
    retention.sweep(project.dataset(), datetime.now(UTC) + timedelta(days=1))
    assert [entry.size for entry in project.dataset().history()] == [21]


def test_a_dataset_that_was_deleted_and_built_anew_is_sent_whole(project, store):
    publish_to(project, {"store": "store", "graph": store.graph()})
    hold(project, numbered(range(20)))
    project.run("out")
    shutil.rmtree(project.dataset().storage.uri)
    hold(project, numbered(range(1, 21)))
    assert project.run("out")["summary"].startswith("20 triples for")


def test_violations_stop_the_run_with_a_report(project):
    nameless = "".join(f":p{number} a :Person ; :mail 1 ." for number in range(5))
    gate(project, PEOPLE, nameless + ':q a :Person ; :name "Q" ; :age "x"^^xsd:integer .')
    kept = project.root / ".quadflow/publications/out/validation"
    project.cli("run", "out", "--dry-run", status=1)
    assert not kept.exists()
    printed = project.cli("run", "out", status=1).stderr.splitlines()[1:]
    assert printed == [
        "Nothing was published.",
        "The data has 6 violations of shapes.ttl:",
        "  5 violations of sh:MinCount on ex:name",
        *(f"    ex:p{number}: Needs a name (data: data.trig)" for number in range(3)),
        "  1 violation of sh:Datatype on ex:age",
        '    ex:q has "x"^^xsd:integer: Must be a valid xsd:integer (data: data.trig)',
        "  1 warning of sh:MinCount on ex:mail",
        "    ex:q: Must have at least 1 value (data: data.trig)",
        f"All results are in {kept}/results.parquet.",
    ]
    assert not (project.root / "all.nt").exists()
    assert (kept / "summary.txt").read_text().splitlines() == printed[1:-1]
    assert pl.read_parquet(kept / "results.parquet").height == 7
    hold(project, ':q a :Person ; :name "Q" ; :mail 1 .')
    project.run("out")
    assert (kept / "summary.txt").read_text() == "The data passes shapes.ttl.\n"
    assert pl.read_parquet(kept / "results.parquet").is_empty()


def test_warnings_pass_and_edited_shapes_are_applied_to_unchanged_data(project, caplog):
    caplog.set_level("INFO")
    gate(project, PEOPLE + ":Typo sh:targetClass :Persn .", ':q a :Person ; :name "Q" .')
    project.run("out")
    assert "1 warning of sh:MinCount" in caplog.text and "target class ex:Persn" in caplog.text
    project.write("shapes.ttl", PREFIXES + PEOPLE.replace("sh:Warning", "sh:Violation"))
    with pytest.raises(DataError, match="1 violation"):
        project.run("out")


SELECT = f"SELECT $this {{ $this <{EX}secret> ?o }}"


@pytest.mark.parametrize(
    ("shapes", "good", "bad"),
    [
        (":S sh:targetNode :a ; sh:closed true ; sh:property [ sh:path :p ] .", ":a :p 1 .", ":a :q 1 ."),
        (f':S sh:targetNode :a ; sh:sparql [ sh:select "{SELECT}" ] .', ":a :p 1 .", ":a :secret 1 ."),
        (
            f':S sh:target [ a sh:SPARQLTarget ; sh:select "{SELECT.replace("$", "?")}" ] ; sh:class :C .',
            ":a :secret 1 ; a :C .",
            ":a :secret 1 .",
        ),
        (":S sh:targetObjectsOf :p ; sh:pattern '^0' .", ':a :p "01"^^xsd:integer .', ":a :p 1 ."),
        (":S sh:targetObjectsOf :p ; sh:datatype xsd:integer .", ":a :p 1; :p2 1 .", ':a :p "1_0"^^xsd:integer .'),
        (":S sh:targetObjectsOf :p ; sh:datatype xsd:gYear .", ':a :p "2024"^^xsd:gYear .', ':a :p "a"^^xsd:gYear .'),
        (":S sh:targetObjectsOf :p ; sh:minLength 2 .", ':a :p "xy"@en--ltr .', ':a :p "x"@en--ltr .'),
        (":S sh:targetObjectsOf :p ; sh:maxLength 3 .", r':a :p "\n\"\u0001"@en .', r':a :p "\\n\"\t" .'),
        (
            ":S sh:targetNode :a ; sh:property [ sh:path ( :p [ sh:inversePath :q ] ) ; sh:minCount 1 ] .",
            ":a :p _:b . :c :q _:b .",
            ":a :p _:b . :c :q [] .",
        ),
        (
            ":C a rdfs:Class, sh:NodeShape ; sh:property [ sh:path :p ; sh:minCount 1 ] .",
            ":a a :D .",
            ":a a :D . :D <http://www.w3.org/2000/01/rdf-schema#subClassOf> :C .",
        ),
        (
            ":S a sh:NodeShape ; sh:targetNode :a ; sh:class :C ; sh:rule [ a sh:TripleRule ; sh:subject sh:this ;"
            " sh:predicate <http://www.w3.org/1999/02/22-rdf-syntax-ns#type> ; sh:object :C ] .",
            ":a a :C .",
            ":a :p 1 .",
        ),
    ],
)
def test_shapes_see_the_data_as_it_is_published(project, shapes, good, bad):
    gate(project, shapes, bad)
    with pytest.raises(DataError, match="1 violation"):
        project.run("out")
    hold(project, good)
    assert project.run("out")["status"] == "committed"


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (":S sh:targetNode", "shapes.ttl, line 3"),
        (":S a sh:NodeShape ; sh:class :C .", "any data would pass"),
        (":S sh:targetNode :a ; sh:property [ sh:minCount 1 ] .", "cannot be used"),
        (':S sh:targetNode :a ; sh:pattern "(" .', "cannot be used"),
        (':S sh:targetNode :a ; sh:sparql [ sh:select "nonsense" ] .', "cannot be used"),
    ],
)
def test_broken_shapes_never_pass(project, shapes, message):
    gate(project, shapes, ":a :p 1 .")
    with pytest.raises(SpecError, match=message):
        project.compile("out")


def test_the_gate_runs_again_when_the_ontologies_change_and_not_otherwise(project):
    gate(project, PEOPLE, ":a a :Pupil .")
    project.run("out")
    summary = project.root / ".quadflow/publications/out/validation/summary.txt"
    summary.unlink()
    project.run("out")
    assert not summary.exists()
    project.write("include/ontologies/school.ttl", PREFIXES + ":Pupil rdfs:subClassOf :Person .")
    with pytest.raises(DataError, match="ex:a: Needs a name"):
        project.run("out")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"to": {"file": "a.csv"}}, "must end in .nt, .nq"),
        ({"to": {"file": "https://example.org/a.nt"}}, "neither a path nor"),
        ({"to": {"file": "a.nt", "graph": "ex:g"}}, "`graph` belongs to a `store`"),
        ({"to": {"store": "s"}}, "give the `graph`"),
        ({"to": [FILE, {"file": "./all.nt"}]}, "named twice"),
        ({"max_shrink": 0.2}, "with its sign"),
        ({"max_shrink": "120%"}, "from 0% to 100%"),
        ({"shapes": "shape.ttl"}, "Did you mean 'shapes.ttl'"),
    ],
)
def test_faults_in_the_spec(project, keys, message):
    gate(project, PEOPLE, "")
    project.spec("out", **{"kind": "publish", "datasets": "data", "to": FILE} | keys)
    with pytest.raises(SpecError, match=message):
        project.compile("out")


def test_after_a_change_only_the_nodes_that_it_reaches_are_checked_and_the_report_is_whole(project, caplog):
    caplog.set_level("INFO")
    people = "".join(f':p{number} a :Person ; :name "P" .' for number in range(20))
    gate(project, PEOPLE, people)
    project.run("out")
    results = project.root / ".quadflow/publications/out/validation/results.parquet"
    hold(project, f"{people} :p3 :mail 1 . :q a :Person .")
    with pytest.raises(DataError, match=r"(?s)1 violation of sh:MinCount on ex:name.*20 warnings"):
        project.run("out")
    assert "Checked 2 focus nodes that the change can reach." in caplog.text
    hold(project, f"{people} :p3 :mail 1 . :p4 :hobby 1 .")
    project.run("out")
    assert "Checked 1 focus node " in caplog.text
    from_the_change = pl.read_parquet(results)
    project.write("shapes.ttl", f"{PREFIXES}{PEOPLE} # Edited")
    project.run("out")
    assert "Validating all data again, as the SHACL shapes" in caplog.text
    assert from_the_change.height == 19 and from_the_change.equals(pl.read_parquet(results))


def test_only_an_edit_of_the_class_hierarchy_has_all_data_checked_again(project, caplog):
    caplog.set_level("INFO")
    ontology = f"{PREFIXES} :Pilot <http://www.w3.org/2000/01/rdf-schema#subClassOf> :Person ."
    project.write("include/ontologies/people.ttl", ontology)
    gate(project, PEOPLE, ':p a :Person ; :name "P" . :c a :Cook .')
    project.run("out")
    project.spec("implied", kind="derive", datasets=["ontologies"], infer="rdfs")
    project.write("include/ontologies/people.ttl", f'{ontology} :Pilot :note "flies" .')
    project.run("implied")  # Which commits the ontologies.
    project.run("out")
    assert "Checked 0 focus nodes" in caplog.text and "Validating all data again" not in caplog.text
    project.write("include/ontologies/people.ttl", ontology.replace("Pilot", "Cook"))
    with pytest.raises(DataError, match="1 violation"):
        project.run("out")


def test_a_triple_that_only_moves_to_another_graph_is_a_change_for_a_query_on_graphs(project):
    query = f"SELECT $this {{ GRAPH <{EX}drafts> {{ $this ?p ?o }} }}"
    gate(project, f':S sh:targetSubjectsOf :p ; sh:sparql [ sh:select "{query}" ] .', ":final { :a :p 1 }")
    project.run("out")
    hold(project, ":drafts { :a :p 1 }")
    with pytest.raises(DataError, match="1 violation"):
        project.run("out")


def test_the_gate_runs_again_when_a_prefix_of_its_queries_changes(project):
    gate(
        project,
        ':S sh:targetNode :a ; sh:sparql [ sh:select "SELECT $this { $this my:secret ?o }" ] .',
        ":a :secret 1 .",
    )
    publish_to(project, FILE, shapes="shapes.ttl", prefixes={"my": "urn:misspelt:"})
    project.run("out")
    publish_to(project, FILE, shapes="shapes.ttl", prefixes={"my": EX})
    with pytest.raises(DataError, match="1 violation"):
        project.run("out")


@pytest.mark.parametrize("prefixes", [{"shacl": "http://www.w3.org/ns/shacl#"}, {"sh": "urn:shop:"}])
def test_a_kept_warning_is_one_under_any_prefixes(project, prefixes):
    gate(project, PEOPLE, ':q a :Person ; :name "Q" .')
    publish_to(project, FILE, shapes="shapes.ttl", prefixes=prefixes)
    project.run("out")
    report = KeptReport(project.catalog.storage, "out")
    assert (report.results()["severity"].to_list(), report.has_violations) == (["Warning"], False)
