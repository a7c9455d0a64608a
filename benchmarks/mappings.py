"""GTFS-Madrid-Bench's mappings, which are mostly joins, beside Morph-KGC. They are read from the corpus."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl
import psycopg

from benchmarks.support.harness import BIN, Bench, Cost, Row, at_least, measure, quadflow
from benchmarks.support.transit import timetable

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.postgres import postgres

STOP_TIMES = int(os.environ.get("BENCH_STOP_TIMES", "700000"))
MORPH = "morph-kgc[postgresql]==2.10.0"
_SQL_TYPES = {pl.String: "text", pl.Int64: "integer", pl.Date: "date", pl.Decimal: "numeric"}


@dataclass(frozen=True)
class Form:
    name: str
    mapping: str
    data: str
    stop_times: int


FORMS = [
    Form("RML on CSV", "gtfs-csv.rml.ttl", "csv", STOP_TIMES),
    Form("YARRRML on CSV", "gtfs-csv.yml", "csv", STOP_TIMES),
    Form("RML on JSON", "gtfs-json.rml.ttl", "json", STOP_TIMES // 8),  # Morph-KGC is that much slower on JSON.
    Form("R2RML on PostgreSQL", "gtfs-rdb.r2rml.ttl", "sql", STOP_TIMES),
]


def run(bench: Bench) -> Iterator[Row]:
    corpus = Path(os.environ.get("CORPUS") or bench.workloads.parent / "corpus") / "mappings" / "gtfs-bench"
    with postgres() as database:
        for form in FORMS:
            yield from _compare(bench, form, (corpus / form.mapping).read_text(), database)


def _compare(bench: Bench, form: Form, mapping: str, database: dict) -> Iterator[Row]:
    keys = {"kind": "map", "yarrrml" if form.mapping.endswith(".yml") else "rml": form.mapping}
    keys |= {"connection": "db"} if form.data == "sql" else {"redirect": {"/data/": "data/"}}
    address = f"postgresql+psycopg://{database['login']}@{database['host']}:{database['port']}/{database['schema']}"
    settings = [
        "[CONFIGURATION]\noutput_file=theirs.nt\nnumber_of_processes=2\nna_values=\ninfer_sql_datatypes=yes",
        f"[transit]\nmappings=morph-{form.mapping}",
        f"db_url={address}" if form.data == "sql" else "",
    ]
    files = {
        "include/specs/transit.yaml": json.dumps(keys),
        form.mapping: mapping,
        f"morph-{form.mapping}": mapping.replace("/data/", "data/").replace("$.[*]", "$[*]"),  # It refuses the dot.
        "settings.ini": "\n".join(settings),
    }
    project = bench.project("transit", files)
    _store(timetable(form.stop_times), form.data, project / "data", address.replace("+psycopg", ""))
    theirs = bench.median(partial(measure, [bench.peer(MORPH), "-m", "morph_kgc", "settings.ini"], project))
    ours = bench.median(partial(_fresh_run, project, database))
    exported = quadflow(project, "export", "transit", output=project / "ours.nt")
    triples, differing = _differences(project / "ours.nt", project / "theirs.nt")
    yield Row(f"Morph-KGC, GTFS-Bench's {form.name}, {triples:,} triples", theirs)
    yield Row(f"`run`, {form.name}", ours)
    yield Row(f"`export`, {form.name}", exported)
    yield Row(f"Triples that only one of the two gives, {form.name}", differing, "0", triples > 0 and not differing)
    yield at_least(f"Morph-KGC / `run`, {form.name}", theirs.seconds / ours.seconds, 5)


def _fresh_run(project: Path, database: dict) -> Cost:
    shutil.rmtree(project / ".quadflow", ignore_errors=True)
    return measure([BIN / "quadflow", "run"], project, environment={"AIRFLOW_CONN_DB": json.dumps(database)})


def _store(tables: dict[str, pl.DataFrame], form: str, folder: Path, address: str) -> None:
    folder.mkdir()
    for name, table in tables.items():
        if form == "csv":
            table.write_csv(folder / f"{name}.csv")
        elif form == "json":  # As in GTFS-Bench's own files, every value is a text. Empty ones are left out.
            rows = ({key: value for key, value in row.items() if value} for row in table.cast(pl.String).to_dicts())
            (folder / f"{name}.json").write_text(json.dumps(list(rows)))
        else:
            _load(name, table, address)


def _load(name: str, table: pl.DataFrame, address: str) -> None:
    columns = ", ".join(f"{column} {_SQL_TYPES[kind.base_type()]}" for column, kind in table.schema.items())
    with psycopg.connect(address) as connection:
        connection.execute(f"CREATE TABLE {name} ({columns})")
        with connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(table.write_csv())
        # The mapping names STOPS, which PostgreSQL folds to lower case. Morph-KGC puts it in quotes.
        connection.execute(f'CREATE TABLE "{name}" AS TABLE {name}; ANALYZE')


def _differences(ours: Path, theirs: Path) -> tuple[int, int]:
    """How many triples the first file has, and how many are in only one of the two."""
    first, second = (
        pl.scan_csv(path, has_header=False, separator="\0", quote_char=None, schema={"line": pl.String})
        .select(pl.col("line").hash())
        .collect()
        .to_series()
        .unique()
        for path in (ours, theirs)
    )
    return len(first), 2 * pl.concat([first, second]).n_unique() - len(first) - len(second)
