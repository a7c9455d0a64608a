"""Who may use the routes."""

import pytest


@pytest.fixture(scope="module", autouse=True)
def _specs(web):
    for name in ("plain", "secret_plain"):
        web.project.spec(name, kind="map", sources=["none.ttl"])


@pytest.mark.parametrize(
    ("user", "name", "status"),
    [
        (None, "plain", 401),
        (None, "unknown", 401),
        ("viewer", "plain", 403),
        ("editor", "plain", 200),
        ("editor", "unknown", 404),
        ("guest", "plain", 200),
        ("guest", "secret_plain", 403),
    ],
)
def test_an_edit_needs_permission_on_the_dag(web, user, name, status):
    assert web.ask(f"probe/edit/{name}", "POST", user).status_code == status


def test_a_visitor_without_a_login_has_the_public_roles_permissions(web):
    def ask(path, role, method="GET"):
        return web.ask(path, method, None, {"x-public-role": role})

    assert "plain" in [spec["name"] for spec in ask("api/specs", "viewer").json()["specs"]]
    assert [ask("probe/edit/plain", role, "POST").status_code for role in ("user", "viewer")] == [200, 401]
    ontologies = "sparql?dataset=ontologies&query=ASK{}"
    assert ask(ontologies, "none").status_code == 401 != ask(ontologies, "viewer").status_code


def test_a_server_without_the_project_says_what_to_set(web):
    specs = web.project.root / "include/specs"
    away = specs.rename(specs.with_name("away"))
    try:
        answer = web.ask("api/specs")
    finally:
        away.rename(specs)
    assert answer.status_code == 503 and "QUADFLOW_PROJECT" in answer.text


def test_a_change_is_taken_only_from_airflows_own_pages(web):
    def status(**headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return web.ask("probe/edit/plain", "POST", None, headers, cookies={"_token": web.token()}).status_code

    assert [status(origin=web.url), status(sec_fetch_site="same-origin")] == [200, 200]
    assert [status(origin="http://127.0.0.1:1"), status(origin="null"), status(sec_fetch_site="same-site")] == [403] * 3


@pytest.mark.parametrize(
    ("kind", "status"), [("UsageError", 400), ("NotBuiltError", 404), ("TransientError", 503), ("QuadflowError", 500)]
)
def test_errors_become_statuses(web, kind, status):
    assert web.ask(f"probe/raise/{kind}", user=None).status_code == 401
    answer = web.ask(f"probe/raise/{kind}")
    assert (answer.status_code, answer.json()) == (status, {"detail": "at https://***@example.org/"})


def test_the_routes_are_not_listed(web):
    assert {web.ask(path, user=None).status_code for path in ("docs", "redoc", "openapi.json")} == {404}


def test_airflow_lists_the_plugin(web):
    (plugin,) = [plugin for plugin in web.api("GET", "plugins")["plugins"] if plugin["name"] == "quadflow"]
    assert plugin["fastapi_apps"][0]["url_prefix"] == "/quadflow"
