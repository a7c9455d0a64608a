"""Following a branch."""

import gzip
import random
import re
import shutil
from dataclasses import replace

import pytest
import rdflib
from rdflib.compare import isomorphic

from quadflow.errors import QuadflowError, ShrinkError, SpecError, TransientError
from quadflow.kinds.sync import loader
from quadflow.kinds.sync.loader import Loader
from quadflow.remote import clone as clones
from quadflow.runtime.steps import run_step
from support.depth import DEPTH
from support.projects import EX, Project
from support.repositories import Repository, saying

pytestmark = pytest.mark.usefixtures("follow")


def texts(project):
    """For each graph, its one value."""
    return {line.rpartition(" <g/")[2][:-1]: line.split('"')[1] for line in project.quads()}


@pytest.fixture
def loaded(monkeypatch):
    """The paths that runs have read."""
    paths, load = [], Loader.load
    monkeypatch.setattr(
        Loader, "load", lambda self, clone, files: paths.extend(files["path"]) or load(self, clone, files)
    )
    return paths


def test_only_what_changed_is_read(project, repository, loaded):
    repository.commit(
        {"a.ttl": saying("a"), "sub/b.NT": saying("b"), "c.ttl": saying("c"), "org.x.rdf/pom.xml": "<a/>"}
    )
    assert project.run()["status"] == "committed"
    assert texts(project) == {"a.ttl": "a", "sub/b.NT": "b", "c.ttl": "c"}
    loaded.clear()
    repository.commit({"a.ttl": saying("new"), "c.ttl": None})
    tip = repository.commit({"d.ttl": saying("d")})
    assert f"at commit {tip[:10]}" in project.run()["summary"]
    assert (texts(project), loaded) == ({"a.ttl": "new", "sub/b.NT": "b", "d.ttl": "d"}, ["a.ttl", "d.ttl"])
    assert project.run()["status"] == "unchanged"
    (repository.path / "a.ttl").chmod(0o755)
    repository.commit({"README.md": "other words"})
    assert (project.run()["status"], len(loaded)) == ("unchanged", 2)
    assert (project.run(full=True)["status"], len(loaded)) == ("unchanged", 5)


def test_an_edited_spec_rebuilds_what_it_affects(project, repository, follow, loaded):
    repository.commit({"a.ttl": saying("a"), "b.ttl": saying("b")})
    project.run()
    follow(schedule="@daily", exclude="a.ttl")
    project.run()
    assert (texts(project), len(loaded)) == ({"b.ttl": "b"}, 2)
    follow(graph="ex:g/{stem}")
    project.run()
    assert texts(project) == {"a": "a", "b": "b"}


@pytest.mark.parametrize("seed", range(2 * DEPTH))
def test_any_history_ends_as_a_fresh_load(project, repository, follow, tmp_path, seed):
    chance = random.Random(seed)
    paths = ["a.ttl", "b.ttl", "x/a.ttl", "x/y/b.ttl", "x/ü ber.ttl", "notes.txt", "x/y.ttl/c.ttl"]
    contents = [saying(1), saying(2), saying(1) + saying(3), f"[] <{EX}p> [ <{EX}q> 01 ] .", ""]
    follow(graph="ex:g/{stem}")
    settings, commits = project.settings, [repository.commit()]
    for _ in range(14):
        present = [path for path in paths if (repository.path / path).exists()]
        action = chance.choice(["write", "write", "delete", "rename", "rewind", "orphan"])
        if action == "rewind":
            repository.git("reset", "--quiet", "--hard", chance.choice(commits))
        elif action == "orphan":
            repository.git("reset", "--quiet", repository.git("commit-tree", "-m", "anew", "main^{tree}").strip())
        elif action != "write" and present:
            gone = chance.choice(present)
            moved = {chance.choice(paths): (repository.path / gone).read_text()} if action == "rename" else {}
            commits.append(repository.commit({gone: None} | moved))
        else:
            commits.append(repository.commit({path: chance.choice(contents) for path in chance.sample(paths, 3)}))
        for _ in range(chance.choice([0, 1, 1, 2])):  # A delivery is lost, or repeated; any worker may get it.
            worker = str(tmp_path / f"worker{chance.randrange(3)}")
            project.settings = replace(settings, cache=worker, shard_bytes=chance.choice([1, 1 << 20]))
            project.run(allow_shrink=True)
    fresh = Project(tmp_path / "fresh")
    fresh.spec("data", (project.root / "include/specs/data.yaml").read_text())
    assert project.build(allow_shrink=True) == fresh.build()
    expected = rdflib.Graph()
    for path in repository.path.rglob("*.ttl"):
        if path.is_file():
            expected.parse(path)
    assert isomorphic(rdflib.Graph().parse(data=project.export(syntax="ntriples"), format="nt"), expected)


def test_a_triple_stays_until_its_last_file_is_gone_even_in_one_graph(project, repository, follow):
    follow(graph="ex:g/{stem}")
    repository.commit({"x/a.ttl": saying("shared"), "y/a.ttl": saying("shared")})
    project.run()
    repository.commit({"x/a.ttl": None})
    assert project.build() == {'<s> <p> "shared" <g/a>'}
    repository.commit({"y/a.ttl": None})
    assert project.build(allow_shrink=True) == set()


def test_a_broken_file_is_held_until_it_is_mended(project, repository):
    repository.commit({"a.ttl": saying("old"), "b.ttl": saying("old")})
    project.run()
    broken = saying("partial") + f"<{EX}a b> <{EX}p> 1 ."
    for files in [{"a.ttl": broken, "b.ttl": saying("new")}, {}, {"c.ttl": saying("c")}]:
        repository.commit(files)
        outcome = project.run()
        assert outcome["status"] == "held"
        assert [line[:31] for line in outcome["held"]] == ["a.ttl: line 2: not valid Turtle"]
    assert texts(project) == {"a.ttl": "old", "b.ttl": "new", "c.ttl": "c"}
    repository.commit({"a.ttl": saying("old")})
    assert project.run()["status"] == "unchanged"


def test_a_large_file_that_breaks_late_leaves_nothing(project, repository, monkeypatch):
    monkeypatch.setattr("quadflow.rdf.files.BATCH_QUADS", 2)
    monkeypatch.setattr("quadflow.datasets.writer.FILE_ROWS", 3)
    repository.commit({"a.ttl": saying("a"), "b.ttl": "".join(map(saying, range(9))) + "oops", "c.ttl": saying("c")})
    assert project.run()["held"][0].startswith("b.ttl: line 10")
    assert texts(project) == {"a.ttl": "a", "c.ttl": "c"}


def test_what_is_no_plain_file_is_held_with_the_reason(project, repository, follow, tmp_path, monkeypatch):
    monkeypatch.setattr(clones, "MOST_FILE_BYTES", 500)
    (tmp_path / "outside.ttl").write_text(saying("outside"))
    (repository.path / "link.ttl").symlink_to(tmp_path / "outside.ttl")
    Repository(repository.path / "module.ttl").commit({"inner.ttl": saying("inner")})
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
    files = {"big.ttl": saying("x" * 500), "lfs.ttl": pointer, "relative.ttl": "<a> <b> <c> .", "words.md": "#"}
    repository.commit(files | {"z.ttl": saying("z")})
    follow(files="**")
    reasons = ["larger than", "Git LFS", "symbolic link", "a `base`", "not RDF"]
    outcome = project.run()
    assert all(reason in line for reason, line in zip(reasons, outcome["held"], strict=True))
    assert outcome["summary"].endswith("submodules are not read: module.ttl")
    assert texts(project) == {"z.ttl": "z"}


def test_a_files_name_stays_data(project, repository, follow):
    names = ["-rf.ttl", "Zoë Å.ttl", 'a>"\\{x}.ttl', "new\nline.ttl", "$(x)%2F#?.ttl", "caf\udce9.ttl"]
    repository.commit(dict.fromkeys(names, f"<> <{EX}p> <#it> ."))
    follow(base="ex:f/{stem}", graph="default")
    stems = ["-rf", "Zoë%20Å", "a%3E%22%5C%7Bx%7D", "new%0Aline", "%24%28x%29%252F%23%3F", "caf%5Cxe9"]
    assert project.build() == {f"<f/{stem}> <p> <f/{stem}#it>" for stem in stems}


@pytest.mark.parametrize(
    ("keys", "chosen"),
    [
        ({"files": "*.ttl"}, ["a.ttl"]),
        ({"files": "data/**/*.ttl"}, ["data/b1.ttl", "data/old/C.TTL"]),
        ({"files": ["./data/", "a.*"], "exclude": "**/old"}, ["a.ttl", "data/b1.ttl"]),
        ({"files": "**/?[0-9].ttl"}, ["data/b1.ttl", "data2/b2.ttl"]),
        ({"files": "*/b[!1].ttl"}, ["data2/b2.ttl"]),
        ({"exclude": ["{data,drafts}/**", "[_.a]*"]}, ["data2/b2.ttl"]),
        ({"files": "(a).ttl"}, []),
    ],
)
def test_patterns(project, repository, follow, keys, chosen):
    repository.commit(dict.fromkeys(["a.ttl", "data/b1.ttl", "data/old/C.TTL", "data2/b2.ttl"], saying("x")))
    follow(**keys)
    assert ("no file matches" in project.run()["summary"]) == (not chosen)
    assert sorted(texts(project)) == chosen


def test_a_pattern_that_matches_nothing_is_remarked_on(project, repository, follow):
    repository.commit({"a.ttl": saying("a"), "archive2023/b.ttl": saying("b")})
    follow(exclude=["archive2024", "a.ttl"], files=["**/*.ttl", "*.nt"])
    assert project.run()["summary"].endswith("; nothing matches `exclude: archive2024`; nothing matches `files: *.nt`")


@pytest.mark.parametrize(
    ("pattern", "meant"),
    [("data/privat/**", "data/private/**"), ("private/", "**/private"), ("*.secret.ttl", "**/*.secret.ttl")],
)
def test_an_exclude_that_just_misses_lets_nothing_out(project, repository, follow, pattern, meant):
    repository.commit({"a.ttl": saying("a"), "data/private/b.secret.ttl": saying("b")})
    follow(exclude=pattern)
    with pytest.raises(QuadflowError, match=f"b.secret.ttl would be loaded.*Did you mean '{re.escape(meant)}'"):
        project.run()
    follow(exclude=meant)
    project.run()
    assert texts(project) == {"a.ttl": "a"}


def test_json_ld_that_would_lose_its_statements_is_held(project, repository):
    repository.commit({"a.jsonld": '{"@id": "a", "urn:p": 1}', "b.jsonld": '{"name": "x"}', "c.jsonld": "[]"})
    relative, unknown = project.run()["held"]
    assert "relative IRI" in relative and "states nothing" in unknown


def test_the_quick_way_for_small_files_equals_the_general_reader(project, repository, monkeypatch):
    turtle = f'@prefix : <{EX}> . _:x :p [ :q ( 1 _:x ) ], "_:x \\" <a> ."@EN, """two\r\nlines""", 1.50 . _:y :p _:x .'
    rdf = f'<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="{EX}"><T><p>é</p></T></r:RDF>'
    files = {"a.ttl": turtle, "b.ttl": turtle, "c.trig": f"_:g {{ _:x <{EX}p> _:g }} <{EX}own> {{ {saying(1)} }}"}
    files |= {"d.rdf": rdf, "e.jsonld": f'{{"{EX}p": {{"{EX}q": 1}}}}', "f.ttl.gz": gzip.compress(turtle.encode())}
    repository.commit(files | {"g.ttl": turtle.encode("utf-16"), "h.ttl": turtle.encode("utf-8-sig"), "i.ttl": ""})
    assert project.run()["status"] == "committed"
    assert '<s> <p> "1" <own>' in project.quads()
    monkeypatch.setattr(loader, "SMALL_BYTES", -1)
    assert project.run(full=True)["status"] == "unchanged"


def test_a_large_load_is_sharded_and_holds_to_the_commit_that_it_found(project, repository, tmp_path):
    repository.commit({f"{number}.ttl": saying(number) for number in range(5)})
    context = replace(project.context(), settings=replace(project.settings, shard_bytes=32 << 10))
    fetch, load, commit = context.spec.plan.steps
    context = replace(context, results={"fetch": run_step(fetch, context)})
    assert context.results["fetch"]["shards"] == [0, 1, 2]
    repository.commit({"0.ttl": saying("later")})
    for shard in range(3):
        run_step(
            load, replace(context, shard=shard, settings=replace(project.settings, cache=str(tmp_path / str(shard))))
        )
    assert [run_step(commit, context)["version"] for _ in range(2)] == [0, 0]
    assert texts(project) == {f"{number}.ttl": str(number) for number in range(5)}


def test_a_worker_without_a_clone_fetches_only_the_files_that_changed(project, repository):
    repository.commit({f"{number}.ttl": saying(number) for number in range(20)})
    project.run()
    shutil.rmtree(project.settings.cache_folder)
    repository.commit({"3.ttl": saying("new")})
    project.run()
    (clone,) = project.settings.cache_folder.glob("clones/*/")
    objects = repository.git(f"--git-dir={clone}", "cat-file", "--batch-all-objects", "--batch-check")
    assert (texts(project)["3.ttl"], objects.count("blob")) == ("new", 1)


def test_a_damaged_clone_is_replaced(project, repository):
    repository.commit({"a.ttl": saying("old")})
    project.run()
    (clone,) = project.settings.cache_folder.glob("clones/*/")
    (clone / "refs/heads/followed.lock").touch()
    repository.commit({"a.ttl": saying("new")})
    project.run()
    assert texts(project) == {"a.ttl": "new"}


def test_a_clone_does_not_grow_without_end(project, repository, monkeypatch):
    monkeypatch.setattr(clones, "_MOST_PACKS", 4)
    for number in range(6):
        repository.commit({"a.ttl": saying(number)})
        project.run()
    assert texts(project) == {"a.ttl": "5"}
    assert 0 < len(list(project.settings.cache_folder.rglob("*.pack"))) <= 5


def test_a_missing_branch_or_repository_changes_nothing(project, repository, follow):
    repository.commit({"a.ttl": saying("a")})
    project.run()
    repository.git("branch", "--move", "mainline")
    with pytest.raises(QuadflowError, match="has no branch 'main'. Did you mean 'mainline'"):
        project.run()
    follow(repository="nowhere")
    with pytest.raises(QuadflowError, match="does not appear to be a git repository") as raised:
        project.run()
    assert not isinstance(raised.value, TransientError)
    assert texts(project) == {"a.ttl": "a"}


def test_a_dry_run_and_a_restored_version_change_nothing(project, repository):
    for text in ("one", "two"):
        repository.commit({"a.ttl": saying(text)})
        assert project.run(dry_run=True)["difference"].added == 1
        project.run()
    project.dataset().restore(0)
    assert "at restored version 0" in project.run()["summary"]
    project.dataset().release()
    project.run()
    assert texts(project) == {"a.ttl": "two"}


@pytest.mark.parametrize(("filters", "protocol"), [("true", 2), ("false", 2), ("false", 0)])
def test_a_private_repository_over_http(project, repository, follow, http, tmp_path, filters, protocol):
    repository.git("config", "uploadpack.allowFilter", filters)
    repository.commit({"a.ttl": saying("a"), "b.ttl": saying("b")})
    address = repository.serve(http, "x-access-token:planted $secret'", protocol=protocol)
    follow(repository=address)
    with pytest.raises(QuadflowError, match="asks for a login"):
        project.run()
    follow(repository=address, connection="forge")
    project.connect("forge", password="planted wrong")
    with pytest.raises(QuadflowError, match="Authentication failed"):
        project.run()
    project.connect("forge", password="planted $secret'")
    context = replace(project.context(), settings=replace(project.settings, shard_bytes=1))
    fetch, load, commit = context.spec.plan.steps
    context = replace(context, results={"fetch": run_step(fetch, context)})
    for shard in range(2):
        run_step(load, replace(context, shard=shard, settings=replace(project.settings, cache=str(tmp_path / "other"))))
    run_step(commit, context)
    assert texts(project) == {"a.ttl": "a", "b.ttl": "b"}
    assert not [path for path in project.root.rglob("*") if path.is_file() and b"planted" in path.read_bytes()]


def test_a_server_that_is_down_is_worth_a_retry(project, follow, http):
    http.routes["/data.git/info/refs"] = lambda _: (503, {}, "")
    follow(repository=f"{http.url}/data.git")
    with pytest.raises(TransientError, match="503"):
        project.run()


def test_sha256_and_storage_on_s3(project, follow, s3):
    Repository(project.root / "newer", "--object-format=sha256").commit({"a.ttl": saying("a")})
    follow(repository="newer")
    project.store_on(s3)
    assert project.build() == {'<s> <p> "a" <g/a.ttl>'}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"repository": "https://me:token@example.org/a.git"}, "must not hold a login"),
        ({"repository": "--upload-pack=x"}, "neither a folder nor"),
        ({"repository": "ext::x"}, "neither a folder nor"),
        ({"exclude": "[z-a]*"}, "runs backwards"),
        ({"branch": "a:b"}, "cannot be the name of a branch"),
        ({"graph": "ex:{stme}"}, "Did you mean 'stem'"),
        ({"graph": "ex:a b/{stem}"}, "does not make valid IRIs"),
        ({"xslt": "a.xsl"}, "give the `files`"),
        ({"xslt": "a.xsl", "python": "a.py:f", "files": "*"}, "exactly one"),
        ({"repository": "git@example.org:a/b.git", "turtle_to": {"repository": "https://example.org/a/b"}}, "another"),
        ({"turtle_to": {"repository": "b", "folder": "../up"}}, "not a folder inside"),
    ],
)
def test_faults_in_the_spec(project, follow, keys, message):
    follow(**keys)
    with pytest.raises(SpecError, match=message):
        project.compile()


@pytest.mark.parametrize("others", [[], ["other/*.ttl"]])
def test_a_renamed_folder_stops_the_run_however_much_else_there_is(project, repository, follow, others):
    repository.commit({"data/a.ttl": saying("a"), **{f"other/{number}.ttl": saying(number) for number in range(5)}})
    follow(files=["data/**/*.ttl", *others])
    before = project.build()
    repository.git("mv", "data", "rdf")
    repository.commit()
    for dry_run in (True, False):
        with pytest.raises(ShrinkError, match=r"'data/\*\*/\*.ttl' has no files, after 1 the last time"):
            project.run(dry_run=dry_run)
    assert project.quads() == before
    assert len(project.build(allow_shrink=True)) == len(before) - 1


@pytest.mark.parametrize("ending", ["mended", "deleted", "renamed back", "excluded"])
def test_a_file_that_is_renamed_and_broken_at_once_keeps_its_triples(project, repository, follow, ending):
    repository.commit({"a.ttl": saying("a"), "b.ttl": saying("b"), "z.ttl": saying("z")})
    project.run()
    repository.commit({"a.ttl": None, "new.ttl": "broken", "b.ttl": None, "moved.ttl": saying("b")})
    kept = {"a.ttl": "a", "moved.ttl": "b", "z.ttl": "z"}
    assert project.run()["held"][0] == "a.ttl: gone, but kept until new.ttl loads, which may be its new name."
    for files, full in [({"new.ttl": "still broken"}, False), ({}, True), ({"new.ttl": None, "n.ttl": "oops"}, False)]:
        repository.commit(files)
        project.run(full=full)
        assert texts(project) == kept
    if ending == "excluded":
        follow(exclude="n.ttl")
    elif ending == "mended":
        repository.commit({"n.ttl": saying("a")})
    else:
        repository.commit({"n.ttl": None} | ({"a.ttl": saying("again")} if ending == "renamed back" else {}))
    assert project.run()["status"] == "committed"
    assert project.quads() == project.build_afresh()


def test_a_broken_file_holds_back_no_deletion_that_cannot_be_its_own(project, repository, follow):
    repository.commit({f"{name}.ttl": saying(name) for name in ("x/a", "b", "c", "d", "z")})
    project.run()
    repository.commit({"x/a.ttl": None, "y/a.nt": "broken", "b.ttl": None})
    project.run()
    repository.commit({"c.ttl": None})
    project.run()
    follow(exclude="d.ttl")
    repository.commit({"e.ttl": "broken"})
    project.run()
    assert texts(project) == {"x/a.ttl": "x/a", "z.ttl": "z"}


@pytest.mark.parametrize("seed", range(4))
def test_any_history_with_broken_files_ends_as_a_fresh_load_once_they_are_mended(project, repository, seed):
    chance, files = random.Random(seed), {}
    for _ in range(8):
        paths = chance.sample(["a.ttl", "x/a.ttl", "b.ttl", "c.ttl", "d.ttl"], 3)
        edits = {
            path: chance.choice([saying(path), "broken", *([None] * 2 if files.get(path) else [])]) for path in paths
        }
        files |= edits
        repository.commit(edits)
        project.run(allow_shrink=True, full=chance.random() < 0.2)
    repository.commit({path: saying("mended") for path, text in files.items() if text == "broken"})
    assert project.run(allow_shrink=True)["status"] != "held"
    assert project.quads() == project.build_afresh()
