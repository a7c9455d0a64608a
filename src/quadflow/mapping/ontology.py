"""The classes and properties that a project's ontologies define."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import polars as pl

from quadflow.core.messages import suggest
from quadflow.datasets.ontologies import Ontologies
from quadflow.errors import DataError
from quadflow.rdf.terms import text_of
from quadflow.rdf.vocabulary import OWL, PREFIXES, RDF, RDF_TYPE, RDFS, XSD

Role = Literal["class", "property"]

_ROLES: dict[str, Role] = {
    f"<{RDFS}Class>": "class",
    f"<{OWL}Class>": "class",
    f"<{RDF}Property>": "property",
    **{
        f"<{OWL}{kind}Property>": "property"
        for kind in ["Object", "Datatype", "Annotation", "Functional", "InverseFunctional", "Transitive", "Symmetric"]
    },
}
_IMPLIED: dict[str, Role] = {
    f"<{RDFS}subClassOf>": "class",
    **{f"<{RDFS}{name}>": "property" for name in ["subPropertyOf", "domain", "range"]},
}
_LABELS = [f"<{RDFS}label>", f"<{PREFIXES['skos']}prefLabel>", f"<{PREFIXES['skos']}altLabel>"]


def split_iri(iri: str) -> tuple[str, str]:
    """A namespace and a local name."""
    cut = max(map(iri.rfind, "#/:")) + 1
    return iri[:cut], iri[cut:]


def name_key(name: str) -> str:
    """What `control_room`, `controlRoom` and "Control Room" have in common."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass
class Ontology:
    roles: dict[str, set[Role]] = field(default_factory=lambda: defaultdict(set))
    labels: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    ranges: dict[str, str] = field(default_factory=dict)
    namespaces: set[str] = field(default_factory=set)  # Only those that it defines, not borrows from.
    errors: list[DataError] = field(default_factory=list)  # Of the files that cannot be read, and are left out.

    @classmethod
    def of(cls, project: Path) -> "Ontology":
        readable = Ontologies(project).readable
        ontology, declared = cls(errors=readable.errors), set()
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        rows = readable.rows.filter(pl.col("s").str.starts_with("<"))
        for file, _, subject, predicate, value in rows.iter_rows():
            iri = subject[1:-1]
            if role := _ROLES.get(value) if predicate == RDF_TYPE else _IMPLIED.get(predicate):
                ontology.roles[iri].add(role)
                counts[file][split_iri(iri)[0]] += 1
            if predicate in _LABELS:
                ontology.labels[iri].append(text_of(value))
            elif predicate == f"<{RDFS}range>" and value.startswith("<"):
                ontology.ranges[iri] = value[1:-1]
            elif value == f"<{OWL}Ontology>":
                declared.add(iri.rstrip("#/"))
        for spaces in counts.values():
            defined = {space for space in spaces if space.rstrip("#/") in declared}
            ontology.namespaces |= defined or {spaces.most_common(1)[0][0]} - set(PREFIXES.values())
        ontology.namespaces -= {RDF, RDFS, OWL, XSD}
        return ontology

    def match(self, name: str, role: Role) -> str | None:
        """The term with this name or else this label, or else a property `hasName`."""
        if self.errors:  # The term may be in that file, and the data would get another IRI without it.
            raise self.errors[0]
        terms = sorted(iri for iri, roles in self.roles.items() if role in roles)
        if not name_key(name):
            return None
        keys = [name_key(name), f"has{name_key(name)}"] if role == "property" else [name_key(name)]
        for key in keys:
            named = [iri for iri in terms if name_key(split_iri(iri)[1]) == key]
            if found := named or [iri for iri in terms if key in map(name_key, self.labels.get(iri, ()))]:
                return found[0]
        return None

    def problem(self, iri: str, role: Role) -> str | None:
        """Why the ontology rules out this use of an IRI, if it does."""
        namespace, name = split_iri(iri)
        if namespace not in self.namespaces or role in self.roles.get(iri, ()):
            return None
        if self.roles.get(iri):
            return f"the ontology defines <{iri}> as a {next(iter(self.roles[iri]))}, not as a {role}."
        if self.errors:
            return f"no ontology that can be read has the {role} <{iri}>. {self.errors[0]}"
        known = [
            split_iri(term)[1] for term, roles in self.roles.items() if role in roles and term.startswith(namespace)
        ]
        return f"the ontology of <{namespace}> has no {role} {name!r}.{suggest(name, sorted(known))}"
