import pytest

import quadflow
from quadflow.errors import DataError, QuadflowError

COPY = {"kind": "derive", "datasets": "ontologies", "query": "CONSTRUCT WHERE { ?s ?p ?o }"}


def state(project, number):
    project.write("include/ontologies/o.ttl", f"<urn:a> <urn:p> <urn:{number}> .")
    return {f"<urn:a> <urn:p> <urn:{number}>"}


def test_a_run_that_reads_them_commits_a_version_for_each_edit(project):
    project.spec("data", **COPY)
    states = []
    for number in range(2):
        states.append(state(project, number))
        assert project.build() == project.build() == states[-1]
    assert [project.quads("ontologies", number) for number in range(2)] == states
    assert project.dataset().current().inputs == {"ontologies": 1}
    assert project.cli("diff", "ontologies").stdout == "- <urn:a> <urn:p> <urn:0> .\n+ <urn:a> <urn:p> <urn:1> .\n"
    (project.root / "include/ontologies/o.ttl").unlink()
    assert project.build(allow_shrink=True) == set()


def test_a_comment_in_them_changes_nothing_downstream(project):
    project.spec("data", **COPY)
    state(project, 0)
    project.run()
    project.write("include/ontologies/o.ttl", "# A comment.\n<urn:a> <urn:p> <urn:0> .")
    assert project.run()["version"] == 0


def test_queries_and_dry_runs_see_an_edit_without_committing_it(project):
    project.spec("data", **COPY)
    state(project, 0)
    project.run()
    state(project, 1)
    assert quadflow.Project(project.root).ask("ASK { ?s ?p <urn:1> }", "ontologies")
    assert project.run(dry_run=True)["difference"].added == 1
    assert project.dataset("ontologies").current().number == 0


def test_a_restored_version_stands_until_it_is_released(project):
    project.spec("data", **COPY)
    first = state(project, 0)
    project.run()
    second = state(project, 1)
    project.run()
    project.cli("restore", "ontologies", 0)
    assert project.build() == first
    project.cli("restore", "ontologies", "--release")
    assert project.build() == second


def test_an_ontology_in_a_syntax_that_cannot_be_read_is_not_passed_over(project):
    project.spec("data", **COPY)
    project.write("include/ontologies/o.ofn", "Prefix(:=<urn:x>)\nOntology(<urn:o> Declaration(Class(:A)))")
    with pytest.raises((DataError, quadflow.SpecError), match="o.ofn.*functional"):
        project.run()


def test_a_file_in_another_syntax_is_refused_until_it_is_saved_as_rdf_too(project):
    project.spec("data", **COPY)
    project.write("include/ontologies/o.obo", "format-version: 1.2\n")
    with pytest.raises(QuadflowError, match="OBO"):
        project.run()
    quads = state(project, 0)
    assert project.build() == quads


def test_their_damaged_dataset_can_be_dropped_as_the_message_says(project):
    project.spec("data", **COPY)
    quads = state(project, 0)
    project.run()
    project.dataset("ontologies").storage.clear("_state")
    with pytest.raises(QuadflowError, match="quadflow drop ontologies"):
        project.run()
    quadflow.Project(project.root).drop("ontologies")
    assert project.build() == quads
