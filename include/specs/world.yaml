kind: publish
description: Writes airports and places to one sorted file whenever either changes, if they meet the SHACL shapes.
datasets: [airports, places]
shapes: include/shapes/world.ttl
to: [{file: out/world.nt}]
