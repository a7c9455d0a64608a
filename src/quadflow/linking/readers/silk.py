"""Silk-LSL documents: their sources, interlinks and outputs."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote_plus

from lxml import etree

from quadflow.core.messages import suggest
from quadflow.errors import Problem, SpecError
from quadflow.linking.model import (
    SAME_AS,
    Dialect,
    EndpointSource,
    Linkage,
    LinkOutput,
    LinkSide,
    LocalFileSource,
    Selection,
    Source,
    SourceChanges,
)
from quadflow.linking.readers import paths
from quadflow.linking.readers.restrictions import check_restriction
from quadflow.linking.readers.silk_rules import URI_RULE, Element, SilkProblems, SilkRuleReader, parameters
from quadflow.linking.readers.silk_sources import Archive, endpoint_address, read_source
from quadflow.linking.signatures import flag, number, whole_number
from quadflow.rdf.vocabulary import PREFIXES, RDF

Redirects = Mapping[str, Source | SourceChanges]


def read_silk(root: Element, file: str, folder: Path | Archive | None, redirects: Redirects) -> list[Linkage]:
    """Without a `folder`, the document may name no file. `redirects` are by a source's id or an endpoint's address."""
    problems = SilkProblems(file)
    if root.tag not in ("Silk", "Interlink"):
        raise SpecError([Problem(file, None, "", f"not a Silk spec: its root is <{root.tag}>, not <Silk>.")])
    document = _SilkDocument(root, folder, redirects, problems)
    interlinks = [root] if root.tag == "Interlink" else root.findall("Interlinks/Interlink")
    if not interlinks:
        problems.add(root, "there is no Interlinks/Interlink.")
    linkages: dict[str, Linkage] = {}
    for position, element in enumerate(interlinks, 1):
        name = element.get("id") or f"link{position}"
        if name in linkages:
            problems.add(element, f"another Interlink has the id {name!r}.")
        if linkage := document.linkage(name, element):
            linkages[name] = linkage
    if problems.found:
        raise SpecError(problems.found)
    return list(linkages.values())


def data_sources(root: Element) -> dict[str, Element]:
    declared = [*root.iterfind("DataSources/DataSource"), *root.iterfind("DataSources/Dataset")]
    return {element.get("id", ""): element for element in declared}


class _SilkDocument:
    def __init__(
        self, root: Element, folder: Path | Archive | None, redirects: Redirects, problems: SilkProblems
    ) -> None:
        self.root = root
        self.folder = folder
        self.redirects = redirects
        self.problems = problems
        declared = {e.get("id", ""): e.get("namespace", "").strip() for e in root.iterfind("Prefixes/Prefix")}
        self.prefixes = PREFIXES | declared
        self.sources = data_sources(root)
        self.transforms = {task.get("id", ""): task for task in root.iterfind("Transforms/TransformSpec")}

    def linkage(self, name: str, interlink: Element) -> Linkage | None:
        elements = [interlink.find(tag) for tag in ("SourceDataset", "TargetDataset")]
        rule_element = next(interlink.iterchildren("LinkageRule", "LinkCondition"), None)
        if elements[0] is None or elements[1] is None or rule_element is None:
            self.problems.add(interlink, "needs a SourceDataset, a TargetDataset, and a LinkageRule or LinkCondition.")
            return None
        variables = elements[0].get("var") or "a", elements[1].get("var") or "b"
        filter = next(interlink.iter("Filter"), etree.Element("Filter"))
        stated = self.problems.attribute(filter, "threshold", lambda key, text: number(key, text, 0, 1))
        dialect = _dialect(interlink, rule_element, stated)
        inputs, made = zip(*map(self._input_of, (elements[0], elements[1])), strict=True)
        sides = [self._side(element, default, dialect) for element, default in zip(inputs, "ab", strict=True)]
        tables = [bool(side and side.node) for side in sides]
        reader = SilkRuleReader(dialect, stated, variables, tables, self.prefixes, self.problems, made)
        rule = reader.rule(rule_element)
        source, target = (
            replace(side, naming=reader.made_by(rules[URI_RULE], role))
            if side and rules and URI_RULE in rules
            else side
            for role, (side, rules) in enumerate(zip(sides, made, strict=True))
        )
        # Silk 2.5 moves the bounds of a spec that still has a threshold onto its own scale.
        shift = stated if dialect != Dialect.SIMILARITY and stated and stated < 1 else 0
        outputs, notes = self._outputs(interlink, dialect, shift)
        link_type = interlink.find("LinkType")
        selection = Selection(
            predicate=self._iri(link_type, link_type.text) if link_type is not None else self._link_type(rule_element),
            inverse=self._iri(rule_element, text) if (text := rule_element.get("inverseLinkType")) else None,
            accept=_accept(outputs),
            limit=self.problems.attribute(filter, "limit", lambda key, text: whole_number(key, text, 1)),
            unambiguous=bool(self.problems.attribute(filter, "unambiguous", flag) and filter.get("limit")),
            no_self_links=bool(self.problems.attribute(rule_element, "excludeSelfReferences", flag)),
        )
        if not (source and target and rule):
            return None
        return Linkage(name, (source, target), rule, selection, self.prefixes, tuple(outputs), tuple(notes))

    def _link_type(self, rule: Element) -> str:
        return self._iri(rule, rule.get("linkType")) if rule.get("linkType") else SAME_AS

    def _iri(self, element: Element, text: str | None) -> str:
        text = (text or "").strip()
        with self.problems.at(element):
            return paths.iri(f"<{text}>" if "://" in text and text[0] != "<" else text, self.prefixes)
        return SAME_AS

    def _input_of(self, element: Element) -> tuple[Element, dict[str, list[Element]] | None]:
        """What a side reads. If that is a transform task: what the task reads, and its rules by their properties."""
        name = element.get("dataSource", "")
        if name not in self.transforms or name in self.redirects:
            return element, None
        task, made = self.transforms[name], defaultdict(list)
        for rule in task.iterfind("RootMappingRule/MappingRules/TransformRule"):
            target = next(rule.iterchildren("MappingTarget"), etree.Element("MappingTarget"))
            if target.get("isBackwardProperty") != "true":
                made[unquote_plus(target.get("uri", rule.get("targetProperty", URI_RULE)))].append(rule)
        classes = [parameters(input).get("value") for rule in made.get(f"{RDF}type", ()) for input in rule]
        if element.findtext("RestrictTo", "").strip() or element.get("typeUri") not in (None, "", *classes):
            self.problems.add(element, f"only all of the root entities of the transform task {name!r} can be linked.")
        return next(task.iterchildren("SourceDataset"), element), dict(made)

    def _side(self, element: Element, default_variable: str, dialect: Dialect) -> LinkSide | None:
        name, variable = element.get("dataSource", ""), element.get("var") or default_variable
        restriction = element.findtext("RestrictTo", "").strip()
        if (
            not dialect.is_old
            and re.search(r"\?a\b", restriction)
            and f"?{variable}" not in re.findall(r"\?\w+", restriction)
        ):
            variable = "a"  # Silk 3 calls the entity that on both sides, whatever `var` says.
        source = self._source(element, name)
        if source is None:
            return None
        if isinstance(source, LocalFileSource) and source.node:
            if restriction:
                self.problems.add(element, "the rows of a CSV file cannot be restricted. Drop RestrictTo.")
            return LinkSide(name, source, variable)
        if type_uri := element.get("typeUri"):
            restriction = f"?{variable} a <{self._iri(element, type_uri)}> .\n{restriction}"
        side = LinkSide(name, source, variable, restriction)
        with self.problems.at(element):
            check_restriction(side, self.prefixes)
        return side

    def _source(self, user: Element, name: str) -> Source | None:
        element = self.sources.get(name)
        address = "" if element is None else endpoint_address(element)
        redirect = self.redirects.get(name if self.folder else address) or self.redirects.get(address)
        builds_on_declared = isinstance(redirect, SourceChanges) or (isinstance(redirect, EndpointSource) and address)
        if redirect and not builds_on_declared:
            assert not isinstance(redirect, SourceChanges)
            return redirect
        if element is None:
            self.problems.add(user, f"the data source {name!r} is not declared.{suggest(name, self.sources)}")
            return None
        with self.problems.at(element):
            declared = read_source(element, self.folder)
            if isinstance(redirect, SourceChanges):
                return _changed(declared, redirect)
            if isinstance(redirect, EndpointSource) and isinstance(declared, EndpointSource):
                return replace(redirect, graph=redirect.graph or declared.graph, entities=declared.entities)
            return redirect or declared
        return None

    def _outputs(self, interlink: Element, dialect: Dialect, shift: float) -> tuple[list[LinkOutput], list[str]]:
        shared = [*self.root.iterfind("Outputs/Dataset"), *self.root.iterfind("Outputs/Output")]
        named = {element.get("id"): element for element in [*self.sources.values(), *shared]}
        outputs, notes = [], []
        for element in interlink.findall("Outputs/Output") or shared[:1]:
            bounds = (self.problems.attribute(element, key, number) for key in ("minConfidence", "maxConfidence"))
            low, high = (None if bound is None else (bound - shift) / (1 - shift) for bound in bounds)
            if dialect == Dialect.SIMILARITY and low is not None and high == 1:  # Silk 2.3 includes the maximum.
                high = None
            target = element if element.get("type") else named.get(element.get("id"), element)
            given = parameters(target)
            is_file = target.get("type") in ("file", "alignment")
            file = _below_folder(given.get("file", "")) if is_file else ""
            if not file:
                notes.append(
                    f"The output on line {element.sourceline} is not a file, so it is left to `kind: publish`."
                )
            is_alignment = "alignment" in (given.get("format", "").lower(), target.get("type"))
            outputs.append(LinkOutput(file, "alignment" if is_alignment else "ntriples", low, high))
        return outputs, notes


def _changed(source: Source, changes: SourceChanges) -> Source:
    options = source.options.model_copy(update=changes.options.model_dump(exclude_unset=True))
    source = replace(source, options=options, graph=changes.graph or source.graph)
    if changes.node and not (isinstance(source, LocalFileSource) and source.node):
        raise ValueError("`node` names the rows of a table, but this source is RDF. Remove that key from `sources`.")
    if isinstance(source, EndpointSource):
        return replace(source, lookup=changes.lookup, page_size=changes.page_size or source.page_size)
    assert isinstance(source, LocalFileSource)
    return replace(source, base=changes.base, node=changes.node or source.node)


def _below_folder(file: str) -> str:
    """An output's path, without what would lead out of the folder for outputs."""
    return posixpath.normpath("/" + file.strip().replace("\\", "/")).lstrip("/")


def _dialect(interlink: Element, rule: Element, threshold: float | None) -> Dialect:
    if threshold is not None and not any(compare.get("threshold") for compare in rule.iter("Compare")):
        return Dialect.SIMILARITY
    is_old = rule.tag == "LinkCondition" or any(child.tag in ("LinkType", "Filter") for child in interlink)
    return Dialect.DISTANCE if is_old else Dialect.CURRENT


def _accept(outputs: list[LinkOutput]) -> float | None:
    """By convention, an output with only a minimum holds the sure links, and one with a maximum those to verify."""
    sure = [output.low for output in outputs if output.high is None and output.low is not None]
    return min(sure) if sure else max((output.high for output in outputs if output.high is not None), default=None)
