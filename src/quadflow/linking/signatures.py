"""The metrics, transforms and aggregators, with their settings under Silk's names."""

import codecs
import math
import unicodedata
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote_plus

from quadflow.core.messages import suggest
from quadflow.linking.model import Setting, Settings
from quadflow.mapping.date_patterns import strptime_format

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
    "startsWith": {"reverse": False, "minLength": 2, "maxLength": 2**31 - 1},
    "isSubstring": {"reverse": False},
    "substring": {"granularity": 3},
    "cosine": {},
    "tokenwiseDistance": {
        "metricName": "levenshtein",
        "ignoreCase": True,
        "splitRegex": r"[\s\d\p{Punct}]+",
        "stopwords": "",
        "stopwordWeight": 0.01,
        "nonStopwordWeight": 0.1,
        "matchThreshold": 0.0,
        "orderingImpact": 0.0,
        "adjustByTokenLength": False,
        "useIncrementalIdfWeights": False,
    },
    "constantDistance": {"value": 1.0},
    "constant": {"value": 1.0},  # Its earlier name.
    "insideNumericInterval": {"separator": "—|–|-"},
    "num": {},
    "numericEquality": {"precision": 0.0},
    "lowerThan": {"orEqual": False, "reverse": False, "order": "Autodetect"},
    "greaterThan": {"orEqual": False, "reverse": False, "order": "Autodetect"},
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
ASYMMETRIC = {"lowerThan", "greaterThan", "softjaccard", "startsWith", "isSubstring"}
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
    "constantUri": {"value": str},
    "defaultValue": {"value": str},
    "camelCase": {"isDromedary": False},
    "camelcasetokenizer": {},
    "urlEncode": {"encoding": "UTF-8"},
    "metaphone": {},
    "NYSIIS": {"refined": True},
    "map": {"map": str, "default": str},
    "parseDate": {"format": "dd-MM-yyyy"},
    "getValueByIndex": {"index": int, "emptyStringToEmptyResult": False},
    "sort": {},
    "count": {},
    "aggregateNumbers": {"operator": str},
    "numOperation": {"operator": str},
    "concatPairwise": {"glue": ""},
    "coalesce": {},
    "ifExists": {},
    "ifContains": {"search": str},
    "ifMatchesRegex": {"regex": str, "negate": False},
    "containsAnyOf": {},
    "containsAllOf": {},
}
# The fewest and the most inputs of the transforms that do not take one or more.
_INPUTS = {
    **dict.fromkeys(["constant", "constantUri", "defaultValue"], (0, math.inf)),
    **dict.fromkeys(["ifExists", "ifContains", "ifMatchesRegex"], (2, 3)),
    **dict.fromkeys(["containsAnyOf", "containsAllOf"], (2, 2)),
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
_RANGES |= dict.fromkeys(["stopwordWeight", "nonStopwordWeight", "matchThreshold", "orderingImpact"], (0, 1))
_RANGES |= {"maxLength": (0, 2**31), "value": (0, 1e300)}
_CHOICES = {
    ("tokenwiseDistance", "metricName"): ["levenshtein", "jaro", "jaroWinkler"],
    **{(name, "order"): ["Autodetect", "Alphabetical", "Numerical"] for name in ("lowerThan", "greaterThan")},
    ("aggregateNumbers", "operator"): ["+", "*", "min", "max", "average"],
    ("numOperation", "operator"): ["+", "-", "*", "/"],
}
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
    _check(name, settings)
    return tuple(settings.items())


def check_inputs(transform: str, inputs: int) -> None:
    fewest, most = _INPUTS.get(transform, (1, math.inf))
    if not inputs and fewest == 1:
        raise ValueError(f"{transform} has no input.")
    if not fewest <= inputs <= most:
        raise ValueError(
            f"{transform} takes {fewest}{f' or {most}' if most > fewest else ''} inputs, but has {inputs}."
        )


def string_map(text: str) -> dict[str, str]:
    """Silk writes one as `key:value,key:value`, each encoded as in a form."""
    entries = [entry.split(":") for entry in text.split(",") if text.strip()]
    if odd := [entry for entry in entries if len(entry) != 2]:
        raise ValueError(f"{':'.join(odd[0])!r} is not a key and its value, as in `A:1,B:2`.")
    return {unquote_plus(key): unquote_plus(value) for key, value in entries}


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
    if key.endswith("Charset") or key == "encoding":
        try:
            "x".encode(codecs.lookup(text).name)
        except LookupError:
            raise ValueError(f"{text!r} is not a character set.") from None
    return unicodedata.normalize("NFC", text)  # As the values are that it is held against.


def _check(name: str, settings: dict[str, Any]) -> None:
    for key, value in settings.items():
        if value not in (choices := _CHOICES.get((name, key), [value])):
            raise ValueError(f"{key} is {value!r}, but must be one of {', '.join(choices)}.")
    if settings.get("useIncrementalIdfWeights"):
        raise ValueError("under useIncrementalIdfWeights, Silk's scores depend on the order of its work. Use tfidf.")
    if name == "map":
        string_map(settings["map"])
    if name == "parseDate":
        strptime_format(settings["format"])
    if (pattern := settings.get("regex", settings.get("splitRegex", settings.get("separator")))) is not None:
        from quadflow.core import java_regex as java  # Most specs need no pattern engine.

        compiled = java.compiled(pattern)
        if name == "regexReplace":
            compiled.replacement(settings["replace"])
