"""The faults of a sync spec that show only beside the project's other files."""

from pathlib import Path

from quadflow.errors import Problem, QuadflowError
from quadflow.kinds.sync.converters import converter_for
from quadflow.kinds.sync.spec import SyncSpec
from quadflow.mapping.checks import mapping_problems
from quadflow.mapping.ontology import Ontology
from quadflow.specs.document import Document


def check(spec: SyncSpec, document: Document, root: Path) -> list[Problem]:
    try:
        converter_for(spec, root)
        if not spec.mappings:
            return []
        problems = mapping_problems(spec.mappings, document, spec.all_prefixes, Ontology.of(root))
    except QuadflowError as error:
        return [document.problem(tuple(spec.given("xslt", "python")), str(error))]
    for number, mapping in enumerate(spec.mappings):
        for position, step in enumerate(mapping.transformations):
            place = ("mappings", number, "transformations", position)
            if step.on_conflict not in (None, "add"):
                fault = "each file is loaded by itself, so values of several files are always added."
                problems.append(document.problem((*place, "on_conflict"), fault))
            for inner, node in step.nodes():
                if node.lookup and not node.lookup.dataset:
                    fault = "each file is loaded by itself, so a lookup needs another `dataset` to look in."
                    problems.append(document.problem((*place, *inner), fault))
    return problems
