"""What `1.200` and `03/04/2024` mean in a file, in every dialect of mapping."""

import random

import polars as pl
import pytest

from quadflow.errors import DataError
from quadflow.rdf.literals.conventions import (
    Cause,
    Conventions,
    ConventionSurvey,
    SurveyNeeded,
    TypedColumn,
    read_columns,
)
from quadflow.rdf.vocabulary import XSD
from support import dialects
from support.depth import DEPTH
from support.dialects import DIALECTS

THREE_DECIMALS = [f"{1 + n % 9}.{100 + n}" for n in range(100)]
FIRSTS_OF_MONTHS = [f"01/{month:02}/{year}" for month in range(2, 13) for year in range(2020, 2024)]


def load(project, dialect, datatype, cells, separator=",", **keys):
    rows = [f'n{number}{separator}"{cell}"\n' for number, cell in enumerate(cells)]
    project.write("a.csv", f"id{separator}v\n" + "".join(rows))
    dialects.write_spec(project, dialect, "a.csv", datatype, **keys)
    found = dialects.values(project)
    return [found.get(f"n{number}") for number in range(len(cells))]


def read(*columns, datatype="decimal", separator=None):
    """The first column's values, or else the reason of its first ambiguous one."""
    typed = [
        TypedColumn(
            str(n), pl.Series(cells), XSD + (datatype if not n or "2024" not in cells[0] else "date"), None, separator
        )
        for n, cells in enumerate(columns)
    ]
    parsed = read_columns(typed)[0]
    reasons = parsed.reasons_for(Cause.AMBIGUOUS)
    return parsed.values.to_list() if reasons is None else reasons.drop_nulls()[0]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("on_error", ["fail", "skip-record"])
def test_one_decimal_comma_does_not_multiply_its_column(project, dialect, on_error):
    with pytest.raises(DataError, match=r"'1.100' .* also has '2,5'. Set `decimal: "):
        load(project, dialect, "decimal", [*THREE_DECIMALS, "2,5"], on_error=on_error)
    assert not project.dataset().current().exists


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_key_that_the_message_names_leads_to_the_odd_value(project, dialect):
    cells = [*THREE_DECIMALS, "2,5"]
    with pytest.raises(DataError, match="row 102, column 'v': '2,5' is not a valid"):
        load(project, dialect, "decimal", cells, decimal=".", on_error="fail")
    assert load(project, dialect, "decimal", cells, decimal=".", on_error="skip-record") == [*THREE_DECIMALS, None]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_semicolons_cast_doubt_on_points_before_three_digits(project, dialect):
    cells = ["1.200", "12.500"]
    with pytest.raises(DataError, match="row 2, column 'v': '1.200' .* semicolons .* `decimal: "):
        load(project, dialect, "decimal", cells, ";")
    assert list(map(float, load(project, dialect, "decimal", cells, ";", decimal=","))) == [1200, 12500]
    assert load(project, dialect, "decimal", cells, ";", decimal=".") == cells
    assert load(project, dialect, "decimal", [*cells, "0.5"], ";") == [*cells, "0.5"]
    assert load(project, dialect, "decimal", cells, ",") == cells


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_thousand_with_a_point_is_never_the_integer_one(project, dialect):
    with pytest.raises(DataError, match="`decimal: "):
        load(project, dialect, "integer", ["1.000", "25"], ";", on_error="skip-record")
    assert load(project, dialect, "integer", ["1.000", "25"], ";", decimal=",") == ["1000", "25"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_one_odd_date_does_not_turn_its_column_round(project, dialect):
    cells = [*FIRSTS_OF_MONTHS, "25/12/2024"]
    with pytest.raises(DataError, match="'01/02/2020' .*'25/12/2024'.* `dates: day-first`"):
        load(project, dialect, "date", cells, on_error="skip-record")
    found = load(project, dialect, "date", cells, dates="day-first")
    assert (found[0], found[-1]) == ("2020-02-01", "2024-12-25")


def test_a_condition_does_not_guess_either(project):
    project.write("a.csv", "id;v\na;1.200\nb;12.500\n")
    node = {"node": "ex:{id}", "class": "ex:T", "when": {"field": "v", "greater_than": 2000}}
    project.mapping(["a.csv"], node, on_error="skip-value")
    with pytest.raises(DataError, match="`decimal: ") as caught:
        dialects.run(project)
    assert "on_error" not in str(caught.value) and str(caught.value).count("row") == 1


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([["1.200", "2,5", "7,25"]], ["1200", "2.5", "7.25"]),
        ([["1.200", "3.400,5"]], ["1200", "3400.5"]),
        ([["1.200", "2.5"], ["1,5"]], ["1.200", "2.5"]),
        ([["1,200", "2.5"]], ["1200", "2.5"]),
        ([["1,200"], ["2,5"]], ["1.200"]),
        ([["2,5", "2.5"]], ["2.5", "2.5"]),
        ([["1,234E+02"]], ["123.4"]),
        ([["1.200", "2,5"]], "its column also has '2,5'"),
        ([[*THREE_DECIMALS, "3.400,5"]], "its column also has '3.400,5'"),
        ([["1.200", "2,5", "7,25", "0.5"]], "its column also has '2,5'"),
        ([["1.200", "2,5", "3400,5"]], "its column also has '2,5'"),
        ([["1.200"], ["2,5", "3,5", "4,5"]], "its file also has '2,5'"),
        ([["1.200"], ["25.03.2024"]], "its file has dates such as '25.03.2024'"),
        ([["1,200", "2,5", "2.5"]], "its column has both '2,5' and '2.5'"),
        ([[*(cell.replace(".", ",") for cell in THREE_DECIMALS), "2.5"]], "'2.5' in its column is too little"),
        ([[cell.replace(".", ",") for cell in THREE_DECIMALS], ["2.5"]], "'2.5' in its file is too little"),
    ],
)
def test_the_evidence_that_settles_a_number(columns, expected):
    found = read(*columns)
    assert found == expected if isinstance(expected, list) else expected in found


def test_points_elsewhere_in_a_file_with_semicolons_do_not_multiply_a_comma():
    assert "semicolons" in read(["1,200"], ["48.1372"], separator=";")


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([["03/04/2024", "25/04/2024"]], ["2024-04-03", "2024-04-25"]),
        ([["03/04/2024"], ["04/25/2024"]], ["2024-03-04"]),
        ([["03.04.2024"]], ["2024-04-03"]),
        ([["03/04/2024", "25.04.2024"]], "'25.04.2024' in its column is too little"),
        ([["03.04.2024"], ["04/25/2024"]], "'04/25/2024' in its file is too little"),
        ([["03/04/2024", "25/04/2024", "04/25/2024"]], "its column has both"),
        ([["03/04/2024", "45/04/2024"]], "month first. Set"),
    ],
)
def test_the_evidence_that_settles_a_date(columns, expected):
    found = read(*columns, datatype="date")
    assert found == expected if isinstance(expected, list) else expected in found


def test_a_day_number_has_a_cause_that_a_caller_can_stop_on():
    (parsed,) = read_columns([TypedColumn("d", pl.Series(["45376", "2024", "2024-03-25"]), f"{XSD}date")])
    assert parsed.causes.to_list() == [Cause.DAY_NUMBER, Cause.INVALID, None]


@pytest.mark.parametrize("method", ["read", "read_with_defaults"])
def test_streaming_in_any_batches_equals_surveying_the_whole_file(method):
    pools = {
        "decimal": ["1.200", "1,200", "2,5", "2.5", "7", "1.200,5", "x"],
        "date": ["03/04/2024", "25/04/2024", "04/25/2024", "25.04.2024", "2024-04-03"],
    }

    def read_all(conventions, batches):
        parsed = [(batch.name, getattr(conventions, method)(batch)) for batch in batches]
        return [value for name in "abc" for column, each in parsed if column == name for value in each.values]

    def surveyed(batches):
        read_all(survey := ConventionSurvey(), batches)
        return read_all(survey.conventions(), batches)

    rng = random.Random(3)
    for _ in range(40 * DEPTH):
        separator, size = rng.choice([",", ";"]), rng.choice([1, 2])
        types = {"a": "decimal", "b": "decimal", "c": "date"}
        cells = {name: rng.choices(rng.sample(pools[datatype], 2), k=3) for name, datatype in types.items()}
        whole, batches = (
            [
                TypedColumn(name, pl.Series(cells[name][start : start + step]), XSD + types[name], None, separator)
                for start in range(0, 3, step)
                for name in types
            ]
            for step in (3, size)
        )
        try:
            found = read_all(Conventions(), batches)
        except SurveyNeeded:
            found = surveyed(batches)
        assert found == surveyed(whole), (cells, separator)
