"""Triples maps from YARRRML, with each problem at its line in the YAML."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from quadflow.core.messages import excerpt, suggest
from quadflow.core.text import InputFile
from quadflow.errors import DataError, Problem, SpecError
from quadflow.mapping.functions.fno import GREL, IDLAB, OLD_IDLAB
from quadflow.mapping.readers.rml.sources import database_source, file_source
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
    TermType,
    TriplesMap,
    Value,
    noted_in,
    unsupported,
)
from quadflow.mapping.readers.rml.yarrrml_prefixes import PREDEFINED
from quadflow.mapping.readers.rml.yarrrml_text import inline_call, pieces_of
from quadflow.rdf.terms import SCHEME, iri_fault
from quadflow.rdf.vocabulary import RDF, expand_prefix
from quadflow.specs.document import Document, Location, parse_yaml
from quadflow.specs.values import expand

_SPELLINGS = {
    "mappings": ("mapping", "m"),
    "sources": ("source",),
    "subjects": ("subject", "s"),
    "predicateobjects": ("predicateobject", "predicateObjects", "predicate_objects", "po"),
    "predicates": ("predicate", "p"),
    "inversepredicates": ("inversepredicate", "inverse_predicates", "i", "iv"),
    "objects": ("object", "o"),
    "graphs": ("graph", "g"),
    "conditions": ("condition", "c"),
    "value": ("v",),
    "function": ("fn", "f"),
    "parameters": ("pms",),
    "parameter": ("pm",),
    "prefixes": ("prefix",),
}
_UNSUPPORTED = {
    **dict.fromkeys(["targets", "target", "t", "changeDetection"], "logical targets"),
    **dict.fromkeys(["quoted", "quotedNonAsserted"], "RML-star's quoted triples"),
    **dict.fromkeys(["gather", "gatherAs"], "collections and containers"),
    **dict.fromkeys(["fields", "joins", "viewOn"], "logical views"),
}
_TOP_KEYS = ("mappings", "prefixes", "base", "sources", "external", "authors")
_SOURCE_KEYS = (
    *("access", "referenceFormulation", "iterator", "delimiter", "encoding", "compression", "contentType"),
    *("type", "query", "table", "queryFormulation", "credentials", "operationType"),
)
_TERM_KEYS = ("value", "function", "parameters", "type", "datatype", "language", "conditions")
_FORMATS = {"csv": "csv", "jsonpath": "json", "json": "json", "xpath": "xml", "xml": "xml"}
_TERM_TYPES: dict[str, TermType] = {"iri": "iri", "literal": "literal", "blank": "blank", "blanknode": "blank"}
_SUFFIX = re.compile(rf"~({'|'.join(_TERM_TYPES)})\Z")
_EXTERNAL = re.compile(r"(?<!\\)\$(?:\(_([^()]+)\)|\{(\w+)\})")
_DEFAULT_GRAPH = ("http://www.w3.org/ns/r2rml#defaultGraph", "http://w3id.org/rml/defaultGraph")
_EQUAL = (f"{IDLAB}equal", f"{OLD_IDLAB}equal")
_PARAMETERS_OF_EQUAL = {"str1": f"{GREL}valueParameter", "str2": f"{GREL}valueParameter2"}
_IS_PARENT = {"s": False, "subject": False, "o": True, "object": True}


@dataclass(frozen=True)
class _Node:
    """A value in the YAML, and where it stands."""

    value: Any
    document: Document
    location: Location = ()

    @property
    def place(self) -> Place:
        problem = self.document.problem(self.location, "")
        return Place(problem.file, problem.line, problem.key)

    @property
    def text(self) -> str:
        if not isinstance(self.value, str):
            found = "nothing" if self.value is None else excerpt(self.value)
            raise self.invalid(f"expected a text, found {found}. Put quotes around a value with [ ] {{ }} , or ': '")
        return self.value

    def invalid(self, message: str) -> Invalid:
        return Invalid(self.place, message)

    def at(self, step: str | int) -> "_Node":
        return _Node(self.value[step], self.document, (*self.location, step))

    def each(self) -> list["_Node"]:
        """The items of a list. One value stands for a list of it."""
        if isinstance(self.value, list):
            return [self.at(number) for number in range(len(self.value))]
        return [] if self.value is None else [self]

    def entries(self) -> dict[str, "_Node"]:
        if not isinstance(self.value, dict | None):
            raise self.invalid(f"expected names with values, found {excerpt(self.value)}")
        return {key: self.at(key) for key in self.value or ()}

    def keys(self, *known: str, allows_others: bool = False) -> "_Keys":
        """Its entries under the keys' full names."""
        names = {spelling: name for name in known for spelling in (name, *_SPELLINGS.get(name, ()))}
        found = _Keys(self)
        for key, node in self.entries().items():
            if key in _UNSUPPORTED:
                raise node.invalid(unsupported(_UNSUPPORTED[key], f"`{key}`"))
            if key not in names and not allows_others:
                raise node.invalid(f"`{key}` is no key here.{suggest(key, names)}")
            if (name := names.get(key, key)) in found:
                raise node.invalid(f"`{name}` is given twice, in two spellings")
            found[name] = node
        return found


class _Keys(dict[str, _Node]):
    """A key that is not given has no value, and stands where its owner does."""

    def __init__(self, owner: _Node) -> None:
        self._owner = owner

    def __missing__(self, key: str) -> _Node:
        return replace(self._owner, value=None)

    def text(self, key: str) -> str | None:
        return None if self[key].value is None else self[key].text


def read_yarrrml(
    files: Sequence[InputFile], root: Path, prefixes: Mapping[str, str], external: Mapping[str, str]
) -> Reading:
    """The files share their prefixes, sources and mappings; where two have a name, each means its own.

    `prefixes` yield to those of the files, and `external` values override theirs. Raises `SpecError` for bad YAML.
    """
    documents = list(map(_parsed, files))
    if problems := [problem for document in documents for problem in document.problems]:
        raise SpecError(problems)
    try:
        tops = [_top_level(document) for document in documents]
        readers = [_YarrrmlReader(number, tops, root, prefixes, external) for number in range(len(tops))]
    except Invalid as invalid:
        raise SpecError([invalid.problem]) from None
    reading = Reading([], [[document.value for document in documents], dict(prefixes), dict(external)], [])
    for reader in readers:
        reader.read_into(reading)
    if not any(top["mappings"].value for top in tops):
        reading.problems.append(tops[0]["mappings"].place.problem("holds no YARRRML `mappings`"))
    return reading


def _parsed(file: InputFile) -> Document:
    try:
        return parse_yaml(file.text(), file.name)
    except DataError as error:
        raise SpecError([Problem(file.name, None, "", str(error))]) from error


def _top_level(document: Document) -> _Keys:
    top = _Node(document.value, document).keys(*_TOP_KEYS, allows_others=True)  # Such keys hold YAML's anchors.
    for key, node in top.items():
        if key not in _TOP_KEYS and (hint := suggest(key, _TOP_KEYS)).startswith(" Did") and key != "variables":
            raise node.invalid(f"`{key}` is no key of YARRRML.{hint}")
    return top


class _YarrrmlReader:
    """Reads one file."""

    def __init__(
        self, number: int, tops: list[_Keys], root: Path, prefixes: Mapping[str, str], external: Mapping[str, str]
    ) -> None:
        self._number = number
        self._top = tops[number]
        self._root = root
        in_order = [*(pair for pair in enumerate(tops) if pair[0] != number), (number, self._top)]

        def shared(key: str) -> dict[str, _Node]:
            return {name: node for _, top in in_order for name, node in top[key].entries().items()}

        self._prefixes = {**PREDEFINED, **prefixes, **{name: node.text for name, node in shared("prefixes").items()}}
        self._external = {**{name: node.text for name, node in shared("external").items()}, **external}
        self._sources = shared("sources")
        self._ids = {name: f"y{file} {name}" for file, top in in_order for name in top["mappings"].entries()}
        self._blanks = 0
        self._problems: list[Problem] = []

    def read_into(self, reading: Reading) -> None:
        for name, node in self._top["mappings"].entries().items():
            with noted_in(self._problems):
                reading.triples_maps.extend(self._triples_maps(self._ids[name], node))
        reading.problems.extend(self._problems)

    def _triples_maps(self, id: str, node: _Node) -> list[TriplesMap]:
        keys = node.keys("sources", "subjects", "predicateobjects", "graphs", "conditions")
        pairs = []
        graphs: tuple[TermMap | None, ...] = ()
        for item in keys["predicateobjects"].each():
            with noted_in(self._problems):
                pairs.append(self._pair(item))
        with noted_in(self._problems):
            graphs = self._graphs(keys["graphs"])
        sources = [self._source(source) for source in self._listed_sources(keys["sources"])]
        if not sources:
            raise node.invalid("a mapping needs `sources`")
        subjects = self._terms(keys["subjects"], "subject") or [self._new_blank(node)]
        conditions = self._conditions(keys["conditions"])
        if (base := self._top.text("base")) and iri_fault(base):
            raise self._top["base"].invalid(f"{base!r} is not an IRI")
        return [
            TriplesMap(
                id,
                node.place,
                Dialect.OLDER,
                source,
                _with(subject, conditions),
                tuple(pairs),
                graphs,
                None,
                base,
            )
            for source in sources
            for subject in subjects
        ]

    # Sources

    def _listed_sources(self, node: _Node) -> list[_Node]:
        match node.value:
            case [str(first), str(second)] if "~" in first and not ("~" in second or second in self._sources):
                return [node]  # One source and its iterator.
        return node.each()

    def _source(self, node: _Node) -> LogicalSource:
        if isinstance(node.value, list) and len(node.value) == 1:
            node = node.at(0)
        if isinstance(node.value, str) and "~" not in node.value:
            if node.value not in self._sources:
                hint = suggest(node.value, self._sources) or f" For a file, write {node.value}~csv."
                raise node.invalid(f"there is no source {node.value!r}.{hint}")
            node = self._sources[node.value]
        if isinstance(node.value, dict):
            return self._described_source(node)
        parts = [part.text for part in node.each()]
        if len(parts) not in (1, 2) or "~" not in parts[0]:
            raise node.invalid("write a source as [data.csv~csv], or with an iterator as [data.json~jsonpath, '$[*]']")
        access, _, formulation = parts[0].rpartition("~")
        return self._file(node, access, formulation, parts[1] if parts[1:] else None, {})

    def _described_source(self, node: _Node) -> LogicalSource:
        keys = node.keys(*_SOURCE_KEYS)
        if "sparql" in f"{keys.text('type')} {keys.text('queryFormulation')}".lower():
            raise node.invalid("SPARQL sources are not supported. Only files, HTTP addresses and databases are")
        if "query" in keys or "table" in keys:
            query = keys.text("query") and self._filled(keys["query"])
            return database_source(keys.text("table"), query, keys.text("access") or "", node.place)
        if "access" not in keys:
            raise node.invalid("a source needs `access`, or a `query` or `table`")
        if "credentials" in keys:
            raise keys["credentials"].invalid(
                "a login is never read from a mapping. `redirect` this source in the spec"
            )
        options = {"separator": keys.text("delimiter"), "encoding": keys.text("encoding")}
        formulation = keys.text("referenceFormulation") or "csv"
        stated = {key: value for key, value in options.items() if value}
        return self._file(node, keys["access"].text, formulation, keys.text("iterator"), stated)

    def _file(
        self, node: _Node, access: str, formulation: str, iterator: str | None, options: Mapping[str, str]
    ) -> LogicalSource:
        format = _FORMATS.get(formulation.lower().removeprefix("ql:"))
        if format is None:
            raise node.invalid(
                f"the reference formulation {formulation!r} is not supported; csv, jsonpath and xpath are"
            )
        folders = [str(Path(node.document.file).parent), "."]
        path = self._filled(replace(node, value=access))
        source = file_source(path, node.place, self._root, folders, Dialect.OLDER, format, iterator, options)
        return replace(source, keeps_spaces=format == "csv")

    def _filled(self, node: _Node) -> str:
        """The text with external values. Many projects write ${NAME} for one, and fill it in with a script."""
        return _EXTERNAL.sub(lambda name: self._external.get(name[1] or name[2], name[0]), node.text)

    # Predicates and objects

    def _pair(self, node: _Node) -> PredicateObjectMap:
        if isinstance(node.value, dict):
            keys = node.keys("predicates", "objects", "inversepredicates", "graphs", "conditions")
        elif isinstance(node.value, list) and len(node.value) in (2, 3):
            keys = _Keys(node)
            keys.update(zip(("predicates", "objects", "qualifier"), node.each(), strict=False))
        else:
            raise node.invalid(
                "write [predicate, object], with a datatype or language if you like, or the keys `p` and `o`. "
                "Put quotes around a value with a comma or brackets"
            )
        predicates = tuple(self._terms(keys["predicates"], "predicate"))
        are_classes = any(predicate.value == f"{RDF}type" for predicate in predicates)
        objects = tuple(self._objects(keys, "iri" if are_classes else "literal"))
        if not predicates or not objects:
            raise node.invalid("it needs a predicate and an object")
        inverse = tuple(self._terms(keys["inversepredicates"], "predicate"))
        return PredicateObjectMap(predicates, objects, self._graphs(keys["graphs"]), inverse)

    def _objects(self, pair: _Keys, default: TermType) -> Iterator[TermMap | Join]:
        listed = pair["objects"].each()
        if len(listed) == 2 and str(listed[1].value).endswith("~lang"):
            listed = [pair["objects"]]
        for node in listed:
            if isinstance(node.value, dict) and {"mappings", *_SPELLINGS["mappings"]} & node.value.keys():
                yield from self._joins(node, pair["conditions"])
                continue
            qualifier = pair["qualifier"]
            if isinstance(node.value, list):
                if len(node.value) not in (1, 2):
                    raise node.invalid("write an object in brackets as [value, datatype] or [value, en~lang]")
                node, qualifier = node.at(0), node.at(1) if node.value[1:] else qualifier
            for term in self._term_maps(node, "object", default):
                yield _with(self._qualified(term, qualifier), self._conditions(pair["conditions"]))

    def _qualified(self, term: TermMap, qualifier: _Node) -> TermMap:
        """With the datatype or language that a short form puts after it."""
        if qualifier.value is None:
            return term
        if qualifier.text.endswith("~lang"):
            return replace(
                term, language=self._template(replace(qualifier, value=qualifier.text.removesuffix("~lang")))
            )
        return replace(term, datatype=self._term(qualifier, "datatype", "iri"))

    def _joins(self, node: _Node, outer_conditions: _Node) -> Iterator[Join]:
        keys = node.keys("mappings", "conditions", "type")
        conditions = (
            *self._conditions(keys["conditions"], joins=True),
            *self._conditions(outer_conditions, joins=True),
        )
        for parent in keys["mappings"].each():
            if parent.text not in self._ids:
                raise parent.invalid(f"there is no mapping {parent.text!r}.{suggest(parent.text, self._ids)}")
            yield Join(self._ids[parent.text], conditions, node.place)

    # Terms

    def _terms(self, node: _Node, position: Position) -> list[TermMap]:
        return [term for item in node.each() for term in self._term_maps(item, position, "iri")]

    def _graphs(self, node: _Node) -> tuple[TermMap | None, ...]:
        return tuple(None if graph.value in _DEFAULT_GRAPH else graph for graph in self._terms(node, "graph"))

    def _term_maps(self, node: _Node, position: Position, default: TermType) -> list[TermMap]:
        if not isinstance(node.value, dict):
            return [self._term(node, position, default)]
        keys = node.keys(*_TERM_KEYS)
        stated = keys.text("type")
        if stated and stated.lower() not in _TERM_TYPES:
            raise keys["type"].invalid(f"{stated!r} is no type of term.{suggest(stated, _TERM_TYPES)}")
        kind = _TERM_TYPES[stated.lower()] if stated else default
        if "function" in keys:
            terms = [TermMap(self._call(node, keys), kind, node.place)]
        elif keys["value"].each():
            terms = [term for value in keys["value"].each() for term in self._term_maps(value, position, kind)]
        elif kind == "blank":
            terms = [self._new_blank(node)]
        else:
            raise node.invalid("it needs a `value`, a `function` or a `mapping`")
        if "language" in keys:
            terms = [replace(term, language=self._argument(keys["language"])) for term in terms]
        if "datatype" in keys:
            terms = [
                replace(term, datatype=datatype)
                for term in terms
                for datatype in self._terms(keys["datatype"], "datatype")
            ]
        return [_with(term, self._conditions(keys["conditions"])) for term in terms]

    def _term(self, node: _Node, position: Position, default: TermType) -> TermMap:
        if position == "predicate" and node.text == "a":
            return TermMap(f"{RDF}type", "iri", node.place)
        suffix = _SUFFIX.search(node.text)
        kind = _TERM_TYPES[suffix[1]] if suffix else default
        text = replace(node, value=_SUFFIX.sub("", node.text))
        return TermMap(self._template(text, is_iri=kind == "iri"), kind, node.place)

    def _new_blank(self, node: _Node) -> TermMap:
        self._blanks += 1
        return TermMap(None, "blank", node.place, owner=f"y{self._number}n{self._blanks}")

    def _template(self, node: _Node, *, is_iri: bool = False, of_parent: bool = False) -> Value:
        try:
            pieces = pieces_of(node.text, self._external, lambda text: Reference(text, of_parent)) or [""]
            if is_iri and (unfilled := re.search(r"\$\{(\w+)\}", "".join(p for p in pieces if isinstance(p, str)))):
                raise ValueError(
                    f"{unfilled[0]} has no value. Give it one in the spec: `external: {{{unfilled[1]}: ...}}`"
                )
            if isinstance(pieces[0], str):
                pieces[0] = self._expanded(pieces[0], is_iri=is_iri, is_whole=len(pieces) == 1)
        except ValueError as error:
            raise node.invalid(str(error)) from None
        return pieces[0] if len(pieces) == 1 else Template(tuple(pieces), "iri" if is_iri else None)

    def _expanded(self, start: str, *, is_iri: bool, is_whole: bool) -> str:
        """Prefixes are spelled out in literals too, but not in prose such as "time: noon"."""
        if not is_iri:
            return start if " " in start else expand_prefix(start, self._prefixes) or start
        if SCHEME.match(start) or expand_prefix(start, self._prefixes) or (is_whole and start.startswith("<")):
            return expand(start, self._prefixes)
        return start

    # Functions

    def _conditions(self, node: _Node, *, joins: bool = False) -> tuple[Value, ...]:
        conditions = []
        for item in node.each():
            stated = item if isinstance(item.value, dict) else replace(item, value={"function": item.value})
            conditions.append(self._call(stated, stated.keys("function", "parameters"), joins=joins))
        return tuple(conditions)

    def _call(self, node: _Node, keys: _Keys, *, joins: bool = False, of_parent: bool = False) -> Call:
        try:
            if "parameters" not in keys and (inline := inline_call(keys["function"].text)):
                keys = replace(keys["function"], value=inline).keys("function", "parameters")
        except ValueError as error:
            raise keys["function"].invalid(str(error)) from None
        function = _EQUAL[0] if keys["function"].text == "equal" else self._iri(keys["function"])
        given = [self._parameter(item) for item in keys["parameters"].each()]
        # In a join, the second value that is compared is the parent's, unless the mapping says otherwise.
        is_plain_join = joins and function in _EQUAL and all(side is None for _, _, side in given)
        arguments = []
        for name, value, side in given:
            parameter = _PARAMETERS_OF_EQUAL.get(name.text) or self._iri(name)
            is_second = name.text == "str2" or (is_plain_join and parameter == _PARAMETERS_OF_EQUAL["str2"])
            is_parent = of_parent or (joins and is_second) if side is None else side
            if value.value is None:
                raise value.invalid('a parameter needs a value. Write "" for an empty text')
            arguments += [(parameter, self._argument(item, of_parent=is_parent)) for item in value.each()]
        return Call(function, tuple(arguments), node.place, f"y{self._number} {keys['function'].location}")

    def _parameter(self, node: _Node) -> tuple[_Node, _Node, bool | None]:
        """Its name, its value, and whether that is the parent's, if it says so."""
        if isinstance(node.value, dict):
            keys = node.keys("parameter", "value", "from", "type", "datatype")
        elif isinstance(node.value, list) and len(node.value) in (2, 3):
            keys = _Keys(node)
            keys.update(zip(("parameter", "value", "from"), node.each(), strict=False))
        else:
            raise node.invalid("write [parameter, value]. Put quotes around a value with a comma or brackets")
        if (side := keys.text("from")) is not None and side not in _IS_PARENT:
            raise keys["from"].invalid(f"{side!r} is no side of a join. Write s for this mapping, or o for the other")
        return keys["parameter"], keys["value"], _IS_PARENT[side] if side else None

    def _argument(self, node: _Node, *, of_parent: bool = False) -> Value:
        if isinstance(node.value, dict):
            keys = node.keys("function", "parameters", "type", "datatype")
            return self._call(node, keys, of_parent=of_parent)
        text = replace(node, value=_SUFFIX.sub("", node.text))
        return self._template(text, is_iri=node.text.endswith("~iri"), of_parent=of_parent)

    def _iri(self, node: _Node) -> str:
        try:
            return expand(node.text.strip(), self._prefixes)
        except ValueError as error:
            raise node.invalid(str(error)) from None


def _with(term: TermMap, conditions: tuple[Value, ...]) -> TermMap:
    return replace(term, conditions=(*conditions, *term.conditions))
