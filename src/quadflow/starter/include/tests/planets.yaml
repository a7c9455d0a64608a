# `quadflow test` runs the spec on this input alone. `quadflow test --update` records a new result.
spec: planets
given:
  sources:
    planets.csv: |
      name,moons,radius_km,kind
      Earth,1,6371.0,rocky
expect:
  triples: |
    <http://example.org/planet/Earth> a ex:Planet ;
        rdfs:label "Earth"@en ;
        ex:moons 1 ;
        ex:radius 6371.0 ;
        ex:kind <http://example.org/kind/rocky> .
