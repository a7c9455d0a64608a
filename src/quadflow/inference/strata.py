"""The order of evaluation: rules that feed each other form a stratum, which comes after all that it reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from quadflow.core.cycles import strong_components
from quadflow.errors import UsageError
from quadflow.inference.rules import ANY, Reading, Relation, Rule

_Writes = frozenset[Relation]


class CycleError(UsageError):
    """A query that reads its own results in a way that has no single outcome."""

    def __init__(self, rule: Rule, reason: str) -> None:
        super().__init__(f"{rule.name} {reason}")
        self.rule = rule


def strata(rules: Iterable[Rule]) -> list[list[Rule]]:
    """Rules that write the same relations stand side by side, so that their conclusions are added in one go."""
    groups: dict[_Writes, list[Rule]] = defaultdict(list)
    for rule in rules:
        groups[rule.writes].append(rule)
    readers: dict[Relation, list[_Writes]] = defaultdict(list)
    for writes, group in groups.items():
        for relation in dict.fromkeys(relation for rule in group for relation in rule.reads):
            readers[relation].append(writes)

    def fed_by(writes: _Writes) -> Iterator[_Writes]:
        for written in sorted(writes, key=str):
            candidates = [written, Relation(written.predicate), ANY] if written.is_single else list(readers)
            for read in filter(written.overlaps, candidates):
                yield from readers.get(read, [])

    components = strong_components({writes: list(fed_by(writes)) for writes in groups})
    found = [[rule for writes in component for rule in groups[writes]] for component in components]
    for stratum in found:
        _check(stratum)
    return found


def recursive_reads(rule: Rule, stratum: Sequence[Rule]) -> dict[Relation, Reading]:
    """Those of a rule's reads that its own stratum writes."""
    written = frozenset[Relation]().union(*(member.writes for member in stratum))
    return {read: reading for read, reading in rule.reads.items() if any(map(read.overlaps, written))}


def _check(stratum: Sequence[Rule]) -> None:
    for rule in [rule for rule in stratum if rule.is_query]:
        reads = recursive_reads(rule, stratum)
        for relation, reading in reads.items():
            if reading == Reading.COMPLETE:
                raise CycleError(
                    rule,
                    f"has {relation.cls or relation.predicate or 'a variable predicate'} under OPTIONAL, MINUS, "
                    "NOT EXISTS, an aggregate or LIMIT, but its own results can add to those statements, so the "
                    "outcome would depend on the order of work. Let it write another predicate, or take the test "
                    "out: triples that are there already are left out anyway.",
                )
        if reads and not rule.is_repeatable:
            raise CycleError(
                rule,
                "reads its own results, so it cannot make blank nodes or use NOW(), RAND() or UUID(), which differ in "
                "each round. Name a new node by its values, as in BIND (IRI(CONCAT(STR(?a), '/part')) AS ?part).",
            )
