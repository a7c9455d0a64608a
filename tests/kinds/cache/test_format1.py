"""Caches, saved answers and jobs that storage format 1 holds."""

import hashlib
import json
import shutil
import time
from dataclasses import replace

import polars as pl
import pytest

import quadflow
from quadflow.errors import ShrinkError
from quadflow.kinds.cache.jobs import job_message
from quadflow.runtime.steps import run_plan
from quadflow.semtk import envelopes, protocol
from support.sample import SAMPLES, open_sample

RUN = "semtk__0a1b2c3d-0000-4000-8000-000000000000"


@pytest.fixture
def project(tmp_path, http, monkeypatch, clock):
    project = open_sample(tmp_path / "project", http, [])
    shutil.copytree(SAMPLES / "1", project.root, dirs_exist_ok=True)
    project.environment["QUADFLOW_STORAGE"] = project.settings.storage
    for name, value in project.environment.items():
        monkeypatch.setenv(name, value)
    (answers,) = (project.root / "storage/caches/sizes/answers").rglob("*.parquet")
    clock(pl.read_parquet(answers)["quadflow time"].max() + 60 - time.time())
    return project


def sent(http):
    return [cell for request in http.requests for cell in protocol.read_request(json.loads(request.body))[1]["id"]]


def test_saved_answers_are_reused_whichever_cache_asks_for_them_first(project, http):
    before = project.quads("sizes")
    project.run("sizes", bootstrap={"values": {"id": ["a", "ccc"]}})
    assert "Successfully" in quadflow.Project(project.root).run("sizes").summary
    assert sent(http) == ["ccc"] and before < project.quads("sizes")
    assert len({path.parent for path in (project.root / "storage/caches/sizes/answers").rglob("*.parquet")}) == 1


def test_the_guard_knows_the_last_answer(project, http):
    http.routes["/measure"] = lambda _: envelopes.table_success([], [])
    with pytest.raises(ShrinkError, match="The answer of measure has no rows, after 2"):
        quadflow.Project(project.root).run("sizes", {"max_age": 0})


def test_a_waiting_job_finds_the_cache_of_its_bootstrap(project):
    """The sample's cache is made into one whose bootstrap a run was given."""
    digest = hashlib.sha256(b"""['id']{"0":"a"}\n{"0":"bb"}""").hexdigest()[:32]
    (state,) = (project.root / "storage/datasets/sizes/_state").glob("*.parquet")
    parts = pl.read_parquet(state)
    details = json.loads(parts["details"][0])
    details["cache"] |= {"bootstrap": digest, "is_the_specs": False}
    parts.with_columns(details=pl.lit(json.dumps(details))).write_parquet(state)
    table = envelopes.table_json(["id"], [["bb"], ["a"]])
    request = {"table": table, "datasets": [], "store_graphs": [], "target_store": None}
    project.write(f"storage/caches/sizes/jobs/{RUN}.request", request)
    before = project.quads("sizes")
    assert "Successfully" in run_plan(replace(project.context("sizes", graph="ex:sizes"), run_id=RUN))["summary"]
    assert project.quads("sizes") == before
    assert "Successfully" in job_message(project.catalog.storage, "sizes", RUN)


def test_a_disabled_spec_stays_disabled_and_its_cache_is_listed(project):
    project.write(f"storage/caches/sizes/disabled/{hashlib.sha256(b'sizes').hexdigest()[:32]}", '"sizes"')
    assert "is disabled" in quadflow.Project(project.root).run("sizes").summary
    assert "2 rows: a, bb" in project.invoke("caches", "sizes").stdout
