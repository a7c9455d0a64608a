"""Codes for how a name sounds, in the variants that Silk has."""

import re
import string
from collections.abc import Callable, Iterable
from itertools import groupby

_SOUNDEX = dict(zip(string.ascii_uppercase, "01230120022455012623010202", strict=True))
_REFINED_SOUNDEX = dict(zip(string.ascii_uppercase, "01360240043788015936020505", strict=True))


def _rewriting(rules: dict[str, str | None]) -> Callable[[str], str]:
    """One pass from left to right, in which the first rule that fits wins. None keeps the letters."""
    pattern, codes = re.compile("|".join(f"({rule})" for rule in rules), re.DOTALL), list(rules.values())

    def coded(match: re.Match[str]) -> str:
        code = codes[(match.lastindex or 1) - 1]
        return match[0] if code is None else code

    return lambda text: pattern.sub(coded, text)


# fmt: off
_METAPHONE_START = _rewriting({"^a(?=e)|^[gkp](?=n)|^w(?=r)": "", "^wh": "w", "^x": "s"})
_METAPHONE = _rewriting({
    "^[aeiou]": None, "(?<=s)c(?=h)": "k", "cia|ch|sh|[st]i[ao]": "x", "d(?=g[eiy])|g[eiy]": "j",
    "[aeiou]|(?<=m)b$|(?<=s)c(?=[eiy])|g(?=h.|n$|ned$)|(?<=c)k|t(?=ch)|[^a-z]": "",
    "(?<=[aeiou])h(?![aeiou])|[wy](?![aeiou])": "",
    "c(?=[eiy])|z": "s", "[cgq]": "k", "d": "t", "ph|v": "f", "th": "0", "x": "ks",
})
_NYSIIS_RULES: dict[str, str | None] = {
    "ev": "af", "[aeiou]": "a", "kn|m": "n", "k": "c", "ph": "f", "q": "g", "sch|z": "s",
    "(?<=[^aeiou])h|(?<=.)h(?=[^aeiou])|(?<=[aeiou])w|[^a-z]": "",
}
_NYSIIS_START = {"kn": "nn", "k": "c", "mac": "mc", "ph": "ff", "pf": "ff", "sch": "ss"}
_NYSIIS = _rewriting(_NYSIIS_RULES)
_REFINED_NYSIIS_ENDS = _rewriting({
    "^mac": "mc", "^pf": "f", "[nr]d$|[dnr]t$": "d", "[eiy]e$": "y", "ex$": "ec", "ix$": "ic",
})
_REFINED_NYSIIS = _rewriting({
    "^[aeioumqz]": None, **_NYSIIS_RULES, "dg": "g", "ght": "gt", "sh": "s", "wr": "r",
    "(?<=.)yw(?=.)": "a", "yw": "y", "(?<=.)y(?=.)": "a",
})
# fmt: on


def soundex(value: str) -> str:
    letters = re.sub("[^A-Z]", "", value.upper())
    codes = _runs(_SOUNDEX[letter] for letter in letters[:1] + re.sub("[HW]", "", letters[1:]))
    return (letters[0] + codes[1:].replace("0", "") + "000")[:4] if letters else ""


def refined_soundex(value: str) -> str:
    letters = re.sub("[^A-Z]", "", value.upper())
    return letters[:1] + _runs(_REFINED_SOUNDEX[letter] for letter in letters)


def metaphone(value: str) -> str:
    return _METAPHONE(re.sub(r"([^c])\1+", r"\1", _METAPHONE_START(_word(value))))


def nysiis(value: str) -> str:
    word = _word(value)
    end = "d" if re.search("[nr]d$|[dnr]t$", word) else "y" if word.endswith(("ee", "ie")) else ""
    word = word[:-2] if end else word
    start = next((start for start in _NYSIIS_START if word.startswith(start)), word[:1])
    code = _NYSIIS_START.get(start, start) + _NYSIIS(word.removeprefix(start)) + end
    return code[:1] + _runs(re.sub("ay$", "y", code[1:].rstrip("as")))


def refined_nysiis(value: str) -> str:
    word = _word(value)
    code = _REFINED_NYSIIS(_REFINED_NYSIIS_ENDS(word[:1] + word[1:].rstrip("sz")))
    return _runs(code[:1] + re.sub("ay$", "y", code[1:].rstrip("a")))


def _word(value: str) -> str:
    """What does not start with a letter has no code."""
    return value.lower() if re.match("[A-Za-z]", value) else ""


def _runs(codes: Iterable[str]) -> str:
    return "".join(code for code, _ in groupby(codes))
