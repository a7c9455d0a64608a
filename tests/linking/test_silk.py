"""Silk documents: real ones, the dialects, faults, paths and outputs."""

import re

import pytest
from lxml import etree

from quadflow.core.text import InputFile
from quadflow.errors import DataError, SpecError
from quadflow.kinds.link.compile import linkages
from quadflow.kinds.link.review import Review
from quadflow.linking.link_files import read_judged
from quadflow.linking.model import Dialect
from quadflow.linking.readers.silk import read_silk
from support.links import (
    aggregate,
    compare,
    element,
    endpoint,
    interlink,
    linked,
    path,
    rdf_file,
    silk,
    transform,
    triples,
)
from support.needs import corpus
from support.projects import EX

FILES = [rdf_file("left", "left.nt"), rdf_file("right", "right.nt")]
NAMES = compare("levenshtein", "?a/ex:name", "?b/ex:name")


@pytest.fixture
def towns(project):
    left = {"1": {"name": "Frankfurt am Main"}, "2": {"name": "Hamburg"}, "3": {"name": "Bonn"}}
    right = {"f": {"name": "Frankfurt am Main"}, "h": {"name": "Homburg"}, "x": {"name": "Ulm"}}
    project.write("in/left.nt", triples(left, "l"))
    project.write("in/right.nt", triples(right, "r"))
    project.spec("links", kind="link", silk="in/spec.xml")
    return project


def test_the_latc_corpus_passes_check_but_for_undeclared_sources(project):
    problems, dialects = {}, []
    for file in sorted(corpus("silk/latc").rglob("*.xml")):
        project.write("include/specs/one.xml", file.read_bytes())
        try:
            project.compile("one")
            dialects.append(read_silk(etree.parse(file).getroot(), "", None, {})[0].rule.dialect)
        except SpecError as error:
            problems[file.parent.name] = str(error)
    assert sorted(problems) == [
        "dbpedia-euraxess-companies",
        "dbpedia-eures-administrativeAreas",
        "eccompetition-eures-companies",
        "euraxess-eures-companies",
    ], problems
    for message in problems.values():
        assert re.match(r"include/specs/one.xml:\d+: \w+Dataset: the data source '[\w-]+' is not declared", message)
    assert (len(dialects), dialects.count(Dialect.SIMILARITY)) == (96, 88)


def test_movies(project):
    movies = corpus("silk/movies")
    project.spec("links", kind="link", silk=str(movies / "linkSpec.xml"), reference=str(movies / "alignment.xml"))
    assert project.run("links")["summary"].endswith("110 links; precision 1.000, recall 1.000, F1 1.000")
    expected = sorted(" ".join(line.split()) for line in (movies / "output.nt").read_text().splitlines())
    assert project.export("links").splitlines() == expected
    assert (project.root / ".quadflow/outputs/links/links.nt").read_text().splitlines() == expected


def test_names(project):
    names = corpus("silk/names")
    project.spec("links", kind="link", silk=str(names / "config.xml"))
    project.run("links")
    expected = set(re.findall(r"<(\d+)> +\S+ +<(\d+)>", (names / "links.nt").read_text()))
    assert len(expected) == 446 and linked(project) == expected


@pytest.mark.parametrize(
    "link",
    [
        interlink(NAMES, "A", threshold=0.85),
        interlink(compare("levenshtein", "?b/ex:name", "?a/ex:name", threshold=0.15), "B"),
        interlink(compare("levenshteinDistance", path("ex:name"), path(f"/<{EX}name>"), threshold=1), "C"),
    ],
    ids="ABC",
)
def test_each_dialect_runs_as_it_stands(towns, link):
    sources = [rdf_file(side, f"../../in/{side}.nt") for side in ("left", "right")]
    towns.write("include/specs/towns.silk.xml", silk(link, sources=sources))
    towns.run("towns")
    assert linked(towns, "towns") == {("1", "f"), ("2", "h")}


def test_all_faults_come_at_once_with_their_lines(towns):
    rule = aggregate(
        "avrage",
        compare("numSimilarity"),
        compare("wgs84", weight=0),
        compare("jaro", "?a/exx:name", transform("regexReplace", path("?b/ex:v"), regex="(")),
        compare("jaro", "?a/ex:name", "?c/ex:name"),
    )
    restrict = "?a a nope:Town", "?b a ex:Town . SERVICE <http://127.0.0.1:9/> { ?b ?p ?o }"
    towns.write("in/spec.xml", silk(interlink(rule, "A", restrict=restrict, limit="one"), sources=FILES))
    with pytest.raises(SpecError) as raised:
        towns.compile("links")
    lines = (towns.root / "in/spec.xml").read_text().splitlines()
    assert all(problem.key in lines[problem.line - 1] for problem in raised.value.problems)
    for expected in [
        "no aggregator 'avrage'. Did you mean 'average'?",
        "no metric 'numSimilarity'",
        "wgs84 needs the Param 'threshold'",
        "weight is 0, but must be at least 1",
        "the prefix 'exx'",
        "'(' is not a regular expression",
        "?c is neither",
        "the prefix 'nope'",
        "uses SERVICE",
        "limit is 'one'",
    ]:
        assert expected in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<Silk><Interlinks>\n</Silk>", "in/spec.xml:2: not well-formed XML"),
        ("<html/>", "not a Silk spec"),
        ('<!DOCTYPE Silk [<!ENTITY x SYSTEM "left.nt">]><Silk>&x;</Silk>', "not well-formed XML"),
        (silk(interlink('<Aggregate type="max">' * 150 + NAMES + "</Aggregate>" * 150)), "more than 100 levels"),
    ],
    ids=["cut", "other", "entity", "deep"],
)
def test_files_that_are_no_spec(towns, text, message):
    towns.write("in/spec.xml", text)
    with pytest.raises(SpecError, match=message):
        towns.compile("links")


def test_outputs_are_bands_and_stay_in_their_folder(towns):
    outputs = element("Output", type="file", minConfidence=0.95, params={"file": "/elsewhere/../sure.nt"})
    outputs += element("Output", type="file", maxConfidence=0.95, params={"file": "v.xml", "format": "alignment"})
    towns.write("in/spec.xml", silk(interlink(NAMES, "A", threshold=0.8, outputs=outputs), sources=FILES))
    towns.spec("links", kind="link", silk="in/spec.xml", output_folder="out")
    towns.run("links")
    assert linked(towns) == {("1", "f")}
    assert (towns.root / "out/sure.nt").read_text() == towns.export("links")
    assert read_judged(InputFile("v.xml", towns.root / "out/v.xml")).rows() == [
        (f"{EX}l/2", None, f"{EX}r/h", "accept")
    ]
    assert "0.857142857143</measure>" in (towns.root / "out/v.xml").read_text()


def test_each_interlink_is_a_part(towns):
    strict, loose = (interlink(NAMES, "A", id=f"t{n}", threshold=n / 10) for n in (9, 8))
    towns.write("in/spec.xml", silk(strict, loose.replace("owl:sameAs", "rdfs:seeAlso"), sources=FILES))
    assert len(towns.build("links")) == 3
    assert Review(towns.catalog, "links").pairs("accepted", link="t8").total == 2
    towns.write("in/spec.xml", silk(strict, sources=FILES))
    assert len(towns.build("links")) == 1


def test_sources_are_redirected_without_editing_the_xml(towns):
    towns.spec("mine", kind="map", sources=["in/left.nt"])
    towns.run("mine")
    towns.write("in/spec.xml", silk(interlink(NAMES, "A")))
    towns.spec("links", kind="link", silk="in/spec.xml", sources={"left": "mine", "right": {"file": "in/right.nt"}})
    assert towns.compile("links").plan.reads == ("mine",)
    towns.run("links")
    assert linked(towns) == {("1", "f")}
    towns.spec("links", kind="link", silk="in/spec.xml", sources={"lefft": "mine"})
    with pytest.raises(SpecError, match="Did you mean 'left'"):
        towns.compile("links")


def test_a_missing_file_stops_the_run(towns):
    towns.write("in/spec.xml", silk(interlink(NAMES, "A"), sources=FILES))
    towns.run("links")
    (towns.root / "in/right.nt").unlink()
    with pytest.raises(DataError, match="There is no file right.nt"):
        towns.run("links")
    assert linked(towns) == {("1", "f")}


def test_outputs_of_one_name_in_two_folders_stay_apart(towns):
    outputs = element("Output", type="file", minConfidence=0.95, maxConfidence=1, params={"file": "sure/links.nt"})
    outputs += element("Output", type="file", maxConfidence=0.95, params={"file": "../verify/links.nt"})
    towns.write("in/spec.xml", silk(interlink(NAMES, "A", threshold=0.8, outputs=outputs), sources=FILES))
    towns.run("links")
    sure, verify = (
        (towns.root / f".quadflow/outputs/links/{band}/links.nt").read_text() for band in ("sure", "verify")
    )
    assert sure == towns.export("links") and f"<{EX}l/1>" in sure and f"<{EX}l/1>" not in verify and verify


def test_a_csv_param_that_would_change_the_rows_is_refused(towns):
    table = element("DataSource", id="left", type="csv", params={"file": "a.csv", "regexFilter": "^A"})
    towns.write("in/spec.xml", silk(interlink(NAMES, "A"), sources=[table, FILES[1]]))
    with pytest.raises(SpecError, match="'regexFilter' is not supported"):
        towns.compile("links")


def test_a_restriction_may_use_a_function_that_only_its_endpoint_knows(towns):
    towns.write("in/spec.xml", silk(interlink(NAMES, "A", restrict=("?a ex:service ?n FILTER (ex:near(?n))", ""))))
    assert towns.compile("links").plan.writes_dataset


def test_a_file_with_another_ending_is_part_of_its_spec(towns):
    towns.write("in/spec [2].lsl", silk(interlink(NAMES, "A"), sources=FILES))
    towns.spec("links", kind="link", silk="in/spec [2].lsl")
    assert towns.compile("links").files(towns.root) == ["in/spec [2].lsl"]


def test_every_key_without_a_place_changes_the_declared_source(towns):
    table = element("DataSource", id="left", type="csv", params={"file": "a.csv", "separator": " "})
    towns.write("in/a.csv", "id name\n7 Ulm\n")
    towns.write("in/right.nt", f'<x> <{EX}name> "Ulm" .')
    rule = compare("equality", path("name"), path("ex:name"))
    towns.write("in/spec.xml", silk(interlink(rule), sources=[table, FILES[1]]))
    towns.spec("links", kind="link", silk="in/spec.xml", sources={"left": {"node": "ex:{id}"}, "right": {"base": EX}})
    assert towns.build("links") == {"<7> <http://www.w3.org/2002/07/owl#sameAs> <x>"}
    towns.spec("links", kind="link", silk="in/spec.xml", sources={"right": {"node": "ex:{id}"}})
    with pytest.raises(SpecError, match="`node` names the rows of a table"):
        towns.compile("links")

    towns.write(
        "in/spec.xml",
        silk(
            interlink(NAMES), sources=[endpoint(name, "http://127.0.0.1:9/", pageSize=9) for name in ("left", "right")]
        ),
    )
    towns.spec("links", kind="link", silk="in/spec.xml", sources={"left": {"page_size": 5}, "right": {"lookup": False}})
    spec = towns.compile("links")
    assert [side.source.page_size for side in linkages(spec.model, spec.document, towns.root)[0].sides] == [5, 9]
