import pytest

from quadflow.errors import DataError

TWO = {'<a> <n> "1"', '<b> <n> "2"'}


def load(project, name, content, node="ex:{id}", field="n", each=None, **keys):
    project.write(name, content)
    project.mapping([name], {"node": node, "each": each, "properties": {"ex:n": field}}, **keys)
    return project.build()


@pytest.mark.parametrize(
    ("name", "content", "keys"),
    [
        ("a.json", ' [ {"id": "a", "n": 1} , null, {"n": 2, "id": "\\u0062"} ]\r\n', {}),
        ("a.json", '[{"id":"a","n":1},{"id":"b","n":2}]'.encode("utf-16"), {}),
        ("a.json", '{"a": {"n": 1}, "b": {"n": 2}}', {"node": "ex:{$key}"}),
        ("a.json", '{"a": 1, "b": [2]}', {"node": "ex:{$key}", "field": "$"}),
        ("a.json", '{"a": [0, 1], "b": [0, 2]}', {"node": "ex:{$key}", "field": "[1]"}),
        ("a.json", '{"pumps": [{"id": "a", "n": 1}, {"id": "b", "n": 2}]}', {"each": "[]"}),
        (
            "a.json",
            '{"count": 2, "data": {"rows": [{"id": "a", "n": 1}, {"id": "b", "n": 2}]}}',
            {"records": "data.rows"},
        ),
        ("a.json", '{"v": 1, "by": {"a": {"n": 1}, "b": {"n": 2}}}', {"records": "by.*", "node": "ex:{$key}"}),
        ("a.json", '[{"id": "a", "x.y": 1}, {"id": "b", "x.y": 2}]', {"field": '["x.y"]'}),
        ("a.json", '{"pumps": [{"id": "a", "n": 1}, {"id": "b", "n": 2}, {"id": "c", "n": {}}]}', {}),
        ("a.jsonl", '{"id":"a","n":1}\r\n\n{"id":"b","n":2}', {}),
        (
            "a.xml",
            '<r xmlns="a:b"><p id="a"><n> 1 </n></p><!-- x --><p id="b"><n><b>2</b></n></p></r>',
            {"node": "ex:{@id}"},
        ),
        (
            "a.xml",
            '<r id="a"><q:n xmlns:q="a:q">1</q:n><s><t id="b" n="2"/></s></r>',
            {"records": "/r | //t", "node": "ex:{@id}", "field": "q:n | @n"},
        ),
        (
            "a.xml",
            '<r><p id="a"><i n="1"/></p><p id="b"><i n="2"/></p></r>',
            {"each": "i", "node": "ex:{../@id}", "field": "@n"},
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_ways_to_hold_two_records(project, name, content, keys):
    assert load(project, name, content, **keys) == TWO


@pytest.mark.parametrize(
    ("name", "content", "keys", "message"),
    [
        ("a.json", "", {}, "a.json is empty"),
        ("a.json", '[{"id":"a"},\n{"id":"b",}]', {}, "a.json, line 2: not valid JSON"),
        ("a.json", '[{"id":"a"},\n{"id":"b"', {}, "a.json, line 2: not valid JSON"),
        ("a.json", '{"id":"a"}\n{"id":"b"}', {}, "`format: jsonl`"),
        ("a.json", '[{"id":"a","n":"\\ud800"}]', {}, "a.json"),
        ("a.json", '[{"id":"a","n":1,"n":2}]', {}, "record 1: .*'n' twice"),
        ("a.json", '{"a":{"n":1},"a":{"n":2}}', {"node": "ex:{$key}"}, "'a' twice"),
        ("a.jsonl", '{"id":"a"}\n\n{"id":NaN}', {}, "a.jsonl, line 3: not valid JSON"),
        ("a.json", "[" * 200 + "]" * 200, {}, "nested more than 100"),
        ("a.json", "[" * 200_000 + "]" * 200_000, {}, "nested more than 100"),
        ("a.json", '{"items": []}', {"records": "item"}, "Did you mean 'items'"),
        ("a.json", '{"count": 1, "items": [{"id": "a"}]}', {}, r"Did you mean 'items\[\].id'"),
        (
            "a.xml",
            "<r><m/><p id='a'><n>1</n></p><p id='b'><n>2</n></p></r>",
            {"node": "ex:{p/@id}", "field": "p/n"},
            "under `each`",
        ),
        ("a.json", '{"items": {"id": "a"}}', {"records": "items[0]"}, "has no list where"),
        ("a.xml", "<r><p/></r>", {"records": "//q"}, "finds no element"),
        ("a.xml", "<r><p a='1'/></r>", {"field": "n["}, "not valid XPath"),
        ("a.xml", "<r>\n<p></r>", {}, "a.xml, line 2: not well-formed"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_broken_documents(project, name, content, keys, message):
    with pytest.raises(DataError, match=message):
        load(project, name, content, **keys)


@pytest.mark.parametrize(
    ("name", "content"), [("a.json", "[]"), ("a.json", "{}"), ("a.jsonl", "\n"), ("a.csv", "id,n\n"), ("a.xml", "<r/>")]
)
def test_no_records_are_no_error(project, name, content):
    assert load(project, name, content) == set()
