"""Nested records, taken apart into one table of nodes so that no Python runs for each value."""

import json
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import chain, takewhile

import msgspec
import polars as pl

from quadflow.core.columns import positions, repeated
from quadflow.errors import DataError
from quadflow.records.batch import TYPE, Batch, Cells, Leaf, Presence, ShapeOptions, composed
from quadflow.records.paths import Children, FieldPath, Query, Spread, Step, field_path, spell_key

MOST_DEPTH = 100
TYPE_BY_START = {'"': "string", "t": "boolean", "f": "boolean", "n": "null", "[": "array", "{": "object"}
# `Raw` leaves each value as it was written, which keeps 4.50 and integers of any length.
_OBJECTS = msgspec.json.Decoder(list[dict[str, msgspec.Raw]])
_ARRAYS = msgspec.json.Decoder(list[list[msgspec.Raw]])


class Tree(Batch):
    """JSON records. A node's id is its row in `_nodes`. The records come first, then each deeper level."""

    def __init__(
        self, file: str, records: Sequence[msgspec.Raw | bytes], numbers: pl.Series, keys: pl.Series | None = None
    ) -> None:
        self.numbers = numbers
        self.keys = keys
        self._file = file
        self._records = _texts(b"\0".join(records))
        self._children_by_step: dict[Step, pl.Series] = {}
        self._scopes: dict[tuple[Step, ...], pl.DataFrame] = {}
        self._selections: dict[FieldPath, pl.DataFrame] = {}

    def items(self, each: FieldPath | None) -> pl.Series:
        return self._scope(each)["()"]

    def cells(self, each: FieldPath | None, paths: Sequence[FieldPath]) -> Cells:
        rows = self._scope(each).with_row_index("item")
        for path in paths:
            if _is_query(path):
                rows = rows.join(self._selection(path), on="()", how="left", maintain_order="left_right")
            else:
                rows = self._walk(rows, (path.counted or path).steps)
        cells = Cells(rows["item"], {})
        for path in paths:
            if _is_query(path):
                cells.text[path], cells.type[path] = rows[f"text {path.text}"], rows[f"type {path.text}"]
                continue
            ids = rows[repr((path.counted or path).steps)]
            if path.counted:
                items = self._scope(path.counted)
                places = items.select(pl.int_range(pl.len()).over("()").cast(pl.String)).to_series()
                cells.text[path] = ids.replace_strict(items[repr(path.counted.steps)], places, default=None).cast(str)
            else:
                cells.text[path] = composed(self._nodes["text"].gather(ids))
                cells.type[path] = self._nodes["type"].gather(ids)
        return cells

    def documents(self, each: FieldPath | None, path: FieldPath) -> Cells:
        rows = self._walk(self._scope(each).with_row_index("item"), path.steps)
        nodes = self._nodes.select(pl.coalesce("object", "text").alias("text"), "type")[rows[repr(path.steps)]]
        return Cells(rows["item"], {path: nodes["text"]}, {path: nodes["type"].replace("object", "string")})

    @property
    def kind(self) -> Hashable:
        return Tree, self.keys is None, self._records.str.starts_with("[").any()  # The last decides `scope_for`.

    def joined(self, others: Sequence["Tree"]) -> "Tree":
        trees = [self, *others]
        records = pl.concat(tree._records for tree in trees).cast(pl.Binary).to_list()
        keys = None if self.keys is None else pl.concat(tree.keys for tree in trees if tree.keys is not None)
        return Tree(self._file, records, pl.concat(tree.numbers for tree in trees), keys)

    def scope_for(self, subject: Sequence[FieldPath], paths: Sequence[FieldPath]) -> FieldPath | None:
        """A record that is a list of objects, as in `{"items": [...]}`, has a node for each of them."""
        enters = any(path.steps[:1] == (Spread(),) and len(path.steps) > 1 for path in subject)
        is_indexed = any(path.steps[:1] != (Spread(),) for path in paths)
        return field_path("[]") if enters and not is_indexed and self._records.str.starts_with("[").any() else None

    def unpaired(self, each: FieldPath | None, first: FieldPath, second: FieldPath) -> pl.Series | None:
        pairs = zip((first.counted or first).steps, (second.counted or second).steps, strict=False)
        shared = tuple(step for step, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        items = self._walk(self._scope(each).with_row_index("item"), shared)["item"]
        return items.filter(items.is_duplicated()).unique()

    def presence(self, each: FieldPath | None, path: FieldPath) -> Presence:
        if _is_query(path):
            return Presence.UNKNOWN if self._selection(path).is_empty() else Presence.FOUND
        rows = self._scope(None)
        for depth, step in enumerate(path.steps):
            before = rows[repr(path.steps[:depth])]
            rows = self._walk(rows, path.steps[: depth + 1])
            if rows[repr(path.steps[: depth + 1])].is_null().all():
                could_hold = isinstance(step, str) and (self._nodes["type"].gather(before) != "null").any()
                if could_hold:
                    return Presence.ABSENT
                is_last = not any(isinstance(later, str) for later in path.steps[depth:])
                return Presence.FOUND if is_last and before.is_not_null().any() else Presence.UNKNOWN
        return Presence.FOUND

    def shapes(self, options: ShapeOptions) -> tuple[pl.Series, list[frozenset[Leaf]]]:
        leaves = self._leaves(options)
        # Distinct leaves make a set, and the sum of their hashes stands for it whatever their order.
        marks = leaves.select("record", mark=pl.struct(Leaf._fields).hash()).unique().group_by("record").sum()
        by_record = pl.zeros(len(self), pl.UInt64, eager=True).scatter(marks["record"], marks["mark"])
        firsts = by_record.arg_unique()
        found: dict[int, set[Leaf]] = {record: set() for record in firsts}
        for record, *leaf in leaves.filter(pl.col("record").is_in(list(found))).unique().iter_rows():
            found[record].add(Leaf(*leaf))
        numbered = by_record.replace_strict(by_record.gather(firsts), positions(len(firsts)), return_dtype=pl.UInt32)
        return numbered, list(map(frozenset, found.values()))

    def sample(self, position: int) -> str:
        return str(self._records[position])

    @cached_property
    def _nodes(self) -> pl.DataFrame:
        records = positions(len(self))
        level = pl.DataFrame({"raw": self._records, "record": records}).with_columns(
            parent=pl.lit(None, pl.UInt32), key=pl.lit(None, pl.String)
        )
        levels: list[pl.DataFrame] = []
        while not levels or not level.is_empty():
            if len(levels) > MOST_DEPTH:
                number = self.numbers[level["record"][0]]
                raise DataError(f"{self._file}, record {number}: nested more than {MOST_DEPTH} levels deep.")
            level = level.with_row_index("id", sum(done.height for done in levels)).with_columns(
                type=pl.col("raw").str.head(1).replace_strict(TYPE_BY_START, default="number", return_dtype=TYPE),
                depth=pl.lit(len(levels), pl.UInt8),
            )
            is_hollow = pl.col("raw").str.contains(r"\A\{\s*\}\z") & pl.col("parent").is_not_null()
            level = level.with_columns(type=pl.when(is_hollow).then(pl.lit("null", TYPE)).otherwise("type"))
            objects = pl.when(pl.col("type") == "object").then("raw")
            levels.append(level.with_columns(text=_scalar_text(), object=objects).drop("raw"))
            level = pl.concat([self._opened(level, "object"), self._opened(level, "array")])
        return pl.concat(levels, rechunk=True)

    def _opened(self, level: pl.DataFrame, kind: str) -> pl.DataFrame:
        """The children of a level's objects, or of its arrays."""
        parents = level.filter(pl.col("type") == kind)
        document = b"[" + parents["raw"].str.join(",").cast(pl.Binary).item() + b"]"
        keys: list[str] | None = None
        if kind == "object":
            objects = _OBJECTS.decode(document)
            sizes, values = list(map(len, objects)), b"\0".join(chain.from_iterable(map(dict.values, objects)))
            keys = list(chain.from_iterable(objects))
            if has_lost_members(document, keys, values):
                self._refuse_repeated_keys(parents)
        else:
            arrays = _ARRAYS.decode(document)
            sizes, values = list(map(len, arrays)), b"\0".join(chain.from_iterable(arrays))
        owners = positions(len(sizes)).repeat_by(pl.Series(sizes, dtype=pl.UInt32)).explode()
        return pl.DataFrame(
            {
                "raw": _texts(values),
                "record": parents["record"].gather(owners),
                "parent": parents["id"].gather(owners),
                "key": repeated(None, len(owners)) if keys is None else pl.Series(keys, dtype=pl.String),
            }
        )

    def _refuse_repeated_keys(self, objects: pl.DataFrame) -> None:
        for record, text in objects["record", "raw"].iter_rows():
            if (key := repeated_key(text)) is not None:
                raise DataError(f"{self._file}, {self.unit} {self.numbers[record]}: an object has {key!r} twice.")

    def _selection(self, path: FieldPath) -> pl.DataFrame:
        """What a path that starts with a `Query` finds: each value's text and type, and its record in "()"."""
        if path not in self._selections:
            query, rest = path.steps[0], FieldPath(path.text, path.steps[1:])
            assert isinstance(query, Query)
            found = [selected(self._file, record, query) for record in self._records]
            owners = pl.Series([record for record, values in enumerate(found) for _ in values], dtype=pl.UInt32)
            values = Tree(self._file, list(chain.from_iterable(found)), self.numbers.gather(owners))
            cells = values.cells(None, [rest])
            columns = {f"text {path.text}": cells.text[rest], f"type {path.text}": cells.type[rest]}
            self._selections[path] = pl.DataFrame({"()": owners.gather(cells.item), **columns})
        return self._selections[path]

    def _scope(self, each: FieldPath | None) -> pl.DataFrame:
        """A row for each item, with the id of every node on the way to it, in columns named by their steps."""
        steps = each.steps if each else ()
        if steps not in self._scopes:
            rows = self._walk(pl.DataFrame({"()": positions(len(self))}), steps)
            self._scopes[steps] = rows.filter(self._nodes["type"].gather(rows[repr(steps)]) != "null") if each else rows
        return self._scopes[steps]

    def _walk(self, rows: pl.DataFrame, steps: tuple[Step, ...]) -> pl.DataFrame:
        """Add the nodes along a path. Paths that start alike share those nodes, so their values stay paired."""
        for depth, step in enumerate(steps):
            here, there = repr(steps[:depth]), repr(steps[: depth + 1])
            if there in rows.columns:
                continue
            if isinstance(step, str | int):
                rows = rows.with_columns(self._child(step).gather(rows[here]).alias(there))
                continue
            is_list = self._nodes["type"].gather(rows[here]) == "array"
            if isinstance(step, Spread) and not is_list.any():
                rows = rows.with_columns(pl.col(here).alias(there))
                continue
            children = self._nodes if isinstance(step, Children) else self._elements
            edges = children.select(pl.col("parent").alias(here), pl.col("id").alias(there))
            rows = rows.with_columns(is_list=is_list).join(edges, on=here, how="left", maintain_order="left_right")
            if isinstance(step, Spread):
                rows = rows.with_columns(pl.when("is_list").then(pl.col(there)).otherwise(pl.col(here)).alias(there))
            rows = rows.drop("is_list")
        return rows

    @cached_property
    def _elements(self) -> pl.DataFrame:
        return self._nodes.filter(pl.col("key").is_null(), pl.col("parent").is_not_null()).select("parent", "id")

    def _child(self, step: str | int) -> pl.Series:
        """For every node, the id of its child with this key or index."""
        if step not in self._children_by_step:
            if isinstance(step, str):
                edges = self._nodes.select("parent", "id").filter(self._nodes["key"] == step)
            else:
                index = pl.int_range(pl.len()).over("parent") - (pl.len().over("parent").cast(int) if step < 0 else 0)
                edges = self._elements.filter(index == step)
            nothing = pl.repeat(None, self._nodes.height, dtype=pl.UInt32, eager=True)
            self._children_by_step[step] = nothing.scatter(edges["parent"], edges["id"])
        return self._children_by_step[step]

    def _leaves(self, options: ShapeOptions) -> pl.DataFrame:
        nodes = self._nodes
        paths = pl.Series([], dtype=pl.UInt32)  # For each node its place in `spelled`; null at and below a stop node.
        spelled = [""]
        names: list[str | None] = [None]
        for level in nodes.select("depth", "parent", "key").partition_by("depth", maintain_order=True):
            if paths.is_empty():
                paths = pl.zeros(level.height, pl.UInt32, eager=True)
                continue
            steps = level.select("key", above=paths.gather(level["parent"]))
            distinct = steps.drop_nulls("above").unique().with_row_index("path", len(spelled))
            for _, key, above in distinct.iter_rows():
                spelled.append((spelled[above] + ("[]" if key is None else spell_key(key))).removeprefix("."))
                names.append(names[above] if key is None else key)
            is_open = [not _is_named(options.stop_nodes, spelled[n], names[n]) for n in distinct["path"]]
            known = distinct.filter(pl.Series(is_open, dtype=pl.Boolean))
            found = steps.join(known, on=["key", "above"], how="left", nulls_equal=True, maintain_order="left")
            paths = pl.concat([paths, found["path"]])
        valued = [n for n, path in enumerate(spelled) if _is_named(options.value_nodes, path, names[n])]
        is_container = pl.col("type").is_in(["array", "object"])
        is_parent = pl.zeros(nodes.height, pl.Boolean, eager=True).scatter(nodes["parent"].drop_nulls().unique(), True)
        return (
            nodes.with_columns(path=paths)
            .filter(~is_parent, pl.col("path").is_not_null())
            .select(
                "record",
                path=pl.lit(pl.Series([path or "$" for path in spelled])).gather(pl.col("path")),
                type=pl.when(is_container).then(pl.lit("null", TYPE)).otherwise("type"),
                value=pl.when(pl.col("path").is_in(valued)).then("text"),
            )
        )


class _Number(float):
    """A number for filters to compare, which remembers how it was written."""

    spelling: str

    @classmethod
    def of(cls, spelling: str) -> "_Number":
        number = cls(spelling)
        number.spelling = spelling
        return number


_WHOLE = msgspec.json.Decoder(float_hook=_Number.of)
_AS_WRITTEN = msgspec.json.Encoder(enc_hook=lambda number: msgspec.Raw(number.spelling))


def selected(file: str, document: str | bytes, query: Query) -> list[bytes]:
    """The JSON of each value that a query selects."""
    if (key := repeated_key(document)) is not None:
        raise DataError(f"{file}: an object has {key!r} twice.")
    try:
        return list(map(_AS_WRITTEN.encode, query.select(_WHOLE.decode(document))))
    except RecursionError:
        raise DataError(f"{file} is nested more than {MOST_DEPTH} levels deep.") from None


def _is_query(path: FieldPath) -> bool:
    return bool(path.steps) and isinstance(path.steps[0], Query)


def _is_named(nodes: Sequence[str], path: str, name: str | None) -> bool:
    """Stop nodes and value nodes are given as a key at any depth, or as a path with or without its `[]`."""
    return name in nodes or path.replace("[]", "") in [node.replace(".[]", "").replace("[]", "") for node in nodes]


def repeated_key(text: str | bytes) -> str | None:
    """A key that one object in a document has twice, of which a parser would silently keep the last."""
    found: list[str] = []
    json.loads(
        text,
        parse_int=str,
        object_pairs_hook=lambda pairs: found.extend(k for k, n in Counter(k for k, _ in pairs).items() if n > 1),
    )
    return found[0] if found else None


def has_lost_members(document: bytes, keys: Sequence[str], values: bytes) -> bool:
    """A quick test of whether parsing some objects may have dropped a repeated key.

    Each colon is in a key, in a value, or between the two, so one that is left over belonged to a dropped member.
    Escaped colons give false alarms.
    """
    return document.count(b":") != len(keys) + "".join(keys).count(":") + values.count(b":")


def _texts(joined: bytes) -> pl.Series:
    """Values that were joined by NUL, which JSON text cannot hold."""
    return pl.Series([joined]).cast(pl.String).str.split("\0").explode() if joined else pl.Series([], dtype=pl.String)


def _scalar_text() -> pl.Expr:
    raw, kind = pl.col("raw"), pl.col("type")
    is_escaped = (kind == "string") & raw.str.contains("\\", literal=True)
    return pl.coalesce(
        pl.when(is_escaped).then(raw).str.json_decode(pl.String),
        pl.when(kind == "string").then(raw.str.strip_prefix('"').str.strip_suffix('"')),
        pl.when(kind.is_in(["number", "boolean"])).then(raw),
    )
