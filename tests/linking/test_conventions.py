"""Numbers and dates in tables, as people write them."""

import re

import pytest

from quadflow.errors import DataError
from support.links import compare, element, interlink, link_values, linked, notices, path, rdf_file, silk, triples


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
    project.write("a.csv", "id,v\na,25.03.2024\nb,25.3.2024\nc,25.03.2024\n")
    rule = {"min": [{"metric": metric, "path": "v", "within": 0} for metric in ("date", "equality")]}
    project.spec("links", kind="link", source={"file": "a.csv", "node": "ex:{id}"}, rule=rule)
    project.run("links")
    assert linked(project) == {("a", "c")}
    assert "as a date: '2024-03-25T00:00:00'" in project.cli("explain", "links", "ex:a", "ex:b").stdout


@pytest.mark.parametrize("format", ["csv", "json", "nt"])
@pytest.mark.parametrize("metric", ["date", "dateTime"])
def test_day_numbers_stop_the_run_until_the_side_names_them(project, metric, format):
    arguments = project, {"metric": metric, "within": 1}, [45376], ["2024-03-25"], format
    with pytest.raises(DataError, match="'45376' of <.*a0>.*`dates: serial`"):
        link_values(*arguments)
    assert link_values(*arguments, {"dates": "serial"}) == {"a0b0"}


def silk_on_tables(project, left, **keys):
    project.write("a.csv", left)
    project.write("b.csv", "id,v\nb0,2024-03-25\n")
    params = [{"file": f"{name}.csv", "uri": "urn:x/{id}"} for name in "ab"]
    sources = [
        element("DataSource", id=id, type="csv", params=p) for id, p in zip(["left", "right"], params, strict=True)
    ]
    project.write("s.xml", silk(interlink(compare("date", path("v"), path("v"))), sources=sources))
    project.spec("links", kind="link", silk="s.xml", **keys)
    project.run("links")
    return {a + b for a, b in linked(project)}


def test_a_silk_source_takes_read_options_without_being_replaced(project):
    table = "id,v,name\na0,45376,Zoë\n".encode("cp1252")
    with pytest.raises(DataError, match="Param `charset`.*`encoding` under `sources`"):
        silk_on_tables(project, table)
    with pytest.raises(DataError, match="`dates: serial`.*under `sources`"):
        silk_on_tables(project, table, sources={"left": {"encoding": "cp1252"}})
    assert silk_on_tables(project, table, sources={"left": {"encoding": "cp1252", "dates": "serial"}}) == {"a0b0"}
    assert silk_on_tables(project, "id,v\na0,25.03.2024\n") == {"a0b0"}


@pytest.mark.parametrize(
    ("metric", "good", "bad"),
    [
        ("num", "12", "12 kg"),
        ("numericEquality", "12", "$12"),
        ("date", "2024-03-25", "2024-02-30"),
        ("wgs84", "33.9 18.4", "S 33.9 E 18.4"),
        ("wgs84", "33.9 18.4", "\N{MINUS SIGN}33.9 18.4"),
        ("wgs84", "33.9 18.4", "33.9 south, 18.4"),
        ("wgs84", "33.9 18.4", "SRID=27700;POINT(18.4 33.9)"),
    ],
)
@pytest.mark.parametrize("format", ["csv", "nt"])
def test_a_value_that_cannot_be_read_stops_the_run_or_shows_in_the_status(project, metric, good, bad, format):
    arguments = project, {"metric": metric}, [good, bad, "unknown"], [good], format
    with pytest.raises(DataError, match=f"cannot read 1 value in the source.*{re.escape(bad)}.*on_error: skip"):
        link_values(*arguments)
    assert link_values(*arguments, on_error="skip") == {"a0b0"}
    assert "cannot read 2 values" in notices(project)[0]
    assert link_values(*arguments, {"null_values": [bad]}) == {"a0b0"}


def test_silk_passes_over_a_few_unreadable_values_in_rdf(project):
    sources = [rdf_file("left", "a.nt"), rdf_file("right", "b.nt")]
    project.write("s.xml", silk(interlink(compare("date")), sources=sources))
    project.write("a.nt", triples({"a": {"v": "2024-03-25"}, "b": {"v": "--03-25"}}, "l"))
    project.write("b.nt", triples({"x": {"v": "2024-03-25"}}, "r"))
    project.spec("links", kind="link", silk="s.xml")
    project.run("links")
    assert linked(project) == {("a", "x")} and "'--03-25'" in notices(project)[0]
    project.write("a.nt", triples({"a": {"v": "45376"}}, "l"))
    with pytest.raises(DataError, match="dates: serial"):
        project.run("links")


def test_a_number_is_read_by_its_conventions_once_its_unit_is_cut_off(project):
    rule = {"metric": "num", "apply": {"stripPostfix": " kg"}}
    assert link_values(project, rule, ["1.200 kg", "2,5 kg"], ["1200", "2.5", "1.2"], options={"decimal": ","}) == {
        "a0b0",
        "a1b1",
    }


def test_a_place_in_two_columns_with_decimal_commas(project):
    project.write("a.csv", "id;lat;lon\na;52,5;13,4\nb;52,5001;13,4\nc;5,25;1,34\n")
    rule = {"metric": "wgs84", "path": ["lat", "lon"], "within": 1}
    project.spec("links", kind="link", source={"file": "a.csv", "node": "ex:{id}"}, rule=rule)
    project.run("links")
    assert linked(project) == {("a", "b")}


def test_the_axes_of_a_point_follow_its_reference_system(project):
    left = ["<http://www.opengis.net/def/crs/EPSG/0/4326> POINT(52.5 13.4)", "POINT(52.5 13.4)"]
    assert link_values(project, {"metric": "wgs84"}, left, ["52.5, 13.4"], "nt") == {"a0b0"}


@pytest.mark.parametrize("metric", ["num", "equality"])
def test_ids_that_a_spreadsheet_has_rounded_stop_the_run(project, metric):
    with pytest.raises(DataError, match="'1.23457E\\+16' in v is a long number that has lost its last digits"):
        link_values(project, {"metric": metric}, ["1.23457E+16"], ["1.23457E+16"])
