"""`kind: derive` makes a dataset from other datasets."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="derive",
    model="quadflow.kinds.derive.spec:DeriveSpec",
    engine=4,
    check="quadflow.kinds.derive.queries:check",
    notices="quadflow.kinds.derive.omissions:notices",
    routes="quadflow.kinds.derive.routes",
    explainer="quadflow.kinds.derive.why:DeriveExplainer",
)
