prefixes:
  ex: http://example.org/
kind: federation
things: include/things/live.ttl
neighbourhoods:
  ann: '*'
gateway: service
datasets: []
query: CONSTRUCT { ?t ex:n ?x } { ?t wot:providesInteractionPattern/core:hasValue/core:literalValue
  ?x }
as: ann
