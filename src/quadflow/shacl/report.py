"""The results of a validation: as a summary for people, as a table, and as the standard's report."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from quadflow.core.messages import count, cut, listing
from quadflow.rdf.terms import text_of
from quadflow.rdf.vocabulary import RDF_TYPE, XSD, worth_declaring
from quadflow.rdf.writing import document
from quadflow.records.reports import report_csv
from quadflow.shacl.data import DataGraph
from quadflow.shacl.parts import with_parts
from quadflow.shacl.paths import path_triples
from quadflow.shacl.shapes import SH, Constraint, ShaclShape, ShaclShapes, SparqlConstraint, sh
from quadflow.sparql.algebra import Term
from quadflow.sparql.functions.column import Column
from quadflow.sparql.functions.values import Text, term_of

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("severity", "focus", "path", "value", "message", "constraint", "shape", "dataset", "part")
_RESULTS = pl.Schema({"focus": pl.String(), "path": pl.String(), "value": pl.String(), "messages": pl.List(pl.String)})
_KEY = pl.Schema({"root": pl.String(), "shape": pl.String(), "constraint": pl.Int32()})
NO_RESULTS = pl.DataFrame(schema={**_RESULTS, **_KEY})
_GROUPS_SHOWN, _EXAMPLES_SHOWN, _LONGEST_TERM, _LONGEST_MESSAGE = 20, 3, 200, 300
_SLICE_ROWS = 100_000
_REPORT = "_:report"
# Readers of a table go by these names, so they do not depend on the prefixes.
_SEVERITIES = {sh(name): name for name in ("Violation", "Warning", "Info")}


class Finding:
    """The results of one constraint, as a frame of terms. A null `path` or `messages` stands for the SHACL shape's."""

    def __init__(self, root: ShaclShape, shape: ShaclShape, constraint: Constraint, results: pl.DataFrame) -> None:
        """`root` is the SHACL shape whose targets led to the constraint."""
        self.root, self.shape, self.constraint = root, shape, constraint
        self.results = results.match_to_schema(_RESULTS, missing_columns="insert")
        self.is_warning = shape.severity in (sh("Warning"), sh("Info"))
        self.messages = list(shape.messages) or [term_of(Text(constraint.explanation))]

    @property
    def key(self) -> tuple[Term, Term, int]:
        return self.root.term, self.shape.term, self.shape.constraints.index(self.constraint)


def findings_in(results: pl.DataFrame, shapes: ShaclShapes) -> list[Finding]:
    """The findings behind `ValidationReport.results`."""
    by_term, findings = shapes.by_term, []
    for (root, shape, number), rows in results.group_by(list(_KEY)):
        findings.append(Finding(by_term[root], by_term[shape], by_term[shape].constraints[number], rows.drop(_KEY)))
    return findings


def _merged(findings: list[Finding], shapes: ShaclShapes) -> list[Finding]:
    """One for each root and constraint, in the order of the SHACL shapes, however their results were come by."""
    places = {term: place for place, term in enumerate(shapes.by_term)}
    groups: dict[tuple[int, int, int], list[Finding]] = {}
    for finding in findings:
        if finding.results.height:
            root, shape, number = finding.key
            groups.setdefault((places[root], places[shape], number), []).append(finding)
    return [
        Finding(group[0].root, group[0].shape, group[0].constraint, pl.concat(finding.results for finding in group))
        for _, group in sorted(groups.items())
    ]


@dataclass(frozen=True)
class _Share:
    """Those results of a finding that stand under one heading of the summary."""

    finding: Finding
    results: pl.DataFrame


@dataclass(frozen=True, order=True)
class _Heading:
    is_warning: bool
    constraint: str


class ValidationReport:
    """`str` gives a summary. Parts are looked up only for the results that are shown, when they are shown."""

    def __init__(self, shapes: ShaclShapes, data: DataGraph, findings: list[Finding]) -> None:
        self._shapes, self._data, self._notation = shapes, data, shapes.notation
        self._findings = _merged(findings, shapes)
        self.empty_classes = sorted(data.empty_classes)
        self.violations = sum(finding.results.height for finding in findings if not finding.is_warning)
        self.warnings = sum(finding.results.height for finding in findings if finding.is_warning)

    @property
    def passed(self) -> bool:
        """Whether there is no violation. Warnings do not count, though they do for the standard's sh:conforms."""
        return not self.violations

    def __str__(self) -> str:
        files = listing(self._shapes.files)
        if self.violations:
            return "\n".join([f"The data has {count(self.violations, 'violation')} of {files}:", *self.details])
        return "\n".join([f"The data passes {files}{', with remarks:' if self.details else '.'}", *self.details])

    __repr__ = __str__

    @cached_property
    def details(self) -> list[str]:
        """The lines of the summary below its first."""
        groups: dict[_Heading, list[_Share]] = {}
        for finding in self._findings:
            for path, results in _by_path(finding.results):
                shown = path or finding.shape.path
                where = f" on {self._notation(shown)}" if shown else ""
                heading = _Heading(finding.is_warning, self._constraint_name(finding) + where)
                groups.setdefault(heading, []).append(_Share(finding, results))
        sizes = {heading: sum(share.results.height for share in shares) for heading, shares in groups.items()}
        ranked = sorted(groups, key=lambda heading: (heading.is_warning, -sizes[heading], heading))
        lines = []
        for heading in ranked[:_GROUPS_SHOWN]:
            noun = "warning" if heading.is_warning else "violation"
            lines += [f"  {count(sizes[heading], noun)} of {heading.constraint}", *self._examples(groups[heading])]
        if rest := ranked[_GROUPS_SHOWN:]:
            lines.append(f"  ... and {count(sum(map(sizes.__getitem__, rest)), 'result')} of other constraints")
        if empty := sorted(map(self._name, self.empty_classes)):
            lines.append(f"  Nothing in the data is of the target class {listing(empty)}.")
        return lines + [f"  {remark}" for remark in self._shapes.remarks]

    def results(self) -> pl.DataFrame:
        """The results as terms, from which a validation by the same SHACL shapes can go on after a change."""
        pieces = [NO_RESULTS]
        for finding in self._findings:
            key = (pl.lit(value, _KEY[name]).alias(name) for name, value in zip(_KEY, finding.key, strict=True))
            pieces.append(finding.results.with_columns(key))
        return pl.concat(pieces)

    def frame(self) -> pl.DataFrame:
        """A row of texts for each result."""
        return pl.concat([pl.DataFrame(schema=dict.fromkeys(COLUMNS, pl.String)), *self._frames()])

    def table(self) -> "pd.DataFrame":
        import pandas as pd  # The command does without it.

        return pd.DataFrame(self.frame().to_dict(as_series=False), dtype="string")

    def csv(self) -> Iterator[bytes]:
        yield report_csv(pl.DataFrame(schema=dict.fromkeys(COLUMNS, pl.String)))
        for frame in self._frames():
            yield from (report_csv(rows, header=False) for rows in frame.iter_slices(_SLICE_ROWS))

    def turtle(self) -> Iterator[bytes]:
        return document(self._triples(), "turtle", worth_declaring(self._notation.prefixes) | {"sh": SH})

    def _examples(self, shares: list[_Share]) -> Iterator[str]:
        room = _EXAMPLES_SHOWN
        for share in shares:
            if not room:
                return
            first = share.results.bottom_k(room, by=["focus", "value"]).sort("focus", "value")
            room -= first.height
            for result in self._located(share.finding, first).iter_rows(named=True):
                found = "" if result["value"] in (None, result["focus"]) else f" has {self._name(result['value'])}"
                message = " ".join(text_of(result["message"]).split())[:_LONGEST_MESSAGE]
                place = f" ({result['dataset']}: {result['part']})" if result["dataset"] else ""
                yield f"    {self._name(result['focus'])}{found}: {message}{place}"

    def _located(self, finding: Finding, results: pl.DataFrame) -> pl.DataFrame:
        results = results.with_columns(message=pl.col("messages").list.first().fill_null(finding.messages[0]))
        return with_parts(results.drop("messages"), finding.shape, finding.constraint, finding.root.targets, self._data)

    def _frames(self) -> Iterator[pl.DataFrame]:
        for finding in sorted(self._findings, key=lambda finding: finding.is_warning):
            shape, rows = finding.shape, self._located(finding, finding.results.sort("focus", "path", "value"))
            rows = rows.with_columns(
                Column(rows[name]).text_or_label.alias(name) for name in ("focus", "path", "value", "message")
            )
            path = text_of(shape.path) if isinstance(shape.path, str) else shape.path and self._notation(shape.path)
            yield rows.with_columns(
                severity=pl.lit(_SEVERITIES.get(shape.severity) or self._name(shape.severity)),
                path=pl.col("path").fill_null(pl.lit(path, pl.String)),
                constraint=pl.lit(self._constraint_name(finding)),
                shape=pl.lit(shape.name),
            ).select(COLUMNS)

    def _triples(self) -> Iterator[pl.DataFrame]:
        conforms = f'"{"false" if self._findings else "true"}"^^<{XSD}boolean>'
        head = {"s": _REPORT, "p": [RDF_TYPE, sh("conforms")], "o": [sh("ValidationReport"), conforms]}
        yield pl.DataFrame(head)
        start = 0
        for finding in self._findings:
            for rows in finding.results.iter_slices(_SLICE_ROWS):
                yield _result_triples(finding, rows.with_row_index("number", start))
                start += rows.height

    def _constraint_name(self, finding: Finding) -> str:
        return self._name(finding.constraint.component).removesuffix("ConstraintComponent")

    def _name(self, term: Term) -> str:
        text = "a blank node" if term.startswith("_:") else self._notation.term(term)
        return cut(text, _LONGEST_TERM)


def _by_path(results: pl.DataFrame) -> Iterator[tuple[Term | None, pl.DataFrame]]:
    if not results["path"].count():
        yield None, results
        return
    for (path,), rows in results.group_by("path"):
        yield path, rows


def _result_triples(finding: Finding, rows: pl.DataFrame) -> pl.DataFrame:
    shape, constraint = finding.shape, finding.constraint
    node = pl.format("_:r{}", "number")

    def term(text: Term | None) -> pl.Expr:
        return pl.lit(text, pl.String)

    def path_node(text: Term | None) -> pl.Expr:
        """Each result has its own copy of a path's blank nodes."""
        return node + text[2:] if text and text.startswith("_:") else term(text)

    def triples(subject: pl.Expr, predicate: Term, value: pl.Expr, among: pl.DataFrame = rows) -> pl.DataFrame:
        return among.with_columns(s=subject, p=pl.lit(predicate), o=value).select("s", "p", "o").drop_nulls()

    path, description = path_triples(shape.path) if shape.path else (None, [])
    messages = rows.with_columns(pl.col("messages").fill_null(pl.lit(finding.messages))).explode("messages")
    on_shape_path = rows.filter(pl.col("path").is_null())
    properties = {
        RDF_TYPE: term(sh("ValidationResult")),
        sh("focusNode"): pl.col("focus"),
        sh("resultPath"): pl.coalesce("path", path_node(path)),
        sh("value"): pl.col("value"),
        sh("resultSeverity"): term(shape.severity),
        sh("sourceShape"): term(shape.term),
        sh("sourceConstraintComponent"): term(constraint.component),
        sh("sourceConstraint"): term(constraint.source if isinstance(constraint, SparqlConstraint) else None),
    }
    return pl.concat(
        [
            triples(term(_REPORT), sh("result"), node),
            triples(node, sh("resultMessage"), pl.col("messages"), messages),
            *(triples(node, predicate, value) for predicate, value in properties.items()),
            *(triples(path_node(s), p, path_node(o), on_shape_path) for s, p, o in description),
        ]
    )
