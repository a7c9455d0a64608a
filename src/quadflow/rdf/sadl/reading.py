"""Reading SADL files together with what they import. Light enough for DAG parsing."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pyoxigraph import NamedNode, Triple

from quadflow.core.patterns import local_files
from quadflow.core.settings import ONTOLOGIES
from quadflow.core.text import InputFile, suffix_of
from quadflow.errors import DataError
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.sadl.parser import parse, uri_of
from quadflow.rdf.sadl.scope import Model, Scope
from quadflow.rdf.sadl.syntax import IMPLICIT_MODEL, Import
from quadflow.rdf.sadl.translation import translate
from quadflow.rdf.vocabulary import OWL, RDF

SEMTK = "http://research.ge.com/semtk/"
# The vocabularies of SemTK and SADL, which no project needs a copy of: an alias, and then the names.
_BUILT_IN = {
    f"{SEMTK}federatedDataConnection": "fdc FDCData",
    f"{SEMTK}fdcCacheSpec": "fdcCacheSpec FdcCacheSpec FdcCacheStep Retrieval Inference id step sequence retrieval "
    "inference inputNodegroupId serviceURL ingestNodeGroupId",
    f"{SEMTK}fdcServices": "fdcServices FdcConfig FdcInput FdcInputSubgraphLink FdcParam fdcClass serviceURL "
    "ingestNodegroupId input docURL inputIndex subgraphLink param subjectClass predicateProp objectClass columnName "
    "classURI propertyURI",
    f"{SEMTK}EntityResolution": "EntityResolution SameAs target duplicate",
    IMPLICIT_MODEL: "sadlimplicitmodel ScientificConcept UnittedQuantity value stddev unit impliedProperty "
    "expandedProperty Equation ExternalEquation Rule NamedQuery DataTable",
}


class SadlReader:
    """Reads each file once. A file may import what is built in, beside it, or in `include/ontologies/`."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._ontologies = [project / name for name in sorted(local_files(project, f"include/{ONTOLOGIES}/**"))]
        self._models: dict[Path, Model] = {}
        self._uris: dict[Path, str | None] = {}
        self._reading: list[Path] = []

    def read(self, file: InputFile) -> Model:
        if file.path in self._reading:
            raise DataError(f"{file.name} imports itself, by way of {self._file(self._reading[-1]).name}.")
        if file.path not in self._models:
            self._reading.append(file.path)
            try:
                self._models[file.path] = self._translated(file)
            except RecursionError:
                raise DataError(f"{file.name}: its definitions or imports form too long a chain.") from None
            finally:
                self._reading.pop()
        return self._models[file.path]

    def _translated(self, file: InputFile) -> Model:
        document = parse(file)
        wanted = [stated.uri for stated in document.imports]
        if not document.uri.startswith("http://sadl.org/"):
            wanted.append(IMPLICIT_MODEL)
        paths = list(dict.fromkeys([*sorted(file.path.parent.iterdir()), *self._ontologies]))
        imported, missing, seen = [], [], {document.uri}
        for uri in wanted:
            if uri in seen:
                continue
            seen.add(uri)
            if model := self._find(uri, paths):
                imported.append(model)
                wanted += [stated.uri for stated in model.imports]
            elif not uri.startswith("http://sadl.org/"):
                missing.append(uri)
        return translate(document, Scope(document, imported, missing))

    def _find(self, uri: str, paths: list[Path]) -> Model | None:
        source = next((path for path in paths if suffix_of(path.name) == "sadl" and self._uri(path) == uri), None)
        if source:
            try:
                return self.read(self._file(source))
            except DataError:
                if not source.with_suffix(".owl").is_file():  # What SADL generated from it will do.
                    raise
        if uri in _BUILT_IN:
            return _built_in(uri)
        if uri.startswith("http://sadl.org/"):
            return None
        return next((model for model in self._in_rdf(paths) if model.uri == uri), None)

    def _uri(self, path: Path) -> str | None:
        if path not in self._uris:
            self._uris[path] = None
            with suppress(DataError, IsADirectoryError):
                self._uris[path] = uri_of(self._file(path))
        return self._uris[path]

    def _in_rdf(self, paths: list[Path]) -> Iterator[Model]:
        for path in paths:
            suffix = suffix_of(path.name)
            if path.is_file() and (suffix == "owl" or (suffix in RDF_FORMATS and path in self._ontologies)):
                if path not in self._models:
                    self._models[path] = Model("")
                    with suppress(DataError):  # If it was the one needed, the names that it would define are reported.
                        self._models[path] = _from_rdf(self._file(path))
                yield self._models[path]

    def _file(self, path: Path) -> InputFile:
        return InputFile(
            str(path.relative_to(self._project)) if path.is_relative_to(self._project) else path.name, path
        )


def _built_in(uri: str) -> Model:
    alias, *names = _BUILT_IN[uri].split()
    model = Model(uri, alias, names={name: f"{uri}#{name}" for name in names})
    for name, iri in model.names.items():
        kind = f"{OWL}Class" if name[0].isupper() else f"{RDF}Property"
        model.add(Triple(NamedNode(iri), NamedNode(f"{RDF}type"), NamedNode(kind)))
    return model


def _from_rdf(file: InputFile) -> Model:
    triples = [quad.triple for quad in RdfFile(file).statements()]
    uri = next((str(triple.subject)[1:-1] for triple in triples if triple.object == NamedNode(f"{OWL}Ontology")), "")
    model = Model(uri.rstrip("#"))
    namespaces = (f"{model.uri}#", f"{model.uri.rstrip('/')}/")
    for triple in triples:
        model.add(triple)
        if triple.predicate.value == f"{OWL}imports":
            model.imports.append(Import(model.key(triple.object).rstrip("#")))
        for namespace in namespaces:
            if (iri := model.key(triple.subject)).startswith(namespace):
                model.names[iri.removeprefix(namespace)] = iri
    return model
