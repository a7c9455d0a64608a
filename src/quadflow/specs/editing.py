"""Giving a spec's text a new value, while the lines that stay the same keep their layout and comments."""

import json
import re
import textwrap
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import yaml

from quadflow.errors import SpecError, UsageError
from quadflow.specs.document import parse_yaml


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def as_yaml(value: Any) -> str:
    return yaml.dump(_as_written(value), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30)


def rewritten(text: str, file: str, value: dict[str, Any]) -> str:
    """The text of a YAML or JSON file, changed so that it reads as `value`."""
    if file.lower().endswith(".json"):
        return json.dumps(value, indent=2, ensure_ascii=False) + "\n"
    old, new, plain = parse_yaml(text, file).value, _as_written(value), text.replace("\r\n", "\n")
    edited = plain = plain if plain.endswith("\n") else f"{plain}\n"
    root = yaml.compose(plain, Loader=_Composer)
    assert root
    edits = _Rewriter(plain).within(root, old, new)
    if edits is None:
        edits = [_Edit(root.start_mark.index, _end_of(root, plain), as_yaml(new).rstrip("\n"))]
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end))[::-1]:
        edited = edited[: edit.start] + edit.text + edited[edit.end :]
    # Editing text is safe only because the result is read back and compared with what was meant.
    try:
        is_sound = parse_yaml(edited, file).value == new
    except SpecError:
        is_sound = False
    if not is_sound:
        raise UsageError(f"This part of {file} is shared through a YAML anchor, so it has to be edited by hand.")
    return edited.replace("\n", "\r\n") if "\r\n" in text else edited


def _as_written(value: Any) -> Any:
    """With every scalar as text, as `parse_yaml` gives it."""
    if isinstance(value, dict):
        return {key: _as_written(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_written, value))
    return value if value is None or isinstance(value, str) else json.dumps(value)


class _Dumper(yaml.SafeDumper):
    # Specs read every scalar but null as text, so only what looks like null or a merge needs quotes.
    yaml_implicit_resolvers = {  # noqa: RUF012
        start: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for start, resolvers in yaml.SafeDumper.yaml_implicit_resolvers.items()
    }

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        """On one line, so that a remark can follow it."""
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> yaml.MappingNode:
        is_one_value = next(iter(mapping), None) in ("field", "iri") and len(mapping) <= 2
        return super().represent_mapping(tag, mapping, is_one_value)

    def serialize(self, node: yaml.Node) -> None:
        if isinstance(node, yaml.CollectionNode):  # Its entries may join a block, so it gets no braces.
            node.flow_style = False
        super().serialize(node)


class _Composer(yaml.BaseLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        """An alias is a node in its own place, and not the one that it refers to."""
        if not self.check_event(yaml.AliasEvent):
            return super().compose_node(parent, index)
        alias = self.get_event()  # type: ignore[no-untyped-call]
        return yaml.ScalarNode("", "", alias.start_mark, alias.end_mark)


def _end_of(node: yaml.Node, text: str) -> int:
    """Where a node's last character is. The parser's own mark lies behind the comments that follow a block."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return len(text[: node.end_mark.index].rstrip())


class _Rewriter:
    def __init__(self, text: str) -> None:
        self._text = text

    def within(self, node: yaml.Node, old: Any, new: Any) -> list[_Edit] | None:
        """The edits of a block's entries or items. None if the node has to be written anew as a whole."""
        if old == new:
            return []
        if not isinstance(node, yaml.CollectionNode) or node.flow_style or type(old) is not type(new) or not new:
            return None
        follows_dash = bool(self._before(node.start_mark.index).strip())  # Then its first line cannot be removed.
        if isinstance(node, yaml.SequenceNode):
            return None if follows_dash else list(self._items(node, old, new))
        return None if follows_dash and node.value[0][0].value not in new else list(self._entries(node, old, new))

    def _entries(self, node: yaml.Node, old: dict[str, Any], new: dict[str, Any]) -> Iterator[_Edit]:
        for key, value in node.value:
            start, name = key.start_mark.index, key.value
            if name in old and name not in new:
                yield self._removal(start, value)
            elif name in new:
                yield from self._change(start, value, old[name], new[name], {name: new[name]})
        written = {key.value for key, _ in node.value}
        if added := {name: new[name] for name in new if name not in written and (name, new[name]) not in old.items()}:
            yield self._addition(self._after(node), node.value[0][0].start_mark.index, added)

    def _items(self, node: yaml.Node, old: list[Any], new: list[Any]) -> Iterator[_Edit]:
        dashes = [self._text.rindex("-", 0, item.start_mark.index) for item in node.value]
        before, after = ([json.dumps(item, sort_keys=True) for item in items] for items in (old, new))
        for tag, low, high, new_low, new_high in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            if tag == "equal":
                continue
            paired = min(high - low, new_high - new_low)
            for place, item in zip(range(low, low + paired), new[new_low:], strict=False):
                yield from self._change(dashes[place], node.value[place], old[place], item, [item])
            yield from (self._removal(dashes[place], node.value[place]) for place in range(low + paired, high))
            if added := new[new_low + paired : new_high]:
                position = self._after(node.value[high - 1]) if high else dashes[0] - len(self._before(dashes[0]))
                yield self._addition(position, dashes[0], added)

    def _change(self, start: int, node: yaml.Node, old: Any, new: Any, whole: Any) -> list[_Edit]:
        """`whole` is the entry or item that begins at `start`, with its new value."""
        edits = self.within(node, old, new)
        if edits is not None:
            return edits
        first, _, rest = self._indented(whole, start).strip().partition("\n")
        end = _end_of(node, self._text)
        if not rest:
            return [_Edit(start, end, first)]
        remark = re.match(r"[^\n]*", self._text[end:])  # It stays on the first line.
        assert remark
        return [_Edit(start, end + remark.end(), f"{first}{remark[0]}\n{rest}")]

    def _removal(self, start: int, node: yaml.Node) -> _Edit:
        return _Edit(start - len(self._before(start)), self._after(node), "")

    def _addition(self, position: int, like: int, value: Any) -> _Edit:
        return _Edit(position, position, self._indented(value, like))

    def _indented(self, value: Any, like: int) -> str:
        """As YAML, in the column of the character at `like`."""
        return textwrap.indent(as_yaml(value), " " * len(self._before(like)))

    def _before(self, position: int) -> str:
        """What stands before a position on its line."""
        return self._text[self._text.rfind("\n", 0, position) + 1 : position]

    def _after(self, node: yaml.Node) -> int:
        """The start of the line after a node."""
        return self._text.index("\n", _end_of(node, self._text)) + 1
