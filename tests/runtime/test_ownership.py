"""Renaming and dropping a spec's state, and state that no spec owns."""

import os

import pytest

import quadflow
from quadflow.core.storage import Storage
from quadflow.errors import QuadflowError, UsageError
from quadflow.runtime import ownership
from support.stores import hold

ROW = {"node": "ex:p/{id}", "properties": {"ex:name": "name"}}
ALL_THREE = {f'<p/{number}> <name> "x"' for number in range(3)}


def rename_file(project, old, new):
    (project.root / f"include/specs/{old}.yaml").rename(project.root / f"include/specs/{new}.yaml")


def fill_inbox(project):
    """Three imports, of which two are only in the archive."""
    project.mapping(["inbox/*.csv"], ROW, name="old", missing="keep")
    for number in range(3):
        project.write("inbox/new.csv", f"id,name\n{number},x\n")
        project.run("old")


def test_a_renamed_inbox_stops_until_it_has_its_archive(project):
    fill_inbox(project)
    rename_file(project, "old", "new")
    assert "quadflow rename old new" in project.cli("run", "new", status=1).stderr
    assert not project.dataset("new").current().exists
    assert "quadflow rename old NEW" in project.cli("check").stderr
    assert "quadflow drop old" in project.cli("status").stdout
    project.cli("rename", "old", "new")
    assert project.build("new") == ALL_THREE
    assert project.quads("new", 0) == {'<p/0> <name> "x"'}
    assert "old" not in project.cli("status").stdout
    assert not list((project.root / ".quadflow").rglob("*old*"))


def test_a_renamed_link_spec_keeps_its_verdicts(project):
    sides = {side: {"file": f"{side}.csv", "node": f"urn:{side}:{{id}}"} for side in ("source", "target")}
    project.spec("old", kind="link", **sides, rule={"metric": "equality", "path": "name"})
    for side in sides:
        project.write(f"{side}.csv", "id,name\n0,x\n1,y\n")
    project.run("old")
    project.cli("verdicts", "old", "urn:source:0", "urn:target:0", "--reject")
    rename_file(project, "old", "new")
    with pytest.raises(QuadflowError, match="verdicts"):
        project.run("new")
    quadflow.Project(project.root).rename("old", "new")
    assert [quad.split()[0] for quad in project.build("new")] == ["<urn:source:1>"]


def test_a_spec_is_recognised_through_an_edit_but_another_of_its_kind_is_not(project):
    fill_inbox(project)
    (project.root / "include/specs/old.yaml").unlink()
    project.mapping(["inbox/*.csv"], ROW | {"class": "ex:P"}, name="edited", missing="keep", on_error="skip-value")
    with pytest.raises(QuadflowError, match="looks like the spec old"):
        project.run("edited")
    project.write("towns.csv", "id,name\n1,Bern\n")
    project.mapping(["towns.csv"], ROW, name="towns")
    assert project.build("towns") == {'<p/1> <name> "Bern"'}


def test_a_copy_of_a_spec_that_still_exists_starts_afresh(project):
    fill_inbox(project)
    project.mapping(["inbox/*.csv"], ROW, name="copy", missing="keep")
    assert project.build("copy") == {'<p/2> <name> "x"'}


def test_a_dropped_spec_starts_afresh_and_lets_go_of_its_pins(project):
    hold(project, ":s :p :o .")
    project.spec("out", kind="publish", datasets="data", to=[{"file": "out.nt"}])
    project.run("out")
    assert project.dataset().pins() == {0}
    project.cli("drop", "out")
    assert not project.dataset().pins() and (project.root / "out.nt").exists()
    project.cli("drop", "data")
    assert [path.name for path in (project.root / ".quadflow").rglob("*") if path.is_file()] == ["cleaned.json"]
    assert project.run()["version"] == 0


def test_pins_follow_a_rename_and_go_with_a_deleted_spec(project):
    hold(project, ":s :p :o .")
    project.spec("out", kind="publish", datasets="data", to=[{"file": "out.nt"}])
    project.run("out")
    project.cli("rename", "out", "site")
    assert [file.name for file in project.dataset().storage.files("_pins")] == ["_pins/publish-site"]
    project.catalog.storage.put_json("cleaned.json", {"time": "2020-01-01T00:00:00+00:00", "after": ""})
    project.run()
    assert not project.dataset().pins()


@pytest.mark.parametrize("moves", [0, 1, 2, 7, 12])
def test_a_rename_that_is_cut_short_stops_both_specs_and_can_be_finished(project, monkeypatch, moves):
    fill_inbox(project)
    move, done = Storage.move, []

    def failing(*arguments):
        if len(done) == moves:
            raise OSError("cut short")
        done.append(move(*arguments))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="cut short"):
        patch.setattr(Storage, "move", failing)
        ownership.rename(project.catalog, "old", "new")
    project.mapping(["inbox/*.csv"], ROW, name="new", missing="keep")
    for name in ["new", "old"] if moves else ["new"]:
        with pytest.raises(QuadflowError, match="Finish it with `quadflow rename old new`"):
            project.run(name)
    ownership.rename(project.catalog, "old", "new")
    assert project.build("new") == ALL_THREE


def test_on_s3(project, s3):
    project.store_on(s3)
    fill_inbox(project)
    rename_file(project, "old", "new")
    with pytest.raises(QuadflowError, match="quadflow rename old new"):
        project.run("new")
    project.cli("rename", "old", "new")
    assert project.build("new") == ALL_THREE
    project.cli("drop", "new")
    assert [file.name for file in project.catalog.storage.files()] == ["cleaned.json"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda api: api.rename("dat", "new"), "nothing of 'dat'. Did you mean 'data'"),
        (lambda api: api.rename("data", "other"), "other already has stored state"),
        (lambda api: api.rename("data", "data"), "data already has stored state"),
        (lambda api: api.rename("data", "../x"), "cannot be a spec"),
        (lambda api: api.drop(".."), "cannot be a spec"),
        (lambda api: api.drop(""), "cannot be a spec"),
    ],
)
def test_a_bad_call_moves_nothing(project, call, message):
    for name in ("data", "other"):
        hold(project, ":s :p :o .", name)
    before = set(project.root.rglob("*"))
    with pytest.raises(UsageError, match=message):
        call(quadflow.Project(project.root))
    assert set(project.root.rglob("*")) == before


def test_a_rewritten_spec_on_the_same_sources_does_not_lose_the_archive(project):
    fill_inbox(project)
    (project.root / "include/specs/old.yaml").unlink()
    rewritten = {"node": "ex:q/{id}", "class": "ex:Q", "properties": {f"ex:p{n}": "name" for n in range(9)}}
    project.mapping(["inbox/*.csv"], rewritten, name="new", missing="keep")
    with pytest.raises(QuadflowError, match="looks like the spec old"):
        project.run("new")


def test_another_query_on_the_same_dataset_is_no_renamed_spec(people):
    people.build(1)
    (people.project.root / "include/specs/names.yaml").unlink()
    people.project.spec("other", kind="derive", datasets="data", query="CONSTRUCT WHERE { ?s ?p ?o }")
    assert len(people.project.build("other")) == 1


def test_a_file_managers_litter_is_no_state(project):
    project.write(".quadflow/uploads/.DS_Store", "x")
    fill_inbox(project)
    assert ownership.orphans(project.catalog.storage, ["old"]) == {}


@pytest.mark.parametrize("first", ["_delta_log", "_state"])
def test_clean_up_spares_a_dataset_whose_rename_was_cut_short(project, monkeypatch, first):
    fill_inbox(project)
    move = Storage.move

    def moving_one_folder(storage, name, new_name):
        if f"/{first}/" in name:
            move(storage, name, new_name)

    with monkeypatch.context() as patch:
        patch.setattr(Storage, "move", moving_one_folder)
        patch.setattr(Storage, "delete", lambda *_: None)
        ownership.rename(project.catalog, "old", "new")
    for path in (project.root / ".quadflow/datasets").rglob("*"):
        os.utime(path, (0, 0))
    project.catalog.storage.put_json("cleaned.json", {"time": "2020-01-01T00:00:00+00:00", "after": ""})
    hold(project, ":s :p :o .")
    ownership.rename(project.catalog, "old", "new")
    rename_file(project, "old", "new")
    assert project.quads("new") == project.build("new") == ALL_THREE
