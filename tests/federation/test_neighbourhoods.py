import pytest

from quadflow.errors import DataError, QuadflowError, SpecError
from quadflow.kinds.federation import workers
from quadflow.query.request import QueryRequest
from support.things import HEADER, VALUES, ask, envelope, federate, federation, serve, value

EVERYTHING = "SELECT * { ?s ?p ?o }"
# Every way in which the description of t1 can lead to t10, which is the only thing with `t10` or `private` in it.
LINKS = """
ex:t1 ex:near ex:t10, ex:t10-temp, ex:t10-temp-v, ex:t10-temp-d ; ex:room ex:hall ;
  ex:link [ ex:target ex:t10 ; ex:relation "private" ] .
ex:t10 ex:near ex:t1 ; rdfs:label "private" ; ex:room ex:hall ; ex:owner ex:someone .
ex:someone rdfs:label "private" .
ex:hall rdfs:label "Hall" ; ex:hosts ex:t1, ex:t10 .
ex:hall ex:latest ex:seen ; ex:has ex:tuning . ex:seen ex:by ex:t10 ; ex:result "private" .
ex:t10 ex:calibration ex:tuning . ex:tuning ex:result "private" .
ex:log ex:about ex:t1, ex:t10 ; ex:text "private" .
ex:shelf ex:holds ex:t1 ; rdfs:label "Shelf" .
ex:all a core:Ecosystem ; core:hasComponent ex:t1, ex:t10 .
"""
RUMOUR = "ex:rumour ex:about ex:t10 ; ex:says 'private' ."


@pytest.fixture
def two(project, http):
    eye = value("t1", "eye", '[ a map:ObjectPropertyMapping ; map:key "to" ; map:predicate ex:sees ]')
    gossip = value("t1", "rdf", "", link='wot:hasMediaType "text/turtle"')
    detour = value("t1", "detour", href="/objects/t10/properties/temp")
    neighbourhoods = {"ann": ["t1"], "bob": ["ex:t10"], "eve": []}
    federate(
        project, value("t1"), value("t10"), eye, gossip, detour, LINKS, gateway=http.url, neighbourhoods=neighbourhoods
    )
    serve(http, "t1", {"value": 1})
    serve(http, "t1", {"to": "http://example.org/t10"}, "eye")
    serve(
        http, "t1", HEADER + "ex:t10 ex:says 'private', [ ex:also 'private' ] . ex:t1 ex:says 'hello' ." + RUMOUR, "rdf"
    )
    serve(http, "t10", {"value": 10})
    return project


@pytest.mark.parametrize("text", [EVERYTHING, VALUES, "DESCRIBE ex:t1 ex:hall", "SELECT ?o { ex:t1 (!a)* ?o }"])
def test_nothing_shows_of_a_thing_outside_the_neighbourhood(two, http, text):
    live = federation(two)
    query = QueryRequest(text, live.spec.query_prefixes({}))
    shown = [
        ask(two, text),
        ask(two, text, explain=True),
        workers.ted(live, "ann", query, None),
        workers.plan(live, "ann", query),
    ]
    for part in map(repr, [*shown, workers.resource(live, "ann", "http://example.org/t1")]):
        assert "t1" in part
        assert "t10" not in part and "private" not in part
    assert not [request for request in http.requests if "t10" in request.path]
    assert workers.resource(live, "ann", "http://example.org/t10") is None
    assert b"t1" not in workers.ted(live, "ann", query, ["t10"])


def test_a_ted_without_the_hidden_parts_can_still_be_read(two, http):
    server = federation(two)
    http.routes["/discovery"] = lambda request: workers.ted(server, "ann", QueryRequest(request.body.decode()), None)
    two.spec("client", kind="federation", discovery=http.url, gateway=http.url, neighbourhoods={"ann": "*"})
    assert ask(two, VALUES, name="client").rows == ask(two, VALUES).rows != []


def test_each_user_sees_their_own_things_and_what_those_share(two):
    assert ask(two, VALUES).rows == [("<t1>", '"1"^^<integer>')]
    assert ask(two, VALUES, "bob").rows == [("<t10>", '"10"^^<integer>')]
    assert ask(
        two, "ASK { ex:t1 ex:room/rdfs:label 'Hall' ; ^ex:holds/rdfs:label 'Shelf' ; ^ex:about ?l ; ex:says ?s }"
    ).bag
    assert not ask(two, "ASK { ?s ?p ex:t1 }", "bob").bag


@pytest.mark.parametrize("user", ["eve", "Ann", "stranger", None])
def test_no_entry_means_no_things(two, http, user):
    assert ask(two, EVERYTHING, user).rows == []
    assert not http.requests


def test_the_failure_of_anothers_thing_does_not_show(two, http):
    serve(http, "t10", (500, {}, "private"))
    assert ask(two, VALUES).report.warnings == []
    two.write("include/things/live.ttl", HEADER + value("t1") + value("t10", mappings="[]"))
    with pytest.raises(DataError) as caught:
        workers.answer(federation(two), QueryRequest(EVERYTHING), "ann", False, False)
    assert "t10" not in str(caught.value)


@pytest.mark.parametrize("listed", [{"objects": [{"oid": "t1"}, {"oid": "t"}]}, envelope({"oid": "t1"})])
def test_a_gateway_lists_each_users_neighbours(project, http, listed):
    project.connect("anns", host=http.url, password="ann's")
    federate(project, value("t1"), value("t10"), neighbourhoods={"ann": {"gateway": "anns"}})
    http.routes["/objects"] = lambda _: listed
    serve(http, "t1", envelope({"value": 1}))
    assert ask(project, VALUES).rows == [("<t1>", '"1"^^<integer>')]
    assert [request.headers["Authorization"] for request in http.requests] == ["Bearer ann's"] * 2
    http.routes["/objects"] = lambda _: {"things": []}
    with pytest.raises(QuadflowError, match="list of neighbours: its answer is not a list of objects"):
        ask(project, VALUES, partial=True)


def test_an_unknown_id_is_a_fault_of_the_spec(project):
    federate(project, value("t10"), neighbourhoods={"ann": ["t1"]})
    with pytest.raises(SpecError, match="no thing has the id 't1'. Did you mean 't10'"):
        project.compile("live")
