import random
import textwrap

import pytest

from quadflow.errors import SpecError
from quadflow.kinds.map.compile import compile_spec

HEAD = "prefixes: {ex: 'http://example.org/'}\nmappings:\n"
PEOPLE = "id,name,boss,lang,Weight (kg),_id\n1,Ada L,,en,60,x\n2,Bob,1,nl,70,y\n"


def write(project, mappings, file="m.yml", **keys):
    project.write("a.csv", PEOPLE)
    project.write(file, HEAD + textwrap.indent(textwrap.dedent(mappings).lstrip("\n"), "  "))
    project.spec("data", kind="map", **{"yarrrml": file, **keys})


def person(*pairs):
    return "person:\n  sources: [a.csv~csv]\n  s: ex:$(id)\n  po:\n" + "".join(f"    - {pair}\n" for pair in pairs)


def test_a_file_is_a_spec_as_it_stands(project):
    project.write("include/data/a.json", {"people": [{"id": 1, "tags": ["x", "y"]}]})
    text = """
    m:
      person:
        source: [include/data/a.json~jsonpath, "$.people[*]"]
        subject: http://example.org/$(id)
        predicateobjects: [[a, schema:Person], [dc:subject, $(tags)]]"""
    project.write("include/specs/data.yarrrml.yml", textwrap.dedent(text))
    subjects = {f'<1> <http://purl.org/dc/terms/subject> "{tag}"' for tag in "xy"}
    assert project.build() == {"<1> a <http://schema.org/Person>", *subjects}
    assert project.run()["status"] == "unchanged"


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        ("[ex:p, $(name)]", ['<p> "Ada L"']),
        ("[ex:p, ex:$(name)~iri]", ["<p> <Ada%20L>"]),
        ("[ex:p, http://example.org/x]", ['<p> "x"']),
        ("[ex:p, '$(Weight (kg))', xsd:integer]", ['<p> "60"^^<integer>']),
        ("[ex:p, $(id), $(name)]", []),
        ("[ex:p, $(name), $(lang)~lang]", ['<p> "Ada L"@en']),
        ("[[ex:p, ex:q], [$(id), [$(name), nl~lang]]]", [f"<{p}> {o}" for p in "pq" for o in ('"1"', '"Ada L"@nl')]),
        (r"[ex:p, 'time: {$(id)} \$(id) costs $5']", ['<p> "time: {1} $(id) costs $5"']),
        (r"[ex:p, [$(_site)/$(id), $(\_id), $(_id)!]]", ['<p> "north/1"', '<p> "outer!"', '<p> "x"']),
        ("[ex:p, ['ex:${site}~iri', '${other}']]", ["<p> <north>", '<p> "${other}"']),
        ("{p: ex:p, o: x, g: [ex:g, rr:defaultGraph]}", ['<p> "x"', '<p> "x" <g>']),
        ("{p: ex:$(lang), o: {v: $(id), datatype: xsd:int}, g: ex:g}", ['<en> "1"^^<int> <g>']),
        ("{p: ex:p, o: {function: grel:toUpperCase, parameters: [[grel:valueParameter, $(name)]]}}", ['<p> "ADA L"']),
        (
            "{p: ex:p, o: {fn: 'grel:string_replace(valueParameter = grel:toUpperCase(valueParameter = $(name)), "
            'p_string_find = " ", p_string_replace = ", (")\'}}',
            ['<p> "ADA, (L"'],
        ),
        ("{p: ex:p, o: [ex:top~iri], c: {fn: equal, pms: [[str1, $(boss)], [str2, '']]}}", ["<p> <top>"]),
        ("{p: ex:p, o: x, condition: {fn: equal, pms: [[str1, $(id)], [str2, 2]]}}", []),
    ],
)
def test_predicates_and_objects(project, pair, expected):
    write(project, person(pair), external={"site": "north", "id": "outer"})
    assert {quad.removeprefix("<1> ") for quad in project.build() if quad.startswith("<1> ")} == set(expected)


def test_joins_with_inverse_predicates_and_conditions_on_either_side(project):
    text = """
    person:
      sources: [a.csv~csv]
      s: ex:$(id)
      po:
        - p: ex:boss
          i: ex:leads
          o: {mapping: person, condition: {function: equal, parameters: [[str1, $(boss)], [str2, $(id)]]}}
        - p: ex:speaks
          o:
            mapping: language
            conditions:
              - function: equal
                parameters:
                  - [str1, $(code), o]
                  - {parameter: str2, from: subject, value: {function: grel:toUpperCase(valueParameter = $(lang))}}
              - {function: idlab-fn:notEqual, parameters: [[grel:valueParameter, $(old), o], [grel:valueParameter2, y]]}
        - {p: ex:card, o: {mapping: card}}
    card:
      sources: [a.csv~csv]
      condition: {function: equal, parameters: [[str1, $(name)], [str2, Bob]]}
    language:
      sources: [[b.csv~csv], [c.csv~csv]]
      s: ex:$(name)"""
    write(project, text)
    project.write("b.csv", "code,name,old\nEN,English,\nNL,Diets,y\n")
    project.write("c.csv", "code,name,old\nNL,Dutch,n\n")
    quads = {quad.partition("_:")[0] for quad in project.build()}
    assert quads == {
        "<2> <boss> <1>",
        "<1> <leads> <2>",
        "<1> <speaks> <English>",
        "<2> <speaks> <Dutch>",
        "<2> <card> ",
    }
    assert "skipped" not in project.run()["summary"]


def test_joins_give_what_nested_loops_give(project):
    chance = random.Random(20)

    def keys():
        return [str(chance.randrange(12)) for _ in range(chance.randrange(3))]

    records = [{"id": str(chance.randrange(25)), "n": str(n), "a": keys(), "b": keys()} for n in range(120)]
    project.write("a.json", records)
    text = """
    child:
      sources: &all [a.json~jsonpath, "$[*]"]
      s: ex:$(id)
      po: [{p: ex:p, o: {mapping: parent, condition: {function: equal, parameters: [[str1, $(a)], [str2, $(b)]]}}}]
    parent: {sources: *all, s: ex:n$(n)}"""
    write(project, text)
    pairs = ((child, parent) for child in records for parent in records if set(child["a"]) & set(parent["b"]))
    assert project.build() == {f"<{child['id']}> <p> <n{parent['n']}>" for child, parent in pairs}


def test_a_record_without_a_subject_is_counted_whatever_other_records_give(project):
    text = """
    boss: {sources: [a.csv~csv], s: ex:$(boss), po: [[a, ex:Boss]]}
    dutch:
      sources: [a.csv~csv]
      s: ex:$(id)
      condition: {function: equal, parameters: [[str1, $(lang)], [str2, nl]]}
      po: [[a, ex:Dutch]]"""
    write(project, text)
    assert "1 bad value skipped" in project.run()["summary"]


def test_conflicts_are_settled_for_subjects_that_are_relative_to_the_base(project):
    keys = {"base": "http://example.org/", "on_conflict": "replace", "redirect": {"a.csv": "in/*.csv"}}
    write(project, person("[ex:p, $(v)]").replace("ex:$(id)", "p/$(id)"), **keys)
    project.write("in/1.csv", "id,v\na,old\n")
    project.write("in/2.csv", "id,v\na,new\n")
    assert project.build() == {'<p/a> <p> "new"'}


def test_cells_keep_their_spaces_unless_the_spec_trims_them(project):
    for keys, expected in ({}, '" Ada "'), ({"trim": True}, '"Ada"'):
        write(project, person("[ex:p, $(name)]"), **keys)
        project.write("a.csv", "id,name\n1, Ada \n")
        assert project.build() == {f"<1> <p> {expected}"}


def test_several_files_share_their_prefixes_and_mappings(project):
    write(project, person("{p: ex:p, o: {mapping: card}}"), yarrrml=["m.yml", "more/*.yml"])
    project.write("more/n.yml", "mappings: {card: {sources: a.csv~csv, s: 'ex:card$(id)'}}")
    assert project.build() == {"<1> <p> <card1>", "<2> <p> <card2>"}


def test_a_function_of_the_project(project):
    project.write("include/functions.py", "def shout(text):\n    return text + '!'\n")
    pair = "{p: ex:p, o: {function: ex:shout(text = $(id))}}"
    write(project, person(pair), functions={"ex:shout": "include/functions.py:shout"})
    assert project.build() == {'<1> <p> "1!"', '<2> <p> "2!"'}
    project.write("include/functions.py", "def shout(text):\n    return text + '?'\n")
    assert project.build() == {'<1> <p> "1?"', '<2> <p> "2?"'}


def test_all_problems_are_told_at_their_lines(project):
    pairs = [
        "[exx:p, $(name)]",
        "[ex:p, $(name]",
        "{p: ex:p, objets: x}",
        "{p: ex:p, o: {mapping: persn}}",
        "{p: ex:p, o: {quoted: person}}",
        "[ex:p, $(name), no tag~lang]",
        "{p: ex:p, o: {function: ex:f, parameters: [[ex:a, b]]}}",
        "{p: ex:p, i: ex:q, o: $(name)}",
        "[ex:p, a, b, c]",
    ]
    write(project, person(*pairs))
    with pytest.raises(SpecError) as raised:
        project.compile()
    expected = [
        "the prefix 'exx' of 'exx:p' is not under `prefixes`. Did you mean 'ex'?",
        "is not closed",
        "Did you mean 'objects'?",
        "there is no mapping 'persn'. Did you mean 'person'?",
        "RML-star's quoted triples are not supported",
        "is not a language tag",
        "Name its Python in the spec",
        "a literal cannot be the subject",
        "write [predicate, object]",
    ]
    assert [(problem.file, problem.line) for problem in raised.value.problems] == [("m.yml", n) for n in range(7, 16)]
    for problem, words in zip(raised.value.problems, expected, strict=True):
        assert words in problem.message


def test_rules_know_their_lines(project):
    write(project, person("[a, ex:Person]", "[ex:p, $(name)]"))
    (rule,) = compile_spec(project.compile().model, project.root).rules
    assert [each.origin for each in (rule, *rule.statements)] == [("m.yml", 3), ("m.yml", 7), ("m.yml", 8)]


def test_a_query_runs_on_the_spec_s_connection(project):
    text = """
    count:
      sources: {access: //db/x, type: mysql, credentials: {username: me, password: secret}, query: SELECT 5 AS n}
      s: ex:all
      po: [[ex:p, $(n)]]"""
    write(project, text, connection="db")
    project.connect("db", conn_type="sqlite", host=str(project.write("empty.db", b"")))
    assert project.build() == {'<all> <p> "5"^^<integer>'}
