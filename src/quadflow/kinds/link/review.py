"""Looking at a link spec's last run, and judging its pairs. Results are plain data, and no source is read."""

import math
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from quadflow.core.messages import count, suggest
from quadflow.datasets.catalog import Catalog
from quadflow.errors import DataError, NotBuiltError, UsageError
from quadflow.linking import reports
from quadflow.linking.engine.arrays import Array
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.selection import BANDS, VERDICTS, band_of, is_undirected
from quadflow.linking.findings import LinkFindings, Record
from quadflow.linking.link_files import read_judged
from quadflow.linking.model import SIDES, Aggregation, Input, Operator, ValuePath
from quadflow.linking.readers.paths import spell_path
from quadflow.linking.signatures import TRANSFORMS
from quadflow.linking.verdicts import KEY, Verdicts
from quadflow.linking.void import Linkset, built_in

_ENDS = ["source", "target"]
_MOST_VALUES = 50


class Review:
    """`link` is an Interlink's id. It can be left out where there is only one."""

    def __init__(self, catalog: Catalog, name: str) -> None:
        self._name = name
        self.verdicts = Verdicts(catalog.storage, name)
        self._storage = catalog.dataset(name).storage
        parts = catalog.dataset(name).current().parts
        if parts.is_empty():
            raise NotBuiltError(f"{name!r} has not been run yet. Run it first.")
        try:
            records = {part: msgspec.json.decode(text, type=Record) for part, text in parts["part", "details"].rows()}
        except msgspec.ValidationError:
            raise UsageError(f"The dataset {name!r} was not built by a link spec.") from None
        self._findings = {part: LinkFindings(record, self._storage / record.folder) for part, record in records.items()}

    def reports(self) -> list[dict[str, Any]]:
        """One for each Interlink."""
        return [own.record.report | {"notes": reports.remarks(own.record.report)} for own in self._findings.values()]

    def void(self) -> str:
        """The last run's linksets, described in Turtle. Their IRIs are relative to the document."""
        linksets = [
            Linkset(
                [s["name"] for s in own["sides"]],
                [s["endpoint"] for s in own["sides"]],
                own["predicate"],
                own["accepted"],
            )
            for own in self.reports()
        ]
        return built_in(linksets, {"SilkSpecTitle": self._name})

    def findings(self, link: str | None = None) -> LinkFindings:
        if link is None and len(self._findings) == 1:
            return next(iter(self._findings.values()))
        if link not in self._findings:
            raise UsageError(f"Say which Interlink is meant, by its id.{suggest(link or '', self._findings)}")
        return self._findings[link]

    def table(self, link: str | None = None) -> pl.DataFrame:
        """The last run's pairs, best first, in the bands that today's verdicts put them in."""
        findings = self.findings(link)
        selection = findings.record.selection
        pairs = self._stored(findings).drop("verdict").join(findings.verdicts(self.verdicts), on=_ENDS, how="left")
        pairs = pairs.with_columns(band=band_of(selection), predicate=pl.lit(selection.predicate))
        return pairs.sort("score", "i", "j", descending=[True, False, False])

    def pairs(self, band: str, offset: int = 0, limit: int = 50, link: str | None = None) -> dict[str, Any]:
        if band not in BANDS:
            raise UsageError(f"{band!r} is not a band.{suggest(band, BANDS)}")
        pairs = self.table(link).filter(pl.col("band") == band)
        page = self.labelled(pairs.slice(max(offset, 0), max(limit, 0)), link)
        columns = [*_ENDS, "source_label", "target_label", "score", "verdict"]
        return {"total": pairs.height, "pairs": page.select(columns).to_dicts()}

    def labelled(self, pairs: pl.DataFrame, link: str | None = None) -> pl.DataFrame:
        """With the first value that the rule reads of each entity."""
        for entities, position, end in zip(self.findings(link).sides, "ij", _ENDS, strict=True):
            values = [entities.iris.to_frame("v").with_row_index("e")]
            labels = pl.concat([*entities.values.values(), *values]).filter(
                pl.col("e").is_in(pairs[position].implode())
            )
            labels = labels.unique("e", keep="first").rename({"e": position, "v": f"{end}_label"})
            pairs = pairs.join(labels, on=position, how="left", maintain_order="left")
        return pairs

    def explain(self, source: str, target: str, link: str | None = None) -> dict[str, Any]:
        """Any two entities of the last run. `band` is None if they are no link, and then `reason` says why."""
        findings = self.findings(link)
        rule = findings.record.rule
        i, j = self._positions(findings, source, target)
        scorer, a, b = findings.scorer_for([i], [j])
        score = float(scorer.scores(a, b)[0])
        is_pair = (pl.col("source") == source) & (pl.col("target") == target)
        if is_undirected(rule, findings.record.selection):
            is_pair |= (pl.col("source") == target) & (pl.col("target") == source)
        band = self.table(link).filter(is_pair)["band"].first()
        verdict = findings.verdicts(self.verdicts).filter(is_pair)["verdict"].first()
        low = f"it scores under the threshold of {rule.threshold:g}"
        reason = None if band else low if score < rule.threshold else "`limit` or `match` left no room for it"
        tree = _Tree(scorer, findings.record.prefixes, a, b).operator(rule.root)
        ends = {"source": source, "target": target}
        return ends | {"score": score, "band": band, "verdict": verdict, "reason": reason, "tree": tree}

    def record(self, source: str, target: str, verdict: str | None, by: str = "", link: str | None = None) -> None:
        """None withdraws a verdict. The dataset follows at the spec's next run, which need not score again."""
        findings = self.findings(link)
        if verdict is not None:
            if verdict not in VERDICTS:
                raise UsageError(f"{verdict!r} is not a verdict.{suggest(verdict, VERDICTS)}")
            self._positions(findings, source, target)
        row = {"source": source, "predicate": findings.record.selection.predicate, "target": target, "verdict": verdict}
        self.verdicts.record(pl.DataFrame([row]), by)

    def import_verdicts(self, name: str, path: Path, by: str = "", link: str | None = None) -> int:
        """All of a file's verdicts or none. Those on entities that are absent today are kept for when they return."""
        rows = read_judged(name, path)
        if rows["predicate"].has_nulls():
            rows = rows.with_columns(pl.col("predicate").fill_null(self.findings(link).record.selection.predicate))
        rows = rows.unique()
        for source, _, target, _ in rows.filter(pl.struct(KEY).is_duplicated()).head(1).rows():
            raise DataError(f"{name} both accepts and rejects <{source}> and <{target}>.")
        used = [findings.record.selection.predicate for findings in self._findings.values()]
        for predicate in rows.filter(~pl.col("predicate").is_in(used))["predicate"].head(1):
            raise DataError(f"{name} has links with <{predicate}>, but the spec makes them with <{used[0]}>.")
        absent = rows.join(self._located(rows), on=_ENDS, how="anti")
        for source, target in self._located(absent.select(source="target", target="source")).head(1).rows():
            raise DataError(f"{name} has the target <{target}> before the source <{source}>. Name the source first.")
        self.verdicts.record(rows, by)
        return rows.height

    def pending(self) -> int:
        """How many pairs have another verdict than at the last run."""
        total = 0
        for findings in self._findings.values():
            now = findings.verdicts(self.verdicts)
            now = findings.located(now) if now.height else now.with_columns(i=0, j=0)  # Spares loading the entities.
            if is_undirected(findings.record.rule, findings.record.selection):
                now = now.filter(pl.col("i") < pl.col("j"))
            both = self._stored(findings).drop_nulls("verdict").join(now, on=_ENDS, how="full")
            total += both.filter(pl.col("verdict").ne_missing(pl.col("verdict_right"))).height
        return total

    def _located(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Those whose entities some Interlink has on these sides."""
        return pl.concat(findings.located(pairs).select(_ENDS) for findings in self._findings.values())

    def _stored(self, findings: LinkFindings) -> pl.DataFrame:
        return self._storage.get_frame(findings.record.links)

    def _positions(self, findings: LinkFindings, *iris: str) -> list[int]:
        positions = [side.iris.index_of(iri) for side, iri in zip(findings.sides, iris, strict=True)]
        for end, iri, position, other in zip(_ENDS, iris, positions, reversed(findings.sides), strict=True):
            if position is None:
                hint = " It is on the other side: name the source first." if iri in other.iris else ""
                raise UsageError(f"<{iri}> was not among the {end} entities of the last run.{hint}")
        return [position or 0 for position in positions]


class _Tree:
    def __init__(self, scorer: Scorer, prefixes: dict[str, str], i: Array, j: Array) -> None:
        self.scorer = scorer
        self.prefixes = prefixes
        self.pair = i, j

    def operator(self, operator: Operator) -> dict[str, Any]:
        score = _finite(self.scorer.partial(operator, *self.pair))
        node = {"score": score, "weight": operator.weight, "required": operator.required}
        if isinstance(operator, Aggregation):
            return node | {"label": operator.function, "children": list(map(self.operator, operator.children))}
        label = f"{operator.metric} within {operator.reach:g}"
        if self.scorer.rule.similarity is not None:
            label = operator.metric + f" up to {operator.reach:g}" * (operator.reach != 1)
        distance = _finite(self.scorer.measures[operator].distances(*self.pair))
        inputs = {_ENDS[side]: self.input(operator.inputs[side], side) for side in SIDES}
        return node | {"label": label, "children": [], "distance": distance} | inputs

    def input(self, input: Input, side: int) -> dict[str, Any]:
        values = self.scorer.values(input, side).filter(pl.col("e") == self.pair[side][0])["v"]
        node = {"values": values.head(_MOST_VALUES).to_list()}
        if isinstance(input, ValuePath):
            return node | {"label": spell_path(input, self.prefixes), "inputs": []}
        stated = [f"{key}={value!r}" for key, value in input.settings if value != TRANSFORMS[input.function][key]]
        label = input.function + (f"({', '.join(stated)})" if stated else "")
        return node | {"label": label, "inputs": [self.input(inner, side) for inner in input.inputs]}


def _finite(values: Array) -> float | None:
    return float(values[0]) if math.isfinite(values[0]) else None


def attention(catalog: Catalog, name: str) -> list[str]:
    """What a person has to look at, as of the last run."""
    try:
        review = Review(catalog, name)
    except (NotBuiltError, UsageError):
        return []
    found = []
    if waiting := sum(report["verify"] for report in review.reports()):
        found.append(f"To verify: {count(waiting, 'pair')}. See `quadflow links {name} --band verify`.")
    if pending := review.pending():
        found.append(f"{count(pending, 'verdict')} will take effect at the next run.")
    empty = (report for report in review.reports() if not report["accepted"] + report["verify"])
    return found + [" ".join(["No links were found.", *report["notes"][:1]]) for report in empty]
