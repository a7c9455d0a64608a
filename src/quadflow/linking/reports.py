"""What a run says about itself: coverage, scores, quality, and why it found nothing.

A report is stored with its dataset, so its field names are storage format.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from quadflow.core.messages import count, excerpt
from quadflow.linking.arrays import spread
from quadflow.linking.engine.measures import DistanceMeasure
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.selection import ACCEPT, ACCEPTED, REJECT, REJECTED, VERIFY, is_undirected
from quadflow.linking.entities import Entities, located
from quadflow.linking.model import (
    SAME_AS,
    SIDE_NAMES,
    SIDES,
    SOURCE,
    TARGET,
    EndpointSource,
    Linkage,
    LinkRule,
    LinkSide,
    Rule,
    Selection,
    ValueComparison,
    paths_in,
)
from quadflow.linking.readers.paths import spell_compare, spell_name, spell_path
from quadflow.rdf.void import LinkedDataset, Linkset

BINS = 20
_SAMPLED_PAIRS = 250_000

Measures = Mapping[ValueComparison, DistanceMeasure]


class PathCoverage(Struct, frozen=True):
    path: str
    entities: int
    values: int


class SideCoverage(Struct, frozen=True):
    name: str
    endpoint: str | None
    entities: int
    paths: list[PathCoverage]
    classes: dict[str, int] = {}  # The members of each class, if the side lists several.


class ScoreBin(Struct, frozen=True):
    low: float
    high: float
    pairs: int


class LinkQuality(Struct, frozen=True):
    """The accepted links, held against the reference."""

    precision: float
    recall: float
    f1: float
    right: int
    wrong: int
    missed: int
    unjudged: int
    unusable: int  # Reference links that name an absent entity.


class BestMiss(Struct, frozen=True):
    """The best pair of a sample, for a run in which none reached the threshold."""

    score: float
    among: int
    source: str
    target: str


class LinkReport(Struct, frozen=True):
    link: str
    sides: list[SideCoverage]
    all_pairs: int
    notes: list[str]
    gaps: list[str] = []  # Those of the notes that tell of a side, class or path with nothing in it.
    skipped: list[str] = []  # Those that tell of entities or values that took no part.
    plan: str = ""
    rule: str | None = None  # The YAML of a rule that was learned.
    doubt: str | None = None  # Why the links of that rule are not committed, if they are not.
    # The rest is known once the links are selected.
    candidates: int = 0
    predicate: str = SAME_AS
    threshold: float = 0
    accept: float | None = None
    histogram: list[ScoreBin] = []
    accepted: int = 0
    verify: int = 0
    rejected: int = 0
    quality: LinkQuality | None = None
    best_missed: BestMiss | None = None
    estimated_precision: float | None = None  # Of the accepted links, under a learned rule.

    def remarks(self) -> list[str]:
        """The notes, and why nothing is linked if nothing is."""
        if self.doubt:
            return [f"{self.doubt}.", *self.notes]
        found = list(self.notes)
        if best := self.best_missed:
            found.append(
                f"No pair reaches the threshold of {self.threshold:g}. The best of {count(best.among, 'pair')} "
                f"tried is {best.score:.4g}, for <{best.source}> and <{best.target}>."
            )
        if self.verify and not self.accepted:
            found.append(f"No pair scores {self.accept:g}, so all wait for a verdict.")
        return found

    def linkset(self) -> Linkset:
        source, target = (LinkedDataset(side.name, side.endpoint) for side in self.sides)
        return Linkset(source, target, self.predicate, self.accepted)


def coverage(linkage: Linkage, rule: Rule, sides: tuple[Entities, Entities], measures: Measures) -> LinkReport:
    """The part of a report that is known before any pair is scored. A learned rule has no `measures`."""
    skipped = [note for role in SIDES for note in _skipped(linkage, sides[role], measures, role)]
    gaps = [note for role in SIDES for note in _gaps(linkage, rule, sides[role], measures, role)]
    merged = [
        f"In {side_label(linkage, role)}, the IRI of {count(repeated, 'row')} is an earlier one's, so they are merged."
        for role in SIDES
        if (repeated := sides[role].repeated)
    ]
    return LinkReport(
        link=linkage.name,
        sides=[_side_coverage(linkage, rule, sides[role], role) for role in SIDES],
        all_pairs=len(sides[SOURCE]) * len(sides[TARGET]),
        notes=[*gaps, *skipped, *merged, *linkage.notes],
        gaps=gaps,
        skipped=skipped,
        predicate=linkage.selection.predicate,
    )


def completed(
    report: LinkReport,
    rule: Rule,
    selection: Selection,
    sides: tuple[Entities, Entities],
    links: pl.DataFrame,
    reference: pl.DataFrame | None,
) -> LinkReport:
    """The whole report, once the links are selected."""
    scores = links.filter(pl.col("band") != REJECTED)["score"].clip(0, 1)
    bins = np.bincount(np.minimum((scores.to_numpy() * BINS + 1e-9).astype(np.int64), BINS - 1), minlength=BINS)
    return replace(
        report,
        predicate=selection.predicate,
        threshold=rule.threshold,
        accept=selection.accept,
        histogram=[ScoreBin(n / BINS, (n + 1) / BINS, int(bins[n])) for n in range(BINS)],
        accepted=links.filter(band=ACCEPTED).height,
        verify=links.filter(band=VERIFY).height,
        rejected=links.filter(band=REJECTED).height,
        quality=None if reference is None else _quality(rule, selection, sides, links, reference),
        best_missed=_best_missed(rule, selection, sides) if links.is_empty() and isinstance(rule, LinkRule) else None,
        estimated_precision=None if isinstance(rule, LinkRule) else _mean_probability(links),
    )


def side_label(linkage: Linkage, role: int) -> str:
    """Such as "the source, people.csv"."""
    return f"the {SIDE_NAMES[role]}, {linkage.sides[role].name}"


def _side_coverage(linkage: Linkage, rule: Rule, entities: Entities, role: int) -> SideCoverage:
    side, paths = linkage.sides[role], []
    for path in rule.paths(role):
        values = entities.values[path]
        paths.append(PathCoverage(spell_path(path, linkage.prefixes), values["e"].n_unique(), values.height))
    classes = {spell_name(name, linkage.prefixes): members for name, members in entities.classes.items()}
    return SideCoverage(side.name, _public_endpoint(side), len(entities), paths, classes)


def _public_endpoint(side: LinkSide) -> str | None:
    """The address that a spec states, without secrets. That of a connection is not the spec's to publish."""
    if not isinstance(side.source, EndpointSource) or not side.source.url:
        return None
    from quadflow.remote.http import redact  # Slow to import, and only endpoints need it.

    return redact(side.source.url)


def _gaps(linkage: Linkage, rule: Rule, entities: Entities, measures: Measures, role: int) -> list[str]:
    """Notes on what a side lacks, which are the usual reasons why nothing is found."""
    name = side_label(linkage, role)
    if not entities:
        cause = ": nothing matches its class or restriction" if linkage.sides[role].restriction else ""
        return [f"There are no entities in {name}{cause}."]
    empty = [path for path in rule.paths(role) if entities.values[path].is_empty()]
    notes = [f"The path {spell_path(path, linkage.prefixes)} has no values in {name}." for path in empty]
    absent = [spell_name(iri, linkage.prefixes) for iri, members in entities.classes.items() if not members]
    notes += [f"The class {spelled} has no members in {name}." for spelled in absent]
    for compare, measure in measures.items():
        has_input = not any(path in empty for path in paths_in(compare.inputs[role]))
        if has_input and (measure.texts[role] == "").all():
            notes.append(f"The transforms of {spell_compare(compare, linkage.prefixes)} leave no values in {name}.")
    return notes


def _skipped(linkage: Linkage, entities: Entities, measures: Measures, role: int) -> list[str]:
    notes, name = [], side_label(linkage, role)
    if unnamed := entities.unnamed:
        notes.append(f"Left out of {name}: {unnamed:,} blank nodes or invalid IRIs, which no link can name.")
    for compare, measure in measures.items():
        if len(bad := measure.texts[role].gather(measure.unreadable(role))):
            label = spell_compare(compare, linkage.prefixes)
            notes.append(f"{label} cannot read {count(len(bad), 'value')} in {name}, such as {excerpt(bad[0])}.")
    return notes


def _mean_probability(links: pl.DataFrame) -> float | None:
    """Of the accepted links. One that a person has accepted is right."""
    probabilities = links.filter(band=ACCEPTED).select(pl.when(pl.col("verdict") == ACCEPT).then(1).otherwise("score"))
    return round(float(probabilities.to_numpy().mean()), 3) if probabilities.height else None


def _best_missed(rule: LinkRule, selection: Selection, sides: tuple[Entities, Entities]) -> BestMiss | None:
    source_iris, target_iris = sides[SOURCE].iris, sides[TARGET].iris
    targets = spread(len(target_iris), _SAMPLED_PAIRS // 10)
    sources = spread(len(source_iris), _SAMPLED_PAIRS // max(len(targets), 1))
    i, j = np.repeat(sources, len(targets)), np.tile(targets, len(sources))
    if selection.no_self_links:
        differ = (source_iris.gather(i) != target_iris.gather(j)).to_numpy()
        i, j = i[differ], j[differ]
    if not len(i):
        return None
    scorer, a, b = Scorer.of_pairs(rule, sides, i, j)
    scores = scorer.scores(a, b)
    best = int(scores.argmax())
    if scores[best] >= rule.threshold:  # Then it was ambiguous.
        return None
    return BestMiss(float(scores[best]), len(i), source_iris[int(i[best])], target_iris[int(j[best])])


def _quality(
    rule: Rule, selection: Selection, sides: tuple[Entities, Entities], links: pl.DataFrame, reference: pl.DataFrame
) -> LinkQuality:
    """A reference that lists wrong links is taken as a sample: links that it does not mention are not counted."""
    relevant = reference.filter(pl.col("predicate").fill_null(selection.predicate) == selection.predicate)
    usable = located(relevant, sides)
    if is_undirected(rule, selection):
        usable = usable.with_columns(i=pl.min_horizontal("i", "j"), j=pl.max_horizontal("i", "j"))
    right, wrong = (usable.filter(verdict=verdict).unique(["i", "j"]) for verdict in (ACCEPT, REJECT))
    accepted = links.filter(band=ACCEPTED)
    true, false = (accepted.join(known, on=["i", "j"], how="semi").height for known in (right, wrong))
    if not wrong.height:
        # If an entity's partner in the reference is absent, the reference cannot say whether its link is right.
        absent = relevant.join(usable, on=SIDE_NAMES, how="anti")
        others = accepted.join(right, on=["i", "j"], how="anti")
        false = others.join(absent, on="source", how="anti").join(absent, on="target", how="anti").height
    return LinkQuality(
        precision=true / max(true + false, 1),
        recall=true / max(right.height, 1),
        f1=2 * true / max(true + false + right.height, 1),
        right=true,
        wrong=false,
        missed=right.height - true,
        unjudged=accepted.height - true - false,
        unusable=relevant.height - usable.height,
    )
