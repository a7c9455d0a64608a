"""`kind: merge` unites datasets, with one node for each cluster of linked entities."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="merge",
    model="quadflow.kinds.merge.spec:MergeSpec",
    engine=1,
    notices="quadflow.kinds.merge.report:notices",
    explainer="quadflow.kinds.merge.why:MergeExplainer",
)
