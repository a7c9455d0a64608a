"""A project's specs. Each file is opened only when its spec is asked for."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from quadflow.core.messages import suggest
from quadflow.core.settings import ONTOLOGIES
from quadflow.errors import Problem, SpecError, UsageError
from quadflow.specs.document import Document, parse_yaml, read_text
from quadflow.specs.shared import Shared, read_shared
from quadflow.specs.spec import Spec, SpecModel
from quadflow.specs.validation import validate
from quadflow.specs.variables import fill_in

SPECS_FOLDER = "include/specs"
_YAML = (".yaml", ".yml", ".json")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}")


@dataclass(frozen=True)
class Dialects:
    """What the kinds say about loading their specs. Functions and classes are named as "module:name"."""

    models: Mapping[str, str]  # By kind.
    # By the ending of its name, the spec that a foreign file stands for.
    foreign: Mapping[str, Callable[[str], dict[str, Any]]]
    foreign_folders: Mapping[str, str]  # The file that stands for a folder, and a subfolder that must be beside it.
    # By kind, the functions that check a spec beside the project's other files, and all specs of the kind together.
    checks: Mapping[str, str]
    checks_together: Mapping[str, str]

    def model(self, kind: str) -> type[SpecModel]:
        model: type[SpecModel] = resolve_name(self.models[kind])
        return model

    def ending(self, file: str) -> str:
        known = [ending for ending in [*_YAML, *self.foreign] if file.lower().endswith(ending)]
        return max(known, key=len, default="")


def naming_problem(name: str) -> str | None:
    if name == ONTOLOGIES:
        return f"the name {ONTOLOGIES!r} belongs to the files in include/{ONTOLOGIES}/."
    if not _NAME.fullmatch(name) or ".." in name:
        return "a spec's name becomes a DAG's id, so it may have only ASCII letters, digits, - and _."
    return None


def _refuse_unreadable(error: OSError) -> None:
    """Passing over a folder would make its specs vanish, and their state look abandoned."""
    if not isinstance(error, FileNotFoundError):
        raise UsageError(f"The specs in {error.filename} cannot be read: {error.strerror}.") from error


class SpecFolder:
    def __init__(self, root: Path, dialects: Dialects, environment: str = "") -> None:
        self.root = root
        self.environment = environment
        self.dialects = dialects
        self._loaded: dict[str, Spec[SpecModel] | SpecError] = {}

    @cached_property
    def shared(self) -> Shared:
        """While that file has errors, they are those of every spec."""
        return read_shared(self.root, self.environment)

    def require_shared(self) -> None:
        """Raises the errors of `include/quadflow.yaml`, which would otherwise be repeated for each spec."""
        self.shared  # noqa: B018

    @cached_property
    def files(self) -> dict[str, list[str]]:
        """The files that claim each name. More than one is an error of that spec."""
        if not (self.root / SPECS_FOLDER).is_dir():
            raise UsageError(f"{self.root} has no {SPECS_FOLDER}/. Go to a project, or make one with `quadflow init`.")
        found = defaultdict(list)
        for folder, subfolders, names in os.walk(self.root / SPECS_FOLDER, onerror=_refuse_unreadable):
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            relative = Path(folder).relative_to(self.root).as_posix()
            whole = [file for file in names if self.dialects.foreign_folders.get(file) in subfolders]
            if whole and relative != SPECS_FOLDER:
                found[Path(folder).name].append(f"{relative}/{whole[0]}")
                subfolders.clear()
                continue
            for file in names:
                if not file.startswith((".", "#")) and not file.endswith(("~", ".md")):
                    found[file[: len(file) - len(self.dialects.ending(file))]].append(f"{relative}/{file}")
        return {name: sorted(found[name]) for name in sorted(found)}

    @property
    def names(self) -> list[str]:
        return list(self.files)

    @property
    def dataset_names(self) -> list[str]:
        """A broken spec's dataset still counts: leaving it out would change answers without a word."""
        return [name for name in self.files if not (spec := self._valid(name)) or spec.plan.writes_dataset]

    def outline(self, name: str) -> Spec[SpecModel]:
        """A spec that is valid by itself and in its place among the others."""
        spec = self._spec(name)
        problems = [
            spec.document.problem((), f"it reads {source!r}, but that spec builds no dataset.")
            for source in self._read_by(name)
            if (other := self._valid(source)) and not other.plan.writes_dataset
        ]
        if cycle := self._cycle(name):
            problems.append(spec.document.problem((), f"specs read each other in a cycle: {' <- '.join(cycle)}."))
        if problems:
            raise SpecError(problems)
        return spec

    def compile(self, name: str) -> Spec[SpecModel]:
        """A spec that has passed every check."""
        spec = self.outline(name)
        if problems := self.problems_of(spec):
            raise SpecError(problems)
        return spec

    def problems_of(self, spec: Spec[SpecModel]) -> list[Problem]:
        """What is wrong with a valid spec beside the project's other files. It needs no connection."""
        kind = spec.model.kind
        problems: list[Problem] = []
        if check := self.dialects.checks.get(kind):
            problems += resolve_name(check)(spec.model, spec.document, self.root)
        if check := self.dialects.checks_together.get(kind):
            same_kind = [other for other in (self.valid | {spec.name: spec}).values() if other.model.kind == kind]
            between = resolve_name(check)(same_kind, self)
            problems += [problem for problem in between if problem.file == spec.document.file]
        return problems

    @cached_property
    def valid(self) -> dict[str, Spec[SpecModel]]:
        """The specs that are valid by themselves."""
        return {name: spec for name in self.files if (spec := self._valid(name))}

    def upstream(self, name: str) -> list[str]:
        """The specs that this one depends on, however indirectly."""
        return list(self._ancestry(name))

    def downstream(self, name: str) -> list[str]:
        """The specs that depend on this one, however indirectly. A broken one counts if its text has such a name."""
        readers = [other for other in self.files if name in self._ancestry(other)]
        named = re.compile(rf"(?<![\w./-])(?:{'|'.join(map(re.escape, [name, *readers]))})(?![\w./-])")
        for other in sorted(self.files.keys() - {name, *self.valid}):
            with suppress(SpecError):
                readers += [other] if named.search(self.text(other)) else []
        return readers

    def select(self, selectors: Iterable[str]) -> list[str]:
        """The specs that some names stand for: `+NAME` with its upstream, and `NAME+` with its downstream."""
        names = []
        for selector in selectors:
            name = selector.removeprefix("+").removesuffix("+")
            self._require(name)
            names += self.upstream(name)[::-1] if selector.startswith("+") else []
            names += [name, *self.downstream(name)] if selector.endswith("+") else [name]
        return list(dict.fromkeys(names))

    def in_order(self, names: Iterable[str]) -> list[str]:
        """The names, each after those that it depends on, however indirectly."""
        wanted = list(dict.fromkeys(names))
        graph = {name: sorted(self._ancestry(name).keys() & set(wanted)) for name in wanted}
        return list(TopologicalSorter(graph).static_order())

    def text(self, name: str) -> str:
        """An archive has none."""
        file = self.files[name][0]
        return "" if self.dialects.ending(file) == ".zip" else read_text(self.root, file)

    def from_text(self, name: str, text: str, file: str | None = None) -> Spec[SpecModel]:
        """The spec as it is with this text in its file, or in a new `file`. It is valid by itself."""
        file, shared = file or self.files[name][0], self.shared
        ending = self.dialects.ending(file)
        document = parse_yaml(text, file) if ending in _YAML else Document(file, self.dialects.foreign[ending](file))
        variables = fill_in(document, shared.variables) if shared.variables and "${" in text else {}
        kind = document.value.get("kind") if isinstance(document.value, dict) else None
        if not isinstance(kind, str) or kind not in self.dialects.models:
            found = f"{kind!r} is not a kind." if kind else "a spec needs a `kind`."
            raise SpecError([document.problem(("kind",), found + suggest(str(kind or ""), self.dialects.models))])
        model = validate(document, self.dialects.model(kind), self.files, self.root, shared.prefixes)
        spec = Spec(name, text, document, model, variables)
        if shared.prefixes:
            # Kinds fingerprint `prefixes`, so it gets only those on which the spec's result can depend.
            files = (self.root / file for file in spec.files(self.root))
            used = shared.prefixes if model.writes_prefixes else shared.prefixes_used(spec.defining_keys, files)
            model.prefixes.update(used | model.prefixes)
        return spec

    def _require(self, name: str) -> None:
        if name not in self.files:
            raise UsageError(f"There is no spec {name!r} in {SPECS_FOLDER}/.{suggest(name, self.files)}")

    def _spec(self, name: str) -> Spec[SpecModel]:
        self._require(name)
        if name not in self._loaded:
            try:
                self._loaded[name] = self._load(name)
            except SpecError as error:
                self._loaded[name] = error
        loaded = self._loaded[name]
        if isinstance(loaded, SpecError):
            raise loaded
        return loaded

    def _valid(self, name: str) -> Spec[SpecModel] | None:
        try:
            return self._spec(name)
        except SpecError:
            return None

    def _load(self, name: str) -> Spec[SpecModel]:
        file = self.files[name][0]
        if problem := self._file_problem(name):
            raise SpecError([Problem(file, None, "", problem)])
        return self.from_text(name, self.text(name))

    def _file_problem(self, name: str) -> str | None:
        file, *others = self.files[name]
        if others:
            return f"{others[0]} has the same name. Rename one of them."
        if not self.dialects.ending(file):
            endings = ", ".join([*_YAML, *self.dialects.foreign])
            return f"not a spec ({endings}). Move data and mappings to another folder of include/."
        if problem := naming_problem(name):
            return f"{problem} Rename the file."
        return None

    def _read_by(self, name: str) -> list[str]:
        spec = self._valid(name)
        return [source for source in spec.plan.reads if source in self.files] if spec else []

    def _ancestry(self, name: str) -> dict[str, str]:
        """Every spec upstream, with a spec that reads it on the way there."""
        readers: dict[str, str] = {}
        queue = [name]
        for reader in queue:
            for source in self._read_by(reader):
                if source not in readers:
                    readers[source] = reader
                    queue.append(source)
        return readers

    def _cycle(self, name: str) -> list[str]:
        readers = self._ancestry(name)
        if name not in readers:
            return []
        cycle = [name, readers[name]]
        while cycle[-1] != name:
            cycle.append(readers[cycle[-1]])
        return cycle[::-1]
