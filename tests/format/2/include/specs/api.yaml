prefixes:
  ex: http://example.org/
kind: map
sources:
- url: changes.json
  connection: service
  incremental:
    key: n
    parameter: since
mappings:
- name: only
  transformations:
  - node: ex:{id}
    properties:
      ex:n:
        field: n
        type: xsd:integer
