"""An overlay behaves like a copy of the storage below it."""

import random
import shutil

import polars as pl
import pytest

from quadflow.core.connections import Connection
from quadflow.core.overlay import overlay_on
from quadflow.core.storage import Storage

NAMES = ["a", "b/a", "b/c/a", "b/c/d", "bb/a", "e/f g"]


def seen(storage):
    below = storage / "b"
    listed = {file.name: storage.get(file.name) for file in storage.files()}
    sizes = [storage.size(name) for name in NAMES]
    folders = [sorted(filter(place.files, place.folders())) for place in (storage, below)]  # A disk keeps empty ones.
    return listed, sizes, folders, below.sizes(), len(storage.files("b/c"))


@pytest.mark.parametrize("seed", range(5))
def test_it_behaves_like_a_copy(tmp_path, seed):
    chance, real = random.Random(seed), Storage.at(str(tmp_path / "real"))
    for name in chance.sample(NAMES, 4):
        real.put(name, name.encode())
    before, copy = seen(real), Storage.at(str(shutil.copytree(real.uri, tmp_path / "copy")))
    with overlay_on(real) as overlay:
        for number in range(25):
            action, (name, other) = chance.choice(["put", "delete", "move", "clear", "fetch"]), chance.sample(NAMES, 2)
            for storage in (copy, overlay):
                if action == "put":
                    storage.put(name, b"x" * number)
                elif action == "delete":
                    storage.delete([name])
                elif action == "move" and storage.size(name) is not None:
                    storage.move(name, other)
                elif action == "clear":
                    (storage / "b").clear("c")
                elif action == "fetch":
                    storage.fetch_folder("b/c")
            assert seen(overlay) == seen(copy)
    assert seen(real) == before


def test_a_scan_joins_files_on_s3_and_on_top(s3):
    real = Storage.at(s3.uri, Connection.from_fields("s3", s3.connection))
    for name in "ac":
        real.put_frame(name, pl.DataFrame({"x": [name]}))
    with overlay_on(real) as overlay:
        overlay.put_frame("b", pl.DataFrame({"x": ["b"]}))
        assert overlay.scan(["a", "b", "c"], {"x": pl.String}).collect()["x"].to_list() == ["a", "b", "c"]
    assert sorted(real.sizes()) == ["a", "c"]
