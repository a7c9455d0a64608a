"""Restrictions: pieces of a WHERE clause that say which entities a side has."""

import re
from collections.abc import Sequence
from itertools import accumulate

from quadflow.errors import UsageError
from quadflow.linking.model import EndpointSource, LinkSide
from quadflow.sparql.parser import parse_pattern
from quadflow.sparql.tokens import TokenType, UnknownFunctionError, tokenize

_DEPTH_CHANGES = {"{": 1, "}": -1}


def of_classes(classes: Sequence[str]) -> str:
    patterns = [f"?entity a <{name}> ." for name in classes]
    return " UNION ".join(f"{{ {pattern} }}" for pattern in patterns) if len(patterns) > 1 else "".join(patterns)


def prologue(text: str, prefixes: dict[str, str]) -> str:
    """The declarations of the prefixes that a piece of SPARQL uses."""
    used = {token.text.partition(":")[0] for token in tokenize(text) if token.type == TokenType.NAME}
    return "".join(f"PREFIX {prefix}: <{prefixes[prefix]}>\n" for prefix in sorted(used & prefixes.keys()))


def check_restriction(side: LinkSide, prefixes: dict[str, str]) -> None:
    """Raises `ValueError` unless the restriction can say which entities the side has."""
    if not re.fullmatch(r"\w+", side.variable):
        raise ValueError(f"{side.variable!r} cannot name a variable.")
    if not side.restriction.strip():
        return
    try:
        variables = _variables(side, prefixes)
    except UsageError as error:
        raise ValueError(f"the restriction cannot be used. {error}") from None
    if side.variable not in variables:
        raise ValueError(f"the restriction never mentions ?{side.variable}, the variable of its entities.")


def _variables(side: LinkSide, prefixes: dict[str, str]) -> frozenset[str]:
    try:
        return parse_pattern(side.restriction, prefixes).mentioned
    except UnknownFunctionError:
        if not isinstance(side.source, EndpointSource):
            raise
    # An endpoint may have functions of its own. The parser stops at the first, so the tokens have to show that the
    # rest stays within its braces and calls no other endpoint.
    tokens = list(tokenize(side.restriction))
    keys = [token.key for token in tokens if token.type in (TokenType.WORD, TokenType.SIGN)]
    depths = list(accumulate((_DEPTH_CHANGES.get(key, 0) for key in keys), initial=0))
    if min(depths) < 0 or depths[-1]:
        raise UsageError("Its braces do not pair up.")
    if "SERVICE" in keys:
        raise UsageError("It uses SERVICE, which quadflow does not follow.")
    return frozenset(token.text[1:] for token in tokens if token.type == TokenType.VARIABLE)
