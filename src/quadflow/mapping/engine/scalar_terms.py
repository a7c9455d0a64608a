"""Building the terms that have at most one value for each item, and so can be nested: those of SemTK's import specs."""

from collections.abc import Callable

import polars as pl
import polars_hash

from quadflow.core.columns import repeated, where
from quadflow.mapping.engine.expressions import values
from quadflow.mapping.engine.indexes import Indexes, comparable, first_of_each_key
from quadflow.mapping.engine.scope import RuleScope
from quadflow.mapping.engine.semtk_typing import convert, shared_datatype
from quadflow.mapping.functions.function import without_blanks
from quadflow.mapping.model import (
    Check,
    Choice,
    Clock,
    Computation,
    Converted,
    Expression,
    Field,
    Having,
    Match,
    Minted,
    Term,
    field_names,
    find,
)
from quadflow.rdf.literals.conventions import Cause, reason_where

_BETWEEN_KEYS = "\x1f"


class ScalarTerms:
    """The scalar terms of one rule in one batch. Every column has one row for each chosen item, and is made once."""

    def __init__(self, scope: RuleScope, indexes: Indexes, build: Callable[[Term], pl.DataFrame]) -> None:
        """`build` makes the terms that are not scalar."""
        self._scope = scope
        self._indexes = indexes
        self._build = build
        self._items = scope.chosen.arg_true()
        self._columns: dict[Term | Field | Computation | Having, pl.Series] = {}
        self._cells: dict[Field | Computation, pl.DataFrame] = {}

    def frame(self, term: Term) -> pl.DataFrame:
        return pl.DataFrame({"item": self._items, "term": self._column(term)})

    def check(self, check: Check | Converted) -> None:
        if isinstance(check, Converted):
            self._column(check)
            return
        is_bad = self._column(check.when)
        if is_bad.any():
            self._reject(check.shown, is_bad & ~self._scope.is_rejected(self._items), check.reason)

    def _column(self, term: Term | Field | Computation | Having) -> pl.Series:
        if (known := self._columns.get(term)) is None:
            known = self._columns[term] = self._computed(term)
        return known

    def _computed(self, term: Term | Field | Computation | Having) -> pl.Series:
        if isinstance(term, Field | Computation):
            self._cells[term] = self._one_each(values(self._scope, [term]), term)
            return self._cells[term]["0"]
        match term:
            case Having():
                return self._holding(term)
            case Choice():
                first = pl.coalesce(map(self._column, term.terms))
                return pl.select(pl.when(self._column(term.when)).then(first) if term.when else first).to_series()
            case Converted():
                return self._converted(term)
            case Match():
                return self._matched(term)
            case Minted():
                return self._minted(term)
        return self._one_each(self._build(term), term)["term"]

    def _one_each(self, rows: pl.DataFrame, term: Term | Expression) -> pl.DataFrame:
        if rows.height == len(self._items):
            return rows
        reasons = reason_where(rows["item"].is_duplicated(), "has several values, where one is needed")
        self._scope.reject(rows["item"], field_names(term), None, reasons)
        return rows.filter(pl.col("item").is_first_distinct())

    def _holding(self, test: Having) -> pl.Series:
        holds = pl.repeat(test.quantifier == "all", len(self._items), eager=True)
        for operand in test.operands:
            column = self._column(operand)
            if isinstance(operand, Field):
                column = without_blanks(column)
            if not isinstance(operand, Having):
                column = column.is_not_null()
            holds = holds & column if test.quantifier == "all" else holds | column
        return ~holds if test.quantifier == "none" else holds

    def _converted(self, term: Converted) -> pl.Series:
        name = field_names(term.pieces)
        columns = [self._piece(piece) for piece in term.pieces]
        texts = columns[0] if len(columns) == 1 else pl.select(pl.concat_str(columns, ignore_nulls=True)).to_series()
        if term.needs:
            self._reject_rounded(term.needs)
            if not (is_whole := self._column(Having("all", term.needs))).all():
                texts = where(is_whole, texts)
        texts = self._by_conventions(term, name, without_blanks(texts))
        terms, reasons, _ = convert(term.conversion, texts)
        self._scope.reject(self._items, name, texts, reasons)
        return terms

    def _by_conventions(self, term: Converted, name: str, texts: pl.Series) -> pl.Series:
        """SemTK assumes decimal points and the month first. A spec can say otherwise, and must if its file does."""
        datatype, first = shared_datatype(term.conversion), term.pieces[0]
        if datatype is None or not name:
            return texts
        rows = self._items.to_frame("item")
        if isinstance(first, Field) and len(term.pieces) == 1:
            rows = self._cells[first]
        column = self._scope.typed_column(rows.with_columns(text=texts), "text", name, datatype)
        parsed = self._scope.file.conventions.read_with_defaults(column)
        self._scope.reject(self._items, name, texts, parsed.reasons_for(Cause.AMBIGUOUS), is_ambiguous=True)
        return parsed.values

    def _piece(self, piece: Expression | Clock) -> pl.Series:
        if isinstance(piece, Field | Computation):
            return self._column(piece)
        if isinstance(piece, Clock):
            started = self._scope.file.started
            piece = started.strftime("%Y-%m-%dT%H:%M:%SZ") if piece.format == "iso" else str(int(started.timestamp()))
        return repeated(piece, len(self._items))

    def _matched(self, term: Match) -> pl.Series:
        table, fields = self._indexes[term.index], tuple(find(Field, term.keys))
        self._reject_rounded(fields)
        columns = [self._column(key) for key in term.keys]
        if table.is_empty():
            return repeated(None, len(self._items))
        keys = pl.DataFrame({str(number): comparable(column) for number, column in enumerate(columns)})
        found = keys.join(first_of_each_key(table), on=keys.columns, how="left", maintain_order="left")
        self._reject(fields, found["is_shared"].fill_null(False), term.reason)
        return found["node"]

    def _minted(self, term: Minted) -> pl.Series:
        keys = [
            self._column(key).fill_null("") if isinstance(key, Field) else comparable(self._column(key))
            for key in term.keys
        ]
        start = term.name + (self._scope.file.blank_prefix if term.per_import else "")
        # The lengths keep keys apart that hold the separator.
        pieces = [piece for key in keys for piece in (pl.lit(key).str.len_bytes(), pl.lit(key))]
        uuids = polars_hash.concat_str(pl.lit(start), *pieces, separator=_BETWEEN_KEYS).uuidhash.uuid5()
        return pl.select(pl.concat_str(pl.lit(f"<{term.namespace}"), uuids, pl.lit(">"))).to_series()

    def _reject_rounded(self, fields: tuple[Field, ...]) -> None:
        """The cells are judged as they are in the file, since a transform such as a hash would hide the rounding."""
        for field in fields:
            self._scope.identifying(self._items, field.path.text, self._column(field))

    def _reject(self, fields: tuple[Field, ...], is_bad: pl.Series, reason: str) -> None:
        if not is_bad.any():
            return
        shown = None
        if columns := [self._column(field) for field in dict.fromkeys(fields)]:
            shown = pl.select(pl.concat_str(columns, separator=", ", ignore_nulls=True)).to_series().replace("", None)
        self._scope.reject(self._items, field_names(fields), shown, reason_where(is_bad, reason))
