"""Settling the properties of nodes that several imports describe."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from quadflow.core.messages import count, excerpt
from quadflow.core.parallel import ordered_map
from quadflow.core.storage import Storage
from quadflow.datasets.version import part_frames
from quadflow.datasets.writer import PartWriter, Staged
from quadflow.errors import DataError
from quadflow.mapping import model

_SLOT = ["g", "s", "p"]


class Claim(NamedTuple):
    """A rule's say over one property of the nodes that its template can make."""

    start: str
    predicate: str
    policy: model.OnConflict | None


def _claims(rules: Sequence[model.Rule]) -> list[Claim]:
    """The strongest first: a stated policy before the default, and a longer start before a shorter."""
    claims = {
        Claim(_start(rule.subject), f"<{predicate}>", rule.on_conflict)
        for rule in rules
        for statement in rule.statements
        if (predicate := model.constant_of(statement.predicate.text))
        and statement.predicate != model.TYPE
        and not statement.hidden
        and not isinstance(rule.subject, model.Blank)
    }
    return sorted(claims, key=lambda claim: (claim.policy is None, -len(claim.start), repr(claim)))


def _start(subject: model.Term) -> str:
    return f"<{subject.text[0]}" if isinstance(subject, model.Iri) and isinstance(subject.text[0], str) else ""


def contradictions(rules: Sequence[model.Rule]) -> Iterator[str]:
    stated: dict[tuple[str, str], str] = {}
    for start, predicate, policy in _claims(rules):
        if policy and (other := stated.setdefault((start, predicate), policy)) != policy:
            yield f"`on_conflict` is both {other} and {policy} for {predicate} of the same nodes. Choose one."


def settle(
    storage: Storage, rules: Sequence[model.Rule], parts: pl.DataFrame, order: list[str], staged: Staged
) -> Staged:
    """The staged parts without the values that lose. `parts` is the table to be; `order` names those that compete."""
    claims = _claims(rules)
    competing = parts.filter(pl.col("part").is_in(order))
    is_new = pl.col("part").is_in(staged.parts["part"].implode()) & pl.col("held").is_null()
    if competing.height < 2 or all(claim.policy == "add" for claim in claims) or competing.filter(is_new).is_empty():
        return staged
    slots = _contested_slots(storage, competing.filter(is_new), competing.filter(~is_new), claims, order)
    if slots is None:
        return staged
    # A held import keeps its quads, so its values stand until it loads. Being outdated, they are no reason to stop.
    is_held = pl.col("part").is_in(competing.drop_nulls("held")["part"].implode())
    _refuse_differences(slots.filter(pl.col("policy") == "stop", ~is_held))
    slots = slots.with_columns(
        rank=pl.when(is_held).then(pl.when(pl.col("policy") == "keep").then(-1).otherwise(len(order))).otherwise("rank")
    )
    rank = pl.col("rank")
    losers = slots.filter(
        ((pl.col("policy") == "replace") & (rank < rank.max().over(_SLOT)))
        | ((pl.col("policy") == "keep") & (rank > rank.min().over(_SLOT)))
    )
    return staged if losers.is_empty() else _without(storage, staged, losers.select("part", *_SLOT))


def _contested_slots(
    storage: Storage, new: pl.DataFrame, old: pl.DataFrame, claims: list[Claim], order: list[str]
) -> pl.DataFrame | None:
    """For each import and each property of a node that another import describes too: its values, policy and rank."""

    def owners(parts: pl.DataFrame, among: pl.Series | None) -> Iterator[pl.DataFrame]:
        def described_in(rows: pl.DataFrame) -> pl.DataFrame:
            rows = rows.select(pl.col("part").cast(pl.Categorical), node=pl.col("s").hash())
            rows = rows if among is None else rows.filter(pl.col("node").is_in(among.implode()))
            return rows.group_by("part").agg(pl.col("node").unique()).explode("node")

        yield pl.DataFrame(schema={"part": pl.Categorical, "node": pl.UInt64})
        yield from ordered_map(described_in, part_frames(storage, parts, ["part", "s"]))

    fresh = pl.concat(owners(new, None))
    described = pl.concat([fresh, *owners(old, fresh["node"])])
    nodes = described["node"].sort()  # Most nodes come once, and sorting finds the others in far less memory.
    repeated = described.filter(pl.col("node").is_in(nodes.filter(nodes == nodes.shift()).implode()))
    shared = repeated.unique().filter(pl.col("node").is_duplicated()).cast({"part": pl.String})
    if shared.is_empty():
        return None
    policy = pl.coalesce(
        pl.when(pl.col("p") == predicate, pl.col("s").str.starts_with(start)).then(pl.lit(own or "stop"))
        for start, predicate, own in claims
    )
    involved = pl.concat([new, old]).join(shared, on="part", how="semi")
    rows = pl.concat(
        rows.filter(pl.col("s").hash().is_in(shared["node"].implode())).with_columns(policy=policy).drop_nulls("policy")
        for rows in part_frames(storage, involved)
    )
    slots = rows.group_by("part", "policy", *_SLOT).agg(pl.col("o").unique().sort())
    return slots.with_columns(rank=pl.col("part").replace_strict(order, range(len(order)), return_dtype=pl.Int64))


def _refuse_differences(slots: pl.DataFrame) -> None:
    values = slots.with_columns(pl.col("o").list.join(", "))
    differing = values.filter(pl.col("o").n_unique().over(_SLOT) > 1).sort(*_SLOT, "rank")
    if differing.is_empty():
        return
    first, second = differing.unique([*_SLOT, "o"], maintain_order=True).head(2).to_dicts()
    raise DataError(
        f"{first['s']} has {first['p']} {excerpt(first['o'])} in {first['part']}, but {excerpt(second['o'])} in "
        f"{second['part']} ({count(differing.n_unique(_SLOT), 'conflict')} in all). Say what should happen with "
        "`on_conflict`: add (keep both), replace (the later import wins) or keep (the earlier one wins)."
    )


def _without(storage: Storage, staged: Staged, losers: pl.DataFrame) -> Staged:
    writer = PartWriter(storage)
    for rows in part_frames(storage, staged.parts):
        writer.add_rows(rows.join(losers, on=losers.columns, how="anti", nulls_equal=True, maintain_order="left"))
    places, files = writer.placements()
    emptied = staged.parts.with_columns(quads=pl.lit(0, pl.Int64), files=pl.lit([], pl.List(pl.String)))
    return Staged(emptied.update(places.group_by("part").agg("files", pl.sum("quads")), on="part"), files)
