"""Two uploads of one name that overlap."""

import io

import pytest

from quadflow.core.storage import Storage
from quadflow.kinds.map.uploads import Uploads


@pytest.mark.parametrize("before", [None, b"old", b"first", b"second"])
def test_one_is_kept_if_the_second_arrives_just_after_the_first_is_stored(tmp_path, monkeypatch, before):
    uploads, put = Uploads(Storage.at(str(tmp_path)), "data"), Storage.put
    if before:
        uploads.put("a.csv", io.BytesIO(before))

    def overtaken(*arguments):
        put(*arguments)
        monkeypatch.undo()
        uploads.put("a.csv", io.BytesIO(b"second"))

    monkeypatch.setattr(Storage, "put", overtaken)
    uploads.put("a.csv", io.BytesIO(b"first"))
    (kept,) = uploads.all()
    uploads.download(kept.name, kept.digest, tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() in (b"first", b"second")
