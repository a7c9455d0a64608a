"""The values that an input gives for every entity. Python runs once for each distinct value, and only where it must."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import quote_plus, unquote_plus

import numpy as np
import polars as pl

from quadflow.core import java_regex as java
from quadflow.core.columns import per_distinct, where
from quadflow.linking.engine.combining import combined, pooled
from quadflow.linking.engine.phonetics import metaphone, nysiis, refined_nysiis, refined_soundex, soundex
from quadflow.linking.entities import Entities, Values
from quadflow.linking.model import Dialect, Input, ValuePath, settings_of
from quadflow.linking.signatures import string_map
from quadflow.mapping.date_patterns import strptime_format
from quadflow.rdf.terms import iri_fault
from quadflow.records.batch import composed

_ASTRAL = r"[\x{10000}-\x{10FFFF}]"
_LETTERS = {"ß": "ss", "æ": "ae", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th"}
_LETTERS |= {letter.upper(): plain.upper() for letter, plain in _LETTERS.items() if letter != "ß"} | {"©": "c"}
_ACCENTED_LETTER = (
    r"([\p{Latin}\p{Greek}])\p{Mn}+"
    r"|([\x{435}\x{415}])\x{308}"  # Russian ё is mostly written without its dots.
    r"|([аеиоуыэюяіАЕИОУЫЭЮЯІ])[\x{300}\x{301}]"
)
_OPTIONAL_SIGNS = (
    r"[[\p{Lm}\p{Sk}]&&[\x00-\x{385}\x{640}\x{1D00}-\x{209F}]]"  # Spacing accents, and Arabic's stretching stroke.
    r"|[\p{Diacritic}&&\p{Mn}&&[\x{591}-\x{74F}]]"  # The vowel points of Hebrew, Arabic and Syriac.
)


def evaluate(input: Input, entities: Entities, dialect: Dialect, known: Mapping[Input, Values] | None = None) -> Values:
    """`known` has values to use in place of those of some inputs."""
    if known and input in known:
        return known[input]
    if isinstance(input, ValuePath):
        return entities.values[input]
    inputs = [evaluate(inner, entities, dialect, known) for inner in input.inputs]
    everyone = pl.select(e=pl.int_range(len(entities), dtype=pl.UInt32))
    values = combined(input.function, settings_of(input), inputs, everyone)
    if values is None:
        if dialect == Dialect.SIMILARITY and input.function != "merge":
            values = inputs[0]
            for other in inputs[1:]:
                values = values.join(other, on="e", how="semi", maintain_order="left")
        else:
            values = pooled(inputs)
        values = values.with_columns(v=_each(input.function, settings_of(input), values["v"], dialect))
        if values["v"].dtype == pl.List:
            values = values.explode("v")
    # Decoding, a change of case and joining can each leave a letter apart from its accent.
    values = values.drop_nulls().with_columns(v=composed(values["v"].drop_nulls()))
    is_set = dialect.is_old or input.function == "removeDuplicates"
    return values.unique(maintain_order=True) if is_set and values["e"].n_unique() < values.height else values


def code_units(texts: pl.Series) -> pl.Series:
    """Silk counts UTF-16 units, so each character beyond them becomes two: its surrogates, moved to a private plane."""

    def doubled(text: str) -> str:
        units = np.frombuffer(text.encode("utf-16-le"), "<u2").tolist()
        return "".join(chr(unit + 0xF0000 if 0xD800 <= unit < 0xE000 else unit) for unit in units)

    rare = texts.str.contains(_ASTRAL).arg_true()
    return texts.clone().scatter(rare, per_distinct(texts.gather(rare), doubled)) if len(rare) else texts


def plain_letters(texts: pl.Series) -> pl.Series:
    """The texts without the marks that people leave out when they write: accents, stress, and optional vowel points.

    Other marks stay, since they make another letter or word: the voicing of kana, Indic vowel signs, Thai tones, and
    the breve of Cyrillic й.
    """
    marked = texts.str.contains(r"[^\x00-\x5D_a-\x7F]").arg_true()
    if not len(marked):
        return texts
    bare = texts.gather(marked).str.normalize("NFD").str.replace_all(_OPTIONAL_SIGNS, "")
    bare = bare.str.replace_all(_ACCENTED_LETTER, "${1}${2}${3}").str.replace_many(_LETTERS)
    return texts.clone().scatter(marked, composed(bare))


def _each(function: str, settings: dict[str, Any], values: pl.Series, dialect: Dialect) -> pl.Series:
    """The result of a transform for each value: another value, a list of them, or null to drop it."""
    text = values.str
    match function:
        case "merge" | "removeDuplicates":
            return values
        case "lowerCase":
            return text.to_lowercase()
        case "upperCase":
            return text.to_uppercase()
        case "trim":
            return text.strip_chars("".join(map(chr, range(0x21))))
        case "replace":
            return text.replace_many([settings["search"]], [settings["replace"]]) if settings["search"] else values
        case "stripPrefix":
            return text.strip_prefix(settings["prefix"])
        case "stripPostfix":
            return text.strip_suffix(settings["postfix"])
        case "stripUriPrefix" if dialect == Dialect.SIMILARITY:
            return text.replace(r"(?s)\A.*[/#]", "")
        case "untilCharacter":
            return text.splitn(settings["untilCharacter"], 2).struct[0] if settings["untilCharacter"] else values
        case "numReduce":
            return text.replace_all(r"[^\d.,]" if settings["keepPunctuation"] and not dialect.is_old else r"\D", "")
        case "alphaReduce":
            return text.replace_all(r"[^\p{L}\p{M}]" if dialect.is_old else r"[^\p{L}\p{M}\t-\r ]", "")
        case "removeSpecialChars":
            return text.replace_all(r"[^\p{L}\p{M}\d_]", "")
        case "removeBlanks":
            return text.replace_all(" ", "", literal=True)
        case "removeParentheses":
            return text.replace_all(r"[\t-\r ]*\([^)]*\)[\t-\r ]*", "")
        case "normalizeChars":
            return plain_letters(values)
        case "soundex":
            return per_distinct(plain_letters(values), refined_soundex if settings["refined"] else soundex)
        case "NYSIIS":
            return per_distinct(plain_letters(values), refined_nysiis if settings["refined"] else nysiis)
        case "metaphone":
            return per_distinct(plain_letters(values), metaphone)
        case "camelcasetokenizer":
            return text.replace_all(r"(\p{Ll})(\p{Lu})", "${1}\0${2}").str.split("\0")
        case "map":
            return values.replace_strict(string_map(settings["map"]), default=settings["default"])
        case "removeEmptyValues":
            return values.replace("", None)
        case "removeValues":
            unwanted = [word.strip().lower() for word in settings["blacklist"].split(",")]
            return where(~text.to_lowercase().is_in(unwanted), values)
        case "filterByLength":
            lengths = text.len_chars() + text.count_matches(_ASTRAL)
            return where(lengths.is_between(settings["min"], settings["max"]), values)
        case "regexReplace":
            return java.compiled(settings["regex"]).replace_all(values, settings["replace"])
        case "tokenize" | "regexExtract":
            pattern, every = java.compiled(settings["regex"]), settings.get("extractAll", True)
            split = pattern.split if function == "tokenize" else lambda v: pattern.extract(v)[: None if every else 1]
            distinct = values.unique().to_frame("v")
            lists = distinct.with_columns(parts=pl.Series([split(v) for v in distinct["v"]], dtype=pl.List(pl.String)))
            return values.to_frame("v").join(lists, on="v", how="left", maintain_order="left")["parts"]
    return per_distinct(values, _python(function, settings, dialect))


def _python(function: str, settings: dict[str, Any], dialect: Dialect) -> Callable[[str], str | None]:
    """A transform that Polars has no operation for, as a function of one value."""
    match function:
        case "filterByRegex":
            pattern = java.compiled(settings["regex"])
            return lambda value: value if pattern.matches(value) != settings["negate"] else None
        case "sortWords":
            pattern = java.compiled(settings["splitRegex"])
            return lambda value: str(settings["glue"]).join(sorted(filter(None, pattern.split(value))))
        case "capitalize":
            first = re.compile(r"(?<!\S)\S" if settings["allWords"] else r"\A.")
            return lambda value: first.sub(lambda letter: letter[0].upper(), value)
        case "convertCharset":
            return lambda v: v.encode(settings["sourceCharset"], "replace").decode(settings["targetCharset"], "replace")
        case "stripUriPrefix":
            return lambda value: _local_name(value, dialect, settings["decodeUnderscoresToSpaces"])
        case "substring":
            return lambda v: _substring(
                v, settings["beginIndex"], settings["endIndex"], settings["stringMustBeInRange"]
            )
        case "camelCase":
            return lambda value: _camel_case(value, settings["isDromedary"])
        case "urlEncode":  # As Java's URLEncoder does.
            return lambda value: quote_plus(value, "*", settings["encoding"], "replace").replace("~", "%7E")
        case "parseDate":
            return partial(_parsed_date, form=strptime_format(settings["format"]))
        case "stem":
            import snowballstemmer

            stem: Callable[[str], str] = snowballstemmer.stemmer("porter").stemWord
            return stem
    raise ValueError(f"No such transform: {function}")


def _local_name(value: str, dialect: Dialect, spaces: bool) -> str:
    is_iri = value.startswith("http:") if dialect.is_old else not iri_fault(value)
    if not is_iri:
        return value
    name = re.split("[/#]" if dialect.is_old else "[/#:]", value)[-1]
    return unquote_plus(name.replace("_", " ") if spaces else name)


def _substring(value: str, begin: int, end: int, must_fit: bool) -> str | None:
    start = begin if begin >= 0 else len(value) + begin
    stop = end if end > 0 else len(value) + end
    return None if must_fit and not 0 <= start <= stop <= len(value) else value[max(start, 0) : max(stop, 0)]


def _camel_case(value: str, starts_small: bool) -> str:
    words = re.findall(r"[^\W_]+", value)
    joined = "".join(word[0].upper() + word[1:] for word in words)
    return joined[:1].lower() + joined[1:] if starts_small else joined


def _parsed_date(value: str, form: str) -> str | None:
    try:
        return datetime.strptime(value.strip(), form).date().isoformat()
    except ValueError:
        return None
