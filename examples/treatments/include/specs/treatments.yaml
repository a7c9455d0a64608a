kind: sync
description: Taxonomic treatments, converted from GoldenGATE XML on each push.
repository: xml
branch: main
files: data/**/*.xml
python: include/converters/goldengate.py:convert
graph: https://treatment.plazi.org/id/{stem}
public: true
prefixes:
  bibo: http://purl.org/ontology/bibo/
  cito: http://purl.org/spar/cito/
  dwc: http://rs.tdwg.org/dwc/terms/
  dwcFP: http://filteredpush.org/ontologies/oa/dwcFP#
  fabio: http://purl.org/spar/fabio/
  trt: http://plazi.org/vocab/treatment#
# To keep the Turtle in a repository of its own as well:
# turtle_to: {repository: "https://github.com/example/treatments-rdf.git", connection: github}
