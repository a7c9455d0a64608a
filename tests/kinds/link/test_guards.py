"""A side, class, path or linkset that shrinks by accident stops the run."""

import pytest

from quadflow.errors import DataError, ShrinkError
from quadflow.kinds.link.review import Review
from support.links import compare, interlink, linked, notices, rdf_file, silk, triples
from support.projects import EX

EQUAL = {"metric": "equality", "path": "ex:v"}


def things(size, side, **keys):
    return triples({n: {"v": n, "w": n} for n in range(size)}, side, **keys)


def run(project, target, rule=EQUAL, **options):
    project.spec("links", kind="link", source={"file": "l.nt"}, target=target, rule=rule)
    project.run("links", **options)
    return len(project.quads("links"))


@pytest.fixture(autouse=True)
def files(project):
    project.write("l.nt", things(30, "l"))
    project.write("r.nt", things(30, "r"))


def test_a_misspelt_class_does_not_replace_the_links_with_none(project):
    assert run(project, {"file": "r.nt", "class": "ex:Thing"}) == 30
    with pytest.raises(ShrinkError, match="The target, r.nt, has no entities, after 30"):
        run(project, {"file": "r.nt", "class": "ex:Thnig"})
    assert len(linked(project)) == 30
    assert run(project, {"file": "r.nt", "class": "ex:Thnig"}, allow_shrink=True) == 0


def test_nor_does_one_of_several_classes_lose_its_share(project):
    project.write("r.nt", things(30, "r") + things(2, "s", kind="Other"))
    assert run(project, {"file": "r.nt", "class": ["ex:Thing", "ex:Other"]}) == 32
    with pytest.raises(ShrinkError, match="has no members of ex:Ohter"):
        run(project, {"file": "r.nt", "class": ["ex:Thing", "ex:Ohter"]})
    assert run(project, {"file": "r.nt", "class": ["ex:Thing", "ex:Ohter"]}, allow_shrink=True) == 30
    assert notices(project) == ["The class ex:Ohter has no members in the target, r.nt."]


def test_a_misspelt_path_stops_the_run_although_another_still_links(project):
    run(project, {"file": "r.nt"}, {"max": [EQUAL, EQUAL | {"path": "ex:w"}]})
    with pytest.raises(ShrinkError, match="has no values of ex:ww"):
        run(project, {"file": "r.nt"}, {"max": [EQUAL, EQUAL | {"path": "ex:ww"}]})


def test_a_file_that_was_cut_off_stops_the_run_even_if_the_rule_was_edited(project):
    run(project, {"file": "r.nt"})
    project.write("r.nt", things(12, "r"))
    with pytest.raises(ShrinkError, match="shrunk from 30 entities to 12"):
        run(project, {"file": "r.nt"}, EQUAL | {"path": "ex:w"})
    assert run(project, {"file": "r.nt"}, allow_shrink=True) == 12


def test_a_dataset_is_guarded_unless_its_own_run_confirmed_the_loss(project):
    project.spec("data", kind="map", sources=["r.nt"])
    project.run("data")
    run(project, "data")
    project.write("r.nt", things(12, "r") + triples({0: {"other": list(range(60))}}, "r"))
    project.run("data")  # It has as many quads as before.
    with pytest.raises(ShrinkError, match="The target, data, has shrunk"):
        run(project, "data")
    project.write("r.nt", things(11, "r"))
    project.run("data", allow_shrink=True)
    assert run(project, "data") == 11


def test_one_of_several_interlinks_that_loses_its_links(project):
    def write(second):
        links = interlink(compare("equality"), id="one"), interlink(second, id="two")
        project.write("s.xml", silk(*links, sources=[rdf_file("left", "l.nt"), rdf_file("right", "r.nt")]))

    project.spec("links", kind="link", silk="s.xml")
    write(compare("equality"))
    project.run("links")
    write(compare("equality", "?a/ex:v", "?b"))
    with pytest.raises(ShrinkError, match="The linkset 'two' has no links"):
        project.run("links")


@pytest.mark.parametrize("is_searched_again", [False, True])
def test_links_that_verdicts_remove_are_meant(project, is_searched_again):
    project.write("r.nt", things(1, "r"))
    assert run(project, {"file": "r.nt"}) == 1
    Review(project.catalog, "links").record(f"{EX}l/0", f"{EX}r/0", "reject")
    project.write("l.nt", things(31 if is_searched_again else 30, "l"))
    assert run(project, {"file": "r.nt"}) == 0


def test_values_that_only_stand_for_a_missing_one_link_nothing(project):
    def links(file, content, **keys):
        project.write(file, content)
        sides = {side: {"file": file, "node": f"urn:{side}:{{id}}", **keys} for side in ("source", "target")}
        project.spec("links", kind="link", **sides, rule={"metric": "equality", "path": "name"})
        return [quad.split()[0] for quad in project.build("links")]

    assert links("a.json", [{"id": 1, "name": " "}, {"id": 2, "name": "Oak"}]) == ["<urn:source:2>"]
    with pytest.raises(DataError, match="row 2: 'name' has #N/A, a spreadsheet's error"):
        links("a.csv", "id,name\n1,#N/A\n2,Oak\n")
    assert links("a.csv", "id,name\n1,#N/A\n2,Oak\n", null_values=["#N/A"]) == ["<urn:source:2>"]
