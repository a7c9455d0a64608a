"""A person's way through the pages, in a real browser inside a real Airflow."""

import re

import pytest
from playwright.sync_api import expect

from support.things import VALUES, federate, serve, value

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
PLANT = """\
# What the plant sends us.
kind: map
sources: [inbox/*.csv]  # or uploads
missing: keep
prefixes: {ex: "http://example.org/", o: "http://example.org/o#"}
"""
ONTOLOGY = """@prefix : <http://example.org/o#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:Pump a owl:Class . :P1 a owl:DatatypeProperty ; rdfs:label "Control Room" . :speed a owl:DatatypeProperty ."""


def set_up(project):
    project.write("include/ontologies/plant.ttl", ONTOLOGY)
    project.spec("plant", PLANT)
    project.spec("broken", "kind: map\nsorces: []\n")
    project.spec("hostile", kind="map", sources=["hostile/*.ttl"], description=MARKUP)
    for label in ("Old", MARKUP):
        turtle = (
            f'<javascript:alert(3)> a <javascript:alert(4)> ; <a:label> "{label}" ; <a:see> <javascript:alert(5)> .'
        )
        project.write("hostile/<img src=x onerror=alert(6)>.ttl", turtle)
        project.run("hostile")
    for side, names in {"left": ["Anna Berg", MARKUP], "right": ["Anna Berg", "Anne Berg", f"{MARKUP}!"]}.items():
        project.write(f"{side}.nt", "".join(f'<{side}:{n}> <a:name> "{name}" .\n' for n, name in enumerate(names)))
    sides = {"source": {"file": "left.nt"}, "target": {"file": "right.nt"}}
    project.spec(
        "same", kind="link", **sides, rule={"metric": "levenshtein", "path": "<a:name>"}, threshold=0.8, accept=1
    )
    project.run("same")


def open_pages(page):
    page.get_by_role("link", name="Knowledge graphs").click()
    return page.frame_locator("iframe")


def card(pages, title):
    return pages.get_by_role("region", name=title)


def test_upload_a_new_shape_map_it_see_it_load_and_query_it(page, airflow):
    airflow.dag("plant")
    pages = open_pages(page)
    expect(card(pages, "Needs attention")).to_contain_text("Did you mean 'sources'?")
    pages.get_by_role("link", name="plant", exact=True).click()
    expect(pages.get_by_text("Nothing is here until the first run")).to_be_visible()
    pages.get_by_role("link", name="Type mapping").click()
    rows = b"id;control_room;rpm\np1;North;900\np2;South;1450\nspare;;0\n"
    pages.get_by_label("Upload files").set_input_files({"name": "pumps.csv", "mimeType": "text/csv", "buffer": rows})
    card(pages, "Needs transformations (1)").get_by_role("link", name="Map it").click()

    expect(pages.get_by_label("Class", exact=True)).to_have_value("o:Pump")
    expect(pages.get_by_label("Property for control_room")).to_have_value("o:P1")
    pages.get_by_label("Property for rpm").fill("o:sped")
    expect(card(pages, "Preview")).to_contain_text("Did you mean 'speed'?")
    expect(pages.get_by_role("button", name="Enable")).to_be_disabled()
    pages.get_by_label("Property for rpm").fill("o:speed")
    expect(card(pages, "Preview")).to_contain_text("ex:pump/spare")
    pages.get_by_role("button", name="Add a condition").click()
    pages.get_by_label("Tested field").select_option("rpm")
    pages.get_by_label("Test", exact=True).select_option("greater_than")
    pages.get_by_label("Value", exact=True).fill("0")
    expect(card(pages, "Preview")).to_contain_text("8 triples")

    # Someone else edits the spec meanwhile. The first try saves nothing, and the second keeps both changes.
    spec = airflow.project.spec("plant", f"{PLANT}# Edited by hand.\n")
    pages.get_by_role("button", name="Enable").click()
    expect(pages.get_by_role("alert")).to_contain_text("changed meanwhile")
    assert "mappings" not in spec.read_text()
    pages.get_by_role("button", name="Enable").click()
    expect(card(pages, "Needs transformations (0)")).to_be_visible()
    assert spec.read_text().startswith(f"{PLANT}# Edited by hand.\nmappings:\n")

    pages.get_by_role("link", name="Contents").click()
    expect(card(pages, "8 distinct triples")).to_contain_text("o:Pump")
    pages.get_by_role("link", name="Query").last.click()
    pages.get_by_label("SPARQL").fill("SELECT ?pump ?room { ?pump o:P1 ?room ; o:speed ?rpm FILTER (?rpm > 1000) }")
    pages.get_by_label("SPARQL").press("Control+Enter")
    expect(card(pages, "Answer").get_by_role("cell")).to_have_text(["ex:pump/p2", "South"])
    with page.expect_download() as saved:
        pages.get_by_role("button", name="CSV").click()
    assert "http://example.org/pump/p2,South" in saved.value.path().read_text()
    pages.get_by_role("link", name="ex:pump/p2").click()
    expect(pages.get_by_role("row", name="South")).to_contain_text("(uploads)/pumps.csv")


def test_a_rejected_link_is_gone_after_the_next_run(page, airflow):
    def links():
        return {(quad.split()[0], quad.split()[2]) for quad in airflow.project.quads("same")}

    airflow.dag("same")
    assert links() == {("<left:0>", "<right:0>")}
    pages = open_pages(page)
    card(pages, "Needs attention").get_by_role("link", name="same").click()
    expect(card(pages, "Why")).to_contain_text(f"{MARKUP}!")
    card(pages, "Pairs").get_by_role("cell").first.click()
    page.keyboard.press("j")
    expect(card(pages, "Why")).to_contain_text("Anne Berg")
    page.keyboard.press("a")
    expect(card(pages, "Pairs")).not_to_contain_text("Anne Berg")
    pages.get_by_role("button", name="Accepted").click()
    expect(card(pages, "Why")).to_contain_text("right:0")
    page.keyboard.press("r")
    expect(card(pages, "Pairs").get_by_role("row")).to_have_count(2)
    pages.get_by_role("button", name="Run now").click()
    assert airflow.finished("same", 1)["state"] == "success"
    assert links() == {("<left:0>", "<right:1>")}
    for title, expected in [("Linkset", "<right:1>"), ("VoID", "Linkset"), ("Report", "histogram")]:
        with page.expect_download() as saved:
            card(pages, "Last run").get_by_text(title, exact=True).click()
        assert expected in saved.value.path().read_text()


def test_a_federated_query_shows_its_plan_and_the_sources_called(page, airflow, http):
    serve(http, "t1", {"value": 21})
    thing = value("t1", href=f"{http.url}/objects/t1/properties/temp")
    federate(airflow.project, thing, allow_hosts=[http.url.removeprefix("http://")], neighbourhoods={"admin": "*"})
    pages = open_pages(page)
    pages.get_by_role("link", name="Query").click()
    pages.get_by_label("Data to ask").select_option("live")
    pages.get_by_label("SPARQL").fill(VALUES)
    pages.get_by_role("button", name="Plan only").click()
    expect(card(pages, "Sources called (1)")).to_contain_text("planned")
    assert http.requests == []
    pages.get_by_role("button", name="Ask").click()
    expect(card(pages, "Answer")).to_contain_text("21")
    expect(card(pages, "Sources called (1)")).to_contain_text("done")


def test_markup_and_script_addresses_in_data_stay_text(page):
    def is_all_text():
        expect(pages.locator("main img, main script")).to_have_count(0)
        expect(pages.locator("a[href]:not([href^='#/'], [href^='../api/'])")).to_have_count(0)

    pages = open_pages(page)
    expect(card(pages, "Specs")).to_contain_text(MARKUP)
    is_all_text()
    pages.get_by_role("link", name="hostile").click()
    expect(card(pages, "Classes")).to_contain_text("javascript:alert(4)")
    is_all_text()
    pages.get_by_label("Search").fill("onerror")
    pages.get_by_role("option", name=MARKUP).wait_for()
    pages.get_by_label("Search").press("Enter")
    expect(card(pages, MARKUP)).to_contain_text("hostile/<img src=x onerror=alert(6)>.ttl")
    is_all_text()
    pages.get_by_role("link", name="javascript:alert(5)").click()
    expect(card(pages, "Referred to by")).to_contain_text(MARKUP)
    pages.get_by_role("link", name="Versions").click()
    pages.get_by_role("link", name="Version 1").click()
    expect(card(pages, "Added")).to_contain_text(MARKUP)
    expect(card(pages, "Removed")).to_contain_text("Old")
    is_all_text()
    pages.get_by_role("link", name="Query").last.click()
    pages.get_by_role("button", name="Ask").click()
    expect(card(pages, "Answer")).to_contain_text(MARKUP)
    is_all_text()


def test_a_dag_has_a_tab_that_follows_the_theme(page, airflow):
    airflow.dag("hostile")
    page.goto("/dags/hostile")
    page.get_by_role("link", name="Knowledge graph", exact=True).click()
    pages = page.frame_locator("iframe")
    expect(card(pages, "3 distinct triples")).to_be_visible()
    for theme in ("dark", "light"):
        page.emulate_media(color_scheme=theme)
        expect(page.locator("html").first).to_have_class(re.compile(theme))
        expect(pages.locator("html")).to_have_attribute("data-theme", theme)
