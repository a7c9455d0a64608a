"""A publication in a test."""

from quadflow.kinds.publish.spec import PublishSpec, TargetSpec
from quadflow.runtime.stand_ins import StandIns


def for_test(spec: PublishSpec, stand_ins: StandIns) -> PublishSpec:
    """It passes its gates without asking anyone, and then writes one file that the test examines."""
    return spec.model_copy(update={"to": [TargetSpec(file=str(stand_ins.result))], "approval": False})
