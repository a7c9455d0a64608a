"""Reading nodegroups from JSON, from files, and from the project's store."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from quadflow.core.files import missing_file
from quadflow.core.messages import excerpt, suggest
from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.semtk.nodegroups.document import Document, NodeItem, PropertyItem
from quadflow.semtk.nodegroups.model import Item, Link, Mode, Node, Nodegroup, Property

STORE_FOLDER = "include/nodegroups"
_MODES: list[Mode] = ["required", "optional", "minus", "required"]
_SHARED = [own.name for own in fields(Item) if own.name not in ("variable", "union")]
# SemTK's parser lets a comma pass before a closing bracket, and files that rely on it exist.
_LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])')


@dataclass(frozen=True)
class NodegroupStore:
    """A folder with a file `ID.json` for each nodegroup."""

    project: Path

    @property
    def ids(self) -> list[str]:
        return sorted(path.stem for path in (self.project / STORE_FOLDER).glob("*.json"))

    def file(self, reference: str) -> str | None:
        """The file of an id in the store, or of a path in the project that ends in `.json`."""
        is_there = (self.project / reference).is_file() if is_path(reference) else reference in self.ids
        return file_of(reference) if is_there else None

    def get(self, reference: str) -> Nodegroup:
        if file := self.file(reference):
            return read_nodegroup(load_json(InputFile(file, self.project / file)), file)
        if is_path(reference):
            raise DataError(missing_file(self.project, reference))
        raise DataError(f"{STORE_FOLDER}/ has no nodegroup {reference!r}.{suggest(reference, self.ids)}")


def is_path(reference: str) -> bool:
    return reference.lower().endswith(".json")


def file_of(reference: str) -> str:
    """Where in a project a nodegroup would be, by its id or path."""
    return reference if is_path(reference) else f"{STORE_FOLDER}/{reference}.json"


def load_json(file: InputFile) -> Any:
    try:
        return json.loads(_LAST_COMMA.sub(r"\1", file.text()))
    except json.JSONDecodeError as error:
        raise DataError(f"{file.name}, line {error.lineno}: not valid JSON: {error.msg}.") from error
    except RecursionError:
        raise DataError(f"{file.name} is nested too deeply to be a nodegroup.") from None


def read_nodegroup(value: Any, name: str) -> Nodegroup:
    """From a whole document or a bare `sNodeGroup`. The connection saved in it is never used."""
    if not isinstance(value, dict) or not value.keys() & {"sNodeGroup", "sNodeList"}:
        raise DataError(f"{name} is not a nodegroup: it has no `sNodeGroup`.")
    try:
        document = Document.model_validate(value if "sNodeGroup" in value else {"sNodeGroup": value})
    except ValidationError as error:
        raise DataError("\n".join(_faults(error, name))) from None
    graph = document.graph
    unions = {branch: union for union, branches in graph.unions.items() for branch in branches}
    nodes = tuple(_node(item, unions) for item in graph.nodes)
    links = tuple(link for item in graph.nodes for link in _links(item, unions))
    variables = [node.variable for node in nodes]
    faults = [f"two nodes are called {own}" for own in dict.fromkeys(variables) if variables.count(own) > 1]
    faults += [f"{own.subject} links to {own.object}, which is no node" for own in links if own.object not in variables]
    faults += [f"the union branch {branch!r} is no node, property or link" for branch in unions]
    if faults:
        raise DataError("\n".join(f"{name}: {fault}." for fault in faults))
    order = tuple((own.variable, own.func.upper() == "DESC") for own in graph.order_by)
    limit, offset = max(graph.limit, 0), max(graph.offset, 0)
    return Nodegroup(name, nodes, links, limit, offset, order, graph.group_by, graph.column_order, document.import_spec)


def _faults(error: ValidationError, name: str) -> Iterator[str]:
    for detail in error.errors()[:10]:
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in detail["loc"])
        found = "" if detail["type"] in ("missing", "value_error") else f" Found {excerpt(detail['input'])}."
        yield f"{name}: {place[1:]}: {detail['msg'].removeprefix('Value error, ')}.{found}"


def _node(item: NodeItem, unions: dict[str, str]) -> Node:
    """Takes the branches that it finds out of `unions`."""
    return Node(
        **_asked(item),
        variable=item.variable,
        union=unions.pop(item.variable, None),
        cls=item.cls,
        type_returned=item.type_returned,
        properties=tuple(
            Property(
                **_asked(own),
                variable=own.variable or f"{item.variable}__{number}",
                union=unions.pop(f"{item.variable}|{own.predicate}", None),
                predicate=own.predicate,
                types=(own.types,) if isinstance(own.types, str) else own.types,
                mode=_MODES[own.mode],
                must_exist=own.mode == 3,
            )
            for number, own in enumerate(item.properties)
        ),
    )


def _asked(item: NodeItem | PropertyItem) -> dict[str, Any]:
    return {name: getattr(item, name) for name in _SHARED}


def _links(item: NodeItem, unions: dict[str, str]) -> Iterator[Link]:
    for own in item.links:
        modes = [own.modes] * len(own.targets) if isinstance(own.modes, int) else own.modes
        for number, target in enumerate(own.targets):
            mode = modes[number] if number < len(modes) else 0
            qualifier = own.qualifiers[number] if number < len(own.qualifiers) else ""
            branch = f"{item.variable}|{own.predicate}|{target}"
            backward = unions.pop(f"{branch}|true", None)
            union = backward or unions.pop(f"{branch}|false", None)
            reverse = bool(backward) if union else mode < 0
            yield Link(item.variable, own.predicate, target, _MODES[abs(mode)], reverse, qualifier, union)
