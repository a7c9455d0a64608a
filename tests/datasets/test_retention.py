"""A restore at each moment of a sweep, and a sweep at each moment of a restore."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from shutil import copytree

import pytest

from quadflow.core.storage import Storage
from quadflow.datasets import retention
from quadflow.datasets.dataset import Dataset
from quadflow.errors import UsageError
from support.stores import hold


def sweep(dataset, cutoff):
    retention.sweep(dataset, cutoff)


def restore(dataset, cutoff):
    with suppress(UsageError):
        dataset.restore(0)


@pytest.mark.parametrize(("outer", "inner"), [(sweep, restore), (restore, sweep)])
def test_a_restore_is_refused_or_its_version_stays_readable(project, tmp_path, monkeypatch, outer, inner):
    monkeypatch.setattr(retention, "KEPT_DATA_VERSIONS", 1)
    for number in range(3):
        hold(project, f":s :p :o{number} .")
    endings = set()
    for moment in count():
        dataset = Dataset(Storage.at(str(copytree(project.root / ".quadflow", tmp_path / str(moment)))), "data")
        # File times are coarser than the clock, so what the two write must fall clearly after the cutoff.
        cutoff = datetime.now(UTC) - timedelta(milliseconds=20)
        if not _interrupted(monkeypatch, moment, outer, inner, dataset, cutoff):
            break
        for entry in dataset.history():
            assert sum(frame.height for frame in dataset.at(entry.number).frames()) == 1, moment
        endings.add(next(dataset.current().frames())["o"][0][-3:-1])
    assert endings == {"o0", "o2"}


def _interrupted(monkeypatch, moment, outer, inner, *arguments):
    """Runs `inner` before one of the calls that `outer` makes to storage. False if it makes too few."""
    calls = count()

    def before(method):
        def call(*given, **options):
            if next(calls) == moment:
                inner(*arguments)
            return method(*given, **options)

        return call

    with monkeypatch.context() as patch:
        for name in ("get", "put", "files", "delete", "sizes"):
            patch.setattr(Storage, name, before(getattr(Storage, name)))
        outer(*arguments)
    return next(calls) > moment
