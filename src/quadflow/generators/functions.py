"""Python functions as generators. They take a pandas frame of texts for each input, and return a frame."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, time
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import polars as pl

from quadflow.core.messages import excerpt
from quadflow.core.text import InputFile
from quadflow.core.user_code import described, module_file, public_functions
from quadflow.errors import DataError, TransientError
from quadflow.semtk.envelopes import FailedCall
from quadflow.semtk.nodegroups.reading import load_json
from quadflow.semtk.protocol import Tables, text_table

if TYPE_CHECKING:
    import pandas as pd

_NODEGROUPS = "nodegroups"


@dataclass(frozen=True)
class PythonGenerator:
    function: Callable[..., "pd.DataFrame"]
    module: ModuleType

    def generate(self, tables: Tables) -> pl.DataFrame:
        """Call the function. Whatever it raises becomes a `FailedCall`, but for a `TransientError`."""
        import pandas as pd  # Slow to import, and only functions need it.

        parameters = inspect.signature(self.function).parameters.values()
        named = [
            parameter
            for parameter in parameters
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        ]
        size = max(tables, default=0)
        if not any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
            size = min(size, len(named))
        indexes = range(1, max(size, sum(parameter.default is parameter.empty for parameter in named)) + 1)
        if lacking := [index for index in indexes if index not in tables]:
            raise FailedCall(f"it was given no table {lacking[0]}")
        frames = [pd.DataFrame(tables[index].to_dict(as_series=False), dtype="str") for index in indexes]
        try:
            result = self.function(*frames)
        except TransientError:
            raise
        except Exception as error:
            raise FailedCall(described(error, self.module.__file__)) from error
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


def source_files(reference: str, project: Path) -> list[Path]:
    """A function's module and the nodegroups beside it, found without running it."""
    module = module_file(reference, project)
    return [module, *sorted((module.parent / _NODEGROUPS).glob("*.json"))] if module else []


def generators_in(module: ModuleType) -> dict[str, PythonGenerator]:
    return {name: PythonGenerator(function, module) for name, function in public_functions(module).items()}


def _as_text(frame: "pd.DataFrame") -> pl.DataFrame:
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise DataError(f"it returned the column {next(name for name in names if names.count(name) > 1)!r} twice")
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
