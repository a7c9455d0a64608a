import gzip
import hashlib
import os
import random
import re
import shutil
import subprocess
import zlib

import pyoxigraph
import pytest

from quadflow.errors import NotBuiltError, QuadflowError
from quadflow.kinds.publish import file_target
from quadflow.rdf import segments, sorting
from support.needs import need
from support.projects import EX
from support.stores import canonical, hold, last_failure, numbered, publish_to

TRIG = '<a:g> { <a:a> <a:p> "é", "a" } <a:h> { <a:a> <a:p> "a", "Z" }'
LINES = '<a:a> <a:p> "Z" .\n<a:a> <a:p> "a" .\n<a:a> <a:p> "é" .\n'


def test_a_file_is_sorted_distinct_and_without_graph_names(project):
    project.write("data.trig", TRIG)
    project.spec("data", kind="map", sources=["data.trig"])
    publish_to(project, {"file": "out/all #1.nt"})
    with pytest.raises(NotBuiltError):
        project.run("out")
    project.run()
    assert [project.run("out")["summary"] for _ in range(2)] == ["3 triples to out/all #1.nt", "up to date"]
    assert (project.root / "out/all #1.nt").read_text() == LINES


def test_sha256sum_accepts_the_checksum(project):
    need(shutil.which("sha256sum"), "sha256sum")
    hold(project, TRIG)
    publish_to(project, {"file": "out/all #1.nt"})
    project.run("out")
    subprocess.run(["sha256sum", "--check", "all #1.nt.sha256"], cwd=project.root / "out", check=True)


@pytest.mark.parametrize("seed", range(2))
def test_the_order_of_terms_is_that_of_lines(project, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(sorting, "BATCH_BYTES", [1000, 1 << 20][seed])
    nodes = [*(f"<a:{name}>" for name in ["a", "a/b", "a!", "a0", "ab", "é", "😀", "\uf900"]), "_:x", "_:y"]
    values = [*nodes, '"a"', '"a"@en', '"a"@en-gb', '"a b"', '"a"^^<a:a>', '""', r'"a\"\n"', '"é"']
    for name in "abc":
        columns = [chance.sample(nodes, chance.choice([2, 10])), nodes[:3], values, ["", "<a:g>", "<a:g/h>"]]
        project.write(f"{name}.nq", "".join(f"{' '.join(map(chance.choice, columns))} .\n" for _ in range(150)))
        project.spec(name, kind="map", sources=[f"{name}.nq"])
        project.run(name)
    publish_to(project, {"file": "all.nt"}, {"file": "all.nq"}, datasets="abc")
    project.run("out")
    quads = [row for name in "abc" for rows in project.catalog.read(name).frames(list("spog")) for row in rows.rows()]
    for file, width in [("all.nt", 3), ("all.nq", 4)]:
        lines = {f"{' '.join(filter(None, quad[:width]))} .\n" for quad in quads}
        assert (project.root / file).read_text() == "".join(sorted(lines))


def test_a_failure_while_writing_leaves_the_old_file_and_nothing_else(project, monkeypatch):
    hold(project, TRIG)
    publish_to(project, {"file": "out/all.nt"})
    project.run("out")
    project.write("out/.all.nt.quadflow-of-a-killed-run", "<a:a> <a")
    hold(project, numbered(range(5)))

    def fill_the_disk(export, *_):
        export.write(b"<a:a> <a")
        raise OSError("No space left on device")

    monkeypatch.setattr(file_target, "write_merged", fill_the_disk)
    with pytest.raises(QuadflowError, match="No space"):
        project.run("out")
    assert sorted(path.name for path in (project.root / "out").iterdir()) == ["all.nt", "all.nt.sha256"]
    assert (project.root / "out/all.nt").read_text() == LINES


def test_no_triples_make_an_empty_file(project):
    hold(project, "")
    publish_to(project, {"file": "all.nt"}, {"file": "all.nq.gz", "describe": {"iri": "ex:all", "title": "All"}})
    project.run("out")
    assert (project.root / "all.nt").read_bytes() == gzip.decompress((project.root / "all.nq.gz").read_bytes()) == b""


@pytest.mark.parametrize("name", ["a.nt.gz", "a.nq", "a.NQ.GZ", "a.ttl", "a.ttl.gz", "a.trig", "a.jsonld.gz"])
def test_each_format_holds_the_data_in_the_same_bytes_however_it_is_cut_into_pieces(project, monkeypatch, name):
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 300)
    hold(project, f'{TRIG} {numbered(range(50))} :a :p "01"^^xsd:int .')
    publish_to(project, {"file": name})
    project.run("out")
    content = (project.root / name).read_bytes()
    monkeypatch.setattr(sorting, "BATCH_BYTES", 500)
    monkeypatch.setattr(sorting, "_MOST_ROWS", 7)
    project.run("out", resend=True)
    assert (project.root / name).read_bytes() == content
    if name.lower().endswith(".gz"):
        assert gzip.decompress(content) == zlib.decompress(content, wbits=31)  # The latter reads one member.
        content = gzip.decompress(content)
    syntax = pyoxigraph.RdfFormat.from_extension(name.lower().split(".")[1])
    stated = project.export(syntax="nquads" if syntax.supports_datasets else "ntriples")
    assert sorted(f"{quad} ." for quad in pyoxigraph.parse(content, syntax)) == stated.splitlines()


@pytest.mark.parametrize("meddle", [lambda path: path.unlink(), lambda path: path.write_text(path.read_text()[::-1])])
@pytest.mark.parametrize("name", ["all.nt", "all.nt.sha256"])
def test_a_file_that_was_touched_is_written_again(project, name, meddle):
    hold(project, TRIG)
    publish_to(project, {"file": "all.nt"})
    project.run("out")
    published = (project.root / name).read_text()
    meddle(project.root / name)
    assert project.run("out")["status"] == "committed"
    assert (project.root / name).read_text() == published


@pytest.fixture
def sorted_afresh(monkeypatch):
    """The targets that were written without their old file."""
    names, write = [], file_target.write_afresh
    monkeypatch.setattr(file_target, "write_afresh", lambda *given: names.append(given[1].file) or write(*given))
    return names


def test_a_change_is_merged_in_and_gives_what_a_fresh_publication_does(project, sorted_afresh, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 400)
    describe = {"iri": "ex:all", "title": "All"}
    targets = [{"file": "out/a.nt"}, {"file": "out/a.nq.gz", "describe": describe}]
    publish_to(project, *targets, max_shrink="100%")

    def published():
        files = {path.name: path.read_bytes() for path in (project.root / "out").iterdir()}
        return {name: re.sub(rb"dcterms:modified .*", b"", content) for name, content in files.items()}

    hold(project, f":g {{ {numbered(range(40))} :s1 a :A }} :h {{ :s1 a :A, :B }}")
    project.run("out")
    for text in [
        f":g {{ {numbered(range(3, 44))} }} :h {{ :s1 a :A . _:x a :C }}",
        f":h {{ {numbered(range(5, 44))} }}",
    ]:
        hold(project, text)
        sorted_afresh.clear()
        summary, merged = project.run("out")["summary"], published()
        assert not sorted_afresh
        assert (project.run("out", resend=True)["summary"], published()) == (summary, merged)
        assert len(sorted_afresh) == 2
    assert not [file for file in project.catalog.storage.files("staging") if file.name.endswith(".parquet")]


@pytest.mark.parametrize("keeps_the_time", [False, True])
def test_no_change_is_merged_into_a_file_that_was_touched(project, sorted_afresh, keeps_the_time):
    hold(project, numbered(range(9)))
    publish_to(project, {"file": "all.nt"})
    project.run("out")
    path = project.root / "all.nt"
    times = path.stat().st_atime_ns, path.stat().st_mtime_ns
    path.write_text(path.read_text().replace('"v3"', '"v4"'))
    if keeps_the_time:
        os.utime(path, ns=times)
    hold(project, numbered(range(10)))
    project.run("out")
    assert (path.read_text(), len(sorted_afresh)) == (numbered(range(10)), 2)


def test_a_reader_of_the_old_file_is_not_disturbed(project):
    hold(project, TRIG)
    publish_to(project, {"file": "all.nt"})
    project.run("out")
    with (project.root / "all.nt").open() as reader:
        hold(project, numbered(range(5)))
        project.run("out")
        assert reader.read() == LINES
    assert (project.root / "all.nt").read_text() == numbered(range(5))


def test_someone_elses_file_is_replaced_only_when_adopted(project):
    hold(project, TRIG)
    project.write("theirs.trig", TRIG)
    publish_to(project, {"file": "theirs.trig"})
    with pytest.raises(QuadflowError, match="adopt: true"):
        project.run("out")
    assert TRIG in (project.root / "theirs.trig").read_text()
    publish_to(project, {"file": "theirs.trig", "adopt": True})
    assert project.run("out")["status"] == "committed"


def test_without_a_record_only_the_very_same_publication_is_taken_over(project):
    hold(project, TRIG)
    publish_to(project, {"file": "all.nt"})
    for _ in range(2):
        project.run("out")
        project.catalog.storage.clear("publications")
    hold(project, numbered(range(3)))
    with pytest.raises(QuadflowError, match="adopt: true"):
        project.run("out")
    assert (project.root / "all.nt").read_text() == LINES


def test_a_target_that_cannot_be_written_does_not_block_the_next(project):
    hold(project, TRIG)
    project.write("taken", "a file, not a folder")
    publish_to(project, {"file": "taken/a.nt"}, {"store": "undefined", "graph": "ex:g"}, {"file": "b.nt"})
    with pytest.raises(QuadflowError, match="(?s)2 of 3 targets failed.*taken/a.nt: .*AIRFLOW_CONN_UNDEFINED"):
        project.run("out")
    assert "  taken/a.nt: " in last_failure(project)
    assert (project.root / "b.nt").read_text() == LINES


def test_a_source_of_five_triples_that_ends_cleanly_after_three(project):
    publish_to(project, {"file": "all.nt"})
    hold(project, numbered(range(5), "old"))
    project.run("out")
    hold(project, numbered(range(5)))
    version = project.dataset().current()
    (path,) = version.files
    version.storage.put_frame(path, version.storage.get_frame(path).head(3))
    with pytest.raises(QuadflowError, match="has 3 of its 5 rows"):
        project.run("out", allow_shrink=True)
    assert (project.root / "all.nt").read_text() == numbered(range(5), "old")


def test_on_s3_with_storage_there_too(project, s3):
    project.store_on(s3)
    hold(project, TRIG)
    publish_to(project, {"file": f"{s3.uri}/dumps/all.nt.gz", "connection": "storage"})
    assert project.compile("out").plan.writes_remote
    assert [project.run("out")["status"] for _ in range(2)] == ["committed", "unchanged"]
    s3.storage.put("dumps/all.nt.gz", b"something else")
    project.run("out")
    content = s3.storage.get("dumps/all.nt.gz")
    assert gzip.decompress(content).decode() == LINES
    assert s3.storage.get("dumps/all.nt.gz.sha256").decode() == f"{hashlib.sha256(content).hexdigest()}  all.nt.gz\n"


@pytest.mark.parametrize("name", ["all.nq.gz", "all.jsonld"])
def test_the_description_tells_the_truth_and_keeps_text_as_text(project, monkeypatch, name):
    monkeypatch.setattr(sorting, "BATCH_BYTES", 500)
    monkeypatch.setattr(sorting, "_MOST_ROWS", 7)
    title = 'A "title" .\n<a:a> <a:a> <a:a> \\'
    hold(project, f":g {{ {numbered(range(30))} :s1 a :A, :B }} :h {{ {numbered(range(20))} :s2 a :A }}")
    describe = {"iri": "ex:all", "title": title, "license": "ex:cc0", "download": "ex:dump"}
    publish_to(project, {"file": name, "describe": describe}, description="Everything")
    project.run("out")
    index = pyoxigraph.Store()
    index.load(path=project.root / f"{name}.void.ttl")
    prefixes = project.compile("out").model.all_prefixes | {"spdx": "http://spdx.org/rdf/terms#"}

    def rows(pattern):
        return {tuple(term.value for term in row) for row in index.query(f"SELECT * {{{pattern}}}", prefixes=prefixes)}

    content = (project.root / name).read_bytes()
    assert rows("ex:all a void:Dataset, dcat:Dataset; dcterms:title ?a; dcterms:description ?b") == {
        (title, "Everything")
    }
    assert rows("ex:all void:triples ?a; void:distinctSubjects ?b; void:properties ?c") == {("33", "30", "2")}
    assert rows("ex:all void:classPartition [void:class ?a; void:entities ?b]") == {(f"{EX}A", "2"), (f"{EX}B", "1")}
    assert rows(
        "ex:all dcat:distribution [dcat:downloadURL ex:dump; dcat:byteSize ?a; spdx:checksum/spdx:checksumValue ?b]"
    ) == {(str(len(content)), hashlib.sha256(content).hexdigest())}

    publish_to(project, {"file": name})
    project.run("out")
    assert not (project.root / f"{name}.void.ttl").exists()


def test_ontologies_are_published_and_compared_like_any_dataset(project):
    hold(project, numbered([0]))
    project.write("include/ontologies/a.ttl", numbered(range(1, 20)))
    publish_to(project, {"file": "all.nt"}, datasets=["data", "ontologies"])
    project.run("out")
    project.write("include/ontologies/a.ttl", numbered(range(2, 22)))
    assert "2 triples to add, 1 to remove" in project.cli("run", "out", "--dry-run").stdout
    project.run("out")
    assert canonical((project.root / "all.nt").read_text()) == canonical(numbered([0, *range(2, 22)]))
    assert project.dataset("ontologies").storage.get_json("_pins/publish-out") == [1]
