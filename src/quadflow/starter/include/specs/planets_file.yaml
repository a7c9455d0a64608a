# yaml-language-server: $schema=../spec.schema.json
kind: publish
description: Writes the planets to a file whenever they change.
datasets: [planets]
to: [{file: out/planets.nt}]
