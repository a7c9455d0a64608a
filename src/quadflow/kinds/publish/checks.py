"""The problems of a publish spec that show only beside the project's other files and specs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from quadflow.core.patterns import fits
from quadflow.core.settings import ONTOLOGIES
from quadflow.errors import Problem, UsageError
from quadflow.kinds.publish.spec import PublishSpec, TargetSpec, file_address
from quadflow.specs.document import Document
from quadflow.specs.folder import SPECS_FOLDER, SpecFolder
from quadflow.specs.spec import Spec


def check(spec: PublishSpec, document: Document, root: Path) -> list[Problem]:
    if not spec.shapes:
        return []
    from quadflow.shacl.graph import ShapesError  # These import Polars, which a spec without them does not need.
    from quadflow.shacl.reader import read_shapes

    try:
        read_shapes(root, spec.shapes, spec.all_prefixes)
    except ShapesError as error:
        return [document.problem(("shapes",), message) for message in error.problems]
    return []


def check_together(specs: list[Spec[PublishSpec]], folder: SpecFolder) -> list[Problem]:
    """No file or graph has two writers, and no publication feeds the data that it publishes."""
    writers: dict[str, list[str]] = {}
    for spec in specs:
        for target in spec.model.to:
            for place in _places(target, folder.root):
                writers.setdefault(place, []).append(spec.name)
    problems = []
    for spec in specs:
        for number, target in enumerate(spec.model.to):
            messages = [*_shared_places(spec, target, writers, folder.root), *_inputs_written(spec, target, folder)]
            if messages:
                key = "file" if target.file else "graph"
                problems.append(spec.document.problem(("to", number, key), messages[0]))
    return problems


def _places(target: TargetSpec, root: Path) -> dict[str, str]:
    """What a target is known to write before it runs: by its full address, its name in the spec."""
    if target.file:
        return {_real(root, file): file for file in target.written_files}
    return {} if target.keeps_graphs else {str(target): str(target)}


def _shared_places(
    spec: Spec[PublishSpec], target: TargetSpec, writers: dict[str, list[str]], root: Path
) -> Iterator[str]:
    for place, name in _places(target, root).items():
        others = writers[place].copy()
        others.remove(spec.name)
        if others:
            rival = "another target of this spec" if others[0] == spec.name else f"the spec {others[0]}"
            yield f"{rival} writes {name} too, so each would undo the other's work. Give one of them another place."


def _inputs_written(spec: Spec[PublishSpec], target: TargetSpec, folder: SpecFolder) -> Iterator[str]:
    root = folder.root
    upstream = [folder.valid[name] for name in folder.upstream(spec.name) if name in folder.valid]
    sources = {source: f"a source of {other.name}" for other in upstream for source in other.plan.sources}
    if any(ONTOLOGIES in other.plan.reads for other in [spec, *upstream]):
        sources[f"include/{ONTOLOGIES}"] = "one of the ontologies"
    for file in target.written_files:
        address = _real(root, file)
        if _is_among(address, SPECS_FOLDER, root):
            yield f"{file} would be taken for a spec. Publish to another folder."
        for other in [spec, *upstream]:
            if address in (_real(root, used) for used in other.plan.files):
                yield f"{file} is part of the spec {other.name}. Publish to another file."
        for source, role in sources.items():
            if _is_among(address, source, root):
                yield (
                    f"{file} would be read back as {role} ({source}), so nothing could ever leave the data. "
                    "Publish to another folder."
                )


def _is_among(address: str, source: str, root: Path) -> bool:
    """Whether a source names a file. A source may also be a query or a web address, which names none."""
    if "://" not in source and not address.startswith("s3://"):
        # Both become relative to the project, whose own path may hold characters that patterns use.
        project = os.path.realpath(root)
        address, source = os.path.relpath(address, project), os.path.relpath(_real(root, source), project)
    with suppress(UsageError):
        return fits(address, source) or (source == "." and not address.startswith(("../", "s3://")))
    return False


def _real(root: Path, file: str) -> str:
    address = file_address(root, file)
    return address if address.startswith("s3://") else os.path.realpath(address)
