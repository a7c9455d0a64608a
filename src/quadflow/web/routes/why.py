"""Tracing a statement, as far as the visitor may follow it."""

from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Query

from quadflow.core.settings import ONTOLOGIES
from quadflow.web.access import Visitor, VisitorDep
from quadflow.web.querying import in_worker, runs_aside
from quadflow.web.terms import shown

if TYPE_CHECKING:
    from quadflow.runtime.why.model import Origin

router = APIRouter(prefix="/api")

_MOST_STATEMENTS = 50


@router.get("/why")
@runs_aside
def why(visitor: VisitorDep, s: str, p: str, o: str, dataset: Annotated[list[str], Query()]) -> list[dict[str, Any]]:
    """The terms are in N-Triples spelling. A statement that is a premise twice is explained where it first shows."""
    from quadflow.runtime.why import tracer

    explanation = in_worker(visitor, tracer.why, [s, p, o], visitor.datasets(dataset), _MOST_STATEMENTS)
    unshown = explanation.explained()
    prefixes = visitor.prefixes()

    def tree(origin: "Origin") -> dict[str, Any]:
        terms: dict[str, Any] = {
            key: shown(term, prefixes) for key, term in zip("spo", origin.statement.terms, strict=True)
        }
        node: dict[str, Any] = terms | {
            "dataset": origin.dataset,
            "version": origin.version,
            "warnings": [],
            "reasons": [],
            "more": 0,
        }
        if not _may_follow(visitor, origin.dataset):
            return node | {"warnings": ["It comes from DAGs that you may not read."]}
        if (explained := unshown.pop(origin.key, None)) is None:
            return node | {"warnings": ["It is explained above, or on its own resource's page."]}
        reasons = [
            vars(reason) | {"rule": reason.rule and str(reason.rule), "premises": list(map(tree, reason.premises))}
            for reason in explained.reasons
        ]
        return node | {"warnings": explained.warnings, "reasons": reasons, "more": explained.more}

    return list(map(tree, explanation.origins))


def _may_follow(visitor: Visitor, name: str) -> bool:
    """Reasons name a spec's files, and quote the datasets that it reads."""
    if name == ONTOLOGIES:
        return visitor.may_read_data(name)
    spec = visitor.workspace.specs.valid.get(name)
    return visitor.may_read(name) and all(map(visitor.may_read_data, spec.plan.reads if spec else ()))
