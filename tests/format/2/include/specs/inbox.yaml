prefixes:
  ex: http://example.org/
kind: map
sources:
- inbox/*.csv
missing: keep
on_error: skip-value
mappings:
- name: rows
  transformations:
  - node: ex:{id}
    properties:
      ex:n:
        field: n
        type: xsd:integer
  shape:
    id: any
    n: any
