"""A curator's work on mappings, in a real browser inside a real Airflow, down to what the dataset then holds."""

import json

import pytest
from playwright.sync_api import expect

from quadflow.airflow.launcher import LocalAirflow
from support.pages import button, card, field, file, link, second_tab, visit
from support.servers import wait_for

pytestmark = pytest.mark.slow

SERVICES = LocalAirflow.services
PLANT = """\
# What the plant sends us.
kind: map
sources: [inbox/*.csv]  # or uploads
prefixes: {ex: "http://example.org/", o: "http://example.org/o#"}
"""
ONTOLOGY = """@prefix : <http://example.org/o#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:Pump a owl:Class . :P1 a owl:DatatypeProperty ; rdfs:label "Control Room" . :speed a owl:DatatypeProperty ."""
SAVED = """\
kind: map
sources: [staff.csv]
prefixes: {ex: "http://example.org/"}
mappings:
  - name: person
    transformations:
      - node: ex:{id}  # The payroll's number.
        properties:
          ex:name: {field: name, apply: [upper]}
          ex:age: age
"""


def set_up(project):
    project.write("include/ontologies/plant.ttl", ONTOLOGY)
    project.spec("plant", PLANT)
    project.write("staff.csv", "id,name,age\n" + "".join(f"e{n},Ann {n},{20 + n}\n" for n in range(30)))
    project.spec("staff", SAVED)
    orders = [
        {"orderNumber": n, "ref": f"r{n}", "lines": [{"sku": f"s{(2 * n + k) % 50}", "qty": 1.5} for k in (0, 1)]}
        for n in range(60)
    ]
    project.write("orders.json", json.dumps(orders))
    project.spec("orders", kind="map", sources=["orders.json"])
    for name in ("staff", "orders"):
        project.run(name)


def quads_once(airflow, name, are_right):
    """The dataset's quads, as soon as a run has committed those that a test waits for."""

    def found():
        quads = airflow.project.quads(name) if airflow.project.dataset(name).current().exists else None
        return quads is not None and are_right(quads) and [quads]

    return wait_for(found, f"a commit of {name}", pause=0.5)[0]


def test_from_a_file_to_a_dataset_and_back_to_none_without_a_terminal(page, airflow):
    pages = visit(page)
    link(pages, "New spec from a file").click()
    rows = "Artikelnr;Größe;Preis\nA-1;groß;1.200\nA-2;klein;2.500\n".encode("cp1252")
    field(pages, "Choose files").set_input_files(file("Artikel.csv", rows))
    expect(field(pages, "Name of the spec")).to_have_value("artikel")
    button(pages, "Make the spec").click()

    # The first run starts by itself, and its failure names the file and the cause.
    expect(pages.get_by_role("alert")).to_contain_text("(uploads)/Artikel.csv")
    expect(pages.get_by_role("alert")).to_contain_text("is not utf-8 text")
    link(pages, "Open the log").click()
    expect(page.get_by_text("Artikel.csv").first).to_be_visible()
    page.go_back()
    link(pages.get_by_role("row", name="Artikel.csv"), "How it is read").click()
    expect(card(pages, "Records")).to_contain_text("is not utf-8 text")
    field(pages, "Encoding").select_option("windows-1252")
    field(pages, "Decimal mark").select_option(",")
    expect(card(pages, "Records")).to_contain_text("groß")
    button(pages, "Save").click()

    link(card(pages, "Needs a mapping (1)"), "Map it").click()
    expect(field(pages, "Identifier")).to_have_value("Artikelnr")
    expect(card(pages, "Preview").get_by_role("row", name="ex:artikel/A-1 ex:preis")).to_contain_text("1200")
    button(pages, "Save and enable").click()
    quads = quads_once(airflow, "artikel", bool)
    assert {'<artikel/A-1> <preis> "1200"^^<decimal>', '<artikel/A-2> <größe> "klein"'} < quads
    expect(card(pages, "Needs a mapping (0)")).to_be_visible()

    button(pages, "Remove with its quads").click()
    button(pages.get_by_role("dialog"), "Cancel").click()
    assert len(airflow.ask("api/mappings/artikel").json()["uploads"]) == 1
    button(pages, "Remove with its quads").click()
    button(pages, "Remove the file").click()
    assert quads_once(airflow, "artikel", lambda quads: not quads) == set()
    expect(pages.get_by_text("The dataset has no quads.")).to_be_visible()


def test_work_on_a_draft_outlasts_a_failed_poll_a_reload_and_another_tab(page, airflow):
    airflow.dag("plant")
    pages = visit(page, "spec/plant/mapping")
    rows = "id;control_room;rpm\np1;North;900\np2;South;1450\nspare;;0\n"
    field(pages, "Upload files").set_input_files([file("notes.exe", "x"), file("pumps.csv", rows)])
    expect(card(pages, "Uploads").get_by_role("alert")).to_contain_text("notes.exe was not uploaded")
    link(card(pages, "Needs a mapping (1)"), "Map it").click()
    expect(field(pages, "Class")).to_have_value("o:Pump")
    expect(field(pages, "Property for control_room")).to_have_value("o:P1")
    field(pages, "Property for rpm").fill("o:sped")
    expect(card(pages, "Preview")).to_contain_text("Did you mean 'speed'?")
    expect(button(pages, "Save and enable")).to_be_disabled()
    field(pages, "Property for rpm").fill("o:speed")
    button(pages, "Add a condition").click()
    choices = {"Type of rpm": "xsd:double", "Tested field": "rpm", "Test": "greater_than"}
    for label, value in choices.items():
        field(pages, label).select_option(value)
    field(pages, "Value").fill("0")

    def is_as_it_was_left():
        for label, value in (choices | {"Value": "0", "Property for rpm": "o:speed"}).items():
            expect(field(pages, label)).to_have_value(value)

    page.route("**/quadflow/api/**", lambda route: route.abort())
    expect(pages.get_by_role("alert").first).to_contain_text("Airflow does not answer")
    is_as_it_was_left()
    page.unroute("**/quadflow/api/**")
    link(pages, "Contents").click()
    page.go_back()
    is_as_it_was_left()
    page.reload()
    is_as_it_was_left()

    _, other = second_tab(page, page.url.partition("#/")[2])
    expect(field(other, "Property for rpm")).to_have_value("ex:rpm")
    button(other, "Save and enable").click()
    quads_once(airflow, "plant", lambda quads: "<pump/spare> a <o#Pump>" in quads)
    expect(pages.get_by_text("ok", exact=True)).to_be_visible()
    button(pages, "Save and enable").click()
    expect(pages.get_by_role("alert")).to_contain_text("changed meanwhile")
    is_as_it_was_left()
    button(pages, "Save mine anyway").click()
    quads = quads_once(airflow, "plant", lambda quads: "<pump/spare> a <o#Pump>" not in quads)
    assert '<pump/p2> <o#speed> "1450"^^<double>' in quads and len(quads) == 8
    text = (airflow.project.root / "include/specs/plant.yaml").read_text()
    assert text.startswith(f"{PLANT}mappings:\n") and text.count("- name: pump") == 1


def test_edges_and_inner_nodes_follow_a_nodes_identifier(page, airflow):
    airflow.dag("orders")
    pages = visit(page, "spec/orders/mapping")
    link(pages, "Map it").click()
    expect(card(pages, "Preview")).to_contain_text("60 ex:Order, 120 ex:Line")
    field(card(pages, "Node ex:Order"), "Identifier").select_option("ref")
    field(pages, "Type of lines[].qty").select_option("xsd:integer")
    expect(card(pages, "Preview")).to_contain_text("60 bad values would stop the run")
    button(pages, "Save and enable").click()
    expect(pages.get_by_role("dialog")).to_contain_text("load nothing")
    page.keyboard.press("Escape")
    field(pages, "Type of lines[].qty").select_option("xsd:decimal")
    expect(card(pages, "Preview")).not_to_contain_text("bad values")
    button(pages, "Save and enable").click()
    quads = quads_once(airflow, "orders", bool)
    edges = [quad.split() for quad in quads if " <lines> " in quad]
    assert len(edges) == 120 and ["<order/r1>", "<lines>", "<order/r1/line/s2>"] in edges
    assert all(f"{order} a <Order>" in quads and f"{line} a <Line>" in quads for order, _, line in edges)


def test_a_saved_mapping_is_changed_and_deleted_and_a_loss_is_confirmed(page, airflow):
    airflow.dag("staff")
    spec, pages = airflow.project.root / "include/specs/staff.yaml", visit(page, "spec/staff/mapping")
    link(pages, "Edit").click()
    expect(card(pages, "Preview")).to_contain_text("ANN 0")
    field(pages, "Type of age").select_option("xsd:integer")
    expect(card(pages, "Preview")).to_contain_text("xsd:integer")
    button(pages, "Save and enable").click()
    assert '<e0> <name> "ANN 0"' in quads_once(airflow, "staff", lambda quads: '<e0> <age> "20"^^<integer>' in quads)
    assert spec.read_text() == SAVED.replace("ex:age: age", "ex:age: {field: age, type: 'xsd:integer'}")

    airflow.finished("staff", 1)
    airflow.project.write("staff.csv", "id,name,age\ne0,Ann 0,20\n")
    button(pages, "Run now").dblclick()
    expect(pages.get_by_role("alert")).to_contain_text("has shrunk from 30 records to 1")
    expect(pages.get_by_role("alert")).not_to_contain_text("--allow-shrink")
    assert len(airflow.runs("staff")) == 2 and len(airflow.project.quads("staff")) == 60
    button(pages, "The loss is right").click()
    button(pages, "Accept the loss").click()
    quads_once(airflow, "staff", lambda quads: len(quads) == 2)

    button(pages, "Delete").click()
    button(pages, "Delete the mapping").click()
    expect(pages.get_by_text("are held, and keep their quads")).to_be_visible()
    expect(card(pages, "Needs a mapping (1)")).to_be_visible()
    assert "person" not in spec.read_text() and len(airflow.project.quads("staff")) == 2
    expect(pages.get_by_role("main")).not_to_contain_text("quadflow shapes")
