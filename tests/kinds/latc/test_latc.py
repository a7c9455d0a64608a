"""The LATC runtime against a local console, MDS and endpoints."""

import csv

import pytest
from rdflib import OWL, RDF, VOID, Graph, Literal, URIRef

from quadflow.core.storage import Storage
from quadflow.errors import QuadflowError, SpecError, TransientError
from quadflow.kinds.latc.config import load_config
from quadflow.kinds.latc.results import ResultFiles, take_turn, turn_named
from support.latc import CONSOLE_KEY, MDS_KEY, RESULTS, Platform, towns_spec
from support.links import compare, interlink, rdf_file, silk, triples
from support.needs import corpus
from support.projects import EX
from support.servers import Stub

TEMPLATE = """@prefix void: <http://rdfs.org/ns/void#> . @prefix : <#> .
**newprefix**
:**linksetname** a void:Linkset ; void:linkPredicate **linktype** ; void:triples **triples** ;
  :by <**specauthor**> ; :named "**specauthor**, **SilkSpecTitle**" ;
  :changed "**specmodifiedtime**" ;
  void:dataDump <**datadump**> .
"""


@pytest.fixture
def platform(project, http, oxigraph):
    platform = Platform(http)
    project.write("latc/runtime.conf", platform.config)
    project.spec("runtime", kind="latc", config="latc/runtime.conf", load_seconds=2, allow_hosts=[http.url, oxigraph])
    return platform


def day_folder(project):
    (folder,) = (path for path in (project.root / "latc/results").iterdir() if path.is_dir())
    return folder


def described(project, slug):
    graph = Graph().parse(day_folder(project) / slug / "void.ttl")
    return graph, graph.value(None, RDF.type, VOID.Linkset)


def test_each_outcome_ends_only_its_own_spec(project, platform, oxigraph, http, stall, caplog):
    def slow(request):
        return stall(request) if "COUNT" in request.query["query"] else {"results": {"bindings": []}}

    http.routes["/slow"] = slow
    http.routes["/down"] = lambda _: (503, {}, "")
    project.write("secret.nt", triples({"a": {"v": "x"}}, "l"))
    local = [rdf_file(side, project.root / "secret.nt") for side in ("left", "right")]
    secrets = {"login": "planted-user", "password": "planted-password", "additionalParameters": "key=planted"}
    good = platform.add("Left -> Right", towns_spec(oxigraph, **secrets) + "<!-- planted -->", author="=cmd, x")
    http.routes[f"{good}/tripleset/positive"] = lambda _: f"<{EX}l/Bonn> <{OWL.sameAs}> <{EX}r/Bonn> ."
    platform.add("No links", towns_spec(oxigraph).replace("ex:name", "ex:other"))
    platform.add("Listed -> Out", towns_spec(oxigraph))
    platform.add("Down", towns_spec(oxigraph, f"{http.url}/down"))
    platform.add("Slow", towns_spec(oxigraph, f"{http.url}/slow"))
    platform.add("Invalid", '<Silk><Param name="password" value="planted"/>')
    platform.add("../../Local", silk(interlink(compare("equality")), sources=local))
    platform.add("Unfetchable", (404, {}, ""))
    platform.add("Switched off", towns_spec(oxigraph), executable=False)
    project.write("latc/blacklist", "\ufefflisted -> OUT \r\n\r\n")
    with caplog.at_level("INFO"):
        assert project.run("runtime")["summary"].startswith("2 succeeded, 4 failed, 1 timed out, 1 blacklisted")
    assert "Hadoop's place: HADOOP_PATH" in caplog.text and "planted" not in caplog.text

    told = {title: only for title, (only,) in platform.notifications.items()}
    expected = {
        "Left -> Right": (2, "SUCCESS", "2 Links generated successfully"),
        "No links": (0, "SUCCESS", "0 Links generated successfully"),
        "Listed -> Out": (-1, "ONGOING", "Unpredicted"),
        "Down": (-1, "FAILED", f"{http.url}/down DOWN"),
        "Slow": (-2, "ONGOING", "Terminates Process due to long loading time"),
        "Invalid": (-1, "FAILED", "spec.xml, line 1: not well-formed XML"),
        "../../Local": (-1, "FAILED", "may read SPARQL endpoints, but no file"),
        "Unfetchable": (-1, "FAILED", "answered 404"),
    }
    day = day_folder(project)
    rows = {row["Title"]: row for row in csv.DictReader((day.parent / f"report{day.name}.csv").open())}
    assert told.keys() == rows.keys() == expected.keys()
    for title, (size, status, message) in expected.items():
        assert (told[title]["size"], told[title]["severity"]) == (size, "warn" if size < 0 else "info")
        assert rows[title]["Status"] == status and message in told[title]["message"] == rows[title]["Reason"]
    assert rows["Left -> Right"]["Owner"] == "'=cmd, x"

    folder, public = day / "LeftToRight", f"{RESULTS}/{day.name}/LeftToRight"
    assert {f.name for f in folder.iterdir()} == {"links.nt", "spec.xml", "void.ttl", "report.log", "positiveQA.nt"}
    assert (folder / "links.nt").read_text().splitlines() == [
        f"<{EX}l/{source}> <{OWL.sameAs}> <{EX}r/{target}> ."
        for source, target in [("Bonn",) * 2, ("Hamburg", "Homburg")]
    ]
    assert told["Left -> Right"]["location"] == f"{public}/links.nt"
    assert platform.graphs == {f"{public}/void.ttl": (folder / "void.ttl").read_bytes()}
    graph, linkset = described(project, "LeftToRight")
    assert graph.value(linkset, VOID.triples) == Literal(2)
    assert graph.value(graph.value(linkset, VOID.subjectsTarget), VOID.sparqlEndpoint) == URIRef(f"{oxigraph}/query")
    assert len([path for path in day.iterdir() if path.is_dir()]) == len(expected)
    written = [f for top in (day.parent, project.root / ".quadflow") for f in top.rglob("*") if f.is_file()]
    assert not [file for file in written if b"planted" in file.read_bytes()]
    assert not list(project.root.rglob("unwritten.nt"))


@pytest.mark.parametrize("stock", [False, True])
def test_void_templates(project, platform, oxigraph, stock):
    project.write("latc/voidtmpl", corpus("silk/voidtmpl").read_bytes() if stock else TEMPLATE)
    author = 'A "quoted" <name>\n**triples**'
    platform.add(
        "Towns", towns_spec(oxigraph).replace('"left"', '"left side.1"'), author=author, created="2012-02-23T10:00:00"
    )
    project.run("runtime")
    graph, linkset = described(project, "Towns")
    assert "built-in" not in (day_folder(project) / "Towns/report.log").read_text()
    assert (graph.value(linkset, VOID.linkPredicate), graph.value(linkset, VOID.triples)) == (OWL.sameAs, Literal(2))
    assert Literal("Towns" if stock else f"{author}, Towns") in set(graph.objects())


def test_a_rerun_leaves_no_stale_links_and_equal_titles_do_not_collide(project, platform, oxigraph, http):
    first = platform.add("A b", towns_spec(oxigraph))
    platform.add("ab", towns_spec(oxigraph))
    project.run("runtime")
    assert len(list(day_folder(project).glob("*/links.nt"))) == 2
    http.routes[f"{first}/configuration"] = lambda _: "<Silk/>"
    project.run("runtime")
    assert len(list(day_folder(project).glob("*/links.nt"))) == 1


def test_local_link_specs_get_the_blacklist_void_and_report(project):
    project.write("l.nt", triples({"a": {"v": "x"}, "b": {"v": "x"}}, "l"))
    for name in ("mine", "unwanted"):
        project.spec(name, kind="link", source={"file": "l.nt"}, rule={"metric": "equality", "path": "ex:v"})
    project.run("mine")
    project.write("latc/skip.txt", "Unwanted")
    project.write("latc/broken.ttl", "**linksetname** is no Turtle")
    options = {"--results-host": RESULTS, "RESULT_LOCAL_DIR": "latc/results"}
    files = {"blacklist": "latc/skip.txt", "void_template": "latc/broken.ttl"}
    project.spec("runtime", kind="latc", links=["mine", "unwanted"], options=options, **files)
    assert project.run("runtime")["summary"].startswith("1 succeeded, 1 blacklisted")
    assert (day_folder(project) / "mine/links.nt").read_text() == project.export("mine")
    graph, linkset = described(project, "mine")
    assert graph.value(linkset, VOID.triples) == Literal(1)


def test_connections_replace_hosts_and_keys_and_endpoints_are_redirected(project, platform, oxigraph, http):
    project.connect("console", host=f"{http.url}/console", password=CONSOLE_KEY)
    project.connect("mds", host=f"{http.url}/mds", password="wrong planted")
    platform.add("Towns", towns_spec(oxigraph, "http://127.0.0.1:9/gone"))
    keys = {
        "options": {"RESULTS_HOST": RESULTS},
        "sources": {"http://127.0.0.1:9/gone": {"endpoint": f"{oxigraph}/query"}},
    }
    project.spec("runtime", kind="latc", console="console", mds="mds", **keys)
    with pytest.raises(QuadflowError, match="The MDS was not told of 1 result: .* 401") as raised:
        project.run("runtime")
    assert "planted" not in str(raised.value) and platform.notifications["Towns"][0]["size"] == 2


def test_results_that_cannot_be_stored_are_reported_to_the_console(project, platform, oxigraph):
    platform.add("Towns", towns_spec(oxigraph))
    project.write("latc/results", "a file where the folder should be")
    with pytest.raises(TransientError, match="results cannot be written"):
        project.run("runtime")
    assert platform.notifications["Towns"][0]["message"].startswith("RESULT STORAGE DOWN")


def test_a_console_that_is_down_fails_the_run(project):
    with Stub() as gone:
        project.write("runtime.conf", Platform(gone).config)
    project.spec("runtime", kind="latc", config="runtime.conf")
    assert "refused" in project.cli("run", "runtime", status=1).stderr


def test_a_run_may_rename_the_files_but_not_send_the_key_elsewhere(project, platform, oxigraph):
    platform.add("Towns", towns_spec(oxigraph))
    project.cli("run", "runtime", "--set", 'options={"--links-file": "x.nt"}')
    assert [path.name for path in (day_folder(project) / "Towns").glob("*.nt")] == ["x.nt"]
    with Stub() as other:
        with pytest.raises(SpecError, match="--latc-console-host: only the spec or its configuration file"):
            project.run("runtime", options={"--latc-console-host": other.url})
        assert not other.requests


def test_both_spellings_of_the_configuration(project):
    wiki = f"LATC_CONSOLE_HOST = {RESULTS}/c\nAPI_KEY = {MDS_KEY} # both\n"
    wiki += "HDFS_USER = h\n--links-file link.nt\nVOID_FILE = a.ttl"
    project.write("runtime.conf", wiki)
    options = {"--results-host": f"{RESULTS}/", "--void-file": "b.ttl", "--mds-host": RESULTS, "--hadoop-path": "/h"}
    project.spec("runtime", kind="latc", config="runtime.conf", options=options)
    spec = project.compile("runtime")
    config = load_config(spec.model, spec.document, project.root)
    assert (config.results_url, config.links_file, config.void_file) == (RESULTS, "link.nt", "b.ttl")
    assert config.console_key == config.mds_key == MDS_KEY and config.unused == ("HADOOP_PATH", "HADOOP_USER")
    project.write("runtime.conf", "RESULT_HOST = x\nplanted\nSPEC_FILE = ../spec.xml\n")
    with pytest.raises(SpecError) as raised:
        project.compile("runtime")
    for fault in [
        ":1: RESULT_HOST: unknown key. Did you",
        ":2: expected KEY",
        ":3: SPEC_FILE",
        "CONSOLE_HOST is missing",
    ]:
        assert fault in str(raised.value)
    assert "planted" not in str(raised.value)


def test_a_console_reaches_only_the_hosts_that_the_project_allows(project, platform, oxigraph, http):
    with Stub() as internal:
        http.routes["/moved"] = lambda _: (302, {"Location": f"{internal.url}/admin"}, "")
        platform.add("Named", towns_spec(oxigraph, f"{internal.url}/admin?do=x"))
        platform.add("Redirected", towns_spec(oxigraph, f"{http.url}/moved"))
        platform.add("Fetched elsewhere", (302, {"Location": f"{internal.url}/spec"}, ""))
        service = f"?b ex:name ?n FILTER (ex:near(?n)) SERVICE &lt;{internal.url}/> {{ ?b ?p ?o }}"
        platform.add("Service", towns_spec(oxigraph).replace("<RestrictTo>", f"<RestrictTo>?a ?p ?o . {service}"))
        referring = platform.add("Allowed", towns_spec(oxigraph))
        http.routes[f"{referring}/tripleset/positive"] = lambda _: (302, {"Location": f"{internal.url}/set"}, "")
        assert project.run("runtime")["summary"].startswith("1 succeeded, 4 failed")
        assert internal.requests == []
    for title in ("Named", "Redirected", "Fetched elsewhere"):
        assert "is not under `allow_hosts`" in platform.notifications[title][0]["message"]
    assert "SERVICE" in platform.notifications["Service"][0]["message"]


def test_by_default_no_host_is_allowed_but_those_under_sources(project, platform, oxigraph):
    platform.add("Towns", towns_spec(oxigraph))
    project.spec("runtime", kind="latc", config="latc/runtime.conf")
    assert project.run("runtime")["summary"].startswith("1 failed")
    project.spec("runtime", kind="latc", config="latc/runtime.conf", sources={f"{oxigraph}/query": {"lookup": False}})
    assert project.run("runtime")["summary"].startswith("1 succeeded")
    project.spec("runtime", kind="latc", config="latc/runtime.conf", allow_hosts="ftp://example.org")
    with pytest.raises(SpecError, match="names no host"):
        project.compile("runtime")


def test_a_run_that_writes_late_puts_the_later_runs_files_back(project, platform):
    folder, contexts = Storage.at(str(project.root / "out")), [project.context("runtime") for _ in range(2)]
    earlier, later = (
        ResultFiles(context, turn_named(context, take_turn(context)), "2026-03-01", "a", folder, ["links.nt"])
        for context in contexts
    )
    later.replace({"links.nt": b"new"})
    for files in ({"links.nt": b"old"}, {}):
        earlier.replace(files)
        assert folder.get("links.nt") == b"new"
