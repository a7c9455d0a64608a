"""The functions of terms and strings, on whole columns."""

import re
import uuid
from collections.abc import Callable
from functools import lru_cache

import polars as pl

from quadflow.core.columns import matches, per_distinct, where
from quadflow.rdf.spelling import percent_encode
from quadflow.rdf.terms import PLAIN_IRI, language_fault
from quadflow.rdf.vocabulary import RDF, XSD
from quadflow.sparql.functions.column import Column, first_of
from quadflow.sparql.parser import resolve

HASHES = {"SHA256": "sha2_256", "SHA384": "sha2_384", "SHA512": "sha2_512", "SHA1": "sha1", "MD5": "md5"}
_LONGEST = 2**31 - 1
_FOR_POLARS = {  # Subtraction of classes, and the characters of XML names.
    "-[": "--[",
    r"\i": r"[\p{L}_:]",
    r"\I": r"[^\p{L}_:]",
    r"\c": r"[\w.:\-]",
    r"\C": r"[^\w.:\-]",
}


def _operand(column: Column, values: pl.Series) -> pl.Expr:
    """A view as an argument. Polars has quicker code for a constant that it knows to be one."""
    return pl.lit(values[0], values.dtype) if column.is_constant and len(values) else pl.lit(values)


def _select(expression: pl.Expr) -> pl.Series:
    return pl.select(expression).to_series()


# Terms


def is_iri(column: Column) -> Column:
    return Column(where(column.is_bound, column.iris.is_not_null()))


def is_blank(column: Column) -> Column:
    return Column(where(column.is_bound, ~column.is_literal & column.iris.is_null()))


def is_numeric(column: Column) -> Column:
    return Column(where(column.is_bound, column.doubles.is_not_null()))


def language(column: Column) -> Column:
    suffix = pl.lit(column.suffix)
    tag = pl.when(suffix.str.starts_with("^")).then(pl.lit("")).otherwise(suffix.str.strip_prefix("@"))
    return Column.of_text(_select(tag.str.strip_suffix("--ltr").str.strip_suffix("--rtl")))


def datatype(column: Column) -> Column:
    suffix = pl.lit(column.suffix)
    plain = pl.when(suffix == "").then(pl.lit(f"<{XSD}string>"))
    is_tagged, has_direction = suffix.str.starts_with("@"), suffix.str.contains("--", literal=True)
    directed = plain.when(is_tagged & has_direction).then(pl.lit(f"<{RDF}dirLangString>"))
    tagged = directed.when(is_tagged).then(pl.lit(f"<{RDF}langString>"))
    return Column(_select(tagged.otherwise(suffix.str.strip_prefix("^^"))))


def iri(column: Column, base: Column | None = None) -> Column:
    texts = first_of([column.iris, column.plain])
    base_iri = base.iris.first() if base is not None else None

    def resolved(text: str) -> str | None:
        try:
            return resolve(text, base_iri if isinstance(base_iri, str) else None)
        except ValueError:
            return None

    is_plain = matches(texts, PLAIN_IRI)
    return Column(first_of(["<" + where(is_plain, texts) + ">", per_distinct(where(~is_plain, texts), resolved)]))


def with_language(text: Column, tag: Column) -> Column:
    tags = per_distinct(tag.plain, lambda name: None if language_fault(name) else f"@{name.lower()}")
    return Column.of_text(text.plain, tags)


def with_datatype(text: Column, datatype: Column) -> Column:
    iris = where(~datatype.iris.is_in([f"{RDF}langString", f"{RDF}dirLangString"]), datatype.iris)
    suffix = ("^^<" + iris + ">").replace(f"^^<{XSD}string>", "")
    return Column(where(text.suffix == "", text.terms) + suffix)


def new_uuids(length: int) -> pl.Series:
    return pl.Series([str(uuid.uuid4()) for _ in range(length)], dtype=pl.String)


# Strings


def substring(column: Column, start: Column, length: Column | None = None) -> Column:
    """Positions count from 1, and those outside the text are left out."""
    first = pl.lit(start.integers).clip(-_LONGEST, _LONGEST).cast(pl.Int64) - 1
    size = pl.lit(2 * _LONGEST if length is None else length.integers).clip(0, 2 * _LONGEST).cast(pl.Int64)
    offset = first.clip(0)
    size = (first + size - offset).clip(0)
    return Column.of_text(_select(pl.when(size >= 0).then(pl.lit(column.string).str.slice(offset, size))), column.tag)


def _compatible(column: Column, other: Column) -> pl.Expr:
    """The texts of a first argument, where the second has the same language or none."""
    return pl.when((other.tag == "") | (other.tag == column.tag)).then(column.string)


def contains(column: Column, part: Column) -> Column:
    return Column(_select(_compatible(column, part).str.contains(_operand(part, part.string), literal=True)))


def starts_with(column: Column, part: Column) -> Column:
    return Column(_select(_compatible(column, part).str.starts_with(_operand(part, part.string))))


def ends_with(column: Column, part: Column) -> Column:
    return Column(_select(_compatible(column, part).str.ends_with(_operand(part, part.string))))


def beside(side: int, column: Column, part: Column) -> Column:
    """The text before (side 0) or after (side 1) the first occurrence. With none it is empty, with no language."""
    text, separator = _compatible(column, part), _operand(part, part.string)
    piece = text.str.splitn(separator, 2).struct.field(f"field_{side}")
    piece = pl.when(separator == "").then(text if side else pl.lit("")).otherwise(piece)
    is_found = contains(column, part).data

    def if_found(found: pl.Expr | pl.Series) -> pl.Series:
        return _select(pl.when(is_found).then(found).when(~is_found).then(pl.lit("")))

    return Column.of_text(if_found(piece), if_found(column.tag))


def concatenate(first: Column, *others: Column) -> Column:
    text = _select(pl.concat_str([column.string for column in (first, *others)]))
    is_shared = pl.all_horizontal(True, *(other.tag == first.tag for other in others))
    return Column.of_text(text, _select(pl.when(is_shared).then(first.tag).otherwise(pl.lit(""))))


def encode_for_uri(column: Column) -> Column:
    return Column.of_text(percent_encode(column.string, ascii_only=True))


def language_matches(tag: Column, wanted: Column) -> Column:
    tags, ranges = tag.plain.str.to_lowercase(), wanted.plain.str.to_lowercase()
    is_within = (pl.lit(tags) + "-").str.starts_with(pl.lit(ranges) + "-")
    return Column(_select(pl.when(ranges == "*").then(tags != "").otherwise(is_within)))


def digest(name: str, column: Column) -> Column:
    return Column.of_text(hex_digests(name, column.plain))


def hex_digests(name: str, texts: pl.Series) -> pl.Series:
    import polars_hash  # It takes a while to load, and few queries need it.

    text = polars_hash.col("text")
    family = text.chash if HASHES[name].startswith("sha2") else text.nchash
    return texts.to_frame("text").select(getattr(family, HASHES[name])()).to_series()


# Regular expressions


def regex(column: Column, pattern: Column, flags: Column | None = None) -> Column:
    def search(texts: pl.Series, pattern: str, flags: str = "") -> pl.Series | None:
        compiled = _compiled(pattern, flags)
        if isinstance(compiled, re.Pattern):
            return per_distinct(texts, lambda text: "yes" if compiled.search(text) else "no") == "yes"
        return None if compiled is None else texts.str.contains(compiled)

    settings = [pattern] if flags is None else [pattern, flags]
    return Column(_for_each_setting(search, column.string, settings, pl.Boolean))


def replace(column: Column, pattern: Column, replacement: Column, flags: Column | None = None) -> Column:
    def substitute(texts: pl.Series, pattern: str, replacement: str, flags: str = "") -> pl.Series | None:
        compiled = _compiled(pattern, flags)
        pieces = [replacement] if "q" in flags else _replacement_pieces(replacement, pattern)
        if compiled is None or pieces is None:
            return None
        if isinstance(compiled, str):
            written = [f"${{{piece}}}" if isinstance(piece, int) else piece.replace("$", "$$") for piece in pieces]
            # In a group, the pattern is never taken for plain text, for which Polars would leave "$" as it is.
            return texts.str.replace_all(f"(?:{compiled})", "".join(written))

        def expanded(match: re.Match[str]) -> str:
            groups = dict(enumerate([match[0], *match.groups("")]))
            return "".join(groups.get(piece, "") if isinstance(piece, int) else piece for piece in pieces)

        return per_distinct(texts, lambda text: compiled.sub(expanded, text))

    settings = [pattern, replacement] if flags is None else [pattern, replacement, flags]
    return Column.of_text(_for_each_setting(substitute, column.string, settings, pl.String), column.tag)


def _for_each_setting(
    function: Callable[..., pl.Series | None], texts: pl.Series, settings: list[Column], dtype: type[pl.DataType]
) -> pl.Series:
    """Call the function with the texts that share a pattern and flags. Mostly that is all of them."""
    results = pl.Series(dtype=dtype).clear(len(texts))
    if len(texts) and all(setting.is_constant for setting in settings):
        values = [setting.plain[0] for setting in settings]
        found = None if None in values else function(texts, *values)
        return results if found is None else found
    table = pl.DataFrame({str(number): setting.plain for number, setting in enumerate(settings)})
    for key, group in table.with_row_index("row").drop_nulls().group_by(table.columns):
        if (found := function(texts.gather(group["row"]), *key)) is not None:
            results.scatter(group["row"], found)
    return results


@lru_cache(maxsize=256)
def _compiled(pattern: str, flags: str) -> str | re.Pattern[str] | None:
    """An XPath pattern for Polars, or for Python if it has a back-reference or looks around. None if it is invalid."""
    if set(flags) - set("smixq"):
        return None
    if "q" in flags:
        pattern = pl.escape_regex(pattern)
    elif "x" in flags:
        pattern = re.sub(r"(\\\S|\[(?:\\.|[^\]\\])*\])|[ \t\r\n]", lambda match: match[1] or "", pattern)
    if modes := "".join(sorted(set(flags) & set("smi"))):
        pattern = f"(?{modes}){pattern}"
    native = re.sub(r"\\.|-\[(?=(?:\\.|[^\[\]\\])*\]\])", lambda match: _FOR_POLARS.get(match[0], match[0]), pattern)
    try:
        pl.Series([""]).str.contains(native)
    except pl.exceptions.ComputeError:
        try:
            return re.compile(pattern)
        except (re.error, RecursionError, OverflowError):
            return None
    return native


def _replacement_pieces(replacement: str, pattern: str) -> list[str | int] | None:
    """Texts, and the numbers of groups. None if a "$" or a backslash stands alone."""
    groups = re.findall(r"\\.|\[(?:\\.|[^\]\\])*\]|\(\??", pattern).count("(")
    numbers = "".join(f"{number}|" for number in range(groups, 9, -1))  # "$10" is group 1 and a zero, if need be.
    pieces = re.findall(rf"\$(?:{numbers}[0-9])|\\[\\$]|[^\\$]+", replacement)
    if "".join(pieces) != replacement:
        return None
    return [int(piece[1:]) if piece[0] == "$" else piece.removeprefix("\\") for piece in pieces]
