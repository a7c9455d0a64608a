import pytest

from support.jena import serving_jena
from support.stores import StoreProxy


@pytest.fixture(autouse=True)
def _no_pauses(no_backoff):
    """Many tests here make a store fail."""


@pytest.fixture(scope="session")
def fuseki(tmp_path_factory):
    """The address of a real Jena, under Fuseki's paths."""
    with serving_jena(tmp_path_factory.mktemp("jena")) as url:
        yield url


@pytest.fixture
def one_store(project, oxigraph):
    """The connection `store`, for what does not depend on the product."""
    with StoreProxy("oxigraph", oxigraph) as proxy:
        project.connect("store", **proxy.connection())
        yield proxy


@pytest.fixture(params=["oxigraph", "virtuoso", "fuseki"])
def store(request, project):
    """Each real store in turn, as the connection `store`."""
    with StoreProxy(request.param, request.getfixturevalue(request.param)) as proxy:
        project.connect("store", **proxy.connection())
        yield proxy
