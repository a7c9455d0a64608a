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
    for quads in changes([] if before.damaged_files else [before], [after]):
        pieces.append(quads.select(pl.col("s").hash(), pl.col("p").cast(pl.Categorical), "added"))
        samples = pl.concat([samples, quads.select(samples.columns)])
        samples = samples.group_by("p", "added").head(_SAMPLES).select(list(_SAMPLE_SCHEMA))
    if not pieces:
        return Difference()
    changed, added = pl.concat(pieces), pl.col("added")
    sides = [_classed(changed.filter(added), [after], inputs), _classed(changed.filter(~added), [before], inputs)]
    counts = pl.concat(sides).group_by("classes", "p").agg(added=added.sum(), removed=(~added).sum())
    counts = counts.sort(-(added + pl.col("removed")).cast(pl.Int64), "classes", pl.col("p").cast(pl.String))
    ordered = samples.sort("s", "p", "added", "o").select("added", "s", "p", "o", "g")
    return Difference(
        [Tally(tuple(classes.split()), *rest) for classes, *rest in counts.iter_rows()],
        [Sample(tuple(filter(None, terms)), is_added) for is_added, *terms in ordered.iter_rows()],
    )


def _classed(changed: pl.DataFrame, own: Sequence[Quads], inputs: Sequence[Quads]) -> pl.DataFrame:
    """With the column `classes`: their terms in order, with spaces between."""
    pieces = []
    for sources in (own, inputs):
        if sources and changed.height:
            types = pl.concat(source.scan([RDF_TYPE]).select(pl.col("s").hash(), "o") for source in sources)
            types = types.join(changed.lazy(), on="s", how="semi").filter(pl.col("o").str.starts_with("<"))
            classes = types.group_by("s").agg(classes=pl.col("o").unique().sort().str.join(" ")).collect()
            pieces.append(changed.join(classes, on="s"))
            changed = changed.join(classes, on="s", how="anti")
    return pl.concat([*pieces, changed.with_columns(classes=pl.lit(""))])
