prefixes:
  ex: http://example.org/
kind: sync
repository: source
graph: ex:g/{stem}
