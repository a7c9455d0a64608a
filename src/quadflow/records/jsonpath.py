"""JSONPath by RFC 9535, and in the looser spellings that mappings use, such as `name` or `$.[*]`."""

import json
import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from quadflow.records.paths import Children, FieldPath, Query, Spread, Step

if TYPE_CHECKING:
    from jsonpath import JSONPathEnvironment

_BRACKET_OR_QUOTE = re.compile(r"""[\[\]]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_DOTTED_NAME = re.compile(r"(?<=\.)[^.]+")


@lru_cache(maxsize=4096)
def json_path(text: str, *, enters_lists: bool = False) -> FieldPath:
    """Raises `ValueError` for a text that is no JSONPath.

    With `enters_lists`, a list stands for its items where no wildcard asks for them, as it does in older processors.
    """
    query = _compiled(text)
    found = _plain_steps(query, text)
    if found is None:
        found = [Query(str(query), lambda document: _select(query, document))]
    if not enters_lists:
        return FieldPath(text, tuple(found))
    is_explicit = any(isinstance(step, Children) for step in found)
    steps: list[Step] = []
    for step in found:
        steps += [Spread(), step] if isinstance(step, str) and not is_explicit else [step]
    return FieldPath(text, (*steps, Spread()))


def json_iterator(text: str) -> FieldPath:
    """The path to a document's records, which may find none. A final `[]` enters the lists that it leads to."""
    steps = json_path(text.removesuffix("[]")).steps
    return FieldPath(text, (*steps, Spread()) if text.endswith("[]") else steps, may_find_nothing=True)


@cache
def _environment() -> "JSONPathEnvironment":
    from jsonpath import JSONPathEnvironment  # Only RML and things need it, and every command would pay for it.

    return JSONPathEnvironment(strict=True)


def _compiled(text: str) -> Any:
    from jsonpath import JSONPathError

    reasons = []
    for spelling in (text, _standard_spelling(text)):
        try:
            return _environment().compile(spelling)
        except JSONPathError as error:
            reasons.append(str(error.args[0]))
    raise ValueError(f"{text!r} is not a JSONPath: {reasons[-1]}")


def _standard_spelling(text: str) -> str:
    """With a `$` at its start, no dot before a bracket, and names such as `first name` or `@id` in brackets."""
    if text in ("$", "@") or text.startswith(("$.", "$[", "@.", "@[")):
        text = text[1:]
    elif not text.startswith(("[", "..")):
        text = f".{text.removeprefix('.')}"
    pieces, start, depth = ["$"], 0, 0
    while (position := text.find("[", start)) >= 0:
        pieces.append(_with_names_in_brackets(re.sub(r"(?<!\.)\.\Z", "", text[start:position])))
        start = len(text)
        for token in _BRACKET_OR_QUOTE.finditer(text, position):
            depth += {"[": 1, "]": -1}.get(token[0], 0)
            if not depth:
                start = token.end()
                break
        pieces.append(text[position:start])
    return "".join([*pieces, _with_names_in_brackets(text[start:])])


def _with_names_in_brackets(dotted: str) -> str:
    def bracketed(found: re.Match[str]) -> str:
        name = found[0]
        # A call such as `length()` is another library's extension. As a name, it would silently match nothing.
        is_name = name != "*" and name == name.strip() and not name.endswith("()")
        return f"[{json.dumps(name, ensure_ascii=False)}]" if is_name else name

    return re.sub(r"(?:\A|(?<=\]))\.(?=\[\")", "", _DOTTED_NAME.sub(bracketed, dotted))


def _plain_steps(query: Any, owner: str) -> list[Step] | None:
    """Names, indexes and wildcards are followed on whole columns. None for a query that has more."""
    from jsonpath.segments import JSONPathChildSegment
    from jsonpath.selectors import IndexSelector, NameSelector, WildcardSelector

    steps: list[Step] = []
    for segment in query.segments:
        match segment.selectors if isinstance(segment, JSONPathChildSegment) else ():
            case [NameSelector(name=name)]:
                steps.append(name)
            case [IndexSelector(index=index)]:
                steps.append(index)
            case [WildcardSelector()]:
                steps.append(Children(owner))
            case _:
                return None
    return steps


def _select(query: Any, document: Any) -> list[Any]:
    # The library would parse a text as JSON once more. Only lists and objects have anything to select.
    return list(query.findall(document)) if isinstance(document, dict | list) else []
