"""SPARQL 1.1 Query text to algebra, by the grammar of section 19 and the translation of section 18.2."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import TypeVar

import pyoxigraph

from quadflow.core import messages
from quadflow.errors import UsageError
from quadflow.rdf.terms import NOT_IN_IRI, SCHEME
from quadflow.rdf.vocabulary import RDF, RDF_TYPE, XSD, shorten
from quadflow.sparql.algebra import (
    Aggregate,
    AlternativePath,
    Call,
    Distinct,
    Exists,
    Expression,
    Extend,
    Graph,
    Graphs,
    Group,
    InversePath,
    Join,
    Lateral,
    LeftJoin,
    Minus,
    NegatedPath,
    OrderBy,
    Path,
    PathPattern,
    Pattern,
    Projection,
    Query,
    RepeatedPath,
    SequencePath,
    Slice,
    SortKey,
    Term,
    Triple,
    Union,
    Values,
    Variable,
    conjunction,
    filtered,
    join,
    variables_in,
)
from quadflow.sparql.depth import MOST_NESTING, MOST_OPERATORS, room_to_recurse
from quadflow.sparql.signatures import AGGREGATES, ARGUMENTS, GEOF
from quadflow.sparql.tokens import Cursor, Token, TokenType, UnknownFunctionError

T = TypeVar("T")

_MOST_ROWS = 2**30  # No answer has more, so a larger LIMIT or OFFSET means the same.

_BUILT_IN = tuple(name for name in ARGUMENTS if not name.startswith("<"))
_CALLS = (*_BUILT_IN, *AGGREGATES, "EXISTS", "NOT")
_SYNONYMS = {"URI": "IRI", "ISURI": "ISIRI"}
_COMPARISONS = ("=", "!=", "<", ">", "<=", ">=")
_ELEMENTS = ("{", "OPTIONAL", "MINUS", "LATERAL", "GRAPH", "FILTER", "BIND", "VALUES", "SERVICE")
_IRIS = (TokenType.IRI, TokenType.NAME)
_TERMS = (*_IRIS, TokenType.VARIABLE, TokenType.BLANK, TokenType.STRING, TokenType.NUMBER)
_ESCAPES = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f", '"': '"', "'": "'", "\\": "\\"}
_ESCAPE = re.compile(r"\\(u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8}|.)", re.DOTALL)


@room_to_recurse()
def parse(text: str, prefixes: Mapping[str, str] | None = None, base: str | None = None) -> Query:
    """Raises `UsageError` unless the text is a query that the engine can answer. The prefixes need no declaring."""
    return _QueryParser(text, prefixes or {}, base).query()


@room_to_recurse()
def parse_pattern(text: str, prefixes: Mapping[str, str] | None = None) -> Pattern:
    """What may stand between the braces of a WHERE clause."""
    parser = _QueryParser(text, prefixes or {}, None)
    pattern = parser.group_body().pattern
    parser.finish()
    return pattern


def resolve(reference: str, base: str | None) -> Term:
    """The term of an IRI that may be relative. Raises `ValueError` if it is none.

    It asks no more than the grammar does, as datasets hold IRIs that RFC 3987 would refuse.
    """
    if found := NOT_IN_IRI.search(reference):
        raise ValueError(f"it has the character {found[0]!r}")
    if SCHEME.match(reference):
        return f"<{reference}>"
    if base is None:
        raise ValueError("it is relative, with no scheme such as http:")
    try:  # Python's `urljoin` resolves only against the schemes that it knows.
        turtle = f"<{reference}> a <a:> ."
        return str(next(pyoxigraph.parse(turtle, pyoxigraph.RdfFormat.TURTLE, base_iri=base)).subject)
    except SyntaxError as error:
        raise ValueError(f"it cannot be resolved against <{base}>") from error


@dataclass(frozen=True)
class _GroupBody:
    """What stands in braces. OPTIONAL needs the filters apart, as they may look at the outer variables."""

    unfiltered: Pattern
    filters: list[Expression] = field(default_factory=list)

    @property
    def pattern(self) -> Pattern:
        return filtered(self.unfiltered, self.filters)


@dataclass(frozen=True)
class _Selected:
    token: Token
    variable: Variable
    expression: Expression | None = None


@dataclass(frozen=True)
class _Modifiers:
    """A pattern grouped and ordered. OFFSET and LIMIT are kept apart, as SELECT projects before they apply."""

    ordered: Pattern
    offset: int
    limit: int | None

    def sliced(self, pattern: Pattern) -> Pattern:
        return Slice(pattern, self.offset, self.limit) if self.offset or self.limit is not None else pattern


class _TermParser(Cursor):
    """Variables, IRIs and literals, and the limits on a query's size."""

    def __init__(self, text: str, prefixes: Mapping[str, str], base: str | None) -> None:
        super().__init__(text)
        self.prefixes, self.base = dict(prefixes), base
        self._hidden = count(1)
        self._depth = self._operators = 0
        if broken := re.search("[\ud800-\udfff]", text):
            raise self.error("the text is not UTF-8.", Token(TokenType.SIGN, broken[0], broken.start()))

    def count_operator(self) -> None:
        self._operators += 1
        if self._operators > MOST_OPERATORS:
            raise UsageError(
                f"The query has more than {MOST_OPERATORS:,} brackets and operators, which is the limit. "
                "List many values with VALUES or IN."
            )

    @contextmanager
    def within(self, opening: str, closing: str) -> Iterator[None]:
        self.expect(opening)
        self.count_operator()
        self._depth += 1
        if self._depth > MOST_NESTING:
            raise UsageError(f"The query is nested more than {MOST_NESTING} levels deep, which is the limit.")
        yield
        self._depth -= 1
        self.expect(closing)

    def separated(self, read: Callable[[], T], sign: str) -> tuple[T, ...]:
        items = [read()]
        while self.accept(sign):
            if sign != ",":
                self.count_operator()
            items.append(read())
        return tuple(items)

    def hidden_variable(self) -> Variable:
        return Variable(f"#{next(self._hidden)}")

    def variable(self) -> Variable:
        if self.token.type != TokenType.VARIABLE:
            raise self.unexpected("a variable")
        return Variable(self.take().text[1:])

    def variable_or_iri(self) -> Variable | Term:
        return self.variable() if self.token.type == TokenType.VARIABLE else self.iri("a variable or an IRI")

    def iri(self, wanted: str = "an IRI") -> Term:
        token = self.token
        if token.type == TokenType.IRI:
            reference = self._unescaped(token.text[1:-1])
        elif token.type == TokenType.NAME:
            reference = self._expanded(token.text)
        else:
            fix = f"A variable is written ?{token.text}, and a name needs its prefix."
            raise self.unexpected(wanted, fix if token.type == TokenType.WORD and not token.text.isupper() else "")
        try:
            term = resolve(reference, self.base)
        except ValueError as error:
            raise self.error(f"{messages.excerpt(reference)} is not an IRI: {error}.") from None
        self.take()
        return term

    def constant(self, wanted: str) -> Term:
        if self.token.type == TokenType.NUMBER:
            return _number(self.take().text)
        if word := self.accept("TRUE", "FALSE"):
            return f'"{word.lower()}"^^<{XSD}boolean>'
        return self._literal() if self.token.type == TokenType.STRING else self.iri(wanted)

    def _literal(self) -> Term:
        quoted = str(pyoxigraph.Literal(self.string()))
        if self.token.type == TokenType.LANGUAGE:
            return quoted + self.take().text.lower()
        if self.accept("^^") and (datatype := self.iri()) != f"<{XSD}string>":
            return f"{quoted}^^{datatype}"
        return quoted

    def string(self) -> str:
        if self.token.type != TokenType.STRING:
            raise self.unexpected("a string")
        quotes = 3 if self.token.text.startswith(('"""', "'''")) else 1
        text = self._unescaped(self.token.text[quotes:-quotes])
        self.take()
        return text

    def _expanded(self, name: str) -> str:
        prefix, _, local = name.partition(":")
        if prefix in self.prefixes:
            return self.prefixes[prefix] + local.replace("\\", "")
        if self.text.startswith("//", self.token.end):
            raise self.error(f"an IRI needs angle brackets, as in <{prefix}://example.org/>.")
        raise self.error(f"the prefix {prefix!r} is not declared.{messages.suggest(prefix, self.prefixes)}")

    def _unescaped(self, text: str) -> str:
        def character(match: re.Match[str]) -> str:
            if match[1] in _ESCAPES:
                return _ESCAPES[match[1]]
            if len(match[1]) == 1:
                raise self.error(f"{match[0]!r} is no escape. Write a backslash twice, also in a regular expression.")
            code = int(match[1][1:], 16)
            if code > sys.maxunicode or 0xD800 <= code <= 0xDFFF:
                raise self.error(f"{match[0]} is no character. Write one beyond U+FFFF as \\U and eight digits.")
            return chr(code)

        return _ESCAPE.sub(character, text)


class _TriplesParser(_TermParser):
    """Triple patterns with their abbreviations and paths."""

    def __init__(self, text: str, prefixes: Mapping[str, str], base: str | None) -> None:
        super().__init__(text, prefixes, base)
        self.in_template = False
        self.allows_paths = True
        self.block = 0  # The number of the current basic graph pattern, to which its blank node labels belong.
        self._label_blocks: dict[str, int] = {}

    def at_triples(self) -> bool:
        return self.token.type in _TERMS or self.at("[", "(", "TRUE", "FALSE")

    def triples(self) -> list[Pattern]:
        """One subject with all its properties."""
        found: list[Pattern] = []
        subject = self._node(found, "a subject")
        if not found or self._at_verb():
            self._properties(subject, found)
        return found

    def _at_verb(self) -> bool:
        return self.token.type in (*_IRIS, TokenType.VARIABLE) or self.at("a", "^", "!", "(")

    def _properties(self, subject: Term | Variable, found: list[Pattern]) -> None:
        while True:
            verb: Variable | Path
            if self.token.type == TokenType.VARIABLE:
                verb = self.variable()
            else:
                verb = self._path() if self.allows_paths else self._predicate()
            while True:
                nested: list[Pattern] = []
                found += self._linked(subject, verb, self._node(nested, "an object"))
                found += nested
                if not self.accept(","):
                    break
            if not self.at(";"):
                return
            while self.accept(";"):
                pass
            if not self._at_verb():
                return

    def _linked(self, start: Term | Variable, verb: Variable | Path, end: Term | Variable) -> list[Pattern]:
        """A path that only chains and inverts becomes plain triples, which can be joined in any order."""
        match verb:
            case str() | Variable():
                return [Triple(start, verb, end)]
            case InversePath():
                return self._linked(end, verb.path, start)
            case SequencePath():
                nodes = [start, *(self.hidden_variable() for _ in verb.steps[1:]), end]
                steps = zip(nodes, verb.steps, nodes[1:], strict=False)
                return [pattern for step in steps for pattern in self._linked(*step)]
        return [PathPattern(start, verb, end)]

    def _node(self, found: list[Pattern], wanted: str) -> Term | Variable:
        if self.token.type == TokenType.VARIABLE:
            return self.variable()
        if self.token.type == TokenType.BLANK:
            return self._labelled_blank()
        if self.at("["):
            node = self._new_blank()
            with self.within("[", "]"):
                if not self.at("]"):
                    self._properties(node, found)
            return node
        if self.at("("):
            return self._collection(found)
        return self.constant(wanted)

    def _collection(self, found: list[Pattern]) -> Term | Variable:
        items = []
        with self.within("(", ")"):
            while not self.at(")"):
                items.append(self._node(found, "an item of the list or ')'"))
        cells = [*(self._new_blank() for _ in items), f"<{RDF}nil>"]
        for cell, item, following in zip(cells, items, cells[1:], strict=False):
            found += [Triple(cell, f"<{RDF}first>", item), Triple(cell, f"<{RDF}rest>", following)]
        return cells[0]

    def _new_blank(self) -> Term | Variable:
        variable = self.hidden_variable()
        return f"_:{variable.name}" if self.in_template else variable

    def _labelled_blank(self) -> Term | Variable:
        label = self.token.text
        if not self.in_template and self._label_blocks.setdefault(label, self.block) != self.block:
            raise self.error(f"the blank node {label} already stands in another group. Use a variable.")
        self.take()
        return label if self.in_template else Variable(f"#{label}")

    def _predicate(self) -> Term:
        return RDF_TYPE if self.accept("a") else self.iri("a predicate")

    def _path(self) -> Path:
        options = self.separated(self._sequence, "|")
        return options[0] if len(options) == 1 else AlternativePath(options)

    def _sequence(self) -> Path:
        steps = self.separated(self._step, "/")
        return steps[0] if len(steps) == 1 else SequencePath(steps)

    def _step(self) -> Path:
        is_inverse = self.accept("^")
        path: Path
        if self.accept("!"):
            path = self._negated()
        elif self.at("("):
            with self.within("(", ")"):
                path = self._path()
        else:
            path = self._predicate()
        for modifier in ("*", "+", "?"):
            if self.accept(modifier):
                path = RepeatedPath(path, modifier)
                break
        return InversePath(path) if is_inverse else path

    def _negated(self) -> Path:
        forward: list[Term] = []
        backward: list[Term] = []

        def read_one() -> None:
            (backward if self.accept("^") else forward).append(self._predicate())

        if self.at("("):
            with self.within("(", ")"):
                if not self.at(")"):
                    self.separated(read_one, "|")
        else:
            read_one()
        ahead, back = NegatedPath(tuple(forward)), InversePath(NegatedPath(tuple(backward)))
        if forward and backward:
            return AlternativePath((ahead, back))
        return back if backward else ahead


class _QueryParser(_TriplesParser):
    """Queries, groups and expressions, which all contain each other."""

    def __init__(self, text: str, prefixes: Mapping[str, str], base: str | None) -> None:
        super().__init__(text, prefixes, base)
        self._aggregates: list[Aggregate] | None = None  # None where no aggregate may stand.
        self._blocks = count(1)
        self._unknown_functions: dict[Term, Token] = {}

    def finish(self) -> None:
        if self.token.type != TokenType.END:
            raise self.unexpected("nothing more")
        if self._unknown_functions:
            function, token = next(iter(self._unknown_functions.items()))
            prefixes = {"xsd": XSD, "geof": GEOF}
            known = [shorten(name[1:-1], prefixes) for name in reversed(ARGUMENTS) if name.startswith("<")]
            fix = messages.suggest(shorten(function[1:-1], prefixes), known)
            line, column = self.place(token)
            message = f"The query calls {function} at line {line}, column {column}, a function that quadflow lacks."
            raise UnknownFunctionError(message + fix, line, column)

    # Queries

    def query(self) -> Query:
        self._prologue()
        match self.accept("SELECT", "ASK", "CONSTRUCT", "DESCRIBE"):
            case "SELECT":
                query = self._select(is_outermost=True)
            case "ASK":
                graphs = self._graphs()
                query = Query("ASK", self._modified(self._where()), graphs=graphs)
            case "CONSTRUCT":
                query = self._construct()
            case "DESCRIBE":
                query = self._describe()
            case _:
                fix = "A PREFIX line ends without a dot." if self.token.text == "." else ""
                raise self.unexpected("SELECT, ASK, CONSTRUCT or DESCRIBE", fix)
        self.finish()
        return query

    def _prologue(self) -> None:
        while word := self.accept("PREFIX", "BASE"):
            name = self.token
            if word == "PREFIX":
                if name.type != TokenType.NAME or name.text.partition(":")[2]:
                    raise self.unexpected("a prefix with its colon, such as ex:,")
                self.take()
            if self.token.type != TokenType.IRI:
                raise self.unexpected("an IRI in angle brackets")
            if word == "PREFIX":
                self.prefixes[name.text[:-1]] = self.iri()[1:-1]
            else:
                self.base = self.iri()[1:-1]

    def _select(self, *, is_outermost: bool) -> Query:
        modifier = self.accept("DISTINCT", "REDUCED")
        aggregates: list[Aggregate] = []
        star = self.token
        selection = None if self.accept("*") else self._selection(aggregates)
        graphs = self._graphs() if is_outermost else None
        where = self._where()
        if selection is None and self.at("GROUP"):
            raise self.error("SELECT * cannot be grouped. Name the variables and aggregates.", star)
        modifiers = self._modifiers(where, aggregates, selection or [])
        pattern = modifiers.ordered
        columns = _visible(pattern) if selection is None else tuple(item.variable for item in selection)
        pattern = Projection(pattern, tuple(dict.fromkeys(columns)))
        return Query("SELECT", modifiers.sliced(Distinct(pattern) if modifier else pattern), graphs=graphs)

    def _selection(self, aggregates: list[Aggregate]) -> list[_Selected]:
        selection = []
        while self.at("(") or self.token.type == TokenType.VARIABLE:
            if self.token.type == TokenType.VARIABLE:
                selection.append(_Selected(self.token, self.variable()))
                continue
            with self.within("(", ")"), self._collecting(aggregates):
                expression = self._expression()
                self.expect("AS")
                selection.append(_Selected(self.token, self.variable(), expression))
        if self.token.key == ",":
            raise self.unexpected("a variable or WHERE", "Leave out the commas between variables.")
        if self.token.key in _CALLS:
            fix = f"An expression needs brackets and a name: ({self.token.key}(...) AS ?name)."
            raise self.unexpected("a variable", fix)
        if not selection:
            raise self.unexpected("a variable or *")
        return selection

    def _construct(self) -> Query:
        if self.at("{"):
            template = self._template(has_blank_nodes=True)
            graphs, where = self._graphs(), self._where()
            return Query("CONSTRUCT", self._modified(where), template, graphs=graphs)
        graphs = self._graphs()
        self.expect("WHERE")
        start = self.position
        where = join(self._template(has_blank_nodes=False))
        self.position = start  # The same text is the template too, in which blank nodes are new ones.
        template = self._template(has_blank_nodes=True)
        return Query("CONSTRUCT", self._modified(where), template, graphs=graphs)

    def _template(self, *, has_blank_nodes: bool) -> tuple[Triple, ...]:
        self.in_template, self.allows_paths = has_blank_nodes, False
        found: list[Pattern] = []
        with self.within("{", "}"):
            while self.at_triples():
                found += self.triples()
                if not self.accept("."):
                    break
            if not self.at("}"):
                raise self.unexpected("'.' or '}'", "A template holds only triples, with a dot between them.")
        self.in_template, self.allows_paths = False, True
        return tuple(triple for triple in found if isinstance(triple, Triple))

    def _describe(self) -> Query:
        described = []
        if not self.accept("*"):
            described.append(self.variable_or_iri())
            while self.token.type in (*_IRIS, TokenType.VARIABLE):
                described.append(self.variable_or_iri())
        graphs = self._graphs()
        pattern = self._modified(self._where() if self.at("WHERE", "{") else Join())
        return Query("DESCRIBE", pattern, described=tuple(described) or _visible(pattern), graphs=graphs)

    def _graphs(self) -> Graphs | None:
        default: list[Term] = []
        named: list[Term] = []
        while self.accept("FROM"):
            (named if self.accept("NAMED") else default).append(self.iri())
        return Graphs(tuple(default), tuple(named)) if default or named else None

    def _where(self) -> Pattern:
        self.accept("WHERE")
        return self._group().pattern

    # Solution modifiers

    def _modified(self, where: Pattern) -> Pattern:
        modifiers = self._modifiers(where, [], [])
        return modifiers.sliced(modifiers.ordered)

    def _modifiers(self, pattern: Pattern, aggregates: list[Aggregate], selection: list[_Selected]) -> _Modifiers:
        """All that follows the WHERE clause."""
        keys: list[Variable] = []
        if self.accept("GROUP"):
            self.expect("BY")
            while not keys or self._at_condition():
                pattern = self._group_key(pattern, keys)
        having: list[Expression] = []
        order: list[SortKey] = []
        with self._collecting(aggregates):
            if self.accept("HAVING"):
                while not having or self._at_condition():
                    having.append(self._constraint())
            if self.accept("ORDER"):
                self.expect("BY")
                while not order or self._at_condition() or self.at("ASC", "DESC"):
                    order.append(self._sort_key())
        bounds = self._bounds()
        if keys or aggregates:
            later = [*having, *(key.expression for key in order)]
            pattern = self._grouped(pattern, keys, aggregates, selection, later)
        self._check_having(having, selection, pattern)
        pattern = filtered(pattern, having)
        if self.accept("VALUES"):
            pattern = join([pattern, self._values()])
        for item in selection:
            if item.expression is not None:
                pattern = self._extended(pattern, item.variable, item.expression, item.token)
        ordered = OrderBy(pattern, tuple(order)) if order else pattern
        return _Modifiers(ordered, bounds.get("OFFSET", 0), bounds.get("LIMIT"))

    def _check_having(self, having: list[Expression], selection: list[_Selected], groups: Pattern) -> None:
        """Some engines let HAVING use a name from SELECT. In the standard it is unbound, and no group would be left."""
        used = frozenset[str]().union(*map(_outside_exists, having)).difference(groups.variables)
        for item in selection:
            if item.expression is not None and item.variable.name in used:
                raise self.error(
                    f"{item.variable} is named only after HAVING. Repeat its expression there.", item.token
                )

    def _at_condition(self) -> bool:
        if self.token.key == ",":
            raise self.unexpected("a variable or an expression", "Leave out the commas between them.")
        return self.token.type in (*_IRIS, TokenType.VARIABLE) or self.at("(", *_CALLS)

    def _group_key(self, pattern: Pattern, keys: list[Variable]) -> Pattern:
        name, token = None, self.token
        if self.at("("):
            with self.within("(", ")"):
                expression = self._expression()
                if self.accept("AS"):
                    token, name = self.token, self.variable()
        else:
            expression = self.variable() if token.type == TokenType.VARIABLE else self._constraint()
        if isinstance(expression, Variable) and name in (None, expression):
            keys.append(expression)
            return pattern
        keys.append(name or self.hidden_variable())
        return self._extended(pattern, keys[-1], expression, token)

    def _grouped(
        self,
        pattern: Pattern,
        keys: list[Variable],
        aggregates: list[Aggregate],
        selection: list[_Selected],
        later: list[Expression],
    ) -> Pattern:
        available = {variable.name for variable in [*keys, *(aggregate.variable for aggregate in aggregates)]}
        for item in selection:
            used = _outside_exists(item.variable if item.expression is None else item.expression)
            if ungrouped := sorted(used - available):
                name = ungrouped[0]
                fix = f"Add it to GROUP BY, or use an aggregate such as SAMPLE(?{name})."
                raise self.error(f"?{name} is selected but not grouped. {fix}", item.token)
            available.add(item.variable.name)
        # In HAVING and ORDER BY, a variable that is not grouped stands for a sample of its values.
        loose = frozenset[str]().union(*map(_outside_exists, later)).intersection(pattern.variables) - available
        samples = [Aggregate(Variable(name), "SAMPLE", Variable(name)) for name in sorted(loose)]
        return Group(pattern, tuple(dict.fromkeys(keys)), (*aggregates, *samples))

    def _sort_key(self) -> SortKey:
        if direction := self.accept("ASC", "DESC"):
            if not self.at("("):
                raise self.unexpected("'('", f"Write {direction}(?name).")
            return SortKey(self._bracketed(), descending=direction == "DESC")
        return SortKey(self.variable() if self.token.type == TokenType.VARIABLE else self._constraint())

    def _bounds(self) -> dict[str, int]:
        bounds: dict[str, int] = {}
        while word := self.accept(*(word for word in ("LIMIT", "OFFSET") if word not in bounds)):
            if self.token.type != TokenType.NUMBER or not self.token.text.isdigit():
                raise self.unexpected("a whole number")
            bounds[word] = min(int(self.take().text.lstrip("0")[:20] or 0), _MOST_ROWS)
        return bounds

    # Groups

    def _group(self) -> _GroupBody:
        with self.within("{", "}"), self._collecting(None):
            if self.accept("SELECT"):
                return _GroupBody(self._select(is_outermost=False).pattern)
            body = self.group_body()
            if not self.at("}"):
                raise self.unexpected("a triple, a keyword such as FILTER, or '}'")
            return body

    def group_body(self) -> _GroupBody:
        members: list[Pattern] = []
        filters: list[Expression] = []
        block = next(self._blocks)
        while True:
            if self.at_triples():
                self.block = block
                members += self.triples()
                if not self.accept(".") and self.at_triples():
                    raise self.unexpected("'.', ';' or '}'", "Is a dot missing before it?")
                continue
            if not self.at(*_ELEMENTS):
                return _GroupBody(join(members), filters)
            if self.accept("FILTER"):
                filters.append(self._constraint())
            else:
                members, block = [self._element(join(members))], next(self._blocks)
            self.accept(".")

    def _element(self, before: Pattern) -> Pattern:
        """The pattern so far, combined with the element of a group that stands here."""
        if self.at("{"):
            branches = self.separated(lambda: self._group().pattern, "UNION")
            return join([before, branches[0] if len(branches) == 1 else Union(branches)])
        keyword = self.take()
        match keyword.key:
            case "OPTIONAL":
                body = self._group()
                return LeftJoin(before, body.unfiltered, conjunction(body.filters))
            case "MINUS":
                return Minus(before, self._group().pattern)
            case "LATERAL":
                return Lateral(before, self._group().pattern)
            case "GRAPH":
                return join([before, Graph(self.variable_or_iri(), self._group().pattern)])
            case "VALUES":
                return join([before, self._values()])
            case "BIND":
                with self.within("(", ")"):
                    expression = self._expression()
                    self.expect("AS")
                    token = self.token
                    return self._extended(before, self.variable(), expression, token)
        raise UsageError("The query uses SERVICE, which quadflow does not follow.")

    def _extended(self, pattern: Pattern, variable: Variable, expression: Expression, token: Token) -> Pattern:
        if variable.name in pattern.variables:
            raise self.error(f"{variable} already has a value here. Choose another name after AS.", token)
        return Extend(pattern, variable, expression)

    def _values(self) -> Values:
        is_single = self.token.type == TokenType.VARIABLE
        columns = [self.variable()] if is_single else self._row(self.variable)
        if len(set(columns)) < len(columns):
            raise self.error("VALUES names a variable twice.", self.previous)
        rows = []
        with self.within("{", "}"):
            while not self.at("}"):
                token = self.token
                rows.append((self._value(),) if is_single else tuple(self._row(self._value)))
                if len(rows[-1]) != len(columns):
                    has, needs = messages.count(len(rows[-1]), "value"), messages.count(len(columns), "variable")
                    raise self.error(f"this row has {has} for {needs}. Write UNDEF for a missing one.", token)
        return Values(tuple(columns), tuple(rows))

    def _row(self, read: Callable[[], T]) -> list[T]:
        self.expect("(")
        items = []
        while not self.accept(")"):
            items.append(read())
        return items

    def _value(self) -> Term | None:
        return None if self.accept("UNDEF") else self.constant("an IRI, a literal or UNDEF")

    # Expressions

    @contextmanager
    def _collecting(self, aggregates: list[Aggregate] | None) -> Iterator[None]:
        outer, self._aggregates = self._aggregates, aggregates
        yield
        self._aggregates = outer

    def _constraint(self) -> Expression:
        token = self.token
        if token.type not in _IRIS and not self.at("(", *_CALLS):
            raise self.unexpected("a function or '('", "Put an expression in brackets.")
        expression = self._primary()
        if token.type in _IRIS and not isinstance(expression, Call):
            raise self.unexpected("'('")
        return expression

    def _bracketed(self) -> Expression:
        with self.within("(", ")"):
            return self._expression()

    def _expression(self) -> Expression:
        options = self.separated(self._conjunction, "||")
        return options[0] if len(options) == 1 else Call("||", options)

    def _conjunction(self) -> Expression:
        parts = self.separated(self._comparison, "&&")
        return parts[0] if len(parts) == 1 else Call("&&", parts)

    def _comparison(self) -> Expression:
        left = self._sum()
        if sign := self.accept(*_COMPARISONS):
            return Call(sign, (left, self._sum()))
        if self.accept("NOT"):
            self.expect("IN")
            return Call("!", (Call("IN", (left, *self._arguments())),))
        return Call("IN", (left, *self._arguments())) if self.accept("IN") else left

    def _sum(self) -> Expression:
        total = self._product(self._unary())
        while True:
            if sign := self.accept("+", "-"):
                operand = self._unary()
            elif self.token.type == TokenType.NUMBER and self.token.text[0] in "+-":  # As in `?n -1`.
                signed = self.take().text
                sign, operand = signed[0], _number(signed[1:])
            else:
                return total
            self.count_operator()
            total = Call(sign, (total, self._product(operand)))

    def _product(self, product: Expression) -> Expression:
        while sign := self.accept("*", "/"):
            self.count_operator()
            product = Call(sign, (product, self._unary()))
        return product

    def _unary(self) -> Expression:
        sign = self.accept("!", "+", "-")
        return Call(sign, (self._primary(),)) if sign else self._primary()

    def _primary(self) -> Expression:
        token = self.token
        if token.type == TokenType.VARIABLE:
            return self.variable()
        if self.at("("):
            return self._bracketed()
        if self.accept("NOT"):
            self.expect("EXISTS")
            return Call("!", (Exists(self._group().pattern),))
        if self.accept("EXISTS"):
            return Exists(self._group().pattern)
        if self.at(*AGGREGATES):
            return self._aggregate()
        if name := self.accept(*_BUILT_IN):
            return self._call(_SYNONYMS.get(name, name), token)
        if token.key.isalnum() and self.tokens[self.position + 1].key == "(":
            raise self.error(f"there is no function {token.text}.{messages.suggest(token.text, _CALLS)}")
        term = self.constant("an expression")
        return self._call(term, token) if token.type in _IRIS and self.at("(") else term

    def _arguments(self) -> tuple[Expression, ...]:
        with self.within("(", ")"):
            return () if self.at(")") else self.separated(self._expression, ",")

    def _call(self, function: str, token: Token) -> Call:
        arguments = self._arguments()
        if function not in ARGUMENTS:
            self._unknown_functions.setdefault(function, token)
            return Call(function, arguments)
        allowed = ARGUMENTS[function]
        if len(arguments) not in allowed:
            takes = " or ".join(map(str, allowed))
            raise self.error(
                f"{token.text} has {messages.count(len(arguments), 'argument')}, but takes {takes}.", token
            )
        if function == "BOUND" and not isinstance(arguments[0], Variable):
            raise self.error("BOUND takes a variable.", token)
        if function == "IRI" and self.base:
            arguments += (f"<{self.base}>",)
        return Call(function, arguments)

    def _aggregate(self) -> Variable:
        """The aggregate goes to the enclosing query's list, and a hidden variable stands for its value."""
        aggregates = self._aggregates
        if aggregates is None:
            raise self.error(f"{self.token.key} can stand only in SELECT, HAVING or ORDER BY, and in no aggregate.")
        function, separator = self.take().key, " "
        with self.within("(", ")"), self._collecting(None):
            distinct = bool(self.accept("DISTINCT"))
            expression = None if function == "COUNT" and self.accept("*") else self._expression()
            if function == "GROUP_CONCAT" and self.accept(";"):
                self.expect("SEPARATOR")
                self.expect("=")
                separator = self.string()
        for known in aggregates:
            if known == Aggregate(known.variable, function, expression, distinct, separator):
                return known.variable
        aggregates.append(Aggregate(self.hidden_variable(), function, expression, distinct, separator))
        return aggregates[-1].variable


def _number(text: str) -> Term:
    if "e" in text.lower():
        return f'"{text}"^^<{XSD}double>'
    return f'"{text}"^^<{XSD}{"decimal" if "." in text else "integer"}>'


def _visible(pattern: Pattern) -> tuple[Variable, ...]:
    """The variables of `SELECT *`, which are in alphabetical order."""
    return tuple(variable for variable in map(Variable, sorted(pattern.variables)) if not variable.is_hidden)


def _outside_exists(expression: Expression) -> frozenset[str]:
    if isinstance(expression, Call):
        return frozenset[str]().union(*map(_outside_exists, expression.arguments))
    return frozenset() if isinstance(expression, Exists) else variables_in(expression)
