"""Numbers and dates in tables, as people write them."""

import pytest

from quadflow.errors import DataError
from support.links import linked


def link(project, metric, left, right, **options):
    for name, values in [("a", left), ("b", right)]:
        project.write(f"{name}.csv", "id;v\n" + "".join(f"{name}{n};{value}\n" for n, value in enumerate(values)))
    source, target = ({"file": f"{name}.csv", "node": "ex:{id}"} for name in "ab")
    rule = {"metric": metric, "path": "v", "within": 0}
    project.spec("links", kind="link", source=source | options, target=target, rule=rule)
    project.run("links")
    return {a + b for a, b in linked(project)}


@pytest.mark.parametrize(
    ("metric", "left", "right", "options"),
    [
        ("num", ["1,5", "1.200,00"], ["1.5", "1200"], {}),
        ("num", ["1.200", "3.000"], ["1200", "3000", "1.2"], {"decimal": ","}),
        ("date", ["25.03.2024", "04.01.2023"], ["2024-03-25", "2023-01-04", "2023-04-01"], {}),
        ("date", ["03/02/2024", "04/01/2023"], ["2024-02-03", "2023-01-04", "2023-04-01"], {"dates": "day-first"}),
    ],
)
def test_they_are_compared_by_what_they_mean(project, metric, left, right, options):
    assert link(project, metric, left, right, **options) == {"a0b0", "a1b1"}


def test_a_date_with_two_meanings_stops_the_run(project):
    with pytest.raises(DataError, match="a.csv: '03/02/2024' could .*day-first"):
        link(project, "date", ["03/02/2024"], ["2024-02-03"])


def test_text_is_compared_as_it_is_written(project):
    assert link(project, "levenshteinDistance", ["1,5"], ["1.5", "1,5"], decimal=",") == {"a0b1"}


def test_a_number_of_json_is_never_respelled(project):
    project.write("a.json", [{"id": "a0", "v": 1.234}, {"id": "a1", "v": "12,5"}])
    project.write("b.csv", "id,v\nb0,1.234\nb1,12.5\nb2,1234\n")
    source, target = ({"file": file, "node": "ex:{id}"} for file in ("a.json", "b.csv"))
    rule = {"metric": "num", "path": "v", "within": 0}
    project.spec("links", kind="link", source=source | {"decimal": ","}, target=target, rule=rule)
    project.run("links")
    assert linked(project) == {("a0", "b0"), ("a1", "b1")}


def test_a_column_is_not_respelled_under_a_comparison_of_its_text(project):
    project.write("a.csv", "id,v\na,25.03.2024\n")
    rule = {"max": [{"metric": metric, "path": "v", "within": 0} for metric in ("date", "equality")]}
    project.spec("links", kind="link", source={"file": "a.csv", "node": "ex:{id}"}, rule=rule)
    with pytest.raises(DataError, match="'25.03.2024' both as text and as a number or date"):
        project.run("links")
