kind: map
description: The world's airports, from a CSV file (airportsdata, MIT licence).
schedule: "@daily"
sources: [include/data/demo/airports*.csv]
prefixes: {ex: "http://example.org/"}
mappings:
  - name: airport
    transformations:
      - node: ex:airport/{icao}
        class: ex:Airport
        properties:
          rdfs:label: name
          ex:iata: iata
          ex:cityName: city
          ex:elevation: {field: elevation, type: xsd:decimal}
          ex:country: {iri: "ex:country/{country}"}
          wgs84:lat: {field: lat, type: xsd:double}
          wgs84:long: {field: lon, type: xsd:double}
