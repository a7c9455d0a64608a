"""The steps of a publish run."""

import secrets
from typing import Any

from quadflow.core.messages import count, listing
from quadflow.errors import ConflictError, QuadflowError, UsageError
from quadflow.kinds.publish.content import Content, identity
from quadflow.kinds.publish.file_target import FileTarget
from quadflow.kinds.publish.gates import pass_gates
from quadflow.kinds.publish.ledger import Ledger, key_of
from quadflow.kinds.publish.preview import preview
from quadflow.kinds.publish.spec import PublishSpec, TargetSpec
from quadflow.runtime.build import fingerprint
from quadflow.runtime.context import Context
from quadflow.runtime.stops import spec_edited
from quadflow.specs.plan import Outcome, Status

_LINES_IN_A_DRY_RUN, _LINES_IN_A_QUESTION = 1_000, 25


def check(context: Context[PublishSpec]) -> dict[str, Any]:
    """It contacts no target, so that one that is down cannot hold up the others."""
    model, ledger, content = context.spec.model, Ledger(context), Content.current(context)
    if not context.dry_run:
        ledger.keep(content.ticket)
    elif difference := preview(context, content, _LINES_IN_A_DRY_RUN):
        context.progress.show(difference)
    earlier = ledger.passed
    passed = pass_gates(context, content, earlier) | {"targets": [f"{key_of(t)} {t.keeps_graphs}" for t in model.to]}
    earlier_id = identity(earlier.get("content", {}))
    is_approved = earlier_id == content.id and set(passed["targets"]) <= set(earlier["targets"])
    remark = f"held, so not up to date: {listing(held)}" if (held := content.held) else None
    question = None
    if model.approval and not is_approved and not context.dry_run:
        question = {
            "id": fingerprint(content.id, passed["targets"]),
            "subject": f"Publish {listing(model.datasets)} to {listing(map(str, model.to), 3)}?",
            "details": "\n\n".join(filter(None, [remark, preview(context, content, _LINES_IN_A_QUESTION)])),
        }
    return {
        "run": secrets.token_hex(6),
        "stamp": context.spec.stamp(context.settings.project),
        "follows": earlier_id,
        "passed": passed,
        "question": question,
        "remark": remark,
        "shards": list(range(len(model.to))),
    }


def approve(context: Context[PublishSpec]) -> dict[str, Any]:
    """On the command line. In Airflow, the step's operator asks instead."""
    checked = context.results["check"]
    if checked["question"] and not context.parameters.get("approved"):
        raise QuadflowError(
            f"{checked['question']['details']}\nThis needs approval. Give it in Airflow, or run again with --approve."
        )
    return {"shards": checked["shards"]}


def send(context: Context[PublishSpec]) -> None:
    """Leaves what became of its target in staging, for the report."""
    name = f"{context.results['check']['run']}/{context.shard}"
    try:
        result = {"done": _send(context)}
    except (QuadflowError, OSError) as error:
        context.staging.put_json(name, {"error": str(error), "is_misuse": isinstance(error, UsageError)})
        fault = type(error) if isinstance(error, QuadflowError) else QuadflowError
        raise fault(f"{context.spec.model.to[context.shard]}: {error}") from error
    context.staging.put_json(name, result)


def report(context: Context[PublishSpec]) -> Outcome:
    checked, staging, targets = _checked(context), context.staging, context.spec.model.to
    killed = {"error": "its task ended without a result. See that task's log."}
    results = [staging.get_json(f"{checked['run']}/{shard}") or killed for shard in checked["shards"]]
    done = [result["done"] for result in results if result.get("done")]
    failed = [(target, result) for target, result in zip(targets, results, strict=True) if "error" in result]
    if context.dry_run:  # Otherwise the results stay until they are old: in Airflow, any task may be cleared.
        staging.clear(checked["run"])
    ledger = Ledger(context)
    ledger.note_trouble([f"Publishing to {target} failed: {result['error']}" for target, result in failed])
    if failed:
        fault = UsageError if all(result.get("is_misuse") for _, result in failed) else QuadflowError
        lines = [f"  {target}: {result['error']}" for target, result in failed] + [f"  done: {line}" for line in done]
        raise fault("\n".join([f"{len(failed)} of {count(len(targets), 'target')} failed:", *lines]))
    summary = "; ".join(filter(None, [*(done or ["up to date"]), checked["remark"]]))
    if context.dry_run:
        return Outcome(status=Status.UNCHANGED, summary=f"dry run; {summary}")
    ledger.keep(checked["passed"]["content"])
    return Outcome(status=Status.COMMITTED if done else Status.UNCHANGED, summary=summary)


def _send(context: Context[PublishSpec]) -> str | None:
    checked, ledger = _checked(context), Ledger(context)
    target: TargetSpec = context.spec.model.to[context.shard]
    passed = checked["passed"]
    content = Content(context, passed["content"])
    if identity(ledger.passed.get("content", {})) not in (checked["follows"], content.id):
        raise ConflictError("Another run has published other data since this one began. Start a new run.")
    if not context.dry_run:
        ledger.note_passed(passed)
    if target.file:
        return FileTarget(context, target, content).bring_up_to_date()
    from quadflow.kinds.publish.store_target import StoreTarget  # A file needs neither NumPy nor an HTTP client.

    return StoreTarget(context, target, content, passed["triples"]).bring_up_to_date()


def _checked(context: Context[PublishSpec]) -> Any:
    checked = context.results["check"]
    if checked["stamp"] != context.spec.stamp(context.settings.project):
        raise spec_edited()
    return checked
