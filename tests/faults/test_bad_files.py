"""One file, through every kind that can read it: each finds the same trees in it, or stops with the same cause."""

import gzip
import io
import json
import re

import polars as pl
import pytest

import quadflow
from quadflow.errors import QuadflowError
from quadflow.rdf.vocabulary import OWL
from support.files import built, ods, xls, xlsx, zipped
from support.projects import EX
from support.repositories import Repository

TREES = {"a": "Alder", "b": "Bírch"}
NAMED = {"node": "ex:{id}", "properties": {"ex:name": "name"}}
MAPPINGS = [{"name": "trees", "transformations": [NAMED]}]
CONTEXT = "https://vocabulary.invalid/trees"


def names_in(quads):
    return dict(re.match(r'<(\w+)> <name> "(.*)"', quad).groups() for quad in quads if " <name> " in quad)


def is_rdf(name):
    return bool(re.search(r"\.(ttl|nt|rdf|owl|jsonld)", name))


def by_map(project, name, content, keys):
    project.write(name, content)
    mappings = {} if is_rdf(name) else {"mappings": MAPPINGS}
    project.spec("data", kind="map", sources=[name], **mappings, **keys)
    return names_in(built(project))


def by_sync(project, name, content, keys):
    repository = Repository(project.root / "repository")
    repository.commit({name: content})
    mappings = {} if is_rdf(name) else {"mappings": MAPPINGS}
    project.spec("data", kind="sync", repository=str(repository.path), files=[name], **mappings, **keys)
    if held := quadflow.Project(project.root).run("data").held:
        raise QuadflowError(held[0])
    return names_in(built(project))


def by_link(project, name, content, keys):
    project.write(name, content)
    project.write("known.csv", "name\n" + "\n".join(TREES.values()))
    source, path = ({}, "ex:name") if is_rdf(name) else ({"node": "ex:{id}"}, "name")
    project.spec(
        "data",
        kind="link",
        source={"file": name, **source, **keys},
        target={"file": "known.csv", "node": "ex:{name}"},
        rule={"metric": "equality", "source": path, "target": "name"},
    )
    return dict(re.match(r"<(\w+)> \S+ <(\w+)>", quad).groups() for quad in built(project))


def by_cache(project, name, content, keys):
    project.write(f"include/{name}", content)
    project.write("include/generators.py", "def same(table):\n    return table\n")
    step = {"name": "same", "generator": "include/generators.py:same", "ingest": {"transformations": [NAMED]}}
    project.spec("data", kind="cache", bootstrap={"file": f"include/{name}", **keys}, steps=[step])
    return names_in(built(project))


def by_ontologies(project, name, content, keys):
    project.write(f"include/ontologies/{name}", content)
    project.spec("data", kind="derive", datasets=["ontologies"], query="CONSTRUCT WHERE { ?s ex:name ?name }")
    return names_in(built(project))


def parquet():
    pl.DataFrame({"id": list(TREES), "name": list(TREES.values())}).write_parquet(content := io.BytesIO())
    return content.getvalue()


def json_ld(context, second=f"{EX}b"):
    nodes = [{"@id": f"{EX}a", "name": "Alder"}, {"@id": second, "name": "Bírch"}]
    return json.dumps({"@context": context, "@graph": nodes})


ROWS = [["id", "name"], *map(list, TREES.items())]
CSV = "id,name\na,Alder\nb,Bírch\n"
TWO_ROWS = "id,name,Height,\n,,min,max\na,Alder,1,2\nb,Bírch,5,6\n"
STRAY_QUOTES = 'id\tname\tnote\na\tAlder\t"Tall\nb\tBírch\t5"\n'
BACKSLASHES = 'id,name,note\na,Alder,"the \\"old\\" one"\nb,Bírch,\n'
XML = "<r><t><id>a</id><name>Alder</name></t><t><id>b</id><name>Bírch</name></t></r>"
TURTLE = f'@prefix : <{EX}> .\n:a :name "Alder" .\n:b :name "Bírch" .\n'
SPACE = f"{TURTLE}:a :page <{EX}tree list.pdf> .\n"
VOCABULARY = {"@vocab": EX}
WINDOWS = {"encoding": "windows-1252"}

# A case is a file's name and content, its keys, and a pattern for the message if it must stop.
TABLES = {
    "xls": ("a.xls", xls(ROWS), {}, None),
    "ods": ("a.ods", ods(ROWS), {}, None),
    "parquet": ("a.parquet", parquet(), {}, None),
    "zip": ("a.zip", zipped({"a.csv": CSV}), {}, None),
    "member": ("a.zip", zipped({"a.csv": CSV, "a.pdf": ""}), {"member": "*.csv"}, None),
    "other encoding": ("a.csv", CSV.encode("cp1252"), {}, "not utf-8 text.*`encoding: windows-1252`"),
    "named encoding": ("a.csv", CSV.encode("cp1252"), WINDOWS, None),
    "encoding of xml": ("a.xml", XML.encode("cp1252"), WINDOWS, None),
    "no header": ("a.csv", CSV.partition("\n")[2], {"columns": ["id", "name"]}, None),
    "two header rows": ("a.csv", TWO_ROWS, {}, "Set `header_rows: 2`"),
    "stated header rows": ("a.csv", TWO_ROWS, {"header_rows": 2}, None),
    "stray quotes": ("a.tsv", STRAY_QUOTES, {}, "seems to hold whole rows"),
    "plain quotes": ("a.tsv", STRAY_QUOTES, {"quotes": False}, None),
    "backslashes": ("a.csv", BACKSLASHES, {}, "`escapes: backslash`"),
    "stated backslashes": ("a.csv", BACKSLASHES, {"escapes": "backslash"}, None),
    "cut csv": ("a.csv", CSV + "c", {}, "row 4: 1 cell under a header of 2"),
    "cut gzip": ("a.csv.gz", gzip.compress(CSV.encode())[:-6], {}, "not a whole gzip file"),
    "cut zip": ("a.zip", zipped({"a.csv": CSV})[:-30], {}, "not a whole zip archive"),
    "cut workbook": ("a.xlsx", xlsx(ROWS)[:-200], {}, "cut off"),
    "cut parquet": ("a.parquet", parquet()[:-20], {}, "cut off"),
    "cut json": ("a.json", '[{"id": "a", "name": "Alder"}, {"id"', {}, "not valid JSON"),
    "error cell": ("a.xlsx", xlsx([*ROWS, ["#DIV/0!", "Oak"]]), {}, "'#DIV/0!'"),
}
GRAPHS = {
    "turtle named owl": ("a.owl", TURTLE, {}, None),
    "brackets": ("a.ttl", f"{TURTLE}:a :page <{EX}find?f[0]=oak> .\n", {}, None),
    "utf-16": ("a.ttl", TURTLE.encode("utf-16"), {}, None),
    "space": ("a.ttl", SPACE, {}, "line 4: .*tree list.pdf' is not an IRI"),
    "cut turtle": ("a.ttl", TURTLE[:-6], {}, "line 3: not valid Turtle"),
    "cut gzip": ("a.ttl.gz", gzip.compress(TURTLE.encode())[:-6], {}, "not a whole gzip file"),
    "functional": ("a.owl", f"Prefix(:=<{EX}>)\nOntology()", {}, "OWL functional syntax"),
    "owl/xml": ("a.owl", '<Ontology xmlns="http://www.w3.org/2002/07/owl#"/>', {}, "OWL/XML"),
    "undefined key": ("a.jsonld", json_ld({}), {}, "'name' is a key that states nothing"),
    "remote context": ("a.jsonld", json_ld(CONTEXT), {}, f"needs the JSON-LD context {CONTEXT}"),
}
# No spec states how the ontologies are read, and they have a base.
GRAPHS_WITH_KEYS = {
    "relative id": ("a.jsonld", json_ld(VOCABULARY, "b"), {}, "'b' is a relative IRI.*`base`"),
    "base": ("a.jsonld", json_ld(VOCABULARY, "b"), {"base": EX}, None),
    "key for a context": ("a.jsonld", json_ld(CONTEXT), {}, "`contexts: "),
    "local context": ("a.jsonld", json_ld(CONTEXT), {"contexts": {CONTEXT: "include/context.json"}}, None),
    "zip": ("a.ttl.zip", zipped({"a.ttl": TURTLE}), {}, None),
    "named encoding": ("a.ttl", TURTLE.encode("cp1252"), WINDOWS, None),
}


def check(project, read, name, content, keys, cause):
    project.write("include/context.json", {"@context": VOCABULARY})
    if cause is None:
        assert read(project, name, content, keys) == TREES
        return
    with pytest.raises(QuadflowError, match=cause) as stop:
        read(project, name, content, keys)
    assert name in str(stop.value)


@pytest.mark.parametrize("read", [by_map, by_sync, by_link, by_cache])
@pytest.mark.parametrize("case", TABLES)
def test_a_table(project, read, case):
    check(project, read, *TABLES[case])


@pytest.mark.parametrize("read", [by_map, by_sync, by_link, by_ontologies])
@pytest.mark.parametrize("case", GRAPHS)
def test_a_graph(project, read, case):
    check(project, read, *GRAPHS[case])


@pytest.mark.parametrize("read", [by_map, by_sync, by_link])
@pytest.mark.parametrize("case", GRAPHS_WITH_KEYS)
def test_a_graph_that_needs_a_key(project, read, case):
    check(project, read, *GRAPHS_WITH_KEYS[case])


@pytest.mark.parametrize("read", [by_map, by_sync])
def test_an_invalid_statement_is_skipped_on_request(project, read):
    assert read(project, "a.ttl", SPACE, {"on_error": "skip-value"}) == TREES


@pytest.mark.parametrize("read", [by_map, by_sync])
def test_every_file_in_an_archive_is_read(project, read):
    content = zipped({"a.csv": "id,name\na,Alder\n", "more/b.json": '[{"id": "b", "name": "Bírch"}]'})
    assert read(project, "a.zip", content, {}) == TREES


@pytest.mark.parametrize("read", [by_link, by_cache])
def test_no_file_in_an_archive_is_passed_over(project, read):
    with pytest.raises(QuadflowError, match="holds several files: a.csv, b.csv. Name one with `member`"):
        read(project, "a.zip", zipped({"a.csv": CSV, "b.csv": CSV}), {})


def test_an_iri_that_only_turtle_allows_goes_through_what_follows(project):
    iri = f"{EX}find?f[0]=oak"
    project.write("a.ttl", f'<{iri}> <{EX}name> "Oak" ; <{EX}near> <{iri}> .')
    project.spec("data", kind="map", sources=["a.ttl"])
    project.spec("copy", kind="derive", datasets=["data"], query="CONSTRUCT WHERE { ?s ?p ?o }")
    project.spec("same", kind="link", source="data", target="copy", rule={"metric": "equality", "path": "ex:name"})
    project.spec("file", kind="publish", datasets=["copy"], to={"file": "out/trees.ttl"})
    assert built(project, "data") == built(project, "copy")
    assert built(project, "same") <= {f"<find?f[0]=oak> <{OWL}sameAs> <find?f[0]=oak>"}
    public = quadflow.Project(project.root)
    public.run("file")
    assert iri in (project.root / "out/trees.ttl").read_text()
    assert public.query(f"SELECT ?o {{ <{iri}> <{EX}near> ?o }}", "data")["o"].tolist() == [iri]
