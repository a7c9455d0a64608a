"""The solutions of each kind of pattern."""

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import count

import polars as pl

from quadflow.sparql.algebra import (
    Aggregate,
    Distinct,
    Extend,
    Graph,
    Group,
    Lateral,
    LeftJoin,
    Minus,
    OrderBy,
    PathPattern,
    Pattern,
    Projection,
    Slice,
    Term,
    Triple,
    Union,
    Values,
    Variable,
    conjuncts,
    may_be_empty,
    variables_in,
)
from quadflow.sparql.engine.aggregates import grouped
from quadflow.sparql.engine.demand import Demand
from quadflow.sparql.engine.expressions import Environment, Expressions
from quadflow.sparql.engine.join_order import JoinOrder
from quadflow.sparql.engine.joins import has_match
from quadflow.sparql.engine.planner import ActiveGraph, Estimator, conjunction_of, is_volatile, required_terms
from quadflow.sparql.engine.solutions import (
    NOTHING,
    alike,
    by_bound,
    collect,
    column_of,
    failure_column,
    is_among,
    keep,
    select,
    stack,
    stored,
    table,
    variables_of,
)
from quadflow.sparql.engine.statements import Statements, one
from quadflow.sparql.engine.trace import Trace, describe
from quadflow.sparql.functions.column import Column
from quadflow.sparql.functions.ordering import sort_key
from quadflow.sparql.functions.values import suffix_for
from quadflow.sparql.keys import distinct, has_ids, numbered, scattered
from quadflow.sparql.limits import Memory
from quadflow.sparql.notation import Notation

_FEW_VALUES = 1_000
_NARROWING = 3  # Known values narrow a scan if it has this many times as many rows.


class Evaluator:
    """It serves one query."""

    def __init__(self, statements: Statements, memory: Memory, trace: Trace, *, notes_failures: bool = False) -> None:
        self._statements, self._memory, self._trace, self._notes_failures = statements, memory, trace, notes_failures
        self._now = f'"{datetime.now(UTC).isoformat().removesuffix("+00:00")}Z"{suffix_for("dateTime")}'
        self._numbers = count()
        self._predicate_ids = pl.Categorical(pl.Categories.random())
        self._predicate_of: dict[str, Term] = {}  # Whose objects each variable was last bound to.
        self.blank_prefix = f"_:q{secrets.token_hex(8)}"  # Of the blank nodes that the query makes.

    def new_label(self) -> str:
        return f"{self.blank_prefix}n{next(self._numbers)}r"

    def solve(self, pattern: Pattern, demand: Demand) -> pl.DataFrame:
        """Every pattern is taken as a join of members under conditions, though mostly of one member and none."""
        demand = demand.needing(tuple(demand.seed.columns)).knowing(demand.seed)
        conjunction = conjunction_of(pattern, demand.graph)
        members, conditions = list(conjunction.members), conjunction.conditions
        limit = None if demand.seed.width else demand.limit
        is_alone = len(members) == 1 and not conditions
        ignores_repeats = demand.ignores_repeats and not any(map(is_volatile, conditions))
        order = JoinOrder(
            conditions, demand.needed, self._environment(demand), self._trace, ignores_repeats=ignores_repeats
        )
        inner = demand.needing(conjunction.linking_variables)
        inner = replace(inner, limit=limit if is_alone else None, ignores_repeats=ignores_repeats)
        for name, terms in filter(None, map(required_terms, conditions)):
            inner = inner.knowing(pl.Series(name, terms, dtype=pl.String).to_frame())
        if demand.seed.width:
            order.add(demand.seed)
        while members:
            sizes = {name: len(terms) for name, terms in inner.known.items()}
            member = members.pop(
                Estimator(self._statements.counts, sizes).next_member(members) if len(members) > 1 else 0
            )
            anchored = (
                conjunction.anchors(member.graph) if isinstance(member.pattern, PathPattern) else frozenset[str]()
            )
            part = replace(inner, graph=member.graph, anchored=anchored).narrowed_to(member.pattern.mentioned)
            work = partial(self._operator, member.pattern, part)
            frame = order.add(self._trace.step(partial(self._description, member.pattern, part), work))
            if not frame.height:
                return select(NOTHING, demand.seed.columns)
            inner = inner.knowing(frame)
        del inner  # Its columns may be large, and the joins free theirs as they go.
        frame = order.result(limit)
        return frame if frame.height else select(NOTHING, demand.seed.columns)

    def _operator(self, pattern: Pattern, demand: Demand) -> pl.DataFrame:
        match pattern:
            case Triple():
                frame = self._triple(pattern, demand)
            case PathPattern():
                frame = self._path(pattern, demand)
            case Values():
                columns = enumerate(pattern.columns)
                series = (pl.Series(key.name, [row[n] for row in pattern.rows], dtype=pl.String) for n, key in columns)
                frame = table(series, len(pattern.rows))
            case Union():
                branches = (self.solve(branch, demand) for branch in pattern.patterns)
                frame = collect(branches, self._memory, "the branches of a UNION", demand.limit)
            case LeftJoin():
                frame = self._left_join(pattern, demand)
            case Minus():
                frame = self._minus(pattern, demand)
            case Lateral():
                frame = self._lateral(pattern, demand)
            case Extend():
                frame = self._extend(pattern, demand)
            case Graph():
                frame = self._graph(pattern, demand)
            case Group():
                frame = self._group(pattern, demand)
            case OrderBy():
                frame = self._order_by(pattern, demand)
            case Projection():
                frame = self.solve(pattern.pattern, demand.narrowed_to(frozenset(pattern.variables)))
            case Distinct():
                everything = replace(demand.needing(pattern.variables), limit=None, ignores_repeats=True)
                frame = _without_repeats(self.solve(pattern.pattern, everything))
            case Slice():
                frame = self._slice(pattern, demand)
            case _:  # A group with its own filters.
                frame = self.solve(pattern, demand)
        return keep(frame, demand.needed)

    def _environment(self, demand: Demand) -> Environment:
        return Environment(partial(self._exists, demand.graph), self._values, self._now, self.new_label, self._memory)

    def _values(self, terms: pl.Series) -> Column:
        predicate = self._predicate_of.get(terms.name)
        parsed = self._statements.parsed(predicate, terms) if predicate else None
        return Column.of(terms) if parsed is None else parsed

    # Reading

    def _allowed(self, triple: Triple, demand: Demand) -> dict[str, pl.Series]:
        """The terms that each position of a statement may have."""
        counts = self._statements.counts
        rows = counts.total() if isinstance(triple.predicate, Variable) else counts[triple.predicate]
        allowed = {}
        for position, term in _positions(triple, demand.graph).items():
            if isinstance(term, str):
                allowed[position] = one(term)
            elif term.name in demand.known and len(demand.known[term.name]) <= max(_FEW_VALUES, rows / _NARROWING):
                allowed[position] = demand.known[term.name]
        return allowed

    def _triple(self, triple: Triple, demand: Demand) -> pl.DataFrame:
        terms = _positions(triple, demand.graph)
        variables = [term for term in terms.values() if isinstance(term, Variable)]
        limit = demand.limit if len(set(variables)) == len(variables) else None
        allowed = self._allowed(triple, demand)
        pieces = self._statements.matching(allowed, in_named_graphs="g" in terms, limit=limit)
        if isinstance(triple.predicate, Variable):
            pieces = (self._with_predicate_ids(piece) for piece in pieces)
        elif isinstance(triple.object, Variable):
            self._predicate_of[triple.object.name] = triple.predicate
        solutions = (keep(_bound(piece, terms), demand.needed) for piece in pieces)
        return collect(solutions, self._memory, "the statements that a pattern matches", demand.limit)

    def _with_predicate_ids(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Predicates come in long runs, so ids cost next to nothing. They are smaller, and quicker to group by."""
        if has_ids(rows["p"]) or rows.height < _FEW_VALUES:
            return rows
        first, last = rows["p"][0], rows["p"][-1]
        if first != last:
            return rows.with_columns(rows["p"].cast(self._predicate_ids))
        return rows.with_columns(pl.Series("p", [first], self._predicate_ids).new_from_index(0, rows.height))

    def _path(self, pattern: PathPattern, demand: Demand) -> pl.DataFrame:
        from quadflow.sparql.engine.paths import Paths  # NumPy takes a while to load, and few queries need it.

        def values(term: Term | Variable | None) -> pl.Series | None:
            if isinstance(term, Variable):
                return distinct(demand.known[term.name].to_frame()).to_series() if term.name in demand.known else None
            return None if term is None else one(term)

        def is_fixed(term: Term | Variable) -> bool:
            return isinstance(term, str) or term.name in demand.seed.columns

        def cost(term: Term | Variable) -> tuple[bool, float]:
            starts = values(term)
            return not is_fixed(term), float("inf") if starts is None else len(starts)

        backward = cost(pattern.object) < cost(pattern.subject)
        start, end = (pattern.object, pattern.subject) if backward else (pattern.subject, pattern.object)
        graphs, starts = values(demand.graph), values(start)
        paths = Paths(self._statements, self._memory, demand.graph is not None, {} if graphs is None else {"g": graphs})
        rows = paths.follow(pattern.path, starts, backward=backward)
        if isinstance(end, str):
            rows = rows.filter(is_among(rows["o"], one(end)))
        is_sure = starts is None or is_fixed(start) or not demand.anchored.isdisjoint(pattern.variables)
        if may_be_empty(pattern.path) and not is_sure:
            rows = paths.without_strangers(rows)
        return _bound(rows, {"s": start, "o": end} | ({} if demand.graph is None else {"g": demand.graph}))

    def _graph(self, pattern: Graph, demand: Demand) -> pl.DataFrame:
        """Inside, the graph's name is a hidden variable, as the pattern does not see ?g itself."""
        if isinstance(pattern.name, str):
            exists = len(self._statements.graph_names(one(pattern.name)))
            return self.solve(pattern.pattern, replace(demand, graph=pattern.name)) if exists else NOTHING
        name, hidden = pattern.name.name, f"#graph{next(self._numbers)}"
        names = self._statements.graph_names(demand.known.get(name)).alias(hidden)
        if name in demand.seed.columns:
            seed = demand.seed.filter(is_among(demand.seed[name], names)).with_columns(pl.col(name).alias(hidden))
        else:
            seed = self._joined(demand, demand.seed, names.to_frame())
        if not seed.height:
            return NOTHING
        frame = self.solve(pattern.pattern, replace(demand.needing((name,)), graph=Variable(hidden), seed=seed))
        return _assigned(frame, frame[hidden].alias(name))

    # Patterns of two sides

    def _joined(self, demand: Demand, *frames: pl.DataFrame) -> pl.DataFrame:
        needed = frozenset(name for frame in frames for name in frame.columns)
        order = JoinOrder([], needed, self._environment(demand), self._trace)
        for frame in frames:
            order.add(frame)
        return order.result()

    def _right_side(self, pattern: Pattern, left: pl.DataFrame, demand: Demand) -> pl.DataFrame:
        """The solutions that may go with some on the left. What is known from outside does not hold for them."""
        everything = demand.for_all(demand.needed, tuple(left.columns)).knowing(left)
        return self.solve(pattern, everything.narrowed_to(pattern.mentioned))

    def _left_join(self, pattern: LeftJoin, demand: Demand) -> pl.DataFrame:
        conditions = conjuncts(pattern.condition)
        tested = frozenset[str]().union(*map(variables_in, conditions))
        left = self.solve(pattern.left, demand.needing(tested, pattern.right.variables))
        if demand.limit is not None:
            left = left.head(demand.limit)
        if not left.height:
            return left
        right = self._right_side(pattern.right, left, demand.needing(tested))
        # Only the columns that the join looks at go through it, with the number of their row.
        row, looked_at = f"#row{next(self._numbers)}", tested.union(right.columns, variables_in(demand.graph or ""))
        narrow = keep(left, looked_at).with_row_index(row)
        order = JoinOrder(conditions, demand.needed | {row}, self._environment(demand), self._trace)
        order.add(narrow)
        order.add(right)
        matched = order.result()
        if not matched.height:
            return left
        is_matched = scattered(left.height, matched[row], matched[row]).is_not_null()
        found = stack([matched, keep(narrow, demand.needed | {row}).filter(~is_matched)]).sort(row, maintain_order=True)
        rest = left.drop(narrow.columns, strict=False)
        return table([*(rest if found.height == left.height else rest.gather(found[row])), *found], found.height)

    def _minus(self, pattern: Minus, demand: Demand) -> pl.DataFrame:
        common = frozenset(pattern.left.variables).intersection(pattern.right.variables)
        left = self.solve(pattern.left, replace(demand.needing(common), limit=None))
        if not left.height or not common:
            return left
        right = self._right_side(pattern.right, left, replace(demand, needed=common))
        shared = [name for name in variables_of(right) if name in left.columns]
        is_removed = pl.repeat(False, left.height, eager=True)
        for rows in by_bound(select(left, shared).with_row_index("#row"), shared):
            for others in by_bound(select(right, shared), shared):
                names = [name for name in others.columns if name in rows.columns]
                if not common.isdisjoint(names):
                    is_removed.scatter(rows["#row"].filter(has_match(rows[names], others[names])), True)
        return left.filter(~is_removed)

    def _seeded(
        self, pattern: Pattern, frame: pl.DataFrame, demand: Demand
    ) -> Iterator[tuple[pl.DataFrame, list[str], pl.DataFrame]]:
        """For each group of rows that bind the same variables of the pattern: it, those names, and the solutions."""
        visible = pattern.mentioned | variables_in(demand.graph or "")
        for rows in by_bound(frame, sorted(visible)):
            names = [name for name in rows.columns if name in visible]
            yield rows, names, self.solve(pattern, replace(demand, seed=distinct(select(rows, names))))

    def _exists(self, graph: ActiveGraph, pattern: Pattern, frame: pl.DataFrame) -> pl.Series:
        exists = pl.repeat(False, frame.height, eager=True)
        if not frame.height:
            return exists
        demand = Demand(frozenset(), graph, limit=1, ignores_repeats=True)
        for rows, names, found in self._seeded(pattern, frame.with_row_index("#row"), demand):
            exists.scatter(rows["#row"].filter(has_match(select(rows, names), select(found, names))), True)
        return exists

    def _lateral(self, pattern: Lateral, demand: Demand) -> pl.DataFrame:
        left = self.solve(pattern.left, replace(demand.needing(pattern.right.mentioned), limit=None))
        if not left.height:
            return left
        groups = self._seeded(pattern.right, left, Demand(demand.needed, demand.graph))
        return stack([self._joined(demand, rows, found) for rows, _, found in groups])

    # Patterns of one side

    def _extend(self, pattern: Extend, demand: Demand) -> pl.DataFrame:
        """Those that follow each other are computed together, as BNODE must see them as one solution."""
        chain: list[Extend] = []
        inner: Pattern = pattern
        while isinstance(inner, Extend):
            if inner.variable.name in demand.needed:
                chain.append(inner)
                demand = demand.needing(variables_in(inner.expression))
            inner = inner.pattern
        if any(is_volatile(step.expression) for step in chain):
            demand = replace(demand, ignores_repeats=False)
        expressions = Expressions(self.solve(inner, demand), self._environment(demand))
        for step in reversed(chain):
            name = step.variable.name
            if name in demand.seed.columns:
                frame = _assigned(expressions.frame, stored(expressions.value(step.expression), name))
                expressions = Expressions(frame, self._environment(demand))
            elif self._notes_failures:
                value, failure = expressions.value_and_failure(step.expression)
                expressions.add(stored(value, name))
                if failure.count():
                    expressions.add(failure.alias(failure_column(name)))
            else:
                expressions.add(stored(expressions.value(step.expression), name))
        return expressions.frame

    def _group(self, pattern: Group, demand: Demand) -> pl.DataFrame:
        keys = frozenset(key.name for key in pattern.keys)
        aggregates = tuple(aggregate for aggregate in pattern.aggregates if aggregate.variable.name in demand.needed)
        used = [_inputs_of(aggregate, pattern.pattern) for aggregate in aggregates]
        inner = replace(
            demand.for_all(keys, *used),
            known={name: terms for name, terms in demand.known.items() if name in keys},
            ignores_repeats=all(map(_ignores_repeats, aggregates)),
        )
        expressions = Expressions(self.solve(pattern.pattern, inner), self._environment(demand))
        return grouped(
            replace(pattern, aggregates=aggregates),
            expressions,
            demand.seed,
            is_ordered=_is_ordered(pattern.pattern),
            notes_failures=self._notes_failures,
        )

    def _order_by(self, pattern: OrderBy, demand: Demand) -> pl.DataFrame:
        everything = replace(demand.needing(*(key.mentioned for key in pattern.keys)), limit=None)
        frame = self.solve(pattern.pattern, everything)
        expressions = Expressions(frame, self._environment(demand))
        keys = pl.DataFrame({str(n): sort_key(expressions.value(key.expression)) for n, key in enumerate(pattern.keys)})
        descending = [*(key.descending for key in pattern.keys), False]
        ordered = (
            keys.lazy().with_row_index("row").sort([*keys.columns, "row"], descending=descending, nulls_last=descending)
        )
        rows = ordered if demand.limit is None else ordered.head(demand.limit)
        return keep(frame, demand.needed).gather(rows.select("row").collect().to_series())

    def _slice(self, pattern: Slice, demand: Demand) -> pl.DataFrame:
        end = None if pattern.limit is None else pattern.offset + pattern.limit
        frame = self.solve(pattern.pattern, replace(demand.for_all(demand.needed), limit=end))
        if not demand.seed.width:
            return frame.slice(pattern.offset, pattern.limit)
        seeds = numbered(select(frame, demand.seed.columns)).numbers.to_frame("seed")
        places = seeds.select(pl.int_range(pl.len()).over("seed")).to_series()
        return frame.filter((places >= pattern.offset) & (places < (frame.height if end is None else end)))

    def _description(self, pattern: Pattern, demand: Demand, show: Notation) -> str:
        if not isinstance(pattern, Triple):
            return describe(pattern, show)
        terms, allowed = _positions(pattern, demand.graph), self._allowed(pattern, demand)
        narrowed = [str(terms[position]) for position in allowed if isinstance(terms[position], Variable)]
        known = f", for the known values of {', '.join(narrowed)}" if narrowed else ""
        return f"scan {' '.join(map(show, terms.values()))}{known}"


def _positions(triple: Triple, graph: ActiveGraph) -> dict[str, Term | Variable]:
    return {"s": triple.subject, "p": triple.predicate, "o": triple.object} | ({} if graph is None else {"g": graph})


def _bound(rows: pl.DataFrame, terms: Mapping[str, Term | Variable]) -> pl.DataFrame:
    """Statements as solutions. A variable that stands twice must have one value."""
    variables = [(position, term.name) for position, term in terms.items() if isinstance(term, Variable)]
    firsts = {name: position for position, name in reversed(variables)}
    for position, name in variables:
        if position != firsts[name]:
            first, second = alike([rows[firsts[name]], rows[position]])
            rows = rows.filter(first.to_physical() == second.to_physical())
    return table((rows[position].alias(name) for position, name in variables if position == firsts[name]), rows.height)


def _assigned(frame: pl.DataFrame, values: pl.Series) -> pl.DataFrame:
    """The solutions in which the variable can take these values, with them. It may have others already."""
    old, new = alike([column_of(frame, values.name), values])
    fits = (old.to_physical() == new.to_physical()).fill_null(True)
    return frame.with_columns(old.zip_with(old.is_not_null(), new)).filter(fits)


def _without_repeats(frame: pl.DataFrame) -> pl.DataFrame:
    variables = variables_of(frame)
    if len(variables) == frame.width:
        return distinct(frame)
    # Of the failures behind one solution the least is kept, whatever order they come in.
    numbering = numbered(select(frame, variables))
    failures = frame.drop(variables).group_by(numbering.numbers.alias("#row"), maintain_order=True).min()
    return table([*select(frame, variables).gather(numbering.firsts), *failures.drop("#row")], failures.height)


def _inputs_of(aggregate: Aggregate, pattern: Pattern) -> frozenset[str]:
    if aggregate.expression is None:
        return frozenset(pattern.variables if aggregate.distinct else ())
    return variables_in(aggregate.expression)


def _ignores_repeats(aggregate: Aggregate) -> bool:
    is_set_function = aggregate.distinct or aggregate.function in ("MIN", "MAX", "SAMPLE")
    return is_set_function and not is_volatile(aggregate.expression or "")


def _is_ordered(pattern: Pattern) -> bool:
    """Whether a subquery has put the solutions in an order, which GROUP_CONCAT is then expected to keep."""
    inner = [child for child in pattern.children() if isinstance(child, Pattern)]
    return isinstance(pattern, OrderBy | Values) or (len(inner) == 1 and _is_ordered(inner[0]))
