"""Quads as one JSON-LD document: graph by graph and node by node, with prefixes as its context."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice

import polars as pl

from quadflow.core.parallel import ordered_map
from quadflow.rdf.sorting import sorted_by_graph
from quadflow.rdf.spelling import QUAD_COLUMNS
from quadflow.rdf.vocabulary import RDF_TYPE, XSD

# The literals that JSON's own numbers and booleans give back exactly, also in a reader that has only doubles.
_XSD = rf"\^\^<{re.escape(XSD)}"
_NATIVE = rf'\A(?:"(?:0|-?[1-9][0-9]{{0,14}})"{_XSD}integer>|"(?:true|false)"{_XSD}boolean>)\z'
_NAMESPACE_ENDINGS = tuple(":/?#[]@")  # JSON-LD takes no other term for a prefix.
_GRAPH_END = "\n      ]\n    }"


def json_ld(
    quads: Iterable[pl.DataFrame], prefixes: dict[str, str], watch: Callable[[pl.DataFrame], pl.DataFrame]
) -> Iterator[bytes]:
    """The pieces of the document. The sorted quads pass through `watch`."""
    context = _possible_context(prefixes)

    def narrowing_context(frame: pl.DataFrame) -> pl.DataFrame:
        for scheme in _schemes_among(frame, list(context)):
            del context[scheme]
        return frame

    frames = map(watch, sorted_by_graph(map(narrowing_context, quads)))
    frames_in_all = chain(list(islice(frames, 1)), frames)  # A sort has seen all its input once it gives a frame.
    head = json.dumps(context, indent=2, ensure_ascii=False).replace("\n", "\n  ")
    yield f'{{\n  "@context": {head},\n  "@graph": ['.encode()
    last_graph: str | None = None
    for nodes in ordered_map(partial(_nodes, context=context), frames_in_all):
        yield _joined(nodes, last_graph)
        last_graph = nodes["graph"][-1]
    yield f"{_GRAPH_END if last_graph else ''}\n  ]\n}}\n".encode()


def _possible_context(prefixes: dict[str, str]) -> dict[str, str]:
    schemes = {namespace.partition(":")[0] for namespace in prefixes.values()}
    return {
        prefix: namespace
        for prefix, namespace in prefixes.items()
        if prefix and prefix not in schemes and namespace.endswith(_NAMESPACE_ENDINGS)
    }


def _schemes_among(quads: pl.DataFrame, prefixes: list[str]) -> set[str]:
    """The prefixes that are also the scheme of an IRI, such as <geo:47.4,8.5>, which a reader would then expand."""
    if not prefixes:
        return set()
    pattern = rf'(?:\A|"\^\^)<({"|".join(map(re.escape, prefixes))}):'
    clashing = pl.concat(terms.filter(terms.str.contains(pattern)) for terms in quads.select(QUAD_COLUMNS))
    return set(clashing.str.extract_all(pattern).explode().str.extract(pattern).drop_nulls().unique())


def _nodes(quads: pl.DataFrame, context: dict[str, str]) -> pl.DataFrame:
    """For each node of each graph, its `text` and the name of its `graph`, which is empty for the default graph."""
    name = partial(_names, context=context)
    is_class = (quads["p"] == RDF_TYPE) & quads["o"].str.starts_with("<")
    values = quads.with_columns(
        node=pl.struct("g", "s").rle_id(), is_class=is_class, o=_values(quads["o"], is_class, context)
    )
    members = values.group_by("node", "is_class", "p", maintain_order=True).agg(
        pl.col("g", "s").first(), pl.col("o").str.join(",\n        "), is_list=pl.len() > 1
    )
    members = members.with_columns(p=name(members["p"])).sort("node", ~pl.col("is_class"), maintain_order=True)
    key = pl.when("is_class").then(pl.lit('"@type"')).otherwise("p")
    value = pl.when("is_list").then("[\n        " + pl.col("o") + "\n      ]").otherwise("o")
    nodes = (
        members.with_columns(member=key + ": " + value)
        .group_by("node", maintain_order=True)
        .agg(pl.col("g", "s").first(), pl.col("member").str.join(",\n      "))
    )
    text = pl.concat_str(pl.lit('\n    {\n      "@id": '), "s", pl.lit(",\n      "), "member", pl.lit("\n    }"))
    indented = text.str.replace_all("\n", "\n    ", literal=True)
    return nodes.with_columns(s=name(nodes["s"]), g=name(nodes["g"])).select(
        graph=pl.col("g").fill_null(""), text=pl.when(pl.col("g").is_null()).then(text).otherwise(indented)
    )


def _joined(nodes: pl.DataFrame, last_graph: str | None) -> bytes:
    """Nodes with the commas and the graphs' brackets between them. `last_graph` is that of the node before, if any."""
    graph = pl.col("graph")
    before = graph.shift(fill_value=pl.lit(last_graph, pl.String))
    is_new_graph = graph.ne_missing(before)
    texts = pl.concat_str(
        pl.when(is_new_graph, before != "").then(pl.lit(_GRAPH_END)),
        pl.when(before.is_not_null()).then(pl.lit(",")),
        pl.when(is_new_graph, graph != "").then('\n    {\n      "@id": ' + graph + ',\n      "@graph": ['),
        "text",
        ignore_nulls=True,
    )
    return str(nodes.select(texts.str.join("")).item()).encode()


def _values(objects: pl.Series, is_class: pl.Series, context: dict[str, str]) -> pl.Series:
    """Canonical N-Triples escapes what JSON does, so a literal's quoted text stands as it is."""
    term, ending, name = pl.col("term"), pl.col("ending"), pl.col("name")
    endings = objects.str.split('"').list.last()  # What follows a literal's text, or else the whole term.
    named = endings.str.strip_prefix("^^")
    terms = pl.DataFrame({"term": objects, "ending": endings, "name": _names(named, context), "is_class": is_class})
    text = term.str.strip_suffix(ending)
    tag = ending.str.slice(1).str.replace("--", '", "@direction": "', literal=True)
    value = (
        pl.when("is_class")
        .then(name)
        .when(~term.str.starts_with('"'))
        .then('{"@id": ' + name + "}")
        .when(ending == "")
        .then(term)
        .when(ending.str.starts_with("@"))
        .then(pl.concat_str(pl.lit('{"@value": '), text, pl.lit(', "@language": "'), tag, pl.lit('"}')))
        .when(term.str.contains(_NATIVE))
        .then(text.str.strip_chars('"'))
        .otherwise(pl.concat_str(pl.lit('{"@value": '), text, pl.lit(', "@type": '), name, pl.lit("}")))
    )
    return terms.select(value).to_series()


def _names(terms: pl.Series, context: dict[str, str]) -> pl.Series:
    """IRIs and blank nodes as JSON strings, with the longest namespace that fits as a prefix."""
    distinct = terms.unique().drop_nulls()
    names = distinct.str.strip_prefix("<").str.strip_suffix(">")
    if context:
        prefixes = {namespace: f"{prefix}:" for prefix, namespace in context.items()}
        namespaces = "|".join(map(re.escape, sorted(prefixes, key=len, reverse=True)))
        found = names.str.extract(rf"\A({namespaces})[^/]")  # Before // a prefix would be read as a scheme.
        short = found.replace_strict(prefixes, default=None, return_dtype=pl.String) + names.str.strip_prefix(found)
        names = short.fill_null(names)
    return terms.replace_strict(distinct, '"' + names + '"', default=None, return_dtype=pl.String)
