kind: cache
description: The air pressure at high airports, and from that the boiling point of water, by two generators.
datasets: [airports]
max_age: 7d
prefixes: {ex: "http://example.org/"}
steps:
  - name: pressure
    query: SELECT ?airport ?feet { ?airport a ex:Airport ; ex:elevation ?feet FILTER (?feet > 5000) }
    generator:
      python: include/generators/atmosphere.py:pressure
      row_wise: {key: airport, batch: 500}
    ingest:
      transformations:
        - node: "{airport}"
          properties:
            ex:airPressure: {field: hpa, type: xsd:decimal}
  - name: boiling
    query: SELECT ?airport ?hpa { ?airport ex:airPressure ?hpa }
    generator: include/generators/atmosphere.py:boiling_point
    ingest:
      transformations:
        - node: "{airport}"
          properties:
            ex:waterBoilsAt: {field: celsius, type: xsd:decimal}
