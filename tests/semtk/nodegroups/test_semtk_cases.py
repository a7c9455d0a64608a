"""SemTK's own cases of ingestion and SELECT, with the results that its tests state."""

import csv
import re
from dataclasses import replace

import pytest

from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.generators.ingestion import CAUSE, NUMBER, PrecheckError
from quadflow.generators.tables import read_file
from quadflow.semtk.nodegroups.constraints import constrained
from quadflow.semtk.nodegroups.reading import NodegroupStore
from support.needs import corpus
from support.semtk import Graph, table

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def nodegroup(name):
    return NodegroupStore(corpus("semtk/cases")).get(f"{name}.json")


def rows_of(name):
    return read_file(InputFile(f"{name}.csv", corpus(f"semtk/cases/{name}.csv")))


def masked(rows):
    old = "http://semtk.research.ge.com/generated#"
    return [[UUID.sub("<UUID>", cell or "").replace(old, "uri://semtk#") for cell in row] for row in rows]


class Case(Graph):
    def load(self, name, rows=None):
        self.ingest(nodegroup(name), rows_of(rows or name) if isinstance(rows, str | None) else rows)
        return self

    def errors(self, name, rows):
        with pytest.raises(PrecheckError) as caught:
            self.load(name, rows)
        return caught.value.table

    def ask(self, name):
        return self.select(replace(nodegroup(name), limit=0))

    def expect(self, name, results, size):
        with corpus(f"semtk/cases/{results}.csv").open(encoding="utf-8") as file:
            header, *wanted = filter(None, csv.reader(file))
        found = self.ask(name)
        assert found.columns == header
        assert masked(found.rows()) == masked(wanted)
        assert found.height == size


@pytest.fixture
def case(project):
    def start(ontology):
        project.write("include/ontologies/model.owl", corpus(f"semtk/cases/{ontology}.owl").read_bytes())
        return Case(project.root)

    return start


def test_batteries(case):
    graph = case("sampleBattery")
    for rows in ["sampleBattery", "sampleBatteryManySpaces"]:
        assert rows_of(rows).height == 4
        graph.load("sampleBattery", rows).expect("sampleBattery", "sampleBatteryResults", 4)
    assert "whiteish-yellow" in graph.errors("sampleBattery", "sampleBatteryBadColor")[CAUSE].item()


def test_validator(case):
    name, rows = "sampleBattery_ValidateDateRed", rows_of("sampleBatteryNonAscii")
    graph = case("sampleBattery").load(name, rows)
    assert graph.ask(name).rows() == [("BatteryName", "cell-micron-μm")]
    with pytest.raises(DataError, match="no column 'color'"):
        graph.load(name, rows.drop("color"))
    assert (
        "'FAIL' does not match 'red'" in graph.errors(name, rows.with_columns(color=table("c", "FAIL")["c"]))[CAUSE][0]
    )


def test_transforms(case):
    graph = case("testTransforms").load("testTransforms")
    assert len(graph.triples) + graph.ontologies.rows.unique().height == 147
    graph.load("testTransforms", table("cell,size in,lot,material,guy,treatment", "abcde_test,,,,,"))
    assert any(cell.endswith("Cell_abcdE_tEst") for cell in graph.ask("testTransforms")["Cell"])


def test_booleans(case):
    good = table("Happy,name", *(f"{word},{word}" for word in ["true", "TRUE", "tRuE", "false", "False"]))
    graph = case("SimpleBoolean").load("SimpleBoolean", good)
    assert sorted(graph.ask("SimpleBoolean")["Happy"]) == ["false"] * 2 + ["true"] * 3
    bad = table("Happy,name", *(f"{word},x" for word in ["t", "1", "Yes", "frog"]))
    assert graph.errors("SimpleBoolean", bad)[NUMBER].to_list() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("variable", "operator", "keeps", "drops"),
    [
        ("?title", "REGEX", "e", "z"),
        ("?title", "NOTMATCHES", "unknown", "Ingested"),
        ("?pages", "MATCHES", 300, 301),
        ("?pages", "GREATERTHAN", 10, 300),
        ("?price", "MATCHES", 30.99, 31),
        ("?publishDate", "MATCHES", "1963-03-03", "1963-03-04"),
        ("?publishDate", "GREATERTHAN", "1960-01-01", "1970-01-01"),
    ],
)
def test_books(case, variable, operator, keeps, drops):
    graph = case("book").load("book")
    graph.expect("book", "bookResults", 1)
    for operand, size in [(keeps, 1), (drops, 0)]:
        constraints = [{"SparqlID": variable, "Operator": operator, "Operands": [operand]}]
        assert graph.select(constrained(nodegroup("book"), constraints, graph.schema)).height == size


def test_chains(case):
    graph = case("chain").load("chain")
    shapes = {"chain": (2, 4), "chain_optional": (9, 2), "chain_optional_prop": (2, 2), "chain_minus": (3, 2)}
    assert {name: graph.ask(name).shape for name in shapes} == shapes
    assert graph.ask("chainUnionProperties").height == 2
    graph.expect("chain_count_links", "chain_count_links_results", 2)


@pytest.mark.parametrize(
    ("mode", "sizes"), [("required", [6, 19, 10, 15, 6]), ("optional", [9, 19, 13, 15, 9]), ("minus", [3, 0, 3, 0, 3])]
)
@pytest.mark.parametrize("reverse", [False, True])
def test_qualifiers(case, mode, sizes, reverse):
    graph, plain = case("chain").load("chain"), nodegroup("chain_link")
    links = [replace(plain.links[0], mode=mode, reverse=reverse, qualifier=mark) for mark in ["", "*", "+", "?", "^"]]
    assert [graph.select(replace(plain, links=(link,))).height for link in links] == sizes


def test_loops(case):
    graph = case("chain").load("chain_loop_noLookup", "chain_loop_data")
    assert [graph.ask(name).height for name in ["chain_loop_noLookup", "chain_loop_count_links"]] == [3, 6]


def test_subproperties(case):
    graph = case("AnimalSubProps").load("animalSubPropsCats")
    assert graph.ask("animalSubPropsCats").height == 6
    graph.load("animalSubPropsTigers")
    names = ["animalQuery", "animalQueryCat", "animalSubPropsCatHasChildAnimal", "animalSubPropsCatNItemUnion"]
    assert [graph.ask(name).height for name in names] == [12, 10, 6, 2]


@pytest.fixture
def first_four(case):
    return case("loadTestDuraBattery").load("loadTestDuraBattery", "loadTestDuraBatteryFirst4Data")


def test_pruning(first_four):
    first_four.expect("loadTestDuraBattery", "loadTestDuraBatteryFirst4Results", 4)


def test_lookup_that_creates(first_four):
    first_four.load("loadTestLookupCreate", "loadTestLookupCreateData")
    first_four.expect("loadTestLookupCreate", "loadTestLookupCreateResults", 8)


def test_lookup_by_other_nodes(first_four):
    name = "loadTestDuraBatteryLookXNodes"
    first_four.load(name, f"{name}Data").expect(name, f"{name}Results", 4)


def test_lookups_with_blanks(case):
    name = "loadTestLookupPruneBlanks"
    case("loadTestDuraBattery").load(name).load(name).expect(name, f"{name}Results", 3)


def test_subtypes(case):
    name = "loadTestDuraBatterySubtype"
    graph = case("loadTestDuraBattery").load(name)
    graph.expect(name, f"{name}Results", 4)
    for subtype, cause in [("Battery", "several"), ("Schmattery", "subclasses"), ("Cell", "subclasses")]:
        assert cause in graph.errors(name, table("subtype,id", f"{subtype},id1"))[CAUSE].item()


def test_lookup_that_must_find(case):
    name, graph = "lookupBatteryIdAddDesc", case("loadTestDuraBattery")
    assert graph.errors(name, f"{name}ShortData").height == 20
    graph.load("loadTestDuraBattery", "loadTestDuraBatteryShortData").load(name, f"{name}ShortData")
    graph.expect(name, f"{name}ShortResults", 20)


def test_lookup_of_a_subclass(case):
    graph = case("Pet").load("pet_ingest_cat_info", "pet_cat_info").load("pet_ingest_pet_nicknames", "pet_nicknames")
    graph.expect("pet_ingest_pet_nicknames", "pet_nickname_results", 2)


def test_named_datatype(case):
    name = "datatype_dal_ingest"
    graph = case("datatype_dal").load(name)
    graph.expect(name, name, 3)
    assert "'a' is not a valid int" in graph.errors(name, f"{name}_fail")[CAUSE].item()
    assert "is not at most 9" in graph.errors(name, table("dal,num,dal_0,num_0", "10,1,1,1"))[CAUSE].item()


def test_many_rows(case):
    case("loadTest").load("loadTest", "loadTestData").expect("loadTest", "loadTestResults", 1998)
