"""Running a project's tests."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path, PurePosixPath
from pkgutil import resolve_name
from typing import Any, NoReturn

import polars as pl

from quadflow.core.messages import suggest
from quadflow.core.progress import Silent
from quadflow.core.scratch import scratch_folder
from quadflow.core.settings import ONTOLOGIES, Settings
from quadflow.core.text import InputFile
from quadflow.datasets.commit import commit
from quadflow.datasets.version import Owner, Quads
from quadflow.datasets.writer import Part, PartWriter
from quadflow.errors import QuadflowError, SpecError, UsageError
from quadflow.rdf.files import quad_frames
from quadflow.rdf.parser import RdfFile
from quadflow.records.options import ReadOptions
from quadflow.records.reading import format_of
from quadflow.runtime.context import Context
from quadflow.runtime.ordered_runs import run_specs
from quadflow.runtime.registry import kinds, open_specs
from quadflow.runtime.stand_ins import StandInError, StandIns
from quadflow.runtime.workspace import Workspace
from quadflow.specs.folder import SpecFolder
from quadflow.specs.spec import Spec, SpecModel
from quadflow.testing.expectations import Examiner
from quadflow.testing.files import TESTS_FOLDER, CaseFile, Content, Expect, case_files, read_case, tested_spec
from quadflow.testing.graphs import read_graph, united
from quadflow.testing.recording import record

_STARTS = {"ttl": r"(?i)\s*(?:@?prefix\s|@base\s|<\w+:[^>\s]*>\s)", "xml": r"\s*<", "json": r"\s*[\[{]", "csv": ""}


class Verdict(StrEnum):
    PASSED = "passed"
    UPDATED = "updated"
    FAILED = "failed"
    BROKEN = "broken"  # The test or its spec has an error, so nothing was examined.


@dataclass(frozen=True)
class CaseResult:
    name: str
    file: str
    verdict: Verdict
    message: str  # Why it failed, or is broken.
    seconds: float


def run_tests(root: Path, names: Sequence[str] = (), *, update: bool = False) -> Iterator[CaseResult]:
    """The named tests and those of the named specs, or all. It is given no settings, so it knows no real storage."""
    specs = open_specs(root)
    specs.require_shared()
    for name, file in _selected(specs, names).items():
        started = time.monotonic()
        try:
            with scratch_folder() as folder:
                verdict, message = _CaseRun(read_case(specs, file), specs, folder.resolve()).verdict(update=update)
        except QuadflowError as error:
            verdict, message = Verdict.BROKEN, str(error)
        yield CaseResult(name, file, verdict, message, time.monotonic() - started)


def _selected(specs: SpecFolder, names: Sequence[str]) -> dict[str, str]:
    files = case_files(specs.root)
    if not files:
        raise UsageError(f"There are no tests in {specs.root / TESTS_FOLDER}.")
    if not names:
        return files
    tested, chosen = {test: tested_spec(specs.root, file) for test, file in files.items()}, set()
    for name in names:
        found = {test for test, file in files.items() if name in (test, file)}
        if name.strip("+") in specs.files:
            wanted = [*specs.select([name]), None]  # A test too broken to name its spec may be one of theirs.
            found.update(test for test, spec in tested.items() if spec in wanted)
        if not found:
            raise UsageError(f"No test has the name or the spec {name!r}.{suggest(name, files)}")
        chosen |= found
    return {test: file for test, file in files.items() if test in chosen}


def _no_connection(conn_id: str) -> NoReturn:
    raise StandInError(f"a test opens no connection, and the spec asks for {conn_id!r}.")


class _ScratchWorkspace(Workspace):
    def __init__(self, specs: SpecFolder, stand_ins: StandIns) -> None:
        storage, cache = (str(stand_ins.folder / name) for name in ("storage", "cache"))
        settings = Settings(specs.root, storage, cache=cache, environment=specs.environment)
        super().__init__(settings, _no_connection, "test", specs)
        self._stand_ins = stand_ins

    def context(self, spec: Spec[Any], parameters: dict[str, Any] | None = None) -> Context[Any]:
        return replace(super().context(spec, parameters), progress=Silent(), stand_ins=self._stand_ins)


class _CaseRun:
    def __init__(self, test: CaseFile, specs: SpecFolder, folder: Path) -> None:
        self._test, self._case, self._root, self._folder = test, test.case, specs.root, folder
        self._specs = open_specs(specs.root, test.case.environment) if test.case.environment else specs
        given = self._case.inputs
        sources = {name: self._file(name, content) for name, content in given.sources.items()}
        generators = {name: answer.python or self._file("", answer) for name, answer in given.generators.items()}
        self._stand_ins = StandIns(self._root, folder, sources, generators)
        self._workspace = _ScratchWorkspace(self._specs, self._stand_ins)
        declared = self._specs.compile(self._case.spec).model.all_prefixes
        self._prefixes = self._workspace.prefixes() | declared | self._case.prefixes

    def verdict(self, *, update: bool) -> tuple[Verdict, str]:
        expect = self._case.expect or Expect()
        is_blank = not (expect.error or expect.is_of_result)
        if is_blank and not update:
            raise self._test.error(("expect",), "it expects nothing. `quadflow test --update` records the result.")
        failed, error = self._run()
        if error and not (failed == self._case.spec and expect.error):
            return Verdict.FAILED, f"The run of {failed} failed:\n{error}"
        if expect.error:
            if " ".join(expect.error.split()) in " ".join(error.split()):
                return Verdict.PASSED, ""
            found = f"failed with another:\n{error}" if error else "succeeded."
            return Verdict.FAILED, f"Expected the error {expect.error!r}, but the run {found}"
        ontologies = self._workspace.catalog.read(ONTOLOGIES)
        examiner = Examiner(self._test, self._root, self._prefixes, self._result(), ontologies)
        is_updated = update and bool(is_blank or expect.triples) and record(examiner, expect.triples)
        if failures := list(examiner.failures(expect.model_copy(update={"triples": None}) if update else expect)):
            return Verdict.FAILED, "\n\n".join(failures)
        return Verdict.UPDATED if is_updated else Verdict.PASSED, ""

    def _run(self) -> tuple[str, str]:
        """The first spec that failed or held parts, and why. Both are empty if all went well."""
        needed = self._needed()
        specs = [self._with_stand_ins(spec) for spec in needed]
        for name, content in self._case.inputs.datasets.items():
            read = {source for spec in needed for source in spec.plan.reads} | {ONTOLOGIES}
            if name not in read:
                raise self._test.error(("given", "datasets", name), f"no spec here reads it.{suggest(name, read)}")
            self._commit(name, read_graph(self._test, ("given", "datasets", name), content, self._root, self._prefixes))
        for name, ending in run_specs(self._workspace, specs, self._case.parameters):
            if isinstance(ending, StandInError):
                raise self._not_given(name, ending)
            error = str(ending) if isinstance(ending, Exception) else "\n".join(ending.get("held", ()))
            if error:
                return name, self._worded(error)
        for key in ("sources", "generators"):
            for name in getattr(self._case.inputs, key):
                if (key, name) not in self._stand_ins.used:
                    raise self._test.error(("given", key, name), f"it stands in for none of the spec's {key}.")
        return "", ""

    def _needed(self) -> list[Spec[SpecModel]]:
        """The spec, and those that build the datasets that it reads and the test does not give."""
        names = [self._case.spec]
        for name in names:
            reads = self._specs.outline(name).plan.reads
            names += [source for source in reads if source not in [*names, *self._case.inputs.datasets, ONTOLOGIES]]
        return [self._specs.compile(name) for name in names]

    def _with_stand_ins(self, spec: Spec[SpecModel]) -> Spec[SpecModel]:
        kind = kinds()[spec.model.kind]
        try:
            if kind.for_test:
                return replace(spec, model=resolve_name(kind.for_test)(spec.model, self._stand_ins))
            plan = spec.plan
            if plan.sources or plan.writes_remote or plan.after_commit or not plan.writes_dataset:
                raise StandInError(f"a spec of `kind: {kind.name}` cannot be tested.")
        except QuadflowError as error:
            raise self._not_given(spec.name, error) from None
        return spec

    def _not_given(self, name: str, error: Exception) -> SpecError:
        if name == self._case.spec:
            return self._test.error(("given",), self._worded(str(error)))
        cause = f"the dataset {name} is not under `datasets`, so its spec has to run too, but"
        return self._test.error(("given",), f"{cause} {self._worded(str(error))}")

    def _file(self, name: str, content: Content) -> InputFile:
        """Text gets the ending of the name that it stands under, or else one that fits how it starts."""
        if content.file:
            return InputFile(content.file, self._root / content.file)
        text, last = content.text or "", PurePosixPath(name).name
        if not format_of(last, ReadOptions.model_construct()):
            last = f"{last or 'answer'}.{next(ending for ending, start in _STARTS.items() if re.match(start, text))}"
        folder = self._folder / f"given-{len(list(self._folder.glob('given-*')))}"
        folder.mkdir()
        (folder / last).write_bytes(text.encode())
        return InputFile(last, folder / last)

    def _worded(self, message: str) -> str:
        """Without the addresses of files that will be gone by the time that it is read."""
        for folder in self._folder.iterdir():
            message = message.replace(f"{folder}/", "")
        return message

    def _commit(self, name: str, quads: pl.DataFrame) -> None:
        dataset = self._workspace.catalog.dataset(name)
        writer = PartWriter(dataset.storage)
        writer.add("given", quads)
        base = replace(dataset.current(), stated_owner=Owner("test"))
        commit(dataset, base, f"given {name}", writer.finish([Part("given")]))
        if name == ONTOLOGIES:  # Only a restored version stands in place of the project's files.
            dataset.restore(0)

    def _result(self) -> Quads:
        name = self._case.spec
        if not self._specs.outline(name).plan.writes_dataset:
            self._commit(name, united(quad_frames(RdfFile(InputFile("result.nq", self._stand_ins.result)), "result")))
        return self._workspace.catalog.dataset(name).current()
