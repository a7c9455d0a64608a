"""Merge specs from end to end."""

import pytest

from quadflow.errors import DataError, ShrinkError, SpecError
from quadflow.kinds.link.review import Review
from quadflow.runtime.status import status_of
from quadflow.runtime.workspace import Workspace
from support.projects import EX
from support.scenarios import SAME

HEAD = f"""@prefix : <{EX}> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> ."""


def load(project, **texts):
    for name, text in texts.items():
        project.write(f"{name}.trig", HEAD + text)
        project.spec(name, kind="map", sources=[f"{name}.trig"])
        project.run(name)


def merge(project, **keys):
    project.spec("data", **{"kind": "merge", "datasets": ["crm", "erp"], "links": "same"} | keys)
    return project.build()


def status(project):
    return status_of(Workspace(project.settings, project.connection), "data")


def test_a_cluster_becomes_one_node(project):
    load(
        project,
        crm=':z :name "Ann", "Anna"@de ; :phone "1" ; :home [ :city "Ulm" ] .',
        erp=':a :name "Ann Lee" ; :phone "2" ; :home [ :city "Bonn" ] . :g { :order :by :a }',
        same=":a owl:sameAs :z . :elsewhere owl:sameAs :nowhere .",
    )
    quads = merge(project, choose={"ex:name": "longest", "ex:phone": "all", "ex:home": "first"})
    assert {quad for quad in quads if "_:" not in quad} == {
        '<z> <name> "Ann Lee"',
        '<z> <name> "Anna"@de',
        '<z> <phone> "1"',
        '<z> <phone> "2"',
        f"<z> {SAME} <a>",
        "<order> <by> <z> <g>",
    }
    assert sorted(quad.split()[1] for quad in quads if "_:" in quad) == ["<city>", "<home>"]
    assert "Ulm" in str(quads) and status(project).state == "ok"
    outcome = project.run()
    assert outcome["status"] == "unchanged" and outcome["summary"].endswith("2 entities merged into 1 node")


def test_a_rejected_pair_keeps_its_cluster_apart_although_it_was_no_link(project):
    load(project, crm=":a :n 1 . :b :n 2 . :c :n 3 . :x :n 50 . :y :n 50 .")
    rule = {"metric": "num", "path": "ex:n", "scale": 10}
    project.spec("same", kind="link", source="crm", rule=rule, threshold=0.85)
    project.run("same")
    merged = merge(project, datasets="crm")
    assert {quad.split()[0] for quad in merged} == {"<a>", "<x>"}

    Review(project.catalog, "same").record(f"{EX}a", f"{EX}c", "reject")
    project.run("same")
    assert status(project).state == "behind"
    assert project.run()["summary"].endswith("2 entities merged into 1 node, 1 cluster kept apart")
    assert {quad.split()[0] for quad in project.quads()} == {"<a>", "<b>", "<c>", "<x>"}
    assert "ex:a and ex:c are known to differ, but are linked through ex:b." in status(project).attention[0]

    Review(project.catalog, "same").record(f"{EX}b", f"{EX}c", "reject")
    project.run("same")
    assert {quad.split()[0] for quad in project.build()} == {"<a>", "<c>", "<x>"} and status(project).state == "ok"


def test_a_large_cluster_stays_apart(project):
    load(project, crm="".join(f":c{n} :n {n} ; owl:sameAs :unknown ." for n in range(50)))
    assert merge(project, datasets="crm", links="crm") == project.quads("crm")
    assert "51 entities are more than `max_cluster_size`. ex:unknown has the most links" in status(project).attention[0]
    assert {quad.split()[0] for quad in merge(project, datasets="crm", links="crm", max_cluster_size=51)} == {"<c0>"}


def test_links_that_no_longer_fit_stop_the_run(project):
    load(project, crm=":a :n 1 .", erp=":b :n 2 .", same=":a owl:sameAs :b .")
    merged = merge(project)
    load(project, crm=":A :n 1 .", erp=":B :n 2 .")
    with pytest.raises(ShrinkError, match="has no linked entities"):
        project.run()
    assert project.quads() == merged
    project.run(allow_shrink=True)
    assert "Nothing was merged" in status(project).attention[0]


def test_values_without_an_order_stop_the_run(project):
    cases = {
        "a": ("900", '"n/a"'),
        "b": ('"900"', '"1,200"'),
        "c": ('"03/04/2024"', '"12/01/2023"'),
        "d": ("1", '"2024-01-01"^^xsd:date'),
        "e": ("1", '"NaN"^^xsd:double'),
        "f": ('"2024-01-01"^^xsd:date', '"2024-02-30"^^xsd:date'),
    }
    crm, erp = ("".join(f":x :{name} {values[side]} ." for name, values in cases.items()) for side in (0, 1))
    load(project, crm=crm + ':x :day "Monday" .', erp=erp + ':x :day "Friday" .')
    for name in cases:
        with pytest.raises(DataError, match=f"The greatest ex:{name} of ex:x cannot be told: it has "):
            merge(project, links=[], choose={f"ex:{name}": "greatest"})
    with pytest.raises(DataError, match='its records have the ex:day "Friday" and "Monday"'):
        merge(project, links=[], choose={"ex:a": {"latest": "ex:day"}})
    with pytest.raises(DataError, match="have no ex:days. Did you mean 'ex:day'"):
        merge(project, links=[], choose={"ex:a": {"latest": "ex:days"}})
    assert '<x> <day> "Monday"' not in merge(project, links=[], choose={"ex:day": "least", "ex:dya": "first"})
    assert "`choose` names ex:dya, which the datasets lack" in status(project).attention[0]


def test_links_of_another_kind(project):
    load(project, crm=":a :n 1 .", erp=":b :n 1 .", same=':a :matches :b ; :called "b" .')
    with pytest.raises(DataError, match="has no owl:sameAs, only ex:called, ex:matches"):
        merge(project)
    with pytest.raises(DataError, match='links ex:a to the text "b"'):
        merge(project, predicate="ex:called")
    assert merge(project, predicate="ex:matches") == {'<a> <n> "1"^^<integer>', f"<a> {SAME} <b>"}


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("longst", "choose.ex:n: 'longst' is not a way to choose. Did you mean 'longest'"),
        ("latest", "say by which property"),
        ({"lastest": "ex:d"}, "unknown key. Did you mean 'latest'"),
        ({"latest": "no:d"}, "choose.ex:n.latest: the prefix 'no'"),
    ],
)
def test_a_bad_choice(project, choice, message):
    project.spec("crm", kind="map", sources=["crm.nt"])
    project.spec("data", kind="merge", datasets="crm", links="crm", choose={"ex:n": choice})
    with pytest.raises(SpecError, match=message):
        project.compile()
