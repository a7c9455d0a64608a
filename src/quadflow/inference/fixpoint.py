"""Semi-naive evaluation: after its first turn, a rule is joined only with the statements that it has not seen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import polars as pl

from quadflow.core.messages import count, cut, listing
from quadflow.core.progress import Progress
from quadflow.errors import DataError
from quadflow.inference.facts import MAKER, Facts
from quadflow.inference.rules import ANY, Reading, Relation, Rule, required
from quadflow.inference.strata import recursive_reads, strata
from quadflow.rdf.canonical import relabelled
from quadflow.rdf.files import blank_prefix
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.sparql.algebra import Pattern
from quadflow.sparql.engine.answers import Triples, answer
from quadflow.sparql.engine.sources import Source
from quadflow.sparql.limits import LimitError
from quadflow.sparql.notation import Notation

_BATCH_ROWS = 1_000_000
# Rules that compute terms from their own results may add this much text, and more for each statement that they read.
MOST_COMPUTED_BYTES = 500_000_000
_COMPUTED_BYTES_PER_STATEMENT = 2_000
_LONGEST_EXAMPLE = 100


class UnsettledError(DataError):
    """Rules that go on making new statements."""


@dataclass
class Record:
    """What a rule has done so far."""

    number: int
    seen: int | None = None  # The last step whose statements it has been applied to.
    sample: Triples | None = None  # Of a query: one of its triples, if it has made any, and all its failures.

    def note(self, result: Triples) -> None:
        frame, failures = pl.DataFrame(result.frame.head(1).rows(), list("spo"), orient="row"), result.failures
        if self.sample:  # A solution can be found in several rounds.
            frame = self.sample.frame if self.sample.frame.height else frame
            failures = pl.concat([self.sample.failures, failures]).unique() if failures.height else self.sample.failures
        self.sample = Triples(frame, failures=failures)


class Fixpoint:
    def __init__(self, facts: Facts, show: Notation, progress: Progress, scope: str, max_rounds: int) -> None:
        """`scope` sets the labels of new blank nodes apart from those of other datasets."""
        self.facts = facts
        self.records: dict[Rule, Record] = {}
        self.queries: dict[str, Record] = {}
        self._show, self._progress, self._scope, self._max_rounds = show, progress, scope, max_rounds
        self._families: dict[object, list[int]] = defaultdict(list)

    def settle(self, rules: Sequence[Rule]) -> None:
        """Apply the rules until they give nothing new. One that was applied before goes on where it left off."""
        for rule in rules:
            if rule not in self.records:
                self.records[rule] = Record(len(self.records) + 1)
                if rule.is_query:
                    self.queries[rule.name] = self.records[rule]
                if rule.family is not None:
                    self._families[rule.family].append(len(self.records))
        self.facts.load_classes(relation for rule in rules for relation in (*rule.reads, *rule.writes))
        with self._progress.bar("Inferring", len(rules)) as advance:
            for stratum in strata(rules):
                self._settle_stratum(stratum)
                advance(len(stratum))

    def _settle_stratum(self, stratum: Sequence[Rule]) -> None:
        computing = [rule for rule in stratum if rule.computes_terms and recursive_reads(rule, stratum)]
        numbers = [self.records[rule].number for rule in computing]
        read = {relation for rule in stratum if computing for relation in rule.reads}
        most_bytes = MOST_COMPUTED_BYTES + _COMPUTED_BYTES_PER_STATEMENT * sum(map(self.facts.size, read))
        rounds = size = 0
        while due := self._due(stratum):
            example = None
            for _, group in groupby(due, key=lambda rule: rule.writes):
                for relation, added in self._apply(list(group)):
                    if computing and (computed := added.filter(MAKER.is_in(numbers))).height:
                        size += sum(int(computed[end].str.len_bytes().cast(pl.Int64).sum()) for end in "so")
                        example = computed["s"][0], str(relation.predicate), computed["o"][0]
            if example:
                rounds += 1
                if rounds > self._max_rounds:
                    after = count(self._max_rounds, "round")
                    raise self._unsettled(computing, after, example, ", or raise `max_rounds` if it does end")
                if size > most_bytes:
                    raise self._unsettled(computing, f"{count(rounds, 'round')} and {size // 10**6:,} MB", example)

    def _due(self, stratum: Sequence[Rule]) -> list[Rule]:
        """A transitive closure is computed whole, so it waits until the other rules have nothing to add."""
        due = [rule for rule in stratum if self.records[rule].seen is None or self._changed(rule)]
        return [rule for rule in due if not rule.is_closure] or due

    def _changed(self, rule: Rule) -> list[Relation]:
        since, family = self.records[rule].seen or 0, self._families.get(rule.family, [])
        return [relation for relation in rule.reads if self.facts.has_news(relation, since, family)]

    def _apply(self, rules: Sequence[Rule]) -> Iterator[tuple[Relation, pl.DataFrame]]:
        """Apply rules that write the same relations, and give what each relation gained.

        Telling new statements from known ones takes a pass over the known, so conclusions are gathered into batches.
        """
        writes = rules[0].writes
        batch: list[pl.DataFrame] = []
        rows = 0
        for rule in rules:
            for triples in self._conclusions(rule):
                batch.append(triples.with_columns(maker=pl.lit(self.records[rule].number, pl.UInt32)))
                rows += triples.height
            if rows > _BATCH_ROWS and rows > sum(map(self.facts.size, writes)) // 4:
                yield from self._add(batch, writes)
                batch, rows = [], 0
        if batch:
            yield from self._add(batch, writes)

    def _add(self, batch: list[pl.DataFrame], writes: frozenset[Relation]) -> Iterator[tuple[Relation, pl.DataFrame]]:
        triples = pl.concat(batch)
        if len(writes) == 1 and (only := next(iter(writes))).is_single:
            pieces = {only: triples}
        else:
            classes = triples.with_columns(cls=pl.when(pl.col("p") == RDF_TYPE).then("o"))
            pieces = {Relation(*key): rows for key, rows in classes.partition_by("p", "cls", as_dict=True).items()}
            self.facts.load_classes(pieces)
        for relation, rows in pieces.items():
            yield relation, self.facts.add(relation, rows.select("s", "o", "maker"), may_repeat=len(batch) > 1)

    def _conclusions(self, rule: Rule) -> list[pl.DataFrame]:
        record, changed = self.records[rule], self._changed(rule)
        since, record.seen = record.seen, self.facts.step
        if not rule.is_query and not all(map(self.facts.size, required(rule.body))):
            return []
        where = ~MAKER.is_in(self._families[rule.family]) if rule.family is not None else None
        # A variable predicate would match the name that a variant has for the new statements.
        if since is None or ANY in rule.reads or any(rule.reads[relation] != Reading.JOINED for relation in changed):
            found = [self._construct(rule, rule.body, self.facts.sources(rule.body, rule.reads, where))]
        else:
            found = [
                self._construct(
                    rule, variant.pattern, self.facts.sources(rule.body, rule.reads, where, (variant.relation, since))
                )
                for variant in rule.variants
                if variant.relation in changed
            ]
        return [triples for triples in found if triples.height]

    def _construct(self, rule: Rule, body: Pattern, sources: Sequence[Source]) -> pl.DataFrame:
        try:
            result = answer(rule.query(body), sources, notes_failures=rule.is_query)
        except LimitError as error:
            axioms = "".join(f" for {' '.join(map(self._show, axiom))}" for axiom in rule.axioms[:1])
            raise LimitError(f"{rule.name}{axioms}: {error}") from error
        assert isinstance(result, Triples)
        if rule.is_query:
            self.records[rule].note(result)
        if rule.is_repeatable:
            return result.frame
        return relabelled(result.frame, result.blank_prefix, blank_prefix(f"{self._scope}/{rule.name}"))

    def _unsettled(self, rules: Iterable[Rule], after: str, example: Iterable[str], advice: str = "") -> UnsettledError:
        names = listing(rule.name for rule in rules)
        terms = [self._show(term) for term in example]
        shown = " ".join(cut(term, _LONGEST_EXAMPLE) for term in terms)
        return UnsettledError(
            f"The rules do not settle. After {after}, new values still come from {names}, such as: {shown}. "
            f"A cycle in the data can do that. Bound the value with a FILTER{advice}."
        )
