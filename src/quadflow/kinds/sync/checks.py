"""The problems of a sync spec that show only beside the project's other files and specs."""

from pathlib import Path

from quadflow.errors import Problem, QuadflowError
from quadflow.kinds.sync.converters import converter_for
from quadflow.kinds.sync.spec import SyncSpec, TurtleTarget
from quadflow.mapping.checks import mapping_problems
from quadflow.mapping.ontology import Ontology
from quadflow.remote.git import host_and_path
from quadflow.specs.document import Document
from quadflow.specs.folder import SpecFolder
from quadflow.specs.spec import Spec


def check(spec: SyncSpec, document: Document, root: Path) -> list[Problem]:
    try:
        converter_for(spec, root)
        if not spec.mappings:
            return []
        problems = mapping_problems(spec.mappings, document, spec.all_prefixes, Ontology.of(root), root)
    except QuadflowError as error:
        return [document.problem(tuple(spec.given("xslt", "python")), str(error))]
    for number, mapping in enumerate(spec.mappings):
        for position, step in enumerate(mapping.transformations):
            place = ("mappings", number, "transformations", position)
            if step.on_conflict not in (None, "add"):
                message = "each file is loaded by itself, so values of several files are always added."
                problems.append(document.problem((*place, "on_conflict"), message))
            if not all(lookup.dataset for lookup in step.lookups):
                message = "each file is loaded by itself, so a lookup needs another `dataset` to look in."
                problems.append(document.problem(place, message))
    return problems


def check_together(specs: list[Spec[SyncSpec]], _: SpecFolder) -> list[Problem]:
    """Specs may push to one folder, since each refuses the others' files. With `adopt`, one would take them."""
    targets = {spec.name: spec.model.turtle_to for spec in specs if spec.model.turtle_to}
    problems = []
    for spec in specs:
        target = targets.get(spec.name)
        if not (target and target.adopt):
            continue
        if rivals := [name for name, other in targets.items() if name != spec.name and _overlap(target, other)]:
            message = (
                f"the spec {rivals[0]} pushes there too, and each would undo the other's work. Use another folder."
            )
            problems.append(spec.document.problem(("turtle_to", "adopt"), message))
    return problems


def _overlap(first: TurtleTarget, second: TurtleTarget) -> bool:
    if (host_and_path(first.repository), first.branch) != (host_and_path(second.repository), second.branch):
        return False
    return Path(first.folder).is_relative_to(second.folder) or Path(second.folder).is_relative_to(first.folder)
