"""The engine beside an interpreter that takes one record at a time."""

import itertools
import random
from urllib.parse import quote

import pytest

from quadflow.records import chunks
from support.depth import DEPTH

TEXTS = ["a", "B", "a b", "x;y", "", "é/1", "10", 'q"']
FUNCTIONS = {
    "upper": lambda value: [value.upper()],
    "split": lambda value: [piece for piece in value.split(";") if piece],
    "replace": lambda value: [value.replace("a", "$1")],
}
WRITTEN = {"upper": "upper", "split": {"split": ";"}, "replace": {"replace": ["a", "$1"]}}
FIELDS = ["t", "n", "o.t", "o.n", "parts.t", "parts.n", "parts.o.t", "parts.parts.t", "parts.parts.n", "o.parts.t"]


def random_record(rng, depth=0):
    def some(make):
        return rng.choice([make, make, lambda: None, lambda: [make() for _ in range(rng.randrange(4))]])()

    record = {
        "t": some(lambda: rng.choice([*TEXTS, True, 7])),
        "n": some(lambda: rng.choice([0, 9, 10, 2.5, "10", -1])),
    }
    if depth < 2:
        record |= {key: some(lambda: random_record(rng, depth + 1)) for key in ("o", "parts")}
    return {key: value for key, value in record.items() if rng.random() < 0.85}


def random_condition(rng, depth=0):
    if depth < 2 and rng.random() < 0.35:
        return {rng.choice(["all", "any", "none"]): [random_condition(rng, depth + 1) for _ in range(2)]}
    field = rng.choice(FIELDS)
    numeric = [{"equals": 10}, {"greater_than": 9}, {"at_most": 0}, {"less_than": 2.5}, {"in": [0, 2.5]}]
    textual = [
        {"equals": "a"},
        {"not_equals": "B"},
        {"contains": " "},
        {"in": ["a", "B"]},
        {"exists": rng.random() < 0.5},
    ]
    return {"field": field, **rng.choice(numeric if field.endswith("n") else textual)}


def bindings(bound, keys, done=()):
    """Each way to go on from the nodes bound so far to the end of a path."""
    if not keys:
        return [bound]
    step = (*done, keys[0])
    if step in bound:
        return bindings(bound, keys[1:], step)
    value = bound[done].get(keys[0]) if isinstance(bound[done], dict) else None
    options = (value if isinstance(value, list) else [value]) or [None]
    return [found for option in options for found in bindings(bound | {step: option}, keys[1:], step)]


def rows(bound, fields, function=None):
    found = [bound]
    for field in fields:
        found = [more for binding in found for more in bindings(binding, field.split("."))]
    for binding in found:
        values = [binding[tuple(field.split("."))] for field in fields]
        if None not in values:
            texts = [str(value).lower() if isinstance(value, bool) else str(value) for value in values]
            yield from itertools.product(*(FUNCTIONS[function](text) if function else [text] for text in texts))


def holds(condition, bound):
    (key, operand), *_ = (item for item in condition.items() if item[0] != "field")
    if key in ("all", "any", "none"):
        results = [holds(part, bound) for part in operand]
        return {"all": all(results), "any": any(results), "none": not any(results)}[key]
    values = [
        float(text) if condition["field"].endswith("n") else text for (text,) in rows(bound, [condition["field"]])
    ]
    if key == "exists":
        return bool(values) == operand
    if key == "not_equals":
        return operand not in values
    tests = {
        "equals": lambda value: value == operand,
        "greater_than": lambda value: value > operand,
        "at_most": lambda value: value <= operand,
        "less_than": lambda value: value < operand,
        "in": lambda value: value in operand,
        "contains": lambda value: operand in value,
    }
    return any(map(tests[key], values))


def interpret(records, name, each, condition, properties):
    for number, record in enumerate(records, 1):
        keys = each.split(".") if each else []
        items = [bound for bound in bindings({(): record}, keys) if not keys or bound[tuple(keys)]]
        for index, bound in enumerate(items):
            if condition and not holds(condition, bound):
                continue
            for predicate, (form, fields, function) in properties.items():
                for texts in rows(bound, fields, function):
                    if form == "template":
                        value = '"' + "-".join(texts).replace('"', '\\"') + '"'
                    elif all(texts):
                        value = (
                            "<"
                            + "/".join(
                                quote(text, safe="").replace("%C3%A9", "é").replace("%C3%89", "É") for text in texts
                            )
                            + ">"
                        )
                    else:
                        continue
                    yield f"<{name}/{number}/{index}> <{predicate}> {value}"


def written(name, each, condition, properties):
    values = {}
    for predicate, (form, fields, function) in properties.items():
        holes = [f"{{{field}}}" for field in fields]
        template = "-".join(holes) if form == "template" else "ex:" + "/".join(holes)
        values[f"ex:{predicate}"] = {form: template, "apply": [WRITTEN[function]] if function else []}
    node = f"ex:{name}/{{$row}}/" + (f"{{{each}.$index}}" if each else "0")
    return {"node": node, "each": each, "when": [condition] if condition else [], "properties": values}


@pytest.mark.parametrize("seed", range(9 * DEPTH))
def test_random_mappings_of_random_nested_records(project, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(chunks, "MEAN_BYTES", rng.choice([2000, 10**6]))
    records = [random_record(rng) for _ in range(25)]
    expected, transformations = set(), []
    for name in "abc":
        each = rng.choice([None, "parts", "parts.parts", "o"])
        condition = rng.choice([None, random_condition(rng)])
        properties = {
            f"p{number}": (
                rng.choice(["template", "iri"]),
                rng.sample(FIELDS, rng.randint(1, 2)),
                rng.choice([None, *FUNCTIONS]),
            )
            for number in range(4)
        }
        expected.update(interpret(records, name, each, condition, properties))
        transformations.append(written(name, each, condition, properties))
    project.write("a.json", records)
    project.mapping(["a.json"], *transformations)
    assert project.build() == expected
