"""What the pages ask of the server."""

import pytest

from quadflow.datasets import writer
from support.projects import EX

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


def get(web, path, **query):
    answer = web.ask(f"api/datasets/things/{path}", params=query)
    assert answer.ok, answer.text
    return answer.json()


def test_the_profile_counts_each_statement_once(web):
    profile = get(web, "profile")
    assert profile["triples"] == len(web.project.quads("things")) == 121 * 3 + 1
    assert [(row["term"]["text"], row["count"]) for row in profile["classes"]] == [("ex:Thing", 121), ("ex:Hub", 1)]
    ((source, property, target, count),) = (row.values() for row in profile["links"])
    assert (source["text"], property["text"], target["text"], count) == ("ex:Thing", "ex:in", "ex:Hub", 121)


def test_a_resource_shows_every_part_that_states_it_and_pages_its_referrers(web):
    rows = get(web, "resource", node=f"<{EX}t40>", position="s")["rows"]
    assert [row["parts"] for row in rows] == [["things0.csv", "things1.csv"]] * 3
    pages = [get(web, "resource", node=f"<{EX}hub>", position="o", offset=offset) for offset in (0, 50, 100)]
    assert [page["has_more"] for page in pages] == [True, True, False]
    assert sorted(row["s"]["name"] for page in pages for row in page["rows"]) == sorted(
        f"Thing {n}" for n in range(121)
    )


def test_search_puts_the_closest_first(web):
    assert [term["name"] for term in get(web, "search", text="thÍng 12")] == ["Thing 12", "Thing 120"]
    assert {term["text"] for term in get(web, "search", text="ex:hu")} == {"ex:hub", "ex:Hub"}
    assert get(web, "search", text="(.*") == []


def test_a_version_shows_its_inputs_and_changes(web):
    assert get(web, "versions/1")["rows"] == [{"part": "things1.csv", "change": "added", "quads": 164}]
    added = [get(web, "versions/1/changes", added=True, offset=offset) for offset in (0, 50, 100)]
    assert ([len(page["rows"]) for page in added], added[0]["total"]) == ([50, 50, 20], 120)
    assert get(web, "versions/1/changes", added=False) == {"total": 0, "rows": []}
    assert web.ask("api/datasets/things/download").text == web.project.export("things")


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
    assert web.ask("api/mappings/switched", "PATCH", json=change).json() == {"is_saved": True}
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
    trial = {"shape": report["shape"]["name"], "mapping": mapping}
    assert web.ask("api/mappings/trial/preview", "POST", json=trial).json()["rows"][0]["o"]["text"] == "ex:t1"
    assert web.ask("api/mappings/trial/preview", "POST", "guest", json=trial).status_code == 403
    assert "secret_things" not in web.ask("api/specs", user="guest").text


@pytest.mark.parametrize(("name", "message"), [("a.exe", "does not tell a format"), ("a%09.csv", "cannot name")])
def test_an_upload_that_no_run_could_use_is_refused(web, name, message):
    assert message in web.ask(f"api/mappings/things/uploads/{name}", "PUT", data="id\n").json()["detail"]
    assert web.ask("api/mappings/things").json()["uploads"] == []
