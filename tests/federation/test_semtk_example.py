"""SemTK's own example of federated data, with the results that its tests state."""

import csv
import io

import pytest

from quadflow.errors import UsageError
from quadflow.federation.answering import FederatedQuery
from quadflow.semtk.nodegroups.reading import NodegroupStore
from quadflow.semtk.nodegroups.schema import Schema
from quadflow.semtk.nodegroups.sparql import select_query
from quadflow.sparql.parser import parse
from quadflow.sparql.results import serialize
from support.needs import corpus
from support.projects import EX, Project
from support.semtk import sample_base, serving_generators
from support.things import ask, federation

SAMPLE = "http://research.ge.com/semtk/fdcSample/test#"
ROUTE = """?a s:code ?from ; s:location ?l . ?b s:code ?to ; s:location ?m . FILTER(regex(?from, "BOG") && ?to = "BNA")
    ?d a s:Distance ; s:location1 ?l ; s:location2 ?m ; s:distanceNm ?distanceNm .
    [ a s:Elevation ; s:location ?l ; s:elevationFt ?elevationFt ] ."""
WRITTEN = {
    "location_select": "SELECT ?tailNumber ?lat { [] s:tailNumber ?tailNumber ; s:currentLocation/s:latitude ?lat }",
    "distance_select": """SELECT ?code ?distanceNm { ?plane a s:Aircraft ; s:currentLocation ?here .
        ?airport s:code ?code ; s:location ?there .
        [ s:location1 ?here ; s:location2 ?there ; s:distanceNm ?distanceNm ] } ORDER BY ?distanceNm""",
    "distance_one_elev": f"SELECT ?distanceNm ?elevationFt {{ {ROUTE} }}",
    "distance_two_elev": f"SELECT * {{ {ROUTE} ?e s:location ?m ; s:elevationFt ?elevationFt_0 }}",
    "distance_one_loc": "SELECT * { ?airport s:code ?code ; s:location ?l . ?d s:location2 ?l ; s:distanceNm ?n }",
}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """SemTK's example twice: its OWL with the real generator server, and its SADL with functions."""
    project = Project(tmp_path_factory.mktemp("fdc"))
    sample_base(project)
    for folder in ("setup", "vocabulary", "queries"):
        for path in corpus(f"semtk/fdc/{folder}").iterdir():
            project.write(f"include/fdc/{path.name}", path.read_bytes())
    functions = {"distance": "distance", "elevation": "elevation", "aircraftLocation": "aircraft_location"}
    with serving_generators() as url:
        for ending, start in [("owl", f"{url}/fdcSample/{{0}}"), ("sadl", "quadflow.generators.samples:{1}")]:
            project.spec(
                ending,
                kind="federation",
                prefixes={"s": SAMPLE},
                datasets=["airports", "aircraft"],
                fdc=f"include/fdc/fdcConfigSample.{ending}",
                generators={
                    f"http://localhost:12066/fdcSample/{path}": start.format(path, name)
                    for path, name in functions.items()
                },
            )
        yield project


@pytest.mark.parametrize("form", ["nodegroup", "its SPARQL", "written"])
@pytest.mark.parametrize("case", WRITTEN)
def test_the_queries_of_semtk(samples, case, form):
    live, text, classes = federation(samples, "sadl" if form == "written" else "owl"), WRITTEN[case], {}
    if form != "written":
        nodegroup = NodegroupStore(samples.root).get(f"include/fdc/fdc_sample_{case}.json")
        text = select_query(nodegroup, Schema([samples.catalog.read("ontologies")]))
        classes = {node.variable: node.cls for node in nodegroup.nodes if form == "nodegroup"}
    answer, report = live.ask(
        FederatedQuery(parse(text, live.spec.query_prefixes({})), partial=case == "distance_one_loc", classes=classes)
    )
    rows = list(csv.DictReader(io.StringIO(b"".join(serialize(answer, "csv")).decode())))
    sizes = [call.detail.partition(" for")[0] for call in report.calls]
    if case == "location_select":
        assert [next(iter(row.values())) for row in rows] == ["demo"]
    elif case == "distance_select":
        assert (len(rows), rows[0]["code"], sizes) == (133, "BDL", ["1 row", "1 row and 133 rows"])
    elif case == "distance_one_loc":
        assert (rows, sizes) == ([], [])
    else:
        (row,) = rows
        assert (float(row["distanceNm"]), row["elevationFt"]) == (pytest.approx(2010.18, abs=0.1), "1004")
        assert row.get("elevationFt_0") == ("1036" if "two" in case else None)
        assert sorted(sizes) == ["1 row"] * (1 + ("two" in case)) + ["1 row and 1 row"]
    assert ["s:location1" in note for note in report.warnings] == [True] * (case == "distance_one_loc")


def test_nodegroups_from_the_command_line(samples):
    def query(case, *options):
        nodegroup = f"include/fdc/fdc_sample_{case}.json"
        return samples.invoke("query", "--federation", "sadl", "--nodegroup", nodegroup, "--format", "csv", *options)

    assert "BDL" in query("distance_select").stdout.splitlines()[1]
    unlinked = query("distance_one_loc", "--partial")
    assert len(unlinked.stdout.splitlines()) == 1
    assert "the query lacks the link to an input, `?Distance s:location1 ...`" in unlinked.stderr


def test_a_class_of_federated_data_without_a_generator_is_an_error(samples):
    other = {
        "generator": "quadflow.generators.samples:elevation",
        "inputs": [{"link": "ex:of", "node": "a"}],
        "ingest": {"transformations": [{"node": "ex:other/{a}", "class": "ex:Other"}]},
    }
    samples.spec("few", kind="federation", prefixes={"s": SAMPLE, "ex": EX}, classes={"ex:Other": other})
    with pytest.raises(UsageError, match="Elevation is a class of federated data, but the federation has no generator"):
        ask(samples, "SELECT * { ?e a s:Elevation }", name="few")
