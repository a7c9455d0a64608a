"""Checking a project's datasets against SHACL shapes, for the command line and the Python API alike."""

from collections.abc import Iterable
from pathlib import Path

from quadflow.core.settings import ONTOLOGIES
from quadflow.errors import UsageError
from quadflow.query.session import read_datasets
from quadflow.runtime.workspace import Workspace
from quadflow.shacl.reader import read_shapes
from quadflow.shacl.report import ValidationReport
from quadflow.shacl.validator import validate


def validate_datasets(
    workspace: Workspace, folder: Path, files: Iterable[str], datasets: Iterable[str] | None
) -> ValidationReport:
    """The files are named from the folder. With no datasets named, all that are built are checked."""
    shapes = read_shapes(folder, files, workspace.prefixes())
    sources = read_datasets(workspace, datasets)
    if not sources:
        raise UsageError("No dataset has been built yet, so there is nothing to validate. Use `quadflow run` first.")
    return validate(shapes, sources, workspace.catalog.read(ONTOLOGIES), workspace.progress())
