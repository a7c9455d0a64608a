"""One simple mapping in each dialect, run through the public API, so that one bad input can go through them all."""

import re

import quadflow
from quadflow.rdf.vocabulary import XSD
from support.projects import EX
from support.semtk import ZOO, document, node

DIALECTS = ["yaml", "rml", "deeplynx", "semtk"]
_DEEPLYNX_TYPES = {"decimal": "float", "integer": "number", "date": "date", "string": "string"}


def write_spec(project, dialect, file, datatype, **keys):
    """The spec `data`: each record of the file is a node named by its `id`, with its `v` as a value of a datatype."""
    if dialect == "yaml":
        value = {"field": "v", "type": f"xsd:{datatype}"}
        project.mapping([file], {"node": "ex:{id}", "properties": {"ex:v": value}}, **keys)
    elif dialect == "rml":
        formulation = 'rml:JSONPath ; rml:iterator "$[*]"' if file.endswith(".json") else "rml:CSV"
        project.write(
            "m.ttl",
            f"""@prefix rml: <http://w3id.org/rml/> .
            <#m> rml:logicalSource [ rml:source "{file}" ; rml:referenceFormulation {formulation} ] ;
              rml:subjectMap [ rml:template "{EX}{{id}}" ] ;
              rml:predicateObjectMap [ rml:predicate <{EX}v> ;
                rml:objectMap [ rml:reference "v" ; rml:datatype <{XSD}{datatype}> ] ] .""",
        )
        project.spec("data", kind="map", rml="m.ttl", **keys)
    elif dialect == "deeplynx":
        value = {"key": "v", "metatype_key": {"name": "v", "data_type": _DEEPLYNX_TYPES[datatype]}}
        transformation = {"metatype_name": "T", "unique_identifier_key": "id", "keys": [value]}
        project.write("export.json", [{"sample_payload": {"id": "a", "v": "1"}, "transformations": [transformation]}])
        project.spec("data", kind="map", sources=[file], deeplynx="export.json", base=EX, **keys)
    else:
        range_of_v = f"<{ZOO}v> <http://www.w3.org/2000/01/rdf-schema#range> <{XSD}{datatype}> ."
        project.write("include/ontologies/zoo.ttl", range_of_v)
        project.write("group.json", document(node("?a", "Animal"), maps={"?a": {"uri": "id", "v": "v"}}))
        project.spec("data", kind="map", sources=[file], nodegroup="group.json", **keys)


def run(project):
    return quadflow.Project(project.root).run("data")


def values(project):
    """After a run, the text of each node's `v`, by its id. DeepLynx's dates lose their midnight."""
    run(project)
    found = (re.match(r'<(?:T/|id#)?(.*)> <(?:zoo#)?v> "(.*?)(?:T00:00:00)?"', quad) for quad in project.quads())
    return {match[1]: match[2] for match in found if match}
