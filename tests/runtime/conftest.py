import pytest

import quadflow

ROW = {"node": "ex:p/{id}", "properties": {"ex:name": "name"}}


class People:
    """The spec `data`, which maps a table, and `names`, which derives from it. They run through the public API."""

    def __init__(self, project):
        self.project = project
        self.api = quadflow.Project(project.root)
        project.mapping(["people.csv"], ROW)
        project.spec("names", kind="derive", datasets="data", query="CONSTRUCT { ?s a ex:Named } { ?s ex:name ?n }")

    def write(self, rows, name="Ann"):
        self.project.write("people.csv", "id,name\n" + "".join(f"{number},{name}\n" for number in range(rows)))

    def build(self, rows, **parameters):
        self.write(rows)
        self.api.run("data", parameters)
        self.api.run("names")

    def append_to_spec(self, name, text):
        path = self.project.root / f"include/specs/{name}.yaml"
        path.write_text(path.read_text() + text)


@pytest.fixture
def people(project):
    return People(project)
