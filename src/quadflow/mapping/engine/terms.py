"""Building a column of RDF terms from a term of the model."""

from collections.abc import Callable, Mapping

import polars as pl

from quadflow.core.columns import matches, per_distinct, repeated, where
from quadflow.mapping.engine.scope import Scope, reason
from quadflow.mapping.model import Blank, Field, Index, Iri, Literal, Lookup, Text, constant_of
from quadflow.rdf.spelling import escape, percent_encode
from quadflow.rdf.terms import PLAIN_IRI, SCHEME, iri_fault, language_fault
from quadflow.rdf.vocabulary import XSD

# For each index: the column "node", and its keys, escaped as in N-Triples, in the columns "0", "1" and so on.
Indexes = Mapping[Index, pl.DataFrame]


def build(term: Iri | Blank | Literal | Lookup, scope: Scope, indexes: Indexes, label: str) -> pl.DataFrame:
    """The columns `item` and `term`, which is null where there is no value or a bad one.

    `label` tells this term's anonymous blank nodes from those of other terms.
    """
    if isinstance(term, Iri):
        items, iris = _iris(term, scope)
        return pl.DataFrame({"item": items, "iri": iris}).select("item", term=_around("<", "iri", ">"))
    if isinstance(term, Literal):
        return _literals(term, scope)
    if isinstance(term, Blank):
        return _blanks(term, scope, label)
    return _looked_up(term, scope, indexes[term.index])


def pair(scope: Scope, left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    """Each item's rows on the left with each of its rows on the right."""
    if left.height == right.height == scope.size:
        return left.hstack(right.drop("item"))
    return left.join(right, on="item", maintain_order="left_right")


def name_of(*texts: Text) -> str:
    return ", ".join(dict.fromkeys(own.path.text for text in texts for own in text if isinstance(own, Field)))


def anonymous(scope: Scope, items: pl.Series, ordinals: pl.Series, label: str) -> pl.Series:
    """Blank nodes named by their place in the import, which no batch size changes."""
    records = scope.records.gather(items).cast(pl.Int64) + scope.offset
    start = f"{scope.source.blank_prefix}{label}r"
    return pl.select(pl.concat_str(pl.lit(start), records, pl.lit("i"), ordinals)).to_series()


def _around(before: str, column: str | pl.Expr, after: str) -> pl.Expr:
    return pl.concat_str(pl.lit(before), column, pl.lit(after))


def _filled(text: Text, scope: Scope, prepare: Callable[[pl.Series], pl.Series] | None = None) -> pl.DataFrame:
    """The columns `item` and `text`, and `type` if the text is one field in a format that has types."""
    fields = list(dict.fromkeys(piece for piece in text if isinstance(piece, Field)))
    rows = scope.values(fields)
    if not fields:
        return rows.select("item", text=repeated(constant_of(text), rows.height))
    if prepare:
        rows = rows.with_columns(prepare(rows[str(number)]).alias(str(number)) for number in range(len(fields)))
    if len(text) == 1:
        return rows.select("item", *(["type"] if "type" in rows.columns else []), text="0")
    pieces = (pl.lit(piece) if isinstance(piece, str) else pl.col(str(fields.index(piece))) for piece in text)
    return rows.select("item", text=pl.concat_str(pieces))


def _named(values: pl.Series) -> pl.Series:
    """An empty text names nothing: all records that had one would otherwise share a node."""
    return values.replace("", None) if (values == "").any() else values


def _iris(term: Iri, scope: Scope) -> tuple[pl.Series, pl.Series]:
    def prepare(values: pl.Series) -> pl.Series:
        return percent_encode(_named(values), ascii_only=term.encoding == "uri") if term.encoding else _named(values)

    rows = _filled(term.text, scope, prepare)
    iris = rows["text"]
    if _is_always_valid(term):
        return rows["item"], iris
    if term.base:
        is_absolute = iris.str.contains(rf"\A{SCHEME.pattern}")
        iris = iris.zip_with(is_absolute, term.base + iris)
    unusual = where(~matches(iris, PLAIN_IRI), iris)
    faults = "is not a valid IRI: " + per_distinct(unusual, iri_fault)
    scope.reject(rows["item"], name_of(term.text), iris, faults)
    return rows["item"], where(faults.is_null(), iris)


def _is_always_valid(term: Iri) -> bool:
    """Encoded values cannot spoil an IRI once its scheme and authority are complete."""
    if (constant := constant_of(term.text)) is not None:
        return not iri_fault(constant)
    start = term.text[0]
    is_past_authority = isinstance(start, str) and (start.count("/") >= 3 or start.startswith("urn:"))
    # "x" is no hex digit, so a field right after a percent sign fails this.
    sample = "".join(piece if isinstance(piece, str) else "x" for piece in term.text)
    return bool(term.encoding) and is_past_authority and not iri_fault(sample)


def _blanks(term: Blank, scope: Scope, label: str) -> pl.DataFrame:
    if term.text is None:
        items = scope.chosen.arg_true()
        return pl.DataFrame(
            {"item": items, "term": anonymous(scope, items, scope.ordinals(items), term.owner or label)}
        )
    rows = _filled(term.text, scope, _named)
    return rows.select("item", term=f"{scope.source.blank_prefix}k" + pl.col("text").str.encode("hex"))


def _literals(term: Literal, scope: Scope) -> pl.DataFrame:
    rows = _filled(term.text, scope)
    if term.language:
        rows = pair(scope, rows, _language_tags(term.language, scope))
        suffix = ("@" + pl.col("tag")).fill_null("")
        return rows.select("item", term=pl.when("is_good").then(_quoted(rows["text"]) + suffix))
    if term.datatype and (datatype := constant_of(term.datatype.text)):
        return _typed(rows, datatype, name_of(term.text), scope)
    if term.datatype:
        items, datatypes = _iris(term.datatype, scope)
        rows = pair(scope, rows, pl.DataFrame({"item": items, "datatype": datatypes}))
    elif term.natural and "type" in rows.columns:
        rows = rows.with_columns(datatype=_natural_datatype())
    else:
        return rows.select("item", term=_quoted(rows["text"]))
    groups = rows.with_columns(pl.col("datatype").fill_null(f"{XSD}string")).partition_by("datatype", as_dict=True)
    typed = [_typed(group, str(datatype), name_of(term.text), scope) for (datatype,), group in groups.items()]
    return pl.concat(typed).sort("item", maintain_order=True) if typed else rows.select("item", term="text")


def _quoted(texts: pl.Series, suffix: str = "") -> pl.Expr:
    return _around('"', pl.lit(escape(texts)), f'"{suffix}')


def _typed(rows: pl.DataFrame, datatype: str, name: str, scope: Scope) -> pl.DataFrame:
    if datatype == f"{XSD}string":
        return rows.select("item", term=_quoted(rows["text"]))
    values = scope.typed(rows, _named(rows["text"]), name, datatype)
    return rows.select("item", term=_quoted(values, f"^^<{datatype}>"))


def _natural_datatype() -> pl.Expr:
    kind = pl.col("type")
    number = pl.when(pl.col("text").str.contains("[.eE]")).then(pl.lit("double")).otherwise(pl.lit("integer"))
    return XSD + pl.when(kind == "number").then(number).when(kind == "boolean").then(pl.lit("boolean"))


def _language_tags(text: Text, scope: Scope) -> pl.DataFrame:
    rows = _filled(text, scope, _named)
    faults = "is not a language tag: " + per_distinct(rows["text"], language_fault)
    scope.reject(rows["item"], name_of(text), rows["text"], faults)
    return rows.select("item", tag=pl.col("text").str.to_lowercase(), is_good=faults.is_null())


def _looked_up(term: Lookup, scope: Scope, index: pl.DataFrame) -> pl.DataFrame:
    columns = [str(number) for number in range(len(term.keys))]
    fields = list(dict.fromkeys(piece for text in term.keys for piece in text if isinstance(piece, Field)))
    rows = scope.values(fields)
    keys = [
        pl.concat_str(pl.lit(piece) if isinstance(piece, str) else pl.col(str(fields.index(piece))) for piece in text)
        for text in term.keys
    ]
    rows = rows.with_columns(key.alias(f"key{column}") for column, key in zip(columns, keys, strict=True))
    rows = rows.select(
        "item",
        *(escape(_named(rows[f"key{column}"])).alias(column) for column in columns),
        shown=pl.concat_str([f"key{column}" for column in columns] or pl.lit("any"), separator=", "),
        anchor=pl.lit(True),
    ).with_row_index("row")
    found = rows.join(
        index.with_columns(anchor=pl.lit(True)), on=[*columns, "anchor"], how="left", maintain_order="left_right"
    )
    wanted = f"node of {term.index.cls}" if term.index.cls else "node"
    if not term.optional:
        is_asked = found.select(pl.all_horizontal(pl.col(*columns, "anchor").is_not_null())).to_series()
        is_missing = is_asked & found["node"].is_null()
        fault = f"matches no {wanted}. Add it, or mark the lookup `optional`"
        scope.reject(found["item"], name_of(*term.keys), found["shown"], reason(is_missing, fault))
    if not term.many and found.height > rows.height:
        is_shared, is_first = found["row"].is_duplicated(), found["row"].is_first_distinct()
        fault = f"matches more than one {wanted}. Mark the lookup `many` to link to all"
        scope.reject(found["item"], name_of(*term.keys), found["shown"], reason(is_shared & is_first, fault))
        found = found.with_columns(node=pl.when(~is_shared).then("node")).filter(is_first)
    return found.select("item", term="node")
