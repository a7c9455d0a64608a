"""Looking, asking and judging, in a real browser inside a real Airflow. The tests run the specs themselves."""

import re

import pytest
from playwright.sync_api import expect

from quadflow.errors import DataError
from quadflow.kinds.link.review import Review
from support.pages import button, card, field, link, second_tab, visit
from support.things import VALUES, federate, serve, value

pytestmark = pytest.mark.slow

SERVICES = ("api-server", "dag-processor")
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
AIRPORT = {
    "node": "ex:airport/{id}",
    "class": "ex:Airport",
    "properties": {"rdfs:label": "name", "ex:in": {"iri": "ex:{city}"}},
}
SHAPES = """@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix ex: <http://example.org/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
ex:Named sh:targetClass ex:Airport ; sh:property [ sh:path rdfs:label ; sh:maxLength 20 ] .
ex:Placed sh:targetClass ex:Airport ; sh:property [ sh:path ex:in ; sh:pattern "London" ] ."""
PEOPLE = 60


def set_up(project):
    project.write("airports.csv", "id,name,city\nLHR,London Heathrow Airport,London\nLCJ,Łódź,Lodz\n")
    for number in range(3):
        project.write(f"cities/{number}.csv", "id,name\nLondon,London\n")
    project.mapping(["airports.csv"], AIRPORT, name="airports")
    city = {"node": "ex:{id}", "properties": {"rdfs:label": "name", "ex:hub": {"iri": "ex:airport/LHR"}}}
    project.mapping(["cities/*.csv"], city, name="cities")
    project.spec(
        "served", kind="derive", datasets="airports", query="CONSTRUCT { ?city ex:servedBy ?a } { ?a ex:in ?city }"
    )
    project.write("include/shapes/airports.ttl", SHAPES)
    project.spec(
        "out", kind="publish", datasets="airports", shapes="include/shapes/airports.ttl", to=[{"file": "out/a.nt"}]
    )
    project.spec("hostile", kind="map", sources=["hostile/*.ttl"], description=MARKUP)
    for label in ("Old", MARKUP):
        turtle = (
            f'<javascript:alert(3)> a <javascript:alert(4)> ; <a:label> "{label}" ; <a:see> <javascript:alert(5)> .'
        )
        project.write("hostile/<img src=x onerror=alert(6)>.ttl", turtle)
        project.run("hostile")
    for side, ending in [("left", "a"), ("right", "e")]:
        rows = "".join(f"{n:02},{chr(0x4E00 + n) * 4} Ann{ending}\n" for n in range(PEOPLE))
        project.write(f"{side}.csv", f"id,name\n{rows}")
    sides = {
        end: {"file": f"{side}.csv", "node": f"<{side}:{{id}}>"}
        for end, side in [("source", "left"), ("target", "right")]
    }
    for name in ("same", "alike"):
        project.spec(
            name, kind="link", **sides, rule={"metric": "levenshtein", "path": "name"}, threshold=0.8, accept=1
        )
    for name in ("airports", "cities", "served", "same", "alike"):
        project.run(name)


def test_the_overview_follows_the_project_and_misses_no_broken_spec(page, airflow):
    page.goto("/")
    link(page, "Graphs").click()
    pages = page.frame_locator("iframe")
    expect(card(pages, "What feeds what").get_by_role("link")).to_have_text(
        [re.compile(name) for name in ("airports", "out", "served")]
    )
    added = [airflow.project.spec(f"z{number:02}", kind="map", sources=["none.csv"]) for number in range(52)]
    added.append(airflow.project.spec("zz", "kind: map\nsorces: []\n"))
    try:
        expect(card(pages, "Needs attention")).to_contain_text("Did you mean 'sources'?")
    finally:
        for spec in added:
            spec.unlink()
    expect(card(pages, "Specs")).not_to_contain_text("z00")
    airflow.dag("served")
    airflow.api("PATCH", "dags/served", {"is_paused": True})
    link(card(pages, "Specs"), "served").click()
    expect(pages.get_by_text("paused", exact=True)).to_be_visible()


def test_a_resource_is_found_shown_across_datasets_and_traced(page):
    pages = visit(page)
    for words, found in [("lodz", "Łódź"), ("heathrow london", "London Heathrow Airport")]:
        field(pages, "Search").fill(words)
        field(pages, "Search").press("Enter")
        expect(card(pages, f"Search for “{words}”").get_by_role("link").first).to_have_text(found)
    link(pages, "London Heathrow Airport").click()
    referring = card(pages, "Referred to by")
    expect(referring.get_by_role("row", name="ex:hub")).to_contain_text("cities/0.csv, cities/1.csv, cities/2.csv")
    expect(card(pages, "Neighbours")).to_contain_text("ex:servedBy")
    button(referring.get_by_role("row", name="ex:servedBy"), "Why?").click()
    expect(referring).to_contain_text("from airports.csv, row 2")
    page.wait_for_url(re.compile("why="))
    page.reload()
    expect(referring).to_contain_text("from airports.csv, row 2")
    page.go_back()
    expect(card(pages, "Search for “heathrow london”")).to_be_visible()
    page.go_back()
    expect(field(pages, "Search")).to_have_value("lodz")


def test_the_query_editor_marks_errors_completes_and_keeps_its_answer_in_the_address(page, airflow):
    pages = visit(page, "query")
    editor = field(pages, "SPARQL")
    editor.fill("SELECT * { ?s ?p ?o FILTR (?o) }")
    expect(pages.locator(".cm-lintRange-error")).to_have_text("FILTR")
    editor.press("Control+Enter")
    expect(pages.get_by_role("alert")).to_contain_text("Did you mean FILTER?")
    field(pages, "Data to ask").select_option("served")
    editor.fill("SELECT ?a { ex:London ")
    editor.press_sequentially("ex:ser")
    pages.get_by_role("option", name="ex:servedBy").click()
    editor.press_sequentially(" ?a }")
    editor.press("Control+Enter")
    expect(card(pages, "Answer")).to_contain_text("1 row from served version 0")
    _, shared = second_tab(page, page.url.partition("#/")[2])
    expect(field(shared, "Data to ask")).to_have_value("served")
    expect(link(card(shared, "Answer"), "ex:airport/LHR")).to_be_visible()
    with page.expect_download() as saved:
        button(pages, "CSV").click()
    assert saved.value.path().read_text().split() == ["a", "http://example.org/airport/LHR"]
    airflow.project.spec(
        "served",
        kind="derive",
        datasets="airports",
        query="CONSTRUCT { ?city ex:servedBy ?a ; a ex:City } { ?a ex:in ?city }",
    )
    airflow.project.run("served")
    button(pages, "CSV").click()
    expect(pages.get_by_role("alert")).to_contain_text("The data has changed since this answer")
    assert page.evaluate("JSON.stringify([sessionStorage, localStorage])").count("servedBy") == 0


def verdicts(airflow, name):
    rows = Review(airflow.project.catalog, name).verdicts.current()
    return {source.removeprefix("left:"): verdict for source, verdict in rows.select("source", "verdict").iter_rows()}


def test_keys_pressed_quickly_all_count_and_undo_takes_back_the_last(page, airflow):
    pages = visit(page, "spec/same/links")
    expect(card(pages, "Side by side")).to_contain_text("right:00")
    expect(card(pages, "Last run")).to_contain_text(re.compile(r"Under 0\.8: not counted.*threshold 0\.8.*accept 1"))
    card(pages, "Pairs").get_by_role("cell").first.click()
    page.keyboard.type("araraau")
    expect(link(pages, f"To verify ({PEOPLE - 5})")).to_be_visible()
    expect(pages.get_by_text(f"To verify: {PEOPLE - 5} pairs")).to_be_visible()
    page.keyboard.type("j" * 44 + "a")  # The last of the page, which then turns without passing over a pair.
    expect(card(pages, "Side by side")).to_contain_text("right:50")
    given = {"00": "accept", "01": "reject", "02": "accept", "03": "reject", "04": "accept"}
    assert verdicts(airflow, "same") == given | {"49": "accept"}
    page.reload()
    button(pages, "Undo").click()
    link(pages, "Verdicts (5)").click()
    field(pages, "Find pairs").fill("right 03")
    expect(card(pages, "Pairs").get_by_role("row")).to_have_text([re.compile("Source"), re.compile("rejected admin")])
    assert {quad.split()[0] for quad in airflow.project.build("same")} == {"<left:00>", "<left:02>", "<left:04>"}
    link(pages, "Clusters").click()
    expect(card(pages, "Clusters").get_by_role("row")).to_have_count(4)
    for title, expected in [("Linkset", "<right:02>"), ("VoID", "Linkset"), ("Report", "histogram")]:
        with page.expect_download() as saved:
            card(pages, "Last run").get_by_text(title, exact=True).click()
        assert expected in saved.value.path().read_text()


def test_a_verdict_neither_replaces_another_tabs_nor_is_lost_unseen(page, airflow):
    pages, (_, other) = visit(page, "spec/alike/links"), second_tab(page, "spec/alike/links")
    expect(card(pages, "Side by side")).to_contain_text("right:00")
    button(other, "Accept").click()
    expect(link(other, "Accepted (1)")).to_be_visible()
    button(pages, "Reject").click()
    expect(pages.get_by_role("alert")).to_contain_text("admin has accepted this pair meanwhile")
    button(pages, "Dismiss").click()

    page.route("**/verdicts", lambda route: route.abort())
    expect(card(pages, "Pairs").get_by_role("row", name="一一一一")).to_have_count(0)
    button(pages, "Reject").click()
    expect(pages.get_by_role("alert")).to_contain_text("Airflow does not answer")
    expect(card(pages, "Pairs")).not_to_contain_text("rejected")
    page.unroute("**/verdicts")

    link(pages, "Accepted (1)").click()
    expect(card(pages, "Side by side")).to_contain_text("right:00")
    button(pages, "Reject").click()
    expect(link(pages, "Rejected (1)")).to_be_visible()
    button(other, "Undo").click()
    expect(other.get_by_role("alert")).to_contain_text("admin has rejected this pair meanwhile")
    assert verdicts(airflow, "alike") == {"00": "reject"} and airflow.project.build("alike") == set()


def test_the_shacl_report_is_browsed_by_shape_and_by_node(page, airflow):
    with pytest.raises(DataError):
        airflow.project.run("out")
    pages = visit(page, "spec/out")
    expect(pages.get_by_text("The data had 2 violations")).to_be_visible()
    card(pages, "By shape").get_by_role("link", name="ex:Placed").click()
    expect(card(pages, "Results").get_by_role("row")).to_have_text(
        [re.compile("Node"), re.compile("LCJ.*airports.csv")]
    )
    link(card(pages, "By node"), "ex:airport/LHR").click()
    expect(card(pages, "Results")).to_contain_text("London Heathrow Airport")
    link(card(pages, "Results"), "ex:airport/LHR").click()
    expect(card(pages, "Statements")).to_contain_text("ex:Airport")


def test_a_federations_answer_is_saved_as_shown_with_its_plan_and_calls(page, airflow, http):
    serve(http, "t1", {"value": "=21"})
    things = [value(oid, href=f"{http.url}/objects/{oid}/properties/temp") for oid in ("t1", "t2")]
    federate(airflow.project, *things, allow_hosts=[http.url.removeprefix("http://")], neighbourhoods={"admin": "*"})
    pages = visit(page, "spec/live")
    field(pages, "Examples").select_option("Live values of one thing")
    expect(field(pages, "SPARQL")).to_contain_text("<http://example.org/t1>")
    button(pages, "Plan only").click()
    expect(card(pages, "Sources that would be called (1)")).to_contain_text("planned")
    assert http.requests == []
    field(pages, "SPARQL").fill(VALUES)
    button(pages, "Ask").click()
    expect(pages.get_by_role("alert")).to_contain_text("1 source failed")
    expect(card(pages, "Sources called (2)")).to_contain_text("failed")
    expect(card(pages, "Partial answer")).to_contain_text("=21")
    calls = len(http.requests)
    with page.expect_download() as saved:
        button(pages, "CSV").click()
    assert saved.value.path().read_text().split() == ["t,x", "http://example.org/t1,'=21"]
    assert len(http.requests) == calls


def test_markup_and_script_addresses_in_data_stay_text(page):
    def is_all_text():
        expect(pages.locator("main img, main script")).to_have_count(0)
        expect(pages.locator("a[href]:not([href^='#/'], [href^='../api/'], [href*='/dags/'])")).to_have_count(0)

    pages = visit(page)
    expect(card(pages, "Specs")).to_contain_text(MARKUP)
    is_all_text()
    link(card(pages, "Specs"), "hostile").click()
    expect(card(pages, "Classes")).to_contain_text("javascript:alert(4)")
    is_all_text()
    link(pages, "Versions").click()
    link(pages, "Version 1").click()
    expect(card(pages, "Added")).to_contain_text(MARKUP)
    expect(card(pages, "Removed")).to_contain_text("Old")
    is_all_text()
    link(pages, "Query").last.click()
    button(pages, "Ask").click()
    expect(card(pages, "Answer")).to_contain_text(MARKUP)
    is_all_text()
    field(pages, "Search").fill("onerror")
    field(pages, "Search").press("Enter")
    link(pages, MARKUP).click()
    button(card(pages, "Statements"), "Why?").first.click()
    expect(card(pages, "Statements")).to_contain_text("from hostile/<img src=x onerror=alert(6)>.ttl")
    is_all_text()


def test_a_dag_has_a_tab_that_follows_the_theme_and_keeps_its_place(page, airflow):
    airflow.dag("hostile")
    page.goto("/dags/hostile")
    link(page, "Knowledge graph").click()
    pages = page.frame_locator("iframe")
    expect(card(pages, "3 distinct triples")).to_be_visible()
    for theme in ("dark", "light"):
        page.emulate_media(color_scheme=theme)
        expect(page.locator("html").first).to_have_class(re.compile(theme))
        expect(pages.locator("html")).to_have_attribute("data-theme", theme)
    link(pages, "Versions").click()
    page.reload()
    expect(link(pages, "Version 1")).to_be_visible()
    page.go_back()
    expect(card(pages, "3 distinct triples")).to_be_visible()


def test_nothing_falls_off_a_narrow_screen(page):
    page.set_viewport_size({"width": 420, "height": 800})
    for place, title in [("", "Specs"), ("search?text=london", "Search for"), ("spec/same/links", "Side by side")]:
        pages = visit(page, place)
        expect(card(pages, title).get_by_role("link").first).to_be_visible()
        assert pages.locator("html").evaluate("root => root.scrollWidth <= root.clientWidth"), place
