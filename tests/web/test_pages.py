"""What the pages ask of the server."""

import pytest

from quadflow.datasets import writer

THING = {"node": "ex:{id}", "class": "ex:Thing", "properties": {"rdfs:label": "name", "ex:in": {"iri": "ex:hub"}}}
DISABLED = "kind: map\nsources: [waiting.csv]\nmappings:\n  # Mine.\n  - name: m\n    enabled: no  # for now\n"


@pytest.fixture(scope="module", autouse=True)
def _built(web):
    project = web.project
    project.mapping(["things*.csv"], THING, {"node": "ex:hub", "class": "ex:Hub"}, name="things")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "FILE_ROWS", 50)
        for number in range(3):
            rows = "".join(f"t{n},Thing {n}\n" for n in range(40 * number, 40 * number + 41))
            project.write(f"things{number}.csv", f"id,name\n{rows}")
            project.run("things")


def test_a_read_only_spec_is_offered_for_download_and_a_writable_one_keeps_its_comments(web):
    text = DISABLED + "    transformations: [{node: 'urn:a:{id}', class: 'urn:a:T'}]\n"
    spec = web.project.spec("switched", text)
    change = {"stamp": web.ask("api/mappings/switched").json()["stamp"], "mapping": "m", "enabled": True}
    enabled = text.replace("no  #", "true  #")
    spec.chmod(0o444)
    offered = web.ask("api/mappings/switched", "PATCH", json=change).json()
    assert offered == {"is_saved": False, "text": enabled, "is_masked": False}
    assert spec.read_text() == text
    spec.chmod(0o644)
    saved = web.ask("api/mappings/switched", "PATCH", json=change).json()
    assert (saved["is_saved"], saved["run_id"]) == (True, None) and "has not parsed the DAG" in saved["hindrance"]
    assert spec.read_text() == enabled
    assert web.ask("api/mappings/switched", "PATCH", json=change).status_code == 409


def test_a_preview_cannot_look_into_a_dataset_that_its_user_may_not_read(web):
    web.project.write("waiting.csv", "id\nt1\n")
    web.project.mapping(["things0.csv"], THING, name="secret_things")
    web.project.spec("trial", kind="map", sources=["waiting.csv"])
    for name in ("secret_things", "trial"):
        web.project.run(name)
    (report,) = web.ask("api/mappings/trial").json()["shapes"]
    lookup = {"property": "rdfs:label", "template": "Thing 1", "dataset": "secret_things"}
    mapping = {"name": "m", "transformations": [{"edge": "ex:is", "from": "ex:{id}", "to": {"lookup": lookup}}]}
    trial = {"shape": report["name"], "mapping": mapping}
    assert web.ask("api/mappings/trial/preview", "POST", json=trial).json()["quads"][0]["o"]["text"] == "ex:t1"
    assert web.ask("api/mappings/trial/preview", "POST", "guest", json=trial).status_code == 403
    assert "secret_things" not in web.ask("api/specs", user="guest").text


@pytest.mark.parametrize(("name", "message"), [("a.exe", "does not tell a format"), ("a%09.csv", "cannot name")])
def test_an_upload_that_no_run_could_use_is_refused(web, name, message):
    assert message in web.ask(f"api/mappings/things/uploads/{name}", "PUT", data="id\n").json()["detail"]
    assert web.ask("api/mappings/things").json()["uploads"] == []


def preview(web, name, mapping, user="admin", **keys):
    return web.ask(f"api/mappings/{name}/preview", "POST", user, json={"mapping": mapping, **keys})


def test_no_page_adds_python_to_a_mapping_but_what_it_has_stays(web):
    trace = web.project.root / "ran"
    web.project.write("include/own.py", "def loud(text):\n    return text.upper()\n")
    web.project.write("include/other.py", f"open({str(trace)!r}, 'w').close()\ndef f(text):\n    return text\n")
    web.project.write("coded.csv", "id,python\na,b\n")

    def calling(function):
        value = {"field": "python", "apply": [{"python": function}]}
        return {"node": "ex:{id}", "properties": {"ex:says": value}}

    web.project.mapping(["coded.csv"], calling("include/own.py:loud"), name="coded")
    form = web.ask("api/mappings/coded/form", params={"mapping": "only"}).json()
    kept = form["mapping"] | {"shape": {"id": "string", "python": "string"}}
    assert preview(web, "coded", kept, replaces="only").json()["quads"][0]["o"]["text"] == "B"
    added = {"name": "new", "transformations": [calling("include/other.py:f")]}
    saving = web.ask("api/mappings/coded", "POST", json={"stamp": form["stamp"], "mapping": added})
    for refused in (preview(web, "coded", added), saving):
        assert (refused.status_code, "Python can be added" in refused.text) == (400, True)
    assert not trace.exists()


def test_only_an_editor_sees_the_source_files_through_a_preview(web):
    mapping = {"name": "all", "transformations": [THING]}
    assert preview(web, "things", mapping, "editor").ok
    assert preview(web, "things", mapping, "viewer").status_code == 403
    assert web.ask("api/mappings/things/form", user="viewer", params={"mapping": "only"}).status_code == 403
    assert (
        web.ask("api/mappings/things/records", "POST", "viewer", json={"source": 0, "options": {}}).status_code == 403
    )


def test_a_preview_reads_the_whole_file_with_its_sources_options(web):
    web.project.write("prices.csv", "id;price\n" + "".join(f"p{n};1.200\n" for n in range(30)) + "p30;free\n")
    web.project.spec("prices", kind="map", sources=[{"file": "prices.csv", "decimal": ","}])
    priced = {
        "node": "ex:{id}",
        "class": "ex:Price",
        "properties": {"ex:is": {"field": "price", "type": "xsd:decimal"}},
    }
    trial = preview(web, "prices", {"name": "m", "transformations": [priced]}).json()
    assert {quad["o"]["text"] for quad in trial["quads"]} == {"ex:Price", "1200"}
    assert (trial["records"], trial["is_whole"], trial["failing"]) == (31, True, 1)
    assert trial["rejects"][0]["place"] == "prices.csv, row 32"


def test_fetched_records_are_previewed_from_their_samples_without_a_call(web, http):
    http.routes["/items"] = lambda _: [{"id": "a", "price": "1.200"}]
    web.project.spec("fetched", kind="map", sources=[{"url": f"{http.url}/items", "format": "json", "decimal": ","}])
    web.project.run("fetched")
    calls = len(http.requests)
    (shape,) = web.ask("api/mappings/fetched").json()["shapes"]
    draft = web.ask("api/mappings/fetched/form", params={"shape": shape["name"]}).json()["mapping"]
    trial = preview(web, "fetched", draft, shape=shape["name"]).json()
    assert "1200" in [quad["o"]["text"] for quad in trial["quads"]]
    assert (trial["is_whole"], len(http.requests)) == (False, calls)


@pytest.mark.parametrize(
    ("name", "user", "status"),
    [("things", "admin", 409), ("THINGS", "admin", 409), ("a b", "admin", 400), ("x", "viewer", 403)],
)
def test_a_new_spec_takes_no_name_that_is_used_or_unfit(web, name, user, status):
    before = {path: path.read_text() for path in (web.project.root / "include/specs").iterdir()}
    answer = web.ask(f"api/mappings/{name}", "PUT", user, json={"prefix": "ex", "namespace": "http://example.org/"})
    assert answer.status_code == status
    assert {path: path.read_text() for path in (web.project.root / "include/specs").iterdir()} == before


def test_why_stops_at_datasets_that_the_visitor_may_not_read(web):
    web.project.write("pay.csv", "id,name\nboss,planted\n")
    web.project.mapping(["pay.csv"], THING, name="secret_pay")
    web.project.spec(
        "named", kind="derive", datasets="secret_pay", query="CONSTRUCT { ?s a ex:Named } { ?s rdfs:label ?n }"
    )
    for name in ("secret_pay", "named"):
        web.project.run(name)
    statement = {"s": "<http://example.org/boss>", "p": "a", "o": "<http://example.org/Named>", "dataset": "named"}
    whole, stopped = (web.ask("api/why", user=user, params=statement).text for user in ("admin", "guest"))
    assert "planted" in whole and "pay.csv" in whole
    assert "may not read" in stopped and "planted" not in stopped and "pay" not in stopped


def test_a_browser_without_a_login_is_sent_to_log_in(web):
    answer = web.ask("pages/", user=None, headers={"Accept": "text/html"})
    assert "/auth/login" in answer.url and "quadflow%2Fpages" in answer.url
