"""Date patterns such as `dd.MM.yyyy`, as Java and JavaScript's date-fns write them."""

import re

from quadflow.rdf.literals.moments import check_format

_CODES = {
    **dict.fromkeys(("yyyy", "y", "uuuu", "u"), "%Y"),
    **dict.fromkeys(("yy", "uu"), "%y"),
    **{letter * size: code for letter in "ML" for size, code in enumerate(["%m", "%m", "%b", "%B"], 1)},
    **{"dd": "%d", "d": "%d", "E": "%a", "EEE": "%a", "EEEE": "%A"},
    **{"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "m": "%M", "ss": "%S", "s": "%S", "a": "%p"},
    **{letter * size: "%z" for letter in "XxZ" for size in (1, 2, 3)},
    **{"S" * size: "%f" for size in range(1, 7)},
}


def strptime_format(pattern: str) -> str:
    """Raises `ValueError` for a pattern that has no such format."""

    def translate(token: re.Match[str]) -> str:
        if token[0] == "%":
            return "%%"
        if token[1] is not None:  # Quoted text. Two quotes alone stand for one.
            return (token[1] or "'").replace("%", "%%")
        if token[0] not in _CODES:
            raise ValueError(f"quadflow cannot express {token[0]!r} in the date format {pattern!r}")
        return _CODES[token[0]]

    return check_format(re.sub(r"'([^']*)'|([A-Za-z])\2*|%", translate, pattern))
