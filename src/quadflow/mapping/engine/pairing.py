"""Finding values that belong in pairs, and would be combined each with each."""

from collections.abc import Iterator
from itertools import combinations, product

import polars as pl

from quadflow.mapping.engine.scope import Scope
from quadflow.mapping.model import Field, Literal, Statement, Term, find
from quadflow.records.paths import FACTS


def unpaired(scope: Scope, subject: Term, statement: Statement, items: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    """The fields' names, with the items concerned. `items` has a row for each triple that the statement would give."""
    groups = [
        tuple(own for own in find(Field, part) if own.path.text not in FACTS) for part in _parts(subject, statement)
    ]
    if not scope.batch.pairs_fields:
        groups = [(field,) for group in groups for field in dict.fromkeys(group)]
    for first, second in dict.fromkeys(pair for one, other in combinations(groups, 2) for pair in product(one, other)):
        if first.path == second.path and all(
            "split" in [own.name for own in field.functions] for field in (first, second)
        ):
            found: pl.Series | None = items.filter(items.is_duplicated()).unique()
        else:
            found = scope.batch.unpaired(scope.each, first.path, second.path)
        if found is not None and len(found := found.filter(scope.chosen.gather(found))):
            yield ", ".join(dict.fromkeys([first.path.text, second.path.text])), found


def _parts(subject: Term, statement: Statement) -> Iterator[object]:
    """What is evaluated apart, and then combined item by item."""
    yield from (subject, statement.predicate, statement.graphs, statement.reifier)
    for own in (statement, *statement.annotations):
        term = own.object
        yield from (term.text, term.language, term.datatype) if isinstance(term, Literal) else (term,)
