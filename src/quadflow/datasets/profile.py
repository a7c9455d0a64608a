"""What a dataset is made of: its classes and properties, and how the classes connect."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from quadflow.datasets.version import Quads
from quadflow.rdf.vocabulary import RDF_TYPE


@dataclass(frozen=True)
class Profile:
    """Each table has the most frequent first. Repeats and graph names do not count."""

    triples: int
    classes: pl.DataFrame  # term, count
    properties: pl.DataFrame  # term, count
    links: pl.DataFrame  # source, property, target (null for nodes without a class here), count


def profile(dataset: Quads) -> Profile:
    """Reads every row once. Nodes stand in memory as hashes."""
    schema = {"p": pl.Categorical(), "s": pl.UInt64(), "o": pl.UInt64(), "is_link": pl.Boolean()}
    facts, classes = [pl.DataFrame(schema=schema)], [pl.DataFrame(schema={"o": pl.UInt64, "term": pl.String})]
    for rows in dataset.frames(["s", "p", "o"]):
        is_link = ~pl.col("o").str.starts_with('"')
        facts.append(rows.select(pl.col("p").cast(pl.Categorical), pl.col("s", "o").hash(), is_link=is_link))
        classes.append(
            rows.filter(pl.col("p") == RDF_TYPE)
            .select(term=pl.col("o").unique())
            .select(o=pl.col("term").hash(), term="term")
        )
    by_property = {str(term): own for (term,), own in pl.concat(facts).partition_by("p", as_dict=True).items()}
    del facts
    names = pl.concat(classes).unique()
    typed = by_property.get(RDF_TYPE, pl.DataFrame(schema=schema)).select("s", "o").unique()
    counts, links = [], []
    for term, own in by_property.items():
        distinct = own.unique(["s", "o"])
        counts.append((term, distinct.height))
        if term != RDF_TYPE:
            ends = distinct.filter("is_link").join(typed.rename({"o": "source"}), on="s")
            ends = ends.join(typed.rename({"s": "o", "o": "target"}), on="o", how="left")
            links += [
                (source, term, target, size)
                for source, target, size in ends.group_by("source", "target").len().iter_rows()
            ]
    spelled = dict(names.iter_rows())
    return Profile(
        sum(size for _, size in counts),
        _ranked([(spelled[term], size) for term, size in typed.group_by("o").len().iter_rows()], "term"),
        _ranked(counts, "term"),
        _ranked(
            [(spelled[a], term, spelled.get(b), size) for a, term, b, size in links], "source", "property", "target"
        ),
    )


def _ranked(rows: Sequence[tuple[object, ...]], *columns: str) -> pl.DataFrame:
    table = pl.DataFrame(rows, schema={**dict.fromkeys(columns, pl.String), "count": pl.Int64}, orient="row")
    return table.sort(-pl.col("count"), *columns)
