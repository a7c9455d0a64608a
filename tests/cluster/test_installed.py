"""The package installed outside the checkout, with nothing but its own dependencies."""

import json
import re
import shutil
import signal
import subprocess
import uuid
import zipfile

import pytest
import requests

from quadflow.airflow.launcher import free_port
from support import read_only
from support.cluster import launch
from support.demo import demo_in
from support.needs import REPOSITORY
from support.projects import Project
from support.scheduler import Scheduler, log_in
from support.servers import BIN, wait_for

FAILING_DAG = """
from airflow.sdk import DAG

from quadflow.airflow.tasks import DatasetSensor, SparqlCheckOperator, SparqlOperator

with DAG("failing", default_args={"retries": 2}):
    SparqlCheckOperator(task_id="untrue", query="ASK { ?planet ex:moons -1 }")
    SparqlOperator(task_id="too_many", query="SELECT * { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i VALUES ?n { 1 2 } }")
    DatasetSensor(task_id="never", dataset="planets", after=99, timeout=0)
"""
IMPORT_ALL = """
import importlib, pkgutil, quadflow
for module in pkgutil.walk_packages(quadflow.__path__, "quadflow."):
    if not module.name.endswith("__main__"):
        print(importlib.import_module(module.name).__name__)
"""


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(requirement, folder):
    """A new environment's programs."""
    run(BIN / "uv", "venv", "--python", BIN / "python", folder)
    pins = ["--constraint", REPOSITORY / "requirements.txt"]
    run(BIN / "uv", "pip", "install", "--python", folder / "bin/python", *pins, requirement, cwd=folder)
    assert run(folder / "bin/python", "-c", "import quadflow; print(quadflow.__file__)").startswith(str(folder))
    return folder / "bin"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of only the files that the Dockerfile installs from."""
    folder = tmp_path_factory.mktemp("source")
    copied = re.findall(r"^COPY (.*) /opt/quadflow/", (REPOSITORY / "Dockerfile").read_text(), re.MULTILINE)
    for name in " ".join(copied).split():
        if (REPOSITORY / name).is_dir():
            shutil.copytree(REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(REPOSITORY / name, folder)
    shutil.copy(REPOSITORY / ".gitignore", folder)  # It decides what goes into a wheel.
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-m", "All", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(BIN / "uv", "build", "--out-dir", folder, source)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("wheel") / "environment")


@pytest.fixture(scope="module")
def from_git(source, tmp_path_factory):
    return install(f"quadflow @ git+{source.as_uri()}", tmp_path_factory.mktemp("git") / "environment")


def logged_in(url, password):
    session = requests.Session()
    session.headers.update({"Authorization": f"Bearer {log_in(url, 'admin', password)}", "Connection": "close"})
    return session


def test_the_wheel_has_every_file_of_the_package(wheel):
    files = [path for path in (REPOSITORY / "src/quadflow").rglob("*") if path.is_file()]
    expected = {path.relative_to(REPOSITORY / "src").as_posix() for path in files if "__pycache__" not in path.parts}
    assert {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("quadflow/")} == expected


def test_every_module_imports_without_the_development_tools(from_wheel, tmp_path):
    assert "quadflow.web.app" in run("env", f"AIRFLOW_HOME={tmp_path}", from_wheel / "python", "-c", IMPORT_ALL)


def test_the_lowest_versions_that_are_allowed_work(wheel, tmp_path):
    """An existing Airflow keeps its older libraries, wherever the bounds let it."""
    python, held = tmp_path / "environment/bin/python", tmp_path / "held.txt"
    run(BIN / "uv", "venv", "--python", BIN / "python", tmp_path / "environment")
    install = [BIN / "uv", "pip", "install", "--python", python]
    run(*install, "--resolution", "lowest-direct", "--requirement", REPOSITORY / "pyproject.toml")
    held.write_text(run(BIN / "uv", "pip", "freeze", "--python", python))
    run(*install, "--constraint", held, wheel, "pytest", "oxigraph")
    assert "quadflow.web.app" in run("env", f"AIRFLOW_HOME={tmp_path}", python, "-c", IMPORT_ALL)
    run(python, "-m", "pytest", "-p", "no:cacheprovider", "tests/remote", "tests/test_project.py", cwd=REPOSITORY)


@pytest.mark.parametrize("origin", ["from_wheel", "from_git"])
def test_init_run_and_up(origin, request, tmp_path):
    quadflow, folder = request.getfixturevalue(origin) / "quadflow", tmp_path / "new project"
    run(quadflow, "init", folder)
    assert "planets: committed" in run(quadflow, "run", cwd=folder)
    assert '"Mars"@en' in (folder / "out/planets.nt").read_text()
    with (folder / "include/data/planets.csv").open("a") as planets:
        planets.write("Ceres,0,470,dwarf\n")

    command = [quadflow, "up", "--port", str(free_port())]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as up:
        try:
            url, password = up.stdout.readline().split()[-1], up.stdout.readline().split()[-1]
            session = logged_in(url, password)
            for file in ("", "app.js", "vendor/libraries.js"):
                assert session.get(f"{url}/quadflow/pages/{file}", timeout=60).ok
            start = f"{url}/api/v2/dags/planets/dagRuns"
            wait_for(lambda: session.post(start, json={"logical_date": None}, timeout=60).ok, "the DAG", pause=1)
            wait_for(lambda: '"Ceres"@en' in (folder / "out/planets.nt").read_text(), "the publication")
        finally:
            up.send_signal(signal.SIGINT)
    assert up.returncode == 0


@pytest.mark.parametrize("origin", ["from_wheel", "from_git"])
def test_the_demos_specs_run(origin, request, tmp_path):
    quadflow, root = request.getfixturevalue(origin) / "quadflow", demo_in(tmp_path).root
    printed = run(quadflow, "run", "+world", "+implied", "+thin_air", "+airport_cities", cwd=root)
    built = set(re.findall(r"^(\w+): committed", printed, re.MULTILINE))
    assert built == {spec.stem for spec in root.glob("include/specs/*")} - {"live"}  # That one only answers queries.
    assert '"London Heathrow Airport"' in (root / "out/world.nt").read_text()


class ExistingAirflow(Scheduler):
    """Knows only where its DAGs, its plugins and the storage are. The checkout behind `link` is read-only."""

    def __init__(self, project, programs, link):
        super().__init__(project)
        self.programs, self.link = programs, link
        self.sync()

    def sync(self):
        read_only.swap(self.link, read_only.check_out(self.project.root, self.link.with_name(uuid.uuid4().hex)))

    def environment(self):
        folders = {f"AIRFLOW__CORE__{name.upper()}_FOLDER": str(self.link / name) for name in ("dags", "plugins")}
        unset = ("QUADFLOW_PROJECT", "QUADFLOW_CACHE")
        return {name: value for name, value in super().environment().items() if name not in unset} | folders

    def _start(self, name):
        return launch(self, name, [self.programs / "airflow", *self._arguments(name)], self.environment(), self.home)


@pytest.fixture(scope="module")
def existing(from_wheel, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("existing") / "repository")
    example = re.search(r"`(dags/\S+)`:\n\n```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.DOTALL)
    project.write(example[1].replace("dags/", "dags/reports/"), example[2])
    project.write("dags/failing.py", FAILING_DAG)
    run(from_wheel / "quadflow", "init", project.root)
    project.spec("inbox", kind="map", sources=["inbox/*.json"], missing="keep")
    for name in ("planets", "planets_file"):
        spec = project.root / f"include/specs/{name}.yaml"
        spec.write_text(spec.read_text().replace('schedule: "@daily"\n', "") + "schedule: manual\n")
    with ExistingAirflow(project, from_wheel, tmp_path_factory.mktemp("synced") / "current") as airflow:
        airflow.report = airflow.trigger("planet_report")
        airflow.session = logged_in(airflow.url, airflow.password)
        yield airflow


def test_the_hand_written_dag_of_the_manual(existing):
    run = existing.report
    assert run["state"] == "success"
    assert existing.returned(run, "built") == 0
    assert sorted(row["name"] for row in existing.returned(run, "moonless")) == ["Mercury", "Venus"]
    moons = re.findall(r'<moons> "(\d+)"', "\n".join(existing.project.quads("planets", 0)))
    assert existing.returned(run, "moons") == sum(map(int, moons))
    assert len(existing.events("planets")) >= 1


def test_operators_fail_without_retries_and_say_why(existing):
    run = existing.trigger("failing")
    assert {(task["state"], task["try_number"]) for task in existing.tasks(run)} == {("failed", 1)}
    assert "not true of the data" in existing.log(run, "untrue")
    assert "at most 10,000" in existing.log(run, "too_many")


def test_the_connection_form_offers_triple_stores(existing):
    forms = existing.session.get(f"{existing.url}/ui/connections/hook_meta", timeout=60).json()
    (form,) = [form for form in forms if form["connection_type"] == "triple_store"]
    assert "oxigraph" in json.dumps(form["extra_fields"]["product"])


def test_a_file_in_the_read_only_project_cannot_be_published(existing):
    run = existing.trigger("planets_file")
    assert run["state"] == "failed"
    assert "out/planets.nt" in existing.log(run, "send", 0)


def test_dags_pages_and_routes_follow_a_swapped_checkout(existing):
    project, session, site = existing.project, existing.session, f"{existing.url}/quadflow"
    assert session.get(f"{site}/api/mappings/inbox", timeout=60).json()["is_writable"] is False
    assert session.put(f"{site}/api/mappings/inbox/uploads/pumps.json", '[{"id": "p1"}]', timeout=60).ok
    wait_for(lambda: project.dataset("inbox").current().held, "the upload to be held")
    wait_for(lambda: all(run["end_date"] for run in existing.runs("inbox")), "the run to end")

    project.mapping(["inbox/*.json"], {"node": "ex:pump/{id}", "class": "ex:Pump"}, name="inbox", missing="keep")
    project.spec("added", kind="derive", datasets=["inbox"], query="CONSTRUCT { ?s a ex:New } { ?s a ex:Pump }")
    existing.sync()

    wait_for(lambda: project.quads("inbox") == {"<pump/p1> a <Pump>"}, "the edit to load the upload", pause=1)
    assert existing.trigger("added")["state"] == "success"
    assert "added" in [spec["name"] for spec in session.get(f"{site}/api/specs", timeout=60).json()["specs"]]
    assert session.get(f"{site}/pages/", timeout=60).ok
    assert session.get(f"{site}/sparql", params={"query": "ASK { ?pump a ex:New }"}, timeout=120).json()["boolean"]
