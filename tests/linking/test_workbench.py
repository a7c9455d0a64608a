"""Projects of Silk Workbench, zipped and unpacked."""

import zipfile
from collections import Counter

import polars as pl
import pytest

from quadflow.errors import SpecError
from support.links import compare, element, path, transform, triples
from support.needs import corpus
from support.projects import EX

SAME = "<http://www.w3.org/2002/07/owl#sameAs>"


def task(name, rule, source="stock", restriction=""):
    sides = [
        element("SourceDataset", element("RestrictTo"), dataSource=source, var="a", typeUri=""),
        element("TargetDataset", element("RestrictTo", restriction), dataSource="makers", var="b", typeUri=""),
    ]
    return element("Interlink", *sides, element("LinkageRule", rule, element("Filter"), linkType=SAME), id=name)


def files():
    uri = transform("concat", transform("constant", value=f"{EX}item/"), transform("urlEncode", path("code")))
    rules = [
        element("TransformRule", uri, name="uri"),
        element("TransformRule", transform("upperCase", path("code")), element("MappingTarget", uri="key"), name="key"),
    ]
    cleaning = [
        element("SourceDataset", dataSource="stock", var="a"),
        element("RootMappingRule", element("MappingRules", *rules)),
    ]
    by_prefix = compare("startsWith", path("key"), path("ex:code"), threshold=0)
    by_name = compare("isSubstring", path("title"), path("ex:name"), {"reverse": "true"}, threshold=0)
    return {
        "config.xml": element("ProjectConfig", element("Prefixes", element("Prefix", id="ex", namespace=EX))),
        "dataset/stock.xml": element("Dataset", type="csv", params={"file": "stock.csv", "uri": f"{EX}row/{{id}}"}),
        "dataset/stock_cache.xml": "<Types/>",
        "dataset/makers.xml": element("Dataset", id="makers", type="file", params={"file": "makers.ttl"}),
        "transform/clean/rules.xml": element("TransformSpec", *cleaning, id="clean"),
        "linking/codes/linkSpec.xml": task("codes", by_prefix, "clean"),
        "linking/codes/alignment.xml": "<RDF/>",
        "linking/names/linkSpec.xml": task("names", by_name, restriction="?a a ex:Maker ."),
        "resources/stock.csv": "id,code,title\n1,ac 10,Anvil by Acme\n2,zz20,Bolt by Brix\n3,br30,Clamp by Crown\n",
        "resources/makers.ttl": f"""@prefix : <{EX}> .
            :acme a :Maker ; :code "AC" ; :name "Acme" . :brix :code "BR" ; :name "Brix" .""",
    }


BY_CODE = [f"<{EX}item/ac+10> {SAME} <{EX}acme> .", f"<{EX}item/br30> {SAME} <{EX}brix> ."]
BY_NAME = [f"<{EX}row/1> {SAME} <{EX}acme> ."]


def unpack(project, folder, changes=None):
    for name, text in (files() | (changes or {})).items():
        project.write(f"{folder}/{name}", text)


def pack(project, name, *tops, changes=None):
    project.write(name, b"")
    with zipfile.ZipFile(project.root / name, "w") as archive:
        for top in tops:
            for member, text in (files() | (changes or {})).items():
                archive.writestr(top + member, text)


def links(project, name):
    project.run(name)
    return sorted(project.export(name).splitlines())


@pytest.mark.parametrize("top", ["", "shop/"])
def test_an_archive_among_the_specs_runs_as_it_stands(project, top):
    pack(project, "include/specs/shop.zip", top)
    assert links(project, "shop") == BY_CODE + BY_NAME


def test_a_folder_among_the_specs_is_one_spec(project):
    unpack(project, "include/specs/shop")
    assert links(project, "shop") == BY_CODE + BY_NAME
    assert [*project.workspace().specs.files] == ["shop"]


@pytest.mark.parametrize(
    ("silk", "expected"),
    [
        ("in/shop", BY_CODE + BY_NAME),
        ("in/shop/config.xml", BY_CODE + BY_NAME),
        ("in/shop/linking/names/linkSpec.xml", BY_NAME),
    ],
)
def test_a_spec_names_a_project_or_one_task_and_follows_its_files(project, silk, expected):
    unpack(project, "in/shop")
    project.spec("links", kind="link", silk=silk)
    assert links(project, "links") == expected
    names = files()["linking/names/linkSpec.xml"].replace("?a a ex:Maker .", "")
    unpack(project, "in/shop", {"linking/names/linkSpec.xml": names})
    assert links(project, "links") == [*expected, f"<{EX}row/2> {SAME} <{EX}brix> ."]


@pytest.mark.parametrize("ending", ["", "/", "/config.xml", "/linking/names/linkSpec.xml"])
@pytest.mark.parametrize("folder", ["in/shop [old]", "./in/{a,b}*"])
def test_a_folder_s_name_is_no_pattern_and_its_tasks_are_part_of_the_spec(project, folder, ending):
    unpack(project, folder)
    project.spec("links", kind="link", silk=folder + ending)
    spec = project.compile("links")
    before = spec.definition(project.root)
    project.write(f"{folder}/resources/stock.csv", "id,code,title\n")
    assert spec.definition(project.root) == before
    project.write(f"{folder}/dataset/stock.xml", files()["dataset/makers.xml"])
    assert spec.definition(project.root) != before


def test_a_change_to_what_only_names_the_entities_is_followed(project):
    rules = (
        files()["transform/clean/rules.xml"].replace('path="code"', 'path="ex:id"', 1).replace('"code"', '"ex:code"')
    )
    rules = rules.replace('var="a"', 'var="a" typeUri="ex:Thing"')
    unpack(project, "shop", {"transform/clean/rules.xml": rules})
    project.spec("stock", kind="map", sources="stock.nt")
    project.spec("links", kind="link", silk="shop/linking/codes/linkSpec.xml", sources={"stock": "stock"})
    for name in ("old", "new"):
        project.write("stock.nt", triples({1: {"id": name, "code": "ac 10"}}, "stock"))
        project.run("stock")
        assert links(project, "links") == [f"<{EX}item/{name}> {SAME} <{EX}acme> ."]


@pytest.mark.parametrize("silk", ["shop.zip", "shop", "shop/config.xml"])
def test_the_latc_runtime_publishes_a_project_as_one_silk_file(project, silk):
    unused = {"dataset/other.xml": element("Dataset", type="Jdbc", params={"user": "planted"})}
    pack(project, "shop.zip", "", changes=unused)
    unpack(project, "shop", unused)
    project.spec("links", kind="link", silk=silk)
    project.run("links")
    project.spec("runtime", kind="latc", links=["links"], options={"RESULTS_HOST": "http://127.0.0.1:9"})
    assert project.run("runtime")["summary"].startswith("1 succeeded")
    (saved,) = (file.read_text() for file in project.root.glob("results/*/links/spec.xml"))
    assert "isSubstring" in saved and "makers.ttl" in saved and "planted" not in saved


def test_a_fault_is_reported_in_its_task_s_file(project):
    codes = files()["linking/codes/linkSpec.xml"].replace('"key"', '"kee"')
    pack(project, "include/specs/shop.zip", "shop/", changes={"linking/codes/linkSpec.xml": codes})
    with pytest.raises(SpecError, match=r"shop\.zip/shop/linking/codes/linkSpec\.xml:\d+: .*no 'kee'.*'key'"):
        project.compile("shop")


def test_an_archive_of_several_projects_or_of_none_is_refused(project):
    pack(project, "include/specs/all.zip", "one/", "two/")
    with pytest.raises(SpecError, match="several projects: one, two"):
        project.compile("all")
    pack(project, "include/specs/all.zip")
    with pytest.raises(SpecError, match=r"all\.zip"):
        project.compile("all")


@pytest.mark.parametrize(
    ("archive", "expected"),
    [
        ("example", [110]),
        ("reverseMatching", [1, 3]),
        # By the tasks' names. These are the counts that Silk's own tests expect.
        ("booleanFilterProject", [4, 2, 4, 9, 12, 12, 16, 12, 1, 4]),
    ],
)
def test_silk_s_own_projects(project, archive, expected):
    project.spec("links", kind="link", silk=str(corpus(f"silk/workbench/{archive}.zip")))
    project.run("links")
    counts = Counter(pl.concat(project.catalog.read("links").frames())["part"])
    assert [counts[name] for name in sorted(counts)] == expected
