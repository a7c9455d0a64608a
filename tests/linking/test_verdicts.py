"""The verdict that was recorded last holds, whatever the clocks say."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from quadflow.kinds.link.review import Review
from quadflow.linking import verdicts
from quadflow.linking.model import SAME_AS
from support.links import link_values
from support.projects import EX


class Ahead(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.now(tz) + timedelta(hours=2)


def links(project):
    return link_values(project, {"metric": "equality"}, ["x", "y"], ["x", "y"])


@pytest.mark.parametrize("most_files", [20, 0], ids=["apart", "joined"])
def test_a_later_verdict_beats_one_from_a_clock_that_is_ahead(project, monkeypatch, most_files):
    monkeypatch.setattr(verdicts, "_MOST_FILES", most_files)
    links(project)
    with monkeypatch.context() as patch:
        patch.setattr(verdicts, "datetime", Ahead)
        Review(project.catalog, "links").record(f"{EX}a0", f"{EX}b0", "accept")
    links(project)
    project.cli("verdicts", "links", "ex:a0", "ex:b0", "--reject")
    assert links(project) == {"a1b1"}


def test_verdicts_of_format_1_keep_their_order_and_yield_to_new_ones(project):
    links(project)
    for name, verdict, year in [("0", "reject", 2999), ("1", "accept", 2001)]:
        row = {"source": f"{EX}a0", "predicate": SAME_AS, "target": f"{EX}b0", "verdict": verdict, "by": ""}
        rows = pl.DataFrame([row | {"time": datetime(year, 1, 1, tzinfo=UTC)}])
        project.catalog.storage.put_frame(f"verdicts/links/{name}.parquet", rows)
    assert links(project) == {"a1b1"}
    Review(project.catalog, "links").record(f"{EX}a0", f"{EX}b0", None)
    assert links(project) == {"a0b0", "a1b1"}
