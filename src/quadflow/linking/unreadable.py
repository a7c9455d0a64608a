"""Stopping a run that would miss links because a number, date or place is written in a way that no metric reads."""

from quadflow.core.messages import count, excerpt
from quadflow.errors import DataError
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.model import SIDES, Dialect, Linkage
from quadflow.linking.readers.paths import spell_compare
from quadflow.linking.reports import side_label

_DATE_ADVICE = (
    "If it is a spreadsheet's day number, set `dates: serial` on that side. In RDF, a date such as 25.03.2024 needs "
    "`dates: day-first`."
)
_ADVICE = {
    "wgs84": "A place is `LAT LONG` or `POINT(LONG LAT)` in degrees, with a minus sign for south and west.",
    "date": _DATE_ADVICE,
    "dateTime": _DATE_ADVICE,
}
_NUMBER_ADVICE = (
    "Cut a unit off with a transform such as `stripPostfix`. In RDF, a number such as 1,5 needs `decimal` on that side."
)


def refuse_unreadable(linkage: Linkage, scorer: Scorer) -> None:
    """A text without a digit, such as "unknown", hides no link, so it is only counted.

    Silk defines an unreadable value as far from all others, and its users' RDF has some as a rule. So under a Silk
    rule an RDF side stops the run only if most of its values are unreadable, unless the spec says `on_error: fail`.
    """
    if linkage.on_error == "skip":
        return
    for role in SIDES:
        is_silk = scorer.rule.dialect != Dialect.NATIVE
        is_lenient = is_silk and not linkage.sides[role].node and linkage.on_error is None
        for compare, measure in scorer.measures.items():
            rows = measure.unreadable(role)
            rows = rows[measure.texts[role].gather(rows).str.contains(r"\d").to_numpy()]
            if len(rows) <= (len(measure.texts[role]) / 2 if is_lenient else 0):
                continue
            first = int(rows[0])
            entity = scorer.sides[role].iris[int(measure.owners[role][first])]
            place = " A side of a Silk file takes such keys under `sources`." if is_silk else ""
            raise DataError(
                f"{spell_compare(compare, linkage.prefixes)} cannot read {count(len(rows), 'value')} in "
                f"{side_label(linkage, role)}, such as {excerpt(measure.texts[role][first])} of <{entity}>. "
                f"{_ADVICE.get(compare.metric, _NUMBER_ADVICE)}{place} To link without them, set `on_error: skip`."
            )
