import pytest

from support.semtk import ZOO_SADL, Graph


@pytest.fixture
def zoo(project):
    project.write("include/ontologies/zoo.sadl", ZOO_SADL)
    return Graph(project.root)
