"""What each graph of a store is sent: its difference where that is the smaller, or else all of it."""

from collections.abc import Collection, Iterator, Mapping
from itertools import groupby

import polars as pl

from quadflow.datasets.version import Quads, Version
from quadflow.errors import QuadflowError
from quadflow.kinds.publish.snapshot import CHANGE_SCHEMA, MOST_CHANGES, Snapshot, View
from quadflow.rdf.sorting import sorted_by_graph, sorted_quads
from quadflow.rdf.spelling import QUAD_COLUMNS, QUAD_SCHEMA
from quadflow.remote.graph_writer import Patch
from quadflow.remote.payload import HAS_BLANK, IS_TYPED_OR_TAGGED
from quadflow.sparql.engine.sources import read

_SLOT = ["g", "s", "p"]


def graphs_of(snapshot: Snapshot, view: View) -> set[str]:
    """The graphs that the store is to have."""
    if not view.keeps_graphs:
        return {view.graph or ""}
    graphs: set[str | None] = set()
    blanks = [pl.DataFrame(schema={"g": pl.String, "node": pl.String})]
    for quads in map(view.place, snapshot.frames("Listing graphs", ["g", "s", "o"])):
        graphs.update(quads["g"].unique())
        blanks += [quads.select("g", node=c).filter(pl.col("node").str.starts_with("_:")).unique() for c in "so"]
    if None in graphs:
        raise QuadflowError("Some triples are in no named graph. Give the target a `graph` for them.")
    named = set(filter(None, graphs))
    if any(graph.startswith("_:") for graph in named):
        raise QuadflowError("A graph is named by a blank node, which a store cannot be told. Use `graphs: merge`.")
    shared = pl.concat(blanks).unique().filter(pl.col("node").is_duplicated()).sort("node", "g")["g"]
    if len(shared):
        raise QuadflowError(
            f"{shared[0]} and {shared[1]} share a blank node, which would become two in the store. Use `graphs: merge`."
        )
    return named


def graph_sizes(snapshot: Snapshot, view: View, graphs: Collection[str]) -> dict[str, int]:
    """About how many distinct triples each of the graphs is to hold."""
    wanted = pl.Series(list(graphs), dtype=pl.String).implode()
    hashes = [pl.DataFrame(schema={"g": pl.String, "hash": pl.UInt64})]
    for quads in map(view.place, snapshot.frames("Counting")):
        rows = quads.filter(pl.col("g").is_in(wanted))
        hashes.append(rows.select("g", hash=rows.hash_rows()))
    return dict(pl.concat(hashes).group_by("g").agg(pl.col("hash").n_unique()).iter_rows())


def whole_graphs(
    snapshot: Snapshot, view: View, graphs: Collection[str]
) -> Iterator[tuple[str, Iterator[pl.DataFrame]]]:
    """Each of the graphs with its distinct triples, which have to be read before the next graph's."""
    if not graphs:
        return
    if not view.keeps_graphs:
        yield view.graph or "", sorted_quads(snapshot.frames("Sorting", ["s", "p", "o"]))
        return
    wanted = pl.Series(list(graphs)).implode()
    frames = (view.place(quads).filter(pl.col("g").is_in(wanted)) for quads in snapshot.frames("Sorting"))
    pieces = (piece for quads in sorted_by_graph(frames) for piece in quads.partition_by("g"))
    yield from groupby(pieces, lambda piece: piece["g"][0])


def patches_between(before: Snapshot, after: Snapshot, view: View, sizes: Mapping[str, int]) -> dict[str, Patch | None]:
    """A patch for each of the graphs with these `sizes` that changed, or None where the whole graph is less to send."""
    known = pl.Series(list(sizes), dtype=pl.String).implode()
    found: dict[str, Patch | None] = {}
    frames, total = [pl.DataFrame(schema=CHANGE_SCHEMA)], 0
    for chunk in after.changes(before, view):
        rows = chunk.filter(pl.col("g").is_in(known))
        found |= dict.fromkeys(rows["g"].unique())
        total += rows.height
        if total <= MOST_CHANGES:
            frames.append(rows)
    if not found or total > MOST_CHANGES:
        return found
    changes = pl.concat(frames)
    resent = _resent(after, view, changes)
    bystanders = resent.partition_by("g", as_dict=True)
    for (graph,), rows in changes.partition_by("g", as_dict=True).items():
        new, gone = (rows.filter(added=side).drop("added") for side in (True, False))
        again = bystanders.get((graph,), resent.clear())
        patch = Patch(
            removed=pl.concat([gone, again]).filter(~HAS_BLANK),
            added=pl.concat([new, again]),
            renews_blanks=rows.select(HAS_BLANK.any()).item(),
            new_triples=new.height,
            gone_triples=gone.height,
        )
        if patch.removed.height + patch.added.height < sizes[graph] + new.height - gone.height:
            found[graph] = patch
    return found


def _resent(after: Snapshot, view: View, changes: pl.DataFrame) -> pl.DataFrame:
    """Unchanged triples that have to be taken out and put in again with the changed ones.

    Removing "01" also removes a "1" that the store holds as the same value, so the typed and tagged values of a
    property go together. A store's blank nodes cannot be named, so a graph's triples with blank nodes do too.
    """
    slots = changes.filter(IS_TYPED_OR_TAGGED & ~HAS_BLANK).select(_SLOT).unique()
    with_blanks = changes.filter(HAS_BLANK)["g"].unique()
    frames = [pl.DataFrame(schema=QUAD_SCHEMA)]
    for source in after.sources.values():
        if slots.height:
            values = read(_about(source, slots).filter(IS_TYPED_OR_TAGGED).select(QUAD_COLUMNS))
            frames.append(view.place(values).join(slots, _SLOT, how="semi"))
        if len(with_blanks):
            blanks = view.place(read(source.scan().filter(HAS_BLANK).select(QUAD_COLUMNS)))
            frames.append(blanks.filter(pl.col("g").is_in(with_blanks.implode())))
    return pl.concat(frames).unique().join(changes, QUAD_COLUMNS, how="anti")


def _about(source: Quads, slots: pl.DataFrame) -> pl.LazyFrame:
    subjects, predicates = slots["s"].unique(), set(slots["p"].unique())
    if isinstance(source, Version):
        return source.scan_about(subjects, predicates)
    return source.scan(predicates).filter(pl.col("s").is_in(subjects.implode()))
