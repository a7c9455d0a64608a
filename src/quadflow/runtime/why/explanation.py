"""The whole answer to `why`, and how it reads as text."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from quadflow.core.messages import count, cut, listing
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.runtime.why.model import NearMiss, Origin, Reason, Source, Statement
from quadflow.sparql.notation import Notation

_LONGEST_TERM = 120
_INDENT = "  "


@dataclass(frozen=True)
class Explanation:
    """`str` gives it as `quadflow why` prints it."""

    statement: Statement
    origins: list[Origin]  # One for each dataset that has the statement, the furthest downstream first.
    prefixes: dict[str, str]
    near_misses: list[NearMiss] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)

    @property
    def found(self) -> bool:
        return bool(self.origins)

    def explained(self) -> dict[tuple[object, ...], Origin]:
        """By its key, the origin that holds a statement's reasons."""
        return {origin.key: origin for origin in self.walk() if not (origin.is_repeated or origin.is_cut_off)}

    def walk(self) -> Iterator[Origin]:
        """Every origin, at any depth."""
        return (below for origin in self.origins for below in origin.walk())

    def __str__(self) -> str:
        text = _Text(self)
        return "\n".join(text.origins() if self.found else text.absence())


def written(statement: Statement, show: Notation) -> str:
    subject, predicate, value = (cut(term, _LONGEST_TERM) for term in map(show, statement.terms))
    return f"{subject} {'a' if statement.predicate == RDF_TYPE else predicate} {value}"


class _Text:
    def __init__(self, explanation: Explanation) -> None:
        self._explanation = explanation
        self._show = Notation(explanation.prefixes)
        self._unshown = explanation.explained()
        self._shown: set[tuple[object, ...]] = set()
        self._warned: set[str] = set()
        self._is_cut_off = False

    def absence(self) -> Iterator[str]:
        yield f"{written(self._explanation.statement, self._show)} is in none of the datasets."
        yield from self._explanation.hints
        if self._explanation.near_misses:
            yield "These come close:"
        for miss in self._explanation.near_misses:
            yield f"{_INDENT}{written(miss.statement, self._show)}  ({miss.dataset})"

    def origins(self) -> Iterator[str]:
        for origin in self._explanation.origins:
            if origin.key not in self._shown:
                if self._shown:
                    yield ""
                yield from self._origin(origin, "")
        if self._is_cut_off:
            yield "\nTo see what is left out, ask about one of these statements, or raise --limit."

    def _origin(self, origin: Origin, indent: str) -> Iterator[str]:
        """A statement is explained where it first shows, whichever of its origins holds the reasons."""
        start = indent + written(origin.statement, self._show)
        if origin.key not in self._unshown:
            is_shown = origin.key in self._shown
            self._is_cut_off |= not is_shown
            yield f"{start}  ({origin.dataset}, {'as above' if is_shown else 'not followed'})"
            return
        origin = self._unshown.pop(origin.key)
        self._shown.add(origin.key)
        yield f"{start}  ({self._whereabouts(origin)})"
        indent += _INDENT
        yield from (f"{indent}! {warning}" for warning in origin.warnings if warning not in self._warned)
        self._warned.update(origin.warnings)
        for reason in origin.reasons:
            yield from self._reason(reason, indent)
        if origin.more:
            yield f"{indent}... and in at least {count(origin.more, 'other way')}"

    def _whereabouts(self, origin: Origin) -> str:
        facts = [origin.dataset]
        if origin.version is not None:
            facts.append(f"version {origin.version}")
        if origin.current_version is not None:
            facts.append(f"which is now at {origin.current_version}")
        if origin.graphs:
            facts.append(f"graph {listing(map(self._show, origin.graphs), 2)}")
        return ", ".join(facts)

    def _reason(self, reason: Reason, indent: str) -> Iterator[str]:
        yield f"{indent}{reason.text}  [{reason.rule}]" if reason.rule else indent + reason.text
        indent += _INDENT
        yield from (indent + line for line in [*reason.details, *map(_source, reason.sources)])
        for premise in reason.premises:
            yield from self._origin(premise, indent)
        if reason.more:
            self._is_cut_off = True
            yield f"{indent}... and at least {reason.more:,} more"


def _source(source: Source) -> str:
    text = f"from {source.name}"
    if source.numbers:
        text += f", {source.unit}{'s' if source.numbers[1:] else ''} {', '.join(map(str, source.numbers))}"
    if source.more:
        text += f" and {source.more:,} more"
    return f"{text}, at commit {source.commit} of {source.repository}" if source.commit else text
