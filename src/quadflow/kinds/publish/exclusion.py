"""Leaving classes and properties out: which statements go, and the datasets as they look without them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial

import numpy as np
import polars as pl

from quadflow.core.hashing import content_sum, fingerprint
from quadflow.datasets.version import ROW_SCHEMA, FileReaders, Quads
from quadflow.rdf.spelling import QUAD_COLUMNS
from quadflow.rdf.vocabulary import OWL, RDF, RDF_TYPE, RDFS
from quadflow.sparql.engine.sources import read

_SUBCLASS, _SAME_CLASS = f"<{RDFS}subClassOf>", f"<{OWL}equivalentClass>"
_SUBPROPERTY, _SAME_PROPERTY, _INVERSE = f"<{RDFS}subPropertyOf>", f"<{OWL}equivalentProperty>", f"<{OWL}inverseOf>"
_SAME_AS, _SYMMETRIC = f"<{OWL}sameAs>", f"<{OWL}SymmetricProperty>"
# By these, a node repeats the terms of a statement.
_QUOTED_NODE = [f"<{RDF}subject>", f"<{RDF}object>", f"<{OWL}annotatedSource>", f"<{OWL}annotatedTarget>"]
_QUOTED_PROPERTY = [f"<{RDF}predicate>", f"<{OWL}annotatedProperty>"]
_IS_BLANK = pl.col("o").str.starts_with("_:")
_NO_EDGES = pl.DataFrame(schema={"s": pl.String, "o": pl.String})
_TRIPLE = pl.concat_str("s", "p", "o", separator=" ")
_BACKWARD = "^"  # Before a property, as in a path: from its object to its subject.


class LeftOut:
    """What a list of classes and properties, spelled as terms, takes out of some datasets."""

    def __init__(
        self, classes: Sequence[str], properties: Sequence[str], sources: Sequence[Quads], ontologies: Quads
    ) -> None:
        self._listed_classes, self._listed_properties = classes, properties
        self._sources, self._with_ontologies = sources, [*sources, ontologies]

    def unmatched(self) -> dict[str, list[str]]:
        """Each listed name that takes nothing out, with the names in the data that may have been meant."""
        predicates = sorted({predicate for source in self._sources for predicate in source.predicates})
        unmatched = {
            name: predicates
            for name in self._listed_properties
            if not _reached([name], self._narrower_properties).is_in(predicates).any()
        }
        if self._listed_classes:
            used = sorted(self._classes_in_use())
            for name in self._listed_classes:
                if not _reached([name], self._narrower_classes).is_in(used).any():
                    unmatched[name] = used
        return unmatched

    @cached_property
    def keeps(self) -> pl.Expr:
        """Whether a quad is published."""
        goes = pl.col("p").is_in(self._properties.implode())
        if len(self._nodes):
            # Unlike `is_in`, an enumeration builds its set once, and not for each file.
            goes |= pl.any_horizontal(pl.col(QUAD_COLUMNS).cast(pl.Enum(self._nodes), strict=False).is_not_null())
        if len(self._restated):
            is_restated = _TRIPLE.cast(pl.Enum(self._restated["triple"]), strict=False).is_not_null()
            goes |= pl.col("p").is_in(self._restated["p"].unique().implode()) & is_restated
        return ~goes

    def kept_predicates(self, source: Quads) -> dict[str, int]:
        """How many rows each predicate keeps. Where only whole predicates go, that takes no reading."""
        if len(self._nodes) or len(self._restated):
            return dict(read(source.scan().filter(self.keeps).group_by("p").len()).iter_rows())
        gone = set(self._properties)
        return {predicate: rows for predicate, rows in source.predicates.items() if predicate not in gone}

    @cached_property
    def id(self) -> str:
        """The same whenever `keeps` is."""
        sets = (self._properties, self._nodes, self._restated["triple"])
        return fingerprint([content_sum(terms.to_frame()) for terms in sets])

    @cached_property
    def _narrower_classes(self) -> pl.DataFrame:
        return pl.concat([_reversed(self._edges([_SUBCLASS, _SAME_CLASS])), self._edges([_SAME_CLASS])])

    @cached_property
    def _narrower_properties(self) -> pl.DataFrame:
        alike = [_SAME_PROPERTY, _INVERSE]
        return pl.concat([_reversed(self._edges([_SUBPROPERTY, *alike])), self._edges(alike)])

    @cached_property
    def _properties(self) -> pl.Series:
        return _reached(self._listed_properties, self._narrower_properties)

    @cached_property
    def _broader_properties(self) -> pl.DataFrame:
        """Edges from each property to those under which inference says its statements again, either way round."""
        broader = pl.concat([self._edges([_SUBPROPERTY, _SAME_PROPERTY]), _reversed(self._edges([_SAME_PROPERTY]))])
        if len(_reached(self._properties, broader)) == len(self._properties):
            return _NO_EDGES  # There are none, so the types need not be read.
        inverse = self._edges([_INVERSE])
        symmetric = self._edges([RDF_TYPE], pl.col("o") == _SYMMETRIC).with_columns(o="s")
        turning = pl.concat([inverse, _reversed(inverse), symmetric])
        s, o = (pl.concat_str(pl.lit(_BACKWARD), end).alias(end) for end in "so")
        return pl.concat([broader, broader.with_columns(s, o), turning.with_columns(s), turning.with_columns(o)])

    @cached_property
    def _restated(self) -> pl.DataFrame:
        """The `p` and whole `triple` of each statement that says a left-out one again, under a property of the data."""
        found = [pl.DataFrame(schema={"p": pl.String, "triple": pl.String})]
        if self._broader_properties.is_empty():
            return found[0]
        used = {name for source in self._sources for name in source.predicates}.difference(self._properties)
        for name in self._properties:
            ways = [way for way in _reached([name], self._broader_properties) if way.removeprefix(_BACKWARD) in used]
            stated = self._edges([name] if ways else [])
            for way in ways:
                ends = _reversed(stated) if way.startswith(_BACKWARD) else stated
                found.append(ends.with_columns(p=pl.lit(way.removeprefix(_BACKWARD))).select("p", triple=_TRIPLE))
        return pl.concat(found).unique("triple")

    @cached_property
    def _nodes(self) -> pl.Series:
        """The nodes that no published statement may name."""
        classes = _reached(self._listed_classes, self._narrower_classes)
        seeds = pl.concat(
            [
                self._edges([RDF_TYPE] if len(classes) else [], pl.col("o").is_in(classes.implode()))["s"],
                self._edges(self._properties.to_list(), _IS_BLANK)["o"],
                self._edges(_QUOTED_PROPERTY, pl.col("o").is_in(self._properties.implode()))["s"],
            ]
        )
        if seeds.is_empty():
            return seeds
        same = self._edges([_SAME_AS], ~pl.col("o").str.starts_with('"'))
        below = self._edges(None, _IS_BLANK)
        return _reached(seeds, pl.concat([below, same, _reversed(same), _reversed(self._edges(_QUOTED_NODE))]))

    def _classes_in_use(self) -> set[str]:
        scans = (source.scan([RDF_TYPE]).select(pl.col("o").unique()) for source in self._with_ontologies)
        return {name for scan in scans for name in read(scan)["o"]}

    def _edges(self, predicates: Collection[str] | None, *conditions: pl.Expr) -> pl.DataFrame:
        """The s and o of statements in the datasets or the ontologies."""
        found = [
            read(source.scan(predicates).filter(True, *conditions).select("s", "o"))
            for source in self._with_ontologies
            if predicates is None or any(name in source.predicates for name in predicates)
        ]
        return pl.concat([_NO_EDGES, *found])


class Remainder:
    """A dataset without what is left out."""

    def __init__(self, source: Quads, left_out: LeftOut) -> None:
        self._source, self._left_out = source, left_out
        self.name = source.name

    @property
    def data_id(self) -> str:
        return fingerprint(self._source.data_id, self._left_out.id)

    @property
    def size(self) -> int:
        return sum(self.predicates.values())

    @cached_property
    def predicates(self) -> Mapping[str, int]:
        return self._left_out.kept_predicates(self._source)

    def frames(self, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        for rows in self._source.frames():
            yield self._kept(rows, columns or list(ROW_SCHEMA))

    def scan(self, predicates: Collection[str] | None = None) -> pl.LazyFrame:
        return self._source.scan(predicates).filter(self._left_out.keeps)

    def readers(self) -> FileReaders:
        def read_kept(key: str, columns: list[str]) -> pl.DataFrame:
            return self._kept(readers[key](list(dict.fromkeys([*columns, *QUAD_COLUMNS]))), columns)

        readers = self._source.readers()
        return {f"{key} {self._left_out.id}": partial(read_kept, key) for key in readers}

    def _kept(self, rows: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
        return rows.filter(self._left_out.keeps).select(columns)


def _reversed(edges: pl.DataFrame) -> pl.DataFrame:
    return edges.select(s="o", o="s")


def _reached(seeds: Iterable[str], edges: pl.DataFrame) -> pl.Series:
    """The seeds and all that edges lead to from them, each once. A step costs its own edges, however long a list is."""
    starts = pl.Series("term", seeds, pl.String)
    terms = pl.concat([starts, edges["s"], edges["o"]]).unique()
    numbers = pl.all().cast(pl.Enum(terms)).to_physical().cast(pl.Int64)
    found = starts.to_frame().select(numbers).to_series().to_numpy()
    sources, targets = (column.to_numpy() for column in edges.select("s", "o").select(numbers))
    order = np.argsort(sources)
    targets, bounds = targets[order], np.searchsorted(sources[order], np.arange(len(terms) + 1))
    is_reached = np.zeros(len(terms), dtype=bool)
    while len(found := np.unique(found[~is_reached[found]])):
        is_reached[found] = True
        counts = bounds[found + 1] - bounds[found]
        found = targets[np.repeat(bounds[found + 1] - counts.cumsum(), counts) + np.arange(counts.sum())]
    return terms.filter(pl.Series(is_reached))
