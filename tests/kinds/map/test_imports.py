"""Files that come, change and go."""

import io
import json
import os
import random
import shutil
import zipfile
from dataclasses import replace

import pytest

from quadflow.errors import DamagedError, DataError, QuadflowError, ShrinkError, SpecError
from quadflow.kinds.map import importer, steps
from quadflow.kinds.map.uploads import Uploads
from quadflow.runtime.ownership import rename
from quadflow.runtime.status import status_of
from quadflow.runtime.steps import run_step
from quadflow.runtime.workspace import Workspace
from support.depth import DEPTH
from support.projects import EX

THING = {"node": "ex:{id}", "properties": {"ex:n": "n"}}


def write(project, name, *rows):
    return project.write(name, "id,n\n" + "".join(f"{row}\n" for row in rows))


def rows_of(prefix, number):
    return [f"{prefix}{row},1" for row in range(number)]


def status(project):
    return status_of(Workspace(project.settings, project.connection), "data")


@pytest.fixture
def mapped(monkeypatch):
    """The names of the files that are mapped."""
    names, original = [], steps._part
    monkeypatch.setattr(steps, "_part", lambda *given: names.append(given[1].input.file) or original(*given))
    return names


def test_work_follows_the_change(project, mapped):
    project.mapping(["*.csv"], THING)
    for name in ("a.csv", "B.CSV", "~$a.csv"):
        write(project, name, "a,1")
    project.run()
    write(project, "B.CSV", "b,1")
    project.run()
    project.mapping(["*.csv"], THING, schedule="@daily", description="Only the schedule")
    assert project.run()["status"] == "unchanged"
    assert (sorted(mapped[:2]), mapped[2:]) == (["B.CSV", "a.csv"], ["B.CSV"])  # Small files are mapped side by side.
    project.mapping(["*.csv"], THING | {"class": "ex:T"})
    assert project.build() == {'<a> <n> "1"', '<b> <n> "1"', "<a> a <T>", "<b> a <T>"}


def test_a_vanished_file_stops_the_run_unless_the_spec_allows_it(project):
    project.mapping(["*.csv"], THING)
    write(project, "a.csv", "a,1", "both,1")
    gone = write(project, "b.csv", "b,1", "both,1")
    before = project.build()
    gone.unlink()
    with pytest.raises(DataError, match="b.csv vanished.*`missing: remove`"):
        project.run()
    assert project.quads() == before
    project.mapping(["*.csv"], THING, missing="remove")
    assert project.build() == {'<a> <n> "1"', '<both> <n> "1"'}


def test_a_file_that_the_spec_drops_has_not_vanished(project):
    write(project, "a.csv", "a,1")
    write(project, "b.csv", "b,1")
    project.mapping(["a.csv", "b.csv"], THING)
    project.run()
    project.mapping(["a.csv"], THING)
    assert project.build() == {'<a> <n> "1"'}
    project.mapping(["aa.csv"], THING)
    with pytest.raises(DataError, match="No file matches aa.csv. Did you mean 'a.csv'"):
        project.run()


def test_an_inbox_keeps_every_import_and_rebuilds_from_its_archive(project):
    project.mapping(["in"], THING, missing="keep", on_conflict="replace")
    for rows in [("a,1", "b,1"), ("a,2", "c,2"), ("a,1", "b,1")]:
        file = write(project, "in/today.csv", *rows)
        project.run()
    file.unlink()
    assert project.run()["status"] == "unchanged"
    project.mapping(["in"], {"node": "ex:{id}", "properties": {"ex:m": "n"}}, missing="keep", on_conflict="replace")
    assert project.build() == {'<a> <m> "1"', '<b> <m> "1"', '<c> <m> "2"'}
    assert project.build(forget="in/today.csv (3)") == {'<a> <m> "2"', '<b> <m> "1"', '<c> <m> "2"'}


def test_a_restore_loses_no_import_of_an_inbox(project):
    project.mapping(["in"], THING, missing="keep")
    for name in "abc":
        file = write(project, f"in/{name}.csv", f"{name},1")
        project.run()
        with pytest.raises(QuadflowError, match="Remove it first"):
            project.run(forget=f"in/{name}.csv")
        file.unlink()
    project.dataset().restore(0)
    assert project.build() == {'<a> <n> "1"'}
    project.dataset().release()
    assert project.build(forget="in/b.csv") == project.build() == {'<a> <n> "1"', '<c> <n> "1"'}


def test_an_archived_import_is_read_as_when_it_came(project):
    node = {"node": "ex:{id}", "properties": {"ex:n": {"field": "n", "type": "xsd:decimal"}}}
    project.mapping(["in"], node, missing="keep")
    file = write(project, "in/a.csv", "Zoë,1.234")
    before = project.build()
    file.unlink()
    for sources in (["in"], [{"file": "other", "decimal": ","}]):
        project.mapping(sources, node, missing="keep", encoding="windows-1252")
        assert project.build() == before


def test_a_held_import_keeps_the_values_that_it_had_won(project):
    mapping = {"name": "m", "shape": {"id": "string", "n": "string"}, "transformations": [THING]}
    project.spec("data", kind="map", sources=["*.csv"], mappings=[mapping], on_conflict="replace")
    write(project, "a.csv", "a,old")
    write(project, "b.csv", "a,new")
    project.run()
    project.write("b.csv", "id,n,more\na,newer,x\n")
    assert project.build() == {'<a> <n> "new"'}


@pytest.mark.parametrize(("policy", "values"), [("add", "123"), ("replace", "3"), ("keep", "12")])
def test_conflicts_are_settled_in_natural_order(project, policy, values):
    write(project, "import9.csv", "a,1", "a,2", "only,1")
    write(project, "import10.csv", "a,3", "only,")
    project.mapping(["*.csv"], THING)
    with pytest.raises(DataError, match=r'"1", "2".* in import9.csv, but .*"3".* in import10.csv.*`on_conflict`'):
        project.run()
    project.mapping(["*.csv"], THING | {"on_conflict": policy})
    assert project.build() == {'<only> <n> "1"', *(f'<a> <n> "{value}"' for value in values)}


def test_a_policy_holds_for_its_own_nodes_only(project):
    write(project, "a.csv", "a,1")
    write(project, "b.csv", "a,2")
    project.mapping(["*.csv"], THING | {"node": "ex:x/{id}", "on_conflict": "replace"}, THING | {"node": "ex:y/{id}"})
    with pytest.raises(DataError, match="y/a"):
        project.run()
    project.mapping(["*.csv"], THING | {"on_conflict": "replace"}, THING | {"on_conflict": "keep"})
    with pytest.raises(SpecError, match="both keep and replace"):
        project.run()


@pytest.mark.parametrize("moment", ["before", "during"])
def test_a_file_that_changes_while_it_is_read_is_left_for_the_next_run(project, monkeypatch, moment):
    project.mapping(["*.csv"], THING)
    write(project, "a.csv", "a,old")
    project.run()
    project.write("a.csv", 'id,n\na,"half')
    write(project, "b.csv", "b,1")
    context, original = project.context(), importer.map_import
    read, map_shard, commit = context.spec.plan.steps
    context = replace(context, results={"read": run_step(read, context)}, shard=0)
    with monkeypatch.context() as patch:
        if moment == "before":
            write(project, "a.csv", "a,new")
        else:

            def finish_writing(*arguments):
                try:
                    return original(*arguments)
                finally:
                    write(project, "a.csv", "a,new")

            patch.setattr(importer, "map_import", finish_writing)
        run_step(map_shard, context)
    assert "a.csv changed while being read" in run_step(commit, context)["summary"]
    assert project.quads() == {'<a> <n> "old"', '<b> <n> "1"'}
    assert "a.csv changed while being read" in status(project).attention[0]
    assert project.build() == {'<a> <n> "new"', '<b> <n> "1"'}
    assert status(project).state == "ok"


def test_a_mapping_edited_during_a_run_commits_nothing(project):
    project.mapping(["*.csv"], THING)
    write(project, "a.csv", "a,1")
    context = project.context()
    read, map_shard, _ = context.spec.plan.steps
    results = {"read": run_step(read, context)}
    project.mapping(["*.csv"], THING | {"class": "ex:T"})
    with pytest.raises(QuadflowError, match="edited during this run"):
        run_step(map_shard, replace(project.context(), results=results, shard=0))


def expected_from(files, policy, with_lookup):
    """What the files mean, worked out the slow way. None if they conflict."""
    names, quads = {}, set()
    for _, rows in sorted(files.items()):
        for node in {node for node, _, _ in rows}:
            new, old = {name for other, name, _ in rows if other == node}, names.get(node)
            if old and policy == "stop" and old != new:
                return None
            names[node] = new if not old or policy == "replace" else old if policy == "keep" else old | new
    everything = [row for rows in files.values() for row in rows]
    if with_lookup:
        quads = {f"<{a}> <likes> <{b}>" for a, _, liked in everything for b, name, _ in everything if name == liked}
    return quads | {f'<{node}> <name> "{name}"' for node, values in names.items() for name in values}


@pytest.mark.parametrize("with_lookup", [False, True])
@pytest.mark.parametrize("policy", ["stop", "add", "replace", "keep"])
def test_random_edits_always_equal_a_fresh_build(project, monkeypatch, policy, with_lookup):
    rng = random.Random(f"{policy}{with_lookup}")
    monkeypatch.setattr("quadflow.datasets.writer.FILE_ROWS", 6)
    project.settings = replace(project.settings, shard_bytes=60)
    lookup = {"property": "ex:name", "field": "likes", "many": True, "optional": True}
    edges = [{"edge": "ex:likes", "from": "ex:{id}", "to": {"lookup": lookup}}] if with_lookup else []
    project.mapping(
        ["*.csv"], {"node": "ex:{id}", "properties": {"ex:name": "name"}}, *edges, missing="remove", on_conflict=policy
    )
    files, compared = {}, 0
    for _ in range(4 * DEPTH):
        for name in rng.sample("abcd", 2):
            if rng.random() < 0.3:
                files.pop(name, None)
                (project.root / f"{name}.csv").unlink(missing_ok=True)
            else:
                nodes = rng.choices(range(6), k=rng.randrange(4))
                files[name] = [
                    (node, "uvwxyz"[node] if rng.random() < 0.8 else "x", rng.choice("uvxq")) for node in nodes
                ]
                project.write(
                    f"{name}.csv", "id,name,likes\n" + "".join("{},{},{}\n".format(*row) for row in files[name])
                )
        if (expected := expected_from(files, policy, with_lookup)) is None:
            with pytest.raises(DataError, match="on_conflict"):
                project.run(allow_shrink=True)
        else:
            assert project.build(allow_shrink=True) == project.build_afresh() == expected
            compared += 1
    assert compared > DEPTH


@pytest.mark.parametrize("missing", ["fail", "keep"])
def test_an_upload_is_an_import_until_it_is_removed(project, missing):
    project.mapping(["in/*.csv"], THING, missing=missing, on_conflict="replace")
    write(project, "in/a.csv", "a,file")
    project.run()
    uploads = Uploads(project.catalog.storage, "data")
    for value in ("first", "second"):
        uploads.put("a b.csv", io.BytesIO(f"id,n\na,{value}\n".encode()))
        assert project.build() == {f'<a> <n> "{value}"'}
    uploads.remove("a b.csv")
    assert project.build() == {'<a> <n> "file"'}


@pytest.mark.parametrize(
    ("name", "whole", "cut"),
    [
        ("a.csv", "id,n\n" + "a,1400\n" * 50, "id,n\n" + "a,1400\n" * 19 + "a,14"),
        ("a.csv", "id,n\na,1\n", "id,n\n"),
        ("a.jsonl", '{"id": "a", "n": 1}\n', ""),
        ("a.nt", f"<{EX}a> <{EX}n> <{EX}b> .\n" * 30, f"<{EX}a> <{EX}n> <{EX}b> .\n" * 3),
    ],
    ids=["in a number", "to its header", "to nothing", "RDF"],
)
def test_a_file_that_is_cut_off_needs_confirming_however_large_the_others_are(project, name, whole, cut):
    project.mapping(["in"], THING)
    write(project, "in/large.csv", *rows_of("x", 200))
    project.write(f"in/{name}", whole)
    before = project.build()
    project.write(f"in/{name}", cut)
    project.mapping(["in"], THING | {"class": "ex:T"})  # An edited mapping is no reason for fewer records.
    with pytest.raises(ShrinkError, match=f"in/{name} has .*allow-shrink"):
        project.run()
    assert project.quads() == before
    assert project.run(allow_shrink=True)["status"] == "committed"


@pytest.mark.parametrize("accident", ["all gone", "most gone", "mistyped"])
def test_a_pattern_that_loses_its_files_needs_confirming(project, accident):
    project.mapping(["large.csv", "in/*.csv"], THING, missing="remove")
    write(project, "large.csv", *rows_of("x", 200))
    files = [write(project, f"in/{name}.csv", *rows_of(name, 10)) for name in "abcd"]
    project.run()
    files.pop().unlink()
    assert len(project.build()) == 230
    if accident == "mistyped":
        project.mapping(["large.csv", "inn/*.csv"], THING, missing="remove")
    elif accident == "all gone":
        shutil.rmtree(project.root / "in")
    else:
        files.pop().unlink()
        files.pop().unlink()
    with pytest.raises(ShrinkError, match=r"The source inn?/\*.csv has"):
        project.run()
    assert len(project.build(allow_shrink=True)) == (210 if accident == "most gone" else 200)


def test_an_inbox_takes_small_files_and_forgets_large_ones(project):
    project.mapping(["in"], THING, missing="keep")
    for rows in (rows_of("a", 200), rows_of("b", 1)):
        file = write(project, "in/today.csv", *rows)
        project.run()
    file.unlink()
    assert project.build(forget="in/today.csv") == {'<b0> <n> "1"'}


def test_turning_an_inbox_off_loses_no_archived_import_unasked(project):
    project.mapping(["*.csv"], THING, missing="keep")
    for row in ("a,1", "b,1"):
        write(project, "x.csv", row)
        project.run()
    gone = write(project, "y.csv", "c,1")
    before = project.build()
    gone.unlink()
    project.mapping(["*.csv"], THING)
    lost = r"lost: x.csv \(the file now holds something else\), y.csv \(the file is gone\)\."
    with pytest.raises(DataError, match=f"no longer says `missing: keep`.*{lost}"):
        project.run()
    assert project.quads() == before
    project.mapping(["*.csv"], THING, missing="remove")
    assert project.build() == {'<b> <n> "1"'}


def test_an_inbox_whose_files_are_all_there_can_be_turned_off(project):
    project.mapping(["*.csv"], THING, missing="keep")
    for row in ("a,1", "b,1"):
        write(project, "x.csv", row)
        project.run()
    project.run(forget="x.csv")
    project.mapping(["*.csv"], THING)
    assert project.build() == {'<b> <n> "1"'}


def test_a_renamed_inbox_keeps_its_archive_and_uploads(project):
    spec = project.mapping(["in"], THING, missing="keep")
    file = write(project, "in/a.csv", "a,1")
    Uploads(project.catalog.storage, "data").put("u.csv", io.BytesIO(b"id,n\nu,1\n"))
    before = project.build()
    file.unlink()
    spec.rename(spec.with_stem("new"))
    rename(project.catalog, "data", "new")
    assert project.build("new") == before == {'<a> <n> "1"', '<u> <n> "1"'}


def test_a_dataset_of_another_kind_is_replaced(project):
    write(project, "a.csv", "a,1")
    project.mapping(["a.csv"], THING, name="other")
    project.spec("data", kind="derive", datasets=["other"], query="CONSTRUCT { ?s a ex:Old } { ?s ?p ?o }")
    project.run("other")
    project.run()
    project.mapping(["a.csv"], THING, missing="keep")
    assert status(project).state == "behind"
    assert project.cli("rejects", "data").stdout.count("\n") == 1
    assert project.build() == {'<a> <n> "1"'}


def test_the_status_names_skipped_values_and_files_that_changed(project):
    node = {"node": "ex:{id}", "properties": {"ex:n": {"field": "n", "type": "xsd:integer"}}}
    project.mapping(["in"], node, on_error="skip-value", missing="remove")
    edited, gone, touched = (
        write(project, f"in/{name}.csv", f"{name},x", "z,1") for name in ("edited", "gone", "touched")
    )
    project.run()
    touched.touch()
    assert (status(project).state, status(project).attention) == (
        "skipped values",
        ["3 bad values skipped. `quadflow rejects data` lists them."],
    )
    write(project, "in/edited.csv", "edited,1", "z,1")
    os.utime(edited, (0, 0))
    gone.unlink()
    write(project, "in/new.csv", "new,1")
    write(project, "in/touched.csv", "touched,10")
    Uploads(project.catalog.storage, "data").put("u.csv", io.BytesIO(b"id,n\nu,1\n"))
    assert status(project).state == "behind"
    assert "in/edited.csv, in/new.csv, in/touched.csv, in/gone.csv, (uploads)/u.csv," in status(project).attention[1]
    project.run()
    assert status(project).state == "ok"


def test_an_archive_is_one_import_of_all_its_files(project):
    def pack(**members):
        with zipfile.ZipFile(project.root / "all.zip", "w") as archive:
            for name, text in members.items():
                archive.writestr(name.replace("_", "."), text)

    node = {"node": "ex:{id}", "properties": {"ex:n": {"field": "n", "type": "xsd:date"}}}
    mapping = {"name": "m", "shape": {"id": "any", "n": "any"}, "transformations": [node]}
    project.spec("data", kind="map", sources=["all.zip"], mappings=[mapping], on_error="skip-value")
    files = {
        "a_ttl": f"_:x <{EX}p> 1 .",
        "b_ttl": f"_:x <{EX}p> 1 .",
        "c_csv": "id,n\nc,03/04/2024\nd,13/04/2024\ne,never\n",  # Its dates take a second pass.
    }
    pack(**files)
    before = project.build()
    assert len(before) == 4
    assert '<c> <n> "2024-04-03"^^<date>' in before
    assert 'all.zip,"c.csv, row 4",n,never' in project.cli("rejects", "data").stdout
    pack(**files, d_csv="other\n1\n")
    assert project.run()["status"] == "held"
    assert project.quads() == before


def test_a_changed_json_ld_context_maps_its_files_again(project):
    address = "https://example.org/context"
    project.spec("data", kind="map", sources=["a.jsonld"], contexts={address: "context.json"})
    project.write("a.jsonld", json.dumps({"@context": address, "@id": f"{EX}a", "name": "x"}))
    with pytest.raises(SpecError, match="contexts.*no file context.json"):
        project.run()
    for predicate in "pq":
        project.write("context.json", {"@context": {"name": EX + predicate}})
        assert project.build() == {f'<a> <{predicate}> "x"'}


def test_on_error_skips_an_rdf_files_invalid_statements(project):
    project.write("a.nt", f'<{EX}a> <{EX}p> "1" .\n<{EX}a b> <{EX}p> "2" .\n')
    project.spec("data", kind="map", sources=["a.nt"])
    with pytest.raises(DataError, match="a.nt"):
        project.run()
    project.spec("data", kind="map", sources=["a.nt"], on_error="skip-record")
    assert "1 bad value skipped" in project.run()["summary"]
    assert project.quads() == {'<a> <p> "1"'}


def test_a_lookup_in_an_archive_finds_no_node_that_another_of_its_files_skips(project):
    with zipfile.ZipFile(project.root / "all.zip", "w") as archive:
        archive.writestr("a.csv", "id,n,likes\na,1,2\nb,4,1\nc,3,3\n")
        archive.writestr("b.csv", "id,n,likes\nd,2,nobody\ne,5,3\n")
    edge = {"edge": "ex:likes", "from": "ex:{id}", "to": {"lookup": {"property": "ex:n", "field": "likes"}}}
    project.mapping(["all.zip"], THING, edge, on_error="skip-record")
    assert project.build() == {'<c> <n> "3"', '<e> <n> "5"', "<c> <likes> <c>", "<e> <likes> <c>"}


def test_an_archived_import_that_was_cut_short_in_storage_is_not_mapped(project):
    project.mapping(["*.csv"], {"node": "ex:{id}", "properties": {"ex:name": "name"}}, missing="keep")
    file = project.write("a.csv", "id,name\n1,Birch\n")
    project.run()
    file.unlink()
    (copy,) = (project.root / ".quadflow/datasets/data/_files").iterdir()
    copy.write_text("id,name\n1,Bi")
    project.mapping(["*.csv"], {"node": "ex:{id}", "properties": {"ex:label": "name"}}, missing="keep")
    with pytest.raises(DataError, match="the stored copy of a.csv, is missing or damaged"):
        project.run()


def test_a_file_that_is_cut_off_inside_a_zip_archive_needs_confirming(project):
    def pack(**rows):
        with zipfile.ZipFile(project.root / "all.zip", "w") as archive:
            for name, size in rows.items():
                archive.writestr(f"{name}.csv", "id\n" + "".join(f"{name}{n}\n" for n in range(size)))

    project.mapping(["all.zip"], {"node": "ex:{id}", "class": "ex:Tree"})
    pack(a=100, b=30)
    project.run()
    pack(a=100, b=3)
    with pytest.raises(ShrinkError, match="all.zip/b.csv has shrunk from 30 records to 3"):
        project.run()
    assert len(project.build(allow_shrink=True)) == 103


def test_failed_formulas_in_an_export_do_not_become_one_node(project):
    project.write("a.csv", "id,park\n1,#N/A\n2,#N/A\n3,#7\n")
    row = {"node": "ex:{id}", "properties": {"ex:in": {"iri": "ex:park/{park}"}}}
    project.mapping(["a.csv"], row)
    with pytest.raises(DataError, match="row 2, column 'park': '#N/A' is a spreadsheet's error"):
        project.run()
    project.mapping(["a.csv"], row, null_values=["#N/A"])
    assert project.build() == {"<3> <in> <park/%237>"}


@pytest.mark.parametrize("content", ["id;kg;m\n1;1,250;1\n2;3,125;1\n3;2.5;1\n", "id|kg|m\n1|1,250|0,5\n2|2.5|1\n"])
def test_a_stray_point_does_not_multiply_a_short_column_of_decimal_commas(project, content):
    project.write("a.csv", content)
    properties = {f"ex:{name}": {"field": name, "type": "xsd:decimal"} for name in ("kg", "m")}
    project.mapping(["a.csv"], {"node": "ex:{id}", "properties": properties})
    with pytest.raises(DataError, match="'1,250' could have a decimal mark or a thousands mark"):
        project.run()


def test_an_upload_that_was_cut_short_in_storage_is_not_mapped(project):
    project.mapping(["*.csv"], {"node": "ex:{id}", "properties": {"ex:name": "name"}})
    Uploads(project.catalog.storage, "data").put("a.csv", io.BytesIO(b"id,name\n1,Birch\n"))
    (copy,) = (project.root / ".quadflow/uploads/data").iterdir()
    copy.write_text("id,name\n1,Bi")
    with pytest.raises(DamagedError, match="upload a.csv is damaged"):
        project.run()


@pytest.mark.parametrize("suffix", ["", ".index"])
def test_a_damaged_copy_of_an_incremental_source_is_named_and_fetched_afresh(project, http, suffix):
    source = {"url": f"{http.url}/a.json", "incremental": {"key": "n", "id": "id", "parameter": "since"}}
    project.mapping([source], {"node": "ex:{id}", "class": "ex:Tree"})
    http.routes["/a.json"] = lambda _: [{"id": 1, "n": 1}]
    project.run()
    (copy,) = (file for file in (project.root / ".quadflow/datasets/data/_files").iterdir() if file.suffix == suffix)
    copy.write_text("")
    http.routes["/a.json"] = lambda _: [{"id": 1, "n": 1}, {"id": 2, "n": 2}]
    with pytest.raises(DamagedError, match=f"{copy.name}.*full=true"):
        project.run()
    assert len(project.build(full=True)) == 2
