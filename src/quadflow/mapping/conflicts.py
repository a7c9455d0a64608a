"""Settling conflicts: different values that several imports give to one property of one node."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from quadflow.core.messages import count, excerpt
from quadflow.core.parallel import ordered_map
from quadflow.core.storage import Storage
from quadflow.datasets.version import part_frames
from quadflow.datasets.writer import PartWriter, Staged
from quadflow.errors import DataError
from quadflow.mapping import model

_SLOT = ["g", "s", "p"]  # One property of one node.


class ConflictRule(NamedTuple):
    """How conflicts on one property are settled for the nodes whose terms start alike."""

    subject_start: str
    predicate: str
    policy: model.OnConflict | None  # None stops the run, unless another rule states a policy.


def conflict_rules(rules: Sequence[model.Rule]) -> list[ConflictRule]:
    """The first that fits applies: a stated policy comes before the default, and a longer start before a shorter."""
    found = {
        ConflictRule(_subject_start(rule.subject), f"<{predicate}>", rule.on_conflict)
        for rule in rules
        for statement in rule.statements
        if (predicate := model.constant_of(statement.predicate.text))
        and statement.predicate != model.TYPE
        and not statement.hidden
        and not isinstance(rule.subject, model.Blank)
    }
    return sorted(found, key=lambda rule: (rule.policy is None, -len(rule.subject_start), *map(str, rule)))


def _subject_start(subject: model.Term) -> str:
    return f"<{subject.text[0]}" if isinstance(subject, model.Iri) and isinstance(subject.text[0], str) else ""


def contradictions(rules: Sequence[ConflictRule]) -> Iterator[str]:
    stated: dict[tuple[str, str], str] = {}
    for start, predicate, policy in rules:
        if policy and (other := stated.setdefault((start, predicate), policy)) != policy:
            yield f"`on_conflict` is both {other} and {policy} for {predicate} of the same nodes. Choose one."


def settle(
    storage: Storage, rules: Sequence[ConflictRule], parts: pl.DataFrame, ranks: Mapping[str, int], staged: Staged
) -> Staged:
    """The staged parts without the values that lose.

    `parts` is the table of parts as the commit would leave it. `ranks` orders those that compete, the earliest lowest.
    Parts of equal rank count as one import, whose values add up.
    """
    competing = parts.filter(pl.col("part").is_in(list(ranks)))
    is_new = pl.col("part").is_in(staged.parts["part"].implode()) & pl.col("held").is_null()
    always_adds = all(rule.policy == "add" for rule in rules)
    if len(set(ranks.values())) < 2 or always_adds or competing.filter(is_new).is_empty():
        return staged
    slots = _contested_slots(storage, competing.filter(is_new), competing.filter(~is_new), rules)
    if slots is None:
        return staged
    slots = slots.with_columns(rank=pl.col("part").replace_strict(dict(ranks), return_dtype=pl.Int64))
    # A held import keeps its quads, so its values stand until it loads. Being outdated, they are no reason to stop.
    is_held = pl.col("part").is_in(competing.drop_nulls("held")["part"].implode())
    _refuse_differences(slots.filter(pl.col("policy") == "stop", ~is_held))
    winning_rank = pl.when(pl.col("policy") == "keep").then(-1).otherwise(max(ranks.values()) + 1)
    slots = slots.with_columns(rank=pl.when(is_held).then(winning_rank).otherwise("rank"))
    rank = pl.col("rank")
    losers = slots.filter(
        ((pl.col("policy") == "replace") & (rank < rank.max().over(_SLOT)))
        | ((pl.col("policy") == "keep") & (rank > rank.min().over(_SLOT)))
    )
    return staged if losers.is_empty() else _without(storage, staged, losers.select("part", *_SLOT))


def _contested_slots(
    storage: Storage, new: pl.DataFrame, old: pl.DataFrame, rules: Sequence[ConflictRule]
) -> pl.DataFrame | None:
    """For each part, and each property of a node that another part describes too: its values and its policy."""

    def nodes_by_part(parts: pl.DataFrame, among: pl.Series | None) -> Iterator[pl.DataFrame]:
        def described_in(rows: pl.DataFrame) -> pl.DataFrame:
            rows = rows.select(pl.col("part").cast(pl.Categorical), node=pl.col("s").hash())
            rows = rows if among is None else rows.filter(pl.col("node").is_in(among.implode()))
            return rows.group_by("part").agg(pl.col("node").unique()).explode("node")

        yield pl.DataFrame(schema={"part": pl.Categorical, "node": pl.UInt64})
        yield from ordered_map(described_in, part_frames(storage, parts, ["part", "s"]))

    fresh = pl.concat(nodes_by_part(new, None))
    described = pl.concat([fresh, *nodes_by_part(old, fresh["node"])])
    nodes = described["node"].sort()  # Most nodes come once, and sorting finds the others in far less memory.
    repeated = described.filter(pl.col("node").is_in(nodes.filter(nodes == nodes.shift()).implode()))
    shared = repeated.unique().filter(pl.col("node").is_duplicated()).cast({"part": pl.String})
    if shared.is_empty():
        return None
    policy = pl.coalesce(
        pl.when(pl.col("p") == rule.predicate, pl.col("s").str.starts_with(rule.subject_start)).then(
            pl.lit(rule.policy or "stop")
        )
        for rule in rules
    )
    involved = pl.concat([new, old]).join(shared, on="part", how="semi")
    rows = pl.concat(
        rows.filter(pl.col("s").hash().is_in(shared["node"].implode())).with_columns(policy=policy).drop_nulls("policy")
        for rows in part_frames(storage, involved)
    )
    return rows.group_by("part", "policy", *_SLOT).agg(pl.col("o").unique())


def _refuse_differences(slots: pl.DataFrame) -> None:
    by_import = slots.explode("o").group_by("rank", *_SLOT).agg(pl.col("part").min(), pl.col("o").unique().sort())
    values = by_import.with_columns(pl.col("o").list.join(", "))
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
    return Staged(emptied.update(places.group_by("part").agg(pl.sum("quads"), files="file"), on="part"), files)
