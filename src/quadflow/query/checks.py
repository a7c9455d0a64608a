"""Refusing a query before it runs."""

import re
import secrets

from pyoxigraph import QueryBoolean, QuerySolutions, QueryTriples, Store

from quadflow.errors import UsageError

_SERVICE = re.compile("(?<=serv)(?=ice)", re.IGNORECASE)
# For the wording of an error only: strings, IRIs and comments, then keywords among what is left.
_NOT_KEYWORDS = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|<[^<>\s]*>|#.*""")
_UPDATES = "INSERT|DELETE|LOAD|CLEAR|DROP|CREATE|MOVE|COPY|ADD"
_REASONS = {
    "SERVICE": "The query uses SERVICE, which quadflow does not follow.",
    _UPDATES: "An update is not valid SPARQL here: only specs change datasets.",
}


def check_query(query: str, prefixes: dict[str, str]) -> type[QuerySolutions | QueryBoolean | QueryTriples]:
    """The type of the query's answer. Raises `UsageError` unless it is valid and calls no other endpoint.

    Oxigraph cannot be told to leave SERVICE alone, and a second parser might read the text differently. So Oxigraph
    parses a copy in which that word is broken up wherever it stands: only the keyword does not survive that.
    """
    gap = f"x{secrets.token_hex(6)}"
    try:
        renamed = {_SERVICE.sub(gap, prefix): namespace for prefix, namespace in prefixes.items()}
        return type(Store().query(_SERVICE.sub(gap, query), prefixes=renamed))
    except SyntaxError as error:
        bare = _NOT_KEYWORDS.sub(" ", query)
        for words, reason in _REASONS.items():
            if re.search(rf"(?<![\w?$:-])(?:{words})(?![\w:-])", bare, re.IGNORECASE):
                raise UsageError(reason) from None
        raise UsageError(f"The query is not valid SPARQL: {str(error).replace(gap, '')}") from None
    except (RuntimeError, ValueError) as error:
        raise UsageError(f"The query cannot be answered: {str(error).replace(gap, '')}.") from None
