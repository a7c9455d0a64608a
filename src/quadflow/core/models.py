"""The base of every spec model, and the shorthands that they share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, WithJsonSchema


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    def given(self, *keys: str) -> list[str]:
        """Those of the keys that have a value."""
        return [key for key in keys if getattr(self, key) is not None]

    def require_one(self, *keys: str) -> None:
        found = self.given(*keys)
        if len(found) != 1:
            wanted = ", ".join(f"`{self.spelling(key)}`" for key in keys)
            extra = f", not {' and '.join(f'`{self.spelling(key)}`' for key in found)}" if found else ""
            raise ValueError(f"give exactly one of {wanted}{extra}.")

    @classmethod
    def spelling(cls, attribute: str) -> str:
        """The key that stands for an attribute in a spec."""
        return cls.model_fields[attribute].alias or attribute


# Specs are loaded with every value as written, so `00501` and `no` stay text. Editors see numbers and booleans.
Scalar = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]


def shorthand(expand: Callable[[str], Any], model: Any) -> BeforeValidator:
    """Let plain text stand for a model."""
    return BeforeValidator(
        lambda value: expand(value) if isinstance(value, str) else value, json_schema_input_type=Scalar | model
    )


if TYPE_CHECKING:
    OneOrMore = list
else:

    class OneOrMore:
        """A list, whose brackets may be left out around a single item."""

        def __class_getitem__(cls, item):
            return Annotated[
                list[item],
                BeforeValidator(
                    lambda value: value if isinstance(value, list) else [value],
                    json_schema_input_type=item | list[item],
                ),
            ]
