"""Prints reference.md from the spec models."""

import json
from collections.abc import Iterator

from quadflow.runtime.registry import dialects
from quadflow.specs.schema import WithDocstrings


def title(name: str) -> str:
    return name.removesuffix("Spec")


def describe(schema: dict, anchors: dict[str, str]) -> list[str]:
    """The forms that a value may take."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return [f"[{title(name)}](#{anchors[name]})"]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        forms = list(dict.fromkeys(form for option in options for form in describe(option, anchors)))
        lists = [form for form in forms if form.startswith("list of ")]
        single = " or ".join(form for form in forms if form not in lists)
        return [f"{single}, or a list"] if lists == [f"list of {single}"] else forms
    if "enum" in schema or "const" in schema:
        return [f"`{value}`" for value in schema.get("enum") or [schema["const"]]]
    kind = schema.get("type", "any")
    if kind == "array":
        return [f"list of {' or '.join(describe(schema.get('items', {}), anchors))}"]
    if kind == "object":
        values = schema.get("additionalProperties")
        return [f"keys, each with {' or '.join(describe(values, anchors))}" if isinstance(values, dict) else "keys"]
    return [] if kind == "null" else ["text" if kind == "string" or isinstance(kind, list) else kind]


def table(schema: dict, anchors: dict[str, str]) -> Iterator[str]:
    yield f"{schema.get('description', '')}\n\n| Key | Value | Meaning |\n|---|---|---|".lstrip()
    for key, value in schema["properties"].items():
        meaning = " ".join(value.get("description", "").split()).replace("|", r"\|")
        if key in schema.get("required", ()):
            meaning = f"Required. {meaning}"
        elif (default := value.get("default")) not in (None, "", False):
            meaning += f" Default: `{default if isinstance(default, str) else json.dumps(default)}`."
        if key != "kind":
            yield f"| `{key}` | {' or '.join(describe(value, anchors))} | {meaning.strip()} |"


def reference() -> str:
    lines = ["# Spec reference", "", "Generated from the spec models by `make docs`."]
    lines += ["A part that several kinds share stands under the first of them."]
    homes: dict[str, str] = {}  # For each part's schema, the first kind that has it.
    for kind in dialects().models:
        schema = dialects().model(kind).model_json_schema(schema_generator=WithDocstrings)
        parts = schema.get("$defs", {})
        home_of = {name: homes.setdefault(json.dumps(part), kind) for name, part in parts.items()}
        anchors = {name: f"{home}-{title(name).lower()}" for name, home in home_of.items()}
        lines += ["", f"## kind: {kind}", "", *table(schema, anchors)]
        for name, part in parts.items():
            if home_of[name] == kind:
                body = table(part, anchors) if "properties" in part else [" or ".join(describe(part, anchors))]
                lines += ["", f"### {kind}: {title(name)}", "", *body]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
