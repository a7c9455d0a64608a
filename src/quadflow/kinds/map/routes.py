"""The routes behind the type mapping tab: uploads, how files are read, and mappings with their previews."""

import tempfile
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from quadflow.core.redaction import redacted
from quadflow.errors import ConflictError, DataError, UsageError
from quadflow.kinds.map.editing import POLICIES, READ_OPTIONS, SpecEditor, new_spec
from quadflow.kinds.map.spec import MapSpec
from quadflow.kinds.map.uploads import Uploads
from quadflow.rdf.vocabulary import shorten
from quadflow.runtime.ownership import orphans
from quadflow.specs import saving
from quadflow.specs.editing import as_yaml
from quadflow.specs.spec import Spec
from quadflow.web.access import Visitor, VisitorDep
from quadflow.web.paging import PAGE, Offset
from quadflow.web.protocol import chunks_of
from quadflow.web.querying import in_worker, runs_aside
from quadflow.web.runs import require_may_run, run_after_change
from quadflow.web.terms import shown, shown_quads

router = APIRouter(prefix="/api/mappings/{name}")

MOST_UPLOAD_BYTES = 512 << 20


class NewSpec(BaseModel):
    prefix: str
    namespace: str


class Change(BaseModel):
    stamp: str  # The digest of the spec as it was when the person began the change.


class MappingTrial(BaseModel):
    mapping: dict[str, Any]
    replaces: str | None = None  # The name of a saved mapping.
    shape: str | None = None  # That of the held records which it is for.


class MappingChange(Change):
    mapping: dict[str, Any] | None  # None deletes the one that it replaces.
    replaces: str | None = None


class Switch(Change):
    mapping: str
    enabled: bool


class OptionsTrial(BaseModel):
    source: int
    upload: str | None = None  # Set if they are for this upload alone.
    options: dict[str, str | list[str] | None]


class OptionsChange(Change, OptionsTrial):
    pass


@router.put("")
def create(visitor: VisitorDep, name: str, new: NewSpec) -> dict[str, str]:
    workspace = visitor.workspace
    if not visitor.may_edit(name):
        raise HTTPException(403, "To make a spec, you need permission to edit all DAGs.")
    if name in orphans(workspace.storage, workspace.specs.files):
        raise ConflictError(f"Storage still holds the data of an earlier spec called {name!r}. Choose another name.")
    return {"file": saving.create(workspace.specs, name, new_spec(new.prefix, new.namespace))}


@router.get("")
def overview(visitor: VisitorDep, name: str) -> dict[str, Any]:
    from quadflow.datasets.version import details_in
    from quadflow.kinds.map.authoring import describe_shapes, held_shapes, sources_with_mappings
    from quadflow.kinds.map.compile import compile_spec
    from quadflow.kinds.map.inputs import source_of_upload
    from quadflow.kinds.map.state import PartDetails
    from quadflow.mapping.ontology import Ontology

    workspace, spec = visitor.workspace, _spec(visitor, name)
    root, version, editor = workspace.settings.project, workspace.version(name), SpecEditor(spec)
    compiled, parts = compile_spec(spec.model, root), details_in(version.parts, PartDetails)
    sources = sources_with_mappings(compiled, parts, version.held)
    for source, stated in zip(sources, editor.sources, strict=False):
        source["options"] = {key: value for key, value in stated.items() if key in READ_OPTIONS}
    uploads, takes_uploads = Uploads(workspace.storage, name).all(), spec.model.takes_uploads
    return {
        "stamp": spec.digest(root),
        "file": spec.document.file,
        "is_writable": saving.is_writable(workspace.specs, spec),
        "takes_uploads": takes_uploads or bool(uploads),  # Those left over stop each run until they are removed.
        "sources": sources,
        "defaults": {key: value for key, value in editor.keys.items() if key in (*READ_OPTIONS, *POLICIES)},
        "own_mappings": [mapping["name"] for mapping in editor.mappings],
        "uploads": [
            vars(upload) | {"source": source_of_upload(compiled, upload.name).number if takes_uploads else None}
            for upload in uploads
        ],
        "skipped": sum(details.rejected for details in parts.values()),
        "shapes": [
            {key: getattr(report.shape, key) for key in ("name", "count", "imports")}
            | {"fields": report.shape.fields, "remarks": report.remarks, "mappings": report.mappings}
            for report in describe_shapes(held_shapes(version), compiled, Ontology.of(root))
        ],
    }


@router.get("/rejects")
def rejects(visitor: VisitorDep, name: str, offset: Offset = 0) -> dict[str, Any]:
    from quadflow.kinds.map.authoring import rejects as skipped

    _spec(visitor, name)
    rows: list[dict[str, Any]] = []
    for frame in skipped(visitor.workspace.version(name)):
        rows += frame.slice(offset, PAGE + 1 - len(rows)).to_dicts()
        offset = max(offset - frame.height, 0)
        if len(rows) > PAGE:
            break
    return {"rows": rows[:PAGE], "has_more": len(rows) > PAGE}


@router.get("/form")
@runs_aside
def form(visitor: VisitorDep, name: str, shape: str | None = None, mapping: str | None = None) -> dict[str, Any]:
    """What the editor starts from: the draft for a held shape, or a saved mapping."""
    from quadflow.kinds.map.authoring import describe_shapes, held_shapes
    from quadflow.kinds.map.compile import compile_spec
    from quadflow.kinds.map.trials import first_records
    from quadflow.mapping.ontology import Ontology

    workspace, spec = visitor.workspace, _spec_to_edit(visitor, name)
    root = workspace.settings.project
    ontology = Ontology.of(root)
    if mapping is not None:
        stated = SpecEditor(spec).mapping(mapping)
        try:
            records = in_worker(visitor, first_records, name, spec.text, None, None, mapping)
        except DataError:  # The preview names the cause, and the mapping may be what has to be mended.
            records = None
        fields = list(stated.get("shape") or (records.fields if records else ()))
        place, samples, distinct = (records.file, records.samples, None) if records else ("", [], None)
    else:
        reports = describe_shapes(held_shapes(workspace.version(name)), compile_spec(spec.model, root), ontology)
        report = next((report for report in reports if report.shape.name == shape), None)
        if report is None or report.draft is None:
            raise HTTPException(404, "These records no longer need a mapping.")
        stated, fields, distinct = report.draft, report.shape.fields, report.shape.distinct
        place, samples = report.shape.imports[0], report.shape.samples[:8]
    terms = [
        {"term": shorten(iri, spec.model.all_prefixes), "roles": sorted(roles), "labels": ontology.labels.get(iri, [])}
        for iri, roles in sorted(ontology.roles.items())
    ]
    return {
        "stamp": spec.digest(root),
        "mapping": stated,
        "fields": fields,
        "distinct": distinct,
        "place": place,
        "samples": samples,
        "terms": terms,
    }


@router.post("/preview")
@runs_aside
def preview(visitor: VisitorDep, name: str, asked: MappingTrial) -> dict[str, Any]:
    """What a run would make of a mapping. Nothing is saved."""
    from quadflow.kinds.map.trials import try_mapping

    spec = _spec_to_edit(visitor, name)
    editor = SpecEditor(spec)
    mapping: dict[str, Any] = asked.mapping | {"enabled": True}
    # Another tab may have saved or deleted it meanwhile, which only saving has to mind.
    names = [saved["name"] for saved in editor.mappings]
    replaces = next((known for known in (asked.replaces, mapping.get("name")) if known in names), None)
    edited = _edited(visitor, spec, editor.with_mapping(mapping, replaces))
    trial, prefixes = (
        in_worker(visitor, try_mapping, name, edited.text, str(mapping["name"]), asked.shape),
        edited.model.all_prefixes,
    )
    return vars(trial) | {
        "quads": shown_quads(trial.quads, prefixes),
        "classes": [{"term": shown(term, prefixes), "nodes": nodes} for term, nodes in trial.classes],
        "yaml": as_yaml([asked.mapping]),
    }


@router.post("")
def save_mapping(visitor: VisitorDep, name: str, change: MappingChange) -> dict[str, Any]:
    return _save(visitor, name, change, lambda editor: editor.with_mapping(change.mapping, change.replaces))


@router.patch("")
def switch(visitor: VisitorDep, name: str, change: Switch) -> dict[str, Any]:
    def switched(editor: SpecEditor) -> str:
        return editor.with_mapping(editor.mapping(change.mapping) | {"enabled": change.enabled}, change.mapping)

    return _save(visitor, name, change, switched)


@router.post("/records")
@runs_aside
def records(visitor: VisitorDep, name: str, asked: OptionsTrial, shown_upload: str | None = None) -> Any:
    """The first records of a source, as they would be read with these options."""
    from quadflow.kinds.map.trials import first_records

    spec = _spec_to_edit(visitor, name)
    text = _edited(visitor, spec, SpecEditor(spec).with_options(asked.source, asked.upload, asked.options)).text
    return in_worker(visitor, first_records, name, text, None if shown_upload else asked.source, shown_upload, None)


@router.put("/options")
def save_options(visitor: VisitorDep, name: str, change: OptionsChange) -> dict[str, Any]:
    return _save(
        visitor, name, change, lambda editor: editor.with_options(change.source, change.upload, change.options)
    )


@router.put("/uploads/{file}")
async def upload(visitor: VisitorDep, name: str, file: str, request: Request) -> dict[str, str | None]:
    uploads = await run_in_threadpool(_uploads, visitor, name, file)
    with tempfile.TemporaryFile() as copy:
        async for chunk in chunks_of(request, MOST_UPLOAD_BYTES, "Put larger files among the sources."):
            copy.write(chunk)
        copy.seek(0)
        await run_in_threadpool(uploads.put, file, copy)
    return await run_in_threadpool(run_after_change, visitor, name)


@router.delete("/uploads/{file}")
def remove_upload(visitor: VisitorDep, name: str, file: str) -> dict[str, str | None]:
    _uploads(visitor, name).remove(file)
    return run_after_change(visitor, name)


def _spec(visitor: Visitor, name: str) -> Spec[MapSpec]:
    """It may be one that `check` refuses, so that what is wrong can be mended here."""
    visitor.require_read(name)
    spec: Any = visitor.workspace.specs.outline(name)
    if not isinstance(spec.model, MapSpec):
        raise UsageError(f"{name} is not of kind map.")
    return spec  # type: ignore[no-any-return]


def _spec_to_edit(visitor: Visitor, name: str) -> Spec[MapSpec]:
    """A trial shows the source files themselves, with the fields that no mapping lets into the dataset."""
    visitor.require_edit(name)
    return _spec(visitor, name)


def _uploads(visitor: Visitor, name: str, file: str | None = None) -> Uploads:
    from quadflow.kinds.map.compile import compile_spec
    from quadflow.kinds.map.inputs import upload_import

    require_may_run(visitor, name)
    spec = _spec(visitor, name)
    if file is not None:  # A file that no run could read is refused now, rather than failing every run.
        upload_import(compile_spec(spec.model, visitor.workspace.settings.project), file)
    return Uploads(visitor.workspace.storage, name)


def _edited(visitor: Visitor, spec: Spec[MapSpec], text: str) -> Any:
    edited = saving.checked_edit(visitor.workspace.specs, spec, text)
    for source in {*edited.plan.reads} - {*spec.plan.reads}:  # A lookup would reveal what it finds.
        visitor.require_data(source)
    return edited


def _save(visitor: Visitor, name: str, change: Change, edit: Callable[[SpecEditor], str]) -> dict[str, Any]:
    project, spec = visitor.workspace.specs, _spec_to_edit(visitor, name)
    if spec.digest(project.root) != change.stamp:
        raise saving.changed_meanwhile(spec)
    text = _edited(visitor, spec, edit(SpecEditor(spec))).text
    if not saving.is_writable(project, spec):
        return {"is_saved": False, "text": redacted(text), "is_masked": redacted(text) != text}
    saving.save(project, spec, text)
    return {"is_saved": True} | run_after_change(visitor, name)
