"""Asking a federation from any route. Its work runs in processes of its own, under the endpoint's limits."""

import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from fastapi import HTTPException, Request, Response

from quadflow.airflow.connections import from_airflow
from quadflow.errors import UsageError
from quadflow.kinds.federation.report import SourceError
from quadflow.kinds.federation.spec import FederationSpec
from quadflow.query.evaluation import Query
from quadflow.query.workers import Limits, Workers
from quadflow.web.access import Visitor
from quadflow.web.protocol import Parameters, query_of
from quadflow.web.querying import data_headers, endpoint

if TYPE_CHECKING:
    from quadflow.datasets.version import Quads
    from quadflow.kinds.federation.serving import Served

T = TypeVar("T")

# Apart from the endpoint's own, which must not wait for other people's services.
_WORKERS = Workers(4)
_MOST_HEADER_CHARACTERS = 3000


def spec_of(visitor: Visitor, name: str) -> FederationSpec:
    visitor.require_data(name)
    if name not in visitor.workspace.specs.valid:
        raise HTTPException(404, f"The spec {name!r} is not valid.")
    if not isinstance(spec := visitor.workspace.specs.valid[name].model, FederationSpec):
        raise HTTPException(404, f"The spec {name!r} is not a federation.")
    return spec


def user_of(visitor: Visitor) -> str | None:
    return visitor.user.get_name() if visitor.user else None


def prefixes_for(visitor: Visitor, spec: FederationSpec) -> dict[str, str]:
    return spec.query_prefixes(visitor.prefixes())


def in_worker(
    visitor: Visitor, spec: FederationSpec, function: Callable[..., T], *arguments: Any, sources: Sequence["Quads"] = ()
) -> T:
    """Calls a function of `serving` with the federation and the arguments. It blocks."""
    # The web server may still fork after it has loaded the routes.
    from quadflow.kinds.federation.answering import Federation
    from quadflow.kinds.federation.serving import KnownConnections

    settings, connections = visitor.workspace.settings, {}
    for conn_id in spec.connection_ids(user_of(visitor)):
        with suppress(UsageError):  # It is an error only for a query that needs it.
            connections[conn_id] = from_airflow(conn_id)
    federation = Federation(spec, settings.project, KnownConnections(connections), sources)
    limits = Limits(settings.query_seconds + math.ceil(spec.deadline), settings.query_megabytes)
    try:
        return _WORKERS.call(function, federation, *arguments, limits=limits)
    except SourceError as error:
        raise HTTPException(502, str(error)) from None


def ask(visitor: Visitor, spec: FederationSpec, query: Query, parameters: Parameters) -> "Served":
    from quadflow.kinds.federation import serving
    from quadflow.kinds.federation.answering import Question

    workspace, wanted = visitor.workspace, parameters.get("dataset", spec.datasets)
    if wanted is None:
        names = list(filter(visitor.may_read_data, workspace.specs.dataset_names))
    else:
        names = visitor.datasets(wanted) if wanted else []
    sources = endpoint(workspace.settings).sources(workspace.catalog, names, skip_unbuilt=wanted is None)
    partial, explain = (_flag(parameters, name) for name in ("partial", "explain"))
    question = Question(replace(query, prefixes=prefixes_for(visitor, spec)), user_of(visitor), partial, explain)
    return in_worker(visitor, spec, serving.answer, question, sources=sources)


def federated(request: Request, visitor: Visitor, parameters: Parameters) -> Response:
    """The endpoint's answer to `?federation=NAME`. The result formats have no room for warnings, so headers do."""
    if len(parameters["federation"]) > 1:
        raise UsageError("Name one `federation`.")
    spec = spec_of(visitor, parameters["federation"][0])
    served = ask(visitor, spec, query_of(request, parameters, {}), parameters)
    report, headers = served.report, data_headers(visitor)
    for name, lines in [("Missing", report.missing), ("Notes", report.unlinked + report.notes)]:
        if lines:
            headers[f"Quadflow-{name}"] = _header(lines)
    if served.media_type is None:
        return Response(report.explanation() + "\n", headers=headers, media_type="text/plain")
    return Response(served.content, headers=headers, media_type=served.media_type)


def _flag(parameters: Parameters, name: str) -> bool:
    if (value := parameters.get(name, ["false"])[-1].lower()) not in ("true", "false"):
        raise UsageError(f"`{name}` must be true or false.")
    return value == "true"


def _header(lines: list[str]) -> str:
    """A JSON list in ASCII, short enough for any proxy."""
    shown: list[str] = []
    for line in lines:
        if len(json.dumps([*shown, line])) > _MOST_HEADER_CHARACTERS:
            break
        shown.append(line)
    return json.dumps(shown + [f"and {len(lines) - len(shown):,} more"] * (len(shown) < len(lines)))
