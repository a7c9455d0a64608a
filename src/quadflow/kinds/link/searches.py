"""The first step for one linkage: reading its sides, and staging the search or the pairs that it finds."""

from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from quadflow.core.hashing import content_sum, fingerprint
from quadflow.core.messages import listing
from quadflow.core.parallel import ordered_map
from quadflow.kinds.link.guards import guard_sides
from quadflow.kinds.link.spec import LinkSpec
from quadflow.linking import reports
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.search import FoundPairs, PairSearch, pairs_to_keep, twins_for
from quadflow.linking.engine.selection import REJECT
from quadflow.linking.engine.twins import Twins
from quadflow.linking.engine.updates import EarlierSearch, SearchUpdate
from quadflow.linking.entities import Entities
from quadflow.linking.findings import CANDIDATES_FILE, ENTITY_FILES, PAIRS_FILE, TWINS_FILE, LinkageState, LinkFindings
from quadflow.linking.model import (
    SIDES,
    SOURCE,
    TARGET,
    DatasetSource,
    EndpointSource,
    LearnedRule,
    Linkage,
    LinkRule,
    paths_in,
)
from quadflow.linking.readers.learned_rules import spell_model
from quadflow.linking.readers.paths import spell_field
from quadflow.linking.reports import LinkReport
from quadflow.linking.sources.graphs import predicates_read
from quadflow.linking.sources.sides import SideReader
from quadflow.linking.unreadable import refuse_unreadable
from quadflow.linking.verdicts import Verdicts
from quadflow.runtime.context import Context

# With the default `QUADFLOW_SHARD_BYTES`, a shard has about a minute of work for one core.
COST_PER_SHARD_BYTE = 16
MOST_CHANGED = 0.3  # Of a search. Beyond it, a whole one is as quick.

Sides = tuple[Entities, Entities]


def score_shard(context: Context[LinkSpec], number: int, search: PairSearch, shard: int, shards: int) -> None:
    size = search.scorer.sizes[SOURCE]
    sources = range(size * shard // shards, size * (shard + 1) // shards)
    with context.progress.bar("Scoring", len(sources)) as advance:
        _stage_pairs(context, number, shard, search.run(sources, advance))


def _stage_pairs(context: Context[LinkSpec], number: int, shard: int, found: FoundPairs) -> None:
    context.staging.put_frame(f"{number}/pairs-{shard}.parquet", found.pairs)
    context.staging.put_json(f"{number}/candidates-{shard}.json", found.candidates)


@dataclass
class LinkageSearch:
    context: Context[LinkSpec]
    number: int
    linkage: Linkage

    def __post_init__(self) -> None:
        context, linkage, selection = self.context, self.linkage, self.linkage.selection
        self._previous = context.build.details(LinkageState).get(linkage.name)
        verdicts = Verdicts(context.storage, context.spec.name)
        self._verdicts = verdicts.of(selection.predicate, undirected=selection.within)
        self._kept, self._lessons = None, ""
        self._digests: list[list[str]] = []  # Once the sides are read.
        if isinstance(linkage.rule, LinkRule):
            rejections = self._verdicts.filter(verdict=REJECT)["source"].unique_counts()
            self._kept = pairs_to_keep(selection, max(rejections, default=0))
        else:
            self._lessons = fingerprint(content_sum(self._verdicts))
        # An endpoint may be asked only for the keys that the rule needs.
        self._asked = [
            fingerprint(side.definition(), linkage.rule if isinstance(side.source, EndpointSource) else None)
            for side in linkage.sides
        ]

    def prepare(self) -> int:
        """The number of shards. It is 0 if the last run's pairs still hold, and 1 if the pairs are staged already."""
        context, linkage, rule = self.context, self.linkage, self.linkage.rule
        reader = SideReader(context.settings.project, context.read, context.connections, context.progress)
        digests = [self._digest(reader, role) for role in SIDES]
        if self._is_known(fingerprint(self._settings, digests)):
            return 0
        if isinstance(rule, LinkRule):
            sides = reader.read(linkage, rule, self._verdicts)
        else:
            from quadflow.linking.auto.reading import read_sides

            sides = read_sides(linkage, reader, rule)
        self._digests = [digest or [side.digest()] for digest, side in zip(digests, sides, strict=True)]
        if self._is_known(search := fingerprint(self._settings, self._digests)):
            return 0
        return self._by_rule(search, rule, sides) if isinstance(rule, LinkRule) else self._by_model(search, rule, sides)

    @cached_property
    def _settings(self) -> str:
        """The fingerprint of all that the pairs depend on, but for the data and what is learned from verdicts."""
        linkage, selection, spec = self.linkage, self.linkage.selection, self.context.spec.model
        unused = spec.shared_prefixes.items() - spec.prefixes.items()
        prefixes = dict(declared for declared in linkage.prefixes.items() if declared not in unused)
        selecting = [selection.within, selection.matches_groups, self._kept]
        return self.context.build.fingerprint(
            [self._asked, linkage.rule, prefixes, linkage.notes, linkage.on_error],
            selecting if isinstance(linkage.rule, LinkRule) else selection,
        )

    def _digest(self, reader: SideReader, role: int) -> list[str] | None:
        """Digests that change with what the rule reads of a side. An endpoint has none: it must be read."""
        side, rule = self.linkage.sides[role], self.linkage.rule
        if not isinstance(side.source, DatasetSource):
            return reader.digest(side)
        naming = paths_in(side.naming) if side.naming else ()
        predicates = predicates_read(side, self.linkage.prefixes, [*rule.paths(role), *naming]) if rule else None
        return [self.context.depend_on(side.source.name, predicates)]

    def _is_known(self, search: str) -> bool:
        return self._previous is not None and (self._previous.search, self._previous.lessons) == (search, self._lessons)

    def _by_rule(self, search: str, rule: LinkRule, sides: Sides) -> int:
        context, linkage = self.context, self.linkage
        scorer = Scorer(rule, sides)
        refuse_unreadable(linkage, scorer)
        report = self._guarded(reports.coverage(linkage, rule, sides, scorer.measures))
        twins = twins_for(scorer, linkage.selection, self._kept)
        shards, plan = 1, self._updated(scorer, twins)
        if not plan:
            whole = PairSearch.planned(scorer, twins, linkage.prefixes, self._kept)
            shards = min(context.shard_count(whole.plan.cost / COST_PER_SHARD_BYTE), max(len(sides[SOURCE]), 1))
            plan = whole.plan.summary
            self._announce(sides, f"{plan}, in {shards} shards" if shards > 1 else plan)
            if shards == 1:
                score_shard(context, self.number, whole, 0, 1)
        self._stage(replace(self._state(search, replace(report, plan=plan)), rule=rule), sides)
        context.staging.put_frame(f"{self.number}/{TWINS_FILE}", twins.to_frame())
        return shards

    def _updated(self, scorer: Scorer, twins: Twins) -> str | None:
        """Stage the pairs by scoring only what has changed, and return the plan. Or else say why that is not done."""
        context, previous = self.context, self._previous
        if not previous or previous.settings != self._settings:
            return None
        if not scorer.rule.is_local:
            context.progress.note("All pairs are scored again, since tfidf weighs each by all entities.")
            return None
        findings = LinkFindings(previous, context.build.dataset.storage / previous.folder)
        earlier = EarlierSearch(findings.sides, findings.twins(), findings.storage.get_frame(PAIRS_FILE))
        update = SearchUpdate(scorer, twins, self._kept, earlier)
        searches = update.planned() if update.share <= MOST_CHANGED else []
        if not searches or context.shard_count(sum(each.plan.cost for each in searches) / COST_PER_SHARD_BYTE) > 1:
            context.progress.note("All pairs are scored again, since many entities have changed.")
            return None
        sources, targets = map(len, update.changed)
        plan = f"scoring only what has changed: {sources:,} of the source's entities and {targets:,} of the target's"
        self._announce(scorer.sides, plan)
        with context.progress.bar("Scoring", len(searches) * scorer.sizes[SOURCE]) as advance:
            _stage_pairs(context, self.number, 0, update.run(searches, advance))
        return plan

    def _by_model(self, search: str, stated: LearnedRule | None, sides: Sides) -> int:
        from quadflow.linking.auto.linker import find_pairs  # Needs the compiled kernels.

        context, linkage = self.context, self.linkage
        pinned = stated is not None and stated.has_weights
        if self._previous and self._previous.settings == self._settings and self._previous.search != search:
            context.progress.note("All pairs are scored again, since a model weighs each by all entities.")
        self._announce(sides, "scoring each one's nearest by " + ("the pinned model" if pinned else "a model of them"))
        found = find_pairs(sides, linkage.selection, self._verdicts, stated)
        fields = listing([spell_field(field, linkage.prefixes) for field in found.rule.fields], most=12)
        context.progress.note(f"Compared {fields}")
        are_tables = [bool(side.node) for side in linkage.sides]
        report = replace(
            self._guarded(reports.coverage(linkage, found.rule, sides, {})),
            plan=f"each entity's nearest, compared by {fields}",
            rule=None if pinned else spell_model(found.rule, are_tables, linkage.prefixes),
            doubt=found.doubt,
        )
        self._stage(replace(self._state(search, report), learned=found.rule), sides)
        context.staging.put_frame(f"{self.number}/{CANDIDATES_FILE}", found.candidates)
        _stage_pairs(context, self.number, 0, FoundPairs(found.pairs, found.candidates.height))
        return 1

    def _guarded(self, report: LinkReport) -> LinkReport:
        if self._previous:
            guard_sides(self.context.guard, self.linkage, self._previous, report, self._asked)
        return report

    def _announce(self, sides: Sides, plan: str) -> None:
        self.context.progress.note(f"{len(sides[SOURCE]):,} by {len(sides[TARGET]):,} entities: {plan}")

    def _state(self, search: str, report: LinkReport) -> LinkageState:
        selection, prefixes = self.linkage.selection, self.linkage.prefixes
        state = LinkageState(search, None, selection, prefixes, report, self._asked, self._kept)
        return replace(state, settings=self._settings, lessons=self._lessons, digests=self._digests)

    def _stage(self, state: LinkageState, sides: Sides) -> None:
        staging = self.context.staging / str(self.number)
        staging.put_json("state.json", state)
        list(ordered_map(lambda s: staging.put_frame(ENTITY_FILES[s], sides[s].to_frame(state.scoring, s)), SIDES))
