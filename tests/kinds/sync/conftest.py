import pytest

from support.repositories import Repository


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "the source")


@pytest.fixture
def follow(project, repository):
    """Writes the spec `data`, which follows the repository into the graphs `ex:g/PATH`."""

    def write(**keys):
        project.spec("data", **{"kind": "sync", "repository": str(repository.path), "graph": "ex:g/{path}", **keys})

    write()
    return write
