"""GoldenGATE treatment XML as RDF, in Plazi's vocabulary."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from lxml import etree
from pyoxigraph import Literal, NamedNode, Triple

NAMESPACES = {
    "bibo": "http://purl.org/ontology/bibo/",
    "cito": "http://purl.org/spar/cito/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "dwc": "http://rs.tdwg.org/dwc/terms/",
    "dwcFP": "http://filteredpush.org/ontologies/oa/dwcFP#",
    "fabio": "http://purl.org/spar/fabio/",
    "owl": "http://www.w3.org/2002/07/owl#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "trt": "http://plazi.org/vocab/treatment#",
}
MODS = {"m": "http://www.loc.gov/mods/v3"}
SCHEME = "http"  # Of the resources under plazi.org. Newer data from Plazi has "https".

ABOVE_GENUS = ["kingdom", "phylum", "subPhylum", "class", "subClass", "order", "subOrder"]
ABOVE_GENUS += ["superFamily", "family", "subFamily", "tribe", "subTribe"]
WITHIN_GENUS = ["subGenus", "section", "subSection", "series"]
EPITHETS = ["species", "undef-species", "subSpecies", "variety", "form"]
RANKS = [*ABOVE_GENUS, "genus", *WITHIN_GENUS, *EPITHETS]
NOT_FOR_CONCEPTS = re.compile(r"box|page.*|lastPage.*|id|status|lsidName|higherTaxonomySource|ID-CoL|.*[^\w-].*|_.*")
NO_VALUE = re.compile(r"(?i)|\W*(?:var|subsp|f)\W*")  # The abbreviation of a rank, tagged in place of its epithet.
STATUSES = {"": "augmentsTaxonConcept", "incertae sedis": "augmentsTaxonConcept", "nomen dubium": "deprecates"}
MATERIAL = {
    "specimenCode": "dwc:catalogNumber",
    "collectionCode": "dwc:collectionCode",
    "typeStatus": "dwc:typeStatus",
    "latitude": "dwc:verbatimLatitude",
    "longitude": "dwc:verbatimLongitude",
    "elevation": "dwc:verbatimElevation",
    "collectingCountry": "dwc:countryCode",
    "country": "dwc:country",
    "collectingRegion": "dwc:stateProvince",
    "collectingMunicipality": "dwc:municipality",
    "collectingCounty": "dwc:county",
    "location": "dwc:locality",
    "locationDeviation": "dwc:verbatimLocality",
    "collectorName": "dwc:recordedBy",
    "collectingDate": "dwc:eventDate",
    "collectingMethod": "dwc:samplingProtocol",
    "ID-GBIF-Occurrence": "trt:gbifOccurrenceId",
    "ID-GBIF-Specimen": "trt:gbifSpecimenId",
}
PUBLICATIONS = {"journal article": "fabio:JournalArticle", "book chapter": "fabio:BookSection", "book": "fabio:Book"}
LANGUAGES = {"eng": "en", "deu": "de", "ger": "de", "fra": "fr", "fre": "fr", "spa": "es", "por": "pt", "ita": "it"}
LANGUAGES |= {"nld": "nl", "dut": "nl", "rus": "ru", "zho": "zh", "chi": "zh", "jpn": "ja", "lat": "la"}

Element = etree._Element
Value = NamedNode | Literal | str | None


def convert(content: bytes, path: str) -> list[Triple]:
    document = etree.fromstring(content, etree.XMLParser(resolve_entities="internal", no_network=True))
    if document.tag != "document" or not document.get("docId"):
        raise ValueError("the root is not a <document> with a docId")
    return list(dict.fromkeys(treatment(document)))


def treatment(document: Element) -> Iterator[Triple]:
    node = plazi("treatment", document.get("docId"))
    article = publication_iri(document)
    yield from state(node, ("rdf:type", term("trt:Treatment")), ("trt:publishedIn", article))
    yield from state(node, ("dc:title", document.get("docTitle")), ("dc:creator", authors(document)))
    yield from publication(document, article)
    yield from taxa(document, node)
    for citation in document.iter("materialsCitation"):
        yield from material(citation, document.get("docId"), node)
    for citation in document.iter("figureCitation"):
        if figure := figure_iri(citation):
            image = image_iri(citation.get("httpUri", ""))
            yield from state(figure, ("rdf:type", term("fabio:Figure")), ("fabio:hasRepresentation", image))
            yield from state(figure, ("dc:description", citation.get("captionText")))
            yield from state(node, ("cito:cites", figure))
            yield from state(article, ("fabio:hasPart", figure))


def authors(document: Element) -> str:
    path = "m:mods/m:name[m:role/m:roleTerm[contains(translate(., 'A', 'a'), 'author')]]/m:namePart"
    return "; ".join(map(text_of, document.xpath(path, namespaces=MODS)))


def publication_iri(document: Element) -> NamedNode:
    if doi := bare_doi(document.get("ID-DOI", "")):
        return iri(f"http://doi.org/{doi}")
    return plazi("publication", document.get("masterDocId") or document.get("docId"))


def publication(document: Element, node: NamedNode) -> Iterator[Triple]:
    def mods(path: str) -> str:
        return document.xpath(f"normalize-space(m:mods/{path})", namespaces=MODS)

    host = "m:relatedItem[@type='host']"
    kind = PUBLICATIONS.get(mods("m:classification"))
    date = mods(f"{host}/m:part/m:date") or mods("/m:originInfo/m:dateIssued")
    yield from state(node, ("rdf:type", kind and term(kind)), ("dc:title", mods("m:titleInfo/m:title")))
    yield from state(node, ("dc:creator", authors(document)), ("dc:date", date))
    # Older data from Plazi names a publication by its DOI just as the file spells it.
    if (written := document.get("ID-DOI", "")).startswith("http") and iri(written) != node:
        yield from state(node, ("owl:sameAs", iri(written)))
    if kind in ("fabio:JournalArticle", "fabio:BookSection"):
        pages = f"{host}/m:part/m:extent"
        yield from state(node, ("bibo:startPage", mods(f"{pages}/m:start")), ("bibo:endPage", mods(f"{pages}/m:end")))
    if kind == "fabio:JournalArticle":
        yield from state(node, ("bibo:journal", mods(f"{host}/m:titleInfo/m:title")))
        for part in ("volume", "issue", "pubDate"):
            yield from state(node, (f"bibo:{part}", mods(f"{host}/m:part/m:detail[@type='{part}']/m:number")))


@dataclass
class Taxon:
    """One `taxonomicName`."""

    attributes: dict[str, str]
    authority: str

    @classmethod
    def of(cls, name: Element, defined_in: Element | None = None) -> "Taxon":
        """A name that a document defines has that document's authors and year, unless it states others."""
        stated = {key: " ".join(value.split()) for key, value in name.attrib.items()}
        attributes = {key: value for key, value in stated.items() if not NO_VALUE.fullmatch(value)}
        defaults = {} if defined_in is None else defined_in.attrib
        authors, year = surnames(defaults.get("docAuthor", "")), defaults.get("docDate", "")
        authority = authorship(attributes, year)
        if authors and not authority:
            authority = tidied(f"{authors}, {year}")
            attributes |= {"authority": authority, "authorityName": authors, "authorityYear": year}
        return cls(attributes, authority)

    @property
    def ranks(self) -> list[str]:
        """The ranks that the taxon names, from the highest down to its own."""
        lowest = RANKS.index(self.attributes["rank"]) if self.attributes.get("rank") in RANKS else len(RANKS)
        return [rank for rank in RANKS[: lowest + 1] if rank in self.attributes]

    @property
    def is_usable(self) -> bool:
        epithet = self.attributes.get(self.attributes.get("rank", ""), "") if self.ranks else ""
        return bool(re.fullmatch(r"[A-Za-z.'’-]+|sp\. ?\d+", epithet))

    @property
    def group(self) -> int:
        return 0 if self.ranks[-1] in ABOVE_GENUS else 2 if self.ranks[-1] in EPITHETS else 1

    def path(self, ranks: list[str]) -> str:
        """For the name that ends in the last of these ranks."""
        if ranks[-1] in ABOVE_GENUS:
            words = [self.attributes[rank] for rank in ranks[-1:] if rank != "kingdom"]
        else:
            below = EPITHETS if ranks[-1] in EPITHETS else WITHIN_GENUS
            hybrid = ["x"] if self.attributes.get("isHybrid") == "true" and below is EPITHETS else []
            words = [self.attributes.get("genus", ""), *hybrid, *(self.attributes[r] for r in ranks if r in below)]
        name = "_".join(re.sub(r"[^\w-]", "", word) for word in words if word)
        return "/".join(filter(None, [self.attributes.get("kingdom", "INVALID"), name]))

    @property
    def name(self) -> NamedNode:
        return plazi("taxon-name", self.path(self.ranks))

    @property
    def concept(self) -> NamedNode:
        """As Plazi has it: the first letters of the last word of the first author, with a bracket that touches them."""
        word = re.split(r"[,)]| &", self.authority)[0].rpartition(" ")[2]
        letters, year = re.search(r"\(?[^\W\d_]+", word), re.search(r"\d+|$", self.authority)[0]
        return plazi("taxon-concept", f"{self.path(self.ranks)}_{letters[0] if letters else word}_{year}")

    def triples(self, authorships: dict[NamedNode, str]) -> Iterator[Triple]:
        """`authorships` has that of each concept so far in the document. The first one stands."""
        ranks = self.ranks
        for depth in range(len(ranks), 0, -1):
            node, above = plazi("taxon-name", self.path(ranks[:depth])), ranks[: depth - 1]
            shown = [rank for rank in above if depth == len(ranks) or rank in ("kingdom", "genus")]
            yield from state(node, ("rdf:type", term("dwcFP:TaxonName")), ("dwc:rank", ranks[depth - 1]))
            yield from state(node, *((f"dwc:{rank}", self.attributes[rank]) for rank in [*shown, ranks[depth - 1]]))
            yield from state(node, ("trt:hasParentName", plazi("taxon-name", self.path(above)) if above else None))
        if self.authority:
            described = [
                (f"dwc:{k}", value) for k, value in self.attributes.items() if not NOT_FOR_CONCEPTS.fullmatch(k)
            ]
            listed = self.attributes.get("ID-CoL")
            yield from state(
                self.concept,
                ("rdf:type", term("dwcFP:TaxonConcept")),
                ("trt:hasTaxonName", self.name),
                ("dwc:scientificNameAuthorship", authorships.setdefault(self.concept, self.authority)),
                ("rdfs:seeAlso", listed and iri(f"https://www.catalogueoflife.org/data/taxon/{listed}")),
                *described,
            )


def authorship(attributes: dict[str, str], default_year: str) -> str:
    """Such as `(Roe & Doe, 1900)`. A base authority is in brackets, and for animals it stands alone."""

    def dated(names: str) -> str:
        year = attributes.get("authorityYear") or ("" if re.search(r"\d", names) else default_year)
        return tidied(f"{names}, {year}") if names else ""

    other = dated(without_aside(spelled_out(attributes.get("authorityName", ""))))
    if names := without_aside(spelled_out(attributes.get("baseAuthorityName", ""))):
        base = tidied(f"({', '.join(filter(None, [names, attributes.get('baseAuthorityYear')]))})")
        rest = "" if attributes.get("kingdom") == "Animalia" else other.replace(base, "").lstrip(",:; ")
        return f"{base} {rest}".strip()
    return other or dated(spelled_out(attributes.get("authority", "")))


def spelled_out(names: str) -> str:
    """The authors of the name itself: of `Roe in Doe`, only the first."""
    names = re.sub(r"\bin\b\D*", "", names).strip()
    if names == "L.":
        return "Linnaeus"
    return without_capitals(names) if names.isupper() else names


def without_capitals(names: str) -> str:
    """Plazi lowers only the letters from A to Z, and its IRIs show it."""
    return re.sub(r"(?a)\B[A-Z]+\b(?!\.)", lambda letters: letters[0].lower(), names)


def without_aside(names: str) -> str:
    aside = re.search(r"\(.*\)|\(.*", names) or re.search(r".*\)", names)
    is_aside = aside and aside[0] != names and re.search("[A-Za-z]", aside[0])
    return names.replace(aside[0], "").strip() if is_aside else names


def tidied(citation: str) -> str:
    """Surnames with one `&`, and the first year. What follows that year, such as a page, is dropped."""
    if year := re.search(r"\(?\d{4}", citation):
        closing = ")" if ")" in citation[year.end() :] else ""
        citation = f"{citation[: year.start()].rstrip(', ')}, {year[0]}{closing}"
    citation = re.sub(r"[\"']", "", " ".join(citation.split()))
    citation = re.sub(r"\b(?:[^\W\d_a-z]\. ?)+(?=\w)", "", citation)  # Initials.
    *others, last = re.split(r"(?i) ?& ?| and | et (?!al)", citation.strip(",:; "))
    citation = f"{', '.join(others)} & {last}" if others else last
    citation = re.sub(r"^\(\(", "(", citation).replace("))", ")")
    return f"{citation})" if citation.rfind("(") > citation.rfind(")") else citation


def surnames(authors: str) -> str:
    """From `Roe, Jane, Doe, J. & Poe, Edgar`."""
    return " & ".join(", ".join(group.strip().split(", ")[::2]) for group in without_capitals(authors).split("&"))


def taxa(document: Element, node: NamedNode) -> Iterator[Triple]:
    treated, authorships = None, {}
    for name in document.xpath("(.//subSubSection[@type='nomenclature']//taxonomicName)[1]"):
        status = name.get("status") or name.xpath("normalize-space(following-sibling::taxonomicNameLabel)")
        link = STATUSES.get(status.lower().strip("()"), "definesTaxonConcept")
        if (taxon := Taxon.of(name, document if link == "definesTaxonConcept" else None)).is_usable:
            treated = taxon
            yield from taxon.triples(authorships)
            yield from state(
                node, (f"trt:{link}", taxon.concept) if taxon.authority else ("trt:treatsTaxonName", taxon.name)
            )
            for common in filter(text_of, document.iter("vernacularName")):
                language = LANGUAGES.get(common.get("language", "").lower())
                yield from state(taxon.name, ("dwc:vernacularName", Literal(text_of(common), language=language)))
    named = {treated.name} if treated else set()
    for taxon in referenced(document):
        # A bare name says nothing new once the treatment has it with an authority.
        if taxon.is_usable and (taxon.authority or taxon.name not in named) and (link := citation_link(taxon, treated)):
            named.add(taxon.name)
            yield from taxon.triples(authorships)
            yield from state(node, (link, taxon.concept if taxon.authority else taxon.name))


def referenced(document: Element) -> Iterator[Taxon]:
    """The first name of each citation or group of citations, and the names outside them."""
    seen = set()
    for name in document.xpath(".//subSubSection[@type='reference_group']//taxonomicName"):
        holder = [name, *name.iterancestors("treatmentCitation", "treatmentCitationGroup")][-1]
        if holder not in seen:
            seen.add(holder)
            yield Taxon.of(name)


def citation_link(taxon: Taxon, treated: Taxon | None) -> str | None:
    if not taxon.authority:
        return "trt:citesTaxonName"
    if treated is None:
        return "cito:cites"
    if taxon.name == treated.name and (not treated.authority or taxon.concept == treated.concept):
        return None
    is_parent = len(treated.ranks) > 1 and taxon.path(taxon.ranks) == treated.path(treated.ranks[:-1])
    return "cito:cites" if taxon.group != treated.group or taxon.group == 0 or is_parent else "trt:deprecates"


def material(citation: Element, document_id: str, cited_by: NamedNode) -> Iterator[Triple]:
    own_id, occurrence, address, code = map(citation.get, ("id", "ID-GBIF-Occurrence", "httpUri", "specimenCode"))
    if own_id:
        node = iri(f"{SCHEME}://tb.plazi.org/GgServer/dwcaRecords/{document_id}.mc.{own_id}")
        address = f"https://treatment.plazi.org/id/{document_id}#{own_id}"
    elif occurrence or address:
        node = iri(f"https://www.gbif.org/occurrence/{occurrence}" if occurrence else address)
    elif code:
        node = iri(f"{cited_by.value}/{quote(code, safe='')}")
    else:
        return
    yield from state(node, ("rdf:type", term("dwc:MaterialCitation")), ("trt:httpUri", address and iri(address)))
    yield from state(node, *((name, citation.get(attribute)) for attribute, name in MATERIAL.items()))
    yield from state(cited_by, ("dwc:basisOfRecord", node))


def figure_iri(citation: Element) -> NamedNode | None:
    address, doi = citation.get("httpUri", ""), citation.get("figureDoi", "")
    if "10.5281/zenodo." in address:
        return iri(address)
    if record := re.search(r"zenodo\.org/records?/(\d+)/files/", address):
        return iri(f"http://dx.doi.org/10.5281/zenodo.{record[1]}")
    if doi:
        return iri(doi if doi.startswith("http") else f"http://dx.doi.org/{doi}")
    return iri(address) if address else None


def image_iri(address: str) -> NamedNode | None:
    if record := re.search(r"10\.5281/zenodo\.(\d+)", address):
        return iri(f"https://zenodo.org/record/{record[1]}/files/figure.png")
    return iri(address) if address else None


def bare_doi(text: str) -> str:
    return re.sub(r"(?i)^(?:https?://(?:dx\.)?doi\.org/|doi:)", "", text.strip())


def state(subject: NamedNode, *pairs: tuple[str, Value]) -> Iterator[Triple]:
    """Text becomes a plain literal, and a missing value no triple."""
    for name, value in pairs:
        if value:
            yield Triple(subject, term(name), Literal(value) if isinstance(value, str) else value)


def term(name: str) -> NamedNode:
    prefix, _, local = name.partition(":")
    return NamedNode(NAMESPACES[prefix] + local)


def plazi(kind: str, path: str) -> NamedNode:
    return iri(f"{SCHEME}://{kind}.plazi.org/id/{path}")


def iri(text: str) -> NamedNode:
    escaped = re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", text.strip())
    return NamedNode(quote(escaped, safe="%:/?#@!$&'()*+,;="))


def text_of(element: Element) -> str:
    return " ".join("".join(element.itertext()).split())
