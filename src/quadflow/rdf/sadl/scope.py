"""What one SADL file can see: its own names and statements, and those of all that it imports."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from pyoxigraph import BlankNode, NamedNode, Triple

from quadflow.core.messages import suggest
from quadflow.errors import DataError
from quadflow.rdf.sadl.syntax import IMPLICIT_MODEL, Document, Import
from quadflow.rdf.sadl.tokens import Token
from quadflow.rdf.vocabulary import OWL, RDF


@dataclass
class Model:
    """A SADL file or an ontology in RDF, which may leave its alias unsaid."""

    uri: str
    alias: str | None = None
    imports: list[Import] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # The IRI of each name that it defines.
    triples: dict[Triple, None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # What its triples leave out.
    _objects: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, triple: Triple) -> None:
        self.triples[triple] = None
        self._objects[self.key(triple.subject), triple.predicate.value].append(self.key(triple.object))

    def objects(self, subject: str, predicate: str) -> list[str]:
        return self._objects.get((subject, predicate), [])

    def key(self, node: object) -> str:
        """An IRI as it is, and a blank node so that it differs from those of other models."""
        if isinstance(node, BlankNode):
            return f"{node} {self.uri}"
        return node.value if isinstance(node, NamedNode) else str(node)


class Scope:
    def __init__(self, document: Document, imported: list[Model], missing: list[str]) -> None:
        self.own = Model(document.uri, document.alias, document.imports)
        self._file = document.file
        self._imported = imported
        self._missing = missing
        self._aliases = {stated.alias: stated.uri for stated in document.imports if stated.alias}
        # As in SADL, a bare name that an import defines means that one. The file's own alias makes a new one.
        taken = {name for model in imported if model.uri != IMPLICIT_MODEL for name in model.names}
        for token in document.declared:
            alias, _, name = token.text.rpartition(":")
            if alias == document.alias or not (alias or name in taken):
                self.own.names[name] = self._checked(token, f"{document.uri}#{name}")

    def iri(self, token: Token) -> str:
        alias, _, name = token.text.rpartition(":")
        if name in self.own.names and alias in ("", self.own.alias):
            return self.own.names[name]
        homes = [model for model in self._imported if name in model.names and self._goes_by(model, alias)]
        # A name that is said outright comes before one that is only known to all files, or whose alias is unknown.
        homes = [model for model in homes if model.uri != IMPLICIT_MODEL and (model.alias or not alias)] or homes
        if len(homes) == 1:
            return homes[0].names[name]
        if homes:
            problem = f"is defined by both {homes[0].uri} and {homes[1].uri}. Put an alias before it."
        elif self._missing:
            problem = f"is not defined. Put the SADL or OWL of {self._missing[0]} into include/ontologies/."
        else:
            known = sorted(name for model in [self.own, *self._imported] for name in model.names)
            problem = "is not defined." + suggest(name, known)
        raise self.error(token, problem)

    def objects(self, subject: str, predicate: str) -> list[str]:
        models = [self.own, *self._imported]
        return list(dict.fromkeys(found for model in models for found in model.objects(subject, predicate)))

    def alternatives(self, nodes: Iterable[str]) -> list[str]:
        """The nodes, with each unnamed union replaced by its members."""
        found = []
        for node in nodes:
            cells = self.objects(node, f"{OWL}unionOf")[:1] if node.startswith("_:") else []
            for cell in cells:
                cells += [rest for rest in self.objects(cell, f"{RDF}rest") if rest not in cells]
            found += [member for cell in cells for member in self.objects(cell, f"{RDF}first")] or [node]
        return found

    def error(self, token: Token, problem: str) -> DataError:
        return DataError(f"{self._file}, line {token.line}: {token.text!r} {problem}")

    def _goes_by(self, model: Model, alias: str) -> bool:
        if alias in self._aliases:
            return model.uri == self._aliases[alias]
        return not alias or model.alias in (alias, None)

    def _checked(self, token: Token, iri: str) -> str:
        try:
            return NamedNode(iri).value
        except ValueError as error:
            raise self.error(token, f"makes no valid IRI: {error}.") from None
