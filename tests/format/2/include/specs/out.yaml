prefixes:
  ex: http://example.org/
kind: publish
datasets:
- api
to:
- file: out/api.nt
max_shrink: 10%
