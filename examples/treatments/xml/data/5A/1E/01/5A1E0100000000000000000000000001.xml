<!-- Invented for this example: neither the taxa, the authors nor the publication exist. -->
<document docId="5A1E0100000000000000000000000001" docTitle="Exemplaria fluminis Example &amp; Sample, 2024, sp. nov." docAuthor="Example, A. &amp; Sample, B." docDate="2024" ID-DOI="https://doi.org/10.5555/example.2024.7" masterDocId="AAAA0000000000000000000000000001">
<mods:mods xmlns:mods="http://www.loc.gov/mods/v3">
<mods:titleInfo><mods:title>Two ground beetles of the genus Exemplaria</mods:title></mods:titleInfo>
<mods:name type="personal"><mods:role><mods:roleTerm>Author</mods:roleTerm></mods:role><mods:namePart>Example, A.</mods:namePart></mods:name>
<mods:name type="personal"><mods:role><mods:roleTerm>Author</mods:roleTerm></mods:role><mods:namePart>Sample, B.</mods:namePart></mods:name>
<mods:relatedItem type="host">
<mods:titleInfo><mods:title>Journal of Invented Taxa</mods:title></mods:titleInfo>
<mods:part>
<mods:date>2024</mods:date>
<mods:detail type="volume"><mods:number>7</mods:number></mods:detail>
<mods:extent unit="page"><mods:start>11</mods:start><mods:end>19</mods:end></mods:extent>
</mods:part>
</mods:relatedItem>
<mods:classification>journal article</mods:classification>
</mods:mods>
<treatment>
<subSubSection type="nomenclature"><paragraph pageNumber="12">
<taxonomicName kingdom="Animalia" phylum="Arthropoda" class="Insecta" order="Coleoptera" family="Carabidae" genus="Exemplaria" species="fluminis" rank="species" pageNumber="12">Exemplaria fluminis</taxonomicName>
<taxonomicNameLabel rank="species">sp. nov.</taxonomicNameLabel>
(<figureCitation captionText="Fig. 1. Habitus of the holotype, ♀." figureDoi="10.5555/example.2024.7.f1" httpUri="https://example.org/figures/1.png">Fig. 1</figureCitation>)
</paragraph></subSubSection>
<subSubSection type="materials_examined"><paragraph>
<materialsCitation id="M1" typeStatus="holotype" specimenCode="EX 001" collectionCode="EX" country="Switzerland" location="Bank of the Aare" latitude="46.95" longitude="7.45" collectingDate="2023-06-04">Holotype ♀, bank of the Aare.</materialsCitation>
<materialsCitation typeStatus="paratype" specimenCode="EX 002">Paratype ♂, same data.</materialsCitation>
</paragraph></subSubSection>
<subSubSection type="etymology"><paragraph>Of the river: the <vernacularName language="eng">river example beetle</vernacularName>.</paragraph></subSubSection>
</treatment>
</document>
