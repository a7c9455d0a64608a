"""Which file, row and mapping line a mapped statement comes from. The file is mapped again to see."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, partial

import polars as pl
from msgspec.structs import replace

from quadflow.core.redaction import redacted
from quadflow.datasets.version import details_in
from quadflow.errors import QuadflowError
from quadflow.kinds.map.compile import CompiledSpec, compile_spec
from quadflow.kinds.map.importer import Importer
from quadflow.kinds.map.inputs import ChangedMeanwhile
from quadflow.kinds.map.spec import MapSpec
from quadflow.kinds.map.state import Import, PartDetails
from quadflow.mapping import model
from quadflow.mapping.engine.indexes import Indexes
from quadflow.mapping.lookups import Load, build_indexes
from quadflow.mapping.origins import Making, OriginSink, may_state
from quadflow.mapping.run import Sink
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.runtime.why.explainer import Explainer, UntraceableError
from quadflow.runtime.why.model import Origin, Place, Reason, Source, Statement
from quadflow.sparql.engine.sources import read
from quadflow.specs.values import expand


class MapExplainer(Explainer[MapSpec]):
    def explain(self, origins: Sequence[Origin]) -> None:
        by_part = defaultdict(list)
        for origin in origins:
            origin.more = len(origin.parts[self.most :])
            for part in origin.parts[: self.most]:
                by_part[part].append(origin)
        for part, asking in by_part.items():
            item = self._import(part)
            try:
                if part in self.version.held:
                    raise UntraceableError(f"That earlier {item.file} is not kept, so the row cannot be told.")
                self._from_rows(item, asking)
            except ChangedMeanwhile as changed:
                self._from_file(item, asking, f"{changed.file} has changed since, so the row cannot be told.")
            except QuadflowError as error:
                self._from_file(item, asking, str(error))

    @cached_property
    def _compiled(self) -> CompiledSpec:
        return compile_spec(self.spec.model, self.workspace.settings.project)

    @cached_property
    def _importer(self) -> Importer:
        return Importer(self._compiled, self.workspace.context(self.spec))

    def _import(self, part: str) -> Import:
        item = details_in(self.version.parts.filter(part=part), PartDetails)[part].input
        source = self._compiled.source_of(item)
        return replace(item, source=source.number) if source else item

    def _check_readable(self, item: Import) -> None:
        if item.stored and not item.is_kept:
            raise UntraceableError(f"What was fetched from {item.file} is not kept, so the record cannot be told.")
        if not (item.upload or self._compiled.source_of(item)) or item.source >= len(self._compiled.sources):
            raise UntraceableError(f"The spec no longer reads {item.file}.")

    @cached_property
    def _indexes(self) -> Indexes:
        """The version has all that its lookups found, unless they searched statements that are never stored."""

        def stored_quads(index: model.Index) -> Iterator[pl.DataFrame]:
            return (read(self.read(name).scan([f"<{iri}>" for iri in index.predicates])) for name in index.datasets)

        def own_quads(sink: Sink, _: Indexes | None) -> None:
            sink.add(read(self.version.scan([f"<{iri}>" for index in indexes for iri in index.predicates])))

        rules, indexes = self._compiled.rules, self._compiled.indexes
        if not any(statement.hidden for statement in model.find(model.Statement, rules)):
            return build_indexes(rules, [own_quads] if self._compiled.looks_inward else [], stored_quads)
        with ExitStack() as stack:
            loads: list[Load] = []
            for item in map(self._import, self.version.parts["part"]):
                self._check_readable(item)
                files = stack.enter_context(self._importer.contents(item))
                loads += [partial(self._importer.load_file, item, file) for file in files]
            return build_indexes(rules, loads, stored_quads)

    def _from_rows(self, item: Import, origins: list[Origin]) -> None:
        self._check_readable(item)
        found: list[tuple[str, str, list[Making]]] = []
        with self._importer.contents(item) as files:
            for content in files:
                sink = OriginSink({origin.statement.terms for origin in origins})
                report = self._importer.load_file(item, content, sink, self._indexes)
                found.append((content.file.name, report.unit, sink.makings))
        for origin in origins:
            statement = origin.statement
            for name, unit, makings in found:
                numbers: dict[int, set[int]] = defaultdict(set)  # By the rule's identity, since two may be equal.
                rules = {id(making.rule): making.rule for making in makings}
                for making in makings:
                    if making.terms == statement.terms and statement.graph in (None, making.graph):
                        numbers[id(making.rule)].update(making.numbers)
                for key, rows in numbers.items():
                    source = Source(name, unit, tuple(sorted(rows)[: self.most]), max(len(rows) - self.most, 0))
                    # A segment's numbers say nothing of the source, but the statement names the record.
                    if item.replica:
                        source = Source(item.file)
                    origin.reasons.append(self._reason(statement, rules[key], source))

    def _from_file(self, item: Import, origins: list[Origin], warning: str) -> None:
        """Without the records, the rule is named only if no other could have made the statement."""
        source = self._compiled.source_of(item)
        mappings = source.mappings_for(item.file) if source and item.format not in (*RDF_FORMATS, "zip") else []
        candidates = [rule for mapping in mappings if mapping.enabled for rule in mapping.rules]
        for origin in origins:
            statement, name = origin.statement, Source(redacted(item.file))
            rules = [rule for rule in candidates if may_state(rule.statements, statement.predicate)]
            origin.warnings.append(warning)
            if len(rules) == 1:
                origin.reasons.append(self._reason(statement, rules[0], name))
            else:
                origin.reasons.append(Reason("loaded", self.place("sources", item.source), sources=[name]))

    def _reason(self, statement: Statement, rule: model.Rule | None, source: Source) -> Reason:
        if rule is None:
            return Reason("loaded as RDF", sources=[source])
        mapping, position = next(
            (mapping, position)
            for mapping in self._compiled.mappings
            for position, each in enumerate(mapping.rules)
            if each is rule
        )
        place = self._place_of(mapping, position, statement)
        return Reason(f"mapped by {mapping.name}", place, sources=[source], premises=self._looked_up(statement, rule))

    def _place_of(self, mapping: model.Mapping, position: int, statement: Statement) -> Place:
        spec, predicate, rule = self.spec.model, statement.predicate, mapping.rules[position]
        if rule.origin:
            fitting = [each for each in rule.statements if may_state([each], predicate)]
            constant = [each for each in fitting if each.object == model.constant_iri(statement.object[1:-1])]
            origins = {each.origin or rule.origin for each in constant or fitting}
            return Place(*(origins.pop() if len(origins) == 1 else rule.origin))
        # The mappings in the spec itself come after those of another system's file.
        number = [id(each) for each in self._compiled.mappings].index(id(mapping)) - len(self._compiled.mappings)
        number += len(spec.mappings or ())
        if number < 0:
            return Place(spec.deeplynx) if spec.deeplynx else self.place("nodegroup")
        written = self.spec.document.value["mappings"][number]["transformations"][position]
        keys = {f"<{expand(key, spec.all_prefixes)}>": key for key in written.get("properties") or ()}
        key = ("properties", keys[predicate]) if predicate in keys else ("class" if predicate == RDF_TYPE else "edge",)
        return self.place("mappings", number, "transformations", position, *key)

    def _looked_up(self, statement: Statement, rule: model.Rule) -> list[Origin]:
        """The statements by which a lookup found the subject or the object."""
        predicate = statement.predicate[1:-1]
        values = [
            each.object for each in rule.statements if model.constant_of(each.predicate.text) in (None, predicate)
        ]
        premises = []
        for node, term in [(statement.subject, rule.subject), *((statement.object, value) for value in values)]:
            for index in (lookup.index for lookup in model.find(model.Lookup, term)):
                source = self.read(index.dataset) if index.dataset else self.version
                rows = read(source.scan([f"<{iri}>" for iri in index.predicates]).filter(s=node).select("s", "p", "o"))
                keys = (
                    rows.filter((pl.col("p") != RDF_TYPE) | (pl.col("o") == f"<{index.cls}>")).unique().sort("p", "o")
                )
                premises += [Origin(Statement(*row), source.name) for row in keys.iter_rows()]
        return premises
