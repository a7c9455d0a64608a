"""Storage as each format's release wrote it. Every later release must open it, and run on from it."""

import re
import shutil

import polars as pl
import pytest

from quadflow.datasets.version import FORMAT
from quadflow.errors import QuadflowError
from quadflow.kinds.link.review import Review
from quadflow.kinds.map.uploads import Uploads
from quadflow.runtime import ownership
from support.links import triples
from support.needs import REPOSITORY
from support.projects import EX
from support.repositories import Repository
from support.sample import ROW, SAMPLES, inbox, open_sample

SAME = "<http://www.w3.org/2002/07/owl#sameAs>"


def numbers(predicate="n", graph="", **values):
    return {f'<{name}> <{predicate}> "{number}"^^<integer> {graph}'.strip() for name, number in values.items()}


VERSIONS = {
    "inbox": [numbers(a=1), numbers(a=1, c=3), numbers(a=1, c=3), numbers(a=1, c=3, u=4)],
    "api": [numbers(r1=1), numbers(r1=1, r2=2)],
    "git": [numbers("p", "<g/a>", a=1) | numbers("p", "<g/b>", b=2)],
    "derived": [{"<r1> a <Row>", "<r2> a <Row>"}],
    "links": [{f"<l/a> {SAME} <r/a>", f"<l/b> {SAME} <r/b>"}, {f"<l/a> {SAME} <r/a>"}],
    "sizes": [numbers(graph="<sizes>", a=1, bb=2)],
    "live": [numbers(t1=7)],
}


@pytest.fixture(params=range(1, FORMAT + 1), ids=lambda number: f"format {number}")
def project(tmp_path, http, request):
    project = open_sample(tmp_path / "project", http, [{"id": f"r{number}", "n": number} for number in (2, 3)])
    shutil.copytree(SAMPLES / str(request.param), project.root, dirs_exist_ok=True)
    return project


def test_the_present_format_has_a_sample_without_a_machines_paths():
    files = [path for path in (SAMPLES / str(FORMAT)).rglob("*") if path.is_file()]
    assert files
    for path in files:
        content = path.read_bytes()
        text = pl.read_parquet(content).write_json() if content.startswith(b"PAR1") else content.decode()
        assert not re.search(r"file:/|127\.0\.0\.1|(?<![\w/])/(?:tmp|home|var|root|Users)\b", text), path
        assert str(REPOSITORY) not in text, path


def test_everything_opens(project):
    assert sorted((project.catalog.storage / "datasets").folders()) == sorted(VERSIONS)
    for name, versions in VERSIONS.items():
        history = list(project.dataset(name).history())[::-1]
        assert [project.quads(name, entry.number) for entry in history] == versions
    assert list(project.dataset("inbox").current().held) == ["inbox/strange.csv"]
    assert [upload.name for upload in Uploads(project.catalog.storage, "inbox").all()] == ["sent.csv"]
    assert project.dataset("sizes").current().parts["part"].to_list() == [f"{EX}sizes"]
    assert Review(project.catalog, "links").reports()[0].accepted == 1
    project.environment["QUADFLOW_STORAGE"] = project.settings.storage
    assert "many" in project.cli("rejects", "inbox").stdout


def test_a_first_run_with_the_same_inputs_changes_no_data_and_keeps_the_pins(project):
    assert project.dataset("api").pins() == {1}
    published = (project.root / "out/api.nt").read_text()
    for name in ("inbox", "derived", "links", "sizes", "live"):
        before = project.dataset(name).current().data_id
        assert project.run(name)["data_id"] == before, name
        assert project.quads(name) == VERSIONS[name][-1]
        assert project.quads(name, 0) == VERSIONS[name][0]
    project.run("out")
    assert (project.root / "out/api.nt").read_text() == published
    assert project.dataset("api").pins() == {1}


@pytest.mark.parametrize("name", ["inbox", "links", "out"])
def test_a_spec_that_is_renamed_before_its_first_run_stops_for_its_state(project, name):
    (project.root / f"include/specs/{name}.yaml").rename(project.root / "include/specs/new.yaml")
    with pytest.raises(QuadflowError, match=f"quadflow rename {name} new"):
        project.run("new")
    ownership.rename(project.catalog, name, "new")
    project.run("new")
    assert name == "out" or project.quads("new") == VERSIONS[name][-1]


def test_archived_held_and_uploaded_imports_are_mapped_anew(project):
    codes = {
        "name": "codes",
        "shape": {"code": "any"},
        "transformations": [{"node": "ex:{code}", "class": "ex:Code"}],
    }
    inbox(project, codes, row=ROW | {"properties": {"ex:m": ROW["properties"]["ex:n"]}})
    assert project.build("inbox") == numbers("m", a=1, c=3, u=4) | {"<z> a <Code>"}
    project.dataset("inbox").restore(0)
    assert project.quads("inbox") == numbers(a=1)


def test_an_api_is_read_on_from_its_watermark_and_published(project, http):
    assert project.build("api") == numbers(r1=1, r2=2, r3=3), "the API no longer has r1"
    assert len(http.requests) == 1
    assert len(project.build("derived")) == 3
    project.run("out")
    assert (project.root / "out/api.nt").read_text().count("\n") == 3


@pytest.mark.parametrize("project", [1], indirect=True)
def test_a_watermark_of_format_1_is_asked_for_as_it_stands(project, http):
    project.run("api")
    assert [request.query for request in http.requests] == [{"since": "2"}]


def test_a_publication_remembers_its_size(project):
    project.spec("api", kind="map", sources=["none.nt"], missing="remove")
    project.write("none.nt", "<a:a> <a:a> <a:a> .")
    project.run("api")
    with pytest.raises(QuadflowError, match="shrunk from 2 triples"):
        project.run("out")


def test_a_repository_is_followed_on(project):
    Repository(project.root / "source").commit({"a.ttl": f"<{EX}a> <{EX}p> 1 .", "c.ttl": f"<{EX}c> <{EX}p> 3 ."})
    assert project.build("git") == numbers("p", "<g/a>", a=1) | numbers("p", "<g/c>", c=3)


def test_verdicts_still_hold(project):
    project.write("r.nt", triples({"a": {"v": "x"}, "b": {"v": "y"}, "c": {"v": "y"}}, "r"))
    assert project.build("links") == {f"<l/a> {SAME} <r/a>", f"<l/b> {SAME} <r/c>"}


def test_live_sources_are_asked_again(project):
    assert project.build("sizes", max_age=0) == VERSIONS["sizes"][-1]
    assert project.build("live") == VERSIONS["live"][-1]


def test_a_newer_format_is_refused(project):
    (manifest,) = (project.root / "storage/datasets/live/_state").glob("*.json")
    manifest.write_text(re.sub(r'"format": [0-9]+', f'"format": {FORMAT + 1}', manifest.read_text()))
    with pytest.raises(QuadflowError, match="newer quadflow"):
        project.run("live")
