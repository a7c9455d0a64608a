"""Which files make up a project's ontologies. Light enough for Airflow's triggerer."""

from pathlib import Path

from quadflow.core.files import digest_of
from quadflow.core.hashing import fingerprint
from quadflow.core.patterns import local_files
from quadflow.core.settings import ONTOLOGIES
from quadflow.core.text import InputFile, suffix_of
from quadflow.rdf.formats import RDF_FORMATS

SADL = "sadl"
# They cannot be read, but passing over them would leave an ontology out without a word.
OTHER_OWL_SYNTAXES = ("obo", "ofn", "omn", "owx")
# Raise it with every mend that changes the quads that the files give.
_ENGINE = 3


def ontology_files(project: Path) -> list[InputFile]:
    names = local_files(project, f"include/{ONTOLOGIES}/**")
    suffixes = {*RDF_FORMATS, SADL, *OTHER_OWL_SYNTAXES}
    files = [InputFile(name, project / name) for name in sorted(names) if suffix_of(name) in suffixes]
    # An ontology is often shipped in several syntaxes side by side.
    in_rdf = {file.path.with_suffix("") for file in files if suffix_of(file.name) in RDF_FORMATS}
    return [
        file
        for file in files
        if not (suffix_of(file.name) in OTHER_OWL_SYNTAXES and file.path.with_suffix("") in in_rdf)
    ]


def fingerprint_of(files: list[InputFile]) -> str:
    return fingerprint(_ENGINE, [(file.name, digest_of(file.path)) for file in files])
