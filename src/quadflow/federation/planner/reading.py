"""A query as a tree of groups."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Literal

from quadflow.federation.planner.facts import Condition, Facts, Pattern, is_variable
from quadflow.federation.planner.tokens import Tokens, Unreadable
from quadflow.rdf.vocabulary import RDF, RDF_TYPE

# A filter with one of these may decide otherwise when the planner asks it.
_UNREPEATABLE = {"RAND", "NOW", "UUID", "STRUUID", "BNODE", "IRI", "URI", "EXISTS"}
_AGGREGATES = {"COUNT", "SUM", "MIN", "MAX", "AVG", "SAMPLE", "GROUP_CONCAT"}


@dataclass
class Group:
    """What stands between a pair of braces, in order."""

    parts: list["Facts | Group | Side | Select"] = field(default_factory=list)
    filters: list[Condition] = field(default_factory=list)
    tests: list["Group"] = field(default_factory=list)  # Those of EXISTS in its filters.


@dataclass
class Side:
    """Groups that a solution need not match. `before` joins them to the parts before; a union, to all parts."""

    kind: Literal["before", "union"]
    groups: list[Group]


@dataclass
class Select:
    group: Group
    shown: set[str] | None  # None stands for `*`.
    is_plain: bool  # Whether each of its rows comes from one solution, whatever the others are.
    tests: list[Group]


@dataclass(frozen=True)
class _Path:
    text: str
    predicates: frozenset[str] | None
    is_step: bool = False
    can_be_empty: bool = False
    chain: tuple["_Path", ...] = ()
    inverse: "_Path | None" = None


class Reader:
    """Raises `Unreadable`. Named graphs hold nothing live, so GRAPH blocks are only noted."""

    def __init__(self, text: str, prefixes: dict[str, str]) -> None:
        self._tokens = Tokens(text, prefixes)
        self._numbers = count()
        self.form = self._tokens.take().upper()
        self.names_graphs = False
        if self.form not in ("SELECT", "ASK", "CONSTRUCT", "DESCRIBE"):
            raise Unreadable
        if self.form == "CONSTRUCT" and self._tokens.peek() == "{":
            self._group()
        self.query = self._select()

    def _select(self) -> Select:
        tokens = self._tokens
        select = Select(Group(), set(), True, [])
        while tokens.peek() not in ("{", ""):
            if tokens.peek() == "(":
                select.is_plain &= not _AGGREGATES & {own.upper() for own in self._bracketed(select.tests)}
            elif (token := tokens.take()) == "*":
                select.shown = None
            elif is_variable(token) and select.shown is not None:
                select.shown.add(token)
            elif token.upper() == "FROM":
                self.names_graphs = True
        select.group = self._group() if tokens.peek() else Group()
        while tokens.peek() not in ("}", ""):
            if tokens.peek() == "(":
                select.is_plain &= not _AGGREGATES & {own.upper() for own in self._bracketed(select.tests)}
            elif (word := tokens.take().upper()) == "EXISTS":
                select.tests.append(self._group())
            elif word == "VALUES":
                table = self._values()
                select.group = Group([select.group, table]) if select.is_plain else select.group
            elif word in ("GROUP", "HAVING", "LIMIT", "OFFSET"):
                select.is_plain = False
        return select

    def _group(self) -> Group:
        tokens, group = self._tokens, Group()
        tokens.expect("{")
        while not tokens.accept("}"):
            if tokens.accept("SELECT"):
                group.parts.append(self._select())
            elif tokens.accept("OPTIONAL") or tokens.accept("MINUS"):
                group.parts.append(Side("before", [self._group()]))
            elif tokens.accept("FILTER"):
                group.filters += _conjuncts(self._constraint(group.tests))
            elif tokens.accept("BIND"):
                group.parts.append(self._bind())
            elif tokens.accept("VALUES"):
                group.parts.append(self._values())
            elif tokens.accept("GRAPH"):
                self.names_graphs = True
                tokens.take()
                self._group()
            elif tokens.peek() == "{":
                branches = [self._group()]
                while tokens.accept("UNION"):
                    branches.append(self._group())
                group.parts.append(Side("union", branches) if branches[1:] else branches[0])
            elif not tokens.accept("."):
                patterns: list[Pattern] = []
                self._properties(self._node(patterns), patterns)
                group.parts.append(Facts(tuple(patterns)))
        return group

    def _bind(self) -> Facts | Side:
        tests: list[Group] = []
        *expression, _, variable, _ = self._bracketed(tests)[1:]
        if len(expression) == 1 and expression[0][0] in "<\"'":
            return Facts(tables=(Condition(("VALUES", variable, "{", expression[0], "}")),))
        return Side("before", tests)

    def _constraint(self, tests: list[Group]) -> list[str]:
        start: list[str] = []
        while self._tokens.peek() != "(":
            start.append(self._tokens.take())
            if start[-1].upper() == "EXISTS":
                tests.append(self._group())
                return start
        return [*start, *self._bracketed(tests)]

    def _bracketed(self, tests: list[Group]) -> list[str]:
        found, depth = [self._tokens.take()], 1
        while depth:
            last = found[-1]
            is_operand = last[0] in "?\"')@.0123456789" or last.lower() in ("true", "false") or _is_iri(last)
            found.append(self._tokens.take(after_operand=is_operand or last.upper() == "EXISTS"))
            depth += (found[-1] == "(") - (found[-1] == ")")
            if found[-1].upper() == "EXISTS":
                tests.append(self._group())
        return found

    def _values(self) -> Facts:
        """A column with UNDEF in it limits nothing."""
        tokens = self._tokens
        names: list[str] = []
        cells: list[str] = []
        while (token := tokens.take()) != "{":
            names += filter(is_variable, [token])
        while not tokens.accept("}"):
            if not (tokens.accept("(") or tokens.accept(")")):
                cells.append("" if tokens.accept("UNDEF") else self._term())
        columns = {name: cells[number :: len(names)] for number, name in enumerate(names)}
        if not (full := {name: column for name, column in columns.items() if all(column)}):
            return Facts()
        rows = (f"({' '.join(row)})" for row in zip(*full.values(), strict=True))
        return Facts(tables=(Condition(("VALUES", "(", *full, ")", "{", *rows, "}")),))

    def _properties(self, subject: str, patterns: list[Pattern]) -> None:
        tokens = self._tokens
        while (token := tokens.peek()) in ("a", "^", "!", "(") or is_variable(token) or _is_iri(token):
            path = _Path(tokens.take(), None, is_step=True) if is_variable(token) else self._alternatives()
            while True:
                patterns += self._joined(subject, path, self._node(patterns))
                if not tokens.accept(","):
                    break
            if tokens.peek() != ";":
                return
            while tokens.accept(";"):
                pass

    def _joined(self, subject: str, path: _Path, target: str) -> Iterator[Pattern]:
        if path.inverse:
            yield from self._joined(target, path.inverse, subject)
        elif path.chain:
            stops = [subject, *(self._fresh() for _ in path.chain[1:]), target]
            for start, step, end in zip(stops, path.chain, stops[1:], strict=False):
                yield from self._joined(start, step, end)
        else:
            number = next(self._numbers)
            yield Pattern(number, subject, path.text, target, path.predicates, path.is_step, path.can_be_empty)

    def _node(self, patterns: list[Pattern]) -> str:
        tokens = self._tokens
        if tokens.accept("["):
            node = self._fresh()
            self._properties(node, patterns)
            tokens.expect("]")
            return node
        if not tokens.accept("("):
            return self._term()
        items: list[str] = []
        while not tokens.accept(")"):
            items.append(self._node(patterns))
        cells = [*(self._fresh() for _ in items), f"<{RDF}nil>"]
        for cell, item, rest in zip(cells, items, cells[1:], strict=False):
            patterns += self._joined(cell, _single(f"<{RDF}first>"), item)
            patterns += self._joined(cell, _single(f"<{RDF}rest>"), rest)
        return cells[0]

    def _term(self) -> str:
        tokens = self._tokens
        token = tokens.take()
        if token in ("+", "-"):
            return token + tokens.take()
        if token.startswith("_:"):
            return f"?_b{token[2:].encode().hex()}"
        if token[0] in "\"'":
            if tokens.accept("^^"):
                return f"{token}^^{tokens.take()}"
            return token + (tokens.take() if tokens.peek().startswith("@") else "")
        if (
            is_variable(token)
            or _is_iri(token)
            or token.lower() in ("true", "false")
            or token.lstrip(".")[:1].isdigit()
        ):
            return token
        raise Unreadable

    def _fresh(self) -> str:
        return f"?_n{next(self._numbers)}_"

    def _alternatives(self) -> _Path:
        options = [self._sequence()]
        while self._tokens.accept("|"):
            options.append(self._sequence())
        if not options[1:]:
            return options[0]
        is_step, can_be_empty = all(own.is_step for own in options), any(own.can_be_empty for own in options)
        return _Path(f"({'|'.join(own.text for own in options)})", _predicates(options), is_step, can_be_empty)

    def _sequence(self) -> _Path:
        steps = [self._element()]
        while self._tokens.accept("/"):
            steps.append(self._element())
        if not steps[1:]:
            return steps[0]
        text, can_be_empty = f"({'/'.join(own.text for own in steps)})", all(own.can_be_empty for own in steps)
        return _Path(text, _predicates(steps), can_be_empty=can_be_empty, chain=tuple(steps))

    def _element(self) -> _Path:
        tokens = self._tokens
        if tokens.accept("^"):
            path = self._element()
            return replace(path, text=f"(^{path.text})", is_step=False, chain=(), inverse=path)
        path = self._primary()
        if tokens.peek() not in ("*", "+", "?"):
            return path
        times = tokens.take()
        return _Path(f"({path.text}{times})", path.predicates, can_be_empty=path.can_be_empty or times != "+")

    def _primary(self) -> _Path:
        tokens = self._tokens
        token = tokens.take()
        if token == "!":
            excluded = [tokens.take()]
            while excluded[-1] == "^" or (excluded[0] == "(" and excluded[-1] != ")"):
                excluded.append(tokens.take())
            return _Path(f"(!{' '.join(excluded)})", None, is_step="^" not in excluded)
        if token == "(":
            path = self._alternatives()
            tokens.expect(")")
            return path
        if token != "a" and not _is_iri(token):
            raise Unreadable
        return _single(RDF_TYPE if token == "a" else token)


def _is_iri(token: str) -> bool:
    return token.startswith("<") and token.endswith(">")


def _single(iri: str) -> _Path:
    return _Path(iri, frozenset([iri]), is_step=True)


def _predicates(paths: list[_Path]) -> frozenset[str] | None:
    known = [own.predicates for own in paths if own.predicates is not None]
    return frozenset().union(*known) if len(known) == len(paths) else None


def _conjuncts(tokens: list[str]) -> list[Condition]:
    """The parts of a filter that must each hold, so that one on live values does not take the others with it."""
    parts: list[list[str]] = [[]]
    depth, is_choice = 0, False
    for token in tokens[1:-1] if tokens[0] == "(" else tokens:
        depth += (token == "(") - (token == ")")
        is_choice |= token == "||" and not depth
        parts.append([]) if token == "&&" and not depth else parts[-1].append(token)
    return [
        Condition(("FILTER", "(", *part, ")"))
        for part in ([tokens] if is_choice else parts)
        if not _UNREPEATABLE & {token.upper() for token in part}
    ]
