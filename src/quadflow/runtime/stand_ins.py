"""What a test gives in place of a spec's sources and generators. Each kind knows where they go: see `Kind.for_test`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, TypeVar

from quadflow.core.messages import listing
from quadflow.core.text import InputFile
from quadflow.errors import UsageError

if TYPE_CHECKING:
    from quadflow.generators.spec import GeneratorSpec

G = TypeVar("G", bound="GeneratorSpec")
_ANSWER = "import pandas\n\n\ndef answer(*tables):\n    return pandas.DataFrame({!r}, dtype='str')\n"


class StandInError(UsageError):
    """A test that could run only by touching something real."""


@dataclass
class StandIns:
    project: Path
    folder: Path  # For whatever a kind has to write. It is thrown away.
    sources: dict[str, InputFile]
    generators: dict[str, InputFile | str]  # The table that it answers, or a function as `file.py:name`.
    used: set[tuple[str, str]] = field(default_factory=set)  # Each with the key that it stands under.

    @property
    def result(self) -> Path:
        """Where a spec that builds no dataset is to write what the test examines."""
        return self.folder / "result.nq"

    def sources_for(self, is_meant: Callable[[str], bool]) -> dict[str, InputFile]:
        found = {name: file for name, file in self.sources.items() if is_meant(name)}
        self.used.update(("sources", name) for name in found)
        return found

    def source_for(self, *names: str | None) -> InputFile:
        """The stand-in for the one source that has these names."""
        for file in self.sources_for(lambda given: is_called(given, names)).values():
            return file
        raise lacking("sources", filter(None, names[:1]))

    def generator_for(self, real: G, *names: str) -> G:
        """A function in the place of a generator. It may be named by its address or function, or by these names."""
        known = [*names, real.label, (real.python or "").rpartition(":")[2]]
        name = next((name for name in known if name in self.generators), None)
        if name is None:
            raise lacking("generators", known[:1])
        self.used.add(("generators", name))
        given = self.generators[name]
        function = given if isinstance(given, str) else self._answering(given, real)
        return type(real).model_construct(python=function, returns=real.returns)

    def _answering(self, answer: InputFile, real: "GeneratorSpec") -> str:
        from quadflow.generators.tables import read_file  # Imports Polars, which DAG parsing must not.

        folder = self.folder / f"generator-{len(list(self.folder.glob('generator-*')))}"
        folder.mkdir()
        (folder / "given.py").write_text(_ANSWER.format(read_file(answer).to_dict(as_series=False)), "utf-8")
        if real.file:  # A function's own nodegroups lie beside it.
            (folder / "nodegroups").symlink_to((self.project / real.file).parent / "nodegroups")
        return f"{folder}/given.py:answer"


def is_called(given: str, names: Iterable[str | None]) -> bool:
    """Whether a test means one of these names. It may give only a path's last step, and another ending."""
    paths = [PurePosixPath(name) for name in names if name]
    known = {
        spelling
        for path in paths
        for spelling in (str(path), str(path).removesuffix(path.suffix), path.name, path.stem)
    }
    path = PurePosixPath(given)
    return not known.isdisjoint([str(path), str(path).removesuffix(path.suffix)])


def lacking(key: str, names: Iterable[str]) -> StandInError:
    return StandInError(f"nothing stands in for {listing(names)}. Give it under `{key}`: a test touches nothing real.")
