"""Which files of a commit a run has to load or remove."""

from dataclasses import dataclass

import polars as pl

from quadflow.core.patterns import translated
from quadflow.datasets.version import Version
from quadflow.kinds.sync.clones import Clone
from quadflow.kinds.sync.spec import SyncSpec
from quadflow.rdf.formats import RDF_FORMATS

_GONE, _SUBMODULE = "000000", "160000"
_RDF_FILES = ["**/*.{" + ",".join(RDF_FORMATS) + "}{,.gz}"]


@dataclass(frozen=True)
class Work:
    stale: pl.DataFrame  # The path, mode, blob and fingerprint of each file to load, by path.
    removed: list[str]
    idle_excludes: list[str]  # Those that match nothing, if every file was compared.


def find_work(
    spec: SyncSpec, clone: Clone, base: Version, tip: str, since: str | None, recipe: str, full: bool
) -> Work:
    """`since` is the commit that `base` holds under the same spec. Without it, every file is compared."""
    known = base.parts.select(path="part", fingerprint="fingerprint")
    idle = []
    if since and not full and clone.has(since):
        entries = clone.differences(since, tip)
        known = known.join(entries, on="path", how="semi")
    else:
        entries = clone.entries(tip)
        idle = [pattern for pattern in spec.exclude if entries.filter(_matches([pattern])).is_empty()]
    is_wanted = (
        _matches(spec.files or _RDF_FILES) & ~_matches(spec.exclude) & ~pl.col("mode").is_in([_GONE, _SUBMODULE])
    )
    # The first digits of a mode tell a file from a link, and leave out whether it can be executed.
    fingerprint = pl.concat_str("blob", pl.col("mode").str.head(2), pl.lit(recipe[:12]), separator=":")
    wanted = entries.filter(is_wanted).with_columns(fingerprint=fingerprint)
    stale = wanted if full else wanted.join(known, on=["path", "fingerprint"], how="anti")
    return Work(stale.sort("path"), known.join(wanted, on="path", how="anti")["path"].to_list(), idle)


def _matches(patterns: list[str]) -> pl.Expr:
    """In any letter case. A pattern that matches a folder matches all that is in it."""
    expressions = (rf"(?is)\A{translated(own.removeprefix('./').strip('/'))}(?:/|\z)" for own in patterns)
    return pl.any_horizontal(pl.lit(False), *map(pl.col("path").str.contains, expressions))
