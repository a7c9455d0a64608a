kind: map
description: Countries, and cities of 15,000 people or more, from two JSON files (GeoNames, CC BY 4.0).
sources: [include/data/demo/countries.json, include/data/demo/cities.json]
prefixes: {ex: "http://example.org/"}
mappings:
  - name: country
    files: countries.json
    transformations:
      - node: ex:country/{$key}
        class: ex:Country
        properties:
          rdfs:label: {field: name, language: en}
          ex:borders: {iri: "ex:country/{neighbours}", apply: {split: ","}}
  - name: city
    files: cities.json
    transformations:
      - node: ex:city/{geonameid}
        class: ex:City
        properties:
          rdfs:label: name
          rdfs:seeAlso: {iri: "https://sws.geonames.org/{geonameid}/"}
          ex:population: {field: population, type: xsd:integer}
          ex:country: {iri: "ex:country/{countrycode}"}
          wgs84:lat: {field: latitude, type: xsd:double}
          wgs84:long: {field: longitude, type: xsd:double}
