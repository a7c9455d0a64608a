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
