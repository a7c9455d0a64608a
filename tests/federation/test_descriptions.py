import json
from urllib.parse import urljoin, urlsplit

import pytest

from quadflow.errors import QuadflowError, SpecError
from support.needs import CORPUS, corpus
from support.things import HEADER, VALUES, ask, envelope, federate, serve, value

LIVE = "SELECT ?p ?x { ex:t1-temp-v ?p ?x FILTER(?p NOT IN (rdf:type, core:isDescribedBy)) }"
JSON = "rdf:JSON"
NESTED = 'map:valuesTransformedBy [ map:hasAccessMapping [ map:hasMapping [ map:key "d" ; map:predicate ex:d ] ] ]'


def thing(properties, **members):
    return {
        "@context": [
            "https://www.w3.org/2022/wot/td/v1.1",
            "https://example.org/never-fetched",
            {"ex": "http://example.org/"},
        ],
        "id": "urn:lamp",
        "title": "Lamp",
        "_links": {},
        "security": "open",
        "securityDefinitions": {"open": {"scheme": "nosec"}},
        "properties": properties,
        **members,
    }


def describe(project, http, content, file="thing.json", **keys):
    project.write(f"include/things/{file}", content)
    hosts = [http.url.removeprefix("http://")]
    keys = {"things": "include/things/*", "allow_hosts": hosts, "neighbourhoods": {"ann": "*"}} | keys
    project.spec("live", kind="federation", **keys)


@pytest.mark.parametrize(
    ("mapping", "reply", "expected"),
    [
        ('map:jsonPath "$.now" ; map:key "c"', '{"now": {"c": 21.5}}', ['"21.5"^^<double>']),
        ('map:key "c"', '{"c": 12345678901234567891}', ['"12345678901234567891"^^<integer>']),
        ('map:key "c"', '[{"c": "00501"}, {"c": true}, {"c": null}, {}]', ['"00501"', '"true"^^<boolean>']),
        ('map:key "c"', r'{"c": "a\"> .\n\u0000"}', [r'"a\"> .\n\u0000"']),
        ('map:key "c"', '{"c": [1, 1, 4.50]}', [f'"[1,1,4.50]"^^<{JSON}>']),
        (
            'map:key "c" ; map:targetDatatype xsd:decimal',
            '{"c": ["4.5", 1e2]}',
            ['"100"^^<decimal>', '"4.5"^^<decimal>'],
        ),
        (
            'map:key "c" ; map:targetDatatype xsd:dateTime',
            '{"c": "2024-05-06 07:08:09"}',
            ['"2024-05-06T07:08:09"^^<dateTime>'],
        ),
        ("""map:jsonPath "$.['a'].[*].b.[-1]" ; map:key "None" """, '{"a": [{"b": ["x", "y"]}, {"b": []}]}', ['"y"']),
        ('map:jsonPath "$.tags"', '{"tags": ["x", "y"]}', ['"x"', '"y"']),
        ('a map:ObjectPropertyMapping ; map:key "c"', '{"c": "http://example.org/a"}', ["<a>"]),
        ('map:key "c"', json.dumps(envelope({"c": 1, "error": "none"})), ['"1"^^<integer>']),
        ('map:key "c"', json.dumps(envelope({"data": {"c": 1}})), ['"1"^^<integer>']),
        ('map:key "c"', '\ufeff{"c": 1}', ['"1"^^<integer>']),
    ],
)
def test_a_reply_becomes_typed_rdf(project, http, mapping, reply, expected):
    federate(project, value("t1", mappings=f"[ {mapping} ; map:predicate ex:p ]"), gateway=http.url)
    serve(http, "t1", reply)
    assert ask(project, LIVE).rows == [("<p>", term) for term in expected]


@pytest.mark.parametrize(
    ("mapping", "reply", "message"),
    [
        ("map:targetDatatype xsd:integer", {"c": "12abc"}, "'12abc' under 'c' is not a valid xsd:integer"),
        ("map:targetDatatype xsd:integer", {"c": "1,234"}, "decimal mark or a thousands mark"),
        ("map:targetDatatype xsd:date", {"c": "03/04/2024"}, "the day or the month first"),
        ("map:targetDatatype xsd:integer", {"c": {"d": 1}}, "is not the single value"),
        ("a map:ObjectPropertyMapping", {"c": "a b"}, "is not a valid IRI"),
        ("a map:Mapping", {"error": "battery low"}, "it answered with an error"),
        ("a map:Mapping", "<html>", "its answer is not JSON"),
        ("a map:Mapping", '{"c": NaN}', "its answer is not JSON"),
        ("a map:Mapping", '{"c": "\\ud800"}', "broken text"),
        ("a map:Mapping", "[" * 5000, "its answer is not JSON"),
        ("a map:Mapping", envelope({"c": 1}, 408), "the gateway answered 408"),
        ("a map:Mapping", {"C": 1}, "its answer has nothing under 'c'"),
        ("a map:Mapping", (206, {}, [{"c": 1}]), "only a part or a page"),
        ("a map:Mapping", (200, {"Link": '<?page=2>; rel="next last"'}, [{"c": 1}]), "only a part or a page"),
        ("a map:Mapping", (200, {"Content-Length": 99}, "12"), "broke off"),
        (NESTED, {"c": 7}, "'7' is not the object that its description promises"),
    ],
    ids=range(16),
)
def test_a_bad_reply_fails_its_own_source(project, http, mapping, reply, message):
    bad = value("t1", mappings=f'[ {mapping} ; map:key "c" ; map:predicate core:literalValue ]')
    federate(project, bad, value("t2"), gateway=http.url)
    serve(http, "t1", reply)
    serve(http, "t2", {"value": 2})
    with pytest.raises(QuadflowError, match=rf"example.org/t1 \(temp\): .*{message}"):
        ask(project, VALUES)
    assert ask(project, VALUES, partial=True).rows == [("<t2>", '"2"^^<integer>')]


def test_each_message_of_an_envelope_is_read(project, http):
    federate(project, value("t1"), gateway=http.url)
    serve(http, "t1", envelope(None) | {"message": [{"value": "a"}, {"data": {"value": "b"}}, {"took": 3}]})
    assert ask(project, VALUES).rows == [("<t1>", '"a"'), ("<t1>", '"b"')]


def test_the_other_spellings_of_the_vocabulary(project, http):
    text = """[] a core:Ecosystem ; core:hasComponent ex:t1 .
        ex:t1 core:hasValue ex:v, ex:w . ex:v core:describedBy ex:d .
        ex:d wot:describes ex:w ; map:hasAccessMapping [ map:hasMapping [ map:key "c" ; map:predicate ex:p, ex:q ] ;
          map:mapsResourcesFrom [ a wot:Endpoint ; wot:href "c"^^xsd:anyURI ; wot:mediaType "application/json" ] ] ."""
    federate(project, text, gateway=f"{http.url}/api")
    http.routes["/api/c"] = lambda _: {"c": "x"}
    assert ask(project, "SELECT ?v { ?v ex:p 'x' ; ex:q 'x' }").rows == [("<v>",), ("<w>",)]
    assert len(http.requests) == 1


def test_a_link_to_rdf_is_merged_before_the_rest_is_pruned(project, http):
    rdf = value("t1", mappings="", link='wot:hasMediaType "text/turtle"')
    federate(project, rdf, value("t2"), value("t3"), gateway=http.url)
    serve(http, "t1", HEADER + "ex:t2 a ex:Chosen .")
    serve(http, "t2", {"value": 2})
    assert ask(project, VALUES.replace("?t wot", "?t a ex:Chosen ; wot")).rows == [("<t2>", '"2"^^<integer>')]
    assert len(http.requests) == 2


def test_json_ld_gets_its_base_and_its_remote_context_from_the_spec(project, http):
    project.write("include/context.json", {"@context": {"Thing": "https://www.w3.org/2019/wot/td#Thing"}})
    stated = {"@context": f"{http.url}/context", "@id": "t1", "@type": "Thing"}
    describe(
        project, http, stated, base="http://example.org/", contexts={f"{http.url}/context": "include/context.json"}
    )
    printed = project.invoke(
        "query", "--federation", "live", "--as", "ann", "--format", "csv", "SELECT * { ?t a td:Thing }"
    )
    assert printed.stdout.split() == ["t", "http://example.org/t1"]
    assert not http.requests


def test_a_thing_description(project, http):
    def at(href, **schema):
        return {"forms": [{"href": "mqtt://broker/x"}, {"href": "w", "op": "writeproperty"}, {"href": href}], **schema}

    cells = {"type": "array", "items": {"type": "object", "properties": {"id": {"type": "string"}, "v": {}}}}
    properties = {
        "level": at("level{?unit,other}", type="number", unit="percent", uriVariables={"unit": {"default": "a b"}}),
        "axes": at("/axes", type="array", items={"type": "number"}),
        "cells": at("cells", **cells),
        "state": at("state", type="object", properties={"on": {"type": "boolean"}, "None": {"type": "integer"}}),
        "secret": at("secret", writeOnly=True),
        "radio": {"forms": [{"href": "mqtt://broker/radio"}]},
    }
    annotations = {"@type": "ex:Lamp", "ex:room": {"@id": "ex:hall"}, "base": f"{http.url}/lamp/"}
    describe(project, http, thing(properties, **annotations))
    http.routes |= {
        "/lamp/level": lambda request: "20" if request.query == {"unit": "a b"} else "0",
        "/axes": lambda _: [0, 0, 9.8],
        "/lamp/cells": lambda _: [{"id": "a", "v": 1}, {"id": "b", "v": 2}],
        "/lamp/state": lambda _: {"on": True, "None": 3},
    }
    start = "?t a ex:Lamp, td:Thing ; ex:room ex:hall ; td:hasPropertyAffordance [ td:name ?n ; core:hasValue ?v ]"
    found = ask(project, f"SELECT ?n ?x {{ {start} . ?v core:literalValue|key:on|key:None ?x }}", partial=True)
    assert found.rows == [
        ('"axes"', f'"[0,0,9.8]"^^<{JSON}>'),
        ('"level"', '"20"^^<double>'),
        ('"state"', '"3"^^<integer>'),
        ('"state"', '"true"^^<boolean>'),
    ]
    assert found.report.missing == ["urn:lamp (radio): it is reached by mqtt, not by HTTP."]
    assert ask(project, "SELECT ?id { [] key:item [ key:id ?id ; key:v 2 ] }").rows == [('"b"',)]


def test_an_id_with_a_prefix_and_a_base_of_another_protocol(project, http):
    stated = thing({"p": {"forms": [{"href": "p"}]}}, id="ex:lamp", base="coap://lamp/")
    describe(project, http, stated, gateway=http.url, prefixes={}, neighbourhoods={"ann": "ex:lamp"})
    with pytest.raises(QuadflowError, match=r"http://example.org/lamp \(p\): it is reached by coap, not by HTTP"):
        ask(project, VALUES)
    assert ask(project, "SELECT ?title { [ a td:Thing ] td:title ?title }").rows == [('"Lamp"',)]
    assert not http.requests


@pytest.mark.parametrize("is_from_gateway", [False, True])
def test_a_registration(project, http, is_from_gateway):
    fields = [
        {
            "name": "now",
            "schema": {
                "type": "object",
                "field": [{"name": "c", "predicate": "core:value", "schema": {"type": "double"}}],
            },
        },
        {"name": "at", "predicate": "core:timestamp", "schema": {"type": "string"}},
    ]
    read_link = {"href": "/the/adapter's/own", "output": {"type": "object", "field": fields}}
    stated = {
        "oid": "t1",
        "type": "adapters:Thermometer",
        "properties": [{"pid": "temp", "monitors": "Heat", "read_link": read_link}],
    }
    listed = {"error": False, "message": [{"id": {"info": stated}, "oid": "t1"}]} if is_from_gateway else [stated]
    describe(project, http, listed, gateway=http.url, neighbourhoods={"ann": ["t1"]})
    serve(http, "t1", envelope({"now": {"c": 3}, "at": "noon"}))
    text = """SELECT ?x ?at { [ a adp:Thermometer ] wot:providesInteractionPattern [ sosa:observes adp:Heat ;
        core:hasValue [ core:literalValue ?x ; core:timeStamp ?at ; key:now/key:c ?x ] ] }"""
    assert ask(project, text).rows == [('"3"^^<double>', '"noon"')]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("a.json", '{\n"oid": }', "a.json, line 2: not valid JSON"),
        ("a.json", {"name": "x"}, "a thing has no `oid`"),
        ("a.json", {"oid": "x", "properties": [{"pid": 3}]}, "`pid` must be a text, not 3"),
        ("a.json", thing({"p": {"type": "number"}}), "the property 'p' has no `forms`"),
        (
            "a.json",
            thing({"p": {"forms": [{"href": "x"}]}}, security="opne"),
            "'opne' is not defined. Did you mean 'open'",
        ),
        ("a.json", thing({}, id="no iri"), "is not an IRI"),
        ("a.json", [thing({}), thing({})], "urn:lamp is described twice"),
        ("a.json", "[" * 50_000, "nested too deeply"),
        ("a.jsonld", {"@context": "http://127.0.0.1:PORT/context", "@id": "urn:a"}, "none is fetched.*`contexts"),
        ("a.jsonld", {"@id": "t1", "@type": "https://www.w3.org/2019/wot/td#Thing"}, "'t1' is a relative IRI"),
        ("a.jsonld", {"@id": "urn:a", "room": "hall"}, "'room' is a key that states nothing"),
        ("a.json", thing({}, **{"ex:room": {"@id": "hall"}}), "'hall' is a relative IRI"),
        ("a.ttl", "<urn:a> <urn:b> <urn:c> .", "describes no thing"),
        ("a.ttl", HEADER + value("t1", mappings="[ map:key 'c' ]"), "t1: a mapping needs an IRI as its map:predicate"),
        ("a.ttl", HEADER + value("t1", mappings="[ map:jsonPath '$..c' ; map:predicate ex:p ]"), "goes beyond names"),
        (
            "a.ttl",
            HEADER + value("t1", mappings="[ map:valuesTransformedBy ex:t1-temp-d ; map:predicate ex:p ]"),
            "in a circle",
        ),
        ("a.json", '{"oid": "a", "oid": "b"}', "has 'oid' twice"),
        ("a.json", {"oid": "a", "type": "adapters:Light Bulb"}, "is not the name of a class"),
        ("a.csv", "a,b", "is not a description"),
        ("a.json", {"oid": "a", "Properties": []}, "has `Properties`. Write it as `properties`"),
        ("a.json", {"oid": "a", "properties": [{"pid": "p", "readLink": {}}]}, "Write it as `read_link`"),
        ("a.ttl", HEADER + value("t1").replace("hasAccessM", "hasAccesM"), "Did you mean map:hasAccessMapping"),
        ("a.json", {"@context": "https://www.w3.org/ns/wot-next/td"}, "Only 1.0 and 1.1 are read"),
    ],
    ids=range(23),
)
def test_a_bad_description_is_explained(project, http, file, content, message):
    text = content if isinstance(content, str) else json.dumps(content)
    describe(project, http, text.replace("PORT", str(http.server_port)), file)
    with pytest.raises(SpecError, match=message):
        project.compile("live")
    assert not http.requests


INVALID = {
    "Siemens--targetV.td.jsonld": "line 6: not valid JSON",
    "Siemens--avg_temperature_rule.tm.jsonld": "a Thing Model",
}
FILES = [
    path.relative_to(CORPUS)
    for folder in ("td", "vicinity/registrations")
    for path in sorted(CORPUS.glob(f"wot/{folder}/*"))
]


def sample(schema):
    """A value that fits a data schema of either form."""
    members = schema.get("properties") or {field["name"]: field["schema"] for field in schema.get("field", ())}
    if schema.get("type") == "array":
        return [sample(schema["items"] if isinstance(schema.get("items"), dict) else {})]
    return {key: sample(inner) for key, inner in members.items()} or {"boolean": True, "string": "7"}.get(
        schema.get("type"), 7
    )


@pytest.mark.parametrize("file", FILES or ["wot/td"], ids=str)
def test_real_descriptions_are_read_from_a_stand_in(project, http, file):
    path = corpus(file)
    if path.name in INVALID:
        describe(project, http, path.read_bytes(), path.name)
        with pytest.raises(SpecError, match=INVALID[path.name]):
            project.compile("live")
        return
    stated, addresses, expected = json.loads(path.read_bytes()), {}, 0
    if "title" in stated:
        for entry in stated["properties"].values():
            forms = [form for form in entry["forms"] if "readproperty" in form.get("op", "readproperty")]
            urls = [urlsplit(urljoin(stated.get("base", ""), form["href"].partition("{")[0])) for form in forms]
            for url in [url for url in urls if url.scheme.startswith("http")][:1]:
                addresses[f"{url.scheme}://{url.netloc}"] = http.url
                http.routes[url.path] = lambda _, schema=entry: json.dumps(sample(schema))
                expected += 1
    else:
        for entry in stated if isinstance(stated, list) else stated.get("thing-descriptions", [stated]):
            for prop in entry["properties"]:
                reply = sample(prop["read_link"]["output"]) if "read_link" in prop else {"value": 7}
                serve(http, entry["oid"], envelope(reply), prop["pid"])
                expected += 1
    # Only the stand-in's host is allowed, so the addresses in the file cannot be contacted.
    project.connect("login", host=http.url, password="token")
    describe(project, http, path.read_bytes(), path.name, addresses=addresses, gateway="login", concurrency=4)
    project.compile("live")
    found = ask(project, "SELECT DISTINCT ?v { [] core:hasValue ?v . ?v !(rdf:type|core:isDescribedBy) ?x }")
    assert len(found.rows) == len(http.requests) == expected > 0
    assert not found.report.warnings
