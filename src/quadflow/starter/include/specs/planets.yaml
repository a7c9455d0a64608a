# yaml-language-server: $schema=../spec.schema.json
kind: map
description: The planets, from a CSV file.
schedule: "@daily"
sources: [include/data/planets*.csv]
prefixes: {ex: "http://example.org/"}
mappings:
  - name: planet
    transformations:
      - node: ex:planet/{name}
        class: ex:Planet
        properties:
          rdfs:label: {field: name, language: en}
          ex:moons: {field: moons, type: xsd:integer}
          ex:radius: {field: radius_km, type: xsd:decimal}
          ex:kind: {iri: "ex:kind/{kind}"}
