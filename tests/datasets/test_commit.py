import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import CommitFailedError

from quadflow.core.storage import Storage
from quadflow.datasets import retention, writer
from quadflow.datasets.changes import changes
from quadflow.datasets.commit import commit
from quadflow.datasets.dataset import Dataset
from quadflow.datasets.writer import Part, PartWriter
from quadflow.errors import ConflictError, QuadflowError, UsageError
from quadflow.rdf.spelling import QUAD_SCHEMA

LATER = datetime.now(UTC) + timedelta(days=1)


@pytest.fixture
def dataset(tmp_path):
    return Dataset(Storage.at(str(tmp_path / "a [folder] 100% #1 é")), "data")


def stage(dataset, contents, held=()):
    """Each number of a part's contents stands for one quad."""
    staging = PartWriter(dataset.storage)
    for part, numbers in contents.items():
        rows = [(None, f"<s:{number % 7}>", "<p:p>", f'"{number}"') for number in numbers]
        staging.add(part, pl.DataFrame(rows, schema=QUAD_SCHEMA, orient="row"))
    return staging.finish(
        [*(Part(part, repr(content)) for part, content in contents.items()), *(Part(p, held="no") for p in held)]
    )


def put(dataset, contents, removed=(), held=(), state=None):
    base = dataset.current()
    return commit(dataset, base, f"run{base.number}", stage(dataset, contents, held), removed, state)


def contents(frames):
    return sorted((part, int(value.strip('"'))) for rows in frames for part, value in rows["part", "o"].iter_rows())


def delta(dataset, version=None):
    return DeltaTable(dataset._uri, version=version)


@pytest.mark.parametrize("seed", range(4))
def test_random_commits_agree_with_a_dictionary(dataset, monkeypatch, seed):
    monkeypatch.setattr(writer, "FILE_ROWS", 12)
    rng, model, before = random.Random(seed), {}, dataset.current()
    names = ["a", "it's", "b/c d", "é", "%", *map(str, range(12))]
    for _ in range(20):
        chosen = rng.sample(names, 6)
        changed = {name: rng.choices(range(40), k=rng.choice([0, 1, 2, 30])) for name in chosen[: rng.randrange(5)]}
        removed, held = chosen[4:5], chosen[5:] * rng.randrange(2)
        old = {number for numbers in model.values() for number in numbers}
        model = {name: numbers for name, numbers in (model | changed).items() if name not in removed}
        new = {number for numbers in model.values() for number in numbers}
        put(dataset, changed, removed, held)
        after = dataset.current()
        expected = sorted((name, number) for name, numbers in model.items() for number in numbers)
        assert contents(after.frames()) == expected
        assert contents(after.frames_of(chosen)) == [row for row in expected if row[0] in chosen]
        found = {
            (int(value.split('"')[1]), added)
            for rows in changes([before], [after])
            for value, added in rows.select("o", "added").iter_rows()
        }
        assert found == {(number, number in new) for number in old ^ new}
        before = after
    assert contents([pl.DataFrame(delta(dataset).scan().read_all())]) == expected


def test_discarding_a_part_keeps_its_neighbours(dataset, monkeypatch):
    monkeypatch.setattr(writer, "FILE_ROWS", 3)
    staging = PartWriter(dataset.storage)
    for part, number in [("a", 1), ("b", 2), ("b", 3), ("b", 4), ("b", 5), ("b", 6), ("b", 7)]:
        staging.add(part, pl.DataFrame([(None, "<s:s>", "<p:p>", f'"{number}"')], schema=QUAD_SCHEMA, orient="row"))
    staging.discard("b")
    version = commit(dataset, dataset.current(), "run", staging.finish([Part("a"), Part("b")]))
    assert contents(version.frames()) == [("a", 1)]


def test_small_files_are_joined(dataset):
    for number in range(30):
        version = put(dataset, {f"part{number}": [number]})
    assert len(version.files) <= 9
    assert len(contents(version.frames())) == 30


def test_the_same_quads_in_another_order_are_no_new_data(dataset):
    first = put(dataset, {"a": [1, 2]})
    second = put(dataset, {"a": [2, 1]})
    assert (second.number, second.data_id, second.files) == (1, first.data_id, first.files)
    assert put(dataset, {"a": [2, 3]}).data_id != first.data_id


@pytest.mark.parametrize("exists", [False, True])
def test_a_stale_writer_loses(dataset, exists):
    base = put(dataset, {"a": [1]}) if exists else dataset.current()
    commit(dataset, base, "winner", stage(dataset, {"b": [2]}))
    with pytest.raises(ConflictError, match="Another run changed"):
        commit(dataset, base, "loser", stage(dataset, {"c": [3]}))
    assert contents(dataset.current().frames()) == [("a", 1), ("b", 2)][not exists :]


RACER = """
import sys, polars as pl
from quadflow.datasets.commit import commit
from quadflow.datasets.dataset import Dataset
from quadflow.datasets.writer import Part, PartWriter
from quadflow.errors import ConflictError
from quadflow.core.storage import Storage
dataset, me = Dataset(Storage.at(sys.argv[1]), "data"), sys.argv[2]
for round in range(8):
    base, staging = dataset.at(round - 1), PartWriter(dataset.storage)
    for part in "ab":
        staging.add(part, pl.DataFrame({"g": "<g:g>", "s": f"<s:{round}>", "p": "<p:p>", "o": me}))
    staged = staging.finish([Part("a", str(round)), Part("b", str(round))])
    print("ready", flush=True)
    input()
    try:
        commit(dataset, base, f"{me}-{round}", staged)
        print("won", flush=True)
    except ConflictError:
        print("lost", flush=True)
"""


def test_of_two_writers_at_once_one_wins_whole(tmp_path):
    dataset = Dataset(Storage.at(str(tmp_path)), "data")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with (
        subprocess.Popen([sys.executable, "-c", RACER, tmp_path, "0"], **pipes) as first,
        subprocess.Popen([sys.executable, "-c", RACER, tmp_path, "1"], **pipes) as second,
    ):
        for number in range(8):
            assert [racer.stdout.readline() for racer in (first, second)] == ["ready\n"] * 2
            for racer in (first, second):
                racer.stdin.write("\n")
            results = [racer.stdout.readline().strip() for racer in (first, second)]
            assert sorted(results) == ["lost", "won"]
            assert contents(dataset.at(number).frames()) == [(part, results.index("won")) for part in "ab"]


def test_a_commit_whose_answer_was_lost_counts(dataset, monkeypatch):
    write = Dataset._write

    def write_and_fail(*arguments):
        write(*arguments)
        raise CommitFailedError("500")

    monkeypatch.setattr(Dataset, "_write", write_and_fail)
    assert put(dataset, {"a": [1]}).number == 0


def test_a_missing_file_is_not_committed(dataset):
    staged = stage(dataset, {"a": [1]})
    dataset.storage.delete(staged.files)
    with pytest.raises(QuadflowError, match="missing or cut short"):
        commit(dataset, dataset.current(), "run", staged)
    assert not dataset.current().exists


def test_restore_brings_back_quads_and_state(dataset):
    first = put(dataset, {"a": [1]}, state={"commit": "old"})
    put(dataset, {"a": [2], "b": [3]}, state={"commit": "new"})
    dataset.restore(0)
    restored = dataset.current()
    assert (contents(restored.frames()), restored.state, restored.restored) == ([("a", 1)], {"commit": "old"}, 0)
    assert restored.parts.equals(first.parts)
    assert contents([pl.DataFrame(delta(dataset).scan().read_all())]) == [("a", 1)]
    assert dataset.release().restored is None


def test_another_programs_write_is_noticed_and_can_be_undone(tmp_path):
    dataset = Dataset(Storage.at(str(tmp_path)), "data")
    version = put(dataset, {"a": [1]})
    write_deltalake(dataset._uri, next(version.frames()), mode="append")
    with pytest.raises(QuadflowError, match="Another program"):
        dataset.current()
    dataset.restore(0)
    assert contents(dataset.current().frames()) == [("a", 1)]


def test_another_programs_commit_without_data_does_no_harm(tmp_path):
    dataset = Dataset(Storage.at(str(tmp_path)), "data")
    put(dataset, {"a": [1]})
    delta(dataset).alter.set_table_description("For the catalogue")
    assert contents(dataset.at(dataset.current().number).frames()) == [("a", 1)]
    assert put(dataset, {"a": [2]}).number == dataset.current().number == 2


def test_retention_keeps_recent_pinned_and_latest_versions(dataset):
    for number in range(16):
        put(dataset, {"a": [number]})
        if number % 3 == 0:
            delta(dataset).create_checkpoint()
    abandoned = stage(dataset, {"a": [99]})
    retention.sweep(dataset, datetime.now(UTC) - timedelta(days=1))
    assert len(list(dataset.history())) == 16
    assert all(dataset.storage.stat(path) for path in abandoned.files)

    retention.pin(dataset, "publication", [4])
    retention.sweep(dataset, LATER)
    kept = [*range(15, 5, -1), 4]
    assert [entry.number for entry in dataset.history()] == kept
    assert all(contents(dataset.at(number).frames()) == [("a", number)] for number in kept)
    names = [file.name for file in dataset.storage.files()]
    assert len([name for name in names if "/" not in name]) == len(kept)
    assert "_delta_log/00000000000000000002.json" not in names
    for number in (0, 5):
        with pytest.raises(UsageError, match=f"no version {number}"):
            dataset.at(number)
    assert put(dataset, {"b": [1]}).number == 16
