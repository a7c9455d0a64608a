import copy
import json
import random

import pytest

from quadflow.errors import UsageError
from quadflow.specs.document import parse_yaml
from quadflow.specs.editing import as_yaml, rewritten

TEXT = """\
# The plant.
kind: map
sources: [a.csv]  # and uploads
mappings:
  # Pumps first.
  - name: pump
    transformations:
      - node: ex:{id}  # by its tag
        properties:
          ex:a: a
          # Checked in May.
          ex:b: {field: b, type: xsd:int}
          ex:c:
            template: |
              two
              lines

  # Then valves.
  - {name: valve, transformations: []}
  -
    name: fan
    transformations:
    - node: "ex:fan"

# The end.
missing: keep"""
SCALARS = ["x", "null", "", "007", "no", "a: b", "{id}", "two\nlines", " é ", "- x", "#", None]


def edited(change, text=TEXT):
    value = parse_yaml(text, "a.yaml").value
    change(value)
    return rewritten(text, "a.yaml", value)


def test_only_the_lines_of_what_changes_are_touched():
    def change(spec):
        spec["mappings"][0]["transformations"][0]["node"] = "ex:pump/{id}"
        del spec["mappings"][0]["transformations"][0]["properties"]["ex:a"]
        del spec["mappings"][1]
        spec["mappings"].append({"name": "new", "enabled": False})

    expected = TEXT.replace("ex:{id}", "ex:pump/{id}").replace("          ex:a: a\n", "")
    expected = expected.replace("  - {name: valve, transformations: []}\n", "")
    assert edited(change) == expected.replace('"ex:fan"\n', '"ex:fan"\n  - name: new\n    enabled: false\n') + "\n"


def test_a_list_in_brackets_becomes_a_block_and_keeps_its_remark():
    text = edited(lambda spec: spec["sources"].append({"file": "b.csv"}))
    assert "sources:  # and uploads\n  - a.csv\n  - file: b.csv\nmappings:" in text


def test_line_ends_json_and_a_spec_in_braces():
    assert edited(lambda spec: spec.update(b="2"), "a: 1\r\n") == "a: 1\r\nb: 2\r\n"
    assert edited(lambda spec: spec.update(b="2"), "# Mine.\n{a: 1}\n") == "# Mine.\na: 1\nb: 2\n"
    assert json.loads(rewritten('{"a": 1}', "a.json", {"b": "2"})) == {"b": "2"}


def test_what_an_anchor_shares_is_not_changed_for_all_its_users():
    text = "a: &shared\n  x: 1\nb: *shared\n"
    assert edited(lambda spec: spec.update(c="1"), text).endswith("b: *shared\nc: 1\n")
    with pytest.raises(UsageError, match="anchor"):
        edited(lambda spec: spec.update(a={"x": "2"}), text)


def random_value(rng, depth=2):
    kind = rng.choice(["scalar", "scalar", "list", "keys"] if depth else ["scalar"])
    if kind == "scalar":
        return rng.choice(SCALARS)
    members = [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return (
        members if kind == "list" else {rng.choice(["field", "type", "k", "no", "a b"]): member for member in members}
    )


def change_somewhere(rng, value):
    places = list(value) if isinstance(value, dict) else list(range(len(value)))
    place, action = rng.choice(places) if places else None, rng.random()
    if places and isinstance(value[place], dict | list) and action < 0.7:
        change_somewhere(rng, value[place])
    elif places and action < 0.4:
        value[place] = random_value(rng)
    elif len(places) > 1 and action < 0.8:
        del value[place]
    elif isinstance(value, dict):
        value[f"k{rng.randrange(5)}"] = random_value(rng)
    else:
        value.insert(rng.randint(0, len(value)), random_value(rng))


@pytest.mark.parametrize("seed", range(30))
def test_any_edit_reads_as_the_whole_spec_written_anew(seed):
    rng, text = random.Random(seed), TEXT
    for _ in range(12):
        value = copy.deepcopy(parse_yaml(text, "a.yaml").value)
        for _ in range(rng.randint(1, 3)):
            change_somewhere(rng, value)
        text = rewritten(text, "a.yaml", value)
        assert parse_yaml(text, "a.yaml").value == parse_yaml(as_yaml(value), "a.yaml").value == value
        assert text.startswith("# The plant.\n")
