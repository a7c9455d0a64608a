"""Reading the constraints of SHACL Core from a SHACL shape's parameters."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

from quadflow.core.messages import count, listing
from quadflow.rdf.terms import text_of
from quadflow.shacl import value_tests
from quadflow.shacl.graph import IllFormedError, ShapesGraph
from quadflow.shacl.shapes import (
    UNBOUNDED,
    ClassConstraint,
    ClosedConstraint,
    ConformanceConstraint,
    Constraint,
    CountConstraint,
    HasValueConstraint,
    PairConstraint,
    PropertyConstraint,
    QualifiedConstraint,
    UniqueLanguageConstraint,
    ValueConstraint,
    sh,
)
from quadflow.sparql.algebra import Term
from quadflow.sparql.functions.column import Column
from quadflow.sparql.functions.values import Opaque, Text, term_of, value_of

_NODE_KINDS = {  # The characters that their terms start with.
    "IRI": "<",
    "BlankNode": "_",
    "Literal": '"',
    "BlankNodeOrIRI": "_<",
    "BlankNodeOrLiteral": '_"',
    "IRIOrLiteral": '<"',
}
_RANGES = {"minInclusive": ">=", "minExclusive": ">", "maxInclusive": "<=", "maxExclusive": "<"}
_SIGNS_IN_WORDS = {">=": "at least", ">": "more than", "<=": "at most", "<": "less than"}
_RELATIONS: dict[str, Literal["equals", "disjoint", "<", "<="]] = {
    "equals": "equals",
    "disjoint": "disjoint",
    "lessThan": "<",
    "lessThanOrEquals": "<=",
}
_NEED_A_PATH = ("minCount", "maxCount", "uniqueLang", "lessThan", "lessThanOrEquals")


def core_constraints(graph: ShapesGraph, shape: Term, name: str) -> list[Constraint]:
    """The constraints that one of `PARAMETERS` gives a SHACL shape that has it."""
    if name in _NEED_A_PATH and not graph.objects(shape, sh("path")):
        reason = f"sh:{name} needs a sh:path. Write both inside sh:property [ ... ]."
        raise IllFormedError(reason, shape, sh(name))
    return list(PARAMETERS[name](graph, shape, name))


def _component(name: str) -> Term:
    return sh(f"{name[0].upper()}{name[1:]}ConstraintComponent")


def _class(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    for cls in graph.iris(shape, name):
        yield ClassConstraint(_component(name), f"Must be an instance of {graph.show(cls)}", cls)


def _datatype(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    graph.single(shape, name)
    for datatype in graph.iris(shape, name):
        test = partial(value_tests.has_datatype, datatype)
        yield ValueConstraint(_component(name), f"Must be a valid {graph.show(datatype)}", test)


def _node_kind(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    kind, signs = graph.single(shape, name) or "", {sh(kind): signs for kind, signs in _NODE_KINDS.items()}
    if kind not in signs:
        raise graph.wrong(shape, name, kind, f"one of {listing((f'sh:{kind}' for kind in _NODE_KINDS), 6)}")
    test = partial(value_tests.starts_with, signs[kind])
    yield ValueConstraint(_component(name), f"Must be of the kind {graph.show(kind)}", test)


def _count(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    number = graph.number(shape, name) or 0
    if name == "minCount":
        yield CountConstraint(_component(name), f"Must have at least {count(number, 'value')}", least=number)
    else:
        yield CountConstraint(_component(name), f"May have at most {count(number, 'value')}", most=number)


def _range(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    limit, sign = graph.single(shape, name) or "", _RANGES[name]
    if isinstance(value_of(limit), Opaque):
        raise graph.wrong(shape, name, limit, "a valid literal that has an order, such as a number or a date")
    explanation = f"Must be {_SIGNS_IN_WORDS[sign]} {graph.show(limit)}"
    yield ValueConstraint(_component(name), explanation, partial(value_tests.is_within, sign, limit))


def _length(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    number = graph.number(shape, name) or 0
    if name == "minLength":
        words, test = "Must have at least", partial(value_tests.has_length, number, UNBOUNDED)
    else:
        words, test = "May have at most", partial(value_tests.has_length, 0, number)
    yield ValueConstraint(_component(name), f"{words} {count(number, 'character')}", test)


def _pattern(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    flags, empty = term_of(Text(graph.string(shape, "flags") or "")), Column.constant('""', 1)
    if value_tests.matches_pattern('""', flags, empty).has_nulls():
        raise graph.wrong(shape, "flags", flags, "some of the letters s, m, i, x and q")
    for pattern in graph.objects(shape, sh(name)):
        test = partial(value_tests.matches_pattern, pattern, flags)
        if test(empty).has_nulls():
            raise graph.wrong(shape, name, pattern, "a string with a valid regular expression")
        yield ValueConstraint(_component(name), f"Must match {text_of(pattern)}", test)


def _language_in(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    ranges = graph.members(shape, name, graph.single(shape, name) or "")
    for member in ranges:
        if not member.endswith('"'):
            raise graph.wrong(shape, name, member, 'a list of strings such as "en"')
    explanation = f"Must be in one of the languages {listing(map(text_of, ranges), 10)}"
    yield ValueConstraint(_component(name), explanation, partial(value_tests.has_language, ranges))


def _unique_language(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    if graph.is_true(shape, name):
        yield UniqueLanguageConstraint(_component(name), "May have only one value in each language")


def _pair(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    relation = _RELATIONS[name]
    for predicate in graph.iris(shape, name):
        other = graph.show(predicate)
        if relation in _SIGNS_IN_WORDS:
            explanation = f"Must be {_SIGNS_IN_WORDS[relation]} each value of {other}"
        else:
            explanation = (
                f"Must have {'the same values as' if relation == 'equals' else 'none of the values of'} {other}"
            )
        yield PairConstraint(_component(name), explanation, predicate, relation)


def _has_value(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    for value in graph.objects(shape, sh(name)):
        yield HasValueConstraint(_component(name), f"Must have the value {graph.show(value)}", value)


def _in(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    terms = graph.members(shape, name, graph.single(shape, name) or "")
    explanation = f"Must be one of {listing(map(graph.show, terms), 10)}"
    yield ValueConstraint(_component(name), explanation, partial(value_tests.is_listed, terms))


def _closed(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    head = graph.single(shape, "ignoredProperties")
    ignored = graph.members(shape, "ignoredProperties", head) if head else ()
    for member in ignored:
        if not member.startswith("<"):
            raise graph.wrong(shape, "ignoredProperties", member, "a list of IRIs")
    if graph.is_true(shape, name):
        paths = [path for inner in graph.objects(shape, sh("property")) for path in graph.objects(inner, sh("path"))]
        yield ClosedConstraint(_component(name), "May not have this property", frozenset([*ignored, *paths]))


def _property(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    for inner in graph.resources(shape, name):
        if not graph.objects(inner, sh("path")) and not graph.is_true(inner, "deactivated"):
            raise IllFormedError(f"its sh:property, {graph.show(inner)}, has no sh:path.", shape, sh(name), inner)
        yield PropertyConstraint(_component(name), "", (inner,), 1, 1)


def _node(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    for inner in graph.resources(shape, name):
        if graph.objects(inner, sh("path")):
            reason = f"its sh:node, {graph.show(inner)}, has a sh:path. Use sh:property for that."
            raise IllFormedError(reason, shape, sh(name), inner)
        yield ConformanceConstraint(_component(name), f"Must conform to {_shape_name(graph, inner)}", (inner,), 1, 1)


def _not(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    for inner in graph.resources(shape, name):
        yield ConformanceConstraint(_component(name), f"May not conform to {_shape_name(graph, inner)}", (inner,), 0, 0)


def _logical(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    for head in graph.objects(shape, sh(name)):
        members = graph.members(shape, name, head)
        for member in members:
            if member.startswith('"'):
                raise graph.wrong(shape, name, member, "a list of SHACL shapes")
        is_named = all(member.startswith("<") for member in members)
        names = listing(map(graph.show, members)) if is_named else f"the SHACL shapes of sh:{name}"
        how_many = {"and": "all", "or": "at least one", "xone": "exactly one"}[name]
        least, most = len(members) if name == "and" else 1, 1 if name == "xone" else len(members)
        yield ConformanceConstraint(_component(name), f"Must conform to {how_many} of {names}", members, least, most)


def _qualified(graph: ShapesGraph, shape: Term, name: str) -> Iterator[Constraint]:
    graph.resources(shape, name)
    inner, siblings = graph.single(shape, name) or "", dict[Term, None]()
    if graph.is_true(shape, "qualifiedValueShapesDisjoint"):
        for parent in graph.subjects(sh("property"), shape):
            for sibling in graph.objects(parent, sh("property")):
                siblings |= dict.fromkeys(graph.objects(sibling, sh(name)))
    others = tuple(sibling for sibling in siblings if sibling != inner)
    conforming = f"conforming to {_shape_name(graph, inner)}" + (" and to none of its siblings" if others else "")
    if (least := graph.number(shape, "qualifiedMinCount")) is not None:
        explanation = f"Must have at least {count(least, 'value')} {conforming}"
        yield QualifiedConstraint(_component("qualifiedMinCount"), explanation, inner, others, least=least)
    if (most := graph.number(shape, "qualifiedMaxCount")) is not None:
        explanation = f"May have at most {count(most, 'value')} {conforming}"
        yield QualifiedConstraint(_component("qualifiedMaxCount"), explanation, inner, others, most=most)


def _shape_name(graph: ShapesGraph, shape: Term) -> str:
    return graph.show(shape) if shape.startswith("<") else "the nested SHACL shape"


PARAMETERS: dict[str, Callable[[ShapesGraph, Term, str], Iterator[Constraint]]] = {
    "class": _class,
    "datatype": _datatype,
    "nodeKind": _node_kind,
    **dict.fromkeys(["minCount", "maxCount"], _count),
    **dict.fromkeys(_RANGES, _range),
    **dict.fromkeys(["minLength", "maxLength"], _length),
    "pattern": _pattern,
    "languageIn": _language_in,
    "uniqueLang": _unique_language,
    **dict.fromkeys(_RELATIONS, _pair),
    "hasValue": _has_value,
    "in": _in,
    "closed": _closed,
    "property": _property,
    "node": _node,
    "not": _not,
    **dict.fromkeys(["and", "or", "xone"], _logical),
    "qualifiedValueShape": _qualified,
}
# These are read along with one of the above.
COMPANIONS = ("flags", "ignoredProperties", "qualifiedMinCount", "qualifiedMaxCount", "qualifiedValueShapesDisjoint")
