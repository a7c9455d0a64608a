"""What the pages ask about datasets and resources."""

import pytest

from quadflow.datasets import writer
from support.projects import EX

ITEM = {"node": "ex:{id}", "class": "ex:Item", "properties": {"rdfs:label": "name", "ex:in": {"iri": "ex:depot"}}}
NOTES = "<{0}i40> <{0}in> <{0}depot> . <{0}i40> <{0}remark> 'Fragile' . <{0}lorry> <{0}serves> <{0}depot> ."
SECRETS = "<{0}i40> <{0}in> <{0}depot> . <{0}depot> a <{0}Covert> ; <{0}covertName> 'Covert depot' ."


@pytest.fixture(scope="module", autouse=True)
def _built(web):
    project = web.project
    project.mapping(["items*.csv"], ITEM, {"node": "ex:depot", "class": "ex:Depot"}, name="items")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "FILE_ROWS", 50)
        for number in range(3):
            rows = "".join(f"i{n},Item {n}\n" for n in range(40 * number, 40 * number + 41))
            project.write(f"items{number}.csv", f"id,name\n{rows}")
            project.run("items")
    for name, text in [("item_notes", NOTES), ("secret_items", SECRETS)]:
        project.write(f"{name}.ttl", text.format(EX))
        project.spec(name, kind="map", sources=[f"{name}.ttl"])
        project.run(name)


def get(web, path, user="admin", **query):
    answer = web.ask(f"api/{path}", user=user, params=query)
    assert answer.ok, answer.text
    return answer.json()


def test_the_profile_counts_each_statement_once(web):
    classes, properties, links = (
        get(web, f"datasets/items/profile/{table}", steps=1) for table in ("classes", "properties", "links")
    )
    assert properties["triples"] == len(web.project.quads("items")) == 121 * 3 + 1
    assert [(row["term"]["text"], row["count"]) for row in classes["rows"]] == [("ex:Item", 121), ("ex:Depot", 1)]
    ((source, property, target, count),) = (row.values() for row in links["rows"])
    assert (source["text"], property["text"], target["text"], count) == ("ex:Item", "ex:in", "ex:Depot", 121)
    assert not links["has_more"]


@pytest.mark.parametrize(("node", "position"), [("i40", "s"), ("depot", "o")])
def test_a_statement_comes_with_every_dataset_and_part_that_states_it(web, node, position):
    rows = get(web, "resource", "guest", node=f"<{EX}{node}>", position=position)["rows"]
    (row,) = [row for row in rows if row["quad"] == [f"<{EX}{name}>" for name in ("i40", "in", "depot")]]
    assert row["stated_by"] == [
        {"dataset": "item_notes", "parts": ["item_notes.ttl"]},
        {"dataset": "items", "parts": ["items0.csv", "items1.csv"]},
    ]


def test_referrers_are_paged_with_every_property_on_the_first_page(web):
    pages = [get(web, "resource", node=f"<{EX}depot>", position="o", offset=offset) for offset in (0, 50, 100)]
    assert [page["has_more"] for page in pages] == [True, True, False]
    assert {row["p"]["text"] for row in pages[0]["rows"]} == {"ex:in", "ex:serves"}
    names = [row["s"]["name"] or row["s"]["text"] for page in pages for row in page["rows"]]
    assert sorted(names) == sorted(["ex:lorry", *(f"Item {n}" for n in range(121))])


def test_search_gives_names_and_says_what_else_matched(web):
    def found(text):
        return [(row["term"]["name"], row["matched"], row["datasets"]) for row in get(web, "search", text=text)["rows"]]

    assert found("12 Ítem") == [("Item 12", None, ["items"]), ("Item 120", None, ["items"])]
    assert found("fragile") == [("Item 40", "Fragile", ["item_notes"])]
    assert found("ex:i120") == found(f" <{EX}i120>") == [("Item 120", None, ["items"])]


@pytest.mark.parametrize(
    ("path", "query"),
    [
        ("search", {"text": "depot"}),
        ("search", {"text": "ex:depot"}),
        ("resource", {"node": f"<{EX}depot>", "position": "s"}),
        ("resource", {"node": f"<{EX}i40>", "position": "s"}),
        ("terms", {}),
    ],
)
def test_nothing_comes_from_a_dataset_that_the_visitor_may_not_read(web, path, query):
    assert "Covert" in str(get(web, path, **query))
    seen = str(get(web, path, "guest", **query)).lower()
    assert "depot" in seen and "covert" not in seen and "secret_items" not in seen
    assert web.ask(f"api/{path}", user="guest", params=query | {"dataset": "secret_items"}).status_code == 403


def test_counts_follow_a_commit(web):
    web.project.spec("recounted", kind="map", sources=["recounted.nt"])
    for size in (1, 2):
        web.project.write("recounted.nt", "".join(f"<urn:{n}> <urn:p> <urn:o> .\n" for n in range(size)))
        web.project.run("recounted")
        assert get(web, "datasets/recounted/profile/properties")["triples"] == size


def test_a_version_shows_its_inputs_and_changes(web):
    version = "datasets/items/versions/1"
    assert get(web, version)["rows"] == [{"part": "items1.csv", "change": "added", "quads": 164}]
    added = [get(web, f"{version}/changes", added=True, offset=offset) for offset in (0, 50, 100)]
    assert [(len(page["rows"]), page["has_more"]) for page in added] == [(50, True), (50, True), (20, False)]
    assert added[0]["total"] == 120
    assert get(web, f"{version}/changes", added=False) == {"total": 0, "rows": [], "has_more": False}
    assert web.ask("api/datasets/items/download").text == web.project.export("items")
