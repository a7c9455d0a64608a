"""Reading a nodegroup's import spec into the mapping model: one rule, in which each row fills the whole nodegroup."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from quadflow.core.messages import suggest
from quadflow.errors import DataError
from quadflow.mapping import model
from quadflow.mapping.fingerprints import mapping_fingerprint
from quadflow.mapping.model import Check, Choice, Field, Having, Match, Minted, Statement, Term
from quadflow.records.paths import ROW, field_path
from quadflow.semtk.nodegroups.document import MappedNode, MappedProperty, MappedValue
from quadflow.semtk.nodegroups.import_values import ImportValues
from quadflow.semtk.nodegroups.model import Nodegroup, NodegroupNode
from quadflow.semtk.nodegroups.schema import Schema
from quadflow.semtk.nodegroups.uri_lookups import LookupKey, index_for, lookup_name

# With a lookup's name, the hidden predicate by which a row states the URI that it gives a key.
_GIVEN_URI = "urn:quadflow:lookup:"


@dataclass(frozen=True)
class ImportOptions:
    lookup_in: Sequence[str] = ()  # The datasets that URI lookups search, beside the ontologies.
    on_error: model.OnError = "fail"
    ordinal: str = ROW  # The field that tells equal rows apart, so that each gets new nodes.


def read_import_spec(nodegroup: Nodegroup, schema: Schema, options: ImportOptions) -> model.Mapping:
    """Raises `DataError` for an import spec that does not fit its nodegroup or the ontology."""
    rules = tuple(_ImportSpecReader(nodegroup, schema, options).rules())
    settings = [list(options.lookup_in), options.on_error, options.ordinal]
    fingerprint = mapping_fingerprint("semtk", nodegroup.fingerprint, _ontology_facts(nodegroup, schema), settings)
    return model.Mapping(nodegroup.name, rules, minds_absence=True, fingerprint=fingerprint)


def _ontology_facts(nodegroup: Nodegroup, schema: Schema) -> list[object]:
    """All that reading the import spec asks of the ontology, so that other edits to it rebuild nothing."""
    assert nodegroup.import_spec
    classes = [cls for node in nodegroup.nodes for cls in schema.subclasses(node.cls)]
    predicates = [link.predicate for link in nodegroup.links]
    predicates += [mapped.predicate for node in nodegroup.import_spec.nodes for mapped in node.properties]
    return [
        [[schema.subclasses(cls), schema.members(cls)] for cls in classes],
        [[schema.subproperties(iri), schema.value_types(iri), schema.facets(iri)] for iri in predicates],
    ]


def _all(*operands: Term | Field | Having) -> Having:
    return Having("all", operands)


def _any(*operands: Term | Field | Having) -> Having:
    return Having("any", operands)


def _none(*operands: Term | Field | Having) -> Having:
    return Having("none", operands)


def _cells(*within: object) -> tuple[Field, ...]:
    """The fields in some terms, as they are before any transform."""
    return tuple(dict.fromkeys(model.find(Field, within)))


@dataclass(frozen=True)
class _UriLookup:
    found: Match
    name: str  # The same for nodes that are looked up the same way.

    @property
    def is_asked(self) -> Having:
        return _all(*self.found.keys)


class _ImportSpecReader:
    """Nodes are named by their variables throughout."""

    def __init__(self, nodegroup: Nodegroup, schema: Schema, options: ImportOptions) -> None:
        self._nodegroup, self._schema, self._options = nodegroup, schema, options
        self._values = values = ImportValues(nodegroup, schema)
        variables = [node.variable for node in nodegroup.nodes]
        stated = {spec.variable: spec for spec in values.spec.nodes}
        sought = [name for spec in stated.values() for value in _values_of(spec) for name in value.finds]
        for name in [*stated, *sought]:
            if name not in variables:
                raise DataError(f"{nodegroup.name}: its import spec names no node {name}.{suggest(name, variables)}")
        self._specs = {name: stated.get(name) or MappedNode.model_validate({"sparqlID": name}) for name in variables}
        self._lookups = {name: self._lookup(name) for name in variables if name in sought}
        mapped = [value for spec in self._specs.values() for value in _values_of(spec)]
        self._columns = _cells([values.pieces(value) for value in mapped])
        if not any(value.mapping for value in mapped):
            raise DataError(f"{nodegroup.name} cannot ingest: its import spec maps nothing.")
        self._has_data = {node.variable: self._data_test(node) for node in nodegroup.nodes}
        self._iris = {node.variable: self._iri(node) for node in nodegroup.nodes}

    def rules(self) -> Iterator[model.Rule]:
        nodes, iris = self._nodegroup.nodes, self._iris
        statements = [
            replace(statement, subject=iris[node.variable]) for node in nodes for statement in self._statements(node)
        ]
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
            if (uri := self._values.uri(self._nodegroup.node(name), self._specs[name])) and self._creates(name):
                note = Statement(model.constant_iri(_GIVEN_URI + lookup.name), self._minted(lookup), hidden=True)
                yield model.Rule(uri, (note,), on_error="skip-value", needs_subject=False)

    def _lookup(self, target: str) -> _UriLookup:
        keys = []
        for node in self._nodegroup.nodes:
            spec, values = self._specs[node.variable], self._values
            if target in spec.finds and (uri := values.uri(node, spec)):
                keys.append(LookupKey(node.variable, "iri", "", uri))
            if target in spec.subclass.finds and (cls := values.class_key(node, spec)):
                keys.append(LookupKey(node.variable, "class", "", cls))
            for mapped in _properties_of(spec):
                if target in mapped.finds:
                    keys.append(LookupKey(node.variable, "value", mapped.predicate, values.value(node, mapped)))
        if not keys:
            raise DataError(f"{self._nodegroup.name}: {target} is looked up by values that have no mapping.")
        index, ordered = index_for(target, keys, self._nodegroup, self._schema, self._options.lookup_in)
        found = Match(index, ordered, f"matches several nodes in the URI lookup of {target}")
        return _UriLookup(found, lookup_name(self._nodegroup.node(target).cls, keys, index.pattern))

    def _creates(self, name: str) -> bool:
        return self._specs[name].mode != "noCreate"

    def _minted(self, lookup: _UriLookup) -> Minted:
        """The URI of a node that a lookup did not find, and that no row gives one."""
        return Minted(self._values.namespace, lookup.name, lookup.found.keys)

    def _unless_found(self, term: Term, names: Sequence[str]) -> Term:
        """A key is written only along with a node that it did not find."""
        return Choice((term,), _none(*(self._lookups[name].found for name in names))) if names else term

    def _property_value(self, node: NodegroupNode, mapped: MappedProperty) -> Term:
        return self._unless_found(self._values.value(node, mapped), mapped.finds)

    def _data_test(self, node: NodegroupNode) -> Having:
        """Holds for the rows that say something about the node."""
        spec, lookup = self._specs[node.variable], self._lookups.get(node.variable)
        signs: list[Term | Having] = []
        if uri := self._values.uri(node, spec):
            # A URI that only serves to find another node is a key like any other.
            signs.append(uri if lookup else self._unless_found(uri, spec.finds))
        if lookup:
            signs.append(lookup.is_asked)
        return _any(*signs, *(self._property_value(node, mapped) for mapped in _properties_of(spec)))

    def _is_kept(self, name: str) -> Having:
        """Holds for the rows in which a node has data, or joins two branches of the nodegroup that do."""
        neighbours = [link.other(name) for link in self._nodegroup.links_at(name) if link.other(name) != name]
        branches = dict.fromkeys(frozenset(self._nodegroup.reachable(start, (name,))) for start in neighbours)
        sides = [_any(*(self._has_data[variable] for variable in sorted(branch))) for branch in branches]
        joins = [_all(sides[number], _any(*sides[:number])) for number in range(1, len(sides))]
        return _any(self._has_data[name], *joins)

    def _iri(self, node: NodegroupNode) -> Choice:
        """The node that its lookup finds, or else the URI that a row gives it, or else a minted one."""
        name = node.variable
        uri, lookup = self._values.uri(node, self._specs[name]), self._lookups.get(name)
        terms: list[Term] = []
        if lookup:
            terms.append(lookup.found)
        if lookup and self._creates(name) and self._may_be_given_uri(lookup):
            terms.append(self._given_uri(name, lookup))
        if uri:
            terms.append(uri)
        if lookup and self._creates(name):
            terms.append(self._minted(lookup))
        if not lookup and not self._schema.members(node.cls):
            keys = (Field(field_path(self._options.ordinal)), *self._columns)
            terms.append(Minted(self._values.namespace, f"{node.cls} {name}", keys, per_import=True))
        if not terms:  # A member of an enumeration that no column names: never a value.
            return Choice((model.constant_iri(node.cls),), _any())
        return Choice(tuple(terms), self._is_kept(name))

    def _may_be_given_uri(self, lookup: _UriLookup) -> bool:
        alike = [name for name, other in self._lookups.items() if other.name == lookup.name]
        return any(self._creates(name) and self._specs[name].mapping for name in alike)

    def _given_uri(self, name: str, lookup: _UriLookup) -> Match:
        """The URI that any row of the input gives to the same key."""
        predicates = (_GIVEN_URI + lookup.name,)
        index = model.PatternIndex(
            None, predicates, None, model.NodePattern(values=(model.PatternValue(0, predicates),))
        )
        return Match(index, (self._minted(lookup),), f"makes a key that is given two URIs for {name}")

    def _statements(self, node: NodegroupNode) -> Iterator[Statement]:
        spec, lookup = self._specs[node.variable], self._lookups.get(node.variable)
        if not self._schema.members(node.cls):
            cls: Term = model.constant_iri(node.cls)
            if subclass := self._values.subclass(node, spec):
                cls = Choice((subclass, cls))
            yield Statement(model.TYPE, Choice((cls,), _none(lookup.found)) if lookup else cls)
        for mapped in _properties_of(spec):
            yield Statement(model.constant_iri(mapped.predicate), self._property_value(node, mapped))

    def _checks(self, node: NodegroupNode) -> Iterator[Check]:
        name, spec = node.variable, self._specs[node.variable]
        columns = _cells(self._values.pieces(spec))
        if len(columns) > 1 and not self._schema.members(node.cls):
            is_partial = _all(_any(*columns), _none(_all(*columns)))
            yield Check(is_partial, columns, f"cannot make the URI of {name}: empty values in some columns")
        if lookup := self._lookups.get(name):
            keys = _cells(lookup.found.keys)
            is_needed = _all(self._is_kept(name), _none(lookup.is_asked))
            yield Check(is_needed, keys, f"cannot identify {name}: a URI lookup field is empty")
            if spec.mode == "noCreate":
                is_missing = _all(lookup.is_asked, _none(lookup.found))
                yield Check(is_missing, keys, f"matches nothing in the URI lookup of {name}")
            if spec.mode == "errorIfExists":
                yield Check(_any(lookup.found), keys, f"matches a node in the URI lookup of {name}, which must be new")
        elif self._schema.members(node.cls):
            yield Check(_all(self._is_kept(name), _none(self._iris[name])), columns, f"names no member for {name}")


def _properties_of(spec: MappedNode) -> list[MappedProperty]:
    return [mapped for mapped in spec.properties if mapped.mapping]


def _values_of(spec: MappedNode) -> list[MappedValue]:
    """All that a row can give a node: its URI, its class and its properties."""
    return [spec, spec.subclass, *_properties_of(spec)]
