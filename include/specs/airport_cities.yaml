kind: link
description: Links each airport to the city that it serves, by name and distance. Doubtful pairs wait for a verdict.
prefixes: {ex: "http://example.org/"}
source: {dataset: airports, class: ex:Airport}
target: {dataset: places, class: ex:City}
predicate: ex:serves
rule:
  average:
    - {metric: levenshtein, source: ex:cityName, target: rdfs:label, apply: [lowerCase, normalizeChars], weight: 3}
    - {metric: wgs84, path: [wgs84:lat, wgs84:long], scale: 150}
threshold: 0.8
accept: 0.88
limit: 1
