"""Pushing the Turtle to a second repository."""

import hashlib
import random
import shutil

import pytest
import rdflib

from quadflow.errors import QuadflowError, SpecError
from quadflow.remote.clone import Clone
from quadflow.runtime.ownership import rename
from support.depth import DEPTH
from support.projects import EX
from support.repositories import Repository, saying


@pytest.fixture
def target(tmp_path, follow):
    target = Repository(tmp_path / "turtle")
    target.git("config", "receive.denyCurrentBranch", "updateInstead")
    follow(turtle_to={"repository": str(target.path)})
    return target


def values(target):
    graphs = {name: rdflib.Graph().parse(data=text) for name, text in target.files().items()}
    return {name: sorted(map(str, graph.objects())) for name, graph in graphs.items()}


def test_changes_and_deletions_are_pushed_and_nothing_else_is(project, repository, target):
    source = repository.commit({"x/a.nt": saying("a"), 'b "é".v1.nt': saying("b"), "c.ttl": f"[] <{EX}p> 01 ."})
    assert project.run()["summary"].endswith("pushed 3 Turtle files")
    assert sorted(target.files()) == ['b "é".v1.ttl', "c.ttl", "x/a.ttl"]
    assert target.files()["x/a.ttl"] == f'@prefix ex: <{EX}> .\n\nex:s ex:p "a" .\n'
    assert ' "01"^^<' in target.files()["c.ttl"] and source in target.git("log", "-1")
    pushed = target.tip
    repository.commit({"x/a.nt": "# A comment\n" + saying("a")})
    assert [project.run(full=full)["summary"][-24:] for full in (False, True)] == ["the Turtle is up to date"] * 2
    assert target.tip == pushed
    repository.commit({"x/a.nt": "broken", "c.ttl": None, 'b "é".v1.nt': saying("new")})
    assert project.run()["status"] == "held"
    assert values(target) == {"x/a.ttl": ["a"], 'b "é".v1.ttl': ["new"]}
    assert target.git("rev-parse", "main~").strip() == pushed


def test_files_of_others_stay_and_edits_to_ours_are_undone(project, repository, follow, target):
    follow(turtle_to={"repository": str(target.path), "folder": "rdf/"})
    target.commit({"rdf/theirs.ttl": saying("theirs")})
    repository.commit({"a.nt": saying("one"), "a.ttl": saying("two"), "b.ttl": saying("b")})
    project.run()
    target.commit({"rdf/a.ttl": saying("edited"), "rdf/b.ttl": None, "more.ttl": saying("more")})
    project.run()
    theirs = {"rdf/theirs.ttl": ["theirs"], "more.ttl": ["more"]}
    assert values(target) == theirs | {"rdf/a.ttl": ["one", "two"], "rdf/b.ttl": ["b"]}


def test_a_private_target_that_refuses_holds_no_data_back(project, repository, follow, target, http):
    follow(turtle_to={"repository": target.serve(http, "bot:right"), "connection": "forge"})
    project.connect("forge", login="bot", password="wrong")
    repository.commit({"a.ttl": saying("a")})
    with pytest.raises(QuadflowError, match="Authentication failed"):
        project.run()
    assert len(project.quads()) == 1
    project.connect("forge", login="bot", password="right")
    project.run()
    assert values(target) == {"a.ttl": ["a"]}


@pytest.mark.parametrize("seed", range(DEPTH))
def test_runs_that_die_around_the_push_are_made_good(project, repository, target, monkeypatch, seed):
    chance, git, files = random.Random(seed), Clone.git, {}

    def dying(self, *arguments, **options):
        if arguments[0] != "push":
            return git(self, *arguments, **options)
        if chance.random() < 0.7:
            git(self, *arguments, **options)
        raise KeyboardInterrupt

    for _ in range(8):
        name, text = f"{chance.choice('abc')}.ttl", chance.choice("xy")
        files = (
            {key: texts for key, texts in files.items() if key != name}
            if name in files and text == "x"
            else files | {name: [text]}
        )
        repository.commit({name: saying(text) if name in files else None})
        if chance.random() < 0.2:
            shutil.rmtree(project.settings.cache_folder, ignore_errors=True)
        with monkeypatch.context() as patch:
            if dies := chance.random() < 0.6:
                patch.setattr(Clone, "git", dying)
            try:
                project.run(allow_shrink=True)
            except KeyboardInterrupt:
                assert dies
            else:
                assert values(target) == files
    project.run(allow_shrink=True)
    assert values(target) == files


@pytest.mark.parametrize("theirs", ["a.ttl", "a.ttl/inner.ttl"])
@pytest.mark.parametrize("is_first_run", [True, False])
def test_someone_elses_file_is_replaced_only_when_adopted(project, repository, follow, target, theirs, is_first_run):
    repository.commit({"b.ttl": saying("b")})
    if not is_first_run:
        project.run()
    untouched = target.commit({theirs: saying("theirs")})
    repository.commit({"a.nt": saying("a")})
    for _ in range(2):
        with pytest.raises(QuadflowError, match=f"it would replace {theirs} in .*adopt: true"):
            project.run()
    assert (target.tip, len(project.quads())) == (untouched, 2)
    follow(turtle_to={"repository": str(target.path), "adopt": True})
    project.run()
    assert values(target) == {"a.ttl": ["a"], "b.ttl": ["b"]}


def test_a_push_that_was_refused_gives_no_right_to_a_file_that_someone_adds_later(project, repository, target):
    target.commit({"README.ttl": ""})
    target.git("config", "receive.denyCurrentBranch", "refuse")
    repository.commit({"a.ttl": saying("a"), "b.ttl": saying("b")})
    with pytest.raises(QuadflowError, match="git push"):
        project.run()
    target.git("config", "receive.denyCurrentBranch", "updateInstead")
    target.commit({"a.ttl": saying("theirs")})
    with pytest.raises(QuadflowError, match="it would replace a.ttl"):
        project.run()
    repository.commit({"a.ttl": None})
    project.run()
    assert values(target) == {"README.ttl": [], "a.ttl": ["theirs"], "b.ttl": ["b"]}


def test_the_files_move_with_the_folder_and_stay_ours_under_a_new_name(project, repository, follow, target):
    repository.commit({"a.ttl": saying("a"), "b.ttl": saying("b")})
    project.run()
    follow(turtle_to={"repository": str(target.path), "folder": "rdf"})
    project.run()
    assert sorted(target.files()) == ["rdf/a.ttl", "rdf/b.ttl"]
    (project.root / "include/specs/data.yaml").rename(project.root / "include/specs/new.yaml")
    rename(project.catalog, "data", "new")
    repository.commit({"a.ttl": saying("new"), "b.ttl": None})
    project.run("new")
    assert values(target) == {"rdf/a.ttl": ["new"]}


def test_files_that_format_1_recorded_are_ours(project, repository, target):
    repository.commit({"a.ttl": saying("a"), "b.ttl": saying("b")})
    project.run()
    folder, version = project.catalog.storage / "mirrors/data", project.dataset().current()
    folder.clear()
    record = {"versions": [[0, version.token]], "commit": target.tip, "prefixes": {"ex": EX}}
    folder.put_json(hashlib.sha256(f"('{target.path}', 'main', '')".encode()).hexdigest()[:32], record)
    repository.commit({"a.ttl": saying("new"), "b.ttl": None})
    project.run()
    assert (values(target), folder.sizes()) == ({"a.ttl": ["new"]}, {})


@pytest.mark.parametrize("command", ["fetch", "fast-import", "push"])
@pytest.mark.parametrize("newer", [{"a.ttl": saying("new")}, {"a.ttl": saying("first"), "b.ttl": None}])
def test_an_older_run_never_undoes_a_newer_ones_push(project, repository, target, monkeypatch, command, newer):
    repository.commit({"a.ttl": saying("first")})
    project.run()
    repository.commit({"a.ttl": saying("old"), "b.ttl": saying("b")})
    fetch, git = Clone.fetch, Clone.git

    def overtake(clone):
        if clone.branch.address == str(target.path):
            monkeypatch.undo()
            repository.commit(newer)
            project.run()

    def overtaken_git(clone, *arguments, **options):
        if arguments[0] == command:
            overtake(clone)
        return git(clone, *arguments, **options)

    monkeypatch.setattr(Clone, "git", overtaken_git)
    if command == "fetch":
        monkeypatch.setattr(Clone, "fetch", lambda clone: overtake(clone) or fetch(clone))
    project.run()
    assert values(target) == ({"a.ttl": ["first"]} if "b.ttl" in newer else {"a.ttl": ["new"], "b.ttl": ["b"]})
    repository.commit({"a.ttl": saying("last"), "b.ttl": saying("last")})
    project.run()
    assert values(target) == {"a.ttl": ["last"], "b.ttl": ["last"]}


def test_no_spec_can_adopt_where_another_pushes(project, follow, target):
    project.spec("other", kind="sync", repository="other", turtle_to={"repository": str(target.path), "folder": "a"})
    follow(turtle_to={"repository": str(target.path), "adopt": True})
    with pytest.raises(SpecError, match="the spec other pushes there too"):
        project.compile()
