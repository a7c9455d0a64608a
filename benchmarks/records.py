"""Mapping a million records, beside Morph-KGC."""

import csv
import hashlib
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks.harness import Bench, Cost, Row, at_least, at_most, fresh_run, measure, quadflow, within

ROWS = 1_000_000
MORPH = "morph-kgc==2.10.0"
SPEC = """\
kind: map
sources: [assets*.csv]
prefixes: {ex: "http://example.org/"}
mappings:
  - name: asset
    transformations:
      - node: ex:asset/{id}
        class: ex:Asset
        properties:
          ex:name: name
          ex:site: {iri: "ex:site/{site}"}
          ex:zip: zip
          ex:count: {field: count, type: xsd:integer}
          ex:weight: {field: weight, type: xsd:double}
          ex:installed: {field: installed, type: xsd:date}
          ex:note: note
"""
SHAPE = """\
    shape: {id: string, name: string, site: string, zip: string, installed: string, note: string,
            spec.count: number, spec.weight: number}
"""


def csv_project(bench: Bench) -> Path:
    return bench.project(
        "records", {"include/specs/assets.yaml": SPEC, "assets.csv": bench.inputs("records", ROWS) / "assets.csv"}
    )


def json_spec() -> str:
    spec = re.sub(r"field: (count|weight)", r"field: spec.\1", SPEC).replace("assets*.csv", "assets.json")
    return spec.replace("    transformations:", f"{SHAPE}    transformations:")


def run(bench: Bench) -> Iterator[Row]:
    inputs, rml = bench.inputs("records", ROWS), (bench.workloads / "assets.rml.ttl").read_text()
    stated = re.search(r"`([0-9a-f]{64})`", (bench.workloads / "README.md").read_text())[1]
    morph = _morph(bench, rml, inputs / "assets.csv")
    yield Row("Morph-KGC, 1,000,000 CSV rows", morph)
    by_rml = {
        "include/specs/assets.yaml": "{kind: map, rml: assets.ttl}",
        "assets.ttl": rml,
        "assets.csv": inputs / "assets.csv",
    }
    for form, project in [("YAML", csv_project(bench)), ("RML", bench.project("records-rml", by_rml))]:
        built = bench.median(lambda project=project: fresh_run(project))
        exported = bench.median(lambda project=project: _export(project))
        yield within(f"`run`, {form}", built, 1.5)
        yield within(f"`export`, {form}", exported, 1.5)
        yield _checksum(form, project, stated)
        yield at_least(f"Morph-KGC / `run`, {form}", morph.seconds / built.seconds, 5)
        yield at_least(
            f"Morph-KGC / `run` and `export`, {form}", morph.seconds / (built.seconds + exported.seconds), 2.5
        )
    yield from _json(bench, rml, inputs / "assets.json", stated)
    yield from _one_file_changed(bench, inputs / "assets.csv")


def _morph(bench: Bench, rml: str, data: Path) -> Cost:
    settings = "[CONFIGURATION]\noutput_file=out.nt\nnumber_of_processes=2\nna_values=\n[assets]\nmappings=assets.ttl\n"
    folder = bench.project("morph", {"settings.ini": settings, "assets.ttl": rml, data.name: data})
    python = bench.peer(MORPH)
    return bench.median(lambda: measure([python, "-m", "morph_kgc", "settings.ini"], folder))


def _export(project: Path) -> Cost:
    return quadflow(project, "export", "assets", output=project / "out.nt")


def _checksum(form: str, project: Path, stated: str) -> Row:
    with (project / "out.nt").open("rb") as export:
        found = hashlib.file_digest(export, "sha256").hexdigest()
    (project / "out.nt").unlink()
    return Row(f"SHA-256 of the export, {form}", f"{found[:12]}…", f"{stated[:12]}…", found == stated)


def _json(bench: Bench, rml: str, data: Path, stated: str) -> Iterator[Row]:
    nested = re.sub(r'reference "(count|weight)"', r'reference "spec.\1"', rml).replace("assets.csv", data.name)
    morph = _morph(bench, nested.replace("rml:CSV", 'rml:JSONPath ; rml:iterator "$[*]"'), data)
    project = bench.project("records-json", {"include/specs/assets.yaml": json_spec(), data.name: data})
    built = bench.median(lambda: fresh_run(project))
    _export(project)
    yield Row("Morph-KGC, 1,000,000 JSON records", morph)
    yield within("`run`, JSON with a shape", built, 1.5)
    yield _checksum("JSON", project, stated)
    yield at_least("Morph-KGC / `run`, JSON", morph.seconds / built.seconds, 3)


def _one_file_changed(bench: Bench, data: Path) -> Iterator[Row]:
    project = bench.project("records-100", {"include/specs/assets.yaml": SPEC})
    with data.open(newline="") as whole:
        rows = csv.reader(whole)
        header = next(rows)
        for number in range(100):
            with (project / f"assets{number}.csv").open("w", newline="") as part:
                csv.writer(part, lineterminator="\n").writerows([header, *islice(rows, ROWS // 100)])
    full = bench.median(lambda: fresh_run(project))

    def after_an_edit() -> Cost:
        edited = project / "assets50.csv"
        edited.write_text(edited.read_text().replace("spare", "spare part", 1))
        return quadflow(project, "run")

    partial = bench.median(after_an_edit)
    yield Row("`run`, the same rows in 100 files", full)
    yield Row("`run`, one of them changed", partial)
    yield at_most("One file / all files", partial.seconds / full.seconds, 1 / 3)
