spec: places
description: A country's neighbours come in one text, and an island has none.
given:
  sources:
    countries.json: |
      {"LU": {"name": "Luxembourg", "neighbours": "BE,DE"}, "MT": {"name": "Malta", "neighbours": ""}}
expect:
  contains: |
    <http://example.org/country/LU> ex:borders <http://example.org/country/BE>, <http://example.org/country/DE> .
  lacks: |
    <http://example.org/country/MT> ex:borders [] .
