"""Whatever was edited, restored or killed, every dataset and both targets come out as from a fresh build.

After each step they are compared with `support.model`, and at the end also with a real build in empty storage.
MODEL_STEPS sets how many steps are taken, and MODEL_SEED the first seed. Each seed is a project of its own.
MODEL_SHARE, below 1, makes steps quicker: a spec downstream then runs after only that share of them.
"""

import gzip
import os
import pkgutil
import random
import re
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from functools import wraps

import pytest
import requests

from quadflow.datasets import retention
from quadflow.errors import DataError
from quadflow.kinds.publish.ledger import Ledger
from quadflow.runtime.steps import run_plan
from support.model import AXIOMS, COLUMNS, DATA, EXCLUSIONS, QUERIES, READS, Model, is_about_data, ntriples, triples_in
from support.projects import EX, Project

STEPS, FIRST_SEED = int(os.environ.get("MODEL_STEPS", "24")), int(os.environ.get("MODEL_SEED", "0"))
SHARE = float(os.environ.get("MODEL_SHARE", "1"))
STEPS_A_SEED = 50
# So that a few dozen rows lie in several chunks, indexed files and segments.
SMALL_SIZES = {
    "quadflow.records.chunks.MEAN_BYTES": 160,
    "quadflow.datasets.writer.INDEXED_ROWS": 20,
    "quadflow.kinds.derive.output.FILE_ROWS": 24,
    "quadflow.rdf.segments.SEGMENT_BYTES": 4000,
}
# On every fifth seed, datasets are also read and compared as large ones are, which takes longer.
NO_SHORTCUTS = {"quadflow.datasets.version.SMALL_FILE_ROWS": 0, "quadflow.datasets.changes.SMALL_DATASET_ROWS": 0}
POLICIES = ["add", "keep", "replace"]
WRITES = [
    "quadflow.core.storage.Storage.put",
    "quadflow.core.storage.Storage.delete",
    "quadflow.datasets.dataset.Dataset._write",
    "pathlib.Path.replace",
    "requests.Session.send",
]


class Killed(BaseException):
    pass


class Killer:
    """Stops a run just before or after one of its writes. From then on every write fails, so that it cannot tidy up."""

    def __init__(self, monkeypatch):
        self.moments, self.fatal = 0, None
        for name in WRITES:
            monkeypatch.setattr(name, self._surrounded(pkgutil.resolve_name(name)))

    def _surrounded(self, function):
        @wraps(function)
        def surrounded(*arguments, **options):
            self._pass()
            result = function(*arguments, **options)
            self._pass()
            return result

        return surrounded

    def _pass(self):
        self.moments += 1
        if self.fatal is not None and self.moments > self.fatal:
            raise Killed


class Edits:
    """What people do to a project. Ids come from a small range, so rows repeat and contradict each other."""

    def __init__(self, rng, targets):
        self.rng = rng
        sizes = {"customers": 8, "staff": 5, "orders": 24, "returns": 3}
        tables = {table: [self._row(table) for _ in range(size)] for table, size in sizes.items()}
        for number, row in enumerate(tables["customers"]):
            row[0] = f"c{number}"
        self.model = Model(tables, set(rng.sample(QUERIES, 3)), set(rng.sample(list(AXIOMS), 4)), targets)
        self.model.on_conflict = rng.choice(POLICIES)

    def edit_a_cell(self):
        table, rows = self._table()
        column = self.rng.randrange(4)
        self.rng.choice(rows)[column] = self._row(table)[column]

    def insert_a_row(self):
        table, rows = self._table()
        row = self.rng.choice([self._row(table), self._row(table), list(self.rng.choice(rows))])
        rows.insert(self.rng.randint(0, len(rows)), row)

    def delete_a_row(self):
        _, rows = self._table()
        if len(rows) > 1:
            rows.pop(self.rng.randrange(len(rows)))

    def reorder_rows(self):
        _, rows = self._table()
        start = self.rng.randrange(len(rows))
        rows[start:] = self.rng.sample(rows[start:], len(rows) - start)

    def move_a_row_to_another_file(self):
        source, target = (self.model.tables[table] for table in self.rng.sample(["orders", "returns"], 2))
        if len(source) > 1:
            target.append(source.pop(self.rng.randrange(len(source))))

    def edit_many_rows(self):
        for _ in range(8):
            self.rng.choice([self.edit_a_cell, self.insert_a_row, self.delete_a_row])()

    def edit_a_mapping(self):
        if self.rng.random() < 0.5:
            self.model.unmapped ^= {self.rng.choice(["status", "boss"])}
        else:
            self.model.on_conflict = self.rng.choice(
                [policy for policy in POLICIES if policy != self.model.on_conflict]
            )

    def edit_the_queries(self):
        self.model.queries = (self.model.queries ^ {self.rng.choice(QUERIES)}) or {QUERIES[0]}

    def edit_the_link_rule(self):
        self.model.name_distance = (self.model.name_distance + 1) % 3

    def edit_the_publication(self):
        self.model.exclude = self.rng.choice([None, *EXCLUSIONS])
        self.model.most_total = self.rng.choice([94, 97, 99])

    def edit_the_ontology(self):
        self.model.axioms = (self.model.axioms ^ {self.rng.choice(list(AXIOMS))}) or {next(iter(AXIOMS))}

    def mend(self, orders):
        """Give the orders that break the SHACL shapes a small total, and a customer that there is."""
        customer = self.rng.choice(self.model.tables["customers"])[0]
        for row in self.model.tables["orders"] + self.model.tables["returns"]:
            if f"<{DATA}{row[0]}>" in orders:
                row[1:3] = customer, "1"

    def _table(self):
        table = self.rng.choice([*COLUMNS, "orders", "orders"])
        return table, self.model.tables[table]

    def _row(self, table):
        rng = self.rng
        if table in ("orders", "returns"):
            total = str(rng.randrange(100))
            return [f"o{rng.randrange(60)}", f"c{rng.randrange(6)}", total, rng.choice(["open", "paid", ""])]
        key = f"c{rng.randrange(12)}" if table == "customers" else f"e{rng.randrange(8)}"
        boss = rng.choice(["", f"c{rng.randrange(8)}", f"e{rng.randrange(8)}"])
        return [key, "".join(rng.choices("abé", k=rng.randint(2, 3))), str(rng.randint(1990, 1993)), boss]


class Pipeline:
    """The real project, which runs a spec as Airflow would: when it was edited, or when what it reads has changed."""

    def __init__(self, project, oxigraph, seed, killer):
        self.project, self.oxigraph, self.killer, self.rng = project, oxigraph, killer, random.Random(seed)
        self.graph, self.file = f"{EX}{uuid.uuid4().hex}", ["all.nt", "all.nq.gz"][seed % 2]
        self.edits = Edits(self.rng, [{"file": self.file}, {"store": "store", "graph": self.graph}])
        self.model = self.edits.model
        project.connect("store", conn_type="triple_store", host=oxigraph, extra={"product": "oxigraph"})
        self.files, self.due = {}, set()
        self.unread = set()  # Due as well, and perhaps no longer as in `datasets`.
        self.datasets, self.data_ids = {}, {}  # As they were last read, and found right.
        self.versions = {name: {} for name in READS}
        self.restored = {}
        self.inferred_axioms = {}  # For each ontology, what a fresh build inferred about its classes and properties.
        self.published, self.violations = [set()], []  # What the targets may hold: several things after a kill.
        self.moments = {}

    def kill_a_run(self):
        """The run that repairs the damage may already have further changes."""
        self.rng.choice([self.edits.edit_a_cell, self.edits.edit_many_rows])()
        self.run(victim=self.rng.choice([*READS, "out", "out", "out"]), share=SHARE)
        if self.rng.random() < 0.5:
            self.edits.edit_a_cell()

    def restore_a_dataset(self):
        name = self.rng.choice(list(READS))
        dataset = self.project.dataset(name)
        number = self.rng.choice([entry.number for entry in dataset.history() if entry.number in self.versions[name]])
        dataset.restore(number)
        self.restored[name] = self.versions[name][number]
        self.unread.add(name)

    def release(self):
        for name in self.restored:
            self.project.dataset(name).release()
            self.unread.add(name)
        self.restored = {}

    def remove_old_versions(self):
        for name in [*READS, "ontologies"]:
            retention.sweep(self.project.dataset(name), datetime.now(UTC))
        self.edits.edit_a_cell()

    def run(self, victim=None, share=1):
        """With a victim, it ends when that has been killed."""
        for name, files in self.model.files().items():
            for path, text in files.items() - self.files.get(name, {}).items():
                self.project.write(path, text)
                self.due.add(name)
            self.files[name] = files
        for name in [*READS, "out"]:
            if name == victim:
                self._kill(name)
                return
            may_wait = name not in ("people", "orders") and self.rng.random() > share
            if name in self.unread or (name in self.due and not may_wait):
                self._publish() if name == "out" else self._build(name)
                self.due.discard(name)
                self.unread.discard(name)

    def compare_with_a_fresh_build(self, folder):
        fresh = Project(folder)
        for files in Model(**vars(self.model) | {"targets": [{"file": self.file}]}).files().values():
            for path, text in files.items():
                fresh.write(path, text)
        for name in READS:
            fresh.run(name)
            assert _read(fresh.dataset(name).current()) == self.datasets[name], name
        if not self.violations:
            fresh.run("out")
            assert (folder / self.file).read_bytes() == (self.project.root / self.file).read_bytes()

    def _run(self, name):
        start, context = self.killer.moments, self.project.context(name, allow_shrink=True)
        run_plan(context)
        self.moments[name] = self.killer.moments - start
        return context

    def _kill(self, name):
        self.killer.fatal = self.killer.moments + self.rng.randrange(self.moments.get(name, 40))
        try:
            with suppress(Killed, DataError):
                self.project.run(name, allow_shrink=True)
        finally:
            self.killer.fatal = None
        self.unread.add(name)
        if name == "out":
            if not self.model.violations(published := self.model.published(self.datasets)):
                self.published.append(published)
            self._check_targets()
        elif (found := _read(self.project.dataset(name).current())) != self.datasets[name]:
            self._check_dataset(name, found)

    def _build(self, name):
        self._run(name)
        version = self.project.dataset(name).current()
        self.datasets[name] = self.versions[name][version.number] = _read(version)
        self._check_dataset(name, self.datasets[name])
        if version.data_id != self.data_ids.get(name):
            self.due |= {"out", *(other for other, reads in READS.items() if name in reads)}
        self.data_ids[name] = version.data_id

    def _check_dataset(self, name, found):
        if name in self.restored:
            assert found == self.restored[name], name
            return
        about_data = set(filter(is_about_data, found))
        assert about_data == self.model.expected(name, self.datasets), name
        assert found - about_data == (self._inferred_axioms() if name == "inferred" else set()), name

    def _inferred_axioms(self):
        ontology = frozenset(self.model.axioms)
        if ontology not in self.inferred_axioms:
            fresh = Project(self.project.root.parent / f"ontology-{len(self.inferred_axioms)}")
            for path, text in self.files["inferred"].items():
                fresh.write(path, text)
            fresh.spec("inferred", kind="derive", datasets="ontologies", infer="owl-rl")
            fresh.run("inferred")
            self.inferred_axioms[ontology] = _read(fresh.dataset("inferred").current())
        return self.inferred_axioms[ontology]

    def _publish(self):
        published = self.model.published(self.datasets)
        self.violations = self.model.violations(published)
        if self.violations:
            with pytest.raises(DataError) as refusal:
                self._run("out")
            assert re.search(rf"The data has {len(self.violations)} violations? ", str(refusal.value)), self.violations
        else:
            context = self._run("out")
            self.published = [published]
            assert Ledger(context.storage, context.spec).passed().triples == len(published)
        self._check_targets()

    def _check_targets(self):
        path = self.project.root / self.file
        content = path.read_bytes() if path.exists() else b""
        text = (gzip.decompress(content) if path.suffix == ".gz" else content).decode()
        options = {"params": {"graph": self.graph}, "headers": {"Accept": "application/n-triples"}, "timeout": 60}
        answer = requests.get(f"{self.oxigraph}/store", **options)
        stored = ntriples(triples_in(answer.content.decode() if answer.ok else ""))
        *earlier, latest = map(ntriples, self.published)
        assert text in earlier or text == latest, "the file"
        assert stored in earlier or stored == latest, "the store"


def _read(version):
    return {row for rows in version.frames(["s", "p", "o"]) for row in rows.iter_rows()}


def _actions(pipeline):
    """Endless, with each kind of action in every 24."""
    edits = pipeline.edits
    actions = [edits.edit_a_cell] * 4 + [edits.insert_a_row, edits.delete_a_row, pipeline.kill_a_run] * 3
    actions += [edits.reorder_rows, edits.move_a_row_to_another_file, edits.edit_many_rows]
    actions += [edits.edit_a_mapping, edits.edit_the_queries, edits.edit_the_link_rule, edits.edit_the_publication]
    actions += [edits.edit_the_ontology, pipeline.restore_a_dataset, pipeline.restore_a_dataset]
    actions += [pipeline.remove_old_versions]
    while True:
        yield from pipeline.rng.sample(actions, len(actions))


@pytest.mark.parametrize("start", range(0, STEPS, STEPS_A_SEED), ids=lambda start: FIRST_SEED + start // STEPS_A_SEED)
def test_after_every_step_all_equals_a_fresh_build(project, oxigraph, monkeypatch, tmp_path, start):
    seed = FIRST_SEED + start // STEPS_A_SEED
    for name, size in (SMALL_SIZES | (NO_SHORTCUTS if seed % 5 == 0 else {})).items():
        monkeypatch.setattr(name, size)
    pipeline = Pipeline(project, oxigraph, seed, Killer(monkeypatch))
    pipeline.run()
    for step, action in zip(range(min(STEPS - start, STEPS_A_SEED)), _actions(pipeline), strict=False):
        print(step, action.__name__)  # Shown if the test fails.
        if pipeline.violations and pipeline.rng.random() < 0.7:
            pipeline.edits.mend(pipeline.violations)
        if pipeline.rng.random() < 0.5:
            pipeline.release()
        action()
        pipeline.run(share=SHARE)
    pipeline.release()
    pipeline.run()
    pipeline.compare_with_a_fresh_build(tmp_path / "fresh")
