"""Saving a new or an edited spec."""

import fcntl
import os
import stat
from pathlib import Path

from quadflow.core.files import replacing
from quadflow.core.messages import excerpt
from quadflow.errors import ConflictError, SpecError, UsageError
from quadflow.specs.folder import SPECS_FOLDER, SpecFolder, naming_problem
from quadflow.specs.spec import Spec, SpecModel


def checked_edit(specs: SpecFolder, spec: Spec[SpecModel], text: str) -> Spec[SpecModel]:
    """The spec as it would be with this text. Raises `SpecError` for whatever `check` would find."""
    edited = specs.from_text(spec.name, text)
    if problems := specs.problems_of(edited):
        raise SpecError(problems)
    return edited


def is_writable(specs: SpecFolder, spec: Spec[SpecModel]) -> bool:
    path = _path(specs, spec)
    return _is_writable(path) and _is_writable(path.parent)


def takes_new_specs(specs: SpecFolder) -> bool:
    return _is_writable(specs.root / SPECS_FOLDER)


def create(specs: SpecFolder, name: str, text: str) -> str:
    """Write a new spec, and return its file."""
    file = f"{SPECS_FOLDER}/{name}.yaml"
    if problem := naming_problem(name):
        raise UsageError(f"{excerpt(name)} cannot name a spec: {problem}")
    if not takes_new_specs(specs):
        raise UsageError(f"{SPECS_FOLDER}/ is read-only here, so no spec can be added.")
    taken = ConflictError(f"There is a spec called {name!r} already. Choose another name.")
    if name.lower() in map(str.lower, specs.files):  # Some file systems would take the two for one.
        raise taken
    specs.from_text(name, text, file)
    try:
        with (specs.root / file).open("x", encoding="utf-8") as new:
            new.write(text)
    except FileExistsError:
        raise taken from None
    return file


def save(specs: SpecFolder, spec: Spec[SpecModel], text: str) -> None:
    """Replace the file whole, unless it no longer holds what `spec` was read from."""
    path = _path(specs, spec)
    with path.open("rb") as original:
        fcntl.flock(original, fcntl.LOCK_EX)
        if specs.text(spec.name) != spec.text:
            raise changed_meanwhile(spec)
        with replacing(path) as draft:
            draft.write(text.encode())


def changed_meanwhile(spec: Spec[SpecModel]) -> ConflictError:
    return ConflictError(f"{spec.document.file} was changed meanwhile, so nothing was saved.")


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & stat.S_IWUSR)


def _path(specs: SpecFolder, spec: Spec[SpecModel]) -> Path:
    return (specs.root / spec.document.file).resolve()
