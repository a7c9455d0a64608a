"""The SHACL gate's last report, as it is kept in storage."""

from typing import Any

import polars as pl

from quadflow.core.storage import Storage
from quadflow.kinds.publish.ledger import publication_folder
from quadflow.runtime.workspace import Workspace

_RESULTS, _SUMMARY = "results.parquet", "summary.txt"
_MOST_GROUPS = 1000
_IS_VIOLATION = ~pl.col("severity").is_in(["Warning", "Info"])


class KeptReport:
    def __init__(self, storage: Storage, name: str) -> None:
        self.folder = publication_folder(storage, name) / "validation"

    def replace(self, summary: str, results: pl.DataFrame) -> str:
        """Returns the address of the results."""
        self.folder.put_frame(_RESULTS, results)
        self.folder.put(_SUMMARY, f"{summary}\n".encode())
        return self.folder.address(_RESULTS)

    def results(self, columns: list[str] | None = None, where: pl.Expr | None = None) -> pl.DataFrame | None:
        try:
            return self.folder.get_frame(_RESULTS, columns, where)
        except FileNotFoundError:
            return None

    @property
    def has_violations(self) -> bool:
        violations = self.results(["severity"], _IS_VIOLATION)
        return violations is not None and not violations.is_empty()


def outline(workspace: Workspace, name: str, most_nodes: int) -> dict[str, Any] | None:
    """The counts of results by SHACL shape, and of the nodes that have the most."""
    report = KeptReport(workspace.storage, name)
    results = report.results(["severity", "shape", "focus"])
    if results is None:
        return None
    counts = {"violations": _IS_VIOLATION.sum(), "warnings": (~_IS_VIOLATION).sum()}

    def worst_first(key: str) -> pl.DataFrame:
        return results.group_by(key).agg(**counts).sort(*counts, key, descending=[True, True, False])

    nodes = worst_first("focus")
    return results.select(**counts).row(0, named=True) | {
        "time": report.folder.stat(_RESULTS).modified,
        "shapes": worst_first("shape").head(_MOST_GROUPS).to_dicts(),
        "nodes": nodes.head(most_nodes).to_dicts(),
        "node_count": nodes.height,
    }


def results_page(
    workspace: Workspace, name: str, shape: str | None, focus: str | None, offset: int, most: int
) -> tuple[int, list[dict[str, Any]]]:
    """How many results are of this SHACL shape and focus node, and some of them. Violations come first."""
    wanted = [pl.col(column) == value for column, value in [("shape", shape), ("focus", focus)] if value]
    results = KeptReport(workspace.storage, name).results(where=pl.all_horizontal(wanted) if wanted else None)
    return (0, []) if results is None else (results.height, results.slice(offset, most).to_dicts())
