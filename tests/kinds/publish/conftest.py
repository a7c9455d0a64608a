import pytest

from quadflow.remote import http
from support.stores import StoreProxy
from support.virtuoso import virtuoso as start_virtuoso


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(http, "BACKOFF_SECONDS", 0)


@pytest.fixture(scope="session")
def virtuoso(tmp_path_factory):
    with start_virtuoso(tmp_path_factory.mktemp("virtuoso")) as url:
        yield url


@pytest.fixture(params=["oxigraph", "virtuoso"])
def store(request, project):
    """Each real store in turn, as the connection `store`."""
    with StoreProxy(request.param, request.getfixturevalue(request.param)) as proxy:
        project.connect("store", **proxy.connection())
        yield proxy
