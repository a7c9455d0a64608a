"""Parts of a query's algebra as SPARQL text, for discovery services and for the plans that users read."""

import re

from quadflow.sparql.algebra import (
    AlternativePath,
    Call,
    Expression,
    InversePath,
    NegatedPath,
    Path,
    RepeatedPath,
    SequencePath,
    Term,
    Values,
    Variable,
)


def term_text(term: Term | Variable) -> str:
    """A hidden or renamed variable gets a name that SPARQL allows."""
    if isinstance(term, str):
        return term
    return "?" + re.sub(r"[-.:]", lambda sign: f"_{ord(sign[0]):x}_", term.name).replace("#", "_")


def path_text(path: Path | Variable) -> str:
    match path:
        case InversePath():
            return f"(^{path_text(path.path)})"
        case SequencePath():
            return f"({'/'.join(map(path_text, path.steps))})"
        case AlternativePath():
            return f"({'|'.join(map(path_text, path.options))})"
        case RepeatedPath():
            return f"({path_text(path.path)}{path.modifier})"
        case NegatedPath():
            return f"(!({'|'.join(path.predicates)}))"
    return term_text(path)


def expression_text(expression: Expression) -> str:
    """An expression without EXISTS."""
    if isinstance(expression, str | Variable):
        return term_text(expression)
    assert isinstance(expression, Call)
    function, arguments = expression.function, [expression_text(argument) for argument in expression.arguments]
    if function == "IN":
        return f"({arguments[0]} IN ({', '.join(arguments[1:])}))"
    if function[0].isalpha() or (function.startswith("<") and function.endswith(">")):
        return f"{function}({', '.join(arguments)})"
    if len(arguments) == 1:
        return f"({function}{arguments[0]})"
    return "(" + f" {function} ".join(arguments) + ")"


def values_text(table: Values) -> str:
    rows = " ".join(f"({' '.join(cell or 'UNDEF' for cell in row)})" for row in table.rows)
    return f"VALUES ({' '.join(map(term_text, table.columns))}) {{ {rows} }}"
