import json

import jsonschema
import pytest
import yaml

from quadflow.errors import SpecError
from quadflow.runtime.registry import dialects, open_specs
from quadflow.specs.schema import json_schema
from support.needs import REPOSITORY

THING = {"node": "ex:{id}", "class": "ex:Thing"}


def problems(project, name="data"):
    with pytest.raises(SpecError) as caught:
        project.compile(name)
    return [str(problem).removeprefix("include/specs/") for problem in caught.value.problems]


def looking_in(dataset):
    return {
        "node": "ex:{id}",
        "properties": {"ex:p": {"lookup": {"property": "ex:n", "field": "id", "dataset": dataset}}},
    }


def test_all_errors_come_at_once_with_their_lines(project):
    project.spec(
        "data",
        """
        kind: map
        schedule: dayly
        sources: [a.csv]
        missing: ignore
        prefixes: {ex: "http://example.org/"}
        mappings:
          - name: m
            transformations:
              - node: exx:a/{id}
                clas: ex:Thing
                properties:
                  ex:n: {field: n, type: xsd:interger}
                  ex:m: {feild: m}
                  ex:l: {field: l, language: english}
                  ex:t: {iri: "ex:{a"}
                  ex:u: {template: {u}}
                  ex:t: t
        """,
    )
    place = "mappings[0].transformations[0]"
    expected = [
        (2, "schedule", "Did you mean '@daily'?"),
        (4, "missing", "expected 'fail', 'remove' or 'keep', found 'ignore'"),
        (9, f"{place}.node", "Did you mean 'ex'?"),
        (10, f"{place}.clas", "unknown key. Did you mean 'class'?"),
        (12, f"{place}.properties.ex:n.type", "Did you mean 'integer'?"),
        (13, f"{place}.properties.ex:m.feild", "Did you mean 'field'?"),
        (14, f"{place}.properties.ex:l.language", "'english' is not a language tag"),
        (16, f"{place}.properties.ex:u.template", "Put quotes around"),
        (17, f"{place}.properties.ex:t", "given twice; see line 15"),
    ]
    for found, (line, key, message) in zip(problems(project), expected, strict=True):
        assert found.startswith(f"data.yaml:{line}: {key}: ") and message in found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "needs a `kind`"),
        ("- a", "needs a `kind`"),
        ("kind: mapp", "data.yaml:1: kind: 'mapp' is not a kind. Did you mean 'map'?"),
        ("kind: map\nschedule: @daily", "data.yaml:2: not valid YAML"),
        ("kind: map\n---\nkind: map", "data.yaml:2: a second YAML document"),
        ("kind: map\nsources: *.csv", "data.yaml:2"),
        ("kind: map\nsources: " + "[" * 100 + "]" * 100, "nested more than"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "once aliases are expanded",
        ),
        ("# " + "x" * (5 << 20), "larger than 4 MB"),
        ("kind: publish\nto: [{file: a.nt}]", "the key `datasets` is missing"),
        (
            "kind: publish\ndatasets: [dta]\nto: [{file: a.nt}]",
            "data.yaml:2: datasets[0]: no spec builds a dataset 'dta'",
        ),
        ("kind: map\nrml: nowhere.ttl", "data.yaml:2: rml: there is no file nowhere.ttl"),
    ],
    ids=range(12),
)
def test_a_broken_file_gets_a_clear_error(project, text, message):
    project.spec("data", text)
    assert message in "\n".join(problems(project))


def test_values_stay_as_written_and_anchors_work(project):
    project.write("a.csv", "id\n1\n")
    project.spec(
        "data",
        """
        kind: map
        sources: a.csv
        prefixes: {ex: "http://example.org/"}
        mappings:
          - name: 2024
            transformations:
              - node: ex:{id}
                properties:
                  ex:zip: &zip {value: 00501}
                  ex:word: {<<: *zip, value: on, language: no}
                  ex:price: {value: 4.50, type: xsd:decimal}
        """,
    )
    assert project.build() == {'<1> <zip> "00501"', '<1> <word> "on"@no', '<1> <price> "4.50"^^<decimal>'}


def test_cycles_and_specs_that_build_nothing_are_found(project):
    for name, source in ["ab", "bc", "ca"]:
        project.mapping(["a.csv"], looking_in(source), name=name)
    project.spec("out", kind="publish", datasets=["a"], to=[{"file": "a.nt"}])
    project.spec("again", kind="publish", datasets=["out"], to=[{"file": "b.nt"}])
    assert "a <- b <- c <- a" in problems(project, "a")[0]
    assert "it reads 'out', but that spec builds no dataset" in problems(project, "again")[0]


def test_specs_are_ordered_through_those_that_are_not_named(project):
    project.mapping(["a.csv"], THING, name="c")
    project.mapping(["a.csv"], looking_in("c"), name="b")
    project.mapping(["a.csv"], looking_in("b"), name="a")
    assert open_specs(project.root).in_order(["a", "c"]) == ["c", "a"]


def test_two_files_cannot_share_a_name_and_litter_is_no_spec(project):
    project.mapping(["a.csv"], THING)
    for name in ("more/data.YML", ".data.yaml.swp", "data.yaml~", "README.md"):
        project.write(f"include/specs/{name}", "kind: map")
    assert open_specs(project.root).names == ["data"]
    assert "has the same name" in problems(project)[0]


def test_the_json_schema_accepts_the_examples_and_refuses_a_typo():
    validator = jsonschema.Draft202012Validator(json.loads(json.dumps(json_schema(dialects()))))
    examples = [*REPOSITORY.glob("include/specs/*.yaml"), *REPOSITORY.glob("src/quadflow/starter/include/specs/*")]
    assert len(examples) > 3
    for path in examples:
        spec = yaml.safe_load(path.read_text())
        validator.validate(spec)
        assert not validator.is_valid(spec | {"shedule": "@daily"})
