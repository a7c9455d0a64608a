prefixes:
  ex: http://example.org/
kind: cache
bootstrap:
  values:
    id:
    - a
    - bb
steps:
- generator:
    url: measure
    connection: service
    row_wise: id
  ingest:
    transformations:
    - node: ex:{id}
      properties:
        ex:n:
          field: n
          type: xsd:integer
max_age: 36500d
graph: ex:sizes
