"""Columns of text as terms in canonical N-Triples spelling, and frames of terms as lines."""

import io
import string
from urllib.parse import quote

import polars as pl

from quadflow.core.columns import matches

QUAD_COLUMNS = ["g", "s", "p", "o"]
QUAD_SCHEMA = dict.fromkeys(QUAD_COLUMNS, pl.String)

_ESCAPES = {
    **{chr(code): f"\\u{code:04X}" for code in [*range(0x20), 0x7F, 0xFFFE, 0xFFFF]},
    **{"\b": r"\b", "\t": r"\t", "\n": r"\n", "\f": r"\f", "\r": r"\r", '"': r"\"", "\\": "\\\\"},
}
_UNRESERVED = string.ascii_letters + string.digits + "-._~"
_PERCENT = {chr(code): quote(chr(code), safe="") for code in range(0xA0) if chr(code) not in _UNRESERVED}
# Beyond U+009F, RFC 3987 leaves out private use areas and non-characters.
_NOT_UCSCHAR = r"[\p{Private_Use}\p{Noncharacter_Code_Point}\x{FFF0}-\x{FFFD}\x{E0000}-\x{E0FFF}]"


def escape(values: pl.Series) -> pl.Series:
    """Text as it stands between a literal's quotes."""
    return values.str.replace_many(list(_ESCAPES), list(_ESCAPES.values()))


def percent_encode(values: pl.Series, *, ascii_only: bool = False) -> pl.Series:
    """Text made safe for one segment of an IRI, as R2RML's templates do it."""
    if matches(values, r"[A-Za-z0-9._~-]*").all():
        return values
    encoded = values.str.replace_many(list(_PERCENT), list(_PERCENT.values()))
    others = r"[^\x00-\x7F]" if ascii_only else _NOT_UCSCHAR
    if encoded.str.contains(others).any():
        rare = encoded.str.extract_all(others).explode().drop_nulls().unique().to_list()
        encoded = encoded.str.replace_many(rare, [quote(character) for character in rare])
    return encoded


def lines(quads: pl.DataFrame, *, graphs: bool) -> pl.Series:
    """N-Triples lines, or with `graphs` N-Quads lines, without line ends."""
    terms = ["s", "p", "o", *(["g"] if graphs else [])]
    return quads.select(line=pl.concat_str(*terms, pl.lit("."), separator=" ", ignore_nulls=True)).to_series()


def line_bytes(column: pl.Series) -> bytes:
    """Lines as they stand in a file."""
    buffer = io.BytesIO()
    column.to_frame().write_csv(buffer, include_header=False, quote_style="never")
    return buffer.getvalue()


def statement_bytes(quads: pl.DataFrame) -> bytes:
    """N-Triples, or N-Quads if there is a column g."""
    has_graphs = "g" in quads.columns and quads["g"].null_count() < quads.height
    rest = pl.concat_str("o", "g", separator=" ", ignore_nulls=True) if has_graphs else "o"
    buffer = io.BytesIO()
    quads.select("s", "p", rest).write_csv(
        buffer, include_header=False, separator=" ", line_terminator=" .\n", quote_style="never"
    )
    return buffer.getvalue()


def texts_of(terms: pl.Expr) -> pl.Expr:
    """An IRI's text or a literal's lexical form. A blank node has none."""
    inner = terms.str.slice(1)
    lexical = pl.when(terms.str.ends_with('"')).then(inner).otherwise(inner.str.replace(r'"[^"]+\z', '"'))
    # Canonical N-Triples escapes what JSON does.
    escaped = pl.when(terms.str.contains("\\", literal=True)).then('"' + lexical).str.json_decode(pl.String)
    literal = pl.coalesce(escaped, lexical.str.strip_suffix('"'))
    return pl.when(terms.str.starts_with('"')).then(literal).when(terms.str.starts_with("<")).then(inner.str.head(-1))
