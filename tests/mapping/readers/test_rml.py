import csv
import shutil

import pytest
from pyoxigraph import RdfFormat

from quadflow.errors import QuadflowError, SpecError
from support.needs import CORPUS, corpus
from support.stores import canonical

BASES = {"rml-core": "http://example.com/", "rml-test-cases": "http://example.com/base/"}
# What is refused although the suite expects output, with the words of the refusal.
EXCEPTIONS = {
    # It expects an IRI with a space in it. That is not RDF: no N-Quads parser or store would take the result.
    ("rml-core", "RMLTC0027b-JSON"): "not a valid IRI",
    # The mapping is invalid, as R2RML says of this case and as the current suite's version of it expects.
    ("rml-test-cases", "RMLTC0007h-JSON"): "graph map must be an IRI",
}
PREFIXES = "@prefix rml: <http://w3id.org/rml/> . @prefix : <http://example.org/> .\n"


def cases():
    for suite in BASES:
        listed = CORPUS / "rml" / suite / "cases.tsv"
        rows = csv.DictReader(listed.read_text().splitlines(), delimiter="\t") if listed.exists() else [{"case": "all"}]
        yield from (
            pytest.param(suite, row["case"], row.get("error_expected"), id=f"{suite}/{row['case']}") for row in rows
        )


@pytest.mark.parametrize(("suite", "case", "fails"), list(cases()))
def test_conformance(project, suite, case, fails):
    folder = shutil.copytree(corpus(f"rml/{suite}/{case}"), project.root / "case")
    project.spec("data", kind="map", rml="case/mapping.ttl", base=BASES[suite])
    if fails == "true" or (suite, case) in EXCEPTIONS:
        with pytest.raises(QuadflowError, match=EXCEPTIONS.get((suite, case), ".")):
            project.run()
    else:
        project.run()
        assert canonical(project.export(), RdfFormat.N_QUADS) == canonical(
            (folder / "output.nq").read_text(), RdfFormat.N_QUADS
        )


def test_a_mapping_is_a_spec_as_it_stands_and_joins_across_formats(project):
    project.write("include/data/pumps.csv", "id;site;hall\np1;N;1\np2;N;2\np3;;1\n")
    project.write("include/data/halls.xml", '<site code="N"><hall no="1"><name>Boiler</name></hall></site>')
    project.write(
        "include/specs/data.rml.ttl",
        PREFIXES
        + """
        :Pumps rml:logicalSource [ rml:source "../data/pumps.csv" ; rml:referenceFormulation rml:CSV ] ;
          rml:subjectMap [ rml:template "http://example.org/{id}" ; rml:graph :g ] ;
          rml:predicateObjectMap [ rml:predicate :in ; rml:objectMap [ rml:parentTriplesMap :Halls ;
            rml:joinCondition [ rml:child "site" ; rml:parent "../@code" ],
                              [ rml:child "hall" ; rml:parent "@no" ] ] ] .
        :Halls rml:logicalSource [ rml:source "../data/halls.xml" ; rml:referenceFormulation rml:XPath ;
            rml:iterator "/site/hall" ] ;
          rml:subjectMap [ rml:termType rml:BlankNode ] ;
          rml:predicateObjectMap [ rml:predicate :name ; rml:objectMap [ rml:reference "name" ] ] .""",
    )
    link, name = sorted(project.build())
    hall = name.split()[0]
    assert (link, name) == (f"<p1> <in> {hall} <g>", f'{hall} <name> "Boiler"')
    assert project.run()["status"] == "unchanged"
    project.write("include/data/pumps.csv", "id;site;hall\np2;N;2\n;N;1\n")
    assert "1 bad value skipped" in project.run()["summary"]
    project.write("include/data/halls.xml", '<site code="N"><hall no="2"><name>Boiler</name></hall></site>')
    assert f"<p2> <in> {hall} <g>" in project.build()


@pytest.mark.parametrize(
    ("source", "subject", "message"),
    [
        ('rml:source "a.csv"', "rml:functionExecution :f", "functionExecution"),
        ('rml:source "a.csv"', 'rml:templat "x"', "Did you mean 'template'"),
        ("rml:source :db ; rml:referenceFormulation rml:SQL2008Table", "rml:constant :a", "not a file"),
        ('rml:source "a.csv"', 'rml:template "x', "a.ttl:2: not valid Turtle"),
    ],
)
def test_what_cannot_be_expressed_is_named(project, source, subject, message):
    project.write("a.ttl", f"{PREFIXES}:m rml:logicalSource [ {source} ] ; rml:subjectMap [ {subject} ] .")
    project.spec("data", kind="map", rml="a.ttl")
    with pytest.raises(SpecError, match=message):
        project.compile()
