"""XPath on the records of one document, in time that grows in step with their number.

libxml2 would search all of a record's siblings for `../title`, and do so again for each record. So a path that leads
out of a record is followed once for all the records that it leads to the same place from.

libxml2 knows XPath 1.0. Later versions are left to `xpath3.py`, which is many times slower.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from lxml import etree

from quadflow.errors import DataError

if TYPE_CHECKING:
    from quadflow.records.xpath3 import Evaluator

_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_TEST = rf"""\[(?:[^\[\]"']|{_QUOTED})*+\]"""
_QUOTED_OR_TEST = re.compile(f"{_QUOTED}|{_TEST}")
_NAME = r"(?:\*|[^\W\d][\w.-]*+(?::[^\W\d][\w.-]*+)?+)"
_STEP_UP = rf"(?:\.\.|(?:parent|ancestor)::{_NAME}(?:{_TEST})*+)"
_STEP_DOWN = rf"//?{_NAME}(?!\s*[(:])(?:{_TEST})*+"
_HEADING = rf"preceding-sibling::({_NAME})\[1\]"
# Some elements below an ancestor or the root, or at the nearest sibling of one name before the record.
_SHARED = rf"(?P<climb>{_HEADING}|(?:{_STEP_UP}(?:/{_STEP_UP})*+)?(?={_STEP_DOWN}))(?:{_STEP_DOWN})*+"
_WHOLLY_SHARED = re.compile(rf"(?P<call>[a-z-]+\()?{_SHARED}(?://?@{_NAME}|//?text\(\))?(?(call)\))")
_SHARED_WITHIN = re.compile(rf"{_QUOTED}|{_TEST}|(?P<path>{_SHARED})")
_IS_HEADING = re.compile(_HEADING)
_MOST_IN_VARIABLE = 64  # lxml copies a variable's elements for each record, in time that grows with their square.
_CALL = re.compile(r"([^\W\d][\w.-]*+(?::[\w.-]++)?+)\s*\(")
_PREFIX = re.compile(r"([^\W\d][\w.-]*+):(?=[\w*])")
_PREFIXED_NAME = re.compile(
    rf"{_QUOTED}|(?P<attribute>@\s*|attribute\s*::\s*)?(?P<prefix>[^\W\d][\w.-]*+):(?P<name>\*|[^\W\d][\w.-]*+)"
)
# What may stand before a bracket in XPath 1.0: its functions, node tests and operators.
_CALLS_OF_VERSION_1 = {
    *["last", "position", "count", "id", "local-name", "namespace-uri", "name", "string", "concat", "starts-with"],
    *["contains", "substring-before", "substring-after", "substring", "string-length", "normalize-space", "translate"],
    *["boolean", "not", "true", "false", "lang", "number", "sum", "floor", "ceiling", "round"],
    *["text", "node", "comment", "processing-instruction", "and", "or", "div", "mod"],
}
_RELATIVE_START = re.compile(rf"{_QUOTED}|{_TEST}|(?P<start>(?:\A|\|)\s*)(?={_NAME}(?!\s*[(:$]))")


def check_xpath(xpath: str) -> None:
    """Raises `ValueError` for an expression that no document could make valid."""
    if not _is_version_1(xpath):
        from quadflow.records.xpath3 import check

        check(xpath, _prefixes(xpath))


def from_document(xpath: str) -> str:
    """The expression with its relative paths starting at the document, and not at the root element."""
    return _RELATIVE_START.sub(lambda token: token[0] if token["start"] is None else f"{token[0]}/", xpath)


@lru_cache(maxsize=1024)
def _is_version_1(xpath: str) -> bool:
    try:
        etree.XPath(xpath)
    except etree.XPathSyntaxError:
        return False
    return set(_CALL.findall(re.sub(_QUOTED, "", xpath))) <= _CALLS_OF_VERSION_1


def _prefixes(xpath: str) -> set[str]:
    return set(_PREFIX.findall(re.sub(_QUOTED, "", xpath)))


class XPathFinder:
    """Evaluates expressions on the elements of one document, and remembers what their shared paths find.

    XPath 1.0 has no default namespace. So that plain names match, it takes the document's elements out of theirs.
    """

    def __init__(self, file: str, root: Any, prefixes: dict[str, str]) -> None:
        self._file = file
        used: set[tuple[str, str]] = set()  # Each prefix in the document's names, with what it stands for there.
        self._plain: set[tuple[str | None, str]] = set()  # The namespace and name of the elements without a prefix.
        for element in root.iter(etree.Element):
            if element.prefix:
                used.add((element.prefix, element.nsmap[element.prefix]))
            else:
                name = etree.QName(element)
                self._plain.add((name.namespace, name.localname))
                element.tag = name.localname
            for attribute in element.keys():  # noqa: SIM118
                if attribute[0] == "{":
                    namespace = etree.QName(attribute).namespace
                    used.update(pair for pair in element.nsmap.items() if pair[0] and pair[1] == namespace)
        self._namespaces = {key: value for key, value in [*prefixes.items(), *root.nsmap.items(), *used] if key}
        self._rebound = {prefix for prefix, namespace in used if namespace != self._namespaces[prefix]}
        self._prefixed = {namespace for _, namespace in used}
        self._compiled: dict[str, etree.XPath] = {}
        self._later_versions: Evaluator | None = None
        self._nearest: dict[tuple[Any, str], Any] = {}
        self._shared: dict[tuple[Any, ...], list[Any]] = {}

    def find(self, element: Any, xpath: str) -> list[Any]:
        if not _is_version_1(xpath):
            return self._find_by_later_version(element, xpath)
        plan = _plan(xpath)
        try:
            if plan.climb is not None:
                return self._find_once(element, xpath, plan.climb)
            found = {name: self._find_once(element, path, climb) for name, path, climb in plan.variables}
            if found and all(len(nodes) <= _MOST_IN_VARIABLE for nodes in found.values()):
                return self._evaluate(element, plan.with_variables, found)
            return self._evaluate(element, xpath, {})
        except etree.XPathError:  # Such as for `round(x, 2)`, which only later versions know.
            return self._find_by_later_version(element, xpath)

    def elements(self, element: Any, xpath: str) -> list[Any]:
        found = self.find(element, xpath)
        if not all(map(etree.iselement, found)):
            raise DataError(f"{self._file}: {xpath!r} must select elements.")
        return found

    def _find_by_later_version(self, element: Any, xpath: str) -> list[Any]:
        if self._later_versions is None:
            from quadflow.records.xpath3 import Evaluator

            self._later_versions = Evaluator(element.getroottree(), self._namespaces, self._for_this_document)
        try:
            return self._later_versions.find(element, xpath)
        except ValueError as error:
            raise DataError(f"{self._file}, line {element.sourceline}: {error}.") from error

    def _for_this_document(self, xpath: str) -> str:
        if unclear := self._rebound & _prefixes(xpath):
            raise DataError(
                f"{self._file} uses the prefix {min(unclear)!r} for several namespaces, so a path with it would "
                "miss some elements. Give the namespace that you mean another prefix under `prefixes`."
            )
        return _PREFIXED_NAME.sub(self._name_test, xpath)

    def _name_test(self, token: re.Match[str]) -> str:
        """What finds the elements of a prefixed name, also those that were in a default namespace."""
        namespace, name = self._namespaces.get(token["prefix"]), token["name"]
        homes = {home for home, plain in self._plain if name in (plain, "*")}
        if token["attribute"] or namespace is None or namespace not in homes:
            return token[0]
        if homes == {namespace} and namespace not in self._prefixed and name != "*":
            return name
        # An element that lost its default namespace still has it in scope.
        was_in_it = f'namespace-uri() = "" and namespace::*[name() = ""] = "{namespace}"'
        return f"*[self::{token[0]} or self::{name}[{was_in_it}]]"

    def _find_once(self, element: Any, xpath: str, climb: str) -> list[Any]:
        key = (xpath, *self._starts(element, climb))
        if key not in self._shared:
            self._shared[key] = self._evaluate(element, xpath, {})
        return self._shared[key]

    def _starts(self, element: Any, climb: str) -> list[Any]:
        """The elements at which a shared path goes on after its climb."""
        if heading := _IS_HEADING.fullmatch(climb):
            return [self._nearest_before(element, heading[1])]
        return self._evaluate(element, climb, {}) if climb else []

    def _nearest_before(self, element: Any, name: str) -> Any:
        """The nearest earlier sibling of this name, or None. The search ends at a sibling that was asked before."""
        sibling = element.getprevious()
        while sibling is not None and not self._evaluate(sibling, f"self::{name}", {}):
            if (sibling, name) in self._nearest:
                sibling = self._nearest[sibling, name]
                break
            sibling = sibling.getprevious()
        self._nearest[element, name] = sibling
        return sibling

    def _evaluate(self, element: Any, xpath: str, variables: dict[str, Any]) -> list[Any]:
        if xpath not in self._compiled:
            spelled = self._for_this_document(xpath)
            self._compiled[xpath] = etree.XPath(spelled, namespaces=self._namespaces, smart_strings=False)
        found = self._compiled[xpath](element, **variables)
        return found if isinstance(found, list) else [found]


class _Variable(NamedTuple):
    name: str
    path: str
    climb: str


@dataclass(frozen=True)
class _Plan:
    """Which paths of an expression depend only on an element outside the record. A climb is the steps to it."""

    climb: str | None = None  # Set if the whole expression is one such path. It is empty for one from the root.
    variables: tuple[_Variable, ...] = ()  # Otherwise the shared paths within it, as in `concat(../title, id)`.
    with_variables: str = ""


@lru_cache(maxsize=1024)
def _plan(xpath: str) -> _Plan:
    if whole := _WHOLLY_SHARED.fullmatch(xpath.strip()):
        return _Plan(whole["climb"] or "")
    variables: list[_Variable] = []

    def replaced(token: re.Match[str]) -> str:
        before = xpath[: token.start()].rstrip()
        starts_a_path = not before or before[-1] in "(,|=<>+" or before.endswith((" and", " or", " div", " mod"))
        if not token["path"] or not starts_a_path or "[" in _QUOTED_OR_TEST.sub("", before):
            return token[0]
        variables.append(_Variable(f"shared{len(variables)}", token["path"], token["climb"] or ""))
        return f"${variables[-1].name}"

    with_variables = _SHARED_WITHIN.sub(replaced, xpath)
    return _Plan(None, tuple(variables), with_variables)
