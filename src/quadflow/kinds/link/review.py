"""Looking at a link spec's last run, and judging its pairs. No source is read."""

import re
from datetime import datetime

import numpy as np
import polars as pl
from msgspec import Struct, convert
from msgspec.structs import replace

from quadflow.core.latin import lower_ascii
from quadflow.core.messages import count, suggest
from quadflow.core.text import InputFile
from quadflow.datasets.catalog import Catalog
from quadflow.datasets.version import details_in
from quadflow.errors import DataError, NotBuiltError, UsageError
from quadflow.kinds.link import KIND
from quadflow.linking.auto.shares import ShareExplainer
from quadflow.linking.clusters import components
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.search import ranked
from quadflow.linking.engine.selection import ACCEPTED, BANDS, VERDICTS, VERIFY, band_of
from quadflow.linking.entities import Entities, located
from quadflow.linking.explanations import PairExplainer, PairExplanation
from quadflow.linking.findings import CANDIDATES_FILE, LinkageState, LinkFindings
from quadflow.linking.link_files import read_judged
from quadflow.linking.model import SIDE_NAMES, SOURCE, TARGET, LearnedRule
from quadflow.linking.reports import LinkReport
from quadflow.linking.verdicts import KEY, Verdicts
from quadflow.rdf.void import describe_linksets
from quadflow.records.options import ReadOptions
from quadflow.runtime.kind import Notice, State
from quadflow.runtime.state import as_seen_by
from quadflow.runtime.workspace import Workspace
from quadflow.specs.spec import Spec, SpecModel

_MOST_MEMBERS = 50
_MOST_WORDS = 20


class ListedPair(Struct, frozen=True):
    source: str
    target: str
    source_label: str
    target_label: str
    score: float | None  # None for a pair with a verdict that the last run did not score.
    verdict: str | None


class JudgedPair(ListedPair, frozen=True):
    by: str
    time: datetime


class PairPage(Struct, frozen=True):
    total: int
    pairs: list[ListedPair]


class ClusterMember(Struct, frozen=True):
    iri: str
    label: str


class ListedCluster(Struct, frozen=True):
    size: int
    least_score: float  # Of its links.
    members: list[ClusterMember]  # The first few.


class ClusterPage(Struct, frozen=True):
    total: int
    clusters: list[ListedCluster]


class Review:
    """In each method, `link` is an Interlink's id. It can be left out where there is only one."""

    def __init__(self, catalog: Catalog, name: str) -> None:
        self._name = name
        self.verdicts = Verdicts(catalog.storage, name)
        version = catalog.dataset(name).current()
        if version.parts.is_empty():
            raise NotBuiltError(f"{name!r} has not been run yet. Run it first.")
        states = details_in(as_seen_by(KIND, version).parts, LinkageState)
        if not states:
            raise UsageError(f"The dataset {name!r} was not built by a link spec.")
        self._storage = version.storage
        self._findings = {part: LinkFindings(state, version.storage / state.folder) for part, state in states.items()}
        self.names = list(states)

    def reports(self) -> list[LinkReport]:
        """The report of each Interlink, with all its remarks as notes."""
        found = (findings.state.report for findings in self._findings.values())
        return [replace(report, notes=report.remarks()) for report in found]

    def void(self) -> str:
        """The last run's linksets, described in Turtle. Their IRIs are relative to the document."""
        return describe_linksets([report.linkset() for report in self.reports()], title=self._name)

    def findings(self, link: str | None = None) -> LinkFindings:
        if link is None and len(self._findings) == 1:
            return next(iter(self._findings.values()))
        if link not in self._findings:
            raise UsageError(f"Say which Interlink is meant, by its id.{suggest(link or '', self._findings)}")
        return self._findings[link]

    def committed(self, link: str | None = None) -> pl.DataFrame:
        """The pairs of the dataset's current version, best first, with the verdicts and bands that they had then."""
        state = self.findings(link).state
        return ranked(self._storage.get_frame(state.links)).with_columns(predicate=pl.lit(state.selection.predicate))

    def table(self, link: str | None = None) -> pl.DataFrame:
        """The committed pairs in the bands that today's verdicts put them in."""
        findings = self.findings(link)
        pairs = self.committed(link).drop("verdict")
        pairs = pairs.join(findings.verdicts(self.verdicts), on=SIDE_NAMES, how="left", maintain_order="left")
        return pairs.with_columns(band=band_of(findings.state.selection))

    def in_band(self, band: str, link: str | None = None) -> pl.DataFrame:
        """Best first. Of the pairs that a learned rule leaves to verify, those that would teach it most come first."""
        if band not in BANDS:
            raise UsageError(f"{band!r} is not a band.{suggest(band, BANDS)}")
        pairs, findings = self.table(link).filter(band=band), self.findings(link)
        if band != VERIFY or not findings.state.learned:
            return pairs
        questions = findings.storage.get_frame(
            CANDIDATES_FILE, ["i", "j", "question"], pl.col("question").is_not_null()
        )
        pairs = pairs.join(questions, on=["i", "j"], how="left", maintain_order="left")
        return pairs.sort("question", nulls_last=True, maintain_order=True).drop("question")

    def pairs(self, band: str, offset: int = 0, limit: int = 50, link: str | None = None, words: str = "") -> PairPage:
        """Those of a band whose two entities have all the words between them."""
        return self._page(self.in_band(band, link), ListedPair, offset, limit, link, words)

    def records(self, link: str | None = None) -> pl.DataFrame:
        """The verdicts that hold, the latest first, and each pair once."""
        state = self.findings(link).state
        records = self.verdicts.records_of(state.selection.predicate, undirected=state.is_undirected)
        return records.filter(pl.col("source") <= pl.col("target")) if state.is_undirected else records

    def judged(self, offset: int = 0, limit: int = 50, link: str | None = None, words: str = "") -> PairPage:
        """The pairs that have a verdict, the latest first. It lists those on entities that are gone, too."""
        pairs = self.records(link)
        for end, position, side in zip(SIDE_NAMES, "ij", self.findings(link).sides, strict=True):
            positions = side.iris.to_frame(end).with_row_index(position)
            pairs = pairs.join(positions, on=end, how="left", maintain_order="left")
        scores = self.committed(link).select(*SIDE_NAMES, "score")
        pairs = pairs.join(scores, on=SIDE_NAMES, how="left", maintain_order="left")
        return self._page(pairs, JudgedPair, offset, limit, link, words)

    def clusters(self, offset: int = 0, limit: int = 50, link: str | None = None) -> ClusterPage:
        """The groups of entities that the accepted pairs connect, largest first."""
        pairs = self.in_band(ACCEPTED, link)
        nodes = (pl.concat([pairs["source"], pairs["target"]]).rank("dense") - 1).to_numpy().astype(np.int64)
        roots = components(len(nodes), *np.split(nodes, 2))
        pairs = pairs.with_columns(cluster=roots[nodes[: pairs.height]])
        sizes = pl.DataFrame({"cluster": roots[np.unique(nodes)]}).group_by("cluster").len("size")
        page = sizes.sort("size", "cluster", descending=[True, False]).slice(max(offset, 0), max(limit, 0))
        shown, listed = self.labelled(pairs.join(page, on="cluster", how="semi"), link), []
        for cluster, size in page.iter_rows():
            links = shown.filter(cluster=cluster)
            ends = pl.concat(links.select(iri=end, label=f"{end}_label") for end in SIDE_NAMES)
            members = ends.unique("iri", keep="first").sort("iri").head(_MOST_MEMBERS)
            least = float(links["score"].to_numpy().min())
            listed.append(ListedCluster(size, least, convert(members.to_dicts(), list[ClusterMember])))
        return ClusterPage(sizes.height, listed)

    def labelled(self, pairs: pl.DataFrame, link: str | None = None) -> pl.DataFrame:
        """The pairs with a label for each entity: the first value that the rule reads of it, or else its IRI."""
        for entities, position, end in zip(self.findings(link).sides, "ij", SIDE_NAMES, strict=True):
            labels = _texts(entities, pairs[position]).unique("e", keep="first")
            labels = labels.rename({"e": position, "v": f"{end}_label"})
            pairs = pairs.join(labels, on=position, how="left", maintain_order="left")
            pairs = pairs.with_columns(pl.col(f"{end}_label").fill_null(pl.col(end)))
        return pairs

    def explain(self, source: str, target: str, link: str | None = None) -> PairExplanation:
        """How the rule scores any two entities of the last run."""
        findings = self.findings(link)
        state, rule = findings.state, findings.state.scoring
        i, j = (np.array([_position(findings, side, iri)]) for side, iri in [(SOURCE, source), (TARGET, target)])
        is_pair = (pl.col("source") == source) & (pl.col("target") == target)
        if findings.state.is_undirected:
            is_pair |= (pl.col("source") == target) & (pl.col("target") == source)
        listed, band = next(self.table(link).filter(is_pair).select("score", "band").iter_rows(), (None, None))
        verdict = next(iter(findings.verdicts(self.verdicts).filter(is_pair)["verdict"]), None)
        if isinstance(rule, LearnedRule):
            shares = ShareExplainer(rule, state.selection, findings.sides, findings.storage, state.prefixes)
            score, tree = shares.explain(int(i[0]), int(j[0]), listed)
        else:
            explainer = PairExplainer(*Scorer.of_pairs(rule, findings.sides, i, j), state.prefixes)
            score, tree = explainer.score(), explainer.tree(rule.root)
        reason = None
        if source == target and state.selection.no_self_links:
            reason = "no entity is linked to itself"
        elif not band and score < rule.threshold:
            reason = f"it scores under the threshold of {rule.threshold:g}"
        elif not band and state.learned:
            reason = "its entities are nearer to others, or in clusters that stay apart"
        elif not band:
            reason = "`limit` or `match` left no room for it"
        return PairExplanation(source, target, score, band, verdict, reason, tree)

    def record(self, source: str, target: str, verdict: str | None, by: str = "", link: str | None = None) -> None:
        """Record a verdict, or withdraw one with None. The dataset follows at the spec's next run."""
        self.verdicts.record(self._verdict_row(source, target, verdict, link), by)

    def revise(
        self, source: str, target: str, verdict: str | None, seen: str | None, by: str = "", link: str | None = None
    ) -> None:
        """As `record`, but refuse if the pair's verdict is no longer the one that a person has `seen`."""
        row = self._verdict_row(source, target, verdict, link)
        self.verdicts.revise(row, seen, by, undirected=self.findings(link).state.is_undirected)

    def import_verdicts(
        self, file: InputFile, options: ReadOptions | None = None, by: str = "", link: str | None = None
    ) -> int:
        """Record all of a file's verdicts or none. Those on absent entities are kept for when they return."""
        rows = read_judged(file, options)
        if rows["predicate"].has_nulls():
            rows = rows.with_columns(pl.col("predicate").fill_null(self.findings(link).state.selection.predicate))
        rows = rows.unique(maintain_order=True)
        states = [findings.state for findings in self._findings.values()]
        undirected = [state.selection.predicate for state in states if state.is_undirected]
        reverses = rows.filter(pl.col("predicate").is_in(undirected)).with_columns(source="target", target="source")
        if pair := _first_pair(pl.concat([rows, reverses]).unique().filter(pl.struct(KEY).is_duplicated())):
            raise DataError(f"{file.name} both accepts and rejects <{pair[SOURCE]}> and <{pair[TARGET]}>.")
        used = [state.selection.predicate for state in states]
        if others := set(rows["predicate"]) - set(used):
            raise DataError(f"{file.name} has links with <{min(others)}>, but the spec makes them with <{used[0]}>.")
        absent = rows.join(self._known(rows), on=SIDE_NAMES, how="anti")
        if pair := _first_pair(self._known(absent.select(source="target", target="source"))):
            source, target = pair
            raise DataError(f"{file.name} has the target <{target}> before <{source}>. Name the source first.")
        self.verdicts.record(rows, by)
        return rows.height

    def pending(self) -> int:
        """How many pairs have another verdict than at the last run."""
        total = 0
        for findings in self._findings.values():
            now = findings.verdicts(self.verdicts)
            if now.height:  # Otherwise the entities need not be loaded.
                now = located(now, findings.sides)
                if findings.state.selection.no_self_links:
                    now = now.filter(pl.col("source") != pl.col("target"))
                if findings.state.is_undirected:
                    now = now.filter(pl.col("i") < pl.col("j"))
            then = self._storage.get_frame(findings.state.links).drop_nulls("verdict")
            both = then.join(now, on=SIDE_NAMES, how="full")
            total += both.filter(pl.col("verdict").ne_missing(pl.col("verdict_right"))).height
        return total

    def _verdict_row(self, source: str, target: str, verdict: str | None, link: str | None) -> pl.DataFrame:
        findings = self.findings(link)
        if verdict is not None:
            if verdict not in VERDICTS:
                raise UsageError(f"{verdict!r} is not a verdict.{suggest(verdict, VERDICTS)}")
            _position(findings, SOURCE, source)
            _position(findings, TARGET, target)
        predicate = findings.state.selection.predicate
        return pl.DataFrame([{"source": source, "predicate": predicate, "target": target, "verdict": verdict}])

    def _page(
        self, pairs: pl.DataFrame, row: type[ListedPair], offset: int, limit: int, link: str | None, text: str
    ) -> PairPage:
        if words := re.findall("[a-z0-9]+", lower_ascii(pl.Series([text])).item())[:_MOST_WORDS]:
            sides = (_texts(side, pairs[end]) for side, end in zip(self.findings(link).sides, "ij", strict=True))
            searched = [texts.with_columns(v=lower_ascii(texts["v"])) for texts in sides]
            for word in words:
                sources, targets = (texts.filter(pl.col("v").str.contains(word))["e"].implode() for texts in searched)
                pairs = pairs.filter(pl.col("i").is_in(sources) | pl.col("j").is_in(targets))
        page = self.labelled(pairs.slice(max(offset, 0), max(limit, 0)), link)
        return PairPage(pairs.height, [convert(pair, row) for pair in page.to_dicts()])

    def _known(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """The pairs whose entities some Interlink has on these sides."""
        return pl.concat(located(pairs, findings.sides).select(SIDE_NAMES) for findings in self._findings.values())


def notices(workspace: Workspace, spec: Spec[SpecModel]) -> list[Notice]:
    """What a person has to look at, as of the last run and the verdicts since."""
    try:
        review = Review(workspace.catalog, spec.name)
    except (NotBuiltError, UsageError):
        return []
    found, pending = [], review.pending()
    unverified = sum(report.verify for report in review.reports())
    if pending:
        unverified = sum(review.table(link).filter(band=VERIFY).height for link in review.names)
    if unverified:
        found.append(Notice(f"To verify: {count(unverified, 'pair')}. See `quadflow links {spec.name} --band verify`."))
    if pending:
        found.append(Notice(f"{count(pending, 'verdict')} will take effect at the next run."))
    for report in review.reports():
        if report.accepted or report.verify:
            found += map(Notice, report.gaps)
        else:
            found.append(Notice(" ".join(["No links were found.", *report.notes[:1]])))
        found += [Notice(note, State.SKIPPED) for note in report.skipped]
    return found


def _texts(entities: Entities, positions: pl.Series) -> pl.DataFrame:
    """The values of some entities, and after them their IRIs."""
    texts = pl.concat([*entities.values.values(), entities.iris.to_frame("v").with_row_index("e")])
    return texts.filter(pl.col("e").is_in(positions.implode()))


def _position(findings: LinkFindings, side: int, iri: str) -> int:
    position = findings.sides[side].iris.index_of(iri)
    if position is None:
        hint = " It is on the other side: name the source first." if iri in findings.sides[1 - side].iris else ""
        raise UsageError(f"<{iri}> was not among the {SIDE_NAMES[side]} entities of the last run.{hint}")
    return position


def _first_pair(pairs: pl.DataFrame) -> tuple[str, ...] | None:
    return next(pairs.select(SIDE_NAMES).iter_rows(), None)
