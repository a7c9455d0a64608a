"""Reading a nodegroup's import spec into the mapping model: one rule, in which each row fills the whole nodegroup."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from quadflow.core.messages import suggest
from quadflow.errors import DataError
from quadflow.mapping import model
from quadflow.mapping.model import Check, Choice, Field, Having, Match, Minted, Statement, Term
from quadflow.records.paths import ROW, field_path
from quadflow.semtk.nodegroups.document import Mapped, MappedNode, MappedProperty
from quadflow.semtk.nodegroups.lookups import Key, search_for
from quadflow.semtk.nodegroups.model import Node, Nodegroup
from quadflow.semtk.nodegroups.schema import Schema
from quadflow.semtk.nodegroups.values import Values

_OWN = "urn:quadflow:lookup:"


@dataclass(frozen=True)
class ImportOptions:
    lookup_in: Sequence[str] = ()  # The datasets that URI lookups search, beside the ontologies.
    on_error: model.OnError = "fail"
    # The fact that tells equal rows apart, so that each gets nodes of its own.
    ordinal: str = ROW


def read_import_spec(nodegroup: Nodegroup, schema: Schema, options: ImportOptions) -> model.Mapping:
    """Raises `DataError` for an import spec that does not fit its nodegroup or the ontology."""
    return model.Mapping(nodegroup.name, tuple(_Reader(nodegroup, schema, options).rules()), minds_absence=True)


def _all(*parts: Term | Field | Having) -> Having:
    return Having("all", parts)


def _any(*parts: Term | Field | Having) -> Having:
    return Having("any", parts)


def _none(*parts: Term | Field | Having) -> Having:
    return Having("none", parts)


def _fields(*within: object) -> tuple[Field, ...]:
    return tuple(dict.fromkeys(replace(own, functions=()) for own in model.find(Field, within)))


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class _Lookup:
    found: Match
    way: str  # The same for nodes that are looked up the same way.

    @property
    def is_asked(self) -> Having:
        return _all(*self.found.keys)


class _Reader:
    def __init__(self, nodegroup: Nodegroup, schema: Schema, options: ImportOptions) -> None:
        self._nodegroup, self._schema, self._options = nodegroup, schema, options
        self._values = values = Values(nodegroup, schema)
        variables = [node.variable for node in nodegroup.nodes]
        stated = {own.variable: own for own in values.spec.nodes}
        sought = [name for own in stated.values() for part in _parts(own) for name in part.finds]
        for name in [*stated, *sought]:
            if name not in variables:
                raise DataError(f"{nodegroup.name}: its import spec names no node {name}.{suggest(name, variables)}")
        self._specs = {name: stated.get(name) or MappedNode.model_validate({"sparqlID": name}) for name in variables}
        self._lookups = {name: self._lookup(name) for name in variables if name in sought}
        self._columns = _fields([values.pieces(part) for own in self._specs.values() for part in _parts(own)])
        if not any(part.mapping for own in self._specs.values() for part in _parts(own)):
            raise DataError(f"{nodegroup.name} cannot ingest: its import spec maps nothing.")
        self._has_data = {node.variable: self._data(node) for node in nodegroup.nodes}
        self._iris = {node.variable: self._iri(node) for node in nodegroup.nodes}

    def rules(self) -> Iterator[model.Rule]:
        nodes, iris = self._nodegroup.nodes, self._iris
        statements = [replace(own, subject=iris[node.variable]) for node in nodes for own in self._statements(node)]
        statements += [
            Statement(model.constant_iri(link.predicate), iris[link.object], subject=iris[link.subject])
            for link in self._nodegroup.links
        ]
        checks = [*self._values.validations(), *(check for node in nodes for check in self._checks(node))]
        is_empty = _none(*self._has_data.values())
        checks.append(Check(is_empty, (), "has no value that the import spec uses"))
        on_error = self._options.on_error
        yield model.Rule(
            iris[nodes[0].variable], tuple(statements), on_error=on_error, needs_subject=False, checks=tuple(checks)
        )
        # A first pass notes the URI that rows give each key, for the rows that have the key alone.
        for name, lookup in self._lookups.items():
            if (own := self._values.uri(self._nodegroup.node(name), self._specs[name])) and self._creates(name):
                note = Statement(model.constant_iri(_OWN + lookup.way), self._keyed(lookup), hidden=True)
                yield model.Rule(own, (note,), on_error="skip-value", needs_subject=False)

    def _lookup(self, target: str) -> _Lookup:
        keys = []
        for node in self._nodegroup.nodes:
            spec, values = self._specs[node.variable], self._values
            terms = [
                (spec, Key(node.variable, "iri", "", uri) if (uri := values.uri(node, spec)) else None),
                (
                    spec.subclass,
                    Key(node.variable, "class", "", cls) if (cls := values.class_key(node, spec)) else None,
                ),
                *((own, Key(node.variable, "value", own.predicate, values.value(node, own))) for own in _mapped(spec)),
            ]
            keys += [key for part, key in terms if key and target in part.finds]
        if not keys:
            raise DataError(f"{self._nodegroup.name}: {target} is looked up by values that have no mapping.")
        search, ordered = search_for(target, keys, self._nodegroup, self._schema, self._options.lookup_in)
        way = (
            self._nodegroup.node(target).cls,
            sorted((key.role, key.predicate) for key in keys),
            _route(search.pattern),
        )
        return _Lookup(Match(search, ordered, f"matches several nodes in the URI lookup of {target}"), _digest(way))

    def _creates(self, name: str) -> bool:
        return self._specs[name].mode != "noCreate"

    def _keyed(self, lookup: _Lookup) -> Minted:
        return Minted(self._values.namespace, lookup.way, lookup.found.keys)

    def _written(self, node: Node, spec: MappedProperty) -> Term:
        """A key is written only along with a node that it did not find."""
        value = self._values.value(node, spec)
        return Choice((value,), _none(*(self._lookups[name].found for name in spec.finds))) if spec.finds else value

    def _data(self, node: Node) -> Having:
        spec = self._specs[node.variable]
        uri, lookup = self._values.uri(node, spec), self._lookups.get(node.variable)
        # A URI that only serves to find another node is a key like any other.
        if uri and spec.finds and not lookup:
            uri = Choice((uri,), _none(*(self._lookups[name].found for name in spec.finds)))
        own = [uri, lookup.is_asked if lookup else None, *(self._written(node, part) for part in _mapped(spec))]
        return _any(*filter(None, own))

    def _kept(self, name: str) -> Having:
        """It has data, or it joins two parts that do."""
        neighbours = dict.fromkeys(link.other(name) for link in self._nodegroup.links_at(name))
        parts = {frozenset(self._nodegroup.reachable(own, (name,))): None for own in neighbours if own != name}
        sides = [_any(*(self._has_data[own] for own in sorted(part))) for part in parts]
        joins = [_all(side, _any(*sides[:number])) for number, side in enumerate(sides) if number]
        return _any(self._has_data[name], *joins)

    def _iri(self, node: Node) -> Choice:
        name = node.variable
        uri, lookup = self._values.uri(node, self._specs[name]), self._lookups.get(name)
        terms: list[Term] = [uri] if uri else []
        if lookup and self._creates(name):
            sharing = (other for other, own in self._lookups.items() if own.way == lookup.way and self._creates(other))
            if any(self._specs[other].mapping for other in sharing):
                pattern = model.Pattern(values=((0, (_OWN + lookup.way,)),))
                given = model.Search(None, (_OWN + lookup.way,), None, pattern)
                terms.insert(0, Match(given, (self._keyed(lookup),), f"makes a key that is given two URIs for {name}"))
            terms.append(self._keyed(lookup))
        if lookup:
            terms.insert(0, lookup.found)
        elif not self._schema.members(node.cls):
            ordinal = Field(field_path(self._options.ordinal))
            terms.append(
                Minted(self._values.namespace, f"{node.cls} {name}", (ordinal, *self._columns), per_import=True)
            )
        if not terms:
            return Choice((model.constant_iri(node.cls),), _any())
        return Choice(tuple(terms), self._kept(name))

    def _statements(self, node: Node) -> Iterator[Statement]:
        spec, lookup = self._specs[node.variable], self._lookups.get(node.variable)
        if not self._schema.members(node.cls):
            cls: Term = model.constant_iri(node.cls)
            if subclass := self._values.subclass(node, spec):
                cls = Choice((subclass, cls))
            yield Statement(model.TYPE, Choice((cls,), _none(lookup.found)) if lookup else cls)
        for own in _mapped(spec):
            yield Statement(model.constant_iri(own.predicate), self._written(node, own))

    def _checks(self, node: Node) -> Iterator[Check]:
        name, spec = node.variable, self._specs[node.variable]
        columns = _fields(self._values.pieces(spec))
        if len(columns) > 1 and not self._schema.members(node.cls):
            is_partial = _all(_any(*columns), _none(_all(*columns)))
            yield Check(is_partial, columns, f"cannot make the URI of {name}: empty values in some columns")
        if lookup := self._lookups.get(name):
            keys = _fields(lookup.found.keys)
            is_needed = _all(self._kept(name), _none(lookup.is_asked))
            yield Check(is_needed, keys, f"cannot identify {name}: a URI lookup field is empty")
            if spec.mode == "noCreate":
                yield Check(
                    _all(lookup.is_asked, _none(lookup.found)), keys, f"matches nothing in the URI lookup of {name}"
                )
            if spec.mode == "errorIfExists":
                yield Check(_any(lookup.found), keys, f"matches a node in the URI lookup of {name}, which must be new")
        elif self._schema.members(node.cls):
            yield Check(_all(self._kept(name), _none(self._iris[name])), columns, f"names no member for {name}")


def _mapped(spec: MappedNode) -> list[MappedProperty]:
    return [own for own in spec.properties if own.mapping]


def _parts(spec: MappedNode) -> list[Mapped]:
    return [spec, spec.subclass, *_mapped(spec)]


def _route(pattern: model.Pattern) -> object:
    """A pattern's links, without the subclasses and sub-properties that an edit to the ontology would change."""
    return [(iris[0], is_inward, own.classes[0], _route(own)) for iris, is_inward, own in pattern.links]
