"""Finding resources by some words, or by the beginning of their IRI.

There is no index to wait for. A scan keeps the values that have one of the words or a character beyond ASCII, and only
those are transliterated and compared.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from quadflow.core.latin import lower_ascii
from quadflow.datasets.version import Quads
from quadflow.errors import UsageError
from quadflow.query.resources import LEADS_TO_NODE, names_of, naming_ranks
from quadflow.sparql.engine.sources import read

_MOST_WORDS = 20
_SHORTEST_INFIX = 3  # A shorter word is found only at the start of a word, as it is inside too many.
_WORD_START = r"(?:(?-u:\b)|_|\\[nrt]|%[0-9a-fA-F]{2})"  # Also after an escape, of N-Triples or of an IRI.
_OTHER_RANK = 15
_NO_MATCHES = pl.DataFrame(schema={"node": pl.String, "value": pl.String, "datasets": pl.List(pl.String)})
_subject, _object, _key = pl.col("s"), pl.col("o"), pl.col("key")


@dataclass(frozen=True)
class Matches:
    rows: pl.DataFrame  # The node, the literal `value` that matched best (null for its IRI), and the `datasets` of all.
    names: dict[str, str]
    has_more: bool


def by_words(sources: Sequence[Quads], text: str, offset: int, most: int) -> Matches:
    """The resources that have all the words: first in their names, then in any text, then also in their local names."""
    words = list(dict.fromkeys(re.findall("[a-z0-9]+", lower_ascii(pl.Series([text])).item())))
    if len(words) > _MOST_WORDS:
        raise UsageError(f"Search for at most {_MOST_WORDS} words.")
    if not (words and sources):
        return Matches(_NO_MATCHES, {}, has_more=False)
    patterns = [word if len(word) >= _SHORTEST_INFIX else _WORD_START + word for word in words]
    found, hits = _NO_MATCHES, []
    for candidates in _candidates(sources, patterns):
        hits.append(_scored(candidates, words, patterns))
        complete = _with_all_words(pl.concat(hits), len(words)).join(found, on="node", how="anti")
        found = pl.concat([found, _best(complete, offset + most + 1 - found.height)])
        if found.height > offset + most:
            break
    return _page(sources, found, offset, most)


def by_iri(sources: Sequence[Quads], start: str, offset: int, most: int) -> Matches:
    """The resources whose IRIs start with this, the shortest first, and then those with a value that does."""
    if not sources:
        return Matches(_NO_MATCHES, {}, has_more=False)

    def hits(source: Quads) -> pl.LazyFrame:
        values = source.scan().filter(_object.str.starts_with(f'"{start}')).select(node=_subject, value=_object)
        return pl.concat([_nodes(source, lambda term: term.str.starts_with(f"<{start}")), values])

    score = pl.col("value").is_not_null().cast(pl.UInt64) * 2**32 + pl.col("node").str.len_bytes()
    return _page(sources, _best(_from_each(sources, hits).with_columns(score=score), offset + most + 1), offset, most)


def _candidates(sources: Sequence[Quads], patterns: list[str]) -> Iterator[pl.DataFrame]:
    """For each place to look in, the rows that may have a word: `node`, `value`, `dataset`, `rank` and `key`."""
    ranks = naming_ranks(sources)
    others = {name for source in sources for name in source.predicates} - ranks.keys()
    # The patterns below are tied to the end of a term, which lets most terms be turned down at their last character.
    any_word = rf"(?:(?i-u:{'|'.join(patterns)})|[^\x00-\x7f])"
    text = pl.col("value").str.replace(r'"[^"]*\z', "").str.strip_prefix('"')

    def names(source: Quads) -> pl.LazyFrame:
        rows = source.scan(ranks).filter(~LEADS_TO_NODE, _object.str.contains(any_word))
        return rows.select(node=_subject, value=_object, rank=pl.col("p").replace_strict(ranks, return_dtype=pl.UInt8))

    def texts(source: Quads) -> pl.LazyFrame:
        rows = source.scan(others).filter(~LEADS_TO_NODE, _object.str.contains(rf'{any_word}.*"(?:@[\w-]+)?\z'))
        return rows.select(node=_subject, value=_object)

    def iris(source: Quads) -> pl.LazyFrame:
        return _nodes(source, lambda term: term.str.contains(rf"{any_word}[^/#]*/?>\z"))

    if ranks:
        yield _from_each(sources, names).with_columns(key=text)
    yield _from_each(sources, texts).with_columns(rank=_OTHER_RANK, key=text)
    local_name = pl.col("node").str.strip_chars("</>").str.extract(r"[^/#]*\z", 0)
    yield _from_each(sources, iris).with_columns(rank=_OTHER_RANK, key=local_name)


def _nodes(source: Quads, is_wanted: Callable[[pl.Expr], pl.Expr]) -> pl.LazyFrame:
    subjects = source.scan().filter(is_wanted(_subject)).select(node=_subject)
    objects = source.scan().filter(LEADS_TO_NODE, is_wanted(_object)).select(node=_object)
    return pl.concat([subjects, objects]).unique().with_columns(value=pl.lit(None, pl.String))


def _from_each(sources: Sequence[Quads], hits: Callable[[Quads], pl.LazyFrame]) -> pl.DataFrame:
    return read(pl.concat(hits(source).with_columns(dataset=pl.lit(source.name)) for source in sources))


def _scored(candidates: pl.DataFrame, words: list[str], patterns: list[str]) -> pl.DataFrame:
    """The rows that have some word, with a bit in `words` for each. A lower `score` is better."""
    has_word = [_key.str.contains(pattern).cast(pl.UInt64) for pattern in patterns]
    rows = candidates.with_columns(key=lower_ascii(candidates["key"]))
    rows = rows.with_columns(words=pl.sum_horizontal(has * (1 << bit) for bit, has in enumerate(has_word)))
    lacking = len(words) - pl.col("words").bitwise_count_ones().cast(pl.UInt64)
    not_at_start = pl.sum_horizontal((~_key.str.contains(_WORD_START + word)).cast(pl.UInt64) for word in words)
    score = ((lacking * 32 + not_at_start) * 2**32 + _key.str.len_bytes()) * 16 + pl.col("rank").cast(pl.UInt64)
    return rows.filter(pl.col("words") > 0).select("node", "value", "dataset", "words", score=score)


def _with_all_words(hits: pl.DataFrame, count: int) -> pl.DataFrame:
    """The hits of the nodes that have each word in some value. The rarest word goes first, as it leaves the fewest."""
    if count == 1:
        return hits
    has_word = [(pl.col("words") & (1 << bit)) > 0 for bit in range(count)]
    for has in sorted(has_word, key=lambda has: hits.select(has.sum()).item()):
        hits = hits.join(hits.filter(has), on="node", how="semi")
    return hits


def _best(hits: pl.DataFrame, most: int) -> pl.DataFrame:
    order = ["score", "node"]
    nodes = hits.lazy().group_by("node").agg(pl.col("score").min()).bottom_k(most, by=order).collect()
    chosen = hits.filter(pl.col("node").is_in(nodes["node"].implode())).sort(*order, "value")
    datasets = pl.col("dataset").unique().sort()
    return chosen.group_by("node", maintain_order=True).agg(pl.col("value").first(), datasets=datasets)


def _page(sources: Sequence[Quads], found: pl.DataFrame, offset: int, most: int) -> Matches:
    rows = found.slice(offset, most)
    return Matches(rows, names_of(sources, rows["node"]), found.height > offset + most)
