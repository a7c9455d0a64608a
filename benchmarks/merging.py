"""Merging two tables of customers, beside mapping them. BENCH_CLUSTERS lowers the size."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.support.harness import Bench, Cost, Row, at_most, fresh_run, quadflow

CLUSTERS = int(os.environ.get("BENCH_CLUSTERS", 1_000_000))
PREFIXES = 'prefixes: {ex: "http://example.org/"}'
CUSTOMERS = """\
kind: map
PREFIXES
sources: [SYSTEM.csv]
mappings:
  - name: customer
    transformations:
      - node: ex:SYSTEM/{id}
        class: ex:Customer
        properties:
          rdfs:label: name
          ex:phone: phone
          ex:updated: {field: updated, type: xsd:date}
          ex:referredBy: {iri: "ex:SYSTEM/{referrer}"}
""".replace("PREFIXES", PREFIXES)
LINKS = """\
kind: map
PREFIXES
sources: [same.csv]
mappings:
  - name: link
    transformations:
      - node: ex:crm/{crm}
        properties:
          owl:sameAs: {iri: "ex:erp/{erp}"}
""".replace("PREFIXES", PREFIXES)
MERGE = f"kind: merge\n{PREFIXES}\ndatasets: [crm, erp]\nlinks: same\n"
CHOICES = {
    "all values": "{}",
    "`first` of one property": "{rdfs:label: first}",
    "`longest`, `latest` and `greatest`": "{rdfs:label: longest, ex:phone: {latest: ex:updated}, ex:updated: greatest}",
}


def run(bench: Bench) -> Iterator[Row]:
    project = _project(bench)
    mapping = bench.median(lambda: fresh_run(project, "crm", "erp", "same"))
    yield Row(f"Mapping two tables of {CLUSTERS:,} customers with five properties, and their links", mapping)
    for name, choices in CHOICES.items():
        (project / "include/specs/customers.yaml").write_text(f"{MERGE}choose: {choices}")
        merging = bench.median(lambda: _merged(project))
        yield Row(f"Merging them into {CLUSTERS:,} nodes, with {name}", merging)
        yield at_most("that / mapping", merging.seconds / mapping.seconds, 2)


def _merged(project: Path) -> Cost:
    for folder in ("datasets", "runs"):
        shutil.rmtree(project / ".quadflow" / folder / "customers", ignore_errors=True)
    return quadflow(project, "run", "customers")


def _project(bench: Bench) -> Path:
    """The tables are in different orders. Half of the customers have two names, and all have two dates."""
    specs = {"crm": CUSTOMERS.replace("SYSTEM", "crm"), "erp": CUSTOMERS.replace("SYSTEM", "erp"), "same": LINKS}
    project = bench.project("merging", {f"include/specs/{name}.yaml": text for name, text in specs.items()})
    customer = pl.col("customer")
    customers = pl.select(customer=pl.int_range(CLUSTERS)).with_columns(crm=customer, erp=customer.shuffle(1))
    customers.select("crm", "erp").write_csv(project / "same.csv")
    for seed, system in enumerate(["crm", "erp"]):
        ending = pl.when(customer % 2 < seed).then(pl.lit(" Ltd")).otherwise(pl.lit(""))
        customers.sort(system).select(
            id=system,
            name=pl.format("Customer {}{}", customer, ending),
            phone=pl.format("+44 20 {}", 10_000_000 + customer * (1 + seed)),
            updated=(18_000 + customer.shuffle(seed) % 1000 * 2 + seed).cast(pl.Date),
            referrer=pl.col(system).shuffle(seed + 2),
        ).write_csv(project / f"{system}.csv")
    return project
