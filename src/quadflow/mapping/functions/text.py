"""Functions of texts."""

import html
import html.entities
import json
import mimetypes
import re
from collections.abc import Callable
from functools import cache, partial
from urllib.parse import quote, quote_plus, unquote_plus
from xml.sax import saxutils

import polars as pl
import polars_hash

from quadflow.core import java_regex as java
from quadflow.core.columns import per_distinct, where
from quadflow.core.messages import suggest
from quadflow.mapping.functions.function import TEXTS, Computed, checked, on_distinct, whole_number, without_blanks
from quadflow.rdf.literals.numbers import parse_number
from quadflow.records.batch import TYPE

OTHERWISE = "*"
# Latin letters that are no plain letter with an accent.
_PLAIN_LETTERS = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "đ": "d", "ð": "d", "þ": "th", "ł": "l", "ı": "i"}
_IN_REPLACEMENT = re.compile(r"\$(?:\$|([0-9]+|[A-Za-z_][A-Za-z0-9_]*)|\{([^}]*)\})")
_HTML_NAMES = {code: f"&{name};" for code, name in html.entities.codepoint2name.items()}
_XML_QUOTES = {'"': "&quot;", "'": "&apos;"}
_RDF_MEDIA_TYPES = {
    "nt": "application/n-triples",
    "nq": "application/n-quads",
    "ttl": "text/turtle",
    "xml": "application/xml",
    "sql": "application/sql",
}
_ESCAPES: dict[str, Callable[[str], str]] = {
    "html": html.escape,
    "xml": saxutils.escape,
    "url": partial(quote, safe=""),
    "javascript": lambda text: json.dumps(text)[1:-1],
    "csv": lambda text: '"' + text.replace('"', '""') + '"',
}
_JAVA_ESCAPES: dict[str, Callable[[str], str]] = {
    "html": lambda text: text.translate(_HTML_NAMES),
    "xml": lambda text: saxutils.escape(text, _XML_QUOTES),
    "url": lambda text: quote_plus(text, safe="*").replace("~", "%7E"),
    "javascript": lambda text: json.dumps(text)[1:-1].replace("'", r"\'").replace("/", r"\/"),
    "csv": lambda text: _ESCAPES["csv"](text) if re.search('[,"\r\n]', text) else text,
}
_UNESCAPES: dict[str, Callable[[str], str]] = {
    "html": html.unescape,
    "xml": lambda text: saxutils.unescape(text, {entity: mark for mark, entity in _XML_QUOTES.items()}),
    "url": partial(unquote_plus, errors="strict"),
}


def split(values: pl.Series, separator: str) -> pl.Series:
    """The pieces are trimmed, and empty ones dropped."""
    piece = pl.element().str.strip_chars()
    return values.str.split(separator).list.eval(piece.filter(piece != ""))


def filled_split(values: pl.Series, separator: str) -> pl.Series:
    """Empty pieces are dropped."""
    return values.str.split(separator).list.eval(pl.element().filter(pl.element() != ""))


def java_split(values: pl.Series, separator: str) -> pl.Series | Computed:
    """Java's `split`, but one character stands for itself: nobody means `.` or `|` as a regular expression."""
    if len(separator) == 1:
        return values.str.strip_chars_end(separator).str.split(separator)
    return on_distinct(java.compiled(separator).split, values, gives=TEXTS)


def regex_replace(values: pl.Series, pattern: str, new: str) -> pl.Series:
    if problem := regex_problem(pattern):
        raise ValueError(f"{pattern!r} is not a regular expression that can be used: {problem}")
    # The empty group counts for `$0`, the whole match.
    groups = pl.Series([""]).str.extract_groups(f"()|{pattern}").struct.fields
    known = {*map(str, range(len(groups))), *(name for name in groups if not name.isdecimal())}

    def braced(reference: re.Match[str]) -> str:
        """Rust puts nothing for a group that does not exist, and would read `$1st` as one."""
        if reference[0] == "$$":
            return reference[0]
        if (group := reference[1] or reference[2]) not in known:
            raise ValueError(f"{pattern!r} has no group {reference[0]}. Write $$ for a dollar sign")
        return f"${{{group}}}"

    return values.str.replace_all(pattern, _IN_REPLACEMENT.sub(braced, new))


def regex_problem(pattern: str) -> str | None:
    """Why Polars cannot use a regular expression, if it cannot."""
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.PolarsError as error:
        return next((line for line in str(error).splitlines() if line.startswith("error:")), str(error))
    return None


def replace_text_or_pattern(values: pl.Series, old: str, new: str) -> pl.Series:
    """Between slashes stands one of Java's regular expressions."""
    if _is_between_slashes(old):
        return java.compiled(old[1:-1]).replace_all(values, new)
    return values.str.replace_all(old, new, literal=True)


def replace_characters(values: pl.Series, old: str, new: str) -> pl.Series:
    if len(old) != len(new):
        raise ValueError(f"{old!r} and {new!r} must have as many characters as each other")
    return values.str.replace_many(list(old), list(new)) if old else values


def matched_groups(values: pl.Series, pattern: str) -> Computed:
    """The groups of a pattern that a whole value matches."""
    compiled = java.compiled(pattern[1:-1] if _is_between_slashes(pattern) else pattern)
    return on_distinct(compiled.groups, values, gives=TEXTS)


def found(values: pl.Series, pattern: str) -> Computed:
    """Each match of a pattern, or its first group."""
    compiled = java.compiled(pattern[1:-1] if _is_between_slashes(pattern) else pattern)
    return on_distinct(compiled.extract, values, gives=TEXTS)


def substring(values: pl.Series, start: str, end: str = "") -> pl.Series:
    """Positions count from 0, or from the end if they are negative. A start past the end gives no value."""
    text = pl.lit(values)
    length = text.str.len_chars().cast(pl.Int64)

    def position(setting: str) -> pl.Expr:
        number = whole_number(setting)
        return (length + number).clip(0) if number < 0 else pl.lit(number)

    first, last = position(start), position(end) if end else length
    return pl.select(pl.when(first <= length).then(text.str.slice(first, (last - first).clip(0)))).to_series()


def title(values: pl.Series) -> pl.Series:
    """Only white space starts a word, so `o'neil-smith` has one capital."""
    return per_distinct(values, lambda text: re.sub(r"\S+", lambda word: word[0].capitalize(), text))


def table(values: pl.Series, *entries: str) -> Computed:
    """`entries` are keys and results in turn. An empty result is no value, and a number is one that the spec states."""
    by_key = dict(zip(entries[::2], entries[1::2], strict=True))
    results = values.replace_strict(by_key, default=by_key.get(OTHERWISE), return_dtype=pl.String)
    results, reasons, _ = checked(values, results, f"is not in the `table`. Add it, or a key {OTHERWISE!r}")
    types = None
    if numbers := [result for result in by_key.values() if parse_number(result) is not None]:
        types = pl.select(pl.when(results.is_in(numbers)).then(pl.lit("constant", TYPE))).to_series()
    return Computed(results.replace("", None), reasons, types)


def slug(values: pl.Series) -> Computed:
    """Letters of other scripts stay, since leaving them out would give different names one slug."""
    text = values.str.to_lowercase()
    if (text.str.len_bytes() != text.str.len_chars()).any():
        text = text.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"(\p{Latin})\p{M}+", "$1")
        text = text.str.replace_many(_PLAIN_LETTERS).str.normalize("NFC")
    text = text.str.replace_all(r"[^\p{L}\p{M}\p{N}]+", "-").str.strip_chars("-")
    return checked(values, where(text != "", text), "has no letter or digit to make a slug of")


def ascii_slug(values: pl.Series) -> Computed:
    """As the Java library Slugify makes them."""
    text = values.str.normalize("NFKD").str.replace_all(r"[^\x00-\x7F]+", "").str.replace_all(r"[^A-Za-z0-9_]+", "-")
    text = text.str.strip_chars("-").str.to_lowercase()
    return checked(values, where(text != "", text), "has no Latin letter or digit to make a slug of")


def digest(algorithm: str, values: pl.Series) -> pl.Series:
    """Of the UTF-8 bytes, in lower-case hexadecimal."""
    text = polars_hash.concat_str(pl.lit(values))
    methods = {"md5": text.nchash.md5, "sha1": text.nchash.sha1, "sha256": text.chash.sha2_256}
    return pl.select(methods[algorithm]()).to_series()


def uuid(*keys: pl.Series) -> pl.Series:
    """A UUID of version 5, which the keys decide."""
    return pl.select(polars_hash.concat_str(*map(pl.lit, keys), separator="\x1f").uuidhash.uuid5()).to_series()


def escaped(values: pl.Series, mode: str, *, as_java: bool = False) -> Computed:
    return on_distinct(_in_mode(_JAVA_ESCAPES if as_java else _ESCAPES, mode), values)


def unescaped(values: pl.Series, mode: str) -> Computed:
    return on_distinct(_in_mode(_UNESCAPES, mode), values)


def upper_case_url(values: pl.Series, scheme: str) -> pl.Series:
    """`scheme` is put before the values that have none."""
    upper = values.str.to_uppercase()
    return upper.zip_with(upper.str.contains(r"\AHTTPS?://").fill_null(False), scheme + upper)


def media_type(names: pl.Series) -> Computed:
    extensions = names.str.extract(r"\.(\w+)\z").str.to_lowercase()
    return checked(names, per_distinct(extensions, _media_types().get), "has no extension with a known media type")


def default(values: pl.Series, other: pl.Series) -> pl.Series:
    return without_blanks(values).fill_null(other)


@cache
def _media_types() -> dict[str, str]:
    """Python's own table, since the machine's would make results differ between machines."""
    known = mimetypes.MimeTypes().types_map[True]
    return {extension.removeprefix("."): name for extension, name in known.items()} | _RDF_MEDIA_TYPES


def _in_mode(modes: dict[str, Callable[[str], str]], mode: str) -> Callable[[str], str]:
    if mode.lower() not in modes:
        raise ValueError(f"{mode!r} is not a mode.{suggest(mode, modes)}")
    return modes[mode.lower()]


def _is_between_slashes(text: str) -> bool:
    return len(text) > 2 and text[0] == text[-1] == "/"
