"""How a spec names a function of the project's own. Light enough for DAG parsing."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from quadflow.core.models import Model, shorthand
from quadflow.specs.values import Iri


def _reference(text: str) -> str:
    if not re.fullmatch(r"(?:.+\.py|[\w.]+):\w+", text):
        raise ValueError(f"{text!r} does not name a function, as include/functions.py:clean does.")
    return text


Reference = Annotated[str, AfterValidator(_reference)]


def file_of(reference: str) -> str | None:
    """The project's file with a function, unless that is in an installed module."""
    module = reference.rpartition(":")[0]
    return module if module.endswith(".py") else None


class PythonSpec(Model):
    """The Python that stands for a function's IRI. Usually written as its `python` alone."""

    python: Reference
    """The function, as `path/file.py:name` or `module:name`."""
    parameters: dict[str, Iri] = Field(default_factory=dict)
    """The IRI of each of its parameters that is not called as the IRI's last part is."""
    columns: bool = False
    """Whether it takes and returns pandas Series rather than single values."""

    @property
    def file(self) -> str | None:
        return file_of(self.python)


Python = Annotated[PythonSpec, shorthand(lambda reference: {"python": reference}, PythonSpec)]
