prefixes:
  ex: http://example.org/
kind: link
source:
  file: l.nt
target:
  file: r.nt
rule:
  metric: equality
  path: ex:v
