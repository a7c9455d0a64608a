"""Files that come, change and go."""

import io
import random
from dataclasses import replace

import pytest

from quadflow.errors import DataError, QuadflowError, SpecError
from quadflow.kinds.map import loading
from quadflow.kinds.map.uploads import Uploads
from quadflow.runtime.steps import run_step

THING = {"node": "ex:{id}", "properties": {"ex:n": "n"}}


def write(project, name, *rows):
    return project.write(name, "id,n\n" + "".join(f"{row}\n" for row in rows))


@pytest.fixture
def mapped(monkeypatch):
    """The names of the files that are mapped."""
    names, original = [], loading.map_import
    monkeypatch.setattr(loading, "map_import", lambda job, *rest: names.append(job.file.name) or original(job, *rest))
    return names


def test_work_follows_the_change(project, mapped):
    project.mapping(["*.csv"], THING)
    for name in ("a.csv", "B.CSV", "~$a.csv"):
        write(project, name, "a,1")
    project.run()
    write(project, "B.CSV", "b,1")
    project.run()
    project.mapping(["*.csv"], THING, schedule="@daily", description="Only the schedule")
    assert project.run()["status"] == "unchanged"
    assert (sorted(mapped[:2]), mapped[2:]) == (["B.CSV", "a.csv"], ["B.CSV"])  # Small files are mapped side by side.
    project.mapping(["*.csv"], THING | {"class": "ex:T"})
    assert project.build() == {'<a> <n> "1"', '<b> <n> "1"', "<a> a <T>", "<b> a <T>"}


def test_a_vanished_file_stops_the_run_unless_the_spec_allows_it(project):
    project.mapping(["*.csv"], THING)
    write(project, "a.csv", "a,1", "both,1")
    gone = write(project, "b.csv", "b,1", "both,1")
    before = project.build()
    gone.unlink()
    with pytest.raises(DataError, match="b.csv vanished.*`missing: remove`"):
        project.run()
    assert project.quads() == before
    project.mapping(["*.csv"], THING, missing="remove")
    assert project.build() == {'<a> <n> "1"', '<both> <n> "1"'}


def test_a_file_that_the_spec_drops_has_not_vanished(project):
    write(project, "a.csv", "a,1")
    write(project, "b.csv", "b,1")
    project.mapping(["a.csv", "b.csv"], THING)
    project.run()
    project.mapping(["a.csv"], THING)
    assert project.build() == {'<a> <n> "1"'}
    project.mapping(["aa.csv"], THING)
    with pytest.raises(DataError, match="No file matches aa.csv. Did you mean 'a.csv'"):
        project.run()


def test_an_inbox_keeps_every_import_and_rebuilds_from_its_archive(project):
    project.mapping(["in"], THING, missing="keep", on_conflict="replace")
    for rows in [("a,1", "b,1"), ("a,2", "c,2"), ("a,1", "b,1")]:
        file = write(project, "in/today.csv", *rows)
        project.run()
    file.unlink()
    assert project.run()["status"] == "unchanged"
    project.mapping(["in"], {"node": "ex:{id}", "properties": {"ex:m": "n"}}, missing="keep", on_conflict="replace")
    assert project.build() == {'<a> <m> "1"', '<b> <m> "1"', '<c> <m> "2"'}
    assert project.build(forget="in/today.csv (3)") == {'<a> <m> "2"', '<b> <m> "1"', '<c> <m> "2"'}


def test_a_restore_loses_no_import_of_an_inbox(project):
    project.mapping(["in"], THING, missing="keep")
    for name in "abc":
        file = write(project, f"in/{name}.csv", f"{name},1")
        project.run()
        with pytest.raises(QuadflowError, match="Remove it first"):
            project.run(forget=f"in/{name}.csv")
        file.unlink()
    project.dataset().restore(0)
    assert project.build() == {'<a> <n> "1"'}
    project.dataset().release()
    assert project.build(forget="in/b.csv") == project.build() == {'<a> <n> "1"', '<c> <n> "1"'}


def test_an_archived_import_is_read_as_when_it_came(project):
    node = {"node": "ex:{id}", "properties": {"ex:n": {"field": "n", "type": "xsd:decimal"}}}
    project.mapping(["in"], node, missing="keep")
    file = write(project, "in/a.csv", "Zoë,1.234")
    before = project.build()
    file.unlink()
    for sources in (["in"], [{"file": "other", "decimal": ","}]):
        project.mapping(sources, node, missing="keep", encoding="windows-1252")
        assert project.build() == before


def test_a_held_import_keeps_the_values_that_it_had_won(project):
    mapping = {"name": "m", "shape": {"id": "string", "n": "string"}, "transformations": [THING]}
    project.spec("data", kind="map", sources=["*.csv"], mappings=[mapping], on_conflict="replace")
    write(project, "a.csv", "a,old")
    write(project, "b.csv", "a,new")
    project.run()
    project.write("b.csv", "id,n,more\na,newer,x\n")
    assert project.build() == {'<a> <n> "new"'}


@pytest.mark.parametrize(("policy", "values"), [("add", "123"), ("replace", "3"), ("keep", "12")])
def test_conflicts_are_settled_in_natural_order(project, policy, values):
    write(project, "import9.csv", "a,1", "a,2", "only,1")
    write(project, "import10.csv", "a,3", "only,")
    project.mapping(["*.csv"], THING)
    with pytest.raises(DataError, match=r'"1", "2".* in import9.csv, but .*"3".* in import10.csv.*`on_conflict`'):
        project.run()
    project.mapping(["*.csv"], THING | {"on_conflict": policy})
    assert project.build() == {'<only> <n> "1"', *(f'<a> <n> "{value}"' for value in values)}


def test_a_policy_holds_for_its_own_nodes_only(project):
    write(project, "a.csv", "a,1")
    write(project, "b.csv", "a,2")
    project.mapping(["*.csv"], THING | {"node": "ex:x/{id}", "on_conflict": "replace"}, THING | {"node": "ex:y/{id}"})
    with pytest.raises(DataError, match="y/a"):
        project.run()
    project.mapping(["*.csv"], THING | {"on_conflict": "replace"}, THING | {"on_conflict": "keep"})
    with pytest.raises(SpecError, match="both keep and replace"):
        project.run()


@pytest.mark.parametrize("moment", ["before", "during"])
def test_a_file_that_changes_while_it_is_read_is_left_for_the_next_run(project, monkeypatch, moment):
    project.mapping(["*.csv"], THING)
    write(project, "a.csv", "a,old")
    project.run()
    project.write("a.csv", 'id,n\na,"half')
    write(project, "b.csv", "b,1")
    context, original = project.context(), loading.map_import
    read, map_shard, commit = context.spec.plan.steps
    context = replace(context, results={"read": run_step(read, context)}, shard=0)
    with monkeypatch.context() as patch:
        if moment == "before":
            write(project, "a.csv", "a,new")
        else:

            def finish_writing(*arguments):
                try:
                    return original(*arguments)
                finally:
                    write(project, "a.csv", "a,new")

            patch.setattr(loading, "map_import", finish_writing)
        run_step(map_shard, context)
    assert "a.csv changed while being read" in run_step(commit, context)["summary"]
    assert project.quads() == {'<a> <n> "old"', '<b> <n> "1"'}
    assert project.build() == {'<a> <n> "new"', '<b> <n> "1"'}


def test_a_mapping_edited_during_a_run_commits_nothing(project):
    project.mapping(["*.csv"], THING)
    write(project, "a.csv", "a,1")
    context = project.context()
    read, map_shard, _ = context.spec.plan.steps
    results = {"read": run_step(read, context)}
    project.mapping(["*.csv"], THING | {"class": "ex:T"})
    with pytest.raises(QuadflowError, match="edited during this run"):
        run_step(map_shard, replace(project.context(), results=results, shard=0))


def expected_from(files, policy, with_lookup):
    """What the files mean, worked out the slow way. None if they conflict."""
    names, quads = {}, set()
    for _, rows in sorted(files.items()):
        for node in {node for node, _, _ in rows}:
            new, old = {name for own, name, _ in rows if own == node}, names.get(node)
            if old and policy == "stop" and old != new:
                return None
            names[node] = new if not old or policy == "replace" else old if policy == "keep" else old | new
    everything = [row for rows in files.values() for row in rows]
    if with_lookup:
        quads = {f"<{a}> <likes> <{b}>" for a, _, liked in everything for b, name, _ in everything if name == liked}
    return quads | {f'<{node}> <name> "{name}"' for node, own in names.items() for name in own}


@pytest.mark.parametrize("with_lookup", [False, True])
@pytest.mark.parametrize("policy", ["stop", "add", "replace", "keep"])
def test_random_edits_always_equal_a_fresh_build(project, monkeypatch, policy, with_lookup):
    rng = random.Random(f"{policy}{with_lookup}")
    monkeypatch.setattr("quadflow.datasets.writer.FILE_ROWS", 6)
    project.settings = replace(project.settings, shard_bytes=60)
    lookup = {"property": "ex:name", "field": "likes", "many": True, "optional": True}
    edges = [{"edge": "ex:likes", "from": "ex:{id}", "to": {"lookup": lookup}}] * with_lookup
    project.mapping(
        ["*.csv"], {"node": "ex:{id}", "properties": {"ex:name": "name"}}, *edges, missing="remove", on_conflict=policy
    )
    files, compared = {}, 0
    for _ in range(12):
        for name in rng.sample("abcd", 2):
            if rng.random() < 0.3:
                files.pop(name, None)
                (project.root / f"{name}.csv").unlink(missing_ok=True)
            else:
                nodes = rng.choices(range(6), k=rng.randrange(4))
                files[name] = [
                    (node, "uvwxyz"[node] if rng.random() < 0.8 else "x", rng.choice("uvxq")) for node in nodes
                ]
                project.write(
                    f"{name}.csv", "id,name,likes\n" + "".join("{},{},{}\n".format(*row) for row in files[name])
                )
        if (expected := expected_from(files, policy, with_lookup)) is None:
            with pytest.raises(DataError, match="on_conflict"):
                project.run()
        else:
            assert project.build() == project.build_afresh() == expected
            compared += 1
    assert compared > 3


@pytest.mark.parametrize("missing", ["fail", "keep"])
def test_an_upload_is_an_import_until_it_is_removed(project, missing):
    project.mapping(["in/*.csv"], THING, missing=missing, on_conflict="replace")
    write(project, "in/a.csv", "a,file")
    project.run()
    uploads = Uploads(project.catalog.storage, "data")
    for value in ("first", "second"):
        uploads.put("a b.csv", io.BytesIO(f"id,n\na,{value}\n".encode()))
        assert project.build() == {f'<a> <n> "{value}"'}
    uploads.remove("a b.csv")
    assert project.build() == {'<a> <n> "file"'}
