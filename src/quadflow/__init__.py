"""Keeps RDF knowledge graphs up to date with Apache Airflow."""

from importlib import import_module
from typing import TYPE_CHECKING

from quadflow.errors import DataError, NotBuiltError, QuadflowError, SpecError, TransientError, UsageError

if TYPE_CHECKING:
    from quadflow.project import Project, Result

__all__ = [
    "DataError",
    "NotBuiltError",
    "Project",
    "QuadflowError",
    "Result",
    "SpecError",
    "TransientError",
    "UsageError",
]

if not TYPE_CHECKING:  # Or type checkers would accept any name.

    def __getattr__(name: str) -> object:
        """Every task and command imports this package, and few of them use the API."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("quadflow.project"), name)
