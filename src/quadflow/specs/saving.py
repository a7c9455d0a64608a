"""Saving an edited spec."""

import fcntl
import os
import stat
from pathlib import Path

from quadflow.core.files import replacing
from quadflow.errors import ConflictError, SpecError
from quadflow.specs.folder import SpecFolder
from quadflow.specs.spec import Spec, SpecModel


def checked_edit(specs: SpecFolder, spec: Spec[SpecModel], text: str) -> Spec[SpecModel]:
    """The spec as it would be with this text. Raises `SpecError` for whatever `check` would find."""
    edited = specs.from_text(spec.name, text)
    if problems := specs.problems_of(edited):
        raise SpecError(problems)
    return edited


def is_writable(specs: SpecFolder, spec: Spec[SpecModel]) -> bool:
    path = _path(specs, spec)
    return all(os.access(place, os.W_OK) and place.stat().st_mode & stat.S_IWUSR for place in (path, path.parent))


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


def _path(specs: SpecFolder, spec: Spec[SpecModel]) -> Path:
    return (specs.root / spec.document.file).resolve()
