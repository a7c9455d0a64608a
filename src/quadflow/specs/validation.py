"""Checking a document against its model, and wording what pydantic finds."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from quadflow.core.messages import excerpt, suggest
from quadflow.core.models import Model
from quadflow.errors import SpecError
from quadflow.rdf.vocabulary import PREFIXES
from quadflow.specs.document import Document, Location

M = TypeVar("M", bound=Model)

_EXPECTED = {
    "string_type": "a single value",
    "list_type": "a list",
    "dict_type": "keys with values",
    "model_type": "keys with values",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number",
    "float_type": "a number",
}


@dataclass(frozen=True)
class Surroundings:
    """What validators know beyond their own value. Checking names there lets all errors come at once."""

    prefixes: dict[str, str]
    spec_names: Collection[str]
    root: Path
    shared_prefixes: Mapping[str, str]


def validate(
    document: Document, model: type[M], spec_names: Collection[str], root: Path, shared_prefixes: Mapping[str, str] = {}
) -> M:
    declared = document.value.get("prefixes")
    prefixes = {key: str(value) for key, value in declared.items()} if isinstance(declared, dict) else {}
    surroundings = Surroundings({**PREFIXES, **shared_prefixes, **prefixes}, spec_names, root, shared_prefixes)
    try:
        valid = model.model_validate(document.value, context=surroundings)
    except ValidationError as error:
        found = [document.problem(detail["loc"], _message(detail, model)) for detail in error.errors()]
        raise SpecError([*document.problems, *found]) from None
    if document.problems:
        raise SpecError(document.problems)
    return valid


def _message(detail: ErrorDetails, model: type[Model]) -> str:
    kind, found = detail["type"], detail["input"]
    if kind == "extra_forbidden":
        return "unknown key." + suggest(str(detail["loc"][-1]), _keys_at(model, detail["loc"][:-1]))
    if kind == "missing":
        return f"the key `{detail['loc'][-1]}` is missing."
    if kind == "value_error":
        return str(detail["ctx"]["error"])
    expected = _EXPECTED.get(kind) or detail.get("ctx", {}).get("expected")
    if not expected:
        return f"found {_describe(found)}. {detail['msg']}."
    is_bare_template = isinstance(found, dict) and list(found.values()) == [None]
    hint = " Put quotes around a value that starts with {." if is_bare_template else ""
    return f"expected {expected}, found {_describe(found)}.{hint}"


def _describe(value: Any) -> str:
    if value is None:
        return "nothing"
    return "a list" if isinstance(value, list) else "keys with values" if isinstance(value, dict) else excerpt(value)


def _keys_at(model: type[Model], location: Location) -> list[str]:
    steps = list(location)
    while steps:
        model.model_rebuild()  # Until then, a model that is declared further down is known only by its name.
        fields = {model.spelling(name): field for name, field in model.model_fields.items()}
        annotation = fields[str(steps.pop(0))].annotation
        model, depth = _model_in(annotation) or (model, 0)
        del steps[:depth]
    return [model.spelling(name) for name in model.model_fields]


def _model_in(annotation: Any) -> tuple[type[Model], int] | None:
    """The model inside a field's type, and how many lists and mappings lie around it."""
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation, 0
    is_container = getattr(annotation, "__origin__", None) in (list, dict)
    for argument in get_args(annotation):
        if inner := _model_in(argument):
            return inner[0], inner[1] + is_container
    return None
