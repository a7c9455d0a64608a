import gzip
import random

import polars as pl
import pytest

from quadflow.rdf import segments
from quadflow.rdf.segments import NotAsWrittenError, SegmentWriter
from quadflow.rdf.sorting import sorted_quads

SCHEMA = dict.fromkeys("spog", pl.String)


def frame(quads):
    return pl.DataFrame(list(quads), SCHEMA, orient="row")


def fresh(quads, is_gzipped):
    writer = SegmentWriter(is_gzipped=is_gzipped)
    return b"".join(writer.fresh(sorted_quads([frame(quads)]))), writer.segments


def merged(path, written, added, removed, is_gzipped):
    path.write_bytes(written[0])
    changes = pl.concat([frame(added).with_columns(added=True), frame(removed).with_columns(added=False)])
    writer = SegmentWriter(is_gzipped=is_gzipped)
    with path.open("rb") as old:
        return b"".join(writer.merged(old, written[1], changes, lambda *_: None)), writer.segments


@pytest.mark.parametrize("is_gzipped", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_changes_gives_the_bytes_of_a_fresh_file(tmp_path, monkeypatch, seed, is_gzipped):
    rng = random.Random(seed)
    monkeypatch.setattr(segments, "SEGMENT_BYTES", [40, 200, 1000][seed])

    def quad():
        value = rng.choice(["<a:o>", "_:b", '"a <a:g>"', r'"é \" ."@en', '"1"^^<a:t>', '""'])
        return f"<a:s{rng.randrange(40)}>", f"<a:p{rng.randrange(2)}>", value, rng.choice([None, "<a:g>", "_:g"])

    quads = {quad() for _ in range(60)}
    written = fresh(quads, is_gzipped)
    for _ in range(12):
        gone = {f"<a:s{rng.randrange(40)}>" for _ in range(rng.choice([0, 1, 8]))}
        removed = {row for row in sorted(quads, key=str) if row[0] in gone or rng.random() < 0.02}
        added = {quad() for _ in range(rng.choice([0, 1, 12]))} - quads
        quads = quads - removed | added
        written = merged(tmp_path / "old", written, added, removed, is_gzipped)
        assert written == fresh(quads, is_gzipped)
        text = "".join(sorted(f"{' '.join(filter(None, row))} .\n" for row in quads)).encode()
        assert (gzip.decompress(written[0]) if is_gzipped else written[0]) == text
    assert merged(tmp_path / "old", written, [], quads, is_gzipped) == fresh([], is_gzipped)


def test_a_change_that_does_not_fit_the_file_is_refused(tmp_path):
    there, absent = ("<a:a>", "<a:p>", '"1"', None), ("<a:a>", "<a:p>", '"2"', None)
    for added, removed in [([there], []), ([], [absent])]:
        with pytest.raises(NotAsWrittenError):
            merged(tmp_path / "old", fresh([there], False), added, removed, False)
