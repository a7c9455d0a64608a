prefixes:
  ex: http://example.org/
kind: derive
datasets: api
query: CONSTRUCT { ?s a ex:Row } { ?s ex:n ?n }
