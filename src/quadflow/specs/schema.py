"""The JSON Schema of spec files, for editors."""

from typing import Any

from pydantic.json_schema import models_json_schema

from quadflow.specs.project import Registry


def json_schema(registry: Registry) -> dict[str, Any]:
    models = {kind: registry.model(kind) for kind in registry.kinds}
    references, definitions = models_json_schema([(model, "validation") for model in models.values()])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "quadflow spec",
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"enum": list(models)}},
        # With `if`, an editor shows the errors of the stated kind alone.
        "allOf": [
            {"if": {"properties": {"kind": {"const": kind}}}, "then": references[model, "validation"]}
            for kind, model in models.items()
        ],
        **definitions,
    }
