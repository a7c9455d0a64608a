"""A cache spec in a test."""

from quadflow.generators.tables import read_file
from quadflow.kinds.cache.spec import BootstrapSpec, CacheSpec, StepSpec, step_names
from quadflow.runtime.stand_ins import StandIns


def for_test(spec: CacheSpec, stand_ins: StandIns) -> CacheSpec:
    def with_stand_ins(steps: list[StepSpec]) -> list[StepSpec]:
        return [
            step.model_copy(update={"generator": stand_ins.generator_for(step.generator, name)})
            for name, step in zip(step_names(steps), steps, strict=True)
        ]

    bootstrap = spec.bootstrap
    if bootstrap and bootstrap.file:
        table = read_file(stand_ins.source_for(bootstrap.file), options=bootstrap)
        bootstrap = BootstrapSpec.model_construct(values=table.to_dict(as_series=False))
    return spec.model_copy(update={"bootstrap": bootstrap}).with_steps(with_stand_ins)
