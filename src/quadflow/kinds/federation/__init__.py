"""Queries over sources that are called only when a query needs them."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="federation",
    model="quadflow.kinds.federation.spec:FederationSpec",
    for_test="quadflow.kinds.federation.stand_ins:for_test",
    engine=2,
    folders=("answers",),
    check="quadflow.kinds.federation.checks:check",
    notices="quadflow.kinds.federation.steps:notices",
    routes="quadflow.kinds.federation.routes",
    query_command="quadflow.kinds.federation.commands:TerminalFederation",
    query_route="quadflow.kinds.federation.routes:endpoint_answer",
    tabs=("query",),
    explainer="quadflow.kinds.federation.why:FederationExplainer",
)
