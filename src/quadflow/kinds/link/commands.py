"""Commands for the results of link specs."""

import getpass
from collections.abc import Iterator
from enum import StrEnum
from itertools import dropwhile
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quadflow.cli.terminal import show, show_table, tell, write
from quadflow.cli.workspace import TerminalWorkspace
from quadflow.core.messages import count
from quadflow.errors import DataError, UsageError
from quadflow.rdf.vocabulary import lengthen

if TYPE_CHECKING:
    import polars as pl

    from quadflow.kinds.link.review import Review
    from quadflow.linking.explanations import InputValues, OperatorScore
    from quadflow.linking.reports import LinkReport

Name = Annotated[str, typer.Argument(metavar="NAME", help="A link spec.")]
Source = Annotated[str | None, typer.Argument(metavar="[A]", help="A source entity, as an IRI or a prefixed name.")]
Target = Annotated[str | None, typer.Argument(metavar="[B]", help="A target entity.")]
Link = Annotated[str | None, typer.Option(help="The id of an Interlink, if the Silk file has several.")]
_BAR = 40


class Band(StrEnum):
    ACCEPTED = "accepted"
    VERIFY = "verify"
    REJECTED = "rejected"


class PairFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    NTRIPLES = "ntriples"
    ALIGNMENT = "alignment"


def explain(name: Name, source: Source = None, target: Target = None, link: Link = None) -> None:
    """Show how a link spec scores two entities. Without them: the report of its last run."""
    review = _review(name)
    if source is None:
        wanted = review.names if link is None else [review.findings(link).state.report.link]
        for report in review.reports():
            if report.link in wanted:
                _show_report(report)
        if pending := review.pending():
            tell(f"{count(pending, 'verdict')} will take effect at the next run.")
        return
    explained = review.explain(*_pair(review, link, source, target), link)
    standing = {"verify": "waits for a verdict", None: f"no link: {explained.reason}"}.get(
        explained.band, explained.band
    )
    verdict = f" (verdict: {explained.verdict})" if explained.verdict else ""
    show(f"<{explained.source}>\n<{explained.target}>")
    show(f"score {explained.score:.6g}, {standing}{verdict}\n")
    show("\n".join(_operator_lines(explained.tree)))


def links(
    name: Name,
    band: Annotated[Band, typer.Option(help="Which pairs.")] = Band.ACCEPTED,
    format: Annotated[
        PairFormat, typer.Option(help="CSV has a column for verdicts, to fill in and import.")
    ] = PairFormat.TABLE,
    link: Link = None,
) -> None:
    """List the pairs of a link spec's last run with their scores: the best first, or those to judge first."""
    from quadflow.linking import link_files

    review = _review(name)
    pairs = review.in_band(band.value, link)
    if format == PairFormat.ALIGNMENT:
        write([link_files.alignment(pairs)])
    elif format == PairFormat.NTRIPLES:
        write([link_files.ntriples(link_files.as_quads(pairs, review.findings(link).state.selection.predicate))])
    elif format == PairFormat.CSV:
        columns = ["source", "predicate", "target", "score", "source_label", "target_label", "verdict"]
        _write_csv(review.labelled(pairs, link).select(columns))
    else:
        rows = review.labelled(pairs, link).select("score", "source", "target", "source_label", "target_label").rows()
        show_table(["score", "source", "target", "", ""], [(f"{score:.3f}", *rest) for score, *rest in rows])


def verdicts(
    name: Name,
    source: Source = None,
    target: Target = None,
    accept: Annotated[bool, typer.Option("--accept", help="A and B are linked, whatever they score.")] = False,
    reject: Annotated[bool, typer.Option("--reject", help="A and B are never linked.")] = False,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Their score decides again.")] = False,
    file: Annotated[
        Path | None, typer.Option("--import", exists=True, dir_okay=False, help="A CSV, Excel, Alignment or RDF file.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="That of the imported file, such as windows-1252.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of an imported workbook.")] = None,
    link: Link = None,
) -> None:
    """Record a verdict on two entities, or import a file of verdicts. With neither: print all as CSV."""
    choices = {"accept": accept, "reject": reject, None: withdraw}
    chosen = [verdict for verdict, is_chosen in choices.items() if is_chosen]
    if len(chosen) != (1 if source else 0) or (file and source):
        raise UsageError("Give two entities and one of --accept, --reject and --withdraw, or --import, or only a name.")
    review = _review(name)
    if file:
        total = _import_verdicts(review, file, {"encoding": encoding, "sheet": sheet}, link)
    elif source:
        review.record(*_pair(review, link, source, target), chosen[0], getpass.getuser(), link)
        total = 1
    else:
        _write_csv(review.verdicts.current())
        return
    tell(f"Recorded {count(total, 'verdict')}. The dataset follows at the next run of {name}.")


def _review(name: str) -> "Review":
    from quadflow.kinds.link.review import Review

    workspace = TerminalWorkspace()
    return Review(workspace.catalog, workspace.dataset_name(name))


def _pair(review: "Review", link: str | None, source: str, target: str | None) -> tuple[str, str]:
    if target is None:
        raise UsageError("Name two entities: one of the source, and one of the target.")
    prefixes = review.findings(link).state.prefixes
    return lengthen(source, prefixes), lengthen(target, prefixes)


def _write_csv(rows: "pl.DataFrame") -> None:
    from quadflow.records.reports import report_csv

    write([report_csv(rows)])


def _import_verdicts(review: "Review", file: Path, options: dict[str, str | None], link: str | None) -> int:
    from pydantic import ValidationError

    from quadflow.core.text import EncodingError, InputFile
    from quadflow.records.options import ReadOptions

    try:
        checked = ReadOptions.model_validate({key: value for key, value in options.items() if value})
    except ValidationError as error:
        raise UsageError(str(error.errors()[0]["ctx"]["error"])) from None
    try:
        return review.import_verdicts(InputFile(str(file), file, checked.encoding), checked, getpass.getuser(), link)
    except EncodingError as error:
        raise DataError(f"{error.finding} Name its encoding, as in `--encoding windows-1252`.") from None


def _show_report(report: "LinkReport") -> None:
    show(f"{report.link}: {report.accepted:,} accepted, {report.verify:,} to verify, {report.rejected:,} rejected")
    show(f"Plan: {report.plan}\nCandidates: {report.candidates:,} of {count(report.all_pairs, 'pair')}\n")
    rows: list[tuple[object, ...]] = []
    for side in report.sides:
        rows.append((side.name, side.entities, "", ""))
        for path in side.paths:
            rows.append((f"  {path.path}", path.entities, f"{path.entities / max(side.entities, 1):.1%}", path.values))
    show_table(["side and path", "entities", "coverage", "values"], rows)
    if highest := max(bin.pairs for bin in report.histogram):
        bins = dropwhile(lambda bin: not bin.pairs, report.histogram)
        bars = [(f"{bin.low:.2f} to {bin.high:.2f}", bin.pairs, "#" * ceil(bin.pairs * _BAR / highest)) for bin in bins]
        show()
        show_table(["score", "pairs", ""], bars)
    if report.estimated_precision is not None:
        show(f"\nEstimated precision {report.estimated_precision:.3f}")
    if quality := report.quality:
        show(
            f"\nPrecision {quality.precision:.3f}, recall {quality.recall:.3f}, F1 {quality.f1:.3f}: "
            f"{quality.right:,} right, {quality.wrong:,} wrong, {quality.missed:,} missed, "
            f"{quality.unjudged:,} not judged; {quality.unusable:,} reference links name absent entities."
        )
    if report.rule:
        show(f"\nThe model that was learned, as the keys that pin it:\n{report.rule}")
    for note in report.notes:
        show(f"\n{note}")


def _operator_lines(node: "OperatorScore") -> Iterator[str]:
    facts = []
    if node.distance is not None:
        facts.append(f"distance {node.distance:.6g}")
    if node.similarity is not None:
        facts.append(f"similarity {node.similarity:g}")
    if node.weight != 1:
        facts.append(f"weight {node.weight}")
    if node.required:
        facts.append("required")
    score = "missing" if node.score is None else f"{node.score:.6g}"
    yield f"{node.label}: {score} ({', '.join(facts)})" if facts else f"{node.label}: {score}"
    for child in node.children:
        yield from (f"  {line}" for line in _operator_lines(child))
    for side, values in [("source", node.source), ("target", node.target)]:
        if values:
            first, *others = _input_lines(values)
            yield from [f"  {side} {first}", *(f"       {line}" for line in others)]


def _input_lines(node: "InputValues") -> Iterator[str]:
    yield f"{node.label}: {', '.join(map(repr, node.values)) or 'no value'}"
    for inner in node.inputs:
        yield from (f"  {line}" for line in _input_lines(inner))
