"""These hashes are stored, so a change in any of the values here makes users' datasets build again."""

from dataclasses import dataclass

import polars as pl
import pytest

from quadflow.core.hashing import content_sum, fingerprint, stable_hash
from quadflow.core.models import Model


def test_a_fingerprint_is_the_sha256_of_json():
    # printf '["a", [1, null]]' | sha256sum
    assert fingerprint("a", (1, None)) == "e59bf3c6916ec8fe7404968477a5c442"


def test_a_model_counts_by_what_was_written_and_not_by_its_class_or_defaults():
    class Before(Model):
        key: str

    class After(Model):
        key: str
        added: int = 1

    assert fingerprint(Before(key="x")) == fingerprint(After(key="x")) != fingerprint(After(key="x", added=2))


def test_a_value_without_a_stable_form_is_refused():
    @dataclass
    class Rule:
        pass

    with pytest.raises(TypeError, match="Rule"):
        fingerprint([Rule()])


def test_rows_are_hashed_by_xxh3_and_told_apart_by_column():
    assert pl.DataFrame({"a": [""]}).select(stable_hash(pl.col("a"))).item() == 0x2D06800538D394C2
    rows = pl.DataFrame({"a": ["x", None, "", "xy"], "b": ["y", "xy", "xy", ""]})
    assert rows.select(stable_hash(pl.all())).n_unique() == 4
    assert content_sum(rows.reverse()) == content_sum(rows[:1]) + content_sum(rows[1:])
