"""Pushing the Turtle to a second repository."""

import random
import shutil

import pytest
import rdflib

from quadflow.errors import QuadflowError
from quadflow.kinds.sync.clones import Clone
from support.projects import EX
from support.repositories import Repository, saying


@pytest.fixture
def target(tmp_path, follow):
    own = Repository(tmp_path / "turtle")
    own.git("config", "receive.denyCurrentBranch", "updateInstead")
    follow(turtle_to={"repository": str(own.path)})
    return own


def values(target):
    graphs = {name: rdflib.Graph().parse(data=text) for name, text in target.files().items()}
    return {name: sorted(map(str, graph.objects())) for name, graph in graphs.items()}


def test_changes_and_deletions_are_pushed_and_nothing_else_is(project, repository, target):
    source = repository.commit({"x/a.nt": saying("a"), 'b "é".v1.nt': saying("b"), "c.ttl": f"[] <{EX}p> 01 ."})
    assert project.run()["summary"].endswith("pushed 3 Turtle files")
    assert sorted(target.files()) == ['b "é".v1.ttl', "c.ttl", "x/a.ttl"]
    assert target.files()["x/a.ttl"] == f'@prefix ex: <{EX}> .\nex:s ex:p "a" .\n'
    assert " 01 ." in target.files()["c.ttl"] and source in target.git("log", "-1")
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


@pytest.mark.parametrize("seed", range(3))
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
            {key: own for key, own in files.items() if key != name}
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
                project.run()
            except KeyboardInterrupt:
                assert dies
            else:
                assert values(target) == files
    project.run()
    assert values(target) == files
