"""A dry run foretells the real run, and changes nothing."""

import os
import random
import re
from collections import Counter

import pytest

import quadflow
from quadflow.core.storage import Storage
from quadflow.rdf.vocabulary import RDF_TYPE, lengthen
from support.depth import DEPTH
from support.latc import Platform
from support.projects import EX
from support.repositories import Repository
from support.things import VALUES, federate, serve, value

EDITS = 2 * DEPTH
PERSON = {"node": "ex:{id}", "class": "ex:Person", "properties": {"ex:name": "name"}}
SHAPES = f"""@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix ex: <{EX}> .
ex:S sh:targetClass ex:Person ; sh:property [ sh:path ex:name ; sh:pattern "^[A-Z]" ] ."""
GENERATOR = "def count(table):\n    return table.assign(size=table['name'].str.len() + {})\n"
NAMES = ["Ann", "Bob", "Cy", "Dee", "Eve", "Flo"]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


class EveryKind:
    """A project with a spec of each kind, and random edits of its data, specs, code and services."""

    def __init__(self, project, http, chance):
        self.project, self.http, self.chance = project, http, chance
        self.source, self.mirror = (Repository(project.root.parent / name) for name in ("source", "mirror"))
        self.mirror.git("config", "receive.denyCurrentBranch", "ignore")
        self.platform = Platform(http)
        project.connect("gateway", conn_type="http", host=http.url)
        project.write("shapes.ttl", SHAPES)
        project.write("latc/runtime.conf", self.platform.config)
        turtle_to = {"repository": str(self.mirror.path)}
        project.spec("staff", kind="sync", repository=str(self.source.path), graph="default", turtle_to=turtle_to)
        project.spec("merged", kind="merge", datasets=["people", "staff"], links="same")
        project.spec("implied", kind="derive", datasets="merged", infer="rdfs")
        step = {
            "query": "SELECT ?s ?name { ?s ex:name ?name }",
            "generator": "count.py:count",
            "ingest": {"transformations": [{"node": "{s}", "properties": {"ex:size": "size"}}]},
        }
        project.spec("sizes", kind="cache", datasets="people", steps=[step], max_age="1h")
        asked = {"query": "CONSTRUCT { ?t ex:n ?x } " + VALUES[VALUES.index("{") :], "as": "ann", "datasets": []}
        federate(project, value("t1"), gateway="gateway", **asked)
        project.spec("day", kind="latc", config="latc/runtime.conf", links="same")
        self.edits = [self.rows, self.mapping, self.push, self.rule, self.query, self.code, self.reading, self.ontology]
        self.edits.append(self.gates)
        for edit in self.edits:
            edit(is_first=True)

    def rows(self, is_first=False):
        names = NAMES[:4] if is_first else self.chance.sample(NAMES, self.chance.choice([0, 2, 4, 5, 6]))
        names += ["lower"] if not is_first and self.chance.random() < 0.2 else []
        self.project.write("a.csv", "id,name\n" + "".join(f"{name.lower()},{name}\n" for name in names))
        return "people"

    def mapping(self, is_first=False):
        more = {"ex:name": "name"} | self.chance.choice([{"ex:key": "id"}, {"ex:home": {"iri": "ex:home/{id}"}}, {}])
        if not is_first and self.chance.random() < 0.2:
            more["ex:age"] = {"field": "name", "type": "xsd:integer"}
        self.project.mapping("a.csv", PERSON | {"properties": more}, name="people")
        return "people"

    def push(self, is_first=False):
        names = self.chance.sample(NAMES, 3)
        text = "".join(f'<{EX}staff{name}> a <urn:x:Staff> ; <{EX}name> "{name}" .\n' for name in names)
        is_broken = not is_first and self.chance.random() < 0.3
        self.source.commit({f"{self.chance.choice('ab')}.ttl": "not Turtle" if is_broken else text})
        return "staff"

    def rule(self, is_first=False):
        rule, threshold = {"metric": "levenshtein", "path": "ex:name"}, self.chance.choice([1, 0.9, 0.3])
        keys = {"rule": rule, "threshold": threshold, "outputs": {"file": "same.nt"}, "output_folder": "links"}
        self.project.spec("same", kind="link", source="people", target="staff", **keys)
        return "same"

    def query(self, is_first=False):
        made = self.chance.choice(["?s ex:a ?n", "?s ex:b [ ex:c ?n ]", "?s a ex:Named"])
        keys = {"query": f"CONSTRUCT {{ {made} }} {{ ?s ex:name ?n }}"}
        self.project.spec("named", kind="derive", datasets="merged", **keys if is_first or made[-1] != "d" else {})
        return "named"

    def code(self, is_first=False):
        self.project.write("count.py", GENERATOR.format(self.chance.randrange(3)))
        return "sizes"

    def reading(self, is_first=False):
        serve(self.http, "t1", {"value": self.chance.randrange(3)})
        return "live"

    def ontology(self, is_first=False):
        axiom = f"<urn:x:Staff> <http://www.w3.org/2000/01/rdf-schema#subClassOf> <urn:x:C{self.chance.randrange(3)}> ."
        self.project.write("include/ontologies/a.ttl", axiom)
        return "implied"

    def gates(self, is_first=False):
        keys = {"max_shrink": self.chance.choice(["10%", "100%"]), "approval": self.chance.random() < 0.3}
        datasets = ["merged", "sizes", "live"]
        self.project.spec("out", kind="publish", datasets=datasets, shapes="shapes.ttl", to={"file": "all.nt"}, **keys)
        return "out"

    def datasets(self):
        names = self.project.workspace().specs.dataset_names
        rows = {name: list(self.project.dataset(name).current().frames(["s", "p", "o", "g"])) for name in names}
        return {name: {row for frame in frames for row in frame.rows()} for name, frames in rows.items()}


def tallies(name, before, after, reads):
    """The slow and obvious way."""
    found = Counter()
    for sign, own, other in [(1, after[name], before[name]), (-1, before[name], after[name])]:
        for subject, predicate, *_ in own - other:
            inputs = set().union(*(after[read] for read in reads if read in after))
            stated = ({o for s, p, o, _ in quads if (s, p) == (subject, RDF_TYPE)} for quads in (own, inputs))
            found[tuple(sorted(next(stated) or next(stated))), predicate, sign] += 1
    return found


def printed_tallies(output, prefixes):
    found = {}
    for name, section in re.findall(r"^(\w+): .*\n((?: .*\n)*)", output, re.MULTILINE):
        found[name] = Counter()
        for classes, predicate, *numbers in re.findall(r"(?m)^  (\S+(?:, \S+)*)  +(\S+) +(\d+) +(\d+)$", section):
            terms = tuple(f"<{lengthen(term, prefixes)}>" for term in classes.split(", ") if term != "(none)")
            for sign, number in zip((1, -1), map(int, numbers), strict=True):
                found[name] += {(terms, f"<{lengthen(predicate, prefixes)}>", sign): number}
    return found


def test_it_foretells_the_run_that_follows_in_a_project_with_every_kind(project, http):
    chance = random.Random(int(os.environ.get("DRY_RUN_SEED", "1")))
    every, changed = EveryKind(project, http, chance), set()
    workspace = project.workspace()
    assert {spec.model.kind for spec in workspace.specs.valid.values()} == set(workspace.specs.dialects.models)
    names, flags = workspace.specs.names, ["--approve"]
    for _ in range(EDITS + 1):
        before, files = every.datasets(), contents(project.root.parent)
        http.requests.clear()
        dry = project.invoke("run", "--dry-run", "--call-generators", *flags, *names)
        assert contents(project.root.parent) == files
        assert {request.method for request in http.requests} <= {"GET"}
        real = project.invoke("run", *flags, *(f"{name}+" for name in names))
        assert dry.exit_code == real.exit_code, dry.output + real.output
        after, workspace = every.datasets(), project.workspace()
        foretold = printed_tallies(dry.stdout, workspace.prefixes())
        for name, spec in workspace.specs.valid.items():
            if spec.plan.writes_dataset:
                assert foretold.get(name, {}) == tallies(name, before, after, spec.plan.reads), dry.output
                changed.update([name] if before[name] != after[name] else [])
            if name != "day":
                assert (f"{name}: would change" in dry.stdout) == (f"{name}: committed" in real.stdout)
                assert (f"{name}: would fail" in dry.stdout) == (f"{name}: failed" in real.stderr)
        names = [edit() for edit in chance.sample(every.edits, 2)]
        flags = [flag for flag in ("--approve", "--allow-shrink") if chance.random() < 0.4]
        flags = [flag for flag in flags if flag == "--approve" or {*names} - {"named"}]
    assert changed == set(after)


@pytest.fixture
def people(project):
    project.mapping("a.csv", PERSON, name="people")
    project.write("shapes.ttl", SHAPES)
    project.spec("out", kind="publish", datasets="people", shapes="shapes.ttl", to={"file": "out/all.nt"})
    project.write("a.csv", "id,name\na,Ann\n")
    return project


@pytest.mark.parametrize("is_on_s3", [False, True])
def test_an_edit_that_would_fail_the_shapes_downstream_says_so(people, is_on_s3, request):
    if is_on_s3:
        people.store_on(request.getfixturevalue("s3"))
    assert people.invoke("run").exit_code == 0
    storage = Storage.from_settings(people.settings, people.connection)
    before = sorted(storage.files(), key=str)
    people.write("a.csv", "id,name\na,bob\nb,Cy\n")
    done = people.invoke("run", "--dry-run", "people")
    assert done.exit_code == 1 and "has 1 violation of shapes.ttl" in done.stderr
    assert done.stdout.splitlines()[:9] == [
        "people: would change (3 statements added, 1 removed; version 1, 4 quads in 1 part)",
        "  class      property  added  removed",
        "  ex:Person  ex:name       2        1",
        "  ex:Person  rdf:type      1        0",
        '  - ex:a ex:name "Ann" .',
        '  + ex:a ex:name "bob" .',
        '  + ex:b ex:name "Cy" .',
        "  + ex:b rdf:type ex:Person .",
        "  gates: shrinking passed",
    ]
    assert "out: would fail" in done.stdout and "max_shrink passed, shapes STOPS it" in done.stdout
    assert sorted(storage.files(), key=str) == before


def test_users_text_stays_in_code_in_markdown(people):
    people.write("a.csv", 'id,name\na,"``` @all\n```\n![](http://x) | <b>"\n')
    people.spec("b`|@all", "kind: '@all'")
    done = people.invoke("run", "--dry-run", "--format", "markdown")
    assert (
        done.exit_code == 2 and "| `out` | **would fail** |  |  | max_shrink passed, shapes STOPS it |" in done.stdout
    )
    assert "| `ex:Person` | `ex:name` | 1 | 0 |" in done.stdout and "![](http://x)" in done.stdout
    outside_code = re.sub(r"(?ms)^(`{3,})\w+\n.*?^\1$|`[^`\n]*`", "", done.stdout)
    assert not re.search("[@<`!]", outside_code)


def test_what_reads_a_cache_that_is_not_known_says_so(people):
    people.write("count.py", GENERATOR.format(0))
    step = {"generator": "count.py:count", "ingest": {"transformations": [PERSON | {"node": "ex:{size}"}]}}
    people.spec("sizes", kind="cache", bootstrap={"values": {"name": ["Ann"]}}, steps=[step])
    for name, source in [("copy", "sizes"), ("last", "copy")]:
        people.spec(name, kind="derive", datasets=source, query="CONSTRUCT WHERE { ?s ?p ?o }")
    api = quadflow.Project(people.root)
    assert [forecast.status for forecast in api.dry_run("sizes").values()] == ["unknown"] * 3
    api.run("sizes")
    people.write("count.py", GENERATOR.format("1 / 0"))
    copy = api.dry_run("sizes")["copy"]
    assert (copy.status, copy.difference.added, copy.assumes_unchanged) == ("committed", 2, ["sizes"])
    assert "ZeroDivisionError" in str(api.dry_run("sizes", call_generators=True)["sizes"].error)


def test_it_is_refused_in_another_environment_and_claims_nothing(people):
    people.write("include/quadflow.yaml", "environments: {live: {}}")
    assert quadflow.Project(people.root, env="live").run("people", dry_run=True).status == "committed"
    assert not (people.root / ".quadflow").exists()
    people.run("people")
    assert people.invoke("run", "--dry-run", "--env", "live").exit_code == 2
