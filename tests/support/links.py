"""Silk documents and entities for tests of link discovery."""

from xml.sax.saxutils import quoteattr

import numpy as np
import polars as pl
from lxml import etree

from quadflow.kinds.link import review
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.entities import Entities
from quadflow.linking.model import Hop, ValuePath
from quadflow.linking.readers.silk import read_silk
from quadflow.runtime.workspace import Workspace
from support.projects import EX


def element(tag, *children, params=None, **attributes):
    written = "".join(f" {key}={quoteattr(str(value))}" for key, value in attributes.items() if value is not None)
    inner = [*children, *(element("Param", name=name, value=value) for name, value in (params or {}).items())]
    return f"<{tag}{written}>{''.join(inner)}</{tag}>\n"


def path(text):
    return element("Input", path=text)


def transform(function, *inputs, **params):
    return element("TransformInput", *inputs, function=function, params=params)


def compare(metric, source="?a/ex:v", target="?b/ex:v", params=None, **attributes):
    inputs = [path(text) if text.startswith("?") else text for text in (source, target)]
    return element("Compare", *inputs, metric=metric, params=params, **attributes)


def aggregate(function, *children, params=None, **attributes):
    return element("Aggregate", *children, type=function, params=params, **attributes)


def endpoint(name, url, **params):
    return element("DataSource", id=name, type="sparqlEndpoint", params={"endpointURI": url, **params})


def rdf_file(name, file):
    return element("DataSource", id=name, type="file", params={"file": file, "format": "N-TRIPLE"})


def interlink(rule, dialect="C", *, id="links", restrict=("", ""), outputs="", **filter):
    """Dialect A has similarities, B distances, and C is the current one."""
    sides = [
        element(tag, element("RestrictTo", restriction.replace("<", "&lt;")), dataSource=name, var=variable)
        for tag, name, variable, restriction in zip(
            ("SourceDataset", "TargetDataset"), ("left", "right"), "ab", restrict, strict=True
        )
    ]
    if dialect == "C":
        body = [element("LinkageRule", rule, element("Filter", **filter))]
    else:
        filter = {"threshold": 0.9} | filter if dialect == "A" else filter
        body = [element("LinkType", "owl:sameAs"), element("LinkCondition", rule), element("Filter", **filter)]
    return element("Interlink", *sides, *body, element("Outputs", outputs), id=id)


def silk(*interlinks, sources=None):
    sources = sources or [endpoint(name, "http://127.0.0.1:9/never-asked") for name in ("left", "right")]
    prefixes = element("Prefixes", element("Prefix", id="ex", namespace=EX))
    return element("Silk", prefixes, element("DataSources", *sources), element("Interlinks", *interlinks))


def rule_of(rule, dialect="C", **filter):
    return read_silk(etree.fromstring(silk(interlink(rule, dialect, **filter))), "test.xml", None, {})[0].rule


def entities(records, names="v"):
    """From a list of {property: [values]}. They keep their order."""
    iris = [f"{EX}{number:05d}" for number in range(len(records))]

    def values(name):
        rows = [(iri, value) for iri, record in zip(iris, records, strict=True) for value in record.get(name, ())]
        return pl.DataFrame(rows, {"iri": pl.String, "v": pl.String}, orient="row")

    return Entities.of(pl.Series(iris, dtype=pl.String), {ValuePath((Hop(EX + name),)): values(name) for name in names})


def all_pairs(scorer):
    sources, targets = map(np.arange, scorer.sizes)
    return np.repeat(sources, len(targets)), np.tile(targets, len(sources))


def one_pair(rule, source, target, names="v"):
    """A scorer of two entities, and the positions of their pair."""
    scorer = Scorer(rule, (entities([source], names), entities([target], names)))
    return scorer, *all_pairs(scorer)


def triples(records, side, kind="Thing"):
    """N-Triples from {name: {property: text or texts}}."""
    lines = []
    for name, record in records.items():
        lines.append(f"<{EX}{side}/{name}> <http://www.w3.org/1999/02/22-rdf-syntax-ns#type> <{EX}{kind}> .")
        for key, values in record.items():
            for value in values if isinstance(values, list) else [values]:
                lines.append(f'<{EX}{side}/{name}> <{EX}{key}> "{value}" .')
    return "\n".join(lines) + "\n"


def linked(project, name="links"):
    """A dataset's links as pairs of local names."""
    terms = (line.split() for line in project.export(name).splitlines())
    return {(s[:-1].rpartition("/")[2], o[:-1].rpartition("/")[2]) for s, _, o, _ in terms}


def notices(project, name="links"):
    """What the link kind adds to `quadflow status`."""
    workspace = Workspace(project.settings, project.connection)
    return [notice.text for notice in review.notices(workspace, project.compile(name))]


def link_values(project, rule, left, right, format="csv", options=None, **keys):
    """Link two files with one value for each entity. The links are such as "a0b1", by the values' positions."""
    sides = []
    for name, values in [("a", left), ("b", right)]:
        records = {f"{name}{n}": {"v": value} for n, value in enumerate(values)}
        contents = {
            "nt": triples(records, name),
            "json": [{"id": key} | record for key, record in records.items()],
            "csv": "id,v\n" + "".join(f'{key},"{record["v"]}"\n' for key, record in records.items()),
        }
        project.write(f"{name}.{format}", contents[format])
        sides.append({"file": f"{name}.{format}"} | ({} if format == "nt" else {"node": "ex:{id}"}))
    rule = {"path": "ex:v" if format == "nt" else "v"} | rule
    project.spec("links", kind="link", source=sides[0] | (options or {}), target=sides[1], rule=rule, **keys)
    project.run("links")
    return {a + b for a, b in linked(project)}
