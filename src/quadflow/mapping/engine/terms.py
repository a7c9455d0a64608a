"""Building a column of RDF terms from an IRI, a blank node, a literal or a lookup of the model.

Each builder returns the columns `item` and `term`. The term is null where there is no value or a bad one.
"""

from collections.abc import Iterable

import polars as pl

from quadflow.core.columns import matches, per_distinct, repeated, where
from quadflow.mapping.engine.expressions import values
from quadflow.mapping.engine.indexes import Indexes, first_of_each_key
from quadflow.mapping.engine.scope import RuleScope, pair
from quadflow.mapping.functions.function import without_blanks
from quadflow.mapping.model import Blank, Expression, Iri, Literal, Lookup, Required, Text, constant_of, field_names
from quadflow.rdf.literals.conventions import reason_where
from quadflow.rdf.spelling import escape, percent_encode
from quadflow.rdf.terms import PLAIN_IRI, SCHEME, iri_fault, language_fault
from quadflow.rdf.vocabulary import XSD
from quadflow.rdf.xsd import MOMENTS, NUMBERS
from quadflow.records.batch import XSD_TYPES

_PLAIN_IDENTIFIER = r"[A-Za-z0-9._~-]+"  # Neither rounded nor in need of encoding.
_STRING = f"{XSD}string"
_NEVER_ESCAPED = {XSD + name for name in (*NUMBERS, *MOMENTS, "boolean")}  # No valid value has a character to escape.


def build(term: Iri | Blank | Literal | Lookup, scope: RuleScope, indexes: Indexes, label: str) -> pl.DataFrame:
    """`label` tells this term's new blank nodes from those of other terms. A lookup's frame also has its `key`."""
    if isinstance(term, Iri):
        return _iris(term, scope).select("item", term=_between("<", pl.col("text"), ">"))
    if isinstance(term, Literal):
        return _literals(term, scope)
    if isinstance(term, Blank):
        return _blanks(term, scope, label)
    return _looked_up(term, scope, indexes[term.index])


def new_blanks(scope: RuleScope, items: pl.Series, ordinals: pl.Series, label: str) -> pl.Series:
    """Blank nodes named by their place in the file, which no batch size changes."""
    records = scope.records.gather(items).cast(pl.Int64) + scope.offset
    start = f"{scope.file.blank_prefix}{label}r"
    return pl.select(pl.concat_str(pl.lit(start), records, pl.lit("i"), ordinals)).to_series()


def _computed_pieces(texts: Iterable[Text]) -> list[Expression]:
    """The pieces that are not constant."""
    return list(dict.fromkeys(piece for text in texts for piece in text if not isinstance(piece, str)))


def _joined(text: Text, fields: list[Expression]) -> pl.Expr:
    """The text, filled from a frame of the fields' values."""
    pieces = [pl.lit(piece) if isinstance(piece, str) else pl.col(str(fields.index(piece))) for piece in text]
    return pieces[0] if len(pieces) == 1 else pl.concat_str(pieces)


def _between(before: str, text: pl.Expr, after: str) -> pl.Expr:
    return pl.concat_str(pl.lit(before), text, pl.lit(after))


def _filled(text: Text, scope: RuleScope, *, keeps_blanks: bool) -> pl.DataFrame:
    """The columns `item` and `text`, and `type` if the text is one piece whose values have types."""
    fields = _computed_pieces([text])
    rows = values(scope, fields, keeps_blanks=keeps_blanks)
    if not fields:
        return rows.select("item", text=repeated(constant_of(text), rows.height))
    kept = ["item", "type"] if len(text) == 1 and "type" in rows.columns else ["item"]
    return rows.select(*kept, text=_joined(text, fields))


def _identifiers(text: Text, scope: RuleScope, encoding: str | None) -> pl.DataFrame:
    """The columns `item` and `text`. A blank value gives none, or all records that had one would share a node."""
    fields = _computed_pieces([text])
    rows = values(scope, fields, keeps_blanks=False, identify=True)
    if not fields:
        return rows.select("item", text=repeated(constant_of(text), rows.height))
    for number, field in enumerate(fields):
        if encoding and matches(rows[str(number)], _PLAIN_IDENTIFIER).all():
            continue
        texts = scope.identifying(rows["item"], field_names(field), rows[str(number)])
        if encoding:
            texts = percent_encode(texts, ascii_only=encoding == "uri")
        rows = rows.with_columns(texts.alias(str(number)))
    return rows.select("item", text=_joined(text, fields))


def _iris(term: Iri, scope: RuleScope) -> pl.DataFrame:
    """The columns `item` and `text`, an IRI without angle brackets."""
    rows = _identifiers(term.text, scope, term.encoding)
    if _is_always_valid(term):
        return rows
    iris = rows["text"]
    if term.base:
        is_absolute = iris.str.contains(rf"\A{SCHEME.pattern}")
        iris = iris.zip_with(is_absolute, term.base + iris)
    unusual = where(~matches(iris, PLAIN_IRI), iris)
    reasons = "is not a valid IRI: " + per_distinct(unusual, iri_fault)
    scope.reject(rows["item"], field_names(term.text), iris, reasons)
    return rows.with_columns(text=where(reasons.is_null(), iris))


def _is_always_valid(term: Iri) -> bool:
    """Encoded values cannot spoil an IRI once its scheme and authority are complete."""
    if (constant := constant_of(term.text)) is not None:
        return not iri_fault(constant)
    start = term.text[0]
    is_past_authority = isinstance(start, str) and (start.count("/") >= 3 or start.startswith("urn:"))
    # "x" is no hex digit, so a field right after a percent sign fails this.
    sample = "".join(piece if isinstance(piece, str) else "x" for piece in term.text)
    return bool(term.encoding) and is_past_authority and not iri_fault(sample)


def _blanks(term: Blank, scope: RuleScope, label: str) -> pl.DataFrame:
    if term.text is None:
        items = scope.chosen.arg_true()
        nodes = new_blanks(scope, items, scope.ordinals(items), term.owner or label)
        return pl.DataFrame({"item": items, "term": nodes})
    rows = _identifiers(term.text, scope, None)
    prefix = scope.file.shared_blank_prefix or scope.file.blank_prefix
    return rows.select("item", term=f"{prefix}k" + pl.col("text").str.encode("hex"))


def _literals(term: Literal, scope: RuleScope) -> pl.DataFrame:
    name = field_names(term.text)
    datatype = constant_of(term.datatype.text) if term.datatype else None
    # A template may join an empty text to others, but a typed field that is blank has no value.
    is_typed_field = datatype not in (None, _STRING) and len(term.text) == 1
    rows = _filled(term.text, scope, keeps_blanks=not is_typed_field)
    if term.language:
        rows = pair(scope, rows, _language_tags(term.language, scope))
        suffix = ("@" + pl.col("tag")).fill_null("")
        return rows.select("item", term=pl.when("is_good").then(_quoted(rows["text"]) + suffix))
    if datatype:
        return _typed(rows, datatype, name, scope, has_blanks=not is_typed_field)
    if term.datatype:
        known = len(scope.rejected)
        rows = pair(scope, rows, _iris(term.datatype, scope).rename({"text": "datatype"}))
        is_bad = rows["datatype"].is_null() & scope.is_rejected(rows["item"], since=known)
        rows = rows.with_columns(text=where(~is_bad, rows["text"]))
    elif term.natural and "type" in rows.columns:
        rows = rows.with_columns(datatype=_natural_datatype())
    else:
        return rows.select("item", term=_quoted(rows["text"]))
    groups = rows.with_columns(pl.col("datatype").fill_null(_STRING)).partition_by("datatype", as_dict=True)
    typed = [_typed(group, str(iri), name, scope) for (iri,), group in groups.items()]
    if len(typed) == 1:
        return typed[0]
    return pl.concat(typed).sort("item", maintain_order=True) if typed else rows.select("item", term="text")


def _quoted(texts: pl.Series) -> pl.Expr:
    return _between('"', pl.lit(escape(texts)), '"')


def _typed(rows: pl.DataFrame, datatype: str, name: str, scope: RuleScope, *, has_blanks: bool = True) -> pl.DataFrame:
    if datatype == _STRING:
        return rows.select("item", term=_quoted(rows["text"]))
    if datatype == f"{XSD}date" and "type" in rows.columns and (is_moment := rows["type"] == "moment").any():
        rows = rows.with_columns(text=pl.when(is_moment).then(pl.col("text").str.head(10)).otherwise("text"))
    if has_blanks:
        rows = rows.with_columns(without_blanks(rows["text"]))
    column = scope.typed_column(rows, "text", name, datatype)
    texts = scope.typed(rows["item"], column)
    if datatype not in _NEVER_ESCAPED:
        texts = escape(texts)
    return rows.select("item", term=_between('"', pl.lit(texts), f'"^^<{datatype}>'))


def _natural_datatype() -> pl.Expr:
    kind = pl.col("type")
    number = pl.when(pl.col("text").str.contains("[.eE]")).then(pl.lit("double")).otherwise(pl.lit("integer"))
    return XSD + pl.when(kind == "number").then(number).when(kind.is_in(XSD_TYPES)).then(kind.cast(pl.String))


def _language_tags(text: Text, scope: RuleScope) -> pl.DataFrame:
    rows = _filled(text, scope, keeps_blanks=False)
    reasons = "is not a language tag: " + per_distinct(rows["text"], language_fault)
    scope.reject(rows["item"], field_names(text), rows["text"], reasons)
    return rows.select("item", tag=pl.col("text").str.to_lowercase(), is_good=reasons.is_null())


def _looked_up(term: Lookup, scope: RuleScope, table: pl.DataFrame) -> pl.DataFrame:
    """The column `key` has the table's `key` for each node found."""
    wanted = lookup_keys(term, scope)
    columns = [str(number) for number in range(len(term.keys))]
    if term.many:  # A key whose nodes are all skipped keeps one row, by which it is told from an unknown key.
        is_lost = pl.col("is_skipped").all().over("key") & pl.col("key").is_first_distinct()
        candidates = table.filter(~pl.col("is_skipped") | is_lost) if table["is_skipped"].any() else table
    else:
        candidates = first_of_each_key(table)
    # The anchor lets a lookup without keys find all nodes.
    found = wanted.with_columns(anchor=True).join(
        candidates.with_columns(anchor=True), on=[*columns, "anchor"], how="left", maintain_order="left_right"
    )
    is_ambiguous = found["is_shared"].fill_null(False) & (not term.many)
    is_skipped = found["is_skipped"].fill_null(False) & ~is_ambiguous
    noun = f"node of {term.index.cls}" if term.index.cls else "node"

    def reject(is_bad: pl.Series, reason: str) -> None:
        scope.reject(found["item"], field_names(term.keys), found["shown"], reason_where(is_bad, reason))

    if not term.optional:
        is_missing = found["shown"].is_not_null() & found["node"].is_null()
        reject(is_missing, f"matches no {noun}. Add it, or mark the lookup `optional`")
        reject(is_skipped, f"matches no {noun} but one whose record is skipped")
    reject(is_ambiguous, f"matches more than one {noun}. Mark the lookup `many` to link to all")
    return found.select("item", "key", term=pl.when(~(is_ambiguous | is_skipped)).then("node"))


def lookup_keys(term: Lookup, scope: RuleScope) -> pl.DataFrame:
    """The columns `item`, the keys as an index has them, and `shown`, which is null unless all keys have a value."""
    fields = _computed_pieces(term.keys)
    is_required = any(isinstance(field, Required) for field in fields)
    rows = values(scope, fields, keeps_blanks=not is_required, identify=True)
    rows = rows.with_columns(
        scope.identifying(rows["item"], field_names(field), rows[str(number)]) for number, field in enumerate(fields)
    )
    keys = []
    for text in term.keys:
        key = rows.with_columns(key=_joined(text, fields))["key"]
        if filled := [
            without_blanks(rows[str(fields.index(field))]).is_not_null() for field in _computed_pieces([text])
        ]:
            key = pl.select(pl.when(pl.any_horizontal(filled)).then(key)).to_series()
        keys.append(key)
    return rows.select(
        "item",
        *(escape(key).alias(str(number)) for number, key in enumerate(keys)),
        shown=pl.concat_str(keys or pl.lit("any"), separator=", "),
    )
