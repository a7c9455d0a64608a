"""Entities in a dataset or an RDF file."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from quadflow.core.text import InputFile
from quadflow.datasets.version import Quads
from quadflow.errors import DataError
from quadflow.linking.entities import Entities, passes, tidy
from quadflow.linking.model import HasLanguage, Hop, LinkSide, LocalFileSource, ValuePath
from quadflow.rdf.contexts import Contexts
from quadflow.rdf.files import quad_frames
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.spelling import QUAD_COLUMNS, QUAD_SCHEMA, texts_of
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.records.reading import only_content
from quadflow.sparql.algebra import Distinct, Pattern, Projection, Triple, Variable, predicates_of
from quadflow.sparql.parser import parse_pattern

_NO_QUADS = pl.DataFrame(schema=QUAD_SCHEMA)
_LONGEST_SURVEYED = 3
_MOST_SURVEYED = 200


def dataset_quads(dataset: Quads, predicates: Collection[str] | None) -> Iterable[pl.DataFrame]:
    if predicates is None:
        return dataset.frames(QUAD_COLUMNS)
    return [dataset.scan(predicates).select(QUAD_COLUMNS).collect()]


def predicates_read(side: LinkSide, prefixes: dict[str, str], paths: Iterable[ValuePath]) -> set[str] | None:
    """The predicates that a side's entities and these paths depend on, or None if any statement can matter."""
    if not side.restriction.strip():  # Then every subject is an entity.
        return None
    restricting = predicates_of(parse_pattern(side.restriction, prefixes))
    return None if restricting is None else _predicates_in(paths) | restricting


def _predicates_in(paths: Iterable[ValuePath]) -> set[str]:
    return {f"<{step.predicate}>" for path in paths for step in path.steps if not isinstance(step, HasLanguage)}


def file_quads(source: LocalFileSource, contexts: Contexts) -> Iterator[pl.DataFrame]:
    content = only_content(InputFile(source.name, source.file, source.options.encoding), source.options)
    if content.format not in RDF_FORMATS:
        raise DataError(
            f'{content.file.name} is a table. Say which IRI each row has, as in `node: "ex:product/{{id}}"`.'
        )
    # Silk takes N-Triples with several statements on a line, and so does Turtle.
    syntax = "ttl" if content.format == "nt" else content.format
    return quad_frames(RdfFile(content.file, syntax, source.base, contexts), source.name)


@dataclass
class GraphReader:
    side: LinkSide
    prefixes: dict[str, str]
    quads: Callable[[Collection[str] | None], Iterable[pl.DataFrame]]  # At least those with the given predicates.
    graph: str | None

    def read(self, paths: Sequence[ValuePath]) -> Entities:
        named, counted = _predicates_in(paths), self.side.counted_classes
        members, statements = self._load(named | {RDF_TYPE} if counted else named)
        classes = {name: statements.filter(p=RDF_TYPE, o=f"<{name}>")["s"].n_unique() for name in counted}
        blank = members.str.starts_with("_:")
        iris = members.filter(members.str.starts_with("<")).str.slice(1).str.head(-1).sort().alias("iri")
        start = ("<" + iris + ">").alias("node").to_frame().with_row_index("e")
        values = {p: tidy(_walk(start, p, statements).with_columns(v=texts_of(pl.col("node")))) for p in paths}
        return Entities(iris, values, int(blank.sum()), classes=classes)

    def in_memory(self) -> "GraphReader":
        """A reader that reads the source only once, whatever is asked of it."""
        frames = list(self.quads(None))
        return replace(self, quads=lambda _: frames)

    def main_classes(self) -> list[str]:
        """The classes whose members others do not mostly refer to, if there are others too, such as of addresses."""
        statements = self._load(None)[1]
        is_type = pl.col("p") == RDF_TYPE
        types = statements.filter(is_type & pl.col("o").str.starts_with("<")).select("s", kind="o")
        if types["kind"].n_unique() < 2:
            return []
        references = statements.filter(~is_type).join(types, on="s").select(s="o", by="kind")
        referred = types.join(references, on="s").filter(pl.col("by") != pl.col("kind"))
        counts = types.group_by("kind").agg(members=pl.col("s").n_unique())
        counts = counts.join(referred.group_by("kind").agg(referred=pl.col("s").n_unique()), on="kind", how="left")
        main = counts.filter(pl.col("referred").fill_null(0) < pl.col("members") / 2)["kind"].sort()
        return [kind[1:-1] for kind in main] if len(main) < counts.height else []

    def survey(self) -> list[ValuePath]:
        """The paths that lead from the entities to literals, shortest first."""
        members, statements = self._load(None)
        statements = statements.filter(pl.col("p") != RDF_TYPE)
        found, frontier = [], [(ValuePath(), members)]
        for path, nodes in frontier:
            onward = statements.filter(pl.col("s").is_in(nodes.implode())).group_by("p").agg(pl.col("o").unique())
            for predicate, objects in zip(*onward.sort("p"), strict=True):
                longer = ValuePath((*path.steps, Hop(predicate[1:-1])))
                if objects.str.starts_with('"').any():
                    found.append(longer)
                others = objects.filter(~objects.str.starts_with('"') & ~objects.is_in(members.implode()))
                if len(others) and len(longer.steps) < _LONGEST_SURVEYED and len(frontier) < _MOST_SURVEYED:
                    frontier.append((longer, others))
        return found[:_MOST_SURVEYED]

    def _load(self, predicates: Collection[str] | None) -> tuple[pl.Series, pl.DataFrame]:
        """The terms that the restriction binds, and at least the statements with these predicates."""
        variable = Variable(self.side.variable)
        pattern = parse_pattern(self.side.restriction, self.prefixes) if self.side.restriction.strip() else None
        if (terms := _fixed_terms(pattern, variable)) is not None:
            wanted = {*predicates, terms["p"]} if predicates is not None and "p" in terms else None
            subjects, kept = [pl.Series("s", dtype=pl.String)], [_NO_QUADS.drop("g")]
            for quads in self._frames(wanted):
                subjects.append(quads.filter(**terms)["s"] if terms else quads["s"].unique())
                kept.append(_having(quads.drop("g"), predicates))
            return pl.concat(subjects).unique(), pl.concat(kept)
        from quadflow.sparql.engine.answers import solutions  # Slow to import.
        from quadflow.sparql.engine.sources import FrameSource

        assert pattern
        restricting = predicates_of(pattern)
        needed = None if predicates is None or restricting is None else restricting.union(predicates)
        quads = pl.concat([_NO_QUADS, *(_having(frame, needed) for frame in self._frames(needed))])
        members = solutions(Distinct(Projection(pattern, (variable,))), [FrameSource(quads)])
        return members[variable.name].drop_nulls(), quads

    def _frames(self, predicates: Collection[str] | None) -> Iterator[pl.DataFrame]:
        for quads in self.quads(predicates):
            yield quads.filter(g=f"<{self.graph}>") if self.graph else quads


def _fixed_terms(pattern: Pattern | None, variable: Variable) -> dict[str, str] | None:
    """The terms by column, if the entities are just the subjects of the statements that have those.

    Most sides are all subjects or one class. They are picked out as the statements pass, and none is kept for it.
    """
    match pattern:
        case None:
            return {}
        case Triple(subject, str(predicate), str(object)) if subject == variable:
            return {"p": predicate, "o": object}
    return None


def _having(quads: pl.DataFrame, predicates: Collection[str] | None) -> pl.DataFrame:
    return quads if predicates is None else quads.filter(pl.col("p").is_in(list(predicates)))


def _walk(nodes: pl.DataFrame, path: ValuePath, statements: pl.DataFrame) -> pl.DataFrame:
    """The terms at the end of a path. `nodes` has each entity's position as `e` and its term as `node`."""
    for position, step in enumerate(path.steps):
        if isinstance(step, HasLanguage):
            node = pl.col("node")
            has_it = node.str.extract(r'"@([A-Za-z0-9-]+)\z').fill_null("").str.to_lowercase() == step.tag
            nodes = nodes.filter(node.str.starts_with('"') & (has_it != step.negated))
            continue
        edges = statements.filter(pl.col("p") == f"<{step.predicate}>")
        if isinstance(step, Hop):
            edges = edges.select(node="o", next="s") if step.backward else edges.select(node="s", next="o")
            nodes = (nodes.unique() if position else nodes).join(edges, on="node").select("e", node="next")
        else:
            passing = edges.filter(passes(edges.select(texts_of(pl.col("o"))).to_series(), step))
            nodes = nodes.join(passing, left_on="node", right_on="s", how="semi")
    return nodes
