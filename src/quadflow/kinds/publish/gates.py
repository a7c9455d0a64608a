"""What data has to pass before any of it goes out."""

from typing import Any

from quadflow.core.messages import count, listing
from quadflow.errors import DataError
from quadflow.kinds.publish.content import Content, identity
from quadflow.kinds.publish.ledger import Ledger
from quadflow.kinds.publish.spec import PublishSpec
from quadflow.runtime.build import fingerprint
from quadflow.runtime.context import Context
from quadflow.runtime.stops import ALLOW_SHRINK


def pass_gates(context: Context[PublishSpec], content: Content, passed: dict[str, Any]) -> dict[str, Any]:
    """What to remember as `passed` once the data goes out. Data that has passed before is not checked again."""
    model, root = context.spec.model, context.settings.project
    is_new = identity(passed.get("content", {})) != content.id
    shapes = fingerprint([(root / file).read_bytes() for file in model.shapes])
    faults = [
        _shrinkage(context, content, passed) if is_new and passed else None,
        _violations(context, content) if model.shapes and (is_new or shapes != passed["shapes"]) else None,
    ]
    if found := list(filter(None, faults)):
        Ledger(context).note_trouble([fault.partition(":\n")[0].rstrip(".") + "." for fault in found])
        raise DataError("\n".join(["Nothing was published.", *found]))
    return {"content": content.ticket, "triples": content.triples if is_new else passed["triples"], "shapes": shapes}


def _shrinkage(context: Context[PublishSpec], content: Content, passed: dict[str, Any]) -> str | None:
    limit, before = context.spec.model.max_shrink, passed["triples"]
    if restored := content.restored & passed["content"].keys():  # What a rollback takes away is meant to go.
        meant = Content.earlier(context, passed["content"] | {name: content.ticket[name] for name in restored})
        before = min(before, meant.triples) if meant else before
    if context.parameters["allow_shrink"]:
        return None
    if (before - content.triples) * 100 <= before * limit:
        earlier = Content.earlier(context, passed["content"]) if content.empty and limit < 100 else None
        emptied = sorted((content.empty & earlier.ticket.keys()) - earlier.empty - restored) if earlier else []
        return f"The data has shrunk: nothing is left of {listing(emptied)}. {ALLOW_SHRINK}" if emptied else None
    changed = [name for name, entry in passed["content"].items() if content.ticket.get(name) != entry]
    return (
        f"The data has shrunk from {count(before, 'triple')} to {content.triples:,}, by "
        f"{1 - content.triples / before:.1%}, and `max_shrink` is {limit:g}%. Changed: {listing(changed)}. "
        + ALLOW_SHRINK
    )


def _violations(context: Context[PublishSpec], content: Content) -> str | None:
    from quadflow.kinds.publish.shacl import validate  # rdflib and pySHACL take a second to import.

    model = context.spec.model
    findings = validate(context.settings.project, model.shapes, content.frames("Validating"), model.all_prefixes)
    if findings.violations:
        return f"The data has {count(findings.violations, 'violation')} of {listing(model.shapes)}:\n{findings.report}"
    if findings.report:
        context.progress.note(f"The data passes {listing(model.shapes)}, with remarks:\n{findings.report}")
    return None
