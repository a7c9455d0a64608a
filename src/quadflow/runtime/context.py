"""What a step is given, and running a plan's steps here and now."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, cast

from quadflow.core.connections import Connections
from quadflow.core.progress import Progress
from quadflow.core.settings import Settings
from quadflow.core.storage import Storage
from quadflow.errors import QuadflowError
from quadflow.runtime.cleanup import clean_if_due
from quadflow.specs.plan import Outcome, Step
from quadflow.specs.spec import S, Spec, SpecModel

if TYPE_CHECKING:
    from quadflow.datasets.catalog import Catalog


@dataclass(frozen=True)
class Context(Generic[S]):
    spec: Spec[S]
    settings: Settings
    connections: Connections
    progress: Progress
    run_id: str
    parameters: Mapping[str, Any]
    dry_run: bool = False
    results: Mapping[str, Any] = field(default_factory=dict)  # Of the earlier steps, by name.
    shard: Any = None

    @cached_property
    def storage(self) -> Storage:
        return Storage.from_settings(self.settings, self.connections)

    @property
    def staging(self) -> Storage:
        """Holds a folder for each of the spec's runs."""
        return self.storage / "staging" / self.spec.name

    @cached_property
    def catalog(self) -> "Catalog":
        from quadflow.datasets.catalog import Catalog  # Imports Polars, which DAG parsing must not.

        return Catalog(self.storage, self.settings.project)


def run_step(step: Step, context: Context[SpecModel]) -> Any:
    if step == context.spec.plan.steps[0] and not context.dry_run:
        clean_if_due(context.storage, context.settings.keep_days, context.progress.note)
    # The trip through JSON makes a step see the same here as after Airflow's XCom.
    return json.loads(json.dumps(resolve_name(step.function)(context)))


def run_plan(context: Context[SpecModel]) -> Outcome:
    results: dict[str, Any] = {}
    result: Any = None
    steps = context.spec.plan.steps
    for step, following in zip_longest(steps, steps[1:]):
        if not step.fan_out:
            result = results[step.name] = run_step(step, replace(context, results=results))
            continue
        for shard in result["shards"]:
            try:
                run_step(step, replace(context, results=results, shard=shard))
            except QuadflowError as error:
                if not (following and following.after_failure):
                    raise
                context.progress.note(str(error))
    return cast(Outcome, result)
