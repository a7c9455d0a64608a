"""The features that a learned rule weighs. Pinned rules use these names. DAG parsing imports this."""

from quadflow.linking.model import FieldKind, LearnedRule

Feature = tuple[int, str]  # The number of a field, or `RECORD`, and a name.
RECORD = -1
STEPS = 255  # A similarity is kept in one byte.

_OF_VALUES = ("present", "equal", "rare", "trigrams", "edits")
RECORD_FEATURES = (
    *("fields", "trigrams", "contained", "words"),
    *("numbers_present", "numbers_contained", "numbers_shared"),
    *("codes_present", "codes_contained", "codes_shared"),
)


def field_features(kind: FieldKind, by_sound: bool) -> tuple[str, ...]:
    if kind == "place":
        return ("present", "near")
    if kind != "text":
        return (*_OF_VALUES, "near")
    return (*_OF_VALUES, "contained", "words", "consonants") if by_sound else (*_OF_VALUES, "contained", "words")


def features_of(rule: LearnedRule) -> list[Feature]:
    of_fields = [(n, name) for n, field in enumerate(rule.fields) for name in field_features(field.kind, rule.by_sound)]
    return [*of_fields, *((RECORD, name) for name in RECORD_FEATURES)]


def presence_of(feature: Feature) -> Feature | None:
    """The feature that says whether this one has values to compare, unless it always has."""
    number, name = feature
    if number != RECORD:
        return number, "present"
    return (RECORD, f"{name.partition('_')[0]}_present") if "_" in name else None
