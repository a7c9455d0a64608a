"""Caches outlast a new name for their spec, and are guarded against losses."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

import quadflow
from quadflow.datasets import retention
from quadflow.errors import ShrinkError
from quadflow.kinds.cache.jobs import Jobs
from quadflow.semtk import envelopes
from support.caches import SIZE, expected

GIVEN = {"bootstrap": {"values": {"id": ["x"]}}}


def rename(project):
    specs = project.root / "include/specs"
    (specs / "data.yaml").rename(specs / "sizes.yaml")
    opened = quadflow.Project(project.root)
    opened.rename("data", "sizes")
    return opened


def test_after_a_rename_all_caches_stay_fresh_and_their_default_graphs_follow(project, cache, service):
    cache(first={"row_wise": "id"})
    for parameters in [{}, GIVEN, {"graph": "urn:quadflow:cache:data:mine", "bootstrap": {"values": {"id": "y"}}}]:
        project.run(**parameters)
    before, opened = project.quads(), rename(project)
    service.calls.clear()
    assert "previously cached" in opened.run("sizes").summary
    assert "previously cached" in project.run("sizes", **GIVEN)["summary"]
    moved = {line if "mine" in line else line.replace("cache:data", "cache:sizes") for line in before}
    assert project.quads("sizes") == moved and not service.calls
    cache(["a", "bb", "c"], first={"row_wise": "id"})
    (project.root / "include/specs/data.yaml").replace(project.root / "include/specs/sizes.yaml")
    assert project.build("sizes") == moved | expected("c", "urn:quadflow:cache:sizes")
    assert service.sent() == ["c"]


def test_a_renamed_spec_may_keep_its_graph_or_drop_a_cache_by_its_old_one(project, cache):
    project.run()
    project.run(**GIVEN)
    (given,) = {line.rpartition(" ")[2][1:-1] for line in project.quads() if "<x>" in line}
    cache(graph="urn:quadflow:cache:data")
    rename(project)
    assert project.invoke("caches", "sizes", "--drop", given).exit_code == 0
    assert project.build("sizes") == expected(["a", "bb"])


def test_a_disabled_spec_shows_in_the_status_and_stays_disabled_after_a_rename(project, cache, http):
    project.run()
    Jobs(project.catalog.storage, project.compile()).disable("data")
    assert "is disabled" in rename(project).run("sizes").summary
    assert "sizes is disabled" in project.invoke("status").stdout


def answering(*rows):
    return lambda name, _: name == "size" and envelopes.table_success(["id", "size"], list(rows))


@pytest.mark.parametrize("edit", ["a comment", "a timeout", "an ontology", "the other step"])
def test_no_edit_disarms_the_guard_of_a_generators_answer(project, cache, service, edit):
    cache("abcde")
    before = project.build()
    if edit == "a comment":
        project.write("include/specs/data.yaml", "# Sizes\n" + project.compile().text)
    elif edit == "an ontology":
        project.write("include/ontologies/more.ttl", "<urn:a> <urn:b> <urn:c> .")
    else:
        cache("abcde", **{"first" if edit == "a timeout" else "second": {"timeout": 5}})
    service.fault = answering(["a", "1"])
    with pytest.raises(ShrinkError, match="In measure: The answer of .*/size has shrunk from 5 rows to 1"):
        quadflow.Project(project.root).run("data", {"max_age": 0})
    assert project.quads() == before


def test_a_cut_off_bootstrap_stops_the_run_even_beside_a_larger_cache(project, cache):
    rows = [f"k{number}\n" for number in range(30)]
    project.write("include/ids.csv", "".join(["id\n", *rows]))
    cache(bootstrap={"file": "include/ids.csv"})
    project.run()
    project.run(bootstrap={"values": {"id": list(range(99))}})
    project.write("include/ids.csv", "".join(["id\n", *rows[:9]]))
    cache(bootstrap={"file": "include/ids.csv"}, second={"timeout": 5})
    with pytest.raises(ShrinkError, match="The bootstrap has shrunk from 30 rows to 9"):
        quadflow.Project(project.root).run("data")


def test_skipped_values_show_in_the_status_for_as_long_as_their_cache_lacks_them(project, service, monkeypatch):
    step = {"generator": f"{service.url}/size", "ingest": {"transformations": [SIZE | {"on_error": "skip-value"}]}}
    project.spec("data", kind="cache", bootstrap={"values": {"id": ["a", "b"]}}, steps=[step], max_age="1d")
    service.fault = answering(["a", "1"], ["b", "many"])
    project.run()
    service.fault = lambda name, rows: None
    project.run(**GIVEN)
    assert "bad values skipped in 1 row" in project.run()["summary"]
    status = project.invoke("status").stdout
    assert "skipped values" in status
    rejects = Path(status.partition("listed in ")[2].splitlines()[0])
    assert "b,many,column 'size': 'many' is not a valid" in rejects.read_text()
    project.run(max_age=0)
    assert "skipped" not in project.invoke("status").stdout
    monkeypatch.setattr(retention, "KEPT_DATA_VERSIONS", 1)
    retention.sweep(project.dataset(), datetime.now(UTC) + timedelta(days=1))
    assert not rejects.exists()


@pytest.mark.parametrize(
    ("row", "status"), [(["a", "planted-password has expired", ""], 1), (["a", "1", "?key=planted-password"], 0)]
)
def test_a_secret_in_an_answer_is_in_no_stored_file(project, service, row, status):
    project.connect("sizes", host=service.url, password="planted-password")
    step = {
        "generator": {"url": "size", "connection": "sizes", "row_wise": "id"},
        "ingest": {"transformations": [SIZE]},
    }
    project.spec("data", kind="cache", bootstrap={"values": {"id": "a"}}, steps=[step])
    service.fault = lambda *_: envelopes.table_success(["id", "size", "next"], [row])
    assert "planted" not in project.cli("run", "data", status=status).stderr
    for path in (project.root / ".quadflow").rglob("*.*"):
        assert b"planted" not in (
            pl.read_parquet(path).write_json().encode() if path.suffix == ".parquet" else path.read_bytes()
        ), path
