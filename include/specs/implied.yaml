kind: derive
description: What the ontology adds, such as each country's places, and borders that only one side lists.
datasets: [airports, places]
prefixes: {ex: "http://example.org/"}
infer: owl-rl
