import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from quadflow.core.storage import Storage
from quadflow.datasets import changes as changes_module
from quadflow.datasets import retention, writer
from quadflow.datasets.changes import changed_predicates, changes, content_id, rows_to_compare
from quadflow.datasets.commit import commit
from quadflow.datasets.dataset import Dataset
from quadflow.datasets.version import Version
from quadflow.datasets.writer import Part, PartWriter
from quadflow.generators.tables import Frames
from quadflow.rdf.spelling import QUAD_SCHEMA
from support.depth import DEPTH

PREDICATES = ["<p:a>", "<p:b>", "<p:c>"]


def as_triples(quads):
    return quads.with_columns(g=pl.lit(None, pl.String))


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "FILE_ROWS", 10)
    monkeypatch.setattr(writer, "INDEXED_ROWS", 10)
    monkeypatch.setattr(changes_module, "SMALL_DATASET_ROWS", 20)
    monkeypatch.setattr("quadflow.datasets.version.SMALL_FILE_ROWS", 5)
    return Dataset(Storage.at(str(tmp_path)), "data")


def frame(quads):
    return pl.DataFrame(quads, schema=QUAD_SCHEMA, orient="row")


def put(dataset, parts):
    base, staging = dataset.current(), PartWriter(dataset.storage)
    for part, quads in parts.items():
        for piece in frame(quads).iter_slices(10):
            staging.add(part, piece)
    return commit(dataset, base, f"run{base.number}", staging.finish([Part(n, repr(q)) for n, q in parts.items()]))


def found(*arguments, **keywords):
    return sorted((row for rows in changes(*arguments, **keywords) for row in rows.iter_rows()), key=repr)


def difference(old, new):
    return sorted(((*quad, quad in new) for quad in old ^ new), key=repr)


def nodes(numbers):
    return [(None, f"<s:{number}>", predicate, f'"{number}"') for number in numbers for predicate in PREDICATES[:2]]


@pytest.mark.parametrize("seed", range(DEPTH))
def test_changes_and_ids_agree_with_sets(dataset, monkeypatch, seed):
    monkeypatch.setattr(changes_module, "BATCH_ROWS", 25)
    rng, parts, before, old = random.Random(seed), {}, dataset.current(), []

    def quad():
        return rng.choice([None, "<g:1>"]), f"<n:{rng.randrange(6)}>", rng.choice(PREDICATES), f"<n:{rng.randrange(3)}>"

    for _ in range(12):
        name = rng.choice("abcd")
        parts[name] = [*rng.sample(kept := parts.get(name, []), max(len(kept) - rng.randrange(3), 0))]
        parts[name] += [quad() for _ in range(rng.choice([0, 1, 12]))]
        after, new = put(dataset, {name: parts[name]}), [quad for quads in parts.values() for quad in quads]
        assert found([before], [after]) == difference(set(old), set(new))
        assert found([Frames("old", [frame(old)])], [after]) == difference(set(old), set(new))
        triples = [{(None, *quad[1:]) for quad in side if quad[2] != "<p:c>"} for side in (old, new)]
        assert found([before], [after], PREDICATES[:2], place=as_triples) == difference(*triples)
        for predicate in PREDICATES:
            then, now = (sorted((quad for quad in side if quad[2] == predicate), key=repr) for side in (old, new))
            assert (content_id([before], [predicate]) == content_id([after], [predicate])) == (then == now)
        assert changed_predicates([before], [after]) >= {quad[2] for quad in set(old) ^ set(new)}
        before, old = after, new


def test_objects_that_swap_subjects_and_an_edge_that_turns_round_are_changes(dataset):
    edges = [[("a", "x"), ("b", "y")], [("a", "y"), ("b", "x")], [("y", "a"), ("b", "x")]]
    versions = [put(dataset, {"a": [(None, f"<n:{s}>", "<p:a>", f"<n:{o}>") for s, o in pairs]}) for pairs in edges]
    assert len({content_id([version]) for version in versions}) == 3


def test_an_edit_shares_and_reads_no_other_file(dataset, monkeypatch):
    quads = nodes(random.Random(0).sample(range(1000), 100))
    before = put(dataset, {"a": quads})
    edited = (*quads[50][:3], '"new"')
    after = put(dataset, {"a": [*quads[:50], edited, *quads[51:]]})
    assert (len(after.files), len(after.files.keys() - before.files.keys())) == (20, 1)
    assert (changed_predicates([before], [after]), rows_to_compare([before], [after])) == ({"<p:a>"}, 10)
    read, original = set(), Version.read_file
    monkeypatch.setattr(Version, "read_file", lambda self, path, *rest: read.add(path) or original(self, path, *rest))
    assert found([before], [after]) == difference({quads[50]}, {edited})
    assert read == before.files.keys() ^ after.files.keys()


def test_indexes_last_as_long_as_their_files_and_can_be_lost(dataset):
    for start in range(12):
        version = put(dataset, {"a": nodes(range(start * 10, start * 10 + 10))})
    retention.sweep(dataset, datetime.now(UTC) + timedelta(days=1))
    indexes = [file.name for file in dataset.storage.files("_subjects")]
    assert sorted(name.removeprefix("_subjects/") for name in indexes) == sorted(dataset.storage.sizes())
    assert len(indexes) == 20
    for damage in (
        lambda name: None,
        lambda name: dataset.storage.put(name, b"x"),
        lambda n: dataset.storage.delete([n]),
    ):
        for name in indexes:
            damage(name)
        assert version.scan_about(pl.Series(["<s:112>"]), ["<p:b>"]).collect()["o"].to_list() == ['"112"']
