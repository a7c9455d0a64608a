"""SemTK's configuration files, in OWL or SADL, as resources to walk through. Light enough for DAG parsing."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from pyoxigraph import Literal, NamedNode, Triple

from quadflow.core.files import missing_file
from quadflow.core.text import InputFile, suffix_of
from quadflow.errors import DataError
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.sadl.reading import SadlReader
from quadflow.rdf.vocabulary import RDF

_Statements = dict[object, dict[str, list[object]]]


@dataclass(frozen=True)
class Resource:
    """A resource whose properties are named by their local names. A problem raises a `DataError` that says where."""

    place: str
    _node: object
    _namespace: str
    _statements: _Statements

    def texts(self, name: str) -> list[str]:
        """Literals' texts and IRIs, sorted."""
        values = self._values(name)
        if not all(isinstance(value, Literal | NamedNode) for value in values):
            raise DataError(f"{self.place}: its {name} must be a text or a name.")
        return sorted(value.value for value in values if isinstance(value, Literal | NamedNode))

    def optional(self, name: str) -> str | None:
        return self.text(name) if self._values(name) else None

    def text(self, name: str) -> str:
        self._need_one(name)
        return self.texts(name)[0]

    def number(self, name: str) -> int:
        try:
            return int(self.text(name))
        except ValueError:
            raise DataError(f"{self.place}: its {name} is {self.text(name)!r}, not a whole number.") from None

    def children(self, name: str) -> list["Resource"]:
        return [
            Resource(f"{self.place}, {_local(value) or name}", value, self._namespace, self._statements)
            for value in self._values(name)
        ]

    def child(self, name: str) -> "Resource":
        self._need_one(name)
        return self.children(name)[0]

    def _values(self, name: str) -> list[object]:
        return list(dict.fromkeys(self._statements.get(self._node, {}).get(self._namespace + name, ())))

    def _need_one(self, name: str) -> None:
        if (found := len(self._values(name))) != 1:
            raise DataError(f"{self.place}: it needs one {name}, but has {found or 'none'}.")


def instances(project: Path, file: str, cls: str) -> list[Resource]:
    """The members of a class, such as `...fdcServices#FdcConfig`, in the order of the file."""
    statements: _Statements = defaultdict(lambda: defaultdict(list))
    members = []
    for triple in _triples(project, file):
        statements[triple.subject][triple.predicate.value].append(triple.object)
        if triple.predicate.value == f"{RDF}type" and triple.object == NamedNode(cls):
            members.append(triple.subject)
    namespace, _, name = cls.rpartition("#")
    return [
        Resource(f"{file}, {_local(node) or name}", node, f"{namespace}#", statements)
        for node in dict.fromkeys(members)
    ]


def _local(node: object) -> str | None:
    return node.value.rpartition("#")[2] if isinstance(node, NamedNode) else None


def _triples(project: Path, name: str) -> list[Triple]:
    if problem := missing_file(project, name):
        raise DataError(problem)
    file = InputFile(name, project / name)
    if suffix_of(name) == "sadl":
        return list(SadlReader(project).read(file).triples)
    syntax = suffix_of(name) if suffix_of(name) in RDF_FORMATS else "owl"
    return [quad.triple for quad in RdfFile(file, syntax, "urn:quadflow:configuration").statements()]
