kind: publish
description: Writes airports and places to one sorted file whenever either changes.
datasets: [airports, places]
to: [{file: out/world.nt}]
