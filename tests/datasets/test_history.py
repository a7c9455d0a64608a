"""Pages of a change, against the difference of two sets."""

import random

import pytest

from quadflow.datasets import history


@pytest.mark.parametrize("batch", [30, 1000])
def test_the_pages_hold_each_change_once(project, monkeypatch, batch):
    monkeypatch.setattr(history, "ROWS_A_BATCH", batch)
    rng, versions, stated = random.Random(0), [], []
    project.spec("data", kind="map", sources=["a.nt"])
    for predicates in ("pqr", "qrst"):
        stated.append({(f"<urn:{rng.randrange(20)}>", f"<urn:{rng.choice(predicates)}>", '"a"') for _ in range(60)})
        project.write("a.nt", "".join(f"{s} {p} {o} .\n" for s, p, o in sorted(stated[-1])))
        project.run()
        versions.append(project.dataset().current())
    for added, expected in [(True, stated[1] - stated[0]), (False, stated[0] - stated[1])]:
        pages = [history.change_page(versions, added, offset, 7) for offset in range(0, len(expected), 7)]
        assert sorted(row for page in pages for row in page.quads.select("s", "p", "o").rows()) == sorted(expected)
        assert (pages[0].total, pages[-1].total) == (None if batch == 30 else len(expected), len(expected))
