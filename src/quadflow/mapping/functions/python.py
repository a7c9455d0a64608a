"""The project's own functions: finding their code, and calling them on the distinct values of a batch."""

import ast
import inspect
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from datetime import date, time
from decimal import Decimal
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from quadflow.core.hashing import fingerprint
from quadflow.core.user_code import described, load_function, module_file
from quadflow.errors import UsageError
from quadflow.mapping.functions.function import TEXTS, Computed, Function, Kind
from quadflow.mapping.model import Call, Mapping, Python, Several, find
from quadflow.records.batch import TYPE

_ONE_AT_A_TIME = threading.RLock()  # Batches are mapped in threads, for which users' code need not be written.


class _Loaded(NamedTuple):
    function: Callable[..., Any]
    file: str | None
    keywords: tuple[str, ...]
    defaults: tuple[Any, ...]  # For each argument; `inspect.Parameter.empty` where it needs a value.


class _Result(NamedTuple):
    texts: list[str] | None = None
    type: str | None = None
    reason: str | None = None


def in_project(mapping: Mapping, project: Path) -> Mapping:
    """The mapping, ready to call its Python functions, and with their code in its fingerprint. It runs none of it."""
    references = sorted({function.reference for function in find(Python, mapping)})
    if not references:
        return mapping
    digests = {reference: fingerprint(*_sources(reference, project)) for reference in references}

    def located(node: Any) -> Any:
        if isinstance(node, Python):
            return replace(node, project=project, digest=digests[node.reference])
        if type(node) is tuple:
            return tuple(map(located, node))
        if is_dataclass(node) and not isinstance(node, type) and any(find(Python, node)):
            return replace(node, **{field.name: located(getattr(node, field.name)) for field in fields(node)})
        return node

    return replace(mapping, rules=located(mapping.rules), fingerprint=fingerprint(mapping.fingerprint, digests))


def python_problems(mappings: Iterable[Mapping]) -> Iterator[str]:
    """Why functions cannot be loaded, or cannot take their arguments."""
    for function in dict.fromkeys(find(Python, [mapping for mapping in mappings if mapping.enabled])):
        try:
            _loaded(function)
        except UsageError as error:
            yield str(error)


def as_function(call: Call) -> Function:
    assert isinstance(call.function, Python)
    kinds: list[Kind] = ["list" if isinstance(argument, Several) else "text" for argument in call.arguments]
    return Function(partial(_compute, call.function), tuple(kinds) or ("text",), takes_null=True)


def _sources(reference: str, project: Path) -> list[bytes]:
    """The function's module, and the project's modules that it imports, at any depth."""
    files = list(filter(None, [module_file(reference, project)]))
    sources = []
    for file in files:
        sources.append(file.read_bytes())
        for parts in _imported(sources[-1]):
            for folder in (project, project / "include", file.parent):
                candidates = (folder.joinpath(*parts[:-1], f"{parts[-1]}.py"), folder.joinpath(*parts, "__init__.py"))
                files += [path for path in candidates if path.is_file() and path not in files]
    return sources


def _imported(source: bytes) -> Iterator[list[str]]:
    with suppress(SyntaxError, ValueError):  # Loading it says what is wrong.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                package = getattr(node, "module", None) or ""
                for alias in node.names:
                    parts = f"{package}.{alias.name}".strip(".").split(".")
                    yield from (parts[:length] for length in range(1, len(parts) + 1))


@lru_cache(maxsize=256)
def _loaded(python: Python) -> _Loaded:
    assert python.project
    function, module = load_function(python.reference, python.project)
    signature, keywords = inspect.signature(function), python.keywords
    takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    if len(keywords) == 1 and keywords[0] not in signature.parameters and not takes_any:
        keywords = ("",)  # One argument cannot be mistaken for another.
    try:
        _call(signature.bind, keywords, keywords)
    except TypeError as error:
        given = ", ".join(keyword or "a value" for keyword in keywords) or "nothing"
        raise UsageError(f"{python.reference}{signature} cannot be called with {given}: {error}.") from None
    names = list(signature.parameters)
    parameters = [
        signature.parameters.get(keyword or names[min(position, len(names) - 1)])
        for position, keyword in enumerate(keywords)
    ]
    defaults = tuple(parameter.default if parameter else inspect.Parameter.empty for parameter in parameters)
    return _Loaded(function, getattr(module, "__file__", None), keywords, defaults)


def _call(function: Callable[..., Any], keywords: tuple[str, ...], arguments: Iterable[Any]) -> Any:
    pairs = list(zip(keywords, arguments, strict=False))
    return function(*(value for name, value in pairs if not name), **{name: value for name, value in pairs if name})


def _compute(python: Python, *columns: pl.Series) -> Computed:
    rows = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
    with _ONE_AT_A_TIME:
        loaded = _loaded(python)
        needed = [str(position) for position, value in enumerate(loaded.defaults) if value is inspect.Parameter.empty]
        distinct = (rows.drop_nulls(needed) if needed else rows).unique(maintain_order=True)
        arguments = [
            [default if value is None else value for value in column.to_list()]
            for column, default in zip(distinct, loaded.defaults or (None,), strict=True)
        ]
        call = _on_columns if python.takes_columns else _on_values
        results = call(python, loaded, arguments) if distinct.height else []
    distinct = distinct.with_columns(
        texts=pl.Series([result.texts for result in results], dtype=TEXTS),
        type=pl.Series([result.type for result in results], dtype=TYPE),
        reason=pl.Series([result.reason for result in results], dtype=pl.String),
    )
    found = rows.join(distinct, on=rows.columns, how="left", nulls_equal=True, maintain_order="left")
    return Computed(found["texts"], found["reason"], found["type"])


def _on_values(python: Python, loaded: _Loaded, arguments: list[list[Any]]) -> list[_Result]:
    results = []
    for row in zip(*arguments, strict=True):
        try:
            results.append(_result(python, _call(loaded.function, loaded.keywords, row)))
        except Exception as error:
            results.append(_failure(python, loaded, error))
    return results


def _on_columns(python: Python, loaded: _Loaded, arguments: list[list[Any]]) -> list[_Result]:
    """Columns that make the function fail are halved, until the values that do it are found."""
    import pandas as pd

    size = len(arguments[0])
    try:
        returned = _call(loaded.function, loaded.keywords, [pd.Series(values, dtype=object) for values in arguments])
    except Exception as error:
        if size == 1:
            return [_failure(python, loaded, error)]
        halves = slice(size // 2), slice(size // 2, size)
        return [found for half in halves for found in _on_columns(python, loaded, [one[half] for one in arguments])]
    if getattr(returned, "ndim", 1) > 1:
        raise UsageError(f"{python.reference} must return one column, not a table.")
    column = pd.Series(returned, dtype=object if isinstance(returned, list | tuple) else None)
    if len(column) != size or set(column.index) != set(range(size)):
        raise UsageError(
            f"{python.reference} must return one result for each of the {size:,} values that it was given, "
            f"under the same index. It returned {len(column):,}."
        )
    column = column.sort_index()
    return [_result(python, None if is_na else value) for value, is_na in zip(column, column.isna(), strict=True)]


def _failure(python: Python, loaded: _Loaded, error: Exception) -> _Result:
    return _Result(reason=f"makes {python.reference} fail with {described(error, loaded.file)}")


def _result(python: Python, returned: Any) -> _Result:
    if type(returned) is str:
        return _Result([returned])
    if hasattr(returned, "tolist"):  # NumPy's numbers and arrays.
        returned = returned.tolist()
    items = returned if isinstance(returned, list | tuple) else [returned]
    texts, types = [], set()
    for item in items:
        if item is None or (isinstance(item, float | date) and item != item):  # NaN, or pandas' NaT.
            continue
        if isinstance(item, bool):
            text, type_name = str(item).lower(), "boolean"
        elif isinstance(item, int | float | Decimal):
            text, type_name = format(item, "f") if isinstance(item, Decimal) else str(item), "number"
        elif isinstance(item, date | time | str):
            text, type_name = str(item) if isinstance(item, str) else item.isoformat(), "string"
        else:
            wanted = "a text, number, boolean, date, None or a list of those"
            return _Result(reason=f"makes {python.reference} return a {type(item).__name__}, which is not {wanted}")
        texts.append(text)
        types.add(type_name)
    return _Result(texts, types.pop() if len(types) == 1 else None)
