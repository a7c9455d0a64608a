"""The files of a spec without their comments, so that a new comment does not count as an edit."""

import io
import json
import re
import tokenize as python_tokens
from contextlib import suppress
from pathlib import PurePath

from quadflow.errors import SpecError
from quadflow.specs.document import parse_yaml

_XML_COMMENT = re.compile(r"(<!\[CDATA\[.*?\]\]>)|(?:\r?\n[ \t]*)?<!--.*?-->", re.DOTALL)


def without_comments(name: str, content: bytes) -> bytes:
    """Only fit for comparing. A file of another language, or one that cannot be read, stays as it is."""
    if strip := _BY_SUFFIX.get(PurePath(name).suffix.lower()):
        with suppress(UnicodeError, SyntaxError, python_tokens.TokenError, SpecError):
            return strip(content.decode("utf-8-sig")).encode()
    return content


def _sparql(text: str) -> str:
    """Turtle has the same tokens."""
    from quadflow.sparql.tokens import tokenize  # Few specs need it, and DAG parsing would wait.

    return " ".join(token.text for token in tokenize(text))


def _python(text: str) -> str:
    """Cuts lines rather than joining tokens, since those differ between releases of Python."""
    lines = io.StringIO(text, newline=None).readlines()
    for token in reversed(list(python_tokens.generate_tokens(iter(lines).__next__))):
        row, column = token.start
        if token.type in (python_tokens.COMMENT, python_tokens.NL, python_tokens.NEWLINE) and row <= len(lines):
            code = lines[row - 1][:column].rstrip()
            lines[row - 1] = code and f"{code}\n"
    return "".join(lines)


def _yaml(text: str) -> str:
    return json.dumps(parse_yaml(text, "").value)


def _xml(text: str) -> str:
    return _XML_COMMENT.sub(r"\1", text).strip()


_BY_SUFFIX = {
    **dict.fromkeys([".rq", ".sparql", ".ttl", ".trig", ".nt"], _sparql),
    **dict.fromkeys([".yaml", ".yml"], _yaml),
    **dict.fromkeys([".xml", ".xsl", ".xslt", ".owl", ".rdf"], _xml),
    ".py": _python,
}
