import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from quadflow.airflow.launcher import LocalAirflow
from support.needs import need
from support.projects import Project
from support.web import WebServer

expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, request, browser):
    """A real scheduler and web server around the project that the module's `set_up` fills.

    It asks for the browser so that it is not started for tests that are skipped.
    """
    project = Project(tmp_path_factory.mktemp("pages") / "project")
    request.module.set_up(project)
    with WebServer(project, LocalAirflow.services) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    need(program, "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@contextmanager
def opened(browser, airflow, **options):
    """Airflow's first page in a new window, which may ask nothing of any other server."""
    faults = []
    with browser.new_context(base_url=airflow.url, viewport={"width": 1440, "height": 900}, **options) as window:
        window.set_default_timeout(90_000)
        window.route(
            lambda url: not url.startswith(airflow.url), lambda route: (faults.append(route.request.url), route.abort())
        )
        page = window.new_page()
        page.on("pageerror", lambda error: "/quadflow/" in (error.stack or "") and faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto("/")
        yield page
    assert faults == []


@pytest.fixture(scope="module")
def login(browser, airflow):
    """What a browser keeps once the administrator has logged in."""
    with opened(browser, airflow) as page:
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(airflow.password)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("link", name="Knowledge graphs").wait_for()
        return page.context.storage_state()


@pytest.fixture
def page(browser, airflow, login):
    with opened(browser, airflow, storage_state=login) as page:
        yield page
