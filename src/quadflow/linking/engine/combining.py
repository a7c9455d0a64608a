"""The transforms that look at all of an entity's values, or at several inputs, at once."""

import operator
from functools import reduce
from typing import Any

import polars as pl

from quadflow.core import java_regex as java
from quadflow.core.columns import per_distinct
from quadflow.errors import DataError
from quadflow.linking.entities import Values
from quadflow.linking.numbers import finite_floats

MOST_COMBINATIONS = 100_000_000
_V = pl.col("v")
_PLACE = pl.int_range(pl.len()).over("e")
_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_AGGREGATES = {"+": _V.sum(), "*": _V.product(), "min": _V.min(), "max": _V.max(), "average": _V.mean()}


def pooled(inputs: list[Values]) -> Values:
    return inputs[0] if len(inputs) == 1 else pl.concat(inputs).sort("e", maintain_order=True)


def combined(function: str, settings: dict[str, Any], inputs: list[Values], everyone: pl.DataFrame) -> Values | None:
    """None for a transform that takes one value at a time."""

    def filled(values: list[Values], filler: str) -> Values:
        lacking = everyone.join(pl.concat(values), on="e", how="anti") if values else everyone
        return pooled([*values, lacking.with_columns(v=pl.lit(filler))])

    match function:
        case "constant" | "constantUri":
            return everyone.with_columns(v=pl.lit(settings["value"]))
        case "defaultValue":
            return filled(inputs, settings["value"])
        case "concatMultiValues":
            return pooled([v.group_by("e", maintain_order=True).agg(_V.str.join(settings["glue"])) for v in inputs])
        case "concat":
            operands = [filled([v], "") for v in inputs] if settings["missingValuesAsEmptyStrings"] else inputs
            return reduce(lambda one, other: _joined(one, other, settings["glue"], ["e"]), operands)
        case "concatPairwise":
            placed = (values.with_columns(place=_PLACE) for values in inputs)
            return reduce(lambda one, other: _joined(one, other, settings["glue"], ["e", "place"]), placed).drop(
                "place"
            )
        case "coalesce":
            return reduce(lambda one, other: _either(one, one, other), inputs)
        case "ifExists" | "ifContains" | "ifMatchesRegex":
            tested, then, otherwise = [*inputs, inputs[0].clear()][:3]
            return _either(tested.filter(_passing(function, settings, tested["v"])), then, otherwise)
        case "containsAnyOf" | "containsAllOf":
            had, sought = inputs
            found = sought.join(had.unique().with_columns(found=True), on=["e", "v"], how="left")
            test = pl.col("found").fill_null(False)
            return _by_entity(found, (test.any() if function == "containsAnyOf" else test.all()).cast(pl.String))
        case "getValueByIndex":
            index = settings["index"]
            picked = pooled(
                [v.filter((index if index >= 0 else pl.len().over("e").cast(int) + index) == _PLACE) for v in inputs]
            )
            return picked.filter(_V != "") if settings["emptyStringToEmptyResult"] else picked
        case "sort":
            return pl.concat(inputs).sort("e", "v")
        case "count":
            return filled([_by_entity(pl.concat(inputs), pl.len().cast(pl.String))], "0")
        case "aggregateNumbers":
            return _spelled(_by_entity(_numbers(pl.concat(inputs)).drop_nulls(), _AGGREGATES[settings["operator"]]))
        case "numOperation":
            sums = (_by_entity(_numbers(v), pl.when(_V.is_not_null().all()).then(_V.sum())) for v in inputs)
            result = _OPERATIONS[settings["operator"]](_V, pl.col("v_right"))
            return _spelled(reduce(lambda one, other: one.join(other, on="e").select("e", v=result), sums).sort("e"))
    return None


def _joined(one: Values, other: Values, glue: str, keys: list[str]) -> Values:
    sizes = one.group_by(keys).len().join(other.group_by(keys).len(), on=keys)
    if (sizes["len"].cast(pl.Int64) * sizes["len_right"]).sum() > MOST_COMBINATIONS:
        raise DataError(f"concat would make more than {MOST_COMBINATIONS:,} combinations of values.")
    pairs = one.join(other, on=keys, maintain_order="left_right")
    return pairs.select(*keys, v=pl.concat_str("v", "v_right", separator=glue))


def _either(chosen: Values, then: Values, otherwise: Values) -> Values:
    """The first values for the entities that are in `chosen`, and the second for the others."""
    is_chosen = pl.col("e").is_in(chosen["e"].implode())
    return pooled([then.filter(is_chosen), otherwise.filter(~is_chosen)])


def _passing(function: str, settings: dict[str, Any], texts: pl.Series) -> pl.Series:
    if function == "ifContains":
        return texts.str.contains(settings["search"], literal=True)
    if function == "ifMatchesRegex":
        pattern = java.compiled(settings["regex"])
        texts = per_distinct(texts, lambda text: text if pattern.occurs_in(text) != settings["negate"] else None)
    return texts.is_not_null()


def _by_entity(rows: pl.DataFrame, value: pl.Expr) -> pl.DataFrame:
    return rows.group_by("e").agg(v=value).sort("e")


def _numbers(values: Values) -> pl.DataFrame:
    return values.with_columns(v=pl.Series(finite_floats(values["v"])).fill_nan(None))


def _spelled(numbers: pl.DataFrame) -> Values:
    return numbers.filter(_V.is_finite()).with_columns(_V.cast(pl.String))
