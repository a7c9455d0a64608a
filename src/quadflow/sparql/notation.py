"""Terms, paths and expressions written briefly for people, as in plans and reports."""

import re
from dataclasses import dataclass

from quadflow.rdf.vocabulary import XSD, shorten
from quadflow.sparql.algebra import (
    AlternativePath,
    Call,
    Exists,
    Expression,
    InversePath,
    NegatedPath,
    Path,
    RepeatedPath,
    SequencePath,
    Term,
    Variable,
)
from quadflow.sparql.tokens import BARE_LITERALS

_BARE_LITERAL = re.compile("|".join(rf'"({rule})"\^\^<{XSD}{name}>' for name, rule in BARE_LITERALS.items()))
_MOST_ARGUMENTS = 8


@dataclass(frozen=True)
class Notation:
    prefixes: dict[str, str]

    def term(self, term: Term) -> str:
        if bare := _BARE_LITERAL.fullmatch(term):
            return bare[bare.lastindex or 0]
        if not term.endswith(">"):
            return term
        start, _, iri = term[:-1].rpartition("<")
        short = shorten(iri, self.prefixes)
        return term if short == iri else start + short

    def __call__(self, node: Expression | Path) -> str:
        match node:
            case str():
                return self.term(node)
            case Variable():
                return str(node)
            case Exists():
                return "EXISTS {...}"
            case Call():
                return self._call(node)
            case InversePath():
                return f"^{self._operand(node.path)}"
            case SequencePath():
                return "/".join(map(self._operand, node.steps))
            case AlternativePath():
                return "|".join(map(self._operand, node.options))
            case RepeatedPath():
                return self._operand(node.path) + node.modifier
            case NegatedPath():
                return f"!({'|'.join(map(self, node.predicates))})"

    def _call(self, call: Call) -> str:
        arguments = [(self._operand if _is_operator(call) else self)(part) for part in call.arguments[:_MOST_ARGUMENTS]]
        if len(call.arguments) > _MOST_ARGUMENTS:
            arguments.append("...")
        if call.function == "IN":
            return f"{arguments[0]} IN ({', '.join(arguments[1:])})"
        if not _is_operator(call):
            return f"{self.term(call.function)}({', '.join(arguments)})"
        return f" {call.function} ".join(arguments) if len(arguments) > 1 else call.function + arguments[0]

    def _operand(self, node: Expression | Path) -> str:
        is_compound = isinstance(node, SequencePath | AlternativePath) or (
            isinstance(node, Call) and _is_operator(node)
        )
        return f"({self(node)})" if is_compound else self(node)


def _is_operator(call: Call) -> bool:
    return len(call.function) <= 2 and call.function != "IF" and call.function != "TZ"
