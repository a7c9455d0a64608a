"""Making a dataset from other datasets."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="derive",
    model="quadflow.kinds.derive.spec:DeriveSpec",
    engine=1,
    routes="quadflow.kinds.derive.routes",
)
