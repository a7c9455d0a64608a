"""A link spec in a test."""

from dataclasses import replace

from quadflow.kinds.link.spec import LinkSpec
from quadflow.linking.model import DatasetSource, Linkage, LinkSide, LocalFileSource
from quadflow.runtime.stand_ins import StandIns


def for_test(spec: LinkSpec, stand_ins: StandIns) -> LinkSpec:
    """Its files of links go to storage, and its known links, which are about the real data, are not read."""
    return spec.model_copy(update={"output_folder": None, "reference": None})


def with_stand_ins(linkage: Linkage, stand_ins: StandIns) -> Linkage:
    source, target = (_side(side, stand_ins) for side in linkage.sides)
    return replace(linkage, sides=(source, target))


def _side(side: LinkSide, stand_ins: StandIns) -> LinkSide:
    real = side.source
    if isinstance(real, DatasetSource):
        return side
    if isinstance(real, LocalFileSource):
        file = stand_ins.source_for(real.name, side.name)
        return replace(side, source=replace(real, name=file.name, file=file.path))
    # What stands in for an endpoint is the content of the graph that is asked.
    file = stand_ins.source_for(side.name, real.url, real.connection)
    return replace(side, source=LocalFileSource(file.name, file.path, real.options))
