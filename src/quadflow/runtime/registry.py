"""The kinds of spec. A kind is one folder in `kinds/` and one line here."""

from functools import cache
from pathlib import Path
from pkgutil import resolve_name

from quadflow.runtime.kind import Kind
from quadflow.specs.folder import Dialects, SpecFolder

_KINDS = (
    "quadflow.kinds.map:KIND",
    "quadflow.kinds.sync:KIND",
    "quadflow.kinds.derive:KIND",
    "quadflow.kinds.publish:KIND",
    "quadflow.kinds.link:KIND",
    "quadflow.kinds.merge:KIND",
    "quadflow.kinds.latc:KIND",
    "quadflow.kinds.cache:KIND",
    "quadflow.kinds.federation:KIND",
)


@cache
def kinds() -> dict[str, Kind]:
    return {kind.name: kind for kind in map(resolve_name, _KINDS)}


def dialects() -> Dialects:
    return Dialects(
        models={kind.name: kind.model for kind in kinds().values()},
        foreign={ending: spec for kind in kinds().values() for ending, spec in kind.foreign.items()},
        foreign_folders={file: sub for kind in kinds().values() for file, sub in kind.foreign_folders.items()},
        checks={kind.name: kind.check for kind in kinds().values() if kind.check},
        checks_together={kind.name: kind.check_together for kind in kinds().values() if kind.check_together},
    )


def open_specs(root: Path, environment: str = "") -> SpecFolder:
    return SpecFolder(root, dialects(), environment)
