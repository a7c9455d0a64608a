import csv
import io

import pytest

from quadflow.errors import DataError, SpecError, UsageError


def value_of(project, cell, value, **keys):
    project.write("a.csv", f'id,v\na,"{cell}"\n')
    project.mapping(["a.csv"], {"node": "ex:{id}", "properties": {"ex:v": {"field": "v", **value}}}, **keys)
    return sorted(quad.removeprefix("<a> <v> ").partition("^^")[0].strip('"') for quad in project.build())


@pytest.mark.parametrize(
    ("cell", "functions", "expected"),
    [
        ("Größe", ["upper"], ["GRÖSSE"]),
        ("A; b ;;C", [{"split": ";"}, "lower"], ["a", "b", "c"]),
        ("a.b", [{"replace": [".", "$0"]}], ["a$0b"]),
        ("ab 21", [{"regex": [r"[a-z]+( )([0-9]+)", "$1$2st"]}, "trim"], ["21st"]),
        ("a5", [{"regex": ["a(?<n>[0-9])", "$$${n} $0 $1 $"]}], ["$5 a5 5 $"]),
        ("a", [{"regex": ["a", "<$0>"]}], ["<a>"]),
        ("31.1.24", [{"date": "%d.%m.%y"}], ["2024-01-31"]),
        ("m", [{"table": {"m": "metre"}}], ["metre"]),
        ("x", [{"table": {"m": "metre", "*": "other"}}], ["other"]),
        ("-", [{"table": {"-": None}}], []),
        ("", [{"default": "none"}], ["none"]),
    ],
)
def test_functions(project, cell, functions, expected):
    assert value_of(project, cell, {"apply": functions}) == expected


@pytest.mark.parametrize(
    ("datatype", "cell", "keys", "expected"),
    [
        ("integer", "12.0", {}, "12"),
        ("integer", "1 234 567", {}, "1234567"),
        ("integer", "1,234", {"decimal": "."}, "1234"),
        ("integer", "−１２", {}, "-12"),
        ("decimal", "1.234,5", {}, "1234.5"),
        ("decimal", "1,234", {"decimal": ","}, "1.234"),
        ("decimal", "1.234", {"decimal": ","}, "1234"),
        ("decimal", "1.25E-2", {}, "0.0125"),
        ("double", "-Infinity", {}, "-INF"),
        ("boolean", "YES", {}, "true"),
        ("date", "31 Jan 2024", {}, "2024-01-31"),
        ("date", "March 3rd, 2024", {}, "2024-03-03"),
        ("date", "3.4.2024", {}, "2024-04-03"),
        ("date", "3/4/2024", {"dates": "month-first"}, "2024-03-04"),
        ("date", "2024/1/31 00:00:00", {}, "2024-01-31"),
        ("dateTime", "1/31/2024 12:05 AM +0100", {}, "2024-01-31T00:05:00+01:00"),
        ("dateTime", "44650.36991", {"dates": "serial"}, "2022-03-30T08:52:40"),
        ("time", "1:30 pm", {}, "13:30:00"),
    ],
)
def test_values_as_people_write_them(project, datatype, cell, keys, expected):
    assert value_of(project, cell, {"type": f"xsd:{datatype}"}, **keys) == [expected]


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        *[({"type": "xsd:integer"}, cell) for cell in ["12.5", "1.000", "10²", "1.23457E+11", "1,23,456", "1e999999"]],
        *[({"type": "xsd:date"}, cell) for cell in ["2023-02-29", "45000", "2024-01-31 08:00", "1/2/24", "31/31/2024"]],
        ({"type": "xsd:byte"}, "200"),
        ({"apply": {"table": {"m": "metre"}}}, "x"),
        ({"apply": {"date": "%Y"}}, "x"),
        ({"required": True}, ""),
        ({"language": "{v}"}, "not a tag"),
    ],
)
def test_bad_values(project, value, cell):
    with pytest.raises(DataError, match="a.csv, row 2, column 'v'"):
        value_of(project, cell, value)


def test_null_values_are_opt_in(project):
    assert value_of(project, "n/a", {"type": "xsd:integer"}, null_values=["n/a"]) == []


def test_a_json_number_is_never_read_with_a_decimal_comma(project):
    project.write("a.json", '[{"id":"a","v":1.234},{"id":"b","v":"1.234"},{"id":"c","v":["1,5","1,5"]}]')
    project.mapping(["a.json"], {"node": "ex:{id}", "properties": {"ex:v": {"field": "v", "type": "xsd:decimal"}}})
    assert project.build() == {f'<{s}> <v> "{v}"^^<decimal>' for s, v in [("a", "1.234"), ("b", "1234"), ("c", "1.5")]}


def test_nor_is_a_number_that_a_function_hands_on_or_takes_from_the_spec(project):
    project.write("a.json", '[{"id":"a","v":1.234},{"id":"b","v":"1.125"},{"id":"c","v":null}]')
    functions = {"default": {"default": "1.125"}, "trim": "trim", "table": {"table": {"1.234": "2.125", "*": "2,5"}}}
    properties = {f"ex:{name}": {"field": "v", "apply": one, "type": "xsd:decimal"} for name, one in functions.items()}
    project.mapping(["a.json"], {"node": "ex:{id}", "properties": properties}, decimal=",")
    assert {quad.removesuffix("^^<decimal>") for quad in project.build()} == {
        *('<a> <default> "1.234"', '<a> <trim> "1.234"', '<a> <table> "2.125"'),
        *('<b> <default> "1125"', '<b> <trim> "1125"', '<b> <table> "2.5"'),
        '<c> <default> "1.125"',
    }


@pytest.mark.parametrize(
    ("test", "passing"),
    [
        ({"equals": "12345678901234567891"}, "a"),
        ({"equals": 7}, "c"),
        ({"equals": "007"}, "d"),
        ({"equals": True}, "e"),
        ({"matches": "^[0-9]{4}-"}, "f"),
        ({"not_in": ["007", "TRUE"], "contains": "7"}, "abc"),
        ({"exists": False}, "g"),
    ],
)
def test_conditions(project, test, passing):
    cells = ["12345678901234567891", "12345678901234567892", "7.0", "007", "TRUE", "2024-05-06", ""]
    project.write("a.csv", "id,v\n" + "".join(f"{name},{cell}\n" for name, cell in zip("abcdefg", cells, strict=True)))
    project.mapping(["a.csv"], {"node": "ex:{id}", "class": "ex:T", "when": {"field": "v", **test}})
    assert project.build() == {f"<{name}> a <T>" for name in passing}


def test_ordering_reads_dates_and_refuses_what_is_no_number(project):
    project.write("a.csv", "id,v\na,31/01/2024\nb,2024-02-01T00:30:00+01:00\nc,01/02/2024\n")
    project.mapping(["a.csv"], {"node": "ex:{id}", "class": "ex:T", "when": {"field": "v", "less_than": "2024-02-01"}})
    assert project.build() == {"<a> a <T>", "<b> a <T>"}
    project.mapping(
        ["a.csv"], {"node": "ex:{id}", "class": "ex:T", "when": {"field": "v", "equals": "2024-01-31T00:00"}}
    )
    assert project.build() == {"<a> a <T>"}
    project.mapping(["a.csv"], {"node": "ex:{id}", "class": "ex:T", "when": {"field": "v", "less_than": 5}})
    with pytest.raises(DataError, match="row 2, column 'v'"):
        project.run()


@pytest.mark.parametrize(
    ("action", "kept"), [("skip-value", {"<a> a <T>", "<a> <by> <x>", "<b> a <T>"}), ("skip-record", {"<b> a <T>"})]
)
def test_skipped_values_are_listed_and_stay_text_in_a_spreadsheet(project, action, kept):
    project.write("a.csv", "id,n,by\na,=1+1,x\nb,,\n")
    node = {"node": "ex:{id}", "class": "ex:T", "properties": {"ex:n": {"field": "n", "type": "xsd:integer"}}}
    project.mapping(["a.csv"], node, {"edge": "ex:by", "from": "ex:{id}", "to": "ex:{by}"}, on_error=action)
    assert project.build() == kept
    (row,) = csv.DictReader(io.StringIO(project.invoke("rejects", "data").stdout))
    assert list(row.values()) == ["a.csv", "row 2", "n", "'=1+1", "is not a valid xsd:integer", action]


def test_whole_iris_graphs_and_classes_from_fields(project):
    project.write("a.csv", "id,home,kind\na,https://example.com/a/b?c#d,Pump\n")
    node = {
        "node": "ex:{id}",
        "class": "ex:{kind}",
        "graph": "ex:g/{kind}",
        "properties": {"ex:home": {"iri": "{home}"}},
    }
    project.mapping(["a.csv"], node)
    assert project.build() == {"<a> a <Pump> <g/Pump>", "<a> <home> <https://example.com/a/b?c#d> <g/Pump>"}
    project.write("a.csv", "id,home,kind\na,a:b> <a:c,Pump\n")
    with pytest.raises(DataError, match="not a valid IRI"):
        project.run()


def test_an_edge_carries_its_properties_on_a_statement(project):
    project.write("a.csv", "a,b,km\nx,y,5\nx,y,6\n")
    edge = {"edge": "ex:road", "from": "ex:{a}", "to": "ex:{b}", "properties": {"ex:km": "km"}}
    project.mapping(["a.csv"], edge | {"id": "ex:r{km}"})
    about = ["a <rdf:Statement>", "<rdf:subject> <x>", "<rdf:predicate> <road>", "<rdf:object> <y>"]
    assert project.build() == {
        "<x> <road> <y>",
        *(f"<r{km}> {rest}" for km in "56" for rest in [*about, f'<km> "{km}"']),
    }
    project.mapping(["a.csv"], edge)
    assert len({quad.split()[0] for quad in project.build() if "<km>" in quad}) == 2


def test_each_property_of_an_edge_has_blank_nodes_of_its_own(project):
    project.write("a.csv", "a,b\nx,y\n")
    properties = {"ex:a": {"list": "a"}, "ex:b": {"list": "b"}, "ex:c": {"iri": "_:"}, "ex:d": {"iri": "_:"}}
    project.mapping(["a.csv"], {"edge": "ex:road", "from": "ex:{a}", "to": "ex:{b}", "properties": properties})
    assert len({term for quad in project.build() for term in quad.split() if term.startswith("_:")}) == 5


def test_required_and_optional_apply_to_the_field_of_a_lookup(project):
    def build(record, **keys):
        project.write("a.json", [{"id": "a", **record}])
        boss = {"lookup": {"property": "ex:name", "field": "boss"}, **keys}
        project.mapping(["a.json"], {"node": "ex:{id}", "properties": {"ex:name": "id", "ex:boss": boss}})
        return project.build()

    assert build({}, optional=True) == {'<a> <name> "a"'}
    assert "<a> <boss> <a>" in build({"boss": "a"}, required=True)
    for blank in (None, " "):
        with pytest.raises(DataError, match="field 'boss': it has no value, but is required"):
            build({"boss": blank}, required=True)


def test_values_of_one_list_are_not_mixed_between_its_nodes(project):
    project.write("a.json", [{"parts": [{"sn": "A", "kg": 1}, {"sn": "B", "kg": 2}]}])
    node = {"node": "ex:{parts.sn}", "properties": {"ex:kg": "parts.kg"}}
    project.mapping(["a.json"], node)
    with pytest.raises(DataError, match="under `each`"):
        project.run()
    project.mapping(["a.json"], node | {"each": "parts"})
    assert project.build() == {'<A> <kg> "1"', '<B> <kg> "2"'}


@pytest.mark.parametrize(
    "transformation",
    [
        {"node": "ex:a", "properties": {"ex:p": {"field": "l.t", "language": "{l.g}"}}},
        {"edge": "ex:p", "from": "ex:a", "to": "ex:{l.t}", "properties": {"ex:q": "l.g"}},
        {
            "node": {"iri": "ex:{s}", "apply": {"split": ";"}},
            "properties": {"ex:p": {"field": "s", "apply": {"split": ";"}}},
        },
    ],
)
def test_no_other_pairs_are_mixed_either(project, transformation):
    project.write("a.json", [{"l": [{"t": "pump", "g": "en"}, {"t": "Pumpe", "g": "de"}], "s": "a;b"}])
    project.mapping(["a.json"], transformation)
    with pytest.raises(DataError, match="belong in pairs"):
        project.run()


def test_a_typo_in_a_test_for_existence_or_in_a_lookup_is_an_error(project):
    project.write("a.csv", "id,name\na,x\n")
    project.write("b.csv", "id\nb\n")
    node = {"node": "ex:{id}", "class": "ex:T"}
    project.mapping(["*.csv"], node | {"when": {"field": "name", "exists": True}})
    assert project.build() == {"<a> a <T>"}
    project.mapping(["*.csv"], node | {"when": {"field": "nmae", "exists": True}})
    with pytest.raises(DataError, match="Did you mean 'name'"):
        project.run()
    lookup = {"lookup": {"property": "ex:nmae", "field": "id", "optional": True}}
    project.mapping(["*.csv"], node | {"properties": {"ex:name": "id", "ex:same": lookup}})
    with pytest.raises(UsageError, match="no mapping states"):
        project.run()


@pytest.mark.parametrize("keys", [{"less_than": "2024-02-30"}, {"equals": "x", "apply": {"date": "%d%d"}}])
def test_impossible_dates_and_formats_are_spec_errors(project, keys):
    project.mapping(["a.csv"], {"node": "ex:a", "class": "ex:T", "when": {"field": "v", **keys}})
    with pytest.raises(SpecError, match="date"):
        project.compile()


def test_an_object_is_not_a_value(project):
    project.write("a.json", [{"id": "a", "spec": {"kg": 1}}])
    project.mapping(["a.json"], {"node": "ex:{id}", "properties": {"ex:spec": "spec"}})
    with pytest.raises(DataError, match="field 'spec': it is an object"):
        project.run()


@pytest.mark.parametrize(
    ("options", "result"),
    [
        ({}, "row 3, column 'at': 'South' matches more than one(.|\n)*row 4, column 'at': 'West' matches no node"),
        ({"many": True, "optional": True}, {"<p1> <in> <n>", "<p2> <in> <s1>", "<p2> <in> <s2>"}),
    ],
)
def test_lookups_in_another_dataset(project, options, result):
    project.write(
        "sites.ttl", '@prefix : <http://example.org/> . :n a :Site; :name "North"@en . :other :name "North" .'
    )
    project.write(
        "more.ttl", '@prefix : <http://example.org/> . :s1 a :Site; :name "South" . :s2 a :Site; :name "South" .'
    )
    project.spec("sites", kind="map", sources=["*.ttl"])
    project.run("sites")
    project.write("a.csv", "id,at\np1,North\np2,South\np3,West\np4,\n")
    lookup = {"class": "ex:Site", "property": "ex:name", "field": "at", "dataset": "sites", **options}
    project.mapping(["a.csv"], {"edge": "ex:in", "from": "ex:{id}", "to": {"lookup": lookup}})
    if isinstance(result, str):
        with pytest.raises(DataError, match=result):
            project.run()
        return
    assert project.build() == result
    project.write("more.ttl", '@prefix : <http://example.org/> . :w a :Site; :name "West" .')
    project.run("sites")
    assert project.build() == {"<p1> <in> <n>", "<p3> <in> <w>"}


@pytest.mark.parametrize("apply", [{"table": {"hydro": "Hydor", "wind": ""}}, {"default": "Hydor"}])
def test_a_class_that_a_template_spells_out_is_checked_against_the_ontology(project, apply):
    project.write("include/ontologies/o.ttl", "<http://example.org/Hydro> a <http://www.w3.org/2002/07/owl#Class> .")
    project.mapping("a.csv", {"node": "urn:x:{id}", "properties": {"rdf:type": {"iri": "ex:{t}", "apply": apply}}})
    with pytest.raises(SpecError, match=r"\A[^\n]* has no class 'Hydor'\. Did you mean 'Hydro'\?\Z"):
        project.compile()


def test_terms_are_checked_against_an_ontology_that_defines_their_namespace(project):
    ontology = """@prefix : <http://example.org/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
        : a owl:Ontology . :Pump a owl:Class . :speed a owl:DatatypeProperty .
        <http://purl.org/dc/terms/title> a owl:AnnotationProperty ."""
    project.write("include/ontologies/plant.ttl", ontology)
    properties = {"ex:sped": "a", "ex:Pump": "a", "ex:speed": "a", "dcterms:created": "a"}
    project.mapping(["a.csv"], {"node": "ex:{id}", "class": "ex:Pumps", "properties": properties})
    with pytest.raises(SpecError) as caught:
        project.compile()
    found = [(problem.key.rpartition("].")[2], problem.message[-22:].strip()) for problem in caught.value.problems]
    assert [key for key, _ in found] == ["class", "properties.ex:sped", "properties.ex:Pump"]
    assert "Did you mean 'speed'?" in str(caught.value) and "as a class, not as a property" in str(caught.value)
    assert "<http://example.org/Pump>" in project.invoke("export", "ontologies").stdout


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"greater_than": "1,5"}, "compared as text"),
        ({"less_than": "31.01.2024"}, "compared as text"),
        ({"equals": "x", "apply": {"date": "%d.%m."}}, "has no year"),
        ({"equals": "x", "apply": {"date": "%d/%M/%Y"}}, "no month"),
    ],
)
def test_what_would_give_a_wrong_order_or_date_is_a_spec_error(project, keys, message):
    project.mapping(["a.csv"], {"node": "ex:a", "class": "ex:T", "when": {"field": "v", **keys}})
    with pytest.raises(SpecError, match=message):
        project.compile()
