"""A spec's RML or YARRRML files, and where the sources that they name are really read.

A mapping may come from anywhere. By itself it reaches only the project's visible files. More takes a key of the spec.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from quadflow.core.files import nearby
from quadflow.core.messages import listing, suggest
from quadflow.core.patterns import escaped, local_files
from quadflow.core.text import InputFile, suffix_of
from quadflow.kinds.map.spec import BadKey, MapSpec, SourceSpec, source_at
from quadflow.mapping.functions.python import in_project
from quadflow.mapping.model import Mapping
from quadflow.mapping.readers.rml.rules import RmlOptions, mappings_of
from quadflow.mapping.readers.rml.triples_maps import Dialect, Invalid, LogicalSource, noted_in
from quadflow.mapping.readers.rml.turtle import read_turtle
from quadflow.mapping.readers.rml.yarrrml import read_yarrrml
from quadflow.records.options import RECORD_FORMATS

# What a reference formulation can read beside its own format, if the file's name says so.
_ALSO_READS = {"csv": ("xlsx", "parquet"), "json": ("jsonl", "parquet")}


@dataclass(frozen=True)
class RmlSource:
    spec: SourceSpec
    mapping: Mapping
    is_from_mapping: bool  # Whether its address is the mapping's word, and so subject to `allow_hosts`.


@dataclass(frozen=True)
class Rml:
    sources: list[RmlSource]
    namespaces: dict[str, str]  # For XPath.
    is_current: bool


def read_rml(spec: MapSpec, root: Path) -> Rml:
    """Raises `SpecError` for problems in the mapping's files, and `BadKey` for those in the spec."""
    readings = []
    if spec.rml:
        readings.append(read_turtle(_files(root, "rml", spec.rml), root))
    if spec.yarrrml:
        readings.append(read_yarrrml(_files(root, "yarrrml", spec.yarrrml), root, spec.prefixes, spec.external))
    stated = [triples_map.source for reading in readings for triples_map in reading.triples_maps]
    locator, located = _Locator(spec, stated), {}
    for source in stated:
        with noted_in(readings[0].problems):
            located[source] = locator.locate(source)
    mappings = mappings_of(readings, RmlOptions(spec.base, spec.on_error, spec.on_conflict, spec.functions))
    locator.refuse_unused_keys()
    return Rml(
        [
            RmlSource(located[source], in_project(mapping, root), locator.redirect_for(source) is None)
            for source, mapping in mappings.items()
        ],
        {prefix: iri for source in stated for prefix, iri in source.namespaces},
        any(one.dialect is Dialect.CURRENT for reading in readings for one in reading.triples_maps),
    )


def _files(root: Path, key: str, patterns: list[str]) -> list[InputFile]:
    names = []
    for number, pattern in enumerate(patterns):
        if not (found := local_files(root, pattern)):
            raise BadKey((key, number), f"there is no file {pattern}.{nearby(root / pattern)}")
        names += found
    return [InputFile(name, root / name) for name in dict.fromkeys(names)]


class _Locator:
    def __init__(self, spec: MapSpec, sources: list[LogicalSource]) -> None:
        self._spec = spec
        self._sources = sources
        tables = (source for source in sources if source.format == "sql" and self.redirect_for(source) is None)
        self._databases = sorted({source.database for source in tables})

    def locate(self, source: LogicalSource) -> SourceSpec:
        if (key := self.redirect_for(source)) is not None:
            return self._redirected(source, key)
        if source.format == "sql":
            return SourceSpec.model_construct(
                sql=source.address, connection=self._connection(source), name=source.stated
            )
        if "://" in source.address:
            self._check_address(source)
            return self._read_as(source, SourceSpec.model_construct(url=source.address))
        _check_path(source)
        return self._read_as(source, SourceSpec.model_construct(file=escaped(source.address)))

    def redirect_for(self, source: LogicalSource) -> str | None:
        """The key of `redirect` that is the source's name, or else the longest folder that it lies in."""
        fitting = (key for key in self._spec.redirect if _fits(key, source))
        return max(fitting, key=len, default=None)

    def refuse_unused_keys(self) -> None:
        names = [source.stated for source in self._sources]
        for key in self._spec.redirect:
            if not any(_fits(key, source) for source in self._sources):
                raise BadKey(("redirect", key), f"the mapping names no such source.{suggest(key, names)}")
        if self._spec.connection and not self._databases:
            raise BadKey(("connection",), "the mapping reads no database. A `redirect` names its own `connection`.")

    def _redirected(self, source: LogicalSource, key: str) -> SourceSpec:
        target = self._spec.redirect[key]
        if key != source.stated:
            rest = source.stated.removeprefix(key)
            if re.search(r"(?i)(?:\A|[/\\]|%2f|%5c)(?:\.|%2e)", rest):
                raise Invalid(source.place, f"the source {source.stated} leads out of {key}, or to a hidden file")
            place = "file" if target.file else "url"
            folder = (target.file or target.url or "").removesuffix("/")
            target = target.model_copy(update={place: f"{folder}/{escaped(rest) if target.file else rest}"})
        return target if target.sql or source.format == "sql" else self._read_as(source, target)

    def _read_as(self, source: LogicalSource, target: SourceSpec) -> SourceSpec:
        """The target with what the mapping says about reading it, as far as the spec does not say otherwise."""
        named = RECORD_FORMATS.get(suffix_of(target.place))
        format = named if named in _ALSO_READS.get(source.format, ()) else source.format
        stated: dict[str, Any] = {
            key: list(value) if isinstance(value, tuple) else value for key, value in source.options
        }
        stated["format"] = format
        if source.keeps_spaces and "trim" not in self._spec.model_fields_set:
            stated["trim"] = False
        if source.iterator and format != "parquet":
            stated["records"] = source.iterator
        return target.model_copy(
            update={key: value for key, value in stated.items() if key not in target.model_fields_set}
        )

    def _connection(self, source: LogicalSource) -> str:
        given = self._spec.connection
        if isinstance(given, dict) and source.database in given:
            return given[source.database]
        if isinstance(given, str) and len(set(self._databases) - {""}) < 2:
            return given
        if given is None and len(self._databases) == 1:
            fix = "Name an Airflow connection under `connection` in the spec; a login in a mapping is never used"
            raise Invalid(source.place, f"it reads a database. {fix}")
        keys = ", ".join(f'"{database}": NAME' for database in self._databases)
        raise Invalid(source.place, f"each of its databases needs an Airflow connection: `connection: {{{keys}}}`")

    def _check_address(self, source: LogicalSource) -> None:
        from quadflow.remote.hosts import AllowedHosts  # Most mappings read files, and need no HTTP client.

        scheme, _, rest = source.address.partition("://")
        host = re.split("[/?#]", rest)[0]
        if "@" in host:
            raise Invalid(source.place, "a source's address holds a login. Remove it, and `redirect` the source")
        if "url" not in source_at(source.address):
            raise Invalid(source.place, f"its source is at {scheme}://{host}. To read it, `redirect` it in the spec")
        try:
            hosts = AllowedHosts(self._spec.allow_hosts)
        except ValueError as error:
            raise BadKey(("allow_hosts",), f"not all of {listing(self._spec.allow_hosts)} are hosts. {error}") from None
        if not hosts.allows(source.address):
            raise Invalid(
                source.place, f"its source is at {host}. To fetch it, put `allow_hosts: [{host}]` in the spec"
            )


def _fits(key: str, source: LogicalSource) -> bool:
    return key == source.stated or (key.endswith("/") and source.format != "sql" and source.stated.startswith(key))


def _check_path(source: LogicalSource) -> None:
    """Hidden files are where secrets and quadflow's own storage are kept."""
    steps = source.address.split("/")
    if steps[0] in ("", "..") or re.fullmatch("[A-Za-z]:", source.stated[:2]):
        folder = re.sub(r"[^/]*\Z", "", source.stated, count=1)
        example = f'"{folder}": include/data/' if folder else f"'{source.stated}': include/data/FILE"
        raise Invalid(
            source.place,
            f"a source in {folder or source.stated} lies outside the project. "
            f"Say in the spec where to read it, as in `redirect: {{{example}}}`",
        )
    if any(step.startswith(".") for step in steps):
        raise Invalid(
            source.place, f"the source {source.stated!r} is hidden, or names no file. To read it, `redirect` it"
        )
