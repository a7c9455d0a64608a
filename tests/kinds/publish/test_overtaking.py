"""An older run never has the last word, at whichever moment a newer one overtakes it."""

from itertools import count
from pathlib import Path

import pytest

from quadflow.core.storage import Storage
from quadflow.errors import ConflictError
from support.stores import canonical, hold, last_failure, numbered, publish_to

DESCRIBED = {"describe": {"iri": "ex:all", "title": "All"}}


def overtaken(project, monkeypatch, owner, method, moment, counts=lambda *_: True):
    """Run `out`, and before one call of a method let a newer run publish NEW. False if no such call came."""
    original, calls, happened = getattr(owner, method), count(), []

    def interrupted(*arguments, **options):
        if counts(*arguments) and next(calls) == moment:
            happened.append(True)
            hold(project, numbered(range(5), f"NEW{moment}"))
            project.run("out")
        return original(*arguments, **options)

    hold(project, numbered(range(5), f"OLD{moment}"))
    with monkeypatch.context() as patch:
        patch.setattr(owner, method, interrupted)
        try:
            project.run("out")
        except ConflictError as error:
            assert "Another run" in str(error)
    return bool(happened)


def assert_newest(project, folder, moment):
    assert folder.get("all.nt").decode() == numbered(range(5), f"NEW{moment}")
    assert folder.get("all.nt.sha256").split()[0] in folder.get("all.nt.void.ttl")
    assert not last_failure(project)
    assert project.run("out")["summary"] == "up to date"


@pytest.mark.parametrize(("owner", "method"), [(Path, "replace"), (Storage, "put")])
def test_a_file_on_disk(project, monkeypatch, owner, method):
    publish_to(project, {"file": "out/all.nt", **DESCRIBED})
    for moment in count():
        if not overtaken(project, monkeypatch, owner, method, moment):
            break
        assert_newest(project, Storage.at(str(project.root / "out")), moment)
    assert moment >= 3


@pytest.mark.parametrize("moment", range(3))
def test_a_file_on_s3(project, monkeypatch, s3, moment):
    project.connect("bucket", **s3.connection)
    publish_to(project, {"file": f"{s3.uri}/all.nt", "connection": "bucket", **DESCRIBED})
    assert overtaken(project, monkeypatch, Storage, "put", moment, lambda folder, *_: not folder.is_local)
    assert_newest(project, s3.storage, moment)


@pytest.mark.parametrize(("most_bytes", "changed"), [(None, 20), (700, 20), (None, 2)], ids=["put", "swap", "patch"])
def test_a_store(project, store, most_bytes, changed):
    graph = store.graph()
    project.connect("store", **store.connection(max_request_bytes=most_bytes))
    publish_to(project, {"store": "store", "graph": graph})

    def edition(name):
        return numbered(range(changed), name) + numbered(range(changed, 20)) + f'<a:a> <a:p> [ <a:q> "{name}" ] .'

    def overtake(call):
        if call.is_write and next(writes) == moment:
            hold(project, edition(f"NEW{moment}"))
            project.run("out")
            happened.append(True)

    hold(project, edition("first"))
    project.run("out")
    store.fault = overtake
    for moment in count():
        writes, happened = count(), []
        hold(project, edition(f"OLD{moment}"))
        try:
            project.run("out")
        except ConflictError:
            assert happened
        if not happened:
            break
        assert store.triples(graph) == canonical(edition(f"NEW{moment}")), moment
        assert project.run("out")["summary"] == "up to date"
    assert moment > 0
