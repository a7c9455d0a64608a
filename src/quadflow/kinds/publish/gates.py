"""What data has to pass before any of it goes out."""

from quadflow.core.hashing import fingerprint
from quadflow.core.messages import count, listing
from quadflow.datasets.version import number_of
from quadflow.errors import DataError, ShrinkError, UsageError
from quadflow.kinds.publish.records import Passed
from quadflow.kinds.publish.snapshot import Snapshot, Versions, data_fingerprint
from quadflow.kinds.publish.spec import PublishSpec
from quadflow.runtime.context import Context
from quadflow.runtime.guard import HOW_TO_CONFIRM
from quadflow.runtime.runs import Input


def pass_gates(context: Context[PublishSpec], snapshot: Snapshot, earlier: Passed | None) -> Passed:
    """What to remember once the data goes out. Data that has passed before is not checked again."""
    model, root = context.spec.model, context.settings.project
    shapes = fingerprint([(root / file).read_bytes() for file in model.shapes])
    same = earlier if earlier and data_fingerprint(earlier.versions) == snapshot.fingerprint else None
    errors: list[DataError] = []
    if earlier and not same:
        try:
            _guard_size(context, snapshot, earlier)
        except ShrinkError as error:
            errors.append(error)
    if model.shapes and not (same and same.shapes == shapes) and (violations := _violations(context, snapshot)):
        errors.append(DataError(violations))
    if errors:
        raise type(errors[-1])("\n".join(["Nothing was published.", *map(str, errors)]))
    targets = {target.key: target.keeps_graphs for target in model.to}
    sizes = {name: source.size for name, source in snapshot.sources.items()}
    return Passed(snapshot.versions, same.triples if same else snapshot.triples, shapes, targets, sizes)


def guard_adoption(context: Context[PublishSpec], what: str, before: int, after: int) -> None:
    """A target that is adopted may not shrink by more than one that the spec wrote itself."""
    if _is_too_small(context, before, after):
        raise ShrinkError(
            f"Adopting {what} would replace {count(before, 'triple')} with {after:,}, and `max_shrink` is "
            f"{context.spec.model.max_shrink:g}%. {HOW_TO_CONFIRM}"
        )


def _is_too_small(context: Context[PublishSpec], before: int, after: int) -> bool:
    return not context.guard.is_allowed and (before - after) * 100 > before * context.spec.model.max_shrink


def _guard_size(context: Context[PublishSpec], snapshot: Snapshot, earlier: Passed) -> None:
    limit, before, after = context.spec.model.max_shrink, earlier.triples, snapshot.triples
    has_empty = any(not source.size for source in snapshot.sources.values())
    if limit == 100 or not (has_empty or _is_too_small(context, before, after)):
        return
    confirmed = _confirmed_versions(context, snapshot, earlier.versions)
    baseline = Snapshot.earlier(context, earlier.versions | confirmed)
    if baseline and confirmed:
        before = min(before, baseline.triples)
    if _is_too_small(context, before, after):
        changed = [name for name, version in earlier.versions.items() if snapshot.versions.get(name) != version]
        raise ShrinkError(
            f"The data has shrunk from {count(before, 'triple')} to {after:,}, by {1 - after / before:.1%}, "
            f"and `max_shrink` is {limit:g}%. Changed: {listing(changed)}. {HOW_TO_CONFIRM}"
        )
    # A small dataset could vanish among large ones within the limit.
    for name in sorted(earlier.versions.keys() & snapshot.sources.keys()):
        size = baseline.sources[name].size if baseline else earlier.sizes.get(name, 0)
        context.guard.check(f"The dataset {name!r}", size, snapshot.sources[name].size, "quads", is_same_source=False)


def _confirmed_versions(context: Context[PublishSpec], snapshot: Snapshot, earlier: Versions) -> Versions:
    """The datasets whose losses since those versions a person has confirmed, each as it was then.

    A restore counts, and so does a confirmation further upstream. What a dataset lost afterwards does not.
    """
    confirmed = {}
    for version in snapshot.stored:
        number = earlier[version.name].number if version.name in earlier else None
        if number is not None and version.confirmed_at > number:
            try:
                then = context.catalog.read(version.name, version.confirmed_at)
            except UsageError:  # Retention has removed it.
                then = version
            confirmed[version.name] = Input(number_of(then), then.data_id)
    return confirmed


def _violations(context: Context[PublishSpec], snapshot: Snapshot) -> str | None:
    from quadflow.kinds.publish.shacl import validate  # rdflib and pySHACL take a second to import.

    model = context.spec.model
    findings = validate(context.settings.project, model.shapes, snapshot.frames("Validating"), model.all_prefixes)
    if findings.violations:
        return f"The data has {count(findings.violations, 'violation')} of {listing(model.shapes)}:\n{findings.report}"
    if findings.report:
        context.progress.note(f"The data passes {listing(model.shapes)}, with remarks:\n{findings.report}")
    return None
