"""Mapping a million rows through three functions, and from PostgreSQL, beside Morph-KGC."""

import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl
import psycopg

from benchmarks.records import MORPH, SPEC
from benchmarks.support.harness import Bench, Cost, Growth, Row, at_least, at_most, fresh_run, measure, quadflow

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))  # The server is started as the tests start it.
from support.postgres import postgres

ROWS = int(os.environ.get("BENCH_ROWS", 1_000_000))
PREFIXES = """\
@prefix rml: <http://w3id.org/rml/> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix grel: <http://users.ugent.be/~bjdmeest/function/grel.ttl#> .
@prefix ex: <http://example.org/> .
"""
FUNCTIONS = f"""{PREFIXES}
ex:Assets a rml:TriplesMap ;
  rml:logicalSource [ rml:source "assets.csv" ; rml:referenceFormulation rml:CSV ] ;
  rml:subjectMap [ rml:template "http://example.org/asset/{{id}}" ; rml:class ex:Asset ] ;
  rml:predicateObjectMap
    [ rml:predicate ex:site ; rml:objectMap [ rml:template "http://example.org/site/{{site}}" ] ] ,
    [ rml:predicate ex:count ; rml:objectMap [ rml:reference "count" ; rml:datatype xsd:integer ] ] ,
    [ rml:predicate ex:name ; rml:objectMap [ rml:functionExecution ex:Upper ] ] ,
    [ rml:predicate ex:key ; rml:objectMap [ rml:functionExecution ex:Hash ] ] ,
    [ rml:predicate ex:installed ; rml:objectMap [ rml:functionExecution ex:Replace ] ] .
ex:Upper rml:function grel:toUpperCase ;
  rml:input [ rml:parameter grel:valueParameter ; rml:inputValueMap [ rml:reference "name" ] ] .
ex:Hash rml:function grel:string_sha1 ;
  rml:input [ rml:parameter grel:valueParameter ; rml:inputValueMap [ rml:template "{{id}}/{{zip}}" ] ] .
ex:Replace rml:function grel:string_replace ;
  rml:input [ rml:parameter grel:valueParameter ; rml:inputValueMap [ rml:reference "installed" ] ] ,
    [ rml:parameter grel:p_string_find ; rml:inputValue "-" ] ,
    [ rml:parameter grel:p_string_replace ; rml:inputValue "/" ] .
"""
TABLE = f"""{PREFIXES}
ex:Assets a rml:TriplesMap ;
  rml:logicalSource [ rml:query "SELECT * FROM assets" ] ;
  rml:subjectMap [ rml:template "http://example.org/asset/{{id}}" ; rml:class ex:Asset ] ;
  rml:predicateObjectMap
    [ rml:predicate ex:name ; rml:objectMap [ rml:reference "name" ] ] ,
    [ rml:predicate ex:site ; rml:objectMap [ rml:template "http://example.org/site/{{site}}" ] ] ,
    [ rml:predicate ex:zip ; rml:objectMap [ rml:reference "zip" ] ] ,
    [ rml:predicate ex:count ; rml:objectMap [ rml:reference "count" ; rml:datatype xsd:integer ] ] ,
    [ rml:predicate ex:weight ; rml:objectMap [ rml:reference "weight" ; rml:datatype xsd:double ] ] ,
    [ rml:predicate ex:installed ; rml:objectMap [ rml:reference "installed" ; rml:datatype xsd:date ] ] ,
    [ rml:predicate ex:note ; rml:objectMap [ rml:reference "note" ] ] .
"""
COLUMNS = {"count": "integer", "weight": "double precision", "installed": "date"}
# Morph-KGC turns a NULL into the text "None", and must be told that this is no value.
SETTINGS = "[CONFIGURATION]\noutput_file=out.nt\nnumber_of_processes=2\nna_values=None\n[assets]\nmappings=assets.ttl\n"


def run(bench: Bench) -> Iterator[Row | Growth]:
    yield from _functions(bench)
    with postgres() as connection:
        yield from _table(bench, connection)


def _data(bench: Bench, rows: int) -> Path:
    return bench.inputs("records", rows) / "assets.csv"


def _functions(bench: Bench) -> Iterator[Row | Growth]:
    def project_of(rows: int) -> Path:
        files = {"include/specs/assets.yaml": "{kind: map, rml: assets.ttl}", "settings.ini": SETTINGS}
        return bench.project("functions", {**files, "assets.ttl": FUNCTIONS, "assets.csv": _data(bench, rows)})

    project = project_of(ROWS)
    built = bench.median(partial(fresh_run, project))
    yield from _beside_morph(bench, "three functions", project, built, bench.peer(MORPH))
    yield from _growth("Mapping through three functions", built, fresh_run(project_of(10 * ROWS)))


def _table(bench: Bench, connection: dict) -> Iterator[Row | Growth]:
    address = "{login}@{host}:{port}/{schema}".format(**connection)
    files = {
        "include/specs/assets.yaml": SPEC.replace("assets*.csv", '{sql: "SELECT * FROM assets", connection: bench}'),
        "settings.ini": f"{SETTINGS}db_url=postgresql+psycopg://{address}\n",
        "assets.ttl": TABLE,
    }
    project = bench.project("functions", files)
    os.environ["AIRFLOW_CONN_BENCH"] = json.dumps(connection)
    _load(address, _data(bench, ROWS))
    built = bench.median(partial(fresh_run, project))
    yield from _beside_morph(bench, "PostgreSQL", project, built, bench.peer(MORPH.replace("==", "[postgresql]==")))
    _load(address, _data(bench, 10 * ROWS))
    yield from _growth("Mapping from PostgreSQL", built, fresh_run(project))


def _load(address: str, data: Path) -> None:
    with psycopg.connect(f"postgresql://{address}", autocommit=True) as database, data.open("rb") as file:
        names = file.readline().decode().strip().split(",")
        columns = ", ".join(f"{name} {COLUMNS.get(name, 'text')}" for name in names)
        database.execute(f"DROP TABLE IF EXISTS assets; CREATE UNLOGGED TABLE assets ({columns})")
        with database.cursor().copy("COPY assets FROM STDIN (FORMAT csv)") as copy:
            while block := file.read(1 << 20):
                copy.write(block)
        database.execute("VACUUM ANALYZE assets")


def _beside_morph(bench: Bench, name: str, project: Path, built: Cost, python: Path) -> Iterator[Row]:
    morph = bench.median(lambda: measure([python, "-m", "morph_kgc", "settings.ini"], project))
    quadflow(project, "export", "assets", output=project / "ours.nt")
    yield Row(f"Morph-KGC, {ROWS:,} rows, {name}", morph)
    yield Row(f"`run`, {name}", built)
    yield at_least(f"Morph-KGC / `run`, {name}", morph.seconds / built.seconds, 5)
    ours, theirs = _triples(project / "ours.nt"), _triples(project / "out.nt")
    yield Row(f"Triples, {name}", f"{ours[0]:,}", f"the same as Morph-KGC's {theirs[0]:,}", ours == theirs)


def _triples(file: Path) -> tuple[int, int]:
    """How many distinct ones there are, and a sum of their hashes. Morph-KGC escapes apostrophes, which it need not."""
    lines = pl.scan_lines(file).select(pl.first().str.replace_many(["\\\\", "\\'"], ["\\\\", "'"]).hash())
    return lines.unique().select(pl.len(), pl.first().cast(pl.Int128).sum()).collect(engine="streaming").row(0)


def _growth(name: str, smaller: Cost, larger: Cost) -> Iterator[Row | Growth]:
    yield Growth(name, ROWS, "rows", smaller, larger)
    yield at_most(f"{name}: memory at ten times the rows", larger.peak_bytes / smaller.peak_bytes, 1.5)
