"""Queries over sources that are called only when a query needs them."""

from quadflow.runtime.kind import Kind

KIND = Kind(
    name="federation",
    model="quadflow.kinds.federation.spec:FederationSpec",
    engine=1,
    folders=("answers",),
    routes="quadflow.kinds.federation.routes",
    query_command="quadflow.kinds.federation.commands:TerminalFederation",
    query_route="quadflow.kinds.federation.routes:endpoint_answer",
    tabs=("query",),
)
