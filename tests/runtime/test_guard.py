"""The guard on whole datasets. Each kind's tests cover the guard on its own inputs."""

import pytest

from quadflow.errors import ShrinkError


def derive_from_tags(people, tagged):
    """`data` keeps its size, while `names` gets as many triples as there are people called Tag."""
    rows = "".join(f"{number},{'Tag' if number < tagged else 'Ann'}\n" for number in range(200))
    people.project.write("people.csv", f"id,name\n{rows}")
    people.api.run("data")


@pytest.fixture
def tags(people):
    people.project.spec("names", kind="derive", datasets="data", query="CONSTRUCT { ?s a ex:T } { ?s ex:name 'Tag' }")
    return people


@pytest.mark.parametrize(
    ("before", "after", "stops"), [(200, 100, False), (200, 99, True), (99, 1, False), (1, 0, True), (0, 0, False)]
)
def test_a_dataset_may_not_lose_everything_or_over_half_of_much(tags, before, after, stops):
    derive_from_tags(tags, before)
    tags.api.run("names")
    derive_from_tags(tags, after)
    if stops:
        for dry_run in (True, False):
            with pytest.raises(ShrinkError, match="'names'.*--allow-shrink"):
                tags.api.run("names", dry_run=dry_run)
        assert len(tags.project.quads("names")) == before
    tags.api.run("names", {"allow_shrink": stops})
    assert len(tags.project.quads("names")) == after


@pytest.mark.parametrize("edit", ["# A comment.\n", "description: Tags\n", "schedule: '@daily'\n"])
def test_an_edit_that_changes_nothing_that_is_built_leaves_it_armed(tags, edit):
    derive_from_tags(tags, 200)
    tags.api.run("names")
    derive_from_tags(tags, 10)
    tags.append_to_spec("names", edit)
    with pytest.raises(ShrinkError):
        tags.api.run("names")


def test_an_edited_spec_may_halve_its_dataset_but_not_empty_it(people):
    people.build(200)
    people.project.spec("names", kind="derive", datasets="data", query="CONSTRUCT { ?s a ex:N } { ?s ex:nmae ?n }")
    with pytest.raises(ShrinkError, match="no quads, after 200"):
        people.api.run("names")
    people.project.spec("names", kind="derive", datasets="data", query="CONSTRUCT { ex:s a ex:N } { ?s ex:name ?n }")
    assert people.api.run("names").status == "committed"


def test_an_edit_counts_for_one_run_even_if_that_commits_nothing(tags):
    derive_from_tags(tags, 200)
    tags.api.run("names")
    tags.append_to_spec("names", "graph: null\n")
    assert tags.api.run("names").version == 0
    derive_from_tags(tags, 10)
    with pytest.raises(ShrinkError):
        tags.api.run("names")


def test_what_was_confirmed_upstream_needs_no_second_word_at_any_distance(people):
    people.project.spec("last", kind="derive", datasets="names", query="CONSTRUCT WHERE { ?s ?p ?o }")
    people.build(200)
    people.api.run("last")
    people.build(3, allow_shrink=True)
    people.api.run("last")
    assert len(people.project.quads("last")) == 3


def test_a_restore_upstream_needs_no_second_word(people):
    people.build(3)
    people.build(200)
    people.project.cli("restore", "data", 0)
    people.api.run("names")
    assert len(people.project.quads("names")) == 3


def test_a_confirmation_is_used_up(tags):
    derive_from_tags(tags, 200)
    tags.project.write("people.csv", "id,name\n" + "".join(f"{number},Tag\n" for number in range(199)))
    tags.api.run("data", {"allow_shrink": True})
    tags.api.run("names")
    derive_from_tags(tags, 10)
    with pytest.raises(ShrinkError):
        tags.api.run("names")


def test_a_comment_in_a_file_of_the_spec_leaves_it_armed(tags):
    query = "CONSTRUCT { ?s a ex:T } { ?s ex:name 'Tag' }"
    tags.project.write("tags.rq", query)
    tags.project.spec("names", kind="derive", datasets="data", query="tags.rq")
    derive_from_tags(tags, 200)
    tags.api.run("names")
    derive_from_tags(tags, 10)
    tags.project.write("tags.rq", f"# Those who are tagged.\n{query}")
    with pytest.raises(ShrinkError):
        tags.api.run("names")
