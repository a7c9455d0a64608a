import gzip
import re
import subprocess
import sys

import pandas as pd
import pytest

import quadflow
from support.needs import REPOSITORY

THING = {"node": "ex:thing/{id}", "properties": {"ex:n": {"field": "n", "type": "xsd:integer"}, "ex:code": "code"}}


@pytest.fixture
def opened(project):
    project.write("things.csv", "id,n,code\na,7,00501\nb,,NA\n")
    project.mapping(["things.csv"], THING, name="things")
    project.spec("a_file", kind="publish", datasets=["things"], to=[{"file": "out/things.nt"}])
    project.spec("remote", kind="publish", datasets=["things"], to=[{"store": "absent", "graph": "ex:g"}])
    return quadflow.Project(project.root)


def test_importing_and_opening_load_no_engine(opened, project):
    code = (
        "import sys, quadflow; assert quadflow.Project().names;"
        "print([name for name in ('polars', 'airflow', 'deltalake', 'pandas') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=project.root, text=True) == "[]\n"


def test_it_works_on_the_same_datasets_as_the_command(opened, project, tmp_path):
    results = opened.run_all()
    assert [(name, own.status, own.version) for name, own in results.items()] == [
        ("things", "committed", 0),
        ("a_file", "committed", None),
    ]
    assert "unchanged" in project.cli("run", "things").stdout
    opened.export("things", tmp_path / "new/things.ttl", "turtle")
    assert (tmp_path / "new/things.ttl").read_text() == project.cli("export", "things", "--format", "turtle").stdout


def test_edits_are_seen_and_old_versions_stay(opened, project, tmp_path):
    assert opened.history("things") == []
    opened.run("things")
    before = project.export("things", "ntriples")
    project.mapping(["things.csv"], THING | {"class": "ex:Thing"}, name="things")
    opened.run("things", dry_run=True)
    assert not opened.ask("ASK { ?s a ex:Thing }")
    assert opened.run("things").version == 1
    assert opened.ask("ASK { ?s a ex:Thing }")
    assert [(entry.number, entry.size) for entry in opened.history("things")] == [(1, 5), (0, 3)]
    opened.export(["things"], tmp_path / "old.nt", version=0)
    assert (tmp_path / "old.nt").read_text() == before


def test_rows_keep_their_text_and_integers_stay_whole(opened):
    opened.run("things")
    rows = opened.query("SELECT ?s ?n ?code { ?s ex:code ?code OPTIONAL { ?s ex:n ?n } } ORDER BY ?s")
    assert rows.to_dict("list") == {
        "s": ["http://example.org/thing/a", "http://example.org/thing/b"],
        "n": [7, None],
        "code": ["00501", "NA"],
    }
    assert rows["n"].dtype == "Int64"
    assert list(opened.query("SELECT ?a ?b { ?a ex:absent ?b }")) == ["a", "b"]
    built = opened.query("CONSTRUCT WHERE { ?s ex:n ?n }", as_text=True)
    assert built.values.tolist() == [["http://example.org/thing/a", "http://example.org/n", "7"]]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("1 2.5 3e0", [1.0, 2.5, 3.0]),
        ("12345678901234567891 1", [12345678901234567891, 1]),
        ("true false UNDEF", [True, False, pd.NA]),
        ('1 "one"', ["1", "one"]),
        ('1 "1_0"^^xsd:integer', ["1", "1_0"]),
        ('"2024-05-06"^^xsd:date', [pd.Timestamp("2024-05-06")]),
        ('"2024-05-06T07:00:00+02:00"^^xsd:dateTime', [pd.Timestamp("2024-05-06T05:00:00Z")]),
        (
            '"2024-05-06T07:00:00Z"^^xsd:dateTime "2024-05-06T07:00:00"^^xsd:dateTime',
            ["2024-05-06T07:00:00Z", "2024-05-06T07:00:00"],
        ),
        ('"12345-03-15"^^xsd:date', ["12345-03-15"]),
    ],
)
def test_a_column_is_typed_only_if_all_its_values_allow_it(opened, values, expected):
    column = opened.query(f"SELECT ?v {{ VALUES ?v {{ {values} }} }}")["v"].tolist()
    assert [(type(value), str(value)) for value in column] == [(type(value), str(value)) for value in expected]


def test_faults_are_returned_by_check_and_raised_by_run(opened, project):
    assert opened.check() == []
    project.spec("broken", "kind: map\nsorces: [a.csv]\n")
    assert ("include/specs/broken.yaml", 2) in [(problem.file, problem.line) for problem in opened.check()]
    assert opened.check("things") == []
    with pytest.raises(quadflow.SpecError, match="sorces"):
        opened.run_all()
    project.write("things.csv", "id,n,code\na,12abc,x\n")
    with pytest.raises(quadflow.DataError, match="12abc"):
        opened.run("things")


def test_held_parts_are_reported(opened, project, caplog):
    project.write("inbox/pumps.json", [{"id": "p1"}])
    project.spec("inbox", kind="map", sources=["inbox/*.json"], missing="keep")
    result = opened.run("inbox")
    assert result.status == "held"
    assert "pumps.json" in result.held[0]
    assert result.held[0] in caplog.text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda api: api.run("thing"), "Did you mean 'things'"),
        (lambda api: api.run("things", {"allow_shrunk": True}), "a parameter 'allow_shrunk'"),
        (lambda api: api.run("a_file", {"resend": "perhaps"}), "valid boolean"),
        (lambda api: api.history("a_file"), "no dataset 'a_file'"),
        (lambda api: api.query("ASK {}"), "Give it to `ask`"),
        (lambda api: api.ask("SELECT * {}"), "not an ASK"),
        (lambda api: api.query("SELECT * {}", []), "at least one"),
        (lambda api: api.export("things", "unwritten", "turtel"), "Did you mean 'turtle'"),
    ],
)
def test_wrong_calls_name_their_cause(opened, call, message):
    with pytest.raises(quadflow.UsageError, match=message):
        call(opened)


def test_a_failed_export_leaves_the_file_as_it_was(opened, project, tmp_path):
    opened.run("things")
    file = project.write("exports/things.nt", "as it was")
    for data in (project.root / ".quadflow/datasets/things").glob("*.parquet"):
        data.unlink()
    with pytest.raises((OSError, quadflow.QuadflowError)):
        opened.export("things", file)
    assert [path.read_text() for path in file.parent.iterdir()] == ["as it was"]


def test_arguments_outrank_the_environment(opened, project, tmp_path, monkeypatch):
    monkeypatch.setenv("QUADFLOW_PROJECT", str(tmp_path / "another"))
    quadflow.Project(project.root, storage=str(tmp_path / "elsewhere")).run("things")
    assert (tmp_path / "elsewhere/datasets/things").is_dir()
    opened.run("things")
    assert project.dataset("things").current().exists


def test_the_example_in_the_manual(project):
    project.cli("init")
    code, printed = re.findall(r"```(?:python|text)\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.DOTALL)[
        :2
    ]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=project.root, text=True) == printed


def test_the_name_of_an_export_tells_its_format(opened, project, tmp_path):
    opened.run("things")
    opened.export("things", tmp_path / "things.TTL.gz")
    assert gzip.decompress((tmp_path / "things.TTL.gz").read_bytes()).startswith(b"@prefix")
    with pytest.raises(quadflow.UsageError, match="is a folder"):
        opened.export("things", tmp_path)
    with pytest.raises(quadflow.UsageError, match="no version -1"):
        opened.export("things", tmp_path / "old.nt", version=-1)
