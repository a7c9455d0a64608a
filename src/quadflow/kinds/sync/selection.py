"""Which files of a commit a run has to load or remove."""

from dataclasses import dataclass

import msgspec
import polars as pl

from quadflow.core.patterns import translated
from quadflow.kinds.sync.spec import FULL, SyncSpec
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.remote.clone import GONE_MODE, SUBMODULE_MODE, Clone
from quadflow.runtime.context import Context

_RDF_FILES = ["**/*.{" + ",".join(RDF_FORMATS) + "}{,.gz}"]


class Removals(msgspec.Struct, frozen=True):
    """The parts that are to go."""

    vanished: list[str] = []  # Their files have left the repository.
    unwanted: list[str] = []  # The spec no longer takes their files.


@dataclass(frozen=True)
class Work:
    stale: pl.DataFrame  # The path, mode, blob and fingerprint of each file to load, by path.
    removals: Removals
    idle_excludes: list[str]  # The patterns that match nothing, if every file was compared.


def find_work(context: Context[SyncSpec], clone: Clone, tip: str, since: str | None, fingerprint: str) -> Work:
    """`since` is the commit that the dataset holds under the same spec. Without it, every file is compared."""
    spec, full = context.spec.model, context.parameter(FULL)
    known = everything = context.build.base.parts.select(path="part", fingerprint="fingerprint")
    idle = []
    if since and not full and clone.has(since):
        entries = clone.differences(since, tip)
        known = known.join(entries, on="path", how="semi")
    else:
        entries = clone.entries(tip)
        idle = [pattern for pattern in spec.exclude if entries.filter(_matches([pattern])).is_empty()]
    files = entries.filter(~pl.col("mode").is_in([GONE_MODE, SUBMODULE_MODE]))
    # The first digits of a mode tell a file from a link, and leave out whether it can be executed.
    of_file = pl.concat_str("blob", pl.col("mode").str.head(2), pl.lit(fingerprint[:12]), separator=":")
    wanted = files.filter(_matches(spec.files or _RDF_FILES), ~_matches(spec.exclude)).with_columns(fingerprint=of_file)
    stale = wanted if full else wanted.join(known, on=["path", "fingerprint"], how="anti")
    removed = known.join(wanted, on="path", how="anti")
    if removed.height:
        _guard_patterns(context, everything, removed, stale)
    is_unwanted = pl.col("path").is_in(files["path"].implode()) | _matches(spec.exclude)
    removals = Removals(removed.filter(~is_unwanted)["path"].to_list(), removed.filter(is_unwanted)["path"].to_list())
    return Work(stale.sort("path"), removals, idle)


def blob_of(fingerprint: str | None) -> str:
    """The id of the content that a part's fingerprint was made from."""
    return (fingerprint or "").partition(":")[0]


def _guard_patterns(context: Context[SyncSpec], known: pl.DataFrame, removed: pl.DataFrame, new: pl.DataFrame) -> None:
    """Each pattern is an input of its own, which a renamed folder would empty however large the others are."""
    after = pl.concat([known.join(removed, on="path", how="anti").select("path"), new.select("path")])
    for pattern in context.spec.model.files:
        sizes = [files.filter(_matches([pattern])).height for files in (known, after)]
        context.guard.check(f"The pattern {pattern!r}", sizes[0], sizes[1], "files", is_same_source=False)


def _matches(patterns: list[str]) -> pl.Expr:
    """Whether a path matches one of the patterns, or lies in a folder that does."""
    expressions = (rf"\A{translated(pattern.removeprefix('./').strip('/'))}(?:/|\z)" for pattern in patterns)
    return pl.any_horizontal(pl.lit(False), *map(pl.col("path").str.contains, expressions))
