"""The mapping editor's routes: the shapes of held imports, previewing and saving a mapping, and uploads."""

import tempfile
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from quadflow.core.redaction import redacted
from quadflow.errors import UsageError
from quadflow.kinds.map.spec import MapSpec
from quadflow.kinds.map.uploads import Uploads
from quadflow.rdf.vocabulary import shorten
from quadflow.specs import saving
from quadflow.specs.spec import Spec
from quadflow.web.access import Visitor, VisitorDep
from quadflow.web.protocol import chunks_of
from quadflow.web.runs import require_may_run, start_run
from quadflow.web.terms import shown_quads

router = APIRouter(prefix="/api/mappings/{name}")

MOST_UPLOAD_BYTES = 512 << 20
_MOST_PREVIEWED = 200


class PreviewRequest(BaseModel):
    shape: str
    mapping: dict[str, Any]


class Addition(BaseModel):
    stamp: str  # The digest of the spec as the page saw it.
    mapping: dict[str, Any]


class Switch(BaseModel):
    stamp: str
    mapping: str
    enabled: bool


@router.get("")
def overview(visitor: VisitorDep, name: str) -> dict[str, Any]:
    from quadflow.kinds.map.authoring import describe_shapes, held_shapes, sources_with_mappings
    from quadflow.kinds.map.compile import compile_spec
    from quadflow.mapping.ontology import Ontology

    workspace, spec = visitor.workspace, _spec(visitor, name)
    compiled, version = compile_spec(spec.model, workspace.settings.project), workspace.version(name)
    ontology = Ontology.of(workspace.settings.project)
    return {
        "stamp": spec.digest(workspace.settings.project),
        "file": spec.document.file,
        "is_writable": saving.is_writable(workspace.specs, spec),
        "takes_uploads": any(source.file for source in spec.model.sources),
        "sources": sources_with_mappings(compiled, version),
        "own_mappings": [mapping.name for mapping in spec.model.mappings or ()],
        "uploads": Uploads(workspace.storage, name).all(),
        "shapes": [
            vars(report)
            | {"shape": {key: getattr(report.shape, key) for key in ("name", "count", "place", "imports")}}
            | {
                "sample": next(iter(report.shape.samples), None),
                "fields": [path for path, _ in report.shape.shape.types],
            }
            for report in describe_shapes(held_shapes(version), compiled, ontology)
        ],
        "terms": [
            {
                "term": shorten(iri, spec.model.all_prefixes),
                "roles": sorted(roles),
                "labels": ontology.labels.get(iri, []),
            }
            for iri, roles in sorted(ontology.roles.items())
        ],
    }


@router.post("/preview")
def preview(visitor: VisitorDep, name: str, asked: PreviewRequest) -> dict[str, Any]:
    """The quads that a mapping would give for a shape's samples. Nothing is saved."""
    import polars as pl

    from quadflow.kinds.map.authoring import held_shapes, preview_last_mapping
    from quadflow.kinds.map.editing import with_mappings
    from quadflow.mapping.shapes.drafts import as_yaml
    from quadflow.rdf.spelling import QUAD_SCHEMA

    spec, catalog = _spec(visitor, name), visitor.workspace.catalog
    shape = next((shape for shape in held_shapes(visitor.workspace.version(name)) if shape.name == asked.shape), None)
    if shape is None:
        raise HTTPException(404, "No import waits for this shape any more.")
    edited = _edited(visitor, spec, with_mappings(spec.text, spec.document.file, [asked.mapping]))
    frames, rejects = preview_last_mapping(name, edited.model, shape, catalog)
    quads = pl.concat([pl.DataFrame(schema=QUAD_SCHEMA), *frames]).unique().sort("s", "p", "o")
    return {
        "rows": shown_quads(quads.head(_MOST_PREVIEWED), edited.model.all_prefixes),
        "total": quads.height,
        "rejects": rejects.head(_MOST_PREVIEWED).to_dicts(),
        "yaml": as_yaml(asked.mapping),
    }


@router.post("")
def add(visitor: VisitorDep, name: str, addition: Addition) -> dict[str, Any]:
    from quadflow.kinds.map.editing import with_mappings

    return _save(visitor, name, addition.stamp, lambda text, file: with_mappings(text, file, [addition.mapping]))


@router.patch("")
def switch(visitor: VisitorDep, name: str, change: Switch) -> dict[str, Any]:
    from quadflow.kinds.map.editing import with_enabled

    return _save(
        visitor, name, change.stamp, lambda text, file: with_enabled(text, file, change.mapping, change.enabled)
    )


@router.put("/uploads/{file}")
async def upload(visitor: VisitorDep, name: str, file: str, request: Request) -> dict[str, str]:
    uploads = await run_in_threadpool(_uploads, visitor, name, file)
    with tempfile.TemporaryFile() as copy:
        async for chunk in chunks_of(request, MOST_UPLOAD_BYTES, "Put larger files among the sources."):
            copy.write(chunk)
        copy.seek(0)
        await run_in_threadpool(uploads.put, file, copy)
    return {"run_id": await run_in_threadpool(start_run, visitor, name)}


@router.delete("/uploads/{file}")
def remove_upload(visitor: VisitorDep, name: str, file: str) -> dict[str, str]:
    _uploads(visitor, name).remove(file)
    return {"run_id": start_run(visitor, name)}


def _spec(visitor: Visitor, name: str) -> Spec[MapSpec]:
    visitor.require_read(name)
    spec: Any = visitor.workspace.specs.compile(name)
    if not isinstance(spec.model, MapSpec):
        raise UsageError(f"{name} is not of kind map.")
    return spec  # type: ignore[no-any-return]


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


def _save(visitor: Visitor, name: str, stamp: str, edit: Callable[[str, str], str]) -> dict[str, Any]:
    """The watcher of edits starts the run that loads what was waiting."""
    visitor.require_edit(name)
    project, spec = visitor.workspace.specs, _spec(visitor, name)
    if spec.digest(project.root) != stamp:
        raise saving.changed_meanwhile(spec)
    text = _edited(visitor, spec, edit(spec.text, spec.document.file)).text
    if not saving.is_writable(project, spec):
        return {"is_saved": False, "text": redacted(text), "is_masked": redacted(text) != text}
    saving.save(project, spec, text)
    return {"is_saved": True}
