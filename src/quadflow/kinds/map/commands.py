"""Commands that help to write a mapping."""

import json
import textwrap
from typing import TYPE_CHECKING, Annotated, Any

import typer

from quadflow.cli.terminal import HELD, show, tell, write
from quadflow.cli.workspace import TerminalWorkspace
from quadflow.core.messages import count, cut, listing
from quadflow.errors import UsageError
from quadflow.runtime.context import Context
from quadflow.specs import saving
from quadflow.specs.editing import as_yaml
from quadflow.specs.spec import Spec

if TYPE_CHECKING:
    from quadflow.kinds.map.authoring import ShapeReport

MapName = Annotated[str, typer.Argument(metavar="NAME", help="A spec of kind map.", show_default=False)]
_LONGEST_SAMPLE = 600


def shapes(
    name: MapName,
    known_too: Annotated[bool, typer.Option("--all", help="List the shapes that are mapped, too.")] = False,
    save: Annotated[bool, typer.Option("--write", help="Add the drafts to the spec, disabled.")] = False,
) -> None:
    """List the shapes that no enabled mapping covers, and draft a mapping for each."""
    from quadflow.kinds.map.authoring import survey_shapes
    from quadflow.kinds.map.editing import SpecEditor

    context = _context(name)
    reports = survey_shapes(context, known_too=known_too)
    for report in reports:
        _show_shape(report, with_draft=not save)
    drafts = [report.draft for report in reports if report.draft]
    file = context.spec.document.file
    if save and drafts:
        saving.save(TerminalWorkspace().specs, context.spec, SpecEditor(context.spec).with_mappings(drafts))
        tell(f"Added {listing(draft['name'] for draft in drafts)} to {file}. Check each, then set `enabled: true`.")
    elif drafts:
        tell(f"`quadflow shapes {name} --write` adds {count(len(drafts), 'draft')} to {file}.")
    elif not reports:
        tell("Every record is covered by a mapping.")


def _show_shape(report: "ShapeReport", *, with_draft: bool) -> None:
    """A shape is printed as comments, so that the whole output can be pasted under `mappings`."""
    shape = report.shape
    lines = [f"Shape {shape.name}: {count(shape.count, 'record')} in {listing(shape.imports, 3)}"]
    for sample in shape.samples[:1]:
        text = " ".join(sample.split()) if isinstance(sample, str) else json.dumps(sample, ensure_ascii=False)
        lines.append(f"Sample ({shape.place}): {cut(text, _LONGEST_SAMPLE)}")
    if report.deeplynx_hash:
        lines.append(f"DeepLynx hash of the sample: {report.deeplynx_hash}")
    show(textwrap.indent("\n".join([*lines, *report.remarks]), "# "))
    show(as_yaml([report.draft]) if report.draft and with_draft else "")


def preview(
    name: MapName,
    records: Annotated[int, typer.Option(min=1, help="How many records of each import.")] = 5,
    enable: Annotated[
        list[str] | None, typer.Option(metavar="MAPPING", help="Try a disabled mapping. Repeatable.")
    ] = None,
) -> None:
    """Print the statements of the first records of the first ten imports. Commits nothing."""
    from quadflow.kinds.map.authoring import preview as first_quads
    from quadflow.rdf.writing import document

    is_held = False
    for previewed in first_quads(_context(name), records, enable or ()):
        show(f"# {previewed.part}")
        write(document(previewed.quads, "nquads"))
        for member, report in previewed.reports.items():
            file = f"{previewed.part}/{member}" if member else previewed.part
            for number, field, _, reason, _ in report.rejects.iter_rows():
                tell(f"{file}, {report.unit} {number}: skipped: {field!r} {reason}.")
            if report.unknown:
                tell(f"{file} would wait for a mapping. See `quadflow shapes {name}`.")
                is_held = True
    if is_held:
        raise typer.Exit(HELD)


def rejects(name: MapName) -> None:
    """Print as CSV the values that `on_error` skipped, with the reasons."""
    from quadflow.kinds.map.authoring import rejects as skipped
    from quadflow.records.reports import report_csv

    workspace = TerminalWorkspace()
    _map_spec(workspace, name)
    show("import,place,field,value,reason,action")
    for rows in skipped(workspace.version(name)):
        show(report_csv(rows, header=False).decode().removesuffix("\n"))


def _context(name: str) -> Context[Any]:
    workspace = TerminalWorkspace()
    return workspace.context(_map_spec(workspace, name))


def _map_spec(workspace: TerminalWorkspace, name: str) -> Spec[Any]:
    spec = workspace.specs.compile(name)
    if spec.model.kind != "map":
        raise UsageError(f"{name} is of kind {spec.model.kind}, and this command is for kind map.")
    return spec
