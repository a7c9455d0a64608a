"""A mapping's fingerprint follows what the user wrote, and what it takes from the ontology."""

from quadflow.core.text import InputFile
from quadflow.datasets.ontologies import Ontologies
from quadflow.kinds.map.compile import compile_spec
from quadflow.mapping.ontology import Ontology
from quadflow.mapping.readers.deeplynx.exports import ExportOptions, read_export
from quadflow.records.batch import ShapeOptions
from quadflow.semtk.nodegroups.import_specs import ImportOptions, read_import_spec
from quadflow.semtk.nodegroups.reading import NodegroupStore
from quadflow.semtk.nodegroups.schema import Schema
from support.dialects import write_spec

OTHER_CLASS = "<urn:x:Other> a <http://www.w3.org/2002/07/owl#Class> ."


def test_yaml(project):
    def fingerprint(datatype, on_error="fail"):
        write_spec(project, "yaml", "a.csv", datatype)
        return project.compile().model.mappings[0].compile(on_error, None).fingerprint

    assert fingerprint("date") == fingerprint("date")
    assert len({fingerprint("date"), fingerprint("integer"), fingerprint("date", "skip-value")}) == 3


def test_rml_whatever_its_comments_and_blank_nodes(project):
    def fingerprint(datatype, comment="", base=None):
        write_spec(project, "rml", "a.csv", datatype)
        project.write("m.ttl", comment + (project.root / "m.ttl").read_text())
        (mapping,) = compile_spec(project.compile().model.model_copy(update={"base": base}), project.root).mappings
        return mapping.fingerprint

    assert fingerprint("date") == fingerprint("date", "# Reviewed.\n")
    assert len({fingerprint("date"), fingerprint("integer"), fingerprint("date", base="urn:b:")}) == 3


def test_deeplynx_follows_the_terms_that_it_matches(project):
    def fingerprint(datatype, ontology):
        write_spec(project, "deeplynx", "a.csv", datatype)
        project.write("include/ontologies/o.ttl", ontology)
        options = ExportOptions("urn:b:", Ontology.of(project.root), ShapeOptions())
        return read_export(InputFile("export.json", project.root / "export.json"), options).mappings[0].fingerprint

    plain = fingerprint("date", "")
    assert plain == fingerprint("date", OTHER_CLASS)
    assert len({plain, fingerprint("integer", ""), fingerprint("date", OTHER_CLASS.replace("Other", "T"))}) == 3


def test_an_import_spec_follows_the_ranges_of_its_properties(project):
    def fingerprint(datatype, ontology="", on_error="fail"):
        write_spec(project, "semtk", "a.csv", datatype)
        project.write("include/ontologies/o.ttl", ontology)
        nodegroup, schema = NodegroupStore(project.root).get("group.json"), Schema([Ontologies(project.root)])
        return read_import_spec(nodegroup, schema, ImportOptions(on_error=on_error)).fingerprint

    assert fingerprint("date") == fingerprint("date", OTHER_CLASS)
    assert len({fingerprint("date"), fingerprint("integer"), fingerprint("date", on_error="skip-record")}) == 3
