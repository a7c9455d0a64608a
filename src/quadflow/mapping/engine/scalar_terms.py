"""Building the terms that have at most one value for each item, and so can depend on each other."""

from collections.abc import Callable

import polars as pl
import polars_hash

from quadflow.core.columns import repeated, where
from quadflow.mapping.engine.indexes import comparable
from quadflow.mapping.engine.scope import Scope, reason
from quadflow.mapping.engine.semtk_typing import convert
from quadflow.mapping.engine.terms import Indexes, name_of
from quadflow.mapping.model import Check, Choice, Clock, Converted, Field, Having, Match, Minted, Term, find

_BETWEEN_KEYS = "\x1f"


class Singles:
    """Every column here has one row for each chosen item. Nothing is worked out twice."""

    def __init__(self, scope: Scope, indexes: Indexes, build: Callable[[Term], pl.DataFrame]) -> None:
        self._scope = scope
        self._indexes = indexes
        self._build = build
        self._items = scope.chosen.arg_true()
        self._known: dict[Term | Field | Having, pl.Series] = {}

    def frame(self, term: Term) -> pl.DataFrame:
        return pl.DataFrame({"item": self._items, "term": self._column(term)})

    def check(self, check: Check | Converted) -> None:
        if isinstance(check, Converted):
            self._column(check)
            return
        is_bad = self._column(check.when)
        if self._scope.faults:
            is_bad &= ~self._items.is_in(pl.concat(faults["item"] for faults in self._scope.faults).implode())
        self._reject(check.shown, is_bad, check.fault)

    def _column(self, part: Term | Field | Having) -> pl.Series:
        if (known := self._known.get(part)) is None:
            known = self._known[part] = self._worked_out(part)
        return known

    def _worked_out(self, part: Term | Field | Having) -> pl.Series:
        match part:
            case Field():
                return self._only(self._scope.values([part]), "0", part)
            case Having():
                return self._holding(part)
            case Choice():
                first = pl.coalesce(map(self._column, part.terms))
                return pl.select(pl.when(self._column(part.when)).then(first) if part.when else first).to_series()
            case Converted():
                return self._converted(part)
            case Match():
                return self._matched(part)
            case Minted():
                return self._minted(part)
        return self._only(self._build(part), "term", part)

    def _only(self, rows: pl.DataFrame, column: str, part: Term | Field) -> pl.Series:
        if rows.height > len(self._items):
            name, fault = name_of(tuple(find(Field, part))), "has several values, where one is needed"
            self._scope.reject(rows["item"], name, None, reason(rows["item"].is_duplicated(), fault))
            rows = rows.filter(pl.col("item").is_first_distinct())
        return rows[column]

    def _holding(self, test: Having) -> pl.Series:
        holds = pl.repeat(test.operator == "all", len(self._items), eager=True)
        for part in test.parts:
            own = self._column(part)
            if not isinstance(part, Having):
                own = (own != "").fill_null(False) if isinstance(part, Field) else own.is_not_null()
            holds = holds & own if test.operator == "all" else holds | own
        return ~holds if test.operator == "none" else holds

    def _converted(self, term: Converted) -> pl.Series:
        columns = [self._piece(piece) for piece in term.pieces]
        texts = columns[0] if len(columns) == 1 else pl.select(pl.concat_str(columns, ignore_nulls=True)).to_series()
        if term.needs and not (is_whole := self._column(Having("all", term.needs))).all():
            texts = where(is_whole, texts)
        terms, faults = convert(term.conversion, texts.replace("", None) if (texts == "").any() else texts)
        self._scope.reject(self._items, name_of(tuple(find(Field, term.pieces))), texts, faults)
        return terms

    def _piece(self, piece: str | Field | Clock) -> pl.Series:
        if isinstance(piece, Field):
            return self._column(piece)
        if isinstance(piece, Clock):
            started = self._scope.source.started
            piece = started.strftime("%Y-%m-%dT%H:%M:%SZ") if piece.format == "iso" else str(int(started.timestamp()))
        return repeated(piece, len(self._items))

    def _matched(self, term: Match) -> pl.Series:
        index = self._indexes[term.search]
        columns = [self._column(key) for key in term.keys]
        if index.is_empty():
            return repeated(None, len(self._items))
        keys = pl.DataFrame({str(number): comparable(column) for number, column in enumerate(columns)})
        found = keys.with_row_index("row").join(index, on=keys.columns, how="left", maintain_order="left")
        if found.height > keys.height:
            found = found.with_columns(is_shared=pl.col("row").is_duplicated()).unique("row", maintain_order=True)
            self._reject(tuple(find(Field, term.keys)), found["is_shared"], term.fault)
        return found["node"]

    def _minted(self, term: Minted) -> pl.Series:
        keys = [
            self._column(key).fill_null("") if isinstance(key, Field) else comparable(self._column(key))
            for key in term.keys
        ]
        start = term.name + (self._scope.source.blank_prefix if term.per_import else "")
        # The lengths keep keys apart that hold the separator.
        pieces = [piece for key in keys for piece in (pl.lit(key).str.len_bytes(), pl.lit(key))]
        uuids = polars_hash.concat_str(pl.lit(start), *pieces, separator=_BETWEEN_KEYS).uuidhash.uuid5()
        return pl.select(pl.concat_str(pl.lit(f"<{term.namespace}"), uuids, pl.lit(">"))).to_series()

    def _reject(self, fields: tuple[Field, ...], is_bad: pl.Series, fault: str) -> None:
        if not is_bad.any():
            return
        columns = [self._column(own) for own in dict.fromkeys(fields)]
        shown = pl.select(pl.concat_str(columns, separator=", ", ignore_nulls=True)).to_series() if columns else None
        values = None if shown is None else shown.replace("", None)
        self._scope.reject(self._items, name_of(fields), values, reason(is_bad, fault))
