import pytest

from support.projects import Project
from support.web import WebServer

# Routes of the tests' own, added as any other module of routes is.
PROBES = """
from fastapi import APIRouter
from quadflow import errors
from quadflow.web.access import VisitorDep

router = APIRouter()

@router.post("/probe/edit/{name}")
def edit(name: str, visitor: VisitorDep):
    visitor.require_edit(name)

@router.get("/probe/raise/{kind}")
def fail(kind: str):
    raise getattr(errors, kind)("at https://me:planted-secret@example.org/")
"""
FIND_PROBES = """
import os
from quadflow.web import routes
routes.__path__.append(os.environ["QUADFLOW_PROJECT"] + "/probes")
"""


@pytest.fixture(scope="session")
def web(tmp_path_factory):
    """One web server for all tests here, which add specs with names of their own to `web.project`."""
    project = Project(tmp_path_factory.mktemp("web") / "a project")
    project.write("probes/probes.py", PROBES)
    project.write("plugins/find_probes.py", FIND_PROBES)
    project.environment["QUADFLOW_QUERY_SECONDS"] = "5"
    with WebServer(project) as server:
        yield server
