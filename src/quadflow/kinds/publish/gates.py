"""What data has to pass before any of it goes out."""

from quadflow.core.hashing import fingerprint
from quadflow.core.messages import count, listing, suggest
from quadflow.core.settings import ONTOLOGIES
from quadflow.datasets.version import Quads, number_of
from quadflow.errors import DataError, ShrinkError, UsageError
from quadflow.kinds.publish.reports import KeptReport
from quadflow.kinds.publish.snapshot import Content, Snapshot, Versions, data_fingerprint
from quadflow.kinds.publish.spec import PublishSpec
from quadflow.kinds.publish.state import Passed, Validated
from quadflow.rdf.vocabulary import shorten
from quadflow.runtime.context import Context
from quadflow.runtime.guard import HOW_TO_CONFIRM
from quadflow.runtime.runs import Input


def pass_gates(context: Context[PublishSpec], snapshot: Snapshot, earlier: Passed | None) -> Passed:
    """What to remember once the data goes out. Data that has passed before is not checked again."""
    model = context.spec.model
    ontologies = _ontologies(context, snapshot) if model.shapes else None
    files = [(context.settings.project / file).read_bytes() for file in model.shapes]
    shapes = fingerprint(files)
    if ontologies:
        shapes = fingerprint(files, sorted(model.prefixes.items()), ontologies.data_id, context.kind.engine)
    same = earlier if earlier and data_fingerprint(earlier) == snapshot.fingerprint else None
    triples = same.triples if same else snapshot.count_triples(earlier, earlier.triples if earlier else 0)
    errors: list[DataError] = []
    if earlier and not same:
        try:
            _guard_size(context, snapshot, earlier, triples)
        except ShrinkError as error:
            errors.append(error)
    context.progress.gate("max_shrink", passes=not errors)
    if model.exclude:
        unmatched = [] if same else _unmatched_names(model, snapshot)
        errors += map(DataError, unmatched)
        context.progress.gate("exclude", passes=not unmatched)
    validated = same.validated if same and same.shapes == shapes else None
    # Data that is mended back to what passed last must not be left with the report of its violations.
    if (
        ontologies
        and same
        and same.shapes == shapes
        and not KeptReport(context.storage, context.spec.name).has_violations
    ):
        context.progress.gate("shapes", passes=True)
    elif ontologies:
        from quadflow.kinds.publish.validation import check_shapes  # Most runs need not load the engine.

        verdict = check_shapes(context, snapshot, ontologies, earlier)
        context.progress.gate("shapes", passes=isinstance(verdict, Validated))
        if isinstance(verdict, Validated):
            validated = verdict
        else:
            errors.append(DataError(verdict))
    if errors:
        raise type(errors[-1])("\n".join(["Nothing was published.", *map(str, errors)]))
    targets = {target.key: target.keeps_graphs for target in model.to}
    sizes = same.sizes if same else {name: source.size for name, source in snapshot.sources.items()}
    return Passed(triples, shapes, targets, sizes, validated, versions=snapshot.versions, exclusion=snapshot.exclusion)


def guard_adoption(context: Context[PublishSpec], what: str, before: int, after: int) -> None:
    """A target that is adopted may not shrink by more than one that the spec wrote itself."""
    if _is_too_small(context, before, after):
        raise ShrinkError(
            f"Adopting {what} would replace {count(before, 'triple')} with {after:,}, and `max_shrink` is "
            f"{context.spec.model.max_shrink:g}%. {HOW_TO_CONFIRM}"
        )


def _unmatched_names(model: PublishSpec, snapshot: Snapshot) -> list[str]:
    """A name under `exclude` that is misspelt, or that a mapping has since changed, would let its data out."""
    if not (model.exclude and snapshot.left_out):
        return []
    problems = []
    for term, known in snapshot.left_out.unmatched().items():
        if term[1:-1] not in model.exclude.optional:
            name, *others = (shorten(text.strip("<>"), model.all_prefixes) for text in [term, *known])
            problems.append(
                f"`exclude` names {name}, which nothing in {listing(model.datasets)} matches.{suggest(name, others)} "
                "If the data need not have it, list it under `optional` too."
            )
    return problems


def _is_too_small(context: Context[PublishSpec], before: int, after: int) -> bool:
    return context.guard.forbids(before, after, most_percent=context.spec.model.max_shrink)


def _guard_size(context: Context[PublishSpec], snapshot: Snapshot, earlier: Passed, after: int) -> None:
    limit, before = context.spec.model.max_shrink, earlier.triples
    has_empty = any(not source.size for source in snapshot.sources.values())
    if limit == 100 or not (has_empty or _is_too_small(context, before, after)):
        return
    confirmed = _confirmed_versions(context, snapshot, earlier.versions)
    baseline = Snapshot.earlier(context, Content(versions=earlier.versions | confirmed, exclusion=earlier.exclusion))
    if baseline and confirmed:
        before = min(before, baseline.count_triples(earlier, earlier.triples))
    if _is_too_small(context, before, after):
        changed = [name for name, version in earlier.versions.items() if snapshot.versions.get(name) != version]
        if snapshot.exclusion != earlier.exclusion:
            changed.append("what `exclude` leaves out")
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


def _ontologies(context: Context[PublishSpec], snapshot: Snapshot) -> Quads:
    return snapshot.sources[ONTOLOGIES] if ONTOLOGIES in snapshot.versions else context.catalog.read(ONTOLOGIES)
