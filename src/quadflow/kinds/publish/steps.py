"""The steps of a publish run: check, approve if asked for, send to each target, and report."""

from contextlib import suppress
from enum import StrEnum
from typing import Protocol

import msgspec

from quadflow.core.hashing import fingerprint
from quadflow.core.messages import count, listing
from quadflow.core.redaction import masked
from quadflow.errors import ConflictError, QuadflowError, UsageError
from quadflow.kinds.publish.change_list import list_changes
from quadflow.kinds.publish.file_target import FileTarget
from quadflow.kinds.publish.gates import pass_gates
from quadflow.kinds.publish.ledger import Ledger, Publication
from quadflow.kinds.publish.left_behind import left_behind, settle
from quadflow.kinds.publish.snapshot import DIFFERENCES, Snapshot, data_fingerprint
from quadflow.kinds.publish.spec import DROP_LEFT_BEHIND, KEEP_LEFT_BEHIND, PublishSpec, TargetSpec
from quadflow.kinds.publish.state import Passed
from quadflow.runtime.context import Context, StepResult
from quadflow.runtime.status import inputs_behind
from quadflow.specs.plan import APPROVED, Outcome, Status

_LINES_IN_A_DRY_RUN, _LINES_IN_A_QUESTION = 1_000, 25


class Question(msgspec.Struct):
    """What a person is asked to approve."""

    id: str
    subject: str
    details: str


class Checked(StepResult):
    turn: str
    passed: Passed
    remarks: list[str]  # Why the data is not the latest that it could be.
    question: Question | None


class _Cause(StrEnum):
    MISUSE = "misuse"
    CONFLICT = "conflict"
    OTHER = "other"


class _Delivery(msgspec.Struct):
    """What became of one target. Without `done` or `error`, it needed nothing."""

    done: str | None = None
    error: str | None = None
    cause: _Cause = _Cause.OTHER


class _Target(Protocol):
    last_written: str | None

    def bring_up_to_date(self, doubtful: str | None = None) -> str | None: ...


def check(context: Context[PublishSpec]) -> Checked:
    """Contacts no target, so that one that is down cannot hold up the others."""
    if context.parameter(DROP_LEFT_BEHIND) and context.parameter(KEEP_LEFT_BEHIND):
        raise UsageError(f"Give {DROP_LEFT_BEHIND.name} or {KEEP_LEFT_BEHIND.name}, not both.")
    model, ledger = context.spec.model, Ledger(context.storage, context.spec)
    snapshot, turn = _latest_in_turn(context, ledger)
    ledger.pin(context.catalog, snapshot.content)
    if context.dry_run and (changes := list_changes(context, ledger, snapshot, _LINES_IN_A_DRY_RUN)):
        context.progress.show(changes)
    earlier = ledger.passed()
    passed = pass_gates(context, snapshot, earlier)
    context.counts.update(triples=passed.triples)
    remarks = _remarks(context, snapshot)
    question = None
    if model.approval:
        question = _question(context, ledger, snapshot, passed, earlier, remarks)
    return Checked(turn=turn, passed=passed, remarks=remarks, question=question, shards=list(range(len(model.to))))


def approve(context: Context[PublishSpec]) -> StepResult:
    """Approval on the command line. In Airflow, the step's operator asks instead."""
    checked = context.result("check", Checked)
    is_approved = not checked.question or context.parameter(APPROVED)
    context.progress.gate("approval", passes=is_approved)
    if checked.question and not is_approved:
        raise QuadflowError(
            f"{checked.question.details}\nThis needs approval. Give it in Airflow, or run again with --approve."
        )
    return StepResult(shards=checked.shards)


def send(context: Context[PublishSpec]) -> None:
    """Brings one target up to date, and leaves what became of it in staging for the report."""
    target = context.spec.model.to[context.shard]
    try:
        delivery = _Delivery(done=_send(context, target))
    except (QuadflowError, OSError) as error:
        context.staging.put_json(str(context.shard), _Delivery(error=masked(str(error)), cause=_cause(error)))
        error_type = type(error) if isinstance(error, QuadflowError) else QuadflowError
        raise error_type(f"{target}: {error}") from error
    context.staging.put_json(str(context.shard), delivery)


def report(context: Context[PublishSpec]) -> Outcome:
    """The deliveries stay in staging until they are old, because in Airflow any task may be cleared and run again."""
    checked, ledger = context.result("check", Checked), Ledger(context.storage, context.spec)
    deliveries = [_delivery(context, shard) for shard in checked.shards]
    context.staging.clear(DIFFERENCES)
    _raise_failures(context.spec.model.to, deliveries)
    done = [delivery.done for delivery in deliveries if delivery.done]
    turn = ledger.turn(checked.turn)
    if not context.dry_run and not turn.is_overtaken:
        if dropped := settle(context, turn):
            done.append(f"dropped {listing(dropped)}")
        ledger.pin(context.catalog, checked.passed)
    sentences = done or ["nothing new to send" if checked.remarks else "up to date"]
    sentences = [*sentences, *checked.remarks]
    would_drop = context.dry_run and context.parameter(DROP_LEFT_BEHIND)
    if left := left_behind(ledger, context.spec, context.settings.project):
        sentences.append(f"{'would drop' if would_drop else 'left behind:'} {listing(left)}")
    return Outcome(
        status=Status.COMMITTED if done or (left and would_drop) else Status.UNCHANGED, summary="; ".join(sentences)
    )


def _latest_in_turn(context: Context[PublishSpec], ledger: Ledger) -> tuple[Snapshot, str]:
    """Versions that were the latest both before and after a turn was taken: a later turn never has older data."""
    while True:
        snapshot = Snapshot.of_run(context)
        turn = ledger.take_turn()
        outdated = [version.name for version in snapshot.stored if not version.is_latest]
        if not outdated:
            return snapshot, turn
        for name in outdated:
            del context.start.inputs[name]  # The next reading fixes it anew.


def _remarks(context: Context[PublishSpec], snapshot: Snapshot) -> list[str]:
    remarks = []
    if held := [f"{part} of {version.name}" for version in snapshot.stored for part in version.held]:
        remarks.append(f"held, so out of date: {listing(held)}")
    if behind := inputs_behind(context):
        remarks.append(f"behind, so run first: {listing(behind)}")
    return remarks


def _question(
    context: Context[PublishSpec],
    ledger: Ledger,
    snapshot: Snapshot,
    passed: Passed,
    earlier: Passed | None,
    remarks: list[str],
) -> Question | None:
    """None if this data was approved for these targets before."""
    model, drops = context.spec.model, []
    if context.parameter(DROP_LEFT_BEHIND):
        drops = [f"Drops {name}" for name in left_behind(ledger, context.spec, context.settings.project)]
    is_same_data = earlier and data_fingerprint(earlier) == snapshot.fingerprint
    if earlier and is_same_data and passed.targets.items() <= earlier.targets.items() and not drops:
        return None
    sections = [*remarks, listing(drops, 20), list_changes(context, ledger, snapshot, _LINES_IN_A_QUESTION)]
    return Question(
        id=fingerprint(snapshot.fingerprint, passed.targets, drops),
        subject=f"Publish {listing(model.datasets)} to {listing(map(str, model.to), 3)}?",
        details="\n\n".join(filter(None, sections)),
    )


def _send(context: Context[PublishSpec], spec: TargetSpec) -> str | None:
    checked, ledger = context.result("check", Checked), Ledger(context.storage, context.spec)
    turn = ledger.turn(checked.turn)
    turn.refuse_if_overtaken()
    ledger.note_passed(turn, checked.passed)
    target = _open(Publication.of(context, turn, checked.passed), spec)
    try:
        return target.bring_up_to_date()
    except QuadflowError:
        if target.last_written and turn.is_overtaken:
            _put_back(context, spec, target.last_written)
        raise


def _put_back(context: Context[PublishSpec], spec: TargetSpec, written: str) -> None:
    """Send the newest run's data once more: an upload cannot be called back, so this run's may have landed after it."""
    doubtful: str | None = written
    while doubtful:
        turn, passed = Ledger(context.storage, context.spec).last_passed()
        if passed.targets.get(spec.key) != spec.keeps_graphs:
            return
        context.progress.note(f"A newer run has published meanwhile, so its data goes to {spec} once more.")
        target = _open(Publication.of(context, turn, passed), spec)
        with suppress(ConflictError):
            target.bring_up_to_date(doubtful)
        doubtful = (target.last_written or doubtful) if turn.is_overtaken else None


def _open(publication: Publication, spec: TargetSpec) -> _Target:
    if spec.file:
        return FileTarget(publication, spec)
    from quadflow.kinds.publish.store_target import StoreTarget  # A file needs neither NumPy nor an HTTP client.

    return StoreTarget(publication, spec)


def _cause(error: Exception) -> _Cause:
    if isinstance(error, UsageError):
        return _Cause.MISUSE
    return _Cause.CONFLICT if isinstance(error, ConflictError) else _Cause.OTHER


def _delivery(context: Context[PublishSpec], shard: int) -> _Delivery:
    stored = context.staging.get_json(str(shard))
    if stored is None:
        return _Delivery(error="its task ended without a result. See that task's log.")
    return msgspec.convert(stored, _Delivery)


def _raise_failures(targets: list[TargetSpec], deliveries: list[_Delivery]) -> None:
    causes = [delivery.cause for delivery in deliveries if delivery.error]
    if not causes:
        return
    lines = [f"{len(causes)} of {count(len(targets), 'target')} failed:"]
    lines += (f"  {target}: {sent.error}" for target, sent in zip(targets, deliveries, strict=True) if sent.error)
    lines += (f"  done: {delivery.done}" for delivery in deliveries if delivery.done)
    message = "\n".join(lines)
    if set(causes) == {_Cause.MISUSE}:
        raise UsageError(message)
    raise ConflictError(message) if set(causes) == {_Cause.CONFLICT} else QuadflowError(message)
