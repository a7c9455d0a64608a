"""Suggestions from autocomplete indexes."""

import pytest

from support.projects import EX

TAXA = [("Homo", ""), ("Homo", "sapiens"), ("Homo", "erectus"), ("Homoptera", "alba"), ("Sapium", "homonymum")]


@pytest.fixture(scope="module", autouse=True)
def _indexes(web):
    names = "".join(
        f':{genus}_{species} :genus "{genus}" {f"; :species {species!r}" * bool(species)} .' for genus, species in TAXA
    )
    places = r':ny :label "New York" . :nw :label "newark"@en . :z :label "Zürich \"HB\"" . :n :label "Neuchâtel" .'
    web.project.write("named.ttl", f"@prefix : <{EX}> . {names} {places}")
    web.project.spec("named", kind="map", sources=["named.ttl"])
    phrase = {"properties": ["ex:genus", "ex:species"], "phrase": True}
    web.project.spec("taxa", kind="derive", datasets="named", autocomplete=phrase, public=True)
    web.project.spec("labels", kind="derive", datasets="named", autocomplete={"properties": "ex:label"})
    for name in ("named", "taxa", "labels"):
        web.project.run(name)


@pytest.mark.parametrize(
    ("name", "typed", "expected"),
    [
        ("taxa", "h", []),
        ("taxa", "HO", ["Homo", "Homoptera", "Sapium homonymum"]),
        ("taxa", "homop", ["Homoptera"]),
        ("taxa", "sapi", ["Sapium", "Homo sapiens"]),
        ("taxa", "Homo ", ["Homo erectus", "Homo sapiens"]),
        ("taxa", " homo  s", ["Homo sapiens"]),
        ("taxa", "Homo sapiens x", []),
        ("taxa", " ", []),
        ("labels", "ne", ["Neuchâtel", "New York", "newark"]),
        ("labels", "new y", ["New York"]),
        ("labels", 'ZÜRICH "', ['Zürich "HB"']),
        ("labels", '" } \\u0022', []),
    ],
)
def test_what_is_suggested(web, name, typed, expected):
    assert [found["text"] for found in web.ask(f"suggest/{name}", params={"q": typed}).json()] == expected


def test_a_suggestion_names_a_node_and_needs_the_permission_of_its_index(web):
    answer = web.ask("suggest/taxa?q=homop&limit=1", user=None).json()
    assert answer == [{"text": "Homoptera", "property": f"{EX}genus", "iri": f"{EX}Homoptera_alba"}]
    assert len(web.ask("suggest/taxa?q=ho&limit=2").json()) == 2
    assert web.ask("suggest/labels?q=ne", user=None).status_code == 401
    assert web.ask("suggest/named?q=ne").status_code == 404
