import pytest

from quadflow.shacl.graph import ShapesError
from quadflow.shacl.reader import read_shapes
from support.projects import EX
from support.shacl import HEAD


def problems(root, text, encoding="utf-8"):
    (root / "s.ttl").write_bytes((HEAD + text).encode(encoding))
    with pytest.raises(ShapesError) as caught:
        read_shapes(root, ["s.ttl"], {"ex": EX})
    return caught.value.problems


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ('sh:path :p ; sh:minCount "1"', 'sh:minCount must be a whole number such as 1, not "1"'),
        ("sh:path :p ; sh:maxCount -1", "sh:maxCount must be a whole number"),
        ("sh:path :p ; sh:maxCount 1, 2", "only one value, but has 1, 2"),
        ("sh:minCount 1", "needs a sh:path"),
        ("sh:mincount 1", "Did you mean 'sh:minCount'"),
        ("sh:expression true", "would check nothing"),
        ('sh:class "C"', "must be an IRI"),
        ('sh:targetClass "C"', "must be an IRI"),
        ("sh:nodeKind sh:Iri", "must be one of sh:IRI"),
        ('sh:pattern "("', 'valid regular expression, not "("'),
        ("sh:pattern 1", "valid regular expression"),
        ('sh:pattern "a" ; sh:flags "g"', "sh:flags must be"),
        ('sh:minInclusive "x"^^xsd:integer', "a valid literal"),
        ('sh:in "a"', "must be a list"),
        ("sh:in _:l . _:l rdf:first 1 ; rdf:rest _:l", "must be a list"),
        ("sh:languageIn (:en)", "a list of strings"),
        ('sh:closed "yes"', "true or false"),
        ("sh:or (1)", "a list of SHACL shapes"),
        ("sh:property [ sh:minCount 1 ]", "has no sh:path"),
        ("sh:node [ sh:path :p ]", "Use sh:property"),
        ('sh:path "p"', "needs an IRI"),
        ("sh:path (:p)", "fewer than two"),
        ("sh:path _:p . _:p sh:inversePath _:p", "contains itself"),
        ("sh:message :m", "must be a string"),
        ("sh:sparql [ sh:message 'm' ]", "has no sh:select"),
        ("sh:sparql [ sh:select 'ASK {}' ]", "of the form SELECT"),
        ("sh:sparql [ sh:select 'SELECT $this { $this no:p 1 }' ]", "prefix 'no' is not declared"),
        ("sh:sparql [ sh:select 'SELECT $this { $this $PATH 1 }' ]", "uses $PATH"),
        ("sh:target [ sh:select 'SELECT ?x { ?x ?p ?o }' ]", "must select ?this"),
        ("sh:target [ a :Unknown ]", "has no sh:select"),
    ],
)
def test_an_ill_formed_shape_is_refused_with_its_name_and_line(tmp_path, statement, reason):
    [problem] = problems(tmp_path, f"\n:S sh:targetNode :a ;\n  {statement} .\n\n:T sh:targetNode :b .")
    assert problem.startswith("s.ttl, line 3: the SHACL shape ex:S cannot be used: ")
    assert reason in problem


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_all_problems_come_at_once(tmp_path, encoding, line_end):
    lines = [
        ":S sh:targetNode :a ; sh:property",
        "[ sh:path :p ;",
        "sh:minCount 1.5 ] ,",
        "[ sh:path :q ; sh:class 1 ].",
    ]
    found = problems(tmp_path, line_end.join(lines), encoding)
    assert [problem.partition(" cannot")[0] for problem in found] == [
        f"s.ttl, line {line}: a SHACL shape in ex:S" for line in (3, 4)
    ]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (":S a sh:NodeShape ; sh:class :C .", "any data would pass"),
        (":S sh:targetNode :a . :G sh:entailment rdfs: .", "sh:entailment is not followed"),
        (":S0 sh:targetNode :a ." + "".join(f":S{n} sh:node :S{n + 1} ." for n in range(150)), "100 SHACL shapes deep"),
    ],
    ids=["no target", "entailment", "depth"],
)
def test_files_that_cannot_be_followed_are_refused(tmp_path, text, reason):
    [problem] = problems(tmp_path, text)
    assert reason in problem
