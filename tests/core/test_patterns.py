import os
import random
import tempfile
from pathlib import Path

import polars as pl
import pytest

import quadflow
from quadflow.core.patterns import ends_like, fits, local_files, translated
from quadflow.errors import DataError
from support.projects import Project

NOBODY = 65534

FILES = [
    "a.csv",
    "B.CSV",
    "a.json",
    "d/a.csv",
    "d/e/a.csv",
    "d/e/b.txt",
    "e/a.csv",
    "d/.a.csv",
    "d/~$a.csv",
    "x[1].csv",
]


@pytest.fixture
def root(tmp_path):
    for name in FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("?.csv", ["B.CSV", "a.csv"]),
        ("./a.{csv,JSON}", ["a.csv", "a.json"]),
        ("{d/e,e}/*.csv", ["d/e/a.csv", "e/a.csv"]),
        ("d", ["d/a.csv", "d/e/a.csv", "d/e/b.txt"]),
        ("d/*", ["d/a.csv"]),
        ("d/**.csv", ["d/a.csv", "d/e/a.csv"]),
        ("**/e/[!a].*", ["d/e/b.txt"]),
        ("x[1].csv", ["x[1].csv"]),
        ("B.*", ["B.CSV"]),
        ("b*.csv", []),
    ],
)
def test_a_pattern_names_its_files(root, pattern, names):
    assert local_files(root, pattern) == names


def test_the_disk_a_listing_and_polars_agree(root):
    chance, visible = random.Random(1), [name for name in FILES if "/." not in name and "~" not in name]
    pieces = ["*", "**", "**/", "d/", "e/", "*/", "?", "a", "[a-d]", "{a,d/a}", ".*", "*.txt"]
    for _ in range(500):
        pattern = "".join(chance.choices(pieces, k=chance.randrange(1, 5))) + chance.choice(["*", "v"])
        listed = [name for name in visible if fits(name, pattern)]
        by_polars = pl.Series(visible).filter(
            pl.Series(visible).str.contains(rf"\A{translated(pattern, any_case=False)}\z")
        )
        assert sorted(local_files(root, pattern)) == sorted(listed) == sorted(by_polars), pattern


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [("A.CSV", True), ("*.{csv,tsv}", True), ("e/*", True), ("d/*.csv", False), ("d/**", True), ("/a.csv", False)],
)
def test_a_pattern_for_the_end_of_a_name(pattern, matches):
    assert ends_like("d/e/a.csv", [pattern]) == matches


def test_a_link_that_leads_back_is_walked_once_and_a_broken_one_is_named(root):
    (root / "d" / "e" / "up").symlink_to(root / "d")
    assert local_files(root, "d/**/*.csv") == ["d/a.csv", "d/e/a.csv"]
    (root / "d" / "b.csv").symlink_to("/unmounted/b.csv")
    with pytest.raises(DataError, match="d/b.csv is a link to /unmounted/b.csv, which is not there"):
        local_files(root, "d")


@pytest.fixture
def project():
    """One outside pytest's folder, which other users cannot enter."""
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        for name in ("data/open/a.nt", "data/closed/b.nt"):
            project.write(name, "<a:a> <a:p> <a:o> .\n")
        yield project


def run_as_user(project, pattern, closed, mode):
    """Permissions do not bind root, so root runs it as another user, after a first run has imported all it needs."""
    project.spec("data", kind="map", sources=[pattern])
    public = quadflow.Project(project.root)
    public.run("data")
    user = os.geteuid()
    if user == 0:
        for path in (project.root, *project.root.rglob("*")):
            os.chown(path, NOBODY, NOBODY)
    (project.root / closed).chmod(mode)
    os.seteuid(user or NOBODY)
    try:
        return public.run("data")
    finally:
        os.seteuid(user)


@pytest.mark.parametrize(
    ("pattern", "closed", "mode"),
    [
        ("data", "data/closed", 0o000),
        ("data/*/*.nt", "data/closed", 0o444),
        ("data/closed/*.nt", "data/closed", 0o000),
        ("data/**/*.nt", "data/closed/b.nt", 0o000),
    ],
)
def test_what_cannot_be_read_is_named_and_not_passed_over(project, pattern, closed, mode):
    with pytest.raises(DataError, match=f"{closed} cannot be read: its permissions are"):
        run_as_user(project, pattern, closed, mode)


def test_a_closed_folder_that_the_pattern_cannot_reach_does_not_matter(project):
    assert run_as_user(project, "data/o*/*.nt", "data/closed", 0).status == "unchanged"
