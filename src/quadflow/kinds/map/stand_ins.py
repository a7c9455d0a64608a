"""A map spec in a test."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from quadflow.core.files import digest_of
from quadflow.core.patterns import fits
from quadflow.kinds.map.compile import CompiledSource, CompiledSpec
from quadflow.kinds.map.inputs import file_import
from quadflow.kinds.map.spec import MapSpec
from quadflow.kinds.map.state import Import
from quadflow.records.options import ReadOptions
from quadflow.records.reading import format_of
from quadflow.runtime.context import Context
from quadflow.runtime.stand_ins import StandIns, is_called, lacking


def for_test(spec: MapSpec, stand_ins: StandIns) -> MapSpec:
    """Only the compiled spec knows the sources of every dialect, so they are replaced as the run lists its imports."""
    return spec


def given_imports(compiled: CompiledSpec, stand_ins: StandIns, context: Context[MapSpec]) -> Iterator[Import]:
    """A source for which the test gives nothing is empty."""
    given = [(source, stand_ins.sources_for(partial(_is_for, source))) for source in compiled.sources]
    if not any(files for _, files in given):
        raise lacking("sources", (source.name for source in compiled.sources))
    for source, files in given:
        for number, (name, file) in enumerate(files.items()):
            stored = f"given-{source.number}-{number}"
            context.staging.put(stored, file.path)
            format = format_of(file.name, ReadOptions.model_construct() if source.spec.gives_records else source.spec)
            # Under its source's own name, a mapping's `files` finds it even if it has another ending.
            known_as = source.name if len(files) == 1 and is_called(name, _names(source)) else name
            item = file_import(source, known_as, digest_of(file.path), file.path.stat().st_size, format)
            yield replace(item, stored=stored)


def _is_for(source: CompiledSource, name: str) -> bool:
    spec = source.spec
    if spec.file and (fits(name, spec.file) or fits(name, spec.file.rpartition("/")[2])):
        return True
    return is_called(name, _names(source))


def _names(source: CompiledSource) -> list[str | None]:
    return [source.name, source.spec.url, source.spec.connection]
