"""The verdict that was recorded last holds, whatever the clocks say, and none replaces one that was not seen."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from quadflow.core.storage import Storage
from quadflow.errors import ConflictError
from quadflow.kinds.link.review import Review
from quadflow.kinds.link.tally import tally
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


def row(source, target, verdict):
    return pl.DataFrame([{"source": source, "predicate": SAME_AS, "target": target, "verdict": verdict}])


@pytest.mark.parametrize("rival", [("a", "b"), ("b", "a")], ids=["same", "reversed"])
def test_a_verdict_that_comes_between_the_check_and_the_write_stands(tmp_path, monkeypatch, rival):
    monkeypatch.setattr(verdicts, "_MOST_FILES", 4)
    ours, theirs = (verdicts.Verdicts(Storage.at(str(tmp_path)), "links") for _ in range(2))
    for other in "wxyz":
        ours.record(row("a", other, "accept"))
    put = ours._put

    def put_late(rows):
        theirs.revise(row(*rival, "reject"), None, "Ada", undirected=True)
        name = put(rows.with_columns(time=pl.lit(Ahead.now(UTC))))
        theirs.compact()
        return name

    monkeypatch.setattr(ours, "_put", put_late)
    with pytest.raises(ConflictError, match="Ada has rejected this pair meanwhile"):
        ours.revise(row("a", "b", "accept"), None, "Bo", undirected=True)
    held = theirs.of(SAME_AS, undirected=True).filter(source="a")
    assert held["verdict"].to_list() == ["reject", *["accept"] * 4]


def test_a_revision_names_the_verdict_that_it_replaces(project):
    links(project)
    review, pair = Review(project.catalog, "links"), (f"{EX}a0", f"{EX}b0")
    review.revise(*pair, "accept", None)
    with pytest.raises(ConflictError, match="Someone has accepted"):
        review.revise(*pair, "reject", None)
    review.revise(*pair, None, "accept")
    with pytest.raises(ConflictError, match="withdrawn"):
        review.revise(*pair, "reject", "accept")
    assert tally(review, "links").judged == 0
    review.revise(*pair, "reject", None)
    assert tally(review, "links").judged == 1
