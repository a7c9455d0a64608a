"""`kind: latc` runs the link specs of a LATC console, and publishes their results."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="latc",
    model="quadflow.kinds.latc.spec:LatcSpec",
    engine=1,
    folders=("latc",),
    check="quadflow.kinds.latc.config:check",
    explainer="quadflow.kinds.latc.why:LatcExplainer",
)
