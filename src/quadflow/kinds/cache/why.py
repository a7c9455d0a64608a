"""Which load, step and generator made a statement of a cache."""

from collections.abc import Iterator
from datetime import UTC, datetime

from quadflow.core.messages import count
from quadflow.generators.spec import IngestSpec
from quadflow.kinds.cache.caches import caches_in
from quadflow.kinds.cache.spec import CacheSpec, step_names
from quadflow.mapping.origins import may_state
from quadflow.runtime.why.explainer import Explainer
from quadflow.runtime.why.model import Origin, Place, Reason, Source


class CacheExplainer(Explainer[CacheSpec]):
    """Generators' answers are not kept, so a step is known by the predicates that it can state."""

    def reasons(self, origin: Origin) -> Iterator[Reason]:
        spec, caches = self.spec.model, caches_in(self.version)
        for graph in origin.parts:
            cache = caches[graph].details
            steps = spec.specs(self.spec.name).get(spec.current_id(self.spec.name, cache.spec_id), [])
            makers = [
                (number, name, step, record)
                for number, (name, step, record) in enumerate(zip(step_names(steps), steps, cache.steps, strict=False))
                if any(_may_state(ingest, origin.statement.predicate) for ingest in step.ingest)
            ]
            loaded = f"{datetime.fromtimestamp(cache.loaded, UTC):%Y-%m-%d %H:%M:%S} UTC"
            for number, name, step, record in makers:
                answer = f"Its generator gave {count(record.returned, 'row')} for {record.given:,}, which are not kept."
                yield Reason(
                    f"{'possibly ' if makers[1:] else ''}cached by {name}, at {loaded}",
                    Place(spec.semtk) if spec.semtk else self.place("steps", number),
                    [f"The load began with {cache.sample}", answer],
                    [Source(step.generator.label)],
                )


def _may_state(ingest: IngestSpec, predicate: str) -> bool:
    """A nodegroup may have to be fetched from its generator, so it is taken to state anything."""
    rules = [transformation.compile("fail", None) for transformation in ingest.transformations or ()]
    return bool(ingest.nodegroup) or any(may_state(rule.statements, predicate) for rule in rules)
