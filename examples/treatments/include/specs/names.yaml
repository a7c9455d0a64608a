kind: derive
description: The autocomplete index of taxon names, rebuilt daily.
datasets: [treatments]
public: true
prefixes:
  dwc: http://rs.tdwg.org/dwc/terms/
  dwcFP: http://filteredpush.org/ontologies/oa/dwcFP#
  tp: https://vocab.plazi.org/taxomplete/
autocomplete:
  class: dwcFP:TaxonName
  properties:
    dwc:genus: tp:genusPrefix
    dwc:species: tp:speciesPrefix
  phrase: true
