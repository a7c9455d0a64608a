"""Adding mappings to a spec's text, leaving every other line as it is."""

import re
import textwrap
from typing import Any

from quadflow.errors import SpecError, UsageError
from quadflow.rules.drafts import as_yaml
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
    lines[end:end] = textwrap.indent("".join(map(as_yaml, mappings)), indents[0] if indents else "  ").splitlines()
    edited = ("\r\n" if "\r\n" in text else "\n").join([*lines, ""])
    try:
        after = parse_yaml(edited, file).value
        is_sound = after | {"mappings": after["mappings"][: -len(mappings)]} == document.value | {
            "mappings": document.value.get("mappings") or []
        }
    except (SpecError, KeyError, TypeError):
        is_sound = False
    if not is_sound:
        raise UsageError(f"Cannot add to {file}, whose `mappings` are not a list with dashes. Paste the draft in.")
    return edited
