"""XPath 2.0 to 3.1, by elementpath, without the functions that reach beyond the document."""

from collections.abc import Callable
from typing import Any

from elementpath import ElementPathError, XPathContext, XPathToken, get_node_tree
from elementpath.xpath31 import XPath31Parser

from quadflow.core.messages import excerpt

# The library is told to refuse these too. They are listed so that `check` can name them.
_REACHING_OUT = (
    *("doc", "doc-available", "collection", "uri-collection", "json-doc"),
    *("unparsed-text", "unparsed-text-lines", "unparsed-text-available"),
    *("environment-variable", "available-environment-variables"),
)


class _Parser(XPath31Parser):
    def advance(self, *symbols: str, message: str | None = None) -> Any:
        token = super().advance(*symbols, message=message)
        if token.symbol in _REACHING_OUT and self.next_token.symbol in ("(", "#"):
            raise _ReachesOut(token.symbol)
        return token


class _ReachesOut(Exception):
    pass


def check(xpath: str, prefixes: set[str]) -> None:
    """Like `parse`, where no document tells what the prefixes stand for."""
    parse(xpath, {prefix: f"urn:prefix:{prefix}" for prefix in prefixes.difference(_Parser.DEFAULT_NAMESPACES)})


def parse(xpath: str, namespaces: dict[str, str]) -> XPathToken:
    """Raises `ValueError` for an expression that is not valid, or that would read a file or call a host."""
    try:
        return _Parser(namespaces, allow_external_resources=False, allow_environment=False).parse(xpath)
    except _ReachesOut as error:
        raise ValueError(
            f"its XPath calls {error}(), which reads what is outside the document. Add that to the document or join "
            "it as a source, or compute the value with a function of the project"
        ) from None
    except ElementPathError as error:
        raise ValueError(f"{excerpt(xpath)} is not valid XPath: {error.message}") from None
    except RecursionError:
        raise ValueError(f"the XPath {excerpt(xpath)} is nested too deeply") from None


class Evaluator:
    """Evaluates expressions on the elements of one document."""

    def __init__(self, document: Any, namespaces: dict[str, str], respell: Callable[[str], str]) -> None:
        self._root = get_node_tree(document, namespaces)
        self._namespaces = namespaces
        self._respell = respell
        self._parsed: dict[str, XPathToken] = {}

    def find(self, element: Any, xpath: str) -> list[Any]:
        """Elements, texts, numbers and booleans. Raises `ValueError` if the expression fails."""
        if xpath not in self._parsed:
            self._parsed[xpath] = parse(self._respell(xpath), self._namespaces)
        try:
            found = self._parsed[xpath].get_results(XPathContext(self._root, item=element))
        except ElementPathError as error:
            raise ValueError(f"the XPath {excerpt(xpath)} fails: {error.message}") from None
        values = found if isinstance(found, list) else [found]
        if any(isinstance(value, XPathToken | list | dict) for value in values):
            raise ValueError(f"the XPath {excerpt(xpath)} gives a map, an array or a function; select values from it")
        return values
