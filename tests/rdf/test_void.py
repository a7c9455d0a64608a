from rdflib import DCTERMS, OWL, RDF, VOID, Graph, Literal, URIRef

from quadflow.rdf.void import LinkedDataset, Linkset, describe_linksets


def test_linksets_between_the_same_datasets_stay_apart_and_text_stays_text():
    source, target = LinkedDataset("a b>", "http://example.org/my endpoint>"), LinkedDataset("")
    linksets = [Linkset(source, target, str(OWL.sameAs), triples) for triples in (2, 3)]
    title = 'A "title" .\n<a:a> <a:a> <a:a> \\'
    graph = Graph().parse(data=describe_linksets(linksets, title=title), publicID="http://example.org/void")
    described = sorted(graph.subjects(RDF.type, VOID.Linkset))
    assert [graph.value(linkset, VOID.triples) for linkset in described] == [Literal(2), Literal(3)]
    assert set(graph.objects(None, DCTERMS.title)) == {Literal(title)}
    assert list(graph.subject_objects(VOID.sparqlEndpoint)) == [
        (URIRef("http://example.org/void#a_b_"), URIRef("http://example.org/my%20endpoint%3E"))
    ]
    assert (None, VOID.dataDump, None) not in graph
