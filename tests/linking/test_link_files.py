"""References and verdict files as people save them."""

import pytest

from quadflow.errors import DataError
from quadflow.kinds.link.review import Review
from support.links import linked
from support.projects import EX


def quality(project, content, **options):
    for name in "ab":
        project.write(f"{name}.csv", "id,name\nZoë,Oak\n2,Elm\n")
    project.write("r.csv", content)
    source, target = ({"file": f"{name}.csv", "node": f"ex:{name}/{{id}}"} for name in "ab")
    reference = {"file": "r.csv", **options} if options else "r.csv"
    rule = {"metric": "equality", "path": "name"}
    project.spec("links", kind="link", source=source, target=target, rule=rule, reference=reference)
    project.run("links")
    found = Review(project.catalog, "links").reports()[0].quality
    return found.right, found.wrong, found.missed


def test_a_reference_takes_the_encoding_that_its_error_asks_for(project):
    content = "source,target\nZoë,Zoë\n2,2\n".encode("cp1252")
    with pytest.raises(DataError, match="`reference: {file: r.csv, encoding: windows-1252}`"):
        quality(project, content)
    assert quality(project, content, encoding="windows-1252") == (2, 0, 0)


def test_a_reference_without_a_header(project):
    assert quality(project, "Zoë,Zoë\n2,2\n", columns=["source", "target"]) == (2, 0, 0)


def test_other_columns_are_ignored(project):
    assert quality(project, "remarks,source,target,score\nchecked,Zoë,Zoë,1\n,2,2,0.9\n") == (2, 0, 0)


@pytest.mark.parametrize(("column", "yes", "no"), [("label", 1, 0), ("ok?", "Yes", "No"), ("Verdikt", "ja", "nein")])
def test_verdicts_under_another_name_are_not_ignored(project, column, yes, no):
    with pytest.raises(DataError, match="no column verdict, but .* looks like one"):
        quality(project, f"source,target,{column}\nZoë,Zoë,{yes}\n2,2,{no}\n")


def test_a_file_of_verdicts_takes_an_encoding_and_other_columns(project):
    quality(project, "source,target\n2,2\n")
    project.write("v.csv", f"source;target;verdict;why\n{EX}a/Zoë;{EX}b/Zoë;reject;née Ash\n".encode("cp1252"))
    assert "`--encoding windows-1252`" in project.cli("verdicts", "links", "--import", "v.csv", status=1).stderr
    project.cli("verdicts", "links", "--import", "v.csv", "--encoding", "windows-1252")
    project.run("links")
    assert linked(project) == {("2", "2")}
