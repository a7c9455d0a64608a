<!-- Invented for this example: neither the taxa, the authors nor the publication exist. -->
<document docId="5A1E0200000000000000000000000002" docTitle="Exemplaria montana (Placeholder, 1901)" docAuthor="Example, A. &amp; Sample, B." docDate="2024" ID-DOI="10.5555/example.2024.7" masterDocId="AAAA0000000000000000000000000001">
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
<subSubSection type="nomenclature"><paragraph>
<taxonomicName kingdom="Animalia" phylum="Arthropoda" class="Insecta" order="Coleoptera" family="Carabidae" genus="Exemplaria" species="montana" rank="species" baseAuthorityName="C. Placeholder" baseAuthorityYear="1901">Exemplaria montana (Placeholder, 1901)</taxonomicName>
</paragraph></subSubSection>
<subSubSection type="reference_group"><paragraph>
<treatmentCitationGroup><taxonomicName kingdom="Animalia" phylum="Arthropoda" class="Insecta" order="Coleoptera" family="Carabidae" genus="Fictus" species="montanus" rank="species" authorityName="Placeholder" authorityYear="1901">Fictus montanus Placeholder, 1901</taxonomicName></treatmentCitationGroup>
<treatmentCitation><taxonomicName kingdom="Animalia" phylum="Arthropoda" class="Insecta" order="Coleoptera" family="Carabidae" genus="Fictus" rank="genus" authorityName="Placeholder" authorityYear="1899">Fictus Placeholder, 1899</taxonomicName></treatmentCitation>
<treatmentCitation><taxonomicName kingdom="Animalia" phylum="Arthropoda" class="Insecta" order="Coleoptera" family="Carabidae" genus="Fictus" species="exemplaris" rank="species">Fictus exemplaris</taxonomicName></treatmentCitation>
</paragraph></subSubSection>
</treatment>
</document>
