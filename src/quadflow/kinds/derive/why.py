"""Which query or rule made a derived statement, and from which statements."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import polars as pl

from quadflow.core.messages import count
from quadflow.core.progress import Silent
from quadflow.inference import rules
from quadflow.inference.compiler import is_anonymous
from quadflow.inference.facts import IS_INFERRED, STEP
from quadflow.inference.ontology import Ontology, read_axioms
from quadflow.inference.reasoner import Inferred, infer
from quadflow.kinds.derive.autocomplete import index_rows
from quadflow.kinds.derive.queries import part_name, query_text, rule_of
from quadflow.kinds.derive.spec import DeriveSpec, is_file
from quadflow.rdf.files import blank_prefix
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.runtime.why.explainer import Explainer
from quadflow.runtime.why.model import Origin, Place, Reason, Statement
from quadflow.sparql.algebra import Query, Term, Triple, Variable
from quadflow.sparql.engine.sources import FrameSource, Source, read
from quadflow.sparql.engine.support import Support, rows_of, unsteady_variables
from quadflow.sparql.parser import parse

_Bindings = dict[Term | Variable, Term]  # What a template's variables and blank nodes stand for.


class DeriveExplainer(Explainer[DeriveSpec]):
    def reasons(self, origin: Origin) -> Iterator[Reason]:
        spec = self.spec.model
        if spec.infer or spec.recursive:
            yield from self._inferences(origin.statement)
        for part in origin.parts:
            if part in self._queries and not spec.recursive:
                yield from self._solutions(origin.statement, part, self._queries[part], self._sources)
        if spec.autocomplete:
            yield from self._indexed(origin.statement)

    @cached_property
    def _queries(self) -> dict[str, Query]:
        spec, root = self.spec.model, self.workspace.settings.project
        return {
            part_name(text, n): parse(query_text(text, root), spec.all_prefixes) for n, text in enumerate(spec.query)
        }

    @cached_property
    def _inferred(self) -> Inferred:
        """The reasoning, done again. It knows which rule first gave each statement, and in which step."""
        spec = self.spec.model
        inferring = infer(
            [self.read(name) for name in spec.reads],
            spec.infer,
            [rule_of(name, query) for name, query in self._queries.items() if spec.recursive],
            show=self.show,
            progress=self.workspace.progress(self.spec.name),
            scope=self.spec.name,
            max_rounds=spec.max_rounds,
        )
        return self.resources.enter_context(inferring)

    @cached_property
    def _ontology(self) -> Ontology:
        return Ontology(read_axioms(self._inferred.fixpoint.facts, pl.lit(True)))

    @cached_property
    def _sources(self) -> list[Source]:
        spec = self.spec.model
        return [*map(self.read, spec.reads), *([self._inferred.source()] if spec.infer or spec.recursive else [])]

    def _inferences(self, statement: Statement) -> Iterator[Reason]:
        """Only what was known before the statement is taken as a premise, so that no explanation runs in a circle."""
        fixpoint = self._inferred.fixpoint
        rows = fixpoint.facts.rows(_relation(statement)).filter(IS_INFERRED, s=statement.subject, o=statement.object)
        for step, maker in read(rows.select("step", "maker")).iter_rows():
            rule = next(rule for rule, record in fixpoint.records.items() if record.number == maker)
            earlier = fixpoint.facts.sources(rule.body, rule.reads, STEP.lt(step))
            if rule.is_query:
                yield from self._solutions(statement, rule.name, self._queries[rule.name], earlier)
            else:
                yield self._by_rule(statement, rule, earlier)

    def _by_rule(self, statement: Statement, rule: rules.Rule, sources: Sequence[Source]) -> Reason:
        support = Support(sources, self.most)
        bindings = _bindings(rule.head[0], statement, made_prefix=None) or {}
        support.add(rule.body, next(rows_of(support.matching(rule.body, _values(bindings)))))
        axioms = [f"by {self._ontology.written(axiom, self.show)}" for axiom in rule.axioms]
        reason = Reason(f"inferred by the rule {rule.name}", self.place("infer"), axioms, more=support.left_out)
        for premise in self._located(
            [*(Statement(*quad) for quad in support.quads), *(Statement(*a) for a in rule.axioms)]
        ):
            # Being in a class that has no name is only a step on the way, and is not stored.
            is_step = premise.dataset == self.spec.name and is_anonymous(_relation(premise.statement))
            for inner in list(self._inferences(premise.statement)) if is_step else [Reason("", premises=[premise])]:
                reason.details += [line for line in inner.details if line not in reason.details]
                reason.premises += [each for each in inner.premises if each not in reason.premises]
                reason.more += inner.more
        return reason

    def _solutions(self, statement: Statement, part: str, query: Query, sources: Sequence[Source]) -> list[Reason]:
        """A reason for each triple of the template that gives the statement, from the first solution that does."""
        found: list[tuple[bool, Reason]] = []
        made_prefix = blank_prefix(f"{self.spec.name}/{part}")
        for triple in query.template:
            if (bindings := _bindings(triple, statement, made_prefix)) is None:
                continue
            self._bind_around(bindings, query.template, made_prefix)
            support = Support(sources, self.most, query.graphs, unsteady_variables(query.pattern))
            solutions = support.matching(query.pattern, _values(bindings))
            if solutions.height:
                support.add(query.pattern, next(rows_of(solutions)))
                premises = self._located([Statement(*quad) for quad in support.quads])
                details = list(_remarks(support, solutions.height))
                reason = Reason(f"derived by {part}", self._place_of(part), details, [], premises, support.left_out)
                found.append((support.is_approximate, reason))
        return [reason for is_approximate, reason in found if not is_approximate] or [reason for _, reason in found]

    def _bind_around(self, bindings: _Bindings, template: Sequence[Triple], made_prefix: str) -> None:
        """A new blank node tells nothing of its solution, but the other statements about it do."""
        nodes = [node for node, term in bindings.items() if term.startswith(made_prefix)]
        for node in nodes:
            for near, far in [("subject", "object"), ("object", "subject")]:
                triples = [triple for triple in template if getattr(triple, near) == node]
                predicates = [triple.predicate for triple in triples]
                for triple in triples:
                    other = getattr(triple, far)
                    if (
                        other in bindings
                        or isinstance(triple.predicate, Variable)
                        or predicates.count(triple.predicate) > 1
                    ):
                        continue
                    rows = self.version.scan([triple.predicate]).filter(pl.col(near[0]) == bindings[node])
                    if len(terms := read(rows.select(far[0]).unique()).to_series()) == 1:
                        bindings[other] = terms[0]
                        if terms[0].startswith(made_prefix):
                            nodes.append(other)

    def _indexed(self, statement: Statement) -> Iterator[Reason]:
        index, subject = self.spec.model.autocomplete, statement.subject
        assert index
        member = [Statement(subject, RDF_TYPE, f"<{index.cls}>")] if index.cls else []
        scans = (source.scan([f"<{iri}>" for iri in index.properties]).filter(s=subject) for source in self._sources)
        for terms in read(pl.concat(scan.select("s", "p", "o") for scan in scans).unique().sort("p", "o")).iter_rows():
            stated = [Statement(*terms), *member]
            alone = FrameSource(pl.DataFrame([each.terms for each in stated], list("spo"), orient="row"))
            # An index of one value would remark on all the properties that it lacks.
            if statement.terms in pl.concat(index_rows(index, [alone], Silent())).rows():
                yield Reason("indexed for autocomplete", self.place("autocomplete"), premises=self._located(stated))

    def _located(self, statements: list[Statement]) -> list[Origin]:
        """What none of the datasets states was inferred."""
        stated = {origin.statement: origin for origin in self.premises(statements, self.spec.model.reads)}
        return [stated.get(statement) or Origin(statement, self.spec.name) for statement in dict.fromkeys(statements)]

    def _place_of(self, part: str) -> Place:
        return Place(part) if is_file(part) else self.place("query", list(self._queries).index(part))


def _relation(statement: Statement) -> rules.Relation:
    return rules.Relation.of(rules.Statement(*statement.terms))


def _bindings(triple: Triple, statement: Statement, made_prefix: str | None) -> _Bindings | None:
    """None if the triple cannot give the statement. With `made_prefix`, its blank nodes stand for new ones."""
    bindings: _Bindings = {}
    for slot, term in zip((triple.subject, triple.predicate, triple.object), statement.terms, strict=True):
        is_open = isinstance(slot, Variable) or (made_prefix and rules.is_blank(slot) and term.startswith(made_prefix))
        if (bindings.setdefault(slot, term) if is_open else slot) != term:
            return None
    return bindings


def _values(bindings: _Bindings) -> dict[str, Term]:
    return {slot.name: term for slot, term in bindings.items() if isinstance(slot, Variable)}


def _remarks(support: Support, solutions: int) -> Iterator[str]:
    if solutions > 1:
        yield f"This is the first of {solutions:,} solutions that make it."
    if support.group_sizes:
        yield f"It aggregates {count(support.group_sizes[0], 'solution')}."
    if support.needs_absence:
        yield "It also rests on something not being in the data."
    if support.is_approximate:
        yield "The query computes other values each time, so this solution agrees only in the rest."
