"""Loading users' Python: converters, generators and the functions of mappings."""

import hashlib
import importlib
import inspect
import sys
import traceback
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from quadflow.core.files import missing_file
from quadflow.core.messages import suggest
from quadflow.core.redaction import masked
from quadflow.errors import UsageError

_LONGEST_MESSAGE = 500


def load_module(reference: str, project: Path) -> ModuleType:
    """A `.py` file of the project, or an installed module."""
    path = project / reference
    if reference.endswith(".py") and (problem := missing_file(project, reference)):
        raise UsageError(problem)
    try:
        if not reference.endswith(".py"):
            return importlib.import_module(reference)
        module = ModuleType(f"quadflow_user_code_{hashlib.sha256(bytes(path)).hexdigest()[:16]}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module  # Dataclasses look for their module there.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        return module
    except Exception as error:
        raise UsageError(f"{reference} cannot be loaded: {described(error, str(path))}.") from error


def load_function(reference: str, project: Path) -> tuple[Callable[..., Any], ModuleType]:
    """The function that `file.py:name` or `module:name` refers to, and its module."""
    place, _, name = reference.rpartition(":")
    module = load_module(place, project)
    if not callable(function := getattr(module, name, None)):
        raise UsageError(f"{place} has no function {name!r}.{suggest(name, public_functions(module))}")
    return function, module


def module_file(reference: str, project: Path) -> Path | None:
    """The file of a function's module, found without running it."""
    place = reference.rpartition(":")[0]
    try:
        file = project / place if place.endswith(".py") else Path(getattr(find_spec(place), "origin", None) or "")
    except (ImportError, ValueError):
        return None
    return file if file.is_file() else None


def public_functions(module: ModuleType) -> dict[str, Callable[..., Any]]:
    """The functions in a module's `__all__`, or else those that it defines without a leading underscore."""
    functions = {name: member for name, member in vars(module).items() if inspect.isfunction(member)}
    defined = [name for name, function in functions.items() if function.__module__ == module.__name__]
    public = [name for name in defined if not name.startswith("_")]
    return {name: functions[name] for name in getattr(module, "__all__", public) if name in functions}


def described(error: Exception, file: str | None) -> str:
    """An error's type and message, with the last line of the user's file that its traceback passes through."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {masked(str(error))[:_LONGEST_MESSAGE]}{place}"
