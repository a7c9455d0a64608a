"""The queries that turn what was typed into suggestions from an autocomplete index."""

from collections.abc import Iterator
from itertools import product

from pyoxigraph import Literal

from quadflow.kinds.derive.spec import PREFIX_LENGTHS, Autocomplete


def suggestion_queries(spec: Autocomplete, typed: str, limit: int) -> Iterator[tuple[str, str]]:
    """Properties with their queries, in the order to show them. Each row has a `text`, and the `first` node with it."""
    properties, typed = list(spec.properties), typed.lstrip()
    *words, last = [*typed.split(), *([""] if typed[-1:].isspace() else [])] if spec.phrase and typed else [typed]
    if len(words) >= len(properties) or len(typed) < PREFIX_LENGTHS[0]:
        return
    # A finished word fixes the place of the next. A first word may be the start of any part of the name.
    positions = [len(words)] if words else range(len(properties))
    # A Greek capital sigma has one lower case at the end of a word, and another if the word goes on.
    spellings = dict.fromkeys([last.lower(), f"{last}a".lower()[:-1]])
    for position, spelling in product(positions, spellings):
        shown = range(position + 1) if spec.phrase else [position]
        starts = {position: spelling, **{number: word.lower() for number, word in enumerate(words)}}
        patterns = [_prefix_pattern(spec, properties[number], start) for number, start in starts.items()]
        patterns += [f"?node <{properties[number]}> ?v{number} ." for number in shown]
        patterns += [f"FILTER(LCASE(STR(?v{number})) = {Literal(starts[number])})" for number in range(len(words))]
        text = ', " ", '.join(f"STR(?v{number})" for number in shown)
        yield (
            properties[position],
            f"""SELECT ?text (MIN(?node) AS ?first) {{
                {" ".join(patterns)}
                FILTER(STRSTARTS(LCASE(STR(?v{position})), {Literal(starts[position])}))
                BIND(CONCAT({text}) AS ?text)
            }} GROUP BY ?text ORDER BY LCASE(?text) ?text LIMIT {limit}""",
        )


def _prefix_pattern(spec: Autocomplete, iri: str, start: str) -> str:
    prefix = start[: PREFIX_LENGTHS[-1]]
    is_indexed = len(prefix) in PREFIX_LENGTHS
    return f"?node <{spec.prefix_property(iri, len(prefix))}> {Literal(prefix)} ." if is_indexed else ""
