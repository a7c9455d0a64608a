"""Input past each limit of docs/limits.md is refused with little memory and time. FAULTS=all adds the largest."""

import gzip
import io
import struct
import sys
import zipfile

import pytest

from support.latc import Platform, towns_spec
from support.links import aggregate, compare, interlink, path, rdf_file, silk, transform
from support.projects import EX
from support.repositories import Repository
from support.runs import IS_FULL, Run
from support.semtk import document, node
from support.things import VALUES, federate, serve, value

THING = {"node": "ex:{id}", "class": "ex:Thing"}
CASES = []
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on a process's memory")


def refused(message, *, megabytes=1024, is_large=False):
    def register(make):
        marks = pytest.mark.skipif(is_large and not IS_FULL, reason="takes long to make; set FAULTS=all")
        CASES.append(pytest.param(make, message, megabytes, id=make.__name__, marks=marks))

    return register


def packed(piece, megabytes):
    """Gzip that unpacks to that much."""
    return gzip.compress(piece * ((1 << 20) // len(piece))) * megabytes


def mapped(project, name, content):
    project.write(name, content)
    project.mapping([name], THING)


def linked(project, rule, values=("x",), **options):
    project.write("l.nt", "".join(f'<{EX}a> <{EX}v> "{value}" .\n' for value in values))
    sources = [rdf_file(side, "../../l.nt") for side in ("left", "right")]
    project.write("include/specs/data.xml", silk(interlink(rule, **options), sources=sources))


def asked(project, http, *descriptions, **keys):
    federate(project, *descriptions, name="data", gateway=http.url, datasets=[], query=VALUES, **{"as": "ann"} | keys)


@refused("larger than 4 MB")
def spec_size(project, http):
    with project.spec("data", "kind: map").open("r+b") as file:
        file.truncate(8 << 30)


@refused("more than 64 levels")
def yaml_depth(project, http):
    project.spec("data", "a: " + "[" * 100 + "]" * 100)


@refused("more than 500,000 values")
def yaml_aliases(project, http):
    project.spec("data", "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)))


@refused("more than 32 MB")
def csv_line(project, http):
    mapped(project, "a.csv.gz", gzip.compress(b"id,n\n") + packed(b"x", 4096))


@refused("larger than field limit")
def csv_quote_that_never_closes(project, http):
    mapped(project, "a.csv.gz", gzip.compress(b'id,n\n1,"') + packed(b"x" * 63 + b"\n", 4096))


@refused("header is below row 100")
def rows_above_a_header(project, http):
    mapped(project, "a.csv", "title,x\n" * 100 + "id,n\n1,2\n")


@refused("more than 100 levels")
def json_depth(project, http):
    mapped(project, "a.json", '[{"id": 1, "a": ' + "[" * 1_000_000 + "]" * 1_000_000 + "}]")


@refused("256")
def xml_depth(project, http):
    mapped(project, "a.xml", "<a>" * 1_000_000)


@refused("not well-formed XML")
def xml_entities(project, http):
    entities = "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(35))
    mapped(project, "a.xml", f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><a><id>&e35;</id></a>')


@refused("more than 2 GB")
def workbook_size(project, http):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "x")
    stated = bytearray(content.getvalue())
    struct.pack_into("<I", stated, stated.index(b"PK\x01\x02") + 24, 3 << 30)
    mapped(project, "a.xlsx", bytes(stated))


@refused("the pages never end")
def pages_without_end(project, http):
    http.routes["/rows"] = lambda _: [{"id": 1}]
    project.mapping([{"url": f"{http.url}/rows", "pages": "page"}], THING)


@refused("larger than 512 MB", is_large=True)
def file_in_git(project, http):
    repository = Repository(project.root / "source")
    with (repository.path / "a.nt").open("wb") as file:
        file.truncate(513 << 20)
    repository.commit()
    project.spec("data", kind="sync", repository="source")


@refused("more than 64 levels")
def sadl_depth(project, http):
    project.write("include/specs/data.sadl", 'uri "urn:a". i is a A' + " with b (a A" * 10_000)


@refused("at most 200")
def nodes_of_a_nodegroup(project, http):
    project.write("include/nodegroups/big.json", document(*(node(f"n{n}", "Thing") for n in range(201))))
    step = {"nodegroup": "big", "generator": http.url, "ingest": {"transformations": [THING]}}
    project.spec("data", kind="cache", steps=[step])


@refused("larger than 1,024 MB", megabytes=2048, is_large=True)
def answer_of_a_generator(project, http):
    http.routes["/g"] = lambda _: (200, {"Content-Encoding": "gzip"}, packed(b" ", 4096))
    step = {"generator": f"{http.url}/g", "ingest": {"transformations": [THING]}}
    project.spec("data", kind="cache", bootstrap={"values": {"id": "a"}}, steps=[step])


@refused("more than 32 steps")
def steps_of_a_path(project, http):
    linked(project, compare("equality", "?a" + "/ex:v" * 100_000))


@refused("more than 100 levels")
def depth_of_a_silk_rule(project, http):
    rule = compare("equality")
    for _ in range(200):
        rule = aggregate("min", rule)
    linked(project, rule)


@refused("more than 100 levels")
def depth_of_a_restriction(project, http):
    linked(project, compare("equality"), restrict=("{" * 100_000 + "?a ?p ?o" + "}" * 100_000, ""))


@refused("more than 100,000,000 combinations")
def combinations_of_values(project, http):
    linked(project, compare("equality", transform("concat", path("?a/ex:v"), path("?a/ex:v"))), range(10_001))


@refused("more than 100,000 pieces")
def size_of_a_pattern(project, http):
    huge = transform("regexReplace", path("?a/ex:v"), regex="((a{1000}){1000}){1000}", replace="")
    linked(project, compare("equality", huge))


@refused("takes more than 5 s", is_large=True)
def time_of_a_pattern(project, http):
    slow = transform("regexReplace", path("?a/ex:v"), regex="(a|aa)+(?!b)$", replace="")  # Only look-around backtracks.
    linked(project, compare("equality", slow), ["a" * 80 + "b"])


@refused("More than 30,000,000 pairs", megabytes=2048, is_large=True)
def pairs_that_match(project, http):
    for side in "lr":
        project.write(f"{side}.nt", "".join(f'<{EX}{side}{n}> <{EX}v> "x" .\n' for n in range(20_000)))
    rule = {"metric": "equality", "path": "ex:v"}
    project.spec("data", kind="link", source={"file": "l.nt"}, target={"file": "r.nt"}, rule=rule)


@refused("larger than 64 MB")
def file_of_descriptions(project, http):
    asked(project, http, value("t1"))
    with (project.root / "include/things/data.ttl").open("r+b") as file:
        file.truncate(8 << 30)


@refused("larger than 16 MB")
def answer_of_a_thing(project, http):
    asked(project, http, value("t1"))
    serve(http, "t1", (200, {"Content-Encoding": "gzip"}, packed(b" ", 4096)))


@refused("more than 5 times")
def redirects_of_a_thing(project, http):
    asked(project, http, value("t1"))
    serve(http, "t1", lambda request: (302, {"Location": request.path}, ""))


@refused("more than 20 levels")
def depth_of_descriptions(project, http):
    asked(
        project,
        http,
        value("t1", mappings='[ map:key "a" ; map:predicate ex:p ; map:valuesTransformedBy ex:t1-temp-d ]'),
    )


@pytest.mark.parametrize(("make", "message", "megabytes"), CASES)
def test_it_is_refused(project, http, make, message, megabytes):
    make(project, http)
    run = Run(project, "run", "data", megabytes=megabytes)
    assert run.wait() in (1, 2, 3) and message in run.output, run.output[:2000]


def test_a_consoles_reference_links_are_left_out(project, http, oxigraph):
    platform = Platform(http)
    task = platform.add("Towns", towns_spec(oxigraph))
    http.routes[f"{task}/tripleset/positive"] = lambda _: (200, {"Content-Encoding": "gzip"}, packed(b" ", 4096))
    project.write("latc/runtime.conf", platform.config)
    project.spec("data", kind="latc", config="latc/runtime.conf", allow_hosts=oxigraph)
    assert "larger than 64 MB" in Run(project, "run", "data", megabytes=1024).succeed().output
