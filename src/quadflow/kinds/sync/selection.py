"""Which files of a commit a run has to load or remove."""

import difflib
import re
from dataclasses import dataclass

import msgspec
import polars as pl

from quadflow.core.messages import listing
from quadflow.core.patterns import translated
from quadflow.errors import QuadflowError
from quadflow.kinds.sync.spec import FULL, SyncSpec
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.remote.clone import GONE_MODE, SUBMODULE_MODE, Clone
from quadflow.runtime.context import Context

# No pattern, since that would also take all in a folder such as `org.example.rdf`.
_IS_RDF = pl.col("path").str.contains(rf"(?i)\.(?:{'|'.join(RDF_FORMATS)})(?:\.gz)?\z")


class Removals(msgspec.Struct, frozen=True):
    """The parts that are to go."""

    vanished: list[str] = []  # Their files have left the repository.
    unwanted: list[str] = []  # The spec no longer takes their files.


@dataclass(frozen=True)
class Work:
    stale: pl.DataFrame  # The path, mode, blob and fingerprint of each file to load, by path.
    removals: Removals
    remarks: list[str]


def find_work(context: Context[SyncSpec], clone: Clone, tip: str, since: str | None, fingerprint: str) -> Work:
    """`since` is the commit that the dataset holds under the same spec. Without it, every file is compared."""
    spec, full = context.spec.model, context.parameter(FULL)
    known = everything = context.build.base.parts.select(path="part", fingerprint="fingerprint")
    remarks = []
    if since and not full and clone.has(since):
        entries = clone.differences(since, tip)
        known = known.join(entries, on="path", how="semi")
    else:
        entries = clone.entries(tip)
        remarks = _remarks(spec, entries)
    files = entries.filter(~pl.col("mode").is_in([GONE_MODE, SUBMODULE_MODE]))
    # The first digits of a mode tell a file from a link, and leave out whether it can be executed.
    of_file = pl.concat_str("blob", pl.col("mode").str.head(2), pl.lit(fingerprint[:12]), separator=":")
    is_chosen = _matches(spec.files) if spec.files else _IS_RDF
    wanted = files.filter(is_chosen, ~_matches(spec.exclude)).with_columns(fingerprint=of_file)
    if not since:
        _refuse_mistaken_excludes(spec.exclude, entries, wanted)
    stale = wanted if full else wanted.join(known, on=["path", "fingerprint"], how="anti")
    removed = known.join(wanted, on="path", how="anti")
    if removed.height:
        _guard_patterns(context, everything, removed, stale)
    is_unwanted = pl.col("path").is_in(files["path"].implode()) | _matches(spec.exclude)
    removals = Removals(removed.filter(~is_unwanted)["path"].to_list(), removed.filter(is_unwanted)["path"].to_list())
    return Work(stale.sort("path"), removals, remarks)


def blob_of(fingerprint: str | None) -> str:
    """The id of the content that a part's fingerprint was made from."""
    return (fingerprint or "").partition(":")[0]


def _remarks(spec: SyncSpec, entries: pl.DataFrame) -> list[str]:
    """What a spec seems to ask for, but does not get from this commit."""
    remarks = [f"nothing matches `exclude: {pattern}`" for pattern in _idle(spec.exclude, entries)]
    if len(spec.files) > 1:
        remarks += (f"nothing matches `files: {pattern}`" for pattern in _idle(spec.files, entries))
    submodules = entries.filter(~_matches(spec.exclude), mode=SUBMODULE_MODE)["path"]
    if len(submodules):
        remarks.append(f"submodules are not read: {listing(submodules)}")
    return remarks


def _idle(patterns: list[str], entries: pl.DataFrame) -> list[str]:
    return [pattern for pattern in patterns if entries.filter(_matches([pattern])).is_empty()]


def _refuse_mistaken_excludes(patterns: list[str], entries: pl.DataFrame, wanted: pl.DataFrame) -> None:
    """An `exclude` may be for files yet to come. One that just misses present files would let them out."""
    for pattern in _idle(patterns, entries):
        steps = pattern.removeprefix("./").strip("/").split("/")
        guesses = ["/".join(["**", *steps])]
        for position, step in enumerate(steps):
            if set(step).isdisjoint("*?[{"):
                guesses += ("/".join([*steps[:position], name, *steps[position + 1 :]]) for name in _near(step, wanted))
        for guess in guesses:
            if len(missed := wanted.filter(_matches([guess]))["path"]):
                raise QuadflowError(
                    f"`exclude: {pattern}` matches nothing, so {listing(missed, 3)} would be loaded. Patterns start at "
                    f"the repository's root. Did you mean {guess!r}? If not, remove the pattern."
                )


def _near(name: str, files: pl.DataFrame) -> list[str]:
    """The names of folders that differ from this one as by a slip of the hand. Other digits make another folder."""
    folders = files["path"].str.split("/").list.reverse().list.slice(1).explode().drop_nulls().unique()
    with_same_digits = folders.filter(folders.str.replace_all("[^0-9]", "") == re.sub("[^0-9]", "", name))
    return difflib.get_close_matches(name, with_same_digits.to_list(), cutoff=0.85)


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
