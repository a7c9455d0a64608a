<!-- Invented for this example: neither the taxa, the authors nor the publication exist. -->
<document docId="7C0B0300000000000000000000000003" docTitle="Florifictum" docAuthor="Example, A. &amp; Sample, B." docDate="1998" masterDocId="AAAA0000000000000000000000000002">
<mods:mods xmlns:mods="http://www.loc.gov/mods/v3">
<mods:titleInfo><mods:title>A flora of nowhere</mods:title></mods:titleInfo>
<mods:name type="personal"><mods:role><mods:roleTerm>Author</mods:roleTerm></mods:role><mods:namePart>Example, A.</mods:namePart></mods:name>
<mods:name type="personal"><mods:role><mods:roleTerm>Author</mods:roleTerm></mods:role><mods:namePart>Sample, B.</mods:namePart></mods:name>
<mods:originInfo><mods:dateIssued>1998</mods:dateIssued></mods:originInfo>
<mods:classification>book</mods:classification>
</mods:mods>
<treatment>
<subSubSection type="nomenclature"><paragraph>
<taxonomicName kingdom="Plantae" family="Rosaceae" genus="Florifictum" rank="genus">Florifictum</taxonomicName>
</paragraph></subSubSection>
</treatment>
</document>
