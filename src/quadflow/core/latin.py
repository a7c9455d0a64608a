"""Text in small Latin letters, so that it compares equal whatever its accents or script."""

import re

import polars as pl
from anyascii import anyascii


def lower_ascii(texts: pl.Series) -> pl.Series:
    foreign = texts.filter(texts.str.len_bytes() != texts.str.len_chars())
    if len(foreign):
        characters = [character for character in set(foreign.str.join("").item()) if not character.isascii()]
        texts = texts.str.replace_many(characters, list(map(_transliterated, characters)))
    return texts.str.to_lowercase()


def _transliterated(character: str) -> str:
    """A letter stays part of its word, even where the custom is to write an apostrophe for it."""
    latin = anyascii(character)
    return re.sub(r"\W", "", latin) if character.isalpha() else latin
