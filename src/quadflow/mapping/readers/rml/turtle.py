"""Triples maps from Turtle: R2RML, the older RML that builds on it, and the current RML."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pyoxigraph import BlankNode, Literal, NamedNode

from quadflow.core.text import InputFile
from quadflow.errors import Problem, SpecError
from quadflow.mapping.functions.fno import GREL, IDLAB, OLD_IDLAB
from quadflow.mapping.readers.rml.graph import NO_BASE, MappingGraph, Node, name_of
from quadflow.mapping.readers.rml.sources import database_source, file_source
from quadflow.mapping.readers.rml.triples_maps import (
    DEEPEST_CALL,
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
    TermType,
    TriplesMap,
    Value,
    noted_in,
    only_if,
    unsupported,
)
from quadflow.mapping.templates import parse_template
from quadflow.rdf.terms import SCHEME, iri_fault
from quadflow.rdf.vocabulary import RDF, XSD

_SHORTCUTS = (
    *("subject", "predicate", "object", "graph", "datatype", "language", "child", "parent"),
    *("function", "parameter", "inputValue", "return"),
)
_EXPRESSIONS = ("constant", "reference", "column", "template", "functionExecution", "functionValue", "parentTermMap")
_OF_TRIPLES_MAPS = {"logicalSource", "logicalTable", "subjectMap", "subject", "predicateObjectMap"}
_UNDERSTOOD = {
    *_SHORTCUTS,
    *(f"{name}Map" for name in _SHORTCUTS),
    *_EXPRESSIONS,
    *_OF_TRIPLES_MAPS,
    *["source", "path", "root", "iterator", "referenceFormulation", "null", "encoding", "compression", "baseIRI"],
    *["tableName", "sqlQuery", "query", "sqlVersion", "namespace", "namespacePrefix", "namespaceURL"],
    *["class", "termType", "parentTriplesMap", "joinCondition", "inverseExpression", "input", "condition"],
}
_UNSUPPORTED = {
    "collections and containers": ("gather", "gatherAs", "strategy", "allowEmptyListAndContainer"),
    "logical targets": ("logicalTarget", "target", "serialization", "ldesBaseIRI", "ldesGenerateImmutableIRI", "ldes"),
    "logical views": (
        *("viewOn", "field", "fieldName", "leftJoin", "innerJoin", "parentLogicalView"),
        *("structuralAnnotation", "onFields", "targetView", "targetFields"),
    ),
    "RML-star's quoted triples": ("quotedTriplesMap",),
}
_FORMATS = {"CSV": "csv", "JSONPath": "json", "XPath": "xml", "XPathReferenceFormulation": "xml"}
_TERM_TYPES: dict[str, TermType] = {
    **dict.fromkeys(["IRI", "URI", "UnsafeIRI", "UnsafeURI"], "iri"),
    "BlankNode": "blank",
    "Literal": "literal",
}
_ENCODINGS: dict[str | None, Any] = {"IRI": "iri", "URI": "uri"}
_EXECUTES = ("https://w3id.org/function/ontology#executes", "http://w3id.org/function/ontology#executes")
# These say nothing that reading a file does not find out by itself.
_HARMLESS_IN_DIALECT = ("csvw:lineTerminators", "csvw:skipBlankRows", "csvw:skipInitialSpace")


def read_turtle(files: Sequence[InputFile], root: Path) -> Reading:
    """Raises `SpecError` for files that are not Turtle, or that use terms which quadflow does not know."""
    graph = MappingGraph(files)
    if problems := list(_unknown_terms(graph)):
        raise SpecError(problems)
    return _TurtleReader(graph, root).read()


def _unknown_terms(graph: MappingGraph) -> Iterator[Problem]:
    named: set[tuple[int, str]] = set()
    for (file, name), line in graph.uses.items():
        if ":" in name or name in _UNDERSTOOD:
            continue
        place = Place(graph.files[file], line, "")
        feature = next((feature for feature, names in _UNSUPPORTED.items() if name in names), None)
        if feature is None:
            similar = get_close_matches(name, sorted(_UNDERSTOOD), n=1, cutoff=0.8)
            hint = f" Did you mean {similar[0]!r}?" if similar else ""
            yield place.problem(f"{name!r} is no property of RML or R2RML.{hint}")
        elif (file, feature) not in named:
            named.add((file, feature))
            yield place.problem(unsupported(feature, f"rml:{name}"))


class _TurtleReader:
    def __init__(self, graph: MappingGraph, root: Path) -> None:
        self._graph = graph
        self._root = root
        self._numbers = {node: number for number, node in enumerate(graph.values)}
        self._problems: list[Problem] = []
        self._name = ""  # Of the triples map that is being read.
        self._dialect = Dialect.CURRENT

    def read(self) -> Reading:
        # The older vocabulary writes a function's call as if it were a triples map.
        calls = {call for node in list(self._graph.values) for call in self._all(node, "functionValue")}
        nodes = [node for node in list(self._graph.values) if self._is_triples_map(node) and node not in calls]
        triples_maps = []
        for number, node in enumerate(nodes, 1):
            self._name = (
                node.text.removeprefix(NO_BASE) if isinstance(node.term, NamedNode) else f"triples map {number}"
            )
            self._dialect = self._graph.dialects[node.file]
            with noted_in(self._problems):
                triples_maps.append(self._triples_map(node))
        if not nodes:
            self._problems.append(Problem(self._graph.files[0], None, "", "holds no RML triples map."))
        return Reading(triples_maps, [self._graph.spelled(), self._graph.bases], self._problems)

    # The graph

    def _all(self, node: Node | None, name: str) -> list[Node]:
        return self._graph.values.get(node, {}).get(name, []) if node else []

    def _one(self, node: Node | None, *names: str) -> Node | None:
        values = [value for name in names for value in self._all(node, name)]
        if node and len(values) > 1:
            raise Invalid(self._place(node), f"expected one {names[0]}, found {len(values)}")
        return values[0] if values else None

    def _text(self, node: Node | None, *names: str) -> str | None:
        value = self._one(node, *names)
        return value.text if value else None

    def _word(self, node: Node | None, name: str) -> str | None:
        """A value that is a term of the vocabulary, such as the "IRI" of rr:IRI."""
        value = self._one(node, name)
        return name_of(value.term) or value.text if value else None

    def _types(self, node: Node | None) -> list[str | None]:
        return [name_of(cls.term) for cls in self._all(node, "rdf:type")]

    def _is_triples_map(self, node: Node) -> bool:
        return "TriplesMap" in self._types(node) or any(self._all(node, name) for name in _OF_TRIPLES_MAPS)

    def _place(self, node: Node) -> Place:
        return Place(self._graph.files[node.file], self._graph.line(node), self._name)

    def _id(self, node: Node) -> str:
        return f"t{self._numbers.setdefault(node, len(self._numbers))}"

    def _maps(self, node: Node, name: str) -> list[Node]:
        """The term maps in a position, with each shortcut spelled out."""
        meaning = "reference" if name in ("child", "parent") else "constant"
        shortcuts = [self._graph.stating(meaning, value, beside=node) for value in self._all(node, name)]
        return [*self._all(node, f"{name}Map"), *shortcuts]

    def _only_map(self, node: Node, name: str) -> Node:
        maps = self._maps(node, name)
        if len(maps) != 1:
            raise Invalid(self._place(node), f"expected one {name} map, found {len(maps)}")
        return maps[0]

    def _optional_map(self, node: Node, name: str) -> Node | None:
        return self._only_map(node, name) if self._maps(node, name) else None

    # Triples maps

    def _triples_map(self, node: Node) -> TriplesMap:
        place = self._place(node)
        if "NonAssertedTriplesMap" in self._types(node):
            raise Invalid(place, unsupported("RML-star's quoted triples", "rml:NonAssertedTriplesMap"))
        source, subject = self._source(node), self._only_map(node, "subject")
        is_a = TermMap(f"{RDF}type", "iri", self._place(subject))
        classes = tuple(self._class(cls, is_a.place) for cls in self._all(subject, "class"))
        pairs = [PredicateObjectMap((is_a,), classes)] if classes else []
        for pair in self._all(node, "predicateObjectMap"):
            with noted_in(self._problems):
                pairs.append(self._pair(pair))
        base = self._text(node, "baseIRI")
        if base is not None and iri_fault(base):
            raise Invalid(place, f"the baseIRI {base!r} is not an IRI")
        term, graphs = self._term(subject, "subject"), self._graphs(subject)
        fallback = self._graph.bases[node.file]
        return TriplesMap(self._id(node), place, self._dialect, source, term, tuple(pairs), graphs, base, fallback)

    def _class(self, cls: Node, place: Place) -> TermMap:
        if not isinstance(cls.term, NamedNode) and not self._is_iri_in_quotes(cls):
            raise Invalid(place, f"a class must be an IRI, not {cls.term}")
        return TermMap(self._constant(cls, place), "iri", place)

    def _pair(self, node: Node) -> PredicateObjectMap:
        predicates, objects = self._maps(node, "predicate"), self._maps(node, "object")
        if not predicates or not objects:
            raise Invalid(self._place(node), "a predicateObjectMap needs a predicate and an object")
        return PredicateObjectMap(
            tuple(self._term(predicate, "predicate") for predicate in predicates),
            tuple(
                self._join(one) if self._all(one, "parentTriplesMap") else self._term(one, "object") for one in objects
            ),
            self._graphs(node),
        )

    def _graphs(self, node: Node) -> tuple[TermMap | None, ...]:
        return tuple(
            None if self._word(graph, "constant") == "defaultGraph" else self._term(graph, "graph")
            for graph in self._maps(node, "graph")
        )

    def _join(self, node: Node) -> Join:
        place, parent = self._place(node), self._one(node, "parentTriplesMap")
        if parent is None or not self._is_triples_map(parent):
            raise Invalid(
                place,
                f"the parentTriplesMap {str(parent and parent.term).replace(NO_BASE, '')} is not a triples map of this "
                "file, or of exactly one other. List all files of the mapping under `rml`",
            )
        conditions = [self._argument(condition, 0) for condition in self._all(node, "condition")]
        for condition in self._all(node, "joinCondition"):
            if self._one(condition, "functionValue", "functionExecution"):
                conditions.append(self._argument(condition, 0))
                continue
            sides = (
                (f"{GREL}valueParameter", self._argument(self._only_map(condition, "child"), 0)),
                (f"{GREL}valueParameter2", self._argument(self._only_map(condition, "parent"), 0, of_parent=True)),
            )
            conditions.append(Call(f"{IDLAB}equal", sides, self._place(condition)))
        return Join(self._id(parent), tuple(conditions), place)

    # Term maps

    def _term(self, node: Node, position: Position) -> TermMap:
        place, stated = self._place(node), self._word(node, "termType")
        if stated is not None and stated not in _TERM_TYPES:
            raise Invalid(place, f"the termType {stated} is none of {', '.join(_TERM_TYPES)}")
        kind = _TERM_TYPES[stated] if stated else self._default_type(node, position)
        conditions = [self._argument(condition, 0) for condition in self._all(node, "condition")]
        if kind == "blank" and self._dialect is not Dialect.OLDER and (constant := self._one(node, "constant")):
            raise Invalid(place, f"the constant {constant.term} cannot be a blank node. Write it as a template")
        if kind == "blank" and not any(self._all(node, name) for name in _EXPRESSIONS):
            return TermMap(None, kind, place, tuple(conditions), owner=self._id(node))
        value = self._value(node, 0, encoding=_ENCODINGS.get(stated or "IRI") if kind == "iri" else None)
        while guarded := _guarded(value):
            condition, value = guarded
            conditions.append(condition)
        term = TermMap(value, kind, place, tuple(conditions))
        return self._literal(node, term) if kind == "literal" else term

    def _default_type(self, node: Node, position: Position) -> TermType:
        if constant := self._one(node, "constant"):
            is_iri = isinstance(constant.term, NamedNode) or (position != "object" and self._is_iri_in_quotes(constant))
            return "iri" if is_iri else "literal"
        is_plain_template = self._all(node, "template") and not (
            self._maps(node, "language") or self._maps(node, "datatype")
        )
        return "iri" if position != "object" or is_plain_template else "literal"

    def _is_iri_in_quotes(self, constant: Node) -> bool:
        """The older processors take a text for an IRI where nothing else can stand."""
        return (
            self._dialect is Dialect.OLDER and isinstance(constant.term, Literal) and bool(SCHEME.match(constant.text))
        )

    def _literal(self, node: Node, term: TermMap) -> TermMap:
        language, datatype = self._optional_map(node, "language"), self._optional_map(node, "datatype")
        if language or datatype:
            return replace(
                term,
                language=self._argument(language, 0) if language else None,
                datatype=self._term(datatype, "datatype") if datatype else None,
            )
        constant = self._one(node, "constant")
        if not constant or not isinstance(constant.term, Literal) or constant.term.datatype.value == f"{XSD}string":
            return term
        if constant.term.language:
            return replace(term, language=constant.term.language)
        return replace(term, datatype=TermMap(constant.term.datatype.value, "iri", term.place))

    def _value(self, node: Node, depth: int, *, encoding: Any, of_parent: bool = False) -> Value:
        place = self._place(node)
        given = [(name, value) for name in _EXPRESSIONS if (value := self._one(node, name))]
        if len(given) != 1:
            found = " and ".join(name for name, _ in given) or "none"
            raise Invalid(place, f"a term map needs one constant, reference, template or function; found {found}")
        if depth > DEEPEST_CALL:
            raise Invalid(place, f"functions call each other in a circle, or more than {DEEPEST_CALL} levels deep")
        ((name, value),) = given
        match name:
            case "constant":
                return self._constant(value, place)
            case "template":
                try:
                    pieces = parse_template(value.text, lambda text: Reference(text, of_parent))
                except ValueError as error:
                    raise Invalid(place, str(error)) from None
                return Template(pieces, encoding)
            case "parentTermMap":
                return self._argument(value, depth + 1, of_parent=True)
            case "functionExecution":
                return self._execution(value, self._optional_map(node, "return"), depth + 1, of_parent)
            case "functionValue":
                return self._function_value(value, depth + 1, of_parent)
        return Reference(value.text, of_parent)

    def _constant(self, constant: Node, place: Place) -> str:
        if isinstance(constant.term, BlankNode):
            raise Invalid(place, "a constant must be an IRI or a literal, but this is a blank node")
        if constant.text.startswith(NO_BASE):
            raise Invalid(place, f"the IRI <{constant.text.removeprefix(NO_BASE)}> is relative. Add an @base")
        return constant.text

    # Functions

    def _argument(self, node: Node, depth: int, *, of_parent: bool = False) -> Value:
        """A term map's text. A template is percent-encoded here only if its termType says so."""
        value = self._value(node, depth, encoding=_ENCODINGS.get(self._word(node, "termType")), of_parent=of_parent)
        for condition in self._all(node, "condition"):
            value = only_if(self._argument(condition, depth + 1, of_parent=of_parent), value, self._place(node))
        return value

    def _named(self, node: Node, what: str) -> str:
        constant = self._one(node, "constant")
        if constant is None:
            raise Invalid(self._place(node), f"{what} must be a constant, and cannot come from the data")
        return self._constant(constant, self._place(node))

    def _execution(self, node: Node, output: Node | None, depth: int, of_parent: bool) -> Call:
        arguments = tuple(
            (
                self._named(self._only_map(given, "parameter"), "a parameter"),
                self._argument(self._only_map(given, "inputValue"), depth, of_parent=of_parent),
            )
            for given in self._all(node, "input")
        )
        function = self._named(self._only_map(node, "function"), "a function")
        return Call(function, arguments, self._place(node), self._id(node), output and self._named(output, "an output"))

    def _function_value(self, node: Node, depth: int, of_parent: bool) -> Call:
        functions, arguments = [], []
        for pair in self._all(node, "predicateObjectMap"):
            parameter = self._named(self._only_map(pair, "predicate"), "a parameter")
            for value in self._maps(pair, "object"):
                if parameter in _EXECUTES:
                    functions.append(self._named(value, "a function"))
                else:
                    arguments.append((parameter, self._argument(value, depth, of_parent=of_parent)))
        if len(functions) != 1:
            raise Invalid(self._place(node), f"expected one fno:executes, found {len(functions)}")
        return Call(functions[0], tuple(arguments), self._place(node), self._id(node))

    # Logical sources

    def _source(self, triples_map: Node) -> LogicalSource:
        logical = self._one(triples_map, "logicalSource", "logicalTable")
        if logical is None:
            raise Invalid(self._place(triples_map), "expected one logicalSource or logicalTable, found 0")
        place, source = self._place(logical), self._one(logical, "source")
        stated = self._one(logical, "referenceFormulation")
        formulation = next(filter(None, self._types(stated)), None) or self._word(logical, "referenceFormulation")
        table, query = self._text(logical, "tableName"), self._text(logical, "sqlQuery", "query")
        iterator = self._text(logical, "iterator")
        if formulation in ("SQL2008Table", "SQL2008Query", "SQL2008", "RDB") and not (table or query):
            is_query = formulation == "SQL2008Query" or (iterator or "").lstrip().upper().startswith("SELECT ")
            table, query = (None, iterator) if is_query else (iterator, None)
        database = self._text(source, "d2rq:jdbcDSN")
        is_elsewhere = source and not isinstance(source.term, Literal) and self._types(source) == [None]
        if (table or query or database or self._all(triples_map, "logicalTable")) and not is_elsewhere:
            return database_source(table, query, database or "", place)
        if source is None:
            raise Invalid(place, "expected one source, table or query, found 0")
        if formulation and formulation not in _FORMATS:
            raise Invalid(
                place, f"the reference formulation {formulation} is not supported; CSV, JSONPath and XPath are"
            )
        found = self._file(logical, source, _FORMATS.get(formulation or "CSV"), iterator)
        namespaces = tuple(
            (self._text(declared, "namespacePrefix") or "", self._text(declared, "namespaceURL") or "")
            for declared in self._all(stated, "namespace")
        )
        return replace(found, namespaces=namespaces)

    def _file(self, logical: Node, source: Node, format: Any, iterator: str | None) -> LogicalSource:
        place = self._place(logical)
        is_path = isinstance(source.term, Literal)
        path = source if is_path else self._one(source, "path", "csvw:url", "dcat:downloadURL")
        if path is None:
            raise Invalid(place, "its source is not supported. Only files, HTTP addresses and databases are")
        beside = str(Path(self._graph.files[path.file]).parent)
        start = self._one(source, "root")
        if start and isinstance(start.term, Literal):
            folders = [f"{beside}/{start.text}", start.text]
        else:
            roots = {"MappingDirectory": [beside], "CurrentWorkingDirectory": ["."]}
            folders = roots.get(self._word(source, "root") or "", [beside, "."])
        options = self._csv_dialect(self._one(source, "csvw:dialect"))
        nulls = [*self._all(source, "null"), *self._all(logical, "null"), *self._all(source, "csvw:null")]
        if nulls:
            options["null_values"] = [null.text for null in nulls]
        if encoding := self._word(source, "encoding") or self._word(logical, "encoding"):
            options["encoding"] = encoding
        if self._all(source, "csvw:tableSchema"):
            raise Invalid(place, "csvw:tableSchema is not supported. Name the columns with `columns` in the spec")
        stated = path.text.removeprefix(NO_BASE)
        found = file_source(stated, place, self._root, folders, self._dialect, format, iterator, options)
        return replace(found, is_to_the_letter=format == "csv" and bool(self._all(source, "path")))

    def _csv_dialect(self, node: Node | None) -> dict[str, Any]:
        if node is None:
            return {}
        names = [name for name in self._graph.values.get(node, ()) if name.startswith("csvw:")]
        stated = {
            name.removeprefix("csvw:"): self._text(node, name) for name in names if name not in _HARMLESS_IN_DIALECT
        }
        options: dict[str, Any] = {}
        for name, value in stated.items():
            match name, value:
                case "delimiter", _:
                    options["separator"] = value
                case "quoteChar", "":
                    options["quotes"] = False
                case "quoteChar", _:
                    options["quote"] = value
                case "commentPrefix", _:
                    options["comment"] = value
                case "encoding", _:
                    options["encoding"] = value
                case "trim", "true" | "false":
                    options["trim"] = value
                case "doubleQuote", "false":
                    options["escapes"] = "backslash"
                case ("header", "false") | ("headerRowCount", "0"):
                    options["header_row"] = 0
                case "skipRows", str() if value.isdecimal():
                    has_header = stated.get("header") != "false" and stated.get("headerRowCount") != "0"
                    options |= {"header_row": int(value) + 1} if has_header else {"skip_rows": value}
                case ("doubleQuote" | "header", "true") | ("headerRowCount", "1") | ("skipColumns", "0"):
                    pass
                case _:
                    raise Invalid(self._place(node), f"csvw:{name} {value!r} is not supported")
        return options


def _guarded(value: Value) -> tuple[Value, Value] | None:
    """The condition and the value, if this is the call by which the older vocabulary states a condition."""
    for space in (IDLAB, OLD_IDLAB):
        if isinstance(value, Call) and value.function == f"{space}trueCondition":
            arguments = dict(value.arguments)
            if len(value.arguments) == 2 and arguments.keys() == {f"{space}strBoolean", f"{space}str"}:
                return arguments[f"{space}strBoolean"], arguments[f"{space}str"]
    return None
