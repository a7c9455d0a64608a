"""A change between two versions summed up for a reviewer: by class and property, with samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from quadflow.datasets.changes import changes
from quadflow.datasets.version import Quads, Version
from quadflow.rdf.spelling import QUAD_COLUMNS
from quadflow.rdf.vocabulary import RDF_TYPE

_SAMPLES = 2  # For each property, of the added statements and of the removed.
_SAMPLE_SCHEMA = {**dict.fromkeys(QUAD_COLUMNS, pl.String), "added": pl.Boolean}


@dataclass(frozen=True)
class Tally:
    """The changes to one property of the subjects that have these classes. Both are spelled as terms."""

    classes: tuple[str, ...]
    property: str
    added: int
    removed: int


@dataclass(frozen=True)
class Sample:
    terms: tuple[str, ...]  # Subject, predicate, object, and the graph if it has a name.
    is_added: bool


@dataclass(frozen=True)
class Difference:
    tallies: list[Tally] = field(default_factory=list)  # The largest first. Each statement counts in one of them.
    samples: list[Sample] = field(default_factory=list)

    @property
    def added(self) -> int:
        return sum(tally.added for tally in self.tallies)

    @property
    def removed(self) -> int:
        return sum(tally.removed for tally in self.tallies)


def difference(before: Version, after: Version, inputs: Sequence[Quads] = ()) -> Difference:
    """A subject has the classes that it has on its side of the change, or else those that the inputs give it."""
    pieces, samples = [], pl.DataFrame(schema=_SAMPLE_SCHEMA)
    added, predicate = pl.col("added"), pl.col("p")
    # Rows come grouped by predicate, so this leaves few.
    starts_run = predicate.ne_missing(predicate.shift(_SAMPLES)) | added.ne_missing(added.shift(_SAMPLES))
    for quads in changes([] if before.damaged_files else [before], [after]):
        pieces.append(quads.select(pl.col("s").hash(), predicate.cast(pl.Categorical), added))
        samples = pl.concat([samples, quads.filter(starts_run).select(samples.columns)])
        samples = samples.group_by("p", "added").head(_SAMPLES).select(list(_SAMPLE_SCHEMA))
    if not pieces:
        return Difference()
    changed = pl.concat(pieces)
    sides = [_counted(changed.filter(added), after, inputs), _counted(changed.filter(~added), before, inputs)]
    counts = pl.concat(side for side in sides if side is not None).group_by("classes", "p").sum()
    counts = counts.sort(-(added + pl.col("removed")).cast(pl.Int64), "classes", "p")
    ordered = samples.sort("s", "p", "added", "o").select("added", "s", "p", "o", "g")
    return Difference(
        [Tally(tuple(classes.split()), *rest) for classes, *rest in counts.iter_rows()],
        [Sample(tuple(filter(None, terms)), is_added) for is_added, *terms in ordered.iter_rows()],
    )


def _counted(changed: pl.DataFrame, own: Quads, inputs: Sequence[Quads]) -> pl.DataFrame | None:
    """`added` and `removed` for each `p` and `classes`, which has their terms in order, with spaces between."""
    if changed.is_empty():
        return None
    subjects = changed.select(pl.col("s").unique())
    types = _types([own], subjects)
    if inputs and (untyped := subjects.join(types, on="s", how="anti")).height:
        types = pl.concat([types, _types(inputs, untyped)])
    # A sum of hashes stands for a set of classes, and only one subject's are spelled out for each set.
    sets = types.group_by("s").agg(set=pl.col("hash").sum())
    examples = types.join(sets.unique("set"), on="s").group_by("set").agg(classes=pl.col("o").sort().str.join(" "))
    added = pl.col("added")
    counts = changed.join(sets, on="s", how="left").group_by("set", "p").agg(added.sum(), removed=(~added).sum())
    named = counts.join(examples, on="set", how="left")
    return named.select(pl.col("classes").fill_null(""), pl.col("p").cast(pl.String), "added", "removed")


def _types(sources: Sequence[Quads], subjects: pl.DataFrame) -> pl.DataFrame:
    """Each class `o` of these subjects once, with its `hash`."""
    types = pl.concat(source.scan([RDF_TYPE]).select(pl.col("s").hash(), "o") for source in sources)
    types = types.join(subjects.lazy(), on="s", how="semi").filter(pl.col("o").str.starts_with("<"))
    return types.with_columns(hash=pl.col("o").hash()).unique(["s", "hash"]).collect()
