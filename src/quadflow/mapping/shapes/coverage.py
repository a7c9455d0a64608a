"""Which mappings cover which records of a file, and which records none covers."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import polars as pl

from quadflow.mapping.model import Mapping
from quadflow.mapping.shapes.identifiers import IdentifierSurvey
from quadflow.mapping.shapes.matching import covering, is_tie
from quadflow.mapping.shapes.unknown import MOST_SAMPLES, UnknownShape, merge
from quadflow.records.batch import Batch, Leaf, ShapeOptions

# Past this many, an unknown record shape keeps one sample, so that a file of nothing but odd records stays cheap.
_MOST_SAMPLED_SHAPES = 200


class Covered(NamedTuple):
    mapping: Mapping
    records: pl.Series | None  # For each record of the batch, whether the mapping covers it. None if it covers all.


class Coverage:
    """Follows the batches of one file."""

    def __init__(
        self,
        mappings: Sequence[Mapping],
        options: ShapeOptions,
        file: str,
        null_values: Collection[str],
        *,
        is_xml: bool,
    ) -> None:
        self._enabled = [mapping for mapping in mappings if mapping.enabled]
        self._disabled = [mapping for mapping in mappings if not mapping.enabled]
        self._options = options
        self._file = file
        self._is_xml = is_xml
        self._covering: dict[frozenset[Leaf], list[Mapping]] = {}
        self._unknown: dict[frozenset[Leaf], UnknownShape] = {}
        self._identifiers = IdentifierSurvey(null_values)

    @property
    def needs_shapes(self) -> bool:
        """Whether a record could be unknown. If not, no time is spent on record shapes."""
        return not self._enabled or any(mapping.shape for mapping in self._enabled)

    @property
    def has_unknown(self) -> bool:
        return bool(self._unknown)

    def unknown(self) -> list[UnknownShape]:
        """The record shapes that no mapping covered so far."""
        shapes = merge(self._unknown.values())
        for shape in shapes:
            shape.distinct = self._identifiers.distinct_keys(shape.variants, has_header=shape.has_header)
        return shapes

    def cover(self, batch: Batch) -> list[Covered]:
        """Each mapping that covers some of the records, and which. Notes the records that none covers."""
        covered = [Covered(mapping, None) for mapping in self._enabled if not mapping.shape]
        if not self.needs_shapes:
            return covered
        numbered, distinct = batch.shapes(self._options)
        for leaves in distinct:
            if leaves not in self._covering:
                self._covering[leaves] = covering(leaves, self._enabled, batch.has_header)
        fitting = [self._covering[leaves] for leaves in distinct]
        if unknown := [n for n, mappings in enumerate(fitting) if is_tie(mappings) or not (covered or mappings)]:
            self._note_unknown(batch, numbered, distinct, unknown)
        for mapping in self._enabled:
            if numbers := [n for n, mappings in enumerate(fitting) if any(other is mapping for other in mappings)]:
                covered.append(Covered(mapping, numbered.is_in(numbers)))
        return covered

    def _note_unknown(
        self, batch: Batch, numbered: pl.Series, distinct: list[frozenset[Leaf]], unknown: list[int]
    ) -> None:
        records = numbered.to_frame("shape").with_row_index().filter(pl.col("shape").is_in(unknown))
        groups = records.group_by("shape", maintain_order=True).agg(pl.len(), pl.col("index").head(MOST_SAMPLES))
        for number, size, positions in groups.iter_rows():
            leaves, first = distinct[number], positions[0]
            if leaves not in self._unknown:
                sampled = positions if len(self._unknown) < _MOST_SAMPLED_SHAPES else [first]
                self._unknown[leaves] = UnknownShape(
                    leaves,
                    count=0,
                    place=f"{self._file}, {batch.unit} {batch.numbers[first]}",
                    samples=list(map(batch.sample, sampled)),
                    format=self._format(batch),
                    imports=[self._file],
                    key=None if batch.keys is None else batch.keys[first],
                    awaits=[mapping.name for mapping in covering(leaves, self._disabled, batch.has_header)],
                    variants=frozenset([len(self._unknown)]),
                )
            self._unknown[leaves].count += size
        in_file = {number: min(self._unknown[distinct[number]].variants) for number in unknown}
        shapes = numbered.replace_strict(in_file, default=None, return_dtype=pl.UInt32)
        self._identifiers.add(batch, shapes, frozenset[Leaf]().union(*(distinct[number] for number in unknown)))

    def _format(self, batch: Batch) -> str:
        if batch.has_header:
            return "table"
        return "xml" if self._is_xml else "tree"
