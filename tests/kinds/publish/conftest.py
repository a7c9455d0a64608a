import pytest

from support.stores import StoreProxy


@pytest.fixture(autouse=True)
def _no_pauses(no_backoff):
    """Many tests here make a store fail."""


@pytest.fixture(params=["oxigraph", "virtuoso"])
def store(request, project):
    """Each real store in turn, as the connection `store`."""
    with StoreProxy(request.param, request.getfixturevalue(request.param)) as proxy:
        project.connect("store", **proxy.connection())
        yield proxy
