"""A federation's DAG on a real scheduler."""

from support.scheduler import Scheduler
from support.things import HEADER, federate, serve, value

QUERY = """CONSTRUCT { ?t ex:reads ?x }
    { ?t ex:floor 2 ; wot:providesInteractionPattern/core:hasValue/core:literalValue ?x }"""


def test_the_dag_follows_its_dataset_and_keeps_the_answer(project, http):
    project.write("floors.ttl", HEADER + "ex:t2 ex:floor 2 .")
    project.spec("floors", kind="map", sources="floors.ttl")
    project.connect("gateway", conn_type="http", host=http.url, password="planted")
    federate(project, value("t1"), value("t2"), gateway="gateway", datasets="floors", query=QUERY, **{"as": "ann"})
    serve(http, "t2", {"value": 7})
    with Scheduler(project) as airflow:
        airflow.dag("live")
        airflow.trigger("floors")
        run = airflow.finished("live", 1)
        log = airflow.log(run, "ask")
        assert run["state"] == "success", log
        assert len(airflow.events("live")) == 1
    assert "/objects/t2/" in log and "planted" not in log
    assert project.quads("live") == {'<t2> <reads> "7"^^<integer>'}
    assert [own.headers["Authorization"] for own in http.requests] == ["Bearer planted"]
