"""Which entities become one node, and under which name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from quadflow.core.columns import positions
from quadflow.core.messages import listing
from quadflow.datasets.version import Quads
from quadflow.errors import DataError
from quadflow.kinds.merge.contests import earliest_dataset, lowest_member, winners
from quadflow.kinds.merge.entities import Entities
from quadflow.kinds.merge.spec import MergeSpec
from quadflow.linking.arrays import Array
from quadflow.linking.clusters import components
from quadflow.linking.rejections import rejected_pairs
from quadflow.rdf.vocabulary import OWL
from quadflow.sparql.engine.sources import read
from quadflow.sparql.keys import numbered
from quadflow.sparql.notation import Notation

_DIFFERENT_FROM = f"<{OWL}differentFrom>"
_ENDS = pl.Schema({"s": pl.String, "o": pl.String})


@dataclass(frozen=True)
class Clusters:
    """The arrays have an item for each linked entity, and name a cluster by the position of one of its members."""

    entities: Entities
    links: tuple[Array, Array]
    cluster: Array
    # The position of the first dataset that describes the entity. Those that none describes come after the last.
    dataset: Array
    is_present: Array  # Whether any member of its cluster occurs in the datasets.
    is_too_large: Array
    rejected: tuple[Array, Array]  # The rejected pairs that lie within a cluster.

    @classmethod
    def find(cls, spec: MergeSpec, sources: Mapping[str, Quads]) -> "Clusters":
        stated = _links(spec, sources)
        ends = pl.concat([stated["s"], stated["o"]]).to_frame()
        numbering = numbered(ends)
        entities = Entities(ends.to_series().gather(numbering.firsts).rechunk())
        left, right = numbering.numbers.to_numpy().reshape(2, -1)
        cluster = components(len(entities.terms), left, right)
        dataset, is_present = _first_datasets(entities, cluster, [sources[name] for name in spec.datasets])
        rejected = _rejected(spec, sources).select(pl.all().map_batches(entities.positions_of, pl.UInt32)).drop_nulls()
        a, b = (end.to_numpy() for end in rejected)
        is_within = (cluster[a] == cluster[b]) & (a != b) & is_present[a]
        is_too_large = is_present & (np.bincount(cluster)[cluster] > spec.max_cluster_size)
        return cls(entities, (left, right), cluster, dataset, is_present, is_too_large, (a[is_within], b[is_within]))

    @cached_property
    def is_apart(self) -> Array:
        is_apart: Array = self.is_too_large | np.isin(self.cluster, self.cluster[self.rejected[0]])
        return is_apart

    @cached_property
    def node(self) -> Array:
        """The position of the entity whose name each one takes."""
        own = np.arange(len(self.cluster))
        is_merged = self.is_present & ~self.is_apart
        members = pl.DataFrame(
            {"entity": own, "contest": self.cluster, "member": self.entities.terms, "dataset": self.dataset}
        )
        criteria = [lambda rows: rows["member"].str.starts_with("_").cast(pl.UInt8), earliest_dataset, lowest_member]
        leaders = winners(members.filter(is_merged), criteria)
        by_cluster = own.copy()
        by_cluster[leaders["contest"].to_numpy()] = leaders["entity"].to_numpy()
        return np.where(is_merged, by_cluster[self.cluster], own)

    @cached_property
    def renamed(self) -> pl.DataFrame:
        """Each `member` that takes another's name, with that as `node`."""
        members = positions(len(self.node)).filter(pl.Series(self.node != np.arange(len(self.node))))
        terms = self.entities.terms
        return pl.DataFrame({"member": terms.gather(members), "node": terms.gather(self.node[members.to_numpy()])})

    def rewritten(self, terms: pl.Series) -> pl.Series:
        """The terms, with each member's node in its place."""
        if self.renamed.is_empty() or terms.str.starts_with('"').all():
            return terms
        nodes = self.renamed["node"].gather(self._renamed_members.positions_of(terms))
        return nodes.fill_null(terms).alias(terms.name)

    def path(self, start: int, end: int) -> list[int]:
        """The entities on a shortest way of links between two members of a cluster, both included."""
        left, right = self.links
        is_inside = self.cluster[left] == self.cluster[start]
        left, right = left[is_inside], right[is_inside]
        near, far = np.concatenate([left, right]), np.concatenate([right, left])
        toward_end = np.full(len(self.cluster), -1)
        toward_end[end] = end
        while toward_end[start] < 0:
            is_next = (toward_end[near] >= 0) & (toward_end[far] < 0)
            toward_end[far[is_next]] = near[is_next]
        way = [start]
        while way[-1] != end:
            way.append(int(toward_end[way[-1]]))
        return way

    @cached_property
    def _renamed_members(self) -> Entities:
        return Entities(self.renamed["member"])


def _links(spec: MergeSpec, sources: Mapping[str, Quads]) -> pl.DataFrame:
    links = [_ENDS.to_frame()]
    for name in spec.links:
        source, show = sources[name], Notation(spec.all_prefixes)
        others = sorted(source.predicates.keys() - {_DIFFERENT_FROM})
        # A dataset that is merged by its own links need not have any.
        if others and set(others).isdisjoint(spec.link_terms) and name not in spec.datasets:
            raise DataError(
                f"The dataset {name!r} has no {' or '.join(map(show, spec.link_terms))}, only "
                f"{listing(map(show, others))}. If those links join the same things, name theirs with `predicate`."
            )
        pairs = read(source.scan(spec.link_terms).select("s", "o"))
        if (texts := pairs.filter(pl.col("o").str.starts_with('"'))).height:
            subject, text = texts.sort("s", "o").row(0)
            raise DataError(
                f"The dataset {name!r} links {show(subject)} to the text {show(text)}, not to a node. "
                'Map that value as an IRI, as in `{iri: "{column}"}`.'
            )
        links.append(pairs.filter(pl.col("s") != pl.col("o")))
    return pl.concat(links)


def _rejected(spec: MergeSpec, sources: Mapping[str, Quads]) -> pl.DataFrame:
    judged = [rejected_pairs(sources[name], spec.predicate) for name in spec.links]
    return pl.concat(
        [
            *(pairs.select(s=pl.format("<{}>", "source"), o=pl.format("<{}>", "target")) for pairs in judged),
            *(read(source.scan([_DIFFERENT_FROM]).select("s", "o")) for source in sources.values()),
        ]
    )


def _first_datasets(entities: Entities, cluster: Array, datasets: Sequence[Quads]) -> tuple[Array, Array]:
    """For each entity, its place in the order of the datasets, and whether they have any member of its cluster."""
    absent = 2 * len(datasets)
    first = np.full(len(cluster), absent)
    is_present = np.zeros(len(cluster), bool)
    # References count only for clusters of which nothing is described, so mostly they need not be read.
    for end, start in [("s", 0), ("o", len(datasets))]:
        if is_present.all():
            break
        for number, source in enumerate(datasets, start):
            for rows in source.frames([end]):
                terms = rows[end].filter(rows[end].hash().is_first_distinct())
                found = entities.positions_of(terms).drop_nulls().to_numpy()
                np.minimum.at(first, found[~is_present[found]], number)
        is_present = np.bincount(cluster, first < absent)[cluster] > 0
    return first, is_present
