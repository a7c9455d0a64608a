spec: airport_cities
description: Of two cities with the airport's city name, it serves the one nearby.
given:
  datasets:
    airports: |
      ex:orly a ex:Airport ; ex:cityName "Paris" ; wgs84:lat 48.7253e0 ; wgs84:long 2.3594e0 .
    places: |
      ex:paris a ex:City ; rdfs:label "Paris" ; wgs84:lat 48.8534e0 ; wgs84:long 2.3488e0 .
      ex:paris_texas a ex:City ; rdfs:label "Paris" ; wgs84:lat 33.6609e0 ; wgs84:long -95.5555e0 .
expect:
  triples: |
    ex:orly ex:serves ex:paris .
