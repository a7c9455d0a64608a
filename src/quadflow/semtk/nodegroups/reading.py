"""Reading nodegroups from JSON, from files, and from the project's store."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from quadflow.core.files import missing_file
from quadflow.core.hashing import fingerprint
from quadflow.core.messages import excerpt, suggest
from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.semtk.nodegroups.document import NodegroupDocument, NodeItem, PropertyItem
from quadflow.semtk.nodegroups.model import (
    Item,
    Mode,
    Nodegroup,
    NodegroupLink,
    NodegroupNode,
    OrderedVariable,
    Property,
)

STORE_FOLDER = "include/nodegroups"
_MODES: list[Mode] = ["required", "optional", "minus", "required"]
_SHARED = [field.name for field in fields(Item) if field.name not in ("variable", "union")]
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
    """A nodegroup from a whole document or a bare `sNodeGroup`. The connection saved in it is never used."""
    if not isinstance(value, dict) or not value.keys() & {"sNodeGroup", "sNodeList"}:
        raise DataError(f"{name} is not a nodegroup: it has no `sNodeGroup`.")
    try:
        document = NodegroupDocument.model_validate(value if "sNodeGroup" in value else {"sNodeGroup": value})
    except ValidationError as error:
        raise DataError("\n".join(_problems(error, name))) from None
    graph = document.graph
    unions = {branch: union for union, branches in graph.unions.items() for branch in branches}
    nodes = tuple(_node(item, unions) for item in graph.nodes)
    links = tuple(link for item in graph.nodes for link in _links(item, unions))
    variables = [node.variable for node in nodes]
    problems = [f"two nodes are called {twice}" for twice in dict.fromkeys(variables) if variables.count(twice) > 1]
    problems += [
        f"{link.subject} links to {link.object}, which is no node" for link in links if link.object not in variables
    ]
    problems += [f"the union branch {branch!r} is no node, property or link" for branch in unions]
    if problems:
        raise DataError("\n".join(f"{name}: {problem}." for problem in problems))
    return Nodegroup(
        name,
        nodes,
        links,
        limit=max(graph.limit, 0),
        offset=max(graph.offset, 0),
        order_by=tuple(OrderedVariable(order.variable, order.func.upper() == "DESC") for order in graph.order_by),
        group_by=graph.group_by,
        column_order=graph.column_order,
        query_type=graph.query_type,
        import_spec=document.import_spec,
        fingerprint=fingerprint(document),
    )


def _problems(error: ValidationError, name: str) -> Iterator[str]:
    for detail in error.errors()[:10]:
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in detail["loc"])
        found = "" if detail["type"] in ("missing", "value_error") else f" Found {excerpt(detail['input'])}."
        yield f"{name}: {place[1:]}: {detail['msg'].removeprefix('Value error, ')}.{found}"


def _node(item: NodeItem, unions: dict[str, str]) -> NodegroupNode:
    """A node with its properties. It removes the branches that it finds from `unions`, so that strays remain."""
    return NodegroupNode(
        **_asked(item),
        variable=item.variable,
        union=unions.pop(item.variable, None),
        cls=item.cls,
        type_returned=item.type_returned,
        constructed=item.constructed,
        properties=tuple(
            Property(
                **_asked(listed),
                variable=listed.variable or f"{item.variable}__{number}",
                union=unions.pop(f"{item.variable}|{listed.predicate}", None),
                predicate=listed.predicate,
                types=(listed.types,) if isinstance(listed.types, str) else listed.types,
                mode=_MODES[listed.mode],
                must_exist=listed.mode == 3,
            )
            for number, listed in enumerate(item.properties)
        ),
    )


def _asked(item: NodeItem | PropertyItem) -> dict[str, Any]:
    return {name: getattr(item, name) for name in _SHARED}


def _links(item: NodeItem, unions: dict[str, str]) -> Iterator[NodegroupLink]:
    """The links that start at a node. Like `_node`, it removes the branches that it finds from `unions`."""
    for link in item.links:
        modes = [link.modes] * len(link.targets) if isinstance(link.modes, int) else link.modes
        for number, target in enumerate(link.targets):
            mode = modes[number] if number < len(modes) else 0
            qualifier = link.qualifiers[number] if number < len(link.qualifiers) else ""
            branch = f"{item.variable}|{link.predicate}|{target}"
            backward = unions.pop(f"{branch}|true", None)
            union = backward or unions.pop(f"{branch}|false", None) or unions.pop(branch, None)
            reverse = bool(backward) if union else mode < 0
            yield NodegroupLink(item.variable, link.predicate, target, _MODES[abs(mode)], reverse, qualifier, union)
