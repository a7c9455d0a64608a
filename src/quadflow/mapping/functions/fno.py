"""Functions by their IRIs, as RML and YARRRML call them: those of GREL, IDLab and Morph-KGC, and the project's own."""

import re
import typing
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from types import MappingProxyType
from typing import NamedTuple

from quadflow.core.messages import suggest
from quadflow.mapping.functions.registry import call_problem
from quadflow.mapping.functions.spec import PythonSpec
from quadflow.mapping.model import Call, Expression, Field, First, If, Python, Several, Template, walk
from quadflow.records.paths import FILE, ROW, field_path

GREL = "http://users.ugent.be/~bjdmeest/function/grel.ttl#"
IDLAB = "https://w3id.org/imec/idlab/function#"
OLD_IDLAB = "http://example.com/idlab/function/"
MORPH = "https://github.com/morph-kgc/morph-kgc/function/built-in.ttl#"

_NOTHING = Several(())
_NOT_REPEATABLE = (f"{GREL}date_now", f"{GREL}math_randomNumber")
# Published descriptions of the same functions differ in what they call parameters.
_SYNONYMS = {
    "valueParameter": ["valueParam", "valueParameter1"],
    "valueParameter2": ["valueParam2"],
    "modeParameter": ["modeParam"],
    "p_string_find": ["param_find"],
    "p_string_replace": ["param_replace"],
    "p_string_sep": ["param_string_sep"],
    "p_string_regex": ["param_regex"],
    "p_string_pattern": ["param_string_pattern"],
    "p_string_unit": ["param_string_unit"],
    "string_sub": ["param_string_sub"],
    "param_int_i_from": ["p_int_i_from"],
    "param_int_i_opt_to": ["p_int_i_opt_to"],
    "p_array_a": ["param_a"],
    "p_any_e": ["param_any_e"],
    "p_any_rep_e": ["param_any_rep_e"],
    "p_any_exp": ["param_dec_n_exp"],
    "p_date_d": ["param_date_d"],
    "p_dec_n": ["param_dec_n"],
    "param_n2": ["param_dec_n2"],
    "p_int_i": ["param_int_i"],
    "p_int_i2": ["param_int_i2"],
    "bool_b": ["param_b"],
    "param_rep_b": ["bool_rep_b", "bool_array_b"],
    "any_true": ["param_true"],
    "any_false": ["param_false"],
    "p_test": ["test"],
    "p_from": ["from"],
    "p_to": ["to"],
}
_PARAMETERS = {synonym: name for name, synonyms in _SYNONYMS.items() for synonym in synonyms}
_MEMBER = re.compile(r"[0-9]+|nnn")  # The places of an rdf:Seq, without their underscore.
_OUTPUT = re.compile(r"(?:string|bool|list)Out(?:put)?|(?:o|output)_\w+")


class _Declared(NamedTuple):
    parameters: str  # Their local names, in the order that `build` takes them. An optional one ends in "?".
    build: Callable[..., Expression]  # It is given None for an optional parameter that is left out.


def call(
    iri: str,
    arguments: Sequence[tuple[str, Expression]],
    *,
    is_current: bool,
    site: str,
    own: typing.Mapping[str, PythonSpec] = MappingProxyType({}),
    output: str | None = None,
) -> Expression:
    """A call, from its arguments under their parameters' IRIs. Raises `ValueError` if it cannot be made.

    Where processors differ, `is_current` picks the meaning of Morph-KGC over that of RMLMapper. `site` is a text
    that no other call of the mapping has.
    """
    if iri in own:
        return _own_call(iri, own[iri], arguments)
    if iri in _NOT_REPEATABLE:
        raise ValueError(
            f"<{iri}> gives another result each time, so the same data would never give the same graph. "
            "Take the value from a column or a constant."
        )
    known = _grel(is_current) | _idlab(is_current, site) | _morph(site)
    declared = known.get(iri.replace(OLD_IDLAB, IDLAB))
    if declared is None:
        namespace = iri.removesuffix(_local_name(iri)).replace(OLD_IDLAB, IDLAB)
        names = [_local_name(name) for name in known if name == namespace + _local_name(name)]
        hint = suggest(_local_name(iri), names)
        raise ValueError(
            f"the function <{iri}> is not built in.{hint if '?' in hint else ''} Name its Python in the spec, as in "
            f'`functions: {{"{iri}": "include/functions.py:{_local_name(iri)}"}}`.'
        )
    if output and not _OUTPUT.fullmatch(_local_name(output).lstrip("_")):
        raise ValueError(f"<{output}> is not an output of <{iri}>.")
    expression = declared.build(*_in_order(iri, declared, arguments))
    for node in walk(expression):
        if isinstance(node, Call) and (problem := call_problem(node)):
            raise ValueError(f"<{iri}>: {problem}")
    return expression


def _in_order(iri: str, declared: _Declared, arguments: Sequence[tuple[str, Expression]]) -> list[Expression | None]:
    is_optional = {name.removesuffix("?"): name.endswith("?") for name in declared.parameters.split()}
    given: dict[str, list[Expression]] = defaultdict(list)
    for parameter, value in sorted(arguments, key=lambda argument: _place_in_sequence(argument[0])):
        name = _local_name(parameter).lstrip("_")
        name = "seq" if _MEMBER.fullmatch(name) else _PARAMETERS.get(name, name)
        if name not in is_optional:
            raise ValueError(f"<{iri}> has no parameter <{parameter}>.{suggest(name, is_optional)}")
        given[name].append(value)
    for name, may_lack in is_optional.items():
        if name not in given and not may_lack:
            raise ValueError(f"<{iri}> needs a value for its parameter {name}.")
    return [_together(given[name]) if name in given else None for name in is_optional]


def _own_call(iri: str, spec: PythonSpec, arguments: Sequence[tuple[str, Expression]]) -> Call:
    keywords = {parameter: keyword for keyword, parameter in spec.parameters.items()}
    given: dict[str, list[Expression]] = defaultdict(list)
    for parameter, value in arguments:
        given[keywords.get(parameter) or _local_name(parameter)].append(value)
    if "" in given:
        raise ValueError(f"a parameter of <{iri}> has no local name. Give it one under `parameters`.")
    return Call(Python(spec.python, tuple(given), spec.columns), tuple(map(_together, given.values())))


def _together(values: list[Expression]) -> Expression:
    return values[0] if len(values) == 1 else Several(tuple(values))


def _local_name(iri: str) -> str:
    return re.split("[#/:]", iri)[-1]


def _place_in_sequence(parameter: str) -> int:
    place = re.fullmatch("_([0-9]{1,9})", _local_name(parameter))
    return int(place[1]) if place else 0


def _function(name: str, *arguments: Expression | None) -> Call:
    return Call(name, tuple(argument for argument in arguments if argument is not None))


def _named(parameters: str, name: str) -> _Declared:
    return _Declared(parameters, partial(_function, name))


def _choice(truth: str, test: Expression, then: Expression, otherwise: Expression | None = None) -> If:
    return If(Call(truth, (test,)), then, otherwise)


def _concat(left: Expression, right: Expression, separator: Expression | None) -> Template:
    return Template((left, separator or "", right))


def _join(values: Expression, separator: Expression | None) -> Call:
    return Call("join", (values, separator or ""))


def _members(values: Expression) -> tuple[Expression, ...]:
    return values.members if isinstance(values, Several) else (values,)


def _junction(name: str, tests: Expression) -> Call:
    return Call(name, (Several(tuple(Call("truth", (test,)) for test in _members(tests))),))


def _uuid(site: str) -> _Declared:
    """Like a blank node, it is new for each record and call, and the same in every build of the same file."""
    return _Declared("", lambda: Call("uuid", (Field(field_path(ROW)), Field(field_path(FILE)), site)))


def _grel(is_current: bool) -> dict[str, _Declared]:
    value, array, span = "valueParameter", "p_array_a", "param_int_i_from param_int_i_opt_to?"

    def is_written(values: Expression) -> bool:
        return is_current and isinstance(values, Field)

    def get(values: Expression, start: Expression, end: Expression | None) -> Call:
        items = Call("written_items", (values,)) if is_written(values) else values
        return _function("item" if end is None else "slice", items, start, end)

    def sliced(values: Expression, start: Expression, end: Expression | None) -> Call:
        return _function("written_slice" if is_written(values) else "slice", values, start, end)

    of_one_text = {
        **{"toUpperCase": "upper", "toLowerCase": "lower", "string_toTitlecase": "title", "reverse": "reverse"},
        **{"string_trim": "trim", "string_strip": "trim", "string_length": "length"},
        **{"string_md5": "md5", "string_sha1": "sha1"},
    }
    of_a_part = {
        **{"string_contains": "contains", "string_startsWith": "starts_with", "string_endsWith": "ends_with"},
        **{"string_indexOf": "index_of", "string_lastIndexOf": "last_index_of"},
    }
    of_one_list = {"length": "count", "sum": "sum", "sort": "sort", "reverse": "reverse_list", "uniques": "unique"}
    of_one_number = {
        **{"floor": "floor", "ceil": "ceiling", "abs": "absolute", "ln": "ln", "log": "log10", "exp": "exp"},
        **{name: name for name in ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh")},
        **{"degrees": "degrees", "radians": "radians"},
    }
    replacing = f"{value} p_string_find p_string_replace"
    declared = {
        **{local: _named(value, name) for local, name in of_one_text.items()},
        **{local: _named(f"{value} string_sub", name) for local, name in of_a_part.items()},
        **{f"array_{local}": _named(array, name) for local, name in of_one_list.items()},
        **{f"math_{local}": _named("p_dec_n", name) for local, name in of_one_number.items()},
        **dict.fromkeys(["string_substring", "string_slice", "string_get"], _named(f"{value} {span}", "substring")),
        "string_chomp": _named(f"{value} p_string_sep", "chomp"),
        "string_split": _named(f"{value} p_string_sep", "plain_split" if is_current else "java_split"),
        "string_replace": _named(replacing, "replace" if is_current else "java_replace"),
        "string_replaceChars": _named(replacing, "replace_characters"),
        "string_match": _named(f"{value} p_string_regex", "found" if is_current else "matched_groups"),
        "string_toString": _Declared("p_any_e", lambda text: Template((text,))),
        "string_toNumber": _named("p_any_e", "number"),
        "escape": _named(f"{value} modeParameter", "escape" if is_current else "java_escape"),
        "string_unescape": _named(f"{value} modeParameter", "unescape"),
        "array_join": _Declared(f"{array} p_string_sep?", _join),
        "array_get": _Declared(f"{array} {span}", get),
        "array_slice": _Declared(f"{array} {span}", sliced),
        "controls_if": _Declared("bool_b any_true any_false?", partial(_choice, "truth")),
        "boolean_and": _Declared("param_rep_b", partial(_junction, "all")),
        "boolean_or": _Declared("param_rep_b", partial(_junction, "any")),
        "boolean_xor": _Declared("param_rep_b", partial(_junction, "odd_number_true")),
        "boolean_not": _Declared("bool_b", lambda test: Call("not", (Call("truth", (test,)),))),
        "other_coalesce": _Declared("p_any_rep_e", lambda options: First(_members(options))),
        "date_toDate": _named(f"{value} p_string_pattern", "java_moment"),
        "date_datePart": _named("p_date_d p_string_unit", "date_part"),
        "math_round": _Declared("p_dec_n", lambda number: Call("floor", (Call("add", (number, "0.5")),))),
        "math_min": _named("p_dec_n param_n2", "least"),
        "math_max": _named("p_dec_n param_n2", "greatest"),
        "math_mod": _named("p_int_i p_int_i2", "remainder"),
        "math_pow": _named("p_dec_n p_any_exp", "power"),
    }
    return {GREL + local: function for local, function in declared.items()}


def _idlab(is_current: bool, site: str) -> dict[str, _Declared]:
    pair, scheme = "valueParameter valueParameter2", "http://" if is_current else "HTTP://"
    declared = {
        "equal": _named(pair, "equal"),
        "notEqual": _Declared(pair, lambda left, right: Call("not", (Call("equal", (left, right)),))),
        "isNull": _named("str", "is_null"),
        "trueCondition": _Declared("strBoolean str", partial(_choice, "truth")),
        "decide": _Declared("str expectedStr result", lambda text, other, then: If(Call("equal", (text, other)), then)),
        "inRange": _Declared(
            "p_test p_from? p_to?",
            lambda number, start, end: Call("in_range", (number, start or _NOTHING, end or _NOTHING)),
        ),
        "listContainsElement": _named("list str", "list_contains"),
        "stringContainsOtherString": _Declared(
            "str otherStr delimiter",
            lambda text, part, separator: Call("list_contains", (Call("java_split", (text, separator)), part)),
        ),
        "concat": _Declared("str otherStr delimiter?", _concat),
        "concatSequence": _Declared("seq delimiter?", _join),
        "slugify": _named("str", "ascii_slug"),
        "toUpperCaseURL": _Declared("str", lambda text: Call("upper_case_url", (text, scheme))),
        "getMIMEType": _named("str", "media_type"),
        "normalizeDate": _named("strDate pattern", "java_date"),
        "normalizeDateWithLang": _named("strDate pattern lang", "java_date"),
        "normalizeDateTime": _named("strDate pattern", "java_moment"),
        "normalizeDateTimeWithLang": _named("strDate pattern lang", "java_moment"),
        "random": _uuid(site),
    }
    return {IDLAB + local: function for local, function in declared.items()}


def _morph(site: str) -> dict[str, _Declared]:
    declared = {
        "concat": _Declared("valueParameter valueParameter2 p_string_sep?", _concat),
        "string_split_explode": _named("valueParameter p_string_sep", "filled_split"),
        "controls_if_cast": _Declared("bool_b any_true any_false?", partial(_choice, "truth_of_words")),
        "other_coalesce": _Declared("p_any_rep_e", lambda options: First(_members(options))),
        "date_toDate": _named("valueParameter p_string_pattern", "java_moment"),
        "hash": _named("valueParameter", "sha256"),
        "hash_iri": _Declared(
            "valueParameter", lambda text: Template(("http://example.com/ns#", Call("sha256", (text,))))
        ),
        "uuid": _uuid(site),
    }
    return {MORPH + local: function for local, function in declared.items()}
