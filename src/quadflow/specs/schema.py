"""The JSON Schema of spec files, for editors."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core.core_schema import ModelSchema

from quadflow.core.models import Model
from quadflow.specs.folder import Dialects


class WithDocstrings(GenerateJsonSchema):
    """Describes each key by the text below its field. Pydantic would read those on import, in every DAG parse."""

    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        described, model = super().model_schema(schema), schema["cls"]
        for base in reversed(model.__mro__[: model.__mro__.index(Model)]):
            for pair in pairwise(ast.iter_child_nodes(ast.parse(inspect.getsource(base)).body[0])):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        described["properties"][model.spelling(name)]["description"] = inspect.cleandoc(text)
        return described


def json_schema(dialects: Dialects) -> dict[str, Any]:
    models = {kind: dialects.model(kind) for kind in dialects.models}
    references, definitions = models_json_schema(
        [(model, "validation") for model in models.values()], schema_generator=WithDocstrings
    )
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
