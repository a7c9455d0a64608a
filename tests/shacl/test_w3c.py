"""W3C's tests of SHACL Core and SHACL-SPARQL, by the whole report."""

import csv

import pytest

from quadflow.shacl.graph import ShapesError
from quadflow.shacl.shapes import sh
from support.needs import CORPUS, corpus
from support.shacl import FIELDS, Description, quads, validate_files

LIST = CORPUS / "shacl/cases.tsv"
CASES = list(csv.DictReader(LIST.read_text().splitlines(), delimiter="\t")) if LIST.exists() else [{"name": "absent"}]
RESULT = "<http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#result>"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    root = corpus("shacl")
    expected = Description(quads(root, case["case"]).select("s", "p", "o").iter_rows())
    if expected.having(RESULT)[RESULT][0].endswith("#Failure>"):
        with pytest.raises(ShapesError, match=r"line \d+: .* cannot be used: .*query"):
            validate_files(root, case["shapes"], case["data"])
        return
    report = validate_files(root, case["shapes"], case["data"])
    found, fields = Description.of(report), [*FIELDS, "sourceConstraint"]
    assert found.having(sh("conforms"))[sh("conforms")] == expected.having(sh("conforms"))[sh("conforms")]
    assert found.results(fields) == expected.results(fields)
    messages = {message for message in expected.results(["resultMessage"]) if message != (frozenset(),)}
    assert messages <= set(found.results(["resultMessage"]))
    assert report.frame().height == report.violations + report.warnings == found.results().total()
    assert str(report).startswith("The data passes" if report.passed else "The data has")
