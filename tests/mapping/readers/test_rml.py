"""RML and R2RML in Turtle."""

import gzip
import io
import sqlite3
import tarfile
from contextlib import closing

import pytest

from quadflow.core.redaction import redacted
from quadflow.errors import DataError, QuadflowError, SpecError
from quadflow.kinds.map.compile import compile_spec

CURRENT = """@prefix rml: <http://w3id.org/rml/> . @prefix : <http://example.org/> . \
@prefix grel: <http://users.ugent.be/~bjdmeest/function/grel.ttl#> . \
@prefix fn: <https://w3id.org/imec/idlab/function#> .
"""
OLDER = CURRENT.replace("http://w3id.org/rml/>", "http://semweb.mmlab.be/ns/rml#>").replace(
    "\n",
    """ @prefix rr: <http://www.w3.org/ns/r2rml#> . @prefix ql: <http://semweb.mmlab.be/ns/ql#> . \
@prefix csvw: <http://www.w3.org/ns/csvw#> . @prefix fnml: <http://semweb.mmlab.be/ns/fnml#> . \
@prefix fno: <https://w3id.org/function/ontology#> . \
@prefix d2rq: <http://www.wiwiss.fu-berlin.de/suhl/bizer/D2RQ/0.1#> .\n""",
)
NAMED = {'<1> <name> "Ada"'}


def names(source='rml:source "a.csv"', value='rml:reference "name"', name=":m", id="id"):
    """A triples map in the older vocabulary."""
    return f"""{name} rml:logicalSource [ {source} ] ;
      rr:subjectMap [ rr:template "http://example.org/{{{id}}}" ] ;
      rr:predicateObjectMap [ rr:predicate :name ; rr:objectMap [ {value} ] ] .\n"""


def mapped(project, turtle, file="m.ttl", **keys):
    project.write(file, turtle)
    project.spec("data", kind="map", **{"rml": file, **keys})
    return project.build()


def refusal(project, turtle, **keys):
    with pytest.raises(SpecError) as raised:
        mapped(project, turtle, **keys)
    return str(raised.value)


def test_a_mapping_is_a_spec_as_it_stands_and_joins_across_formats(project):
    project.write("include/data/pumps.csv", "id;site;hall\np1;N;1\np2;N;2\np3;;1\n")
    project.write("include/data/halls.xml", '<site code="N"><hall no="1"><name>Boiler</name></hall></site>')
    project.write(
        "include/specs/data.rml.ttl",
        CURRENT
        + """
        :Pumps rml:logicalSource [ rml:source "../data/pumps.csv" ; rml:referenceFormulation rml:CSV ] ;
          rml:subjectMap [ rml:template "http://example.org/{id}" ; rml:graph :g ] ;
          rml:predicateObjectMap [ rml:predicate :in ; rml:objectMap [ rml:parentTriplesMap :Halls ;
            rml:joinCondition [ rml:child "site" ; rml:parent "../@code" ],
                              [ rml:child "hall" ; rml:parent "@no" ] ] ] .
        :Halls rml:logicalSource [ rml:source "../data/halls.xml" ; rml:referenceFormulation rml:XPath ;
            rml:iterator "/site/hall" ] ;
          rml:subjectMap [ rml:termType rml:BlankNode ] ;
          rml:predicateObjectMap [ rml:predicate :name ; rml:objectMap [ rml:reference "name" ] ] .""",
    )
    link, name = sorted(project.build())
    hall = name.split()[0]
    assert (link, name) == (f"<p1> <in> {hall} <g>", f'{hall} <name> "Boiler"')
    assert project.run()["status"] == "unchanged"
    project.write("include/data/pumps.csv", "id;site;hall\np2;N;2\n;N;1\n")
    assert "1 bad value skipped" in project.run()["summary"]
    project.write("include/data/halls.xml", '<site code="N"><hall no="2"><name>Boiler</name></hall></site>')
    assert f"<p2> <in> {hall} <g>" in project.build()


@pytest.mark.parametrize(
    ("source", "subject", "message"),
    [
        ('rml:source "a.csv"', 'rml:templat "x"', "m.ttl:2: 'templat' is no property .* Did you mean 'template'"),
        ('rml:source "a.csv"', 'rml:template "x', "m.ttl:2: not valid Turtle"),
        ('rml:source "a.csv"', 'rml:template "x/{id}"', "are relative. Give the spec a `base`"),
        ('rml:source "a.csv"', 'rml:constant "x"', r"a subject must be an IRI, but this is a literal \('x'\)"),
        ('rml:source "a.csv"', "rml:gather () ; rml:gatherAs :x", r"\Am.ttl:2: collections .* not supported [^\n?]*\Z"),
        ('rml:source "a.csv"', "rml:quotedTriplesMap :m", "RML-star's quoted triples are not supported"),
        ('rml:source "a.csv"', "rml:constant :a ; rml:logicalTarget :t", "logical targets are not supported"),
        ("rml:viewOn :s", "rml:constant :a", "logical views are not supported"),
        ("rml:source [ a :Endpoint ]", "rml:constant :a", "its source is not supported"),
        ('rml:source "a" ; rml:referenceFormulation :CSS3', "rml:constant :a", "formulation .*CSS3 is not supported"),
        ('rml:source "a" ; rml:referenceFormulation rml:JSONPath', 'rml:reference "a["', "is not a JSONPath"),
        ('rml:source "a" ; rml:referenceFormulation rml:XPath', 'rml:reference "nosuch(a)"', "is not valid XPath"),
        ('rml:source "a" ; rml:referenceFormulation rml:XPath', "rml:reference \"doc('b')\"", r"calls doc\(\)"),
        ('rml:source "a.csv"', "rml:functionExecution [ rml:function :f ]", "Name its Python in the spec"),
    ],
)
def test_what_is_invalid_or_unsupported_is_named(project, source, subject, message):
    project.write("m.ttl", f"{CURRENT}:m rml:logicalSource [ {source} ] ; rml:subjectMap [ {subject} ] .")
    project.spec("data", kind="map", rml="m.ttl")
    with pytest.raises(SpecError, match=message):
        project.compile()


def test_a_function_that_calls_itself_is_refused(project):
    turtle = """:m rml:logicalSource [ rml:source "a.csv" ] ; rml:subjectMap [ rml:functionExecution :f ] .
      :f rml:function grel:toUpperCase ;
        rml:input [ rml:parameter grel:valueParam ; rml:inputValueMap [ rml:functionExecution :f ] ] ."""
    assert "in a circle" in refusal(project, CURRENT + turtle)


def test_rules_and_problems_know_their_lines(project):
    turtle = """
:m
  rml:logicalSource [ rml:source "a.csv" ] ;
  rr:subjectMap [ rr:template "http://example.org/{id}" ] ;
  rr:predicateObjectMap [
    rr:predicate :name ;
    rr:objectMap [
      rml:reference "name"
    ]
  ] , [ rr:predicate :kind ; rr:object :Pump ] ."""
    project.write("m.ttl", OLDER + turtle)
    project.spec("data", kind="map", rml="m.ttl")
    (rule,) = compile_spec(project.compile().model, project.root).rules
    assert [each.origin for each in (rule, *rule.statements)] == [("m.ttl", 4), ("m.ttl", 9), ("m.ttl", 11)]
    broken = turtle.replace('rml:reference "name"', 'rr:template "{name"')
    assert refusal(project, OLDER + broken).startswith("m.ttl:9: http://example.org/m: the template")


# Terms


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ('rr:constant "http://example.org/T" ; rr:termType rr:IRI', "<T>"),
        ("rr:constant :T ; rr:termType rr:Literal", '"T"'),
        ('rr:constant "http://example.org/T"', '"T"'),
        ('rr:constant "x"@en', '"x"@en'),
        ("rr:constant 5", '"5"^^<integer>'),
    ],
)
def test_a_constant_takes_the_stated_term_type(project, value, expected):
    project.write("a.csv", "id\n1\n")
    assert mapped(project, OLDER + names(value=value)) == {f"<1> <name> {expected}"}


def test_a_described_source_is_read_to_the_letter_of_the_standard(project):
    project.write("a.csv", "id,name\n1,\n2,-\n")
    turtle = CURRENT + names('rml:source [ rml:path "a.csv" ; rml:null "-" ]').replace("rr:", "rml:")
    assert mapped(project, turtle) == {'<1> <name> ""'}
    assert mapped(project, turtle.replace('rml:null "-"', ""), null_values=[""]) == {'<2> <name> "-"'}
    with pytest.raises(DataError, match=r"no column 'Name'\. Did you mean 'name'"):
        mapped(project, turtle.replace('"name"', '"Name"'))


def test_functions_and_conditions_in_the_current_vocabulary(project):
    project.write("a.csv", "id,name,kind\n1,ada,x\n2,bob,y\n")
    turtle = """:m rml:logicalSource [ rml:source "a.csv" ] ;
      rml:subjectMap [ rml:template "http://example.org/{id}" ; rml:condition [ rml:functionExecution [
        rml:function fn:equal ;
        rml:input [ rml:parameter grel:valueParam ; rml:inputValueMap [ rml:reference "kind" ] ],
                  [ rml:parameter grel:valueParam2 ; rml:inputValue "x" ] ] ] ] ;
      rml:predicateObjectMap [ rml:predicate :length ; rml:objectMap [ rml:functionExecution [
        rml:function grel:string_length ;
        rml:input [ rml:parameter grel:valueParam ; rml:inputValueMap [ rml:template "{name}!" ] ] ] ] ] ."""
    assert mapped(project, CURRENT + turtle) == {'<1> <length> "4"^^<integer>'}
    assert "skipped" not in project.run()["summary"]


def test_a_join_by_functions_in_the_older_vocabulary(project):
    def call(function, *arguments):
        pairs = [("fno:executes", f"rr:constant {function}"), *arguments]
        maps = ", ".join(f"[ rr:predicate {predicate} ; rr:objectMap [ {value} ] ]" for predicate, value in pairs)
        return f"fnml:functionValue [ rr:predicateObjectMap {maps} ]"

    def join(function):
        upper = call("grel:toUpperCase", ("grel:valueParameter", 'rml:parentTermMap [ rml:reference "name" ]'))
        test = call(function, ("grel:valueParameter2", upper), ("grel:valueParameter", 'rml:reference "boss"'))
        return OLDER + names(value=f"rr:parentTriplesMap :m ; rml:joinCondition [ {test} ]")

    project.write("a.csv", "id,name,boss\n1,ada,\n2,bob,ADA\n")
    assert mapped(project, join("fn:equal")) == {"<2> <name> <1>"}
    assert "a join can only test whether a value of the child equals" in refusal(project, join("fn:notEqual"))


# Sources


@pytest.mark.parametrize(
    ("file", "content", "formulation", "present", "absent", "id"),
    [
        ("a.json", '{"a": [{"id": 1, "name": "Ada"}]}', "JSONPath", "$.a[*]", "$.optional[*]", "id"),
        ("a.json", '{"a": [{"id": 1, "name": "Ada"}]}', "JSONPath", "$.a[?@.id < 2]", "$.a.b[0]", "id"),
        ("a.xml", '<r><a id="1"><name>Ada</name></a></r>', "XPath", "/r/a", "/r/optional", "@id"),
        ("a.xml", '<r><a id="1"><name>Ada</name></a></r>', "XPath", "r/a", "//a[exists(b)]", "@id"),
    ],
)
def test_a_document_may_lack_what_an_iterator_or_reference_names(
    project, file, content, formulation, present, absent, id
):
    def source(iterator):
        return f'rml:source "{file}" ; rml:referenceFormulation ql:{formulation} ; rml:iterator "{iterator}"'

    project.write(file, content)
    lacking = names(source(absent), name=":n", id=id) + names(source(present), 'rml:reference "fax"', ":o", id)
    assert mapped(project, OLDER + names(source(present), id=id) + lacking) == NAMED
    misspelled = OLDER + names(source(present), 'rml:reference "Name"', id=id)
    with pytest.raises(DataError, match="No record has the field 'Name'"):
        mapped(project, misspelled)


def test_xpath_knows_the_namespaces_that_the_mapping_declares(project):
    project.write("a.xml", '<r xmlns="urn:d" xmlns:o="urn:o"><a id="1"><o:name>Ada</o:name></a></r>')
    source = """rml:source "a.xml" ; rml:iterator "/d:r/d:a" ; rml:referenceFormulation [
      a rml:XPathReferenceFormulation ;
      rml:namespace [ rml:namespacePrefix "d" ; rml:namespaceURL "urn:d" ],
                    [ rml:namespacePrefix "e" ; rml:namespaceURL "urn:o" ] ]"""
    assert mapped(project, CURRENT + names(source, 'rml:reference "e:name"', id="@id").replace("rr:", "rml:")) == NAMED


@pytest.mark.parametrize(
    ("dialect", "content"),
    [
        ('csvw:delimiter "|" ; csvw:encoding "windows-1252"', "id|name|é\n1|Ada|,\n".encode("cp1252")),
        ('csvw:quoteChar "\'"', b"id,name,x\n1,'Ada','5\", it''s'\n"),
        ('csvw:commentPrefix "#"', b"# a, b, c\nid,name\n#2,Bob\n1,Ada\n"),
        ("csvw:skipRows 1", b"id,name\nid,name\n1,Ada\n"),
    ],
)
def test_csv_dialects(project, dialect, content):
    project.write("a.csv", content)
    assert mapped(project, OLDER + names(f'rml:source [ csvw:url "a.csv" ; csvw:dialect [ {dialect} ] ]')) == NAMED


def tarred(compression, content=b"id,name\n1,Ada\n"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        entry = tarfile.TarInfo("export/a.csv")
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


@pytest.mark.parametrize("file", ["a.csv.gz", "a.tar.gz", "a.csv.tar.xz"])
def test_compressed_sources(project, file):
    content = tarred(file[-2:]) if ".tar." in file else gzip.compress(b"id,name\n1,Ada\n")
    project.write(file, content)
    assert mapped(project, OLDER + names(f'rml:source "{file}"')) == NAMED
    project.write(file, content[:-6])
    with pytest.raises(DataError, match="is not a whole"):
        project.run()


def test_a_source_is_found_beside_the_mapping_or_else_from_the_project(project):
    project.write("data/a.csv", "id,name\n1,Ada\n")
    turtle = OLDER + names('rml:source "data/a.csv"')
    assert mapped(project, turtle, "include/mappings/m.ttl") == NAMED
    project.write("include/mappings/data/a.csv", "id,name\n1,Bob\n")
    assert project.build() == {'<1> <name> "Bob"'}


def test_a_missing_source_is_not_asked_for_among_the_specs(project):
    project.write("include/specs/data.rml.ttl", OLDER + names('rml:source "files/a.csv"'))
    with pytest.raises(DataError, match=r"No file matches files/a\.csv"):
        project.run()


def test_several_files_join_and_extend_each_other_but_keep_their_own_names(project):
    project.write("a.csv", "id,name\n1,Ada\n")
    project.write("b.csv", "id,name\n2,Bob\n")
    project.write("m/a.ttl", OLDER + names() + names(name=":people"))
    project.write("m/b.ttl", OLDER + names('rml:source "b.csv"'))
    project.spec("data", kind="map", rml="m/*.ttl")
    both = NAMED | {'<2> <name> "Bob"'}
    assert project.build() == both
    definition = project.compile().definition(project.root)
    extension = """:people rr:predicateObjectMap [ rr:predicate :is ; rr:objectMap [ rr:parentTriplesMap :copy ] ] .
      :copy rml:logicalSource [ rml:source "../a.csv" ] ; rr:subjectMap [ rr:template "http://example.org/c{id}" ] ."""
    project.write("m/c.ttl", OLDER + extension)
    assert project.compile().definition(project.root) != definition
    assert project.build() == both | {"<1> <is> <c1>"}


def test_the_spec_redirects_a_source_or_a_folder(project):
    project.write("include/data/1.csv", "id;name\n1;Ada\n")
    project.write("include/data/2.csv", "id;name\n2;Bob\n")
    turtle = OLDER + names('rml:source "/srv/export/1.csv"')
    assert 'as in `redirect: {"/srv/export/": include/data/}`' in refusal(project, turtle)
    assert mapped(project, turtle, redirect={"/srv/export/": "include/data"}) == NAMED
    blank = turtle.replace('rr:template "http://example.org/{id}"', "rr:termType rr:BlankNode")
    quads = mapped(project, blank, redirect={"/srv/export/1.csv": "include/data/*.csv"})
    assert len({quad.split()[0] for quad in quads}) == 2
    told = refusal(project, OLDER + names(), redirect={"a.cvs": "b.csv"})
    assert "redirect.a.cvs: the mapping names no such source. Did you mean 'a.csv'?" in told


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("../outside.csv", "outside the project"),
        ("data/../../outside.csv", "outside the project"),
        ("file://{outside}", "outside the project"),
        ("{outside}", "outside the project"),
        (".env", "is hidden"),
        ("", "names no file"),
        ("/data/../outside.csv", "leads out of /data/"),
        ("s3://bucket/a.csv", "`redirect` it"),
        ("http://me:secret@127.0.0.1/a.csv", "holds a login"),
    ],
)
def test_a_mapping_reaches_only_the_visible_files_of_the_project(project, path, message):
    source = path.format(outside=project.root.parent / "outside.csv")
    told = refusal(project, OLDER + names(f'rml:source "{source}"'), redirect={"/data/": "."})
    assert message in told
    assert "secret" not in told


def test_a_mapping_fetches_only_from_allowed_hosts(project, http):
    host = http.url.removeprefix("http://")
    http.routes["/a.csv"] = lambda request: (200, {}, "id,name\n1,Ada\n")
    turtle = OLDER + names(f'rml:source "{http.url}/a.csv"')
    assert f"put `allow_hosts: [{host}]` in the spec" in refusal(project, turtle)
    assert not http.requests
    assert mapped(project, turtle, allow_hosts=[host]) == NAMED
    elsewhere = http.url.replace("127.0.0.1", "localhost")
    http.routes["/a.csv"] = lambda request: (302, {"Location": f"{elsewhere}/b.csv"}, "")
    with pytest.raises(QuadflowError, match="is not under `allow_hosts`"):
        project.run()
    assert {request.path for request in http.requests} == {"/a.csv"}


# Databases


def database(project, name, script):
    with closing(sqlite3.connect(project.root / f"{name}.db")) as connection:
        connection.executescript(script)
    project.connect(name, conn_type="sqlite", host=str(project.root / f"{name}.db"))


def test_r2rml_reads_the_spec_s_connection_with_natural_datatypes(project):
    database(project, "db", "CREATE TABLE t (id, name, size); INSERT INTO t VALUES (1, '', 80.25), (2, NULL, NULL)")
    turtle = """:m rr:logicalTable [ rr:tableName "\\"t\\"" ] ;
      rr:subjectMap [ rr:template "http://example.org/{ID}" ] ;
      rr:predicateObjectMap [ rr:predicate :p ; rr:objectMap [ rr:column "\\"name\\"" ], [ rr:column "size" ] ] .
      :n rr:logicalTable [ rr:sqlQuery "SELECT count(*) AS n FROM t;" ] ; rr:subject :all ;
      rr:predicateObjectMap [ rr:predicate :p ; rr:objectMap [ rr:column "n" ] ] ."""
    assert "it reads a database. Name an Airflow connection" in refusal(project, OLDER + turtle)
    expected = {'<1> <p> ""', '<1> <p> "8.025E1"^^<double>', '<all> <p> "2"^^<integer>'}
    assert mapped(project, OLDER + turtle, connection="db") == expected


def test_each_database_needs_its_connection_and_no_login_is_shown(project):
    def table(name, address):
        return names(f'rml:source [ d2rq:jdbcDSN "{address}" ; d2rq:password "secret" ] ; rr:tableName "t"', name=name)

    database(project, "a", "CREATE TABLE t AS SELECT 1 AS id, 'Ada' AS name")
    database(project, "b", "CREATE TABLE t AS SELECT 2 AS id, 'Bob' AS name")
    turtle = OLDER + table(":a", "jdbc:mysql://me:secret@one/db") + table(":b", "jdbc:mysql://two/db?password=secret")
    told = refusal(project, turtle, connection="a")
    assert '`connection: {"jdbc:mysql://one/db": NAME, "jdbc:mysql://two/db": NAME}`' in told
    connections = {"jdbc:mysql://one/db": "a", "jdbc:mysql://two/db": "b"}
    assert mapped(project, turtle, connection=connections) == NAMED | {'<2> <name> "Bob"'}


def test_a_mapping_that_is_a_spec_by_itself_is_told_where_keys_go(project):
    project.write("include/specs/data.rml.ttl", OLDER + names('rr:tableName "t"'))
    with pytest.raises(
        SpecError, match=r"`connection` .* in its place: \{kind: map, rml: include/mappings/data.rml.ttl"
    ):
        project.compile()


def test_a_table_s_name_is_only_a_name(project):
    turtle = OLDER + names('rr:tableName "t; DROP TABLE t"')
    assert "is not a table's name" in refusal(project, turtle, connection="db")


def test_a_password_in_a_mapping_is_not_shown_with_it():
    shown = redacted(':db d2rq:password "se\\"cret" ; d2rq:username "me" . :other d2rq:password "" ; :p "kept" .')
    assert shown == ':db d2rq:password "***" ; d2rq:username "me" . :other d2rq:password "***" ; :p "kept" .'


def test_classes_and_properties_are_checked_against_the_ontologies(project):
    project.write(
        "include/ontologies/o.ttl", "<http://example.org/names> a <http://www.w3.org/2002/07/owl#ObjectProperty> ."
    )
    assert "m.ttl:4: the ontology of <http://example.org/> has no property 'name'" in refusal(project, OLDER + names())
