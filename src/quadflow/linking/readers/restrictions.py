"""Restrictions: pieces of a WHERE clause that say which entities a side has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from quadflow.core.messages import suggest
from quadflow.errors import UsageError
from quadflow.linking.model import LinkSide
from quadflow.linking.readers.paths import iri
from quadflow.query.checks import check_query, code_of, depths, undeclared_prefix
from quadflow.rdf.vocabulary import RDF

_TERM = r"<[^<>\s]*>|[\w-]*:[\w-]+|\?\w+"
_TRIPLE = re.compile(rf"\?(\w+)\s+(a|{_TERM})\s+({_TERM})\s*\.?")


@dataclass(frozen=True)
class Subjects:
    """The subjects of the statements that have this predicate and object. None stands for any."""

    predicate: str | None = None
    object: str | None = None


def of_classes(classes: Sequence[str]) -> str:
    patterns = [f"?entity a <{name}> ." for name in classes]
    return " UNION ".join(f"{{ {pattern} }}" for pattern in patterns) if len(patterns) > 1 else "".join(patterns)


def as_subjects(side: LinkSide, prefixes: dict[str, str]) -> Subjects | None:
    """The restriction, if it is so plain that it needs no SPARQL engine."""
    if not side.restriction.strip():
        return Subjects()
    triple = _TRIPLE.fullmatch(side.restriction.strip())
    if not triple or triple[1] != side.variable or len({f"?{triple[1]}", triple[2], triple[3]}) < 3:
        return None
    return Subjects(
        *(None if t[0] == "?" else f"{RDF}type" if t == "a" else iri(t, prefixes) for t in triple.group(2, 3))
    )


def prologue(text: str, prefixes: dict[str, str]) -> str:
    """The declarations of the prefixes that a piece of SPARQL may use."""
    used = set(re.findall(r"([\w.-]*):", text))
    used |= {name.rpartition(".")[2] for name in used}  # A triple's final dot needs no space after it.
    return "".join(f"PREFIX {prefix}: <{prefixes[prefix]}>\n" for prefix in sorted(used & prefixes.keys()))


def entity_query(side: LinkSide, prefixes: dict[str, str]) -> str:
    return f"{prologue(side.restriction, prefixes)}SELECT DISTINCT ?{side.variable} WHERE {{\n{side.restriction}\n}}"


def check_restriction(side: LinkSide, prefixes: dict[str, str]) -> None:
    if not re.fullmatch(r"\w+", side.variable):
        raise ValueError(f"{side.variable!r} cannot name a variable.")
    if as_subjects(side, prefixes):
        return
    code = code_of(side.restriction)
    if min(depths(code), default=0) < 0:
        raise ValueError("the restriction's brackets do not pair up.")
    if prefix := undeclared_prefix(side.restriction, prefixes):
        raise ValueError(f"the prefix {prefix!r} is not declared.{suggest(prefix, prefixes)}")
    if not re.search(rf"[?$]{side.variable}\b", code):
        raise ValueError(f"the restriction never mentions ?{side.variable}, the variable of its entities.")
    try:
        check_query(entity_query(side, prefixes), {})
    except UsageError as error:
        if not isinstance(error.__context__, RuntimeError):  # That is for a function that only the endpoint knows.
            raise ValueError(str(error).replace("The query", "the restriction")[:200]) from None
