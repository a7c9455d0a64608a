"""The table that a cache starts from."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from quadflow.core.files import missing_file
from quadflow.core.hashing import fingerprint
from quadflow.core.messages import suggest
from quadflow.core.text import InputFile
from quadflow.errors import UsageError
from quadflow.generators.tables import read_file
from quadflow.kinds.cache import format1
from quadflow.kinds.cache.spec import BootstrapSpec
from quadflow.semtk.nodegroups.model import Nodegroup
from quadflow.semtk.nodegroups.reading import NodegroupStore, is_path
from quadflow.semtk.protocol import text_table


def given_bootstrap(parameter: dict[str, Any], root: Path) -> BootstrapSpec:
    """The bootstrap in a run's parameter."""
    try:
        bootstrap = BootstrapSpec.model_validate(parameter)
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f".{step}" for step in problem["loc"])
        is_unknown = problem["type"] == "extra_forbidden"
        hint = f"unknown key.{suggest(str(problem['loc'][0]), BootstrapSpec.model_fields)}" if is_unknown else None
        raise UsageError(
            f"The parameter bootstrap{place}: {hint or problem['msg'].removeprefix('Value error, ')}"
        ) from None
    if bootstrap.nodegroup and is_path(bootstrap.nodegroup):
        bootstrap_file(root, bootstrap.nodegroup)
    return bootstrap


def bootstrap_file(root: Path, name: str) -> InputFile:
    """A file below include/ only, since whoever may start a run chooses it, and its cells go to a generator."""
    if Path(name).parts[:1] != ("include",) or ".." in Path(name).parts:
        raise UsageError(f"A bootstrap's file must be below include/, and {name} is not.")
    if problem := missing_file(root, name):
        raise UsageError(problem)
    return InputFile(name, root / name)


def bootstrap_table(
    bootstrap: BootstrapSpec, root: Path, ask: Callable[[str | Nodegroup], pl.DataFrame]
) -> pl.DataFrame:
    if bootstrap.file:
        return read_file(bootstrap_file(root, bootstrap.file), options=bootstrap)
    if question := bootstrap.query or (bootstrap.nodegroup and NodegroupStore(root).get(bootstrap.nodegroup)):
        return ask(question)
    rows = bootstrap.rows or []
    names = dict.fromkeys(name for row in rows for name in row)
    columns = bootstrap.values or {name: [row.get(name) for row in rows] for name in names}
    return text_table(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)))


def row_texts(table: pl.DataFrame) -> pl.Series:
    """For each row a text that equal rows share, whatever the order of the columns."""
    columns = [table[name].alias(str(number)) for number, name in enumerate(sorted(table.columns))]
    return pl.DataFrame(columns).to_struct().struct.json_encode() if columns else pl.Series(dtype=pl.String)


def table_digest(table: pl.DataFrame, stored: Collection[str]) -> str:
    """A digest in which the order of rows and columns plays no part. `stored` has those of the existing caches."""
    rows = row_texts(table).sort().str.join("\n").item()
    older = format1.table_digest(table.columns, rows)
    return older if older in stored else fingerprint(sorted(table.columns), rows.encode())
