import pytest

from quadflow.errors import DataError
from support.files import built
from support.projects import EX

ADDRESS = "https://vocabulary.invalid/"
TERMS = {"ex": EX, "unused": "ex:unused", "id": "@id", "name": "ex:name", "near": {"@id": "ex:near", "@type": "@id"}}
OAK = {'<a> <name> "Oak"', "<a> <near> <b>"}


def load(project, document, **files):
    for name, context in files.items():
        project.write(f"{name}.json", {"@context": context})
    project.write("a.jsonld", document)
    contexts = {ADDRESS + name: f"{name}.json" for name in files}
    project.spec("data", kind="map", sources=["a.jsonld"], contexts=contexts)
    return built(project)


def oak(context):
    return {"@context": context, "id": f"{EX}a", "name": "Oak", "near": f"{EX}b"}


@pytest.mark.parametrize(
    "document",
    [
        oak(f"{ADDRESS}terms"),
        oak([{"name": "a:other"}, f"{ADDRESS}terms"]),
        oak({"@version": 1.1, "@import": f"{ADDRESS}terms"}),
        [oak(f"{ADDRESS}terms"), oak(f"{ADDRESS}terms")],
    ],
    ids=["alone", "in a list", "imported", "in each record"],
)
def test_a_remote_context_comes_from_its_file(project, document):
    assert load(project, document, terms=TERMS) == OAK


def test_one_context_may_build_on_another(project):
    rest = {term: definition for term, definition in TERMS.items() if term != "ex"}
    assert load(project, oak(f"{ADDRESS}terms"), terms=[f"{ADDRESS}base", rest], base={"ex": EX}) == OAK


def test_the_context_of_a_term(project):
    context = {"@version": 1.1, "has": {"@id": f"{EX}has", "@context": f"{ADDRESS}terms"}}
    document = {"@context": context, "@id": f"{EX}a", "has": {"id": f"{EX}b", "name": "Oak"}}
    assert load(project, document, terms=TERMS) == {"<a> <has> <b>", '<b> <name> "Oak"'}


def test_an_edited_context_maps_the_file_again(project):
    load(project, oak(f"{ADDRESS}terms"), terms=TERMS)
    assert '<a> <title> "Oak"' in load(project, oak(f"{ADDRESS}terms"), terms=TERMS | {"name": "ex:title"})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, f"needs the JSON-LD context {ADDRESS}terms, and none is fetched.*`contexts: "),
        ({"terms": None}, "terms.json.* must be an object with the key `@context`"),
        ({"terms": f"{ADDRESS}terms"}, "include each other without end"),
    ],
)
def test_a_context_that_cannot_be_had(project, files, message):
    with pytest.raises(DataError, match=message):
        load(project, oak(f"{ADDRESS}terms"), **files)
