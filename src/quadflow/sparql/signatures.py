"""The functions that a query may call, and how many arguments each takes."""

import sys

from quadflow.rdf.vocabulary import XSD
from quadflow.rdf.xsd import INTEGER_RANGES

GEOF = "http://www.opengis.net/def/function/geosparql/"

AGGREGATES = ("COUNT", "SUM", "AVG", "MIN", "MAX", "SAMPLE", "GROUP_CONCAT")
# These give another value each time, so they must be computed once for each solution and where they stand.
VOLATILE = ("RAND", "UUID", "STRUUID", "BNODE")
MOMENT_TYPES = ("dateTime", "date", "time", "gYear", "gYearMonth", "gMonth", "gMonthDay", "gDay")
DURATION_TYPES = ("duration", "dayTimeDuration", "yearMonthDuration")
CASTS = ("string", "boolean", "decimal", "float", "double", *INTEGER_RANGES, *MOMENT_TYPES, *DURATION_TYPES)
RELATIONS = ("Equals", "Disjoint", "Intersects", "Touches", "Crosses", "Within", "Contains", "Overlaps")


def _taking(fewest: int, most: int, names: str) -> dict[str, range]:
    return dict.fromkeys(names.split(), range(fewest, most + 1))


ARGUMENTS = {
    **_taking(0, 0, "RAND NOW UUID STRUUID"),
    **_taking(0, 1, "BNODE"),
    **_taking(1, 1, "BOUND STR LANG DATATYPE IRI URI ISIRI ISURI ISBLANK ISLITERAL ISNUMERIC ABS CEIL FLOOR ROUND"),
    **_taking(1, 1, "STRLEN UCASE LCASE ENCODE_FOR_URI MD5 SHA1 SHA256 SHA384 SHA512"),
    **_taking(1, 1, "YEAR MONTH DAY HOURS MINUTES SECONDS TIMEZONE TZ"),
    **_taking(2, 2, "LANGMATCHES CONTAINS STRSTARTS STRENDS STRBEFORE STRAFTER STRLANG STRDT SAMETERM ADJUST"),
    **_taking(2, 3, "SUBSTR REGEX"),
    **_taking(3, 3, "IF"),
    **_taking(3, 4, "REPLACE"),
    **_taking(0, sys.maxsize - 1, "CONCAT COALESCE"),
    **{f"<{XSD}{name}>": range(1, 2) for name in CASTS},
    **{f"<{GEOF}sf{name}>": range(2, 3) for name in RELATIONS},
    f"<{GEOF}distance>": range(3, 4),
}
