"""A federation in a test."""

from quadflow.federation.classes.configuration import live_classes
from quadflow.generators.spec import GeneratorSpec
from quadflow.kinds.federation.spec import FederationSpec
from quadflow.rdf.vocabulary import shorten
from quadflow.runtime.stand_ins import StandInError, StandIns


def for_test(spec: FederationSpec, stand_ins: StandIns) -> FederationSpec:
    if spec.has_things:
        raise StandInError("nothing can stand in for things. Only a federation of generators can be tested.")
    if not spec.plan().writes_dataset:
        raise StandInError("a federation can be tested only if it builds a dataset, by a CONSTRUCT `query` with `as`.")
    classes, generators = dict(spec.classes), dict[str, GeneratorSpec]()
    for live in live_classes(spec, stand_ins.project):
        generator = stand_ins.generator_for(live.generator, shorten(live.iri, spec.all_prefixes), live.iri)
        if live.iri in classes and classes[live.iri].generator == live.generator:
            classes[live.iri] = classes[live.iri].model_copy(update={"generator": generator})
        else:
            addresses = [address for address, stated in spec.generators.items() if stated == live.generator]
            generators |= dict.fromkeys(addresses or [live.generator.url or ""], generator)
    return spec.model_copy(update={"classes": classes, "generators": generators})
