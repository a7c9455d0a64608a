"""Graphs built from generators in steps: query, generate, ingest."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="cache",
    model="quadflow.kinds.cache.spec:CacheSpec",
    engine=1,
    foreign={
        ".owl": lambda file: {"kind": "cache", "semtk": file},
        ".sadl": lambda file: {"kind": "cache", "semtk": file},
    },
    folders=("caches",),
    commands=(
        "quadflow.kinds.cache.commands:caches",
        "quadflow.kinds.cache.commands:precheck",
        "quadflow.kinds.cache.commands:serve_generators",
    ),
    panel="Caches",
    routes="quadflow.kinds.cache.routes",
)
