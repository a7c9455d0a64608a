"""The part of `quadflow query` that asks a federation."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from quadflow.cli.terminal import show, tell
from quadflow.cli.workspace import TerminalWorkspace
from quadflow.core.messages import suggest
from quadflow.errors import UsageError

if TYPE_CHECKING:
    from quadflow.datasets.version import Quads
    from quadflow.kinds.federation.answering import Question
    from quadflow.kinds.federation.spec import FederationSpec
    from quadflow.query.local import Answer


def federation_named(workspace: TerminalWorkspace, name: str, user: str | None) -> "FederationSpec":
    from quadflow.kinds.federation.spec import FederationSpec

    spec = workspace.specs.outline(name).model
    if not isinstance(spec, FederationSpec):
        raise UsageError(f"The spec {name!r} is of the kind {spec.kind}, not a federation.")
    if (spec.things or spec.discovery) and user not in spec.neighbourhoods:
        fault = "Without --as, no things are asked." if user is None else f"{user!r} is not under `neighbourhoods`."
        tell(fault + suggest(user or "", spec.neighbourhoods))
    return spec


def federated_answer(
    workspace: TerminalWorkspace, spec: "FederationSpec", sources: Sequence["Quads"], question: "Question"
) -> "Answer | None":
    """Prints the plan instead, if that is the question."""
    from quadflow.kinds.federation.answering import Federation

    answer, report = Federation(spec, workspace.settings.project, workspace.connection, sources).ask(question)
    if question.explain:
        show(report.explanation())
    for warning in report.warnings:
        tell(warning)
    return answer
