"""Settling conflicts: different values that several imports give to one property of one node.

The rows that lose are kept beside the dataset, in a file for each part or chunk. So a run looks only at the nodes of
the rows that came or went, and a value that loses its rival comes back without being mapped again.
"""

import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from quadflow.core.messages import count, excerpt
from quadflow.core.parallel import ordered_map
from quadflow.datasets.summaries import subject_hashes
from quadflow.datasets.version import ROW_SCHEMA, Version, placed_frames, placements_of
from quadflow.datasets.writer import PartWriter, Staged
from quadflow.errors import DataError
from quadflow.mapping import model
from quadflow.rdf.terms import SCHEME

_SLOT = ["g", "s", "p"]  # One property of one node.
_PLACEMENT = ["part", "file"]
_LOSERS = ".losers"
# A row in contest. `chunk` is empty in a part without chunks, and a row that has lost has no `file`.
_CONTESTED_SCHEMA = {**ROW_SCHEMA, "chunk": pl.String, "file": pl.String}
_NO_NODES = pl.Series("node", [], pl.UInt64)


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
    if not isinstance(subject, model.Iri) or not isinstance(start := subject.text[0], str):
        return ""
    may_get_base = subject.base and not SCHEME.match(start)
    return "" if may_get_base else f"<{start}"


def contradictions(rules: Sequence[ConflictRule]) -> Iterator[str]:
    stated: dict[tuple[str, str], str] = {}
    for start, predicate, policy in rules:
        if policy and (other := stated.setdefault((start, predicate), policy)) != policy:
            yield f"`on_conflict` is both {other} and {policy} for {predicate} of the same nodes. Choose one."


def losers_of(version: Version, part: str, chunks: Collection[str]) -> list[str]:
    """The attachments that hold the losing rows of some chunks of a part."""
    return [name for (_, chunk), name in _losers_files(version.parts.filter(part=part)).items() if chunk in chunks]


def lost_losers(version: Version) -> set[str]:
    """The parts that have to be mapped again, because a file of their losing rows is gone."""
    expected = _losers_files(version.parts)
    present = {file.name for file in version.storage.files("_files")} if expected else set()
    return {part for (part, _), name in expected.items() if name not in present}


def settle(
    base: Version, rules: Sequence[ConflictRule], parts: pl.DataFrame, ranks: Mapping[str, int], staged: Staged
) -> Staged:
    """The staged parts without the values that lose, and with them each other part that loses or regains a value.

    `parts` is the table of parts as the commit would leave it. `ranks` orders those that compete, the earliest lowest.
    Parts of equal rank count as one import, whose values add up.
    """
    predicates = {rule.predicate for rule in rules if rule.policy != "add"}
    if not predicates:
        return staged
    version = replace(base, files=base.files | staged.files)
    competing = parts.filter(pl.col("part").is_in(list(ranks)))
    placed, before = placements_of(competing), placements_of(base.parts)
    gone = before.join(placements_of(parts), on=_PLACEMENT, how="anti")
    losers = _losers_with_lost_rivals(version, competing, gone, predicates)
    nodes = pl.concat([_shared_nodes(version, placed, before, predicates, ranks), subject_hashes(losers["s"])])
    if nodes.is_empty():
        return staged
    policy = pl.coalesce(
        pl.when(pl.col("p") == rule.predicate, pl.col("s").str.starts_with(rule.subject_start)).then(
            pl.lit(rule.policy or "stop")
        )
        for rule in rules
    )
    rows = pl.concat([losers, *_rows_about(version, placed, predicates, nodes.unique())]).with_columns(
        policy=policy, rank=pl.col("part").replace_strict(dict(ranks), return_dtype=pl.Int64)
    )
    # A held import keeps its quads, so its values stand until it loads. Being outdated, they are no reason to stop.
    is_held = pl.col("part").is_in(competing.drop_nulls("held")["part"].implode())
    _refuse_differences(rows.filter(pl.col("policy") == "stop", ~is_held))
    rank = pl.when(pl.col("policy") == "keep").then(-pl.col("rank")).otherwise("rank")
    strength = pl.when(is_held).then(max(ranks.values()) + 1).otherwise(rank)
    has_winner = pl.col("policy").is_in(["replace", "keep"]).fill_null(False)
    rows = rows.with_columns(strength=strength)
    rows = rows.with_columns(loses=has_winner & (pl.col("strength") < pl.col("strength").max().over(_SLOT)))
    beaten = rows.filter(pl.col("loses"), pl.col("file").is_not_null()).select(list(_CONTESTED_SCHEMA))
    freed = rows.filter(~pl.col("loses"), pl.col("file").is_null()).select(list(_CONTESTED_SCHEMA))
    return _restaged(version, parts, staged, beaten, freed) if beaten.height or freed.height else staged


def _losers_files(parts: pl.DataFrame) -> dict[tuple[str, str], str]:
    """By part and chunk."""
    names = parts.select("part", name="attachments").explode("name").filter(pl.col("name").str.ends_with(_LOSERS))
    return {(part, name.split(".")[1]): name for part, name in names.iter_rows()}


def _read(
    version: Version, placed: pl.DataFrame, predicates: Collection[str], columns: list[str] | None
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each file with the rows that the placed parts have in it with these predicates, and each row's `node`."""

    def read(file: tuple[str, list[str]]) -> tuple[str, pl.DataFrame]:
        path, names = file
        rows = version.read_file(path, columns, predicates).filter(pl.col("part").is_in(names))
        return path, rows.with_columns(node=subject_hashes(rows["s"]))

    files = placed.group_by("file", maintain_order=True).agg("part").iter_rows()
    return ordered_map(read, (file for file in files if version.files[file[0]].may_hold(predicates)))


def _about(version: Version, placed: pl.DataFrame, nodes: pl.Series) -> pl.DataFrame:
    return placed.filter(pl.col("file").is_in(version.files_about(nodes, placed["file"].unique().to_list())))


def _losers_with_lost_rivals(
    version: Version, competing: pl.DataFrame, gone: pl.DataFrame, predicates: Collection[str]
) -> pl.DataFrame:
    """The losing rows of the nodes that the placements that are `gone` described."""
    found = [pl.DataFrame(schema=_CONTESTED_SCHEMA)]
    if gone.height and (files := _losers_files(competing)):
        gone = gone.filter(~pl.col("file").is_in(list(version.damaged_files)))
        described = (rows["node"].unique() for _, rows in _read(version, gone, predicates, ["part", "s"]))
        nodes = pl.concat([_NO_NODES, *described]).implode()
        for (_, chunk), name in files.items():
            rows = version.storage.get_frame(name)
            rows = rows.filter(subject_hashes(rows["s"]).is_in(nodes))
            found.append(rows.with_columns(chunk=pl.lit(chunk), file=pl.lit(None, pl.String)))
    return pl.concat(found)


def _shared_nodes(
    version: Version, placed: pl.DataFrame, before: pl.DataFrame, predicates: set[str], ranks: Mapping[str, int]
) -> pl.Series:
    """The nodes that a new placement describes, and another part too."""
    new, old = (placed.join(before, on=_PLACEMENT, how=how) for how in ("anti", "semi"))
    if len(set(ranks.values())) < 2 or new.is_empty():
        return _NO_NODES
    contested = _of_several_ranks(version, placed, predicates, ranks)

    def nodes_by_part(placements: pl.DataFrame, among: pl.Series | None) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame(schema={"part": pl.Categorical, "node": pl.UInt64})
        for _, rows in _read(version, placements, contested, ["part", "s"]):
            rows = rows.select(pl.col("part").cast(pl.Categorical), "node")
            rows = rows if among is None else rows.filter(pl.col("node").is_in(among.implode()))
            yield rows.group_by("part").agg(pl.col("node").unique()).explode("node")

    fresh = pl.concat(nodes_by_part(new, None))
    if fresh.is_empty():
        return _NO_NODES
    described = pl.concat([fresh, *nodes_by_part(_about(version, old, fresh["node"]), fresh["node"])])
    nodes = described["node"].sort()  # Most nodes come once, and sorting finds the others in far less memory.
    repeated = described.filter(pl.col("node").is_in(nodes.filter(nodes == nodes.shift()).implode()))
    return repeated.unique().filter(pl.col("node").is_duplicated())["node"]


def _of_several_ranks(
    version: Version, placed: pl.DataFrame, predicates: set[str], ranks: Mapping[str, int]
) -> set[str]:
    """The predicates that more than one import may state, as far as the manifest tells."""
    rank = pl.col("part").replace_strict(dict(ranks), return_dtype=pl.Int64)
    stating: dict[str, set[int]] = {predicate: set() for predicate in predicates}
    for path, *limits in placed.group_by("file").agg(lowest=rank.min(), highest=rank.max()).iter_rows():
        for predicate in predicates.intersection(version.files[path].predicates or predicates):
            stating[predicate].update(limits)
    return {predicate for predicate, found in stating.items() if len(found) > 1}


def _rows_about(
    version: Version, placed: pl.DataFrame, predicates: Collection[str], nodes: pl.Series
) -> Iterator[pl.DataFrame]:
    for path, rows in _read(version, _about(version, placed, nodes), predicates, None):
        rows = rows.filter(pl.col("node").is_in(nodes.implode())).drop("node")
        yield rows.with_columns(chunk=pl.lit(version.files[path].chunk or ""), file=pl.lit(path))


def _refuse_differences(rows: pl.DataFrame) -> None:
    by_import = rows.group_by("rank", *_SLOT).agg(pl.col("part").min(), pl.col("o").unique().sort())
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


def _restaged(
    version: Version, parts: pl.DataFrame, staged: Staged, beaten: pl.DataFrame, freed: pl.DataFrame
) -> Staged:
    """Moves the `beaten` rows from the data files to the losers, and the `freed` ones back."""
    placed = placements_of(parts)
    returning = _by_chunk(freed)
    own_files = [
        path
        for part, path in placed.join(freed, on="part", how="semi").iter_rows()
        if (part, version.files[path].chunk) in returning
    ]
    # A commit takes outdated rows out of committed files only, so all parts leave a staged file together.
    whole_files = [*own_files, *staged.files.keys() & set(beaten["file"].unique())]
    leaving = pl.concat([beaten.select(_PLACEMENT), placed.filter(pl.col("file").is_in(whole_files))]).unique()
    writer, beaten_in = PartWriter(version.storage), beaten.partition_by("file", as_dict=True)
    for path, rows in placed_frames(version.storage, leaving.sort(_PLACEMENT)):
        chunk, part = version.files[path].chunk, rows["part"][0]
        rows = _without(rows, beaten_in.get((path,)))
        if chunk:
            writer.add_chunk(part, chunk, pl.concat([rows, returning.pop((part, chunk), rows.clear())]))
        else:
            writer.add_rows(rows)
    for (part, chunk), rows in returning.items():
        if chunk:
            writer.add_chunk(part, chunk, rows)
        else:
            writer.add_rows(rows)
    moved, written = writer.placements()

    changed = parts.filter(pl.col("part").is_in(pl.concat([leaving["part"], freed["part"]]).implode()))
    places = pl.concat([placements_of(changed).join(leaving, on=_PLACEMENT, how="anti"), moved.select(_PLACEMENT)])
    gains = pl.concat([freed.select("part", gain=1), beaten.select("part", gain=-1)]).group_by("part").sum()
    changed = (
        changed.with_columns(
            files=pl.lit([], pl.List(pl.String)), attachments=_with_new_losers(version, changed, beaten, freed)
        )
        .update(places.group_by("part").agg(files="file"), on="part")
        .join(gains, on="part", how="left")
        .with_columns(quads=pl.col("quads") + pl.col("gain").fill_null(0))
        .drop("gain")
    )
    return Staged(pl.concat([staged.parts.join(changed, on="part", how="anti"), changed]), staged.files | written)


def _with_new_losers(version: Version, parts: pl.DataFrame, beaten: pl.DataFrame, freed: pl.DataFrame) -> pl.Series:
    """Writes the losers of each chunk whose losers change. Returns the attachments of the parts."""
    attachments: dict[str, list[str]] = dict(parts.select("part", "attachments").iter_rows())
    files, coming, going = _losers_files(parts), _by_chunk(beaten), _by_chunk(freed)
    for key in coming.keys() | going.keys():
        part, chunk = key
        rows = coming.get(key, pl.DataFrame(schema=ROW_SCHEMA))
        if key in files:
            attachments[part].remove(files[key])
            rows = pl.concat([_without(version.storage.get_frame(files[key]), going.get(key)), rows])
        if rows.height:
            attachments[part].append(f"_files/{uuid.uuid4().hex}.{chunk}{_LOSERS}")
            version.storage.put_frame(attachments[part][-1], rows)
    return pl.Series(list(attachments.values()), dtype=pl.List(pl.String))


def _by_chunk(rows: pl.DataFrame) -> dict[tuple[str, ...], pl.DataFrame]:
    groups = rows.partition_by("part", "chunk", as_dict=True)
    return {tuple(map(str, key)): group.select(list(ROW_SCHEMA)) for key, group in groups.items()}


def _without(rows: pl.DataFrame, others: pl.DataFrame | None) -> pl.DataFrame:
    if others is None:
        return rows
    return rows.join(others, on=["part", *_SLOT], how="anti", nulls_equal=True, maintain_order="left")
