import random
import re

import pytest
from lxml import etree

from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.records import xml_files
from quadflow.records.paths import field_path
from support.files import mapped
from support.projects import EX

CAFE = "<r><t><id>a</id><name>Café</name></t></r>"
DECLARATION = '<?xml version="1.0" encoding="{}"?>'


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CAFE.encode("cp1252"), "windows-1252"),
        (f'<?xml version="1.0"?>{CAFE}'.encode("cp1252"), "windows-1252"),
        ((DECLARATION.format("UTF-8") + CAFE).encode(), "windows-1252"),
        ((DECLARATION.format("ISO-8859-1") + CAFE).encode("latin-1"), "utf-8"),
        ((DECLARATION.format("UTF-16") + CAFE).encode("utf-16"), "utf-8"),
        (CAFE.encode("utf-8-sig"), "windows-1252"),
    ],
    ids=range(6),
)
def test_the_spec_names_the_encoding_where_the_file_does_not(project, content, encoding):
    assert mapped(project, "a.xml", content, encoding=encoding) == {'<a> <name> "Café"'}


@pytest.mark.parametrize(
    ("head", "message"), [("", "`encoding: windows-1252`"), (DECLARATION.format("UTF-8"), "its first line declares")]
)
def test_bytes_in_another_encoding(project, head, message):
    with pytest.raises(DataError, match=message):
        mapped(project, "a.xml", (head + CAFE).encode("cp1252"))


def test_records_on_one_line_have_different_rows(project):
    content = "<r><t><name>Alder</name></t><t><name>Birch</name></t></r>"
    assert mapped(project, "a.xml", content, node="ex:{$row}") == {'<1> <name> "Alder"', '<2> <name> "Birch"'}


def test_a_prefix_that_stands_for_two_namespaces(project):
    records = (f'<t><id>{n}</id><q:name xmlns:q="urn:v{n}">Oak</q:name></t>' for n in (1, 2))
    content = f"<r>{''.join(records)}</r>"
    with pytest.raises(DataError, match="uses the prefix 'q' for several namespaces"):
        mapped(project, "a.xml", content, {"ex:name": "q:name"})
    prefixes = {"ex": EX, "old": "urn:v1", "new": "urn:v2"}
    assert len(mapped(project, "a.xml", content, {"ex:name": "old:name | new:name"}, prefixes=prefixes)) == 2


SHARED = [
    "../title",
    "../title/text()",
    "../title/@lang",
    "../../g/title[1]",
    "parent::g/title",
    "ancestor::*/title",
    "/r/g/title",
    "//title[@lang='1']",
    "count(../x)",
    "concat(../title, '-', id)",
    "concat('../title', ../title/@lang, /r/g/title)",
    "../title | id",
    "preceding-sibling::title[1]",
    "concat(preceding-sibling::title[1]/@lang, id)",
    "id = ../title or ../title = '2'",
]
OTHERS = [
    "..",
    "../@n",
    "id/../id",
    "id[. = ../../title]",
    "../x[id = ../title]/id",
    "../x[id[. = ../../title]]/id",
    "(../x)[1]/id",
    "(id | ../title)/../title",
    "../title/../x/id",
    ".//id",
    "../*[1]",
    "../node()[1]",
    "../child::title",
    "count(../x) * 2 - count(id)",
    "self::x /id",
    "preceding-sibling::title[2]",
    "preceding-sibling::title[10]",
    "preceding-sibling::title[1][@lang='1']",
    "preceding-sibling::x[1]/id",
    "count(preceding-sibling::*[1]/following-sibling::x)",
    "ancestor::*[1]/title",
]


@pytest.mark.parametrize("xpath", SHARED + OTHERS)
def test_sharing_a_path_between_records_changes_no_value(xpath):
    chance = random.Random(xpath)
    children = ['<title lang="{0}">{0}</title>', "<x><id>{0}</id></x>", "<x><id>{0}</id><x><id>7</id></x></x>"]
    groups = ("".join(chance.choice(children).format(chance.randrange(3)) for _ in range(6)) for _ in range(5))
    text = "<r>" + "".join(f'<g n="{n}">{group}</g>' for n, group in enumerate(groups)) + "</r>"
    [batch] = xml_files.read_xml(InputFile.in_memory("a.xml", text.encode()), "//x", {})
    cells = batch.cells(None, [path := field_path(xpath)])
    expected = []
    for item, element in enumerate(etree.fromstring(text).iter("x")):
        found = element.xpath(xpath)
        values = found if isinstance(found, list) else [found]
        expected += [(item, xml_files._text(value)) for value in values] or [(item, None)]
    assert list(zip(cells.item, cells.text[path], strict=True)) == expected


@pytest.mark.parametrize("xpath", SHARED)
def test_the_siblings_are_searched_once_however_many_records_there_are(project, monkeypatch, xpath):
    searches, compiled = [], etree.XPath

    def counting(path, **options):
        evaluate = compiled(path, **options)

        def run(element, **variables):
            if re.search("(?<!')../title|/x|sibling", path):
                searches.append(path)
            return evaluate(element, **variables)

        return run

    monkeypatch.setattr(etree, "XPath", counting)
    content = '<r><g><title lang="1">t</title>' + "".join(f"<x><id>{n}</id></x>" for n in range(50)) + "</g></r>"
    assert len(mapped(project, "a.xml", content, {"ex:v": xpath}, records="/r/g/x")) >= 50
    assert len(searches) <= 3


def xml_values(project, document, field, **keys):
    project.write("a.xml", document)
    project.mapping("a.xml", {"node": "ex:{@id}", "properties": {"ex:p": {"field": field}}}, records="/r/a", **keys)
    return {quad.split(" ", 2)[2] for quad in project.build()}


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("if (exists(n)) then upper-case(n[1]) else ()", {'"X"'}),
        ("string-join(n, '+') || ../@site", {'"x+y zN"'}),
        ("n ! tokenize(.)", {'"x"', '"y"', '"z"'}),
        ("round(2.346, 2)", {'"2.35"'}),
        ("xs:date('2024-02-28') + xs:dayTimeDuration('P1D')", {'"2024-02-29"'}),
        ("*:n[matches(., '^y')]", {'"y z"'}),
    ],
)
def test_later_versions_of_xpath(project, field, expected):
    assert xml_values(project, '<r site="N"><a id="1"><n>x</n><n>y z</n></a></r>', field) == expected


@pytest.mark.parametrize(
    "field",
    [
        "unparsed-text('{file}')",
        "'{file}' => unparsed-text()",
        "function-lookup(xs:QName('fn:unparsed-text'), 1)('{file}')",
        "json-doc#1('{file}')",
    ],
)
def test_xpath_reads_no_other_file(project, field):
    other = project.write("other.json", '"private"')
    with pytest.raises(DataError, match=r"outside the document|not allowed|cannot|can't"):
        xml_values(project, '<r><a id="1"/></r>', field.replace("{file}", other.as_uri()))


def test_a_prefix_can_stand_for_the_default_namespace(project):
    prefixes = {"ex": "http://example.org/", "d": "urn:d"}
    assert xml_values(project, '<r xmlns="urn:d"><a id="1"><n>x</n></a></r>', "d:n", prefixes=prefixes) == {'"x"'}


def test_a_document_s_prefixes_count_before_those_of_xpath(project):
    document = '<r xmlns:map="urn:m"><a id="1"><map:n>x</map:n></a></r>'
    assert xml_values(project, document, "upper-case(map:n)") == {'"X"'}


def test_a_prefix_that_only_attributes_use(project):
    link = '<a id="{0}"><link xmlns:q="urn:v{0}" q:href="h"/></a>'
    assert xml_values(project, f"<r>{link.format(1)}</r>", "link/@q:href") == {'"h"'}
    with pytest.raises(DataError, match="uses the prefix 'q' for several namespaces"):
        xml_values(project, f"<r>{link.format(1)}{link.format(2)}</r>", "link/@q:href")


@pytest.mark.parametrize("form", ["{}", "({}) ! ."], ids=["version 1", "version 3"])
@pytest.mark.parametrize(
    "xpath",
    ["d:n", "e:n", "d:m", "d:n[2]", "d:*", "e:*", "e:only", "d:only", "*/@e:n", "*/attribute::e:n", "*[self::e:n]"],
)
def test_a_prefix_finds_its_namespace_however_the_document_spells_that(xpath, form):
    text = """<r xmlns:p="urn:d" xmlns:q="urn:e"><a><n xmlns="urn:d">1</n><p:n>2</p:n><n xmlns="urn:e" q:n="3">4</n>
    <n n="5">6</n><m xmlns="urn:d">7</m><only xmlns="urn:e">8</only></a></r>"""
    prefixes = {"d": "urn:d", "e": "urn:e"}
    [batch] = xml_files.read_xml(InputFile.in_memory("a.xml", text.encode()), "a", prefixes)
    cells = batch.cells(None, [path := field_path(form.format(xpath))])
    expected = etree.fromstring(text)[0].xpath(xpath, namespaces=prefixes)
    assert cells.text[path].drop_nulls().to_list() == list(map(xml_files._text, expected))
