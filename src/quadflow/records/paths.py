"""Paths to the fields of a record."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

_TOKEN = re.compile(
    r"""(?P<dot>\.)?(?:
        \[(?P<index>-?[0-9]{1,18})\] | (?P<spread>\[\]) | (?P<all>\[\*\]|\*(?=[.\[]|\Z))
        | \[(?P<double>"(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9A-Fa-f]{4})*")\] | \['(?P<single>(?:[^'\\]|\\.)*)'\]
        | (?P<name>[^.\[\]]+))""",
    re.VERBOSE,
)
# Facts about a record, which a mapping can use as if they were fields.
KEY, ROW, FILE = "$key", "$row", "$file"
FACTS = (KEY, ROW, FILE)
# As a path's last step, the place of a list's item among all such items of its record.
INDEX = "$index"


@dataclass(frozen=True)
class Spread:
    """Each element of a list. Any other value counts as a list of one."""


@dataclass(frozen=True)
class Children:
    """Each element of a list, or each member of an object."""

    # Steps that are equal walk in step with each other. JSONPath's wildcards never do, so each has its path here.
    owner: str = ""


@dataclass(frozen=True)
class Query:
    """A JSONPath with filters, slices, unions or descendants. It is only ever a path's first step."""

    text: str
    select: Callable[[Any], list[Any]] = field(compare=False, repr=False)  # What it finds in a parsed document.


Step = str | int | Spread | Children | Query
# A value in a JSON document, with the last key on the way to it. An item that a wildcard picks has none.
Found = tuple[str | None, Any]


@dataclass(frozen=True)
class FieldPath:
    text: str
    steps: tuple[Step, ...]
    may_find_nothing: bool = False  # As a path to records: whether a document may lack what it names.
    is_exact: bool = False  # As a column: whether letter case counts.
    reads_empty: bool = False  # As a column: whether an empty cell is an empty text, rather than no value.

    @property
    def counted(self) -> "FieldPath | None":
        """The list whose items this path counts, if it ends in `$index`."""
        return field_path(self.text.removesuffix(f".{INDEX}")) if self.text.endswith(f".{INDEX}") else None

    @property
    def column(self) -> str:
        """The path as a column's name in a table, where dots and brackets are plain text unless the whole is quoted."""
        keys = [step for step in self.steps if isinstance(step, str)]
        return keys[0] if len(keys) == 1 and self.text.startswith(('["', "['", "$.", "$[")) else self.text


def field_path(text: str) -> FieldPath:
    """A path such as `spec.count` or `parts[].sn`. Lists on the way are entered, with or without `[]`."""
    found = _steps(text)
    steps: list[Step] = []
    for step in [text] if found is None else found:
        if isinstance(step, str) and steps[-1:] != [Spread()]:
            steps.append(Spread())
        steps.append(step)
    return FieldPath(text, tuple(steps if steps[-1:] == [Spread()] else [*steps, Spread()]))


def values_at(document: Any, path: FieldPath) -> list[Any]:
    """The values that a path leads to in one parsed JSON document. Batches of records are walked by `Tree`."""
    found: list[Found] = [(None, document)]
    for step in path.steps:
        found = [child for key, value in found for child in follow(key, value, step)]
    return [value for _, value in found]


def follow(key: str | None, value: Any, step: Step) -> list[Found]:
    """Where one step leads from a value. Unless the step is a `Query`, only the value's top level need be parsed."""
    match step, value:
        case Query(), _:
            return [(None, selected) for selected in step.select(value)]
        case Spread(), _:
            return [(key, item) for item in value] if isinstance(value, list) else [(key, value)]
        case Children(), dict():
            return list(value.items())
        case Children(), list():
            return [(None, item) for item in value]
        case str(), dict() if step in value:
            return [(step, value[step])]
        case int(), list() if -len(value) <= step < len(value):
            return [(key, value[step])]
    return []


def spell_key(key: str) -> str:
    """A key as one step of a path, with its leading dot."""
    is_plain = key not in (*FACTS, INDEX, "", "*", "$") and not re.search(r"[.\[\]{}]", key)
    return f".{key}" if is_plain else f"[{json.dumps(key, ensure_ascii=False)}]"


def _steps(text: str) -> list[Step] | None:
    position = start = 1 if text == "$" or text.startswith(("$.", "$[")) else 0
    steps: list[Step] = []
    while position < len(text):
        token = _TOKEN.match(text, position)
        if not token or (token["name"] and position > start and not token["dot"]):
            return None
        if token["index"]:
            steps.append(int(token["index"]))
        elif token["spread"] or token["all"]:
            steps.append(Spread() if token["spread"] else Children())
        elif token["double"]:
            steps.append(json.loads(token["double"], strict=False))
        else:
            steps.append(token["name"] or re.sub(r"\\(.)", r"\1", token["single"]))
        position = token.end()
    return steps
