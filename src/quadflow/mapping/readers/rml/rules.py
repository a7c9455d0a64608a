"""Rules for each logical source, from triples maps."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from quadflow.errors import Problem, SpecError
from quadflow.mapping import model
from quadflow.mapping.fingerprints import mapping_fingerprint
from quadflow.mapping.functions import fno
from quadflow.mapping.functions.spec import PythonSpec
from quadflow.mapping.readers.rml.triples_maps import (
    Call,
    Dialect,
    Invalid,
    Join,
    LogicalSource,
    Place,
    Position,
    PredicateObjectMap,
    Reading,
    Reference,
    Template,
    TermMap,
    TriplesMap,
    Value,
    noted_in,
    only_if,
    references,
)
from quadflow.rdf.terms import SCHEME, iri_fault, language_fault
from quadflow.rdf.vocabulary import RDF
from quadflow.records.jsonpath import json_path
from quadflow.records.paths import FieldPath

_KEY_SEPARATOR = "\x1f"
_IDLAB = (fno.IDLAB, fno.OLD_IDLAB)
# A list has as many values as items, and a join matches by any of them.
_MATCHING = {space + name for space in _IDLAB for name in ("equal", "listContainsElement")}
# Mappings ask with these whether a cell is empty.
_COMPARING = {space + name for space in _IDLAB for name in ("equal", "notEqual")}


@dataclass(frozen=True)
class RmlOptions:
    base: str | None = None
    on_error: model.OnError | None = None
    on_conflict: model.OnConflict | None = None
    functions: Mapping[str, PythonSpec] = field(default_factory=dict)


def mappings_of(readings: Sequence[Reading], options: RmlOptions) -> dict[LogicalSource, model.Mapping]:
    """Raises `SpecError` with the readings' problems, and those that only show now."""
    compiler = _Compiler(readings, options)
    rules = compiler.rules()
    if problems := [*(problem for reading in readings for problem in reading.problems), *compiler.problems]:
        raise SpecError(_first_of_each_kind(problems))
    written = [reading.written for reading in readings]
    fingerprint = mapping_fingerprint("rml", written, options.base, options.on_error, dict(options.functions))
    return {
        source: model.Mapping(source.stated, tuple(some), fingerprint=fingerprint) for source, some in rules.items()
    }


def _first_of_each_kind(problems: Sequence[Problem]) -> list[Problem]:
    """One missing function or prefix would otherwise be reported for each of its hundred uses."""
    first: dict[tuple[str, str], Problem] = {}
    for problem in sorted(problems, key=lambda problem: problem.line or 0):
        first.setdefault((problem.file, problem.message), problem)
    return list(first.values())


class _Compiler:
    def __init__(self, readings: Sequence[Reading], options: RmlOptions) -> None:
        self.problems: list[Problem] = []
        self._options = options
        self._maps = [_Terms(one, options, self.problems) for reading in readings for one in reading.triples_maps]
        self._by_id: dict[str, list[_Terms]] = defaultdict(list)
        for terms in self._maps:
            self._by_id[terms.triples_map.id].append(terms)
        # For each parent of a join: the hidden statements by which it states its keys.
        self._keys: dict[_Terms, dict[model.Term, model.Statement]] = defaultdict(dict)

    def rules(self) -> dict[LogicalSource, list[model.Rule]]:
        made = {}
        for terms in self._maps:
            with noted_in(self.problems):
                made[terms] = self._rules(terms)
        by_source: dict[LogicalSource, list[model.Rule]] = defaultdict(list)
        for terms, (rule, *inverse) in made.items():
            statements = (*rule.statements, *self._keys.get(terms, {}).values())
            by_source[terms.triples_map.source] += [replace(rule, statements=statements), *inverse]
        return by_source

    def _rules(self, terms: "_Terms") -> list[model.Rule]:
        """The triples map's rule, and one for each object that has inverse predicates."""
        triples_map = terms.triples_map
        # The older processors go on after a bad value; here it is at least counted and kept.
        on_error: model.OnError = "skip-value" if triples_map.dialect is Dialect.OLDER else "fail"
        rule = model.Rule(
            terms.term(replace(triples_map.subject, conditions=()), "subject"),
            (),
            when=terms.condition(triples_map.subject.conditions, triples_map.subject.place),
            on_error=self._options.on_error or on_error,
            on_conflict=self._options.on_conflict or "add",
            needs_subject=False,
            affects_indexes=self._options.on_error == "skip-record",  # A bad value then takes the parent away.
            origin=_origin(triples_map.place),
        )
        statements: list[model.Statement] = []
        inverse_rules = []
        for pair in triples_map.pairs:
            for stated in pair.objects:
                with noted_in(self.problems):
                    for value in self._objects(terms, stated, is_inverted=bool(pair.inverse_predicates)):
                        statements += _statements(terms, pair, pair.predicates, value, stated.place)
                        if inverse := _statements(terms, pair, pair.inverse_predicates, rule.subject, stated.place):
                            inverse_rules.append(replace(rule, subject=value, statements=inverse))
        return [replace(rule, statements=tuple(statements)), *inverse_rules]

    def _objects(self, child: "_Terms", stated: TermMap | Join, *, is_inverted: bool) -> list[model.Term]:
        if isinstance(stated, TermMap):
            if is_inverted and stated.type == "literal":
                raise Invalid(stated.place, "a literal cannot be the subject of an inverse predicate. Add ~iri")
            return [child.term(stated, "object")]
        parents = self._by_id[stated.parent]  # There is none only if the parent has problems of its own.
        beside = [parent for parent in parents if parent.triples_map.source == child.triples_map.source]
        if beside and not stated.conditions:
            return [parent.term(parent.triples_map.subject, "subject") for parent in beside]
        if parents and not stated.conditions and child.triples_map.dialect is Dialect.R2RML:
            raise Invalid(stated.place, "its parent has another table, so it needs a joinCondition")
        return [self._lookup(child, parent, stated) for parent in parents]

    def _lookup(self, child: "_Terms", parent: "_Terms", join: Join) -> model.Term:
        """A join is a lookup of a hidden statement, by which each parent states its side of the conditions."""
        sides = _sides_of(join)
        stated = parent.guarded(
            model.Literal(parent.key(sides.parent_keys, join.place)), sides.parent_tests, join.place
        )
        if stated not in self._keys[parent]:
            iri = f"urn:quadflow:join:{sum(map(len, self._keys.values()))}"
            self._keys[parent][stated] = model.Statement(model.constant_iri(iri), stated, hidden=True)
        index = model.Index(None, (model.constant_of(self._keys[parent][stated].predicate.text) or "",))
        lookup = model.Lookup(index, (child.key(sides.child_keys, join.place),), many=True, optional=True)
        return child.guarded(lookup, sides.child_tests, join.place)


def _statements(
    terms: "_Terms", pair: PredicateObjectMap, predicates: Sequence[TermMap], value: model.Term, place: Place
) -> tuple[model.Statement, ...]:
    stated = (*terms.triples_map.graphs, *pair.graphs)
    graphs = tuple(dict.fromkeys(terms.term(graph, "graph") if graph else None for graph in stated)) or (None,)
    return tuple(
        model.Statement(terms.iri(predicate, "predicate"), value, graphs, origin=_origin(place))
        for predicate in predicates
    )


def _origin(place: Place) -> model.Origin:
    return model.Origin(place.file, place.line)


@dataclass
class _Sides:
    """A join's conditions: values that must be equal in pairs, and tests that concern one side alone."""

    child_keys: list[Value] = field(default_factory=list)
    parent_keys: list[Value] = field(default_factory=list)
    child_tests: list[Value] = field(default_factory=list)
    parent_tests: list[Value] = field(default_factory=list)


def _sides_of(join: Join) -> _Sides:
    def read_in(value: Value) -> set[bool]:
        return {reference.of_parent for reference in references(value)}

    sides = _Sides()
    for condition in _conjuncts(join.conditions):
        if len(read_in(condition)) < 2:
            (sides.parent_tests if True in read_in(condition) else sides.child_tests).append(condition)
            continue
        is_match = isinstance(condition, Call) and condition.function in _MATCHING
        values = [value for _, value in condition.arguments] if isinstance(condition, Call) and is_match else []
        values.sort(key=lambda value: True in read_in(value))
        if list(map(read_in, values)) != [{False}, {True}]:
            raise Invalid(
                condition.place if isinstance(condition, Call) else join.place,
                "a join can only test whether a value of the child equals one of the parent. "
                "Functions may compute each of the two",
            )
        sides.child_keys.append(values[0])
        sides.parent_keys.append(values[1])
    return sides


def _conjuncts(conditions: Sequence[Value]) -> Iterator[Value]:
    for condition in conditions:
        if isinstance(condition, Call) and condition.function == f"{fno.GREL}boolean_and":
            yield from _conjuncts([value for _, value in condition.arguments])
        else:
            yield condition


class _Terms:
    """Makes the model's terms and expressions for the records of one triples map."""

    def __init__(self, triples_map: TriplesMap, options: RmlOptions, problems: list[Problem]) -> None:
        self._problems = problems
        self.triples_map = triples_map
        self._source = triples_map.source
        self._is_current = triples_map.dialect is Dialect.CURRENT
        self._base = triples_map.base or options.base or triples_map.document_base
        self._functions = options.functions

    def term(self, stated: TermMap, position: Position) -> model.Term:
        term: model.Term
        if stated.type == "iri":
            term = self.iri(replace(stated, conditions=()), position)
        elif stated.type == "blank" and position != "predicate":
            text = None if stated.value is None else self._text(stated.value, stated.place)
            term = model.Blank(text, stated.owner)
        elif position == "object":
            term = self._literal(stated)
        else:
            raise _wrong_type(stated, position)
        return self.guarded(term, stated.conditions, stated.place)

    def iri(self, stated: TermMap, position: Position) -> model.Iri:
        value = stated.value
        if stated.type != "iri" or value is None:
            raise _wrong_type(stated, position)
        for condition in stated.conditions:
            value = only_if(condition, value, stated.place)
        text = self._text(value, stated.place)
        if (constant := model.constant_of(text)) is not None:
            iri = constant if SCHEME.match(constant) else (self._base or "") + constant
            if fault := iri_fault(iri):
                raise Invalid(stated.place, f"the {position} {iri!r} is not a valid IRI: {fault}")
            return model.constant_iri(iri)
        if not self._base and isinstance(text[0], str) and re.match("[^:]*[/#]", text[0]):
            self._problems.append(stated.place.problem("its IRIs are relative. Give the spec a `base`"))
        return model.Iri(text, value.encoding if isinstance(value, Template) else None, self._base)

    def key(self, values: Sequence[Value], place: Place) -> model.Text:
        """One text for all of a join's values. A join without conditions has a constant one."""
        expressions = [self._expression(value, place) for value in values]
        if len(expressions) == 1:
            return (expressions[0],)
        return (_KEY_SEPARATOR, *(piece for expression in expressions for piece in (expression, _KEY_SEPARATOR)))

    def guarded(self, term: model.Term, conditions: Sequence[Value], place: Place) -> model.Term:
        condition = self.condition(conditions, place)
        return model.When(condition, term) if condition else term

    def condition(self, conditions: Sequence[Value], place: Place) -> model.Condition | None:
        tests = tuple(model.Comparison(self._expression(condition, place), "is_true") for condition in conditions)
        return model.Junction("all", tests) if tests else None

    def _literal(self, stated: TermMap) -> model.Literal:
        assert stated.value is not None
        datatype = stated.datatype
        if stated.language is not None and datatype:
            if datatype.value != f"{RDF}langString":
                raise Invalid(stated.place, "a literal cannot have both a language and a datatype")
            datatype = None
        language = None if stated.language is None else self._text(stated.language, stated.place)
        if language and (tag := model.constant_of(language)) is not None and (fault := language_fault(tag)):
            raise Invalid(stated.place, f"{tag!r} is not a language tag: {fault}")
        is_column = isinstance(stated.value, Reference) and self._source.format == "sql"
        is_natural = is_column or (self._is_current and isinstance(stated.value, Reference | Call))
        text = self._text(stated.value, stated.place)
        return model.Literal(text, self.iri(datatype, "datatype") if datatype else None, language, is_natural)

    def _text(self, value: Value, place: Place) -> model.Text:
        pieces = value.pieces if isinstance(value, Template) else (value,)
        return tuple(self._expression(piece, place) for piece in pieces) or ("",)

    def _expression(self, value: Value, place: Place, *, is_compared: bool = False) -> model.Expression:
        try:
            match value:
                case Reference():
                    return model.Field(self._path(value.text, is_compared))
                case Template():
                    return model.Template(self._text(value, place), value.encoding)
                case Call():
                    place = value.place
                    return self._call(value)
        except ValueError as error:
            # Reading goes on with a stand-in, so that the user hears of all missing functions at once.
            self._problems.append(place.problem(str(error)))
            return model.Field(FieldPath("", ()))
        return value

    def _call(self, call: Call) -> model.Expression:
        arguments = [
            (parameter, self._expression(value, call.place, is_compared=call.function in _COMPARING))
            for parameter, value in call.arguments
        ]
        return fno.call(
            call.function,
            arguments,
            is_current=self._is_current,
            site=call.site,
            own=self._functions,
            output=call.output,
        )

    def _path(self, reference: str, is_compared: bool) -> FieldPath:
        if self._source.format == "json":
            return json_path(reference, enters_lists=not self._is_current)
        if self._source.format == "xml":
            from quadflow.records.xpath import check_xpath

            check_xpath(reference)
        is_exact = self._source.is_to_the_letter
        reads_empty = is_exact or (is_compared and self._source.format == "csv")
        return FieldPath(reference, (reference,), is_exact=is_exact, reads_empty=reads_empty)


def _wrong_type(stated: TermMap, position: Position) -> Invalid:
    found = "a literal" if stated.type == "literal" else "a blank node"
    if isinstance(stated.value, str):
        found += f" ({stated.value!r})"
    return Invalid(stated.place, f"a {position} must be an IRI, but this is {found}")
