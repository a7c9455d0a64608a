kind: federation
description: Simulated weather sensors at high airports, and distances between places. Both are asked only by queries.
datasets: [airports, places]
prefixes: {ex: "http://example.org/"}

# The readings are made up by demo/sensors.py, which `make demo` starts and saves as this connection.
things: include/data/demo/simulated_sensors.json
gateway: simulated_sensors
neighbourhoods:
  admin: "*"
  la_paz_tower: [ex:sensor/SLLP]

classes:
  ex:Distance:
    generator: include/generators/distances.py:great_circle
    inputs:
      - {link: ex:from, node: from, columns: {lat: wgs84:lat, lon: wgs84:long}}
      - {link: ex:to, node: to, columns: {lat: wgs84:lat, lon: wgs84:long}}
    ingest:
      transformations:
        - node: ex:distance/{from}/{to}
          class: ex:Distance
          properties:
            ex:from: {iri: "{from}"}
            ex:to: {iri: "{to}"}
            ex:kilometres: {field: km, type: xsd:decimal}
