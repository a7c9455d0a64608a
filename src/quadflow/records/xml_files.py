"""XML elements as records. Their fields are XPath expressions, relative to the record or the current item."""

import re
from collections.abc import Iterator, Sequence
from itertools import product, takewhile
from typing import Any

import polars as pl
from lxml import etree

from quadflow.core.text import InputFile
from quadflow.core.xml import parse_xml
from quadflow.errors import DataError
from quadflow.records.batch import Batch, Cells, Leaf, Presence, ShapeOptions, composed
from quadflow.records.paths import FieldPath
from quadflow.records.xpath import XPathFinder, from_document

_STRING = etree.XPath("string()")
_STEP = re.compile(r"/*[\w.:@*-]+(?:\(\))?(?:\[[^\[\]]*\])*")
_PLAIN_PATH = re.compile(rf"(?>{_STEP.pattern})+")


def read_xml(
    file: InputFile, records: str | None, prefixes: dict[str, str], *, is_iterator: bool = False
) -> Iterator["Elements"]:
    """The elements that `records` selects. By default the root's children if all have one name, or else the root.

    As RML's iterator, `records` may find nothing, and may start with the root element's name.
    """
    root = parse_xml(file)
    finder = XPathFinder(file.name, root, prefixes)
    if records and is_iterator:
        elements = finder.elements(root, records) or finder.elements(root, from_document(records))
    elif records:
        elements = finder.elements(root, records)
        if not elements and len(root):
            raise DataError(f"{file.name}: `records: {records}` finds no element. The root is <{root.tag}>.")
    else:
        is_list = len({child.tag for child in root}) <= 1 and all(len(child) or child.attrib for child in root)
        elements = list(root) if is_list and (len(root) or not root.attrib) else [root]
    yield Elements(elements, finder)


class Elements(Batch):
    unit = "line"
    pairs_fields = False

    def __init__(self, elements: list[Any], finder: XPathFinder) -> None:
        self.numbers = pl.Series([element.sourceline for element in elements], dtype=pl.Int64)
        if self.numbers.is_duplicated().any():  # `$row` must tell records apart.
            self.numbers, self.unit = pl.int_range(1, len(elements) + 1, eager=True), "record"
        self._elements = elements
        self._finder = finder
        self._scopes: dict[FieldPath | None, list[tuple[int, Any]]] = {None: list(enumerate(elements))}

    def items(self, each: FieldPath | None) -> pl.Series:
        return pl.Series([record for record, _ in self._scope(each)], dtype=pl.UInt32)

    def cells(self, each: FieldPath | None, paths: Sequence[FieldPath]) -> Cells:
        rows = [
            (item, *values)
            for item, (_, element) in enumerate(self._scope(each))
            for values in product(*([_text(v) for v in self._finder.find(element, p.text)] or [None] for p in paths))
        ]
        schema = {"item": pl.UInt32, **{str(n): pl.String for n in range(len(paths))}}
        frame = pl.DataFrame(rows, schema=schema, orient="row")
        return Cells(frame["item"], {path: composed(frame[str(n)]) for n, path in enumerate(paths)})

    def unpaired(self, each: FieldPath | None, first: FieldPath, second: FieldPath) -> pl.Series | None:
        pairs = zip(*(_STEP.findall(path.text) for path in (first, second)), strict=False)
        shared = "".join(step for step, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        if not shared or not all(_PLAIN_PATH.fullmatch(path.text) for path in (first, second)):
            return None
        several = [at for at, (_, item) in enumerate(self._scope(each)) if len(self._finder.find(item, shared)) > 1]
        return pl.Series(several, dtype=pl.UInt32)

    def presence(self, each: FieldPath | None, path: FieldPath) -> Presence:
        scope = self._scope(each)
        if any(self._finder.find(element, path.text) for _, element in scope):
            return Presence.FOUND
        return Presence.ABSENT if scope else Presence.UNKNOWN

    def shapes(self, options: ShapeOptions) -> tuple[pl.Series, list[frozenset[Leaf]]]:
        distinct: dict[frozenset[Leaf], int] = {}
        shapes = (frozenset(_leaves(element, "", options)) for element in self._elements)
        numbered = [distinct.setdefault(shape, len(distinct)) for shape in shapes]
        return pl.Series(numbered, dtype=pl.UInt32), list(distinct)

    def sample(self, position: int) -> str:
        return etree.tostring(self._elements[position], encoding="unicode", with_tail=False)

    def _scope(self, each: FieldPath | None) -> list[tuple[int, Any]]:
        if each is not None and each not in self._scopes:
            self._scopes[each] = [
                (record, item)
                for record, element in enumerate(self._elements)
                for item in self._finder.elements(element, each.text)
            ]
        return self._scopes[each]


def _text(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}" if value == value else None
    return str(_STRING(value) if etree.iselement(value) else value).strip() or None


def _name(element: Any, tag: str) -> str:
    name = etree.QName(tag)
    prefixes = {**element.nsmap, "xml": "http://www.w3.org/XML/1998/namespace"}
    prefix = next((key for key, value in prefixes.items() if key and value == name.namespace), None)
    return f"{prefix}:{name.localname}" if prefix else name.localname


def _leaves(element: Any, above: str, options: ShapeOptions) -> Iterator[Leaf]:
    def leaf(path: str, text: str | None) -> Leaf:
        is_valued = path in options.value_nodes or path.rpartition("/")[2] in options.value_nodes
        return Leaf(path, "text" if text else "null", text if is_valued else None)

    if not len(element) and (_text(element) or not element.attrib):
        yield leaf(above.removesuffix("/") or ".", _text(element))
    for key, value in element.attrib.items():
        name = f"@{_name(element, key)}"
        if not {name, above + name} & set(options.stop_nodes):
            yield leaf(above + name, _text(value))
    for child in element:
        name = _name(child, child.tag)
        if not {name, above + name} & set(options.stop_nodes):
            yield from _leaves(child, f"{above}{name}/", options)
