"""Every function that a `Call` can name. Each dialect's reader says which of its own words stand for which."""

import operator
from collections.abc import Callable
from functools import partial

import polars as pl

from quadflow.core import java_regex as java
from quadflow.mapping.functions import dates, geometry, lists, logic, numbers, text
from quadflow.mapping.functions.function import TEXTS, Function, Kind, on_distinct
from quadflow.mapping.functions.python import as_function
from quadflow.mapping.model import Call, Python
from quadflow.rdf.literals.columns import canonical_numbers

_SETTINGS: tuple[Kind, ...] = ("text", "setting")
_LIST: tuple[Kind, ...] = ("list", "setting")
_NUMBERS: tuple[Kind, ...] = ("number",)
_OF_FLOATS: dict[str, Callable[..., pl.Series]] = {
    **{name: operator.methodcaller(name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp")},
    **{name: operator.methodcaller(f"arc{name[1:]}") for name in ("asin", "acos", "atan")},
    "degrees": lambda values: pl.select(pl.lit(values).degrees()).to_series(),
    "radians": lambda values: pl.select(pl.lit(values).radians()).to_series(),
    "ln": pl.Series.log,
    "log10": pl.Series.log10,
    "power": operator.pow,
}

FUNCTIONS = {
    "lower": Function(lambda values: values.str.to_lowercase()),
    "upper": Function(lambda values: values.str.to_uppercase()),
    "title": Function(text.title),
    "trim": Function(lambda values: values.str.strip_chars()),
    "chomp": Function(lambda values, end: values.str.strip_suffix(end)),
    "reverse": Function(lambda values: values.str.reverse()),
    "length": Function(lambda values: values.str.len_chars()),
    "substring": Function(text.substring, _SETTINGS),
    "index_of": Function(partial(on_distinct, str.find, gives=pl.Int64)),
    "last_index_of": Function(partial(on_distinct, str.rfind, gives=pl.Int64)),
    "split": Function(text.split, _SETTINGS),
    "plain_split": Function(lambda values, separator: values.str.split(separator), _SETTINGS),
    "filled_split": Function(text.filled_split, _SETTINGS),
    "java_split": Function(text.java_split, _SETTINGS),
    "replace": Function(lambda values, old, new: values.str.replace_all(old, new, literal=True), _SETTINGS),
    "regex": Function(text.regex_replace, _SETTINGS),
    "java_regex": Function(lambda values, pattern, new: java.compiled(pattern).replace_all(values, new), _SETTINGS),
    "java_replace": Function(text.replace_text_or_pattern, _SETTINGS),
    "replace_characters": Function(text.replace_characters, _SETTINGS),
    "matched_groups": Function(text.matched_groups, _SETTINGS),
    "found": Function(text.found, _SETTINGS),
    "table": Function(text.table, _SETTINGS),
    "default": Function(text.default, takes_null=True),
    "slug": Function(text.slug, hides_input=True),
    "ascii_slug": Function(text.ascii_slug, hides_input=True),
    **{name: Function(partial(text.digest, name), hides_input=True) for name in ("md5", "sha1", "sha256")},
    "uuid": Function(text.uuid),
    "escape": Function(text.escaped, _SETTINGS),
    "java_escape": Function(partial(text.escaped, as_java=True), _SETTINGS),
    "unescape": Function(text.unescaped, _SETTINGS),
    "upper_case_url": Function(text.upper_case_url, _SETTINGS),
    "media_type": Function(text.media_type),
    # Numbers
    "number": Function(canonical_numbers, _NUMBERS, "number"),
    "add": Function(numbers.add, _NUMBERS, "number"),
    "subtract": Function(numbers.subtract, _NUMBERS, "number"),
    "multiply": Function(numbers.multiply, _NUMBERS, "number"),
    "divide": Function(numbers.divide, _NUMBERS, "number"),
    "remainder": Function(numbers.remainder, _NUMBERS, "number"),
    "round": Function(numbers.rounded, ("number", "setting"), "number"),
    "floor": Function(numbers.floor, _NUMBERS, "number"),
    "ceiling": Function(numbers.ceiling, _NUMBERS, "number"),
    "absolute": Function(numbers.absolute, _NUMBERS, "number"),
    "least": Function(numbers.least, _NUMBERS, "number"),
    "greatest": Function(numbers.greatest, _NUMBERS, "number"),
    "sum": Function(numbers.total, ("numbers",), "number"),
    **{name: Function(partial(numbers.of_floats, compute), _NUMBERS) for name, compute in _OF_FLOATS.items()},
    # Dates. A "moment" may be given the datatype xsd:date, which leaves its time out.
    "date": Function(dates.formatted, _SETTINGS),
    "epoch": Function(dates.from_epoch, ("number", "setting"), "moment"),
    "java_date": Function(partial(dates.by_pattern, has_time=False), _SETTINGS),
    "java_moment": Function(partial(dates.by_pattern, has_time=True), _SETTINGS, "moment"),
    "date_part": Function(dates.part, _SETTINGS),
    # Lists
    "join": Function(lambda values, separator: values.list.join(separator), _LIST),
    "count": Function(lambda values: values.list.len().fill_null(0), _LIST, takes_null=True),
    "item": Function(lists.item, _LIST),
    "slice": Function(lists.sliced, _LIST),
    "written_items": Function(lists.written_items),
    "written_slice": Function(lists.written_slice, _LIST),
    "sort": Function(lambda values: values.list.sort(), _LIST),
    "reverse_list": Function(lambda values: values.list.reverse(), _LIST),
    "unique": Function(lambda values: values.list.unique(maintain_order=True), _LIST),
    # Tests
    "truth": Function(logic.truth, takes_null=True),
    "truth_of_words": Function(partial(logic.truth, reads_words=True), takes_null=True),
    "not": Function(lambda values: values == "false"),
    "all": Function(lambda values: logic.count_true(values) == values.list.len(), _LIST),
    "any": Function(lambda values: logic.count_true(values) > 0, _LIST),
    "odd_number_true": Function(lambda values: logic.count_true(values) % 2 == 1, _LIST),
    "equal": Function(logic.equal, takes_null=True),
    "is_null": Function(pl.Series.is_null, takes_null=True),
    "contains": Function(lambda values, part: values.str.contains(part, literal=True)),
    "starts_with": Function(lambda values, start: values.str.starts_with(start)),
    "ends_with": Function(lambda values, end: values.str.ends_with(end)),
    "list_contains": Function(lists.contains, ("list", "text"), takes_null=True),
    "in_range": Function(numbers.is_in_range, _NUMBERS, takes_null=True),
    # Geometry
    "point": Function(geometry.point, _NUMBERS, takes_null=True),
    "wkt": Function(geometry.from_geojson),
}


def function_of(call: Call) -> Function:
    return as_function(call) if isinstance(call.function, Python) else FUNCTIONS[call.function]


def call_problem(call: Call) -> str | None:
    """Why a function cannot use its constant settings, such as a pattern, if it cannot."""
    function = function_of(call)
    arguments: list[pl.Series | str] = []
    for position, argument in enumerate(call.arguments):
        if function.kind(position) != "setting":
            arguments.append(pl.Series([None], dtype=TEXTS if function.kind(position) == "list" else pl.String))
        elif isinstance(argument, str):
            arguments.append(argument)
        else:
            return None
    try:
        if any(isinstance(argument, str) for argument in arguments):
            function.apply(arguments)
    except ValueError as error:
        return f"{str(error).removesuffix('.')}."
    return None
