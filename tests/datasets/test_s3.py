import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from quadflow.errors import ConflictError
from quadflow.runtime.steps import run_step

THING = {"node": "ex:{id}", "class": "ex:Thing"}
SHARD = """
import json, sys
from dataclasses import replace
from quadflow.cli.workspace import TerminalWorkspace
from quadflow.runtime.steps import run_step
workspace = TerminalWorkspace()
spec = workspace.specs.outline("data")
run_step(spec.plan.steps[1], replace(workspace.context(spec), results=json.loads(sys.argv[1]), shard=int(sys.argv[2])))
"""


def test_shards_that_share_only_s3_end_in_one_commit(project, s3, tmp_path):
    project.store_on(s3)
    project.settings = replace(project.settings, shard_bytes=1)
    project.mapping(["*.csv"], THING)
    project.write("a.csv", "id\na\n")
    project.write("b.csv", "id\nb\n")
    context = project.context()
    read, _, commit = context.spec.plan.steps
    results = {"read": run_step(read, context)}
    workers = []
    for shard in results["read"]["shards"]:
        home = shutil.copytree(project.root, tmp_path / f"worker{shard}")
        environment = os.environ | project.environment | {"HOME": str(home), "TMPDIR": str(home)}
        workers.append(
            subprocess.Popen([sys.executable, "-c", SHARD, json.dumps(results), str(shard)], cwd=home, env=environment)
        )
    assert [worker.wait() for worker in workers] == [0, 0]
    assert not project.dataset().current().exists
    assert run_step(commit, replace(context, results=results))["status"] == "committed"
    assert project.quads() == {"<a> a <Thing>", "<b> a <Thing>"}
    assert len(list(project.dataset().history())) == 1
    assert not s3.storage.files("store/staging")
    assert not (project.root / ".quadflow").exists()


def test_a_run_on_s3_loses_to_a_later_one_that_commits_first(project, s3):
    project.store_on(s3)
    project.mapping(["*.csv"], THING)
    project.write("a.csv", "id\na\n")
    project.run()
    project.write("a.csv", "id\nb\n")
    context = project.context()
    read, map_shard, commit = context.spec.plan.steps
    context = replace(context, results={"read": run_step(read, context)}, shard=0)
    run_step(map_shard, context)
    project.write("a.csv", "id\nc\n")
    project.run()
    with pytest.raises(ConflictError):
        run_step(commit, context)
    assert project.quads() == {"<c> a <Thing>"}


def test_the_variables_of_aws_are_enough_and_an_absent_bucket_is_named(project, s3):
    project.mapping(["a.csv"], THING)
    project.write("a.csv", "id\na\n")
    project.environment |= {
        "AWS_ENDPOINT_URL": s3.connection["extra"]["endpoint_url"],
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "QUADFLOW_STORAGE": s3.uri,
    }
    assert "committed" in project.cli("run").stdout
    project.environment["QUADFLOW_STORAGE"] = "s3://absent"
    assert "bucket" in project.cli("run", status=1).stderr
