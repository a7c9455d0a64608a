"""The GoldenGATE example."""

import shutil

import pytest
from rdflib import OWL, RDF, Dataset, Graph, Literal, Namespace, URIRef

from support.needs import REPOSITORY, corpus
from support.repositories import Repository

TRT = Namespace("http://plazi.org/vocab/treatment#")
DWC = Namespace("http://rs.tdwg.org/dwc/terms/")
FP = Namespace("http://filteredpush.org/ontologies/oa/dwcFP#")
CITES = URIRef("http://purl.org/spar/cito/cites")
NAME = Namespace("http://taxon-name.plazi.org/id/")
CONCEPT = Namespace("http://taxon-concept.plazi.org/id/")

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture
def example(project):
    shutil.copytree(REPOSITORY / "examples/treatments", project.root, dirs_exist_ok=True)
    return Repository(project.root / "xml")


def graphs_of(project):
    assert not project.dataset("treatments").current().held
    quads = Dataset().parse(data=project.export("treatments"), format="nquads")
    return {g.identifier.removeprefix("https://treatment.plazi.org/id/"): g for g in quads.graphs() if len(g)}


def links(graph):
    (treatment,) = graph.subjects(RDF.type, TRT.Treatment)
    return set(graph.predicate_objects(treatment))


def test_the_example_runs_as_documented(project, example):
    example.commit()
    project.cli("run")
    new, moved, bare = (graph for _, graph in sorted(graphs_of(project).items()))
    assert {
        (TRT.definesTaxonConcept, CONCEPT["Animalia/Exemplaria_fluminis_Example_2024"]),
        (TRT.publishedIn, URIRef("http://doi.org/10.5555/example.2024.7")),
        (CITES, URIRef("http://dx.doi.org/10.5555/example.2024.7.f1")),
        (DWC.basisOfRecord, URIRef(f"http://tb.plazi.org/GgServer/dwcaRecords/5A1E01{1:026}.mc.M1")),
        (DWC.basisOfRecord, URIRef(f"http://treatment.plazi.org/id/5A1E01{1:026}/EX%20002")),
    } < links(new)
    assert new.value(NAME["Animalia/Exemplaria_fluminis"], DWC.vernacularName) == Literal("river example beetle", "en")
    assert list(new.objects(None, DWC.country)) == [Literal("Switzerland")]
    assert len(list(new.transitive_objects(NAME["Animalia/Exemplaria_fluminis"], TRT.hasParentName))) == 7
    assert {
        (TRT.augmentsTaxonConcept, CONCEPT["Animalia/Exemplaria_montana_(Placeholder_1901"]),
        (TRT.publishedIn, URIRef("http://doi.org/10.5555/example.2024.7")),
        (TRT.deprecates, CONCEPT["Animalia/Fictus_montanus_Placeholder_1901"]),
        (CITES, CONCEPT["Animalia/Fictus_Placeholder_1899"]),
        (TRT.citesTaxonName, NAME["Animalia/Fictus_exemplaris"]),
    } < links(moved)
    assert {
        (TRT.treatsTaxonName, NAME["Plantae/Florifictum"]),
        (TRT.publishedIn, URIRef(f"http://publication.plazi.org/id/AAAA{2:028}")),
    } < links(bare)
    assert '<https://vocab.plazi.org/taxomplete/speciesPrefix4> "flum"' in project.export("names")


AUTHORSHIPS = [
    ('authorityName="Roe &amp; Doe and Poe" authorityYear="1900"', "Roe_1900", "Roe, Doe & Poe, 1900"),
    ('authorityName="Roe, 1909:" authorityYear="1723"', "Roe_1909", "Roe, 1909"),
    ('authorityName="J. K. Roe in Doe" authorityYear="1900"', "Roe_1900", "Roe, 1900"),
    ('authorityName="ROE et DOE" authorityYear="1900"', "ROE_1900", "ROE & DOE, 1900"),
    ('authorityName="ROE &amp; DOE" authorityYear="1900"', "Roe_1900", "Roe & Doe, 1900"),
    ('authorityName="L." authorityYear="1758"', "Linnaeus_1758", "Linnaeus, 1758"),
    ('authorityName="Roe et al." authorityYear="1900"', "al_1900", "Roe et al., 1900"),
    ('authorityName="Roe-Doe (part)"', "Roe_", "Roe-Doe"),
    ('authority="Roe, 1900 a: 17"', "Roe_1900", "Roe, 1900"),
    ('baseAuthorityName="Roe" baseAuthorityYear="1900" authorityName="Doe"', "(Roe_1900", "(Roe, 1900)"),
    ('baseAuthorityName="Diaz Roe" baseAuthorityYear="1900"', "Roe_1900", "(Diaz Roe, 1900)"),
    ('status="sp. nov."', "Roe_2001", "Roe, Doe & Poe, 2001"),
    ('status="sp. nov." authorityName="Doe"', "Doe_2001", "Doe, 2001"),
]


def test_concepts_get_plazis_iris_and_authorships(project, example):
    template = """<document docId="T{0}" docAuthor="Roe, A., Doe, B. C. &amp; Poe, D." docDate="2001"><treatment>
        <subSubSection type="nomenclature"><taxonomicName kingdom="Animalia" genus="Exempla" species="nova"
        rank="species" {1}/></subSubSection></treatment></document>"""
    example.commit({f"data/T{n}.xml": template.format(n, case[0]) for n, case in enumerate(AUTHORSHIPS)})
    project.run("treatments")
    converted = graphs_of(project)
    for number, (_, ending, authorship) in enumerate(AUTHORSHIPS):
        found = list(converted[f"T{number}"].subject_objects(DWC.scientificNameAuthorship))
        assert found == [(CONCEPT[f"Animalia/Exempla_nova_{ending}"], Literal(authorship))]


def test_all_real_treatments_convert_and_name_their_taxon(project, example):
    files = list(corpus("plazi").rglob("*.xml"))
    example.commit({f"data/{path.name}": path.read_bytes() for path in files})
    project.run("treatments")
    converted = graphs_of(project)
    treats = {TRT.definesTaxonConcept, TRT.augmentsTaxonConcept, TRT.treatsTaxonName}
    assert [path.name for path in files if not treats & dict(links(converted[path.stem])).keys()] == []


def test_iris_agree_with_plazis_own_turtle(project, example):
    pairs = list(corpus("plazi/pairs").glob("*.ttl"))
    example.commit({f"data/{path.stem}.xml": path.with_suffix(".xml").read_bytes() for path in pairs})
    project.run("treatments")
    converted, respelled = graphs_of(project), []
    for path in pairs:
        ours, theirs = converted[path.stem], Graph().parse(path)
        for cls in (TRT.Treatment, FP.TaxonName, FP.TaxonConcept, URIRef("http://purl.org/spar/fabio/Figure")):
            assert set(ours.subjects(RDF.type, cls)) == set(theirs.subjects(RDF.type, cls))
        for link in (TRT.hasParentName, TRT.definesTaxonConcept, TRT.augmentsTaxonConcept):
            assert set(ours.subject_objects(link)) == set(theirs.subject_objects(link))
        (our,), (their,) = (graph.objects(None, TRT.publishedIn) for graph in (ours, theirs))
        if our != their:
            assert (our, OWL.sameAs, their) in ours
            respelled.append((str(our), str(their)))
    # That pair predates Plazi's rule that every DOI is written with http.
    assert (len(pairs), respelled) == (
        3,
        [("http://doi.org/10.5962/bhl.title.542", "https://doi.org/10.5962/bhl.title.542")],
    )
