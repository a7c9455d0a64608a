"""Graphs built from generators in steps: query, generate, ingest."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="cache",
    model="quadflow.kinds.cache.spec:CacheSpec",
    for_test="quadflow.kinds.cache.stand_ins:for_test",
    engine=2,
    state_version=2,
    upgrade="quadflow.kinds.cache.format1:upgrade",
    foreign={
        ".owl": lambda file: {"kind": "cache", "semtk": file},
        ".sadl": lambda file: {"kind": "cache", "semtk": file},
    },
    folders=("caches",),
    check="quadflow.kinds.cache.checks:check",
    notices="quadflow.kinds.cache.notices:notices",
    commands=(
        "quadflow.kinds.cache.commands:caches",
        "quadflow.kinds.cache.commands:precheck",
        "quadflow.kinds.cache.commands:serve_generators",
    ),
    panel="Caches",
    routes="quadflow.kinds.cache.routes",
    explainer="quadflow.kinds.cache.why:CacheExplainer",
)
