import pytest

from quadflow.errors import DataError
from quadflow.runtime.status import status_of
from quadflow.runtime.workspace import Workspace


def status(people, name):
    return status_of(Workspace(people.project.settings, people.project.connection), name)


def states(people):
    return {name: status(people, name).state for name in people.api.names}


def test_a_change_shows_in_each_spec_until_it_has_run(people):
    people.project.spec("out", kind="publish", datasets="names", to=[{"file": "out.nt"}])
    assert states(people) == {"data": "not built", "names": "not built", "out": "not run"}
    people.write(2)
    people.api.run_all()
    assert set(states(people).values()) == {"ok"}
    people.write(3)
    people.api.run("data")
    assert states(people) == {"data": "ok", "names": "behind", "out": "ok"}
    assert "names: It is behind data" in people.project.cli("status").stdout
    people.api.run("names")
    assert states(people) == {"data": "ok", "names": "ok", "out": "behind"}


def test_a_run_that_changes_nothing_catches_up_too(people):
    people.build(2)
    people.write(2, "Bob")
    people.api.run("data")
    assert people.api.run("names").status == "unchanged"
    assert states(people)["names"] == "ok"


def test_an_edit_shows_but_a_comment_does_not(people):
    people.build(2)
    people.append_to_spec("names", "# A comment.\n")
    assert states(people)["names"] == "ok"
    people.append_to_spec("names", "graph: ex:g\n")
    assert status(people, "names").attention == ["The spec has been edited since its last run."]


def test_an_edited_ontology_shows_in_what_reads_it(people):
    people.project.write("include/ontologies/o.ttl", "<urn:a> <urn:p> 1 .")
    people.project.spec("copy", kind="derive", datasets="ontologies", query="CONSTRUCT WHERE { ?s ?p ?o }")
    people.api.run("copy")
    assert status(people, "copy").state == "ok"
    people.project.write("include/ontologies/o.ttl", "<urn:a> <urn:p> 2 .")
    assert "behind include/ontologies/" in status(people, "copy").attention[0]


def test_a_failure_shows_with_its_cause_until_a_run_succeeds(people):
    people.build(2)
    people.project.write("people.csv", "id,title\n1,x\n")
    with pytest.raises(DataError):
        people.api.run("data", dry_run=True)
    assert states(people)["data"] != "failed"
    with pytest.raises(DataError):
        people.api.run("data")
    assert states(people)["data"] == "failed"
    assert "'name'" in status(people, "data").attention[0]
    people.build(2)
    assert states(people)["data"] == "ok"


def test_a_spec_that_fails_check_is_broken(people):
    people.build(2)
    people.project.spec("names", kind="derive", datasets="data", query="missing.rq")
    assert states(people)["names"] == "broken spec"
    assert "missing.rq" in status(people, "names").attention[0]


def test_a_dataset_that_has_been_empty_from_the_start(people):
    people.project.spec("names", kind="derive", datasets="data", query="CONSTRUCT { ?s a ex:N } { ?s ex:nmae ?n }")
    people.build(2)
    assert states(people)["names"] == "empty"


def test_a_released_dataset_is_behind_until_it_has_run(people):
    people.build(2)
    people.build(3)
    people.project.dataset("names").restore(0)
    people.api.run("names")
    assert states(people)["names"] == "restored from 0"
    people.project.dataset("names").release()
    assert states(people)["names"] == "behind"
