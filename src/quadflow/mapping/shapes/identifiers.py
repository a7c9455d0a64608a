"""Finding the keys that tell apart all records of a file, so that a draft merges none of them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Literal

import polars as pl

from quadflow.mapping.ontology import name_key
from quadflow.records.batch import Batch, Leaf
from quadflow.records.paths import field_path

# Where the values of a key are all different: in the whole file, or among the items of each record.
Distinct = Literal["file", "record"]

# The surest first.
_NAMES = ["id", "identifier", "uuid", "guid", "key", "code", "tag", "serial", "serialnumber", "sn", "sku", "no", "nr"]
_ENDINGS = [*_NAMES, "number", "nummer", "numero", "num", "ref", "ident", "isbn", "ean"]
_MOST_WATCHED = 6  # For each list. Each takes 16 bytes a record.


def list_of(path: str) -> str:
    """The innermost list of objects that a path goes through."""
    lists = list(re.finditer(r"\[\](?=\.|\[\")", path))
    return path[: lists[-1].end()] if lists else ""


def last_key(path: str) -> str:
    keys = [step for step in field_path(path).steps if isinstance(step, str)]
    return keys[-1].rpartition("/@")[2] if keys else ""


def is_named_like_identifier(path: str) -> bool:
    return name_key(last_key(path)).endswith(tuple(_ENDINGS))


def best_identifier(noun: str, distinct: Collection[str]) -> str | None:
    """Of the keys whose values are distinct, the one that names the thing itself: `customer_id` names no order."""
    for name in [*(name_key(noun) + ending for ending in _ENDINGS), *_ENDINGS]:
        if named := [path for path in distinct if name_key(last_key(path)) == name]:
            return min(named, key=len)
    return None


class IdentifierSurvey:
    """Follows the records of one file that no mapping covers. Their record shapes are known by numbers."""

    def __init__(self, null_values: Collection[str]) -> None:
        self._no_values = ["", *null_values]
        self._records = 0
        self._items: dict[str, list[pl.Series]] = defaultdict(list)  # By list, the shape of each item's record.
        self._values: dict[str, list[pl.DataFrame]] = defaultdict(list)  # By path: `shape`, `record` and `hash`.

    def add(self, batch: Batch, shapes: pl.Series, leaves: Iterable[Leaf]) -> None:
        """`shapes` has a number for each record that is to be followed, and null for the others."""
        by_list: dict[str, list[str]] = defaultdict(list)
        for path in sorted({leaf.path for leaf in leaves}):
            by_list["" if batch.has_header else list_of(path)].append(path)
        for each, paths in by_list.items():
            scope = field_path(each) if each else None
            records = batch.items(scope)
            self._items[each].append(shapes.gather(records).drop_nulls())
            for path in _worth_watching(paths, batch):
                cells = batch.cells(scope, [field_path(path)])
                record = records.gather(cells.item)
                rows = pl.DataFrame(
                    {"shape": shapes.gather(record), "record": record, "text": cells.text[field_path(path)]}
                )
                has_one = ~cells.item.is_duplicated() & ~rows["text"].str.strip_chars().is_in(self._no_values)
                rows = rows.filter(has_one).drop_nulls()
                self._values[path].append(
                    rows.select("shape", pl.col("record") + self._records, hash=pl.col("text").hash())
                )
        self._records += len(batch)

    def distinct_keys(self, shapes: Collection[int], *, has_header: bool) -> dict[str, Distinct]:
        """The keys of which each record with one of these shapes, or each item of its list, has a value of its own."""
        found: dict[str, Distinct] = {}
        for path, frames in self._values.items():
            items = pl.concat(self._items["" if has_header else list_of(path)]).is_in(list(shapes)).sum()
            rows = pl.concat(frames).filter(pl.col("shape").is_in(list(shapes)))
            if not items or rows.height != items:
                continue
            if rows["hash"].n_unique() == items:
                found[path] = "file"
            elif not has_header and list_of(path) and rows.n_unique(["record", "hash"]) == items:
                found[path] = "record"
        return found


def _worth_watching(paths: list[str], batch: Batch) -> set[str]:
    """Some of those that are named like identifiers, a table's first column, and a record's `name`."""
    places = {name: place for place, name in enumerate(batch.field_names())} if batch.has_header else {}
    in_order = sorted(paths, key=lambda path: places.get(field_path(path).column, 0))
    named = [path for path in in_order if is_named_like_identifier(path) and not path.endswith("[]")]
    named.sort(key=lambda path: name_key(last_key(path)) not in _ENDINGS)
    first = in_order[:1] if batch.has_header else []
    return {*named[:_MOST_WATCHED], *first, *(path for path in paths if name_key(path) == "name")}
