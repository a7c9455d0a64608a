"""Which record a merged statement comes from, and which links renamed it."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import polars as pl

from quadflow.core.messages import listing
from quadflow.kinds.merge.spec import Latest, MergeSpec
from quadflow.kinds.merge.statements import SAME_AS, Merger
from quadflow.runtime.why.explainer import Explainer
from quadflow.runtime.why.model import Origin, Reason, Statement
from quadflow.specs.values import expand

_CHOSEN_AS = {"first": "that of the first record", "commonest": "the commonest"}


class MergeExplainer(Explainer[MergeSpec]):
    @cached_property
    def _merger(self) -> Merger:
        return Merger(self.spec.model, {name: self.read(name) for name in self.spec.plan.reads})

    def reasons(self, origin: Origin) -> Iterator[Reason]:
        node, predicate, value = origin.statement.terms
        merger = self._merger
        members = merger.clusters.renamed.filter(node=node)["member"].to_list()
        if predicate == SAME_AS and value in members:
            text = f"merged: {self.show(node)} names the cluster that {self.show(value)} is in"
            yield Reason(text, self.place("links"), premises=self._links(value, node))
        offered = kept = merger.rewritten(merger.stated([predicate], [node, *members]))
        if predicate in self.spec.model.choices:
            kept = merger.chooser(predicate).chosen(offered)
        losers = sorted(set(offered["o"]) - set(kept["o"]))
        records = kept.filter(o=value).select("dataset", "member", "value").unique().sort(pl.all())
        for number, member, stated in records.iter_rows():
            yield self._from_record(origin.statement, Statement(member, predicate, stated), number, losers)

    def _from_record(self, merged: Statement, stated: Statement, dataset: int, losers: list[str]) -> Reason:
        name = self.spec.model.datasets[dataset]
        reason = Reason("taken over", self.place("datasets", dataset), premises=self.premises([stated], [name]))
        ends = {stated.subject: merged.subject, stated.object: merged.object}
        if renamed := {member: node for member, node in ends.items() if member != node}:
            changes = (f"{self.show(member)} became {self.show(node)}" for member, node in renamed.items())
            reason.text, reason.rule = f"merged: {' and '.join(changes)}", self.place("links")
            reason.premises += [link for member, node in renamed.items() for link in self._links(member, node)]
        if not losers:
            return reason
        choice = self.spec.model.choices[merged.predicate]
        if isinstance(choice, Latest):
            stamps = self._merger.stated([f"<{choice.latest}>"], [stated.subject]).filter(dataset=dataset)
            reason.premises += self.premises((Statement(*row) for row in stamps["s", "p", "o"].unique().rows()), [name])
            way = f"the latest by {self.show(f'<{choice.latest}>')}"
        else:
            way = _CHOSEN_AS.get(choice, f"the {choice}")
        keys = {f"<{expand(key, self.spec.model.all_prefixes)}>": key for key in self.spec.document.value["choose"]}
        reason.text += f"; chosen as {way}, over {listing(map(self.show, losers), 3)}"
        reason.rule = self.place("choose", keys[merged.predicate])
        return reason

    def _links(self, member: str, node: str) -> list[Origin]:
        """Those on a shortest way from a member to the one that names its node."""
        clusters, spec = self._merger.clusters, self.spec.model
        way = clusters.entities.terms.gather(clusters.path(*clusters.entities.positions_of(pl.Series([member, node]))))
        steps = [*pairwise(way), *pairwise(way.reverse())]
        links = self.premises((Statement(a, link, b) for a, b in steps for link in spec.link_terms), spec.links)
        return list({frozenset(link.statement.terms[::2]): link for link in links}.values())
