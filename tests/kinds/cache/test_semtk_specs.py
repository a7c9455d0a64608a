"""SemTK's cache specs as they are, with generators over HTTP."""

import json
import sys

import pytest
import requests

from quadflow.airflow.launcher import free_port
from quadflow.errors import SpecError, UsageError
from quadflow.generators.tables import select
from quadflow.semtk import envelopes
from quadflow.semtk.nodegroups.reading import NodegroupStore
from support.needs import corpus
from support.semtk import sample_base, sample_cache_spec
from support.servers import serving

SADL = """
uri "http://example.org/specs" alias specs.
import "http://research.ge.com/semtk/fdcCacheSpec".
Heights is a FdcCacheSpec, with id "heights",
    with step (a FdcCacheStep with sequence 1 with retrieval (a Retrieval
        with serviceURL "http://127.0.0.1:1/s/elevation" with ingestNodeGroupId "fdcSampleElevation")).
"""
PLACE = {"rows": [{"location": "urn:x#here", "latitude": 1.5, "longitude": 2}]}


@pytest.mark.parametrize("ending", ["owl", "sadl"])
def test_the_example(project, sample_generators, http, ending):
    """The nodegroups are SemTK's own, from a service that passes the tables on to the samples."""

    def nodegroup(request):
        path = corpus("semtk/fdc/generator-nodegroups") / f"{json.loads(request.body)['id']}.json"
        return envelopes.success(sgjson=json.loads(path.read_text())) if path.exists() else envelopes.failure("no")

    def passed_on(request):
        return requests.post(sample_generators + request.path, json=json.loads(request.body), timeout=60).content

    http.routes |= {"/fdcSample/getNodegroup": nodegroup}
    http.routes |= dict.fromkeys(["/fdcSample/aircraftLocation", "/fdcSample/elevation"], passed_on)
    sample_base(project)
    project.write(f"include/specs/data.{ending}", sample_cache_spec(ending, http.url))

    def ask(name, *datasets):
        sources = [project.catalog.read(dataset) for dataset in ["ontologies", "airports", "aircraft", *datasets]]
        return select(NodegroupStore(corpus("semtk/fdc/cache")).get(f"{name}.json"), sources, {})

    assert len(project.compile().model.specs("data")["sampleSpec"]) == 2
    (row,) = ask("fdc_cache_aircraft_select").to_dicts()
    run = {"bootstrap": {"rows": [row]}, "graph": "urn:test:cache"}
    for max_age, message in [
        (60, "Successfully cached data"),
        (60, "previously cached"),
        (0, "Successfully cached data"),
    ]:
        assert message in project.run(**run, max_age=max_age)["summary"]
        assert ask("FdcSampleCacheSelectAircraftToElev", "data")["tailNumber", "elevationFt"].rows() == [
            ("demo", "1042")
        ]
    for change in [{"spec_id": "otherSpec"}, {"bootstrap": {"rows": [row | {"tailNumber": "other"}]}}]:
        with pytest.raises(UsageError, match="holds a different cache"):
            project.run(**run | change)


def test_yaml_adds_options_to_a_semtk_spec_and_one_command_serves_its_generators(project):
    port = free_port()
    project.write("include/semtk/heights.sadl", SADL)
    command = [sys.executable, "-m", "quadflow", "serve-generators", "--port", str(port)]
    with serving(command, port) as url:
        generators = {"http://127.0.0.1:1/s/elevation": {"url": f"{url}/any/elevation", "row_wise": "location"}}
        project.spec("data", kind="cache", semtk="include/semtk/heights.sadl", generators=generators, bootstrap=PLACE)
        assert sum('elevationFt> "1001"' in line for line in project.build()) == 1


def test_a_spec_without_a_bootstrap_waits_to_be_given_one(project):
    project.write("include/specs/data.sadl", SADL)
    assert project.compile().model.schedule == "manual"
    with pytest.raises(UsageError, match="needs the parameter `bootstrap`"):
        project.run()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SADL.replace("with sequence 1", ""), "Heights, step: it needs one sequence"),
        (SADL.replace("ingestNodeGroupId", "ingestNodegroupId"), "line 6: .* Did you mean 'ingestNodeGroupId'"),
        (SADL.replace("http://127", "file://127"), "its serviceURL: .* is not an http address"),
        (SADL.partition("Heights")[0], "has no FdcCacheSpec"),
    ],
)
def test_faults_in_a_semtk_spec(project, text, message):
    project.write("include/specs/data.sadl", text)
    with pytest.raises(SpecError, match=message):
        project.compile()
