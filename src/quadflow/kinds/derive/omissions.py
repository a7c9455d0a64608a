"""What a query or an inference left out, as it is stored with its part and shown by `quadflow status`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Self

import msgspec

from quadflow.core.messages import count, cut, listing
from quadflow.datasets.version import details_in
from quadflow.kinds.derive.spec import DeriveSpec
from quadflow.runtime.kind import Notice, State
from quadflow.sparql.algebra import Call, Term
from quadflow.sparql.notation import Notation
from quadflow.specs.spec import Spec

if TYPE_CHECKING:
    import polars as pl

    from quadflow.runtime.workspace import Workspace

_MOST_EXAMPLES = 3
_MOST_AXIOMS = 20
_LONGEST_EXAMPLE = 300


class Omissions(msgspec.Struct, omit_defaults=True):
    rejects: int = 0  # The errors that left out triples.
    examples: tuple[str, ...] = ()
    absent_predicates: tuple[str, ...] = ()  # If it made no triples: those that it reads and that no dataset has.
    profile: str = ""
    outside: int = 0  # The number of axioms outside that profile.
    axioms: tuple[str, ...] = ()  # The first of them.

    @classmethod
    def of_axioms(cls, profile: str, axioms: Sequence[str]) -> Self:
        shown = tuple(cut(axiom, _LONGEST_EXAMPLE) for axiom in axioms[:_MOST_AXIOMS])
        return cls(profile=profile, outside=len(axioms), axioms=shown)

    @classmethod
    def of(cls, failures: "pl.DataFrame", absent: Iterable[Term], show: Notation) -> Self:
        first = failures.bottom_k(_MOST_EXAMPLES, by=["variable", "call", "subject"])
        examples = sorted(_example(*row, show=show) for row in first.iter_rows())
        return cls(failures.height, tuple(examples), tuple(sorted(map(show, absent))))

    def notices(self, part: str) -> Iterator[Notice]:
        if self.rejects:
            text = f"{part} left out the triples of {count(self.rejects, 'solution')}: {'; '.join(self.examples)}"
            yield Notice(text + ("." if self.rejects <= _MOST_EXAMPLES else "; and more."), State.SKIPPED)
        if self.absent_predicates:
            yield Notice(f"{part} makes no triples, and its datasets have no {listing(self.absent_predicates)}.")
        if self.outside:
            lines = [f"`infer: {self.profile}` applies {count(self.outside, 'axiom')} in part or not at all:"]
            lines += self.axioms
            if unlisted := self.outside - len(self.axioms):
                lines.append(f"and {unlisted:,} more, which are in the run's log")
            # Whoever chooses RDFS for an OWL ontology has nothing to mend.
            yield Notice("\n  ".join(lines), State.OK if self.profile == "rdfs" else State.ATTENTION)


def notices(workspace: "Workspace", spec: Spec[DeriveSpec]) -> Iterator[Notice]:
    for part, omissions in details_in(workspace.version(spec.name).parts, Omissions).items():
        yield from omissions.notices(part)


def _example(subject: str | None, variable: str | None, call: str, *, show: Notation) -> str:
    function, *arguments = call.split("\t")
    if variable is None:
        text = f"{show(arguments[0])} cannot be a {function}"
    else:
        place = f"?{variable} of {show(subject)}" if subject and subject.startswith("<") else f"?{variable}"
        text = f"{show(Call(function, tuple(arguments)))} gives no value for {place}"
    return cut(text, _LONGEST_EXAMPLE)
