"""Python functions as generators. They take a pandas frame of texts for each input, and return a frame."""

import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, time
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import polars as pl

from quadflow.errors import DataError, TransientError, UsageError, excerpt, suggest
from quadflow.generators.envelopes import Failure
from quadflow.generators.nodegroups.reading import load_json
from quadflow.generators.protocol import Tables, text_table
from quadflow.text import InputFile

if TYPE_CHECKING:
    import pandas as pd

_NODEGROUPS = "nodegroups"


@dataclass(frozen=True)
class PythonGenerator:
    function: Callable[..., "pd.DataFrame"]
    module: ModuleType

    def generate(self, tables: Tables) -> pl.DataFrame:
        """Raises `Failure` for whatever the function raises, unless that is a `TransientError`."""
        import pandas as pd  # Slow to import, and only functions need it.

        parameters = inspect.signature(self.function).parameters.values()
        named = [own for own in parameters if own.kind in (own.POSITIONAL_ONLY, own.POSITIONAL_OR_KEYWORD)]
        size = max(tables, default=0)
        if not any(own.kind is own.VAR_POSITIONAL for own in parameters):
            size = min(size, len(named))
        indexes = range(1, max(size, sum(own.default is own.empty for own in named)) + 1)
        if lacking := [index for index in indexes if index not in tables]:
            raise Failure(f"it was given no table {lacking[0]}")
        frames = [pd.DataFrame(tables[index].to_dict(as_series=False), dtype="str") for index in indexes]
        try:
            result = self.function(*frames)
        except TransientError:
            raise
        except Exception as error:
            raise Failure(f"{type(error).__name__}: {error}{self._place(error)}") from error
        if not isinstance(result, pd.DataFrame):
            raise DataError(f"it returned a {type(result).__name__}, not a pandas DataFrame")
        # A named index, as `groupby` leaves it, holds columns too.
        has_keys = all(name is not None and name not in result.columns for name in result.index.names)
        return _as_text(result.reset_index() if has_keys else result)

    def nodegroup(self, nodegroup_id: str) -> Any:
        """The JSON in `nodegroups/ID.json` beside the module, if there is such a file."""
        folder = Path(self.module.__file__).parent / _NODEGROUPS if self.module.__file__ else None
        paths = [path for path in folder.glob("*.json") if path.stem == nodegroup_id] if folder else []
        return load_json(InputFile(paths[0].name, paths[0])) if paths else None

    def _place(self, error: Exception) -> str:
        frames = inspect.getinnerframes(error.__traceback__, 0) if error.__traceback__ else []
        own = [frame for frame in frames if frame.filename == self.module.__file__]
        return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""


def load_module(reference: str, project: Path) -> ModuleType:
    """A `.py` file of the project, or an installed module."""
    path = project / reference
    if reference.endswith(".py") and not path.is_file():
        others = sorted(other.name for other in path.parent.glob("*.py"))
        raise UsageError(f"There is no file {reference}.{suggest(path.name, others)}")
    try:
        if not reference.endswith(".py"):
            return importlib.import_module(reference)
        module = ModuleType(f"quadflow_generator_{hashlib.sha256(bytes(path)).hexdigest()[:16]}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module  # Dataclasses look for their module there.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        return module
    except Exception as error:
        raise UsageError(f"{reference} cannot be loaded: {type(error).__name__}: {error}.") from error


def load_function(reference: str, project: Path) -> PythonGenerator:
    """From `file.py:name` or `module:name`."""
    place, _, name = reference.rpartition(":")
    module = load_module(place, project)
    if not callable(function := getattr(module, name, None)):
        raise UsageError(f"{place} has no function {name!r}.{suggest(name, generators_in(module))}")
    return PythonGenerator(function, module)


def source_files(reference: str, project: Path) -> list[Path]:
    """A function's module and the nodegroups beside it, found without running it."""
    place = reference.rpartition(":")[0]
    try:
        module = project / place if place.endswith(".py") else Path(getattr(find_spec(place), "origin", None) or "")
    except (ImportError, ValueError):
        return []
    return [module, *sorted((module.parent / _NODEGROUPS).glob("*.json"))] if module.is_file() else []


def generators_in(module: ModuleType) -> dict[str, PythonGenerator]:
    """The functions in its `__all__`, or else the public ones that it defines."""
    functions = {name: own for name, own in vars(module).items() if inspect.isfunction(own)}
    public = [name for name, own in functions.items() if own.__module__ == module.__name__ and name[0] != "_"]
    names = getattr(module, "__all__", public)
    return {name: PythonGenerator(functions[name], module) for name in names if name in functions}


def _as_text(frame: "pd.DataFrame") -> pl.DataFrame:
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise DataError(f"it returned the column {next(own for own in names if names.count(own) > 1)!r} twice")
    columns = []
    for position, name in enumerate(names):
        column = frame.iloc[:, position]
        # Python's floats would show a 32-bit 0.1 as 0.10000000149011612.
        values = map(float, column.astype(str).fillna("nan")) if column.dtype == "float32" else column.tolist()
        cells = zip(values, column.isna().tolist(), strict=True)
        texts = [None if is_absent else _text(cell, name) for cell, is_absent in cells]
        columns.append(pl.Series(name, texts, pl.String))
    return text_table(pl.DataFrame(columns))


def _text(value: object, column: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Iterable):
        raise DataError(f"its column {column!r} holds {excerpt(value)}. Give each value a row, as `explode` does")
    if isinstance(value, bool):
        return str(value).lower()
    # One missing value turns a column of whole numbers into floats, which round the long ones.
    if isinstance(value, float) and 2**53 <= abs(value) <= 2**64:
        raise DataError(f"its column {column!r} holds the float {value:.0f}, which may be rounded. Use Int64 or text")
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return value.isoformat() if isinstance(value, date | time) else str(value)
