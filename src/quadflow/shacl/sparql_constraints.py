"""Reading SHACL-SPARQL: constraints, constraint components and targets."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

from quadflow.errors import UsageError
from quadflow.rdf.vocabulary import OWL, RDF_TYPE
from quadflow.shacl.graph import IllFormedError, ShapesGraph
from quadflow.shacl.shapes import SH, SHAPES_GRAPH, PreboundQuery, SparqlConstraint, sh
from quadflow.sparql.algebra import (
    Extend,
    Minus,
    Node,
    Path,
    PathPattern,
    Projection,
    Query,
    Term,
    Triple,
    Values,
    Variable,
    walk,
)
from quadflow.sparql.parser import parse
from quadflow.sparql.tokens import TokenType, tokenize

_PATH = "<urn:quadflow:path>"  # It stands for $PATH while a query is parsed.
_RESERVED = ("this", "shapesGraph", "currentShape", "path", "PATH", "value")


@dataclass(frozen=True)
class _ComponentParameter:
    predicate: Term
    variable: str
    is_optional: bool


class SparqlReader:
    def __init__(self, graph: ShapesGraph) -> None:
        self._graph = graph
        self.remarks: list[str] = []
        # A copy of SHACL's own vocabulary may be among the files.
        declared = graph.instances(sh("ConstraintComponent"))
        self._components = [component for component in declared if not component.startswith(f"<{SH}")]

    def constraints(self, shape: Term, path: Path | None) -> Iterator[SparqlConstraint]:
        graph, bindings = self._graph, {"currentShape": shape, "shapesGraph": SHAPES_GRAPH}
        for source in graph.resources(shape, "sparql"):
            if not graph.is_true(source, "deactivated"):
                query = self._constraint_query(source, "select", path, bindings)
                messages = graph.messages(source) or graph.messages(shape)
                yield SparqlConstraint(sh("SPARQLConstraintComponent"), "Fails a SPARQL query", query, messages, source)
        for component in self._components:
            for arguments in self._arguments(component, shape):
                if validator := self._validator(component, path):
                    form = "ask" if graph.objects(validator, sh("ask")) else "select"
                    query = self._constraint_query(validator, form, path, bindings | arguments)
                    messages = graph.messages(shape) or graph.messages(validator) or graph.messages(component)
                    yield SparqlConstraint(component, f"Fails {graph.show(component)}", query, messages)

    def targets(self, shape: Term) -> Iterator[PreboundQuery]:
        graph = self._graph
        for target in graph.resources(shape, "target"):
            candidates = [target, *graph.objects(target, RDF_TYPE)]
            holder = next((node for node in candidates if graph.objects(node, sh("select"))), None)
            if holder is None:
                reason = "its sh:target has no sh:select, nor a type that has one."
                raise IllFormedError(reason, shape, sh("target"), target)
            query = self._parsed(holder, "select", None)
            if "this" not in query.pattern.variables:
                raise IllFormedError("the query of its sh:target must select ?this.", holder, sh("select"))
            choices = list(self._arguments(holder, target)) if self._parameters(holder) else [{}]
            if not choices:
                reason = f"its sh:target lacks a parameter of {graph.show(holder)}."
                raise IllFormedError(reason, shape, sh("target"), target)
            for arguments in choices:
                yield PreboundQuery(_rewritten(query.pattern, None, list(arguments)), arguments, is_ask=False)

    def _parameters(self, component: Term) -> list[_ComponentParameter]:
        graph, parameters = self._graph, []
        for declaration in graph.resources(component, "parameter"):
            predicate = graph.single(declaration, "path") or ""
            name = re.search(r"[^\W\d][\w.-]*(?=>\Z)", predicate)
            if not name or name[0] in _RESERVED:
                reason = f"a parameter of {graph.show(component)} needs as its sh:path an IRI that ends in a name"
                raise IllFormedError(f"{reason} other than {', '.join(_RESERVED)}.", declaration, sh("path"))
            parameters.append(_ComponentParameter(predicate, name[0], graph.is_true(declaration, "optional")))
        return parameters

    def _arguments(self, component: Term, node: Term) -> Iterator[dict[str, Term]]:
        """Each choice of values that a node gives the parameters. There is none if it lacks a mandatory one."""
        given = {}
        for parameter in self._parameters(component):
            if values := self._graph.objects(node, parameter.predicate):
                given[parameter.variable] = values
            elif not parameter.is_optional:
                return
        if given:
            yield from (dict(zip(given, choice, strict=True)) for choice in product(*given.values()))

    def _validator(self, component: Term, path: Path | None) -> Term | None:
        graph, kind = self._graph, "node" if path is None else "property"
        for name in (f"{kind}Validator", "validator"):
            for validator in graph.resources(component, name):
                if graph.objects(validator, sh("select")) or graph.objects(validator, sh("ask")):
                    return validator
        self.remarks.append(f"{graph.show(component)} has no SPARQL validator for {kind} shapes, and checks none.")
        return None

    def _constraint_query(self, holder: Term, form: str, path: Path | None, bindings: dict[str, Term]) -> PreboundQuery:
        query = self._parsed(holder, form, path)
        prebound = ["this", *bindings, *(["value"] if form == "ask" else [])]
        if reason := _prebinding_problem(query, prebound):
            raise IllFormedError(f"its query {reason}.", holder, sh(form))
        return PreboundQuery(_rewritten(query.pattern, path, prebound), bindings, is_ask=form == "ask")

    def _parsed(self, holder: Term, form: str, path: Path | None) -> Query:
        text = self._graph.string(holder, form)
        if text is None:
            raise IllFormedError(f"its SPARQL constraint has no sh:{form}.", holder)
        for token in reversed(list(tokenize(text))):
            if token.type == TokenType.VARIABLE and token.text == "$PATH":
                if path is None:
                    raise IllFormedError("its query uses $PATH, but it has no sh:path.", holder, sh(form))
                text = text[: token.start] + _PATH + text[token.end :]
        try:
            query = parse(text, self._fallback_prefixes | self._prefixes(holder))
        except UsageError as error:
            raise IllFormedError(str(error), holder, sh(form)) from error
        if query.form != form.upper() or query.graphs:
            raise IllFormedError(f"sh:{form} needs a query of the form {form.upper()}, without FROM.", holder, sh(form))
        return query

    @cached_property
    def _fallback_prefixes(self) -> dict[str, str]:
        """Queries often use prefixes that the files declare, but that their sh:prefixes does not lead to."""
        declared = self._declarations(self._graph.having(sh("declare")))
        return self._graph.notation.prefixes | {
            prefix: min(iris) for prefix, iris in declared.items() if len(iris) == 1
        }

    def _prefixes(self, holder: Term) -> dict[str, str]:
        nodes = list(self._graph.resources(holder, "prefixes"))
        for node in nodes:
            nodes += [other for other in self._graph.objects(node, f"<{OWL}imports>") if other not in nodes]
        declared = self._declarations(nodes)
        for prefix, iris in declared.items():
            if len(iris) > 1:
                reason = f"its sh:prefixes declares {prefix!r} as both {min(iris)} and {max(iris)}."
                raise IllFormedError(reason, holder, sh("prefixes"))
        return {prefix: min(iris) for prefix, iris in declared.items()}

    def _declarations(self, nodes: list[Term]) -> dict[str, set[str]]:
        graph, declared = self._graph, dict[str, set[str]]()
        for node in nodes:
            for declaration in graph.resources(node, "declare"):
                prefix, namespace = graph.string(declaration, "prefix"), graph.string(declaration, "namespace")
                if prefix is None or namespace is None:
                    raise IllFormedError("a sh:declare needs a sh:prefix and a sh:namespace.", declaration)
                declared.setdefault(prefix, set()).add(namespace)
        return declared


def _prebinding_problem(query: Query, prebound: list[str]) -> str | None:
    """Appendix A of the standard rules out what would have no clear meaning once variables are replaced by values."""
    nodes = list(walk(query.pattern))
    for node in nodes:
        if isinstance(node, Minus):
            return "uses MINUS, which SHACL does not allow. Use FILTER NOT EXISTS"
        if isinstance(node, Values):
            return "uses VALUES, which SHACL does not allow. Use FILTER with IN"
        if isinstance(node, Extend) and node.variable.name in prebound:
            return f"gives a value to ${node.variable.name}, which already has one"
    projections = [node for node in nodes if isinstance(node, Projection)]
    subqueries, needed = (projections, "value") if query.form == "ASK" else (projections[1:], "this")
    if any(needed not in subquery.variables for subquery in subqueries):
        return f"has a subquery that does not select ${needed}"
    return None


def _rewritten(part: Any, path: Path | None, prebound: list[str]) -> Any:
    """Part of a query with the path in place of $PATH, and with every SELECT passing on the pre-bound variables."""
    if isinstance(part, tuple):
        return tuple(_rewritten(item, path, prebound) for item in part)
    if not isinstance(part, Node):
        return path if part == _PATH else part
    names: tuple[str, ...] = part.__match_args__  # type: ignore[attr-defined]
    node = type(part)(*(_rewritten(getattr(part, name), path, prebound) for name in names))
    if isinstance(node, Triple) and isinstance(part, Triple) and part.predicate == _PATH and isinstance(path, Node):
        return PathPattern(node.subject, path, node.object)
    if isinstance(node, Projection):
        return replace(node, projection=tuple(dict.fromkeys([*node.projection, *map(Variable, prebound)])))
    return node
