"""The pages' routes as they are deployed: FAB's permissions for single DAGs, storage on S3, and two web servers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import servers
from support.fab import FabServers, install_fab
from support.projects import EX, Project

PERSON = {"node": "ex:{id}", "class": "ex:Person", "properties": {"ex:name": "name"}}
SECRET = "Confidential"
PAIRS = 8
READ, EDIT, CREATE = "can_read", "can_edit", "can_create"
USERS = {
    "nobody": [],
    "reader": [(READ, "DAG:people")],
    "editor": [(READ, "DAG:people"), (EDIT, "DAG:people")],
    "curator": [
        *((action, f"DAG:{name}") for action in (READ, EDIT) for name in ("people", "same")),
        (CREATE, "DAG Runs"),
    ],
    "outsider": [(READ, "DAG:same"), (EDIT, "DAG:same")],  # But not the dataset that it links.
}


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    packages = install_fab(tmp_path_factory.mktemp("fab"))
    project = Project(tmp_path_factory.mktemp("servers") / "project")
    project.write("people.csv", "id,name\n" + "".join(f"{side}{n},Twin {n}\n" for n in range(PAIRS) for side in "ab"))
    project.write("payroll.csv", f"id,name\na0,{SECRET} twin\n")
    for name in ("people", "payroll"):
        project.mapping([f"{name}.csv"], PERSON, name=name)
    project.spec("same", kind="link", source={"dataset": "people"}, rule={"metric": "equality", "path": "ex:name"})
    with servers.s3() as s3:
        project.store_on(servers.Bucket.create(s3))
        for name in ("people", "payroll", "same"):
            project.run(name)
        with FabServers(project, packages) as airflow:
            for name, permissions in USERS.items():
                airflow.add_user(name, permissions)
                airflow.token(name)
            airflow.start_second()
            yield airflow


def ask(web, server, path, method="GET", user="curator", **options):
    return web.ask(f"api/{path}", method, user, server=web.urls[server], **options)


def get(web, server, path, user="curator", **query):
    answer = ask(web, server, path, user=user, params=query)
    assert answer.ok, answer.text
    return answer.json()


def upload(web, server, name, rows, user="curator"):
    return ask(web, server, f"mappings/people/uploads/{name}", "PUT", user, data=f"id,name\n{rows}".encode())


def uploaded(web, server):
    return [file["name"] for file in get(web, server, "mappings/people")["uploads"]]


def judge(web, server, number, verdict, seen=None, user="curator"):
    body = {"source": f"{EX}a{number}", "target": f"{EX}b{number}", "verdict": verdict, "seen": seen}
    return ask(web, server, "links/same/verdicts", "POST", user, json=body).status_code


def linked(web):
    """The numbers of the twins that are linked after another run."""
    quads = web.project.build("same")
    return [n for n in range(PAIRS) if any(f"<a{n}>" in quad and f"<b{n}>" in quad for quad in quads)]


def at_once(function, items):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, items))


@pytest.mark.parametrize(("user", "names"), [("nobody", []), ("reader", ["people"]), ("curator", ["people", "same"])])
def test_a_user_sees_the_specs_of_their_dags(web, user, names):
    assert [spec["name"] for spec in get(web, 0, "specs", user)["specs"]] == names


@pytest.mark.parametrize(
    ("path", "query"),
    [
        ("api/search", {"text": "twin"}),
        ("api/resource", {"node": f"<{EX}a0>", "position": "s"}),
        ("sparql", {"query": "SELECT ?name { ex:a0 ex:name ?name }"}),
        ("resource", {"iri": f"{EX}a0"}),
    ],
)
def test_a_user_reads_the_datasets_of_their_dags(web, path, query):
    texts = {user: web.ask(path, user=user, params=query).text for user in ("admin", "reader", "nobody")}
    assert SECRET in texts["admin"] and "Twin 0" in texts["reader"]
    assert SECRET not in texts["reader"] and "payroll" not in texts["reader"]
    assert SECRET not in texts["nobody"] and "Twin 0" not in texts["nobody"]
    assert web.ask(path, user="reader", params=query | {"dataset": "payroll"}).status_code == 403
    assert web.ask(path, user=None, params=query).status_code == 401


@pytest.mark.parametrize(
    "path",
    [
        "datasets/{}/profile/classes",
        "datasets/{}/profile/properties",
        "datasets/{}/profile/links",
        "datasets/{}/versions",
        "datasets/{}/versions/0/changes?added=true",
        "datasets/{}/download",
        "mappings/{}",
    ],
)
def test_a_view_of_one_spec_needs_its_dag(web, path):
    statuses = [ask(web, 0, path.format(name), user="reader").status_code for name in ("people", "payroll")]
    assert statuses == [200, 403]


def test_a_run_or_an_upload_needs_to_edit_the_dag_and_to_create_runs(web):
    before = uploaded(web, 0), len(web.runs("people"))
    for user in ("reader", "editor"):
        assert ask(web, 0, "specs/people/runs", "POST", user, json={}).status_code == 403
        assert upload(web, 0, "refused.csv", "r,Refused\n", user).status_code == 403
    assert ask(web, 0, "specs/payroll/runs", "POST", json={}).status_code == 403
    assert (uploaded(web, 0), len(web.runs("people")), web.runs("payroll")) == (*before, [])
    assert ask(web, 0, "specs/same/runs", "POST", json={}).ok
    assert [run["triggering_user_name"] for run in web.runs("same")] == ["curator"]


def test_reviewing_links_needs_the_linked_dataset_too(web):
    users = ("reader", "outsider", "curator")
    assert [ask(web, 0, "links/same", user=user).status_code for user in users] == [403, 403, 200]
    assert [judge(web, 0, 0, "reject", user=user) for user in users[:2]] == [403, 403]
    assert 0 in linked(web)


def test_an_upload_to_one_server_is_loaded_and_both_show_the_commit(web):
    def seen(server):
        names = [row["term"]["name"] for row in get(web, server, "search", text="lodz")["rows"]]
        return names, get(web, server, "datasets/people/profile/classes")["rows"][0]["count"]

    assert seen(0) == seen(1) == ([], 2 * PAIRS)
    run_id = upload(web, 0, "Łódź 1.csv", "c,Ola z Łodzi\n").json()["run_id"]
    assert run_id in [run["dag_run_id"] for run in web.runs("people")]
    assert uploaded(web, 1) == ["Łódź 1.csv"]
    web.project.run("people")
    assert seen(0) == seen(1) == (["Ola z Łodzi"], 2 * PAIRS + 1)
    assert upload(web, 1, "Łódź 1.csv", "c,Ala z Łodzi\n").ok
    web.project.run("people")
    assert seen(0) == seen(1) == (["Ala z Łodzi"], 2 * PAIRS + 1)
    assert ask(web, 1, "mappings/people/uploads/Łódź 1.csv", "DELETE").ok
    web.project.run("people")
    assert (uploaded(web, 0), seen(0), seen(1)) == ([], ([], 2 * PAIRS), ([], 2 * PAIRS))
    assert not (web.project.root / ".quadflow/uploads").exists()


def test_of_uploads_with_one_name_to_both_servers_at_once_one_is_kept(web):
    answers = at_once(lambda n: upload(web, n % 2, "rival.csv", f"d,Rival {n}\n"), range(4))
    assert [answer.status_code for answer in answers] == [200] * 4
    assert uploaded(web, 0) == uploaded(web, 1) == ["rival.csv"]
    assert sum("Rival" in quad for quad in web.project.build("people")) == 1
    assert ask(web, 0, "mappings/people/uploads/rival.csv", "DELETE").ok
    assert not any("Rival" in quad for quad in web.project.build("people"))


def test_verdicts_given_to_both_servers_at_once_all_count(web):
    assert at_once(lambda n: judge(web, n % 2, n, "reject"), range(1, 7)) == [204] * 6
    assert [get(web, server, "links/same")[0]["tally"]["judged"] for server in (0, 1)] == [6, 6]
    assert judge(web, 1, 2, None, seen="reject") == 204
    assert linked(web) == [0, 2, 7]
    assert not (web.project.root / ".quadflow/verdicts").exists()
