"""Lookups into the dataset that is being built never find a node whose record is skipped."""

import csv
import io
import random

import pytest

from quadflow.errors import DataError, SpecError
from quadflow.mapping.run import MappingJob
from quadflow.records import chunks
from support import dialects
from support.depth import DEPTH
from support.projects import EX


def staff(project, *more, sources=("*.csv",), **options):
    boss = {"lookup": {"class": "ex:Person", "property": "ex:name", "field": "boss", **options}}
    person = {"node": "ex:{id}", "class": "ex:Person", "properties": {"ex:name": "name", "ex:boss": boss}}
    project.mapping(list(sources), person, *more, on_error="skip-record", on_conflict="add")


def people(project):
    dialects.run(project)
    return {quad.split()[0].strip("<>") for quad in project.quads() if "<name>" in quad}


def test_a_record_that_links_to_a_skipped_one_is_skipped_and_listed(project):
    project.write("a.csv", "id,name,boss\nann,Ann,Nobody\nbob,Bob,Ann\ncy,Cy,\ndi,Di,Cy\n")
    staff(project)
    assert people(project) == {"cy", "di"}
    rejects = list(csv.reader(io.StringIO(project.invoke("rejects", "data").stdout)))[1:]
    assert [(row[1], row[3]) for row in rejects] == [("row 2", "Nobody"), ("row 3", "Ann")]
    assert rejects[1][4].endswith("but one whose record is skipped")


def test_a_long_chain_across_files_takes_no_more_passes(project, monkeypatch):
    for file in range(2):
        project.write(f"{file}.csv", "id,name,boss\n" + "".join(f"{n},P{n},P{n + 1}\n" for n in range(file, 2000, 2)))
    project.write("2.csv", "id,name,boss\nself,Self,Self\n")
    staff(project)
    opened, batches = [], MappingJob.chunks
    monkeypatch.setattr(MappingJob, "chunks", lambda job, known: opened.append(job.file.name) or batches(job, known))
    assert people(project) == {"self"}
    assert opened.count("0.csv") == 3


def test_a_node_that_another_record_or_an_rdf_file_also_states_is_still_found(project):
    project.write("a.csv", "id,name,boss\nann,Ann,Nobody\nann,Ann,\neve,Eve,Nobody\nbob,Bob,Ann\ndi,Di,Eve\n")
    project.write("b.ttl", f'<{EX}eve> a <{EX}Person> ; <{EX}name> "Eve" .')
    staff(project, sources=["*.csv", "*.ttl"])
    assert people(project) == {"ann", "bob", "di", "eve"}


@pytest.mark.parametrize("keys", [{"on_error": "skip-value"}, {"on_error": "fail"}, {"optional": True}])
def test_other_lookups_do_not_find_a_skipped_record_either(project, keys):
    project.write("a.csv", "id,name,boss,friend\nann,Ann,Nobody,\nbob,Bob,,Ann\n")
    lookup = {"property": "ex:name", "field": "friend", "optional": "optional" in keys}
    staff(
        project, {"node": "ex:{id}", "properties": {"ex:knows": {"lookup": lookup}}, "on_error": keys.get("on_error")}
    )
    if keys.get("on_error") == "fail":
        with pytest.raises(DataError, match="row 3, column 'friend': 'Ann' matches no node but one whose record is"):
            dialects.run(project)
    else:
        assert people(project) == {"bob"} and not any("<ann>" in quad for quad in project.quads())


def test_a_deeplynx_edge_does_not_end_at_a_skipped_record(project):
    edge = {"metatype_relationship_pair_name": "P - boss - P", "origin_id_key": "id", "destination_id_key": "boss"}
    transformations = [{"metatype_name": "P", "unique_identifier_key": "id"}, edge]
    project.write("export.json", [{"sample_payload": {"id": "a", "boss": "b"}, "transformations": transformations}])
    project.write("a.csv", "id,boss\nann,nobody\nbob,ann\ncy,cy\n")
    project.spec("data", kind="map", sources=["a.csv"], deeplynx="export.json", base=EX, on_error="skip-record")
    dialects.run(project)
    assert {quad.split()[0] for quad in project.quads()} == {"<P/cy>"}


def slowly(records, many):
    """The links that are left once no record has to be skipped any more."""

    def named(name, among):
        return {record["id"] for record in among if record["name"] == name}

    kept = [record for record in records if many or all(len(named(name, records)) < 2 for name in record["boss"])]
    while len(left := [record for record in kept if all(named(name, kept) for name in record["boss"])]) < len(kept):
        kept = left
    return {f"<{record['id']}> a <Person>" for record in kept} | {
        f"<{record['id']}> <boss> <{boss}>" for record in kept for name in record["boss"] for boss in named(name, kept)
    }


@pytest.mark.parametrize("seed", range(4 * DEPTH))
def test_random_links_beside_skipping_again_and_again(project, monkeypatch, seed):
    rng, many = random.Random(seed), seed % 2 == 0
    monkeypatch.setattr(chunks, "MEAN_BYTES", 400)
    nodes = [(f"p{number}", f"N{number if rng.random() < 0.85 else rng.randrange(40)}") for number in range(40)]
    records = [
        {"id": node, "name": name, "boss": [f"N{rng.randrange(42)}" for _ in range(rng.choice([0, 1, 1, 1, 2]))]}
        for node, name in [*nodes, *rng.sample(nodes, 8)]
    ]
    project.write("a.json", records[:25])
    project.write("b.json", records[25:])
    staff(project, sources=["*.json"], many=many)
    assert {quad for quad in project.build() if "<name>" not in quad} == slowly(records, many)


def test_a_lookup_that_would_miss_looked_up_statements_in_silence_is_a_problem(project):
    nickname = {"node": {"lookup": {"property": "ex:code", "field": "code"}}, "properties": {"ex:name": "nickname"}}
    staff(project, nickname, optional=True)
    with pytest.raises(SpecError, match=r"transformations\[0\]: its lookup searches <http://example.org/name>"):
        project.compile()


def test_the_nodes_of_a_held_file_are_still_found(project):
    boss = {"lookup": {"property": "ex:name", "field": "boss"}}
    person = {"node": "ex:{id}", "properties": {"ex:name": "name", "ex:boss": boss}}
    mapping = {"name": "m", "shape": dict.fromkeys(["id", "name", "boss"], "string"), "transformations": [person]}
    project.spec("data", kind="map", sources=["*.json"], mappings=[mapping], on_error="skip-record")
    project.write("a.json", [{"id": "ann", "name": "Ann"}])
    project.write("b.json", [{"id": "bob", "name": "Bob", "boss": "Ann"}, {"id": "cy", "name": "Cy", "boss": "X"}])
    assert people(project) == {"ann", "bob"}
    project.write("a.json", [{"id": "ann", "name": "Ann", "age": 3}])
    assert project.run()["status"] == "held"
    assert "<bob> <boss> <ann>" in project.quads()
