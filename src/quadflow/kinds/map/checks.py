"""The faults of a map spec that show only beside the project's other files."""

from pathlib import Path

from quadflow.core.files import missing_file
from quadflow.errors import DataError, Problem, SpecError
from quadflow.kinds.map import conflicts
from quadflow.kinds.map.recipe import compile_recipe
from quadflow.kinds.map.spec import MapSpec
from quadflow.mapping.checks import mapping_problems, terms_of
from quadflow.mapping.ontology import Ontology
from quadflow.specs.document import Document


def check(spec: MapSpec, document: Document, root: Path) -> list[Problem]:
    for key in spec.given("rml", "deeplynx"):
        if absent := missing_file(root, getattr(spec, key)):
            return [document.problem((key,), absent)]
    try:
        ontology = Ontology.of(root)
        recipe = compile_recipe(spec, root)
    except SpecError as error:
        return error.problems
    except DataError as error:
        return [document.problem((), str(error))]
    problems = [document.problem(("mappings",), fault) for fault in conflicts.contradictions(recipe.rules)]
    problems += mapping_problems(spec.mappings or (), document, spec.all_prefixes, ontology)
    if spec.rml:
        faults = (ontology.fault(iri, role) for rule in recipe.rules for iri, role in terms_of(rule))
        problems += [Problem(spec.rml, None, "", fault) for fault in faults if fault]
    return problems
