"""The statement that a person asks about, as they typed it, and what comes close to it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher

import polars as pl

from quadflow.core.messages import excerpt, suggest
from quadflow.datasets.version import Quads
from quadflow.errors import UsageError
from quadflow.rdf.spelling import escape
from quadflow.rdf.terms import SCHEME, text_of
from quadflow.rdf.vocabulary import OWL, RDF_TYPE
from quadflow.runtime.why.model import NearMiss, Statement
from quadflow.sparql.algebra import Values
from quadflow.sparql.engine.sources import read
from quadflow.sparql.notation import Notation
from quadflow.sparql.parser import parse_pattern, resolve
from quadflow.specs.values import expand

_SAME_AS = f"<{OWL}sameAs>"
_MOST_NEAR_MISSES = 8
_MOST_COMPARED = 200  # Of each sort, in each dataset.
_LEAST_LIKENESS = 0.8


@dataclass(frozen=True)
class Question:
    statement: Statement
    prefixes: dict[str, str]
    # The object, if it came without quotes or brackets. Shells eat those, so it may be the text of any literal.
    bare_text: str | None

    @classmethod
    def parse(cls, terms: Sequence[str], prefixes: dict[str, str]) -> "Question":
        subject, predicate, value = terms
        verb = RDF_TYPE if predicate == "a" else _node(predicate, "predicate", prefixes)
        statement = Statement(_node(subject, "subject", prefixes), verb, _object(value, prefixes))
        return cls(statement, prefixes, None if re.fullmatch(r'<.*>|".*"(?:[@^].*)?', value, re.DOTALL) else value)

    def statements_in(self, sources: Sequence[Quads]) -> list[tuple[Statement, Quads]]:
        """The statement in each dataset that has it, or else the literals that have its bare text."""
        subject, predicate, value = self.statement.terms
        is_meant = pl.col("o") == value
        if self.bare_text is not None:
            is_meant |= pl.col("o").str.starts_with(_plain(self.bare_text))
        found = [
            (Statement(subject, predicate, term), source)
            for source in sources
            for term in read(source.scan([predicate]).filter(is_meant, s=subject).select("o"))["o"].unique().sort()
        ]
        return [pair for pair in found if pair[0] == self.statement] or found

    def near_misses(self, sources: Sequence[Quads]) -> tuple[list[NearMiss], list[str]]:
        """Statements that differ from it in one respect, the likeliest first, and sentences on what no dataset has."""
        subject, predicate, value = self.statement.terms
        s, p, o = map(pl.col, "spo")
        sorts = [
            (s == subject) & (p == predicate),
            (s == subject) & (o == value),
            (s == value) & (o == subject),
            (p == _SAME_AS) & o.is_in([subject, value]),  # A merge has given the node another name.
            (p == predicate) & (o == value),
            s == subject,
        ]
        scans = [(number, source) for number in range(len(sorts)) for source in sources]
        found = [
            (number, NearMiss(Statement(*row), source.name))
            for number, source in scans
            for row in read(source.scan().filter(sorts[number]).select(s, p, o).head(_MOST_COMPARED)).iter_rows()
        ]
        show, hints = Notation(self.prefixes), []
        if not any(miss.statement.subject == subject for _, miss in found):
            hints.append(f"They say nothing about {show(subject)}.")
        if not any(predicate in source.predicates for source in sources):
            known = sorted({show(term) for source in sources for term in source.predicates})
            hints.append(f"They have no predicate {show(predicate)}.{suggest(show(predicate), known)}")
        ranked = sorted(found, key=lambda pair: (pair[0], -self._likeness(pair[1].statement), pair[1].statement))
        misses = [miss for sort, miss in ranked if sort < 4 or self._likeness(miss.statement) >= _LEAST_LIKENESS]
        return list(dict.fromkeys(misses))[:_MOST_NEAR_MISSES], hints

    def _likeness(self, other: Statement) -> float:
        """That of the terms that differ most. IRIs are shortened, or they would all look alike."""
        show = Notation(self.prefixes)

        def texts(statement: Statement) -> list[str]:
            return [(text_of(term) if term[0] == '"' else show(term))[:200] for term in statement.terms]

        return min(
            SequenceMatcher(None, a, b).ratio() for a, b in zip(texts(self.statement), texts(other), strict=True)
        )


def _node(text: str, role: str, prefixes: dict[str, str]) -> str:
    text = text.strip()
    if text.startswith("_:"):
        return text
    try:
        return resolve(expand(text, prefixes), None)
    except ValueError as error:
        raise UsageError(f"The {role} {excerpt(text)} cannot be read: {error}") from None


def _object(text: str, prefixes: dict[str, str]) -> str:
    if text.startswith("_:"):
        return text
    if SCHEME.match(text) or text.startswith(("<", ":")):
        with suppress(ValueError):
            return resolve(expand(text, prefixes), None)
    else:
        with suppress(UsageError):
            values = parse_pattern(f"VALUES ?o {{ {text}\n}}", prefixes)
            if isinstance(values, Values) and len(values.rows) == 1 and (term := values.rows[0][0]):
                return term
    return _plain(text)


def _plain(text: str) -> str:
    return f'"{escape(pl.Series([text.encode(errors="replace").decode()]))[0]}"'
