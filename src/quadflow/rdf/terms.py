"""Single terms: their texts, and checks on them."""

import json
import re

import pyoxigraph

# A scheme, then plain ASCII only. Whatever else may be an IRI is left to a real parser.
_PATH_CHARACTER = r"(?:[A-Za-z0-9._~!$&'()*+,;=:@/?-]|%[0-9A-Fa-f]{2})"
PLAIN_IRI = (
    rf"[A-Za-z][A-Za-z0-9+.-]*:(?://[A-Za-z0-9.-]+(?::[0-9]+)?(?:/{_PATH_CHARACTER}*)?|[A-Za-z0-9]{_PATH_CHARACTER}*)"
    rf"(?:#{_PATH_CHARACTER}*)?"
)
SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")
# What the grammars of Turtle and SPARQL keep out of an IRI. RFC 3987 is stricter, and refuses many a DOI.
NOT_IN_IRI = re.compile(r'[\x00-\x20<>"{}|^`\\]')


def iri_fault(text: str) -> str | None:
    """Why the text is not an absolute IRI, if it is not."""
    try:
        pyoxigraph.NamedNode(text)
    except ValueError as error:
        return str(error)
    return None


def language_fault(text: str) -> str | None:
    """Why the text is not a language tag, if it is not."""
    try:
        pyoxigraph.Literal("", language=text)
    except ValueError as error:
        return str(error)
    # BCP 47's grammar admits longer first parts, such as "english", but none has ever been registered.
    return "it must start with a code of two or three letters" if len(text.partition("-")[0]) > 3 else None


def text_of(term: str) -> str:
    """An IRI without its brackets, or a literal's text. Canonical N-Triples escapes only what JSON does."""
    return str(json.loads(term[: term.rindex('"') + 1])) if term.startswith('"') else term.strip("<>")
