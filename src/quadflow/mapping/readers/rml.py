"""RML mappings, in the current vocabulary and in the older one that builds on R2RML."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import pyoxigraph
from pyoxigraph import BlankNode, NamedNode

from quadflow.core.text import InputFile
from quadflow.errors import DataError, Problem, SpecError
from quadflow.mapping import model
from quadflow.mapping.fingerprints import mapping_fingerprint
from quadflow.mapping.templates import parse_template
from quadflow.rdf.parser import RdfError, RdfFile
from quadflow.rdf.terms import iri_fault, language_fault
from quadflow.rdf.vocabulary import RDF, XSD
from quadflow.records.jsonpath import json_path
from quadflow.records.paths import FieldPath, field_path

_CURRENT = "http://w3id.org/rml/"
_OLDER = ("http://www.w3.org/ns/r2rml#", "http://semweb.mmlab.be/ns/rml#", "http://semweb.mmlab.be/ns/ql#")
_EXTENSIONS = ("http://semweb.mmlab.be/ns/fnml#", "http://semweb.mmlab.be/ns/rml-target#")
_FORMATS = {"CSV": "csv", "JSONPath": "json", "XPath": "xml"}
_POSITIONS = ("subject", "predicate", "object", "graph", "datatype", "language", "child", "parent")
_UNDERSTOOD = {
    *_POSITIONS,
    *(f"{position}Map" for position in _POSITIONS),
    *["logicalSource", "source", "path", "root", "iterator", "referenceFormulation", "null", "encoding", "baseIRI"],
    *["predicateObjectMap", "class", "constant", "reference", "column", "template", "termType"],
    *["parentTriplesMap", "joinCondition", "inverseExpression", "compression"],
}
_TERM_TYPES = {"IRI": "iri", "URI": "uri", "UnsafeIRI": None, "UnsafeURI": None}
_NO_BASE = "urn:mapping:/"  # Lets a mapping without @base name its triples maps, as in <#Assets>.
_KEY_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class LogicalSource:
    path: str  # As the mapping states it.
    format: str
    iterator: str | None
    in_project: bool = False  # Whether the path starts at the project rather than at the mapping.
    null_values: tuple[str, ...] = ()
    encoding: str | None = None


@dataclass(frozen=True)
class Rml:
    mappings: dict[LogicalSource, model.Mapping]
    is_current: bool  # Whether it uses the current vocabulary.


def read_rml(file: InputFile, base: str | None, on_error: model.OnError | None) -> Rml:
    """Raises `SpecError` for a mapping that is not valid, or that quadflow cannot express."""
    source = RdfFile(file, "ttl", _NO_BASE)
    try:
        triples = source.statements()
    except RdfError as error:
        raise SpecError([Problem(file.name, error.line, "", error.reason)]) from error
    except DataError as error:
        raise SpecError([Problem(file.name, None, "", str(error))]) from error
    stated_base = None if source.final_base == _NO_BASE else source.final_base
    return _RmlReader(file.name, triples, base or stated_base, on_error).read()


def _local(term: Any) -> str | None:
    """The name of a term of either vocabulary."""
    if not isinstance(term, NamedNode):
        return None
    spaces = (_CURRENT, *_OLDER)
    return next((term.value.removeprefix(space) for space in spaces if term.value.startswith(space)), None)


def _spelled(triples: list[Any]) -> list[str | int]:
    """The triples' terms in turn. Blank nodes are numbered, since the parser labels them at random."""
    numbers: dict[BlankNode, int] = {}
    terms = (term for triple in triples for term in (triple.subject, triple.predicate, triple.object))
    return [numbers.setdefault(term, len(numbers)) if isinstance(term, BlankNode) else str(term) for term in terms]


class _RmlReader:
    """Reads one document. A method raises `ValueError` for a problem, which `read` reports under its triples map."""

    def __init__(self, file: str, triples: list[Any], base: str | None, on_error: model.OnError | None) -> None:
        self._file = file
        self._base = base
        self._is_current = any(triple.predicate.value.startswith(_CURRENT) for triple in triples)
        # The older specification's processors go on after a bad value; here it is at least counted and kept.
        self._on_error: model.OnError = on_error or ("fail" if self._is_current else "skip-value")
        self._fingerprint = mapping_fingerprint("rml", _spelled(triples), base, self._on_error)
        self._nodes: dict[Any, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
        self._problems: list[Problem] = []
        self._join_keys: dict[Any, list[model.Statement]] = defaultdict(list)
        for subject, predicate, value, _ in triples:
            name = _local(predicate)
            if name in _UNDERSTOOD or (predicate.value == f"{RDF}type" and _local(value) == "TriplesMap"):
                self._nodes[subject][name or "type"].append(value)
            elif name or predicate.value.startswith(_EXTENSIONS):
                similar = get_close_matches(name or "", _UNDERSTOOD, n=1, cutoff=0.85)
                message = f"quadflow cannot express {predicate}."
                if similar:
                    message += f" Did you mean {similar[0]!r}?"
                self._problems.append(Problem(file, None, "", message))
        self._maps = [node for node, keys in self._nodes.items() if {"type", "logicalSource"} & keys.keys()]

    def read(self) -> Rml:
        rules = {}
        for number, node in enumerate(self._maps, 1):
            try:
                rules[node] = self._source(node), self._rule(node)
            except ValueError as error:
                name = node.value.removeprefix(_NO_BASE) if isinstance(node, NamedNode) else f"triples map {number}"
                self._problems.append(Problem(self._file, None, name, f"{str(error).removesuffix('.')}."))
        if not self._maps:
            self._problems.append(Problem(self._file, None, "", "holds no RML triples map."))
        if self._problems:
            raise SpecError(self._problems)
        by_source = defaultdict(list)
        for node, (source, rule) in rules.items():
            by_source[source].append(replace(rule, statements=(*rule.statements, *self._join_keys[node])))
        mappings = {
            source: model.Mapping(source.path, tuple(source_rules), fingerprint=self._fingerprint)
            for source, source_rules in by_source.items()
        }
        return Rml(mappings, self._is_current)

    def _one(self, node: Any, key: str, *, required: bool = False) -> Any:
        values = list(dict.fromkeys(self._nodes[node][key]))
        if len(values) > 1 or (required and not values):
            raise ValueError(f"expected one {key}, found {len(values)}")
        return values[0] if values else None

    def _maps_of(self, node: Any, position: str) -> list[Any]:
        """The term maps in a position, with each shortcut spelled out."""
        shortcuts = []
        for value in self._nodes[node][position]:
            shortcuts.append(key := (position, value))
            self._nodes[key]["reference" if position in ("child", "parent") else "constant"] = [value]
        return list(dict.fromkeys([*self._nodes[node][f"{position}Map"], *shortcuts]))

    def _only_map(self, node: Any, position: str, *, required: bool = True) -> Any:
        maps = self._maps_of(node, position)
        if len(maps) > 1 or (required and not maps):
            raise ValueError(f"expected one {position} map, found {len(maps)}")
        return maps[0] if maps else None

    def _source(self, triples_map: Any) -> LogicalSource:
        logical = self._one(triples_map, "logicalSource", required=True)
        source = self._one(logical, "source", required=True)
        path = source if isinstance(source, pyoxigraph.Literal) else self._one(source, "path")
        if path is None:
            raise ValueError("quadflow cannot express a source that is not a file's path or address")
        formulation = self._one(logical, "referenceFormulation")
        format = _FORMATS.get(_local(formulation) or "") if formulation else "csv"
        if not format:
            raise ValueError(f"quadflow cannot express the reference formulation {formulation}")
        if (compression := _local(self._one(source, "compression"))) not in (None, "none", "gzip"):
            raise ValueError(f"quadflow cannot express the compression {compression}")
        return LogicalSource(
            path.value,
            format,
            self._iterator(logical, format),
            in_project=_local(self._one(source, "root")) == "CurrentWorkingDirectory",
            null_values=tuple(value.value for node in (source, logical) for value in self._nodes[node]["null"]),
            encoding=_local(self._one(source, "encoding") or self._one(logical, "encoding")),
        )

    def _iterator(self, logical: Any, format: str) -> str | None:
        stated = self._one(logical, "iterator")
        if format == "csv":
            return None
        if format == "xml":
            return str(stated.value) if stated else "/*"
        iterator = str(stated.value) if stated else "$"
        json_path(iterator)
        if self._is_current or not iterator or iterator.endswith(("*", "*]")):
            return iterator
        return f"{iterator}[]"  # The older processors iterate over a list that no wildcard asks for.

    def _rule(self, triples_map: Any) -> model.Rule:
        subject_map = self._only_map(triples_map, "subject")
        graphs = self._graphs(subject_map, triples_map)
        classes = self._nodes[subject_map]["class"]
        if not all(isinstance(cls, NamedNode) for cls in classes):
            raise ValueError("a class must be an IRI")
        statements = [model.Statement(model.TYPE, model.constant_iri(cls.value), graphs or (None,)) for cls in classes]
        for pair in self._nodes[triples_map]["predicateObjectMap"]:
            statements += self._statements(pair, triples_map, graphs)
        return model.Rule(self._subject(triples_map), tuple(statements), on_error=self._on_error, needs_subject=False)

    def _subject(self, triples_map: Any) -> model.Term:
        return self._term(self._only_map(triples_map, "subject"), "subject", triples_map)

    def _statements(
        self, pair: Any, triples_map: Any, graphs: tuple[model.Term | None, ...]
    ) -> Iterator[model.Statement]:
        predicates, objects = self._maps_of(pair, "predicate"), self._maps_of(pair, "object")
        if not predicates or not objects:
            raise ValueError("a predicateObjectMap needs a predicate and an object")
        targets = tuple(dict.fromkeys([*graphs, *self._graphs(pair, triples_map)])) or (None,)
        for node in objects:
            is_join = self._nodes[node]["parentTriplesMap"]
            value = self._join(node, triples_map) if is_join else self._term(node, "object", triples_map)
            for predicate in predicates:
                yield model.Statement(self._iri(predicate, "predicate", triples_map), value, targets)

    def _graphs(self, node: Any, triples_map: Any) -> tuple[model.Term | None, ...]:
        return tuple(
            None if _local(self._one(graph, "constant")) == "defaultGraph" else self._term(graph, "graph", triples_map)
            for graph in self._maps_of(node, "graph")
        )

    def _join(self, node: Any, triples_map: Any) -> model.Term:
        """A join is a lookup of a hidden statement, by which each parent states its side of the conditions."""
        parent = self._one(node, "parentTriplesMap")
        if parent not in self._maps:
            raise ValueError(f"the parentTriplesMap {parent} is not a triples map")
        conditions = self._nodes[node]["joinCondition"]
        if not conditions and self._source(parent) == self._source(triples_map):
            return self._subject(parent)

        def key(side: str, holder: Any) -> model.Text:
            texts = [self._text(self._only_map(condition, side), holder) for condition in conditions]
            return (_KEY_SEPARATOR, *(piece for text in texts for piece in (*text, _KEY_SEPARATOR)))

        iri = f"urn:quadflow:join:{sum(map(len, self._join_keys.values()))}"
        hidden = model.Statement(model.constant_iri(iri), model.Literal(key("parent", parent)), hidden=True)
        self._join_keys[parent].append(hidden)
        return model.Lookup(model.Index(None, (iri,)), (key("child", triples_map),), many=True, optional=True)

    def _text(self, node: Any, triples_map: Any) -> model.Text:
        given = {
            key: value for key in ("constant", "reference", "column", "template") if (value := self._one(node, key))
        }
        if len(given) != 1:
            raise ValueError(f"a term map needs one of constant, reference and template; found {len(given)}")
        ((key, value),) = given.items()
        field = self._field_reader(triples_map)
        if key == "template":
            return parse_template(value.value, field) or ("",)
        return (value.value,) if key == "constant" else (field(value.value),)

    def _field_reader(self, triples_map: Any) -> Callable[[str], model.Field]:
        is_json = self._source(triples_map).format == "json"

        def field(reference: str) -> model.Field:
            if not is_json:
                return model.Field(FieldPath(reference, (reference,)))
            path = json_path(reference)  # The older processors also enter a list that no wildcard asks for.
            return model.Field(path if self._is_current or "*" in reference else field_path(reference))

        return field

    def _iri(self, node: Any, position: str, triples_map: Any) -> model.Iri:
        term = self._term(node, position, triples_map)
        if not isinstance(term, model.Iri):
            raise ValueError(f"a {position} must be an IRI")
        return term

    def _term(self, node: Any, position: str, triples_map: Any) -> model.Term:
        constant, stated = self._one(node, "constant"), self._one(node, "termType")
        term_type = (_local(stated) or str(stated)) if stated else None
        if constant is not None:
            constant_type = {NamedNode: "IRI", pyoxigraph.Literal: "Literal"}.get(type(constant))
            if constant_type is None or (
                term_type and ("IRI" if term_type in _TERM_TYPES else term_type) != constant_type
            ):
                raise ValueError(f"the constant of a {position} map must be an IRI or a literal that fits its termType")
            term_type = constant_type
        is_literal = any(self._nodes[node][key] for key in ("reference", "column")) or any(
            self._maps_of(node, key) for key in ("language", "datatype")
        )
        term_type = term_type or ("Literal" if position == "object" and is_literal else "IRI")
        if term_type == "BlankNode":
            if not any(self._nodes[node][key] for key in ("reference", "column", "template")):
                return model.Blank(None, f"t{list(self._nodes).index(node)}")
            return model.Blank(self._text(node, triples_map))
        if term_type == "Literal":
            if position != "object":
                raise ValueError(f"a {position} cannot be a literal")
            return self._literal(node, constant, triples_map)
        if term_type not in _TERM_TYPES:
            raise ValueError(f"quadflow cannot express the termType {term_type}")
        if constant is not None and constant.value.startswith(_NO_BASE):
            raise ValueError(f"the IRI <{constant.value.removeprefix(_NO_BASE)}> is relative. Add an @base")
        base = self._one(triples_map, "baseIRI")
        if base and iri_fault(base.value):
            raise ValueError(f"the baseIRI {base} is not an IRI")
        encoding: Any = _TERM_TYPES[term_type] if self._nodes[node]["template"] else None
        return model.Iri(self._text(node, triples_map), encoding, base.value if base else self._base)

    def _literal(self, node: Any, constant: Any, triples_map: Any) -> model.Literal:
        language_map, datatype_map = (self._only_map(node, key, required=False) for key in ("language", "datatype"))
        if language_map and datatype_map:
            raise ValueError("a literal cannot have both a language and a datatype")
        language = self._text(language_map, triples_map) if language_map else None
        datatype = self._iri(datatype_map, "datatype", triples_map) if datatype_map else None
        if constant is not None and not (language or datatype):
            language = (constant.language,) if constant.language else None
            is_typed = not language and constant.datatype.value != f"{XSD}string"
            datatype = model.constant_iri(constant.datatype.value) if is_typed else None
        tag = model.constant_of(language) if language else None
        if tag is not None and (problem := language_fault(tag)):
            raise ValueError(f"{tag!r} is not a language tag: {problem}")
        is_natural = self._is_current and not self._nodes[node]["template"]
        return model.Literal(self._text(node, triples_map), datatype, language, is_natural)
