"""The LATC runtime."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="latc",
    model="quadflow.kinds.latc.spec:LatcSpec",
    engine=1,
    folders=("outputs",),
)
