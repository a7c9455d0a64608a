"""What dead runs leave in storage goes, whatever becomes of their specs."""

import os
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from quadflow.datasets.version import FORMAT
from quadflow.errors import QuadflowError
from quadflow.runtime import cleanup
from quadflow.runtime.context import START_KEY
from quadflow.runtime.steps import run_step
from support.runs import Run
from support.scenarios import NAME
from support.stores import hold

DAY = 86_400


def stored(project):
    folder = project.root / ".quadflow"
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def let_pass(project, days):
    """Makes the files in storage, and the last clean-up, that much older."""
    for name in stored(project):
        os.utime(project.root / ".quadflow" / name, (time.time() - days * DAY,) * 2)
    then = datetime.now(UTC) - timedelta(days=days)
    project.catalog.storage.put_json("cleaned.json", {"time": then.isoformat(), "after": ""})


def of_dead_runs(project):
    version = project.dataset().current()
    live = {
        *version.files,
        *version.parts["attachments"].explode(),
        *(f"_state/{version.token}.{end}" for end in ("json", "parquet")),
    }
    mine = {name for name in stored(project) if name.startswith((f"staging/{NAME}/", f"datasets/{NAME}/"))}
    return {name for name in mine if "_delta_log" not in name and name.removeprefix(f"datasets/{NAME}/") not in live}


def kill_when_it_has_left_files(scenario):
    scenario.project.catalog.commit_ontologies()  # Or the moments would shift once a run has done so.
    before = of_dead_runs(scenario.project)
    for moment in range(3, 200, 3):
        victim = Run(scenario.project, "run", NAME, hold=moment)
        assert victim.is_held(), victim.output
        victim.kill()
        victim.wait()
        if of_dead_runs(scenario.project) - before:
            return
    pytest.fail("no killed run left a file")


def test_the_files_of_a_spec_that_never_succeeded_and_was_deleted(scenario, project):
    kill_when_it_has_left_files(scenario)
    left = of_dead_runs(project)
    (project.root / f"include/specs/{NAME}.yaml").unlink()
    let_pass(project, 6)
    hold(project, "", "other")
    assert of_dead_runs(project) == left, "a run may still be at work on them"
    let_pass(project, 8)
    project.run("other")
    assert not of_dead_runs(project)


@pytest.mark.parametrize("kind", ["map"])
def test_a_spec_that_fails_for_good_cleans_up_after_itself(scenario, project, http):
    project.run()
    scenario.advance()
    kill_when_it_has_left_files(scenario)
    halves = [project.write(f".quadflow/{folder}/{NAME}/half#1", "cut sh") for folder in ("datasets", "staging")]
    let_pass(project, 8)
    del http.routes["/rows.json"]
    assert Run(project, "run").wait() == 1
    assert not of_dead_runs(project) and not any(half.exists() for half in halves)
    assert scenario.shows(0)


def test_a_run_that_outlasts_the_days_kept_commits_nothing(project):
    hold(project, ":s :p :old .")
    project.write("data.trig", "<urn:s> <urn:p> <urn:new> .")
    context = project.context()
    read, map_shard, commit = context.spec.plan.steps
    context = replace(context, results={"read": run_step(read, context)}, shard=0)
    run_step(map_shard, context)
    let_pass(project, 8)
    hold(project, "", "other")
    with pytest.raises(QuadflowError, match="staged files are gone"):
        run_step(commit, context)
    assert project.quads() == {"<s> <p> <old>"}


def test_a_long_run_that_is_still_at_work_keeps_what_it_staged(project):
    hold(project, ":s :p :old .")
    project.write("data.trig", "<urn:s> <urn:p> <urn:new> .")
    context = project.context()
    read, map_shard, commit = context.spec.plan.steps
    planned = run_step(read, context)
    let_pass(project, 8)
    planned[START_KEY]["time"] = (datetime.now(UTC) - timedelta(days=8)).isoformat()
    context = replace(context, results={"read": planned}, shard=0)
    run_step(map_shard, context)
    hold(project, "", "other")
    run_step(commit, context)
    assert project.quads() == {"<urn:s> <urn:p> <urn:new>"}


def test_a_damaged_record_of_the_last_clean_up_stops_nothing(project):
    project.write(".quadflow/cleaned.json", "")
    hold(project, ":s :p :o .")
    assert project.quads() == {"<s> <p> <o>"}


def test_it_leaves_other_files_and_goes_on_past_a_dataset_that_it_cannot_read(project, caplog, monkeypatch):
    for name in ("a", "b"):
        hold(project, ":s :p :o .", name)
    manifest = next((project.root / ".quadflow/datasets/a/_state").glob("*.json"))
    manifest.write_text(manifest.read_text().replace(f'"format": {FORMAT}', f'"format": {FORMAT + 1}'))
    for name in (
        "datasets/mine/x.parquet",
        "staging/mine/notes/x.txt",
        "mine/issue#1",
        f"datasets/a/{'0' * 32}.parquet",
    ):
        project.write(f".quadflow/{name}", "not known to be ours")
    before = stored(project)
    orphan = project.write(f".quadflow/datasets/b/{'0' * 32}.parquet", "")
    let_pass(project, 8)
    monkeypatch.setattr(cleanup, "MOST_SECONDS", 0)
    with caplog.at_level("INFO"):
        project.run("b", dry_run=True)
        project.run("b")
    assert "Could not clean up the dataset 'a'" in caplog.text and orphan.exists()
    for _ in range(3):
        project.run("b")
    assert stored(project) == before
