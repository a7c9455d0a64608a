"""The changes that people make to a map spec without opening its file. Each gives the spec's new text."""

from collections.abc import Iterator
from typing import Any

from quadflow.core.messages import listing, suggest
from quadflow.errors import UsageError
from quadflow.kinds.map.spec import MapSpec, source_at
from quadflow.kinds.map.uploads import UPLOADS
from quadflow.records.options import ReadOptions
from quadflow.specs.document import parse_yaml
from quadflow.specs.editing import as_yaml, rewritten
from quadflow.specs.spec import Spec

READ_OPTIONS = ReadOptions.model_fields.keys() - {"contexts"}  # That one names files of the project.
POLICIES = ("on_error", "on_conflict")


def new_spec(prefix: str, namespace: str) -> str:
    """A spec that maps nothing but its uploads."""
    return as_yaml({"kind": "map", "sources": [f"{UPLOADS}/*"], "prefixes": {prefix: namespace}})


class SpecEditor:
    def __init__(self, spec: Spec[MapSpec]) -> None:
        self._text, self._file = spec.text, spec.document.file
        # As written, with its variables not filled in. Another system's file has no keys to edit.
        self.keys: dict[str, Any] = parse_yaml(self._text, self._file).value if spec.document.lines else {}

    @property
    def mappings(self) -> list[dict[str, Any]]:
        return list(self.keys.get("mappings") or ())

    @property
    def sources(self) -> list[dict[str, Any]]:
        return [source_at(source) if isinstance(source, str) else source for source in self._written_sources]

    def mapping(self, name: str) -> dict[str, Any]:
        names = [mapping["name"] for mapping in self.mappings]
        if name not in names:
            raise UsageError(f"{self._file} has no mapping {name!r}.{suggest(name, names)}")
        return self.mappings[names.index(name)]

    def with_mappings(self, added: list[dict[str, Any]]) -> str:
        return self._with(mappings=[*self.mappings, *added])

    def with_mapping(self, mapping: dict[str, Any] | None, replaces: str | None) -> str:
        """Adds a mapping, puts it in the place of the one called `replaces`, or with None removes that one."""
        mappings = self.mappings
        self._refuse_new_python(mapping)
        place = len(mappings) if replaces is None else mappings.index(self.mapping(replaces))
        del mappings[place : place + 1]
        if mapping is not None:
            if any(other["name"] == mapping.get("name") for other in mappings):
                raise UsageError(f"There is a mapping called {mapping['name']!r} already. Choose another name.")
            mappings.insert(place, mapping)
        return self._with(mappings=mappings)

    def with_options(self, source: int, upload: str | None, options: dict[str, Any]) -> str:
        """Sets how a source is read, or else one upload, which then gets a source of its own. None removes a key."""
        if strays := options.keys() - {*READ_OPTIONS, *POLICIES}:
            raise UsageError(f"{listing(sorted(strays))} cannot be set here.")
        if not 0 <= source < len(self.sources):
            raise UsageError(f"{self._file} has no source number {source + 1}.")
        sources, stated = list(self._written_sources), self.sources[source]
        if upload is not None and stated.get("file") != f"{UPLOADS}/{upload}":
            stated = {"file": f"{UPLOADS}/{upload}"} | {key: stated[key] for key in stated if key in READ_OPTIONS}
            source = len(sources)
            sources.append(stated)
        changed = _without_nulls(stated | {key: value for key, value in options.items() if key in READ_OPTIONS})
        if changed != stated:
            sources[source] = changed
        policies = {key: options[key] for key in POLICIES if key in options}
        return self._with(**policies) if sources == self._written_sources else self._with(sources=sources, **policies)

    @property
    def _written_sources(self) -> list[Any]:
        sources = self.keys.get("sources") or []
        return sources if isinstance(sources, list) else [sources]

    def _with(self, **changes: Any) -> str:
        if not self.keys:
            raise UsageError(f"{self._file} is not in quadflow's own dialect, so it has to be edited by hand.")
        kept = {key: value for key, value in (self.keys | changes).items() if value is not None or key not in changes}
        return rewritten(self._text, self._file, kept)

    def _refuse_new_python(self, mapping: dict[str, Any] | None) -> None:
        """Permission to edit a DAG is no permission to run code, and merely checking a function loads its module."""
        known = list(_python_in([saved.get("transformations") for saved in self.mappings]))
        # The keys of `shape` are those of the data, which may well have a column called python.
        stated = {key: value for key, value in (mapping or {}).items() if key != "shape"}
        if new := [str(function) for function in _python_in(stated) if function not in known]:
            raise UsageError(f"Python can be added to a mapping only in {self._file} itself: {listing(new)}.")


def _without_nulls(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}


def _python_in(value: Any) -> Iterator[Any]:
    """The functions that are called anywhere in it."""
    if isinstance(value, dict):
        if "python" in value:
            yield value["python"]
        value = list(value.values())
    if isinstance(value, list):
        for member in value:
            yield from _python_in(member)
