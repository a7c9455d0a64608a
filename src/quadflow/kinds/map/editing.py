"""Changing the mappings in a spec's text, leaving every other line as it is."""

import re
import textwrap
from typing import Any

from quadflow.core.messages import suggest
from quadflow.errors import SpecError, UsageError
from quadflow.mapping.shapes.drafts import as_yaml
from quadflow.specs.document import parse_yaml


def with_mappings(text: str, file: str, mappings: list[dict[str, Any]]) -> str:
    document = parse_yaml(text, file)
    lines = text.splitlines()
    start = document.lines.get(("mappings",))
    if start is None:
        lines.append("mappings:")
        end = len(lines)
    else:
        lines[start - 1] = re.sub(r":\s*\[\s*\]", ":", lines[start - 1], count=1)
        later_keys = [line for place, line in document.lines.items() if len(place) == 1 and line > start]
        end = min(later_keys, default=len(lines) + 1) - 1
        while end > start and re.match(r"#|\s*\Z", lines[end - 1]):  # These belong to what follows.
            end -= 1
    indents = [match[1] for line in lines[start or end : end] if (match := re.match(r"( *)-(?: |\Z)", line))]
    added = "".join(map(as_yaml, mappings))
    lines[end:end] = textwrap.indent(added, indents[0] if indents else "  ").splitlines()
    meant = [*(document.value.get("mappings") or ()), *parse_yaml(added, file).value]
    return _checked(lines, text, file, document.value | {"mappings": meant})


def with_enabled(text: str, file: str, name: str, enabled: bool) -> str:
    document = parse_yaml(text, file)
    mappings = list(document.value.get("mappings") or ())
    names = [mapping["name"] for mapping in mappings]
    if name not in names:
        raise UsageError(f"{file} has no mapping {name!r}.{suggest(name, names)}")
    number, word, lines = names.index(name), str(enabled).lower(), text.splitlines()
    if line := document.lines.get(("mappings", number, "enabled")):
        lines[line - 1] = re.sub(r"(\benabled[\"']?\s*:\s*)[\"']?\w+[\"']?", rf"\g<1>{word}", lines[line - 1], count=1)
    else:
        line = document.lines.get(("mappings", number, "name"), 1)
        before, key, after = lines[line - 1].partition("name:")
        gap = ", " if "{" in before else "\n" + " " * len(before)
        lines[line - 1 : line] = f"{before}enabled: {word}{gap}{key}{after}".split("\n")
    mappings[number] = mappings[number] | {"enabled": word}
    return _checked(lines, text, file, document.value | {"mappings": mappings})


def _checked(lines: list[str], original: str, file: str, meant: Any) -> str:
    """Editing lines is safe only because the result is read back and compared with what was meant."""
    edited = ("\r\n" if "\r\n" in original else "\n").join([*lines, ""])
    try:
        is_sound = file.lower().endswith((".yaml", ".yml")) and parse_yaml(edited, file).value == meant
    except SpecError:
        is_sound = False
    if not is_sound:
        raise UsageError(f"Cannot change {file}, whose `mappings` are not a YAML list with dashes. Edit it by hand.")
    return edited
