"""Compiling users' regular expressions."""

import regex

# The library spells out every repeat that must match, so `a{999999999}` would take all memory.
MOST_SPELLED_OUT = 100_000
_PIECE = regex.compile(r"\\[pPxN]\{\w*\}|\\.|\[(?:[^\]\[\\]|\\.)*+\]|\{(?P<least>[0-9]+)(?:,[0-9]*)?\}|.", regex.S)


def compile_pattern(translated: str, written: str) -> "regex.Pattern[str]":
    """Raises `ValueError`, which quotes the pattern as it was written."""
    if _is_too_large(translated):
        raise ValueError(f"{written!r} has more than {MOST_SPELLED_OUT:,} pieces with its repeats, which is the limit.")
    try:
        return regex.compile(translated, regex.V1, cache_pattern=False)
    except RecursionError:
        raise ValueError(f"{written!r} is nested too deeply.") from None
    except Exception as error:  # Some malformed patterns give the library's inner errors rather than its own.
        raise ValueError(f"{written!r} is not a regular expression: {getattr(error, 'msg', 'malformed')}.") from None


def _is_too_large(pattern: str) -> bool:
    total = last = 0
    starts: list[int] = []
    for piece in _PIECE.finditer(pattern):
        if piece["least"] or piece[0] == "+":
            added = last * int((piece["least"] or "1").lstrip("0")[:9] or 0)
            total, last = total + added, last + added
        elif piece[0] == "(":
            starts.append(total)
        elif piece[0] == ")" and starts:
            last = total - starts.pop()
        else:
            total, last = total + 1, 1
        if total > MOST_SPELLED_OUT:
            return True
    return False
