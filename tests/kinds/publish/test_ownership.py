"""Whose a file or graph is: adoption, what is left behind, two specs with one target, and renamed specs."""

import gzip
import hashlib
import json

import pytest

import quadflow
from quadflow.core.storage import Storage
from quadflow.errors import QuadflowError, ShrinkError, SpecError
from quadflow.runtime.ownership import rename
from quadflow.runtime.status import status_of
from quadflow.runtime.workspace import Workspace
from support.stores import canonical, hold, numbered, publish_to


def attention(project):
    return status_of(Workspace(project.settings, project.connection), "out").attention


def test_adopting_a_large_graph_for_a_small_one_has_to_be_confirmed(project, one_store):
    large, small = one_store.graph("large"), one_store.graph("small")
    one_store.add(large, numbered(range(50)))
    one_store.add(small, numbered([1]))
    hold(project, f"<{large}> {{ {numbered(range(3))} }} <{small}> {{ {numbered(range(90))} }}")
    publish_to(project, {"store": "store", "graphs": "keep", "adopt": True})
    for dry_run in (True, False):
        with pytest.raises(QuadflowError, match=f"<{large}> would replace 50 triples with 3.*--allow-shrink"):
            project.run("out", dry_run=dry_run)
    assert one_store.written() == ""
    project.run("out", allow_shrink=True)
    assert one_store.triples(large) == canonical(numbered(range(3)))


@pytest.mark.parametrize("on_s3", [False, True])
def test_adopting_a_large_file_for_a_small_one_has_to_be_confirmed(project, request, on_s3):
    folder, target = Storage.at(str(project.root)), {"file": "all.ttl.gz"}
    if on_s3:
        bucket = request.getfixturevalue("s3")
        project.connect("bucket", **bucket.connection)
        folder, target = bucket.storage, {"file": f"{bucket.uri}/all.ttl.gz", "connection": "bucket"}
    theirs = gzip.compress(numbered(range(50)).encode())
    folder.put("all.ttl.gz", theirs)
    hold(project, numbered(range(3)))
    publish_to(project, target | {"adopt": True})
    with pytest.raises(QuadflowError, match="would replace 50 triples with 3"):
        project.run("out")
    assert folder.get("all.ttl.gz") == theirs
    publish_to(project, target | {"adopt": True}, max_shrink="95%")
    assert project.run("out")["status"] == "committed"


def test_someone_elses_description_is_replaced_only_when_adopted(project):
    hold(project, numbered(range(3)))
    publish_to(project, {"file": "all.nt"})
    project.run("out")
    theirs = project.write("all.nt.void.ttl", "# By hand")
    described = {"file": "all.nt", "describe": {"iri": "ex:all", "title": "All"}}
    publish_to(project, described)
    with pytest.raises(QuadflowError, match="all.nt.void.ttl is there already"):
        project.run("out")
    assert theirs.read_text() == "# By hand"
    publish_to(project, described | {"adopt": True})
    project.run("out")
    assert "void:triples" in theirs.read_text()


def test_an_upload_that_failed_gives_no_right_to_a_file_that_someone_puts_there_later(project, s3, monkeypatch):
    project.connect("bucket", **s3.connection)
    hold(project, numbered(range(3)))
    publish_to(project, {"file": f"{s3.uri}/all.nt", "connection": "bucket"})
    put = Storage.put

    def refuse(self, name, content):
        if not self.is_local:
            raise QuadflowError("refused")
        put(self, name, content)

    with monkeypatch.context() as patch, pytest.raises(QuadflowError, match="refused"):
        patch.setattr(Storage, "put", refuse)
        project.run("out")
    s3.storage.put("all.nt", b"theirs")
    with pytest.raises(QuadflowError, match="adopt: true"):
        project.run("out")


@pytest.mark.parametrize("choice", ["drop", "keep"])
def test_what_is_left_behind_is_reported_until_it_is_dropped_or_kept(project, one_store, choice):
    old, new = one_store.graph("old"), one_store.graph("new")
    hold(project, numbered(range(3)))
    publish_to(project, {"store": "store", "graph": old}, {"file": "old.nt"})
    project.run("out")
    publish_to(project, {"store": "store", "graph": new}, {"file": "new.nt"})
    for _ in range(2):
        assert f"left behind: old.nt, <{old}> in " in project.run("out")["summary"]
    (notice,) = attention(project)
    assert old in notice and "--set drop_left_behind=true" in notice
    assert "would drop old.nt" in project.run("out", dry_run=True, drop_left_behind=True)["summary"]
    assert one_store.triples(old)

    project.cli("run", "out", "--set", f"{choice}_left_behind=true")
    assert (attention(project), project.run("out")["summary"]) == ([], "up to date")
    assert one_store.triples(new) == canonical(numbered(range(3)))
    assert bool(one_store.triples(old)) == (choice == "keep")
    assert len(list(project.root.glob("old.nt*"))) == (2 if choice == "keep" else 0)


def test_what_others_have_changed_or_taken_since_is_not_dropped(project, one_store):
    changed, taken = one_store.graph("changed"), one_store.graph("taken")
    hold(project, numbered(range(3)))
    publish_to(project, *({"store": "store", "graph": graph} for graph in (changed, taken)), {"file": "old.nt"})
    project.run("out")
    publish_to(project, {"file": "new.nt"})
    one_store.add(changed, numbered([9]))
    project.write("old.nt", "theirs")
    project.spec("other", kind="publish", datasets="data", to={"store": "store", "graph": taken, "adopt": True})
    project.run("other")
    assert "dropped" not in project.run("out", drop_left_behind=True)["summary"]
    assert [len(one_store.triples(graph)) for graph in (changed, taken)] == [4, 3]
    assert (project.root / "old.nt").read_text() == "theirs"


def test_dropping_needs_approval_where_publishing_does(project):
    hold(project, numbered(range(3)))
    for file in ("old.nt", "new.nt"):
        publish_to(project, {"file": file}, approval=True)
        project.run("out", approved=True)
    with pytest.raises(QuadflowError, match="(?s)Drops old.nt.*needs approval"):
        project.run("out", drop_left_behind=True)


def test_a_target_that_is_named_in_another_way_stays_the_specs(project, one_store):
    graph = one_store.graph()
    project.connect("same", **one_store.connection())
    hold(project, numbered(range(3)))
    publish_to(project, {"store": "store", "graph": graph}, {"file": "all.nt"})
    project.run("out")
    hold(project, numbered(range(4)))
    publish_to(project, {"store": "same", "graph": graph, "graphs": "keep"}, {"file": str(project.root / "all.nt")})
    assert "left behind" not in project.run("out")["summary"]
    project.run("out", drop_left_behind=True)
    assert one_store.triples(graph) == canonical((project.root / "all.nt").read_text()) == canonical(numbered(range(4)))


def test_graphs_in_a_store_that_a_connection_no_longer_leads_to_are_left_behind(project, one_store, virtuoso):
    hold(project, numbered(range(3)))
    publish_to(project, {"store": "store", "graph": one_store.graph()})
    project.run("out")
    project.connect("store", conn_type="http", host=f"{virtuoso}/sparql-graph-crud-auth", login="dba", password="dba")
    assert f"left behind: <{one_store.graph()}> in {one_store.url}" in project.run("out")["summary"]
    with pytest.raises(QuadflowError, match="No connection of this spec leads to"):
        project.run("out", drop_left_behind=True)
    project.connect("store", **one_store.connection())
    assert f"in {virtuoso}" in project.run("out")["summary"]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"file": "out/all.nt"}, {"file": "out/../out/all.nt", "adopt": True}),
        ({"file": "out/all.nt"}, {"file": "link/all.nt"}),
        ({"file": "a.nt", "describe": {"iri": "ex:a", "title": "A"}}, {"file": "a.nt.void.ttl"}),
        ({"file": "s3://b/all.nt"}, {"file": "s3://b/all.nt", "connection": "other"}),
        ({"store": "s", "graph": "ex:g"}, {"store": "s", "graph": "http://example.org/g", "adopt": True}),
    ],
)
def test_two_specs_cannot_have_one_target(project, ours, theirs):
    hold(project, numbered([1]))
    (project.root / "link").symlink_to("out")
    publish_to(project, ours)
    project.spec("other", kind="publish", datasets="data", to=theirs)
    problems = "\n".join(map(str, quadflow.Project(project.root).check()))
    assert "the spec other writes" in problems and "the spec out writes" in problems
    with pytest.raises(SpecError):
        project.run("out")


def test_a_kept_graph_cannot_be_adopted_from_another_spec(project, one_store):
    graph = one_store.graph()
    hold(project, f"<{graph}> {{ {numbered([1])} }}")
    project.spec("other", kind="publish", datasets="data", to={"store": "store", "graph": graph})
    project.run("other")
    publish_to(project, {"store": "store", "graphs": "keep", "adopt": True})
    with pytest.raises(QuadflowError, match="written by a target of the spec other"):
        project.run("out")


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("include/data/*.nt", {"file": "include/data/all.nt"}, "a source of data"),
        ("include/data", {"file": "./include/data/deep/ALL.NT.gz"}, "a source of data"),
        ("**/*.ttl", {"file": "a.nt", "describe": {"iri": "ex:a", "title": "A"}}, "a.nt.void.ttl would be read back"),
        ("s3://b/in/*.nt", {"file": "s3://b/in/all.nt"}, "a source of data"),
        ("a.nt", {"file": "include/ontologies/all.ttl"}, "one of the ontologies"),
        ("a.nt", {"file": "include/specs/all.ttl"}, "taken for a spec"),
        ("a.nt", {"file": "shapes.ttl", "adopt": True}, "part of the spec out"),
        ("include/data/*.nt", {"file": "include/data/all.nq"}, None),
    ],
)
def test_a_publication_cannot_feed_itself(project, source, target, message):
    project.write("shapes.ttl", "<a:s> <http://www.w3.org/ns/shacl#targetNode> <a:a> .")
    project.spec("data", kind="map", sources=[source])
    project.spec("copy", kind="derive", datasets=["data"], query="CONSTRUCT { ?s ?p ?o } WHERE { ?s ?p ?o }")
    publish_to(project, target, datasets=["copy", "ontologies"], shapes="shapes.ttl")
    if message:
        with pytest.raises(SpecError, match=message):
            project.compile("out")
    else:
        assert project.compile("out")


def test_a_renamed_publication_still_owns_its_targets(project, one_store):
    hold(project, numbered(range(20)))
    publish_to(project, {"store": "store", "graph": one_store.graph()}, {"file": "all.nt"})
    project.run("out")
    (project.root / "include/specs/out.yaml").rename(project.root / "include/specs/new.yaml")
    rename(project.catalog, "out", "new")
    assert project.run("new")["summary"] == "up to date"
    hold(project, numbered(range(21)))
    assert "1 triple added" in project.run("new")["summary"]
    assert [file.name for file in project.dataset().storage.files("_pins")] == ["_pins/publish-new"]
    hold(project, numbered(range(15)))
    with pytest.raises(ShrinkError):
        project.run("new")


def as_format_1(project, graph, address):
    """Replace the records of a publication of 20 triples to one graph by those that the first release wrote."""
    folder = project.catalog.storage / "publications/out"
    (name, *_) = sorted((file.name for file in folder.files("stores")), reverse=True)
    checksum = json.loads(folder.get(name))["value"]["ownership"]["graphs"][f"<{graph}>"]["found"]["checksum"]
    folder.clear()
    project.catalog.storage.clear("runs/out")
    key = hashlib.sha256(f"((None, 'store', '{graph}'),)".encode()).hexdigest()[:32]
    content = {"data": {"number": 0, "data_id": project.dataset().current().data_id}}
    folder.put_json("passed.json", {"content": content, "triples": 20, "shapes": "", "targets": [f"{key} False"]})
    folder.put_json("pinned.json", ["data"])
    record = {"content": content, "view": [False, f"<{graph}>"], "graphs": {f"<{graph}>": [20, 20, checksum]}}
    folder.put_json(f"targets/{key}.json", record | {"address": address})
    folder.put_json(f"targets/{key}.lease", "00")
    return folder


def test_a_store_that_format_1_recorded_needs_no_adoption_approval_or_resending(project, one_store):
    graph = one_store.graph()
    hold(project, numbered(range(20)))
    publish_to(project, {"store": "store", "graph": graph}, approval=True)
    project.run("out", approved=True)
    folder = as_format_1(project, graph, f"{one_store.url}/store")
    one_store.written()
    assert project.run("out", dry_run=True)["summary"] == "up to date"
    assert (project.run("out")["summary"], one_store.written()) == ("up to date", "")
    assert not folder.files("targets")
    hold(project, numbered(range(21)))
    assert "1 triple added" in project.run("out", approved=True)["summary"]


def test_a_graph_that_was_left_behind_under_format_1_can_be_dropped(project, one_store):
    old = one_store.graph("old")
    hold(project, numbered(range(20)))
    publish_to(project, {"store": "store", "graph": old})
    project.run("out")
    as_format_1(project, old, f"{one_store.url}/store")
    publish_to(project, {"store": "store", "graph": one_store.graph("new")})
    assert f"left behind: <{old}>" in project.run("out")["summary"]
    project.run("out", drop_left_behind=True)
    assert (one_store.triples(old), attention(project)) == (set(), [])
