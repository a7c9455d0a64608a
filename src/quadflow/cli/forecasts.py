"""A dry run's findings, for a terminal and for a pull request."""

from collections.abc import Iterator, Mapping, Sequence

from quadflow.cli.terminal import show, table_lines, tell
from quadflow.core.markdown import fenced, plain
from quadflow.core.messages import count, cut, listing
from quadflow.core.redaction import redacted
from quadflow.datasets.difference import Difference
from quadflow.runtime.dry_run import Forecast
from quadflow.runtime.ordered_runs import NotRunError
from quadflow.sparql.notation import Notation
from quadflow.specs.plan import Status

_VERDICTS = {
    Status.UNCHANGED: "unchanged",
    Status.COMMITTED: "would change",
    Status.HELD: "would hold parts",
    Status.UNKNOWN: "not known",
}
_COLUMNS = ["class", "property", "added", "removed"]
_MOST_TALLIES = 30
_MOST_LINES = 40  # Of samples; and in Markdown of any block, since a comment on a pull request has a limited size.
_LONGEST_LINE = 300


def show_forecast(forecast: Forecast, notation: Notation) -> None:
    summary = _summary(forecast)
    show(f"{forecast.name}: {_verdict(forecast)}{f' ({summary})' if summary else ''}")
    lines = []
    if forecast.difference and forecast.difference.tallies:
        lines += [
            *table_lines(_COLUMNS, _rows(forecast.difference, notation)),
            *_samples(forecast.difference, notation),
        ]
    lines += (line for details in forecast.details for line in details.split("\n"))
    if forecast.gates:
        lines.append(f"gates: {_gates(forecast)}")
    for line in [*lines, *_caveats(forecast)]:
        show(f"  {line}".rstrip())
    for line in forecast.held:
        tell(f"  {line}")
    if failure := _failure(forecast):
        tell(failure)


def as_markdown(
    forecasts: Sequence[Forecast], broken: Mapping[str, Exception], left_out: Sequence[str], notation: Notation
) -> str:
    """Whatever comes from data stands in code, where it can neither mention people nor load images."""
    rows: list[list[object]] = [[_code(name), "**broken spec**", "", "", ""] for name in broken]
    for forecast in forecasts:
        verdict, changed = _verdict(forecast), forecast.difference
        figures = [changed.added, changed.removed] if changed else ["", ""]
        rows.append([_code(forecast.name), f"**{verdict}**" if forecast.error else verdict, *figures, _gates(forecast)])
    rows += [[_code(name), "left out: it writes to a remote target", "", "", ""] for name in left_out]
    blocks = ["## Dry run", _table(["spec", "result", "added", "removed", "gates"], rows)]
    for name, error in broken.items():
        blocks += [f"### {_code(name)}: broken spec", _block(redacted(str(error)), "text")]
    for forecast in forecasts:
        if forecast.status != Status.UNCHANGED or forecast.assumes_unchanged:
            blocks += _section(forecast, notation)
    return "\n\n".join(blocks)


def _section(forecast: Forecast, notation: Notation) -> Iterator[str]:
    yield f"### {_code(forecast.name)}: {_verdict(forecast)}"
    if message := "\n".join(filter(None, [_summary(forecast), *forecast.held, _failure(forecast)])):
        yield _block(message, "text")
    yield from map(plain, _caveats(forecast))
    if forecast.difference and forecast.difference.tallies:
        rows = _rows(forecast.difference, notation)
        yield _table(_COLUMNS, [[_code(cell) if isinstance(cell, str) else cell for cell in row] for row in rows])
        yield _block("\n".join(_samples(forecast.difference, notation)), "diff")
    for details in forecast.details:
        yield _block(details, "diff")


def _verdict(forecast: Forecast) -> str:
    if forecast.status:
        return _VERDICTS[forecast.status]
    return "would not run" if isinstance(forecast.error, NotRunError) else "would fail"


def _failure(forecast: Forecast) -> str:
    return "" if isinstance(forecast.error, NotRunError | None) else str(forecast.error)


def _summary(forecast: Forecast) -> str:
    if isinstance(forecast.error, NotRunError):
        return f"it reads {forecast.error.source}"
    changed = forecast.difference
    if not (changed and changed.tallies):
        return forecast.summary
    figures = f"{count(changed.added, 'statement')} added, {changed.removed:,} removed"
    return "; ".join(filter(None, [figures, forecast.summary]))


def _gates(forecast: Forecast) -> str:
    return ", ".join(f"{name} {'passed' if passes else 'STOPS it'}" for name, passes in forecast.gates.items())


def _caveats(forecast: Forecast) -> list[str]:
    names = forecast.assumes_unchanged
    return [f"This holds only if {listing(names)} would not change, which is not known."] if names else []


def _rows(changed: Difference, notation: Notation) -> list[list[object]]:
    rows: list[list[object]] = [
        [listing(map(notation, tally.classes), 3) or "(none)", notation(tally.property), tally.added, tally.removed]
        for tally in changed.tallies[:_MOST_TALLIES]
    ]
    rest = Difference(changed.tallies[_MOST_TALLIES:])
    if rest.tallies:
        rows.append([f"({len(rest.tallies):,} more)", "...", rest.added, rest.removed])
    return rows


def _samples(changed: Difference, notation: Notation) -> list[str]:
    shown = changed.samples[: _MOST_LINES - 1]
    lines = [_cut(" ".join(["+" if sample.is_added else "-", *map(notation, sample.terms), "."])) for sample in shown]
    more = changed.added + changed.removed - len(shown)
    return [*lines, f"... and {more:,} more"] if more else lines


def _cut(line: str) -> str:
    return cut(line, _LONGEST_LINE)


def _block(text: str, language: str) -> str:
    lines = text.split("\n")
    if len(lines) > _MOST_LINES:  # A list of changes starts with the removals, and ends with the additions.
        half = _MOST_LINES // 2
        lines = [*lines[:half], f"... {count(len(lines) - 2 * half, 'line')} left out", *lines[-half:]]
    return fenced("\n".join(map(_cut, lines)), language)


def _code(name: str) -> str:
    """A name or an IRI. What could end the code or its table's cell is spelled as in an IRI."""
    return f"`{_cut(name).replace('`', '%60').replace('|', '%7C').replace(chr(10), '%0A')}`"


def _table(header: list[str], rows: list[list[object]]) -> str:
    ruler = ["--:" if name in ("added", "removed") else "---" for name in header]
    texts = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ruler, *texts])
