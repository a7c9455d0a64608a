"""A link spec, in YAML or Silk-LSL, as linkages."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from quadflow.core.files import missing_file
from quadflow.core.messages import suggest
from quadflow.core.text import EncodingError, FileError
from quadflow.errors import DataError, Problem, SpecError
from quadflow.kinds.link.spec import LinkSpec
from quadflow.linking.model import Linkage, LinkOutput, Rule, Selection
from quadflow.linking.readers.learned_rules import read_model
from quadflow.linking.readers.silk import data_sources, read_silk
from quadflow.linking.readers.silk_projects import read_document
from quadflow.linking.readers.silk_sources import endpoint_address
from quadflow.linking.readers.yaml_rules import YamlRuleReader
from quadflow.linking.readers.yaml_sources import is_table, read_redirects, read_side
from quadflow.specs.document import Document

_LIKELIER_THAN_NOT = 0.5


def check(spec: LinkSpec, document: Document, root: Path) -> list[Problem]:
    try:
        linkages(spec, document, root)
    except SpecError as error:
        return error.problems
    return []


def linkages(spec: LinkSpec, document: Document, root: Path) -> list[Linkage]:
    """Raises `SpecError` with every problem."""
    problems: list[Problem] = []
    if spec.reference and (reason := missing_file(root, spec.reference.file)):
        problems.append(document.problem(("reference",), reason))
    try:
        found = _silk(spec, spec.silk, document, root) if spec.silk else [_native(spec, document, root)]
    except SpecError as error:
        raise SpecError([*problems, *error.problems]) from None
    if problems:
        raise SpecError(problems)
    return [_with_options(linkage, spec) for linkage in found]


def _silk(spec: LinkSpec, file: str, document: Document, root: Path) -> list[Linkage]:
    if not (root / file).is_dir() and (reason := missing_file(root, file)):
        raise SpecError([document.problem(("silk",), reason)])
    try:
        xml, folder = read_document(root, file)
    except FileError as error:
        raise SpecError([Problem(error.file, error.line, "", error.reason)]) from None
    except EncodingError as error:
        advice = "Save it as UTF-8, or declare its encoding in its first line."
        raise SpecError([Problem(file, None, "", f"{error.finding} {advice}")]) from None
    except DataError as error:
        raise SpecError([Problem(file, None, "", str(error))]) from None
    declared = data_sources(xml)
    used = (side.get("dataSource", "") for side in xml.iter("SourceDataset", "TargetDataset"))
    known = [*declared, *used, *filter(None, map(endpoint_address, declared.values()))]
    if unknown := [key for key in spec.sources if key not in known]:
        raise SpecError(
            document.problem(("sources", key), f"{file} has no such data source.{suggest(key, [*declared])}")
            for key in unknown
        )
    return read_silk(xml, file, folder, read_redirects(spec.sources, document, root, spec.all_prefixes))


def _native(spec: LinkSpec, document: Document, root: Path) -> Linkage:
    sides, problems = [], []
    for key in spec.given("source", "target"):
        try:
            sides.append(read_side(getattr(spec, key), root, spec.all_prefixes))
        except ValueError as error:
            problems.append(document.problem((key,), str(error)))
    places = filter(None, [spec.source, spec.target or spec.source])
    reader = YamlRuleReader(spec.threshold, [is_table(place) for place in places], spec.all_prefixes)
    rule: Rule | None = reader.rule(spec.rule) if spec.rule else None
    within = len(sides) < 2 or sides[0] == sides[1]
    one_to_one = spec.match == "one-to-one" if spec.match else not (spec.rule or within or spec.limit)
    if spec.model:
        rule = read_model(spec.model, reader)
        if rule.lead and not problems and (within or not (one_to_one or spec.limit == 1)):
            reason = "this model was learned for entities with one partner in a target. Remove it to learn another."
            reader.problems.append((("model", "lead"), reason))
    if problems or reader.problems:
        raise SpecError([*problems, *(document.problem(*found) for found in reader.problems)])
    accept = None if spec.rule else _LIKELIER_THAN_NOT
    selection = Selection(accept=accept, no_self_links=True, within=within, one_to_one=one_to_one)
    return Linkage("links", (sides[0], sides[-1]), rule, selection, spec.all_prefixes)


def _with_options(linkage: Linkage, spec: LinkSpec) -> Linkage:
    changes: dict[str, Any] = {key: getattr(spec, key) for key in spec.given("predicate", "accept", "limit")}
    if spec.match:
        changes["one_to_one"] = spec.match == "one-to-one"
    selection = msgspec.structs.replace(linkage.selection, **changes)
    outputs = [LinkOutput(output.file, output.format, band=output.band) for output in spec.outputs]
    return replace(linkage, selection=selection, outputs=(*linkage.outputs, *outputs), on_error=spec.on_error)
