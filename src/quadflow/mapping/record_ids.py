"""What a mapping's rules tell about the records of an incremental source."""

from collections.abc import Sequence

from quadflow.mapping.model import Blank, Clock, Field, Minted, Rule, Statement, find
from quadflow.records.paths import FACTS, FILE, ROW, FieldPath
from quadflow.records.replica import RecordIds


def implied_ids(rules: Sequence[Rule], may_list_versions: bool) -> RecordIds:
    """The fields that name a record's node probably identify the record, and `replace` says that records change.

    `may_list_versions` is for an API, which may be a log of changes where a query can ask for the present state.
    """
    candidates: list[list[FieldPath]] = []
    for rule in rules:
        paths = sorted({field.path for field in find(Field, rule.subject)}, key=lambda path: path.text)
        if paths and not rule.each and paths not in candidates and all(map(is_plain_key, paths)):
            candidates.append(paths)
    replaces = [rule.on_conflict == "replace" for rule in rules]
    # With one node and nothing but properties that replace each other, an earlier version has nothing to add.
    is_one_node = len(candidates) == 1 and all(replaces) and not any(rule.each or rule.when for rule in rules)
    return RecordIds(candidates, may_replace=any(replaces), latest_wins=may_list_versions and is_one_node)


def is_plain_key(path: FieldPath) -> bool:
    """Whether a path leads by names alone to a value that is in the record itself."""
    has_name = any(isinstance(step, str) for step in path.steps)
    return has_name and path.text not in FACTS and not path.counted


def is_divisible(rules: Sequence[Rule]) -> bool:
    """Whether mapping an import as several imports gives the same quads. Blank nodes belong to the whole import."""
    is_per_import = any(find(Blank, list(rules))) or any(minted.per_import for minted in find(Minted, list(rules)))
    return not (is_per_import or uses_position(rules))


def is_joinable(rules: Sequence[Rule]) -> bool:
    """Whether mapping several imports as one gives the same quads."""
    return is_divisible(rules) and all(field.path.text != FILE for field in find(Field, list(rules)))


def uses_position(rules: Sequence[Rule]) -> bool:
    """Whether a record's quads depend on where it stands in its file, as `$row` and blank nodes without a key do."""
    statements = [statement for rule in rules for statement in find(Statement, rule)]
    return (
        any(blank.text is None for blank in find(Blank, list(rules)))
        or any(statement.annotations and not statement.reifier for statement in statements)
        or any(field.path.text == ROW for field in find(Field, list(rules)))
    )


def is_repeatable(rules: Sequence[Rule]) -> bool:
    """Whether mapping the same record again gives the same quads."""
    return not any(find(Clock, list(rules)))
