"""The metrics, transforms and aggregators, with their settings under Silk's names."""

import codecs
import math
import unicodedata
from collections.abc import Mapping
from typing import Any

from quadflow.core.messages import suggest
from quadflow.linking.model import Setting, Settings

# A value is a setting's default. A type stands where there is none.
Signature = Mapping[str, Setting | type]

METRICS: dict[str, Signature] = {
    "equality": {},
    "inequality": {},
    "relaxedEquality": {},
    "levenshtein": {},
    "levenshteinDistance": {},
    "jaro": {},
    "jaroWinkler": {},
    "qGrams": {"q": 2},
    "jaccard": {},
    "dice": {},
    "softjaccard": {"maxDistance": 1},
    "tfidf": {},
    "num": {},
    "numericEquality": {"precision": 0.0},
    "lowerThan": {"orEqual": False},
    "greaterThan": {"orEqual": False},
    "date": {"requireMonthAndDay": False},
    "dateTime": {},
    "wgs84": {"unit": "km"},
}
# The distances of these metrics have no upper end, so a similarity needs a scale. The values are Silk's names for it.
UNBOUNDED = {
    "levenshteinDistance": "maxDistance",
    "num": "maxDistance",
    "date": "maxDays",
    "dateTime": "maxSeconds",
    "wgs84": "threshold",
}
SET_METRICS = {"jaccard", "dice", "softjaccard"}  # They compare all of an entity's values at once.
ASYMMETRIC = {"lowerThan", "greaterThan", "softjaccard"}
METRES = {"km": 1000, "kilometer": 1000, "m": 1, "meter": 1}

TRANSFORMS: dict[str, Signature] = {
    "lowerCase": {},
    "upperCase": {},
    "capitalize": {"allWords": False},
    "trim": {},
    "replace": {"search": str, "replace": ""},
    "regexReplace": {"regex": str, "replace": ""},
    "regexExtract": {"regex": str, "extractAll": False},
    "stripPrefix": {"prefix": str},
    "stripPostfix": {"postfix": str},
    "stripUriPrefix": {"decodeUnderscoresToSpaces": True},
    "substring": {"beginIndex": 0, "endIndex": 0, "stringMustBeInRange": True},
    "untilCharacter": {"untilCharacter": str},
    "numReduce": {"keepPunctuation": True},
    "alphaReduce": {},
    "removeSpecialChars": {},
    "removeBlanks": {},
    "removeParentheses": {},
    "normalizeChars": {},
    "convertCharset": {"sourceCharset": "ISO-8859-1", "targetCharset": "UTF-8"},
    "tokenize": {"regex": r"\s"},
    "sortWords": {"splitRegex": r"\s+", "glue": " "},
    "stem": {},
    "soundex": {"refined": True},
    "filterByRegex": {"regex": str, "negate": False},
    "filterByLength": {"min": 0, "max": 2**31 - 1},
    "removeValues": {"blacklist": str},
    "removeEmptyValues": {},
    "removeDuplicates": {},
    "merge": {},
    "concat": {"glue": "", "missingValuesAsEmptyStrings": False},
    "concatMultiValues": {"glue": ""},
    "constant": {"value": ""},
    "defaultValue": {"value": str},
}

AGGREGATORS: dict[str, Signature] = {
    "average": {},
    "min": {},
    "max": {},
    "geometricMean": {},
    "quadraticMean": {},
    "firstNonEmpty": {},
    "negate": {},
    "scale": {"factor": 1.0},
    "handleMissingValues": {"defaultValue": -1.0},
}
UNARY = {"negate", "scale", "handleMissingValues"}

_RANGES = {"q": (1, 16), "factor": (0, 1), "defaultValue": (-1, 1), "maxDistance": (0, 1000), "precision": (0, 1e300)}
_KINDS = {"metric": METRICS, "transform": TRANSFORMS, "aggregator": AGGREGATORS}


def settings_for(kind: str, name: str, given: Mapping[str, str], *, strict: bool = False) -> Settings:
    """Every setting of a metric, transform or aggregator. Silk ignores unknown ones; `strict` does not."""
    known = _KINDS[kind]
    if name not in known:
        raise ValueError(f"there is no {kind} {name!r}.{suggest(name, known)}")
    signature = known[name]
    unknown = [key for key in given if key not in signature]
    if strict and unknown:
        raise ValueError(f"{name} has no setting {unknown[0]!r}.{suggest(unknown[0], signature)}")
    settings: dict[str, Any] = {}
    for key, default in signature.items():
        if key in given:
            settings[key] = _setting(key, given[key], default if isinstance(default, type) else type(default))
        elif isinstance(default, type):
            raise ValueError(f"{name} needs the setting {key!r}.")
        else:
            settings[key] = default
    _check_patterns(name, settings)
    return tuple(settings.items())


def number(key: str, text: str, low: float = -math.inf, high: float = math.inf) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{key} is {text!r}, which is not a number.")
    if not low <= value <= high:
        raise ValueError(f"{key} is {text}, but must be {f'at least {low:g}' if value < low else f'at most {high:g}'}.")
    return value


def whole_number(key: str, text: str, low: float = -(2**31), high: float = 2**31) -> int:
    if not (value := number(key, text, low, high)).is_integer():
        raise ValueError(f"{key} is {text}, but must be a whole number.")
    return int(value)


def flag(key: str, text: str) -> bool:
    if text.strip().lower() not in ("true", "false"):
        raise ValueError(f"{key} is {text!r}. Write true or false.")
    return text.strip().lower() == "true"


def _setting(key: str, text: str, kind: type) -> Setting:
    if kind is bool:
        return flag(key, text)
    if kind is not str:
        return (whole_number if kind is int else number)(key, text, *_RANGES.get(key, ()))
    if key == "unit" and text not in METRES:
        raise ValueError(f"{text!r} is not a unit.{suggest(text, METRES)}")
    if key.endswith("Charset"):
        try:
            "x".encode(codecs.lookup(text).name)
        except LookupError:
            raise ValueError(f"{text!r} is not a character set.") from None
    return unicodedata.normalize("NFC", text)  # As the values are that it is held against.


def _check_patterns(name: str, settings: dict[str, Any]) -> None:
    if (pattern := settings.get("regex", settings.get("splitRegex"))) is not None:
        from quadflow.core import java_regex as java  # Most specs need no pattern engine.

        compiled = java.compiled(pattern)
        if name == "regexReplace":
            compiled.replacement(settings["replace"])
