"""What the runtime does for every kind that writes a dataset."""

import itertools
from dataclasses import replace

import pytest

import quadflow
from quadflow.errors import DamagedError, StaleRunError
from quadflow.runtime.registry import kinds
from quadflow.runtime.steps import run_step
from support.projects import Project
from support.repositories import Repository
from support.stores import hold


def data_files(project, name="data"):
    return sorted((project.root / ".quadflow/datasets" / name).glob("*.parquet"))


SPECS = {
    "map": {"sources": ["a.ttl"]},
    "sync": {"repository": "source", "graph": "ex:g/{stem}"},
    "derive": {"datasets": "other", "query": "CONSTRUCT WHERE { ?s ?p ?o }"},
    "link": {"source": {"file": "a.ttl"}, "target": {"file": "b.ttl"}, "rule": {"metric": "equality", "path": "ex:p"}},
}


@pytest.fixture
def inputs(project):
    hold(project, ":d :p :o .", "other")
    for name in "ab":
        project.write(f"{name}.ttl", f'<urn:{name}> <http://example.org/p> "x" .')
    Repository(project.root / "source").commit({"s.ttl": "<urn:s> <urn:p> 1 ."})
    return project


def test_a_spec_can_change_from_any_kind_to_any_other(inputs):
    expected = {}
    for kind, keys in SPECS.items():
        inputs.spec(kind, kind=kind, **keys)
        expected[kind] = inputs.build(kind)
    for kind in itertools.chain.from_iterable(itertools.permutations(SPECS, 2)):
        inputs.spec("data", kind=kind, **SPECS[kind])
        assert inputs.build() == expected[kind]


@pytest.mark.parametrize("kind", SPECS)
@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b""), lambda path: path.unlink()])
def test_a_damaged_data_file_is_named_and_built_again(inputs, caplog, kind, damage):
    inputs.spec("data", kind=kind, **SPECS[kind])
    expected = inputs.build()
    (file,) = data_files(inputs)
    damage(file)
    for read in (inputs.quads, inputs.dataset().current().scan):
        with pytest.raises(DamagedError, match=f"{file.name}.*quadflow run data"):
            read()
    with caplog.at_level("INFO"):
        assert inputs.build() == expected
    assert file.name in caplog.text
    assert inputs.run()["status"] == "unchanged"


def test_a_data_file_with_other_bytes_is_named_when_it_is_read(people):
    people.build(3)
    (file,) = data_files(people.project)
    file.write_bytes(bytes(file.stat().st_size))
    assert f"{file.name} is missing or damaged. Delete it" in people.project.cli("export", "data", status=1).stderr


@pytest.mark.parametrize("ending", ["json", "parquet"])
def test_damaged_state_is_named_and_a_restore_gets_past_it(people, ending):
    people.build(2)
    people.build(3)
    token = people.project.dataset().current().token
    people.project.write(f".quadflow/datasets/data/_state/{token}.{ending}", "")
    with pytest.raises(DamagedError, match="_state.*quadflow restore"):
        people.api.run("data")
    people.project.cli("restore", "data", 0)
    people.project.cli("restore", "data", "--release")
    assert len(people.project.build()) == 3


@pytest.mark.parametrize("kind", SPECS)
def test_a_new_engine_builds_everything_again(inputs, monkeypatch, kind):
    inputs.spec("data", kind=kind, **SPECS[kind])
    inputs.run()
    assert inputs.run()["version"] == 0
    monkeypatch.setitem(kinds(), kind, replace(kinds()[kind], engine=kinds()[kind].engine + 1))
    assert inputs.run()["version"] == 1
    assert next(inputs.dataset().history()).summary == "1 part built, quads unchanged"


def test_a_spec_that_is_edited_between_steps_commits_nothing(people):
    people.write(2)
    context = people.project.context()
    read, map_shard, _ = context.spec.plan.steps
    results = {"read": run_step(read, context)}
    people.append_to_spec("data", "on_error: skip-value\n")
    with pytest.raises(StaleRunError, match="edited"):
        run_step(map_shard, replace(people.project.context(), results=results))


@pytest.mark.parametrize("folder", ["a%20b", "a%2Fb", "100%", "a #1?[x]"])
def test_a_project_in_a_folder_with_any_name(tmp_path, folder):
    project = Project(tmp_path / folder)
    for number in range(2):
        hold(project, f":s :p {number} .")
    assert project.dataset().current().scan().collect().height == 1
    assert [entry.number for entry in quadflow.Project(project.root).history("data")] == [1, 0]
    assert [path.name for path in tmp_path.iterdir()] == [folder]


@pytest.mark.parametrize("kept_bytes", [0, 50])
@pytest.mark.parametrize("number", [0, 1])
def test_a_damaged_commit_is_named_with_a_way_out(people, number, kept_bytes):
    people.build(2)
    people.build(3)
    file = people.project.root / f".quadflow/datasets/data/_delta_log/{number:020d}.json"
    file.write_bytes(file.read_bytes()[:kept_bytes])
    with pytest.raises(
        DamagedError, match=f"{file.name} is damaged.*{'delete it' if number else 'quadflow drop data'}"
    ):
        people.build(4)
    if number:
        file.unlink()
    else:
        people.api.drop("data")
    assert len(people.project.build()) == 4
