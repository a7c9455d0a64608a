"""What a run says about itself: coverage, scores, quality, and why it found nothing."""

from typing import Any

import numpy as np
import polars as pl

from quadflow.core.messages import count, excerpt
from quadflow.linking.engine.arrays import spread
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.selection import ACCEPT, ACCEPTED, BANDS, REJECT, REJECTED, is_undirected
from quadflow.linking.findings import LinkFindings
from quadflow.linking.model import SIDES, Linkage, paths_in
from quadflow.linking.readers.paths import spell_compare, spell_path
from quadflow.linking.void import endpoint_of

BINS = 20
_SAMPLED_PAIRS = 250_000
_NUMERIC = ("num", "numericEquality", "lowerThan", "greaterThan")
_SIDES = ("source", "target")


def coverage(linkage: Linkage, scorer: Scorer) -> dict[str, Any]:
    """The part of a report that is known before any pair is scored."""
    sides, notes = [], list(linkage.notes)
    for side, entities in enumerate(scorer.sides):
        name, paths = f"the {_SIDES[side]}, {linkage.sides[side].name}", []
        if not entities:
            cause = ": nothing matches its class or restriction" if linkage.sides[side].restriction else ""
            notes.append(f"There are no entities in {name}{cause}.")
        if entities.unnamed:
            notes.append(
                f"Left out of {name}: {entities.unnamed:,} blank nodes or invalid IRIs, which no link can name."
            )
        if entities.repeated:
            notes.append(
                f"In {name}, the IRI of {count(entities.repeated, 'row')} is an earlier one's, so they are merged."
            )
        for path in scorer.rule.paths(side):
            values, spelled = entities.values[path], spell_path(path, linkage.prefixes)
            paths.append({"path": spelled, "entities": values["e"].n_unique(), "values": values.height})
            if entities and values.is_empty():
                notes.append(f"The path {spelled} has no values in {name}.")
        for compare, measure in scorer.measures.items():
            label = spell_compare(compare, linkage.prefixes)
            has_input = all(entities.values[path].height for path in paths_in(compare.inputs[side]))
            if entities and has_input and not len(measure.texts[side]):
                notes.append(f"The transforms of {label} leave no values in {name}.")
            if empty := int((measure.texts[side] == "").sum()):
                notes.append(f"{label} gets {count(empty, 'empty value')} from {name}, and Silk takes those as equal.")
            if compare.metric in _NUMERIC and measure.texts[side].str.contains(r"\A\s*[+-]?[0-9]{16}").any():
                notes.append(f"{label} reads only 15 digits, but {name} has longer numbers. For ids, use equality.")
            if len(bad := measure.unreadable(side)):
                notes.append(f"{label} cannot read {count(len(bad), 'value')} in {name}, such as {excerpt(bad[0])}.")
        own = linkage.sides[side]
        sides.append({"name": own.name, "endpoint": endpoint_of(own), "entities": len(entities), "paths": paths})
    return {"link": linkage.name, "sides": sides, "all_pairs": scorer.sizes[0] * scorer.sizes[1], "notes": notes}


def completed(findings: LinkFindings, links: pl.DataFrame, reference: pl.DataFrame | None) -> dict[str, Any]:
    """The whole report, once the links are selected."""
    record = findings.record
    scores = links.filter(pl.col("band") != REJECTED)["score"].clip(0, 1)
    bins = np.bincount(np.minimum((scores.to_numpy() * BINS + 1e-9).astype(np.int64), BINS - 1), minlength=BINS)
    return record.report | {
        "predicate": record.selection.predicate,
        "threshold": record.rule.threshold,
        "accept": record.selection.accept,
        "histogram": [{"low": n / BINS, "high": (n + 1) / BINS, "pairs": int(bins[n])} for n in range(BINS)],
        **{band: int((links["band"] == band).sum()) for band in BANDS},
        "quality": None if reference is None else _quality(findings, links, reference),
        "best_missed": _best_missed(findings) if links.is_empty() else None,
    }


def remarks(report: dict[str, Any]) -> list[str]:
    """Its notes, and why nothing is linked if nothing is."""
    found = list(report["notes"])
    if best := report["best_missed"]:
        found.append(
            f"No pair reaches the threshold of {report['threshold']:g}. The best of {count(best['among'], 'pair')} "
            f"tried is {best['score']:.4g}, for <{best['source']}> and <{best['target']}>."
        )
    if report["verify"] and not report["accepted"]:
        found.append(f"No pair scores {report['accept']:g}, so all wait for a verdict.")
    return found


def _best_missed(findings: LinkFindings) -> dict[str, Any] | None:
    sizes = [len(side) for side in findings.sides]
    targets = spread(sizes[1], _SAMPLED_PAIRS // 10)
    sources = spread(sizes[0], _SAMPLED_PAIRS // max(len(targets), 1))
    i, j = np.repeat(sources, len(targets)), np.tile(targets, len(sources))
    if findings.record.selection.no_self_links:
        differ = (findings.sides[0].iris.gather(i) != findings.sides[1].iris.gather(j)).to_numpy()
        i, j = i[differ], j[differ]
    if not len(i):
        return None
    scorer, a, b = findings.scorer_for(i, j)
    scores = scorer.scores(a, b)
    best = int(scores.argmax())
    if scores[best] >= scorer.rule.threshold:  # Then it was ambiguous.
        return None
    ends = {_SIDES[side]: findings.sides[side].iris[int((i, j)[side][best])] for side in SIDES}
    return {"score": float(scores[best]), "among": len(i), **ends}


def _quality(findings: LinkFindings, links: pl.DataFrame, reference: pl.DataFrame) -> dict[str, Any]:
    """A reference that lists wrong links is taken as a sample: links that it does not mention are not counted."""
    record = findings.record
    own = reference.filter(pl.col("predicate").fill_null(record.selection.predicate) == record.selection.predicate)
    usable = findings.located(own)
    unusable = own.height - usable.height
    if is_undirected(record.rule, record.selection):
        usable = usable.with_columns(i=pl.min_horizontal("i", "j"), j=pl.max_horizontal("i", "j"))
    right, wrong = (usable.filter(pl.col("verdict") == v).unique(["i", "j"]) for v in (ACCEPT, REJECT))
    accepted = links.filter(pl.col("band") == ACCEPTED)
    true, false = (accepted.join(known, on=["i", "j"], how="semi").height for known in (right, wrong))
    if not wrong.height:
        # If an entity's partner in the reference is absent, the reference cannot say whether its link is right.
        absent = own.join(usable, on=["source", "target"], how="anti")
        others = accepted.join(right, on=["i", "j"], how="anti")
        false = others.join(absent, on="source", how="anti").join(absent, on="target", how="anti").height
    return {
        "precision": true / max(true + false, 1),
        "recall": true / max(right.height, 1),
        "f1": 2 * true / max(true + false + right.height, 1),
        "right": true,
        "wrong": false,
        "missed": right.height - true,
        "unjudged": accepted.height - true - false,
        "unusable": unusable,
    }
