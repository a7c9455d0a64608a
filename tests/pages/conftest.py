import os
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from support.needs import need
from support.projects import Project
from support.web import WebServer

WAIT_MS = int(os.environ.get("PAGES_WAIT_MS", "90000"))  # Lower it to see a failure sooner.
expect.set_options(timeout=WAIT_MS)


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, request, browser):
    """The module's `SERVICES` of a real Airflow, around the project that its `set_up` fills.

    It asks for the browser so that it is not started for tests that are skipped.
    """
    project = Project(tmp_path_factory.mktemp("pages") / "project")
    request.module.set_up(project)
    with WebServer(project, request.module.SERVICES) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    need(program, "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@contextmanager
def opened(browser, airflow, **options):
    """A new window, which may ask nothing of any other server."""
    faults = []
    with browser.new_context(base_url=airflow.url, viewport={"width": 1440, "height": 900}, **options) as window:
        window.set_default_timeout(WAIT_MS)
        # A pattern and not a function, which would hold up every request while a test waits outside the browser.
        elsewhere = re.compile(f"^(?!{re.escape(airflow.url)})")
        window.route(elsewhere, lambda route: (faults.append(route.request.url), route.abort()))
        window.on(
            "weberror", lambda event: "/quadflow/" in (event.error.stack or "") and faults.append(event.error.stack)
        )
        window.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield window.new_page()
    assert faults == []


@pytest.fixture(scope="module")
def login(browser, airflow):
    """What a browser keeps once the administrator has logged in."""
    with opened(browser, airflow) as page:
        page.goto("/")
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(airflow.password)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("link", name="Graphs").wait_for()
        return page.context.storage_state()


@pytest.fixture
def page(browser, airflow, login):
    with opened(browser, airflow, storage_state=login) as page:
        yield page
