"""The two small languages within YARRRML's texts: templates with `$(references)`, and calls such as `f(a = $(x))`."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from quadflow.mapping.readers.rml.triples_maps import DEEPEST_CALL, Reference

_IN_TEMPLATE = re.compile(r"\\[$()\\]|\$\{\w+\}|\$\(|[()]|[^\\$()]+|.", re.DOTALL)
_IN_CALL = re.compile(r"""\\.|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[(),]""", re.DOTALL)
_CALL = re.compile(r"\s*(?P<function>[\w.-]*:[^\s()$]+|equal)\s*\((?P<arguments>.*)\)\s*", re.DOTALL)
_ARGUMENT = re.compile(r"\s*(?P<parameter>[^\s=()]+)\s*=\s*(?P<value>.*?)\s*", re.DOTALL)


def pieces_of(text: str, external: Mapping[str, str], reference: Callable[[str], Reference]) -> list[str | Reference]:
    """The constant pieces and the references, with external values filled in. Raises `ValueError` if malformed."""
    pieces: list[str | Reference] = [""]
    name, depth = "", 0
    for token in _IN_TEMPLATE.findall(text):
        plain = token[1] if len(token) == 2 and token[0] == "\\" else token
        if not depth and token == "$(":
            name, depth = "", 1
        elif not depth and token.startswith("${"):
            pieces[-1] = f"{pieces[-1]}{external.get(token[2:-1], token)}"
        elif not depth:
            pieces[-1] = f"{pieces[-1]}{plain}"
        elif depth := depth + (token in ("(", "$(")) - (token == ")"):
            name += plain
        elif name.startswith("_") and name[1:] in external:
            pieces[-1] = f"{pieces[-1]}{external[name[1:]]}"
        elif name:
            pieces += [reference(re.sub(r"\A\\_", "_", name)), ""]
        else:
            raise ValueError(f"{text!r} has an empty $()")
    if depth:
        raise ValueError(rf"a $( in {text!r} is not closed. Write \( or \) for a bracket that has no partner")
    return [piece for piece in pieces if piece]


def inline_call(text: str, depth: int = 0) -> dict[str, Any] | None:
    """A call on one line, as the keys `function` and `parameters` would state it. None for any other text."""
    call = _CALL.fullmatch(text)
    if not call:
        return None
    if depth > DEEPEST_CALL:
        raise ValueError(f"functions are nested more than {DEEPEST_CALL} levels deep")
    parameters = []
    for written in _between_commas(call["arguments"]):
        argument = _ARGUMENT.fullmatch(written)
        if not argument:
            raise ValueError(f"write the argument {written.strip()!r} of {call['function']} as `parameter = value`")
        parameter, value = argument["parameter"], argument["value"]
        if ":" not in parameter and call["function"] != "equal":  # It is in its function's namespace.
            parameter = re.sub(r"[^:#/]*\Z", "", call["function"], count=1) + parameter
        if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
            parameters.append([parameter, value[1:-1].replace(f"\\{value[0]}", value[0])])
        else:
            parameters.append([parameter, inline_call(value, depth + 1) or value])
    return {"function": call["function"], "parameters": parameters}


def _between_commas(text: str) -> list[str]:
    parts, start, depth = [], 0, 0
    for token in _IN_CALL.finditer(text):
        depth += (token[0] == "(") - (token[0] == ")")
        if token[0] == "," and not depth:
            parts.append(text[start : token.start()])
            start = token.end()
    return [*parts, text[start:]] if text.strip() else []
